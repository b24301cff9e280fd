"""The chances of each size's states from all its rows, and what they say of the hazards."""

import numpy as np

from sizerun.curves.estimators.censored.availability.chain import Chain
from sizerun.curves.estimators.censored.availability.ending import count_chances
from sizerun.curves.estimators.censored.availability.forward import depth_class
from sizerun.curves.estimators.censored.availability.hazards import (
    ABSENT,
    AGE,
    COEFFICIENTS,
    LATE,
    LONG,
    LONG_RETURN,
    LONG_STEEPNESS,
    MEMORY,
    MISCOUNTED,
    MOST_COUNTED,
    PHANTOM,
    PHANTOM_AT_FIRST,
    SHORT,
    SHORT_RETURN,
    SHORT_STEEPNESS,
    TRAITS,
    UNCOUNTED,
    Chances,
    HazardEvidence,
)
from sizerun.runtime.arrays import Record
from sizerun.runtime.kernels import inlined

_States = tuple[float, float, float]
"""A figure for each state: in stock, out for a short while, and out for long."""


@inlined
def smooth_backward(chain: Chain, chances: Chances, rows: int, k: int, to_the_end: bool) -> None:
    """Go back through the rows of one size.

    Args:
        chain: The series, with its end found.
        chances: The current estimates.
        rows: The number of its rows.
        k: The size.
        to_the_end: Whether its last row is that of the last count.
    """
    now: _States = (0.0, 0.0, 0.0)  # the chances of being on sale and in each state
    used: _States = (0.0, 0.0, 0.0)  # each times the demand that is used from here on
    square = 0.0  # the mean square of that demand
    for index in range(rows - 1, -1, -1):
        row, step = chain.rows[index], chain.steps[index, k]
        if row.ends + row.pulled > 0:
            now = _with_ending(chain, chances, row, step, k, to_the_end and index == rows - 1, now)
        square += step.weight * (2 * used[0] + step.weight * now[0])
        used, step.sold_out = (used[0] + step.weight * now[0], used[1], used[2]), 0
        if step.units > 0:
            _score_sell_out(chain, chances, row, step, k, now[1], now[2])
            now, used = (now[0] + now[1] + now[2], 0.0, 0.0), (used[0] + used[1] + used[2], 0.0, 0.0)
        step.stocked = now[0] / row.on_sale if row.on_sale > 1e-200 else step.close_in
        _score_opening(chain, chances, index, k, now)
        if index:
            now, used = _before(chain.steps[index - 1, k], step, now), _before(chain.steps[index - 1, k], step, used)
    chain.sizes[k].variance = square - (used[0] + used[1] + used[2]) ** 2


@inlined
def _before(before: Record, step: Record, opening: _States) -> _States:
    """Figures for the states in which a step opens, divided among those in which the one before closed."""
    there, short, long = opening
    if step.fresh:
        whole = there + short + long
        return whole * before.close_in, whole * before.close_short, whole * before.close_long
    there /= step.open_in + 1e-300
    short += there * (before.close_short - step.open_short)
    long += there * (before.close_long - step.open_long)
    return there * before.close_in, short, long


@inlined
def _with_ending(
    chain: Chain, chances: Chances, row: Record, step: Record, k: int, at_once: bool, now: _States
) -> _States:
    """Add the chance that a row is the last on sale, in the states that the last count allows."""
    left = chain.sizes[k].left
    there, short, long = count_chances(chances, left, at_once)
    scale = row.ends / (there * step.close_in + short * step.close_short + long * step.close_long)
    if not np.isnan(left):
        sign, out = 1 if left > 0 else -1, step.close_long + step.close_short * at_once
        chain.scores[k, UNCOUNTED] -= sign * scale * there * step.close_in * (1 - there)
        chain.scores[k, MISCOUNTED] += sign * scale * long * out * (1 - long)
    return (
        now[0] + (row.pulled + scale * there) * step.close_in,
        now[1] + (row.pulled + scale * short) * step.close_short,
        now[2] + (row.pulled + scale * long) * step.close_long,
    )


