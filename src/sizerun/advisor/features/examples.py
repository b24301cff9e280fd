"""Cases with their features: what a network takes, in training and in advice."""

from dataclasses import dataclass

import numpy as np

from sizerun.advisor.features.cases import Cases
from sizerun.advisor.features.layout import Features
from sizerun.advisor.history.memory import Memory
from sizerun.runtime.arrays import Ints


@dataclass(frozen=True)
class Examples:
    """Cases, and all that a network may want to know of them."""

    memory: Memory
    cases: Cases
    features: Features
    outcome: Ints
    """What came of the size that is asked for. In advice, it is always a size that is kept."""

    def candidate_counts(self, rows: Ints) -> Ints:
        """The number of candidates in each of some `rows`."""
        return np.asarray(self.cases.start[rows + 1] - self.cases.start[rows])
