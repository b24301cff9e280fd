"""Curves and buys on chains with two-axis sizes, half sizes, mixed groups, and stores that close and open.

Seeds from 1,000 are for reporting. Anything tuned is tuned on lower seeds.
"""

import argparse
from itertools import product

import numpy as np
import polars as pl
from accuracy import draw_chain
from baselines import show
from scipy import stats

from sizerun import buy, fit_curves
from sizerun.sample import REAL_CHAIN
from sizerun.sample.scoring import misplaced_share

GROUPS = {"two axes": ["Jeans", "Bras"], "half sizes": ["Trainers"], "mixed": ["T-shirts", "Boots"]}
LINE, CELL = ["style", "store"], ["style", "store", "size"]
ONLY_THE_STORE, ONLY_THE_CHAIN = 1e-9, 1e12


def units_sold(chain):
    """By `group`, `kind`, `gender`, `store` and `size`, and with the `weeks` that the store traded."""
    sold = chain.cells.group_by(CELL).agg(pl.sum("units"), weeks=pl.len()).cast({pl.Categorical: pl.String})
    sold = sold.join(chain.kinds, "style").join(chain.catalog.select("style", "gender").unique(), "style")
    return sold.group_by("group", "kind", "gender", "store", "size").agg(pl.sum("units"), pl.first("weeks"))


def blend(sold, strength, split):
    """Each store's sales shares, after adding `strength` units spread as the chain's sales are.

    If they are `split`, the planner knows which styles belong together, and keeps a curve for each kind.
    """
    curve = ["group", "gender", "system"] if split else ["group"]
    units = sold.rename({"kind": "system"}).group_by(*curve, "store", "size").agg(pl.sum("units"))
    chain = pl.sum("units").over(*curve, "size") / pl.sum("units").over(curve)
    share = (pl.col("units") + strength * chain) / (pl.sum("units").over(*curve, "store") + strength)
    return units.with_columns(share=share)


def score_curves(chain, fitted, sold):
    """The blend's strength, and whether it is split, are tuned on the truth for each group. No planner could."""
    ours = chain.matched(fitted.table)
    blends = [chain.matched(blend(sold, 2.0**power, split)) for power in range(16) for split in (False, True)]
    for name, groups in GROUPS.items():
        best = [min((one.filter(group=group) for one in blends), key=misplaced_share) for group in groups]
        own = ours.filter(pl.col("group").is_in(groups))
        theirs, wrong = misplaced_share(pl.concat(best)), misplaced_share(own)
        covered = own.select(pl.col("share").is_between("low", "high").fill_null(False).mean()).item()
        figures = {"best blend": 100 * theirs, "sizerun": 100 * wrong, "ratio": wrong / theirs}
        yield {"groups": name, **figures, "covered": 100 * covered}


def next_season(chain):
    """The planned `units` of each style and store, and the `mean` demand in each of its sizes.

    Styles are as popular as last season's, and each store that is still open trades throughout. A style's luck in
    one store does not carry over.
    """
    truth = chain.kind_curves.join(chain.stores.drop_nulls("closed"), "store", "anti")
    part = pl.sum("season_demand").over("group", "store") / pl.sum("season_demand").over("group")
    totals = chain.cells.group_by(pl.col("style").cast(pl.String)).agg(total=pl.sum("demand"))
    cells = chain.kinds.join(totals, "style").join(truth.with_columns(part=part), ["group", "kind"])
    units = (pl.col("total") * pl.col("part")).round().cast(int) + 1
    return cells.select("group", "kind", *CELL, units=units, mean=units * pl.col("share")).sort(CELL)


def expected_sales(season, bought):
    """Of a buy. What goes to a closed store, or is bought in a size that the style lacks, sells nothing."""
    both = season.drop("units").join(bought.group_by(CELL).agg(pl.sum("units")), CELL)
    units, mean = both["units"].cast(int).to_numpy(), both["mean"].to_numpy()
    return (mean * stats.poisson.cdf(units - 2, mean) + units * stats.poisson.sf(units - 1, mean)).sum()


