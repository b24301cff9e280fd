"""The table of advice."""

from collections.abc import Iterable
from itertools import pairwise

import numpy as np
import polars as pl

from sizerun.advisor.calibration import BETWEEN, DECISIONS, Promise
from sizerun.advisor.choice import Choices
from sizerun.advisor.explanations import explain
from sizerun.advisor.features.examples import Examples
from sizerun.runtime.arrays import Floats, offsets

_DECIMALS = 6


def tabulate(examples: Examples, choices: Choices, promise: Promise, plausible: float) -> dict[str, pl.Series]:
    """The answering columns of `predict`, from the `choices` for all of some `examples`.

    The `promise` decides when to speak, and `plausible` is the least chance of a size in the set.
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
        "reason": explain(examples, choices, decision),
        "size_set": _text("; ".join(set_sizes[first:stop]) for first, stop in pairwise(set_start)),
        "max_proba": rounded(choices.max_proba),
        "entropy": rounded(choices.entropy),
    }


def rounded(values: Floats) -> pl.Series:
    """Some `values` as a column of the advice, with null for NaN and no negative zero."""
    return pl.Series(np.round(values, _DECIMALS) + 0.0, nan_to_null=True)


def _text(cells: Iterable[str | None]) -> pl.Series:
    return pl.Series(list(cells), dtype=pl.String)
