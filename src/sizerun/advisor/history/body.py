"""The latent body: a few numbers for each person, from which their place on every scale follows.

    place = loadings[scale] . body + shift of the style + noise[scale],    body ~ Normal(0, I)

The loadings come from how one customer's purchases agree across scales. They say how much a shoe tells of a shirt.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from sizerun.runtime.arrays import Floats, Ints, offsets

FACTORS = 4

_PRIOR_PAIRS = 15
_PRIOR_OWN, _PRIOR_CATEGORY, _PRIOR_OTHER = 0.7, 0.65, 0.4  # covariances, where few customers show them


@dataclass(frozen=True)
class Body:
    """How each size scale, and each of the shop's body measures, bears on the latent body."""

    loadings: Floats
    """(scales, FACTORS). Row 0 serves any scale that is new."""
    noise: Floats
    """For each scale, the variance of a place that the body leaves unexplained."""
    measured: Floats
    """(measures, FACTORS): the covariance of each measure with the body."""
    between: Floats
    """(measures, measures): the covariance of the measures with each other."""

    def prior(self, measures: Floats) -> Floats:
        """(rows, 2, FACTORS): the mean and the variances of the body, given whichever `measures` each row has."""
        prior = np.zeros((len(measures), 2, FACTORS), np.float32)
        present = ~np.isnan(measures)
        if not present.any():
            prior[:, 1] = 1
            return prior
        pattern = (present << np.arange(present.shape[1]) % 63).sum(axis=1)
        order = np.argsort(pattern, kind="stable")
        start = offsets(np.unique(pattern, return_counts=True)[1])
        for rows in np.split(order, start[1:-1]):
            has = present[rows[0]]
            slopes = np.linalg.solve(self.between[has][:, has], self.measured[has])
            prior[rows, 0] = measures[rows][:, has] @ slopes
            prior[rows, 1] = np.maximum(1 - (slopes * self.measured[has]).sum(axis=0), 0.1)
        return prior


def fit_body(places: Floats, scale: Ints, customer: Ints, measures: Floats, categories: Ints) -> Body:
    """Fit the model to kept lines.

    Args:
        places: The place of each line's size, net of its style's shift.
        scale: The number of each line's scale.
        customer: The number of each line's customer.
        measures: (lines, measures): normal scores, with NaN for what is missing.
        categories: The key of each scale's category.
    """
    count = np.bincount(scale, minlength=len(categories))
    covariance = _covariance(places, scale, customer, categories)
    # Weighted, so that the factors serve the large scales, and not the noise of the small ones.
    weight = np.sqrt(count + 1)
    values, vectors = np.linalg.eigh(covariance * np.outer(weight, weight))
    top = np.argsort(-values)[:FACTORS]
    loadings = np.zeros((len(categories), FACTORS))
    loadings[:, : len(top)] = vectors[:, top] * np.sqrt(np.maximum(values[top], 0)) / weight[:, None]
    variance = (np.bincount(scale, places**2, len(categories)) + _PRIOR_PAIRS) / (count + _PRIOR_PAIRS)
    noise = np.maximum(variance - (loadings**2).sum(axis=1), 0.05)

    present, scores = ~np.isnan(measures), np.nan_to_num(measures).astype(float)
    measured = np.zeros((measures.shape[1], FACTORS))
    for at in range(measures.shape[1]):
        seen = np.bincount(scale, present[:, at], len(categories))
        agreed = np.bincount(scale, scores[:, at] * places, len(categories))
        measured[at] = np.linalg.solve(loadings.T * seen @ loadings + 30 * np.eye(FACTORS), loadings.T @ agreed)
    values, vectors = np.linalg.eigh(scores.T @ scores / (present.T.astype(float) @ present + 1))
    return Body(loadings, noise, measured, vectors * np.maximum(values, 0.1) @ vectors.T)


def _covariance(places: Floats, scale: Ints, customer: Ints, categories: Ints) -> Floats:
    """The mean product of two different purchases by one customer. A busy customer counts for less than their pairs."""
    weight = 1 / np.bincount(customer)[customer]

    shape = customer.max(initial=0) + 1, len(categories)

    def products(values: Floats) -> Floats:
        sums = sparse.csr_array((values * np.sqrt(weight), (customer, scale)), shape)
        return np.asarray((sums.T @ sums).toarray() - np.diag(np.bincount(scale, weight * values**2, len(categories))))

    prior = np.where(categories[:, None] == categories, _PRIOR_CATEGORY, _PRIOR_OTHER)
    np.fill_diagonal(prior, _PRIOR_OWN)
    return np.asarray((products(places) + _PRIOR_PAIRS * prior) / (products(np.ones(len(places))) + _PRIOR_PAIRS))
