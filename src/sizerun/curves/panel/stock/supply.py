"""From stock counts to supply: the units that one shelf had to sell, by period and size.

Supply is infinite where stock was not tracked, and NaN where it is unknown. Whether a cell is used must not
depend on what it sold, or the curve would be biased. So a cell counts only as far as stock is known to have
been there beforehand: a sale out of a recorded stock of zero is no evidence, since a week without a sale
would not have shown that the stock was there.
"""

from typing import NamedTuple

import numpy as np

from sizerun.runtime.arrays import Flags, Floats, Ints
from sizerun.runtime.kernels import inlined


class Grid(NamedTuple):
    """One series' cells, from `start` on: a row for each period from `first`, and a spare row.

    `supply` comes holding the stock counts, with NaN where there is none, and is worked out in place.
    """

    units: Floats
    supply: Floats
    start: int
    first: int
    periods: int
    width: int


@inlined
def cell(grid: Grid, row: int | np.uint64, size: int | np.uint64) -> np.uint64:
    """The index of a `grid`'s cell for a `row` and a `size`. Unsigned, so that it cannot count from the end."""
    return np.uint64(grid.start + np.int64(row) * grid.width + np.int64(size))


@inlined
def stock_level(count: np.float32) -> np.float32:
    """What a `count` says. No figure is no stock; a blank one, held as infinity, is unknown."""
    return np.float32(np.nan) if count == np.inf else np.fmax(count, np.float32(0))


@inlined
def roll_counts(grid: Grid, closing: bool, counted: Flags, tracked: bool, intervals: Ints, taken: Flags) -> None:
    """Work out the supply, and which rows were `counted`, from counts that leave out the sizes with no stock.

    Later rows come first, as they need the earlier counts.

    Args:
        grid: One series' cells.
        closing: Whether a count closes its period.
        counted: Gets whether each row has a count.
        tracked: Whether the series has any.
        intervals: See `Periods.intervals`.
        taken: The periods in which its store was counted.
    """
    for row in range(grid.periods - 1, -1, -1):
        start, end = intervals[grid.first + row, 0], intervals[grid.first + row, 1]
        counted[row] = tracked and start < end and taken[end - 1 if closing else start]
        cells = range(cell(grid, row, 0), cell(grid, row + 1, 0))
        if not counted[row]:
            for at in cells:
                grid.supply[at] = np.inf
        elif end - start == 1:
            for at in cells:
                count = np.float32(0) if np.isnan(grid.supply[at]) else grid.supply[at]
                grid.supply[at] = stock_level(count + (grid.units[at] if closing else np.float32(0)))
        elif grid.first + row == start:
            _roll_interval(grid, row, row + end - start, start > 0 and taken[start - 1], closing)


@inlined
def _roll_interval(grid: Grid, start: int, end: int, follows: bool, closing: bool) -> None:
    """Several rows between two counts: roll the earlier count forward, or else the later one back."""
    stocked, launch = not closing, end - 1
    for size in range(grid.width):
        stocked |= follows and start > 0 and grid.supply[cell(grid, start - 1, size)] > 0
        for row in range(start, end):
            launch = min(launch, row if grid.units[cell(grid, row, size)] > 0 else launch)
    for size in range(grid.width):
        needed = stock_level(grid.supply[cell(grid, end - 1, size)]) if closing else np.float32(0)
        for row in range(start, end):
            needed += grid.units[cell(grid, row, size)]
        left = stock_level(grid.supply[cell(grid, start - closing, size)]) if stocked else needed
        after = 0 if needed <= left else np.nan  # a delivery came, on a day that no count can tell
        for row in range(start, end):
            arrived = stocked or not follows or row >= launch
            grid.supply[cell(grid, row, size)] = 0 if not arrived else left if left > 0 else after
            left -= grid.units[cell(grid, row, size)]


@inlined
def carry_counts(grid: Grid, closing: bool, counted: Flags) -> None:
    """Work out the supply from a table that has a row, and so a count, only where there was a sale.

    `grid`, `closing` and `counted` are as in `roll_counts`.
    """
    for size in range(grid.width):
        left = np.inf
        for row in range(grid.periods - 1, -1, -1):
            at, counted[row] = cell(grid, row, size), True
            if not np.isnan(grid.supply[at]):
                left = grid.supply[at] = stock_level(grid.supply[at]) + grid.units[at] * closing
        for row in range(grid.periods):
            at = cell(grid, row, size)
            level = left if np.isnan(grid.supply[at]) else grid.supply[at]
            grid.supply[at] = np.nan if grid.units[at] > 0 and not (left > 0 and level > 0) else level
            left = max(level - grid.units[at], 0)


@inlined
def end_at_pull(grid: Grid, period: Ints, closing: bool) -> int:
    """How many of a `grid`'s rows, which each have a `period`, were on sale.

    A shelf whose last stock went unsold was pulled. A `closing` count of zero then hides what it had in that period,
    which is what the period before left.
    """
    rows = len(period)
    last, left = rows - 1, 0.0
    while last >= 0 and _is_bare(grid, last):
        last -= 1
    if last < 0 or period[min(last + 1, rows - 1)] > period[last] + 1:
        return rows
    for at in range(cell(grid, last, 0), cell(grid, last + 1, 0)):
        left += max(grid.supply[at] - grid.units[at], 0)
    if left != 0:
        return last + 1 if left < np.inf else rows
    pulled = False
    for at in range(cell(grid, last, 0), cell(grid, last + (closing and period[last - 1] == period[last] - 1), 0)):
        before = grid.supply[at - np.uint64(grid.width)] - grid.units[at - np.uint64(grid.width)]
        if grid.supply[at] < before < np.inf:
            grid.supply[at], pulled = before, True
    return last + 1 if pulled else rows


@inlined
def _is_bare(grid: Grid, row: int) -> bool:
    bare = True
    for at in range(cell(grid, row, 0), cell(grid, row + 1, 0)):
        bare &= grid.supply[at] == 0 and grid.units[at] == 0
    return bare
