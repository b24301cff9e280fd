"""A supplier's terms on each size of a style, over all stores: a multiple, and a minimum unless it is left out.

An integer programme for HiGHS. Near the buy that ignores the terms it moves single units, and beyond that many.
"""

import numpy as np
from scipy import sparse
from scipy.optimize import Bounds, LinearConstraint, milp

from sizerun.buying.demand import Cells, worth_table
from sizerun.parallel import Ints


def meet_terms(
    cells: Cells, pool: Ints, size: Ints, free: Ints, multiple: int, minimum: int
) -> tuple[Ints, float] | None:
    """One style's buy with the same total in each pool as the `free` one, and its gap to the bound; None if
    there is none."""
    pool, size = (np.unique(labels, return_inverse=True)[1] for labels in (pool, size))
    totals, count, sizes = np.bincount(pool, free), len(free), size.max() + 1
    reach = 2 + 3 * -(-max(multiple, minimum) * sizes // count)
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
    found = milp(
        np.r_[-np.diff(worths)[cell, piece] / length, np.zeros(2 * sizes)],
        integrality=1,
        bounds=Bounds(0, np.r_[length, np.full(sizes, totals.sum()), np.ones(sizes)]),
        constraints=LinearConstraint(rows, np.r_[exact, np.zeros(2 * sizes)], np.r_[exact, np.full(2 * sizes, np.inf)]),
        options={"mip_rel_gap": 1e-5, "node_limit": 2_000},
    )
    if found.x is None:
        return None
    bought = cells.floor + np.bincount(cell, np.rint(found.x[: len(cell)]), count).astype(np.int64)
    return bought, max(found.fun - found.mip_dual_bound, 0)
