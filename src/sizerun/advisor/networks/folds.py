"""How unsure a network is of purchases that it never saw."""

from collections.abc import Iterator

from sizerun.advisor.features.training_set import TrainingSet
from sizerun.advisor.networks.ensemble import Ensemble
from sizerun.advisor.networks.training import train
from sizerun.runtime.arrays import Floats, Ints
from sizerun.settings.advisor import NetworkSettings
from sizerun.weights import Uncertainty, out_of_fold


def score_out_of_fold(training_set: TrainingSet, rows: Ints, settings: NetworkSettings) -> Uncertainty:
    """The uncertainty of some `rows` of a `training_set`, each under a network that never trained on its customer.

    The `settings` give the network and the number of folds.
    """

    def repeat(seen: Ints, held: Ints) -> Iterator[Floats]:
        network = train(training_set, rows[seen], settings, settings.seed)
        return Ensemble([network]).passes(training_set.examples, rows[held])

    labels, customers = training_set.label[rows], training_set.customer[rows]
    return out_of_fold(repeat, labels, customers, folds=settings.folds, seed=settings.seed)
