"""The default estimator's curves at any level, and how sure they are."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from sizerun.curves.estimators.censored import shrinkage
from sizerun.curves.estimators.censored.shrinkage import Posterior
from sizerun.curves.estimators.estimate import ALWAYS_SOLD_OUT, NEVER_STOCKED, Shares, logit_interval, size_notes
from sizerun.curves.estimators.matrices import linked, logit_variances
from sizerun.curves.part import Styles, sums_by
from sizerun.curves.study import Study
from sizerun.curves.tree import Level, shares_of, sums
from sizerun.runtime.arrays import Flags, Floats
from sizerun.runtime.kernels import kernel
from sizerun.runtime.partitions import Span

_CORRECTION_DOUBT = 0.02  # the part of a stock-out correction that may be wrong, as a standard deviation
_GUESS_DOUBT = 0.75  # of the log share of a size that was never seen to last


class _Sums(NamedTuple):
    sold: Floats
    trusted: Floats
    """For each of the leaves' slots: the units, with a trifle for each series; and the weighted units over their
    noise."""
    score: Floats
    variance: Floats
    noise: Floats
    """For each slot of each range."""


def _add_up(part: Styles, leaves: Level, trusts: Floats) -> tuple[Span, ...]:
    slots, trust, slot = part.slots, np.repeat(trusts[part.store], np.diff(part.series.start)), part.range_slot()
    of_ranges = (
        sums_by(slot, one, len(part.series.rung))
        for one in (slots["score"], slots["variance"], slots["variance"] / trust)
    )
    return *part.by_leaf(leaves, part.panel.sold + 0.01, part.panel.weighted * trust), *of_ranges


def slot_totals(study: Study, *names: str) -> tuple[Floats, ...]:
    """Some fields of `sellouts.SLOT`, for each of the leaves' slots."""
    return tuple(study.parts.total(_by_leaf, study.tree.levels[-1], names))


def _by_leaf(part: Styles, leaves: Level, names: tuple[str, ...]) -> tuple[Span, ...]:
    return part.by_leaf(leaves, *(part.slots[name] for name in names))


@dataclass(frozen=True)
class Fitted:
    study: Study
    shares: Floats
    """Of the leaves."""
    posterior: Posterior
    leaves_precision: Floats
    trust: Floats
    """For each store."""
    lost: Floats
    unmet: Floats
    """For each of the leaves' slots."""

    def precision(self, depth: int) -> Floats:
        """The leaves' J, added up to the level at `depth` as though they all had one curve."""
        levels, precision = self.study.tree.levels, self.leaves_precision
        for below in range(len(levels) - 1, depth, -1):
            above = np.zeros(levels[below - 1].square[-1]), np.zeros(levels[below - 1].start[-1])
            information = np.zeros(levels[below].start[-1])
            shrinkage.pass_up(levels[below], levels[below - 1], np.zeros(0), precision, information, *above)
            precision = above[0]
        return precision

    @cached_property
    def sums(self) -> _Sums:
        return _Sums(*self.study.parts.total(_add_up, self.study.tree.levels[-1], self.trust))

    @cached_property
    def notes(self) -> Floats:
        """For each of the ladders' slots."""
        tree = self.study.tree
        return size_notes(self.study, tree.ladders, _apart(tree.levels[tree.ladders], self.precision(tree.ladders)))

    @cached_property
    def doubt(self) -> Floats:
        """For each of the ladders' slots, the variance of its log share that the posterior does not know of."""
        study, start = self.study, self.study.ladders.start
        sold, missed = (study.tree.add_up(values, study.tree.ladders) for values in (self.sums.sold, self.lost))
        corrected = (missed / (sold + missed)) ** 2 + (sums(missed, start) / sums(sold + missed, start)) ** 2
        guessed = np.isin(self.notes, (ALWAYS_SOLD_OUT, NEVER_STOCKED))
        return np.asarray(self._styles_doubt() + _CORRECTION_DOUBT**2 * corrected + guessed * _GUESS_DOUBT**2)

    def _styles_doubt(self) -> Floats:
        """Styles differ in fit, and a group has only so many: DerSimonian and Laird's variance between them."""
        study, slot, (*_, score, variance, noise) = self.study, self.study.ranges.slot, self.sums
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
        totals = study.totals
        wanted = totals.weighted + fitted.unmet * totals.weighted.sum() / max(totals.sold.sum(), 1e-9)
        demand = np.maximum(sums(wanted, tree.levels[bottom].start), 0)
        share = tree.add_up(demand * share, depth) + 1e-9 * shares_of(posterior.means[depth], level.start)
        share /= sums(share, level.start)
        covariances = shrinkage.shrink(
            tree, posterior, fitted.precision(depth), np.zeros(len(share)), depth
        ).covariances[depth]
    slots = tree.ladder_slots(depth)
    low, high = logit_interval(share, _variances(level, covariances, fitted.doubt[slots], share))
    units = sums(tree.add_up(fitted.sums.trusted, depth), level.start)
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
