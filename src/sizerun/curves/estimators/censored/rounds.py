"""The default estimator: a sell-out is "at least this many", demand is pooled, and curves are shrunk.

Each round weighs every row against the current curves (`sellouts`), then takes one step in the demand levels
(`demand`), the curves (`shrinkage`), the substitution between sizes, and the dispersion.
"""

from functools import partial
from itertools import count
from typing import NamedTuple

import numpy as np

from sizerun.curves.estimators.censored import sellouts, shrinkage
from sizerun.curves.estimators.censored.demand import DemandLevels, DemandModel, Observed, RowSales, sum_by_series
from sizerun.curves.estimators.censored.intervals import Fitted, censored_shares, slot_totals
from sizerun.curves.estimators.censored.sellouts import Evidence, Guess
from sizerun.curves.estimators.estimate import Estimate, LostSales
from sizerun.curves.panel.size_runs import DIRECTIONS
from sizerun.curves.panel.study import LaidOut, Study
from sizerun.curves.panel.tree import Level, shares_of, sums
from sizerun.notes import Note
from sizerun.progress import Progress
from sizerun.runtime.arrays import Floats, Ints, Records, offsets
from sizerun.runtime.kernels import fan_out
from sizerun.runtime.partitions import Partitions, Span

_MOST_ROUNDS = 100
_SETTLED, _NEARLY_SETTLED = 0.15, 0.4  # the largest step of any share, in its own standard errors
_SUBSTITUTION, _SUBSTITUTION_SPREAD = 0.05, 0.1  # its prior mean and standard deviation, in each direction
_SAME_SUBSTITUTION = 0.015  # a step in any direction that counts as settled
_MOST_SUBSTITUTION = 0.9  # in all directions together


class _Round(NamedTuple):
    """The estimates that a round starts from. See `Guess` and `DemandModel`."""

    log_shares: Floats
    shares: Floats
    in_stock: Floats
    weeks: Floats
    origins: Ints
    variance: float
    substitution: Floats
    trust: Floats
    """For each store."""
    account: bool


class _Weighed(NamedTuple):
    """What a round leaves in each partition."""

    rows: RowSales
    observed: Observed
    slots: Records
    """`sellouts.SLOT`; empty unless the round kept account."""


class _RoundSums(NamedTuple):
    """What a round finds, over all partitions."""

    precision: Floats
    information: Floats
    substitution: Floats
    stores: tuple[Floats, Floats, Floats]
    """The squares of the scores, their variances, and the series that had any."""


