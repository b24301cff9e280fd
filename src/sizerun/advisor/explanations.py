"""Each answer's reason in plain words. Every clause states a fact of the history as it stood on the query's day."""

from functools import lru_cache

import numpy as np
import polars as pl

from sizerun.advisor.calibration import ABSTAIN, BETWEEN
from sizerun.advisor.choice import Choices
from sizerun.advisor.features.cases import Cases
from sizerun.advisor.features.examples import Examples
from sizerun.advisor.history.experience import Past
from sizerun.advisor.history.lines import KEPT, OPEN, RETURNED, TOO_LARGE, TOO_SMALL
from sizerun.advisor.history.people import agreement
from sizerun.runtime.arrays import Floats, Ints, Record, Records
from sizerun.runtime.kernels import inlined, kernel

_SEARCHED = 300  # of a customer's latest lines
_STYLE, _BRAND, _CATEGORY, _ELSEWHERE = range(4)
"""The scope of an earlier line: how near it is to the style that is asked about."""
_EVIDENCE = np.dtype(
    [
        ("kept", "i4"),  # the offer of the size that was kept most; -1 for none
        ("kept_scope", "i4"),
        ("times", "i4"),
        ("other", "i4"),  # the offer of one line that was not kept; -1 for none
        ("other_scope", "i4"),
        ("outcome", "i4"),
    ]
)
_SOLD_OUT = "This style is sold out."
_ONE_SIZE = "This style comes in one size."
_FATES = {
    TOO_SMALL: "{} was too small for you{}",
    TOO_LARGE: "{} was too large for you{}",
    RETURNED: "you returned {}{}",
}


def explain(examples: Examples, choices: Choices, decision: Ints) -> pl.Series:
    """The reason for each of the `examples`, given the `choices` and the `decision` for all of them."""
    cases = examples.cases
    chosen = cases.offers[choices.candidate[choices.best]]
    found = _find_evidence(cases.day, cases.first, cases.stop, chosen, cases.past(examples.memory))

    def sizes_and_categories(offers: Ints) -> list[list[str | None]]:
        names = np.full((len(offers), 2), None)
        names[offers >= 0] = cases.history.names[offers[offers >= 0]]
        return list(names.T.tolist())

    many = (cases.stop - cases.first > _SEARCHED).tolist()
    kept = map(_kept, found["times"].tolist(), found["kept_scope"].tolist(), *sizes_and_categories(found["kept"]), many)
    other = map(_other, found["outcome"].tolist(), found["other_scope"].tolist(), *sizes_and_categories(found["other"]))
    of_body = [name != "market" for name in examples.memory.knowledge.measures.names]
    has_body_data = ~np.isnan(cases.measures[:, of_body]).all(axis=1)
    measured = has_body_data & ((found["times"] == 0) | (found["kept_scope"] == _ELSEWHERE))
    openings = _openings(cases, choices, decision)
    leans = _leans(examples.features.facts).tolist()
    sentences = map(_sentence, openings, _worn(cases), kept, other, measured.tolist(), leans)
    return pl.Series(list(sentences), dtype=pl.String)


def stated_lean(too_small: Floats, too_large: Floats) -> Floats:
    """1 where a style's returns say `too_small` twice as often as `too_large` and beyond chance; -1 for the reverse."""
    excess, both = too_small - too_large, too_small + too_large
    return np.asarray(np.sign(excess) * (np.abs(excess) > np.maximum(2.6 * np.sqrt(both), both / 3)))


def _leans(facts: Records) -> Ints:
    """1 where a style clearly runs small and -1 large, by the sizes kept or by the reasons for returns."""
    clear = np.abs(facts["shift"]) > np.maximum(0.3, 2 * facts["error"])
    by_sizes = np.where(clear, np.sign(facts["shift"]), 0)
    by_reasons = stated_lean(facts["too_small"], facts["too_large"])
    contradicted = by_reasons * facts["shift"] <= -0.1
    return np.asarray(np.sign(by_sizes + np.where(contradicted, 0, by_reasons)).astype(int))


def _openings(cases: Cases, choices: Choices, decision: Ints) -> list[str]:
    """The first sentence of each reason: the first of these that applies, or none."""
    abstains = decision == ABSTAIN
    sold_out_chance = np.add.reduceat(choices.chances * cases.sold_out, cases.start[:-1])
    conditions = {
        "We do not know which sizes this style comes in.": cases.guessed,
        _SOLD_OUT: ~choices.offered[choices.best],
        "You seem to need a larger size than this style comes in.": choices.beyond > 0,
        "You seem to need a smaller size than this style comes in.": choices.beyond < 0,
        _ONE_SIZE: np.diff(cases.start) == 1,
        "You are between two sizes.": decision == BETWEEN,
        "Your size is probably out of stock.": abstains & (sold_out_chance > 0.5),
        "We are not sure enough to advise.": abstains,
    }
    texts = ["", *conditions]
    return [texts[at] for at in np.select(list(conditions.values()), range(1, len(texts))).tolist()]


