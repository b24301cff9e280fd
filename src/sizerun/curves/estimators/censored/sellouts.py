"""The evidence of rows whose supply is known, where a sell-out means "at least this many"."""

import math

import numpy as np

from sizerun.curves.estimators.censored.demand import row_level
from sizerun.curves.estimators.censored.evidence import (
    Evidence,
    Guess,
    account,
    close_series,
    describe,
    make_workspace,
    open_series,
    overlap,
    score_row,
)
from sizerun.curves.panel.layout import Panel
from sizerun.curves.panel.study import LaidOut
from sizerun.curves.panel.tree import Level
from sizerun.runtime.arrays import Flags, Ints, Records
from sizerun.runtime.kernels import inlined, kernel


@inlined
def chance_of_none(shape: float, odds: float) -> float:
    """(1 + `odds`) ^ -`shape`: P(D = 0) for a negative binomial D. Where D is small, two short series are faster."""
    if odds > 1 or shape * odds > 4:
        return math.exp(-shape * math.log1p(odds))
    s = odds / (2 + odds)
    square = s * s
    x = shape * s * (1 + square * (1 / 3 + square * (1 / 5 + square * (1 / 7 + square * (1 / 9))))) / 8
    root = 1 - x * (1 - x * (1 / 2 - x * (1 / 6 - x * (1 / 24 - x * (1 / 120 - x * (1 / 720))))))
    return root**16


@inlined
def exactly_given_at_least(count: float, shape: float, odds: float) -> float:
    """P(D = `count` | D >= `count`) for a negative binomial D with the mean `shape` times `odds`."""
    p = odds / (1 + odds)
    if count == 1 and shape * odds > 0.01:
        none = chance_of_none(shape, odds)
        return min(none * p * shape / (1 - none), 1.0)
    if count > 20 and count > shape * odds + 2 * math.sqrt(shape * odds * (1 + odds)):
        tail = 0.0
    else:
        mass, tail = chance_of_none(shape, odds), 1.0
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
        if tail > 1e-2 or (count > 20 and tail > 1e-6):
            return min(mass / tail, 1.0)
    # Far above the mean, the tail is a short series in the ratios of neighbouring probabilities.
    term = total = 1.0
    while term > 1e-7 * total:
        term *= p * (shape + count) / (count + 1)
        total, count = total + term, count + 1
    return 1 / total


@inlined
def sell_out(units: float, mean: float, a: float, b: float) -> tuple[float, float, float, float]:
    """What is known of a size that sold out after some `units`, at a demand of `mean` times Gamma(`a`, `b`) luck.

    Its demand D is negative binomial. With n units sold and e = P(D = n | D >= n), the derivative of log P(D >= n)
    by the log rate is n e, so used = n (1 - e).

    Returns:
        e; the demand used; the part of the period that it lasted; and the curvature of the log likelihood.
    """
    n = np.ceil(units)
    exactly = exactly_given_at_least(n, a, mean / b)
    used = units * (1 - exactly)
    lasted = max(used * b / ((a + n * exactly) * mean), 1e-9)
    return exactly, used, lasted, max(units * exactly * (mean * (a + n) / (b + mean) - used), 0.0)


@inlined
def _settle(cells: Records, width: int, level: float, shape: float, units: float, exposure: float) -> float:
    """Work out how long each sold-out size lasted, given the others. Returns the row's new exposure."""
    for k in range(width):
        cell = cells[k]
        if cell.sold_out:
            exposure -= cell.rate * cell.lasted
            a, b = shape + units - cell.units, shape + level * max(exposure, 0.0)
            _, cell.used, cell.lasted, cell.curvature = sell_out(cell.units, level * cell.rate, a, b)
            cell.gone = 1 - cell.lasted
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
        target.rate += link.part * source.share * overlap(source.gone, target.lasted, False)
    exposure = 0.0
    for k in range(width):
        cell = cells[k]
        exposure += cell.rate
        cell.rate = cell.rate / cell.lasted if cell.lasted > 0 else cell.share
    return exposure


