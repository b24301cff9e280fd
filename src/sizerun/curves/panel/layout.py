"""What every estimator reads: units and supply, in a row for each series and period and a cell for each size.

A series is one shelf in one size system. Where it has no stock figures and sells slowly, a row spans several periods,
so that the cells stay in proportion to the sales. For a method that infers nothing from the timing of sales, all
such periods are added up into one row.
"""

from typing import NamedTuple

import numpy as np

from sizerun.curves.panel.lines import BULK, CENSORED, SIZE_BITS, Shelves
from sizerun.curves.panel.stock.supply import (
    Grid,
    carry_counts,
    cell,
    end_at_pull,
    roll_counts,
    stock_level,
)
from sizerun.curves.panel.survey import Survey
from sizerun.runtime.arrays import Flags, Floats, Ints, Record, Records, counting_from, offsets
from sizerun.runtime.kernels import fan_out, inlined, kernel

UNTRACKED = -1
UNLISTED, HELD = 0, 2
_ROW_UNITS = 0.3  # that a row of several periods may be expected to sell
_TAIL_GROWTH = 3  # after a series' last sale, a row spans a third of the silence so far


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
    """Whether it has stock figures, other than a count at the very end."""

    def run_slots(self) -> Ints:
        """For each slot of each series, its index in `place`, `size`, `offered` and `neighbours`."""
        return counting_from(self.run_start, np.diff(self.start))


class Rules(NamedTuple):
    """How lines become cells."""

    closing: bool
    """Whether a count closes its period."""
    only_sales: bool
    """Whether there are counts only where there are sales."""
    timed: bool
    """Whether every row keeps its period, and bulk lines are left out."""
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
    span: Ints
    sold_in: Ints
    """The number of periods that each row stands for, and the one of them that has its sales, counted from 0."""
    units: Floats
    supply: Floats
    """See `supply.py`. A cell is sold out where `units >= supply > 0`."""
    sold: Floats
    """All the units of each slot, whether or not its cells are evidence."""
    weighted: Floats
    """The same, with the periods' weights."""
    outlasted: Flags
    """Whether each slot was ever on sale for a whole period."""
    listed: Ints
    """For each slot: `UNLISTED` if it has no stock figure of its own, `HELD` if it has one above zero, or else 1."""
    left: Floats
    """For each slot of a series that was counted only at the very end, that count. Otherwise NaN."""
    untracked: Floats
    excess: Floats
    """For each series, the units in periods without a stock figure, and those beyond the figure."""
    weights: Floats


