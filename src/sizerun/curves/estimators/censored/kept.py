"""How much of each size's sales is kept. A size that is ordered to try, and sent back, is not demand."""

from typing import NamedTuple

import numpy as np

from sizerun.curves.panel.tree import sums
from sizerun.runtime.arrays import Floats, Ints

_PRIOR_RETURNS = 5  # at its group's rate, which a store's own returns are weighed against
_LEAST_KEPT = 0.05


class ReturnRates(NamedTuple):
    """For each slot of the groups' scales."""

    rate: Floats
    variance: Floats
    """Of the log of the part that is kept."""


def return_rates(sold: Floats, returned: Floats, start: Ints) -> ReturnRates:
    """Each size's rate, shrunk towards its group's as far as chance explains their differences.

    So returns that fall on all sizes alike leave a curve as it is.

    Args:
        sold: The units of each slot.
        returned: Those that came back.
        start: Where each scale's slots start.
    """
    returned = np.minimum(returned, sold)
    total, selling = np.maximum(sums(sold, start), 1e-9), sums(1.0 * (sold > 0), start)
    mean = sums(returned, start) / total
    chance = np.maximum(mean * (1 - mean), 1e-12)
    own = np.divide(returned, sold, out=mean.copy(), where=sold > 0)
    # The squares have selling - 1 degrees of freedom. Only what lies a standard deviation beyond chance counts.
    freedom = np.maximum(selling - 1, 0)
    excess = sums(sold * (own - mean) ** 2, start) - chance * (freedom + np.sqrt(2 * freedom))
    between = np.maximum(excess, 0) / np.maximum(total - sums(sold**2, start) / total, 1e-9)
    weight = between * sold / (between * sold + chance)
    rate = mean + weight * (own - mean)
    return ReturnRates(rate, between * (1 - weight) / np.maximum(1 - rate, _LEAST_KEPT) ** 2)


def kept_part(rate: Floats, sold: Floats, returned: Floats, start: Ints) -> Floats:
    """The part of each slot's sales that is kept, in curves that may have more or fewer returns than their group.

    Args:
        rate: The group's return rate for each slot.
        sold: The units of each slot.
        returned: Those that came back.
        start: Where each curve's slots start.
    """
    factor = (sums(returned, start) + _PRIOR_RETURNS) / (sums(rate * sold, start) + _PRIOR_RETURNS)
    # A store may take back what others sold. Its own customers cannot have returned nearly everything.
    most = (1 - _LEAST_KEPT) / np.maximum(np.repeat(np.maximum.reduceat(rate, start[:-1]), np.diff(start)), 1e-9)
    return np.asarray(1 - np.minimum(factor, most) * rate)
