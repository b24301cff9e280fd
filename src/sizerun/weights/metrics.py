"""Ready-made metrics and constraints. Each knows whether more of it is better, and what it needs as `y_pred`."""

from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal

import numpy as np

from sizerun.errors import InputError
from sizerun.runtime.arrays import Floats, Ints
from sizerun.weights.grouping import numbered
from sizerun.weights.measures import LABELS, PROBABILITIES, SCORES, Measure, Scorer, name_of


def accuracy(y_true: Any, y_pred: Any, groups: Any = None) -> float:
    """The share of the rows in which `y_pred` equals `y_true`. It ignores the `groups`."""
    return float((y_true == y_pred).mean())


def false_positive_rate(y_true: Any, y_pred: Any, groups: Any = None) -> float:
    """The share of the rows with 0 or False in `y_true` that `y_pred` calls positive; NaN if there are none.

    It ignores the `groups`.
    """
    if y_true.dtype.kind in "US" or isinstance(next(iter(y_true), None), str):
        raise InputError("false_positive_rate needs labels of 0 and 1, or False and True")
    return float((y_pred[y_true == 0] != 0).mean()) if (y_true == 0).any() else np.nan


vars(accuracy).update(greater_is_better=True, responses=LABELS)
vars(false_positive_rate).update(greater_is_better=False, responses=LABELS)


@dataclass(frozen=True)
class OverGroups:
    """A metric that is taken within each group, or within each class."""

    metric: Scorer = accuracy
    by: Literal["group", "class"] = field(default="group", kw_only=True)
    within: Measure = field(init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        if self.by not in ("group", "class"):
            raise InputError(f'by must be "group" or "class", not {self.by!r}')
        object.__setattr__(self, "within", Measure.of(self.metric))
        if self.by == "class" and self.within.compares_classes:
            raise InputError(f"{name_of(self.metric)} needs several classes. A class's own recall is its accuracy")

    @property
    def responses(self) -> tuple[str, ...]:
        """Those of the metric that it wraps."""
        return self.within.responses

    def labels(self, y_true: Any, groups: Any) -> Any:
        """Each row's group, from `y_true` or the `groups`."""
        if self.by == "group" and groups is None:
            raise InputError(
                f'{type(self).__name__} got no groups. Give groups, or by="class" to compare the classes. In '
                "cross-validation and grid searches, route them to fit and to score as metadata"
            )
        return y_true if self.by == "class" else groups

    def figures(self, y_true: Any, y_pred: Any, groups: Any, queries: Any) -> Floats:
        """The metric of `y_true`, `y_pred`, `groups` and `queries` within each group, in the order of their labels."""
        code = numbered(self.labels(y_true, groups))
        return self.within.by_group(y_true, y_pred, groups, queries, code, code.max() + 1)


@dataclass(frozen=True)
class WorstGroup(OverGroups):
    """A metric in the group where it is worst; or in the worst class, with `by="class"`."""

    greater_is_better: bool | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "within", Measure.of(self.metric, self.greater_is_better))
        object.__setattr__(self, "greater_is_better", self.within.greater_is_better)

    def __call__(self, y_true: Any, y_pred: Any, groups: Any = None, queries: Any = None) -> float:
        sign = self.within.directed(y_true, y_pred, groups, queries).sign
        return float(sign * np.fmin.reduce(sign * self.figures(y_true, y_pred, groups, queries)))


@dataclass(frozen=True)
class GroupGap(OverGroups):
    """The distance between a metric's highest and lowest group. Harming the best closes it too: see `NoWorse`."""

    greater_is_better: ClassVar[bool] = False

    def __call__(self, y_true: Any, y_pred: Any, groups: Any = None, queries: Any = None) -> float:
        figures = self.figures(y_true, y_pred, groups, queries)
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
    responses: ClassVar[tuple[str, ...]] = SCORES

    def __call__(self, y_true: Any, y_pred: Any, groups: Any = None, queries: Any = None) -> float:
        query = np.zeros(len(y_true), int) if queries is None else numbered(queries)
        sizes = np.bincount(query)
        scores = y_pred[:, -1] if y_pred.ndim == 2 else y_pred
        return float(_top_share(y_true >= self.relevant, scores, query, np.minimum(sizes, self.k)).mean())


@dataclass(frozen=True)
class AccuracyAtCoverage:
    """Accuracy on the surest share of the rows. It needs `classes` in the order of the columns of the probabilities,
    unless they are 0, 1, 2 and so on."""

    coverage: float = 0.8
    classes: tuple[Any, ...] | None = None
    greater_is_better: ClassVar[bool] = True
    responses: ClassVar[tuple[str, ...]] = PROBABILITIES

    def __call__(self, y_true: Any, y_pred: Any, groups: Any = None) -> float:
        if y_pred.ndim != 2:
            raise InputError("Accuracy at coverage needs a probability for each class")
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
    greater_is_better: bool | None = None


def _top_share(hit: Floats, score: Floats, query: Ints, places: Ints) -> Floats:
    """The share of hits among each query's best `places`."""
    order = np.lexsort((-score, query))
    sizes = np.bincount(query)
    last = score[order[np.cumsum(sizes) - sizes + places - 1]][query]  # the score in the query's last place
    above, tied = score > last, score == last
    places_left = places - np.bincount(query, above)
    hits = np.bincount(query, hit & above) + np.bincount(query, hit & tied) * places_left / np.bincount(query, tied)
    return np.asarray(hits / places)
