"""The entry point: tables in, curves out."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import date
from functools import partial
from typing import Literal, Unpack, get_args

from sizerun.curves.account import account_for
from sizerun.curves.backtesting.week_weights import optimize_weeks
from sizerun.curves.estimators.available import estimate_available
from sizerun.curves.estimators.censored.rounds import estimate_censored
from sizerun.curves.estimators.plain import estimate_plain
from sizerun.curves.panel.shelves import between, fit_stock_to_sales, place_stock
from sizerun.curves.result import COLUMNS, Curves, curve_table, lost_table
from sizerun.curves.study import Weigh, prepare
from sizerun.data.history import History
from sizerun.errors import InputError
from sizerun.io import Source, read_history
from sizerun.io.cells.dates import parse_day
from sizerun.messages import counted
from sizerun.notes import Note
from sizerun.progress import Progress, silent
from sizerun.settings.reading import ReadArguments, ReadOptions

Method = Literal["censored", "available", "sales"]
When = str | int | date | None


def fit_curves(
    sales: Source,
    stock: Source | None = None,
    by: Sequence[str] | None = None,
    method: Method = "censored",
    *,
    catalog: Source | None = None,
    since: When = None,
    until: When = None,
    half_life: float | None = None,
    optimize: bool = False,
    progress: Progress | None = None,
    **reading: Unpack[ReadArguments],
) -> Curves:
    """Find size curves in a shop's sales, corrected for stock-outs.

    Args:
        sales: A file, a folder of Parquet, or a polars, pandas or Arrow frame. So are `stock` and `catalog`.
        stock: Dated stock figures, unless they are a column of the sales.
        by: The levels of the curves. By default, those of `group` and `store` that the tables have.
        method: `censored` reads a sell-out as "at least this many" and shrinks thin curves towards their
            parents. `available` leaves sold-out cells out, and is unshrunk. `sales` is the plain share.
        catalog: Each product's style, colour, size and levels, by SKU, title or style.
        since: The first date or week to use; `until` is the last.
        half_life: The age, in weeks, at which a sale counts half.
        optimize: Weight the weeks by age, markdown and season, if that clearly helps in a backtest.
        progress: Called with a few words at each stage.
        **reading: See `sizerun.tables.ReadOptions`.

    >>> import polars as pl
    >>> sales = pl.DataFrame({"style": "tee", "week": 1, "size": ["L", "S", "M"], "units": [3, 1, 4]})
    >>> fit_curves(sales, method="sales").table.select("size", "share").rows()
    [('S', 0.125), ('M', 0.5), ('L', 0.375)]
    """
    if method not in get_args(Method):
        raise InputError(f'"{method}" is not a method. The methods are {", ".join(get_args(Method))}')
    progress = progress or silent
    progress("Reading")
    history, weigh = (
        load(sales, stock, catalog, by, since, until, ReadOptions(**reading), priced=optimize, whole=optimize),
        None,
    )
    if optimize:
        weigh, notes = optimize_weeks(
            history, lambda part, tried: fit_history(part, method, half_life, silent, tried), progress
        )
        history = replace(history, notes=[*history.notes, *notes])
    return fit_history(history, method, half_life, progress, weigh)


def load(
    sales: Source,
    stock: Source | None,
    catalog: Source | None,
    by: Sequence[str] | None,
    since: When,
    until: When,
    options: ReadOptions,
    *,
    priced: bool = False,
    whole: bool = True,
) -> History:
    """The tables, checked, made to agree, and cut to the window."""
    if by is not None:
        by = list(
            dict.fromkeys(name.strip() for name in (by.split(",") if isinstance(by, str) else by) if name.strip())
        )
        if taken := [name for name in by if name.casefold() in COLUMNS]:
            raise InputError(f'--by cannot have "{taken[0]}", which is a column of the result')
    history = fit_stock_to_sales(
        read_history(sales, stock, catalog, by, options, priced=priced, whole=whole), chosen=by is not None
    )
    history = history if history.piles else place_stock(history, history.sales)
    if since is None and until is None:
        return history
    days = _day(since, history, options, last=False), _day(until, history, options, last=True)
    if (window := between(history, *days)).sales.is_empty():
        raise InputError("No sales lie between --since and --until")
    before, after = (float(one.sales["#day"].sum()) if one.piles else one.sales.height for one in (history, window))
    notes = [*history.notes, Note(f"{counted(before - after, 'row')} outside the window left out.")]
    return replace(history, window=days, notes=notes) if history.piles else replace(window, notes=notes)


def _day(when: When, history: History, options: ReadOptions, *, last: bool) -> int | None:
    if when is None:
        return None
    text = when.strftime("%Y-%m-%d") if isinstance(when, date) else str(when)
    day = parse_day(text, "date", options.date_order)
    if not day or day.calendar != history.calendar:
        example = {"dates": "a date such as 2026-03-31, or a week such as 2026-W14", "week numbers": "a week number"}
        cure = f"give {example[history.calendar]}" if history.calendar else "the sales have no date or week"
        raise InputError(f'--{"until" if last else "since"} "{when}": {cure}')
    return day.number + (day.length - 1) * last


def fit_history(
    history: History, method: Method, half_life: float | None, progress: Progress, weigh: Weigh | None = None
) -> Curves:
    if half_life is not None and not (half_life > 0 and history.calendar):
        raise InputError("--half-life must be above 0, and the sales must have a date or a week")
    progress("Setting sales beside stock")
    study = prepare(history, pooled=method == "censored", half_life=half_life, weigh=weigh)
    if not study.totals.sold.any():
        raise InputError("Nothing was sold: no row that is left has units above 0")
    method = method if study.has_styles else "sales"
    if method == "censored":
        estimate = estimate_censored(study, progress)
    else:
        estimate = estimate_available(study) if method == "available" else estimate_plain(study)
    table = curve_table(study, estimate, study.depth)
    notes = [*history.notes, *account_for(study, method), *estimate.notes]
    if half_life:
        notes.append(Note(f"Recent sales count for more: half as much for every {half_life:g} weeks of age."))
    for cause, rows in table.drop_nulls("note").group_by("note").len().sort("note").iter_rows():
        notes.append(Note(f"{counted(rows, 'share')} in doubt, and marked: {cause}.", warning=method == "censored"))
    return Curves(
        table,
        list(history.levels),
        method,
        notes,
        [name for name, column in history.levels.items() if column in study.ladders.keys],
        next((name for name, column in history.levels.items() if column == "store"), None),
        partial(curve_table, study, estimate, study.tree.ladders),
        partial(lost_table, study, estimate),
    )
