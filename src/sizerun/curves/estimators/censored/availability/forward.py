"""The chances of each size's states, from its past alone."""

import math

import numpy as np

from sizerun.curves.estimators.censored.availability.chain import Chain
from sizerun.curves.estimators.censored.availability.hazards import (
    AGE,
    LATE,
    LONG,
    LONG_STEEPNESS,
    MEMORY,
    MOST_COUNTED,
    PHANTOM,
    PHANTOM_AT_FIRST,
    SHORT,
    SHORT_STEEPNESS,
    Chances,
)
from sizerun.curves.estimators.censored.sellouts import chance_of_none, sell_out
from sizerun.runtime.arrays import Record
from sizerun.runtime.kernels import inlined

_EARLIER_UNITS = 3  # of a cell, which stand for all before its last
_REGULAR_SILENCE, _FEW = 4, 2  # a silence beside regular sales tells so many times as much, if over a few were due


@inlined
def filter_forward(chain: Chain, chances: Chances, rows: int, width: int) -> None:
    """Go through a `chain` of some `rows` and a `width`, by some `chances`.

    The steps come with the part of the period that each `lasted` in the round before. Each size's scores get what is
    expected of its units; the backward pass adds what happened.
    """
    for index in range(rows):
        row = chain.rows[index]
        for k in range(width):
            _open(chain, chances, index, k)
            step, size = chain.steps[index, k], chain.sizes[k]
            # Counted in shoppers, and given the other sizes, the row's luck is Gamma(a, b).
            mean, each = row.level * step.rate, 1 / size.lot
            a = row.shape + each * (row.units - step.units)
            b = row.shape + each * (row.level * row.exposure - mean * step.lasted)
            stays, short, long, step.weight = step.open_in, step.open_short, step.open_long, 0.0
            if step.units > 0:
                fit = each * size.fit * step.shift
                stays, step.used, step.lasted, step.curvature = sell_out(each * step.units, fit * mean, a, b)
                step.used, step.curvature = step.used / fit, step.curvature / fit  # as the curve reckons them
                used = mean * (a + each * step.units) / (b + fit * mean)
                if step.supply == np.inf:
                    if size.regular and step.units > mean / 2:
                        stays, step.used, step.lasted, step.curvature = 1.0, used, 1.0, used
                    short, long = _last_unit_odds(chain, chances, row, step, k)
                else:
                    short, long = 0.0, _phantom_odds(chain, chances, step, k)
                stays, long = (0.0, 1.0) if step.units == step.supply else (stays + 1e-300, long)
                step.weight, size.silence = used - step.used, 0
            elif step.supply > 0:
                # If it has been there through a long silence, it does not suit the style, and more silence is likely.
                fit = each * size.fit * step.shift / (1 + size.fit * size.fit_fall * size.silence)
                fit *= _REGULAR_SILENCE if size.regular and min(mean, row.units) > _FEW else 1
                stays *= max(chance_of_none(a, fit * mean / b), 1e-30)
                size.silence += mean * (1 - step.lasted)
                step.weight = mean * a / (b + each * mean)
            scale = 1 / (stays + short + long)
            step.close_in, step.close_short, step.close_long = stays * scale, short * scale, long * scale


@inlined
def depth_class(units: float) -> int:
    """Which of the `hazards.DEPTHS` some recorded `units` are."""
    return 0 if units <= 1 else 1 if units <= 2 else 2 if units <= 4 else 3


@inlined
def _phantom(chances: Chances, at: int) -> float:
    return float(chances.values[at] / (1 + chances.values[at]) * chances.phantoms)


@inlined
def _open(chain: Chain, chances: Chances, index: int, k: int) -> None:
    row, step, before = chain.rows[index], chain.steps[index, k], chain.steps[max(index - 1, 0), k]
    recorded = step.supply < np.inf
    step.fresh = recorded and (index == 0 or not 0 < step.supply <= before.supply - before.units < np.inf)
    if step.fresh:
        just_came = index > 0 and before.supply < np.inf
        step.open_short = step.supply <= 0
        step.open_long = (
            0 if just_came or step.supply <= 0 else _phantom(chances, PHANTOM_AT_FIRST + depth_class(step.supply))
        )
        step.open_in = 1 - step.open_short - step.open_long
    elif index == 0:
        late, absent = chances.values[LATE], chain.sizes[k].absent
        step.open_in = 1 / (1 + late + absent)
        step.open_short, step.open_long = late * step.open_in, absent * step.open_in
    else:
        step.open_short = before.close_short * (1 - row.short_return * (not recorded))
        step.open_long = before.close_long * (1 - row.long_return * (not recorded))
        step.open_in = before.close_in + (before.close_short - step.open_short) + (before.close_long - step.open_long)
    step.so_far = before.so_far * (index > 0) + int(np.ceil(step.units))
    step.recent = (before.recent + before.units) * row.forgetting
    step.recent_slope = before.recent_slope * row.forgetting + step.recent * row.weeks / chances.values[MEMORY]


@inlined
def _last_unit_odds(chain: Chain, chances: Chances, row: Record, step: Record, k: int) -> tuple[float, float]:
    """The odds that a cell's last unit began a short and a long stock-out."""
    size, scores, count = chain.sizes[k], chain.scores[k], int(np.ceil(step.units))
    earlier, short, long = min(count - 1, _EARLIER_UNITS), 0.0, 0.0
    for piece in range(earlier + 1):
        unit, units = (count if piece == earlier else piece + 1), 1.0
        if piece < earlier < count - 1:
            unit, units = 1 + (2 * piece + 1) * (count - 1) // (2 * earlier), (count - 1) / earlier
        step.log_count, total = math.log(unit + step.recent), min(step.so_far - count + unit, MOST_COUNTED)
        short = size.short * math.exp(min((chances.values[SHORT_STEEPNESS] - 1) * step.log_count, 200))
        long = size.long * chances.by_total[total] * row.by_age
        due_short, due_long = units * short / (1 + short + long), units * long / (1 + short + long)
        scores[SHORT] -= due_short
        scores[SHORT_STEEPNESS] -= due_short * step.log_count
        scores[MEMORY] -= due_short * step.recent_slope / (unit + step.recent)
        scores[LONG] -= due_long
        scores[LONG_STEEPNESS] -= due_long * chances.logs[total]
        scores[AGE] -= due_long * row.log_age
        row.due_outs += due_long
    return short, long


@inlined
def _phantom_odds(chain: Chain, chances: Chances, step: Record, k: int) -> float:
    """The odds that a recorded cell's last unit left only phantoms."""
    left = step.supply - step.units
    for passed in range(int(left == 0), min(int(np.ceil(step.units)), 5)):
        at = PHANTOM + depth_class(left + passed)
        chain.scores[k, at] -= _phantom(chances, at) * (max(step.units - 4, 1) if passed == 4 else 1)
    return float(chances.values[PHANTOM + depth_class(left)] * chances.phantoms)
