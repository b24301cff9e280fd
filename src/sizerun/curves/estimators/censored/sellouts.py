"""What the panel says about each leaf's curve, when a sell-out means "at least this many".

In a row, demand for size k is Poisson with mean  level * u * rate_k.  u ~ Gamma(shape, shape) is the row's
own luck, and rate_k is the size's share plus the substitution from its neighbours that are out of stock. With
used_k the demand that is expected to have arrived while k was in stock, the score of k's log share is

    (units_k - used_k) - aim_k * sum over j of (units_j - used_j),

where the aims add up to 1 and are fixed before the period starts. Each term has mean zero. The second takes
out any error in the row's level, so a row without a sell-out scores as a plain multinomial, and the pooled
level is relied on only to say how early in its period a size sold out.
"""

import math
from typing import NamedTuple

import numpy as np

from sizerun.curves.estimators.censored.demand import DemandLevels, RowSales
from sizerun.curves.panel.layout import UNTRACKED, Panel, Series
from sizerun.curves.panel.tree import Level, widest
from sizerun.runtime.arrays import Floats, Ints, Records
from sizerun.runtime.kernels import inlined, kernel

SLOT = np.dtype([(name, "f4") for name in ("score", "variance", "demand", "unmet", "lost", "untracked")])
"""For one size of one series: its `score` and that score's `variance`; in tracked rows its `demand`, the part
that was `unmet`, and the part `lost` and not made up in another size; and its units in `untracked` rows."""

# One size of the row at hand. It was in stock for the first `lasted` of the period, and known to be out for the last
# `gone`. As the period starts, `missing` is its share if it is out, and `inverse` is one over its rate.
_FIELDS = "share in_stock supply units rate missing inverse aim lasted gone used curvature residual score"
_CELL = np.dtype([*((name, "f8") for name in _FIELDS.split()), ("sold_out", "?"), ("emptied", "?")], align=True)

# Of the shoppers who find the size `source` out, some `part` take its neighbour `target`, in some `direction`.
_LINK = np.dtype([("source", "u8"), ("target", "u8"), ("direction", "u8"), ("part", "f8")])


class Guess(NamedTuple):
    """The current estimates."""

    log_shares: Floats
    shares: Floats
    levels: DemandLevels
    shape: float
    substitution: Floats
    """Of the shoppers whose size is out, the part that goes in each of the `size_runs.DIRECTIONS`."""
    in_stock: Floats
    """For each leaf's slots, the part of demand that is taken to have been met where stock was not tracked."""
    trust: Floats
    """For each series, one over the dispersion of its sales."""


class Evidence(NamedTuple):
    """What the rows say against the current estimates."""

    precision: Floats
    information: Floats
    """The leaves' J and h; see `shrinkage.py`."""
    substitution: Floats
    """(leaves, 2, directions): the score of each direction, and its information."""
    rows: RowSales
    slots: Records


@kernel
def exactly_given_at_least(count: float, shape: float, odds: float) -> float:
    """P(D = `count` | D >= `count`) for a negative binomial D with the mean `shape` times `odds`."""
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
    for k in range(width):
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
def _substitute_within(cells: Records, width: int, links: Records, count: int) -> float:
    """Add the substitution from sizes that sold out during the period. Returns the row's new exposure."""
    for k in range(width):
        cells[k].rate = cells[k].share * cells[k].lasted
    for at in range(count):
        link = links[at]
        source, target = cells[link.source], cells[link.target]
        target.rate += link.part * source.share * max(source.gone + target.lasted - 1, 0.0)
    exposure = 0.0
    for k in range(width):
        cell = cells[k]
        exposure += cell.rate
        cell.rate = cell.rate / cell.lasted if cell.lasted > 0 else cell.share
    return exposure


