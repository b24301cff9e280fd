"""Fitted curves, as tables."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

import polars as pl

from sizerun.curves import diagnostics
from sizerun.notes import Note


@dataclass(frozen=True)
class Curves:
    """Size curves, and what they rest on. `docs/curves.md` describes the columns of each table."""

    table: pl.DataFrame
    """A row for each size of each curve: the `by` columns, `size`, `share`, `low`, `high`, and more."""
    by: list[str]
    """The levels: those that were asked for, and any column that was found to split a group."""
    method: str
    """The method that was used."""
    notes: list[Note]
    """How the tables were understood, and what was done to the data."""
    group_by: list[str]
    """Those of `by` that describe the product, and not the place."""
    store_by: str | None
    """The one of `by` that is the store."""
    _groups: Callable[[], pl.DataFrame] = field(repr=False)
    _lost: Callable[[], pl.LazyFrame] = field(repr=False)

    @cached_property
    def groups(self) -> pl.DataFrame:
        """As `table`, for the whole chain."""
        return self.table if self.group_by == self.by else self._groups()

    @cached_property
    def lost(self) -> pl.DataFrame:
        """`units` and `lost_units` by `style`, `colour`, `store` and `size`, wherever stock was tracked."""
        return self.lazy_lost.collect()

    @cached_property
    def lazy_lost(self) -> pl.LazyFrame:
        """The same, without bringing it all into memory. It can be read for as long as these curves exist."""
        return self._lost()

    def lost_by(self, *names: str) -> pl.DataFrame:
        """`lost`, added up by the columns with some `names`, as far as it has them."""
        keys = [name for name in names if name in self.lazy_lost.collect_schema()]
        return (
            self.lazy_lost.group_by(keys, maintain_order=True)
            .agg(pl.sum("units", "lost_units"))
            .collect(engine="streaming")
        )

    @cached_property
    def leans(self) -> pl.DataFrame:
        """How many sizes larger than the chain each `store` sells: `lean`, `low`, `high` and `units`.

        Where sizes have a second axis there is also its lean, as in `length_lean`, `length_low` and `length_high`.
        """
        return diagnostics.leans(self.table, self.groups, self.by, self.group_by, self.store_by)

    @cached_property
    def kinks(self) -> pl.DataFrame:
        """The rows of `groups` whose share dips far below both neighbours along an axis, and the share `expected`."""
        return diagnostics.kinks(self.groups, self.group_by)
