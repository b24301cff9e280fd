"""What the panel says about each leaf's curve, when a sell-out means "at least this many".

In a row, demand for size k is Poisson with mean  level * u * rate_k.  u ~ Gamma(shape, shape) is the row's
own luck, and rate_k is the size's share plus what spills over from a neighbour that is out of stock. With
used_k the demand that is expected to have arrived while k was in stock, the score of k's log share is

    (units_k - used_k) - aim_k * sum over j of (units_j - used_j),

where the aims add up to 1 and are fixed before the period starts. Each term has mean zero. The second takes
out any error in the row's level, so a row without a sell-out scores as a plain multinomial, and the pooled
level is relied on only to say how early in its period a size sold out.
"""

import math
from typing import NamedTuple

import numpy as np

from sizerun.curves.estimators.censored.demand import Levels
from sizerun.curves.panel.layout import UNTRACKED, Panel, Series
from sizerun.curves.tree import Level, widest
from sizerun.runtime.arrays import Floats, Ints, Records
from sizerun.runtime.kernels import inlined, kernel

SLOT = np.dtype([(name, "f4") for name in ("score", "variance", "demand", "unmet", "lost", "untracked")])
"""For one size of one series: its `score` and that score's `variance`; in tracked rows its `demand`, the part
that was `unmet`, and the part `lost` and not made up in another size; and its units in `untracked` rows."""

# One size of the row at hand. It was in stock for the first `lasted` of the period, and known to be out for
# the last `gone`. `below` and `above` are the parts of its rate at the start that a full spill would bring.
_FIELDS = "share in_stock supply units rate below above aim lasted gone used curvature score"
_CELL = np.dtype([*((name, "f8") for name in _FIELDS.split()), ("sold_out", "?"), ("emptied", "?")], align=True)


class Guess(NamedTuple):
    """The current estimates."""

    log_shares: Floats
    shares: Floats
    levels: Levels
    shape: float
    up: float
    down: float
    """Of the shoppers whose size is out, the parts that take the next size up, and the next size down."""
    in_stock: Floats
    """For each leaf's slots, the part of demand that is taken to have been met where stock was not tracked."""
    trust: Floats
    """For each series, one over the dispersion of its sales."""


class Evidence(NamedTuple):
    precision: Floats
    information: Floats
    """The leaves' J and h; see `shrinkage.py`."""
    spill: Floats
    """(leaves, 4): the scores of `up` and `down`, then their information."""
    units: Floats
    exposure: Floats
    """For each row, the units that were evidence, and the share of its demand that could be met."""
    slots: Records


@kernel
def exactly_given_at_least(count: float, shape: float, odds: float) -> float:
    """P(D = count | D >= count) for a negative binomial D with the mean `shape * odds`."""
    p = odds / (1 + odds)
    if count > 20 and count > shape * odds + 2 * math.sqrt(shape * odds * (1 + odds)):
        tail = 0.0
    else:
        mass, tail = math.exp(-shape * math.log1p(odds)), 1.0
        if count > 20:
            log_ways = math.lgamma(shape + count) - math.lgamma(shape) - math.lgamma(count + 1)
            term = mass = math.exp(log_ways + count * math.log(p) - shape * math.log1p(odds))
            below = count
            while below > 0 and term > 1e-7 * mass:
                term *= below / (p * (shape + below - 1))
                tail, below = tail - term, below - 1
        else:
            for below in range(int(count)):
                tail -= mass
                mass *= p * (shape + below) / (below + 1)
        if tail > 1e-6:
            return min(mass / tail, 1.0)
    # Far above the mean, the tail is a short series in the ratios of neighbouring probabilities.
    term = total = 1.0
    while term > 1e-7 * total:
        term *= p * (shape + count) / (count + 1)
        total, count = total + term, count + 1
    return 1 / total


