"""The periods that sales are counted in, and the stock count that speaks for each."""

from dataclasses import dataclass

import numpy as np

from sizerun.data.calendar import REACH, regular_edges, usual_step
from sizerun.errors import InputError
from sizerun.messages import Setting
from sizerun.runtime.arrays import Ints

MOST_PERIODS = 30_000


@dataclass(frozen=True)
class Periods:
    edges: Ints
    """Period t holds the days from `edges[t]` up to `edges[t + 1]`."""
    count_days: Ints
    """The days of the stock counts that are used."""
    count_periods: Ints
    """The period that each of those counts opens or closes."""
    intervals: Ints
    """(periods, 2): the first period that shares each period's stock count, and the one after the last.
    They are equal where no count speaks for the period."""

    def __len__(self) -> int:
        return len(self.edges) - 1

    def of(self, days: Ints) -> Ints:
        """The period of each of some `days`."""
        return np.searchsorted(self.edges, days, "right") - 1


def make_periods(sales_days: Ints, stock_days: Ints, *, closing: bool, by_day: bool) -> Periods:
    """The periods of a history.

    Args:
        sales_days: The days that have sales, in order.
        stock_days: The same for stock counts.
        closing: Whether a count closes its period.
        by_day: Whether daily sales must stay so. Otherwise they go into weeks.
    """
    stock_days = stock_days[(stock_days >= sales_days[0] - REACH) & (stock_days <= sales_days[-1] + REACH)]
    low, high = min([sales_days[0], *stock_days[:1]]), max([sales_days[-1], *stock_days[-1:]])
    step, stock_step = usual_step(sales_days), usual_step(stock_days)
    if step > 1:
        edges = regular_edges(sales_days, step, low, high)
    elif by_day or stock_step == 1:
        edges = np.arange(low, high + 2)
    else:  # weeks that start where the stock is counted, or else on Mondays; 1970 began on a Thursday
        edges = regular_edges(
            stock_days + closing if len(stock_days) else np.array([low - (low + 3) % 7]), 7, low, high
        )
    if len(edges) > MOST_PERIODS:
        raise InputError(
            f"The sales span more than {MOST_PERIODS:,} periods. Is a year mistyped? See ", Setting("since")
        )
    length = float(np.median(np.diff(edges)))
    if stock_step > 1.5 * length and len(stock_days) > 1:
        counts = np.abs(edges - (stock_days + closing)[:, None]).argmin(axis=1) - closing
    else:
        counts = np.searchsorted(edges, stock_days, "right") - 1
    # Of several counts in one period, the last closes it and the first opens it.
    used = np.diff(counts, append=-2) != 0 if closing else np.diff(counts, prepend=-2) != 0
    used &= (counts >= 0) & (counts < len(edges) - 1)
    reach = 1 if by_day else max(round(stock_step / length), 1) if len(stock_days) > 1 else 1
    return Periods(edges, stock_days[used], counts[used], _intervals(counts[used], len(edges) - 1, reach, closing))


def _intervals(counts: Ints, periods: int, reach: int, closing: bool) -> Ints:
    intervals = np.zeros((periods, 2), np.int64)
    gaps = np.diff(counts, prepend=-periods - reach) if closing else np.diff(counts, append=2 * (periods + reach))
    for count, gap in zip(counts, gaps, strict=True):
        length = gap if gap <= 1.5 * reach else reach
        first, stop = (max(count + 1 - length, 0), count + 1) if closing else (count, min(count + length, periods))
        intervals[first:stop] = first, stop
    return intervals
