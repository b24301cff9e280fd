"""Time as day numbers: days since 1970, or seven times a bare week number."""

from datetime import date, timedelta
from typing import Literal

import numpy as np

from sizerun.runtime.arrays import Ints

Calendar = Literal["dates", "week numbers"]
EPOCH = date(1970, 1, 1)
NO_DAY, LAST_DAY = -1, 2**17
"""Every day number lies between these."""
REACH = 92
"""The days before or after the sales within which a stock count can still matter."""


def day_name(day: int, calendar: Calendar | None) -> str:
    """A `day` number as a date, or as a week if that is all the `calendar` knows."""
    return (EPOCH + timedelta(int(day))).isoformat() if calendar == "dates" else f"week {day // 7}"


def first_of_latest(days: Ints, count: int) -> int:
    """The first of the latest `count` of some `days`. A day is never cut in two, and the very first is never taken."""
    return max(int(np.sort(days)[-max(count, 1)]), int(days.min()) + 1)


def usual_step(days: Ints) -> float:
    """The usual number of days from one of some `days` to the next; 1 if they keep to no weekly or monthly beat."""
    gaps = np.diff(days)
    if not len(gaps):
        return 7
    if np.mean(gaps % 7 == 0) >= 0.75 and gaps.min() >= 3:
        return float(np.quantile(gaps[gaps % 7 == 0], 0.25, method="lower"))
    return 31 * round(float(gaps.min()) / 30.4) if gaps.min() >= 28 else 1


def regular_edges(days: Ints, step: float, low: int, high: int) -> Ints:
    """Edges on all of `days`, and about `step` apart from before `low` to after `high`."""
    before, after = max(np.ceil((days[0] - low) / step), 0), max((high - days[-1]) // step + 1, 0)
    fixed = np.unique([days[0] - before * step, *days, days[-1] + after * step])
    at = np.cumsum([0, *np.maximum(np.round(np.diff(fixed) / step), 1)])
    return np.asarray(np.round(np.interp(np.arange(at[-1] + 1), at, fixed)).astype(np.int64))


def period_edges(days: Ints) -> Ints:
    """The first day of every day, week or month that some `days` span on their own beat, and the day after the last."""
    return regular_edges(days, usual_step(days), days[0], days[-1])
