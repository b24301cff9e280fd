"""The lines of sales and stock, sorted by shelf: one style in one colour in one store."""

from dataclasses import replace

import numpy as np
import polars as pl
import polars.selectors as cs

from sizerun.curves.panel.lines import Shelves, sort_by_shelf
from sizerun.curves.panel.periods import Periods, make_periods
from sizerun.curves.part import Styles
from sizerun.data.calendar import LAST_DAY
from sizerun.data.history import History
from sizerun.data.labels import distinct, is_label, numbered, tally
from sizerun.data.stored import Share, deal
from sizerun.errors import InputError
from sizerun.notes import Note
from sizerun.runtime.arrays import Ints
from sizerun.runtime.partitions import Parts

_BLANK_AS_INFINITY = pl.col("stock").cast(pl.Float32).fill_null(np.inf)


def parts_of(history: History) -> Parts[Styles]:
    """Styles of one group go side by side, so that a part bears on few curves."""
    if not history.piles:
        return Parts(Styles, [{"shares": {}}])
    digests = {"sales": history.sales, "stock": history.stock}
    tables = {name: digest for name, digest in digests.items() if digest is not None}
    levels = [name for name in dict.fromkeys(history.levels.values()) if name not in ("store", "style")]
    rows = pl.concat(
        (one.select(cs.by_name("style", "#style", *levels * (name == "sales"))) for name, one in tables.items()),
        how="diagonal",
    )
    rows = rows.sort(*levels, "style", nulls_last=True)
    dealt = deal(rows["style"], rows["#style"])
    shares = {name: history.piles[name].shares(digest, *dealt) for name, digest in tables.items()}
    held = [{"shares": dict(zip(shares, own, strict=True))} for own in zip(*shares.values(), strict=True)]
    return Parts(Styles, held, history.scratch)


def find_periods(history: History) -> tuple[Periods, bool]:
    """And whether a blank stock figure beside the sales is one that is unknown, and not one that was never taken."""
    history = between(history, *history.window)
    sales, stock = _dated(history.sales), history.stock
    days = days_of(sales)
    counted = days_of(stock) if stock is not None else days if history.stock_role else days[:0]
    if blanks := bool(stock is None and history.stock_role and sales["stock"].has_nulls()):
        counted = days_of(sales.select("day", "stock").drop_nulls())
    by_day = "censored" in sales.columns or (stock is None and len(counted) == len(days))
    periods = make_periods(days, counted, closing=history.stock_role == "closing_stock", by_day=by_day)
    return periods, blanks and len(counted) == len(days)


def sort_lines(history: History, shares: dict[str, Share], periods: Periods, blank_is_unknown: bool) -> Shelves | None:
    """Those of the whole history, or of a part that has `shares` of its piles. None if there are none."""
    if shares:
        rows = {name: share.load(getattr(history, name).columns) for name, share in shares.items()}
        own = replace(history, sales=rows["sales"], stock=rows.get("stock"))
        history = between(place_stock(own, history.sales), *history.window)
    sales, stock, names = _dated(history.sales), history.stock, _shelf_names(history.sales)
    if stock is not None:
        starts = periods.edges[periods.count_periods]
        stock = stock.with_columns(
            pl.col("day").replace_strict(periods.count_days, starts, default=None, return_dtype=pl.Int32),
            _BLANK_AS_INFINITY,
        )
        counts = stock.drop_nulls("day").select(cs.by_name(*sales.columns, "stock", require_all=False))
        sales = pl.concat([sales, counts], how="diagonal_relaxed")
    elif blank_is_unknown:
        sales = sales.with_columns(_BLANK_AS_INFINITY)
    if sales.is_empty():
        return None
    shelf, keys = distinct(sales, names)
    return Shelves(keys, *sort_by_shelf(sales, shelf, keys.height, periods), periods)


def between(history: History, first: int | None, last: int | None) -> History:
    """The sales and the stock counts from the day `first` to the day `last`."""
    if first is None and last is None:
        return history
    inside = pl.col("day").is_between(-(2**31) if first is None else first, 2**31 - 1 if last is None else last)
    stock = None if history.stock is None else history.stock.filter(inside)
    return replace(history, sales=history.sales.filter(inside), stock=stock)


def _dated(sales: pl.DataFrame) -> pl.DataFrame:
    return sales if "day" in sales else sales.with_columns(day=pl.lit(0, pl.Int32))


def _shelf_names(sales: pl.DataFrame) -> list[str]:
    """Broad levels come first, which keeps the numbering dense."""
    names = [name for name, dtype in sales.schema.items() if is_label(dtype) and name != "size"]
    return sorted(names, key=lambda name: name in ("style", "colour", "store"))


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


def place_stock(history: History, all_sales: pl.DataFrame) -> History:
    """The stock with the levels that only the sales have. Stock that cannot be placed was never sold. The history
    may be a part of one whose digest is `all_sales`."""
    if (stock := history.stock) is None:
        return history
    if history.chosen:  # the stock may lack the column that chose these stores
        chosen = (name for name in ("store", "style") if name in stock and name in all_sales)
        stock = stock.filter(pl.col(name).is_in(all_sales[name].unique().implode()) for name in chosen)
    names = _shelf_names(history.sales)
    shared = [name for name in names if name in stock.columns]
    for level in (name for name in names if name not in shared):
        keys = next(([name] for name in shared if name != "colour" and _decides(all_sales, [name], level)), None)
        sales = all_sales if keys else history.sales
        known = sales[numbered(sales, [*(keys or shared), level])[1]].select(*(keys or shared), level)
        if not keys and len(mixed := known.filter(known.select(shared).is_duplicated()).join(stock, shared, "semi")):
            shelf = ", ".join(
                f"{name.lstrip('@')} {value}"
                for name, value in mixed.sort(shared).select(shared).row(0, named=True).items()
            )
            raise InputError(
                f"The sales of {shelf} fall under more than one {level.lstrip('@')}, and the stock has no such "
                "column. Add it to the stock, choose one value with --where, or leave it out of --by"
            )
        stock = stock.join(known, keys or shared, maintain_order="left")
    return replace(history, stock=stock)
