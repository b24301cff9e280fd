"""The buy for a problem, within the planner's limits."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl

from sizerun.errors import InputError
from sizerun.messages import counted, listed
from sizerun.notes import Tally
from sizerun.planning.limits import Limits
from sizerun.planning.matching import named, tidy_curves
from sizerun.planning.packing import Designs, in_packs
from sizerun.planning.problem import Problem, with_shares
from sizerun.planning.result import Lot, Solution
from sizerun.planning.solvers.loose import fill
from sizerun.planning.solvers.worth import Cells
from sizerun.runtime.arrays import Ints
from sizerun.runtime.kernels import each


def lot_for(problem: Problem, frames: dict[str, pl.DataFrame], limits: Limits, designs: Designs | None) -> Lot:
    solution = solve(problem, problem.arrays, limits, designs or frames.get("packs"))
    alike = replace(limits, style_minimum=0)
    rivals = rivals_of(problem, frames, lambda cells: solve(problem, cells, alike, solution.recipes).bought)
    notes = list(problem.notes)
    if (solution.packed is not None and not limits.top_up) or limits.tolerance:
        why = "whole packs that pay" if problem.priced else "whole packs"
        totals = int(solution.bought.sum()), int(problem.lines.unique("pool")["units"].sum())
        notes.append(Tally("packs", partial(_packs_said, why), *totals))
    return Lot(notes, problem, solution, rivals)


def _packs_said(why: str, bought: int, planned: int) -> str:
    advice = " See --top-up and --tolerance." * (bought != planned)
    return f"The buy has {bought:,} units of the plan's {planned:,}, in {why}.{advice}"


def rivals_of(
    problem: Problem, frames: dict[str, pl.DataFrame], buy_for: Callable[[Cells], Ints]
) -> Callable[[], dict[str, Ints]]:
    """The same plan and limits on other curves, worked out when they are first wanted."""

    def rivals() -> dict[str, Ints]:
        curves, found = {"on the curves in use": frames.get("current")}, {}
        if "sales_share" in (ours := frames["curves"]):
            plain = ours.drop("low", "high", strict=False).with_columns(share="sales_share").drop_nulls("share")
            curves["on plain sales shares"] = plain if plain.height else None
        for name, table in curves.items():
            if table is not None:
                shares = with_shares(problem.lines, tidy_curves(table), frames, problem.whole, [], corrected=False)
                cells = problem.cells.select("line", "size", "demand").join(
                    shares, ["line", "size"], "left", maintain_order="left"
                )
                mean = np.array((cells["demand"] * cells["share"]).fill_null(0))
                found[name] = buy_for(problem.arrays._replace(mean=mean, doubt=np.zeros(len(mean))))
        return found

    return rivals


def plan_freely(problem: Problem, cells: Cells, limits: Limits) -> Ints:
    """The best loose buy, with no terms but the display minimum."""
    pool, (start, totals) = problem.cells["pool"].to_numpy(), problem.pools
    if len(short := np.flatnonzero((needed := np.bincount(pool, cells.floor)) > totals)):
        row = problem.cells[int(start[short[0]])]
        what = named(
            row,
            problem.keys if np.diff(start)[short[0]] == np.diff(problem.start)[row["line"][0]] else ["style", "colour"],
        )
        raise InputError(
            f"The plan has {counted(totals[short[0]], 'unit')} for {what}, and --display-minimum "
            f"{limits.display_minimum} "
            f"needs {needed[short[0]]:,.0f}{f' (and so in {len(short) - 1:,} more rows)' * (len(short) > 1)}. Raise "
            f"the one or lower the other"
        )
    return fill(cells, start, totals, cells.floor)


def solve(problem: Problem, cells: Cells, limits: Limits, recipes: pl.DataFrame | Designs | None) -> Solution:
    free = plan_freely(problem, cells, limits)
    if recipes is not None:
        found = in_packs(problem, cells, limits, recipes, free)
        if limits.top_up:
            extra = fill(cells, *problem.pools, found.bought) - found.bought
            found = replace(found, loose=found.loose + extra)
    else:
        found = (
            _on_terms(problem, cells, limits, free) if limits.multiple > 1 or limits.size_minimum else Solution(free)
        )
    by_style = (
        problem.cells.select("style", units=found.bought).group_by("style", maintain_order=True).sum()
        if limits.style_minimum
        else None
    )
    if (
        by_style is not None
        and (few := by_style.filter(pl.col("units").is_between(1, limits.style_minimum - 1))).height
    ):
        some = listed(f"{style} ({units:,})" for style, units in few.rows())
        raise InputError(
            f"--style-minimum {limits.style_minimum:,} is above what the plan allows for {some}. Raise their units, "
            f"or leave them out"
        )
    return found


def _on_terms(problem: Problem, cells: Cells, limits: Limits, free: Ints) -> Solution:
    from sizerun.planning.solvers.supplier import meet_terms

    pool, size = problem.cells["pool"].to_numpy(), problem.cells["size"].to_physical().to_numpy()
    keys = [name for name in problem.keys if name != "store"]

    def one(rows: Ints) -> tuple[Ints, float]:
        own = cells.take(rows)
        given = pool[rows], size[rows], free[rows]
        if found := meet_terms(own, *given, limits.multiple, limits.size_minimum):
            return found
        # Each limit in turn is left out for good if the rest still cannot be met. Those that remain are in conflict.
        terms = {
            "--display-minimum": limits.display_minimum,
            "--size-minimum": limits.size_minimum,
            "--multiple": limits.multiple,
        }
        for name, off in zip(list(terms), (0, 0, 1), strict=True):
            rest = terms | {name: off}
            floor = own.floor * bool(rest["--display-minimum"])
            if terms[name] == off or not meet_terms(
                own._replace(floor=floor), *given, rest["--multiple"], rest["--size-minimum"]
            ):
                terms = rest
        conflict = " and ".join(f"{name} {value:,}" for name, value in terms.items() if value > (name == "--multiple"))
        raise InputError(
            f"The plan's {counted(free[rows].sum(), 'unit')} of {named(problem.cells[int(rows[0])], keys)} cannot "
            f"be bought with {conflict}. Change one of them"
        )

    styles = [
        np.array(rows)
        for rows in problem.cells.with_row_index("cell").group_by(keys, maintain_order=True).agg("cell")["cell"]
    ]
    bought, gap = free.copy(), 0.0
    for rows, (units, own_gap) in zip(styles, each(one, styles), strict=True):
        bought[rows], gap = units, gap + own_gap
    return Solution(bought, gap=gap)
