"""From stock counts to supply: the units that one shelf had to sell, by period and size.

Supply is infinite where stock was not tracked, and NaN where it is unknown. Whether a cell is used must not
depend on what it sold, or the curve would be biased. So a cell counts only as far as stock is known to have
been there beforehand: a sale out of a recorded stock of zero is no evidence, since a week without a sale
would not have shown that the stock was there.
"""

import numpy as np

from sizerun.parallel import Flags, Ints, Records, inlined, kernel

CELL = np.dtype([(name, "f4") for name in ("sold", "kept", "stock", "supply")] + [("marks", "u2")], align=True)
"""One period and size of a grid: the units `sold`, those `kept` as evidence, and the `stock` figure."""


@inlined
def _level(count: np.float32) -> np.float32:
    """No figure is no stock; a blank one, held as infinity, is unknown."""
    return np.float32(np.nan) if count == np.inf else np.fmax(count, np.float32(0))


@inlined
def roll_counts(
    grid: Records, first: int, stop: int, sizes: int, intervals: Ints, counted: Flags, closing: bool
) -> None:
    """Fill in the supply, from counts that leave out the sizes with no stock."""
    for period in range(max(first, 0), stop):
        start, end = intervals[period, 0], intervals[period, 1]
        if start == end or not counted[end - 1 if closing else start]:
            continue
        if end - start == 1:
            for size in range(sizes):
                cell = grid[period, size]
                level = _level(cell.stock) + (cell.sold if closing else np.float32(0))
                cell.supply = np.float32(np.nan) if (level == 0) & (cell.sold > 0) else level
        elif period == start:
            _roll_interval(grid, first, start, end, sizes, start > 0 and counted[start - 1], closing)


@kernel
def _roll_interval(grid: Records, first: int, start: int, end: int, sizes: int, follows: bool, closing: bool) -> None:
    """Several periods between two counts: roll the earlier count forward, or else the later one back."""
    stocked, launch = not closing, end - 1
    for size in range(sizes):
        stocked |= follows and start > first and grid[start - 1, size].stock > 0
        for period in range(start, end):
            launch = min(launch, period if grid[period, size].sold > 0 else launch)
    for size in range(sizes):
        needed = _level(grid[end - 1, size].stock) if closing else np.float32(0)
        for period in range(start, end):
            needed += grid[period, size].sold
        left = _level(grid[start - closing, size].stock) if stocked else needed
        after = 0 if needed <= left else np.nan  # a delivery came, on a day that no count can tell
        for period in range(start, end):
            arrived = stocked or not follows or period >= launch
            grid[period, size].supply = 0 if not arrived else left if left > 0 else after
            left -= grid[period, size].sold


@kernel
def carry_counts(grid: Records, first: int, stop: int, sizes: int, closing: bool) -> None:
    """Fill in the supply, from a table that has a row, and so a count, only where there was a sale."""
    for size in range(sizes):
        left = np.inf
        for period in range(stop - 1, first - 1, -1):
            cell = grid[period, size]
            if not np.isnan(cell.stock):
                left = cell.supply = _level(cell.stock) + cell.sold * closing
        for period in range(first, stop):
            cell = grid[period, size]
            level = left if np.isnan(cell.stock) else cell.supply
            cell.supply = np.nan if cell.sold > 0 and not (left > 0 and level > 0) else level
            left = max(level - cell.sold, 0)
