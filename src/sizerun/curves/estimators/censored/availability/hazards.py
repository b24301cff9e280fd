"""The chances that a size runs out and comes back, and that a record is wrong. They are learned from the data.

A size runs out only by selling, and in two ways. Its buy may be gone, for long: the odds that the n-th unit since the
launch is the last are (n / depth)^steepness / n. Or the shelf may be empty until the next delivery: the same, where n
counts earlier units less as they grow older. The log of each depth is linear in the size's traits, less a tightness of
its own, since a buy on a wrong curve is short of some sizes. Where a warehouse runs dry, it also falls with the age.
"""

from typing import NamedTuple

import numpy as np

from sizerun.curves.estimators.censored.availability.shifts import SUMS
from sizerun.runtime.arrays import Floats, Ints
from sizerun.runtime.kernels import kernel

TRAITS = 5
"""Of a size on a shelf: 1, and the logs of its usual volume, its style's popularity, its share of the sales, and how
many times as long as a season its style lives."""
DEPTHS = 4
"""A record shows 1, 2, 3 or 4, or more units."""

# Where each coefficient, or each run of them, stands.
LONG, SHORT, ABSENT = 0, TRAITS, 2 * TRAITS
LONG_STEEPNESS, SHORT_STEEPNESS, AGE, MEMORY, LATE, SHORT_RETURN, LONG_RETURN, END, END_BROKEN = range(15, 24)
UNCOUNTED, MISCOUNTED, PHANTOM, PHANTOM_AT_FIRST = 24, 25, 26, 26 + DEPTHS
COEFFICIENTS = 26 + 2 * DEPTHS

# The prior mean and standard deviation of each, and its longest step. What goes by time has a log rate for a week.
_MEAN, _SPREAD, _LONGEST_STEP = np.array(
    [
        # The log depths of the buy and of the shelf, over those that would be ample.
        *((0, 1.2, 0.6), (0, 0.3, 0.3), (0, 0.3, 0.3), (0, 0.3, 0.3), (1, 0.5, 0.5)),
        *((0, 0.7, 0.4), (0, 0.3, 0.2), (0, 0.3, 0.2), (0, 0.3, 0.2), (0, 0.3, 0.2)),
        *((-4, 1.5, 1), (-1, 0.7, 1), (0, 0.7, 1), (0, 0.7, 1), (0, 0.3, 1)),  # the log odds that a size never came
        (-1.8, 0.8, 1),  # the steepnesses, as log odds within their bounds
        (-1, 0.8, 1),
        (0, 0.3, 0.3),  # the fall of the log depth of the buy with the log of the age
        (0, 1, 0.6),  # the log of the weeks for which a shelf remembers a sale
        (-4.5, 1, 1),  # the size comes a little late
        (0, 0.7, 0.7),  # a short stock-out ends
        (-4, 1, 1),  # a long one does
        (-5, 1.5, 1),  # the shelf ends, as log odds
        (1, 1.5, 1),  # and the more so, the more of its sizes are out
        (-4, 1, 1),  # the last count shows none, though the size is there
        (-3.5, 1, 1),  # or some, though it is out
        *[(-4, 1.5, 1), (-4.5, 1.5, 1), (-5.5, 1.5, 1), (-7, 1.5, 1)] * 2,  # the recorded units left are phantoms
    ]
).T

# Stock-outs that end about as fast as a size sells, and begin at any unit alike, look exactly like a lower demand and
# none. So a short one must begin steeply, and a long one must last some weeks.
_FASTEST_LONG_RETURN = np.log(0.3)
_STEEPNESS = np.array([[0.5, 2.5], [12, 12]])
_TIGHTNESS, _STYLE_TIGHTNESS = 0.15, 0.15  # standard deviations
_LONGEST_TIGHTNESS_STEP = 0.3
_FEWEST_SEASONS, _SEASON = 5, 26  # on all its shelves, that a style's own tightness is learned from; and their weeks
_STYLE_DAMPING = 0.3
_DAMPING, _MOMENTUM = 0.6, 0.6  # the curves and the demand levels answer each step a round later
_NEAR, _PRIOR_STOCK_OUTS = 6, 3  # periods; and stock-outs at the usual rate, that a period's own are weighed against
MOST_COUNTED = 1_023
"""Beyond so many units, the chance that the next is the last stays the same."""


class Hazards(NamedTuple):
    """The current estimates."""

    coefficients: Floats
    tightness: Floats
    known: Floats
    """For each slot of the groups' scales. `known` is the information about its share, as a part of what stock records
    would give."""
    step: Floats
    """That which led to the coefficients."""
    by_period: Floats
    """Each period's factor in the odds of a long stock-out. A late ship empties many shelves at once."""
    shifts: Floats
    """(periods, sizes' codes): see `shifts.py`."""


class Chances(NamedTuple):
    """`Hazards.coefficients`, ready for use."""

    coefficients: Floats
    values: Floats
    """Each as odds, a rate or a steepness."""
    slopes: Floats
    """The derivatives of the two steepnesses by their coefficients."""
    loadings: Floats
    """What a tightness adds to the log depths of the buy and the shelf, and to the log odds of absence."""
    logs: Floats
    by_total: Floats
    """For each number of units: its log, and its factor in the odds of a long stock-out."""
    phantoms: bool
    """Whether recorded units may not be there."""


