"""One part of a history: some styles, in all their colours and stores. A history in memory is a single part."""

from typing import NamedTuple

import numpy as np
import polars as pl

from sizerun.curves.panel.layout import Panel, Series
from sizerun.curves.panel.survey import Survey
from sizerun.curves.tree import Level
from sizerun.data.stored import Share
from sizerun.runtime.arrays import Floats, Ints, Records, counting_from, offsets
from sizerun.runtime.partitions import Part, Span


class Cells(NamedTuple):
    """The cells of a `demand.Bracket`."""

    rows: Floats
    members: tuple[Ints, ...]
    """Each cell's level of each factor."""


class Styles(Part):
    """The attributes are in the order in which the steps set them."""

    shares: dict[str, Share]
    """Of the piles, if the history has any."""
    keys: pl.DataFrame
    start: Ints
    lines: Records | None
    """See `Shelves`."""
    style: Ints
    """Each shelf's, counted from `first_style` among those of all parts."""
    styles: pl.DataFrame
    listed: pl.DataFrame
    survey: Survey
    first_style: int
    first_item: int
    place: Ints
    """For each series as it is first found, its row among the part's distinct places."""
    leaves: Ints
    """The leaf of each of those."""
    series: Series
    """Sorted by leaf."""
    leaf: Ints
    store: Ints
    item: Ints
    """Each series' leaf, its store, and its style in its colour."""
    panel: Panel
    cells: Cells
    value: Floats
    seen: Floats
    exposure: Floats
    """See `demand.Bracket`."""
    origin: Ints
    rows: tuple[Floats, Floats]
    slots: Records
    """See `sellouts.Evidence`."""
    lost: pl.DataFrame

    def range_slot(self) -> Ints:
        """For each slot of each series, its place in the series' `rung`, `size` and `offered`."""
        return counting_from(self.series.range_start, np.diff(self.series.start))

    def by_leaf(self, leaves: Level, *values: Floats) -> tuple[Span, ...]:
        """Values of the series' slots, summed to the leaves' slots."""
        first, stop = leaves.start[self.leaf[0]], leaves.start[self.leaf[-1] + 1]
        slot = (
            np.repeat(leaves.start[self.leaf] - first, np.diff(self.series.start)) + self.series.rung[self.range_slot()]
        )
        return tuple(Span(first, np.bincount(slot, one, stop - first), leaves.start[-1]) for one in values)


def stretch(level: Level, node: Ints) -> tuple[Level, Ints]:
    """The nodes of a level from the first to the last that some series have, counted from 0; and where the series of
    each start. The series are sorted by node."""
    first, stop, nothing = node[0], node[-1] + 1, np.zeros(0, np.int64)
    start, square = (one[first : stop + 1] - one[first] for one in (level.start, level.square))
    return Level(level.parent[first:stop], start, square, nothing, np.zeros(0), nothing), offsets(
        np.bincount(node - first)
    )


def sums_by(ids: Ints, values: Floats, count: int) -> Span:
    first = int(ids.min(initial=count))
    return Span(first, np.bincount(ids - first, values).astype(float, copy=False), count)
