"""Whether a shelf ended after its last sale, because it was pulled or its demand died. That is no stock-out."""

import math

import numpy as np

from sizerun.curves.estimators.censored.availability.chain import Chain
from sizerun.curves.estimators.censored.availability.hazards import END, END_BROKEN, MISCOUNTED, UNCOUNTED, Chances
from sizerun.curves.estimators.censored.sellouts import chance_of_none
from sizerun.runtime.kernels import inlined

_PULLED = 0.5  # of the shelves that ended, the part whose stock was taken away


@inlined
def count_chances(chances: Chances, left: float, at_once: bool) -> tuple[float, float, float]:
    """By some `chances`, that of a last count which shows some or none `left`, for a size in each state.

    Unless it is taken `at_once`, a short stock-out may have ended since.
    """
    if np.isnan(left):
        return 1.0, 1.0, 1.0
    uncounted = chances.values[UNCOUNTED] / (1 + chances.values[UNCOUNTED])
    miscounted = chances.values[MISCOUNTED] / (1 + chances.values[MISCOUNTED])
    there, out = (1 - uncounted, miscounted) if left > 0 else (uncounted, 1 - miscounted)
    return there, out if at_once else 0.5, out


@inlined
def find_end(chain: Chain, chances: Chances, rows: int, width: int, to_the_end: bool) -> None:
    """Find the chance that each row is the last on sale.

    Args:
        chain: The series, filtered forward.
        chances: The current estimates.
        rows: The number of its rows.
        width: The number of its sizes.
        to_the_end: Whether its last row is that of the last count.
    """
    last = _prepare(chain, chances, rows, width)
    counted, empty = False, True
    for k in range(width):
        counted |= not np.isnan(chain.sizes[k].left)
        empty &= not chain.sizes[k].left > 0
    reach, total = 1.0, 1e-300
    for index in range(last, rows):
        row, likelihood, at_once = chain.rows[index], 1.0, to_the_end and index == rows - 1
        for k in range(width if counted else 0):
            step = chain.steps[index, k]
            there, short, long = count_chances(chances, chain.sizes[k].left, at_once)
            likelihood *= there * step.close_in + short * step.close_short + long * step.close_long
        pulled = _PULLED * counted * (not at_once)
        row.ends, row.pulled = reach * row.end * (1 - pulled) * likelihood, reach * row.end * pulled * empty
        total += row.ends + row.pulled
        if index + 1 < rows:
            reach *= (1 - row.end) * _silence(chain, index + 1, width)
    later = 0.0
    for index in range(rows - 1, -1, -1):
        row = chain.rows[index]
        row.ends, row.pulled = row.ends / total, row.pulled / total
        row.on_sale = later = later + row.ends + row.pulled
        if index + 1 < rows and chain.steps[index + 1, 0].supply == np.inf:
            score = row.ends + row.pulled - row.end * row.on_sale
            chain.scores[0, END] += score
            chain.scores[0, END_BROKEN] += score * row.broken


@inlined
def _prepare(chain: Chain, chances: Chances, rows: int, width: int) -> int:
    """Find the chance that the shelf ends after each row. Returns the last that has a sale or a record."""
    last = 0
    for index in range(rows):
        row, there, recorded = chain.rows[index], 0.0, False
        for k in range(width):
            there += chain.steps[index, k].close_in
            recorded |= chain.steps[index, k].supply < np.inf
        last = index if row.units > 0 or recorded else last
        row.ends, row.pulled, row.broken, row.end = 0, 0, 1 - there / width, 1
        if index + 1 < rows:
            odds = (
                chances.values[END]
                * math.exp(chances.coefficients[END_BROKEN] * row.broken)
                * chain.rows[index + 1].weeks
            )
            row.end = odds / (1 + odds)
    return last


@inlined
def _silence(chain: Chain, index: int, width: int) -> float:
    """The chance that a row sells nothing. Each size has the luck that the silence of those before it leaves."""
    row, chance = chain.rows[index], 1.0
    b = row.shape
    for k in range(width):
        step = chain.steps[index, k]
        mean = row.level * step.rate * (step.supply > 0) / chain.sizes[k].lot
        chance *= 1 - step.open_in + step.open_in * chance_of_none(row.shape, mean / b)
        b += mean * step.close_in
    return chance
