"""The default estimator's curves at any level, and how sure they are."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from sizerun.curves.estimators.censored import shrinkage
from sizerun.curves.estimators.censored.kept import ReturnRates, kept_part, return_rates
from sizerun.curves.estimators.censored.losses import Losses
from sizerun.curves.estimators.censored.shrinkage import Posterior
from sizerun.curves.estimators.estimate import (
    ALWAYS_SOLD_OUT,
    NEVER_STOCKED,
    Shares,
    StyleMix,
    logit_interval,
    size_notes,
)
from sizerun.curves.estimators.matrices import linked, logit_variances
from sizerun.curves.panel.study import LaidOut, Study
from sizerun.curves.panel.tree import Level, shares_of, sums
from sizerun.messages import counted
from sizerun.notes import Note
from sizerun.runtime.arrays import Flags, Floats, Records
from sizerun.runtime.kernels import kernel
from sizerun.runtime.partitions import Partitions, Span

_CORRECTION_ERROR = 0.02  # the part of a stock-out correction that may be wrong, as a standard deviation
_INFERENCE_ERROR = 0.12  # of the log share of a size, were all its demand inferred to have been lost
_UNSEEN_ERROR = 0.15  # of a log share, where neither records nor the timing of the sales can show a stock-out
_GUESS_ERROR = 0.75  # of the log share of a size that was never seen to last


class _SlotSums(NamedTuple):
    sold: Floats
    trusted: Floats
    """For each of the leaves' slots: the units, with a trifle for each series; and the weighted units over their
    noise."""
    score: Floats
    variance: Floats
    noise: Floats
    """For each size of each run."""


def _add_up(part: LaidOut, slots: Records, leaves: Level, trusts: Floats, run_slots: int) -> tuple[Span, ...]:
    trust = np.repeat(trusts[part.store], np.diff(part.series.start))
    slot = part.first_run_slot + part.series.run_slots()
    of_runs = (slots["score"], slots["variance"], slots["variance"] / trust)
    of_leaves = part.by_leaf(leaves, part.panel.sold + 0.01, part.panel.weighted * trust)
    return *of_leaves, *(Span.of_sums(slot, one, run_slots) for one in of_runs)


@dataclass(frozen=True)
class Fitted:
    """Where the rounds ended."""

    study: Study
    slots: Partitions[Records]
    """`evidence.SLOT` for each slot of each series."""
    shares: Floats
    """Of the leaves, with the units that came back."""
    posterior: Posterior
    leaves_precision: Floats
    trust: Floats
    """For each store."""
    losses: Losses

    def precision(self, depth: int) -> Floats:
        """The leaves' J, added up to the level at `depth` as though they all had one curve."""
        levels, precision = self.study.tree.levels, self.leaves_precision
        for below in range(len(levels) - 1, depth, -1):
            above = np.zeros(levels[below - 1].square[-1]), np.zeros(levels[below - 1].start[-1])
            information = np.zeros(levels[below].start[-1])
            shrinkage.pass_up(levels[below], levels[below - 1], np.zeros(0), precision, information, *above)
            precision = above[0]
        return precision

    def pooled(self, depth: int) -> Floats:
        """The shares at a `depth`: the leaves' curves, each weighted by its demand."""
        tree, totals = self.study.tree, self.study.totals
        if depth == len(tree.levels) - 1:
            return self.shares
        start = tree.levels[depth].start
        wanted = totals.weighted + self.losses.unmet * totals.weighted.sum() / max(totals.sold.sum(), 1e-9)
        demand = np.maximum(sums(wanted, tree.levels[-1].start), 0)
        share = tree.add_up(demand * self.shares, depth) + 1e-9 * shares_of(self.posterior.means[depth], start)
        return np.asarray(share / sums(share, start))

    def mix(self) -> StyleMix:
        """A size's score has the variance n p (1 - p) and is its units less n p, where p is its share of the run."""
        runs = self.study.runs
        share = self.pooled(self.study.tree.groups)[runs.slot] * runs.offered
        expected = self.sums.variance / np.maximum(1 - share / sums(share, runs.start), 1e-3)
        return StyleMix(np.maximum(expected + self.sums.score, 0), expected)

    def returns_notes(self) -> list[Note]:
        """What was made of the returns, if there were any."""
        if not self.study.facts.returned:
            return []
        start, sold = self.study.scales.start, self.study.scales.units
        kept = sold * (1 - self.returns.rate)
        moved = np.abs(kept * sums(sold, start) / np.maximum(sums(kept, start), 1e-9) - sold).sum() / 2 / sold.sum()
        returned = counted(self.study.facts.returned, "unit")
        return [Note(f"Curves are of what was kept: {returned} came back, which moves {moved:.1%} to other sizes.")]

    @cached_property
    def sums(self) -> _SlotSums:
        """Over all partitions."""
        study = self.study
        return _SlotSums(*study.partitions.total(_add_up, self.slots, study.leaves, self.trust, len(study.runs.slot)))

    @cached_property
    def returns(self) -> ReturnRates:
        """Those of the groups."""
        tree, totals = self.study.tree, self.study.totals
        sold, returned = (tree.add_up(one, tree.groups) for one in (totals.sold, totals.returned))
        return return_rates(sold, returned, self.study.scales.start)

    @cached_property
    def notes(self) -> Floats:
        """For each of the scales' slots."""
        tree = self.study.tree
        return size_notes(self.study, tree.groups, _apart(tree.levels[tree.groups], self.precision(tree.groups)))

    @cached_property
    def further_variance(self) -> Floats:
        """For each of the scales' slots, the variance of its log share that the posterior does not know of."""
        study, start = self.study, self.study.scales.start
        leaves = self.sums.sold, self.losses.lost, self.losses.inferred
        sold, missed, inferred = (study.tree.add_up(values, study.tree.groups) for values in leaves)
        corrected = (missed / (sold + missed)) ** 2 + (sums(missed, start) / sums(sold + missed, start)) ** 2
        guessed = np.isin(self.notes, (ALWAYS_SOLD_OUT, NEVER_STOCKED))
        of_stock = _CORRECTION_ERROR**2 * corrected + guessed * _GUESS_ERROR**2
        unseen = 0 if study.timed else 1 - study.coverage
        of_stock += _INFERENCE_ERROR**2 * inferred / (sold + missed) + _UNSEEN_ERROR**2 * unseen
        return np.asarray(self._between_styles() + of_stock + self.returns.variance)

    def _between_styles(self) -> Floats:
        """Styles differ in fit, and a group has only so many: DerSimonian and Laird's variance between them."""
        study, slot, (*_, score, variance, noise) = self.study, self.study.runs.slot, self.sums
        part = variance / np.maximum(np.bincount(slot, variance), 1e-9)[slot]
        excess = (1 - part) * (score**2 - noise * (1 - part)) / np.maximum(variance, 1)
        between = max(excess.sum(), 0) / ((variance * (1 - part) ** 2).sum() + 1)
        concentration = np.bincount(slot, part**2, len(study.scales.size))
        return np.asarray(between * concentration * ("style" not in study.tree.names))


