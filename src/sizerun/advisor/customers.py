"""Customers' own parts of an advisor's history: to find, to read as advice does, and to erase."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import numpy as np
import polars as pl

from sizerun.advisor.history.keys import keys_of
from sizerun.advisor.history.lines import arrange
from sizerun.advisor.history.memory import remember
from sizerun.advisor.history.purchases import PurchaseHistory
from sizerun.advisor.model import Advisor
from sizerun.advisor.saving.folder import HISTORY
from sizerun.runtime.arrays import Ints, counting_from
from sizerun.runtime.storage import replacing

REFERENCES = ("id", "order", "order_id")
"""The columns by which another source may refer to a line."""

_LAST_DAY = 2**20 - 1


class HistoryIndex:
    """Finds lines in an advisor's history, in a time that hardly depends on its length."""

    def __init__(self, advisor: Advisor) -> None:
        """Index the history of an `advisor`."""
        self.lines = advisor.memory.lines
        frame = self.lines.frame.with_row_index("at")
        parts = [frame.select("at", text=pl.col(name).cast(pl.String)) for name in REFERENCES if name in frame.columns]
        entries = pl.concat(parts).drop_nulls().select("at", key=pl.col("text").hash()).sort("key")
        self._keys, self._rows = entries["key"].to_numpy(), entries["at"].to_numpy()

    def of_customers(self, names: Sequence[str]) -> Ints:
        """The rows of the customers whom the history knows by some `names`."""
        keys = keys_of(pl.Series(names, dtype=pl.String))
        first, stop = self.lines.before(keys, np.full(len(keys), _LAST_DAY))
        return counting_from(first, stop - first)

    def referred_to(self, references: Iterable[str]) -> Ints:
        """The rows that have one of some `references` as their id, or as their order's number or id."""
        keys = pl.Series(list(references), dtype=pl.String).hash().to_numpy()
        first, stop = self._keys.searchsorted(keys), self._keys.searchsorted(keys, "right")
        return self._rows[counting_from(first, stop - first)].astype(np.int64)

    def take(self, *rows: Ints) -> pl.DataFrame:
        """The lines in some sets of `rows`, each of them once."""
        return self.lines.frame[np.unique(np.concatenate(rows))]


def histories_of(advisor: Advisor, lines: pl.DataFrame, count: int) -> list[PurchaseHistory]:
    """A purchase history, as an `advisor` reads it, for each of `count` customers whom some `lines` name by number.

    The cost is that of these lines, whatever the size of the advisor's own history.
    """
    memory = advisor.memory
    offers = advisor.offers.filter(np.isin(advisor.offered_styles, keys_of(lines["style"].unique())))
    own = remember(arrange(lines, b""), offers, memory.knowledge, memory.trained, advisor.settings.return_window)
    history = own.history(memory.located(own.assortment.offers))
    first, stop = own.lines.before(keys_of(pl.int_range(count, eager=True)), np.full(count, _LAST_DAY))
    return [history.part(np.arange(*span)) for span in zip(first, stop, strict=True)]


def saved_history(folder: Path) -> pl.LazyFrame:
    """The history of the advisor in a `folder`."""
    return pl.scan_parquet(folder / HISTORY, glob=False)


def rewrite_history(folder: Path, change: Callable[[pl.DataFrame], pl.DataFrame]) -> bool:
    """Make a `change` to the history of the advisor in a `folder`, and say if it made a difference.

    The advisor's weights and its counts stay.
    """
    history = saved_history(folder).collect()
    if (changed := change(history)).equals(history):
        return False
    with replacing(folder / HISTORY) as scratch:
        changed.write_parquet(scratch)
    return True
