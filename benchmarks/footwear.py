"""A real shoe chain: curves fitted on 2022 and scored on the sales of 2023.

The data is the Vietnam Datathon 2023 set, as `sales.parquet` (week, store, channel, group, style, size,
units) and `stock.parquet` (date, store, group, style, size, closing_stock).
"""

import argparse
from pathlib import Path

import polars as pl
from baselines import blend, log_linear, show

from sizerun import fit_curves

CURVE = ["group", "store"]


def score(curves, later, chain):
    """Scores on the sizes that each group sold in the earlier period. A store with no curve takes the chain's."""
    keys = [key for key in CURVE if key in curves.columns]
    cells = (
        later.select(CURVE)
        .unique()
        .join(chain.select("group", "size", chain="share"), "group")
        .join(later.group_by(*CURVE, "size").agg(pl.sum("units")), [*CURVE, "size"], "left")
        .join(curves.select(*keys, "size", "share"), [*keys, "size"], "left")
        .with_columns(pl.col("units").fill_null(0), pl.col("share").fill_null(pl.col("chain")))
        .with_columns(share=(pl.col("share") / pl.sum("share").over(CURVE)).fill_nan(pl.col("chain")))
    )
    # One part in a hundred of the chain's curve keeps a share of 0 from costing an infinite loss.
    loss = -(pl.col("units") * (0.99 * pl.col("share") + 0.01 * pl.col("chain")).log()).sum()
    wrong = (pl.col("share") * pl.sum("units").over(CURVE) - pl.col("units")).abs().sum() / 2
    return cells.select(**{"log loss": loss / pl.sum("units"), "misplaced, %": 100 * wrong / pl.sum("units")}).row(
        0, named=True
    )


def plain(sales):
    fitted = fit_curves(sales, method="sales")
    return fitted.table, fitted.groups.filter(pl.col("share") > 0)


def of_sales(curves):
    """Shares of what is sold, as the later sales are counted, and not of what is kept."""
    return curves.table.with_columns(share=pl.col("share") / pl.col("kept"))


def compare(sales, stock):
    week, sold = pl.col("week"), pl.col("units") > 0
    earlier, later = sales.filter(week < "202300"), sales.filter(week > "202300", sold)
    spring, spring_chain = plain(earlier.filter(week < "202230"))
    autumn = earlier.filter(week > "202230", sold)
    strength = min(
        (2.0**power for power in range(14)), key=lambda k: score(blend(spring, k), autumn, spring_chain)["log loss"]
    )
    stores, chain = plain(earlier)
    rivals = {
        "own store's sales shares": stores,
        "chain's sales shares": chain,
        "blend of the two, tuned within 2022": blend(stores, strength),
        "log-linear regression": log_linear(earlier.filter(sold)),
        "available": fit_curves(earlier, method="available").table,
        "censored": of_sales(fit_curves(earlier)),
        "censored, with the stock file": of_sales(fit_curves(earlier, stock)),
        "censored, optimized": of_sales(fit_curves(earlier, optimize=True)),
    }
    return pl.DataFrame({"curves": name} | score(curves, later, chain) for name, curves in rivals.items())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    sales, stock = pl.read_parquet(folder / "sales.parquet"), pl.read_parquet(folder / "stock.parquet")
    show("All channels", compare(sales, stock), 4)
    show("The chain's own shops only", compare(sales.filter(channel="CHTT"), stock), 4)


if __name__ == "__main__":
    main()
