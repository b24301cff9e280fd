"""A linear ranker with the pairwise hinge loss."""

from typing import Any, Self

import numpy as np
from scipy.optimize import minimize
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted, validate_data

from sizerun.runtime.arrays import Floats, Ints
from sizerun.weights.grouping import numbered

_PARTNERS = 8
_ROUNDED = 0.2  # the width over which the hinge's corner is rounded, for the solver


def sample_pairs(y: Floats, query: Ints, random: np.random.Generator) -> tuple[Ints, Ints]:
    """The better and the worse row, by their labels `y`, of pairs that share a `query`.

    Each row meets up to 8 others at `random`, so the work stays linear.
    """
    order = np.argsort(query + random.random(len(query)))
    sizes = np.bincount(query)
    size = np.repeat(sizes, sizes)
    first = np.repeat(np.cumsum(sizes) - sizes, sizes)
    apart = np.arange(1, _PARTNERS + 1)[:, None]
    other = order[first + (np.arange(len(order)) - first + apart) % size]
    real = (apart < size) & (y[order] > y[other])
    return np.broadcast_to(order, other.shape)[real], other[real]


class HingeRanker(BaseEstimator):  # type: ignore[misc]
    """Minimises the mean of max(0, 1 - score of the better row + score of the worse) + alpha |coef|^2 / 2.

    A pair's weight is the geometric mean of its rows' weights.
    """

    def __init__(self, alpha: float = 1e-3, warm_start: bool = False) -> None:
        """`alpha` is the penalty. With `warm_start`, a second fit starts from the first one's coefficients."""
        self.alpha = alpha
        self.warm_start = warm_start

    def fit(self, X: Any, y: Any, sample_weight: Any = None, queries: Any = None) -> Self:
        """Learn to rank the rows of `X` by `y` within their `queries`, each row with its `sample_weight`."""
        start = getattr(self, "coef_", None) if self.warm_start else None
        X, y = validate_data(self, X, y, accept_sparse="csr", y_numeric=True)
        query = np.zeros(len(y), int) if queries is None else numbered(queries)
        better, worse = sample_pairs(y, query, np.random.default_rng(0))
        rows = np.ones(len(y)) if sample_weight is None else np.asarray(sample_weight, float)
        weight = np.sqrt(rows[better] * rows[worse])
        weight /= weight.sum() or 1

        def loss(coef: Floats) -> tuple[float, Floats]:
            scores = X @ coef
            short = 1 + _ROUNDED / 2 - scores[better] + scores[worse]
            slope = (short / _ROUNDED).clip(0, 1)
            pull = np.bincount(worse, weight * slope, len(y)) - np.bincount(better, weight * slope, len(y))
            hinge = weight @ (slope * (short - slope * _ROUNDED / 2))
            return hinge + self.alpha * coef @ coef / 2, X.T @ pull + self.alpha * coef

        self.coef_ = minimize(loss, np.zeros(X.shape[1]) if start is None else start, jac=True, method="L-BFGS-B").x
        return self

    def predict(self, X: Any) -> Floats:
        """A score for each row of `X`. Higher ranks first."""
        check_is_fitted(self)
        return np.asarray(validate_data(self, X, accept_sparse="csr", reset=False) @ self.coef_)
