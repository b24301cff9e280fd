"""Why the advisor keeps quiet, or names two sizes: the first sentence of a reason."""

import numpy as np

from sizerun.advisor.calibration import ABSTAIN, BETWEEN
from sizerun.advisor.choice import Choices
from sizerun.advisor.features.cases import Cases
from sizerun.advisor.features.misfits import BELOW, DISPUTED
from sizerun.runtime.arrays import Ints

OPENINGS = {
    "": "",
    "unknown_style": "We do not know which sizes this style comes in.",
    "sold_out": "This style is sold out.",
    "too_small": "You seem to need a larger size than this style comes in.",
    "too_large": "You seem to need a smaller size than this style comes in.",
    "none_fits": "None of this style's sizes seems to fit you.",
    "one_size": "This style comes in one size.",
    "unknown_sizes": "We do not know yet how this style's sizes fit.",
    "disputed": "The likeliest size has not fitted you before, so we cannot say.",
    "likely": "It is one of two sizes, and most likely the first.",
    "between": "You are between two sizes.",
    "size_sold_out": "Your size is probably out of stock.",
    "unsure": "We are not sure enough to advise.",
}
"""By the name of each cause."""

_FAR_LIKELIER = 4  # times


def causes_of(cases: Cases, choices: Choices, decision: Ints) -> list[str]:
    """For each of some `cases`, the first cause that applies to its `choices` and its `decision`, or none."""
    abstains, first = decision == ABSTAIN, cases.start[:-1]
    sold_out_chance = np.add.reduceat(choices.chances * cases.sold_out, first)
    conditions = {
        "unknown_style": cases.guessed,
        "sold_out": ~np.logical_or.reduceat(cases.offered, first),
        "too_small": choices.beyond > 0,
        "too_large": choices.beyond < 0,
        "none_fits": np.logical_and.reduceat(choices.misfit >= BELOW, first),
        "one_size": np.diff(cases.start) == 1,
        "unknown_sizes": choices.foreign,
        "disputed": choices.misfit[choices.best] == DISPUTED,
        "likely": (decision == BETWEEN) & (choices.chance > _FAR_LIKELIER * (choices.pair_chance - choices.chance)),
        "between": decision == BETWEEN,
        "size_sold_out": abstains & (sold_out_chance > 0.5),
        "unsure": abstains,
    }
    names = ["", *conditions]
    return [names[at] for at in np.select(list(conditions.values()), range(1, len(names))).tolist()]
