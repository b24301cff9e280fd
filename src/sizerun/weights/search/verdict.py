"""The test that weights must pass: which winner is put to it, and how sure its gain must be."""

from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from sizerun.runtime.arrays import Floats, Ints
from sizerun.weights.search.judging import Confirmation, Judge, Trial

ERROR_RATE = 0.05
"""The most that weights are adopted, of searches in which there is nothing to gain."""

# Each row also helps to choose the other folds' winners, which can double the variance of a gain.
_INFLATION = 2

CLEAR = NormalDist().inv_cdf(1 - ERROR_RATE) * _INFLATION**0.5
"""The standard errors that a gain must reach."""


class Candidate(NamedTuple):
    """Weights by their `alpha`, with the `predictions` for rows that did not help to choose them."""

    alpha: Floats
    predictions: Floats
    evidence: Confirmation
    is_rule: bool = False


class Examiner(NamedTuple):
    """A `judge` of the rows that some search never saw, with its `jackknife`."""

    judge: Judge
    jackknife: list[Judge]

    def of_winners(self, winners: list[Trial], unseen: list[Ints]) -> Candidate:
        """The mean of the folds' `winners`. Each predicts the rows that were `unseen` by its search."""
        predictions = self.judge.uniform.copy()
        for winner, rows in zip(winners, unseen, strict=True):
            predictions[rows] = winner.predictions[rows]
        alpha = np.mean([winner.alpha for winner in winners], axis=0)
        return Candidate(alpha, predictions, self.judge.weigh(predictions, self.jackknife))

    def simplest(self, searched: Candidate, rules: list[Trial]) -> Candidate:
        """The best of some `rules`, unless the `searched` weights are a standard error ahead, or are clear alone.

        A rule cannot have fitted the validation rows' luck.
        """
        margins = [self.judge.margins(rule.predictions[self.judge.rows]) for rule in rules]
        gains = [gain if not (np.array(room) < 0).any() else 0 for gain, *room in margins]
        rival = searched.evidence
        if not gains or max(gains) <= max(rival.after - rival.before - rival.error, 0):
            return searched
        rule = rules[int(np.argmax(gains))]
        evidence = self.judge.weigh(rule.predictions, self.jackknife)
        is_outdone = evidence.sureness < CLEAR <= rival.sureness
        return searched if is_outdone else Candidate(rule.alpha, rule.predictions, evidence, is_rule=True)


def pooled(candidate: Candidate, second: Confirmation) -> float:
    """The gain of a `candidate` and that of a `second` look, each weighted by its precision, in standard errors."""
    first = candidate.evidence
    gains = np.array([one.after - one.before for one in (first, second)])
    variances = np.array([first.error**2 * (1 if candidate.is_rule else _INFLATION), second.error**2])
    precisions = 1 / (variances + 1e-24)
    return float(gains @ precisions / (precisions.sum() + 1e-24) ** 0.5)
