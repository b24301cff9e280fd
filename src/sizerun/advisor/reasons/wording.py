"""A reason's sentences. It names what the advice goes by; and where that is another size, which way to go and why."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
import polars as pl

from sizerun.advisor.charts.placing import Placed
from sizerun.advisor.choice import Choices
from sizerun.advisor.features.examples import Examples
from sizerun.advisor.flags.leans import Leans
from sizerun.advisor.history.lines import RETURNED, TOO_LARGE, TOO_SMALL
from sizerun.advisor.reasons.causes import OPENINGS
from sizerun.advisor.reasons.evidence import BRAND, ELSEWHERE, SEARCHED, STYLE, find_evidence, sizes_apart
from sizerun.advisor.shoppers import has_body_data
from sizerun.runtime.arrays import Floats, Records
from sizerun.sizes.bodies import CHEST, FOOT, HEIGHT, HIPS, INSEAM, MEASURES, UNDERBUST, WEIGHT

_FATES = {
    TOO_SMALL: "{} was too small for you{}",
    TOO_LARGE: "{} was too large for you{}",
    RETURNED: "you returned {}{}",
}
_WAYS = {TOO_SMALL: 1, TOO_LARGE: -1}
_ARTICLES = {
    CHEST: "a chest",
    UNDERBUST: "an underbust",
    HIPS: "hips",
    FOOT: "a foot",
    INSEAM: "an inside leg",
    HEIGHT: "a height",
}
_WHOLE_REASONS = ("sold_out", "one_size", "unknown_sizes", "disputed")
_NO_SIZE_BESIDE = ("unknown_style", "too_small", "too_large", "none_fits", "size_sold_out")
_FURTHEST = 2.6  # sizes between what is cited and what is advised, with nothing to explain them


class _Basis(NamedTuple):
    """The one fact that the advice mainly goes by."""

    clause: str
    apart: float | None
    """The whole sizes from its size up to the advised one; None if the two do not count alike."""
    is_advised: bool
    grown: bool = False
    is_chart: bool = False


def explain(examples: Examples, choices: Choices, causes: list[str], leans: Leans) -> pl.Series:
    """The reason for each of the `examples`, given the `choices`, the `causes` and the `leans` of all of them."""
    cases = examples.cases
    chosen = cases.offers[choices.candidate[choices.best]]
    found = find_evidence(cases, chosen, cases.past(examples.memory))
    bases = _from_history(examples, found, chosen)
    for row, basis in (_from_chart(examples, choices) | _from_wears(examples, chosen)).items():
        own = bases[row]
        if own and found["scope"][row] == STYLE:
            continue
        if not own or (
            not own.is_advised and (basis.is_advised or found["scope"][row] == ELSEWHERE or not basis.is_chart)
        ):
            bases[row] = basis
    misfits = [("", 0)] * len(cases)
    for row in np.flatnonzero(found["misfit"] >= 0).tolist():
        (size, category), outcome = cases.history.names[found["misfit"][row]], int(found["outcome"][row])
        misfits[row] = _FATES[outcome].format(size, _where(found["misfit_scope"][row], category)), _WAYS.get(outcome, 0)
    is_measured = has_body_data(examples) | (examples.placed.chart >= 0 if examples.placed else False)
    unusable = (
        [
            None if cases.worn_start[row] < cases.worn_start[row + 1] else cases.foreign_wears.get(row)
            for row in range(len(cases))
        ]
        if cases.foreign_wears
        else [None] * len(cases)
    )
    sizes = cases.labels.gather(choices.candidate[choices.best]).to_list()
    facts = leans.of(cases.style, chosen["brand"]), is_measured.tolist(), cases.preference.tolist(), unusable
    return pl.Series(list(map(_reason, causes, sizes, bases, misfits, *facts)), dtype=pl.String)


def _from_history(examples: Examples, found: Records, chosen: Records) -> list[_Basis | None]:
    cases = examples.cases
    bases: list[_Basis | None] = [None] * len(cases)
    (rows,) = np.nonzero(found["basis"] >= 0)
    found, offers = found[rows], cases.history.offers[found["basis"][rows]]
    columns = (
        *cases.history.names[found["basis"]].T,
        found["times"],
        found["scope"],
        (cases.stop - cases.first)[rows] > SEARCHED,
        _rounded(sizes_apart(chosen[rows], offers)),
        offers["size"] == chosen["size"][rows],
        offers["growth"] * found["age"] > 0.4,
    )
    for row, basis in zip(rows.tolist(), map(_kept, *(one.tolist() for one in columns)), strict=True):
        bases[row] = basis
    return bases


@lru_cache(maxsize=65_536)
def _kept(
    size: str,
    category: str | None,
    times: int,
    scope: int,
    many: bool,
    apart: float | None,
    is_advised: bool,
    grown: bool,
) -> _Basis:
    often = "at least " * many + {1: "once", 2: "twice"}.get(times, f"{times} times")
    did = f"kept {size} {often}" if times else f"ordered {size}"
    return _Basis(f"you {did}{_where(scope, category)}", apart, is_advised, grown)


def _from_wears(examples: Examples, chosen: Records) -> dict[int, _Basis]:
    """By the case's row, for the first size that the shopper says they wear."""
    cases = examples.cases
    (rows,) = np.nonzero(np.diff(cases.worn_start))
    if not len(rows):
        return {}
    worn = cases.worn[cases.worn_start[rows]]
    same, apart = (
        cases.offers["size"][worn] == chosen["size"][rows],
        _rounded(sizes_apart(chosen[rows], cases.offers[worn])),
    )
    bases = {}
    for row, offer, label, *beside in zip(
        rows.tolist(), worn.tolist(), cases.labels.gather(worn), apart.tolist(), same.tolist(), strict=True
    ):
        brand, foreign = cases.worn_brands[offer], cases.foreign_wears.get(row)
        said = f"{foreign}, which is about {label} here" if foreign else label + f" in {brand}" * bool(brand)
        bases[row] = _Basis(f"you wear {said}", *beside)
    return bases