def censored_shares(fitted: Fitted, depth: int) -> Shares:
    """The curves that were `fitted`, at a `depth` of their tree."""
    study, tree, posterior = fitted.study, fitted.study.tree, fitted.posterior
    level, slots, share = tree.levels[depth], tree.scale_slots(depth), fitted.pooled(depth)
    covariances = posterior.covariances[depth]
    if depth < len(tree.levels) - 1:
        as_one = shrinkage.shrink(tree, posterior, fitted.precision(depth), np.zeros(len(share)), depth)
        covariances = as_one.covariances[depth]
    kept = None
    if study.facts.returned:
        sold, returned = (tree.add_up(one, depth) for one in (study.totals.sold, study.totals.returned))
        kept = kept_part(fitted.returns.rate[slots], sold, returned, level.start)
        share = share * kept / sums(share * kept, level.start)
    low, high = logit_interval(share, _variances(level, covariances, fitted.further_variance[slots], share))
    units = sums(tree.add_up(fitted.sums.trusted, depth), level.start)
    weight = units * posterior.variances[depth].along_size
    only_child = (np.bincount(level.parent)[level.parent] == 1).repeat(np.diff(level.start))
    return Shares(share, low, high, np.where(only_child, units > 0, weight / (1 + weight)), fitted.notes[slots], kept)


@kernel
def _variances(level: Level, covariances: Floats, further: Floats, share: Floats) -> Floats:
    result = np.empty(len(share))
    for node in range(len(level.parent)):
        top, n = level.start[node], level.start[node + 1] - level.start[node]
        covariance = np.empty((n, n))
        for i in range(n):
            for j in range(n):
                covariance[i, j] = covariances[level.square[node] + i * n + j] + (i == j) * further[top + i]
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
