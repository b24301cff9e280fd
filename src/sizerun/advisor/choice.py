"""The best size of each case, and its better neighbour."""

from dataclasses import dataclass

import numpy as np

from sizerun.advisor.charts.correction import Correction
from sizerun.advisor.features.cases import Cases
from sizerun.advisor.features.examples import Examples
from sizerun.advisor.features.misfits import ABOVE, BELOW, DISPUTED, FITS, ruled_out
from sizerun.advisor.history.assortment import next_size
from sizerun.advisor.history.scales import LARGER, SIDES
from sizerun.advisor.shoppers import CHARTED, MEASURED, are_unchecked, has_foreign_sizes, kinds_of
from sizerun.runtime.arrays import Flags, Floats, Ints, Records, elements, offsets
from sizerun.runtime.kernels import inlined, kernel
from sizerun.sizes.scale import NOWHERE

_RULED_OUT = 1e-4  # what is left of the chance of a size that came back
_OFF_THE_CHART = 0.3  # the chance of no size of a chart, from which none is advised
_BEYOND_RUN = 0.75  # the chance from which a shopper is taken to need a size that the style lacks


@dataclass(frozen=True)
class Choices:
    """The first four arrays have an element for each candidate, and the rest one for each case."""

    chances: Floats
    candidate: Ints
    offered: Flags
    """Whether it is in stock and not ruled out."""
    misfit: Ints
    """What the shopper's own returns say against it."""
    start: Ints
    best: Ints
    neighbour: Ints
    """The likeliest size next to the best. Both are indexes into `chances`; this is -1 where there is none."""
    beyond: Ints
    """1 if the shopper seems to need a larger size than the style has, and -1 if a smaller."""
    advisable: Flags
    kind: Ints
    """Of shopper."""
    market: Ints
    unchecked: Flags
    foreign: Flags
    """Whether nothing says what the style's labels mean."""
    possible: Flags
    """For each candidate, whether it is `offered`, or may be for all that is known."""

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

    def plausible(self, threshold: Floats) -> Flags:
        """The candidates in their case's conformal set: the best, and any whose chance meets its kind's `threshold`."""
        in_set = (self.chances >= threshold[self.kind].repeat(np.diff(self.start))) & self.possible
        in_set[self.best] = True
        return in_set


def choose(
    examples: Examples,
    rows: Ints,
    chances: Floats,
    kind: Ints | None = None,
    correction: Correction | None = None,
    *,
    sparing: bool = False,
) -> Choices:
    """Choose a size in each case.

    Sizes that are not on offer keep their chances. So a shopper whose size is sold out is not sold another.

    Args:
        examples: The cases.
        rows: Those to choose for.
        chances: Those of their candidates.
        kind: The kind of shopper in every case, if that is worked out already.
        correction: Of the charts, for cases that are placed on them.
        sparing: Whether to change nothing unless the likeliest size is ruled out beyond dispute.
    """
    cases = examples.cases
    kind = kinds_of(examples) if kind is None else kind
    held = elements(cases.start, rows)
    start = offsets(examples.candidate_counts(rows))
    misfit = ruled_out(cases, rows)
    misfit[sparing & (misfit == DISPUTED)] = FITS
    fits = misfit < BELOW
    if not fits.all():
        highest = (np.maximum.reduceat(one, start[:-1]) for one in (chances * fits, chances * ~fits))
        spared = sparing & np.greater(*highest).repeat(np.diff(start))
        chances = chances * np.where(fits | spared, 1, _RULED_OUT)
        chances /= np.add.reduceat(chances, start[:-1]).repeat(np.diff(start))
    candidate, offered = cases.candidate[held], cases.offered[held] & fits
    best, neighbour = _choose(chances, offered, candidate, cases.offers, start, cases.day[rows])
    neighbour[misfit[neighbour] != FITS] = -1

    # Probabilities are shares among the style's sizes. They cannot say that none of those will do.
    facts = examples.features.facts[rows]
    chosen = cases.offers[candidate[best]]
    foreign = has_foreign_sizes(examples)[rows] & (kind[rows] != CHARTED)
    beyond = (facts["above"] > _BEYOND_RUN).astype(np.int8) - (facts["below"] > _BEYOND_RUN)
    beyond[(chosen["scale"] == 0) | (chosen["share"] >= 1) | foreign] = 0  # a new scale, or one size, has no ends
    beyond = np.where(beyond == 0, _worn_beyond(cases)[rows], beyond)
    is_listed = np.ones(len(rows), np.bool_)
    if examples.placed and correction:
        shift = correction.shift(examples.placed.chart, examples.placed.position["step"], cases.style)
        below, above, within = examples.placed.outside(shift, correction.noise)[:, rows]
        by_chart = np.isin(kind[rows], (CHARTED, MEASURED)) & (examples.placed.chart[rows] >= 0)
        beyond = np.where(by_chart, (above > _BEYOND_RUN).astype(np.int8) - (below > _BEYOND_RUN), beyond)
        is_listed = (kind[rows] != CHARTED) | (within > 1 - _OFF_THE_CHART)
    none_fits = ~np.logical_or.reduceat(fits, start[:-1])
    ways = [np.logical_and.reduceat(misfit == one, start[:-1]) for one in (BELOW, ABOVE)]
    beyond = np.where(none_fits, ways[0].astype(np.int8) - ways[1], beyond)
    advisable = (beyond == 0) & is_listed & ~foreign & ~cases.guessed[rows] & offered[best] & (misfit[best] == FITS)
    may_exist = (cases.offers["offered"][candidate] > cases.offers["considered"][candidate]) & ~cases.sold_out[held]
    return Choices(
        chances=chances,
        candidate=candidate,
        offered=offered,
        misfit=misfit,
        start=start,
        best=best,
        neighbour=neighbour,
        beyond=beyond,
        advisable=advisable,
        kind=kind[rows],
        market=cases.market[rows],
        unchecked=are_unchecked(examples)[rows],
        foreign=foreign,
        possible=offered | (may_exist & fits),
    )


def _worn_beyond(cases: Cases) -> Ints:
    """1 where the size that a shopper says they wear is two sizes or more above the style's, and -1 below."""
    beyond = np.zeros(len(cases), np.int8)
    for row in np.flatnonzero(np.diff(cases.worn_start)).tolist():
        worn = cases.offers[cases.worn[cases.worn_start[row]]]
        run = cases.offers[["system", "position", "whole_size"]][
            cases.candidate[cases.start[row] : cases.start[row + 1]]
        ]
        if len(run) > 1 and (run["system"] == worn["system"]).all():
            apart = (worn["position"] - run["position"]) / run["whole_size"]
            beyond[row] = int(apart.min() >= 2) - int(apart.max() <= -2)
    return beyond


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
                likelier = (
                    neighbour[case] < 0 or chances[at] > chances[neighbour[case]] - 1e-12
                )  # of two alike, the larger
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
