"""Each row's demand level, pooled over the rows that share its style, store or week.

    level = (style x store x series) x (week x age x style-week)

The interactions, the last factor in each bracket, are Gamma with mean 1 and a variance learned from the data.
A level that is free in each row would be wild where sales are thin.
"""

from math import prod
from typing import Any, NamedTuple

import numpy as np

from sizerun.curves.part import Cells, Styles, sums_by
from sizerun.curves.study import Study
from sizerun.runtime.arrays import Floats, Ints, offsets, owners
from sizerun.runtime.kernels import fan_out, kernel
from sizerun.runtime.partitions import Parts, Span

_VARIANCES = 0.02, 3.0  # the least and the most that an interaction may have
_FEWEST_ROWS = 5  # behind a factor; with fewer it would only echo their luck


class Levels(NamedTuple):
    """Series s expects a demand of `places[s] * times[origin[s] + period]` over its whole ladder."""

    places: Floats
    times: Floats
    origin: Ints


class _Effects(NamedTuple):
    factors: tuple[Floats, ...]
    """The first has one level, which all cells share."""
    variance: float

    def mean(self, part: Styles) -> Floats:
        return np.asarray(
            prod(
                (one[ids] for one, ids in zip(self.factors[1:], part.cells.members, strict=True)),
                start=self.factors[0][0],
            )
        )

    def value(self, part: Styles) -> Floats:
        mean, variance = self.mean(part), self.variance * (part.cells.rows >= _FEWEST_ROWS)
        return np.asarray(mean * (1 + variance * part.seen) / (1 + variance * mean * part.exposure))


class Bracket:
    """Crossed factors and their interaction. The parts hold the `cells`, each with its `value`, the units `seen` there,
    and the `exposure`: the units that a value of 1 would lead one to expect."""

    def __init__(self, parts: Parts[Styles], *levels: int) -> None:
        """`levels` has each factor's number of levels."""
        guess, count, self.rows, self.free, *rows = parts.total(_count, levels)
        self._parts, self._scale = parts, (guess + 1) / (count + 1)
        self._free = [np.ones(1, np.bool_), *(one >= _FEWEST_ROWS for one in rows)]
        self.effects = _Effects((np.full(1, self._scale), *map(np.ones, levels)), 0.3)

    def refit(self) -> None:
        factors, variance = list(self.effects.factors), self.effects.variance
        for at, free in enumerate(self._free):
            seen, due = self._parts.total(_by_factor, _Effects(tuple(factors), variance), at)
            moved = factors[at] / (1 if at else self._scale)
            factors[at] = factors[at] * np.where(free, (seen + 0.5) / (due + 0.5 * moved), 1)
        moments = self._parts.total(_moments, _Effects(tuple(factors), variance))
        self.effects = _Effects(tuple(factors), _moment(*moments))


def _count(part: Styles, levels: tuple[int, ...]) -> tuple[Any, ...]:
    rows, members = part.cells
    by_level = (sums_by(ids, rows, count) for ids, count in zip(members, levels, strict=True))
    return part.value.sum(), len(rows), rows.sum(), (rows >= _FEWEST_ROWS).sum(), *by_level


def _by_factor(part: Styles, effects: _Effects, at: int) -> tuple[Any, ...]:
    due = effects.mean(part) * part.exposure
    weight = 1 / (1 + effects.variance * (part.cells.rows >= _FEWEST_ROWS) * due)
    sums = (weight * part.seen, weight * due)
    return tuple(
        sums_by(part.cells.members[at - 1], one, len(effects.factors[at])) if at else one.sum() for one in sums
    )


def _moments(part: Styles, effects: _Effects) -> tuple[float, float]:
    due, free = effects.mean(part) * part.exposure, part.cells.rows >= _FEWEST_ROWS
    weight = free / (1 + effects.variance * due) ** 2
    return (weight * ((part.seen - due) ** 2 - due)).sum(), (weight * due**2).sum()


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
    """The style-weeks are few, and stay here. The series are many, and stay in their parts."""

    def __init__(self, study: Study) -> None:
        first, length = (np.concatenate(one) for one in zip(*study.parts.map(_seasons), strict=True))
        start = offsets(length)
        age, self._parts = np.arange(start[-1]) - start[owners(start)], study.parts
        weeks = study.parts.total(_enrol, start[:-1] - first, len(age) + 1).cumsum()[:-1]
        self._weeks = Parts(
            Styles, [{"cells": Cells(weeks, (age + first[owners(start)], age)), "value": np.ones(len(age))}]
        )
        self._places = Bracket(study.parts, study.items, len(study.census.observed))
        self._times = Bracket(self._weeks, len(study.periods), len(study.periods))
        self.times, self.variance = np.ones(len(age)), 0.3
        """The value of each style-week, and the variance of each row's own luck."""

    def refit(self) -> None:
        """One step, once each part has `gathered` its rows."""
        self._places.refit()
        seen, due, (excess, scale, total) = self._parts.total(_by_week, self._places.effects, self.times, self.variance)
        self._weeks.give(seen=[seen], exposure=[due / self.times])
        self._times.refit()
        self.times = self._times.effects.value(self._weeks.only)
        # Fitting the interactions has used up about one row of each series.
        used = min(self._places.free / max(self._places.rows, 1), 0.5)
        self.variance = _moment(excess + used * total, scale * (1 - used))


def gather(part: Styles, times: Floats, variance: float) -> None:
    """Add up the part's `rows` by series."""
    part.seen, due, _ = _add_rows(part, Levels(part.value, times, part.origin), variance, by_place=True)
    part.exposure = due / part.value


def _seasons(part: Styles) -> tuple[Ints, Ints]:
    """The first period of each style in each colour, and the number of its periods."""
    series, item = part.series, part.item - part.first_item
    first, stop = np.full(item.max() + 1, len(part.panel.weights)), np.zeros(item.max() + 1, np.int64)
    np.minimum.at(first, item[series.tracked], series.first[series.tracked])
    np.maximum.at(stop, item[series.tracked], series.stop[series.tracked])
    return first, np.maximum(stop - first, 0)


def _enrol(part: Styles, origins: Ints, count: int) -> Span:
    """Returns the change, at each style-week, in the number of series that are in season."""
    series, panel = part.series, part.panel
    part.origin, part.cells = origins[part.item], Cells(panel.rows * series.tracked, (part.item, part.store))
    part.value = (np.add.reduceat(panel.sold, series.start[:-1]) - panel.untracked + 1) / (panel.rows + 1)
    live = series.tracked & (series.stop > series.first)
    edges = np.concatenate([(part.origin + edge)[live] for edge in (series.first, series.stop)])
    return sums_by(edges, np.repeat([1.0, -1.0], live.sum()), count)


def _by_week(part: Styles, effects: _Effects, times: Floats, variance: float) -> tuple[Span, Span, Floats]:
    part.value, series = effects.value(part), part.series
    live = series.tracked & (series.stop > series.first)
    first = (part.origin + series.first)[live].min(initial=len(times))
    own = times[first : (part.origin + series.stop)[live].max(initial=0)]
    seen, due, moments = _add_rows(part, Levels(part.value, own, part.origin - first), variance, by_place=False)
    return Span(first, seen, len(times)), Span(first, due, len(times)), moments


def _add_rows(part: Styles, levels: Levels, variance: float, *, by_place: bool) -> list[Floats]:
    rows = _Rows(part.cells.rows, part.panel.row_start, part.panel.period, levels.origin)
    sums = fan_out(_sums, rows.start, rows, levels, *part.rows, variance, by_place)
    return [np.sum(one, axis=0) for one in zip(*sums, strict=True)]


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
