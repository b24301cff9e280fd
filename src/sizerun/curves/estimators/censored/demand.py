"""Each row's demand level, pooled over the rows that share its style, store or week.

    level = (style x store x series) x (week x age x style-week)

The interactions, the last factor in each bracket, are Gamma with mean 1 and a variance learned from the data.
A level that is free in each row would be wild where sales are thin.
"""

from dataclasses import dataclass, replace
from math import prod
from typing import Any, NamedTuple

import numpy as np

from sizerun.curves.panel.layout import Panel
from sizerun.curves.panel.study import LaidOut, Study
from sizerun.runtime.arrays import Flags, Floats, Ints, offsets, owners
from sizerun.runtime.kernels import fan_out, inlined, kernel
from sizerun.runtime.partitions import Partitions, Span

_VARIANCES = 0.02, 3.0  # the least and the most that an interaction may have
_USUAL_VARIANCE = 0.3
_FEWEST_ROWS = 5  # behind a factor; with fewer it would only echo their luck


class DemandLevels(NamedTuple):
    """Series s expects a demand of `series[s] * weeks[origin[s] + period]` over its whole scale."""

    series: Floats
    weeks: Floats
    origin: Ints


class RowSales(NamedTuple):
    """For each row of a panel: the units that were evidence, and the share of its demand that could be met."""

    units: Floats
    exposure: Floats
    unsure: Floats
    """The variance of the demand that could be met, where that is inferred."""


class Observed(NamedTuple):
    """For each member of a bracket: the units seen, and those that a value of 1 would lead one to expect."""

    units: Floats
    exposure: Floats


class Members(NamedTuple):
    """The series, or the style-weeks, that a bracket has a value for."""

    rows: Floats
    """The number of rows behind each."""
    factors: tuple[Ints, ...]
    """Each one's level of each factor."""


class Bracket(NamedTuple):
    """Crossed factors, and the variance of their interaction."""

    factors: tuple[Floats, ...]
    """The first has one level, which all members share."""
    variance: float
    free: tuple[Any, ...]
    """Whether each level of each factor has rows enough to move."""
    scale: float

    def mean(self, members: Members) -> Floats:
        own = (factor[ids] for factor, ids in zip(self.factors[1:], members.factors, strict=True))
        return np.asarray(prod(own, start=self.factors[0][0]))

    def values(self, members: Members, observed: Observed) -> Floats:
        mean, variance = self.mean(members), self.variance * (members.rows >= _FEWEST_ROWS)
        return np.asarray(mean * (1 + variance * observed.units) / (1 + variance * mean * observed.exposure))


@dataclass(frozen=True)
class DemandModel:
    """The style-weeks are few, and stay in memory. The series are many, and stay in their partitions."""

    partitions: Partitions[LaidOut]
    members: Partitions[Members]
    origins: Ints
    """For each style in a colour: the index of its style-week in period 0, were there one."""
    values: Partitions[Floats]
    """Of each series."""
    by_series: Bracket
    style_weeks: Members
    weeks: Floats
    """The value of each style-week."""
    by_week: Bracket
    variance: float
    """Of each row's own luck."""
    spent: float
    """The part of the rows that fitting the series' values uses up: about one row of each."""

    @classmethod
    def first_guess(cls, study: Study) -> "DemandModel":
        """Each series of a `study` at its mean sales, in every week alike."""
        partitions, periods = study.partitions, len(study.facts.periods)
        first, length = (np.concatenate(one) for one in zip(*partitions.map(_seasons), strict=True))
        start = offsets(length)
        origins, age = start[:-1] - first, np.arange(start[-1]) - start[owners(start)]
        members, (changes, rows, free) = partitions.keep(_enrol, origins, len(age) + 1)
        values, (total, count) = partitions.keep(_mean_sales)
        by_series = _open_bracket(members, (total + 1) / (count + 1), study.facts.items, len(study.facts.store_units))
        style_weeks = Members(changes.cumsum()[:-1], (age + first[owners(start)], age))
        by_week = _open_bracket(Partitions([style_weeks]), 1.0, periods, periods)
        spent = min(free / max(rows, 1), 0.5)
        return cls(
            partitions,
            members,
            origins,
            values,
            by_series,
            style_weeks,
            np.ones(len(age)),
            by_week,
            _USUAL_VARIANCE,
            spent,
        )

    def refitted(self, rows: Partitions[RowSales], observed: Partitions[Observed]) -> "DemandModel":
        """One step on, given the sales of the `rows` and their sums by series (`observed`)."""
        by_series = _refit(self.by_series, self.members, observed)
        values, (units, due, (excess, scale, total)) = self.partitions.keep(
            _sum_by_week, self.members, rows, observed, by_series, self.origins, self.weeks, self.variance
        )
        weekly = Observed(units, due / self.weeks)
        by_week = _refit(self.by_week, Partitions([self.style_weeks]), Partitions([weekly]))
        return replace(
            self,
            values=values,
            by_series=by_series,
            weeks=by_week.values(self.style_weeks, weekly),
            by_week=by_week,
            variance=_moment(excess + self.spent * total, scale * (1 - self.spent)),
        )


