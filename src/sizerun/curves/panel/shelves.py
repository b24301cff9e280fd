"""The lines of sales and stock, sorted by shelf."""

from typing import NamedTuple

import numpy as np
import polars as pl
import polars.selectors as cs

from sizerun.curves.panel.lines import Shelves, sort_by_shelf
from sizerun.curves.panel.periods import Periods, make_periods
from sizerun.data.history import History, HistoryPartition
from sizerun.data.labels import distinct, is_label
from sizerun.runtime.arrays import Ints

_BLANK_AS_INFINITY = pl.col("stock").cast(pl.Float32).fill_null(np.inf)


class Timing(NamedTuple):
    """How a history's sales and stock counts fall into periods."""

    periods: Periods
    blank_is_unknown: bool
    """Whether a blank stock figure beside the sales is one that is unknown, and not one that was never taken."""


def find_timing(history: History) -> Timing:
    """The periods of a `history`."""
    sales = history.days()
    days = sales["day"].to_numpy().astype(np.int64) if history.calendar else np.zeros(1, np.int64)
    counts = sales.filter(pl.col("counted") > 0) if history.stock is None else history.days(history.stock)
    counted = counts["day"].to_numpy().astype(np.int64)
    always_counted = history.stock is None and len(counted) == len(days)
    by_day = "censored" in history.sales or always_counted or (history.times.width > 0 and len(counted) < 2)
    periods = make_periods(days, counted, closing=history.stock_role == "closing_stock", by_day=by_day)
    return Timing(periods, always_counted and (sales["counted"] < sales["rows"]).any())


def sort_lines(partition: HistoryPartition, timing: Timing) -> Shelves | None:
    """The lines of a `partition` in the periods of some `timing`; None if it has none."""
    (sales, stock), periods = partition.load(), timing.periods
    if "day" not in sales:
        sales = sales.with_columns(day=pl.lit(0, pl.Int32))
    if sales["size"].has_nulls():
        sales = sales.drop_nulls("size")
    lines = sales
    if stock is not None:
        starts = periods.edges[periods.count_periods]
        day = pl.col("day").replace_strict(periods.count_days, starts, default=None, return_dtype=pl.Int32)
        counts = stock.with_columns(day, _BLANK_AS_INFINITY).drop_nulls(["day", "size"])
        counts = counts.select(cs.by_name(*sales.columns, "stock", require_all=False))
        lines = pl.concat([sales, counts], how="diagonal_relaxed")
    elif timing.blank_is_unknown:
        lines = sales.with_columns(_BLANK_AS_INFINITY)
    if lines.is_empty():
        return None
    names = [name for name, dtype in sales.schema.items() if is_label(dtype) and name != "size"]
    names.sort(key=lambda name: name in ("style", "colour", "store"))  # broad levels first keep the numbering dense
    shelf, keys = distinct(lines, names)
    return Shelves(keys, *sort_by_shelf(lines, shelf, keys.height, periods), _returns(sales, shelf[: sales.height]))


def _returns(sales: pl.DataFrame, shelf: Ints) -> pl.DataFrame:
    """Negative lines are returns, and so is what a line says was returned of it."""
    if "returned" not in sales and not (sales["units"] < 0).any():
        return pl.DataFrame(schema={"shelf": pl.Int64, "size": pl.Int64, "units": pl.Float64})
    back = pl.max_horizontal(-pl.col("units").cast(pl.Float64), cs.by_name("returned", require_all=False))
    rows = sales.select(pl.Series("shelf", shelf), pl.col("size").to_physical(), units=back).filter(pl.col("units") > 0)
    return rows.cast({"shelf": pl.Int64, "size": pl.Int64}).group_by("shelf", "size").sum()
