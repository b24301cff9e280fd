"""What a unit is worth. A cell is one size of one style in one store.

Its demand D is Poisson around a mean that is itself Gamma-distributed, as far as the curve is unsure. With n units in
place, one more sells with the chance P(D > n), and is worth  price * P(D > n) - cost.  That falls as n grows.
"""

from math import exp, log, log1p
from typing import NamedTuple

import numpy as np

from sizerun.runtime.arrays import Floats, Ints, offsets
from sizerun.runtime.kernels import fan_out, inlined, kernel

_TIE = 1e-7


class Cells(NamedTuple):
    """An element of each array for each cell."""

    mean: Floats
    variance: Floats
    """The variance of the mean, over its square."""
    held: Ints
    """On hand and on order."""
    floor: Ints
    """The least that must be bought, for display."""
    price: Floats
    cost: Floats

    def take(self, rows: Ints) -> "Cells":
        """The cells in some `rows`."""
        return Cells(*(column[rows] for column in self))


def expected_sales(cells: Cells, bought: Ints) -> Floats:
    """What each of some `cells` is expected to sell of what it holds and what is `bought`."""
    sold = np.zeros(len(bought))
    fan_out(_add_up, offsets(cells.held + bought + 1), cells, cells.held + bought, sold)
    return sold


def worth_table(cells: Cells, most: int) -> Floats:
    """(`cells`, `most` + 1): what buying each number of units is worth."""
    table = np.zeros((len(cells.mean), most + 1))
    _tabulate(cells, table)
    return table


@inlined
def opening(cells: Cells, cell: int, count: int) -> tuple[float, float]:
    """log P(D = `count`) and P(D > `count`), for one `cell` of some `cells`."""
    mean, variance = cells.mean[cell], cells.variance[cell]
    log_chance = -log1p(mean * variance) / variance if variance > 0 else -mean
    tail = 1 - exp(log_chance)
    for n in range(count):
        log_chance, tail = following(cells, cell, n, log_chance, tail)
    return log_chance, tail


@inlined
def following(cells: Cells, cell: int, n: int, log_chance: float, tail: float) -> tuple[float, float]:
    """What `opening` gives for a `cell` of some `cells` at `n` + 1, from its `log_chance` and `tail` at n.

    The chance is in logs, or with a large mean it would start from 0.
    """
    mean, variance = cells.mean[cell], cells.variance[cell]
    log_chance += log(mean * (1 + n * variance) / ((n + 1) * (1 + mean * variance)) + 1e-300)
    return log_chance, max(tail - exp(log_chance), 0.0)


@inlined
def worth(cells: Cells, cell: int, n: int, tail: float) -> float:
    """What one more unit is worth in a `cell` of some `cells` that has `n`, where it sells with the chance `tail`.

    Where all units are sure to sell, or none, a trifle shares them out in proportion to demand.
    """
    fullness = (n + 0.5) / (n + 0.5 + cells.mean[cell])
    return float(cells.price[cell] * (tail * (tail > 1e-9) - _TIE * fullness) - cells.cost[cell])


@kernel
def _add_up(first: int, stop: int, cells: Cells, stock: Ints, sold: Floats) -> None:
    for cell in range(first, stop):
        log_chance, tail = opening(cells, cell, 0)
        for n in range(stock[cell]):
            sold[cell] += tail
            log_chance, tail = following(cells, cell, n, log_chance, tail)


@kernel
def _tabulate(cells: Cells, table: Floats) -> None:
    for cell in range(len(table)):
        log_chance, tail = opening(cells, cell, cells.held[cell])
        for bought in range(table.shape[1] - 1):
            n = cells.held[cell] + bought
            table[cell, bought + 1] = table[cell, bought] + worth(cells, cell, n, tail)
            if tail > 1e-9:
                log_chance, tail = following(cells, cell, n, log_chance, tail)
