"""The default estimator's curves at any level, and how sure they are."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sizerun.curves import shrinkage
from sizerun.curves.estimate import ALWAYS_SOLD_OUT, NEVER_STOCKED, Shares, logit_interval, size_notes
from sizerun.curves.matrices import linked, logit_variances
from sizerun.curves.sellouts import Evidence
from sizerun.curves.shrinkage import Posterior
from sizerun.curves.study import Study
from sizerun.curves.tree import Level, shares_of, sums
from sizerun.parallel import Flags, Floats, kernel

_CORRECTION_DOUBT = 0.02  # the part of a stock-out correction that may be wrong, as a standard deviation
_GUESS_DOUBT = 0.75  # of the log share of a size that was never seen to last


@dataclass(frozen=True)
class Fitted:
    study: Study
    shares: Floats
    """Of the leaves."""
    posterior: Posterior
    evidence: Evidence
    trust: Floats

    def precision(self, depth: int) -> Floats:
        """The leaves' J, added up to the level at `depth` as though they all had one curve."""
        levels, precision = self.study.tree.levels, self.evidence.precision
        for below in range(len(levels) - 1, depth, -1):
            above = np.zeros(levels[below - 1].square[-1]), np.zeros(levels[below - 1].start[-1])
            information = np.zeros(levels[below].start[-1])
            shrinkage.pass_up(levels[below], levels[below - 1], np.zeros(0), precision, information, *above)
            precision = above[0]
        return precision

    @cached_property
    def notes(self) -> Floats:
        """For each of the ladders' slots."""
        tree = self.study.tree
        return size_notes(self.study, tree.ladders, _apart(tree.levels[tree.ladders], self.precision(tree.ladders)))

    @cached_property
    def doubt(self) -> Floats:
        """For each of the ladders' slots, the variance of its log share that the posterior does not know of."""
        study, slots, start = self.study, self.evidence.slots, self.study.ladders.start
        sold, missed = (
            study.by_slot(values, study.tree.ladders) for values in (study.panel.sold + 0.01, slots["lost"])
        )
        corrected = (missed / (sold + missed)) ** 2 + (sums(missed, start) / sums(sold + missed, start)) ** 2
        guessed = np.isin(self.notes, (ALWAYS_SOLD_OUT, NEVER_STOCKED))
        return np.asarray(self._styles_doubt() + _CORRECTION_DOUBT**2 * corrected + guessed * _GUESS_DOUBT**2)

    def _styles_doubt(self) -> Floats:
        """Styles differ in fit, and a group has only so many: DerSimonian and Laird's variance between them."""
        study, slots, slot = self.study, self.evidence.slots, self.study.ranges.slot
        noise = slots["variance"] / np.repeat(self.trust, np.diff(study.series.start))
        score, variance, noise = (
            np.bincount(study.range_slot, part, len(slot)) for part in (slots["score"], slots["variance"], noise)
        )
        part = variance / np.maximum(np.bincount(slot, variance), 1e-9)[slot]
        excess = (1 - part) * (score**2 - noise * (1 - part)) / np.maximum(variance, 1)
        between = max(excess.sum(), 0) / ((variance * (1 - part) ** 2).sum() + 1)
        concentration = np.bincount(slot, part**2, len(study.ladders.size))
        return np.asarray(between * concentration * ("style" not in study.tree.names))


def censored_shares(fitted: Fitted, depth: int) -> Shares:
    study, tree, posterior = fitted.study, fitted.study.tree, fitted.posterior
    level, bottom = tree.levels[depth], len(tree.levels) - 1
    share, covariances = fitted.shares, posterior.covariances[bottom]
    if depth < bottom:  # the curves below, each weighted by its demand
        wanted = study.panel.weighted + fitted.evidence.slots["unmet"] * study.panel.weighted.sum() / max(
            study.panel.sold.sum(), 1e-9
        )
        demand = np.maximum(sums(study.by_slot(wanted, bottom), tree.levels[bottom].start), 0)
        share = tree.add_up(demand * share, depth) + 1e-9 * shares_of(posterior.means[depth], level.start)
        share /= sums(share, level.start)
        covariances = shrinkage.shrink(
            tree, posterior, fitted.precision(depth), np.zeros(len(share)), depth
        ).covariances[depth]
    slots = tree.ladder_slots(depth)
    low, high = logit_interval(share, _variances(level, covariances, fitted.doubt[slots], share))
    units = sums(
        study.by_slot(study.panel.weighted * np.repeat(fitted.trust, np.diff(study.series.start)), depth), level.start
    )
    weight = units * posterior.variances[depth].sum()
    only_child = (np.bincount(level.parent)[level.parent] == 1).repeat(np.diff(level.start))
    return Shares(share, low, high, np.where(only_child, units > 0, weight / (1 + weight)), fitted.notes[slots])


@kernel
def _variances(level: Level, covariances: Floats, doubt: Floats, share: Floats) -> Floats:
    result = np.empty(len(share))
    for node in range(len(level.parent)):
        top, n = level.start[node], level.start[node + 1] - level.start[node]
        covariance = np.empty((n, n))
        for i in range(n):
            for j in range(n):
                covariance[i, j] = covariances[level.square[node] + i * n + j] + (i == j) * doubt[top + i]
        logit_variances(covariance, share[top : top + n], result[top : top + n])
    return result


@kernel
def _apart(level: Level, precision: Floats) -> Flags:
    """The sizes that no chain of sales side by side ties to some other size which has been compared."""
    apart = np.zeros(level.start[-1], np.bool_)
    for node in range(len(level.parent)):
        top, n = level.start[node], level.start[node + 1] - level.start[node]
        leads, compared = np.empty((n, n), np.bool_), False
        for i in range(n):
            for j in range(n):
                leads[i, j] = abs(precision[level.square[node] + i * n + j]) > 1e-6
                compared |= leads[i, j]
        linked(leads)
        for i in range(n):
            for j in range(n):
                apart[top + i] |= i != j and not leads[i, j] and (leads[j, j] or not compared)
    return apart
