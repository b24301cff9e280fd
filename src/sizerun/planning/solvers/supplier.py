"""A supplier's terms on each size of a style, over all stores: a multiple, and a minimum unless it is left out.

An integer programme for HiGHS. Near the buy that ignores the terms it moves single units, and beyond that many.
"""

import numpy as np
from scipy import sparse
from scipy.optimize import Bounds, LinearConstraint, milp

from sizerun.planning.solvers.worth import Cells, worth_table
from sizerun.runtime.arrays import Ints


def meet_terms(
    cells: Cells, pool: Ints, size: Ints, free: Ints, multiple: int, minimum: int
) -> tuple[Ints, float] | None:
    """One style's buy, and its gap to the bound; None if there is none.

    Args:
        cells: The style's.
        pool: Each one's row of the plan, whose total stays as it is.
        size: What the terms count each one under.
        free: The best buy without the terms.
        multiple: Each size's total is a multiple of this.
        minimum: Each size's total is 0 or at least this.
    """
    pool, size = (np.unique(labels, return_inverse=True)[1] for labels in (pool, size))
    totals, count, sizes = np.bincount(pool, free), len(free), size.max() + 1
    reach = 1 + 2 * -(-max(multiple, minimum) * sizes // count)
    most = totals[pool].astype(int)
    near = free[:, None] + np.arange(-reach, reach + 1)
    edges = np.column_stack([cells.floor, near.clip(cells.floor[:, None], most[:, None]), most])
    worths = np.take_along_axis(worth_table(cells, int(most.max())), edges, axis=1)
    cell, piece = np.nonzero(np.diff(edges))
    length = np.diff(edges)[cell, piece]

    # The columns are the pieces, each size's number of multiples, and whether it is ordered.
    in_pool, in_size = (
        sparse.csr_array((np.ones(len(cell)), (labels[cell], np.arange(len(cell)))), (labels.max() + 1, len(cell)))
        for labels in (pool, size)
    )
    one = sparse.eye_array(sizes)
    rows = sparse.block_array(
        [
            [in_pool, None, None],
            [in_size, -multiple * one, None],
            [None, multiple * one, -minimum * one],
            [None, -multiple * one, totals.sum() * one],
        ]
    )
    exact = np.r_[totals - np.bincount(pool, cells.floor), -np.bincount(size, cells.floor)]
    costs, pieces = np.r_[-np.diff(worths)[cell, piece] / length, np.zeros(2 * sizes)], len(cell)
    limits = LinearConstraint(rows, np.r_[exact, np.zeros(2 * sizes)], np.r_[exact, np.full(2 * sizes, np.inf)])
    low, high = np.zeros(len(costs)), np.r_[length, np.full(sizes, totals.sum()), np.ones(sizes)]
    # Once the sizes' totals are whole, the rest is a transport problem, whose corners are whole by themselves.
    whole, options = np.arange(len(costs)) >= pieces, {"mip_rel_gap": 1e-4, "node_limit": 2_000, "presolve": False}
    found = milp(costs, integrality=whole, bounds=Bounds(low, high), constraints=limits, options=options)
    if found.x is None:
        return None
    low[pieces:] = high[pieces:] = np.rint(found.x[pieces:])
    corner = milp(costs, bounds=Bounds(low, high), constraints=limits).x[:pieces]
    return cells.floor + np.bincount(cell, np.rint(corner), count).astype(np.int64), max(
        found.fun - found.mip_dual_bound, 0
    )
