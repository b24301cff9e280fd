"""What every estimator reads: units and supply, in a row for each series and period and a cell for each size.

A series is one shelf in one size system. Its periods without stock figures differ in nothing that bears on a
curve, so they are added up into one row.
"""

from typing import NamedTuple

import numpy as np

from sizerun.curves.ranges import Ladders, Ranges
from sizerun.curves.shelves import BULK, CENSORED, SIZE_BITS, Lines, Shelves
from sizerun.curves.supply import carry_counts, roll_counts
from sizerun.curves.survey import Survey
from sizerun.parallel import Flags, Floats, Ints, fan_out, kernel, offsets

UNTRACKED = -1


class Series(NamedTuple):
    shelf: Ints
    start: Ints
    """Series s has the slots from `start[s]` up to `start[s + 1]`, one for each size of its range."""
    range_start: Ints
    """Where its range starts in `rung`, `size` and `offered`."""
    rung: Ints
    """The place of each size of each range on its ladder."""
    size: Ints
    offered: Floats
    first: Ints
    stop: Ints
    """The periods from the first in which it had a sale or stock up to the end of its season."""
    tracked: Flags


class Rules(NamedTuple):
    closing: bool
    """Whether a count closes its period."""
    only_sales: bool
    """Whether there are counts only where there are sales."""
    without_bulk: bool
    intervals: Ints
    weights: Floats
    """The weight of each period."""


class Panel(NamedTuple):
    """Series s has `rows[s]` rows from `row_start[s]`, with their cells from `cell_start[s]`."""

    rows: Ints
    row_start: Ints
    cell_start: Ints
    period: Ints
    """Each row's period, or `UNTRACKED`. The units of an untracked row are weighted already."""
    units: Floats
    supply: Floats
    """See `supply.py`. A cell is sold out where `units >= supply > 0`."""
    sold: Floats
    """All the units of each slot, whether or not its cells are evidence."""
    weighted: Floats
    """The same, with the periods' weights."""
    outlasted: Flags
    """Whether each slot was ever on sale for a whole period."""
    untracked: Floats
    excess: Floats
    """For each series, the units in periods without a stock figure, and those beyond the figure."""
    weights: Floats


def make_series(
    shelf: Ints, of_range: Ints, ladders: Ladders, ranges: Ranges, first: Ints, stop: Ints, tracked: Flags
) -> Series:
    rung = ranges.slot - np.repeat(ladders.start[ranges.ladder], np.diff(ranges.start))
    start = offsets(np.diff(ranges.start)[of_range])
    return Series(
        shelf,
        start,
        ranges.start[of_range],
        rung,
        ladders.size[ranges.slot],
        ranges.offered,
        first,
        stop,
        tracked,
    )


def range_slots(series: Series) -> Ints:
    """For each slot of each series, its place in `rung`, `size` and `offered`."""
    return np.arange(series.start[-1]) + np.repeat(
        series.range_start - series.start[:-1], np.diff(series.start)
    )  # type: ignore[no-any-return]


def lay_out(shelves: Shelves, survey: Survey, series: Series, rules: Rules) -> Panel:
    by_period = series.tracked | (survey.shelves["flagged"][series.shelf] > 0)
    room = 1 + np.where(by_period, np.maximum(series.stop - series.first, 0), 0)
    row_start, cell_start = offsets(room), offsets(room * np.diff(series.start))
    panel = Panel(
        np.zeros(len(room), np.int64),
        row_start,
        cell_start,
        np.full(row_start[-1], UNTRACKED, np.int32),
        np.empty(cell_start[-1], np.float32),
        np.empty(cell_start[-1], np.float32),
        np.zeros(series.start[-1]),
        np.zeros(series.start[-1]),
        np.zeros(series.start[-1], np.bool_),
        np.zeros(len(room)),
        np.zeros(len(room)),
        rules.weights,
    )
    work = cell_start + offsets(np.diff(shelves.start)[series.shelf])
    fan_out(_lay_out, work, shelves.start, shelves.lines, survey, series, by_period, rules, panel)
    return panel


