"""Each row's demand level, pooled over the rows that share its style, store or week.

    level = (style x store x series) x (week x age x style-week)

The interactions, the last factor in each bracket, are Gamma with mean 1 and a variance learned from the data.
A level that is free in each row would be wild where sales are thin.
"""

from dataclasses import dataclass

import numpy as np

from sizerun.curves.panel import Panel, Series
from sizerun.parallel import Floats, Ints, fan_out, kernel, offsets, owners

_VARIANCES = 0.02, 3.0  # the least and the most that an interaction may have


@dataclass
class _Bracket:
    """Crossed factors and their interaction, for a set of cells."""

    members: list[Ints]
    factors: list[Floats]
    value: Floats
    variance: float = 0.3

    @classmethod
    def of(cls, *members: Ints) -> "_Bracket":
        everyone = np.zeros(len(members[0]), np.int64)
        return cls(
            [everyone, *members],
            [np.ones(ids.max(initial=0) + 1) for ids in (everyone, *members)],
            np.ones(len(everyone)),
        )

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
        self.variance = _moment(weight @ ((units - due) ** 2 - due), weight @ due**2)
        self.value = mean * (1 + self.variance * units) / (1 + self.variance * due)


def _moment(excess: float, scale: float) -> float:
    """A variance by the method of moments, drawn towards 0.3 where there is little to go on."""
    return float(np.clip((excess + 0.3 * 20) / (scale + 20), *_VARIANCES))


class Demand:
    def __init__(self, series: Series, panel: Panel, item: Ints, store: Ints) -> None:
        """`item` is each series' style and colour."""
        first, stop = np.full(item.max() + 1, len(panel.weights)), np.zeros(item.max() + 1, np.int64)
        np.minimum.at(first, item[series.tracked], series.first[series.tracked])
        np.maximum.at(stop, item[series.tracked], series.stop[series.tracked])
        start = offsets(np.maximum(stop - first, 0))
        age = np.arange(start[-1]) - start[owners(start)]
        self._panel, self._rows = panel, panel.rows * series.tracked
        self._origin = (start[:-1] - first)[item]
        self._places = _Bracket.of(item, store)
        self._times = _Bracket.of(age + first[owners(start)], age)
        self.variance = 0.3
        """Of each row's own luck."""
        usual = (np.add.reduceat(panel.sold, series.start[:-1]) - panel.untracked + 1) / (panel.rows + 1)
        self.level = np.repeat(usual, np.diff(panel.row_start))
        self._places.factors[0][:] = self._places.value[:] = usual.mean()

    def refit(self, units: Floats, exposure: Floats) -> None:
        """One step, given each row's units and the share of its demand that could be met."""
        panel, places, times = self._panel, self._places, self._times
        for bracket in (places, times):
            arguments = self._rows, panel.row_start, panel.period, self._origin, places.value, times.value
            seen, due, moments = _sums(*arguments, units, exposure, self.variance, bracket is places)
            bracket.refit(seen, due)
        # Fitting the interactions has used up about one row of each series.
        excess, scale, due = moments
        used = min(np.count_nonzero(self._rows) / max(self._rows.sum(), 1), 0.5)
        self.variance = _moment(excess + used * due, scale * (1 - used))
        fan_out(_levels, panel.row_start, *arguments[:4], places.value, times.value, self.level)


@kernel
def _sums(
    rows: Ints,
    row_start: Ints,
    period: Ints,
    origin: Ints,
    places: Floats,
    times: Floats,
    units: Floats,
    exposure: Floats,
    variance: float,
    by_place: bool,
) -> tuple[Floats, Floats, tuple[float, float, float]]:
    """Units and expected units by series or by style-week, each row weighted as its luck allows."""
    cells = len(places) if by_place else len(times)
    seen, expected = np.zeros(cells), np.zeros(cells)
    excess = scale = total = 0.0
    for one in range(len(rows)):
        for row in range(row_start[one], row_start[one] + rows[one]):
            if period[row] >= 0:
                time = origin[one] + period[row]
                due = places[one] * times[time] * exposure[row]
                weight = 1 / (1 + variance * due)
                seen[one if by_place else time] += weight * units[row]
                expected[one if by_place else time] += weight * due
                excess += weight**2 * ((units[row] - due) ** 2 - due)
                scale += (weight * due) ** 2
                total += weight**2 * due
    return seen, expected, (excess, scale, total)


@kernel
def _levels(
    first: int,
    stop: int,
    rows: Ints,
    row_start: Ints,
    period: Ints,
    origin: Ints,
    places: Floats,
    times: Floats,
    level: Floats,
) -> None:
    for one in range(first, stop):
        for row in range(row_start[one], row_start[one] + rows[one]):
            if period[row] >= 0:
                level[row] = places[one] * times[origin[one] + period[row]]
