"""The measurements that a shopper does not know, from those that they do.

The logarithms of a population's measurements are jointly normal. `benchmarks/bodies.py` fits `bodies.json` to
ANSUR II (US Army, 2012) and NHANES 2017-2020 (US CDC).
"""

import json
from dataclasses import dataclass
from functools import cache
from importlib.resources import files

import numpy as np

from sizerun.runtime.arrays import Floats

MEASURES = ("height", "weight", "age", "chest", "waist", "hips", "inseam", "foot", "underbust", "neck")
"""In centimetres, kilograms and years."""
HEIGHT, WEIGHT, AGE, CHEST, WAIST, HIPS, INSEAM, FOOT, UNDERBUST, NECK = range(len(MEASURES))
GROWN_UP = 16
"""The age from which a body is an adult's."""

_TAPE_ERROR = np.array([0.008, 0.025, 0.0, 0.015, 0.015, 0.015, 0.015, 0.01, 0.015, 0.015])
"""How far off a measurement is that people take themselves, as a share of it."""


@dataclass(frozen=True)
class Population:
    """The logarithms of all `MEASURES`. The mean is NaN for one that the surveys lack."""

    mean: Floats
    covariance: Floats
    widening: Floats
    """For each, how the log of its spread rises with the log of the body mass index."""

    def complete(self, given: Floats) -> tuple[Floats, Floats]:
        """Each measurement's likeliest value and its standard deviation, or NaN, for (bodies, MEASURES) `given`."""
        value, error = given.astype(float), given * _TAPE_ERROR
        surveyed = ~np.isnan(self.mean)
        pattern = (~np.isnan(given) & surveyed) @ (1 << np.arange(len(MEASURES)))
        for one in np.unique(pattern[pattern > 0]):
            rows = np.flatnonzero(pattern == one)
            known = (one >> np.arange(len(MEASURES)) & 1).astype(bool)
            wanted = surveyed & ~known
            across = self.covariance[known][:, wanted]
            slopes = np.linalg.solve(self.covariance[known][:, known], across)
            likeliest = np.exp(self.mean[wanted] + (np.log(given[rows][:, known]) - self.mean[known]) @ slopes)
            spread = np.sqrt(np.diag(self.covariance)[wanted] - (slopes * across).sum(axis=0))
            value[np.ix_(rows, wanted)] = likeliest
            logs = np.log(value[rows]) - self.mean
            spread = spread * np.exp(np.outer(logs[:, WEIGHT] - 2 * logs[:, HEIGHT], self.widening[wanted]))
            error[np.ix_(rows, wanted)] = likeliest * spread
        return value, error


@cache
def populations() -> dict[str, Population]:
    """Those of `women`, `men`, `adults` and `children`."""
    stored = json.loads(files(__package__).joinpath("bodies.json").read_text(encoding="utf-8"))
    return {name: Population(**{key: np.array(own[key], float) for key in own}) for name, own in stored.items()}
