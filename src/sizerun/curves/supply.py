"""From stock counts to supply: the units that one shelf had to sell, by period and size.

Supply is infinite where stock was not tracked, and NaN where it is unknown. Whether a cell is used must not
depend on what it sold, or the curve would be biased. So a cell counts only as far as stock is known to have
been there beforehand: a sale out of a recorded stock of zero is no evidence, since a week without a sale
would not have shown that the stock was there.
"""

import numpy as np

from sizerun.parallel import Flags, Floats, Ints, kernel


@kernel
def roll_counts(
    first: int,
    stop: int,
    sizes: int,
    sold: Floats,
    stock: Floats,
    supply: Floats,
    intervals: Ints,
    counted: Flags,
    closing: bool,
) -> None:
    """Fill `supply[first:stop]` from counts that leave out sizes with no stock."""
    for period in range(first, stop):
        start, end = intervals[period, 0], intervals[period, 1]
        count = end - 1 if closing else start
        if start == end or not counted[count]:
            for size in range(sizes):
                supply[period, size] = np.inf
        elif end - start == 1:
            for size in range(sizes):
                level, units = _level(stock[period, size]), sold[period, size]
                level += units if closing else 0
                supply[period, size] = np.nan if level == 0 and units > 0 else level
        elif period == start:
            _roll_interval(
                first, start, end, sizes, sold, stock, supply, start > 0 and counted[start - 1], closing
            )


@kernel
def _level(count: float) -> float:
    """No figure is no stock; a blank one, held as infinity, is unknown."""
    return np.float32(np.nan) if count == np.inf else count if count > 0 else np.float32(0)


@kernel
def _roll_interval(
    first: int,
    start: int,
    end: int,
    sizes: int,
    sold: Floats,
    stock: Floats,
    supply: Floats,
    follows: bool,
    closing: bool,
) -> None:
    """Several periods between two counts: roll the earlier count forward, or failing that the later one back."""
    stocked, launch = not closing, end - 1
    for size in range(sizes):
        stocked |= follows and start > first and stock[start - 1, size] > 0
        for period in range(start, end):
            launch = min(launch, period if sold[period, size] > 0 else launch)
    for size in range(sizes):
        units = 0.0
        for period in range(start, end):
            units += sold[period, size]
        needed = units + (_level(stock[end - 1, size]) if closing else 0)
        left = _level(stock[start - closing, size]) if stocked else needed
        delivered = not needed <= left  # on a day that no count can tell
        for period in range(start, end):
            arrived = stocked or not follows or period >= launch
            supply[period, size] = 0 if not arrived else left if left > 0 else np.nan if delivered else 0
            left -= sold[period, size]


@kernel
def carry_counts(
    first: int, stop: int, sizes: int, sold: Floats, stock: Floats, supply: Floats, closing: bool
) -> None:
    """Fill `supply[first:stop]` from a table that has a row, and so a count, only where there was a sale."""
    for size in range(sizes):
        left = np.inf
        for period in range(stop - 1, first - 1, -1):
            if not np.isnan(stock[period, size]):
                left = _level(stock[period, size]) + (sold[period, size] if closing else 0)
        for period in range(first, stop):
            level, units = left, sold[period, size]
            if not np.isnan(stock[period, size]):
                level = _level(stock[period, size]) + (units if closing else 0)
            supply[period, size] = np.nan if units > 0 and not (left > 0 and level > 0) else level
            left = max(level - units, 0)
