"""Fitted curves, as tables."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import polars as pl

from sizerun.curves import diagnostics
from sizerun.curves.estimators.censored.listing import Listing
from sizerun.curves.lost import added_up
from sizerun.data.calendar import day_name
from sizerun.messages import counted
from sizerun.notes import Note
from sizerun.results import Result


@dataclass(frozen=True, repr=False)
class Curves(Result):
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
    _listing: Listing | None = field(default=None, repr=False)

    TABLES = ("table", "groups", "lost", "leans", "kinks")

    def _headline(self) -> str:
        count = counted(self.table.n_unique([*self.by, "system"]), "curve")
        return f"{count} by {', '.join(self.by) or 'nothing'}, from {self.table['units'].sum():,.0f} units"

    def _parts(self) -> dict[str, Any]:
        return super()._parts() | {"groups": self.groups, "lost": self.lazy_lost}

    @classmethod
    def _from_parts(cls, parts: dict[str, Any]) -> Self:
        groups, lost = parts.pop("groups"), parts.pop("lost")
        return cls(**parts, _groups=groups.clone, _lost=lost.lazy)

    @cached_property
    def groups(self) -> pl.DataFrame:
        """As `table`, for the whole chain."""
        return self.table if self.group_by == self.by else self._groups()

    @cached_property
    def lost(self) -> pl.DataFrame:
        """`units`, `lost_units` and the part of those that is inferred, by `style`, `colour`, `store` and `size`."""
        return self.lazy_lost.collect()

    @cached_property
    def lazy_lost(self) -> pl.LazyFrame:
        """The same, without bringing it all into memory. It can be read for as long as these curves exist."""
        return self._lost()

    def lost_by(self, *names: str) -> pl.DataFrame:
        """`lost`, added up by the columns with some `names`, as far as it has them, with a 90% interval."""
        keys = [name for name in names if name in self.lazy_lost.collect_schema()]
        return added_up(self.lazy_lost, keys).collect(engine="streaming")

    @cached_property
    def lost_interval(self) -> tuple[float, float] | None:
        """A 90% interval for all the lost sales, if those were estimated."""
        total = self.lost_by()
        return (total["lost_low"].item(), total["lost_high"].item()) if total["units"].item() else None

    def seasons(self, *styles: str) -> pl.DataFrame:
        """For each `size` of some `styles` in each `period`: its `units`, `lost_units`, and how far it was `out`.

        Sizes go by their `place`, and stores and colours are added up. It has no rows unless the curves were just
        fitted, with their lost sales.
        """
        if not self._listing:
            return pl.DataFrame()
        study, found = self._listing.study, self._listing.seasons(list(styles)).sort("style", "period", "place")
        found = found.with_columns(pl.col("place").rank("dense").over("style"))
        days = study.facts.periods.edges[found["period"].to_numpy()]
        return found.with_columns(
            period=pl.Series([day_name(day, study.history.calendar) for day in days], dtype=pl.String)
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
