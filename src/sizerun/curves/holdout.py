"""The later weeks of a history, held out to score curves on."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from sizerun.curves.result import Curves
from sizerun.curves.scoring import score_rows
from sizerun.curves.shelves import days_of
from sizerun.curves.study import Study, prepare
from sizerun.errors import InputError
from sizerun.parallel import Floats, fan_out, owners
from sizerun.tables import History
from sizerun.tables.keys import labels_of
from sizerun.tables.notes import counted


@dataclass(frozen=True)
class Holdout:
    cut: int
    """The first of the later days."""
    earlier: History
    later: Study

    @classmethod
    def of(cls, history: History, weeks: int | None) -> "Holdout":
        """The last `weeks` weeks with sales; by default, the last 30% of them."""
        cut = _first_later_day(history, weeks)
        later = prepare(between(history, cut, None), pooled=True)
        if not later.has_styles:
            raise InputError(
                "The sales have no styles, so every method gives plain shares. Give a --catalog of the SKUs"
            )
        return cls(cut, between(history, None, cut - 1), later)

    def shares(self, curves: Curves, by: list[str]) -> Floats:
        """The fitted share of each slot of each later series. A new store takes the chain's curve."""
        later = self.later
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

    def score(self, share: Floats) -> tuple[Floats, Floats, float]:
        """Each series' loss, each slot's scored units, and the units that the curves put in the wrong size."""
        later = self.later
        loss, actual, expected = np.zeros(len(later.leaf)), np.zeros(len(share)), np.zeros(len(share))
        fan_out(score_rows, later.panel.cell_start, later.series, later.panel, share, loss, actual, expected)
        return loss, actual, float(np.abs(later.by_slot(actual - expected, later.depth)).sum() / 2)


def between(history: History, first: int | None, last: int | None) -> History:
    """The sales and the stock counts from the day `first` to the day `last`."""
    inside = pl.col("day").is_between(-(2**31) if first is None else first, 2**31 - 1 if last is None else last)
    return replace(
        history,
        sales=history.sales.filter(inside),
        stock=None if history.stock is None else history.stock.filter(inside),
    )


def _first_later_day(history: History, weeks: int | None) -> int:
    days = days_of(history.sales) if history.calendar else np.zeros(1, np.int64)
    starts = days[np.unique((days - days[0]) // 7, return_index=True)[1]]
    weeks = max(round(0.3 * len(starts)), 1) if weeks is None else weeks
    if not 0 < weeks < len(starts):
        raise InputError(
            f"A backtest needs earlier weeks to fit and later weeks to score. The sales have "
            f"{counted(len(starts), 'week')}, so {weeks} cannot be held out"
        )
    return int(starts[-weeks])
