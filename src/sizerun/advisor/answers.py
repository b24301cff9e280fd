"""The table of advice."""

from collections.abc import Iterable
from itertools import pairwise

import numpy as np
import polars as pl

from sizerun.advisor.calibration import BETWEEN, DECISIONS, Promise
from sizerun.advisor.choice import Choices
from sizerun.advisor.features.examples import Examples
from sizerun.advisor.explanations import explain
from sizerun.runtime.arrays import Floats, offsets

_DECIMALS = 6


def tabulate(examples: Examples, choices: Choices, promise: Promise, plausible: float) -> dict[str, pl.Series]:
    """The columns of `predict`, for all the examples."""
    cases, chances, decision = examples.cases, choices.chances, promise.decide(choices)
    labels, in_set = cases.labels.to_numpy()[choices.candidate], choices.plausible(plausible)
    between, sizes = decision == BETWEEN, labels[in_set].tolist()

    def text(cells: Iterable[str | None]) -> pl.Series:
        return pl.Series(list(cells), dtype=pl.String)

    return {
        "size": text(labels[choices.best]),
        "probability": rounded(choices.chance),
        "decision": text(np.array(DECISIONS, object)[decision]),
        "other_size": text(np.where(between, labels[choices.neighbour], None)),  # type: ignore[call-overload]
        "other_probability": rounded(np.where(between, chances[choices.neighbour], np.nan)),
        "reason": explain(examples, choices, decision),
        "size_set": text("; ".join(sizes[slice(*ends)]) for ends in pairwise(offsets(in_set)[choices.start].tolist())),
        "max_proba": rounded(choices.max_proba),
        "entropy": rounded(choices.entropy),
    }


def rounded(values: Floats) -> pl.Series:
    return pl.Series(np.round(values, _DECIMALS) + 0.0, nan_to_null=True)
