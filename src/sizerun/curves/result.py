"""Fitted curves, as tables."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import polars as pl

from sizerun.curves import diagnostics as findings
from sizerun.curves.estimators.estimate import SIZE_NOTES, Estimate
from sizerun.curves.estimators.plain import sales_shares
from sizerun.curves.part import Styles
from sizerun.curves.study import Study
from sizerun.data.labels import labels_of
from sizerun.notes import Note
from sizerun.runtime.arrays import owners

COLUMNS = ("size", "share", "low", "high", "system", "sales_share", "units", "lost_units", "rests_on", "note")
_RESTS_ON = ("parent curve", "mostly parent curve", "own sales and parent curve", "own sales")


@dataclass(frozen=True)
class Curves:
    """Size curves, and what they rest on. `docs/curves.md` describes the columns of each table."""

    table: pl.DataFrame
    """A row for each size of each curve: the `by` columns, `size`, `share`, `low`, `high`, and more."""
    by: list[str]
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
        """Added up by those of some columns that it has."""
        keys = [name for name in names if name in self.lazy_lost.collect_schema()]
        return (
            self.lazy_lost.group_by(keys, maintain_order=True)
            .agg(pl.sum("units", "lost_units"))
            .collect(engine="streaming")
        )

    @cached_property
    def leans(self) -> pl.DataFrame:
        """How many sizes larger than the chain each `store` sells: `lean`, `low`, `high` and `units`."""
        return findings.leans(self.table, self.groups, self.by, self.group_by, self.store_by)

    @cached_property
    def kinks(self) -> pl.DataFrame:
        """The rows of `groups` whose share dips far below both neighbours, with the share `expected` there."""
        return findings.kinks(self.groups, self.group_by)


def lost_table(study: Study, estimate: Estimate) -> pl.LazyFrame:
    levels = {column: name for name, column in study.history.levels.items()}
    list(study.parts.map(_list_lost, levels, _sizes(study), estimate.lost is not None))
    return study.parts.scan("lost")


def _list_lost(part: Styles, levels: dict[str, str], sizes: pl.Series, estimated: bool) -> None:
    series, names = part.series, levels | {name: name for name in ("style", "colour", "store") if name in part.keys}
    slots = np.flatnonzero(series.tracked[owners(series.start)] & estimated)
    slots = slots[np.argsort((shelves := series.shelf[owners(series.start)])[slots], kind="stable")]
    table = part.keys.select(pl.col(column).alias(name) for column, name in names.items())[shelves[slots]]
    part.lost = table.cast(pl.String).with_columns(
        size=sizes.gather(series.size[part.range_slot()[slots]]),
        units=part.panel.sold[slots],
        lost_units=part.slots["lost"][slots].astype(float) if estimated else np.zeros(0),
    )


def curve_table(study: Study, estimate: Estimate, depth: int) -> pl.DataFrame:
    tree, shares = study.tree, estimate.shares(depth)
    nodes = tree.keys[depth - tree.ladders]
    nodes = study.ladders.keys[nodes["ladder"]].hstack(nodes.drop("ladder").get_columns())
    by = {name: column for name, column in study.history.levels.items() if column in nodes}
    node = owners(tree.levels[depth].start)
    plain, units = sales_shares(study, depth)
    lost = None if estimate.lost is None else tree.add_up(estimate.lost, depth)
    table = nodes.select(*(pl.col(column).alias(name) for name, column in by.items()), "system")[node].with_columns(
        size=_sizes(study).gather(study.ladders.size[tree.ladder_slots(depth)]),
        share=shares.share,
        low=shares.low,
        high=shares.high,
        sales_share=pl.Series(np.where(units > 0, plain, np.nan), nan_to_null=True),
        units=tree.add_up(study.totals.sold, depth),
        lost_units=pl.lit(None, pl.Float64) if lost is None else pl.Series(lost),
        rests_on=pl.Series(_RESTS_ON).gather(np.searchsorted([0, 0.25, 0.75], shares.own)),
        note=pl.Series([None, *SIZE_NOTES[1:]]).gather(shares.note),
    )
    table = table.sort(list(by), maintain_order=True) if by else table
    return table.select(*by, *COLUMNS).cast(dict.fromkeys(by, pl.String))


def _sizes(study: Study) -> pl.Series:
    return pl.Series(labels_of(study.history.sales["size"]), dtype=pl.String)
