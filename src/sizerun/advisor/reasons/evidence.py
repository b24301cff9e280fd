"""The lines of a customer's history that bear most on the size that is advised."""

import numpy as np

from sizerun.advisor.features.cases import Cases
from sizerun.advisor.history.experience import Past
from sizerun.advisor.history.lines import KEPT, OPEN, RETURNED, TOO_LARGE, TOO_SMALL
from sizerun.advisor.history.people import agreement
from sizerun.runtime.arrays import Floats, Ints, Record, Records
from sizerun.runtime.kernels import inlined, kernel

SEARCHED = 300  # of a customer's latest lines
STYLE, BRAND, CATEGORY, ELSEWHERE = range(4)
"""The scope of an earlier line: how near it is to the style that is asked about."""
EVIDENCE = np.dtype(
    [
        ("basis", "i4"),  # the offer of the size that was kept most, or else of one that was ordered; -1 for none
        ("scope", "i4"),
        ("times", "i4"),  # that it was kept
        ("age", "i4"),  # of its latest line, in days
        ("misfit", "i4"),  # the offer of a line that came back, and that the advice moves away from; -1 for none
        ("misfit_scope", "i4"),
        ("outcome", "i4"),
    ]
)


def find_evidence(cases: Cases, chosen: Records, past: Past) -> Records:
    """An `EVIDENCE` for each of some `cases`, from its lines in the `past`, on the offer that was `chosen` for it."""
    return _find_evidence(cases.day, cases.first, cases.stop, chosen, past)


def sizes_apart(advised: Records, other: Records) -> Floats:
    """How many whole sizes each `advised` offer lies above an `other`; NaN where the two do not count alike."""
    apart = (
        (advised["position"] - other["position"]) / advised["whole_size"] + advised["cut_steps"] - other["cut_steps"]
    )
    return np.where((advised["system"] == other["system"]) & (advised["scale"] == other["scale"]), apart, np.nan)


@kernel
def _find_evidence(day: Ints, first: Ints, stop: Ints, chosen: Records, past: Past) -> Records:
    lines, offers = past.lines, past.offers
    found = np.zeros(len(day), EVIDENCE)
    kept = np.empty((SEARCHED, 3), np.int64)  # the offer, the scope and the age of each kept line
    for case in range(len(day)):
        evidence, advised = found[case], chosen[case]
        evidence.basis = evidence.misfit = -1
        count = best_worth = best_order = 0
        for at in range(stop[case] - 1, max(first[case], stop[case] - SEARCHED) - 1, -1):
            line, offer = lines[at], offers[lines[at].offer]
            outcome = line.outcome if line.known <= day[case] else OPEN
            scope = _scope(offer, advised)
            if outcome == KEPT:
                kept[count, 0], kept[count, 1], kept[count, 2] = line.offer, scope, day[case] - line.day
                count += 1
            worth = _worth_telling(offer, advised, outcome, scope)
            if worth > best_worth:
                best_worth = worth
                evidence.misfit, evidence.misfit_scope, evidence.outcome = line.offer, scope, outcome
            order = 4 - scope + 4 * (offer.size == advised.size) + 8 * (scope == STYLE)
            if (
                outcome != KEPT
                and worth == 0
                and (outcome == OPEN or (outcome == RETURNED and scope))
                and order > best_order
            ):
                best_order = order
                evidence.basis, evidence.scope, evidence.age = line.offer, scope, day[case] - line.day
        _most_kept(kept[:count], offers, advised, past.loadings, evidence)
    return found


@inlined
def _worth_telling(offer: Record, advised: Record, outcome: int, scope: int) -> int:
    """Of a line that came back, where the advice heeds that: the more the nearer it is, and the nearer its size."""
    if scope == ELSEWHERE or offer.system != advised.system:
        return 0
    larger = (advised.position - offer.position) / advised.whole_size + advised.cut_steps - offer.cut_steps
    is_heeded = (outcome == TOO_SMALL and larger > 0) or (outcome == TOO_LARGE and larger < 0)
    if is_heeded and abs(larger) < 1.3:
        return 9 - 2 * scope
    if is_heeded and scope == STYLE:
        return 8
    if outcome == RETURNED and scope == STYLE and offer.size != advised.size:
        return 1
    return 0


@inlined
def _scope(offer: Record, advised: Record) -> int:
    if offer.style == advised.style:
        return STYLE
    if offer.category != advised.category:
        return ELSEWHERE
    return BRAND if offer.brand == advised.brand and offer.brand else CATEGORY


@inlined
def _most_kept(kept: Ints, offers: Records, advised: Record, loadings: Floats, evidence: Record) -> None:
    """The advised size, in the narrowest scope of the category where it was kept; or else the near size most kept.

    With nothing kept in the category, it is from the category that tells most about it: a dress, not a shoe.
    """
    for turn, scope in enumerate((STYLE, BRAND, CATEGORY, STYLE, CATEGORY, ELSEWHERE)):
        most = 0.0
        for one in range(len(kept)):
            offer = offers[kept[one, 0]]
            is_advised = offer.size == advised.size
            if kept[one, 1] > scope or (not is_advised and (turn < 3 or one >= 30)):
                continue
            times = 0
            for two in range(len(kept)):
                other = offers[kept[two, 0]]
                times += kept[two, 1] <= scope and other.size == offer.size and other.category == offer.category
            grown = offer.growth * kept[one, 2] * offer.step
            worth = (times + 0.5 * is_advised) / (1 + ((offer.place + grown - advised.place) / advised.step) ** 4)
            worth /= 1 + 4 * grown
            if scope == ELSEWHERE:
                worth = worth**0.2 * max(agreement(loadings, offer.scale, advised.scale), 0.01)
            if worth > most:
                most = worth
                evidence.basis, evidence.scope, evidence.times, evidence.age = kept[one, 0], scope, times, kept[one, 2]
        if most:
            return
