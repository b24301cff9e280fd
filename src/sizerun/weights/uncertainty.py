"""How unsure a classifier is of each example, from repeated probabilities: dropout passes, or an ensemble's members.

The metrics are those of Bahuleyan, Lasserre, Lefakis and Shirvany, "Knowing When You Don't Know in Online Fashion".
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, fields
from typing import get_args

import numpy as np
from numpy.typing import ArrayLike

from sizerun.errors import InputError
from sizerun.runtime.arrays import Floats, Ints
from sizerun.runtime.executors import spread
from sizerun.settings.weights import Metric

METRICS: tuple[Metric, ...] = get_args(Metric)
Passes = Floats | Iterable[Floats]
"""Probabilities of the shape (passes, examples, classes), whole or in blocks of examples."""


@dataclass(frozen=True)
class Uncertainty:
    """An element for each example. A `stddev` is the standard deviation over the passes, divided by their mean."""

    probabilities: Floats
    """(examples, classes): the mean over the passes."""
    max_proba: Floats
    entropy: Floats
    stddev_pred: Floats
    stddev_true: Floats
    """That of the labelled class, or NaN without labels. It can clean training data, and can never be served."""

    def doubt(self, metric: Metric) -> Floats:
        """One `metric` of uncertainty, turned so that more means less sure."""
        if metric not in METRICS:
            raise InputError(f'"{metric}" is not a metric of uncertainty. They are {", ".join(METRICS)}')
        return 1 - self.max_proba if metric == "max_proba" else np.asarray(getattr(self, metric))


def measure_uncertainty(passes: Passes, labels: ArrayLike | None = None) -> Uncertainty:
    """The uncertainty in some repeated `passes`. `labels` has each example's class, as an index into the last axis.

    >>> measure_uncertainty(np.array([[[0.9, 0.1]], [[0.7, 0.3]]]), [1]).stddev_true.round(3)
    array([0.5])
    """
    parts = []
    done = 0
    for block in [passes] if isinstance(passes, np.ndarray) else passes:
        if block.ndim != 3:
            raise InputError(f"Repeated probabilities must be (passes, examples, classes), not {block.shape}")
        mean = block.mean(axis=0)
        rows = np.arange(block.shape[1])
        true = np.full(len(rows), np.nan)
        if labels is not None:
            true = _variation(block[:, rows, np.asarray(labels)[done : done + len(rows)]])
        entropy = -(mean * np.log(mean, out=np.zeros_like(mean), where=mean > 0)).sum(axis=1)
        predicted = _variation(block[:, rows, mean.argmax(axis=1)])
        parts.append(Uncertainty(mean, mean.max(axis=1), entropy, predicted, true))
        done += len(rows)
    return _joined(parts, np.arange(done))


def out_of_fold(
    repeat: Callable[[Ints, Ints], Passes],
    labels: ArrayLike,
    groups: ArrayLike | None = None,
    *,
    folds: int = 5,
    seed: int = 0,
    n_jobs: int = -1,
) -> Uncertainty:
    """Each example's uncertainty under a model that saw neither it nor its group.

    Args:
        repeat: `repeat(train, held)` fits a model to the examples `train`, and gives passes for those `held`.
        labels: Each example's class, as an index into the last axis of the passes.
        groups: Examples of one group, such as a customer, share a fold. By default each stands alone.
        folds: The number of folds.
        seed: Deals the groups into folds.
        n_jobs: The threads that the folds run on, outside `sizerun.on_cluster`.
    """
    labels = np.asarray(labels)
    group = np.arange(len(labels)) if groups is None else np.unique(np.asarray(groups), return_inverse=True)[1]
    count = group.max(initial=-1) + 1
    if not 2 <= folds <= count:
        raise InputError(f"The number of folds must be from 2 to the number of groups ({count}), not {folds}")
    fold = np.random.default_rng(seed).permutation(count)[group] % folds

    def score(number: int) -> Uncertainty:
        held = np.flatnonzero(fold == number)
        return measure_uncertainty(repeat(np.flatnonzero(fold != number), held), labels[held])

    parts = list(spread(score, range(folds), n_jobs))
    return _joined(parts, np.argsort(fold, kind="stable"))


def _variation(chances: Floats) -> Floats:
    """The standard deviation over the passes, divided by their mean.

    A class that no pass allows gets the most that there can be, which is that of a class that one pass allows.
    """
    mean = chances.mean(axis=0)
    most = np.full_like(mean, (len(chances) - 1) ** 0.5)
    return np.asarray(np.divide(chances.std(axis=0), mean, out=most, where=mean > 0))


def _joined(parts: list[Uncertainty], places: Ints) -> Uncertainty:
    """The parts' examples, one after another, go to `places`."""
    classes = max(part.probabilities.shape[1] for part in parts)
    columns = [[np.pad(part.probabilities, ((0, 0), (0, classes - part.probabilities.shape[1]))) for part in parts]]
    columns += [[getattr(part, field.name) for part in parts] for field in fields(Uncertainty)[1:]]
    return Uncertainty(*(np.concatenate(column)[np.argsort(places)] for column in columns))
