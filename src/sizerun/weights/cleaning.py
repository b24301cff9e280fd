"""Weights that make doubtful labels count for less."""

import warnings
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from sizerun.errors import InputError, needing
from sizerun.runtime.arrays import Floats
from sizerun.runtime.executors import spread

_SHARES = (0, 0.05, 0.1, 0.2, 0.3)
_BETAS = (0, 0.5, 1, 2, 4)  # over the standard deviation of the doubts, since each metric has a scale of its own


@dataclass(frozen=True)
class Weighting:
    """The weights that did best on validation data."""

    weights: Floats
    strength: float
    """The share that was pruned, or beta. At 0 the weights are uniform."""
    scores: dict[float, float]
    """The validation score of each strength that was tried."""


def hard_weights(doubt: Floats, share: float) -> Floats:
    """0 for the `share` of the examples whose `doubt` is highest, and 1 for the rest.

    >>> hard_weights(np.array([0.1, 0.9, 0.3, 0.2]), 0.25)
    array([1., 0., 1., 1.])
    """
    if not 0 <= share < 1:
        raise InputError(f"The share to prune must be at least 0 and below 1, not {share}")
    weights = np.ones(len(doubt))
    weights[np.argsort(-doubt, kind="stable")[: round(share * len(doubt))]] = 0
    return weights


def soft_weights(doubt: Floats, beta: float) -> Floats:
    """exp(-`beta` * `doubt`) for each example, scaled to a mean of 1."""
    if not 0 <= beta < np.inf:
        raise InputError(f"Beta must be 0 or more, not {beta}")
    weights = np.exp(-beta * (doubt - doubt.min()))
    return np.asarray(weights / weights.mean())


def choose_weights(
    doubt: Floats,
    score: Callable[[Floats], float],
    method: Literal["hard", "soft"] = "soft",
    strengths: Iterable[float] | None = None,
    n_jobs: int = -1,
) -> Weighting:
    """Try several strengths of one weighting. Of equal scores, the gentlest wins.

    Args:
        doubt: For each example, a measure of uncertainty in which more means less sure.
        score: Trains with some weights, and says how good the model is on validation data. More is better.
        method: Whether to prune examples (`hard_weights`), or to weight them down (`soft_weights`).
        strengths: The shares or the betas to try. By default, five from 0 upwards.
        n_jobs: The threads that they run on, outside `sizerun.on_cluster`.
    """
    weigh = {"hard": hard_weights, "soft": soft_weights}[method]
    usual = _SHARES if method == "hard" else [beta / (float(doubt.std()) or 1) for beta in _BETAS]
    tried = sorted(usual if strengths is None else strengths)
    found = list(spread(score, (weigh(doubt, strength) for strength in tried), n_jobs))
    best = tried[int(np.nanargmax(found))]
    return Weighting(weigh(doubt, best), best, dict(zip(tried, found, strict=True)))


def confident_weights(probabilities: Floats, labels: ArrayLike) -> Floats:
    """Confident learning (Northcutt, Jiang and Chuang): 0 for each of the `labels` that cleanlab finds wrong.

    The `probabilities` are (examples, classes), and out of fold. The work grows with the square of the classes.
    """
    with needing("advisor"):
        from cleanlab.filter import find_label_issues

    classes, labels = np.unique(np.asarray(labels), return_inverse=True)
    known = probabilities[:, classes] + 1e-9
    known /= known.sum(axis=1, keepdims=True)
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # one for each class with a single example
        return np.asarray(1.0 - find_label_issues(labels, known, n_jobs=1))


def clean_chance(chance: Floats, classes: ArrayLike, noise: float) -> Floats:
    """The chance that each label is right, if a share `noise` of all labels were drawn blindly from their `classes`.

    `chance` is the model's present probability for the label. As a weight on each step of one training, this needs
    no folds, and the mean of one minus it is the next estimate of the `noise`.
    """
    clean = (1 - noise) * chance
    return np.asarray(clean / (clean + noise / np.asarray(classes) + 1e-12))
