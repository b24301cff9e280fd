"""One season of one series, made ready for the passes over it."""

import math
from typing import NamedTuple

import numpy as np

from sizerun.curves.estimators.censored.availability.chain import Chain
from sizerun.curves.estimators.censored.availability.hazards import (
    ABSENT,
    AGE,
    COEFFICIENTS,
    LONG,
    LONG_RETURN,
    LONG_STEEPNESS,
    MEMORY,
    SHORT,
    SHORT_RETURN,
    SHORT_STEEPNESS,
    TRAITS,
    Chances,
    Hazards,
)
from sizerun.curves.estimators.censored.availability.patterns import Breaks
from sizerun.curves.estimators.censored.demand import row_level
from sizerun.curves.estimators.censored.evidence import Guess, Workspace
from sizerun.curves.estimators.censored.sellouts import read_row
from sizerun.curves.panel.layout import Panel
from sizerun.curves.panel.study import LaidOut
from sizerun.runtime.arrays import Flags, Floats, Ints, Record
from sizerun.runtime.kernels import inlined

_SEASON, _LONG_SEASON, _USUAL_AGE = 12, 26, 8  # weeks
_USUAL_LOG_VOLUME, _USUAL_LOG_SHARE = 1, -2  # about which the traits are centred
# A shelf's demand drifts with a third of the variance of a row's luck, and with this at least, for so many weeks.
_LEAST_DRIFT, _DRIFT_WEEKS = 0.05, 8


class Inferred(NamedTuple):
    """What one round has inferred of a partition, for the next to start from."""

    lasted: Floats
    """For each cell: the part of its period in which it was in stock."""
    on_sale: Floats
    """For each row: the chance that its shelf had not ended."""
    tightness: Floats
    """For each size of each run, beyond that of its group."""


NOTHING_INFERRED = Inferred(*np.zeros((3, 0)))


class Inference(NamedTuple):
    """What a round infers one partition's stock-outs from, beyond its `Guess`."""

    hazards: Hazards
    chances: Chances
    before: Inferred
    breaks: Breaks
    scale_slot: Ints
    """For each of the leaves' slots."""
    log_share: Floats
    """Of the sales, for each slot of the scales."""
    rate: Floats
    log_popularity: Floats
    launch: Floats
    regular: Flags
    """For each series: what its style and store suggest that it sells in a week, and its style's part in that; the
    week in which its style was first seen; and whether its store's sales are regular (see `Patterns`)."""
    weeks: Floats
    """When each period starts, and the last ends."""
    last_period: int
    fit_variance: float
    """Of a size's share on one shelf, over its curve's."""


class Season(NamedTuple):
    """The rows of one series up to its end, or until it resumes after an off-season."""

    series: int
    first_row: int
    rows: int
    first_cell: int
    width: int


@inlined
def season_from(first: int, one: int, width: int, panel: Panel, resumes: Flags) -> Season:
    """The season from the row `first` on, of series `one` of a `panel`, up to the next row that `resumes`.

    The series has a `width`. Once it is over, the season has no rows.
    """
    stop = panel.row_start[one] + panel.rows[one]
    rows = min(1, stop - first)
    while first + rows < stop and not resumes[first + rows]:
        rows += 1
    return Season(one, first, rows, panel.cell_start[one] + (first - panel.row_start[one]) * width, width)


