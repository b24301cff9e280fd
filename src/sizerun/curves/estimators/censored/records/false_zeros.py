"""Counts that drop to zero because a feed broke, and not because the stock went."""

from dataclasses import replace

import numpy as np

from sizerun.curves.panel.layout import Panel
from sizerun.curves.panel.study import LaidOut, Study
from sizerun.messages import counted
from sizerun.notes import Note
from sizerun.runtime.arrays import Floats, Ints
from sizerun.runtime.kernels import fan_out, kernel

_VANISHED = 3  # units
_SELLS_ON, _FEWEST_SELLING = 0.75, 10  # as often as before; and in so many cells


def mend_false_zeros(study: Study) -> tuple[Study, list[Note]]:
    """A `study` without the zeros in which several units vanish unsold, if on the whole those sell on; and notes."""
    if not study.coverage or not study.timed:
        return study, []
    closing = study.history.stock_role == "closing_stock"
    cells, selling, usual, units = study.partitions.total(_look, closing)
    if selling < max(_SELLS_ON * usual, _FEWEST_SELLING):
        return study, []
    totals = study.totals._replace(untracked=study.totals.untracked + units)
    said = f"{counted(cells, 'count')} of zero made no sense: the stock vanished unsold, and the sales went on."
    note = Note(f"{said} Stock-outs there were judged by the sales alone.", warning=True)
    return replace(study, partitions=study.partitions.keep(_mend, closing)[0], totals=totals), [note]


def _look(part: LaidOut, closing: bool) -> Floats:
    return np.asarray(sum(fan_out(_find, part.panel.cell_start, part.series.start, part.panel, closing, False)))


def _mend(part: LaidOut, closing: bool) -> tuple[LaidOut, int]:
    panel = part.panel._replace(supply=part.panel.supply.copy(), untracked=part.panel.untracked.copy())
    fan_out(_find, panel.cell_start, part.series.start, panel, closing, True)
    return part._replace(panel=panel), 0


@kernel
def _find(first: int, stop: int, start: Ints, panel: Panel, closing: bool, mend: bool) -> Floats:
    """The cells at such a zero, those that sold, those that would have as the cell before did, and their units."""
    found = np.zeros(4)
    for one in range(first, stop):
        width = start[one + 1] - start[one]
        end = panel.cell_start[one] + panel.rows[one] * width
        for cell in range(panel.cell_start[one] + width, end):
            before, at = np.uint64(cell - width), np.uint64(cell)
            if not _VANISHED <= panel.supply[before] - panel.units[before] - panel.supply[at] < np.inf:
                continue
            for own in range(cell, end, width):
                units = panel.units[own]
                if panel.supply[own] - closing * units != 0:
                    break
                found += np.array([1.0, units > 0, panel.units[before] > 0, units])
                if mend:  # a series is known to be partly untracked by its units
                    panel.supply[own], panel.untracked[one] = np.inf, panel.untracked[one] + units + 1e-9
    return found
