from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from scipy.linalg import block_diag
from scipy.special import softmax

from sizerun.curves.estimators.censored import shrinkage
from sizerun.curves.panel.study import lay_out_study
from sizerun.curves.panel.surveying import survey_history
from sizerun.curves.panel.tree import LEANS
from sizerun.io import read_history
from sizerun.sample import REAL_CHAIN, simulate_chain
from sizerun.settings.curves import HistorySettings


def tree_of(sales, by):
    return lay_out_study(survey_history(read_history(sales, settings=HistorySettings(by=by))), pooled=True).tree


def nodes(level):
    return [slice(*ends) for ends in zip(level.start, level.start[1:], strict=False)]


def joint_prior(tree, variances, *, shared_leans=True):
    """The mean and the covariance of all the leaves' log shares together."""
    mean, covariance = tree.guess, 0
    for depth, (level, (own, leans)) in enumerate(zip(tree.levels, variances, strict=True)):
        blocks = (
            level.shapes[at] * own[:-1] @ level.shapes[at].T + own[-1] * np.eye(at.stop - at.start)
            for at in nodes(level)
        )
        added = block_diag(*blocks)
        if len(level.lean) and shared_leans:
            loadings = np.zeros((level.start[-1], level.lean.max() + 1))
            for at, indexes in zip(nodes(level), level.lean, strict=True):
                loadings[at, indexes] = level.shapes[at, ::2]
            added += loadings * leans[np.arange(loadings.shape[1]) % len(LEANS)] @ loadings.T
        if depth:
            up = tree.parent_slots(depth)
            mean, added = mean[up], added + covariance[np.ix_(up, up)]
        covariance = added
    return mean, covariance


def evidence(leaves, random):
    roots = [random.normal(size=(at.stop - at.start, 3)) for at in nodes(leaves)]
    return block_diag(*(root @ root.T for root in roots))


def flat(matrix, leaves):
    return np.concatenate([matrix[at, at].ravel() for at in nodes(leaves)])


def solved(mean, covariance, precision, information):
    posterior = np.linalg.inv(np.linalg.inv(covariance) + precision)
    return mean + posterior @ (information - precision @ mean), posterior


def test_the_passes_over_the_tree_equal_one_large_gaussian_solve(sales):
    ragged = sales.filter(~((sales["group"] == "Dresses") & (sales["size"] == "6")))
    tree, random = tree_of(ragged.drop("store"), ["group", "style"]), np.random.default_rng(0)
    before, leaves = shrinkage.prior(tree), tree.levels[-1]
    precision, information = evidence(leaves, random), random.normal(size=leaves.start[-1])
    mean, covariance = solved(*joint_prior(tree, before.variances), precision, information)

    after = shrinkage.shrink(tree, before, flat(precision, leaves), information, len(tree.levels) - 1)
    assert after.means[-1] == pytest.approx(mean)
    assert after.covariances[-1] == pytest.approx(flat(covariance, leaves))


def test_stores_that_lean_along_two_axes_settle_near_the_joint_solve():
    sales = simulate_chain(replace(REAL_CHAIN, styles=2, stores=10, seed=1)).sales
    tree = tree_of(sales.filter(pl.col("group").is_in(["Jeans", "Bras", "Dresses"])), ["group", "store"])
    posterior, leaves, random = shrinkage.prior(tree), tree.levels[-1], np.random.default_rng(0)
    assert (leaves.lean.shape, len(np.unique(leaves.lean % len(LEANS)))) == ((30, 2), 3)
    variances = posterior.variances
    prior = joint_prior(tree, variances)
    shares = [softmax(prior[0][at]) for at in nodes(leaves)]
    precision = block_diag(*(100 * (np.diag(one) - np.outer(one, one)) for one in shares))  # of 100 units each
    information = precision @ random.multivariate_normal(*prior)
    mean, covariance = solved(*prior, precision, information)
    without_leans, _ = solved(*joint_prior(tree, variances, shared_leans=False), precision, information)

    for _ in range(30):  # the leans take one step at a time
        posterior = shrinkage.shrink(tree, posterior, flat(precision, leaves), information, len(tree.levels) - 1)
        posterior = posterior._replace(variances=variances)
    assert np.abs(posterior.means[-1] - mean).mean() < 0.15 * np.abs(without_leans - mean).mean()
    for share, at, first in zip(shares, nodes(leaves), leaves.square, strict=False):
        contrast = np.eye(len(share)) - share  # a curve's log shares are known only up to a constant
        ours = posterior.covariances[-1][first : first + len(share) ** 2].reshape(len(share), -1)
        errors = [np.sqrt(np.diag(contrast @ one @ contrast.T)) for one in (ours, covariance[at, at])]
        assert errors[0] == pytest.approx(errors[1], rel=0.15)
