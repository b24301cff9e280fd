"""The search as scikit-learn estimators."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin, RegressorMixin
from sklearn.metrics import mean_squared_error
from sklearn.utils import _safe_indexing, check_array, check_random_state, column_or_1d, get_tags, indexable
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted

from sizerun.errors import InputError
from sizerun.runtime.arrays import Floats, Ints
from sizerun.settings.weights import SearchName
from sizerun.weights.estimators.bases import BasisBuilder
from sizerun.weights.estimators.embedding import embed
from sizerun.weights.estimators.learners import Learner
from sizerun.weights.estimators.rows import LabelledRows
from sizerun.weights.estimators.tasks import Classes, Numbers, Rankings, Task
from sizerun.weights.estimators.tuning import Tuning, account_for
from sizerun.weights.grouping import deal, numbered
from sizerun.weights.metrics import Measure, NoWorse, PrecisionAtK, Scorer, accuracy
from sizerun.weights.search.driver import FEWEST_UNITS, Search, search_weights
from sizerun.weights.search.strategy import Basis


class UniformWeightsWarning(UserWarning):
    """The search found nothing that it could confirm, so the model was fitted without weights."""


def _has(method: str) -> Callable[[Any], bool]:
    return lambda self: hasattr(getattr(self, "estimator_", self.estimator), method)


class _MetricWeighted(MetaEstimatorMixin, BaseEstimator):  # type: ignore[misc]
    """Fits `estimator` with the example weights that serve a metric on validation rows.

    Args:
        estimator: Any estimator or pipeline whose last step takes `sample_weight`.
        metric: `f(y_true, y_pred, groups)`, which is also run on parts of the validation rows.
        greater_is_better: Says which way the metric goes, unless it is a ready-made one, which knows.
        max_fits: Counts every fit, the one with uniform weights and the final one too.
        random_state: Seeds the search, and an estimator that has no seed of its own.
        response_method: The estimator's method that gives `y_pred`.
        constraints: Other metrics that may not get worse.
        search: The default search, or "moew" for the published one.
        confirm: Keep uniform weights unless the gain holds on rows that the search never saw.
        n_jobs: The threads that fits run on, outside `sizerun.on_cluster`.

    Attributes:
        estimator_: The fitted estimator.
        weights_: A weight for each training row, with a mean of 1.
        result_: The `Tuning`: print it, or give it to `sizerun.write_report`.
    """

    _task: ClassVar[type[Task]]
    _usual: ClassVar[Measure]

    def __init__(
        self,
        estimator: Any,
        metric: Scorer | None = None,
        greater_is_better: bool = True,
        max_fits: int = 25,
        random_state: Any = None,
        *,
        response_method: str = "predict",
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

    def fit(
        self,
        X: Any,
        y: Any,
        groups: Any = None,
        X_val: Any = None,
        y_val: Any = None,
        groups_val: Any = None,
        *,
        held_out: Any = None,
    ) -> Self:
        """Search for weights on the rows `X`, with their labels `y` and any `groups`, and fit the estimator with them.

        `X_val`, `y_val` and `groups_val` are the validation rows. Without them, the rows that `held_out` marks
        validate, or else a random third, and the final fit has all rows.
        """
        return self._fit(LabelledRows(X, y, groups, None), LabelledRows(X_val, y_val, groups_val, None), held_out)

    def predict(self, X: Any) -> Any:
        """The fitted estimator's predictions for the rows `X`."""
        check_is_fitted(self)
        return self.estimator_.predict(X)

    @available_if(_has("predict_proba"))  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any) -> Any:
        """The fitted estimator's probabilities for the rows `X`."""
        check_is_fitted(self)
        return self.estimator_.predict_proba(X)

    @available_if(_has("decision_function"))  # type: ignore[untyped-decorator]
    def decision_function(self, X: Any) -> Any:
        """The fitted estimator's scores for the rows `X`."""
        check_is_fitted(self)
        return self.estimator_.decision_function(X)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags = get_tags(self.estimator).input_tags
        tags.target_tags.required = True
        return tags

    def _fit(self, whole: LabelledRows, given: LabelledRows, held_out: Any) -> Self:
        seed = None if self.random_state is None else int(check_random_state(self.random_state).randint(2**31 - 1))
        random = np.random.default_rng(seed)
        whole = self._checked(whole, "")
        task = self._task(whole.y, self.response_method)
        taught, held = np.arange(len(whole.y)), np.arange(0)  # the rows of the whole that train, and that validate
        if given.x is not None or given.y is not None:
            training, validation = whole, self._checked_validation(given, whole)
            budget = self.max_fits
        elif self.max_fits > 3 and (held_out is not None or whole.units.max() >= 3 * FEWEST_UNITS):
            taught, held = _hold_out(whole, task, held_out, random)
            training, validation = whole.take(taught), whole.take(held)
            budget = self.max_fits - 1  # one is kept back for a fit on all rows
        else:
            training = validation = whole
            budget = min(self.max_fits, 1)  # too few rows or fits to search
        learner = Learner(self.estimator, training.x, training.y, training.queries, seed)
        later = learner.transform(validation.x)

        def basis(plain: Any) -> Basis:
            ours, theirs = embed([learner.features, later], random)
            ours = np.vstack([ours, theirs[: len(held)]])[np.argsort(np.r_[taught, held])]
            bases = BasisBuilder(task, replace(whole, x=ours), replace(validation, x=theirs), learner.per_query, random)
            if self.search == "moew":
                return bases.for_moew()
            sample = bases.sample(taught)
            outputs = task.outputs(plain, _safe_indexing(learner.features, sample))
            return bases.for_surrogate(taught[sample], outputs, len(theirs) * outputs.shape[1])

        measure = self._usual if self.metric is None else Measure.of(self.metric, self.greater_is_better)
        score, slack = _scoring(task, measure, self.constraints, validation)
        found: Search[Any] = search_weights(
            lambda weights: learner.train(None if weights is None else weights[taught]),
            lambda model: task.outputs(model, later),
            score,
            basis if budget > 2 else np.zeros((len(whole.y), 0)),
            slack=slack,
            units=validation.queries,
            strata=validation.strata(task),
            search=self.search,
            max_fits=budget,
            confirm=self.confirm,
            retrain=lambda plain, weights: learner.retrain(plain, weights[taught]),
            seed=seed,
            n_jobs=self.n_jobs,
        )
        model = found.model
        if len(held):
            try:
                final = Learner(self.estimator, whole.x, whole.y, whole.queries, seed)
                model = final.train(found.weights if found.adopted else None)
                learner = final
            except Exception as error:  # whatever the learner raises, the search is not lost
                warnings.warn(f"The final fit failed ({error}), so the model lacks the validation rows", stacklevel=3)
        self.estimator_ = learner.assemble(model)
        self.weights_ = found.weights
        self.result_: Tuning = account_for(found, task, measure, whole, validation)
        for name in ("classes_", "n_features_in_", "feature_names_in_"):
            self.__dict__.pop(name, None)
            if hasattr(self.estimator_, name):
                setattr(self, name, getattr(self.estimator_, name))
        if not found.adopted:
            warnings.warn(found.verdict, UniformWeightsWarning, stacklevel=3)
        return self

    def _checked(self, examples: LabelledRows, ending: str) -> LabelledRows:
        if examples.x is None or examples.y is None:
            raise InputError(f"This requires y to be passed, but the target y is None. Give X{ending} and y{ending}")
        classes = self._task is Classes
        y = column_or_1d(examples.y, warn=True)
        y = check_array(y, ensure_2d=False, dtype=None if classes else float, input_name="y")
        if classes:
            check_classification_targets(y)
        labels = (None if one is None else column_or_1d(np.asarray(one)) for one in (examples.groups, examples.queries))
        return LabelledRows(*indexable(examples.x, y, *labels))

    def _checked_validation(self, given: LabelledRows, whole: LabelledRows) -> LabelledRows:
        validation = self._checked(given, "_val")
        for name in ("groups", "queries"):
            if getattr(whole, name) is not None and getattr(validation, name) is None:
                raise InputError(f"Give {name}_val too, with an element for each row of X_val")
        return validation


