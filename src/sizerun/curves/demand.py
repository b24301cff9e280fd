"""Each row's demand level, pooled over the rows that share its style, store or week.

    level = (style x store x series) x (week x age x style-week)

The interactions, the last factor in each bracket, are Gamma with mean 1 and a variance learned from the data.
A level that is free in each row would be wild where sales are thin.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from sizerun.curves.panel import Panel, Series
from sizerun.parallel import Floats, Ints, fan_out, kernel, offsets, owners

_VARIANCES = 0.02, 3.0  # the least and the most that an interaction may have


class Levels(NamedTuple):
    """Series s expects a demand of `places[s] * times[origin[s] + period]` over its whole ladder."""

    places: Floats
    times: Floats
    origin: Ints


@dataclass
class _Bracket:
    """Crossed factors and their interaction, for a set of cells."""

    members: list[Ints]
    factors: list[Floats]
    value: Floats
    variance: float = 0.3

    @classmethod
    def of(cls, guess: Floats, *members: Ints) -> "_Bracket":
        overall = np.full(1, guess.sum() / max(len(guess), 1))
        factors = [np.ones(ids.max(initial=0) + 1) for ids in members]
        return cls([np.zeros(len(guess), np.int64), *members], [overall, *factors], guess)

    def refit(self, units: Floats, expected: Floats) -> None:
        exposure = expected / self.value
        mean = np.prod([factor[ids] for ids, factor in zip(self.members, self.factors, strict=True)], axis=0)
        for ids, factor in zip(self.members, self.factors, strict=True):
            weight = 1 / (1 + self.variance * mean * exposure)
            seen, due = (np.bincount(ids, weight * part, len(factor)) for part in (units, mean * exposure))
            change = (seen + 0.5) / (due + 0.5 * factor)
            factor *= change
            mean *= change[ids]
        due = mean * exposure
        weight = 1 / (1 + self.variance * due) ** 2
        self.variance = _moment((weight * ((units - due) ** 2 - due)).sum(), (weight * due**2).sum())
        self.value = mean * (1 + self.variance * units) / (1 + self.variance * due)


def _moment(excess: float, scale: float) -> float:
    """A variance by the method of moments, drawn towards 0.3 where there is little to go on."""
    return float(np.clip((excess + 0.3 * 20) / (scale + 20), *_VARIANCES))


class _Rows(NamedTuple):
    """Series s has `length[s]` rows from `start[s]`. Their style-weeks are `origin[s] + period`."""

    length: Ints
    start: Ints
    period: Ints
    origin: Ints


class Demand:
    def __init__(self, series: Series, panel: Panel, item: Ints, store: Ints) -> None:
        """`item` is each series' style and colour."""
        first, stop = np.full(item.max() + 1, len(panel.weights)), np.zeros(item.max() + 1, np.int64)
        np.minimum.at(first, item[series.tracked], series.first[series.tracked])
        np.maximum.at(stop, item[series.tracked], series.stop[series.tracked])
        start = offsets(np.maximum(stop - first, 0))
        age = np.arange(start[-1]) - start[owners(start)]
        usual = (np.add.reduceat(panel.sold, series.start[:-1]) - panel.untracked + 1) / (panel.rows + 1)
        self._rows = _Rows(panel.rows * series.tracked, panel.row_start, panel.period, (start[:-1] - first)[item])
        self._places = _Bracket.of(usual, item, store)
        self._times = _Bracket.of(np.ones(len(age)), age + first[owners(start)], age)
        self.variance = 0.3
        """Of each row's own luck."""

    @property
    def levels(self) -> Levels:
        return Levels(self._places.value, self._times.value, self._rows.origin)

    def refit(self, units: Floats, exposure: Floats) -> None:
        """One step, given each row's units and the share of its demand that could be met."""
        rows = self._rows
        for bracket in (self._places, self._times):
            arguments = rows, self.levels, units, exposure, self.variance, bracket is self._places
            seen, due, moments = (
                np.sum(parts, axis=0) for parts in zip(*fan_out(_sums, rows.start, *arguments), strict=True)
            )
            bracket.refit(seen, due)
        # Fitting the interactions has used up about one row of each series.
        excess, scale, total = moments
        used = min(np.count_nonzero(rows.length) / max(rows.length.sum(), 1), 0.5)
        self.variance = _moment(excess + used * total, scale * (1 - used))


@kernel
def _sums(
    first: int, stop: int, rows: _Rows, levels: Levels, units: Floats, exposure: Floats, variance: float, by_place: bool
) -> tuple[Any, Any, Any]:
    """Units and expected units by series or by style-week, each row weighted as its luck allows."""
    cells = len(levels.places) if by_place else len(levels.times)
    seen, expected, moments = np.zeros(cells), np.zeros(cells), np.zeros(3)
    excess = scale = total = 0.0
    for one in range(first, stop):
        for row in range(rows.start[one], rows.start[one] + rows.length[one]):
            if rows.period[row] >= 0:
                time = rows.origin[one] + rows.period[row]
                due = levels.places[one] * levels.times[time] * exposure[row]
                weight = 1 / (1 + variance * due)
                seen[one if by_place else time] += weight * units[row]
                expected[one if by_place else time] += weight * due
                excess += weight**2 * ((units[row] - due) ** 2 - due)
                scale += (weight * due) ** 2
                total += weight**2 * due
    moments[0], moments[1], moments[2] = excess, scale, total
    return seen, expected, moments