@inlined
def _read_row(cells: Records, width: int, panel: Panel, first: int) -> tuple[float, int, int, bool]:
    """Returns the units, the numbers of sizes in stock and sold out, and whether stock was tracked."""
    units, stocked, sold_out, tracked = 0.0, 0, 0, False
    for k in range(width):
        cell, at = cells[k], np.uint64(first + k)
        sold, supply = panel.units[at], panel.supply[at]
        cell.supply = supply
        cell.lasted = supply > 0
        cell.gone = supply <= 0
        cell.rate, cell.missing = cell.share, cell.share * cell.gone
        cell.units = min(sold, supply) if supply > 0 else np.float32(0)
        cell.sold_out = (sold >= supply) & (supply > 0)
        cell.emptied = sold == supply
        units += cell.units
        stocked += supply > 0
        sold_out += cell.sold_out
        tracked |= supply < np.inf
    return units, stocked, sold_out, tracked


@inlined
def _open_row(cells: Records, width: int, links: Records, count: int, level: float, untracked: bool) -> float:
    """The rates and the aims as the period starts. Returns the exposure if nothing were to sell out."""
    for at in range(count):
        link = links[at]
        cells[link.target].rate += link.part * cells[link.source].missing
    exposure, scale = 0.0, 2 / level
    for k in range(width):
        cell = cells[k]
        cell.inverse = 1 / cell.rate
        cell.rate *= cell.in_stock if untracked else 1.0
        # A size that is sure to sell out says nothing, and must not take the blame for the level.
        depth = cell.supply * cell.inverse * scale
        cell.aim = cell.rate * cell.lasted * (depth * depth if depth < 1 else 1.0)
        exposure += cell.rate * cell.lasted
    return exposure


@inlined
def _account(cells: Records, width: int, links: Records, count: int, demand: float, slots: Records, first: int) -> None:
    for k in range(width):
        cell, totals = cells[k], slots[np.uint64(first + k)]
        wanted = demand * (cell.lasted + cell.gone > 0)
        totals.demand += wanted * cell.share
        totals.unmet += wanted * (cell.share - cell.rate * cell.lasted)
        totals.lost += wanted * cell.share * cell.gone
    for at in range(count):
        link = links[at]
        source, target = cells[link.source], cells[link.target]
        moved = link.part * max(target.lasted + source.gone - 1, 0.0)
        slots[np.uint64(first) + link.source].lost -= demand * source.share * moved


@inlined
def _score(cells: Records, width: int, demand: float, weight: float, matrix: Floats) -> float:
    """Add the row to its series' scores, and to their information `matrix`. Returns the row's curvature."""
    surplus = curvature = aims = 0.0
    for k in range(width):
        cell = cells[k]
        expected = demand * cell.rate * cell.lasted
        cell.used = expected + cell.sold_out * (cell.used - expected)  # a branch here would be unpredictable
        cell.curvature = expected + cell.sold_out * (cell.curvature - expected)
        surplus += cell.units - cell.used
        curvature += cell.curvature
        aims += cell.aim
    if curvature <= 0:
        return 0.0
    surplus, inverse = surplus / aims, weight / curvature
    for k in range(width):
        cell = cells[k]
        cell.residual = weight * (cell.units - cell.used - cell.aim * surplus)
        cell.score += cell.residual
        part = inverse * cell.curvature
        for j in range(k):
            matrix[k, j] -= part * cells[j].curvature
    return curvature


@inlined
def _score_substitution(
    cells: Records, links: Records, count: int, weight: float, curvature: float, sums: Floats
) -> None:
    """Add the row to each direction's score and information. The links of one direction stand together."""
    score = first = second = 0.0
    for at in range(count):
        link = links[at]
        target = cells[link.target]
        pull = cells[link.source].missing * target.inverse  # what a full substitution would add to the log rate
        score += target.residual * pull
        first += target.curvature * pull
        second += target.curvature * pull**2
        if at + 1 == count or links[at + 1].direction != link.direction:
            sums[0, link.direction] += score
            sums[1, link.direction] += weight * (second - first**2 / curvature)
            score = first = second = 0.0


