"""Weights for training examples. This part knows nothing of fashion, and serves any model."""

from importlib import import_module
from typing import TYPE_CHECKING

from sizerun.settings.weights import Metric
from sizerun.weights.cleaning import (
    Weighting,
    choose_weights,
    clean_chance,
    confident_weights,
    hard_weights,
    soft_weights,
)
from sizerun.weights.metrics import (
    AccuracyAtCoverage,
    GroupGap,
    NoWorse,
    PrecisionAtK,
    WorstGroup,
    accuracy,
    false_positive_rate,
)
from sizerun.weights.search.driver import Search, search_weights
from sizerun.weights.search.strategy import Basis
from sizerun.weights.uncertainty import METRICS, Uncertainty, measure_uncertainty, out_of_fold

if TYPE_CHECKING:
    from sizerun.weights.estimators.pairwise import HingeRanker
    from sizerun.weights.estimators.tuning import Tuning
    from sizerun.weights.estimators.wrappers import (
        MetricWeightedClassifier,
        MetricWeightedRanker,
        MetricWeightedRegressor,
        UniformWeightsWarning,
    )

__all__ = [
    "METRICS",
    "AccuracyAtCoverage",
    "Basis",
    "GroupGap",
    "HingeRanker",
    "Metric",
    "MetricWeightedClassifier",
    "MetricWeightedRanker",
    "MetricWeightedRegressor",
    "NoWorse",
    "PrecisionAtK",
    "Search",
    "Tuning",
    "Uncertainty",
    "UniformWeightsWarning",
    "Weighting",
    "WorstGroup",
    "accuracy",
    "choose_weights",
    "clean_chance",
    "confident_weights",
    "false_positive_rate",
    "hard_weights",
    "measure_uncertainty",
    "out_of_fold",
    "search_weights",
    "soft_weights",
]


def __getattr__(name: str) -> object:
    """scikit-learn is slow to import, so what needs it waits until it is used."""
    if name not in __all__:
        raise AttributeError(f"module 'sizerun.weights' has no attribute {name!r}")
    module = {"HingeRanker": "pairwise", "Tuning": "tuning"}.get(name, "wrappers")
    return getattr(import_module(f"{__name__}.estimators.{module}"), name)


def __dir__() -> list[str]:
    return __all__
