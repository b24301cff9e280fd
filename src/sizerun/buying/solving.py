"""The buy for a problem, within the planner's limits."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from sizerun.buying.demand import Cells
from sizerun.buying.designing import design, rounded
from sizerun.buying.loose import fill
from sizerun.buying.matching import named
from sizerun.buying.packs import pack
from sizerun.buying.problem import Problem
from sizerun.errors import InputError
from sizerun.parallel import Ints, each, elements, offsets
from sizerun.tables.notes import counted, listed

MOST_PACKS = 20


@dataclass(frozen=True)
class Limits:
    """Each field is the option of `sizerun buy` with the same name."""

    display_minimum: int = 0
    style_minimum: int = 0
    size_minimum: int = 0
    multiple: int = 1
    design_packs: int = 0
    pack_size: tuple[int, int] = (4, 12)
    tolerance: float = 0.0
    top_up: bool = False

    def check(self, packs: bool) -> None:
        ranges = {"display_minimum": 0, "style_minimum": 0, "size_minimum": 0, "multiple": 1}
        for name, low in ranges.items():
            if not low <= getattr(self, name) <= 1_000_000:
                raise InputError(f"--{name.replace('_', '-')} must be from {low} to 1,000,000")
        problems = {
            "--design-packs must be from 1 to 8": not 0 <= self.design_packs <= 8,
            "--pack-size must be like 6-12, from 1 to 100": not 1 <= self.pack_size[0] <= self.pack_size[1] <= 100,
            "--tolerance must be from 0 to 1, such as 0.05": not 0 <= self.tolerance <= 1,
            "Give --packs or --design-packs, not both": packs and self.design_packs,
            "--tolerance and --top-up go with --packs or --design-packs": (self.tolerance or self.top_up)
            and not (packs or self.design_packs),
            "--multiple and --size-minimum are for loose buys, and not for packs": (packs or self.design_packs)
            and (self.multiple > 1 or self.size_minimum),
        }
        if found := next((text for text, wrong in problems.items() if wrong), None):
            raise InputError(found)


@dataclass(frozen=True)
class Solution:
    loose: Ints
    """For each cell."""
    packed: pl.DataFrame | None = None
    """A row for each `cell` and `pack` that is bought: its `units`, and the number of `packs`."""
    recipes: pl.DataFrame | None = None
    gap: float = 0.0
    """How much more the best possible buy could be worth, at most."""

    @property
    def bought(self) -> Ints:
        if self.packed is None:
            return self.loose
        packed = np.bincount(self.packed["cell"].to_numpy(), self.packed["units"].to_numpy(), len(self.loose))
        return np.asarray(self.loose + packed, np.int64)


def solve(problem: Problem, cells: Cells, limits: Limits, recipes: pl.DataFrame | None) -> Solution:
    pool = problem.cells["pool"].to_numpy()
    start = offsets(np.bincount(pool))
    totals = problem.cells["units"].to_numpy()[start[:-1]]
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
    free = fill(cells, start, totals, cells.floor)
    if recipes is not None or limits.design_packs:
        found = _packed(problem, cells, limits, recipes, free)
        if limits.top_up:
            extra = fill(cells, start, totals, found.bought) - found.bought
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
    from sizerun.buying.supplier import meet_terms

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


def _packed(problem: Problem, cells: Cells, limits: Limits, recipes: pl.DataFrame | None, free: Ints) -> Solution:
    """With a top-up, the display minimum is bought loose first."""
    line, first = problem.cells["line"].to_numpy(), cells.floor * limits.top_up
    cells = cells._replace(held=cells.held + first, floor=cells.floor - first)
    planned, gap = np.bincount(line, free - first).astype(np.int64), 0.0
    parts, designed = list[pl.DataFrame](), list[pl.DataFrame]()
    for lines, sizes, labels in _ranges(problem, recipes):
        rows, width = elements(problem.start, lines), len(sizes)
        own = cells.take(rows)
        if recipes is None:
            matrix = design(
                own,
                _room(problem, lines, planned, 1, limits),
                width,
                limits.design_packs,
                range(limits.pack_size[0], limits.pack_size[1] + 1),
            )
            names = [f"Pack {len(designed) + at + 1}" for at in range(len(matrix))]
            designed += [
                pl.DataFrame({"pack": name, "size": sizes, "units": row})
                for name, row in zip(names, matrix, strict=True)
            ]
        else:
            names, matrix = _fitting(recipes, sizes, labels)
        if not names:
            if limits.top_up or not planned[lines].any():
                continue
            raise InputError(
                f"No pack fits {named(problem.lines[int(lines[0])], ['style'])}, which comes in "
                f"{listed(sizes, 12)}. Add one, or allow --top-up"
            )
        found = pack(own, _room(problem, lines, planned, int(matrix.sum(axis=1).min()), limits), matrix)
        if len(short := np.flatnonzero((found.counts @ matrix).ravel() < own.floor)):
            raise InputError(
                f"No whole packs give {named(problem.cells[int(rows[short[0]])], [*problem.keys, 'size'])} its "
                f"--display-minimum "
                f"{limits.display_minimum} within the plan's units. Allow --top-up or a --tolerance, or add a pack"
            )
        at, kind, size = np.nonzero((found.counts > 0)[:, :, None] & (matrix > 0))
        columns = {
            "cell": rows[at * width + size],
            "pack": pl.Series(names).gather(kind),
            "packs": found.counts[at, kind],
        }
        parts.append(pl.DataFrame(columns).with_columns(units=pl.col("packs") * matrix[kind, size]))
        gap += found.gap.sum()
    empty = pl.DataFrame(schema={"cell": pl.Int64, "pack": pl.String, "packs": pl.Int64, "units": pl.Int64})
    used = pl.concat(designed).filter(pl.col("units") > 0) if recipes is None else recipes
    return Solution(first, pl.concat([empty, *parts]), used, gap)


def _ranges(problem: Problem, recipes: pl.DataFrame | None) -> Iterator[tuple[Ints, pl.Series, dict[str, str]]]:
    """The lines that come in the same sizes and may take the same packs, with those sizes and the labels they share."""
    keys = [name for name in ("style", "group") if recipes is not None and name in recipes and name in problem.lines]
    codes = problem.cells.group_by("line", maintain_order=True).agg(
        code=pl.col("size").to_physical().cast(pl.UInt64).hash(0).sum()
    )
    for values, lines in problem.lines.hstack(codes.select("code")).group_by(*keys, "code", maintain_order=True):
        sizes = problem.cells["size"][slice(*problem.start[lines["line"][0] :][:2].tolist())]
        yield lines["line"].to_numpy().astype(np.int64), sizes, dict(zip(keys, values, strict=False))


def _fitting(recipes: pl.DataFrame, sizes: pl.Series, labels: dict[str, str]) -> tuple[list[str], Ints]:
    """The packs that are for these lines, and hold no size that they do not come in."""
    own = recipes.filter(
        pl.col("units") > 0,
        *((pl.col(name) == value).fill_null(pl.col(name).is_null()) for name, value in labels.items()),
    )
    own = own.filter(pl.col("size").is_in(sizes.implode()).all().over("pack"))
    names = own["pack"].unique(maintain_order=True).cast(pl.String).to_list()
    if len(names) > MOST_PACKS:
        raise InputError(f"{len(names)} packs fit the sizes {listed(sizes, 12)}, and the limit is {MOST_PACKS}")
    matrix, place = np.zeros((len(names), len(sizes)), np.int64), sizes.to_list().index
    for name, size, units in own.select("pack", "size", "units").rows():
        matrix[names.index(name), place(size)] += int(units)
    return names, matrix


def _room(problem: Problem, lines: Ints, planned: Ints, smallest: int, limits: Limits) -> Ints:
    """The stores of a chain-level plan get whole numbers of the smallest pack, so that little of it is left over."""
    room, pool = planned[lines].copy(), problem.lines["pool"].to_numpy()[lines]
    for own in (
        np.split(np.arange(len(lines)), np.flatnonzero(np.diff(pool)) + 1) if len(np.unique(pool)) < len(pool) else ()
    ):
        if len(own) > 1 and (total := room[own].sum()):
            room[own] = smallest * rounded(room[own].astype(float), total // smallest)
            room[own[room[own].argmax()]] += total % smallest
    return np.asarray(room * (1 + limits.tolerance) + 1e-9, np.int64)
