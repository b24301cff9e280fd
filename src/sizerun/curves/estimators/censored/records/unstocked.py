"""Sizes that sell although the records never show them in stock.

A closing count of zero beside a sale reads as a delivery that sold out. Were that believed of a size which the stock
lacks, or which is ordered at the till, its sales would count and its silences would not, and it would take the curve.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from sizerun.curves.panel.layout import HELD, UNLISTED, Panel
from sizerun.curves.panel.study import LaidOut, Study
from sizerun.curves.panel.tree import Level
from sizerun.messages import counted, listed
from sizerun.notes import Note
from sizerun.runtime.arrays import Flags, Floats, Ints, owners
from sizerun.runtime.kernels import kernel
from sizerun.runtime.partitions import Span

_REFILLS = 3
_FEWEST_COUNTS = 4  # one in each period: with fewer, stock may well have come and gone unseen


class _Found(NamedTuple):
    lacking: Floats
    """For each size's code: the units of the styles whose stock lacks it."""
    ordered: float
    """The units of sizes that were never in stock on their shelves."""
    outlasted: Span


def mend_unstocked(study: Study) -> tuple[Study, list[Note]]:
    """A `study` in which the sizes that its stock lacks have no figures, and those never held are out; and notes."""
    if not study.history.stock_role:
        return study, []
    mentioned, suspects = study.partitions.total(_look, len(study.history.sizes))
    if not suspects:
        return study, []
    first, stop = study.facts.periods.intervals.T
    often = len(study.facts.periods.count_periods) >= _FEWEST_COUNTS and (stop - first).max() == 1
    closing = bool(study.history.stock_role == "closing_stock" and often and not study.facts.only_sales)
    unheld, delivered = study.partitions.total(_count_unheld, len(mentioned))
    partitions, found = study.partitions.keep(_mend, mentioned > 0, 2 * delivered > unheld, closing, study.leaves)
    totals = study.totals._replace(outlasted=found.outlasted, untracked=study.totals.untracked + found.lacking.sum())
    study, notes = replace(study, partitions=partitions, totals=totals), []
    if found.lacking.sum() >= 0.005 * totals.sold.sum():
        sizes = listed(study.history.labels("size").gather(np.argsort(-found.lacking)[: (found.lacking > 0).sum()]))
        said = f"{counted(found.lacking.sum(), 'unit')} sold in sizes that the stock of their style lacks ({sizes})."
        notes.append(Note(f"{said} They are judged by their sales alone."))
    if found.ordered >= 0.005 * totals.sold.sum():
        said = f"{counted(found.ordered, 'unit')} sold of sizes that their store never had in stock."
        notes.append(Note(f"{said} They are taken for orders, which only some shoppers place."))
    return study, notes


def _counted(part: LaidOut) -> Flags:
    """Whether each slot is of a series that has any stock figure."""
    return np.repeat(
        np.maximum.reduceat(part.panel.listed, part.series.start[:-1]) > UNLISTED, np.diff(part.series.start)
    )


def _look(part: LaidOut, sizes: int) -> tuple[Floats, int]:
    """The figures that each size's code has, and the slots that sold and were never held."""
    panel = part.panel
    if not (suspects := int(((panel.listed < HELD) & (panel.sold > 0) & _counted(part)).sum())) and panel.listed.all():
        return np.bincount(part.series.size, minlength=sizes).astype(float), 0
    return np.bincount(part.series.size[part.series.run_slots()], panel.listed, sizes), suspects


def _unheld(part: LaidOut) -> tuple[Flags, Flags]:
    """Whether each slot sold without ever being counted in stock; and whether it also sold as a delivery would."""
    series, panel, one = part.series, part.panel, owners(part.series.start)
    unheld = series.tracked[one] & (panel.listed < HELD) & (panel.sold > 0)
    return unheld, _sold_as_delivered(panel, series.start, one, np.flatnonzero(unheld))


def _count_unheld(part: LaidOut, sizes: int) -> tuple[Floats, ...]:
    return tuple(np.bincount(part.series.size[part.series.run_slots()], one, sizes) for one in _unheld(part))


def _mend(part: LaidOut, mentioned: Flags, delivered: Flags, closing: bool, leaves: Level) -> tuple[LaidOut, _Found]:
    """Orders look like deliveries now and then, so those are believed only of a size that is mostly `delivered`."""
    series, panel, run_slot = part.series, part.panel, part.series.run_slots()
    one, size, counted_ = owners(series.start), series.size[run_slot], _counted(part)
    tracked = series.tracked[one]
    figures, sold = (np.bincount(run_slot, values * counted_) for values in (panel.listed, panel.sold))
    unknown = ~mentioned[size] & counted_
    lacking = tracked & (unknown | ((figures == 0) & (sold > 0))[run_slot])
    unheld, as_delivered = _unheld(part)
    never_held = unheld & ~lacking & ~(as_delivered & delivered[size]) & closing
    untracked = np.minimum(panel.untracked + np.bincount(one, panel.sold * lacking), np.bincount(one, panel.sold))
    panel = panel._replace(
        supply=panel.supply.copy(),
        outlasted=panel.outlasted | lacking,
        left=np.where(unknown, np.float32(np.nan), panel.left),
        untracked=untracked + 1e-9 * np.bincount(one, lacking),
    )
    ordered = _set_supply(panel, series.start, one, np.flatnonzero(lacking | never_held), lacking)
    by_size = np.bincount(size, panel.sold * lacking, len(mentioned))
    return part._replace(panel=panel), _Found(by_size, ordered, *part.by_leaf(leaves, panel.outlasted))


@kernel
def _sold_as_delivered(panel: Panel, start: Ints, series: Ints, slots: Ints) -> Flags:
    """A size that sold only in the first period may have come and gone.

    One that sold in each of the first few, and never more than at first, may have been refilled and sold out each time.
    """
    found = np.zeros(len(series), np.bool_)
    for slot in slots:
        one = series[slot]
        width, first = start[one + 1] - start[one], panel.cell_start[one] + slot - start[one]
        later, refilled = False, True
        for row in range(panel.rows[one]):
            units, supply = panel.units[first + row * width], panel.supply[first + row * width]
            later |= row > 0 and units > 0 and supply < np.inf
            refilled &= units <= panel.units[first] and (units > 0 or row >= _REFILLS)
        found[slot] = refilled or not later
    return found


@kernel
def _set_supply(panel: Panel, start: Ints, series: Ints, slots: Ints, lacking: Flags) -> float:
    """Returns the units that are taken for orders."""
    ordered = 0.0
    for slot in slots:
        one = series[slot]
        width, first = start[one + 1] - start[one], panel.cell_start[one] + slot - start[one]
        for at in range(first, first + panel.rows[one] * width, width):
            if lacking[slot]:
                panel.supply[at] = np.inf
            elif panel.supply[at] < np.inf:
                panel.supply[at], ordered = 0, ordered + panel.units[at]
    return ordered
