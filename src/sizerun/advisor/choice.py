"""The best size of each case, and its better neighbour."""

from dataclasses import dataclass

import numpy as np

from sizerun.advisor.features.examples import Examples
from sizerun.runtime.arrays import Flags, Floats, Ints, Records, elements, offsets
from sizerun.runtime.kernels import kernel

_OUT_OF_RANGE = 0.75


@dataclass(frozen=True)
class Choices:
    """The first three arrays have an element for each candidate, and the rest one for each case."""

    chances: Floats
    candidate: Ints
    offered: Flags
    start: Ints
    best: Ints
    neighbour: Ints
    """Like `best`, an index into `chances`; -1 where there is none."""
    beyond: Ints
    """1 if the shopper seems to need a larger size than the style has, and -1 if a smaller."""
    advisable: Flags

    @property
    def chance(self) -> Floats:
        return self.chances[self.best]

    @property
    def pair_chance(self) -> Floats:
        return np.asarray(self.chance + self.chances[self.neighbour] * (self.neighbour >= 0))

    @property
    def max_proba(self) -> Floats:
        return np.asarray(np.maximum.reduceat(self.chances, self.start[:-1]))

    @property
    def entropy(self) -> Floats:
        return np.asarray(-np.add.reduceat(self.chances * np.log(self.chances), self.start[:-1]))

    def plausible(self, threshold: float) -> Flags:
        """The candidates that are in their case's conformal set."""
        in_set = (self.chances >= threshold) & self.offered
        in_set[self.best] = True
        return in_set


def choose(examples: Examples, rows: Ints, chances: Floats) -> Choices:
    """Sizes that are not on offer keep their chances. So a shopper whose size is sold out is not sold another."""
    cases = examples.cases
    held, start = elements(cases.start, rows), offsets(cases.start[rows + 1] - cases.start[rows])
    best, neighbour = _choose(chances, cases.offered[held], cases.candidate[held], cases.offers, start)
    facts, offer = examples.features.facts[rows], cases.offers[cases.candidate[held[best]]]
    # Probabilities are shares among the style's sizes. They cannot say that none of those will do.
    on_scale = (offer["scale"] > 0) & (offer["share"] < 1)
    beyond = ((facts["above"] > _OUT_OF_RANGE).astype(np.int8) - (facts["below"] > _OUT_OF_RANGE)) * on_scale
    return Choices(
        chances,
        cases.candidate[held],
        cases.offered[held],
        start,
        best,
        neighbour,
        beyond,
        (beyond == 0) & ~cases.guessed[rows] & cases.offered[held[best]],
    )


@kernel
def _choose(chances: Floats, offered: Flags, candidate: Ints, offers: Records, start: Ints) -> tuple[Ints, Ints]:
    best, neighbour = start[:-1].copy(), np.full(len(start) - 1, -1)
    for case in range(len(best)):
        for at in range(start[case], start[case + 1]):
            if chances[at] + 2 * offered[at] > chances[best[case]] + 2 * offered[best[case]]:
                best[case] = at
        chosen = offers[candidate[best[case]]]
        for at in (best[case] - 1, best[case] + 1):
            if start[case] <= at < start[case + 1] and offered[at]:
                other = offers[candidate[at]]
                beside = other.scale == chosen.scale and other.system == chosen.system and other.cut == chosen.cut
                beside &= 0 < abs(other.position - chosen.position) < 2 * chosen.whole_size
                if beside and (neighbour[case] < 0 or chances[at] > chances[neighbour[case]]):
                    neighbour[case] = at
    return best, neighbour
