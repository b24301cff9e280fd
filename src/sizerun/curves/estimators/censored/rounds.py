"""The default estimator: a sell-out is "at least this many", demand is pooled, and curves are shrunk.

Each round weighs every row against the current curves (`sellouts`), then takes one step in the demand levels
(`demand`), the curves (`shrinkage`), the spill between sizes, and the dispersion.
"""

from functools import partial
from itertools import count
from typing import Any, NamedTuple

import numpy as np

from sizerun.curves.estimators.censored import sellouts, shrinkage
from sizerun.curves.estimators.censored.demand import Demand, Levels, gather
from sizerun.curves.estimators.censored.intervals import Fitted, censored_shares, slot_totals
from sizerun.curves.estimators.censored.sellouts import Evidence, Guess
from sizerun.curves.estimators.estimate import Estimate
from sizerun.curves.part import Styles, stretch
from sizerun.curves.study import Study
from sizerun.curves.tree import Level, shares_of, sums
from sizerun.notes import Note
from sizerun.progress import Progress
from sizerun.runtime.arrays import Floats
from sizerun.runtime.kernels import fan_out
from sizerun.runtime.partitions import Span

_MOST_ROUNDS = 100
_SETTLED, _NEARLY_SETTLED = 0.1, 0.4  # the largest step of any share, in its own standard errors
_SPILL, _SPILL_DOUBT = 0.05, 0.1  # the prior mean and standard deviation of the spill in each direction


class _Round(NamedTuple):
    """The estimates that a round starts from. See `Guess`."""

    log_shares: Floats
    shares: Floats
    in_stock: Floats
    times: Floats
    variance: float
    spill: Floats
    trust: Floats
    """For each store."""
    account: bool


class _Sums(NamedTuple):
    """What a round finds, over all parts."""

    precision: Floats
    information: Floats
    spill: Floats
    stores: tuple[Floats, Floats, Floats]
    """The squares of the scores, their variances, and the series that had any."""