def _from_chart(examples: Examples, choices: Choices) -> dict[int, _Basis]:
    """By the case's row, for the size that the chart gives as it is written."""
    if not (placed := examples.placed):
        return {}
    labels = examples.cases.labels.gather(choices.candidate).to_list()
    offers = examples.cases.offers[choices.candidate]
    steps = np.where(offers["scale"] > 0, offers["position"] / offers["whole_size"], placed.sizes["step"]).tolist()
    return {
        row: _charted(placed, row, labels, steps, choices.best[row])
        for row in np.flatnonzero(placed.chart >= 0).tolist()
    }


def _charted(placed: Placed, row: int, labels: list[str], steps: list[float], best: int) -> _Basis:
    step, _, measure, value, is_given = placed.position[row].tolist()
    first, sizes = placed.start[row], placed.sizes[placed.start[row] : placed.start[row + 1]]
    unit = f"kg ({value / 0.4536:.0f} lb)" if measure == WEIGHT else f"cm ({round(value / 1.27) / 2:g} in)"
    amount = f"{'' if is_given else 'about '}{round(value, measure == FOOT):g} {unit}"
    what = f"{_ARTICLES.get(measure, 'a ' + MEASURES[measure])} of {amount}"
    what = f"you have {what}" if is_given else f"your body data suggest {what}"
    (serving,) = np.nonzero((sizes["lower"] <= step) & (step <= sizes["upper"]))
    if not len(serving):
        return _Basis(f"{what}, which is none of this style's sizes in the size chart", 0, True, is_chart=True)
    own = best if best - first in serving else first + serving[len(serving) // 2]
    apart = round(2 * (steps[best] - steps[own])) / 2
    size = placed.sizes[own]
    said = f"is {labels[own]} in the size chart" if size["cuts"] == 1 else f"suits {labels[own]} in the size chart"
    if not size["is_listed"] or placed.is_eased[row]:
        said = f"we take to be {labels[own]} by the size chart"
    return _Basis(f"{what}, which {said}", apart, own == best, is_chart=True)


@lru_cache(maxsize=65_536)
def _reason(
    cause: str,
    size: str,
    basis: _Basis | None,
    misfit: tuple[str, int],
    lean: tuple[str, int],
    is_measured: bool,
    liking: int,
    unusable: str | None,
) -> str:
    """A `misfit` and a `lean` are each a clause, and the way that it points."""
    opening = OPENINGS[cause]
    if cause in _WHOLE_REASONS:
        return opening
    if cause in _NO_SIZE_BESIDE:
        clauses = [basis.clause] if basis else ["we go by your body data"] * is_measured
    else:
        clauses = _clauses(size, basis, misfit, lean, is_measured, liking)
    if unusable:
        clauses.insert(0, f"we cannot convert {unusable} to this style's sizes")
    if not (basis or misfit[0] or is_measured):
        clauses.insert(bool(unusable), "we know nothing of your size yet")
        opening = opening.replace("You are", "Most shoppers are")
    text = "; ".join(clauses)
    return f"{opening} {text[0].upper()}{text[1:]}.".lstrip() if text else opening


def _clauses(
    size: str, basis: _Basis | None, misfit: tuple[str, int], lean: tuple[str, int], is_measured: bool, liking: int
) -> list[str]:
    """A fact that points away from the advised size is left out, unless the reason says why it does not count."""
    way = int(np.sign(basis.apart or 0)) if basis else 0
    is_far = basis and abs(basis.apart or 0) > _FURTHEST and not basis.grown
    if misfit[1] and (not basis or is_far or way != misfit[1]):
        support = [basis.clause] if basis and basis.is_advised else []
        return [*support, f"{misfit[0]}, so go {'up' if misfit[1] > 0 else 'down'} to {size}"]
    back = [misfit[0]] if misfit[0] and not misfit[1] else []
    if not basis or is_far:
        said = ["we go by your body data"] if is_measured else ["your orders differ widely in size"] * bool(basis)
        usual = f"so go {'up' if lean[1] > 0 else 'down'} from your usual size"
        return [*back, *said, *([f"{lean[0]}, {'which this allows for' if said else usual}"] if lean[1] else [])]
    if basis.is_advised:
        return [basis.clause, *back]
    if not way:
        by_body = ["we go by your body data too"] * (is_measured and not basis.is_chart)
        return [basis.clause, f"from that we estimate {size} in this style", *back, *by_body]
    causes = (
        misfit,
        ("children grow", int(basis.grown)),
        lean,
        ("your body data point that way", way * (is_measured and not basis.is_chart and not liking)),
        (f"you like a {'loose' if liking > 0 else 'snug'} fit", liking),
    )
    move = f"go {_in_sizes(basis.apart or 0)} {'up' if way > 0 else 'down'}"
    if why := next((clause for clause, points in causes if points == way), None):
        return [basis.clause, f"{why}, so {move}"]
    return [basis.clause, f"but all in all we would {move} here", *back]


def _in_sizes(apart: float) -> str:
    return {0.5: "half a size", 1: "one size", 2: "two sizes"}.get(abs(apart), f"{abs(apart):g} sizes")


def _rounded(apart: Floats) -> Floats:
    """To half sizes, and never to nothing; with None for NaN."""
    halves = np.sign(apart) * np.maximum(np.round(2 * np.abs(apart)), 1) / 2
    return np.where(np.isnan(apart), np.array(None), halves)


def _where(scope: int, category: str | None) -> str:
    if scope == STYLE:
        return " in this style"
    if scope == BRAND:
        return " in this brand" + (f"'s {category}" if category else "")
    return f" in {category}" if category else ""
