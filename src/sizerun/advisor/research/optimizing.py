"""Weights that serve the worst market or category: its accuracy at a coverage, on the latest weeks of the training."""

from collections.abc import Callable

import numpy as np
import polars as pl

from sizerun.advisor.features.training_set import TrainingSet
from sizerun.advisor.networks.ensemble import Ensemble
from sizerun.advisor.networks.network import Network
from sizerun.notes import Note
from sizerun.progress import Progress
from sizerun.runtime.arrays import Floats, Ints
from sizerun.settings.advisor import AdvisorSettings
from sizerun.weights import AccuracyAtCoverage, WorstGroup, search_weights

_FITS, _COVERAGE = 16, 0.8
_MOST_GROUPS, _FEWEST_EACH = 6, 100
_OVERALL_SLACK = 0.005


def optimize_weights(
    training_set: TrainingSet,
    settings: AdvisorSettings,
    train_earlier: Callable[[Floats], Network],
    progress: Progress,
) -> tuple[Floats, list[Note]]:
    """A weight for each training row, and notes on what the weights gained.

    Args:
        training_set: The examples. The later part of their `split` validates.
        settings: Give the coverage, what to group by, and the seed.
        train_earlier: Takes a weight for each training row, and trains on the earlier part of the split.
        progress: Is told of each fit.
    """
    rows = training_set.train
    cases = training_set.examples.cases
    later = training_set.split(rows)[1]
    by, group = _groups(training_set, later, settings.optimize_by)
    counts = training_set.examples.candidate_counts(later)
    label = training_set.label[later]
    filled = np.arange(counts.max()) < counts[:, None]
    overall = AccuracyAtCoverage(settings.coverage or _COVERAGE)
    worst = WorstGroup(overall)

    def predict(network: Network) -> Floats:
        logits = np.full(filled.shape, -50.0)
        logits[filled] = Ensemble([network]).log_chances(training_set.examples, later).clip(-15)
        return logits

    def score(logits: Floats, part: Ints) -> list[float]:
        odds = np.exp(logits)
        chances = odds / odds.sum(axis=1, keepdims=True)
        return [worst(label[part], chances, group[later[part]]), overall(label[part], chances)]

    day = cases.day[rows]
    newcomer = cases.stop[rows] == cases.first[rows]
    found = search_weights(
        lambda weights: train_earlier(np.ones(len(rows)) if weights is None else weights),
        predict,
        score,
        np.column_stack([group[rows, None] == np.unique(group[rows]), (day - day.min()) / (np.ptp(day) + 1), newcomer]),
        slack=_OVERALL_SLACK,
        units=training_set.customer[later],
        max_fits=_FITS,
        seed=settings.seed,
        n_jobs=-1,
        progress=progress,
    )
    figures = f"{found.evidence.before:.1%} without weights and {found.evidence.after:.1%} with them"
    said = f"Accuracy at {overall.coverage:.0%} coverage in the worst {by} was {figures}."
    return found.weights, [Note(said), Note(found.verdict)]


def _groups(training_set: TrainingSet, later: Ints, by: str | None) -> tuple[str, Ints]:
    """Each example's group. Those that are too small to be judged are one, which joins the largest if it still is."""
    frame = training_set.examples.memory.lines.frame
    by = by or ("market" if frame["market"].drop_nulls().n_unique() > 1 else "category")
    code = frame.select(pl.col(by).cast(pl.String).rank("dense").fill_null(0)).to_series().to_numpy()[training_set.line]
    counts = np.bincount(code[later], minlength=code.max() + 1)
    rank = np.argsort(np.argsort(-counts, kind="stable"))
    own = (rank < _MOST_GROUPS - 1) & (counts >= _FEWEST_EACH)
    rest = _MOST_GROUPS if counts[~own].sum() >= _FEWEST_EACH else 0
    return by, np.where(own, rank, rest)[code]
