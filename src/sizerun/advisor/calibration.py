"""Probabilities that mean what they say, and thresholds that keep the shop's promise. All come from held-out days."""

from dataclasses import dataclass
from math import ceil

import numpy as np

from sizerun.advisor.choice import Choices
from sizerun.runtime.arrays import Flags, Floats, Ints, offsets
from sizerun.settings.advisor import DEFAULT_ACCURACY, Target

DECISIONS = ("recommend", "between", "abstain")
RECOMMEND, BETWEEN, ABSTAIN = range(3)
SET_LEVEL = 0.9

_EVEN_ODDS = 0.5  # below this a size is more likely wrong than right, however well the others do
_UNREACHABLE = 1.0  # a threshold that only a style of one size meets


def scaled(log_chances: Floats, counts: Ints, scaling: Floats | list[float]) -> Floats:
    """Calibrated probabilities, from the `log_chances` of cases that have these `counts` of candidates.

    The `scaling` is a sharpness, and a share of blind chance for gifts and slips.
    """
    sharpness, blind = scaling
    first = offsets(counts)[:-1]
    odds = np.exp(sharpness * (log_chances - np.repeat(np.maximum.reduceat(log_chances, first), counts)))
    informed = odds * np.repeat((1 - blind) / np.add.reduceat(odds, first), counts)
    return np.asarray(informed + np.repeat(blind / counts, counts))


def fit_scaling(log_chances: Floats, counts: Ints, label: Ints) -> tuple[list[float], float]:
    """The scaling of least log loss, and that loss. A few imagined cases keep it near neutral.

    `log_chances` and `counts` are as in `scaled`. `label` says which candidate of each case was kept, or is -1.
    """
    from scipy.optimize import minimize

    true = (offsets(counts)[:-1] + label)[label >= 0]

    def loss(scaling: Floats) -> float:
        prior = 2 * np.log(scaling[0]) ** 2 - 0.5 * np.log(scaling[1])
        return float(prior - np.log(scaled(log_chances, counts, scaling)[true]).sum()) / max(len(true), 1)

    found = minimize(loss, [1.0, 0.01], method="L-BFGS-B", bounds=[(0.1, 10), (1e-4, 0.9)], options={"ftol": 1e-7})
    return found.x.tolist(), float(found.fun)


@dataclass(frozen=True)
class Promise:
    """Thresholds, and how they did on the held-out purchases."""

    recommend: float
    """The least chance of a size that is recommended."""
    between: float
    """The least chance of two neighbours that are named together."""
    accuracy: float
    """Of the recommendations; NaN if there were none."""
    coverage: float
    between_coverage: float

    def decide(self, choices: Choices) -> Ints:
        """For each case of some `choices`, its decision as an index into `DECISIONS`."""
        between = (choices.neighbour >= 0) & (choices.pair_chance >= self.between)
        decision = np.select([choices.chance >= self.recommend - 1e-9, between], [RECOMMEND, BETWEEN], ABSTAIN)
        return np.where(choices.advisable, decision, ABSTAIN)


@dataclass(frozen=True)
class Calibration:
    """The arrays have an element for each held-out purchase. With them, a new target needs no new training."""

    scaling: list[float]
    chance: Floats
    """That of the best size; 0 where no advice could be given."""
    right: Flags
    pair_chance: Floats
    pair_right: Flags
    plausible: float
    """The conformal threshold: the sizes with at least this chance hold the kept one `SET_LEVEL` of the time."""

    def promise(self, target: Target) -> Promise:
        """The thresholds that meet a `target` on the held-out purchases."""
        if target.coverage:
            ranked = np.sort(self.chance[self.chance > 0])[::-1]
            wanted = ceil(target.coverage * len(self.chance))
            recommend = float(ranked[wanted - 1]) if wanted < len(ranked) else 1e-6
        else:
            floor = min(_EVEN_ODDS, target.accuracy or 1)
            recommend = _threshold(self.chance, self.right, target.accuracy or DEFAULT_ACCURACY, floor)
        advised = self.chance >= recommend
        accuracy = float(self.right[advised].mean()) if advised.any() else np.nan
        # Two sizes together must be right as often as a recommendation is.
        level = (accuracy if target.coverage and advised.any() else target.accuracy) or DEFAULT_ACCURACY
        between = _threshold(self.pair_chance[~advised], self.pair_right[~advised], level, level)
        return Promise(
            recommend,
            between,
            accuracy,
            float(advised.mean()),
            float((~advised & (self.pair_chance >= between)).mean()),
        )


def calibrate(choices: Choices, label: Ints, scaling: list[float]) -> Calibration:
    """Record how some held-out `choices` did under a `scaling`. `label` has each case's kept candidate, or -1."""
    true = choices.start[:-1] + label
    listed = label >= 0
    right = listed & (true == choices.best)
    true_chances = np.sort(np.where(listed & choices.offered[true], choices.chances[true], 0))
    rank = max(int((len(true_chances) + 1) * (1 - SET_LEVEL)) - 1, 0)
    return Calibration(
        scaling=scaling,
        chance=np.where(choices.advisable, choices.chance, 0),
        right=right,
        pair_chance=np.where(choices.advisable & (choices.neighbour >= 0), choices.pair_chance, 0),
        pair_right=right | listed & (true == choices.neighbour),
        plausible=float(true_chances[rank]),
    )


def _threshold(chance: Floats, right: Flags, accuracy: float, floor: float) -> float:
    """The lowest chance above which the accuracy holds with a standard error to spare."""
    order = np.argsort(-chance, kind="stable")[: (chance >= floor).sum()]
    count = np.arange(1, len(order) + 1)
    # The model's own chances must agree, so that a lucky run of a few purchases cannot set the threshold.
    lower = np.cumsum(right[order]) / count - np.sqrt(accuracy * (1 - accuracy) / count)
    holds = (lower >= accuracy) & (np.cumsum(chance[order]) / count >= accuracy)
    holds &= np.diff(chance[order], append=0) < 0
    return float(chance[order][holds][-1]) if holds.any() else _UNREACHABLE
