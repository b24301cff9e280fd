"""The search on a table, with a ready-made learner and a metric by name."""

import re
import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal, Unpack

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

from sizerun.data.calendar import first_of_latest
from sizerun.errors import InputError
from sizerun.io import Source
from sizerun.io.examples import Labelled, read_labelled
from sizerun.messages import listed
from sizerun.settings.reading import ReadArguments, ReadOptions
from sizerun.weights.estimators.wrappers import MetricWeightedClassifier, MetricWeightedRanker, MetricWeightedRegressor, UniformWeightsWarning
from sizerun.weights.metrics import (
    AccuracyAtCoverage,
    GroupGap,
    NoWorse,
    PrecisionAtK,
    Scorer,
    WorstGroup,
    accuracy,
    false_positive_rate,
)
from sizerun.weights.estimators.pairwise import HingeRanker
from sizerun.settings.weights import SearchName
from sizerun.weights.estimators.tuning import Tuning

MOST_CLASSES = 100

_TRUTHS = dict.fromkeys(["0", "no", "n", "false"], 0) | dict.fromkeys(["1", "yes", "y", "true"], 1)


def _recalls(y_true: Any, y_pred: Any) -> Any:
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


def tune_table(
    table: Source,
    target: str,
    metric: str,
    *,
    over: Literal["all", "worst", "gap"] = "all",
    group: str | None = None,
    query: str | None = None,
    date: str | None = None,
    ignore: Sequence[str] = (),
    positive: str | None = None,
    no_group_worse: bool = False,
    overall_slack: float | None = None,
    learner: Literal["linear", "trees"] = "linear",
    search: SearchName = "surrogate",
    max_fits: int = 25,
    seed: int = 0,
    **reading: Unpack[ReadArguments],
) -> tuple[pl.DataFrame, Tuning]:
    """The table with a column of weights, and an account of them. The arguments are those of `weights tune`."""
    roles = {"target": target, "group": group, "query": query, "date": date}
    wrapper, scorer, greater = _named_metric(metric.lower())
    if (wrapper is MetricWeightedRanker) != bool(query):
        raise InputError("--query and a metric such as precision@3 go together")
    if not group and (no_group_worse or (over != "all" and wrapper is not MetricWeightedClassifier)):
        raise InputError(f"{'--no-group-worse' if no_group_worse else f'--over {over}'} needs a --group")
    read = read_labelled(table, {role: name for role, name in roles.items() if name}, ignore, ReadOptions(**reading))
    y, classes = _labels(read.roles["target"], target, wrapper, metric.lower() in _OF_TWO_CLASSES, positive)
    constraints = [NoWorse(scorer, 0, True, greater)] * no_group_worse
    if overall_slack is not None:
        plain = metric.lower() in (*_OF_CLASSES, *_OF_TWO_CLASSES)
        constraints.append(
            NoWorse(accuracy, overall_slack) if plain else NoWorse(scorer, overall_slack, False, greater)
        )
    goal = {"all": scorer, "worst": WorstGroup(scorer, greater), "gap": GroupGap(scorer)}[over]
    model = wrapper(_learner(read, wrapper, learner), goal, greater, max_fits, seed, constraints=constraints)
    model.set_params(search=search, response_method="predict_proba" if "accuracy@" in metric.lower() else "predict")
    given = {"groups": read.roles["group"].fill_null("(blank)").to_numpy().astype(str)} if group else {}
    given |= {"queries": read.roles["query"].rank("dense").to_numpy()} if query else {}
    with warnings.catch_warnings(action="ignore", category=UniformWeightsWarning):
        model.fit(read.features.fill_null(np.nan).fill_null(""), y, held_out=_latest(read), **given)
    tuning: Tuning = model.result_
    name = next(name for count in range(99) if (name := "example_" * count + "weight") not in read.typed.columns)
    kinds, groups = tuning.kinds, tuning.groups
    if names := {str(code): name for code, name in enumerate(classes)}:
        label = pl.col("kind").str.extract(r"label (\d+)$").replace(names)
        kinds = kinds.with_columns(kind=pl.coalesce(pl.col("kind").str.replace(r"\d+$", "") + label, "kind"))
        groups = groups if group else groups.with_columns(pl.col("group").replace(names))
    tuning = replace(tuning, kinds=kinds, groups=groups, notes=[*tuning.notes, *read.notes])
    return read.typed.with_columns(pl.Series(name, tuning.weights.round(6))), tuning


