"""Weights for training examples. This part knows nothing of fashion, and serves any model."""

from sizerun.weights.cleaning import (
    Weighting,
    choose_weights,
    clean_chance,
    confident_weights,
    hard_weights,
    soft_weights,
)
from sizerun.weights.uncertainty import METRICS, Metric, Uncertainty, measure_uncertainty, out_of_fold

__all__ = [
    "METRICS",
    "Metric",
    "Uncertainty",
    "Weighting",
    "choose_weights",
    "clean_chance",
    "confident_weights",
    "hard_weights",
    "measure_uncertainty",
    "out_of_fold",
    "soft_weights",
]
