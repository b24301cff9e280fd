"""The entry point: tables in, curves out."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial
from typing import Any

import polars as pl
import polars.selectors as cs

from sizerun.curves.account import account_for
from sizerun.curves.estimators.censored.estimator import estimate_censored
from sizerun.curves.estimators.estimate import Estimate
from sizerun.curves.estimators.plain import estimate_plain
from sizerun.curves.lost import NO_LOST_SALES
from sizerun.curves.panel.size_runs import RUN_KIND
from sizerun.curves.panel.study import Study, Weigh, lay_out_study
from sizerun.curves.panel.surveying import survey_history
from sizerun.curves.result import Curves
from sizerun.curves.splitting import find_kinds, may_split, unexplained_kinds
from sizerun.curves.table import COLUMNS, with_locations
from sizerun.curves.tabulating import curve_table
from sizerun.curves.trading import find_trading, trading_notes
from sizerun.data.history import History
from sizerun.errors import InputError
from sizerun.io import Source, read_history
from sizerun.messages import Setting, counted
from sizerun.notes import Note
from sizerun.progress import Progress, silent
from sizerun.settings.curves import CurveSettings, HistorySettings, Method
from sizerun.settings.fields import takes
from sizerun.settings.reading import ReadOptions


@takes(CurveSettings, ReadOptions)
def fit_curves(
    sales: Source,
    stock: Source | None = None,
    by: Sequence[str] | None = None,
    method: Method = "censored",
    *,
    catalog: Source | None = None,
    stores: Source | None = None,
    progress: Progress | None = None,
    **keywords: Any,
) -> Curves:
    """Find size curves in a shop's sales, corrected for stock-outs.

    >>> sales = pl.DataFrame({"style": "tee", "week": 1, "size": ["L", "S", "M"], "units": [3, 1, 4]})
    >>> fit_curves(sales, method="sales").table.select("size", "share").rows()
    [('S', 0.125), ('M', 0.5), ('L', 0.375)]

    Args:
        sales: A file, a folder of Parquet, or a polars, pandas or Arrow frame. So is every other table.
            The sales and the stock may each be a list of those.
        stock: Counts with or without dates, receipts or movements, unless the sales have a stock column.
        by: The levels of the curves. By default, those of `group` and `store` that the tables have, and any column
            by which the styles of a group clearly follow different curves.
        method: `censored` reads a sell-out as "at least this many" and shrinks thin curves towards their
            parents. `available` leaves sold-out cells out, and is unshrunk. `sales` is the plain share.
        catalog: Each product's style, colour, size and levels, by SKU, title or style.
        stores: Each store's kind, opening, closing, like-store and levels.
        progress: Called with a few words at each stage.
    """
    settings, options = CurveSettings.among(keywords | {"by": by, "method": method}), ReadOptions.among(keywords)
    progress = progress or silent
    progress("Reading")
    optimize = settings.optimize
    history = read_history(sales, stock, catalog, stores, settings, options, priced=optimize, in_memory=optimize)
    weigh = None
    if optimize:
        from sizerun.curves.backtesting.week_weights import optimize_weeks

        fit = partial(fit_history, settings=settings, method=method, progress=silent)
        weigh, notes = optimize_weeks(history, lambda earlier, tried: fit(earlier, weigh=tried), progress)
        history = replace(history, notes=[*history.notes, *notes])
    return fit_history(history, settings, method, progress, weigh)


def fit_history(
    history: History, settings: HistorySettings, method: Method, progress: Progress, weigh: Weigh | None = None
) -> Curves:
    """Fit the curves of a `history` by a `method`, with some `settings`, telling `progress`.

    `weigh` gives further weights for its periods.
    """
    if taken := [name for name in history.levels if name.casefold() in COLUMNS]:
        raise InputError(Setting("by"), f' cannot have "{taken[0]}", which is a column of the result')
    if settings.half_life and not history.calendar:
        raise InputError(Setting("half_life"), " needs sales that have a date or a week")
    progress("Setting sales beside stock")
    surveyed = survey_history(history)
    lay_out = partial(lay_out_study, pooled=method == "censored", half_life=settings.half_life, weigh=weigh)
    study = lay_out(surveyed)
    if not study.totals.sold.any():
        raise InputError("Nothing was sold: no row that is left has units above 0")
    method = method if study.has_styles else "sales"
    splitting = method == "censored" and settings.split and "style" not in study.tree.names
    styles, again = surveyed.styles, surveyed if splitting and may_split(study) else None
    del surveyed  # its lines are as large as the panel
    estimate, notes = _estimate(study, method, progress), list[Note]()
    if splitting and estimate.mix:
        mix = estimate.mix()
        kinds = find_kinds(again, study, mix, by_column=True) if again else pl.DataFrame()
        notes = unexplained_kinds(styles, study, mix, kinds)
        columns = [name.lstrip("@") for name in kinds.columns if name != RUN_KIND]
        if again and columns and settings.by is not None:
            problem = f"The styles of one curve clearly differ by {' and '.join(columns)}."
            notes.append(Note(f"{problem} To keep them apart, add it to ", Setting("by"), ".", warning=True))
            kinds = find_kinds(again, study, mix, by_column=False)
        if again and kinds.width:
            del estimate, study
            study = lay_out(again, kinds=kinds)
            estimate = estimate_censored(study, progress)
    return _curves(study, estimate, method, settings, notes)


def _estimate(study: Study, method: Method, progress: Progress) -> Estimate:
    if method == "available":
        from sizerun.curves.estimators.available import estimate_available

        return estimate_available(study)
    return estimate_censored(study, progress) if method == "censored" else estimate_plain(study)


def _curves(study: Study, estimate: Estimate, method: Method, settings: HistorySettings, notes: list[Note]) -> Curves:
    history, levels = study.history, study.levels
    store = next((name for name, column in levels.items() if column == "store"), None)
    trading = find_trading(study) if store else None
    table = curve_table(study, estimate, study.depth, trading)
    notes = [*history.notes, *account_for(study, method), *estimate.notes, *notes]
    if settings.half_life:
        notes.append(Note(f"Recent sales count for more: half as much for every {settings.half_life:g} weeks of age."))
    for cause, rows in table.drop_nulls("note").group_by("note").len().sort("note").iter_rows():
        notes.append(Note(f"{counted(rows, 'share')} in doubt, and marked: {cause}.", warning=method == "censored"))
    if trading:
        notes += trading_notes(study, trading)
    if store and history.locations:
        table, said = with_locations(table, list(levels), store, history.locations)
        table = table.sort(list(levels), maintain_order=True)
        notes += said
    listing = estimate.lost.listing if estimate.lost else None
    lost = cache(listing.lost) if listing else None  # which keeps its files for as long as the curves exist
    return Curves(
        table=table,
        by=list(levels),
        method=method,
        notes=notes,
        group_by=[name for name, column in levels.items() if column in study.scales.keys],
        store_by=store,
        _groups=partial(curve_table, study, estimate, study.tree.groups, None),
        _lost=lambda: lost().scan().cast({cs.enum() | cs.categorical(): pl.String}) if lost else NO_LOST_SALES,
        _listing=listing,
    )
