"""The table of advice."""

import numpy as np
import polars as pl

from sizerun.advisor.calibration import BETWEEN, DECISIONS, Promise
from sizerun.advisor.choice import Choices
from sizerun.advisor.network import Examples
from sizerun.advisor.reasons import explain
from sizerun.parallel import Floats, owners

_DECIMALS = 6


def tabulate(examples: Examples, choices: Choices, promise: Promise, plausible: float) -> dict[str, pl.Series]:
    """The columns of `predict`, for all the examples."""
    cases, chances, decision = examples.cases, choices.chances, promise.decide(choices)
    labels, in_set = cases.labels.gather(choices.candidate), choices.plausible(plausible)
    sets = pl.DataFrame({"case": owners(choices.start)[in_set], "size": labels.filter(in_set)})
    neighbour = pl.Series(np.where(decision == BETWEEN, choices.neighbour, -1)).replace(-1, None)
    return {
        "size": labels.gather(choices.best),
        "probability": rounded(choices.chance),
        "decision": pl.Series(DECISIONS).gather(decision),
        "other_size": labels.gather(neighbour),
        "other_probability": rounded(chances).gather(neighbour),
        "reason": explain(examples, choices, decision),
        "size_set": sets.group_by("case", maintain_order=True).agg(pl.col("size").str.join("; "))["size"],
        "max_proba": rounded(choices.max_proba),
        "entropy": rounded(choices.entropy),
    }


def rounded(values: Floats) -> pl.Series:
    return pl.Series(np.round(values, _DECIMALS) + 0.0, dtype=pl.Float64)