def _hold_out(whole: LabelledRows, task: Task, held_out: Any, random: np.random.Generator) -> tuple[Ints, Ints]:
    """The rows to train on, and those to validate on: the ones that are marked, or else a random third."""
    marked = deal(whole.units, whole.strata(task), 3, random) == 2 if held_out is None else np.asarray(held_out)
    if marked.dtype != bool or marked.shape != (len(whole.y),) or marked.all() or not marked.any():
        raise InputError("held_out must be True or False for each row of X, with some of each")
    return np.flatnonzero(~marked), np.flatnonzero(marked)


def _scoring(
    task: Task, measure: Measure, constraints: Sequence[NoWorse], validation: LabelledRows
) -> tuple[Callable[[Floats, Ints], Floats], Floats]:
    """The search's `score` and `slack`."""
    limits = [(Measure.of(one.metric, one.greater_is_better), one.each_group) for one in constraints]
    code = np.zeros(len(validation.y), int) if validation.groups is None else numbered(validation.groups)
    if validation.groups is None and any(one.each_group for one in constraints):
        raise InputError("A constraint on each group needs groups")
    count = int(code.max()) + 1
    labels = [validation.groups, validation.queries]
    if measure.anonymous and all(one.anonymous for one, _ in limits):
        labels = [None if one is None else numbered(one) for one in labels]

    def score(outputs: Floats, rows: Ints) -> Floats:
        groups, queries = (None if one is None else one[rows] for one in labels)
        given = validation.y[rows], task.response(outputs), groups, queries
        return np.hstack(
            [
                one.sign * (one.by_group(*given, code[rows], count) if each_group else one(*given))
                for one, each_group in [(measure, False), *limits]
            ]
        )

    return score, np.array([one.by for one in constraints for _ in range(count if one.each_group else 1)])


class MetricWeightedClassifier(ClassifierMixin, _MetricWeighted):  # type: ignore[misc]
    __doc__ = _MetricWeighted.__doc__
    _task = Classes
    _usual = Measure.of(accuracy, True)


class MetricWeightedRegressor(RegressorMixin, _MetricWeighted):  # type: ignore[misc]
    __doc__ = _MetricWeighted.__doc__
    _task = Numbers
    _usual = Measure.of(mean_squared_error, False)


class MetricWeightedRanker(_MetricWeighted):
    """As `MetricWeightedClassifier`, and the metric has a fourth argument, `queries`.

    The estimator is a ranker whose `fit` takes `queries`, `group` (LightGBM) or `qid` (XGBoost), or any regressor.
    """

    _task = Rankings
    _usual = Measure.of(PrecisionAtK(), True)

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
        held_out: Any = None,
    ) -> Self:
        """Search for weights on the rows `X`, with their labels `y`, `queries` and any `groups`, and fit with them.

        `X_val`, `y_val`, `queries_val` and `groups_val` are the validation rows. Without them, the rows that `held_out`
        marks validate, or else a random third of the queries, and the final fit has all rows.
        """
        return self._fit(
            LabelledRows(X, y, groups, queries), LabelledRows(X_val, y_val, groups_val, queries_val), held_out
        )
