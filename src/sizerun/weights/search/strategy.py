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


class Strategy(ABC):
    dimensions: int

    def __init__(self, folds: list[Judge], noise: Floats, random: np.random.Generator) -> None:
        """Each of the `folds` is a search of its own, which may look at its own rows only."""
        self.folds, self.noise, self.random = folds, noise, random
        self._worths: dict[tuple[int, int], float] = {}

    @abstractmethod
    def weights(self, alpha: Floats) -> Floats: ...

    @abstractmethod
    def propose(self, trials: list[Trial], left: int) -> list[tuple[Floats, int | None]]:
        """Up to `left` parameters to fit side by side, each with its fold. The first trial has uniform weights."""

    def price(self, alpha: Floats) -> float:
        """What uneven weights must earn, in standard errors of the metric."""
        return 0.0

    def worth(self, trials: list[Trial], at: int, fold: int) -> float:
        if (at, fold) not in self._worths:
            judge, trial = self.folds[fold], trials[at]
            self._worths[at, fold] = judge.worth(trial.predictions[judge.rows], self.noise) - self.price(trial.alpha)
        return self._worths[at, fold]

    def best(self, trials: list[Trial], fold: int) -> int:
        own = [at for at, trial in enumerate(trials) if trial.fold in (fold, None)]
        return max(own, key=lambda at: self.worth(trials, at, fold))
