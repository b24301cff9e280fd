"""The table of advice."""

from collections.abc import Iterable
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import polars as pl

from sizerun.advisor.calibration import BETWEEN, DECISIONS, Promise
from sizerun.advisor.charts.matching import Product, products_asked
from sizerun.advisor.choice import Choices
from sizerun.advisor.features.examples import Examples
from sizerun.advisor.flags.leans import Leans
from sizerun.advisor.reasons.causes import causes_of
from sizerun.advisor.reasons.wording import explain
from sizerun.advisor.shoppers import household
from sizerun.runtime.arrays import Floats, offsets

_DECIMALS = 6


def tabulate(
    examples: Examples, choices: Choices, promise: Promise, plausible: Floats, leans: Leans
) -> dict[str, pl.Series]:
    """The answering columns of `predict`, from the `choices` for all of some `examples`.

    The `promise` decides when to speak, and `plausible` has the least chance of a size in the set. The reasons
    quote the `leans`.
    """
    decision = promise.decide(choices)
    between = decision == BETWEEN
    labels = examples.cases.labels.to_numpy()[choices.candidate]
    in_set = choices.plausible(plausible)
    set_sizes = labels[in_set].tolist()
    set_start = offsets(in_set)[choices.start].tolist()
    return {
        "size": _text(labels[choices.best]),
        "probability": rounded(choices.chance),
        "decision": _text(np.array(DECISIONS, object)[decision]),
        "other_size": _text(np.where(between, labels[choices.neighbour], None)),  # type: ignore[call-overload]
        "other_probability": rounded(np.where(between, choices.chances[choices.neighbour], np.nan)),
        "reason": explain(examples, choices, causes_of(examples.cases, choices, decision), leans),
        "size_set": _text("; ".join(set_sizes[first:stop]) for first, stop in pairwise(set_start)),
        "max_proba": rounded(choices.max_proba),
        "entropy": rounded(choices.entropy),
    }


def rounded(values: Floats) -> pl.Series:
    """Some `values` as a column of the advice, with null for NaN and no negative zero."""
    return pl.Series(np.round(values, _DECIMALS) + 0.0, nan_to_null=True)


def _text(cells: Iterable[str | None]) -> pl.Series:
    return pl.Series(list(cells), dtype=pl.String)


class Detail(NamedTuple):
    """What a page may show of one answer, beside its row."""

    cause: str
    """One of the `OPENINGS`."""
    sizes: list[tuple[str, float, bool]]
    """Each candidate, its chance, and whether it is known to be sold out."""
    product: Product
    household: list[str]
    """The sizes of the people who share the account, if several clearly do."""
    is_known: bool
    """Whether the customer has ordered before."""


def detail(examples: Examples, choices: Choices, promise: Promise, queries: pl.DataFrame) -> list[Detail]:
    """One for each of some `queries`, from their `examples`, the `choices` for those, and the `promise`."""
    cases = examples.cases
    sizes = list(
        zip(cases.labels.gather(cases.candidate), choices.chances.tolist(), cases.sold_out.tolist(), strict=True)
    )
    causes = causes_of(cases, choices, promise.decide(choices))
    chosen = cases.offers[choices.candidate[choices.best]]
    products = products_asked(queries, examples.memory.assortment)
    return [
        Detail(
            cause, sizes[first:stop], product, household(cases, row, chosen[row]), cases.stop[row] > cases.first[row]
        )
        for row, (cause, product, (first, stop)) in enumerate(zip(causes, products, pairwise(cases.start), strict=True))
    ]