def lay_out(shelves: Shelves, survey: Survey, series: Series, rules: Rules) -> Panel:
    """The cells of some `series`, from the lines of their `shelves` and the `survey` of those, by some `rules`."""
    facts = survey.shelves[series.shelf]
    by_period = series.tracked | (facts["flagged"] > 0)
    spanning = _count_rows(series, facts) if rules.timed else 1
    room = np.where(by_period, 1 + np.maximum(series.stop - series.first, 0), spanning)
    row_start, cell_start = offsets(room), offsets(room * np.diff(series.start))
    panel = Panel(
        np.zeros(len(room), np.int64),
        row_start,
        cell_start,
        np.full(row_start[-1], UNTRACKED, np.int32),
        np.ones(row_start[-1], np.uint16),
        np.zeros(row_start[-1], np.uint16),
        np.empty(cell_start[-1], np.float32),
        np.empty(cell_start[-1], np.float32),
        np.zeros(series.start[-1]),
        np.zeros(series.start[-1]),
        np.zeros(series.start[-1], np.bool_),
        np.zeros(series.start[-1], np.int8),
        np.full(series.start[-1], np.nan, np.float32),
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
    row_of = np.zeros(len(rules.weights), np.int64)
    column, counted = np.full(SIZE_BITS + 1, -1), np.zeros(len(rules.weights), np.bool_)
    for one in range(first, stop):
        shelf, at, width = series.shelf[one], series.run_start[one], series.start[one + 1] - series.start[one]
        own, store = lines[start[shelf] : start[shelf + 1]], survey.store[shelf]
        periods = panel.row_start[one + 1] - panel.row_start[one] - 1
        grid = Grid(panel.units, panel.supply, panel.cell_start[one], series.first[one], periods, width)
        for k in range(width):
            column[series.size[at + k]] = k
        if by_period[one]:
            marks = _gather(own, column, grid, rules, panel.listed[series.start[one] :])
            if series.tracked[one] and rules.only_sales:
                carry_counts(grid, rules.closing, counted)
            else:
                roll_counts(grid, rules.closing, counted, series.tracked[one], rules.intervals, survey.counted[store])
            if marks & (CENSORED | BULK):
                panel.excess[one] -= _apply_marks(own, column, grid, rules)
            _keep_rows(grid, counted, survey.observed[store], panel, one, series.start[one], rules.timed)
            if rules.timed and series.tracked[one]:
                panel.rows[one] = end_at_pull(
                    grid, panel.period[panel.row_start[one] :][: panel.rows[one]], rules.closing
                )
        elif rules.timed:
            _span_rows(own, series, survey.shelves[shelf], survey.observed[store], panel, one, row_of)
            _add_by_row(own, column, grid, row_of, panel, one, series.start[one])
        else:
            _add_up(own, column, grid, rules, panel, one, series.start[one])
        for k in range(width):
            column[series.size[at + k]] = -1


@inlined
def _span(facts: Record, period: int, stop: int) -> int:
    """The number of periods in the row that starts with `period`, on a shelf with some `facts` of the survey."""
    if period == facts.first:
        return 1
    selling = int(_ROW_UNITS * (facts.last_sale + 1 - facts.first) / max(facts.selling, 1))
    if period <= facts.last_sale:
        return int(min(max(selling, 1), facts.last_sale + 1 - period))
    return int(min(max(selling, (period - facts.last_sale) // _TAIL_GROWTH, 1), stop - period))


@kernel
def _count_rows(series: Series, facts: Records) -> Ints:
    """The most that each series may need."""
    rows = np.zeros(len(facts), np.int64)
    for one in range(len(facts)):
        period = series.first[one]
        while period < series.stop[one]:
            period += _span(facts[one], period, series.stop[one])
            rows[one] += 1
        rows[one] = min(rows[one] + facts[one].selling, max(series.stop[one] - series.first[one], 0))
    return rows


@inlined
def _span_rows(
    lines: Records, series: Series, facts: Record, observed: Flags, panel: Panel, one: int, row_of: Ints
) -> None:
    """Cut a season into rows, and note the `row_of` each period. Each is observed, and sells in one period at most."""
    for period in range(series.first[one], series.stop[one]):
        row_of[period] = 0
    for index in range(len(lines)):
        row_of[lines[index].period] |= lines[index].units > 0
    row, cut, seen, sold = panel.row_start[one] - 1, series.first[one], True, False
    for period in range(series.first[one], series.stop[one]):
        sells = row_of[period] > 0
        if period == cut or (sells and sold):
            row, seen, sold = row + seen, False, False
            panel.period[row] = period
        cut += _span(facts, period, series.stop[one]) if period == cut else 0
        panel.span[row] = period + 1 - panel.period[row]
        if sells:
            panel.sold_in[row] = period - panel.period[row]
        row_of[period], seen, sold = row - panel.row_start[one], seen | observed[period], sold | sells
    panel.rows[one] = row + seen - panel.row_start[one]


@inlined
def _add_by_row(lines: Records, column: Ints, grid: Grid, row_of: Ints, panel: Panel, one: int, slot: int) -> None:
    """The cells of a series that has no stock figure, unless at the very end."""
    for fresh in range(np.uint64(grid.start), cell(grid, panel.rows[one], 0)):
        grid.units[fresh], grid.supply[fresh] = 0, np.inf
    counted = False
    for index in range(len(lines)):
        line = lines[index]
        k = column[line.code & SIZE_BITS]
        if k >= 0 and line.units > 0 and not line.code & BULK:
            grid.units[cell(grid, row_of[line.period], k)] += line.units
            panel.sold[slot + k] += line.units
            panel.weighted[slot + k] += line.units * panel.weights[line.period]
            panel.untracked[one] += line.units
        if k >= 0 and not np.isnan(line.stock):
            panel.left[slot + k] = line.stock + (panel.left[slot + k] if not np.isnan(panel.left[slot + k]) else 0)
            panel.listed[slot + k], counted = max(panel.listed[slot + k], _listing(line.stock)), True
    for own in range(slot, slot + grid.width):
        panel.outlasted[own] = True
        if counted:
            panel.left[own] = stock_level(panel.left[own])


@inlined
def _listing(count: np.float32) -> int:
    return int((count < np.inf) * (1 + (count > 0)))


@inlined
def _add_up(lines: Records, column: Ints, grid: Grid, rules: Rules, panel: Panel, one: int, slot: int) -> None:
    """A series without stock figures or censored cells has just its untracked row."""
    for index in range(len(lines)):
        line = lines[index]
        k = column[line.code & SIZE_BITS]
        if k >= 0 and line.units > 0:
            panel.sold[slot + k] += line.units
            panel.weighted[slot + k] += line.units * rules.weights[line.period]
            panel.untracked[one] += line.units
    for k in range(grid.width):
        grid.units[grid.start + k], grid.supply[grid.start + k] = panel.weighted[slot + k], np.inf
        panel.outlasted[slot + k] = True
    panel.rows[one] = panel.untracked[one] > 0


@inlined
def _gather(lines: Records, column: Ints, grid: Grid, rules: Rules, listed: Ints) -> int:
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
        listed[k] = max(listed[k], _listing(line.stock))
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
        k, bulk = column[line.code & SIZE_BITS], line.code & BULK and rules.timed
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
def _keep_rows(grid: Grid, counted: Flags, observed: Flags, panel: Panel, one: int, slot: int, timed: bool) -> None:
    """Close up the observed periods. Unless they are `timed`, add those with no count or censored cell into one row."""
    rows, spare, lumped = 0, cell(grid, grid.periods, 0), False
    for row in range(grid.periods):
        period, source, target = grid.first + row, cell(grid, row, 0), cell(grid, rows, 0)
        weight, units, excess, special = panel.weights[period], np.float32(0), np.float32(0), counted[row] | timed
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
