"""The entry points: tables in, a buy out."""

from dataclasses import replace
from typing import Unpack

import numpy as np
import polars as pl

from sizerun.errors import InputError
from sizerun.io import Source, read_catalog, read_orders
from sizerun.io.headers import chosen_headers
from sizerun.io.roles import ADVISOR_ROLES, BUYING
from sizerun.planning.inputs import Inputs, read_inputs
from sizerun.planning.limits import Limits
from sizerun.planning.matching import named
from sizerun.planning.packing import design_ranges, sample_ranges
from sizerun.planning.parted import buy_in_parts, is_large
from sizerun.planning.problem import Whole, pose
from sizerun.planning.result import Buy, Lot, Solution
from sizerun.planning.solvers.loose import fill
from sizerun.planning.solvers.worth import Cells
from sizerun.planning.solving import lot_for, plan_freely, rivals_of
from sizerun.runtime.arrays import Ints, offsets
from sizerun.settings.reading import ReadArguments, ReadOptions


def buy(
    curves: Source,
    plan: Source,
    packs: Source | None = None,
    *,
    design_packs: int = 0,
    pack_size: tuple[int, int] = Limits.pack_size,
    tolerance: float = 0.0,
    top_up: bool = False,
    display_minimum: int = 0,
    style_minimum: int = 0,
    size_minimum: int = 0,
    multiple: int = 1,
    catalog: Source | None = None,
    stock: Source | None = None,
    overrides: Source | None = None,
    current: Source | None = None,
    orders: Source | None = None,
    returns: Source | None = None,
    flags: Source | None = None,
    **reading: Unpack[ReadArguments],
) -> Buy:
    """Turn curves and a plan into whole units by style, store and size. The arguments are those of `sizerun buy`.

    >>> curves = pl.DataFrame({"size": ["S", "M", "L"], "share": [0.2, 0.5, 0.3]})
    >>> buy(curves, pl.DataFrame({"style": ["tee"], "units": [10]})).table["units"].to_list()
    [2, 5, 3]
    """
    limits = Limits(display_minimum, style_minimum, size_minimum, multiple, design_packs, pack_size, tolerance, top_up)
    limits.check(packs is not None)
    sources = {"curves": curves, "plan": plan, "packs": packs, "catalog": catalog, "stock": stock}
    sources |= {"overrides": overrides, "current": current, "flags": getattr(flags, "all", flags)}
    inputs = _read(sources, orders, returns, ReadOptions(**reading), whole=False)
    if is_large(inputs, whole := Whole.of(inputs.frames)):
        return buy_in_parts(inputs, whole, limits)
    problem, designs = pose(inputs.frames, display_minimum, whole), None
    if design_packs:
        designs = design_ranges([sample_ranges(problem, limits, plan_freely(problem, problem.arrays, limits))], limits)
    return lot_for(problem, inputs.frames, limits, designs).whole(inputs.notes)


def allocate(
    curves: Source,
    plan: Source,
    delivery: Source,
    *,
    display_minimum: int = 0,
    catalog: Source | None = None,
    stock: Source | None = None,
    overrides: Source | None = None,
    **reading: Unpack[ReadArguments],
) -> Buy:
    """Share out a delivery, size by size, over the stores. The plan gives their demand."""
    Limits(display_minimum).check(False)
    sources = {
        "curves": curves,
        "plan": plan,
        "delivery": delivery,
        "catalog": catalog,
        "stock": stock,
        "overrides": overrides,
    }
    frames = (inputs := _read(sources, None, None, ReadOptions(**reading), whole=True)).frames
    problem = pose(frames, display_minimum, Whole.of(frames))
    keys: list[str] = [
        name for name in ("style", "colour", "size") if name in [*problem.keys, "size"] and name in frames["delivery"]
    ]
    arrived = frames["delivery"].group_by(keys, maintain_order=True).agg(arrived=pl.sum("units").cast(pl.Int64))
    pools = problem.cells.with_row_index("cell").group_by(keys, maintain_order=True).agg("cell")
    if (stray := arrived.filter(pl.col("arrived") > 0).join(pools, keys, "anti", maintain_order="left")).height:
        raise InputError(
            f"The delivery has {named(stray, keys)}, which is not in the plan or has no share in its curves"
        )
    pools = pools.join(arrived, keys, "left", maintain_order="left").with_columns(pl.col("arrived").fill_null(0))
    order, start = pools["cell"].explode().to_numpy(), offsets(pools["cell"].list.len().to_numpy())
    totals = pools["arrived"].to_numpy()
    floor = problem.arrays.floor[order] * np.repeat(totals > 0, np.diff(start))
    if len(short := np.flatnonzero((needed := np.add.reduceat(floor, start[:-1])) > totals)):
        raise InputError(
            f"The delivery has {totals[short[0]]:,} of {named(pools[int(short[0])], keys)}, "
            f"and --display-minimum {display_minimum} needs {needed[short[0]]:,}"
        )

    def share_out(cells: Cells) -> Ints:
        return fill(cells.take(order), start, totals, floor)[np.argsort(order)]

    return Lot(
        problem.notes, problem, Solution(share_out(problem.arrays)), rivals_of(problem, frames, share_out)
    ).whole(inputs.notes)


def _read(
    sources: dict[str, Source | None],
    orders: Source | None,
    returns: Source | None,
    options: ReadOptions,
    *,
    whole: bool,
) -> Inputs:
    chosen_headers(options, (*BUYING, *ADVISOR_ROLES))
    more, notes = {}, []
    if orders is not None:
        theirs = replace(
            options, columns={role: one for role, one in chosen_headers(options).items() if role in ADVISOR_ROLES}
        )
        read = read_orders(
            orders,
            None if sources["catalog"] is None else read_catalog(sources["catalog"], theirs, facts=True),
            theirs,
            returns=returns,
            traits=(),
        )
        lines = read.frame.select(
            "style",
            "size",
            "day",
            customer=pl.col("customer").to_physical(),
            group="category",
            outcome=pl.col("outcome").cast(pl.String),
        )
        more, notes = {"orders": lines}, read.notes
    elif returns is not None:
        raise InputError("--returns is joined to --orders. Give both")
    inputs = read_inputs(sources, options, more, whole=whole)
    return replace(inputs, notes=[*inputs.notes, *notes])
