"""What every estimator reads: units and supply, in a row for each series and period and a cell for each size.

A series is one shelf in one size system. Its periods without stock figures differ in nothing that bears on a
curve, so they are added up into one row.
"""

from typing import NamedTuple

import numpy as np

from sizerun.curves.panel.lines import BULK, CENSORED, SIZE_BITS, Shelves
from sizerun.curves.panel.stock.supply import Grid, carry_counts, cell, roll_counts
from sizerun.curves.panel.survey import Survey
from sizerun.runtime.arrays import Flags, Floats, Ints, Records, counting_from, offsets
from sizerun.runtime.kernels import fan_out, inlined, kernel

UNTRACKED = -1


class Series(NamedTuple):
    """The series of one partition, and their size runs."""

    shelf: Ints
    start: Ints
    """Series s has the slots from `start[s]` up to `start[s + 1]`, one for each size of its run."""
    run_start: Ints
    """Where its run starts in `place`, `size`, `offered` and `neighbours`."""
    place: Ints
    """The place of each size of each run on its scale."""
    size: Ints
    offered: Floats
    neighbours: Ints
    """See `SizeRuns`."""
    first: Ints
    stop: Ints
    """The periods from the first in which it had a sale or stock up to the end of its season."""
    tracked: Flags

    def run_slots(self) -> Ints:
        """For each slot of each series, its index in `place`, `size`, `offered` and `neighbours`."""
        return counting_from(self.run_start, np.diff(self.start))


class Rules(NamedTuple):
    """How lines become cells."""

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


def lay_out(shelves: Shelves, survey: Survey, series: Series, rules: Rules) -> Panel:
    """The cells of some `series`, from the lines of their `shelves` and the `survey` of those, by some `rules`."""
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
    fan_out(_lay_out, work, shelves.start, shelves.lines, survey, series, rules, panel)
    return panel


@kernel
def _lay_out(
    first: int,
    stop: int,
    start: Ints,
    lines: Records,
    survey: Survey,
    series: Series,
    rules: Rules,
    panel: Panel,
) -> None:
    column, counted = np.full(SIZE_BITS + 1, -1), np.zeros(len(rules.weights), np.bool_)
    for one in range(first, stop):
        shelf, at, width = series.shelf[one], series.run_start[one], series.start[one + 1] - series.start[one]
        own, store = lines[start[shelf] : start[shelf + 1]], survey.store[shelf]
        periods = panel.row_start[one + 1] - panel.row_start[one] - 1
        grid = Grid(panel.units, panel.supply, panel.cell_start[one], series.first[one], periods, width)
        for k in range(width):
            column[series.size[at + k]] = k
        if periods:
            marks = _gather(own, column, grid, rules)
            if series.tracked[one] and rules.only_sales:
                carry_counts(grid, rules.closing, counted)
            else:
                roll_counts(grid, rules.closing, counted, series.tracked[one], rules.intervals, survey.counted[store])
            if marks & (CENSORED | BULK):
                panel.excess[one] -= _apply_marks(own, column, grid, rules)
            _keep_rows(grid, counted, survey.observed[store], panel, one, series.start[one])
        else:
            _add_up(own, column, grid, rules, panel, one, series.start[one])
        for k in range(width):
            column[series.size[at + k]] = -1


@inlined
def _add_up(lines: Records, column: Ints, grid: Grid, rules: Rules, panel: Panel, one: int, slot: int) -> None:
    """A series without stock figures or censored cells has just its untracked row."""
    for index in range(len(lines)):
        line = lines[index]
        k = column[line.code & SIZE_BITS]
        if k >= 0 and line.units > 0 and not (line.code & BULK and rules.without_bulk):
            panel.sold[slot + k] += line.units
            panel.weighted[slot + k] += line.units * rules.weights[line.period]
            panel.untracked[one] += line.units
    for k in range(grid.width):
        grid.units[grid.start + k], grid.supply[grid.start + k] = panel.weighted[slot + k], np.inf
        panel.outlasted[slot + k] = True
    panel.rows[one] = panel.untracked[one] > 0


@inlined
def _gather(lines: Records, column: Ints, grid: Grid, rules: Rules) -> int:
    """Add a shelf's units and stock counts into the grid. Returns the marks that its lines have."""
    for fresh in range(np.uint64(grid.start), np.uint64(grid.start + (grid.periods + 1) * grid.width)):
        grid.units[fresh], grid.supply[fresh] = 0, np.nan
    marks = 0
    for index in range(len(lines)):
        line = lines[index]
        k = column[line.code & SIZE_BITS]
        if k < 0:
            continue
        # A line outside the periods has neither sales nor stock. It goes to the spare row at the end.
        at = cell(grid, min(np.uint64(line.period - grid.first), np.uint64(grid.periods)), k)
        grid.units[at] += np.fmax(line.units, np.float32(0))
        marks |= line.code
        count = grid.supply[at]
        if np.isnan(count):
            grid.supply[at] = line.stock
        elif rules.only_sales:  # each line of one day repeats the count
            grid.supply[at] = min(count, line.stock) if rules.closing else max(count, line.stock)
        elif not np.isnan(line.stock):
            grid.supply[at] += line.stock
    return marks


@inlined
def _apply_marks(lines: Records, column: Ints, grid: Grid, rules: Rules) -> float:
    """Take bulk lines out, and make censored cells unknown. Returns the units of the censored lines."""
    censored = 0.0
    for index in range(len(lines)):
        line = lines[index]
        k, bulk = column[line.code & SIZE_BITS], line.code & BULK and rules.without_bulk
        if k >= 0 and (bulk or line.code & CENSORED):
            at = cell(grid, line.period - grid.first, k)
            if bulk:
                grid.units[at] -= line.units
            else:
                censored += max(line.units, 0)
            if line.code & CENSORED or grid.supply[at] != np.inf:
                grid.supply[at] = np.nan
    return censored


@inlined
def _keep_rows(grid: Grid, counted: Flags, observed: Flags, panel: Panel, one: int, slot: int) -> None:
    """Close up the periods that have a stock count or a censored cell, and add all the others into one row."""
    rows, spare, lumped = 0, cell(grid, grid.periods, 0), False
    for row in range(grid.periods):
        period, source, target = grid.first + row, cell(grid, row, 0), cell(grid, rows, 0)
        weight, units, excess, special = panel.weights[period], np.float32(0), np.float32(0), counted[row]
        if not observed[period]:
            continue
        for k in range(np.uint64(grid.width)):
            sold, supply, own = grid.units[source + k], grid.supply[source + k], np.uint64(slot) + k
            grid.units[target + k], grid.supply[target + k] = sold, supply
            panel.sold[own] += sold
            panel.weighted[own] += sold * weight
            panel.outlasted[own] |= sold < supply
            units += sold
            excess += np.fmax(sold - np.fmax(supply, np.float32(0)), np.float32(0))
            special |= supply != np.inf
        panel.untracked[one] += units * (not counted[row])
        panel.excess[one] += excess
        if special:
            panel.period[panel.row_start[one] + rows] = period
            rows += 1
        elif units > 0:
            lumped = True
            for k in range(np.uint64(grid.width)):
                grid.units[spare + k] += grid.units[source + k] * weight
    for k in range(np.uint64(grid.width * lumped)):
        grid.units[cell(grid, rows, k)], grid.supply[cell(grid, rows, k)] = grid.units[spare + k], np.inf
    panel.rows[one] = rows + lumped
