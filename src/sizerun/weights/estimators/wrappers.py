"""The search as scikit-learn estimators."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, ClassVar, Self

from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin, RegressorMixin
from sklearn.metrics import mean_squared_error, r2_score
from sklearn.utils import check_random_state, get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from sizerun.errors import InputError
from sizerun.settings.fields import takes
from sizerun.settings.weights import SearchName
from sizerun.weights.estimators.rows import LabelledRows
from sizerun.weights.estimators.scoring import goals_for
from sizerun.weights.estimators.searching import Searcher
from sizerun.weights.estimators.tasks import Classes, Numbers, Rankings, Task
from sizerun.weights.measures import Scorer
from sizerun.weights.metrics import NoWorse, PrecisionAtK, accuracy


class UniformWeightsWarning(UserWarning):
    """The search found nothing that it could confirm, so the model was fitted without weights."""


def _has(method: str) -> Callable[[Any], bool]:
    return lambda self: hasattr(getattr(self, "estimator_", self.estimator), method)


class _MetricWeighted(MetaEstimatorMixin, BaseEstimator):  # type: ignore[misc]
    """Fits `estimator` with the example weights that serve a metric on validation rows.

    Args:
        estimator: Any estimator or pipeline whose last step takes `sample_weight`.
        metric: `f(y_true, y_pred, groups)`; or a scorer of scikit-learn's, or its name. It is also run on parts of
            the validation rows.
        greater_is_better: Which way the metric goes, where that is neither known nor plain from right answers.
        max_fits: Counts every fit, the one with uniform weights and the final one too.
        random_state: Seeds the search, and an estimator that has no seed of its own.
        response_method: The estimator's method that gives `y_pred`, where the metric does not know: `predict` if None.
        constraints: Other metrics that may not get worse.
        search: The default search, or "moew" for the published one.
        confirm: Keep uniform weights unless the gain holds on rows that the search never saw.
        n_jobs: The threads that fits run on, outside `sizerun.on_cluster`.

    Attributes:
        estimator_: The fitted estimator.
        weights_: A weight for each training row, with a mean of 1, or that of `sample_weight`.
        result_: The `Tuning`: print it, or give it to `sizerun.write_report`.
    """

    _task: ClassVar[type[Task]]
    _usual: ClassVar[Scorer]

    @takes()
    def __init__(
        self,
        estimator: Any,
        metric: Scorer | None = None,
        greater_is_better: bool | None = None,
        max_fits: int = 25,
        random_state: Any = None,
        *,
        response_method: str | None = None,
        constraints: Sequence[NoWorse] = (),
        search: SearchName = "surrogate",
        confirm: bool = True,
        n_jobs: int | None = None,
    ) -> None:
        self.estimator = estimator
        self.metric = metric
        self.greater_is_better = greater_is_better
        self.max_fits = max_fits
        self.random_state = random_state
        self.response_method = response_method
        self.constraints = constraints
        self.search = search
        self.confirm = confirm
        self.n_jobs = n_jobs

    @takes()
    def fit(
        self,
        X: Any,
        y: Any,
        groups: Any = None,
        X_val: Any = None,
        y_val: Any = None,
        groups_val: Any = None,
        *,
        sample_weight: Any = None,
        units: Any = None,
        units_val: Any = None,
        dates: Any = None,
        held_out: Any = None,
    ) -> Self:
        """Search for weights, and fit the estimator with them. Groups, units and dates may name a column of `X`.

        Args:
            X: The features of the training rows.
            y: Their labels.
            groups: Their groups, such as markets.
            X_val: The features of the validation rows. Without them, some of `X` validate, and the final fit has all.
            y_val: Their labels.
            groups_val: Their groups.
            sample_weight: Weights to build on. They bear on training, and not on the metric.
            units: What each row must not be parted from, such as its customer.
            units_val: The same, for the validation rows.
            dates: When each row is from. Recent rows may then count more, and the latest third validates.
            held_out: Marks the rows of `X` that validate. Without it or `dates`, they are a random third.
        """
        training = LabelledRows(X, y, groups, None, units, dates, sample_weight, held_out)
        return self._fit(training, LabelledRows(X_val, y_val, groups_val, None, units_val))

    def score(self, X: Any, y: Any, *, groups: Any = None, queries: Any = None) -> float:
        """The metric on the rows `X`, with labels `y` and any `groups` and `queries`; negated if less is better."""
        check_is_fitted(self)
        rows = self._checked(LabelledRows(X, y, groups, queries), "")
        self._goal.check(rows)
        return self._goal.measure.sign * self._goal(rows, self._goal.task.outputs(self.estimator_, X))

    def predict(self, X: Any) -> Any:
        """The fitted estimator's predictions for the rows `X`."""
        check_is_fitted(self)
        return self.estimator_.predict(X)

    @available_if(_has("predict_proba"))  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any) -> Any:
        """The fitted estimator's probabilities for the rows `X`, if it gives any."""
        check_is_fitted(self)
        return self.estimator_.predict_proba(X)

    @available_if(_has("decision_function"))  # type: ignore[untyped-decorator]
    def decision_function(self, X: Any) -> Any:
        """The fitted estimator's scores for the rows `X`, if it gives any."""
        check_is_fitted(self)
        return self.estimator_.decision_function(X)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags = get_tags(self.estimator).input_tags
        tags.target_tags.required = True
        return tags

    def _fit(self, whole: LabelledRows, given: LabelledRows) -> Self:
        seed = None if self.random_state is None else int(check_random_state(self.random_state).randint(2**31 - 1))
        labels = {name: getattr(whole, name) for name in ("groups", "queries", "units")}
        self._columns = {name: one for name, one in labels.items() if isinstance(one, str)}
        whole = whole.checked("", classes=self._task is Classes)
        validation = None if given.x is None and given.y is None else self._checked(given, "_val")
        for name, one in labels.items():
            if validation and one is not None and getattr(validation, name) is None:
                raise InputError(f"Give {name}_val too, with an element for each row of X_val")
        if isinstance(self.constraints, NoWorse):
            raise InputError("constraints must be a list, as in constraints=[NoWorse(...)]")
        metrics = [
            (self._usual if self.metric is None else self.metric, self.greater_is_better),
            *((one.metric, one.greater_is_better) for one in self.constraints),
        ]
        goals = goals_for(metrics, self._task, whole.y, self.estimator, self.response_method)
        searcher = Searcher(
            self.estimator, goals, self.constraints, self.search, self.max_fits, self.confirm, seed, self.n_jobs
        )
        self.estimator_, self.result_, self._goal = searcher.fit(whole, validation)
        self.weights_ = self.result_.weights
        for name in ("classes_", "n_features_in_", "feature_names_in_"):
            self.__dict__.pop(name, None)
            if hasattr(self.estimator_, name):
                setattr(self, name, getattr(self.estimator_, name))
        if not self.result_.adopted:
            warnings.warn(str(self.result_.notes[0]), UniformWeightsWarning, stacklevel=4)
        return self

    def _checked(self, rows: LabelledRows, ending: str) -> LabelledRows:
        """Other `rows` than those of training. A column that was named there serves here too."""
        named = {name: column for name, column in self._columns.items() if getattr(rows, name) is None}
        return replace(rows, **named).checked(ending, classes=self._task is Classes)


