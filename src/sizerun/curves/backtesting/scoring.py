"""Scoring curves on sales that were themselves cut short by stock-outs.

Take the sizes of a row that did not sell out. Given their total n, their sales are multinomial, except that
each is known to have stayed below its supply. That truncated multinomial does not depend on the row's demand,
so its log loss is a proper score: no curve can expect to beat the true one. Sold-out sizes are not scored.

Where stock-outs are inferred, a size's sales are Poisson around its share of the demand while it was in stock.
"""

import math
from typing import NamedTuple

import numpy as np

from sizerun.curves.panel.layout import Panel, Series
from sizerun.curves.panel.study import LaidOut
from sizerun.curves.panel.tree import sums
from sizerun.runtime.arrays import Flags, Floats, owners
from sizerun.runtime.kernels import kernel

_LARGEST_EXACT = 300  # units in a row; in a larger one, hardly any size stops just short of its supply


class InferredSales(NamedTuple):
    """For each slot, its later cells whose stock-outs are inferred."""

    units: Floats
    used: Floats
    shares: Floats
    """See `Exposure`."""


def score_inferred(part: LaidOut, sales: InferredSales, share: Floats) -> tuple[Floats, Floats, Floats]:
    """Score a `share` for each slot of a `part` on its inferred `sales`. It returns what `score_rows` fills in."""
    start, series = part.series.start, owners(part.series.start)
    known = (share > 0) & (sales.used > 0) & (part.series.offered[part.series.run_slots()] > 0.5)
    units, used, share = sales.units * known, sales.used * known, np.where(known, share, 0)
    # The shares divide a series' whole demand anew, and each curve's level is then set to fit its sales.
    change = (
        np.where(known, share / sales.shares, 1)
        * sums(sales.shares * known, start)
        / np.maximum(sums(share, start), 1e-300)
    )

    def fitted(expected: Floats) -> Floats:
        leaf = part.leaf[series]
        return np.asarray(expected * (np.bincount(leaf, units) / np.maximum(np.bincount(leaf, expected), 1e-300))[leaf])

    expected, usual = fitted(used * change), fitted(used)
    loss = expected - usual - units * np.log(np.where(units > 0, expected / np.maximum(sums(usual, start), 1e-300), 1))
    return np.add.reduceat(loss, start[:-1]), units, expected


@kernel
def score_rows(
    first: int,
    stop: int,
    series: Series,
    panel: Panel,
    scored_cells: Flags,
    share: Floats,
    loss: Floats,
    actual: Floats,
    expected: Floats,
) -> None:
    """Score some shares on the rows of some series.

    Args:
        first: The first series.
        stop: The series after the last.
        series: Those of the partition.
        panel: Their cells.
        scored_cells: Whether each cell is to be scored here.
        share: For each slot, or NaN if it is not to be scored.
        loss: Gets each series' loss.
        actual: Gets each slot's scored units.
        expected: Gets those that the shares expect.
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
                    and scored_cells[cell + k]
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
