"""The best few recipes for a size run: a local search, with each set judged by the best buy that it allows."""

from collections.abc import Iterator
from itertools import combinations, combinations_with_replacement
from math import comb

import numpy as np

from sizerun.planning.solvers.packs import best_counts, line_tables
from sizerun.planning.solvers.worth import Cells
from sizerun.runtime.arrays import Floats, Ints

Recipe = tuple[int, ...]

_MOST_LINES, _EFFORT = 200, 400
_FEW_RECIPES = 400  # up to which every one is tried in every place
_WORK, _MOST_STARTS = 600, 12  # lines times starts


def rounded(shares: Floats, units: Ints | int) -> Ints:
    """Some `shares` along the last axis as whole `units`, by largest remainders."""
    exact = shares / shares.sum(axis=-1, keepdims=True) * np.asarray(units)[..., None]
    rank = np.argsort(np.argsort(-(exact % 1), axis=-1, kind="stable"), axis=-1)
    return np.asarray(exact // 1 + (rank < np.rint((exact % 1).sum(axis=-1, keepdims=True))), np.int64)


def design(cells: Cells, room: Ints, width: int, count: int, pack_sizes: range) -> Ints:
    """(packs, sizes): the recipes, from the one for the smallest customers.

    Args:
        cells: Each line's sizes. A long plan is represented by an even sample of its lines.
        room: The most units that each line may get.
        width: The number of sizes.
        count: The most packs.
        pack_sizes: The units that one may hold.
    """
    random, means = np.random.default_rng(0), cells.mean.reshape(-1, width) + 1e-9
    order = np.lexsort((means @ np.arange(width) / means.sum(axis=1), room))
    lines = order[np.unique(np.linspace(0, len(order) - 1, _MOST_LINES).round().astype(int))]
    table, known = line_tables(cells, room, lines, width), dict[tuple[Recipe, ...], float]()

    def worth(recipes: list[Recipe]) -> float:
        if (key := tuple(sorted(set(recipes)))) not in known:
            known[key] = float(best_counts(table, room[lines], np.array(key), _EFFORT)[1].sum())
        return known[key]

    if sum(comb(size + width - 1, size) for size in pack_sizes) <= _FEW_RECIPES:
        every = (one for size in pack_sizes for one in combinations_with_replacement(range(width), size))
        stock = [tuple(np.bincount(one, minlength=width).tolist()) for one in every]
    else:
        tilts = np.exp(np.outer([0, -1, 1, -3, 3], np.linspace(-0.5, 0.5, width)))
        curves = [*(means.sum(axis=0) * tilts), *means[random.choice(lines, 4)]]
        stock = sorted({tuple(rounded(curve, size).tolist()) for curve in curves for size in pack_sizes})

    def improved(recipes: list[Recipe]) -> list[Recipe]:
        before = -np.inf
        while worth(recipes) > before + 1e-9:
            before = worth(recipes)
            for at in range(count):
                tried = [recipes[at], *_neighbours(recipes[at], pack_sizes), *stock]
                recipes[at] = max(tried, key=lambda one, at=at: worth([*recipes[:at], one, *recipes[at + 1 :]]))  # type: ignore[misc]
        return recipes

    greedy: list[Recipe] = []
    for _ in range(count):
        greedy.append(max(stock, key=lambda one: worth([*greedy, one])))
    starts = [
        [stock[at] for at in random.integers(len(stock), size=count)]
        for _ in range(min(_WORK // len(lines), _MOST_STARTS) - 1)
    ]
    found = [improved(start) for start in (greedy, *starts)]
    best = set(found[int(np.argmax([worth(one) for one in found]))])
    return np.array(sorted(best, key=lambda one: (np.average(range(width), weights=one), one)))


def _neighbours(recipe: Recipe, pack_sizes: range) -> Iterator[Recipe]:
    """A unit more, a unit less, or one moved to another size."""
    steps = np.vstack([np.eye(len(recipe), dtype=int), np.zeros(len(recipe), int)])
    for one, other in combinations(steps, 2):
        for moved in (recipe + one - other, recipe - one + other):
            if moved.min() >= 0 and moved.sum() in pack_sizes:
                yield tuple(moved.tolist())