def sum_by_series(part: LaidOut, rows: RowSales, levels: DemandLevels, variance: float) -> Observed:
    """The `rows` of a `part`, added up by series at the present `levels` and `variance` of a row's luck."""
    units, due, _ = _add_rows(part, rows, levels, variance, by_series=True)
    return Observed(units, due / levels.series)


def _open_bracket(members: Partitions[Members], scale: float, *levels: int) -> Bracket:
    """`levels` has each factor's number of levels."""
    free = (rows >= _FEWEST_ROWS for rows in members.total(_rows_by_level, levels))
    return Bracket((np.full(1, scale), *map(np.ones, levels)), _USUAL_VARIANCE, (True, *free), scale)


def _rows_by_level(members: Members, levels: tuple[int, ...]) -> tuple[Span, ...]:
    return tuple(Span.of_sums(ids, members.rows, count) for ids, count in zip(members.factors, levels, strict=True))


def _refit(bracket: Bracket, members: Partitions[Members], observed: Partitions[Observed]) -> Bracket:
    """Each factor in turn, and then the variance."""
    for at, free in enumerate(bracket.free):
        units, due = members.total(_sum_by_level, observed, bracket, at)
        factors = list(bracket.factors)
        moved = factors[at] / (1 if at else bracket.scale)
        factors[at] = factors[at] * np.where(free, (units + 0.5) / (due + 0.5 * moved), 1)
        bracket = bracket._replace(factors=tuple(factors))
    return bracket._replace(variance=_moment(*members.total(_moments, observed, bracket)))


def _sum_by_level(members: Members, observed: Observed, bracket: Bracket, at: int) -> tuple[Any, ...]:
    due = bracket.mean(members) * observed.exposure
    weight = 1 / (1 + bracket.variance * (members.rows >= _FEWEST_ROWS) * due)
    weighted = (weight * observed.units, weight * due)
    if at == 0:
        return tuple(one.sum() for one in weighted)
    return tuple(Span.of_sums(members.factors[at - 1], one, len(bracket.factors[at])) for one in weighted)


def _moments(members: Members, observed: Observed, bracket: Bracket) -> tuple[float, float]:
    due = bracket.mean(members) * observed.exposure
    weight = (members.rows >= _FEWEST_ROWS) / (1 + bracket.variance * due) ** 2
    return (weight * ((observed.units - due) ** 2 - due)).sum(), (weight * due**2).sum()


def _moment(excess: float, scale: float) -> float:
    """A variance by the method of moments, drawn towards the usual one where there is little to go on."""
    return float(np.clip((excess + _USUAL_VARIANCE * 20) / (scale + 20), *_VARIANCES))


def _seasons(part: LaidOut) -> tuple[Ints, Ints]:
    """The first period of each style in each colour, and the number of its periods."""
    series, item, live = part.series, part.item - part.item.min(), part.series.stop > part.series.first
    first, stop = np.full(item.max() + 1, len(part.panel.weights)), np.zeros(item.max() + 1, np.int64)
    np.minimum.at(first, item[live], series.first[live])
    np.maximum.at(stop, item[live], series.stop[live])
    return first, np.maximum(stop - first, 0)


