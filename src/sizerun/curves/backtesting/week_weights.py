"""Weights on weeks by their age, markdown and season, chosen for the backtest's error."""

from collections.abc import Callable

import numpy as np
import polars as pl

from sizerun.curves.backtesting.holdout import Holdout
from sizerun.curves.panel.study import Weigh
from sizerun.curves.result import Curves
from sizerun.data.history import History
from sizerun.notes import Note
from sizerun.progress import Progress, silent
from sizerun.runtime.arrays import Floats, Ints, owners
from sizerun.weights import search_weights

_FITS = 14
_YEAR = 365.25 / 7


def optimize_weeks(
    history: History, fit: Callable[[History, Weigh | None], Curves], progress: Progress
) -> tuple[Weigh | None, list[Note]]:
    """Weights for the weeks of a `history`, if they help the curves that `fit` gives; and notes. It tells `progress`.

    The search fits the earlier weeks and scores the later. Its rule is then applied to all weeks, counted from
    their own end, so that age and season are reckoned from the weeks to come.
    """
    holdout = Holdout.of(history, None, silent)
    later, whole = holdout.later.partitions.only, _Weeks(history)
    earlier = _Weeks(holdout.earlier)
    ahead, cut = len(whole.units) - len(earlier.units), len(earlier.units)
    plain = fit(holdout.earlier, None)
    known = np.flatnonzero(holdout.shares(plain, plain.by) > 0)

    def predict(curves: Curves) -> Floats:
        return np.log(np.fmax(holdout.shares(curves, curves.by)[known], 1e-9))

    def score(log_shares: Floats, rows: Ints) -> float:
        shares = np.full(len(later.panel.sold), np.nan)
        shares[known[rows]] = np.exp(log_shares)
        loss, units, _ = holdout.score(shares)
        return float(-loss.sum() / max(units.sum(), 1))

    # A style's sales share its luck in every store, so they are confirmed together where there are styles enough.
    units = later.item if len(np.unique(later.item)) >= 40 else np.arange(len(later.item))
    found = search_weights(
        lambda weights: plain if weights is None else fit(holdout.earlier, earlier.weigh(weights[:cut])),
        predict,
        score,
        np.vstack([earlier.columns(ahead), whole.columns(ahead)]),
        units=units[owners(later.series.start)[known]],
        max_fits=_FITS,
        progress=progress,
    )
    losses = f"{-found.evidence.before:.4f} without weights and {-found.evidence.after:.4f} with them"
    notes = [Note(f"Weeks were weighted by {whole.traits}. The backtest's log loss was {losses}."), Note(found.verdict)]
    if not found.adopted:
        return None, notes
    weights = found.weights[cut:][whole.units > 0]
    first, last = weights[[0, -1]] / weights.max()
    notes.append(Note(f"Beside the heaviest week, the first counts {first:.0%} and the last {last:.0%}."))
    return whole.weigh(found.weights[cut:]), notes


class _Weeks:
    """Every week from a history's first sale to its last."""

    def __init__(self, history: History) -> None:
        units = pl.col("units").cast(pl.Float64)
        sales = history.window.of(history.sales.load()).filter(units > 0)
        week = _week(sales["day"].to_numpy())
        self.priced = "price" in sales
        self.first = week.min()
        self.units = np.bincount(week - self.first, sales["units"].to_numpy())
        self.markdown = np.zeros(len(self.units))
        if self.priced:  # the share of the units that went for a tenth or more below their style's full price
            cheap = pl.col("price") <= 0.9 * pl.col("price").quantile(0.9).over("style")
            marked = sales.select(units * cheap.fill_null(False)).to_series().to_numpy()
            self.markdown = np.bincount(week - self.first, marked) / np.maximum(self.units, 1e-9)

    @property
    def traits(self) -> str:
        return "age, markdown and season" if self.priced else "age and season, as the sales have no price"

    def columns(self, ahead: int) -> Floats:
        age = np.arange(len(self.units))[::-1]
        season = np.cos(2 * np.pi * (age + ahead / 2) / _YEAR) / 2
        return np.column_stack([np.log1p(age / 4) / 2, 2 * self.markdown, season])

    def weigh(self, weights: Floats) -> Weigh:
        """Scaled so that the weighted units add up to the effective sample size, which shrinkage goes by."""
        scaled = weights * (self.units @ weights) / (self.units @ weights**2)
        return lambda days: scaled[(_week(days) - self.first).clip(0, len(scaled) - 1)]


def _week(days: Ints) -> Ints:
    return np.asarray((days + 3) // 7)  # from a Monday