def estimate_censored(study: Study, progress: Progress) -> Estimate:
    """The curves of a `study` by the method `censored`. `progress` is told of each round."""
    tree, leaves, demand = study.tree, study.leaves, DemandModel.first_guess(study)
    posterior = shrinkage.prior(tree)
    log_shares = posterior.means[-1]
    substitution: Floats = np.where((study.runs.neighbours >= 0).any(axis=0), _SUBSTITUTION, 0.0)
    trust, in_stock = np.ones(len(study.facts.store_units)), np.ones(len(log_shares))
    partly_tracked = 0 < study.coverage < 1
    # Where rows far outnumber curves, the variances can take several steps for the price of one round.
    steps = int(np.clip(study.totals.cells // (30 * leaves.square[-1]), 1, 3))
    notes, largest_step = [], np.inf

    for round_ in count(1):
        progress(f"Estimating, round {round_}")
        shares = shares_of(log_shares, leaves.start)
        last = (round_ > 3 and largest_step < _NEARLY_SETTLED) or round_ == _MOST_ROUNDS
        of_demand = demand.weeks, demand.origins, demand.variance
        guess = _Round(log_shares, shares, in_stock, *of_demand, substitution, trust, last or partly_tracked)
        weighed, evidence = study.partitions.keep(_weigh, demand.values, leaves, guess)
        for _ in range(steps):
            posterior = shrinkage.shrink(
                tree, posterior, evidence.precision, evidence.information, len(tree.levels) - 1
            )
        pace = min(1, 10 / round_)  # shorter steps put an end to any see-saw
        step = posterior.means[-1] - log_shares
        step = pace * np.clip(step - sums(shares * step, leaves.start), -1.5, 1.5)
        log_shares = log_shares + step
        largest_step = np.sqrt(np.max(step**2 / shrinkage.diagonal(leaves, posterior.covariances[-1])))
        # The shares may stand still for a round while the substitution has far to go.
        next_substitution = _substitution_step(substitution, evidence.substitution, pace)
        largest_step = max(largest_step, _SETTLED * np.abs(next_substitution - substitution).max() / _SAME_SUBSTITUTION)
        slots: Partitions[Records] = weighed.field("slots")
        if last and largest_step < _SETTLED:
            break
        if round_ == _MOST_ROUNDS:
            notes.append(Note(f"The estimate was still moving after {_MOST_ROUNDS} rounds.", warning=True))
            break
        demand = demand.refitted(weighed.field("rows"), weighed.field("observed"))
        # Against the first guess, the misfit of the curves would pass for substitution and for dispersion.
        if round_ > 1:
            substitution = next_substitution
            trust = trust ** (1 - pace) / _dispersion(*evidence.stores) ** pace
        if partly_tracked:
            in_stock = _in_stock(study, slots)

    notes += _substitution_notes(study, substitution, evidence.substitution[1])
    lost, unmet = slot_totals(study, slots, "lost", "unmet")
    fitted = Fitted(
        study, slots, shares_of(log_shares, leaves.start), posterior, evidence.precision, trust, lost, unmet
    )
    notes += fitted.returns_notes()
    return Estimate(
        partial(censored_shares, fitted), LostSales(lost, slots) if study.coverage else None, fitted.mix, notes
    )


def _substitution_step(substitution: Floats, evidence: Floats, pace: float) -> Floats:
    """A Newton step under the prior. A direction of which nothing is seen stays where it is."""
    score, information = evidence
    precision = 1 / _SUBSTITUTION_SPREAD**2
    step = (score - (substitution - _SUBSTITUTION) * precision) / (information + precision)
    moved = np.maximum(substitution + pace * step * (information > 0), 0)
    return np.asarray(moved / max(moved.sum() / _MOST_SUBSTITUTION, 1))


def _substitution_notes(study: Study, substitution: Floats, information: Floats) -> list[Note]:
    """Only what the sales show far better than the prior did."""
    cuts = " or ".join(sorted({axis for scale in study.scales.scales for axis in scale.axes[1:]}))
    along_cut = np.array([direction.startswith("cut") for direction in DIRECTIONS])
    shown = [
        (substitution[own].sum(), taken)
        for own, taken in ((~along_cut, "the next size"), (along_cut, f"the next {cuts}"))
        if information[own].sum() > 10 / _SUBSTITUTION_SPREAD**2
    ]
    if not shown:
        return []
    (part, taken), *others = shown
    also = "".join(f", and {part:.0%} {taken}" for part, taken in others)
    return [Note(f"About {part:.0%} of shoppers whose size was out took {taken}{also}. The curves allow for it.")]


def _weigh(part: LaidOut, values: Floats, leaves: Level, now: _Round) -> tuple[_Weighed, _RoundSums]:
    panel, first = part.panel, part.leaf[0]
    own, members = leaves.stretch(first, part.leaf[-1] + 1), offsets(np.bincount(part.leaf - first))
    span = slice(leaves.start[first], leaves.start[first] + own.start[-1])
    levels = DemandLevels(values, now.weeks, now.origins[part.item])
    guess = Guess(
        log_shares=now.log_shares[span],
        shares=now.shares[span],
        levels=levels,
        shape=1 / now.variance,
        substitution=now.substitution,
        in_stock=now.in_stock[span],
        trust=now.trust[part.store],
    )
    found = Evidence(
        precision=np.zeros(own.square[-1]),
        information=np.zeros(own.start[-1]),
        substitution=np.zeros((len(own.parent), 2, len(now.substitution))),
        rows=RowSales(np.zeros(len(panel.period), np.float32), np.zeros(len(panel.period), np.float32)),
        slots=np.zeros(len(panel.sold), sellouts.SLOT),
    )
    fan_out(sellouts.weigh, panel.cell_start[members], own, members, part.series, panel, guess, found, now.account)
    squares = np.add.reduceat(found.slots["score"] ** 2, part.series.start[:-1])
    variance = np.add.reduceat(found.slots["variance"], part.series.start[:-1])
    stores = tuple(np.bincount(part.store, one, len(now.trust)) for one in (squares, variance, np.clip(variance, 0, 1)))
    observed = sum_by_series(part, found.rows, levels, now.variance)
    precision = Span(leaves.square[first], found.precision, leaves.square[-1])
    information = Span(span.start, found.information, leaves.start[-1])
    weighed = _Weighed(found.rows, observed, found.slots if now.account else found.slots[:0].copy())
    return weighed, _RoundSums(precision, information, found.substitution.sum(axis=0), stores)  # type: ignore[arg-type]


def _dispersion(squares: Floats, variance: Floats, series: Floats) -> Floats:
    """For each store, how many times as noisy as Poisson its sales are. Wholesale is lumpy."""
    ratio = squares / np.maximum(variance, 1e-9)
    usual = np.quantile(np.append(ratio, 1), 0.5, weights=np.append(series, 5), method="inverted_cdf")
    return np.asarray(np.maximum((series * ratio + 20 * usual) / (series + 20), 1))


def _in_stock(study: Study, slots: Partitions[Records]) -> Floats:
    """How far each size was in stock where stock was not tracked.

    That is as far as where it was tracked, to a power between 0 and 1. The power is 1 if the untracked sales
    have the shape of the tracked sales, and 0 if they have the shape of the tracked demand.
    """
    tree, start = study.tree, study.scales.start
    demand, unmet, untracked = (
        tree.add_up(one, tree.groups) for one in slot_totals(study, slots, "demand", "unmet", "untracked")
    )
    sold = np.maximum(demand - unmet, 0)
    met = np.log((sold + 20 * (sums(sold, start) + 1) / (sums(demand, start) + 1)) / (demand + 20))
    weight = 1 / (1 / (untracked + 1e-9) + 1 / (sold + 1e-9) + 0.05**2)
    x, y = (v - sums(weight * v, start) / sums(weight, start) for v in (-met, np.log((untracked + 0.5) / (sold + 0.5))))
    power = 1 - np.clip((weight * x * y).sum() / ((weight * x**2).sum() + 4), 0, 1)
    return np.asarray(np.exp(power * met)[tree.scale_slots(len(tree.levels) - 1)])