class MetricWeightedClassifier(ClassifierMixin, _MetricWeighted):  # type: ignore[misc]
    __doc__ = _MetricWeighted.__doc__
    _task = Classes
    _usual = staticmethod(accuracy)
    score = _MetricWeighted.score


class MetricWeightedRegressor(RegressorMixin, _MetricWeighted):  # type: ignore[misc]
    __doc__ = _MetricWeighted.__doc__
    _task = Numbers
    _usual = staticmethod(mean_squared_error)

    def score(self, X: Any, y: Any, *, groups: Any = None, queries: Any = None) -> float:
        """As for the classifier, on `X`, `y`, `groups` and `queries`. With no metric it is R², as for any regressor."""
        if self.metric is None:
            return float(r2_score(y, self.predict(X)))
        return _MetricWeighted.score(self, X, y, groups=groups, queries=queries)


class MetricWeightedRanker(_MetricWeighted):
    """As `MetricWeightedClassifier`, and the metric has a fourth argument, `queries`.

    The estimator is a ranker whose `fit` takes `queries`, `group` (LightGBM) or `qid` (XGBoost), or any regressor.
    """

    _task = Rankings
    _usual = PrecisionAtK()

    @takes()
    def fit(
        self,
        X: Any,
        y: Any,
        groups: Any = None,
        X_val: Any = None,
        y_val: Any = None,
        groups_val: Any = None,
        *,
        queries: Any = None,
        queries_val: Any = None,
        sample_weight: Any = None,
        units: Any = None,
        units_val: Any = None,
        dates: Any = None,
        held_out: Any = None,
    ) -> Self:
        """Search for weights, and fit with them. `queries` and `queries_val` say what each row is ranked within.

        `X`, `y`, `groups`, `X_val`, `y_val`, `groups_val`, `sample_weight`, `units`, `units_val`, `dates` and
        `held_out` are as for the classifier. A query is never parted.
        """
        training = LabelledRows(X, y, groups, queries, units, dates, sample_weight, held_out)
        return self._fit(training, LabelledRows(X_val, y_val, groups_val, queries_val, units_val))
