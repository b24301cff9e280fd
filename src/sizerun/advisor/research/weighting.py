"""Uncertainty-aware training: doubtful purchases count for less."""

from dataclasses import dataclass

import numpy as np

from sizerun.advisor.calibration import fit_scaling
from sizerun.advisor.features.training_set import TrainingSet
from sizerun.advisor.networks.ensemble import Ensemble
from sizerun.advisor.networks.folds import score_out_of_fold
from sizerun.advisor.networks.network import Network
from sizerun.advisor.networks.training import Loss, train, train_ensemble
from sizerun.advisor.research.losses import OnlineWeighting, abstaining
from sizerun.advisor.research.optimizing import optimize_weights
from sizerun.errors import InputError
from sizerun.messages import Setting
from sizerun.notes import Note
from sizerun.progress import Progress
from sizerun.runtime.arrays import Floats, Ints, elements
from sizerun.runtime.kernels import each
from sizerun.settings.advisor import AdvisorSettings
from sizerun.weights import Uncertainty, choose_weights, confident_weights, hard_weights, soft_weights

MOST_CONFIDENT_CELLS = 300_000_000

_PRICES = (1.0, 2.0, 4.0)


@dataclass(frozen=True)
class WeightedEnsemble:
    """An ensemble, and how its purchases were weighted."""

    ensemble: Ensemble
    strength: float | None
    notes: list[Note]
    is_plain: bool
    """Whether it was trained as by default after all."""


def fit_weighted_ensemble(
    training_set: TrainingSet, settings: AdvisorSettings, progress: Progress, uncertainty: Uncertainty | None = None
) -> WeightedEnsemble:
    """Train on a `training_set` with the weighting that the `settings` name, and say each stage to `progress`.

    `uncertainty` may bring the out-of-fold scores of the training rows, where several weightings are compared.
    """
    rows = training_set.train
    method, strength = settings.weighting, settings.strength
    if method in ("hard", "soft", "confident") and uncertainty is None:
        progress(f"Scoring each purchase in {settings.folds} folds")
        uncertainty = score_out_of_fold(training_set, rows, settings)
    earlier, later = training_set.split(rows)
    seeks_strength = strength is None and method in ("hard", "soft", "abstaining")
    if not len(later) and (settings.optimize or seeks_strength):
        problem = "There are too few days of orders to validate on. Give a "
        raise InputError(problem, Setting("strength"), ", and leave out ", Setting("optimize"))

    def train_earlier(weights: Floats, loss: Loss | None) -> Network:
        return train(training_set, earlier, settings, settings.seed, weights[np.searchsorted(rows, earlier)], loss)

    def judge(weights: Floats, loss: Loss | None = None) -> float:
        examples = training_set.examples
        log_chances = Ensemble([train_earlier(weights, loss)]).log_chances(examples, later)
        _, log_loss = fit_scaling(log_chances, examples.candidate_counts(later), training_set.label[later])
        return -log_loss

    weights = np.ones(len(rows))
    notes = []
    if seeks_strength:
        progress("Choosing the strength on validation data")
    if uncertainty is not None and method in ("hard", "soft"):
        doubt = uncertainty.doubt(settings.metric)
        if strength is None:
            strength = choose_weights(doubt, judge, method).strength
        weights = hard_weights(doubt, strength) if method == "hard" else soft_weights(doubt, strength)
        how = f"pruned {strength:.0%} of the examples" if method == "hard" else f"used a beta of {strength:.3g}"
        notes.append(Note(f"{method.capitalize()} weighting by {settings.metric} {how}."))
    elif uncertainty is not None and method == "confident":
        weights = _confident_weights(training_set, rows, uncertainty.probabilities)
        notes.append(Note(f"Confident learning pruned {1 - weights.mean():.0%} of the examples."))
    elif method == "abstaining":
        if strength is None:
            scores = each(lambda price: judge(weights, abstaining(price)), _PRICES)
            strength = _PRICES[int(np.argmax(scores))]
        notes.append(Note(f"The price of abstaining in training was {strength:g}."))

    def new_loss() -> Loss | None:
        if method == "online":
            return OnlineWeighting()
        return abstaining(strength or 0) if method == "abstaining" else None

    if settings.optimize:
        factors, more_notes = optimize_weights(
            training_set, settings, lambda factors: train_earlier(weights * factors, new_loss()), progress
        )
        weights = weights * factors
        notes += more_notes

    progress("Training")
    losses = [new_loss() for _ in range(settings.members)]
    ensemble = train_ensemble(training_set, settings, weights, losses)
    if isinstance(losses[0], OnlineWeighting):
        notes.append(Note(f"Online weighting took {losses[0].noise:.0%} of the sizes to be as good as random."))
    return WeightedEnsemble(ensemble, strength, notes, bool((weights == 1).all() and losses[0] is None))


def _confident_weights(training_set: TrainingSet, rows: Ints, probabilities: Floats) -> Floats:
    """Confident learning wants the same classes for every example. They are the sizes."""
    cases = training_set.examples.cases
    counts = training_set.examples.candidate_counts(rows)
    sizes, size = np.unique(cases.offers["size"][cases.candidate[elements(cases.start, rows)]], return_inverse=True)
    if len(rows) * len(sizes) > MOST_CONFIDENT_CELLS:
        problem = (
            f"Confident learning needs a table of {len(rows):,} lines by {len(sizes):,} sizes, and the limit is "
            f"{MOST_CONFIDENT_CELLS:,} cells. Choose "
        )
        raise InputError(problem, Setting("weighting", "soft"), " or ", Setting("weighting", "online"))
    filled = np.arange(probabilities.shape[1]) < counts[:, None]
    dense = np.zeros((len(rows), len(sizes)), np.float32)
    dense[np.repeat(np.arange(len(rows)), counts), size] = probabilities[filled]
    return confident_weights(dense, size[np.cumsum(counts) - counts + training_set.label[rows]])