@inlined
def read_row(cells: Records, width: int, panel: Panel, first: int) -> tuple[float, int, int]:
    """Fill in `width` `cells` from a `panel`'s, from the `first` on.

    Returns the units, and the numbers of sizes in stock and sold out.
    """
    units, stocked, sold_out = 0.0, 0, 0
    for k in range(width):
        cell, at = cells[k], np.uint64(first + k)
        sold, supply = panel.units[at], panel.supply[at]
        cell.supply = supply
        cell.lasted = supply > 0
        cell.gone = supply <= 0
        cell.rate, cell.missing = cell.share, cell.share * cell.gone
        cell.units = min(sold, supply) if supply > 0 else np.float32(0)
        cell.beyond = sold - cell.units
        emptied = (sold >= supply) & (supply > 0)
        cell.sold_out = emptied
        units += cell.units
        stocked += supply > 0
        sold_out += emptied
    return units, stocked, sold_out


@inlined
def _open_row(cells: Records, width: int, links: Records, count: int, level: float) -> float:
    """The rates and the aims as the period starts. Returns the exposure if nothing were to sell out."""
    for at in range(count):
        link = links[at]
        cells[link.target].rate += link.part * cells[link.source].missing
    exposure, scale = 0.0, 2 / level
    for k in range(width):
        cell = cells[k]
        cell.inverse = 1 / cell.rate
        # A size that is sure to sell out says nothing, and must not take the blame for the level.
        depth = cell.supply * cell.inverse * scale
        cell.aim = cell.rate * cell.lasted * (depth * depth if depth < 1 else 1.0)
        exposure += cell.rate * cell.lasted
    return exposure


@kernel
def weigh_recorded(
    first: int,
    stop: int,
    leaves: Level,
    members: Ints,
    part: LaidOut,
    chosen: Flags,
    guess: Guess,
    out: Evidence,
    accounting: bool,
) -> None:
    """Weigh the rows of some leaves against the current estimates, and take their supply as it stands.

    Args:
        first: The first leaf.
        stop: The leaf after the last.
        leaves: Where their slots and matrices start.
        members: Leaf n has the series from `members[n]` up to `members[n + 1]`.
        part: The partition.
        chosen: Whether to weigh each series.
        guess: The current estimates.
        out: Is filled in.
        accounting: Whether to fill in the slots' lost sales as well.
    """
    work, series, panel, shape = make_workspace(leaves, guess), part.series, part.panel, guess.shape
    cells, links = work.cells, work.links
    for leaf in range(first, stop):
        for one in range(members[leaf], members[leaf + 1]):
            if not chosen[one]:
                continue
            slot, width = series.start[one], series.start[one + 1] - series.start[one]
            linked, observed = open_series(work, series, one, leaves.start[leaf], guess), part.observed[part.store[one]]
            for index in range(panel.rows[one]):
                row, first_cell = panel.row_start[one] + index, panel.cell_start[one] + index * width
                level = row_level(guess.levels, one, panel.period[row], panel.span[row], observed)
                units, stocked, sold_out = read_row(cells, width, panel, first_cell)
                if not stocked and not accounting:
                    continue
                live = linked if 0 < stocked < width else 0  # the links that matter from the period's start
                exposure = _open_row(cells, width, links, live, level)
                if sold_out:
                    _settle(cells, width, level, shape, units, exposure)
                    exposure = _substitute_within(cells, width, links, linked)
                    exposure = _settle(cells, width, level, shape, units, exposure)
                demand = level * (shape + units) / (shape + level * exposure)
                if series.tracked[one]:
                    out.rows.units[row], out.rows.exposure[row] = units, exposure
                else:  # nothing runs out, so its level is of no account
                    demand = units / max(exposure, 1e-300)
                for k in range(width):
                    cell = cells[k]
                    expected = demand * cell.rate * cell.lasted
                    cell.used = expected + cell.sold_out * (cell.used - expected)  # a branch would be unpredictable
                    cell.curvature = expected + cell.sold_out * (cell.curvature - expected)
                if accounting:
                    account(work, width, linked if sold_out else live, demand, False, out.slots, slot)
                    describe(work, width, 1.0, out, first_cell)
                if stocked > 1:
                    score_row(work, width, live, panel.weights[panel.period[row]])
            close_series(work, series, one, leaves, leaf, guess, out)
