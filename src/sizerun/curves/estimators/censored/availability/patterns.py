"""What the sales show at a glance, before any stock-out is inferred."""

from typing import NamedTuple

import numpy as np

from sizerun.curves.panel.layout import Panel, Series
from sizerun.curves.panel.study import LaidOut, Study
from sizerun.curves.panel.surveying import SurveyedShelves
from sizerun.curves.panel.tree import sums
from sizerun.runtime.arrays import Flags, Floats, Ints
from sizerun.runtime.kernels import fan_out, kernel
from sizerun.runtime.partitions import Partitions, Span

_SLOW = 0.15  # lines in a period: there, a line is seldom two shoppers
_LUMP, _PRIOR_LINES = 1.25, 20  # units in such a line; and lines of one unit that a store's own are weighed against
_REGULAR = 0.15  # of a size's sales in neighbouring periods, those that differ by more than the median of chance
_MEDIAN_SQUARE = 0.45  # of a standard normal
_OFF_SEASON, _OFF_SEASON_UNITS = 8, 8  # weeks without a sale in any size; and the units that they would have sold
_LARGEST_LOT, _FEWEST_LOTS, _BROKEN_LOTS = 12, 30, 0.25  # units; cells of one lot; and smaller cells, beside those
_LATE_CHANCE, _LATE_UNITS = 1e-3, 5  # that all of a size's sales came so late by chance; and the units that it missed


class Breaks(NamedTuple):
    """Where one partition's series do not simply run on."""

    resumes: Flags
    """For each row: whether it opens a new season, after one in which the whole shelf was silent."""
    arrival: Ints
    """For each size of each run: the period in which it first sold anywhere, if it clearly came late; or else 0."""
    lot: Ints
    """At the first size of each run: how many units a shopper takes at a time."""


class Patterns(NamedTuple):
    """Those of a study."""

    breaks: Partitions[Breaks]
    lumpy: Flags
    """For each store: whether it sells several units at a time even of its slow styles, as a wholesale account does.
    A silence between two orders says nothing of the stock."""
    regular: Flags
    """For each store: whether its sales vary far less than chance would have them, as a plan's or a quota's do.
    That would pass for shelves that empty in every period, at a demand that nothing bounds."""
    late: Floats
    """For each slot of the scales: about how many units it missed in the styles in which it clearly came late."""


def find_patterns(study: Study) -> Patterns:
    """Those of a `study`'s sales."""
    share = (study.scales.units / np.maximum(sums(study.scales.units, study.scales.start), 1e-9))[study.runs.slot]
    arguments = study.shelves, share, study.facts.periods.edges / 7
    breaks, (units, lines, varying, pairs, late) = study.partitions.keep(_look, *arguments)
    lumpy, regular = units + _PRIOR_LINES > _LUMP * (lines + _PRIOR_LINES), varying < _REGULAR * pairs
    return Patterns(breaks, lumpy, regular, np.bincount(study.runs.slot, late, len(study.scales.units)))


def _look(
    part: LaidOut, shelves: SurveyedShelves, share: Floats, weeks: Floats
) -> tuple[Breaks, tuple[Floats | Span, ...]]:
    series, panel, facts, stores = part.series, part.panel, shelves.survey.shelves, len(part.observed)
    sold = np.add.reduceat(panel.sold, series.start[:-1])
    slow = facts["selling"] <= np.maximum(_SLOW * (facts["last_sale"] + 1 - facts["first"]), 1)
    lumps = (
        np.bincount(shelves.survey.store, one * slow, stores)
        for one in (np.bincount(series.shelf, sold, len(facts)), facts["selling"])
    )

    resumes, first_sale = np.zeros(len(panel.period), np.bool_), np.full(len(panel.sold), len(weeks))
    row_units, changes = np.zeros(len(panel.period), np.float32), np.zeros((2, len(sold)))
    tallies = np.zeros((len(sold), _LARGEST_LOT + 2), np.int32)
    fan_out(_scan, panel.cell_start, series, panel, sold, weeks, resumes, first_sale, row_units, changes, tallies)
    own_share = share[part.first_run_slot :][: len(series.place)]
    arrival, missed = _arrivals(series, panel, first_sale, row_units, own_share, len(weeks))
    of_stores = *lumps, *(np.bincount(part.store, one, stores) for one in changes)
    return Breaks(resumes, arrival, _lots(series, tallies)), (*of_stores, Span(part.first_run_slot, missed, len(share)))


