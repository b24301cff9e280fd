"""The lines of sales and stock, sorted by shelf: one style in one colour in one store."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from sizerun.curves.lines import sort_by_shelf
from sizerun.curves.periods import Periods, make_periods
from sizerun.errors import InputError
from sizerun.parallel import Ints, Records
from sizerun.tables import History, Note
from sizerun.tables.dates import LAST_DAY
from sizerun.tables.keys import distinct, is_label, tally

_BLANK_AS_INFINITY = pl.col("stock").cast(pl.Float32).fill_null(np.inf)


@dataclass(frozen=True)
class Shelves:
    keys: pl.DataFrame
    """A row for each shelf: `style`, and whichever of `colour`, `store` and other levels there are."""
    start: Ints
    """Shelf s has `lines[start[s]:start[s + 1]]`."""
    lines: Records
    periods: Periods


def sort_lines(history: History) -> Shelves:
    sales, stock = history.sales, history.stock
    names = [name for name, dtype in sales.schema.items() if is_label(dtype) and name != "size"]
    names.sort(key=lambda name: name in ("style", "colour", "store"))  # broad levels first keep the numbering dense
    if "day" not in sales.columns:
        sales = sales.with_columns(day=pl.lit(0, pl.Int32))
    days = days_of(sales)
    counted = days_of(stock) if stock is not None else days if history.stock_role else days[:0]
    if stock is None and history.stock_role and sales["stock"].has_nulls():
        counted = days_of(sales.select("day", "stock").drop_nulls())
    by_day = "censored" in sales.columns or (stock is None and len(counted) == len(days))
    periods = make_periods(days, counted, closing=history.stock_role == "closing_stock", by_day=by_day)
    if stock is not None:
        starts = periods.edges[periods.count_periods]
        stock = _with_levels(stock, sales, names).with_columns(
            pl.col("day").replace_strict(periods.count_days, starts, default=None, return_dtype=pl.Int32),
            _BLANK_AS_INFINITY,
        )
        sales = pl.concat(
            [sales, stock.drop_nulls("day").select(pl.selectors.by_name(*sales.columns, "stock", require_all=False))],
            how="diagonal_relaxed",
        )
    elif history.stock_role and len(counted) == len(days) and sales["stock"].has_nulls():
        sales = sales.with_columns(_BLANK_AS_INFINITY)
    shelf, keys = distinct(sales, names)
    return Shelves(keys, *sort_by_shelf(sales, shelf, keys.height, periods), periods)


def days_of(frame: pl.DataFrame) -> Ints:
    """The distinct days, in order."""
    return np.flatnonzero(tally(frame["day"].to_numpy().view(np.uint32), LAST_DAY))


def fit_stock_to_sales(history: History, *, chosen: bool) -> History:
    """Add colours or stores together in the sales where the stock does not tell them apart.

    A level cannot be given up in this way if the user has `chosen` it.
    """
    sales, levels, notes = history.sales, history.levels, list(history.notes)
    for name in ("colour", "store"):
        if history.stock is None or name in history.stock.columns or name not in sales.columns:
            continue
        if sales[name].n_unique() == 1 or (name == "colour" and _decides(sales, ["style"], name)):
            continue
        if chosen and name in levels.values():
            raise InputError(f"The stock has no {name} column. Add one, or leave {name} out of --by")
        sales, levels = (sales.drop(name), {level: column for level, column in levels.items() if column != name})
        notes.append(Note(f"The stock has no {name} column, so sales were added up over {name}s.", warning=True))
    return replace(history, sales=sales, levels=levels, notes=notes)


def _decides(frame: pl.DataFrame, keys: list[str], level: str) -> bool:
    return not distinct(frame, [*keys, level])[1].select(keys).is_duplicated().any()


def _with_levels(stock: pl.DataFrame, sales: pl.DataFrame, names: list[str]) -> pl.DataFrame:
    """The stock with the levels that only the sales have. Stock that cannot be placed was never sold."""
    shared = [name for name in names if name in stock.columns]
    if shared == names:
        return stock
    shelves = distinct(sales, names)[1].cast(sales.select(names).schema)
    for level in (name for name in names if name not in shared):
        options = [[name] for name in shared if name != "colour"] + [shared]
        keys = next((keys for keys in options if _decides(shelves, keys, level)), None)
        known = shelves.select(*(keys or shared), level).unique()
        if not keys and len(mixed := known.filter(known.select(shared).is_duplicated()).join(stock, shared, "semi")):
            shelf = ", ".join(
                f"{name.lstrip('@')} {value}"
                for name, value in mixed.sort(shared).select(shared).row(0, named=True).items()
            )
            raise InputError(
                f"The sales of {shelf} fall under more than one {level.lstrip('@')}, and the stock has no such "
                "column. Add it to the stock, choose one value with --where, or leave it out of --by"
            )
        stock = stock.join(known, keys or shared)
    return stock
