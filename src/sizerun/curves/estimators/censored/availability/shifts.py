"""Shifts of the size mix that all styles share, as in a sale or when the customers change. They are no stock-outs."""

import numpy as np

from sizerun.runtime.arrays import Floats
from sizerun.runtime.kernels import inlined

SUMS = 4
"""For each period and size: the cells' residuals and expected units, and the squares of both."""

_UNEXPLAINED = 0.008  # so much variance may be left by real stock-outs
_CLEAR, _FURTHEST = 3, 4  # standard errors; and times the usual demand


@inlined
def add_cell(sums: Floats, residual: float, expected: float) -> None:
    """Add a cell's `residual`, beside the units `expected` of it, to the `sums` of its period and size."""
    sums[0] += residual
    sums[1] += expected
    sums[2] += residual**2
    sums[3] += expected**2


def find_shifts(sums: Floats) -> Floats:
    """From some `SUMS`, each size's demand in each period over what the curves give it.

    Their variance is found from products of different cells' residuals, so a single style's gap is never a shift.
    """
    residual, expected, squares, squared_expected = np.moveaxis(sums, -1, 0)
    residual = residual - expected * residual.sum(axis=0) / np.maximum(expected.sum(axis=0), 1e-9)
    products, pairs = (residual**2 - squares).sum(), (expected**2 - squared_expected).sum()
    by_chance = _CLEAR * np.sqrt(2 * (expected**2).sum())
    variance = max((products - by_chance) / pairs - _UNEXPLAINED, 0) if pairs > 1 else 0
    return np.asarray(np.clip(1 + variance * residual / (1 + variance * expected), 1 / _FURTHEST, _FURTHEST))
