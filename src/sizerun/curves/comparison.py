"""The backtest: each method fitted on earlier weeks and scored on later ones."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Unpack, get_args

import numpy as np
import polars as pl

from sizerun.curves.fit import Method, Progress, When, between, fit_history, load
from sizerun.curves.result import Curves
from sizerun.curves.scoring import score_rows
from sizerun.curves.shelves import days_of
from sizerun.curves.study import Study, prepare
from sizerun.errors import InputError
from sizerun.parallel import Floats, fan_out, owners
from sizerun.tables import History, Note, ReadArguments, ReadOptions, Source
from sizerun.tables.dates import day_name
from sizerun.tables.keys import labels_of
from sizerun.tables.notes import counted


@dataclass(frozen=True)
class Backtest:
    table: pl.DataFrame
    """A row for each `method`, the best first: its `log_loss` per unit; how far that is `behind` the best,
    with the `standard_error` of that; and the share of the later units `misplaced`, chance included."""
    notes: list[Note]


def backtest(
    sales: Source,
    stock: Source | None = None,
    by: Sequence[str] | None = None,
    *,
    weeks: int | None = None,
    catalog: Source | None = None,
    since: When = None,
    until: When = None,
    half_life: float | None = None,
    progress: Progress | None = None,
    **reading: Unpack[ReadArguments],
) -> Backtest:
    """Compare the methods on the last `weeks` weeks with sales; by default, on the last 30% of them.

    The other arguments are those of `fit_curves`. Stock-outs in the later weeks do not bias the scores.
    """
    progress = progress or (lambda _: None)
    progress("Reading")
    history = load(sales, stock, catalog, by, since, until, ReadOptions(**reading))
    cut = _first_later_day(history, weeks)
    later = prepare(between(history, cut, None), pooled=True)
    if not later.has_styles:
        raise InputError("The sales have no styles, so every method gives plain shares. Give a --catalog of the SKUs")
    earlier = between(history, None, cut - 1)
    fits = {method: fit_history(earlier, method, half_life, progress) for method in get_args(Method)}
    shares = {method: _shares_for(later, curves, curves.by) for method, curves in fits.items()}
    if fits["sales"].group_by != fits["sales"].by:
        shares["sales, whole chain"] = _shares_for(later, fits["sales"], fits["sales"].group_by)

    progress("Scoring")
    known = np.where(np.isnan(sum(shares.values())), np.nan, 1)
    scores = {method: _score(later, share * known) for method, share in shares.items()}
    units = scores["sales"][1].sum()
    if not units:
        raise InputError("Nothing can be scored: in the later weeks, no known style sold with two sizes left in stock")
    best = min((loss for loss, _, _ in scores.values()), key=np.sum)
    rows = [
        (method, loss.sum() / units, (loss - best).sum() / units, _error(later, loss - best) / units, misplaced / units)
        for method, (loss, _, misplaced) in scores.items()
    ]
    table = pl.DataFrame(rows, ["method", "log_loss", "behind", "standard_error", "misplaced"], orient="row")
    scored = (
        f"Fitted on sales before {day_name(cut, history.calendar)}, and scored on {units:,.0f} of the "
        f"{counted(later.panel.sold.sum(), 'unit')} since: those of sizes that did not sell out."
    )
    notes = [*fits["censored"].notes, Note(scored)]
    if not later.coverage:
        notes.append(Note("The later weeks have no stock data, so their stock-outs count as a lack of demand.", True))
    return Backtest(table.sort("log_loss", maintain_order=True), notes)


def _first_later_day(history: History, weeks: int | None) -> int:
    days = days_of(history.sales) if history.calendar else np.zeros(1, np.int64)
    starts = days[np.unique((days - days[0]) // 7, return_index=True)[1]]
    weeks = max(round(0.3 * len(starts)), 1) if weeks is None else weeks
    if not 0 < weeks < len(starts):
        raise InputError(
            f"A backtest needs earlier weeks to fit and later weeks to score. The sales have "
            f"{counted(len(starts), 'week')}, so {weeks} cannot be held out; see --weeks"
        )
    return int(starts[-weeks])


def _shares_for(later: Study, curves: Curves, by: list[str]) -> Floats:
    """The fitted share of each slot of each later series. A new store takes the chain's curve."""
    series, levels = later.series, later.history.levels
    sizes = pl.Series("size", labels_of(later.history.sales["size"])).gather(series.size[later.range_slot])
    shelves = later.shelves[series.shelf[owners(series.start)]]
    slots = pl.DataFrame([sizes, *(shelves[levels[name]].cast(pl.String).alias(name) for name in curves.by)])
    found = []
    for table, keys in [(curves.table, by)] * (by == curves.by) + [(curves.groups, curves.group_by)]:
        # An unshrunk share can be 0, and one sale would then be infinitely surprising. Add half a unit.
        units, sizes_in_curve = (part.over(*keys, "system") for part in (pl.sum("units"), pl.len()))
        softened = (pl.col("share") * (units + 1e-9) + 0.5) / (units + 0.5 * sizes_in_curve)
        share = pl.col("share") if curves.method == "censored" else pl.when(units > 0).then(softened)
        found.append(
            slots.join(table.select(*keys, "size", share=share), [*keys, "size"], "left", maintain_order="left")[
                "share"
            ]
        )
    return pl.select(pl.coalesce(found)).to_series().to_numpy()


def _score(later: Study, share: Floats) -> tuple[Floats, Floats, float]:
    """Each series' loss, each slot's scored units, and the units that the curves put in the wrong size."""
    loss, actual, expected = np.zeros(len(later.leaf)), np.zeros(len(share)), np.zeros(len(share))
    fan_out(score_rows, later.panel.cell_start, later.series, later.panel, share, loss, actual, expected)
    return loss, actual, float(np.abs(later.by_slot(actual - expected, later.depth)).sum() / 2)


def _error(later: Study, difference: Floats) -> float:
    """The standard error of a sum over series. Those of one curve share its mistakes, so they count as one."""
    cluster = later.leaf if len(np.unique(later.leaf)) >= 10 else np.arange(len(difference))
    totals = np.bincount(np.unique(cluster, return_inverse=True)[1], difference)
    return float(totals.std() * np.sqrt(len(totals)))
