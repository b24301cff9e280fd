"""The plain share of sales."""

from functools import partial

import numpy as np

from sizerun.curves.estimators.estimate import NEVER_SOLD, Estimate, Shares, wilson_interval
from sizerun.curves.panel.study import Study
from sizerun.curves.panel.tree import sums
from sizerun.runtime.arrays import Floats


def estimate_plain(study: Study) -> Estimate:
    """The curves of a `study` by the method `sales`."""
    return Estimate(partial(_shares, study))


def sales_shares(study: Study, depth: int) -> tuple[Floats, Floats]:
    """Each slot's share of its curve's sales at a `depth` of a `study`, or else its group's; and the curve's units."""
    tree = study.tree
    units = tree.add_up(study.totals.weighted, depth)
    total = sums(units, tree.levels[depth].start)
    if depth == tree.groups:
        parent = 1 / sums(np.ones(len(units)), tree.levels[depth].start)
    else:
        parent = sales_shares(study, tree.groups)[0][tree.scale_slots(depth)] if not total.all() else total
    return np.divide(units, total, out=parent.copy(), where=total > 0), total


def _shares(study: Study, depth: int) -> Shares:
    share, units = sales_shares(study, depth)
    low, high = wilson_interval(share, units)
    alone = sums(np.ones(len(share)), study.tree.levels[depth].start) == 1
    return Shares(share, np.where(alone, 1, low), high, 1.0 * (units > 0), np.where(share == 0, NEVER_SOLD, 0))
