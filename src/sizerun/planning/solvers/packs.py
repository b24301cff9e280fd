"""The best whole number of each pack for each line, which is one style in one store.

Every combination is tried where there are few enough. Otherwise those near the best are, until none is better.
"""

from typing import NamedTuple

import numpy as np

from sizerun.planning.solvers.worth import Cells, worth_table
from sizerun.runtime.arrays import Flags, Floats, Ints
from sizerun.runtime.kernels import each, kernel

_EFFORT, _SPARE_EFFORT = 20_000, 30_000_000  # combinations for each line, and to share among them all
_CHUNK = 1_000_000  # table entries
_SHORTFALL = 1e3  # what a unit below a floor costs, in prices


class Packing(NamedTuple):
    """The packs of some lines."""

    counts: Ints
    """(lines, packs)."""
    worth: Floats
    gap: Floats
    """How much more each line could be worth at most."""


def pack(cells: Cells, room: Ints, recipes: Ints, all_lines: int) -> Packing:
    """The best packs for some lines.

    Args:
        cells: Each line's sizes, which are those of the recipes.
        room: The most units that each line may get.
        recipes: (packs, sizes).
        all_lines: The number of lines in the whole plan. The search is shallower the more there are.
    """
    order, width = np.argsort(-room, kind="stable"), recipes.shape[1]
    chunks, first = [], 0
    while first < len(order):
        count = _CHUNK // (width * (room[order[first]] + 2)) + 1
        chunks.append(order[first : first + count])
        first += count

    def solve(lines: Ints) -> Packing:
        table = line_tables(cells, room, lines, width)
        counts, worth, exact = best_counts(table, room[lines], recipes, _EFFORT + _SPARE_EFFORT // all_lines)
        return Packing(counts, worth, np.where(exact, 0, _gap(table, counts @ recipes, room[lines], recipes)))

    return Packing(*(np.concatenate(parts)[np.argsort(order)] for parts in zip(*each(solve, chunks), strict=True)))


def line_tables(cells: Cells, room: Ints, lines: Ints, width: int) -> Floats:
    """(`lines`, `width` sizes, units): the worth to some `cells` of each number of units, up to the largest `room`.

    A number below the floor is fined.
    """
    own = cells.take((lines[:, None] * width + np.arange(width)).ravel())
    table = worth_table(own, int(room[lines].max()) + 1)
    if own.floor.any():
        table -= _SHORTFALL * (own.price[:, None] + 1) * np.maximum(own.floor[:, None] - np.arange(table.shape[1]), 0)
    return table.reshape(len(lines), width, -1)


def _gap(table: Floats, bought: Ints, room: Ints, recipes: Ints) -> Floats:
    """Worth is concave, so it lies below its tangent at any buy, and the tangent is highest with the best pack
    alone."""
    below, above = (
        np.take_along_axis(table, at[..., None], 2)[..., 0] for at in (np.maximum(bought - 1, 0), bought + 1)
    )
    slope = (above - below) / np.where(bought > 0, 2, 1)
    best = (slope @ recipes.T / recipes.sum(axis=1)).max(axis=1).clip(0)
    return np.asarray(np.maximum(best * room - (slope * bought).sum(axis=1), 0))


@kernel
def best_counts(table: Floats, room: Ints, recipes: Ints, effort: int) -> tuple[Ints, Floats, Flags]:
    """Each line's best number of each pack, its worth, and whether every combination was tried.

    Args:
        table: From `line_tables`.
        room: The most units that each line may get.
        recipes: (packs, sizes).
        effort: The most combinations to try for one line.
    """
    packs = len(recipes)
    counts, worth, exact = np.zeros((len(room), packs), np.int64), np.zeros(len(room)), np.zeros(len(room), np.bool_)
    sizes, low, high = recipes.sum(axis=1), np.zeros(packs, np.int64), np.zeros(packs, np.int64)
    for line in range(len(room)):
        combinations = 1.0
        for p in range(packs):
            low[p], high[p] = 0, room[line] // sizes[p]
            combinations *= (high[p] + p + 1) / (p + 1)
        exact[line], worth[line] = combinations <= effort, -np.inf
        if exact[line]:
            worth[line] = _search(table[line], recipes, sizes, room[line], low, high, 1, packs, counts[line], -np.inf)
            continue
        # Long strides first. With many packs, only a few may change at once.
        stride = 1 + room[line] // (8 * sizes.max())
        reach = min(int((effort ** (1 / packs) - 1) / 2), 6)
        reach, changes = (reach, packs) if reach > 1 else (2, 3)
        while stride:
            for p in range(packs):
                low[p], high[p] = (
                    counts[line, p] - stride * min(reach, counts[line, p] // stride),
                    counts[line, p] + stride * reach,
                )
            found = _search(
                table[line], recipes, sizes, room[line], low, high, stride, changes, counts[line], worth[line]
            )
            stride, worth[line] = stride if found > worth[line] else stride // 2, found
    return counts, worth, exact


@kernel
def _search(
    table: Floats,
    recipes: Ints,
    sizes: Ints,
    room: int,
    low: Ints,
    high: Ints,
    stride: int,
    changes: int,
    best: Ints,
    most: float,
) -> float:
    """Try the counts from `low` to `high` that fit, and differ from `best` in few enough packs. Improves `best`
    in place."""
    packs, width = recipes.shape
    centre, counts, bought = best.copy(), low - stride, np.zeros((packs + 1, width), np.int64)
    used, changed, p = np.zeros(packs + 1, np.int64), np.zeros(packs + 1, np.int64), 0
    while p >= 0:
        counts[p] += stride
        used[p + 1], changed[p + 1] = used[p] + counts[p] * sizes[p], changed[p] + (counts[p] != centre[p])
        if counts[p] > high[p] or used[p + 1] > room:
            counts[p], p = low[p] - stride, p - 1
        elif changed[p + 1] <= changes and p + 1 < packs:
            for k in range(width):
                bought[p + 1, k] = bought[p, k] + counts[p] * recipes[p, k]
            p += 1
        elif changed[p + 1] <= changes:
            worth = 0.0
            for k in range(width):
                worth += table[k, bought[p, k] + counts[p] * recipes[p, k]]
            if worth > most + 1e-12:
                most = worth
                for one in range(packs):
                    best[one] = counts[one]
    return most
