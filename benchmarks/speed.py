"""Time and memory on a large frame, beside two fixed-effects libraries; and start-up on a small file."""

import argparse
import subprocess
import sys
import tempfile
import threading
import time
import warnings
from functools import partial
from importlib import import_module
from pathlib import Path

import numpy as np
import polars as pl
import psutil
from baselines import show

from sizerun import fit_curves
from sizerun.sample import ChainSettings, simulate_chain


def frame_of(cells):
    """About that many cells, with categorical keys, in shuffled rows."""
    stores = round(200 * (cells / 1e7) ** 0.5)
    settings = ChainSettings(
        groups=18, styles=round(cells / (18 * 6.5 * 14 * stores) + 0.5), stores=stores, rate=3, seed=1000
    )
    return simulate_chain(settings).sales.sample(fraction=1, shuffle=True, seed=0).rechunk()


def timed(works, rounds):
    """The median seconds of each piece of work. They take turns, so that a busy machine slows them alike."""
    seconds = {name: [] for name in works}
    for _ in range(rounds):
        for name, work in works.items():
            start = time.perf_counter()
            work()
            seconds[name].append(time.perf_counter() - start)
    return pl.DataFrame({"what": list(works), "seconds": np.median(list(seconds.values()), axis=1)})


def peak_gigabytes(work):
    """The most memory that the process holds during the work, beyond what it held before."""
    process, done, samples = psutil.Process(), threading.Event(), []

    def watch():
        while not done.wait(0.002):
            samples.append(process.memory_info().rss)

    before, watcher = process.memory_info().rss, threading.Thread(target=watch)
    watcher.start()
    work()
    done.set()
    watcher.join()
    return (max(samples) - before) / 1e9


def fit_peer(name, sales, per_group):
    """The log shares from the uncensored cells, with both effects absorbed and coded as whole numbers.

    That was the fastest form that we found, and faster still with a call for each group.
    """
    code = {key: pl.col(key).to_physical().cast(pl.Int64) for key in ("style", "store", "week", "group", "size")}
    row, size = ((code["style"] * 2**20 + code["store"]) * 2**20 + code["week"], code["group"] * 2**20 + code["size"])
    cells = (
        sales.lazy()
        .filter(pl.col("units") < pl.col("stock"))
        .select("group", pl.col("units").cast(pl.Float64), row=row, size=size)
        .collect()
    )
    parts = cells.partition_by("group") if per_group else [cells]
    fepois = partial(import_module(name).fepois, "units ~ 1 | row + size", vcov="iid", copy_data=False)
    return [fepois(part.drop("group").to_pandas()).fixef()["C(size)"] for part in parts]


def large(cells, peers):
    sales = frame_of(cells)
    works = {
        "censored, by group and store": partial(fit_curves, sales),
        "the same, from sales alone": partial(fit_curves, sales.drop("stock")),
        "available, by group": partial(fit_curves, sales, by=["group"], method="available"),
        "sales, by group": partial(fit_curves, sales, by=["group"], method="sales"),
    }
    for work in works.values():  # load the kernels, so that memory counts the data alone
        work.func(work.args[0].head(1_000_000), **work.keywords)
    forms = {"in one call": False, "a call for each group": True}
    rivals = {f"{name}, {form}": partial(fit_peer, name, sales, forms[form]) for name in peers for form in forms}
    memory = [peak_gigabytes(work) for work in works.values()] + [None] * len(rivals)
    table = timed(works | rivals, 5)
    for form in forms if peers else ():
        fastest = table.filter(pl.col("what").str.ends_with(form))["seconds"].min()
        table = table.with_columns((fastest / pl.col("seconds")).alias(f"times the faster peer, {form}"))
    show(f"{sales.height:,} cells", table.with_columns(pl.Series("GB above the input", memory)))


def small():
    with tempfile.TemporaryDirectory() as folder:
        sales, sizerun = Path(folder, "sales.csv"), Path(sys.executable).with_name("sizerun")
        simulate_chain(ChainSettings(groups=2, styles=3, stores=4)).sales.write_csv(sales)
        commands = {
            "import polars": [sys.executable, "-c", "import polars"],
            "sizerun --help": [sizerun, "--help"],
            "sizerun curves": [sizerun, "curves", sales, "-o", Path(folder, "curves.csv")],
            "sizerun curves --report": [sizerun, "curves", sales, "--report", Path(folder, "report.html")],
        }
        run = partial(subprocess.run, check=True, capture_output=True)
        table = timed({name: partial(run, words) for name, words in commands.items()}, 11)
    show("A small file", table.with_columns((pl.col("seconds") / pl.first("seconds")).alias("times polars")))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cells", type=float, default=1e7)
    parser.add_argument("--peers", nargs="*", default=["fereg", "pyfixest"])
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    large(arguments.cells, arguments.peers)
    large(arguments.cells / 10, [])
    small()


if __name__ == "__main__":
    main()
