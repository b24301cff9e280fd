"""Lines of sales and stock as small records, and their sort by shelf."""

from typing import NamedTuple

import numpy as np
import polars as pl

from sizerun.curves.panel.periods import Periods
from sizerun.runtime.arrays import Flags, Floats, Ints, Records, frozen, offsets
from sizerun.runtime.kernels import each, fan_out, kernel, slices, spans

LINE = np.dtype([("period", "u2"), ("code", "u2"), ("units", "f4"), ("stock", "f4")])
"""`units` is NaN in a line of the stock table, and `stock` is NaN in a line that says nothing of stock."""
SIZE_BITS, CENSORED, BULK = 0x3FFF, 0x4000, 0x8000
"""`code` is the size and these two marks. Sorting is most of the reading time, so a line must be small."""

_COLUMNS = {"day": np.int32, "size": np.uint16, "units": np.float32, "stock": np.float32, "censored": np.bool_}


class Shelves(NamedTuple):
    """The lines of one partition, by shelf. A shelf is one style in one colour in one store."""

    keys: pl.DataFrame
    """A row for each shelf: `style`, and whichever of `colour`, `store` and other levels there are."""
    start: Ints
    """Shelf s has `lines[start[s]:start[s + 1]]`."""
    lines: Records
    returns: pl.DataFrame
    """The `units` that came back, by `shelf` and the code of the `size`."""


def units_by_period(shelves: Shelves, key: Ints, keys: int, periods: int) -> Floats:
    """(`keys`, `periods`): the units that some `shelves` sold without their bulk lines, by the `key` of each."""
    return np.asarray(sum(fan_out(_add_by_period, shelves.start, shelves.start, shelves.lines, key, keys, periods)))


@kernel
def _add_by_period(first: int, stop: int, start: Ints, lines: Records, key: Ints, keys: int, periods: int) -> Floats:
    units = np.zeros((keys, periods))
    for shelf in range(first, stop):
        for line in lines[start[shelf] : start[shelf + 1]]:
            units[key[shelf], line.period] += line.units if line.units > 0 and not line.code & BULK else 0
    return units


def sort_by_shelf(frame: pl.DataFrame, shelf: Ints, shelves: int, periods: Periods) -> tuple[Ints, Records]:
    """Where each shelf starts, and the lines. Rows of one shelf keep their order.

    A counting sort in two steps, each of which stays in the processor's cache: into a few hundred bins of
    neighbouring shelves, and then within each bin.

    Args:
        frame: The rows.
        shelf: The shelf of each.
        shelves: The number of shelves.
        periods: Those that the rows' days are counted in.
    """
    shift = int(np.clip(shelves.bit_length() - 8, 0, 16))
    row_spans = spans(frame.height)
    counts = np.array(fan_out(_count_bins, frame.height, shelf, shift, (shelves >> shift) + 1))
    bins = offsets(counts.sum(axis=0))
    cursors = [cursor.copy() for cursor in bins[:-1] + counts.cumsum(axis=0) - counts]
    lines, within = np.empty(frame.height, LINE), np.empty(frame.height, np.uint16)
    period_of = periods.of(np.arange(periods.edges[0], periods.edges[-1])).astype(np.uint16)
    columns = {name: frame[name].to_physical() for name in _COLUMNS if name in frame.columns}

    def fill(span: int) -> None:
        for rows in slices(*row_spans[span]):
            values = (
                frozen(np.asarray(columns[name][rows].to_numpy() if name in columns else [], dtype))
                for name, dtype in _COLUMNS.items()
            )
            _fill_bins(cursors[span], lines, within, period_of, periods.edges[0], shift, shelf[rows], *values)

    each(fill, range(len(row_spans)))
    start = np.full((len(bins) << shift) + 1, frame.height)
    fan_out(_sort_bins, bins, bins, shift, lines, within, start)
    return start[: shelves + 1], lines


@kernel
def _count_bins(first: int, stop: int, shelf: Ints, shift: int, bins: int) -> Ints:
    counts = np.zeros(bins, np.int64)
    for own in shelf[first:stop]:
        counts[np.uint32(own >> shift)] += 1
    return counts


@kernel
def _fill_bins(
    cursor: Ints,
    lines: Records,
    within: Ints,
    period_of: Ints,
    first_day: int,
    shift: int,
    shelf: Ints,
    day: Ints,
    size: Ints,
    units: Floats,
    stock: Floats,
    censored: Flags,
) -> None:
    for row in range(len(shelf)):
        own = np.uint32(shelf[row] >> shift)
        at = np.uint64(cursor[own])
        cursor[own] += 1
        line, within[at] = lines[at], shelf[row] & ((1 << shift) - 1)
        line.period = period_of[np.uint64(day[row] - first_day)]
        line.code = size[row] + (CENSORED if len(censored) and censored[row] else 0)
        line.units = units[row]
        line.stock = stock[row] if len(stock) else np.nan


@kernel
def _sort_bins(first: int, stop: int, bins: Ints, shift: int, lines: Records, within: Ints, start: Ints) -> None:
    longest = 0
    for at in range(first, stop):
        longest = max(longest, bins[at + 1] - bins[at])
    spare = np.empty(longest, LINE)
    for at in range(first, stop):
        own, keys = lines[bins[at] : bins[at + 1]], within[bins[at] : bins[at + 1]]
        cursor, total = np.zeros(1 << shift, np.uint64), np.uint64(0)
        for row in range(len(keys)):
            cursor[keys[row]] += np.uint64(1)
            spare[row] = own[row]
        for key in range(1 << shift):
            start[(at << shift) + key] = bins[at] + np.int64(total)
            cursor[key], total = total, total + cursor[key]
        for row in range(len(keys)):
            own[cursor[keys[row]]] = spare[row]
            cursor[keys[row]] += np.uint64(1)
