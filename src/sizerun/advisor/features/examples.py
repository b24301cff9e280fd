"""Cases with their features: what a network takes, in training and in advice."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from sizerun.advisor.charts.matching import Charts
from sizerun.advisor.charts.placing import Placed, place
from sizerun.advisor.features.cases import Cases, Live, ask
from sizerun.advisor.features.layout import Features
from sizerun.advisor.features.replay import describe
from sizerun.advisor.features.usual_sizes import with_wears_converted
from sizerun.advisor.history.lines import KEPT
from sizerun.advisor.history.memory import Memory
from sizerun.runtime.arrays import Ints


@dataclass(frozen=True)
class Examples:
    """Cases, and all that a network may want to know of them."""

    memory: Memory
    cases: Cases
    features: Features
    outcome: Ints
    """What came of the size that is asked for. In advice, it is always a size that is kept."""
    placed: Placed | None = None
    """The cases on the shop's size charts."""

    def candidate_counts(self, rows: Ints) -> Ints:
        """The number of candidates in each of some `rows`."""
        return np.asarray(self.cases.start[rows + 1] - self.cases.start[rows])


def examples_of(queries: pl.DataFrame, memory: Memory, charts: Charts, live: Live | None = None) -> Examples:
    """Queries as the networks take them.

    Args:
        queries: Checked ones, which name customers as the history does.
        memory: The advisor's.
        charts: The shop's, with its home country.
        live: What a running shop knows beyond the memory.
    """
    cases = ask(with_wears_converted(queries, memory, charts), memory, live)
    placed = place(charts, queries, cases, memory)
    return Examples(memory, cases, describe(cases, memory), np.full(len(cases), KEPT), placed)
