"""What is known of a metric: how to call it, which way is better, and what it must be given as `y_pred`."""

import inspect
import warnings
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any, Self

import numpy as np

from sizerun.errors import InputError
from sizerun.messages import nearest_names
from sizerun.runtime.arrays import Floats, Ints
from sizerun.weights.grouping import numbered

Scorer = Callable[..., float] | str
"""`f(y_true, y_pred, groups, queries)`, which may leave out the last argument or two; or a scorer of scikit-learn's,
or its name."""

LABELS, PROBABILITIES, SCORES = ("predict",), ("predict_proba",), ("predict_proba", "decision_function")


@dataclass(frozen=True)
class Measure:
    """A metric, ready to be called with all four arguments."""

    metric: Callable[..., float]
    greater_is_better: bool | None
    responses: tuple[str, ...]
    """The methods of a classifier that can give its `y_pred`; none if that is not known."""
    arguments: int
    """How many of the four it takes."""
    positive: Any = None
    """The class whose scores it takes, if it names one."""
    compares_classes: bool = False
    """Whether it means nothing on the rows of one class."""

    @classmethod
    def of(cls, metric: Scorer, greater_is_better: bool | None = None) -> Self:
        """Wrap a `metric`. What it knows of itself must agree with `greater_is_better`, if that is given."""
        found: Any = _named(metric) if isinstance(metric, str) else metric
        if not callable(found):
            raise InputError(f"The metric must be a function of y_true and y_pred, a scorer or a name, not {metric!r}")
        if hasattr(found, "_score_func"):
            function = partial(found._score_func, **found._kwargs)
            measure = cls(partial(_signed, function, found._sign), True, _responses(found), 2)
        else:
            function = found
            measure = cls(found, *_declared(found), _arguments(found))
        parameters = inspect.signature(function).parameters
        if next(iter(parameters), None) in ("estimator", "est", "model", "clf"):
            raise InputError("The metric must take y_true and y_pred, and not an estimator: see sklearn's make_scorer")
        positive = parameters["pos_label"].default if "pos_label" in parameters else None
        measure = replace(measure, positive=positive, compares_classes="average" in parameters)
        if greater_is_better is None:
            return measure
        if measure.greater_is_better == (not greater_is_better):
            raise InputError(
                f"greater_is_better={greater_is_better} does not fit {name_of(metric)}, of which "
                f"{'more' if measure.greater_is_better else 'less'} is better. Leave it out"
            )
        return replace(measure, greater_is_better=bool(greater_is_better))

    def __call__(self, y_true: Any, y_pred: Any, groups: Any = None, queries: Any = None) -> float:
        if self.arguments == 2 and y_pred.shape[1:] == (2,):  # as scikit-learn's scorers call theirs
            y_pred = y_pred[:, 1]
        arguments = (y_true, y_pred, groups) if queries is None else (y_true, y_pred, groups, queries)
        return float(self.metric(*arguments[: self.arguments]))

    @property
    def sign(self) -> int:
        """1 if more of it is better, and -1 if less."""
        return 1 if self.greater_is_better else -1

    def directed(self, y_true: Any, y_pred: Any, groups: Any, queries: Any) -> Self:
        """With its direction. If none is known, it is tried: right answers must score at one end of many wrong ones.

        `y_true`, `groups` and `queries` are some rows, and `y_pred` shows the form that their predictions take.
        """
        if self.greater_is_better is not None:
            return self
        self(y_true, y_pred, groups, queries)  # an error of the metric's own is not to pass for a doubt of direction
        figures = []
        for answers in _answers(y_true, groups):
            figures.append(np.nan)
            with suppress(ArithmeticError, LookupError, ValueError), warnings.catch_warnings(action="ignore"):
                figures[-1] = self(y_true, _in_form(answers, np.unique(y_true), y_pred), groups, queries)
        right, *wrong = figures
        above, below = (right > np.array(wrong)).any(), (right < np.array(wrong)).any()
        if above == below:
            raise InputError(f"Say with greater_is_better whether more of {name_of(self.metric)} is better, or less")
        return replace(self, greater_is_better=bool(above))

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


def name_of(metric: Any) -> str:
    """What to call a `metric` in a message."""
    return metric if isinstance(metric, str) else getattr(metric, "__name__", repr(metric))


def _named(name: str) -> Any:
    from sklearn.metrics import get_scorer, get_scorer_names

    if name not in get_scorer_names():
        guess = "".join(f". Did you mean {one}?" for one in nearest_names(name, get_scorer_names())[:1])
        raise InputError(f'metric="{name}" is not among sklearn.metrics.get_scorer_names(){guess}')
    return get_scorer(name)


def _signed(metric: Callable[..., float], sign: int, y_true: Any, y_pred: Any) -> float:
    return sign * metric(y_true, y_pred)


def _responses(scorer: Any) -> tuple[str, ...]:
    methods = scorer._response_method
    return (methods,) if isinstance(methods, str) else tuple(methods)


def _declared(metric: Any) -> tuple[bool | None, tuple[str, ...]]:
    """The direction and the responses that a function's attributes give, or else scikit-learn's scorers."""
    function = metric.func if isinstance(metric, partial) else metric
    if inspect.isfunction(function) and function.__module__.startswith("sklearn."):
        return _scikit_learns().get(function, (None, ()))
    return getattr(function, "greater_is_better", None), getattr(function, "responses", ())


@cache
def _scikit_learns() -> dict[Any, tuple[bool, tuple[str, ...]]]:
    from sklearn import metrics

    # Of several scorers of one function, the one that takes the most responses comes last, and stands.
    scorers = sorted(map(metrics.get_scorer, metrics.get_scorer_names()), key=lambda one: len(_responses(one)))
    return {one._score_func: (one._sign > 0, _responses(one)) for one in scorers} | {
        metrics.hinge_loss: (False, ("decision_function",)),
        metrics.fbeta_score: (True, LABELS),
        metrics.cohen_kappa_score: (True, LABELS),
        metrics.zero_one_loss: (False, LABELS),
    }


def _arguments(metric: Callable[..., float]) -> int:
    kinds = [parameter.kind for parameter in inspect.signature(metric).parameters.values()]
    positional = sum(kind <= inspect.Parameter.POSITIONAL_OR_KEYWORD for kind in kinds)
    return 4 if inspect.Parameter.VAR_POSITIONAL in kinds else positional


def _answers(y_true: Any, groups: Any) -> Iterator[Ints]:
    """The right answers, as indexes into the sorted labels; then wrong ones, which are even, or uneven by group."""
    right, random = numbered(y_true), np.random.default_rng(0)
    last = right.max()
    yield from (right, last - right, np.zeros_like(right), np.full_like(right, last), random.permutation(right))
    if groups is not None:
        odd = numbered(groups) % 2 == 1
        yield from (np.where(odd, last, 0), np.where(odd, 0, last), np.where(odd, right, last - right))


def _in_form(answers: Ints, labels: Any, y_pred: Any) -> Any:
    """Some `answers`, which index the `labels`, as probabilities or scores if `y_pred` has those."""
    if y_pred.ndim == 2:
        chances = (answers[:, None] == np.arange(y_pred.shape[1])) + 0.01
        return chances / chances.sum(axis=1, keepdims=True)
    if y_pred.dtype.kind == "f" and labels.dtype.kind != "f" and len(labels) == 2:
        return np.where(answers, y_pred.max(), y_pred.min())
    return labels[answers]
