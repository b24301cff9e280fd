"""A buy in packs: those that are given, or those designed for each size run."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
import polars as pl

from sizerun.data.labels import lots
from sizerun.data.levels import covering, named
from sizerun.data.text import fold
from sizerun.errors import InputError
from sizerun.messages import Setting, listed
from sizerun.planning.demand.problem import Problem
from sizerun.planning.result import Solution
from sizerun.planning.solvers.pack_design import design, rounded
from sizerun.planning.solvers.packs import pack
from sizerun.planning.solvers.worth import Cells
from sizerun.runtime.arrays import Ints, elements
from sizerun.settings.planning import BuySettings

MOST_PACKS = 20

_SAMPLED = 2_000  # lines of a size run, which its packs are designed for

SizeRun = tuple[str, ...]
Samples = dict[SizeRun, pl.DataFrame]
"""The cells of some lines, with their `size`, and the line's `room` and the `lot` that it drew."""
Designs = dict[SizeRun, pl.DataFrame]
"""The recipes that were designed."""


class _ToPack(NamedTuple):
    """With a top-up, the display minimum is bought loose `first`."""

    cells: Cells
    """After that."""
    planned: Ints
    """The units that are left for each line."""
    first: Ints


def sample_lines(problem: Problem, settings: BuySettings, free: Ints) -> Samples:
    """Some lines of each size run of a `problem`, given the `settings` and the best loose buy (`free`)."""
    to_pack, samples = _to_pack(problem, problem.arrays, settings, free), {}
    drawn = lots(problem.lines.select(problem.keys))
    for lines, sizes in _alike_lines(problem, []):
        chosen = np.argsort(drawn[lines], kind="stable")[:_SAMPLED]
        rows = elements(problem.start, lines[chosen])
        room = _room(problem, lines, to_pack.planned, 1, settings)[chosen]
        more = {"room": room.repeat(len(sizes)), "lot": drawn[lines[chosen]].repeat(len(sizes))}
        samples[sizes] = pl.DataFrame(to_pack.cells.take(rows)._asdict() | more)
    return samples


def design_packs(samples: Iterable[Samples], settings: BuySettings) -> Designs:
    """As many packs as the `settings` allow for each size run, from the `samples` of all of a plan's partitions."""
    pooled: Samples = {}
    for sizes, rows in (pair for sample in samples for pair in sample.items()):
        rows = pl.concat([pooled.get(sizes, rows.clear()), rows])
        pooled[sizes] = rows.sort("lot", maintain_order=True).head(_SAMPLED * len(sizes))
    designs: Designs = {}
    count = 0
    for sizes, rows in sorted(pooled.items()):
        cells = Cells(*(np.array(rows[name]) for name in Cells._fields))
        units = range(settings.pack_size[0], settings.pack_size[1] + 1)
        matrix = design(cells, np.array(rows["room"][:: len(sizes)]), len(sizes), settings.design_packs, units)
        recipes = pl.concat(
            pl.DataFrame({"pack": f"Pack {number}", "size": sizes, "units": recipe})
            for number, recipe in enumerate(matrix, count + 1)
        )
        if len(pooled) > 1:  # so that the next buy knows which are for which run
            recipes = recipes.with_columns(sizes=pl.lit(_spelt(sizes)))
        designs[sizes] = recipes.filter(pl.col("units") > 0)
        count += len(matrix)
    return designs


