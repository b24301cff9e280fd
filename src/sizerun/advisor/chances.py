"""The chance of each size: the networks', with what the size chart, the shopper's returns and their liking add."""

import numpy as np

from sizerun.advisor.calibration import Calibration, scaled
from sizerun.advisor.charts.correction import Correction
from sizerun.advisor.charts.placing import Placed
from sizerun.advisor.choice import Choices, choose
from sizerun.advisor.features.examples import Examples
from sizerun.advisor.networks.ensemble import Ensemble
from sizerun.advisor.rules import popular_size, usual_size
from sizerun.advisor.shoppers import BLANK, CHARTED, MEASURED, kinds_of
from sizerun.runtime.arrays import Floats, Ints, owners

_FLOOR = 0.002  # of a size's chance by a chart, so that it cannot silence all other evidence
_BESIDE_PURCHASES = 0.3  # sizes of noise that a chart has at the least, where it meets a size that was worn
_TILT, _FURTHEST = 1.4, 0.4  # a liking changes the log odds of the next size by this, and moves the mean at most so far


def network_chances(ensemble: Ensemble, examples: Examples) -> Floats:
    """The log probability of each candidate of some `examples`, by an `ensemble`; without one, by the usual size."""
    if not ensemble.members:
        return np.asarray(np.log(usual_size(examples.features)))
    return ensemble.log_chances(examples, np.arange(len(examples.cases)))


def with_chart(log_chances: Floats, examples: Examples, kind: Ints, correction: Correction, weight: float) -> Floats:
    """Log probabilities that heed the charts too.

    Args:
        log_chances: The networks', for each candidate.
        examples: The cases, with their places on the charts.
        kind: Each one's kind of shopper.
        correction: Of the charts.
        weight: The charts' share in a guest's chances, where they go by the same measurements as the networks.
    """
    if not (placed := examples.placed):
        return log_chances
    case = owners(placed.start)
    is_guest = np.isin(kind, (MEASURED, BLANK, CHARTED))
    noise = np.where(is_guest, correction.noise, max(correction.noise, _BESIDE_PURCHASES))
    by_chart, by_less = (
        np.log(placed.masses(one, correction.shift(placed.chart, one["step"], examples.cases.style), noise) + _FLOOR)
        for one in (placed.position, placed.usual)
    )
    # A chart that is silent on the length or the cup leaves it to the networks.
    at_step = _at_step(np.exp(log_chances), placed)
    by_cut = np.log(np.where(np.isnan(placed.cut_chance), np.exp(log_chances) / at_step, placed.cut_chance + _FLOOR))
    share = np.where(kind == CHARTED, 1, weight)[case]
    for_guests = share * (by_chart + by_cut) + (1 - share) * log_chances
    # Beside purchases, only what the chart adds to that which the networks had already counts.
    by_less = np.where(np.isnan(by_less), np.log(_at_step(popular_size(examples.features), placed) + 0.02), by_less)
    added = by_chart - by_less + np.nan_to_num(np.log(placed.cut_chance + 0.05))
    pooled = np.where(is_guest[case], for_guests, log_chances + np.where(placed.says_more[case], added, 0))
    return np.where(placed.chart[case] >= 0, pooled, log_chances)


def choices_for(examples: Examples, ensemble: Ensemble, calibration: Calibration, correction: Correction) -> Choices:
    """Choose for all of some `examples`, by an `ensemble`, its `calibration` and the `correction` of the charts."""
    kind = kinds_of(examples)
    pooled = with_chart(network_chances(ensemble, examples), examples, kind, correction, calibration.chart_weight)
    chances = scaled(pooled, np.diff(examples.cases.start), calibration.scaling[kind].T)
    liked = _as_liked(chances, examples)
    return choose(examples, np.arange(len(kind)), liked, kind, correction, sparing=calibration.is_for_all_shoppers)


def _at_step(chances: Floats, placed: Placed) -> Floats:
    """For each candidate, the sum of the chances of its case's sizes at the same step."""
    group = np.unique(owners(placed.start) * 1e4 + placed.sizes["step"], return_inverse=True)[1]
    return np.asarray(np.bincount(group, chances)[group])


def _as_liked(chances: Floats, examples: Examples) -> Floats:
    """A liking for a snug or a loose fit settles a doubt between sizes, and leaves a clear size alone."""
    cases = examples.cases
    if not cases.preference.any():
        return chances
    case, offers = owners(cases.start), cases.offers[cases.candidate]
    steps = offers["position"] / offers["whole_size"]
    steps = steps - np.bincount(case, chances * steps)[case]
    tilt = cases.preference * np.minimum(_TILT, _FURTHEST / (np.bincount(case, chances * steps**2) + 1e-9) + 0.4)
    odds = chances * np.exp(tilt[case] * steps.clip(-1, 1))
    return np.asarray(odds / np.bincount(case, odds)[case])