@inlined
def _score_sell_out(
    chain: Chain, chances: Chances, row: Record, step: Record, k: int, short: float, long: float
) -> None:
    scores, step.sold_out = chain.scores[k], short + long
    if step.supply == np.inf:
        chain.sizes[k].stock_outs += short + long
        scores[SHORT] += short
        scores[SHORT_STEEPNESS] += short * step.log_count
        scores[MEMORY] += short * step.recent_slope / (np.ceil(step.units) + step.recent)
        scores[LONG] += long
        scores[LONG_STEEPNESS] += long * chances.logs[min(step.so_far, MOST_COUNTED)]
        scores[AGE] += long * row.log_age
        row.stock_outs += long
    elif step.units < step.supply:
        scores[PHANTOM + depth_class(step.supply - step.units)] += long


@inlined
def _score_opening(chain: Chain, chances: Chances, index: int, k: int, opening: _States) -> None:
    row, step, before = chain.rows[index], chain.steps[index, k], chain.steps[max(index - 1, 0), k]
    scores, (there, short, long) = chain.scores[k], opening
    if step.fresh:
        if step.supply > 0 and not (index > 0 and before.supply < np.inf):
            scores[PHANTOM_AT_FIRST + depth_class(step.supply)] += long - step.open_long * row.on_sale
    elif index == 0:
        scores[LATE] += short - step.open_short
        scores[ABSENT] += long - step.open_long
    elif step.supply == np.inf:
        there /= step.open_in + 1e-300
        back_short, back_long = (
            there * (before.close_short - step.open_short),
            there * (before.close_long - step.open_long),
        )
        scores[SHORT_RETURN] += back_short * row.short_slope - short * chances.values[SHORT_RETURN] * row.weeks
        scores[LONG_RETURN] += back_long * row.long_slope - long * chances.values[LONG_RETURN] * row.weeks


@inlined
def add_scores(chain: Chain, k: int, chances: Chances, sums: HazardEvidence) -> float:
    """Turn the scores of size `k` of a `chain` into those of the coefficients of the `chances`, and add them to `sums`.

    Returns the score of its style's own tightness.
    """
    scores, size, slot = chain.scores[k], chain.sizes[k], chain.scale_slot[k]
    # Far from the estimate, a squared score overstates the information, which is at most the number of events.
    events = 1 + size.stock_outs + max(-scores[LONG] - scores[SHORT], 0)
    weight = min(events / max(scores[LONG] ** 2 + scores[SHORT] ** 2, 1e-9), 1)
    by_age = chances.coefficients[AGE] * scores[AGE]
    scores[LONG_STEEPNESS] = chances.slopes[0] * (scores[LONG_STEEPNESS] - size.long_depth * scores[LONG] + by_age)
    scores[SHORT_STEEPNESS] = chances.slopes[1] * (scores[SHORT_STEEPNESS] - size.short_depth * scores[SHORT])
    scores[MEMORY] *= chances.values[SHORT_STEEPNESS] - 1
    scores[AGE] *= chances.values[LONG_STEEPNESS]
    scores[LONG] *= -chances.values[LONG_STEEPNESS]
    scores[SHORT] *= -chances.values[SHORT_STEEPNESS]
    own = chances.loadings[0] * scores[LONG]
    tightness = own + chances.loadings[1] * scores[SHORT] + chances.loadings[2] * scores[ABSENT]
    for kind in (LONG, SHORT, ABSENT):
        for at in range(1, TRAITS):
            scores[kind + at] = scores[kind] * chain.traits[k, at]
    sums.sizes[slot, 0] += tightness
    sums.sizes[slot, 1] += weight * tightness**2
    sums.sizes[slot, 3] += size.variance
    count = COEFFICIENTS if chances.phantoms else PHANTOM
    for i in range(count):
        sums.score[i] += scores[i]
        sums.crossed[slot, i] += weight * tightness * scores[i]
        weighted, information = weight * scores[i], sums.information[i]
        for j in range(np.uint64(i + 1)):
            information[j] += weighted * scores[j]
    return float(own)
