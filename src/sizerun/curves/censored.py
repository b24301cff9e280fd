"""The default estimator: a sell-out is "at least this many", demand is pooled, and curves are shrunk.

Each round weighs every row against the current curves (`sellouts`), then takes one step in the demand levels
(`demand`), the curves (`shrinkage`), the spill between sizes, and the dispersion.
"""

from collections.abc import Callable
from functools import partial
from itertools import count

import numpy as np

from sizerun.curves import sellouts, shrinkage
from sizerun.curves.demand import Demand
from sizerun.curves.estimate import Estimate
from sizerun.curves.intervals import Fitted, censored_shares
from sizerun.curves.sellouts import Evidence, Guess
from sizerun.curves.study import Study
from sizerun.curves.tree import shares_of, sums
from sizerun.parallel import Floats, Records, fan_out
from sizerun.tables import Note

_MOST_ROUNDS = 100
_SETTLED, _NEARLY_SETTLED = 0.1, 0.4  # the largest step of any share, in its own standard errors
_SPILL, _SPILL_DOUBT = 0.05, 0.1  # the prior mean and standard deviation of the spill in each direction


def estimate_censored(study: Study, progress: Callable[[str], None]) -> Estimate:
    tree, leaves = study.tree, study.tree.levels[-1]
    demand = Demand(study.series, study.panel, study.item, study.survey.store[study.series.shelf])
    posterior = shrinkage.prior(tree)
    log_shares, spill = posterior.means[-1], np.full(2, _SPILL)
    trust, in_stock = np.ones(len(study.leaf)), np.ones(len(log_shares))
    partly_tracked = 0 < study.coverage < 1
    # Where rows far outnumber curves, the variances can take several steps for the price of one round.
    steps = int(np.clip(study.panel.cell_start[-1] // (30 * leaves.square[-1]), 1, 3))
    evidence, notes, largest_step = _blank_evidence(study), [], np.inf
    for round_ in count(1):
        progress(f"Estimating, round {round_}")
        shares = shares_of(log_shares, leaves.start)
        guess = Guess(log_shares, shares, demand.levels, 1 / demand.variance, spill[0], spill[1], in_stock, trust)
        last = (round_ > 3 and largest_step < _NEARLY_SETTLED) or round_ == _MOST_ROUNDS
        _weigh(study, guess, evidence, account=last or partly_tracked)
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
        demand.refit(evidence.units, evidence.exposure)
        # Against the first guess, the misfit of the curves would pass for spill and for dispersion.
        if round_ > 1:
            spill = np.clip(spill + pace * _spill_step(spill, evidence.spill), 0, 0.5)
            trust = trust ** (1 - pace) / _dispersion(study, evidence.slots) ** pace
        if partly_tracked:
            in_stock = _in_stock(study, evidence.slots)

    if evidence.spill[:, 2:].sum() > 10 / _SPILL_DOUBT**2:
        took = f"About {spill.sum():.0%} of shoppers whose size was out took the next size."
        notes.append(Note(f"{took} The curves allow for it."))
    fitted = Fitted(study, shares_of(log_shares, leaves.start), posterior, evidence, trust)
    return Estimate(
        partial(censored_shares, fitted), evidence.slots["lost"].astype(np.float64) if study.coverage else None, notes
    )


def _spill_step(spill: Floats, evidence: Floats) -> Floats:
    score, information = evidence.sum(axis=0).reshape(2, 2)
    return np.asarray((score - (spill - _SPILL) / _SPILL_DOUBT**2) / (information + 1 / _SPILL_DOUBT**2))


def _blank_evidence(study: Study) -> Evidence:
    leaves, panel = study.tree.levels[-1], study.panel
    of_leaves = np.zeros(leaves.square[-1]), np.zeros(leaves.start[-1]), np.zeros((len(leaves.parent), 4))
    of_rows = np.zeros(len(panel.period), np.float32), np.zeros(len(panel.period), np.float32)
    return Evidence(*of_leaves, *of_rows, np.zeros(len(panel.sold), sellouts.SLOT))


def _weigh(study: Study, guess: Guess, evidence: Evidence, *, account: bool) -> None:
    for sums_so_far in (evidence.precision, evidence.information, evidence.spill):
        sums_so_far.fill(0)
    arguments = study.tree.levels[-1], study.members, study.series, study.panel, guess, evidence, account
    fan_out(sellouts.weigh, study.panel.cell_start[study.members], *arguments)


def _dispersion(study: Study, slots: Records) -> Floats:
    """For each series, how many times as noisy as Poisson its store's sales are. Wholesale is lumpy."""
    store, start = study.survey.store[study.series.shelf], study.series.start[:-1]
    squares, variance = np.add.reduceat(slots["score"] ** 2, start), np.add.reduceat(slots["variance"], start)
    series = np.bincount(store, np.clip(variance, 0, 1))
    ratio = np.bincount(store, squares) / np.maximum(np.bincount(store, variance), 1e-9)
    usual = np.quantile(np.append(ratio, 1), 0.5, weights=np.append(series, 5), method="inverted_cdf")
    return np.asarray(np.maximum((series * ratio + 20 * usual) / (series + 20), 1)[store])


def _in_stock(study: Study, slots: Records) -> Floats:
    """How far each size was in stock where stock was not tracked.

    That is as far as where it was tracked, to a power between 0 and 1. The power is 1 if the untracked sales
    have the shape of the tracked sales, and 0 if they have the shape of the tracked demand.
    """
    tree, start = study.tree, study.ladders.start
    demand, unmet, untracked = (study.by_slot(slots[name], tree.ladders) for name in ("demand", "unmet", "untracked"))
    sold = np.maximum(demand - unmet, 0)
    met = np.log((sold + 20 * (sums(sold, start) + 1) / (sums(demand, start) + 1)) / (demand + 20))
    weight = 1 / (1 / (untracked + 1e-9) + 1 / (sold + 1e-9) + 0.05**2)
    x, y = (v - sums(weight * v, start) / sums(weight, start) for v in (-met, np.log((untracked + 0.5) / (sold + 0.5))))
    power = 1 - np.clip((weight * x * y).sum() / ((weight * x**2).sum() + 4), 0, 1)
    return np.asarray(np.exp(power * met)[tree.ladder_slots(len(tree.levels) - 1)])
