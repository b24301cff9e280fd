"""Scoring curves on sales that were themselves cut short by stock-outs.

Take the sizes of a row that did not sell out. Given their total n, their sales are multinomial, except that
each is known to have stayed below its supply. That truncated multinomial does not depend on the row's demand,
so its log loss is a proper score: no curve can expect to beat the true one. Sold-out sizes are not scored.
"""

import math

import numpy as np

from sizerun.curves.panel.layout import Panel, Series
from sizerun.runtime.arrays import Floats
from sizerun.runtime.kernels import kernel

_LARGEST_EXACT = 300  # units in a row; in a larger one, hardly any size stops just short of its supply


@kernel
def score_rows(
    first: int, stop: int, series: Series, panel: Panel, share: Floats, loss: Floats, actual: Floats, expected: Floats
) -> None:
    """Score the rows of a `panel`'s `series` from `first` up to `stop`, on a `share` for each slot that is not NaN.

    It fills in each series' `loss`, and each slot's `actual` and `expected` units.
    """
    for one in range(first, stop):
        slot, width = series.start[one], series.start[one + 1] - series.start[one]
        scored, rate, most = np.empty(width, np.int64), np.empty(width), np.empty(width, np.int64)
        for row in range(panel.rows[one]):
            cell, sizes, n, mass, tightest = panel.cell_start[one] + row * width, 0, 0.0, 0.0, np.inf
            for k in range(width):
                units, supply = panel.units[cell + k], panel.supply[cell + k]
                if (
                    units < supply
                    and supply > 1
                    and share[slot + k] > 0
                    and series.offered[series.run_start[one] + k] > 0.5
                ):
                    scored[sizes], most[sizes] = k, np.ceil(min(supply, 1e9)) - 1
                    sizes += 1
                    n += units
                    mass += share[slot + k]
                    tightest = min(tightest, supply)
            if sizes < 2 or n == 0:
                continue
            for at in range(sizes):
                rate[at] = n * share[slot + scored[at]] / mass
            truncated = tightest <= n <= _LARGEST_EXACT and n == int(n)
            ways = _ways(rate, most, sizes, int(n), -1) if truncated else 1.0
            loss[one] += math.log(ways) + math.lgamma(n + 1) - n * math.log(n) if truncated else 0.0
            for at in range(sizes):
                units = panel.units[cell + scored[at]]
                loss[one] -= units * math.log(rate[at] / n)
                actual[slot + scored[at]] += units
                expected[slot + scored[at]] += _ways(rate, most, sizes, int(n), at) / ways if truncated else rate[at]


@kernel
def _ways(rate: Floats, most: Floats, sizes: int, n: int, counted: int) -> float:
    """The sum of prod(rate^x / x!) over all x <= `most` that add up to n, each times x[counted] if that is given."""
    totals = np.zeros(n + 1)
    totals[0] = 1
    for at in range(sizes):
        for total in range(n, -1, -1):
            term, ways = 1.0, 0.0
            for x in range(min(most[at], total) + 1):
                ways += totals[total - x] * term * (x if at == counted else 1)
                term *= rate[at] / (x + 1)
            totals[total] = ways
    return float(totals[n])
