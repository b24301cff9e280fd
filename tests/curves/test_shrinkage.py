import numpy as np
import pytest

from sizerun.curves.estimators.censored import shrinkage
from sizerun.curves.panel.study import prepare
from sizerun.io import read_history


def test_the_passes_over_the_tree_equal_one_large_gaussian_solve(sales):
    ragged = sales.filter(~((sales["group"] == "Dresses") & (sales["size"] == "6")))
    tree = prepare(read_history(ragged.drop("store"), levels=["group", "style"]), pooled=True).tree
    before, leaves, random = shrinkage.prior(tree), tree.levels[-1], np.random.default_rng(0)

    mean, covariance = tree.guess, None
    for depth, level in enumerate(tree.levels):
        own = np.zeros((level.start[-1],) * 2)
        for first, stop in zip(level.start, level.start[1:], strict=False):
            z, (tilt, bend, wiggle, _) = level.z[first:stop], before.variances[depth]
            q = (z**2 - 1) / 2
            own[first:stop, first:stop] = tilt * np.outer(z, z) + bend * np.outer(q, q) + wiggle * np.eye(len(z))
        if depth:
            up = tree.parent_slots(depth)
            mean, own = mean[up], own + covariance[np.ix_(up, up)]
        covariance = own

    precision, blocks = np.zeros_like(covariance), []
    for first, stop in zip(leaves.start, leaves.start[1:], strict=False):
        root = random.normal(size=(stop - first, 3))
        blocks.append(np.s_[first:stop, first:stop])
        precision[blocks[-1]] = root @ root.T
    information = random.normal(size=len(mean))
    expected = np.linalg.inv(np.linalg.inv(covariance) + precision)

    def flat(matrix):
        return np.concatenate([matrix[block].ravel() for block in blocks])

    after = shrinkage.shrink(tree, before, flat(precision), information, len(tree.levels) - 1)
    assert after.means[-1] == pytest.approx(mean + expected @ (information - precision @ mean))
    assert after.covariances[-1] == pytest.approx(flat(expected))
