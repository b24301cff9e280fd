"""The search on a table, with a ready-made learner and a metric by name."""

import re
import warnings
from dataclasses import replace
from typing import Any, Literal, NamedTuple

import numpy as np
import polars as pl
from sklearn import metrics
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import (
    FunctionTransformer,
    OneHotEncoder,
    OrdinalEncoder,
    QuantileTransformer,
    StandardScaler,
)

from sizerun.errors import InputError
from sizerun.io import Source
from sizerun.io.examples import Labelled, read_labelled
from sizerun.messages import Setting, listed
from sizerun.settings.fields import takes
from sizerun.settings.reading import ReadOptions
from sizerun.settings.weights import TuneSettings
from sizerun.weights.estimators.pairwise import HingeRanker
from sizerun.weights.estimators.tuning import Tuning
from sizerun.weights.estimators.wrappers import (
    MetricWeightedClassifier,
    MetricWeightedRanker,
    MetricWeightedRegressor,
    UniformWeightsWarning,
)
from sizerun.weights.measures import Scorer
from sizerun.weights.metrics import (
    AccuracyAtCoverage,
    GroupGap,
    NoWorse,
    PrecisionAtK,
    WorstGroup,
    accuracy,
    false_positive_rate,
)

MOST_CLASSES = 100

_KEYWORDS = {"query": "queries", "unit": "units", "date": "dates", "weight": "sample_weight"}
_TRUTHS = dict.fromkeys(["0", "no", "n", "false"], 0) | dict.fromkeys(["1", "yes", "y", "true"], 1)


def _recalls(y_true: Any, y_pred: Any) -> Any:
    """The recall of each class, and NaN for one that has no rows."""
    counts = np.bincount(y_true, minlength=2)
    return np.bincount(y_true, y_true == y_pred, 2) / np.where(counts, counts, np.nan)


_OF_CLASSES: dict[str, tuple[Scorer, bool]] = {
    "accuracy": (accuracy, True),
    "balanced-accuracy": (lambda y, predicted: float(np.nanmean(_recalls(y, predicted))), True),
}
_OF_TWO_CLASSES: dict[str, tuple[Scorer, bool]] = {
    "recall": (lambda y, predicted: float(_recalls(y, predicted)[1]), True),
    "f1": (lambda y, predicted: 2 * (y & predicted).sum() / max((y + predicted).sum(), 1), True),
    "false-positive-rate": (false_positive_rate, False),
}
_OF_NUMBERS: dict[str, tuple[Scorer, bool]] = {
    "mae": (metrics.mean_absolute_error, False),
    "rmse": (metrics.root_mean_squared_error, False),
}


class _NamedMetric(NamedTuple):
    name: str
    wrapper: Any
    """The estimator class for its kind of problem."""
    scorer: Scorer
    greater_is_better: bool


@takes(TuneSettings, ReadOptions)
def tune_table(table: Source, target: str, metric: str, **keywords: Any) -> tuple[pl.DataFrame, Tuning]:
    """Find the weights of a table's rows that serve a metric. Returns the table with them, and an account of them.

    Args:
        table: A row for each example.
        target: The header of what the model predicts.
        metric: A name, such as `recall`, `mae`, `precision@3` or `accuracy@80`.
    """
    settings = TuneSettings.among(keywords)
    named = _named_metric(metric.lower())
    _check(settings, named)
    roles = {"target": target} | {role: getattr(settings, role) for role in ("group", *_KEYWORDS)}
    headers = {role: header for role, header in roles.items() if header}
    read = read_labelled(table, headers, settings.ignore, ReadOptions.among(keywords))
    y, classes = _labels(read.roles["target"], target, named, settings.positive)
    given = {keyword: read.roles[role].to_numpy() for role, keyword in _KEYWORDS.items() if role in read.roles}
    if settings.group:
        given["groups"] = read.roles["group"].fill_null("(blank)").to_numpy().astype(str)

    model = _model(read, named, settings)
    with warnings.catch_warnings(action="ignore", category=UniformWeightsWarning):
        model.fit(read.features.fill_null(np.nan).fill_null(""), y, **given)
    tuning = _with_class_names(model.result_, classes, by_class=not settings.group)
    tuning = replace(tuning, notes=[*tuning.notes, *read.notes])
    column = "weight"
    while column in read.typed.columns:
        column = f"example_{column}"
    return read.typed.with_columns(pl.Series(column, tuning.weights.round(6))), tuning


def _check(settings: TuneSettings, metric: _NamedMetric) -> None:
    if (metric.wrapper is MetricWeightedRanker) != bool(settings.query):
        raise InputError(Setting("query"), " and a metric such as precision@3 go together")
    if settings.no_group_worse and not settings.group:
        raise InputError(Setting("no_group_worse", True), " needs a ", Setting("group"))
    goes_by_class = metric.wrapper is MetricWeightedClassifier and metric.name != "f1"
    if settings.over != "all" and not settings.group and not goes_by_class:
        raise InputError(Setting("over", settings.over), " needs a ", Setting("group"))


