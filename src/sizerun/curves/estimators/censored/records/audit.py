"""Whether recorded stock sells as stock should.

Each recorded cell is classed by what was known of it beforehand: how lately all its stock came, and how much it
should have sold since it last did. In each class, the units sold are held against those that the fit expects.
"""

from typing import NamedTuple

import numpy as np

from sizerun.curves.panel.layout import Panel
from sizerun.curves.panel.study import LaidOut, Study
from sizerun.runtime.arrays import Floats, Ints
from sizerun.runtime.kernels import fan_out, kernel
from sizerun.runtime.partitions import Partitions

_LONGEST_DELAY = 63  # days
_STALEST = 3  # units that a size should have sold since its last sale or delivery, beyond which it weighs no more
_FEW = 2  # units
_SETTLED, _STALE_FEW, _STALE_MANY, _FRESH = range(4)  # class `_FRESH + n` came n periods ago or later
CLEAR = 3
"""Standard errors."""
_LATE, _ORDERS, _PHANTOMS = 0.87, 1.15, 0.95  # sales, as a part of those expected


class Audit(NamedTuple):
    """What the sales say of the records."""

    delay: int | None
    """The whole periods after that of its booking in which a delivery may still be on its way. None if it is on sale
    throughout the period in which it is booked."""
    orders: bool
    """Whether sizes sell while the records stay at zero, more often than deliveries explain."""
    phantoms: float
    """By how many standard errors stock that has long been silent sells too little, if it does."""
    fresh_sales: float
    """What stock sells in the period in which it is booked, as a part of what other stock does."""
    unexplained: float
    """The units by which the stock fell beyond the sales, on shelves that kept some."""
    judged: float
    """The units of the cells that follow one with a record, which alone can be classed."""


def audit(study: Study, used: Partitions[Floats]) -> Audit:
    """Hold a `study`'s records against the demand that each cell is expected to have `used`."""
    lags = int(np.clip(_LONGEST_DELAY / np.median(np.diff(study.facts.periods.edges)), 1, _LONGEST_DELAY))
    sums, unexplained = study.partitions.total(_sum_classes, used, lags)
    usual = (sums[_SETTLED, 0] + 30) / (sums[_SETTLED, 1] + 30)

    def apart(classes: Floats, bound: float) -> float:
        """In standard errors from the usual, if their sales lie beyond a bound."""
        units, expected, variance = classes.reshape(-1, 3).sum(axis=0)
        beyond = (units - bound * usual * expected) * (bound - 1) > 0
        return float(beyond * abs(units - usual * expected) / np.sqrt(variance + 1))

    late = [lag for lag in range(lags) if apart(sums[_FRESH + lag], _LATE) > CLEAR]
    # Stock that is clearly on sale at one age is not on its way at a greater one.
    on_sale = sums[_FRESH:, 0] > np.maximum(_LATE * usual * sums[_FRESH:, 1], 30)
    delay = max((lag for lag in late if not on_sale[:lag].any()), default=None)
    phantoms = max(apart(sums[_STALE_FEW], _PHANTOMS), apart(sums[[_STALE_FEW, _STALE_MANY]], _PHANTOMS))
    fresh = sums[_FRESH, 0] / max(sums[_FRESH, 1] * usual, 1e-9)
    return Audit(
        delay,
        apart(sums[_FRESH], _ORDERS) > CLEAR,
        phantoms,
        float(fresh),
        float(unexplained),
        float(sums[_SETTLED, 0] + sums[_FRESH:, 0].sum()),
    )


def _sum_classes(part: LaidOut, used: Floats, lags: int) -> tuple[Floats, float]:
    series, panel = part.series, part.panel
    spans = fan_out(_classify, panel.cell_start, series.start, series.tracked, panel, used, lags)
    return np.sum([one for one, _ in spans], axis=0), sum(one for _, one in spans)


@kernel
def _classify(
    first: int, stop: int, start: Ints, tracked: Ints, panel: Panel, used: Floats, lags: int
) -> tuple[Floats, float]:
    """(classes, 3): the units, those expected, and the squares of their differences; and `Audit.unexplained`."""
    sums, unexplained, came = np.zeros((_FRESH + lags, 3)), 0.0, np.zeros(panel.rows.max())
    for one in range(first, stop):
        width = start[one + 1] - start[one]
        for k in range(width if tracked[one] else 0):
            left, silence, latest = np.nan, 0.0, -lags
            for row in range(panel.rows[one]):
                at = np.uint64(panel.cell_start[one] + row * width + k)
                supply, came[row] = panel.supply[at], 0
                if row and panel.period[panel.row_start[one] + row] != panel.period[panel.row_start[one] + row - 1] + 1:
                    left = np.nan
                if not supply < np.inf:
                    left, silence = np.nan, 0.0
                    continue
                if supply > left:
                    came[row], silence, latest = supply - left, 0.0, row
                units = min(panel.units[at], supply)
                if supply > 0 and not np.isnan(left):
                    unexplained += max(left - supply, 0)
                    kind, older = _SETTLED, supply
                    for lag in range(min(lags, row + 1) if row - latest < lags else 0):
                        older -= came[row - lag]
                        if older <= 0:
                            kind = _FRESH + lag
                            break
                    stale = (_STALE_FEW + (supply > _FEW), min(silence / _STALEST, 1.0))
                    for own, weight in ((kind, 1.0), stale):
                        sums[own, 0] += weight * units
                        sums[own, 1] += weight * used[at]
                        sums[own, 2] += weight**2 * max((units - used[at]) ** 2, used[at])
                left, silence = supply - units, (silence + used[at]) * (units == 0)
    return sums, unexplained
