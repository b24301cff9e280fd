"""A study's supply, read with the caution that its records call for."""

from dataclasses import replace

import numpy as np

from sizerun.curves.panel.layout import Panel
from sizerun.curves.panel.study import LaidOut, Study
from sizerun.runtime.arrays import Floats, Ints
from sizerun.runtime.kernels import fan_out, kernel


def with_sure_supply(study: Study, delay: int) -> Study:
    """A `study` whose supply is only what was surely there as each period opened.

    That leaves out what was booked during the period, and in the `delay` periods before. It is right whenever goods
    really come, and whatever is ordered: sales beyond it count as "at least that much", and come off the lost sales.
    """
    return replace(study, partitions=study.partitions.keep(_sure, delay)[0])


def without_records(study: Study) -> Study:
    """A `study` as if its sales had no stock figures."""
    totals = study.totals._replace(untracked=float(study.totals.sold.sum()), outlasted=np.ones(len(study.totals.sold)))
    return replace(study, partitions=study.partitions.keep(_unrecorded)[0], totals=totals)


def _sure(part: LaidOut, delay: int) -> tuple[LaidOut, int]:
    supply = part.panel.supply.copy()
    fan_out(_take_off_deliveries, part.panel.cell_start, part.series.start, part.panel, delay, supply)
    return part._replace(panel=part.panel._replace(supply=supply)), 0


def _unrecorded(part: LaidOut) -> tuple[LaidOut, int]:
    panel = part.panel
    supply = np.where(np.isnan(panel.supply), panel.supply, np.float32(np.inf))
    panel = panel._replace(supply=supply, untracked=np.add.reduceat(panel.sold, part.series.start[:-1]))
    return part._replace(series=part.series._replace(tracked=np.zeros_like(part.series.tracked)), panel=panel), 0


@kernel
def _take_off_deliveries(first: int, stop: int, start: Ints, panel: Panel, delay: int, sure: Floats) -> None:
    for one in range(first, stop):
        width = start[one + 1] - start[one]
        end = panel.cell_start[one] + panel.rows[one] * width
        for at in range(panel.cell_start[one] + width, end):
            came = panel.supply[at] - max(panel.supply[at - width] - panel.units[at - width], 0)
            for later in range(at, min(at + (delay + 1) * width, end) if 0 < came < np.inf else at, width):
                sure[later] = max(sure[later] - came, 0) if sure[later] < np.inf else sure[later]
