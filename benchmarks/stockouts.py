"""Size curves and lost sales from whatever stock records a shop has: none, today's count, clean ones or bad ones.

A ratio is the share of units put in the wrong size, over that of the plain sales shares. Lost units are over the
true lost units, or over the units sold where none were lost. A row is null if any of its fits was refused.
Seeds from 1,000 are for reporting. Anything tuned is tuned on lower seeds.
"""

import argparse
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from itertools import product

import numpy as np
import polars as pl
from baselines import show
from rough_shops import KEYS, ONLINE, Setting, Shop, simulate_shop

from sizerun import SizerunError, fit_curves

SETTINGS = [Setting("web shop", rate) for rate in (3, 10)] + [Setting("chain", rate) for rate in (0.3, 1, 3)]
SCORES = ["ratio", "covered, %", "lost / truth", "lost covered, %"]
BALANCE = pl.col("closing_stock")


def no_file(shop, rng):
    return None


def clean(shop, rng):
    return shop.stock


def todays_count(shop, rng):
    return shop.stock.filter(pl.col("week") == pl.max("week")).select(*KEYS, stock=BALANCE)


def books(weeks, balance):
    """A stock file with this balance, which is written off when a style is pulled."""
    return weeks.select(*KEYS, "week", closing_stock=balance * pl.col("on_offer"))


def phantom_units(shop, rng):
    """A quarter of the stores' sizes have one or two units in the books that are not on the shelf."""
    sizes = shop.weeks.select(KEYS).unique(maintain_order=True)
    sizes = sizes.with_columns(phantom=rng.choice(3, len(sizes), p=[0.75, 0.125, 0.125]))
    return books(shop.weeks.join(sizes, KEYS, maintain_order="left"), BALANCE + pl.col("phantom"))


def with_transit(shop, rng):
    return books(shop.weeks, BALANCE + pl.col("in_transit"))


def negative_balances(shop, rng):
    return books(shop.weeks, BALANCE - pl.col("ordered").cum_sum().over(KEYS))


def without_a_size(shop, rng):
    return shop.stock.filter(pl.col("size") != str(rng.choice(shop.curves["size"].to_list())))


def without_a_store(shop, rng):
    return shop.stock.filter(pl.col("store") != str(rng.choice(sorted(shop.sales["store"].unique()))))


def under_a_warehouse(shop, rng):
    return shop.stock.with_columns(pl.col("store").replace(ONLINE, "Central Warehouse"))


def changes_only(shop, rng):
    return shop.stock.filter(BALANCE.ne_missing(BALANCE.shift().over(KEYS)))


def receipts_only(shop, rng):
    return shop.weeks.filter(pl.col("receipts") > 0).select(*KEYS, "week", "receipts")


@dataclass(frozen=True)
class Row:
    """How a shop trades, and the stock file that it keeps."""

    records: Callable  # (shop, rng) -> the stock table, or None
    changes: dict = field(default_factory=dict)  # to the shop's Setting
    bad: bool = False
    chains_only: bool = False


REPLENISHED = {"replenished": True}
ROWS = {
    "sales alone, bought once": Row(no_file),
    "today's count, bought once": Row(todays_count),
    "sales alone, replenished": Row(no_file, REPLENISHED),
    "today's count, replenished": Row(todays_count, REPLENISHED),
    "never sold out": Row(no_file, {"never_out": True}),
    "clean, bought once": Row(clean),
    "clean, replenished": Row(clean, REPLENISHED),
    "phantom units": Row(phantom_units, bad=True),
    "stock in transit": Row(with_transit, REPLENISHED | {"delay": 7}, bad=True),
    "back orders": Row(negative_balances, {"order_share": 0.5}, bad=True),
    "orders at the till": Row(clean, {"order_share": 0.5}, bad=True),
    "mid-week deliveries": Row(clean, REPLENISHED | {"delay": 3}, bad=True),
    "a size missing": Row(without_a_size, bad=True),
    "a store missing": Row(without_a_store, bad=True, chains_only=True),
    "web stock at a warehouse": Row(under_a_warehouse, {"online_store": True}, bad=True),
    "rows only on change": Row(changes_only, bad=True),
    "receipts only": Row(receipts_only, REPLENISHED, bad=True),
}