def most_sales(season, plan, keys):
    """Of the buy that knows the truth: for each row of the plan, it takes the units that are likeliest to sell."""
    reach = (pl.col("mean") + 3 * pl.col("mean").sqrt() + 2).cast(int)
    units = season.select(*keys, "mean", before=pl.int_ranges(reach)).explode("before")
    units = units.with_columns(chance=stats.poisson.sf(units["before"].to_numpy(), units["mean"].to_numpy()))
    taken = pl.col("chance").rank("ordinal", descending=True).over(keys) <= pl.col("units")
    return units.join(plan, keys).filter(taken)["chance"].sum()


def by_remainders(rows, keys):
    """Share out the `units` of each row of a plan by `weight`, in whole units."""
    exact = pl.col("units") * (pl.col("weight") / pl.sum("weight").over(keys)).fill_nan(1 / pl.len().over(keys))
    spare = (exact % 1).rank("ordinal", descending=True).over(keys) <= (exact % 1).sum().over(keys).round()
    return rows.with_columns(units=exact.floor() + spare).drop("weight")


def spreadsheet_sales(chain, season, sold, lines):
    """The best of four buys for some `lines`: on each store's sales shares or the chain's, split by kind or not."""
    sales = []
    for strength, split in product((ONLY_THE_STORE, ONLY_THE_CHAIN), (False, True)):
        shares = chain.matched(blend(sold, strength, split)).select(
            "group", "kind", "store", "size", weight=pl.col("guess").fill_null(0)
        )
        cells = lines.select(*LINE, "units").join(chain.kinds, "style").join(shares, ["group", "kind", "store"])
        sales.append(expected_sales(season, by_remainders(cells.sort(CELL), LINE)))
    return max(sales)


def split_over_stores(chain, plan, sold, careful):
    """By each store's past sales in the group. A `careful` planner goes by the week, and leaves closed stores out."""
    weights = sold.group_by("group", "store").agg(weight=pl.sum("units") / (pl.first("weeks") if careful else 1))
    if careful:
        weights = weights.join(chain.stores.drop_nulls("closed"), "store", "anti")
    return by_remainders(plan.join(chain.kinds, "style").join(weights, "group").sort(LINE), ["style"])


def score_buys(chain, fitted, sold):
    season = next_season(chain)
    by_store = season.select(*LINE, "units").unique(maintain_order=True)
    by_chain = by_store.group_by("style", maintain_order=True).agg(pl.sum("units"))
    splits = [split_over_stores(chain, by_chain, sold, careful) for careful in (False, True)]
    for name, plan, keys, rivals in (("by store", by_store, LINE, [by_store]), ("chain", by_chain, ["style"], splits)):
        sales = [spreadsheet_sales(chain, season, sold, lines) for lines in rivals]
        sales.append(expected_sales(season, buy(fitted, plan, catalog=chain.catalog).table))
        plain, *careful, ours = 100 * (1 - np.array(sales) / most_sales(season, plan, keys))
        row = {"plan": name, "best plain shares": plain, "sizerun": ours, "ratio": ours / plain}
        yield row | ({"careful split": careful[0], "ratio to that": ours / careful[0]} if careful else {})


def means(rows, key):
    table = pl.DataFrame(rows, infer_schema_length=None).sort(key, descending=key == "groups", maintain_order=True)
    return table.group_by(key, "replenished", "rate", maintain_order=True).mean()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first-seed", type=int, default=1000)
    parser.add_argument("--seeds", type=int, default=3)
    arguments = parser.parse_args()
    seeds = range(arguments.first_seed, arguments.first_seed + arguments.seeds)

    curves, buys = [], []
    for replenish, rate, seed in product([False, True], [0.3, 1.0, 3.0, 10.0], seeds):
        chain, case = draw_chain(REAL_CHAIN, rate, replenish, seed), {"replenished": replenish, "rate": rate}
        fitted, sold = fit_curves(chain.sales, catalog=chain.catalog), units_sold(chain)
        curves += [case | row for row in score_curves(chain, fitted, sold)]
        buys += [case | row for row in score_buys(chain, fitted, sold)]
    show(
        "Percent of units in the wrong size, by store. The targets are a ratio of 0.4, and 85 to 95% covered",
        means(curves, "groups"),
    )
    show(
        "Next season's lost sales, in percent of the sales of a buy that knows the truth. The target ratio is 0.25",
        means(buys, "plan"),
    )


if __name__ == "__main__":
    main()