class HazardEvidence(NamedTuple):
    """What the rows say against the current `Hazards`."""

    score: Floats
    information: Floats
    """Of the coefficients. The information is the lower triangle of the sum of the slots' scores' outer products."""
    crossed: Floats
    """(slots of the scales, coefficients): the information between the tightness and each coefficient."""
    sizes: Floats
    """(slots of the scales, 5): the score and the information of the tightness; the information about the share had
    the stock been recorded, and the part of that which is missing; and the demand that found the size out."""
    periods: Floats
    """(2, periods): the long stock-outs that began, and those that were due to."""
    shifts: Floats
    """(periods, sizes' codes, `shifts.SUMS`)."""

    @property
    def missed(self) -> Floats:
        """For each slot of the scales, the demand that found it out."""
        return self.sizes[:, -1]


@kernel
def no_evidence(hazards: Hazards) -> HazardEvidence:
    """That of no rows against some `hazards`."""
    count, slots, (periods, sizes) = COEFFICIENTS, len(hazards.tightness), hazards.shifts.shape
    return HazardEvidence(
        np.zeros(count),
        np.zeros((count, count)),
        np.zeros((slots, count)),
        np.zeros((slots, 5)),
        np.zeros((2, periods)),
        np.zeros((periods, sizes, SUMS)),
    )


def first_hazards(slots: int, periods: int, sizes: int) -> Hazards:
    """The prior, for scales with some number of `slots`, and some numbers of `periods` and `sizes`."""
    by_period, shifts = np.ones(periods), np.ones((periods, sizes))
    return Hazards(_MEAN.copy(), np.zeros(slots), np.ones(slots), np.zeros(COEFFICIENTS), by_period, shifts)


def make_chances(coefficients: Floats, phantoms: bool) -> Chances:
    """Some `coefficients` as `Chances`, with or without `phantoms`."""
    values, steep, (least, most) = np.exp(coefficients), [LONG_STEEPNESS, SHORT_STEEPNESS], _STEEPNESS
    part = values[steep] / (1 + values[steep])
    values[steep] = least + (most - least) * part
    # However gently a buy runs out, it may do so far more often in one size than in another.
    loadings = np.array([-1 - 3 / values[LONG_STEEPNESS], -0.5, 5])
    logs = np.log(np.arange(MOST_COUNTED + 1).clip(1))
    by_total = np.exp((values[LONG_STEEPNESS] - 1) * logs)
    return Chances(coefficients, values, (most - least) * part * (1 - part), loadings, logs, by_total, phantoms)


def step_hazards(hazards: Hazards, evidence: HazardEvidence, pace: float) -> tuple[Hazards, float]:
    """One Newton step from some `hazards` on their `evidence`, at a `pace`; and its length in standard errors."""
    score, information, complete, missing, _ = evidence.sizes.T
    score, information = score - hazards.tightness / _TIGHTNESS**2, information + _TIGHTNESS**-2
    # Each tightness bears on the coefficients and on no other tightness, so those are eliminated first.
    slopes = evidence.crossed / information[:, None]
    matrix = (
        evidence.information + np.tril(evidence.information, -1).T + np.diag(_SPREAD**-2) - evidence.crossed.T @ slopes
    )
    pull = evidence.score - (hazards.coefficients - _MEAN) / _SPREAD**2 - slopes.T @ score
    step, restraint = np.linalg.solve(matrix, pull), np.zeros(COEFFICIENTS)
    length = float(np.sqrt(step @ pull))
    room = _LONGEST_STEP.copy()
    room[LONG_RETURN] = np.clip(_FASTEST_LONG_RETURN - hazards.coefficients[LONG_RETURN], 0.01, room[LONG_RETURN])
    while (far := (step > room) | (step < -_LONGEST_STEP)).any():
        restraint = np.where(far, 2 * restraint + _SPREAD**-2, restraint)
        step = np.linalg.solve(matrix + np.diag(restraint), pull)
    step = pace * (_DAMPING * step + _MOMENTUM * hazards.step * (hazards.step @ pull > 0))
    step[LONG_RETURN] = min(step[LONG_RETURN], _FASTEST_LONG_RETURN - hazards.coefficients[LONG_RETURN])
    tightness = hazards.tightness + pace * _DAMPING * _within_reach(score / information) - _within_reach(slopes @ step)
    usual = missing.sum() / max(complete.sum(), 1e-9)
    known = np.clip(1 - (missing + 50 * usual) / (complete + 50), 0.1, 1)
    by_period = _period_factors(hazards.by_period, *evidence.periods)
    return Hazards(hazards.coefficients + step, tightness, known, step, by_period, hazards.shifts), length


def _period_factors(before: Floats, began: Floats, due: Floats) -> Floats:
    """The stock-outs that began in and near each period, over its part of all, both with a few added."""
    due = due / before
    near = np.exp(-np.abs(np.arange(-_NEAR, _NEAR + 1)))
    began, due = (np.convolve(one, near)[_NEAR:-_NEAR] for one in (began, due * began.sum() / max(due.sum(), 1e-9)))
    return np.asarray((_PRIOR_STOCK_OUTS + began) / (_PRIOR_STOCK_OUTS + due))


def step_style_tightness(tightness: Floats, scores: Floats, weeks: Floats, run_slot: Ints, pace: float) -> Floats:
    """One step, at a `pace`, in the `tightness` of each size of each style.

    Each slot has its `scores`, the `weeks` for which it was watched, and its `run_slot`.
    """
    of_slots = scores, scores**2, np.maximum(weeks / _SEASON, 1)
    score, information, seasons = (np.bincount(run_slot, one, len(tightness)) for one in of_slots)
    step = (score - tightness / _STYLE_TIGHTNESS**2) / (information + _STYLE_TIGHTNESS**-2)
    return np.asarray((tightness + pace * _STYLE_DAMPING * _within_reach(step)) * (seasons >= _FEWEST_SEASONS))


def _within_reach(step: Floats) -> Floats:
    return np.asarray(np.clip(step, -_LONGEST_TIGHTNESS_STEP, _LONGEST_TIGHTNESS_STEP))