@inlined
def _settle(cells: Records, width: int, level: float, shape: float, units: float, exposure: float) -> float:
    """Work out how long each sold-out size lasted, given the others. Returns the row's new exposure.

    Given the others, u is Gamma(a, b) and the size's demand D is negative binomial. With n units sold and
    e = P(D = n | D >= n), the derivative of log P(D >= n) by the log rate is n e, so used = n (1 - e).
    """
    for k in range(1, width + 1):
        cell = cells[k]
        if cell.sold_out:
            exposure -= cell.rate * cell.lasted
            mean, n = level * cell.rate, np.ceil(cell.units)
            a, b = shape + units - cell.units, shape + level * max(exposure, 0.0)
            exactly = exactly_given_at_least(n, a, mean / b)
            cell.used = cell.units * (1 - exactly)
            cell.lasted = max(cell.used * b / ((a + n * exactly) * mean), 1e-9)
            cell.gone = 1 - cell.lasted if cell.emptied else 0.0
            cell.curvature = max(cell.units * exactly * (mean * (a + n) / (b + mean) - cell.used), 0.0)
            exposure += cell.rate * cell.lasted
    return exposure


@inlined
def _spill_within(cells: Records, width: int, up: float, down: float) -> float:
    """Add the spill from sizes that sold out during the period. Returns the row's new exposure."""
    exposure = 0.0
    for k in range(1, width + 1):
        cell, smaller, larger = cells[k], cells[k - 1], cells[k + 1]
        if cell.lasted > 0:
            spill = up * smaller.share * max(smaller.gone + cell.lasted - 1, 0.0)
            spill += down * larger.share * max(larger.gone + cell.lasted - 1, 0.0)
            cell.rate = cell.share + spill / cell.lasted
            exposure += cell.rate * cell.lasted
    return exposure


@inlined
def _read_row(cells: Records, width: int, panel: Panel, first: int) -> tuple[float, int, int, bool]:
    """Returns the units, the numbers of sizes in stock and sold out, and whether stock was tracked."""
    units, stocked, sold_out, tracked = 0.0, 0, 0, False
    for k in range(width):
        cell, at = cells[k + 1], np.uint64(first + k)
        sold, supply = panel.units[at], panel.supply[at]
        cell.supply = supply
        cell.lasted = supply > 0
        cell.gone = supply <= 0
        cell.units = min(sold, supply) if supply > 0 else np.float32(0)
        cell.sold_out = (sold >= supply) & (supply > 0)
        cell.emptied = sold == supply
        units += cell.units
        stocked += supply > 0
        sold_out += cell.sold_out
        tracked |= supply < np.inf
    return units, stocked, sold_out, tracked


@inlined
def _open_row(cells: Records, width: int, level: float, up: float, down: float, untracked: bool) -> float:
    """The rates and the aims as the period starts. Returns the exposure if nothing were to sell out."""
    exposure, scale = 0.0, 2 / level
    for k in range(width):
        smaller, cell, larger = cells[k], cells[k + 1], cells[k + 2]
        below, above = smaller.share * smaller.gone, larger.share * larger.gone
        rate = cell.share + up * below + down * above
        inverse = 1 / rate
        cell.below, cell.above = below * inverse, above * inverse
        cell.rate = rate * cell.in_stock if untracked else rate
        # A size that is sure to sell out says nothing, and must not take the blame for the level.
        depth = cell.supply * inverse * scale
        cell.aim = cell.rate * cell.lasted * (depth * depth if depth < 1 else 1.0)
        exposure += cell.rate * cell.lasted
    return exposure


@inlined
def _account(cells: Records, width: int, demand: float, up: float, down: float, slots: Records, first: int) -> None:
    for k in range(width):
        smaller, cell, larger, totals = cells[k], cells[k + 1], cells[k + 2], slots[np.uint64(first + k)]
        wanted = demand * (cell.lasted + cell.gone > 0)
        moved = up * max(larger.lasted + cell.gone - 1, 0.0) + down * max(smaller.lasted + cell.gone - 1, 0.0)
        totals.demand += wanted * cell.share
        totals.unmet += wanted * (cell.share - cell.rate * cell.lasted)
        totals.lost += wanted * cell.share * (cell.gone - moved)


