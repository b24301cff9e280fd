"""Probabilities that mean what they say, and thresholds that keep the shop's promise. All come from held-out days."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from math import ceil

import numpy as np

from sizerun.advisor.choice import Choices
from sizerun.advisor.history.keys import index_of, slots
from sizerun.advisor.shoppers import CHARTED, KINDS, KNOWN
from sizerun.runtime.arrays import Flags, Floats, Ints, offsets
from sizerun.settings.advisor import DEFAULT_ACCURACY, Target

DECISIONS = ("recommend", "between", "abstain")
RECOMMEND, BETWEEN, ABSTAIN = range(3)
SET_LEVEL = 0.9
ANY_KIND = -1
UNTESTED, BY_CHART = (0.8, 0.05), (1.0, 0.01)
"""The scaling of the networks' chances, and of a chart's, for a kind of shopper that no purchase has tested."""

_EVEN_ODDS = 0.5  # below this a size is more likely wrong than right, however well the others do
_PAIR_SLACK = 0.1  # how far below the promise a pair's own chance may be, where the pairs together keep it
_BY_USUAL_SIZE = (1.1, 0.03)  # at which one size that was worn is right two times in three
_UNTESTED_SET = 0.05
_FEWEST_IN_MARKET = 100  # held-out purchases
_NO_MARKET = np.uint64(1)  # a key that no market has
_UNREACHABLE = 1.0  # a threshold that only a style of one size meets


def scaled(log_chances: Floats, counts: Ints, scaling: Floats | list[float]) -> Floats:
    """Calibrated probabilities, from the `log_chances` of cases that have these `counts` of candidates.

    The `scaling` is a sharpness, and a share of blind chance for gifts and slips: for all cases, or for each.
    """
    sharpness, blind = scaling
    first = offsets(counts)[:-1]
    sharpness = np.broadcast_to(sharpness, len(counts)).repeat(counts)
    odds = np.exp(sharpness * (log_chances - np.repeat(np.maximum.reduceat(log_chances, first), counts)))
    informed = odds * np.repeat((1 - blind) / np.add.reduceat(odds, first), counts)
    return np.asarray(informed + np.repeat(blind / counts, counts))


def fit_scaling(
    log_chances: Floats, counts: Ints, label: Ints, usual: Sequence[float] = (1.0, 0.01)
) -> tuple[list[float], float]:
    """The scaling of least log loss, and that loss. A few imagined cases keep it near the `usual` one.

    `log_chances` and `counts` are as in `scaled`. `label` says which candidate of each case was kept, or is -1.
    """
    from scipy.optimize import minimize

    true = (offsets(counts)[:-1] + label)[label >= 0]

    def loss(scaling: Floats) -> float:
        prior = 20 * np.log(scaling[0] / usual[0]) ** 2 + 0.5 * (
            scaling[1] / usual[1] - np.log(scaling[1] / usual[1]) - 1
        )
        return float(prior - np.log(scaled(log_chances, counts, scaling)[true]).sum()) / max(len(true), 1)

    found = minimize(loss, usual, method="L-BFGS-B", bounds=[(0.1, 10), (1e-4, 0.9)], options={"ftol": 1e-7})
    return found.x.tolist(), float(found.fun)


@dataclass(frozen=True)
class Promise:
    """Thresholds, and how they did on the held-out purchases."""

    recommend: float
    """The least chance of a size that is recommended to a known customer."""
    between: float
    """The least chance of two neighbours that are named together to one."""
    accuracy: float
    """Of the recommendations; NaN if there were none."""
    coverage: float
    between_coverage: float
    thresholds: Floats = field(repr=False, compare=False)
    """(kinds of shopper, groups, 2). The groups are all markets, each of the `markets`, and what is unchecked."""
    markets: Ints = field(repr=False, compare=False)

    def decide(self, choices: Choices) -> Ints:
        """For each case of some `choices`, its decision as an index into `DECISIONS`."""
        recommend, between = self.thresholds[choices.kind, _group(self.markets, choices.market, choices.unchecked)].T
        are_between = (choices.neighbour >= 0) & (choices.pair_chance >= between)
        decision = np.select([choices.chance >= recommend - 1e-9, are_between], [RECOMMEND, BETWEEN], ABSTAIN)
        return np.where(choices.advisable, decision, ABSTAIN)

    def figures(self) -> dict[str, float]:
        """Its plain numbers, by name."""
        return {name: value for name, value in vars(self).items() if isinstance(value, float)}


@dataclass(frozen=True)
class Calibration:
    """The arrays from `chance` on have an element for each held-out case. So a new target needs no new training."""

    scaling: Floats
    """(kinds of shopper, 2)."""
    plausible: Floats
    """For each kind, the conformal threshold: sizes of at least this chance hold the kept one at the `SET_LEVEL`."""
    chart_weight: float
    chance: Floats
    """That of the best size; 0 where no advice could be given."""
    right: Flags
    pair_chance: Floats
    pair_right: Flags
    kind: Ints
    """Of shopper; `ANY_KIND` where the kinds were not told apart."""
    market: Ints
    unchecked: Flags
    is_real: Flags
    """Whether it is the purchase as it was made, and not the same with the customer in disguise."""

    @classmethod
    def unchecked_at_all(cls) -> "Calibration":
        """That of an advisor with no purchases to hold out."""
        scaling = np.tile(_BY_USUAL_SIZE, (len(KINDS), 1))
        scaling[CHARTED] = BY_CHART
        none, no_flags = np.zeros(0), np.zeros(0, np.bool_)
        cases = none, no_flags, none, no_flags, none.astype(int), none.astype(np.uint64), no_flags, no_flags
        return cls(scaling, np.full(len(KINDS), _UNTESTED_SET), 1.0, *cases)

    @property
    def is_for_all_shoppers(self) -> bool:
        """Whether it is that of a folder of version 1, whose chances and thresholds must stay as they were."""
        return ANY_KIND in self.kind[:1]

    def promise(self, target: Target) -> Promise:
        """The thresholds that meet a `target` on the held-out purchases, for each kind of shopper in each market."""
        real = self.chance[self.is_real]
        level = target.accuracy or DEFAULT_ACCURACY
        for_all = None
        if target.coverage:
            ranked = np.sort(real[real > 0])[::-1]
            wanted = ceil(target.coverage * len(real))
            for_all = float(ranked[wanted - 1]) if wanted < len(ranked) else 1e-6
            # Two sizes together must be right as often as a recommendation is.
            level = _mean(self.right[self.is_real][real >= for_all], level) or level
        thresholds = np.zeros((len(KINDS), len(self._markets), 2))
        for kind, groups in enumerate(self._groups):
            whole = thresholds[kind] = self._thresholds(groups[0], level, for_all, (0, 0))
            for at, rows in enumerate(groups[1:], 1):
                thresholds[kind, at] = self._thresholds(rows, level, for_all, whole)
        cautious = np.maximum(thresholds[:, :1], [for_all or level, level])
        thresholds = np.concatenate([thresholds, cautious], axis=1)

        group = _group(self._markets, self.market, self.unchecked)
        recommend, between = thresholds[self.kind.clip(0), group][self.is_real].T
        advised = real >= recommend
        return Promise(
            recommend=float(thresholds[KNOWN, 0, 0]),
            between=float(thresholds[KNOWN, 0, 1]),
            accuracy=_mean(self.right[self.is_real][advised], np.nan),
            coverage=_mean(advised, 0.0),
            between_coverage=_mean(~advised & (self.pair_chance[self.is_real] >= between), 0.0),
            thresholds=thresholds,
            markets=self._markets,
        )

    def _thresholds(
        self, rows: Ints, level: float, for_all: float | None, least: tuple[float, float]
    ) -> tuple[float, float]:
        threshold, slack = (_threshold, 0) if self.is_for_all_shoppers else (_safe_threshold, _PAIR_SLACK)
        chance = self.chance[rows]
        recommend = for_all or max(threshold(chance, self.right[rows], level, min(_EVEN_ODDS, level)), least[0])
        rest = rows[chance < recommend]
        return recommend, max(threshold(self.pair_chance[rest], self.pair_right[rest], level, level - slack), least[1])

    @cached_property
    def _markets(self) -> Ints:
        """An index of those with enough purchases to have thresholds of their own; empty of them if there is none."""
        keys, counts = np.unique(self.market[self.is_real], return_counts=True)
        return index_of(keys[counts >= _FEWEST_IN_MARKET], np.full(int(keys.any()), _NO_MARKET))

    @cached_property
    def _groups(self) -> list[list[Ints]]:
        """For each kind, its cases in all markets and in each."""
        market = slots(self._markets, self.market)
        kinds = (np.flatnonzero(np.isin(self.kind, (kind, ANY_KIND))) for kind in range(len(KINDS)))
        return [[rows, *(rows[market[rows] == at] for at in range(1, len(self._markets)))] for rows in kinds]


def calibrate(choices: Choices, label: Ints, is_real: Flags, scaling: Floats, chart_weight: float) -> Calibration:
    """Record how some held-out choices did.

    Args:
        choices: Made with the `scaling` and the `chart_weight`.
        label: Each case's kept candidate, or -1.
        is_real: See `Calibration`.
        scaling: For each kind of shopper.
        chart_weight: See `with_chart`.
    """
    true = choices.start[:-1] + label
    listed = label >= 0
    right = listed & (true == choices.best)
    true_chance = np.where(listed & choices.possible[true], choices.chances[true], 0)
    return Calibration(
        scaling=scaling,
        plausible=np.array([_conformal(true_chance[choices.kind == kind]) for kind in range(len(KINDS))]),
        chart_weight=chart_weight,
        chance=np.where(choices.advisable, choices.chance, 0),
        right=right,
        pair_chance=np.where(choices.advisable & (choices.neighbour >= 0), choices.pair_chance, 0),
        pair_right=right | listed & (true == choices.neighbour),
        kind=choices.kind,
        market=choices.market,
        unchecked=choices.unchecked,
        is_real=is_real,
    )


def _group(markets: Ints, market: Ints, unchecked: Flags) -> Ints:
    """A market that has no thresholds of its own is unchecked, unless the shop has no markets at all."""
    slot = slots(markets, market)
    return np.where(unchecked | ((slot == 0) & (market > 0) & (len(markets) > 1)), len(markets), slot)


def _conformal(true_chance: Floats) -> float:
    rank = int((len(true_chance) + 1) * (1 - SET_LEVEL)) - 1
    return float(np.sort(true_chance)[rank]) if rank >= 2 else _UNTESTED_SET


def _mean(values: Flags, otherwise: float) -> float:
    return float(values.mean()) if len(values) else otherwise


def _safe_threshold(chance: Floats, right: Flags, accuracy: float, floor: float) -> float:
    """Too few purchases cannot vouch for an average. Then each piece of advice must have the promised chance itself."""
    sure = right[chance >= accuracy]
    is_refuted = sure.sum() < accuracy * len(sure) - 0.5 * np.sqrt(accuracy * (1 - accuracy) * len(sure))
    proven = _threshold(chance, right, accuracy, floor)
    return proven if is_refuted else min(proven, accuracy)


def _threshold(chance: Floats, right: Flags, accuracy: float, floor: float) -> float:
    """The lowest chance above which the accuracy holds with a standard error to spare."""
    order = np.argsort(-chance, kind="stable")[: (chance >= floor).sum()]
    count = np.arange(1, len(order) + 1)
    # The model's own chances must agree, so that a lucky run of a few purchases cannot set the threshold.
    lower = np.cumsum(right[order]) / count - np.sqrt(accuracy * (1 - accuracy) / count)
    holds = (lower >= accuracy) & (np.cumsum(chance[order]) / count >= accuracy)
    holds &= np.diff(chance[order], append=0) < 0
    return float(chance[order][holds][-1]) if holds.any() else _UNREACHABLE