def _model(read: Labelled, metric: _NamedMetric, settings: TuneSettings) -> Any:
    """The estimator that searches, not yet fitted."""
    name, wrapper, scorer, greater = metric
    constraints = []
    if settings.no_group_worse:
        constraints.append(NoWorse(scorer, each_group=True, greater_is_better=greater))
    if settings.overall_slack is not None:
        overall = accuracy if name in _OF_CLASSES | _OF_TWO_CLASSES else scorer
        constraints.append(NoWorse(overall, settings.overall_slack, greater_is_better=overall is accuracy or greater))
    by: Literal["group", "class"] = "group" if settings.group else "class"
    goals = {"all": scorer, "worst": WorstGroup(scorer, greater, by=by), "gap": GroupGap(scorer, by=by)}
    return wrapper(
        _learner(read, wrapper, settings.learner),
        goals[settings.over],
        greater_is_better=greater if settings.over == "all" else None,
        max_fits=settings.max_fits,
        random_state=settings.seed,
        constraints=constraints,
        search=settings.search,
    )


def _with_class_names(tuning: Tuning, classes: list[str], *, by_class: bool) -> Tuning:
    """Put the table's own names for the numbers of the classes: in the kinds, and in groups that go `by_class`."""
    if not classes:
        return tuning
    names = {str(code): name for code, name in enumerate(classes)}
    label = pl.col("kind").str.extract(r"label (\d+)$").replace(names)
    kinds = tuning.kinds.with_columns(kind=pl.coalesce(pl.col("kind").str.replace(r"\d+$", "") + label, "kind"))
    groups = tuning.groups.with_columns(pl.col("group").replace(names)) if by_class else tuning.groups
    return replace(tuning, kinds=kinds, groups=groups)


def _named_metric(name: str) -> _NamedMetric:
    if known := (_OF_CLASSES | _OF_TWO_CLASSES).get(name):
        return _NamedMetric(name, MetricWeightedClassifier, *known)
    if known := _OF_NUMBERS.get(name):
        return _NamedMetric(name, MetricWeightedRegressor, *known)
    if found := re.fullmatch(r"precision@([1-9]\d{0,5})", name):
        return _NamedMetric(name, MetricWeightedRanker, PrecisionAtK(int(found[1])), True)
    if found := re.fullmatch(r"accuracy@([1-9]\d?|100)%?", name):
        return _NamedMetric(name, MetricWeightedClassifier, AccuracyAtCoverage(int(found[1]) / 100), True)
    names = [*_OF_CLASSES, *_OF_TWO_CLASSES, *_OF_NUMBERS, "precision@3", "accuracy@80"]
    raise InputError(Setting("metric"), f' "{name}" is not known. Choose from {", ".join(names)}')


def _labels(column: pl.Series, header: str, metric: _NamedMetric, positive: str | None) -> tuple[Any, list[str]]:
    """The target as numbers. Classes become 0, 1, 2 and so on, and come with their names. Of two, 1 is positive."""
    if metric.wrapper is not MetricWeightedClassifier:
        if column.dtype == pl.String:
            column = column.str.to_lowercase().replace_strict(_TRUTHS, default=None, return_dtype=pl.Float64)
        if column.has_nulls():
            raise InputError(Setting("target"), f' "{header}" holds text, and this metric needs numbers')
        return column.to_numpy(), []
    binary = metric.name in _OF_TWO_CLASSES
    values = column.unique().sort()
    names = values.cast(pl.String).str.strip_suffix(".0").to_list()
    if not 2 <= len(names) <= (2 if binary else MOST_CLASSES):
        wanted = "two classes" if binary else f"from 2 to {MOST_CLASSES} classes; for numbers, choose mae or rmse"
        problem = f' "{header}" has the values {listed(names)}, and this metric needs {wanted}'
        raise InputError(Setting("target"), problem)
    code = values.search_sorted(column).to_numpy().astype(int)
    folded = [name.casefold() for name in names]
    no_then_yes = [_TRUTHS.get(name) for name in folded] == [0, 1]
    if not binary or (no_then_yes and not positive):
        return code, names
    chosen = (positive or "").casefold()
    if chosen not in folded:
        raise InputError("Say with ", Setting("positive"), f" which class is the positive one: {listed(names)}")
    return (1 - code, names[::-1]) if chosen == folded[0] else (code, names)


def _learner(read: Labelled, wrapper: Any, kind: str) -> Any:
    """A pipeline that encodes the features, and ends in a linear model or in trees."""
    classes = wrapper is MetricWeightedClassifier
    numbers = [at for at, dtype in enumerate(read.features.dtypes) if dtype == pl.Float64]
    words = [at for at, dtype in enumerate(read.features.dtypes) if dtype == pl.String]
    rare = {"min_frequency": 5, "max_categories": 50}
    if kind == "trees":  # binned first, or scikit-learn sorts every column again for each set of weights
        scaling = [
            QuantileTransformer(n_quantiles=min(200, read.features.height // 4 + 1)),
            FunctionTransformer(_binned),
        ]
        text = OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=np.nan, **rare)
        trees = HistGradientBoostingClassifier if classes else HistGradientBoostingRegressor
        last = trees(categorical_features=[False] * len(numbers) + [True] * len(words), early_stopping=False)
    else:
        scaling = [StandardScaler()]
        text = OneHotEncoder(handle_unknown="infrequent_if_exist", **rare)
        last = LogisticRegression(max_iter=500) if classes else Ridge()
        last = HingeRanker() if wrapper is MetricWeightedRanker else last
    scaled = make_pipeline(SimpleImputer(keep_empty_features=True), *scaling)
    return make_pipeline(make_column_transformer((scaled, numbers), (text, words), sparse_threshold=0), last)


def _binned(ranks: Any) -> Any:
    return np.round(200 * ranks)
