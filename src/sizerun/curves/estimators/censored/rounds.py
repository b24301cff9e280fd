"""The rounds of the default estimator.

Each weighs every row against the current estimates (`weighing`), then takes one step in the demand levels (`demand`),
the curves (`shrinkage`), the chances of running out (`availability`), the substitution, and the dispersion.
"""

from dataclasses import replace
from itertools import count
from typing import NamedTuple

import numpy as np

from sizerun.curves.estimators.censored import shrinkage
from sizerun.curves.estimators.censored.availability.hazards import first_hazards, step_hazards
from sizerun.curves.estimators.censored.availability.patterns import find_patterns
from sizerun.curves.estimators.censored.availability.shifts import find_shifts
from sizerun.curves.estimators.censored.demand import DemandModel
from sizerun.curves.estimators.censored.sampling import for_the_whole, sample_of, steps_for_a_round
from sizerun.curves.estimators.censored.shrinkage import Posterior
from sizerun.curves.estimators.censored.substitution import first_substitution, step_substitution
from sizerun.curves.estimators.censored.weighing import Estimates, Findings, Wanted, Weighed, weigh
from sizerun.curves.panel.study import Study
from sizerun.curves.panel.tree import sums
from sizerun.progress import Progress
from sizerun.runtime.arrays import Floats
from sizerun.runtime.partitions import Partitions

MOST_ROUNDS = 100
_FULL_STEPS = 12  # rounds, after which shorter steps put an end to any see-saw
_PATIENCE = 22  # rounds, after which the hazards may move on as long as the stock-outs that they give do not
_NEARLY_SETTLED, _WARM_LEEWAY = 2.7, 4  # times a settled step
# Steps that count as settled: of any share, in its own standard errors; of the substitution in any direction; of the
# demand that is inferred to have found its size out, as a part of all; and of the hazards, in their standard errors,
# unless none of them moves far.
_SAME_SHARE, _SAME_SUBSTITUTION, _SAME_STOCK_OUTS, _SAME_HAZARDS, _FAR = 0.15, 0.015, 0.004, 2, 0.15
_SAME_SHIFTS = 0.01  # on average
_MOST_FIT_VARIANCE = 0.3


class Settled(NamedTuple):
    """Where the rounds ended."""

    estimates: Estimates
    """Those that the last round started from."""
    weighed: Partitions[Weighed]
    findings: Findings
    posterior: Posterior
    log_shares: Floats
    """Of the leaves, after the last step."""
    still_moving: bool


def fit_rounds(study: Study, progress: Progress, wanted: Wanted, *, infer: bool = True) -> Settled:
    """Settle the estimates of a `study` from the first guess, and keep what is `wanted`. It tells `progress`.

    If it may `infer` stock-outs, all periods count alike. If not, a size with no record is taken to be in stock.
    """
    posterior = shrinkage.prior(study.tree)
    now = Estimates(
        study=study,
        demand=DemandModel.first_guess(study),
        log_shares=posterior.means[-1],
        posterior=posterior,
        substitution=first_substitution(study),
        trust=np.ones(len(study.facts.store_units)),
        hazards=first_hazards(len(study.scales.units), len(study.facts.periods), len(study.history.sizes)),
        patterns=find_patterns(study) if infer and study.timed and study.coverage < 1 else None,
        weighted=not (infer and study.timed),
    )
    return settle(now, progress, wanted)


def settle(now: Estimates, progress: Progress, wanted: Wanted) -> Settled:
    """Go on from the estimates as they are `now` until they settle, and keep what is `wanted`. It tells `progress`."""
    if not (sample := sample_of(now)):
        return _rounds(now, progress, wanted, warm=False)
    sample = _rounds(sample, lambda stage: progress(f"{stage}, on a sample"), "steps", warm=False).estimates
    return _rounds(for_the_whole(sample, now), progress, wanted, warm=True)


