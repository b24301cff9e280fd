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
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sizerun.curves.panel import UNTRACKED, Panel, Series
from sizerun.curves.tree import Level, widest
from sizerun.parallel import Floats, Ints, inlined, kernel

Records = NDArray[Any]

SLOT = np.dtype([(name, "f8") for name in ("score", "variance", "demand", "unmet", "lost", "untracked")])
"""For one size of one series: its `score` and that score's `variance`; in tracked rows its `demand`, the part
that was `unmet`, and the part `lost` and not made up in another size; and its units in `untracked` rows."""

# One size of the row at hand. It was in stock for the first `lasted` of the period, and known to be out for
# the last `gone`. `below` and `above` are the parts of its rate at the start that a full spill would bring.
_CELL = np.dtype(
    [
        (name, "f8")
        for name in ("share", "rate", "units", "lasted", "gone", "used", "curvature", "aim", "below", "above")
    ]
    + [("sold_out", "?"), ("emptied", "?")],
    align=True,
)


class Guess(NamedTuple):
    """The current estimates."""

    log_shares: Floats
    shares: Floats
    level: Floats
    """Each row's expected demand over the whole ladder."""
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
    """(leaves, 2, 2): the score and the information, of `up` and of `down`."""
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
    room = widest(leaves) + 2
    cells, score, matrix = np.zeros(room, _CELL), np.zeros(room), np.zeros((room, room))
    up, down, shape = guess.up, guess.down, guess.shape
    for leaf in range(first, stop):
        top, square, n = leaves.start[leaf], leaves.square[leaf], leaves.start[leaf + 1] - leaves.start[leaf]
        up_score = down_score = up_information = down_information = 0.0
        for one in range(members[leaf], members[leaf + 1]):
            slot, width = series.start[one] - 1, series.start[one + 1] - series.start[one]
            at, trust = series.range_start[one] - 1, guess.trust[one]
            for k in range(1, width + 1):
                cells[k].share, score[k] = guess.shares[top + series.rung[at + k]] * series.offered[at + k], 0
                for j in range(1, k + 1):
                    matrix[k, j] = 0
            cells[width + 1].share = cells[width + 1].lasted = 0
            for index in range(panel.rows[one]):
                row, base = panel.row_start[one] + index, panel.cell_start[one] + index * width - 1
                period, level = panel.period[row], guess.level[row]
                weight = 1.0 if period == UNTRACKED else panel.weights[period]

                tracked, selling, units, exposure, aims = False, False, 0.0, 0.0, 0.0
                for k in range(1, width + 1):
                    cell, sold, supply = (
                        cells[k],
                        panel.units[np.uint64(base + k)],
                        panel.supply[np.uint64(base + k)],
                    )
                    cell.lasted, cell.gone = supply > 0, supply <= 0
                    cell.units = min(sold, supply) if supply > 0 else np.float32(0)
                    cell.sold_out, cell.emptied, cell.aim = (
                        (sold >= supply) & (supply > 0),
                        sold == supply,
                        supply,
                    )
                    tracked, selling, units = (
                        tracked | (supply < np.inf),
                        selling | cell.sold_out,
                        units + cell.units,
                    )
                for k in range(1, width + 1):
                    cell = cells[k]
                    below, above = (
                        cells[k - 1].share * cells[k - 1].gone,
                        cells[k + 1].share * cells[k + 1].gone,
                    )
                    rate = cell.share + up * below + down * above
                    cell.below, cell.above = below / rate, above / rate
                    if period == UNTRACKED:
                        rate *= guess.in_stock[top + series.rung[at + k]]
                    # A size that is sure to sell out says nothing, and must not take the blame for the level.
                    depth = 2 * cell.aim / (level * rate)
                    cell.rate, cell.aim = rate, rate * (depth * depth if depth < 1 else 1.0) * cell.lasted
                    exposure, aims = exposure + rate * cell.lasted, aims + cell.aim
                if selling:
                    _settle(cells, width, level, shape, units, exposure)
                    exposure = _settle(
                        cells, width, level, shape, units, _spill_within(cells, width, up, down)
                    )
                if tracked:
                    demand = level * (shape + units) / (shape + level * exposure)
                    out.units[row], out.exposure[row] = units, exposure
                else:
                    demand = units / max(exposure, 1e-300)

                surplus, curvature = units, 0.0
                for k in range(1, width + 1):
                    cell = cells[k]
                    if not cell.sold_out:
                        cell.used = cell.curvature = demand * cell.rate * cell.lasted
                    surplus, curvature = surplus - cell.used, curvature + cell.curvature
                if account:
                    for k in range(1, width + 1):
                        cell, totals = cells[k], out.slots[slot + k]
                        if period == UNTRACKED:
                            totals.untracked += cell.units
                        elif tracked and cell.lasted + cell.gone > 0:
                            moved = up * max(cells[k + 1].lasted + cell.gone - 1, 0.0)
                            moved += down * max(cells[k - 1].lasted + cell.gone - 1, 0.0)
                            totals.demand += demand * cell.share
                            totals.unmet += demand * (cell.share - cell.rate * cell.lasted)
                            totals.lost += demand * cell.share * (cell.gone - moved)
                if curvature <= 0:
                    continue

                surplus, inverse = surplus / aims, 1 / curvature
                below = above = 0.0
                for k in range(1, width + 1):
                    cell = cells[k]
                    residual, part = (
                        weight * (cell.units - cell.used - cell.aim * surplus),
                        weight * cell.curvature,
                    )
                    score[k] += residual
                    matrix[k, k] += part
                    for j in range(1, k + 1):
                        matrix[k, j] -= part * inverse * cells[j].curvature
                    up_score, down_score = (
                        up_score + trust * residual * cell.below,
                        down_score + trust * residual * cell.above,
                    )
                    up_information += trust * part * cell.below**2
                    down_information += trust * part * cell.above**2
                    below, above = below + cell.curvature * cell.below, above + cell.curvature * cell.above
                up_information -= trust * weight * inverse * below**2
                down_information -= trust * weight * inverse * above**2

            for k in range(1, width + 1):
                out.slots[slot + k].score, out.slots[slot + k].variance = score[k], matrix[k, k]
                rung, information = series.rung[at + k], score[k]
                for j in range(1, width + 1):
                    term, other = matrix[max(k, j), min(k, j)], series.rung[at + j]
                    out.precision[square + rung * n + other] += trust * term
                    information += term * guess.log_shares[top + other]
                out.information[top + rung] += trust * information
        out.spill[leaf, 0, 0], out.spill[leaf, 0, 1] = up_score, up_information
        out.spill[leaf, 1, 0], out.spill[leaf, 1, 1] = down_score, down_information