def _worn(cases: Cases) -> list[str]:
    """For each case, a clause on the first size that the shopper says they wear."""
    clauses = [""] * len(cases)
    for at in np.flatnonzero(np.diff(cases.worn_start)):
        offer = int(cases.worn[cases.worn_start[at]])
        brand = cases.worn_brands[offer]
        clauses[at] = f"you wear {cases.labels[offer]}" + (f" in {brand}" if brand else "")
    return clauses


@lru_cache(maxsize=65_536)
def _sentence(opening: str, worn: str, kept: str, other: str, measured: bool, lean: int) -> str:
    if opening in (_SOLD_OUT, _ONE_SIZE):
        return opening
    clauses = [clause for clause in (worn, kept, other) if clause]
    if measured:
        clauses.append("we go by your body data too" if clauses else "we go by your body data")
    elif not clauses:
        clauses.append("we know nothing of your size yet")
        opening = opening.replace("You are", "Most shoppers are")
    if lean:
        clauses.append(f"this style runs {'small' if lean > 0 else 'large'}")
    text = "; ".join(clauses)
    return f"{opening} {text[0].upper()}{text[1:]}.".lstrip()


@lru_cache(maxsize=65_536)
def _kept(times: int, scope: int, size: str, category: str | None, many: bool) -> str:
    often = {1: "once", 2: "twice"}.get(times, f"{times} times")
    return f"you kept {size} {'at least ' if many else ''}{often}{_where(scope, category)}" if times else ""


@lru_cache(maxsize=65_536)
def _other(outcome: int, scope: int, size: str, category: str | None) -> str:
    return _FATES.get(outcome, "you ordered {}{}").format(size, _where(scope, category)) if outcome != KEPT else ""


def _where(scope: int, category: str | None) -> str:
    if scope == _STYLE:
        return " in this style"
    if scope == _BRAND:
        return " in this brand" + (f"'s {category}" if category else "")
    return f" in {category}" if category else ""


@kernel
def _find_evidence(day: Ints, first: Ints, stop: Ints, chosen: Records, past: Past) -> Records:
    """An `_EVIDENCE` for each case, from its lines `first:stop`, on the offer that was `chosen` for it."""
    lines, offers = past.lines, past.offers
    found = np.zeros(len(day), _EVIDENCE)
    kept = np.empty((_SEARCHED, 2), np.int64)  # the offer and the scope of each kept line
    for case in range(len(day)):
        evidence, advised = found[case], chosen[case]
        evidence.kept = evidence.other = -1
        count = best_worth = 0
        for at in range(stop[case] - 1, max(first[case], stop[case] - _SEARCHED) - 1, -1):
            line = lines[at]
            outcome = line.outcome if line.known <= day[case] else OPEN
            scope = _scope(offers[line.offer], advised)
            if outcome == KEPT:
                kept[count, 0], kept[count, 1] = line.offer, scope
                count += 1
                continue
            worth = _worth_telling(offers[line.offer], advised, outcome, scope)
            if worth > best_worth:
                best_worth = worth
                evidence.other, evidence.other_scope, evidence.outcome = line.offer, scope, outcome
        _most_kept(kept[:count], offers, advised, past.loadings, evidence)
        if best_worth <= 4 and evidence.times and evidence.kept_scope <= evidence.other_scope + 2:
            evidence.other = -1
            evidence.outcome = KEPT
    return found


@inlined
def _worth_telling(offer: Record, advised: Record, outcome: int, scope: int) -> int:
    """Of a line that was not kept: 8 for a return of this style, 5 to 7 for a misfit that the advice heeds, and
    up to 4 for any other, which is told only for want of a kept size."""
    if scope == _STYLE and outcome != OPEN:
        return 8
    if scope < _ELSEWHERE and offer.system == advised.system:
        larger = (advised.position - offer.position) / advised.whole_size + advised.cut_steps - offer.cut_steps
        if (outcome == TOO_SMALL and larger > 0) or (outcome == TOO_LARGE and larger < 0):
            return 7 - scope
    return 4 - scope


@inlined
def _scope(offer: Record, advised: Record) -> int:
    if offer.style == advised.style:
        return _STYLE
    if offer.category != advised.category:
        return _ELSEWHERE
    return _BRAND if offer.brand == advised.brand and offer.brand else _CATEGORY


@inlined
def _most_kept(kept: Ints, offers: Records, advised: Record, loadings: Floats, evidence: Record) -> None:
    """The size that was kept most in the narrowest scope where that is the advised one, or else in the category.
    With nothing in the category, it is from the one that tells most about it: a dress, not a shoe."""
    for scope in range(_ELSEWHERE + 1):
        most = 0.0
        for one in range(len(kept)):
            offer = offers[kept[one, 0]]
            if kept[one, 1] > scope or (one >= 30 and offer.size != advised.size):
                continue
            times = 0
            for two in range(len(kept)):
                other = offers[kept[two, 0]]
                times += kept[two, 1] <= scope and other.size == offer.size and other.category == offer.category
            worth = times + 0.5 * (offer.size == advised.size)
            if scope == _ELSEWHERE:
                worth = worth**0.2 * max(agreement(loadings, offer.scale, advised.scale), 0.01)
            if worth > most:
                most = worth
                evidence.kept, evidence.kept_scope, evidence.times = kept[one, 0], scope, times
        if most and (scope in (_STYLE, _CATEGORY) or offers[evidence.kept].size == advised.size):
            return
