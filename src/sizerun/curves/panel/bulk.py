"""Bulk lines: wholesale orders and slips of the keys, which say nothing of a shop's customers."""

import numpy as np
import polars as pl

from sizerun.curves.panel.lines import BULK, SIZE_BITS, Shelves
from sizerun.curves.panel.survey import Census, Survey
from sizerun.runtime.arrays import Flags, Floats, Ints, Records, elements, offsets
from sizerun.runtime.kernels import fan_out, kernel

_SMALLEST, _FACTOR = 12, 10


def usual_lines(census: Census) -> Floats:
    """The units in each store's usual line, from a `census`: a harmonic mean, which bulk lines hardly move."""
    overall = census.reciprocals.sum() / max(census.selling.sum(), 1)
    return np.asarray((census.selling + 5) / np.maximum(census.reciprocals + 5 * overall, 1e-9))


def mark_bulk(shelves: Shelves, survey: Survey, usual: Floats) -> pl.DataFrame:
    """Mark the bulk lines of some `shelves`, in place. Returns each `line`'s index, `shelf`, `size` and `units`.

    A bulk line is ten times the upper quartile of its shelf's lines. Three of the store's usual lines are
    counted among those, so that a shelf with one huge line has something to be judged against. `survey` is that of
    the shelves, and `usual` is from `usual_lines`.
    """
    facts, lengths = survey.shelves, np.diff(shelves.start)
    suspects, guilty = np.flatnonzero(facts["largest"] >= _SMALLEST), np.zeros(len(facts), np.bool_)
    fan_out(_mark, offsets(lengths[suspects]), suspects, shelves.start, shelves.lines, usual[survey.store], guilty)
    found = np.flatnonzero(guilty)
    indexes = elements(shelves.start, found)
    lines = shelves.lines[indexes]
    columns = {"size": (lines["code"] & SIZE_BITS).astype(np.int64), "units": lines["units"].astype(np.float64)}
    table = pl.DataFrame({"line": indexes, "shelf": np.repeat(found, lengths[found])} | columns)
    return table.filter(lines["code"] & BULK != 0)


@kernel
def _mark(first: int, stop: int, suspects: Ints, start: Ints, lines: Records, usual: Floats, guilty: Flags) -> None:
    for shelf in suspects[first:stop]:
        own = lines[start[shelf] : start[shelf + 1]]
        while True:
            largest, period = 0.0, 0
            for line in own:
                if line.units > largest and not line.code & BULK:
                    largest, period = line.units, line.period
            selling, near = 3, 3 * (usual[shelf] * _FACTOR > largest)
            for line in own:
                selling += line.units > 0
                near += line.units * _FACTOR > largest
            if largest < max(_SMALLEST, _FACTOR * min(usual[shelf], 2)) or near > selling / 4:
                break
            guilty[shelf] = True
            for line in own:  # the rest of a bulk order goes with it, or its fringe sizes would stay behind
                if line.period == period and line.units > 2:
                    line.code |= BULK
