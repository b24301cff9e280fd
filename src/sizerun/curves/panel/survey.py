"""One look at every line: what each shelf, style and store holds."""

from typing import NamedTuple

import numpy as np
import polars as pl

from sizerun.curves.panel.lines import CENSORED, SIZE_BITS, Shelves
from sizerun.data.labels import codes_of, labels_of
from sizerun.runtime.arrays import Flags, Floats, Ints, Records, offsets
from sizerun.runtime.kernels import fan_out, kernel

_SHELF = np.dtype(
    [
        (name, "i8")
        for name in ("first", "last", "selling", "singles", "idle", "returns", "flagged", "counted", "reported")
    ]
    + [("last_sale", "i8")]
    + [(name, "f8") for name in ("largest", "reciprocals")]
)


class Survey(NamedTuple):
    shelves: Records
    """For each shelf: the `first` and `last` period with a sale or stock, and its `last_sale`; the number of its
    lines that are `selling`, `singles`, `idle` (no sale), `returns`, `flagged`, `counted` (a stock figure) and
    `reported` (of the sales table); its `largest` line, and the sum of the `reciprocals` of its lines."""
    store: Ints
    """Each shelf's store."""
    observed: Flags
    """(stores, periods): whether the sales table has any row."""
    counted: Flags
    """(stores, periods): whether there is any stock figure."""


class Census(NamedTuple):
    """What adds up over the surveys of a history's partitions."""

    observed: Flags
    counted: Flags
    selling: Floats
    reciprocals: Floats
    """For each store."""
    singles: int
    idle: int
    flagged: int
    reported: int
    cells: int
    """The lines that there would be with one for every size and period of each shelf."""
    tracked_shelves: int
    tracked_lines: int


def take_census(survey: Survey, lines: Ints, sizes: Ints) -> Census:
    """The sums of a `survey`, given each shelf's number of `lines`, and the number of `sizes` of its style."""
    facts, tracked = survey.shelves, survey.shelves["counted"] > 0
    return Census._make(
        [
            survey.observed,
            survey.counted,
            *(np.bincount(survey.store, facts[name], len(survey.observed)) for name in ("selling", "reciprocals")),
            *(facts[name].sum() for name in ("singles", "idle", "flagged", "reported")),
            (sizes * np.maximum(facts["last"] + 1 - facts["first"], 0)).sum(),
            tracked.sum(),
            lines[tracked].sum(),
        ]
    )


def survey_lines(shelves: Shelves, style: Ints, sizes: int, periods: int) -> tuple[Survey, pl.DataFrame]:
    """The survey of some `shelves`, and the `units` of each `size` that each `style` lists.

    `style` is given for each shelf. `sizes` and `periods` are their numbers in the whole history.
    """
    keys = shelves.keys
    store = codes_of(keys["store"]).astype(np.int64) if "store" in keys else np.zeros(keys.height, np.int64)
    shape = (len(labels_of(keys["store"])) if "store" in keys else 1, periods)
    survey = Survey(np.zeros(keys.height, _SHELF), store, np.zeros(shape, np.bool_), np.zeros(shape, np.bool_))
    order, start = np.argsort(style, kind="stable"), offsets(np.bincount(style))
    lines = np.bincount(style, np.diff(shelves.start)).astype(np.int64)
    room = offsets(np.minimum(lines, sizes))
    size, units = np.full(room[-1], -1), np.zeros(room[-1])
    fan_out(_survey, offsets(lines), start, order, shelves.start, shelves.lines, survey, sizes, room, size, units)
    listed = pl.DataFrame({"style": np.repeat(np.arange(len(lines)), np.diff(room)), "size": size, "units": units})
    return survey, listed.filter(size >= 0)


@kernel
def _survey(
    first: int,
    stop: int,
    style_start: Ints,
    order: Ints,
    start: Ints,
    lines: Records,
    survey: Survey,
    sizes: int,
    room: Ints,
    listed: Ints,
    sold: Floats,
) -> None:
    seen_in, units_of = np.full(sizes, -1), np.zeros(sizes)
    for style in range(first, stop):
        found = room[style]
        for shelf in order[style_start[style] : style_start[style + 1]]:
            observed, counts = survey.observed[survey.store[shelf]], survey.counted[survey.store[shelf]]
            earliest, latest, last_sale = len(observed), -1, -1
            selling = singles = idle = returns = flagged = counted = 0
            largest = reciprocals = np.float32(0)
            for line in lines[start[shelf] : start[shelf + 1]]:
                size, period, units, stock = line.code & SIZE_BITS, line.period, line.units, line.stock
                if seen_in[size] != style:
                    seen_in[size], units_of[size], listed[found] = style, 0, size
                    found += 1
                sells, marked, known = units > 0, line.code & CENSORED != 0, stock < np.inf
                selling += sells
                idle += units == 0
                flagged += marked
                counted += known
                singles += units == 1
                positive = units if sells else np.float32(0)
                units_of[size] += positive
                largest = max(largest, positive)
                reciprocals += np.float32(sells) / max(positive, np.float32(1))
                returns += units < 0
                active = sells | marked | (known & (stock > 0))
                earliest = min(earliest, period if active else earliest)
                latest = max(latest, period if active else latest)
                last_sale = max(last_sale, period if sells else last_sale)
                if not observed[period] and not np.isnan(units):
                    observed[period] = True
                if not counts[period] and known:
                    counts[period] = True
            facts = survey.shelves[shelf]
            facts.first, facts.last, facts.selling, facts.idle = earliest, latest, selling, idle
            facts.returns, facts.flagged, facts.counted = returns, flagged, counted
            facts.singles, facts.reported = singles, selling + idle + returns
            facts.largest, facts.reciprocals, facts.last_sale = largest, reciprocals, last_sale
        for at in range(room[style], found):
            sold[at] = units_of[listed[at]]
