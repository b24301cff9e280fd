"""The entry points: tables in, a buy out."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from sizerun.data.levels import named
from sizerun.data.stock import read_counts, tally_counts
from sizerun.errors import InputError
from sizerun.io import Source
from sizerun.io.chunks import is_large
from sizerun.messages import Setting
from sizerun.planning.background import set_background
from sizerun.planning.demand.problem import Problem, pose
from sizerun.planning.inputs import read_inputs
from sizerun.planning.partitioning import buy_by_partition, partitioned
from sizerun.planning.result import Buy, Lot, Solution
from sizerun.planning.solvers.loose import fill
from sizerun.planning.solvers.worth import Cells
from sizerun.planning.solving import rivals_of
from sizerun.runtime.arrays import Ints, offsets
from sizerun.runtime.scratch import Scratch
from sizerun.settings.fields import takes
from sizerun.settings.planning import AllocationSettings, BuySettings
from sizerun.settings.reading import ReadOptions


@takes(BuySettings, ReadOptions)
def buy(
    curves: Source,
    plan: Source,
    packs: Source | None = None,
    *,
    catalog: Source | None = None,
    stores: Source | None = None,
    stock: Source | None = None,
    overrides: Source | None = None,
    current: Source | None = None,
    orders: Source | None = None,
    returns: Source | None = None,
    flags: Source | None = None,
    **keywords: Any,
) -> Buy:
    """Turn curves and a plan into whole units by style, store and size.

    >>> curves = pl.DataFrame({"size": ["S", "M", "L"], "share": [0.2, 0.5, 0.3]})
    >>> buy(curves, pl.DataFrame({"style": ["tee"], "units": [10]})).table["units"].to_list()
    [2, 5, 3]

    Args:
        curves: From `fit_curves`, or any table of `size` and `share` by level. A table is a file or a frame.
        plan: The `units` of each `style`, for each store or for the chain.
        packs: Their recipes: `pack`, `size` and `units`.
        catalog: Each style's sizes, colours, levels, SKUs, supplier, price and cost.
        stores: Each store's kind, opening, closing, like-store and levels.
        stock: What is on hand, in transit and on order.
        overrides: A planner's own shares, to lay over the curves.
        current: The curves in use, to compare with.
        orders: Order lines with their outcomes, to buy for what customers keep.
        returns: A returns report for those orders.
        flags: From `find_flags`: the styles and brands that run small or large.
    """
    settings = BuySettings.among(keywords)
    settings.check(packs_given=packs is not None)
    sources = {"curves": curves, "plan": plan, "packs": packs, "catalog": catalog, "stores": stores, "stock": stock}
    sources |= {"overrides": overrides, "current": current, "orders": orders, "returns": returns}
    sources["flags"] = getattr(flags, "all", flags)
    scratch = Scratch() if is_large(plan) or is_large(stock) else None
    inputs = read_inputs(sources, ReadOptions.among(keywords), scratch)
    background, notes = set_background(inputs)
    return buy_by_partition(partitioned(inputs, background, scratch), background, settings, [*inputs.notes, *notes])


@takes(AllocationSettings, ReadOptions)
def allocate(
    curves: Source,
    plan: Source,
    delivery: Source,
    *,
    catalog: Source | None = None,
    stores: Source | None = None,
    stock: Source | None = None,
    overrides: Source | None = None,
    **keywords: Any,
) -> Buy:
    """Share out a `delivery`, size by size, over the stores. The `plan` gives their demand.

    `curves`, `catalog`, `stores` and `overrides` are as in `buy`. Of the `stock`, only the stores' own counts.
    """
    display_minimum = AllocationSettings.among(keywords).display_minimum
    sources = {"curves": curves, "plan": plan, "delivery": delivery, "catalog": catalog, "stores": stores}
    inputs = read_inputs(sources | {"stock": stock, "overrides": overrides}, ReadOptions.among(keywords))
    background, notes = set_background(inputs)
    if (held := inputs.frame("stock")) is not None:
        counts, said = read_counts(tally_counts(held))
        background, notes = replace(background, counts=counts), [*notes, *said]
    problem = pose(inputs.tables["plan"].load(), held, background, display_minimum)
    order, start, totals, floor = _delivered(problem, inputs.tables["delivery"].load())

    def share_out(cells: Cells) -> Ints:
        return fill(cells.take(order), start, totals, floor)[np.argsort(order)]

    lot = Lot(problem.notes, problem, Solution(share_out(problem.arrays)), rivals_of(problem, share_out))
    return lot.whole([*inputs.notes, *notes])


def _delivered(problem: Problem, delivery: pl.DataFrame) -> tuple[Ints, Ints, Ints, Ints]:
    """The cells in order of what was delivered, where those of each size start, its units, and each cell's floor."""
    keys = [name for name in ("style", "colour", "size") if name in [*problem.keys, "size"] and name in delivery]
    arrived = delivery.group_by(keys, maintain_order=True).agg(arrived=pl.sum("units").cast(pl.Int64))
    pools = problem.cells.with_row_index("cell").group_by(keys, maintain_order=True).agg("cell")
    stray = arrived.filter(pl.col("arrived") > 0).join(pools, keys, "anti", nulls_equal=True, maintain_order="left")
    if stray.height:
        said = f"The delivery has {named(stray, keys)}, which is not among the plan's styles and their sizes"
        raise InputError(f"{said}. Add the style to the plan, or list all its sizes in a ", Setting("catalog"))
    pools = pools.join(arrived, keys, "left", nulls_equal=True, maintain_order="left")
    order, start = pools["cell"].explode().to_numpy(), offsets(pools["cell"].list.len().to_numpy())
    totals = pools["arrived"].fill_null(0).to_numpy()
    floor = problem.arrays.floor[order] * np.repeat(totals > 0, np.diff(start))
    needed = np.add.reduceat(floor, start[:-1])
    if (needed > totals).any():
        short = int(np.argmax(needed > totals))
        minimum = Setting("display_minimum", problem.display_minimum)
        raise InputError(
            f"The delivery has {totals[short]:,} of {named(pools[short], keys)}, and ",
            minimum,
            f" needs {needed[short]:,}",
        )
    return order, start, totals, floor