def _enrol(part: LaidOut, origins: Ints, count: int) -> tuple[Members, tuple[Span, int, int]]:
    """Also returns the change, at each style-week, in the number of series that are in season; the number of rows;
    and the number of series that have enough of those for a value of their own."""
    series, rows = part.series, _periods(part)
    live = series.stop > series.first
    edges = np.concatenate([(origins[part.item] + edge)[live] for edge in (series.first, series.stop)])
    changes = Span.of_sums(edges, np.repeat([1.0, -1.0], live.sum()), count)
    return Members(rows, (part.item, part.store)), (changes, rows.sum(), (rows >= _FEWEST_ROWS).sum())


def _periods(part: LaidOut) -> Ints:
    """The number of periods that each series' rows stand for."""
    before, first = offsets(part.panel.span), part.panel.row_start[:-1]
    return np.asarray(before[first + part.panel.rows] - before[first])


def _mean_sales(part: LaidOut) -> tuple[Floats, tuple[float, int]]:
    panel = part.panel
    units, periods = np.add.reduceat(panel.sold, part.series.start[:-1]), _periods(part)
    values = (units + 1) / (periods + 1)
    return values, (values.sum(), len(values))


def _sum_by_week(
    part: LaidOut,
    members: Members,
    rows: RowSales,
    observed: Observed,
    bracket: Bracket,
    origins: Ints,
    weeks: Floats,
    variance: float,
) -> tuple[Floats, tuple[Span, Span, Floats]]:
    """It keeps the series' new values."""
    values, series, origin = bracket.values(members, observed), part.series, origins[part.item]
    live = series.stop > series.first
    first = (origin + series.first)[live].min(initial=len(weeks))
    own = weeks[first : (origin + series.stop)[live].max(initial=0)]
    units, due, moments = _add_rows(part, rows, DemandLevels(values, own, origin - first), variance, by_series=False)
    return values, (Span(first, units, len(weeks)), Span(first, due, len(weeks)), moments)


def _add_rows(part: LaidOut, rows: RowSales, levels: DemandLevels, variance: float, *, by_series: bool) -> list[Floats]:
    panel = part.panel
    sums = fan_out(_sum_rows, panel.row_start, panel, part.store, part.observed, rows, levels, variance, by_series)
    return [np.sum(one, axis=0) for one in zip(*sums, strict=True)]


@inlined
def row_level(levels: DemandLevels, one: int, period: int, span: int, observed: Flags) -> float:
    """What the `levels` expect of series `one` in the `observed` ones of a `span` of periods from `period`."""
    weeks = levels.weeks[levels.origin[one] + period] * (span == 1 or observed[period])
    for own in range(period + 1, period + span):
        weeks += levels.weeks[levels.origin[one] + own] * observed[own]
    return float(levels.series[one] * weeks)


@kernel
def _sum_rows(
    first: int,
    stop: int,
    panel: Panel,
    store: Ints,
    observed: Flags,
    rows: RowSales,
    levels: DemandLevels,
    variance: float,
    by_series: bool,
) -> tuple[Any, Any, Any]:
    """Units and expected units by series or by style-week, each row weighted as its luck allows."""
    members = len(levels.series) if by_series else len(levels.weeks)
    seen, expected, moments = np.zeros(members), np.zeros(members), np.zeros(3)
    excess = scale = total = 0.0
    for one in range(first, stop):
        open_periods = observed[store[one]]
        for row in range(panel.row_start[one], panel.row_start[one] + panel.rows[one]):
            period, span, units = panel.period[row], panel.span[row], rows.units[row]
            level = row_level(levels, one, period, span, open_periods)
            due = level * rows.exposure[row]
            weight = 1 / (1 + variance * due / span)
            if by_series or span == 1:
                member = one if by_series else levels.origin[one] + period
                seen[member] += weight * units
                expected[member] += weight * due
            for own in range(period, period + span * (span > 1 and not by_series)):
                part = weight * row_level(levels, one, own, 1, open_periods) * open_periods[own] / level
                seen[levels.origin[one] + own] += part * units
                expected[levels.origin[one] + own] += part * due
            excess += weight**2 * ((units - due) ** 2 - due + rows.unsure[row]) / span
            scale += (weight * due / span) ** 2
            total += weight**2 * due / span
    moments[0], moments[1], moments[2] = excess, scale, total
    return seen, expected, moments
