"""Sizes with two axes, laid out as a planner writes them: waists or bands down, and lengths or cups across."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import TypedDict

from sizerun.sizes import SizeScale, scales_of

_MOST_BARS, _MOST_COLUMNS = 20, 6  # that a card of the usual width can label


class Grid(TypedDict):
    """Where the sizes of a run stand."""

    axes: tuple[str, ...]
    """The names of the axis that runs down, and of the one that runs across."""
    cells: list[list[int | None]]
    """(rows, columns): the index of each cell's size in the run, if the run has that size."""


def grids_of(runs: Iterable[Sequence[str]]) -> dict[tuple[str, ...], Grid]:
    """The grid of each of some `runs` of labels that has two axes. The labels stand in order, as in a curve."""
    return {run: _grid(scale) for run, scale in scales_of(runs).items() if _has_grid(scale)}


def is_wide(run: Sequence[str], grid: Grid | None) -> bool:
    """Whether a `run` of sizes, in its `grid` or else as bars, needs the whole width of the page."""
    return len(grid["cells"][0]) > _MOST_COLUMNS if grid else len(run) > _MOST_BARS


def _has_grid(scale: SizeScale) -> bool:
    """One waist in three lengths is as well shown by bars. Letters and bras together have no common axes."""
    families = {size.family for size in scale.sizes if size.known}
    return len(scale.axes) == 2 and len(families) == 1 and bool(scale.steps[:, 0].any())


def _grid(scale: SizeScale) -> Grid:
    """Sizes that share a place, such as a bare waist and that of the middle length, get a row each."""
    taken = Counter[tuple[float, ...]]()
    places = {}
    for at, (size, (down, across)) in enumerate(zip(scale.sizes, scale.steps.tolist(), strict=True)):
        column = (across, size.fit)
        taken[down, *column] += 1
        places[(down, taken[down, *column]), column] = at
    rows = sorted({row for row, _ in places})
    columns = sorted({column for _, column in places})
    return {"axes": scale.axes, "cells": [[places.get((row, column)) for column in columns] for row in rows]}