@kernel
def _lay_out(
    first: int,
    stop: int,
    start: Ints,
    lines: Lines,
    survey: Survey,
    series: Series,
    by_period: Flags,
    rules: Rules,
    panel: Panel,
) -> None:
    periods, widest = len(rules.weights), 1
    for one in range(first, stop):
        widest = max(widest, series.start[one + 1] - series.start[one])
    sold, kept = np.empty((periods, widest), np.float32), np.empty((periods, widest), np.float32)
    stock, supply = np.empty((periods, widest), np.float32), np.empty((periods, widest), np.float32)
    marks = np.empty((periods, widest), np.uint16)
    column, lump = np.full(SIZE_BITS + 1, -1), np.empty(widest)
    for one in range(first, stop):
        shelf, slot, width = series.shelf[one], series.start[one], series.start[one + 1] - series.start[one]
        sizes = series.size[series.range_start[one] :][:width]
        begin, end = (series.first[one], series.stop[one]) if by_period[one] else (0, 0)
        for size in range(width):
            column[sizes[size]], lump[size] = size, 0
        for period in range(begin, end):
            for size in range(width):
                sold[period, size], kept[period, size], stock[period, size], marks[period, size] = (
                    0,
                    0,
                    np.nan,
                    0,
                )

        for line in lines[start[shelf] : start[shelf + 1]]:
            size, period = column[line.code & SIZE_BITS], line.period
            if size < 0:
                continue
            units = line.units if line.units > 0 else np.float32(0)
            mark = line.code & (CENSORED | BULK if rules.without_bulk else CENSORED)
            ordinary = np.float32(0) if mark & BULK else units
            panel.sold[slot + size] += ordinary
            panel.weighted[slot + size] += ordinary * rules.weights[period]
            if not by_period[one]:
                lump[size] += ordinary * rules.weights[period]
            elif begin <= period < end:
                sold[period, size] += units
                kept[period, size] += ordinary
                marks[period, size] |= mark
                before = stock[period, size]
                if np.isnan(before):
                    stock[period, size] = line.stock
                elif rules.only_sales:  # each line of one day repeats the count
                    stock[period, size] = (
                        min(before, line.stock) if rules.closing else max(before, line.stock)
                    )
                elif not np.isnan(line.stock):
                    stock[period, size] += line.stock

        store, tracked = survey.store[shelf], series.tracked[one]
        if tracked and rules.only_sales:
            carry_counts(begin, end, width, sold, stock, supply, rules.closing)
        elif tracked:
            roll_counts(
                begin, end, width, sold, stock, supply, rules.intervals, survey.counted[store], rules.closing
            )

        row, cell, covered, excess = panel.row_start[one], panel.cell_start[one], 0.0, 0.0
        for period in range(begin, end):
            if not survey.observed[store, period]:
                continue
            counted, flagged = False, False
            for size in range(width):
                counted |= tracked and supply[period, size] != np.inf
                flagged |= marks[period, size] & CENSORED != 0
            if not counted and not flagged:
                for size in range(width):
                    lump[size] += kept[period, size] * rules.weights[period]
                continue
            for size in range(width):
                unknown = marks[period, size] & (CENSORED | BULK if counted else CENSORED)
                units, level = kept[period, size], supply[period, size] if counted else np.float32(np.inf)
                panel.units[cell + size], panel.supply[cell + size] = units, np.nan if unknown else level
                panel.outlasted[slot + size] |= (units < level) & (unknown == 0)
                covered, excess = (
                    covered + units * counted,
                    excess + max(units - (level if level > 0 else 0), 0),
                )
            panel.period[row] = period
            row, cell = row + 1, cell + width
        total, lumped = 0.0, False
        for size in range(width):
            panel.units[cell + size], panel.supply[cell + size] = lump[size], np.inf
            column[sizes[size]], total, lumped = -1, total + panel.sold[slot + size], lumped or lump[size] > 0
        for size in range(width):
            panel.outlasted[slot + size] |= lumped or not by_period[one]
        panel.rows[one], panel.untracked[one], panel.excess[one] = (
            row - panel.row_start[one] + lumped,
            total - covered,
            excess,
        )