@inlined
def _score(cells: Records, width: int, demand: float, weight: float, matrix: Floats, spill: Floats) -> None:
    """Add the row to its series' scores, to their information `matrix`, and to the same for the `spill`."""
    surplus = curvature = aims = 0.0
    for k in range(width):
        cell = cells[k + 1]
        expected = demand * cell.rate * cell.lasted
        cell.used = expected + cell.sold_out * (cell.used - expected)  # a branch here would be unpredictable
        cell.curvature = expected + cell.sold_out * (cell.curvature - expected)
        surplus += cell.units - cell.used
        curvature += cell.curvature
        aims += cell.aim
    if curvature <= 0:
        return
    surplus, inverse = surplus / aims, weight / curvature
    up = down = below = above = below_squared = above_squared = 0.0
    for k in range(width):
        cell = cells[k + 1]
        residual = weight * (cell.units - cell.used - cell.aim * surplus)
        cell.score += residual
        part = inverse * cell.curvature
        for j in range(k):
            matrix[k, j] -= part * cells[j + 1].curvature
        up += residual * cell.below
        down += residual * cell.above
        below += cell.curvature * cell.below
        above += cell.curvature * cell.above
        below_squared += cell.curvature * cell.below**2
        above_squared += cell.curvature * cell.above**2
    spill[0] += up
    spill[1] += down
    spill[2] += weight * below_squared - inverse * below**2
    spill[3] += weight * above_squared - inverse * above**2


@kernel
def weigh(
    first: int,
    stop: int,
    leaves: Level,
    members: Ints,
    series: Series,
    panel: Panel,
    guess: Guess,
    out: Evidence,
    account: bool,
) -> None:
    """Fill `out` for some leaves, and with `account` its demand and lost sales as well.

    Leaf n has the series from `members[n]` up to `members[n + 1]`. Cells count from 1, so that each has a
    neighbour on both sides.
    """
    room = widest(leaves)
    cells, matrix, spill = np.zeros(room + 2, _CELL), np.zeros((room, room)), np.zeros(4)
    up, down, shape = guess.up, guess.down, guess.shape
    for leaf in range(first, stop):
        top, n = leaves.start[leaf], leaves.start[leaf + 1] - leaves.start[leaf]
        for one in range(members[leaf], members[leaf + 1]):
            slot, at, trust = series.start[one], series.range_start[one], guess.trust[one]
            width = series.start[one + 1] - slot
            for k in range(width):
                cell, own = cells[k + 1], top + series.rung[at + k]
                cell.share = guess.shares[own] * series.offered[at + k]
                cell.in_stock, cell.score = guess.in_stock[own], 0
                totals = out.slots[slot + k]
                totals.variance = totals.demand = totals.unmet = totals.lost = 0
            cells[width + 1].share = cells[width + 1].lasted = 0

            for index in range(panel.rows[one]):
                row = panel.row_start[one] + index
                period, level = panel.period[row], guess.levels.places[one]
                if period != UNTRACKED and series.tracked[one]:
                    level *= guess.levels.times[guess.levels.origin[one] + period]
                units, stocked, sold_out, tracked = _read_row(
                    cells, width, panel, panel.cell_start[one] + index * width
                )
                if not stocked and not account:
                    continue
                exposure = _open_row(cells, width, level, up, down, period == UNTRACKED)
                if sold_out:
                    _settle(cells, width, level, shape, units, exposure)
                    exposure = _settle(cells, width, level, shape, units, _spill_within(cells, width, up, down))
                demand = units / max(exposure, 1e-300)
                if tracked:
                    demand = level * (shape + units) / (shape + level * exposure)
                    out.units[row], out.exposure[row] = units, exposure
                    if account:
                        _account(cells, width, demand, up, down, out.slots, slot)
                for k in range(width if period == UNTRACKED else 0):
                    out.slots[slot + k].untracked = cells[k + 1].units
                if stocked > 1:
                    _score(cells, width, demand, 1.0 if period == UNTRACKED else panel.weights[period], matrix, spill)

            # Each row of an information matrix adds up to zero, which gives its diagonal.
            for k in range(width):
                i = series.rung[at + k]
                out.slots[slot + k].score = cells[k + 1].score
                out.information[top + i] += trust * cells[k + 1].score
                for other in range(k):
                    j, term = series.rung[at + other], matrix[k, other]
                    matrix[k, other] = 0
                    for a, b, place in ((i, j, slot + k), (j, i, slot + other)):
                        out.slots[place].variance -= term
                        out.precision[leaves.square[leaf] + a * n + b] += trust * term
                        out.precision[leaves.square[leaf] + a * n + a] -= trust * term
                        out.information[top + a] += (
                            trust * term * (guess.log_shares[top + b] - guess.log_shares[top + a])
                        )
            for k in range(4):
                out.spill[leaf, k] += trust * spill[k]
                spill[k] = 0