def estimate_censored(study: Study, progress: Progress) -> Estimate:
    tree, leaves, demand = study.tree, study.tree.levels[-1], Demand(study)
    posterior = shrinkage.prior(tree)
    log_shares, spill = posterior.means[-1], np.full(2, _SPILL)
    trust, in_stock = np.ones(len(study.census.observed)), np.ones(len(log_shares))
    partly_tracked = 0 < study.coverage < 1
    # Where rows far outnumber curves, the variances can take several steps for the price of one round.
    steps = int(np.clip(study.totals.cells // (30 * leaves.square[-1]), 1, 3))
    notes, largest_step = [], np.inf

    for round_ in count(1):
        progress(f"Estimating, round {round_}")
        shares = shares_of(log_shares, leaves.start)
        last = (round_ > 3 and largest_step < _NEARLY_SETTLED) or round_ == _MOST_ROUNDS
        guess = _Round(
            log_shares, shares, in_stock, demand.times, demand.variance, spill, trust, last or partly_tracked
        )
        evidence = _Sums(*study.parts.total(_weigh, leaves._replace(rung=leaves.rung[:0], z=leaves.z[:0]), guess))
        for _ in range(steps):
            posterior = shrinkage.shrink(
                tree, posterior, evidence.precision, evidence.information, len(tree.levels) - 1
            )
        pace = min(1, 10 / round_)  # shorter steps put an end to any see-saw
        step = posterior.means[-1] - log_shares
        step = pace * np.clip(step - sums(shares * step, leaves.start), -1.5, 1.5)
        log_shares = log_shares + step
        largest_step = np.sqrt(np.max(step**2 / shrinkage.diagonal(leaves, posterior.covariances[-1])))
        if last and largest_step < _SETTLED:
            break
        if round_ == _MOST_ROUNDS:
            notes.append(Note(f"The estimate was still moving after {_MOST_ROUNDS} rounds.", warning=True))
            break
        demand.refit()
        # Against the first guess, the misfit of the curves would pass for spill and for dispersion.
        if round_ > 1:
            spill = np.clip(spill + pace * _spill_step(spill, evidence.spill), 0, 0.5)
            trust = trust ** (1 - pace) / _dispersion(*evidence.stores) ** pace
        if partly_tracked:
            in_stock = _in_stock(study)

    if evidence.spill[2:].sum() > 10 / _SPILL_DOUBT**2:
        took = f"About {spill.sum():.0%} of shoppers whose size was out took the next size."
        notes.append(Note(f"{took} The curves allow for it."))
    lost, unmet = slot_totals(study, "lost", "unmet")
    fitted = Fitted(study, shares_of(log_shares, leaves.start), posterior, evidence.precision, trust, lost, unmet)
    return Estimate(partial(censored_shares, fitted), lost if study.coverage else None, notes)


def _spill_step(spill: Floats, evidence: Floats) -> Floats:
    score, information = evidence.reshape(2, 2)
    return np.asarray((score - (spill - _SPILL) / _SPILL_DOUBT**2) / (information + 1 / _SPILL_DOUBT**2))


def _weigh(part: Styles, leaves: Level, now: _Round) -> tuple[Any, ...]:
    """Returns the `_Sums`."""
    (own, members), panel, first = stretch(leaves, part.leaf), part.panel, part.leaf[0]
    slots = slice(leaves.start[first], leaves.start[first] + own.start[-1])
    levels, (up, down) = Levels(part.value, now.times, part.origin), now.spill
    guess = Guess(
        now.log_shares[slots],
        now.shares[slots],
        levels,
        1 / now.variance,
        up,
        down,
        now.in_stock[slots],
        now.trust[part.store],
    )
    part.rows = np.zeros(len(panel.period), np.float32), np.zeros(len(panel.period), np.float32)
    of_leaves = np.zeros(own.square[-1]), np.zeros(own.start[-1]), np.zeros((len(own.parent), 4))
    found = Evidence(*of_leaves, *part.rows, np.zeros(len(panel.sold), sellouts.SLOT))
    fan_out(sellouts.weigh, panel.cell_start[members], own, members, part.series, panel, guess, found, now.account)
    gather(part, now.times, now.variance)
    if now.account:
        part.slots = found.slots
    squares, variance = (
        np.add.reduceat(one, part.series.start[:-1]) for one in (found.slots["score"] ** 2, found.slots["variance"])
    )
    return (
        Span(leaves.square[first], found.precision, leaves.square[-1]),
        Span(slots.start, found.information, leaves.start[-1]),
        found.spill.sum(axis=0),
        tuple(np.bincount(part.store, one, len(now.trust)) for one in (squares, variance, np.clip(variance, 0, 1))),
    )


def _dispersion(squares: Floats, variance: Floats, series: Floats) -> Floats:
    """For each store, how many times as noisy as Poisson its sales are. Wholesale is lumpy."""
    ratio = squares / np.maximum(variance, 1e-9)
    usual = np.quantile(np.append(ratio, 1), 0.5, weights=np.append(series, 5), method="inverted_cdf")
    return np.asarray(np.maximum((series * ratio + 20 * usual) / (series + 20), 1))


def _in_stock(study: Study) -> Floats:
    """How far each size was in stock where stock was not tracked.

    That is as far as where it was tracked, to a power between 0 and 1. The power is 1 if the untracked sales
    have the shape of the tracked sales, and 0 if they have the shape of the tracked demand.
    """
    tree, start = study.tree, study.ladders.start
    demand, unmet, untracked = (
        tree.add_up(one, tree.ladders) for one in slot_totals(study, "demand", "unmet", "untracked")
    )
    sold = np.maximum(demand - unmet, 0)
    met = np.log((sold + 20 * (sums(sold, start) + 1) / (sums(demand, start) + 1)) / (demand + 20))
    weight = 1 / (1 / (untracked + 1e-9) + 1 / (sold + 1e-9) + 0.05**2)
    x, y = (v - sums(weight * v, start) / sums(weight, start) for v in (-met, np.log((untracked + 0.5) / (sold + 0.5))))
    power = 1 - np.clip((weight * x * y).sum() / ((weight * x**2).sum() + 4), 0, 1)
    return np.asarray(np.exp(power * met)[tree.ladder_slots(len(tree.levels) - 1)])
