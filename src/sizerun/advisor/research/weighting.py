"""Uncertainty-aware training: doubtful purchases count for less."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from sizerun.advisor.calibration import fit_scaling
from sizerun.advisor.networks.ensemble import Ensemble
from sizerun.advisor.features.training_set import TrainingSet
from sizerun.advisor.networks.network import Network
from sizerun.advisor.research.optimizing import optimize_weights
from sizerun.settings.advisor import AdvisorSettings
from sizerun.advisor.networks.training import Loss, train
from sizerun.advisor.research.losses import OnlineWeighting, abstaining
from sizerun.errors import InputError
from sizerun.notes import Note
from sizerun.progress import Progress
from sizerun.runtime.arrays import Floats, Ints, elements
from sizerun.runtime.kernels import each
from sizerun.weights import Uncertainty, choose_weights, confident_weights, hard_weights, out_of_fold, soft_weights

MOST_CONFIDENT_CELLS = 300_000_000

_PRICES = (1.0, 2.0, 4.0)


@dataclass(frozen=True)
class Training:
    ensemble: Ensemble
    strength: float | None
    notes: list[Note]


def fit_weighted_ensemble(
    training_set: TrainingSet, settings: AdvisorSettings, progress: Progress, uncertainty: Uncertainty | None = None
) -> Training:
    """`uncertainty` may bring the out-of-fold scores of the training rows, where several weightings are compared."""
    rows, method, strength = training_set.train, settings.weighting, settings.strength
    weights, notes = np.ones(len(rows)), []
    if method in ("hard", "soft", "confident") and uncertainty is None:
        progress(f"Scoring each purchase in {settings.folds} folds")
        uncertainty = score_out_of_fold(training_set, rows, settings)
    earlier, later = training_set.split(rows)
    if not len(later) and (settings.optimize or (strength is None and method in ("hard", "soft", "abstaining"))):
        raise InputError("There are too few days of orders to validate on. Give a --strength, and leave out --optimize")

    def train_earlier(weights: Floats, loss: Loss | None) -> Network:
        return train(training_set, earlier, settings, settings.seed, weights[np.searchsorted(rows, earlier)], loss)

    def judge(weights: Floats, loss: Loss | None = None) -> float:
        log_chances = Ensemble([train_earlier(weights, loss)]).log_chances(training_set.examples, later)
        return -fit_scaling(log_chances, np.diff(training_set.examples.cases.start)[later], training_set.label[later])[1]

    if strength is None and method in ("hard", "soft", "abstaining"):
        progress("Choosing the strength on validation data")
    if uncertainty is not None and method in ("hard", "soft"):
        doubt = uncertainty.doubt(settings.metric)
        strength = choose_weights(doubt, judge, method).strength if strength is None else strength
        weights = hard_weights(doubt, strength) if method == "hard" else soft_weights(doubt, strength)
        how = f"pruned {strength:.0%} of the examples" if method == "hard" else f"used a beta of {strength:.3g}"
        notes.append(Note(f"{method.capitalize()} weighting by {settings.metric} {how}."))
    elif uncertainty is not None and method == "confident":
        weights = _confident_weights(training_set, rows, uncertainty.probabilities)
        notes.append(Note(f"Confident learning pruned {1 - weights.mean():.0%} of the examples."))
    elif method == "abstaining":
        if strength is None:
            strength = _PRICES[int(np.argmax(each(lambda price: judge(weights, abstaining(price)), _PRICES)))]
        notes.append(Note(f"The price of abstaining in training was {strength:g}."))

    def new_loss() -> Loss | None:
        return (
            OnlineWeighting() if method == "online" else abstaining(strength or 0) if method == "abstaining" else None
        )

    if settings.optimize:
        more, said = optimize_weights(training_set, settings, lambda w: train_earlier(weights * w, new_loss()), progress)
        weights, notes = weights * more, notes + said

    progress("Training")
    losses = [new_loss() for _ in range(settings.members)]
    members = each(
        lambda at: train(training_set, rows, settings, settings.seed * 100 + at, weights, losses[at]), range(len(losses))
    )
    if isinstance(losses[0], OnlineWeighting):
        notes.append(Note(f"Online weighting took {losses[0].noise:.0%} of the sizes to be as good as random."))
    return Training(Ensemble(members), strength, notes)


def score_out_of_fold(training_set: TrainingSet, rows: Ints, settings: AdvisorSettings) -> Uncertainty:
    """The uncertainty of some rows, each under a network that never trained on its customer."""

    def repeat(seen: Ints, held: Ints) -> Iterator[Floats]:
        network = train(training_set, rows[seen], replace(settings, members=1), settings.seed)
        return Ensemble([network]).passes(training_set.examples, rows[held])

    return out_of_fold(repeat, training_set.label[rows], training_set.customer[rows], folds=settings.folds, seed=settings.seed)


def _confident_weights(training_set: TrainingSet, rows: Ints, probabilities: Floats) -> Floats:
    """Confident learning wants the same classes for every example. They are the sizes."""
    cases = training_set.examples.cases
    counts = np.diff(cases.start)[rows]
    sizes, size = np.unique(cases.offers["size"][cases.candidate[elements(cases.start, rows)]], return_inverse=True)
    if len(rows) * len(sizes) > MOST_CONFIDENT_CELLS:
        raise InputError(
            f"Confident learning needs a table of {len(rows):,} lines by {len(sizes):,} sizes, and the limit is "
            f"{MOST_CONFIDENT_CELLS:,} cells. Choose --weighting soft or online"
        )
    dense = np.zeros((len(rows), len(sizes)), np.float32)
    dense[np.repeat(np.arange(len(rows)), counts), size] = probabilities[
        np.arange(probabilities.shape[1]) < counts[:, None]
    ]
    return confident_weights(dense, size[np.cumsum(counts) - counts + training_set.label[rows]])
