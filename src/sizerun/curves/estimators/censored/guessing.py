"""The share of a size that never lasted a period anywhere, of which the sales give only a lower bound."""

from dataclasses import replace

import numpy as np

from sizerun.curves.panel.study import Study
from sizerun.runtime.arrays import Flags, Floats, owners
from sizerun.sizes.missing import estimate_missing

_WORTH_IT = 0.002  # of all units


def needs_guesses(study: Study) -> bool:
    """Whether such sizes sold enough in a `study` to be worth a second fit."""
    return bool(study.scales.units[~_lasted(study)].sum() > _WORTH_IT * study.scales.units.sum())


def with_guessed_sizes(study: Study, unmet: Floats) -> Study:
    """A `study` whose curves start from the demand that a fit found: the sales, and what the leaves left `unmet`.

    A size that never lasted is put at what its neighbours suggest, unless it sold more.
    """
    tree, scales, lasted = study.tree, study.scales, _lasted(study)
    wanted = scales.units + lasted * np.maximum(tree.add_up(unmet, tree.groups), 0)
    for at in np.unique(owners(scales.start)[~lasted & (scales.units > 0)]):
        own = slice(*scales.start[at : at + 2])
        if (known := lasted[own] & (scales.units[own] > 0)).any():
            suggested = estimate_missing(scales.scales[at], wanted[None, own], known)[0]
            wanted[own] = np.maximum(wanted[own], suggested)
    root = np.arange(len(wanted))
    for depth in range(tree.groups, 0, -1):
        root = tree.parent_slots(depth)[root]
    raised = np.log((np.bincount(root, wanted) + 0.5) / (np.bincount(root, scales.units) + 0.5))
    return replace(study, tree=replace(tree, guess=tree.guess + raised))


def _lasted(study: Study) -> Flags:
    return np.asarray(study.tree.add_up(study.totals.outlasted, study.tree.groups) > 0)