def _rounds(now: Estimates, progress: Progress, wanted: Wanted, *, warm: bool) -> Settled:
    """If they start `warm`, all but the curves and each shelf's own level are about right already."""
    unsettled, missed = np.inf, np.zeros(1)  # how many times as large as a settled one the last step was
    for round_ in count(1):
        progress(f"Estimating, round {round_}")
        likely_last = round_ > 1 + bool(now.patterns) if warm else round_ > 3 and unsettled < _NEARLY_SETTLED
        last = likely_last or round_ == MOST_ROUNDS
        pace = min(1, _FULL_STEPS / round_)
        weighed, found = weigh(now, wanted if last else "steps", 0 if now.weighted else pace)
        posterior, log_shares, unsettled = _step_curves(now, found, pace)
        # The shares may stand still for a round while the rest has far to go.
        substitution, hazards = step_substitution(now.substitution, found.substitution, pace), now.hazards
        unsettled = max(unsettled, np.abs(substitution - now.substitution).max() / _SAME_SUBSTITUTION)
        if found.hazards and not now.weighted:
            (hazards, length), before, missed = step_hazards(hazards, found.hazards, pace), missed, found.hazards.missed
            moved = np.abs(missed - before).sum() / (missed.sum() + now.study.totals.sold.sum())
            far = min(length / _SAME_HAZARDS, np.abs(hazards.step).max() / pace / _FAR)
            unsettled = max(unsettled, moved / _SAME_STOCK_OUTS, far * (not warm and round_ < _PATIENCE))
            # Stock-outs get the first chance to explain a change in the size mix.
            if not warm and (unsettled < _NEARLY_SETTLED or (hazards.shifts != 1).any()):
                shifts = find_shifts(found.hazards.shifts)
                unsettled = max(unsettled, np.abs(shifts - hazards.shifts).mean() / _SAME_SHIFTS)
                hazards = hazards._replace(shifts=shifts)
        # From a warm start the steps shrink fast, and the last one is still taken.
        unsettled /= _WARM_LEEWAY if warm else 1
        if last and (unsettled < 1 or round_ == MOST_ROUNDS):
            break
        demand = now.demand.refitted(weighed.field("rows"), weighed.field("observed"))
        now = replace(
            now, demand=demand, log_shares=log_shares, posterior=posterior, inferred=weighed.field("inferred")
        )
        if round_ > 1 or not warm:
            now = replace(now, hazards=hazards)
        # Against a first guess, the misfit of the curves would pass for substitution and for dispersion.
        if round_ > 1 or (warm and not now.patterns):
            trust = now.trust ** (1 - pace) / _dispersion(*found.stores[:3]) ** pace
            now = replace(now, substitution=substitution, trust=trust, fit_variance=_fit_variance(now, found))
    return Settled(now, weighed, found, posterior, log_shares, unsettled >= 1)


def _step_curves(now: Estimates, found: Findings, pace: float) -> tuple[Posterior, Floats, float]:
    """Also returns the leaves' new log shares, and their largest step over one that counts as settled."""
    tree, leaves, posterior = now.study.tree, now.study.leaves, now.posterior
    # Where rows far outnumber curves, the variances can take several steps for the price of one round.
    for _ in range(np.clip(steps_for_a_round(now.study), 1, 3)):
        posterior = shrinkage.shrink(tree, posterior, found.precision, found.information, len(tree.levels) - 1)
    step = posterior.means[-1] - now.log_shares
    step = pace * np.clip(step - sums(now.shares * step, leaves.start), -1.5, 1.5)
    largest = np.sqrt(np.max(step**2 / shrinkage.diagonal(leaves, posterior.covariances[-1])))
    return posterior, now.log_shares + step, largest / _SAME_SHARE


def _dispersion(squares: Floats, variance: Floats, series: Floats) -> Floats:
    """For each store, how many times as noisy as Poisson its sales are. Wholesale is lumpy."""
    ratio = squares / np.maximum(variance, 1e-9)
    usual = np.quantile(np.append(ratio, 1), 0.5, weights=np.append(series, 5), method="inverted_cdf")
    return np.asarray(np.maximum((series * ratio + 20 * usual) / (series + 20), 1))


def _fit_variance(now: Estimates, found: Findings) -> float:
    """How far a size's share on one shelf varies about its curve's, by the method of moments."""
    if not now.patterns:
        return 0.0
    squares, variance, _, squared_variance = (one[~now.patterns.lumpy].sum() for one in found.stores)
    return float(np.clip((squares - variance) / (squared_variance + 50), 0, _MOST_FIT_VARIANCE))
