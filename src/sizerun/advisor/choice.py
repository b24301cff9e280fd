"""The best size of each case, and its better neighbour."""

from dataclasses import dataclass

import numpy as np

from sizerun.advisor.features.examples import Examples
from sizerun.advisor.history.assortment import next_size
from sizerun.advisor.history.scales import LARGER, SIDES
from sizerun.runtime.arrays import Flags, Floats, Ints, Records, elements, offsets
from sizerun.runtime.kernels import inlined, kernel
from sizerun.sizes.scale import NOWHERE

_BEYOND_RUN = 0.75  # the chance from which a shopper is taken to need a size that the style lacks


@dataclass(frozen=True)
class Choices:
    """The first three arrays have an element for each candidate, and the rest one for each case."""

    chances: Floats
    candidate: Ints
    offered: Flags
    start: Ints
    best: Ints
    neighbour: Ints
    """The likeliest size next to the best. Both are indexes into `chances`; this is -1 where there is none."""
    beyond: Ints
    """1 if the shopper seems to need a larger size than the style has, and -1 if a smaller."""
    advisable: Flags

    @property
    def chance(self) -> Floats:
        """The chance of the best size."""
        return self.chances[self.best]

    @property
    def pair_chance(self) -> Floats:
        """The chance of the best size and its neighbour together."""
        return np.asarray(self.chance + self.chances[self.neighbour] * (self.neighbour >= 0))

    @property
    def max_proba(self) -> Floats:
        """The highest chance of any size, on offer or not."""
        return np.asarray(np.maximum.reduceat(self.chances, self.start[:-1]))

    @property
    def entropy(self) -> Floats:
        """The entropy of the chances, in nats."""
        return np.asarray(-np.add.reduceat(self.chances * np.log(self.chances), self.start[:-1]))

    def plausible(self, threshold: float) -> Flags:
        """The candidates in their case's conformal set: the best, and any on offer whose chance meets a `threshold`."""
        in_set = (self.chances >= threshold) & self.offered
        in_set[self.best] = True
        return in_set


def choose(examples: Examples, rows: Ints, chances: Floats) -> Choices:
    """Choose for some `rows` of the `examples`, by the `chances` of their candidates.

    Sizes that are not on offer keep their chances. So a shopper whose size is sold out is not sold another.
    """
    cases = examples.cases
    held = elements(cases.start, rows)
    start = offsets(examples.candidate_counts(rows))
    candidate, offered = cases.candidate[held], cases.offered[held]
    best, neighbour = _choose(chances, offered, candidate, cases.offers, start, cases.day[rows])

    # Probabilities are shares among the style's sizes. They cannot say that none of those will do.
    facts = examples.features.facts[rows]
    chosen = cases.offers[candidate[best]]
    beyond = (facts["above"] > _BEYOND_RUN).astype(np.int8) - (facts["below"] > _BEYOND_RUN)
    beyond[(chosen["scale"] == 0) | (chosen["share"] >= 1)] = 0  # a new scale, or one of one size, has no ends
    advisable = (beyond == 0) & ~cases.guessed[rows] & offered[best]
    return Choices(chances, candidate, offered, start, best, neighbour, beyond, advisable)


@kernel
def _choose(
    chances: Floats, offered: Flags, candidate: Ints, offers: Records, start: Ints, day: Ints
) -> tuple[Ints, Ints]:
    best = start[:-1].copy()
    neighbour = np.full(len(best), -1)
    for case in range(len(best)):
        for at in range(start[case], start[case + 1]):
            if chances[at] + 2 * offered[at] > chances[best[case]] + 2 * offered[best[case]]:  # on offer beats any
                best[case] = at
        for side in range(len(SIDES)):
            beside = _next_to(offers, candidate[best[case]], side, day[case])
            for at in range(start[case], start[case + 1]):
                likelier = neighbour[case] < 0 or chances[at] > chances[neighbour[case]]
                if candidate[at] == beside and offered[at] and likelier:
                    neighbour[case] = at
    return best, neighbour


@inlined
def _next_to(offers: Records, at: int, side: int, day: int) -> int:
    """The next offer on one side, unless a whole size is missing between, or a misfit is never on that axis."""
    other = next_size(offers, at, side, day)
    if other == NOWHERE:
        return NOWHERE
    chosen = offers[at]
    if side <= LARGER:
        near = 0 < abs(offers[other].position - chosen.position) < 2 * chosen.whole_size
    else:
        near = chosen.cut_misfit > 0 and abs(offers[other].cut_steps - chosen.cut_steps) < 2
    return other if near else NOWHERE