@inlined
def open_season(
    chain: Chain, work: Workspace, links: int, part: LaidOut, season: Season, guess: Guess, given: Inference
) -> bool:
    """Fill a chain in. Returns whether its last row is that of the last count.

    Args:
        chain: It has each size's `scale_slot`.
        work: The series' shares and links.
        links: The number of those.
        part: The partition.
        season: The rows.
        guess: The current estimates.
        given: Those of the hazards.
    """
    one, panel, last = season.series, part.panel, season.first_row + season.rows - 1
    is_last = last + 1 == panel.row_start[one] + panel.rows[one]
    for k in range(season.width):
        chain.sizes[k].left = panel.left[part.series.start[one] + k] if is_last else np.nan
    launch = _time_rows(chain, panel, season, given)
    life = _read_rows(chain, work, links, part, season, guess, given) - launch
    for k in range(season.width):
        _open_size(chain, given, one, k, given.before.tightness[part.series.run_start[one] + k], life)
        chain.sizes[k].lot = 1 if given.regular[one] else given.breaks.lot[part.series.run_start[one]]
    _drift(chain, season.rows, 1 / max(1 / (3 * guess.shape), _LEAST_DRIFT))
    _fit(chain, season, given.fit_variance * (not given.regular[one]))
    return bool(is_last and panel.period[last] + panel.span[last] > given.last_period)


@inlined
def _time_rows(chain: Chain, panel: Panel, season: Season, given: Inference) -> float:
    """What goes by each row's age, and by the time since the one before. Returns the week of the launch."""
    values, resumed = given.chances.values, season.first_row > panel.row_start[season.series]
    launch = given.weeks[panel.period[season.first_row]] if resumed else given.launch[season.series]
    ageing, middle = values[LONG_STEEPNESS] * given.chances.coefficients[AGE], launch - 1
    for index in range(season.rows):
        row, period = chain.rows[index], panel.period[season.first_row + index]
        before, middle = middle, (given.weeks[period] + given.weeks[period + panel.span[season.first_row + index]]) / 2
        if index > 1 and middle - before == chain.rows[index - 1].weeks:
            chain.rows[index] = chain.rows[index - 1]
        else:
            row.weeks = weeks = middle - before
            row.fading, row.forgetting = (
                math.exp(-weeks / _DRIFT_WEEKS),
                math.exp(-weeks / values[MEMORY]) * (index > 0),
            )
            row.short_return, row.short_slope = _within(values[SHORT_RETURN] * weeks)
            row.long_return, row.long_slope = _within(values[LONG_RETURN] * weeks)
        row.log_age = math.log((middle - launch + 1) / _USUAL_AGE)
        row.by_age = math.exp(ageing * row.log_age) * given.hazards.by_period[period]
        row.stock_outs = row.due_outs = 0
    return float(launch)


@inlined
def _within(due: float) -> tuple[float, float]:
    """The chance of an event of which so many are due, and the derivative of its log by the log of that number."""
    chance = -math.expm1(-due)
    return chance, due * (1 - chance) / chance


@inlined
def _read_rows(
    chain: Chain, work: Workspace, links: int, part: LaidOut, season: Season, guess: Guess, given: Inference
) -> float:
    """Each row's sales and level, and each size's rate by what the round before made of its neighbours.

    Returns the week of the last sale.
    """
    panel, cells, width, one, last_sale = part.panel, work.cells, season.width, season.series, 0.0
    run, observed = part.series.run_start[one], part.observed[part.store[one]]
    arrivals, sizes = given.breaks.arrival[run:], part.series.size[run:]
    for index in range(season.rows):
        at, first_cell, row = season.first_row + index, season.first_cell + index * width, chain.rows[index]
        period, span, exposure = panel.period[at], panel.span[at], 0.0
        row.units, row.level = (
            read_row(cells, width, panel, first_cell)[0],
            row_level(guess.levels, one, period, span, observed),
        )
        last_sale = given.weeks[period] if row.units > 0 else last_sale
        for k in range(width):
            cell = cells[k]
            known = cell.lasted + cell.gone
            cell.lasted *= given.before.lasted[np.uint64(first_cell + k)]
            cell.gone = known - cell.lasted
        for link in work.links[:links]:
            cells[link.target].rate += link.part * cells[link.source].share * cells[link.source].gone
        for k in range(width):
            cell, step = cells[k], chain.steps[index, k]
            step.units, step.supply, step.rate, step.lasted = cell.units, cell.supply, cell.rate, cell.lasted
            step.shift = given.hazards.shifts[period, sizes[k]]
            if period < arrivals[k] and cell.supply == np.inf:
                # A size that came over a season late was not out, but added to the run.
                step.supply = 0 if given.weeks[arrivals[k]] - given.launch[one] <= _SEASON else np.nan
            exposure += cell.rate * cell.lasted
        row.shape, row.on_sale, row.exposure = guess.shape * span, given.before.on_sale[at], exposure
    return last_sale


