"""Rows in groups: numbering their labels, and dealing them into parts."""

import numpy as np
from numpy.typing import ArrayLike

from sizerun.runtime.arrays import Ints


def numbered(labels: ArrayLike) -> Ints:
    """Some `labels` of any kind as 0, 1, 2 and so on, in their own order."""
    labels = np.asarray(labels)
    if labels.dtype.kind in "iu" and len(labels) and 0 <= labels.min() <= labels.max() < 8 * len(labels):
        return np.asarray(np.cumsum(np.bincount(labels.astype(np.intp, copy=False)) > 0)[labels] - 1)  # no sort
    return np.unique(labels.astype(str) if labels.dtype == object else labels, return_inverse=True)[1]


def deal(units: Ints, parts: int, random: np.random.Generator) -> Ints:
    """Give each row one of a number of `parts`, at `random`. Rows with the same number in `units` stay together.

    No label is spread evenly, on purpose: the luck of its rate in one part would then repeat in all the others.
    """
    return np.asarray(random.permutation(units.max() + 1)[units] % parts)