@kernel
def _scan(
    first: int,
    stop: int,
    series: Series,
    panel: Panel,
    sold: Floats,
    weeks: Floats,
    resumes: Flags,
    first_sale: Ints,
    row_units: Floats,
    changes: Floats,
    tallies: Ints,
) -> None:
    for one in range(first, stop):
        slot, width, rows = series.start[one], series.start[one + 1] - series.start[one], panel.rows[one]
        rate = sold[one] / max(weeks[series.stop[one]] - weeks[series.first[one]], 1)
        silent, varying, pairs = 0.0, 0, 0
        for index in range(rows):
            row, at, units = panel.row_start[one] + index, panel.cell_start[one] + index * width, 0.0
            period = panel.period[row]
            for k in range(width):
                own, before = panel.units[np.uint64(at + k)], panel.units[np.uint64(at + k - width * (index > 0))]
                units += own
                if 0 < own <= _LARGEST_LOT + 1:
                    tallies[one, int(own)] += 1
                first_sale[slot + k] = min(first_sale[slot + k], period if own > 0 else len(weeks))
                paired = (index > 0) & (own + before > 0) & ((own * before > 0) | (own + before < 3))  # no gap's edge
                pairs += paired
                varying += paired & ((own - before) ** 2 > _MEDIAN_SQUARE * (own + before))
            row_units[row] = units
            resumes[row] = units > 0 and width > 1 and silent >= _OFF_SEASON and silent * rate >= _OFF_SEASON_UNITS
            silent = (silent + weeks[period + panel.span[row]] - weeks[period]) * (units == 0)
        changes[0, one], changes[1, one] = varying, pairs


def _lots(series: Series, tallies: Ints) -> Ints:
    """A style sells in lots, as under "two for one", if it often sells that many, but seldom fewer or one more.

    `tallies` has each series' cells, by their units.
    """
    cells = np.column_stack([np.bincount(series.run_start, one, len(series.place)) for one in tallies.T])
    fewer, exactly, one_more = cells.cumsum(axis=1)[:, :-2], cells[:, 1:-1], cells[:, 2:]
    is_lot = (exactly >= _FEWEST_LOTS) & (fewer < _BROKEN_LOTS * exactly) & (one_more < exactly / 2)
    return np.asarray(1 + is_lot.argmax(axis=1))


def _arrivals(
    series: Series, panel: Panel, first_sale: Ints, row_units: Floats, share: Floats, never: int
) -> tuple[Ints, Floats]:
    """A size came late if, over all its style's shelves, the other sizes sold far too much before it first did.

    Also returns the units that it missed.
    """
    run_slot, arrival = series.run_slots(), np.full(len(series.place), never)
    np.minimum.at(arrival, run_slot, first_sale)
    before, total = (
        np.bincount(run_slot, one, len(arrival)) for one in _sold_before(series, panel, row_units, arrival[run_slot])
    )
    units = np.bincount(run_slot, panel.sold, len(arrival))
    chance = (1 - before / np.maximum(total - units, 1e-9)).clip(0, 1) ** units
    missed = before * share / np.maximum(1 - share, 1e-9)
    late = (chance < _LATE_CHANCE) & (missed >= _LATE_UNITS)
    return arrival * late, missed * late


@kernel
def _sold_before(series: Series, panel: Panel, row_units: Floats, period: Ints) -> tuple[Floats, Floats]:
    """For each slot, its whole series' units before its `period`, and in all."""
    before, total = np.zeros(len(period)), np.zeros(len(period))
    for one in range(len(panel.rows)):
        first, stop = panel.row_start[one], panel.row_start[one] + panel.rows[one]
        whole = row_units[first:stop].sum()
        for slot in range(series.start[one], series.start[one + 1]):
            row, total[slot] = first, whole
            while row < stop and panel.period[row] < period[slot]:
                before[slot], row = before[slot] + row_units[row], row + 1
    return before, total
