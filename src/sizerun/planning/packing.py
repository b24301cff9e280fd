"""A buy in packs: those that are given, or those designed for each range of sizes."""

from collections.abc import Iterable, Iterator

import numpy as np
import polars as pl

from sizerun.data.labels import lots
from sizerun.errors import InputError
from sizerun.messages import listed
from sizerun.planning.limits import Limits
from sizerun.planning.matching import named
from sizerun.planning.problem import Problem
from sizerun.planning.result import Solution
from sizerun.planning.solvers.pack_design import design, rounded
from sizerun.planning.solvers.packs import pack
from sizerun.planning.solvers.worth import Cells
from sizerun.runtime.arrays import Ints, elements

MOST_PACKS = 20

_SAMPLED = 2_000  # lines of a range, which its packs are designed for

Designs = dict[tuple[int, ...], pl.DataFrame]
"""The recipes for each range, by the codes of its sizes."""


def sample_ranges(problem: Problem, limits: Limits, free: Ints) -> dict[tuple[int, ...], pl.DataFrame]:
    """The cells of some lines of each range, with their `size`, and the line's `room` and the `lot` that it drew."""
    (cells, planned, _), samples = _to_pack(problem, problem.arrays, limits, free), {}
    drawn = lots(problem.lines.select(problem.keys))
    for lines, sizes, _ in _ranges(problem, None):
        chosen = np.argsort(drawn[lines], kind="stable")[:_SAMPLED]
        rows, room = elements(problem.start, lines[chosen]), _room(problem, lines, planned, 1, limits)[chosen]
        more = {
            "size": problem.cells["size"][rows],
            "room": room.repeat(len(sizes)),
            "lot": drawn[lines[chosen]].repeat(len(sizes)),
        }
        samples[tuple(sizes.to_physical())] = pl.DataFrame(cells.take(rows)._asdict() | more)
    return samples


def design_ranges(samples: Iterable[dict[tuple[int, ...], pl.DataFrame]], limits: Limits) -> Designs:
    """From the samples of all of a plan's parts."""
    pooled, designs, count = dict[tuple[int, ...], pl.DataFrame](), Designs(), 0
    for codes, rows in (pair for sample in samples for pair in sample.items()):
        rows = pl.concat([pooled.get(codes, rows.clear()), rows])
        pooled[codes] = rows.sort("lot", maintain_order=True).head(_SAMPLED * len(codes))
    for codes, rows in sorted(pooled.items()):
        cells, width = Cells(*(np.array(rows[name]) for name in Cells._fields)), len(codes)
        sizes = range(limits.pack_size[0], limits.pack_size[1] + 1)
        matrix = design(cells, np.array(rows["room"][::width]), width, limits.design_packs, sizes)
        designs[codes] = pl.concat(
            pl.DataFrame({"pack": f"Pack {number}", "size": rows["size"][:width], "units": recipe})
            for number, recipe in enumerate(matrix, count + 1)
        ).filter(pl.col("units") > 0)
        count += len(matrix)
    return designs


def _to_pack(problem: Problem, cells: Cells, limits: Limits, free: Ints) -> tuple[Cells, Ints, Ints]:
    """With a top-up, the display minimum is bought loose first. Returns the cells after that, the units that are left
    for each line, and that first buy."""
    first = cells.floor * limits.top_up
    planned = np.bincount(problem.cells["line"].to_numpy(), free - first).astype(np.int64)
    return cells._replace(held=cells.held + first, floor=cells.floor - first), planned, first


def in_packs(problem: Problem, cells: Cells, limits: Limits, recipes: pl.DataFrame | Designs, free: Ints) -> Solution:
    (cells, planned, first), gap, parts = _to_pack(problem, cells, limits, free), 0.0, []
    for lines, sizes, labels in _ranges(problem, None if isinstance(recipes, dict) else recipes):
        rows, width = elements(problem.start, lines), len(sizes)
        own = cells.take(rows)
        names, matrix = _fitting(
            recipes[tuple(sizes.to_physical())] if isinstance(recipes, dict) else recipes, sizes, labels
        )
        if not names:
            if limits.top_up or not planned[lines].any():
                continue
            raise InputError(
                f"No pack fits {named(problem.lines[int(lines[0])], ['style'])}, which comes in "
                f"{listed(sizes, 12)}. Add one, or allow --top-up"
            )
        found = pack(
            own, _room(problem, lines, planned, int(matrix.sum(axis=1).min()), limits), matrix, problem.whole.lines
        )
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
    used = pl.concat(recipes.values()) if isinstance(recipes, dict) else recipes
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