@inlined
def _link(series: Series, one: int, substitution: Floats, links: Records) -> int:
    """Fill in the links between the sizes of one series. Returns their number."""
    count = 0
    for direction in range(len(substitution)):
        for k in range(series.start[one + 1] - series.start[one]):
            target = series.neighbours[series.run_start[one] + k, direction]
            if target >= 0:
                link = links[count]
                link.source, link.target, link.direction, link.part = k, target, direction, substitution[direction]
                count += 1
    return count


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
    """Weigh the rows of some leaves against the current estimates.

    Args:
        first: The first leaf.
        stop: The leaf after the last.
        leaves: Where their slots and matrices start.
        members: Leaf n has the series from `members[n]` up to `members[n + 1]`.
        series: Those of the partition.
        panel: Their cells.
        guess: The current estimates.
        out: Is filled in.
        account: Whether to fill in the slots' demand and lost sales as well.
    """
    room, directions, shape = widest(leaves), len(guess.substitution), guess.shape
    cells, links = np.zeros(room, _CELL), np.zeros(room * directions, _LINK)
    matrix, substitution = np.zeros((room, room)), np.zeros((2, directions))
    for leaf in range(first, stop):
        top, n = leaves.start[leaf], leaves.start[leaf + 1] - leaves.start[leaf]
        for one in range(members[leaf], members[leaf + 1]):
            slot, at, trust = series.start[one], series.run_start[one], guess.trust[one]
            width = series.start[one + 1] - slot
            for k in range(width):
                cell, own = cells[k], top + series.place[at + k]
                cell.share = guess.shares[own] * series.offered[at + k]
                cell.in_stock, cell.score = guess.in_stock[own], 0
                totals = out.slots[slot + k]
                totals.variance = totals.demand = totals.unmet = totals.lost = 0
            linked = _link(series, one, guess.substitution, links) if series.tracked[one] else 0

            for index in range(panel.rows[one]):
                row = panel.row_start[one] + index
                period, level = panel.period[row], guess.levels.series[one]
                if period != UNTRACKED and series.tracked[one]:
                    level *= guess.levels.weeks[guess.levels.origin[one] + period]
                first_cell = panel.cell_start[one] + index * width
                units, stocked, sold_out, tracked = _read_row(cells, width, panel, first_cell)
                if not stocked and not account:
                    continue
                live = linked if 0 < stocked < width else 0  # the links that matter from the period's start
                exposure = _open_row(cells, width, links, live, level, period == UNTRACKED)
                if sold_out:
                    _settle(cells, width, level, shape, units, exposure)
                    exposure = _substitute_within(cells, width, links, linked)
                    exposure = _settle(cells, width, level, shape, units, exposure)
                demand = units / max(exposure, 1e-300)
                if tracked:
                    demand = level * (shape + units) / (shape + level * exposure)
                    out.rows.units[row], out.rows.exposure[row] = units, exposure
                    if account:
                        _account(cells, width, links, linked if sold_out else live, demand, out.slots, slot)
                for k in range(width if period == UNTRACKED else 0):
                    out.slots[slot + k].untracked = cells[k].units
                if stocked > 1:
                    weight = 1.0 if period == UNTRACKED else panel.weights[period]
                    curvature = _score(cells, width, demand, weight, matrix)
                    _score_substitution(cells, links, live if curvature > 0 else 0, weight, curvature, substitution)

            # Each row of an information matrix adds up to zero, which gives its diagonal.
            for k in range(width):
                i = series.place[at + k]
                out.slots[slot + k].score = cells[k].score
                out.information[top + i] += trust * cells[k].score
                for other in range(k):
                    j, term = series.place[at + other], matrix[k, other]
                    matrix[k, other] = 0
                    for a, b, own_slot in ((i, j, slot + k), (j, i, slot + other)):
                        out.slots[own_slot].variance -= term
                        out.precision[leaves.square[leaf] + a * n + b] += trust * term
                        out.precision[leaves.square[leaf] + a * n + a] -= trust * term
                        apart = guess.log_shares[top + b] - guess.log_shares[top + a]
                        out.information[top + a] += trust * term * apart
            for direction in range(directions if linked else 0):
                for kind in range(2):
                    out.substitution[leaf, kind, direction] += trust * substitution[kind, direction]
                    substitution[kind, direction] = 0
