"""The plain share of sales."""

from functools import partial

import numpy as np

from sizerun.curves.estimators.estimate import NEVER_SOLD, Estimate, Shares, wilson_interval
from sizerun.curves.study import Study
from sizerun.curves.tree import sums
from sizerun.runtime.arrays import Floats


def estimate_plain(study: Study) -> Estimate:
    return Estimate(partial(_shares, study))


def sales_shares(study: Study, depth: int) -> tuple[Floats, Floats]:
    """Each slot's share of its curve's sales, and the curve's units. With no sales, it is the ladder's share."""
    tree = study.tree
    units = tree.add_up(study.totals.weighted, depth)
    total = sums(units, tree.levels[depth].start)
    if depth == tree.ladders:
        parent = 1 / sums(np.ones(len(units)), tree.levels[depth].start)
    else:
        parent = sales_shares(study, tree.ladders)[0][tree.ladder_slots(depth)] if not total.all() else total
    return np.divide(units, total, out=parent.copy(), where=total > 0), total


def _shares(study: Study, depth: int) -> Shares:
    share, units = sales_shares(study, depth)
    low, high = wilson_interval(share, units)
    alone = sums(np.ones(len(share)), study.tree.levels[depth].start) == 1
    return Shares(share, np.where(alone, 1, low), high, 1.0 * (units > 0), np.where(share == 0, NEVER_SOLD, 0))
