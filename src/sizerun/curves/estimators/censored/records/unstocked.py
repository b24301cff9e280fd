"""Sizes that sell although the records never show them in stock.

A closing count of zero beside a sale reads as a delivery that sold out. Were that believed of a size which the stock
lacks, or which is ordered at the till, its sales would count and its silences would not, and it would take the curve.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from sizerun.curves.panel.layout import HELD, UNLISTED, Panel
from sizerun.curves.panel.study import LaidOut, Study
from sizerun.curves.panel.tree import Level, Tree
from sizerun.messages import counted, listed
from sizerun.notes import Note
from sizerun.runtime.arrays import Flags, Floats, Ints, owners
from sizerun.runtime.kernels import kernel
from sizerun.runtime.partitions import Span
from sizerun.sizes.missing import estimate_missing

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
    partitions, found = study.partitions.keep(_mend, mentioned > 0, closing, study.leaves)
    totals = study.totals._replace(outlasted=found.outlasted, untracked=study.totals.untracked + found.lacking.sum())
    study, notes = replace(study, partitions=partitions, totals=totals), []
    if found.lacking.sum() >= 0.005 * totals.sold.sum():
        sizes = listed(study.history.labels("size").gather(np.argsort(-found.lacking)[: (found.lacking > 0).sum()]))
        said = f"{counted(found.lacking.sum(), 'unit')} sold in sizes that the stock of their style lacks ({sizes})."
        notes.append(Note(f"{said} They are judged by their sales alone."))
    if found.ordered >= 0.005 * totals.sold.sum():
        said = f"{counted(found.ordered, 'unit')} sold of sizes that their store never had in stock."
        notes.append(Note(f"{said} They are taken for orders, which only some shoppers place."))
    return replace(study, tree=_with_guesses_raised(study)), notes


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


def _mend(part: LaidOut, mentioned: Flags, closing: bool, leaves: Level) -> tuple[LaidOut, _Found]:
    series, panel, run_slot = part.series, part.panel, part.series.run_slots()
    one, size, counted_ = owners(series.start), series.size[run_slot], _counted(part)
    tracked = series.tracked[one]
    figures, sold = (np.bincount(run_slot, values * counted_) for values in (panel.listed, panel.sold))
    unknown = ~mentioned[size] & counted_
    lacking = tracked & (unknown | ((figures == 0) & (sold > 0))[run_slot])
    never_held = tracked & ~lacking & (panel.listed < HELD) & (panel.sold > 0) & closing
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
def _set_supply(panel: Panel, start: Ints, series: Ints, slots: Ints, lacking: Flags) -> float:
    """Returns the units that are taken for orders.

    A size that sold only in the first period may have come and gone. One that sold in each of the first few, and never
    more than at first, was refilled and sold out each time.
    """
    ordered = 0.0
    for slot in slots:
        one = series[slot]
        width, first = start[one + 1] - start[one], panel.cell_start[one] + slot - start[one]
        cells = range(first, first + panel.rows[one] * width, width)
        later, refilled = 0.0, True
        for at in cells:
            later += panel.units[at] if at > first and panel.supply[at] < np.inf else 0
            refilled &= panel.units[at] <= panel.units[first] and (
                panel.units[at] > 0 or at >= first + _REFILLS * width
            )
        for at in cells:
            if lacking[slot]:
                panel.supply[at] = np.inf
            elif later > 0 and not refilled and panel.supply[at] < np.inf:
                panel.supply[at], ordered = 0, ordered + panel.units[at]
    return ordered


def _with_guesses_raised(study: Study) -> Tree:
    """A size that never lasted a period would have sold at least as much as it did, and as its neighbours suggest."""
    tree, scales = study.tree, study.scales
    lasted, wanted = tree.add_up(study.totals.outlasted, tree.groups) > 0, scales.units.copy()
    for at in np.unique(owners(scales.start)[~lasted & (scales.units > 0)]):
        own = slice(*scales.start[at : at + 2])
        if (known := lasted[own] & (scales.units[own] > 0)).any():
            wanted[own] = np.maximum(
                wanted[own], estimate_missing(scales.scales[at], wanted[None, own], known)[0] * ~lasted[own]
            )
    root = np.arange(len(wanted))
    for depth in range(tree.groups, 0, -1):
        root = tree.parent_slots(depth)[root]
    raised = np.log((np.bincount(root, wanted) + 0.5) / (np.bincount(root, scales.units) + 0.5))
    return replace(tree, guess=tree.guess + raised)
