"""What a model is worth on validation rows, and whether a gain is more than chance."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from sizerun.errors import InputError
from sizerun.runtime.arrays import Floats, Ints
from sizerun.weights.grouping import deal, numbered

Score = Callable[[Floats, Ints], ArrayLike]
"""From the predictions for some validation rows, and those rows: the metric, then any figures that must not fall.
In all of them, more is better."""

_BROKEN = 2  # standard errors. There may be many limits, and the final model must meet them all in full
_HALVES = 48
_FINE = 5  # what a limit costs when it is broken by a standard error, in standard errors of the metric


@dataclass(frozen=True)
class Trial:
    """One fit."""

    alpha: Floats
    predictions: Floats
    fold: int | None
    """The fold whose search chose it; None if it was chosen without a look at any label."""


@dataclass(frozen=True)
class Confirmation:
    """The winners beside uniform weights, on rows that their searches never saw."""

    before: float
    after: float
    error: float
    """The standard error of the gain."""
    within_limits: bool
    """As far as chance lets one tell."""

    @property
    def sureness(self) -> float:
        """The gain, in standard errors."""
        return (self.after - self.before) / (self.error + 1e-12)


class Judge:
    """Sets predictions beside those of uniform weights, on the validation `rows`."""

    def __init__(self, score: Score, slack: ArrayLike, uniform: Floats, rows: Ints) -> None:
        """
        Args:
            score: Gives the metric, and then the figures that are limited.
            slack: How far each limited figure may fall.
            uniform: The predictions of uniform weights, for all validation rows.
            rows: The rows that this judge looks at.
        """
        self.score = score
        self.slack = np.asarray(slack)
        self.uniform = uniform
        self.rows = rows
        self.before = self.figures(uniform[rows])
        if not np.isfinite(self.before[0]):
            where = "the validation rows" if len(rows) == len(uniform) else f"{len(rows):,} of the validation rows"
            raise InputError(
                f"The metric is {self.before[0]} on {where}, with uniform weights. It must be a number on any large "
                "part of them: look for a division by zero in a small group, or give more validation rows"
            )

    def on(self, rows: Ints) -> "Judge":
        """The same judge, on other validation `rows`."""
        return Judge(self.score, self.slack, self.uniform, rows)

    def figures(self, predictions: Floats) -> Floats:
        """The metric and then the limited figures, of some `predictions` for the judge's rows."""
        return np.atleast_1d(np.asarray(self.score(predictions, self.rows), float))

    def margins(self, predictions: Floats) -> Floats:
        """The gain, and then the room that is left under each limit. `predictions` are for the judge's rows."""
        margins = self.figures(predictions) - self.before
        margins[1:] += self.slack
        return margins

    def worth(self, predictions: Floats, noise: Floats) -> float:
        """The gain of some `predictions`, less fines for the limits that they break, in units of each figure's
        `noise`."""
        gain, *room = self.margins(predictions) / noise
        return float(gain + _FINE * np.fmin(room, 0).sum()) if np.isfinite(gain) else -np.inf

    def jackknife(self, units: Ints, random: np.random.Generator) -> list["Judge"]:
        """Judges that each have half of the rows, which `deal` picks at `random` by their `units`.

        A figure varies between halves as the whole does between samples. That holds for a least or a greatest too,
        where leaving out a few rows would miss the groups that are nearly worst.
        """
        own = numbered(units[self.rows])
        judges = []
        for _ in range(_HALVES):
            with suppress(ArithmeticError, ValueError):  # too few rows of some kind for this metric
                judges.append(self.on(self.rows[deal(own, 2, random) == 0]))
        return judges

    def noise(self, jackknife: list["Judge"]) -> Floats:
        """Each figure's standard error, by a `jackknife`. One that never varies is given a hundredth of its size."""
        error = _error([self.before, *(one.before for one in jackknife)])
        size = np.abs(np.nan_to_num(self.before))
        return np.where(np.isfinite(error) & (error > 1e-9 * size), error, 0.01 * np.where(size, size, 1))

    def weigh(self, predictions: Floats, jackknife: list["Judge"]) -> Confirmation:
        """The gain of some `predictions` for all validation rows, with its error by a `jackknife`."""
        margins = [one.margins(predictions[one.rows]) for one in (self, *jackknife)]
        errors = _error(margins)
        before = float(self.before[0])
        broken = (margins[0] < -_BROKEN * errors - 1e-12)[1:].any()
        return Confirmation(before, before + float(margins[0][0]), float(errors[0]), not broken)


def _error(figures: list[Floats]) -> Floats:
    """From the figures of the whole, and then those of its halves."""
    halves = np.reshape(figures[1:], (-1, len(figures[0])))
    squares = np.ma.masked_invalid((halves - figures[0]) ** 2)
    return np.asarray(np.sqrt(squares.mean(axis=0).filled(np.inf)))