def in_packs(
    problem: Problem, cells: Cells, settings: BuySettings, packs: pl.DataFrame | Designs, free: Ints
) -> Solution:
    """The best whole packs for the `cells` of a `problem`, within some `settings`.

    `packs` has the recipes that were given or designed, and `free` is the best loose buy.
    """
    to_pack = _to_pack(problem, cells, settings, free)
    parts = [pl.DataFrame(schema={"cell": pl.Int64, "pack": pl.String, "packs": pl.Int64, "units": pl.Int64})]
    gap = 0.0
    known = dict.fromkeys(["style", "group", *problem.background.curves.products])
    levels = [] if isinstance(packs, dict) else [name for name in known if name in packs and name in problem.lines]
    for lines, sizes in _alike_lines(problem, levels):
        first_line = problem.lines[int(lines[0])]
        recipes = packs[sizes] if isinstance(packs, dict) else packs[covering(packs, first_line, levels)["rule"]]
        names, matrix = _fitting(recipes, sizes)
        if not names:
            if settings.top_up or not to_pack.planned[lines].any():
                continue
            problem_text = f"No pack fits {named(first_line, ['style'])}, which comes in {listed(sizes, 12)}"
            raise InputError(f"{problem_text}. Add one, or allow ", Setting("top_up"))
        rows = elements(problem.start, lines)
        own = to_pack.cells.take(rows)
        room = _room(problem, lines, to_pack.planned, int(matrix.sum(axis=1).min()), settings)
        found = pack(own, room, matrix, problem.background.lines)
        if len(short := np.flatnonzero((found.counts @ matrix).ravel() < own.floor)):
            raise InputError(
                f"No whole packs give {named(problem.cells[int(rows[short[0]])], [*problem.keys, 'size'])} its ",
                Setting("display_minimum", settings.display_minimum),
                *(" within the plan's units. Allow ", Setting("top_up"), " or a ", Setting("tolerance")),
                ", or add a pack",
            )
        line, kind, size = np.nonzero((found.counts > 0)[:, :, None] & (matrix > 0))
        counts = found.counts[line, kind]
        columns = {"cell": rows[line * len(sizes) + size], "pack": pl.Series(names).gather(kind), "packs": counts}
        parts.append(pl.DataFrame(columns | {"units": counts * matrix[kind, size]}))
        gap += found.gap.sum()
    used = pl.concat(packs.values()) if isinstance(packs, dict) else packs
    return Solution(to_pack.first, pl.concat(parts), used, gap)


def _to_pack(problem: Problem, cells: Cells, settings: BuySettings, free: Ints) -> _ToPack:
    first = cells.floor * settings.top_up
    planned = np.bincount(problem.cells["line"].to_numpy(), free - first).astype(np.int64)
    return _ToPack(cells._replace(held=cells.held + first, floor=cells.floor - first), planned, first)


def _alike_lines(problem: Problem, levels: list[str]) -> Iterator[tuple[Ints, SizeRun]]:
    """The lines that come in the same sizes and agree in some levels, with those sizes."""
    runs: dict[SizeRun, int] = {}
    firsts = problem.lines.unique("placement", keep="first", maintain_order=True)
    own = (tuple(problem.cells["size"][problem.start[line] : problem.start[line + 1]]) for line in firsts["line"])
    numbers = [runs.setdefault(sizes, len(runs)) for sizes in own]
    lines = problem.lines.select("line", *levels, run=pl.col("placement").replace_strict(firsts["placement"], numbers))
    sizes = list(runs)
    for (run, *_), alike in lines.group_by("run", *levels, maintain_order=True):
        yield alike["line"].to_numpy().astype(np.int64), sizes[run]


def _spelt(sizes: SizeRun) -> str:
    return "; ".join(sizes)


def _fitting(recipes: pl.DataFrame, sizes: SizeRun) -> tuple[list[str], Ints]:
    """The names and the units of the packs that hold no size beyond a run: those made for it, if any were."""
    own = recipes.filter(pl.col("units") > 0).with_columns(pl.col("pack", "size").cast(pl.String))
    own = own.filter(pl.col("size").is_in(sizes).all().over("pack"))
    if "sizes" in own:
        made_for = pl.Series(
            [one is not None and fold(one) == fold(_spelt(sizes)) for one in own["sizes"]], dtype=pl.Boolean
        )
        fullest = own.group_by("pack", maintain_order=True).len().sort("len", descending=True, maintain_order=True)
        own = own.filter(made_for if made_for.any() else pl.col("pack").is_in(fullest["pack"][:MOST_PACKS].implode()))
    names = own["pack"].unique(maintain_order=True).to_list()
    if len(names) > MOST_PACKS:
        raise InputError(f"{len(names)} packs fit the sizes {listed(sizes, 12)}, and the limit is {MOST_PACKS}")
    matrix = np.zeros((len(names), len(sizes)), np.int64)
    for name, size, units in own.select("pack", "size", "units").rows():
        matrix[names.index(name), sizes.index(size)] += int(units)
    return names, matrix


def _room(problem: Problem, lines: Ints, planned: Ints, smallest: int, settings: BuySettings) -> Ints:
    """The lines of one row of the plan get whole numbers of the smallest pack, so that little of it is left over."""
    room, pool = planned[lines].copy(), problem.lines["pool"].to_numpy()[lines]
    shared = np.split(np.arange(len(lines)), np.flatnonzero(np.diff(pool)) + 1) if (np.diff(pool) == 0).any() else []
    for own in shared:
        total = room[own].sum()
        if len(own) > 1 and total:
            room[own] = smallest * rounded(room[own].astype(float), total // smallest)
            room[own[room[own].argmax()]] += total % smallest
    return np.asarray(room * (1 + settings.tolerance) + 1e-9, np.int64)
