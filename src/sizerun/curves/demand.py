"""Each row's demand level, pooled over the rows that share its style, store or week.

    level = (style x store x series) x (week x age x style-week)

The interactions, the last factor in each bracket, are Gamma with mean 1 and a variance learned from the data.
A level that is free in each row would be wild where sales are thin.
"""

from typing import Any, NamedTuple

import numpy as np

from sizerun.curves.panel import Panel, Series
from sizerun.parallel import Floats, Ints, fan_out, kernel, offsets, owners

_VARIANCES = 0.02, 3.0  # the least and the most that an interaction may have
_FEWEST_ROWS = 5  # behind a factor; with fewer it would only echo their luck


class Levels(NamedTuple):
    """Series s expects a demand of `places[s] * times[origin[s] + period]` over its whole ladder."""

    places: Floats
    times: Floats
    origin: Ints


class _Bracket:
    """Crossed factors and their interaction, for a set of cells."""

    def __init__(self, guess: Floats, rows: Floats, *members: Ints) -> None:
        """Each of `members` gives one factor's level in each cell, and `rows` the cells' numbers of rows."""
        self.value, self.variance, self.free = guess, 0.3, rows >= _FEWEST_ROWS
        self._members = [np.zeros(len(guess), np.int64), *members]
        self._free = [np.ones(1, np.bool_), *(np.bincount(ids, rows, 1) >= _FEWEST_ROWS for ids in members)]
        self._factors = [np.ones(len(free)) for free in self._free]
        self._mean = np.full(len(guess), (guess.sum() + 1) / (len(guess) + 1))

    def refit(self, units: Floats, expected: Floats) -> None:
        exposure, variance = expected / self.value, self.variance * self.free
        for ids, factor, free in zip(self._members, self._factors, self._free, strict=True):
            weight = 1 / (1 + variance * self._mean * exposure)
            seen, due = (np.bincount(ids, weight * part, len(factor)) for part in (units, self._mean * exposure))
            change = np.where(free, (seen + 0.5) / (due + 0.5 * factor), 1)
            factor *= change
            self._mean *= change[ids]
        due = self._mean * exposure
        weight = self.free / (1 + variance * due) ** 2
        self.variance = _moment((weight * ((units - due) ** 2 - due)).sum(), (weight * due**2).sum())
        variance = self.variance * self.free
        self.value = self._mean * (1 + variance * units) / (1 + variance * due)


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
        weeks = np.zeros(len(age) + 1)  # the series that are in season, in each style-week
        for edge, change in ((series.first, 1), (series.stop, -1)):
            np.add.at(weeks, (self._rows.origin + edge)[series.tracked & (series.stop > series.first)], change)
        self._places = _Bracket(usual, self._rows.length, item, store)
        self._times = _Bracket(np.ones(len(age)), weeks.cumsum()[:-1], age + first[owners(start)], age)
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
        used = min(self._places.free.sum() / max(rows.length.sum(), 1), 0.5)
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
