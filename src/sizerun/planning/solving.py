"""The buy for a problem, within the planner's limits."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl

from sizerun.data.levels import named
from sizerun.errors import InputError
from sizerun.messages import Piece, Setting, counted, listed
from sizerun.notes import Tally
from sizerun.planning.demand.problem import Problem, demand_on
from sizerun.planning.packing import Designs, in_packs
from sizerun.planning.result import Lot, Solution
from sizerun.planning.solvers.loose import fill
from sizerun.planning.solvers.worth import Cells
from sizerun.runtime.arrays import Ints
from sizerun.runtime.kernels import each
from sizerun.settings.planning import BuySettings

_NO_LIMIT = {"display_minimum": 0, "size_minimum": 0, "multiple": 1}


def buy_lot(problem: Problem, settings: BuySettings, designs: Designs | None) -> Lot:
    """The buy for a `problem` with some `settings`, in the packs that were given or in some `designs`."""
    packs = designs or problem.background.packs
    solution = _solve(problem, problem.arrays, settings, packs)
    if settings.style_minimum:
        _check_styles(problem, solution.bought, settings.style_minimum)
    notes = list(problem.notes)
    if packs is not None and (settings.tolerance or not settings.top_up):
        why = "whole packs that pay" if problem.priced else "whole packs"
        notes.append(Tally("packs", partial(_packs_said, why), int(solution.bought.sum()), int(problem.pools[1].sum())))
    return Lot(
        notes, problem, solution, rivals_of(problem, lambda cells: _solve(problem, cells, settings, packs).bought)
    )


def rivals_of(problem: Problem, buy_for: Callable[[Cells], Ints]) -> Callable[[], dict[str, Ints]]:
    """What `buy_for` gives for a `problem` on each of the rival curves, worked out when that is first wanted."""
    return lambda: {name: buy_for(demand_on(problem, curves)) for name, curves in problem.background.rivals.items()}


def plan_freely(problem: Problem, cells: Cells) -> Ints:
    """The best loose buy for the `cells` of a `problem`, with no terms but the display minimum."""
    start, totals = problem.pools
    needed = np.add.reduceat(cells.floor, start[:-1])
    if len(short := np.flatnonzero(needed > totals)):
        pool = short[0]
        own = problem.cells[int(start[pool]) : int(start[pool + 1])]
        what = named(own, [name for name in problem.keys if own[name].n_unique() == 1])
        more = f" (and so in {len(short) - 1:,} more rows)" if len(short) > 1 else ""
        raise InputError(
            f"The plan has {counted(totals[pool], 'unit')} for {what}, and ",
            Setting("display_minimum", problem.display_minimum),
            f" needs {needed[pool]:,}{more}. Raise the one or lower the other",
        )
    return fill(cells, start, totals, cells.floor)


def _solve(problem: Problem, cells: Cells, settings: BuySettings, packs: pl.DataFrame | Designs | None) -> Solution:
    free = plan_freely(problem, cells)
    if packs is None:
        has_terms = settings.multiple > 1 or settings.size_minimum
        return _on_terms(problem, cells, settings, free) if has_terms else Solution(free)
    found = in_packs(problem, cells, settings, packs, free)
    if not settings.top_up:
        return found
    return replace(found, loose=found.loose + fill(cells, *problem.pools, found.bought) - found.bought)


def _packs_said(why: str, bought: int, planned: int) -> list[Piece]:
    cure: list[Piece] = [" See ", Setting("top_up"), " and ", Setting("tolerance"), "."] if bought != planned else []
    return [f"The buy has {bought:,} units of the plan's {planned:,}, in {why}.", *cure]


def _check_styles(problem: Problem, bought: Ints, minimum: int) -> None:
    by_style = problem.cells.select("style", units=bought).group_by("style", maintain_order=True).sum()
    if (few := by_style.filter(pl.col("units").is_between(1, minimum - 1))).height:
        some = listed(f"{style} ({units:,})" for style, units in few.rows())
        problem_text = f" is above what the plan allows for {some}. Raise their units, or leave them out"
        raise InputError(Setting("style_minimum", minimum), problem_text)


def _on_terms(problem: Problem, cells: Cells, settings: BuySettings, free: Ints) -> Solution:
    """The terms are on each size of each colour. Colours that share a row of the plan are solved together."""
    from sizerun.planning.solvers.supplier import meet_terms

    keys = [name for name in problem.keys if name != "store"]
    table = problem.cells.select("pool", *keys, item=pl.struct(*keys, "size").rank("dense")).with_row_index("cell")
    pool, item = table["pool"].to_numpy(), table["item"].to_numpy()

    def meet(rows: Ints, terms: dict[str, int]) -> tuple[Ints, float] | None:
        own = cells.take(rows)
        own = own._replace(floor=own.floor * bool(terms["display_minimum"]))
        return meet_terms(own, pool[rows], item[rows], free[rows], terms["multiple"], terms["size_minimum"])

    def solve_style(rows: Ints) -> tuple[Ints, float]:
        terms = {name: getattr(settings, name) for name in _NO_LIMIT}
        if found := meet(rows, terms):
            return found
        # Each limit in turn is left out for good if the rest still cannot be met. Those that remain are in conflict.
        for name, off in _NO_LIMIT.items():
            if terms[name] != off and not meet(rows, terms | {name: off}):
                terms[name] = off
        conflict = [
            piece
            for name, value in terms.items()
            if value != _NO_LIMIT[name]
            for piece in (" and ", Setting(name, value))
        ]
        what = f"The plan's {counted(free[rows].sum(), 'unit')} of {named(problem.cells[int(rows[0])], keys)}"
        raise InputError(f"{what} cannot be bought with ", *conflict[1:], ". Change one of them")

    together = table.group_by(pl.min("pool").over(keys), maintain_order=True).agg("cell")["cell"]
    styles = [np.array(rows) for rows in together]
    bought, gap = free.copy(), 0.0
    for rows, (units, own_gap) in zip(styles, each(solve_style, styles), strict=True):
        bought[rows] = units
        gap += own_gap
    return Solution(bought, gap=gap)
