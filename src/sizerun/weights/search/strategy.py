"""What a way of searching must do. It proposes parameters `alpha`, and says what weights they stand for."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sizerun.runtime.arrays import Floats
from sizerun.weights.search.judging import Judge, Trial


@dataclass(frozen=True)
class Basis:
    """What the weights may depend on."""

    columns: Floats
    """(training examples, columns), such as indicators of group and class. Each should span about 1."""
    hunches: Sequence[Floats] = ()
    """Guesses at how the predictions move as the log weights follow each column: (columns, *predictions.shape).
    They save fits, and the search corrects them."""
    ratio: Floats | None = None
    """The importance ratio of each example, which MOEW multiplies its weights by."""
    rules: Sequence[Floats] = ()
    """Weights that a practitioner would try first, such as balanced classes. The default search starts with them."""


class Strategy(ABC):
    """A way of searching. Its `alpha` has `dimensions` numbers."""

    dimensions: int

    def __init__(self, folds: list[Judge], noise: Floats, random: np.random.Generator) -> None:
        """
        Args:
            folds: A judge for each search, which may look at its own rows only.
            noise: The standard error of each of the judges' figures.
            random: The source of all chance in the search.
        """
        self.folds = folds
        self.noise = noise
        self.random = random
        self._worths: dict[tuple[int, int], float] = {}

    @abstractmethod
    def weights(self, alpha: Floats) -> Floats:
        """The weight of each training example under some `alpha`, with a mean of 1."""

    @abstractmethod
    def propose(self, trials: list[Trial], left: int) -> list[tuple[Floats, int | None]]:
        """Up to `left` parameters to fit side by side, each with its fold. The first of the `trials` is uniform."""

    def price(self, alpha: Floats) -> float:
        """What the uneven weights of some `alpha` must earn, in standard errors of the metric."""
        return 0.0

    def worth(self, trials: list[Trial], at: int, fold: int) -> float:
        """What the one of some `trials` `at` an index gains in a `fold`, less its fines and its price."""
        if (at, fold) not in self._worths:
            judge, trial = self.folds[fold], trials[at]
            self._worths[at, fold] = judge.worth(trial.predictions[judge.rows], self.noise) - self.price(trial.alpha)
        return self._worths[at, fold]

    def best(self, trials: list[Trial], fold: int) -> int:
        """The index of the best of the `trials` that a `fold` may use: its own, and those that no fold chose."""
        own = [at for at, trial in enumerate(trials) if trial.fold in (fold, None)]
        return max(own, key=lambda at: self.worth(trials, at, fold))