def _named_metric(name: str) -> tuple[Any, Scorer, bool]:
    if known := (_OF_CLASSES | _OF_TWO_CLASSES).get(name):
        return MetricWeightedClassifier, *known
    if known := _OF_NUMBERS.get(name):
        return MetricWeightedRegressor, *known
    if found := re.fullmatch(r"precision@([1-9]\d{0,5})", name):
        return MetricWeightedRanker, PrecisionAtK(int(found[1])), True
    if found := re.fullmatch(r"accuracy@([1-9]\d?|100)%?", name):
        return MetricWeightedClassifier, AccuracyAtCoverage(int(found[1]) / 100), True
    names = [*_OF_CLASSES, *_OF_TWO_CLASSES, *_OF_NUMBERS, "precision@3", "accuracy@80"]
    raise InputError(f'--metric "{name}" is not known. Choose from {", ".join(names)}')


def _labels(column: pl.Series, name: str, wrapper: Any, binary: bool, positive: str | None) -> tuple[Any, list[str]]:
    """Classes become 0, 1, 2 and so on, with their names."""
    if wrapper is not MetricWeightedClassifier:
        if column.dtype == pl.String:
            column = column.str.to_lowercase().replace_strict(_TRUTHS, default=None, return_dtype=pl.Float64)
        if column.has_nulls():
            raise InputError(f'--target "{name}" holds text, and this metric needs numbers')
        return column.to_numpy(), []
    values = column.unique().sort()
    names = values.cast(pl.String).str.strip_suffix(".0").to_list()
    if not 2 <= len(names) <= (2 if binary else MOST_CLASSES):
        wanted = "two classes" if binary else f"from 2 to {MOST_CLASSES} classes; for numbers, choose mae or rmse"
        raise InputError(f'--target "{name}" has the values {listed(names)}, and this metric needs {wanted}')
    code, folded = values.search_sorted(column).to_numpy().astype(int), [one.casefold() for one in names]
    if binary and (positive or list(map(_TRUTHS.get, folded)) != [0, 1]):
        if (positive or "").casefold() not in folded:
            raise InputError(f"Say with --positive which class is the positive one: {listed(names)}")
        if (positive or "").casefold() == folded[0]:
            return 1 - code, names[::-1]
    return code, names


def _latest(read: Labelled) -> Any:
    """The rows of the latest third of the table, with whole days and whole queries."""
    if "date" not in read.roles:
        return None
    day = pl.col("date").max().over("query") if "query" in read.roles else pl.col("date")
    days = pl.DataFrame(read.roles).select(day).to_series().to_numpy()
    if not (later := days >= first_of_latest(days, len(days) // 3)).any():
        raise InputError("--date needs an earlier and a later part, and all the rows share one date")
    return later


def _learner(read: Labelled, wrapper: Any, kind: str) -> Any:
    classes = wrapper is MetricWeightedClassifier
    numbers, words = (
        [at for at, own in enumerate(read.features.dtypes) if own == dtype] for dtype in (pl.Float64, pl.String)
    )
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
        scaling, text = [StandardScaler()], OneHotEncoder(handle_unknown="infrequent_if_exist", **rare)
        last = LogisticRegression(max_iter=500) if classes else Ridge()
        last = HingeRanker() if wrapper is MetricWeightedRanker else last
    scaled = make_pipeline(SimpleImputer(keep_empty_features=True), *scaling)
    return make_pipeline(make_column_transformer((scaled, numbers), (text, words), sparse_threshold=0), last)


def _binned(ranks: Any) -> Any:
    return np.round(200 * ranks)
