"""The backtest: each method fitted on earlier weeks and scored on later ones."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, get_args

import numpy as np
import polars as pl

from sizerun.curves.backtesting.holdout import Holdout
from sizerun.curves.fit import fit_history
from sizerun.curves.panel.study import Study
from sizerun.data.calendar import day_name
from sizerun.errors import InputError
from sizerun.io import Source, read_history
from sizerun.messages import counted
from sizerun.notes import Note
from sizerun.progress import Progress, silent
from sizerun.results import Result
from sizerun.runtime.arrays import Floats
from sizerun.settings.curves import BacktestSettings, Method
from sizerun.settings.fields import takes
from sizerun.settings.reading import ReadOptions


@dataclass(frozen=True, repr=False)
class Backtest(Result):
    """How well each method foretold the later weeks."""

    table: pl.DataFrame
    """A row for each `method`, the best first: its `log_loss` per unit; how far that is `behind` the best,
    with the `standard_error` of that; and the share of the later units `misplaced`, chance included."""
    notes: list[Note]

    def _headline(self) -> str:
        return f'"{self.table["method"][0]}" did best, of {self.table.height} methods'


@takes(BacktestSettings, ReadOptions)
def backtest(
    sales: Source,
    stock: Source | None = None,
    by: Sequence[str] | None = None,
    *,
    catalog: Source | None = None,
    stores: Source | None = None,
    progress: Progress | None = None,
    **keywords: Any,
) -> Backtest:
    """Compare the methods on the last weeks with sales. Stock-outs in those weeks do not bias the scores.

    `sales`, `stock`, `by`, `catalog`, `stores` and `progress` are as in `fit_curves`.
    """
    settings = BacktestSettings.among(keywords | {"by": by})
    progress = progress or silent
    progress("Reading")
    history = read_history(sales, stock, catalog, stores, settings, ReadOptions.among(keywords))
    holdout = Holdout.of(history, settings.weeks, progress)
    later = holdout.later
    fits = {method: fit_history(holdout.earlier, settings, method, progress) for method in get_args(Method)}
    shares = {method: holdout.shares(curves, curves.by) for method, curves in fits.items()}
    if fits["sales"].group_by != fits["sales"].by:
        shares["sales, whole chain"] = holdout.shares(fits["sales"], fits["sales"].group_by)

    progress("Scoring")
    known = np.where(np.isnan(sum(shares.values())), np.nan, 1)
    scores = {method: holdout.score(share * known) for method, share in shares.items()}
    units = scores["sales"][1].sum()
    if not units:
        raise InputError("Nothing can be scored: in the later weeks, no known style sold with two sizes left in stock")
    best = min((loss for loss, _, _ in scores.values()), key=np.sum)
    rows = [
        (method, loss.sum() / units, (loss - best).sum() / units, _error(later, loss - best) / units, misplaced / units)
        for method, (loss, _, misplaced) in scores.items()
    ]
    table = pl.DataFrame(rows, ["method", "log_loss", "behind", "standard_error", "misplaced"], orient="row")
    which = "" if holdout.inferred else ": those of sizes not known to have sold out"
    scored = (
        f"Fitted on sales before {day_name(holdout.cut, history.calendar)}, and scored on {units:,.0f} of the "
        f"{counted(holdout.units, 'unit')} since{which}."
    )
    notes = [*fits["censored"].notes, Note(scored)]
    if holdout.inferred:
        as_sold = replace(holdout, recorded=holdout.cells, inferred=None)
        naive = min(shares, key=lambda method: as_sold.score(shares[method] * known)[0].sum())
        said = "Stock-outs that no record shows were inferred from all the weeks, and allowed for alike in every score."
        notes.append(Note(f"{said} If there were none, the best method would be {naive}."))
    elif not later.coverage:
        notes.append(
            Note("The later weeks have no stock data, and show no clear stock-outs. They are scored as they sold.")
        )
    return Backtest(table.sort("log_loss", maintain_order=True), notes)


def _error(later: Study, difference: Floats) -> float:
    """The standard error of a sum over series. Those of one curve share its mistakes, so they count as one."""
    leaf = later.partitions.only.leaf
    cluster = leaf if len(np.unique(leaf)) >= 10 else np.arange(len(difference))
    totals = np.bincount(np.unique(cluster, return_inverse=True)[1], difference)
    return float(totals.std() * np.sqrt(len(totals)))
