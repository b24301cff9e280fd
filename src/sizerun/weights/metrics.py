"""Ready-made metrics and constraints. Each knows whether more of it is better."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from sizerun.errors import InputError
from sizerun.runtime.arrays import Floats, Ints
from sizerun.weights.grouping import numbered

Scorer = Callable[..., float]
"""`f(y_true, y_pred, groups, queries)`. It may leave out the last argument, or the last two."""


@dataclass(frozen=True)
class Measure:
    """A metric, ready to be called with all four arguments."""

    metric: Scorer
    sign: int
    """1 if more of it is better, and -1 if less."""
    arguments: int
    """How many of the four it takes."""

    @classmethod
    def of(cls, metric: Scorer, greater_is_better: bool) -> "Measure":
        """Wrap a `metric`. `greater_is_better` counts unless the metric has an attribute of that name."""
        if not callable(metric):
            raise InputError(f"The metric must be a function of y_true, y_pred and groups, not {metric!r}")
        kinds = [parameter.kind for parameter in inspect.signature(metric).parameters.values()]
        positional = sum(kind <= inspect.Parameter.POSITIONAL_OR_KEYWORD for kind in kinds)
        arguments = 4 if inspect.Parameter.VAR_POSITIONAL in kinds else positional
        return cls(metric, 1 if getattr(metric, "greater_is_better", greater_is_better) else -1, arguments)

    def __call__(self, y_true: Any, y_pred: Any, groups: Any = None, queries: Any = None) -> float:
        if self.arguments == 2 and y_pred.shape[1:] == (2,):  # as scikit-learn's scorers call theirs
            y_pred = y_pred[:, 1]
        arguments = (y_true, y_pred, groups) if queries is None else (y_true, y_pred, groups, queries)
        return float(self.metric(*arguments[: self.arguments]))

    @property
    def anonymous(self) -> bool:
        """Whether groups and queries may come as numbers, which is much faster than as text."""
        if isinstance(self.metric, WorstGroup | GroupGap):
            return Measure.of(self.metric.metric, True).anonymous
        if isinstance(self.metric, PrecisionAtK | AccuracyAtCoverage):
            return True
        return self.metric in (accuracy, false_positive_rate) or self.arguments == 2

    def by_group(self, y_true: Any, y_pred: Any, groups: Any, queries: Any, code: Ints, count: int) -> Floats:
        """The metric of `y_true`, `y_pred`, `groups` and `queries` within each group; NaN for one with no rows.

        `code` has each row's group, as a number below `count`.
        """
        found = np.full(count, np.nan)
        for group in range(count):
            rows = np.flatnonzero(code == group)
            if len(rows):
                found[group] = self(*(None if one is None else one[rows] for one in (y_true, y_pred, groups, queries)))
        return found


def accuracy(y_true: Any, y_pred: Any, groups: Any = None) -> float:
    """The share of the rows in which `y_pred` equals `y_true`. It ignores the `groups`."""
    return float((y_true == y_pred).mean())


def false_positive_rate(y_true: Any, y_pred: Any, groups: Any = None) -> float:
    """The share of the rows with 0 or False in `y_true` that `y_pred` calls positive; NaN if there are none.

    It ignores the `groups`.
    """
    return float((y_pred[y_true == 0] != 0).mean()) if (y_true == 0).any() else np.nan


@dataclass(frozen=True)
class WorstGroup:
    """A metric in the group where it is worst. Without groups, the classes serve."""

    metric: Scorer = accuracy
    greater_is_better: bool = True

    def __post_init__(self) -> None:
        object.__setattr__(self, "greater_is_better", Measure.of(self.metric, self.greater_is_better).sign > 0)

    def __call__(self, y_true: Any, y_pred: Any, groups: Any = None, queries: Any = None) -> float:
        figures = _by_group(self.metric, y_true, y_pred, groups, queries)
        return float((np.fmin if self.greater_is_better else np.fmax).reduce(figures))


@dataclass(frozen=True)
class GroupGap:
    """The distance between a metric's highest and lowest group. Harming the best closes it too: see `NoWorse`."""

    metric: Scorer = accuracy
    greater_is_better: ClassVar[bool] = False

    def __call__(self, y_true: Any, y_pred: Any, groups: Any = None, queries: Any = None) -> float:
        figures = _by_group(self.metric, y_true, y_pred, groups, queries)
        return float(np.fmax.reduce(figures) - np.fmin.reduce(figures))


@dataclass(frozen=True)
class PrecisionAtK:
    """The share of each query's top k rows whose `y_true` is at least `relevant`, averaged over the queries.

    Rows with equal scores share their places, so their order in the table does not count.

    >>> PrecisionAtK(2)(np.array([1, 0, 1]), np.array([0.9, 0.5, 0.5]), None, np.array(["a", "a", "a"]))
    0.75
    """

    k: int = 3
    relevant: float = 1
    greater_is_better: ClassVar[bool] = True

    def __call__(self, y_true: Any, y_pred: Any, groups: Any = None, queries: Any = None) -> float:
        query = np.zeros(len(y_true), int) if queries is None else numbered(queries)
        sizes = np.bincount(query)
        return float(_top_share(y_true >= self.relevant, y_pred, query, np.minimum(sizes, self.k)).mean())


@dataclass(frozen=True)
class AccuracyAtCoverage:
    """Accuracy on the surest share of the rows. It needs `response_method="predict_proba"`, and `classes` in the order
    of the columns unless they are 0, 1, 2 and so on."""

    coverage: float = 0.8
    classes: tuple[Any, ...] | None = None
    greater_is_better: ClassVar[bool] = True

    def __call__(self, y_true: Any, y_pred: Any, groups: Any = None) -> float:
        if y_pred.ndim != 2:
            raise InputError('Accuracy at coverage needs probabilities: give response_method="predict_proba"')
        if self.classes is None and (y_true.dtype.kind not in "iubf" or y_true.max() >= y_pred.shape[1]):
            raise InputError("Give AccuracyAtCoverage its classes, in the order of the columns of predict_proba")
        right = np.asarray(self.classes or range(y_pred.shape[1]))[y_pred.argmax(axis=1)] == y_true
        count = np.ceil([self.coverage * len(right) - 1e-9]).astype(int)
        return float(_top_share(right, y_pred.max(axis=1), np.zeros(len(right), int), count)[0])


@dataclass(frozen=True)
class NoWorse:
    """A constraint: a metric may be worse than with uniform weights `by` this much, overall or in each group."""

    metric: Scorer = accuracy
    by: float = 0.0
    each_group: bool = False
    greater_is_better: bool = True


def _by_group(metric: Scorer, y_true: Any, y_pred: Any, groups: Any, queries: Any) -> Floats:
    code = numbered(y_true if groups is None else groups)
    return Measure.of(metric, True).by_group(y_true, y_pred, groups, queries, code, code.max() + 1)


def _top_share(hit: Floats, score: Floats, query: Ints, places: Ints) -> Floats:
    """The share of hits among each query's best `places`."""
    order = np.lexsort((-score, query))
    sizes = np.bincount(query)
    last = score[order[np.cumsum(sizes) - sizes + places - 1]][query]  # the score in the query's last place
    above, tied = score > last, score == last
    places_left = places - np.bincount(query, above)
    hits = np.bincount(query, hit & above) + np.bincount(query, hit & tied) * places_left / np.bincount(query, tied)
    return np.asarray(hits / places)
