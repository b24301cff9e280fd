"""What every estimator reads: units and supply, in a row for each series and period and a cell for each size.

A series is one shelf in one size system. Its periods without stock figures differ in nothing that bears on a
curve, so they are added up into one row.
"""

from typing import NamedTuple

import numpy as np

from sizerun.curves.lines import BULK, CENSORED, SIZE_BITS
from sizerun.curves.ranges import Ladders, Ranges
from sizerun.curves.shelves import Shelves
from sizerun.curves.supply import CELL, carry_counts, roll_counts
from sizerun.curves.survey import Survey
from sizerun.parallel import Flags, Floats, Ints, Records, fan_out, inlined, kernel, offsets

UNTRACKED = -1
_SUMS = np.dtype([("sold", "f8"), ("weighted", "f8"), ("lump", "f8"), ("outlasted", "?")], align=True)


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
        shelf, start, ranges.start[of_range], rung, ladders.size[ranges.slot], ranges.offered, first, stop, tracked
    )


def range_slots(series: Series) -> Ints:
    """For each slot of each series, its place in `rung`, `size` and `offered`."""
    return np.asarray(
        np.arange(series.start[-1]) + np.repeat(series.range_start - series.start[:-1], np.diff(series.start))
    )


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
    lines: Records,
    survey: Survey,
    series: Series,
    by_period: Flags,
    rules: Rules,
    panel: Panel,
) -> None:
    room = 1
    for one in range(first, stop):
        room = max(room, series.start[one + 1] - series.start[one])
    grid, sums = np.zeros((len(rules.weights), room), CELL), np.zeros(room, _SUMS)
    column = np.full(SIZE_BITS + 1, -1)
    for one in range(first, stop):
        shelf, slot, width = series.shelf[one], series.start[one], series.start[one + 1] - series.start[one]
        begin, end = (series.first[one], series.stop[one]) if by_period[one] else (0, 0)
        store, at = survey.store[shelf], series.range_start[one]
        for k in range(width):
            column[series.size[at + k]] = k
        _gather(lines[start[shelf] : start[shelf + 1]], column, rules, grid, sums, begin, end, width)
        if series.tracked[one] and rules.only_sales:
            carry_counts(grid, begin, end, width, rules.closing)
        elif series.tracked[one]:
            roll_counts(grid, begin, end, width, rules.intervals, survey.counted[store], rules.closing)
        _write_rows(grid, sums, begin, end, width, survey.observed[store], panel, one)
        for k in range(width):
            column[series.size[at + k]] = -1
            panel.sold[slot + k], panel.weighted[slot + k] = sums[k].sold, sums[k].weighted
            panel.outlasted[slot + k] = sums[k].outlasted or not by_period[one]
            panel.untracked[one] += sums[k].sold


@inlined
def _gather(
    lines: Records, column: Ints, rules: Rules, grid: Records, sums: Records, begin: int, end: int, width: int
) -> None:
    """Add a shelf's lines into the grid. If it has no periods, they go straight into the untracked row."""
    for k in range(width):
        sums[k].sold = sums[k].weighted = sums[k].lump = sums[k].outlasted = 0
    for period in range(max(begin, 0), end):
        for k in range(width):
            cell = grid[period, k]
            cell.sold = cell.kept = cell.marks = 0
            cell.stock, cell.supply = np.nan, np.inf
    marks = CENSORED | BULK if rules.without_bulk else CENSORED
    for index in range(len(lines)):
        line = lines[index]
        k, period = column[line.code & SIZE_BITS], line.period
        if k < 0:
            continue
        units = np.fmax(line.units, np.float32(0))
        kept = np.float32(0) if line.code & marks & BULK else units
        if begin == end:
            sums[k].sold += kept
            sums[k].weighted += kept * rules.weights[period]
            sums[k].lump += kept * rules.weights[period]
            continue
        cell = grid[period, k]  # a line outside the periods has neither sales nor stock, and is never read
        cell.sold += units
        cell.kept += kept
        cell.marks |= line.code & marks
        if np.isnan(cell.stock):
            cell.stock = line.stock
        elif rules.only_sales:  # each line of one day repeats the count
            cell.stock = min(cell.stock, line.stock) if rules.closing else max(cell.stock, line.stock)
        elif not np.isnan(line.stock):
            cell.stock += line.stock


@inlined
def _write_rows(
    grid: Records, sums: Records, begin: int, end: int, width: int, observed: Flags, panel: Panel, one: int
) -> None:
    """A row for each period with a stock figure or a censored cell, then one for all the others."""
    rows, at, covered, excess = 0, np.uint64(panel.cell_start[one]), np.float64(0), np.float64(0)
    for period in range(max(begin, 0), end):
        counted, marks = False, 0
        for k in range(width):
            cell = grid[period, k]
            counted |= cell.supply != np.inf
            marks |= cell.marks
            sums[k].sold += cell.kept
            sums[k].weighted += cell.kept * panel.weights[period]
        if not counted and not marks & CENSORED:
            for k in range(width):
                sums[k].lump += grid[period, k].kept * panel.weights[period]
        elif observed[period]:
            unknown, units, beyond = CENSORED | BULK if counted else CENSORED, np.float32(0), np.float32(0)
            for k in range(width):
                cell = grid[period, k]
                supply = np.float32(np.nan) if cell.marks & unknown else cell.supply
                panel.units[at], panel.supply[at] = cell.kept, supply
                sums[k].outlasted |= cell.kept < supply
                units += cell.kept
                beyond += max(cell.kept - (cell.supply if cell.supply > 0 else np.float32(0)), np.float32(0))
                at += np.uint64(1)
            panel.period[panel.row_start[one] + rows] = period
            rows, covered, excess = rows + 1, covered + units * counted, excess + beyond
    lumped = False
    for k in range(width):
        panel.units[at + np.uint64(k)], panel.supply[at + np.uint64(k)] = sums[k].lump, np.inf
        lumped |= sums[k].lump > 0
    for k in range(width):
        sums[k].outlasted |= lumped
    panel.rows[one], panel.untracked[one], panel.excess[one] = rows + lumped, -covered, excess
