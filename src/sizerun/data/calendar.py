"""Time as day numbers: days since 1970, or seven times a bare week number."""

from datetime import date, timedelta
from typing import Literal

import numpy as np

from sizerun.runtime.arrays import Ints

Calendar = Literal["dates", "week numbers"]
EPOCH = date(1970, 1, 1)
NO_DAY, LAST_DAY = -1, 2**17
"""Every day number lies between these."""


def day_name(day: int, calendar: Calendar | None) -> str:
    """A `day` number as a date, or as a week if that is all the `calendar` knows."""
    return (EPOCH + timedelta(int(day))).isoformat() if calendar == "dates" else f"week {day // 7}"


def first_of_latest(days: Ints, count: int) -> int:
    """The first of the latest `count` of some `days`. A day is never cut in two, and the very first is never taken."""
    return max(int(np.sort(days)[-max(count, 1)]), int(days.min()) + 1)
