"""Each answer's reason in plain words. Every clause states a fact of the history as it stood on the query's day."""

from functools import lru_cache

import numpy as np
import polars as pl

from sizerun.advisor.calibration import ABSTAIN, BETWEEN
from sizerun.advisor.choice import Choices
from sizerun.advisor.history.experience import Past
from sizerun.advisor.history.lines import KEPT, OPEN, RETURNED, TOO_LARGE, TOO_SMALL
from sizerun.advisor.features.examples import Examples
from sizerun.advisor.history.people import agreement
from sizerun.runtime.arrays import Floats, Ints, Record, Records
from sizerun.runtime.kernels import inlined, kernel

_SEARCHED = 300  # of a customer's latest lines
_STYLE, _BRAND, _CATEGORY, _ELSEWHERE = range(4)
_EVIDENCE = np.dtype([(name, "i4") for name in ("kept", "kept_scope", "times", "other", "other_scope", "outcome")])
"""The offer of the size that was kept most, and of one line that was not kept; -1 for none."""
_FATES = {
    TOO_SMALL: "{} was too small for you{}",
    TOO_LARGE: "{} was too large for you{}",
    RETURNED: "you returned {}{}",
}


def explain(examples: Examples, choices: Choices, decision: Ints) -> pl.Series:
    """`choices` has all the examples."""
    cases = examples.cases
    chosen = cases.offers[choices.candidate[choices.best]]
    found = _find_evidence(cases.day, cases.first, cases.stop, chosen, cases.past(examples.memory))

    def named(offers: Ints) -> list[list[str | None]]:
        names = np.full((len(offers), 2), None)
        names[offers >= 0] = cases.history.names[offers[offers >= 0]]
        return list(names.T.tolist())

    many = (cases.stop - cases.first > _SEARCHED).tolist()
    kept = map(_kept, found["times"].tolist(), found["kept_scope"].tolist(), *named(found["kept"]), many)
    other = map(_other, found["outcome"].tolist(), found["other_scope"].tolist(), *named(found["other"]))
    said = [""] * len(cases)
    for at in np.flatnonzero(np.diff(cases.worn_start)):
        offer = int(cases.worn[cases.worn_start[at]])
        said[at] = f"you wear {cases.labels[offer]}" + (f" in {brand}" if (brand := cases.worn_brands[offer]) else "")
    body = [name != "market" for name in examples.memory.knowledge.measures.names]
    measured = ~np.isnan(cases.measures[:, body]).all(axis=1) & (
        (found["times"] == 0) | (found["kept_scope"] == _ELSEWHERE)
    )
    doubt = np.select(
        [
            cases.guessed,
            ~choices.offered[choices.best],
            choices.beyond > 0,
            choices.beyond < 0,
            np.diff(cases.start) == 1,
            decision == BETWEEN,
            (decision == ABSTAIN) & (np.add.reduceat(choices.chances * cases.sold_out, cases.start[:-1]) > 0.5),
            decision == ABSTAIN,
        ],
        range(1, 9),
    )
    parts = doubt.tolist(), said, kept, other, measured.tolist(), runs(examples.features.facts).tolist()
    return pl.Series(list(map(_sentence, *parts)), dtype=pl.String)


def runs(facts: Records) -> Floats:
    """1 where a style clearly runs small and -1 large, by the sizes kept or by the reasons for returns."""
    by_sizes = np.sign(facts["shift"]) * (np.abs(facts["shift"]) > np.maximum(0.3, 2 * facts["error"]))
    by_reasons = stated_lean(facts["too_small"], facts["too_large"])
    return np.asarray(np.sign(by_sizes + by_reasons * (by_reasons * facts["shift"] > -0.1)).astype(int))


def stated_lean(too_small: Floats, too_large: Floats) -> Floats:
    """1 where returns say "too small" at least twice as often as "too large", and beyond chance; -1 for the reverse."""
    excess, both = too_small - too_large, too_small + too_large
    return np.asarray(np.sign(excess) * (np.abs(excess) > np.maximum(2.6 * np.sqrt(both), both / 3)))


@lru_cache(maxsize=65_536)
def _sentence(doubt: int, said: str, kept: str, other: str, measured: bool, running: int) -> str:
    opening = (
        "",
        "We do not know which sizes this style comes in.",
        "This style is sold out.",
        "You seem to need a larger size than this style comes in.",
        "You seem to need a smaller size than this style comes in.",
        "This style comes in one size.",
        "You are between two sizes.",
        "Your size is probably out of stock.",
        "We are not sure enough to advise.",
    )[doubt]
    if doubt in (2, 5):
        return opening
    clauses = [clause for clause in (said, kept, other) if clause]
    if measured:
        clauses.append("we go by your body data" + " too" * bool(clauses))
    elif not clauses:
        clauses, opening = ["we know nothing of your size yet"], opening.replace("You are", "Most shoppers are")
    text = "; ".join(clauses + [f"this style runs {'small' if running > 0 else 'large'}"] * abs(running))
    return f"{opening} {text[0].upper()}{text[1:]}.".lstrip()


@lru_cache(maxsize=65_536)
def _kept(times: int, scope: int, size: str, category: str | None, many: bool) -> str:
    often = {1: "once", 2: "twice"}.get(times, f"{times} times")
    return f"you kept {size} {'at least ' * many}{often}{_where(scope, category)}" if times else ""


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
    lines, offers = past.lines, past.offers
    found, kept = np.zeros(len(day), _EVIDENCE), np.empty((_SEARCHED, 2), np.int64)
    for case in range(len(day)):
        evidence, advised, count = found[case], chosen[case], 0
        evidence.kept, evidence.other, best_other = -1, -1, 0
        for at in range(stop[case] - 1, max(first[case], stop[case] - _SEARCHED) - 1, -1):
            line, offer = lines[at], offers[lines[at].offer]
            outcome, scope = line.outcome if line.known <= day[case] else OPEN, _scope(offer, advised)
            if outcome == KEPT:
                kept[count, 0], kept[count, 1] = line.offer, scope
                count += 1
                continue
            # A line that was not kept is worth telling if it is of this style, or if the advice heeds it.
            apart = (advised.position - offer.position) * (offer.system == advised.system) * (scope < _ELSEWHERE)
            heeded = (outcome == TOO_SMALL and apart > 0) or (outcome == TOO_LARGE and apart < 0)
            worth = 8 if scope == _STYLE and outcome <= TOO_LARGE else 7 - scope if heeded else 4 - scope
            if worth > best_other:
                evidence.other, evidence.other_scope, evidence.outcome, best_other = line.offer, scope, outcome, worth
        _most_kept(kept[:count], offers, advised, past.loadings, evidence)
        if best_other <= 4 and evidence.times and evidence.kept_scope <= evidence.other_scope + 2:
            evidence.other, evidence.outcome = -1, KEPT
    return found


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
            offer, times = offers[kept[one, 0]], 0
            if kept[one, 1] > scope or (one >= 30 and offer.size != advised.size):
                continue
            for two in range(len(kept)):
                other = offers[kept[two, 0]]
                times += kept[two, 1] <= scope and other.size == offer.size and other.category == offer.category
            worth = times + 0.5 * (offer.size == advised.size)
            if scope == _ELSEWHERE:
                worth = worth**0.2 * max(agreement(loadings, offer.scale, advised.scale), 0.01)
            if worth > most:
                most, evidence.kept, evidence.kept_scope, evidence.times = worth, kept[one, 0], scope, times
        if most and (scope in (_STYLE, _CATEGORY) or offers[evidence.kept].size == advised.size):
            return