@dataclass(frozen=True)
class Case:
    """The tables that a fit is given, and the shop that holds the truth."""

    sales: pl.DataFrame
    stock: pl.DataFrame | None
    shop: Shop


def build_case(name, setting, seed):
    """The row of `ROWS` with this name, in a shop such as those of `SETTINGS`."""
    row = ROWS[name]
    shop = simulate_shop(replace(setting, **row.changes), seed)
    return Case(shop.sales, row.records(shop, np.random.default_rng(seed)), shop)


def beside_truth(table, shop):
    truth = shop.curves.rename({"share": "truth"})
    return truth.join(table.cast({"group": str, "size": str}), ["group", "size"], "left", validate="1:1")


def misplaced(table, shop):
    """The share of the demand that the curves put in the wrong size."""
    error = (pl.col("share").fill_null(0) - pl.col("truth")).abs() * pl.sum("demand").over("group")
    return beside_truth(table, shop).select(error.sum() / 2 / pl.sum("demand")).item()


def plain_misplaced(shop, column="units"):
    """The same for the plain shares of the units sold, or of those `wanted`."""
    units = shop.weeks.group_by("group", "size").agg(units=pl.sum(column))
    return misplaced(units.with_columns(share=pl.col("units") / pl.sum("units").over("group")), shop)


def score(curves, shop):
    """The `SCORES` of a fit by group. They are all None for a refusal, which is given as None."""
    if curves is None:
        return dict.fromkeys(SCORES)
    covered = pl.col("truth").is_between("low", "high").fill_null(False)
    low, high = curves.lost_interval
    return {
        "ratio": misplaced(curves.table, shop) / plain_misplaced(shop),
        "covered, %": 100 * beside_truth(curves.table, shop).select(covered.mean()).item(),
        "lost / truth": curves.table["lost_units"].sum() / (shop.lost_units or shop.sales["units"].sum()),
        "lost covered, %": 100.0 * (low <= shop.lost_units <= high),
    }


def fit(sales, stock):
    """The curves by group, or None if the tables are refused."""
    try:
        return fit_curves(sales, stock, by=["group"])
    except SizerunError:
        return None


def trial(name, setting, seed):
    case = build_case(name, setting, seed)
    without_stock = fit(case.sales, None) if ROWS[name].bad else None
    return {
        "records": name,
        "sales: misplaced, %": 100 * plain_misplaced(case.shop),
        "ratio if all demand were seen": plain_misplaced(case.shop, "wanted") / plain_misplaced(case.shop),
        "ratio with no stock file": score(without_stock, case.shop)["ratio"],
    } | score(fit(case.sales, case.stock), case.shop)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first-seed", type=int, default=1000)
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--rows", default="", metavar="WORD", help="run only the rows whose name contains this")
    arguments = parser.parse_args()
    seeds = range(arguments.first_seed, arguments.first_seed + arguments.seeds)
    names = [name for name in ROWS if arguments.rows in name]
    if not names:
        parser.error(f"no row contains {arguments.rows!r}. The rows are: {'; '.join(ROWS)}")

    figures = pl.exclude("records")
    means = pl.when(figures.null_count() == 0).then(figures.cast(float).mean())
    for kind in ("web shop", "chain"):
        trials = [
            trial(name, setting, seed)
            for name, setting, seed in product(names, SETTINGS, seeds)
            if setting.kind == kind and (setting.is_chain or not ROWS[name].chains_only)
        ]
        if trials:
            table = pl.DataFrame(trials, infer_schema_length=None)
            show(f"A {kind}", table.group_by("records", maintain_order=True).agg(means))


if __name__ == "__main__":
    main()
