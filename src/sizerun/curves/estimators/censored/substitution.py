"""How many of the shoppers whose size is out take a neighbour, in each of the `DIRECTIONS`."""

import numpy as np

from sizerun.curves.panel.size_runs import DIRECTIONS
from sizerun.curves.panel.study import Study
from sizerun.notes import Note
from sizerun.runtime.arrays import Floats

_SUBSTITUTION, _SUBSTITUTION_SPREAD = 0.05, 0.1  # its prior mean and standard deviation, in each direction
_MOST_SUBSTITUTION = 0.9  # in all directions together


def first_substitution(study: Study) -> Floats:
    """The prior, in the directions that a `study`'s size runs have."""
    return np.where((study.runs.neighbours >= 0).any(axis=0), _SUBSTITUTION, 0.0)


def either_way(evidence: Floats) -> Floats:
    """Some `evidence`, with each direction and its opposite as one.

    Where stock-outs are only inferred, a preference for the larger size cannot be told from a tilt of the curve.
    """
    return np.asarray(evidence.reshape(2, -1, 2).mean(axis=-1).repeat(2, axis=-1))


def step_substitution(substitution: Floats, evidence: Floats, pace: float) -> Floats:
    """A Newton step from some `substitution` on its `evidence`, at a `pace`. An unseen direction stays as it is."""
    score, information = evidence
    precision = 1 / _SUBSTITUTION_SPREAD**2
    step = (score - (substitution - _SUBSTITUTION) * precision) / (information + precision)
    moved = np.maximum(substitution + pace * step * (information > 0), 0)
    return np.asarray(moved / max(moved.sum() / _MOST_SUBSTITUTION, 1))


def substitution_notes(study: Study, substitution: Floats, information: Floats) -> list[Note]:
    """What a `study` shows of its `substitution`, where its `information` is far more than the prior's."""
    cuts = " or ".join(sorted({axis for scale in study.scales.scales for axis in scale.axes[1:]}))
    along_cut = np.array([direction.startswith("cut") for direction in DIRECTIONS])
    shown = [
        (substitution[own].sum(), taken)
        for own, taken in ((~along_cut, "the next size"), (along_cut, f"the next {cuts}"))
        if information[own].sum() > 10 / _SUBSTITUTION_SPREAD**2
    ]
    if not shown:
        return []
    (part, taken), *others = shown
    also = "".join(f", and {part:.0%} {taken}" for part, taken in others)
    return [Note(f"About {part:.0%} of shoppers whose size was out took {taken}{also}. The curves allow for it.")]
