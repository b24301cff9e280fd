"""The time to read one table of sales, however it is saved."""

import argparse
import gzip
import tempfile
import zipfile
from functools import partial
from pathlib import Path

import polars as pl
from baselines import show
from speed import timed

from sizerun.io import read_history
from sizerun.sample import ChainSettings, simulate_chain


def folder_of(sales, by, folder):
    folder.mkdir()
    for at, part in enumerate(part for _, part in sales.group_by(by)):
        part.write_csv(folder / f"part {at}.csv")
    return folder


def forms(sales, folder):
    sales.write_csv(whole := folder / "sales.csv")
    (packed := folder / "sales.csv.gz").write_bytes(gzip.compress(whole.read_bytes(), 6))
    months = folder_of(sales, pl.col("week").dt.month(), folder / "months")
    with zipfile.ZipFile(archive := folder / "months.zip", "w", zipfile.ZIP_DEFLATED) as members:
        for path in months.iterdir():
            members.write(path, path.name)
    return {
        "one file": whole,
        "ten monthly files": months,
        "a file for each of 100 stores": folder_of(sales, "store", folder / "stores"),
        "gzip": packed,
        "a zip of the monthly files": archive,
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--styles", type=int, nargs="+", default=[2, 20], help="in each of 6 groups")
    for styles in parser.parse_args().styles:
        sales = simulate_chain(ChainSettings(groups=6, styles=styles, stores=100, weeks=43, seed=1000)).sales
        with tempfile.TemporaryDirectory() as folder:
            works = {name: partial(read_history, path) for name, path in forms(sales, Path(folder)).items()}
            table = timed(works, 5)
        show(f"{sales.height:,} rows", table.with_columns(times=pl.col("seconds") / pl.first("seconds")))


if __name__ == "__main__":
    main()
