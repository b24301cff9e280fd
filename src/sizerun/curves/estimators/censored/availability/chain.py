"""Each size of a series as a hidden Markov chain: in stock, out for a short while, or out for long.

A sale shows that the size was there. A silence is evidence that it was not, by as much as the row's other sizes, and
the style's other stores, say that it would have sold. A record, where there is one, is taken at its word, except that
the last few units may be phantoms. This file has what the passes over one series write down.
"""

from typing import NamedTuple

import numpy as np

from sizerun.curves.estimators.censored.availability.hazards import COEFFICIENTS, TRAITS
from sizerun.runtime.arrays import Floats, Ints, Records
from sizerun.runtime.kernels import kernel


def _floats(*names: str) -> list[tuple[str, str]]:
    return [(name, "f8") for name in names]


STEP = np.dtype(
    [
        *_floats("units", "supply", "rate", "shift"),
        ("so_far", "i8"),  # the units since the season began
        *_floats("recent", "recent_slope"),  # the earlier ones that count, and their derivative by the log memory
        ("log_count", "f8"),  # the log of those and its own
        ("fresh", "i8"),  # whether a record has settled its state, whatever went before
        *_floats("open_in", "open_short", "open_long"),  # the chances of the states as it opens, from the past alone
        *_floats("close_in", "close_short", "close_long"),  # and as it closes
        *_floats("used", "lasted", "curvature"),  # those of `sell_out`, had it sold out
        ("weight", "f8"),  # the further demand that it used if it closed in stock
        *_floats("stocked", "sold_out"),  # the chances that it opened in stock, and sold out, from all the rows
    ]
)
"""One cell."""

ROW = np.dtype(
    [
        *_floats("level", "shape", "units", "exposure"),  # as in `evidence`, the last from the round before
        ("weeks", "f8"),  # since the row before
        *_floats("fading", "forgetting"),  # what is left after those of the drift, and of the recent units
        *_floats("short_return", "long_return"),  # the chances that a stock-out ends within them
        *_floats("short_slope", "long_slope"),  # the derivatives of their logs by the log rates
        *_floats("log_age", "by_age"),  # and the factor of its age and period in the odds of a long stock-out
        *_floats("units_before", "due_before"),  # what the earlier rows say of its drift
        *_floats("broken", "end"),  # the part of its sizes that close out, and the chance that the shelf then ends
        *_floats("ends", "pulled"),  # from all the rows: that it is the last on sale, with its stock left or taken
        ("on_sale", "f8"),
        *_floats("stock_outs", "due_outs"),  # the long stock-outs that began in it, and those that were due to
    ]
)

SIZE = np.dtype(
    [
        *_floats("long_depth", "short_depth"),  # as logs
        *_floats("long", "short", "absent"),  # the odds of each stock-out at its first unit, and of never coming
        ("fit", "f8"),  # how much better it sells here than its curve says
        ("fit_fall", "f8"),  # what a unit that was due, and did not sell, adds to the inverse of that
        ("silence", "f8"),  # the units that were due since its last sale, and that the fit leaves out
        ("lot", "f8"),  # the units that a shopper takes
        ("regular", "i8"),  # whether its sales are, so that only a period that sold under half was cut short
        ("left", "f8"),  # the count at the very end, or NaN
        *_floats("stock_outs", "variance"),  # how many it had, and the variance of the demand that it used
    ]
)


class Chain(NamedTuple):
    """The series at hand, in one season."""

    steps: Records
    """(rows, sizes)."""
    rows: Records
    sizes: Records
    scale_slot: Ints
    traits: Floats
    scores: Floats
    """For each size: its slot among the scales', its traits, and its score for each coefficient."""


@kernel
def make_chain(rows: int, sizes: int) -> Chain:
    """Room for so many `rows` and `sizes`."""
    steps, traits, scores = np.zeros((rows, sizes), STEP), np.ones((sizes, TRAITS)), np.zeros((sizes, COEFFICIENTS))
    return Chain(steps, np.zeros(rows, ROW), np.zeros(sizes, SIZE), np.zeros(sizes, np.int64), traits, scores)
