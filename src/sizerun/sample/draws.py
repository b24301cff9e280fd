"""Random factors and shares, from which a chain's demand is made."""

import numpy as np

from sizerun.runtime.arrays import Floats


def factors(random: np.random.Generator, spread: float, shape: int | tuple[int, ...]) -> Floats:
    """An array of a `shape`, drawn from `random`, whose mean is 1 and whose log has the standard deviation `spread`."""
    return random.lognormal(-(spread**2) / 2, spread, shape)


def normalised(weights: Floats) -> Floats:
    """The `weights` as shares that add up to 1 along the last axis."""
    return np.asarray(weights / weights.sum(axis=-1, keepdims=True))
