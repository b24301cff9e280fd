"""The later weeks of a history, held out to score curves on."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from sizerun.curves.backtesting.scoring import score_rows
from sizerun.curves.panel.shelves import between, days_of
from sizerun.curves.part import Styles
from sizerun.curves.result import Curves
from sizerun.curves.study import Study, prepare
from sizerun.data.calendar import first_of_latest
from sizerun.data.history import History
from sizerun.data.labels import labels_of
from sizerun.errors import InputError
from sizerun.messages import counted
from sizerun.runtime.arrays import Floats, owners
from sizerun.runtime.kernels import fan_out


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
        series, levels = (part := later.parts.only).series, later.history.levels
        sizes = pl.Series("size", labels_of(later.history.sales["size"])).gather(series.size[part.range_slot()])
        shelves = part.keys[series.shelf[owners(series.start)]]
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
        later, part = self.later, self.later.parts.only
        loss, actual, expected = np.zeros(len(part.leaf)), np.zeros(len(share)), np.zeros(len(share))
        fan_out(score_rows, part.panel.cell_start, part.series, part.panel, share, loss, actual, expected)
        (wrong,) = later.parts.total(Styles.by_leaf, later.tree.levels[-1], actual - expected)
        return loss, actual, float(np.abs(later.tree.add_up(wrong, later.depth)).sum() / 2)


def _first_later_day(history: History, weeks: int | None) -> int:
    days = days_of(history.sales) if history.calendar else np.zeros(1, np.int64)
    starts = days[np.unique((days - days[0]) // 7, return_index=True)[1]]
    weeks = max(round(0.3 * len(starts)), 1) if weeks is None else weeks
    if not 0 < weeks < len(starts):
        raise InputError(
            f"A backtest needs earlier weeks to fit and later weeks to score. The sales have "
            f"{counted(len(starts), 'week')}, so {weeks} cannot be held out"
        )
    return first_of_latest(starts, weeks)
