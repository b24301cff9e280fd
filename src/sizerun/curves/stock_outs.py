"""When and where each size was probably out."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import polars as pl

from sizerun.curves.estimators.censored.listing import Listing
from sizerun.curves.fit import fit_history
from sizerun.curves.result import Curves
from sizerun.data.calendar import day_name
from sizerun.errors import InputError
from sizerun.io import Source, read_history
from sizerun.messages import Setting, column
from sizerun.notes import Note
from sizerun.progress import Progress, silent
from sizerun.results import Result
from sizerun.runtime.partitions import Partitions
from sizerun.settings.curves import StockOutSettings
from sizerun.settings.fields import takes
from sizerun.settings.reading import ReadOptions

_SUSPECT = 0.25  # the least chance, of not being there, at which recorded units are listed


@dataclass(frozen=True, repr=False)
class StockOuts(Result):
    """A shop's stock-outs. `docs/stock-outs.md` describes the columns of each table."""

    curves: Curves
    """Those of the same fit, with its lost sales."""
    notes: list[Note]
    """How the tables were understood, and how far the records can be trusted."""
    has_counts: bool
    """Whether the shop gave any stock figures."""
    _table: Callable[[], pl.LazyFrame]
    _phantoms: Callable[[], pl.DataFrame]

    TABLES = ("table", "phantoms")

    @cached_property
    def table(self) -> pl.DataFrame:
        """A row for each size, shelf and period: the `probability` that it was out, `sold_out` and `lost_units`."""
        return self.lazy_table.collect()

    @cached_property
    def lazy_table(self) -> pl.LazyFrame:
        """The same, without bringing it all into memory. It can be read for as long as this object exists."""
        return self._table()

    @cached_property
    def phantoms(self) -> pl.DataFrame:
        """The units that the last count has `recorded`, by the `probability` that they are not there."""
        return self._phantoms()

    def _headline(self) -> str:
        return f"about {self.curves.table['lost_units'].sum():,.0f} units lost"

    def _parts(self) -> dict[str, Any]:
        own = {"has_counts": self.has_counts, "periods": self.lazy_table, "phantoms": self.phantoms}
        return self.curves._parts() | own

    @classmethod
    def _from_parts(cls, parts: dict[str, Any]) -> Self:
        has_counts, table, phantoms = (parts.pop(name) for name in ("has_counts", "periods", "phantoms"))
        return cls(Curves._from_parts(parts), parts["notes"], has_counts, table.lazy, phantoms.clone)


@dataclass(frozen=True)
class _Findings:
    """Works out the tables of a fit's `StockOuts`, when they are first wanted."""

    _listing: Listing
    _least: float

    def of(self, curves: Curves) -> StockOuts:
        has_counts = self._listing.study.history.stock_role is not None
        return StockOuts(curves, curves.notes, has_counts, self.table, self.phantoms)

    def table(self) -> pl.LazyFrame:
        times, cells = self._times(), self._cells.scan()
        keys = [name for name in ("style", "colour", "store", "size") if name in cells.collect_schema()]
        return cells.join(times.lazy(), "period", maintain_order="left_right").select(
            pl.col(keys).cast(pl.String),
            *times.drop("period", "days").columns,
            pl.col("probability", "sold_out").round(4),
            (pl.col("lost_units") / pl.col("days")).round(4),
        )

    def phantoms(self) -> pl.DataFrame:
        found = self._listing.phantoms(_SUSPECT).with_columns(pl.col("probability").round(4))
        return found.sort(-pl.col("probability"), *found.columns)

    @cached_property
    def _cells(self) -> Partitions[pl.DataFrame]:
        return self._listing.cells(self._least)

    def _times(self) -> pl.DataFrame:
        """Each `period` as the sales name it. Where it has several `days` of them, it has a row for each."""
        history, periods = self._listing.study.history, self._listing.study.facts.periods
        times = history.times
        if not times.width:
            days = history.days()["day"]
            times = pl.DataFrame({"day": days, "week": [day_name(day, history.calendar) for day in days]})
        times = history.window.of(times).sort("day")
        period = periods.of(times["day"].to_numpy()).astype(np.int64)
        return times.drop("day").with_columns(period=period).with_columns(days=pl.len().over("period"))


@takes(StockOutSettings, ReadOptions)
def stockouts(
    sales: Source,
    stock: Source | None = None,
    *,
    catalog: Source | None = None,
    stores: Source | None = None,
    progress: Progress | None = None,
    **keywords: Any,
) -> StockOuts:
    """Find when and where each size was probably out, and what that cost, from whatever records there are.

    `sales`, `stock`, `catalog`, `stores` and `progress` are as in `fit_curves`. The sales need dates, but no sizes.
    """
    settings, progress = StockOutSettings.among(keywords), progress or silent
    progress("Reading")
    options = ReadOptions.among(keywords)
    history = read_history(sales, stock, catalog, stores, settings, options, in_memory=False, for_stock_outs=True)
    if not history.calendar:
        raise InputError("Stock-outs need sales that have a date or a week. Name that column with ", column("date"))
    curves = fit_history(history, settings, "censored", progress)
    if curves.method != "censored":
        raise InputError(
            "No two sizes share a style, so nothing says what each should have sold. Give a ", Setting("catalog")
        )
    if not curves._listing:
        raise InputError(
            "The sales have too few days or weeks to show a stock-out. Give four or more, or a ", Setting("stock")
        )
    return _Findings(curves._listing, settings.least).of(curves)