@inlined
def _open_size(chain: Chain, given: Inference, one: int, k: int, own_tightness: float, life: float) -> None:
    """A size's traits, and its odds of running out."""
    chances, size, traits, slot = given.chances, chain.sizes[k], chain.traits[k], chain.scale_slot[k]
    weekly, tightness = given.rate[one] * math.exp(given.log_share[slot]), given.hazards.tightness[slot]
    traits[1], traits[2] = math.log(_SEASON * weekly) - _USUAL_LOG_VOLUME, given.log_popularity[one]
    traits[3], traits[4] = given.log_share[slot] - _USUAL_LOG_SHARE, math.log(max(life / _LONG_SEASON, 1))
    # Twice a season's sales would be an ample buy, and three times those of a period and a week an ample shelf.
    long = math.log(2 + 2 * _SEASON * weekly) + chances.loadings[0] * (tightness + own_tightness)
    short = math.log(2 + 3 * (1 + given.weeks[1] - given.weeks[0]) * weekly) + chances.loadings[1] * tightness
    absent = chances.loadings[2] * tightness
    for at in range(TRAITS):
        long += chances.coefficients[LONG + at] * traits[at]
        short += chances.coefficients[SHORT + at] * traits[at]
        absent += chances.coefficients[ABSENT + at] * traits[at]
    size.long_depth, size.short_depth, size.absent, size.stock_outs = long, short, math.exp(min(absent, 20)), 0
    size.long = math.exp(min(-chances.values[LONG_STEEPNESS] * long, 20))
    size.short = math.exp(min(-chances.values[SHORT_STEEPNESS] * short, 20))
    size.regular = given.regular[one]
    for at in range(COEFFICIENTS):
        chain.scores[k, at] = 0


@inlined
def _drift(chain: Chain, rows: int, shape: float) -> None:
    """Move each row's level towards what the rows near it sold, so that a slow spell is not taken for a stock-out."""
    units = due = 0.0
    for index in range(rows):
        row = chain.rows[index]
        row.units_before, row.due_before = units * row.fading, due * row.fading
        units, due = _with_row(row, row.units_before, row.due_before, index > 0)
    units = due = 0.0
    for index in range(rows - 1, -1, -1):
        row = chain.rows[index]
        factor = (shape + row.units_before + units) / (shape + row.due_before + due)
        units, due = _with_row(row, units, due, index > 0)
        units, due, row.level = units * row.fading, due * row.fading, row.level * factor


@inlined
def _with_row(row: Record, units: float, due: float, counts: bool) -> tuple[float, float]:
    """A season's first row is there because it sold, so it does not count."""
    own = row.level * row.exposure * row.on_sale
    weight = counts / (1 + own / row.shape)
    return units + weight * row.units, due + weight * own


@inlined
def _fit(chain: Chain, season: Season, variance: float) -> None:
    """How much better than its curve each size sells here. One that the style does not suit is often silent."""
    for k in range(season.width):
        units = due = 0.0
        for index in range(season.rows if variance else 0):
            row, step = chain.rows[index], chain.steps[index, k]
            units, due = (
                units + step.units,
                due + row.units * step.rate * step.shift * step.lasted / (row.exposure + 1e-300),
            )
        size = chain.sizes[k]
        size.fit, size.fit_fall = (1 + variance * units) / (1 + variance * due), variance / (1 + variance * units)
        size.silence = 0
