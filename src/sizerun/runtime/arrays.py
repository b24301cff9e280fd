"""Grouped data as flat arrays with offsets: group g has the elements from `start[g]` up to `start[g + 1]`."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

# These tell the reader what an array holds. numpy's stubs lose track of types (np.bincount, for one).
Ints = NDArray[Any]
Floats = NDArray[Any]
Flags = NDArray[Any]
Records = NDArray[Any]
Record = Any  # one element of those


def frozen(array: NDArray[Any]) -> NDArray[Any]:
    """A read-only view. Polars gives both kinds of array, and numba would compile a kernel for each."""
    view = array.view()
    view.flags.writeable = False
    return view


def offsets(lengths: Ints) -> Ints:
    """Where each of some runs of the given lengths starts, and where the last one ends."""
    return np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)])


def owners(start: Ints) -> Ints:
    """For each element, the run that holds it, given where the runs `start`."""
    return np.repeat(np.arange(len(start) - 1), np.diff(start))


def counting_from(first: Ints, lengths: Ints) -> Ints:
    """The ranges that begin at each of `first` and have some `lengths`, one after another."""
    return np.asarray(np.arange(lengths.sum()) + np.repeat(first - offsets(lengths)[:-1], lengths))


def elements(start: Ints, runs: Ints) -> Ints:
    """The indexes of the elements of some `runs`, one run after another, given where all runs `start`."""
    return counting_from(start[runs], start[runs + 1] - start[runs])
