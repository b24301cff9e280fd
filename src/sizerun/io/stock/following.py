"""Whether the falls in some stock follow some sales."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from sizerun.io.stock.series import product_and_place
from sizerun.runtime.arrays import Flags, Floats, Ints

_FEWEST_CELLS = 4
_LEAST_AGREEMENT = 0.45  # unrelated sales of the same rate agree with the falls in about a fifth of the cells
_FEWEST_BY_CHANCE, _RARELY = 6, 0.1
_LATE = 0.1  # of a week's sales may leave the stock in the next


class Falls(NamedTuple):
    """How stock fell and what sold, in spans of a week or more. Each frame has labels, the `span` and `units`."""

    stock: pl.DataFrame
    """A rise is negative."""
    sales: pl.DataFrame

    @classmethod
    def of_counts(cls, counts: pl.DataFrame, sales: pl.DataFrame, weeks: Ints) -> "Falls":
        """From closing `counts` and net `sales`. A span ends on the fullest count in each of the `weeks`."""
        days = counts.group_by("day").len().sort("len", "day")
        days = days.with_columns(week=np.searchsorted(weeks, days["day"].to_numpy(), "right"))
        ends = days.unique("week", keep="last")["day"].sort()
        levels = _in_spans(counts.filter(pl.col("day").is_in(ends.implode())), ends.to_numpy())
        changes = pl.concat([levels.with_columns(-pl.col("stock")), levels.with_columns(pl.col("span") + 1)])
        return cls._within(changes, _in_spans(sales, ends.to_numpy()), 1, len(ends) - 1)

    @classmethod
    def of_movements(cls, movements: pl.DataFrame, sales: pl.DataFrame, weeks: Ints) -> "Falls":
        """From signed `movements` and net `sales`, in the `weeks` that start on some days."""
        changes = _in_spans(movements, weeks - 1).with_columns(-pl.col("stock"))
        spans = changes["span"].to_numpy()
        return cls._within(changes, _in_spans(sales, weeks - 1), spans.min(initial=len(weeks)), spans.max(initial=0))

    @classmethod
    def _within(cls, changes: pl.DataFrame, sales: pl.DataFrame, first: int, last: int) -> "Falls":
        """The spans that both tables cover, and the styles that the stock has."""
        spans = sales["span"].to_numpy()
        covered = pl.col("span").is_between(max(first, spans.min(initial=last)), min(last, spans.max(initial=0)))
        stock = changes.filter(covered).rename({"stock": "units"}).with_columns(pl.col("units").fill_null(0))
        return cls(stock, sales.filter(covered).join(stock, "style", "semi"))

    def by(self, name: str, of_stock: Sequence[str], of_sales: Sequence[str]) -> tuple[Floats, Floats]:
        """The falls and the sales, each as (labels, series, spans), apart by the column with a `name`.

        They are for the labels `of_stock` and `of_sales`. Sales without that column have one row.
        """
        keys = [key for key in product_and_place(*self) if key != name]
        # A size that one side lacks may be spelt in another way, and says nothing of locations.
        product = [key for key in keys if key in ("style", "size")]
        shared = self.stock.join(self.sales, product, "semi"), self.sales.join(self.stock, product, "semi")
        own = [
            rows.select(*keys, "span", "units", at=_place(pl.col(name), labels) if name in rows else 0).drop_nulls("at")
            for rows, labels in zip(shared, (of_stock, of_sales), strict=True)
        ]
        both = pl.concat(one.select(*keys, "span") for one in own)
        series, spans = both.select(keys).unique().with_row_index("series"), np.unique(both["span"].to_numpy())
        falls, sales = (np.zeros((max(len(one), 1), series.height, len(spans))) for one in (of_stock, of_sales))
        for table, rows in zip((falls, sales), (one.join(series, keys) for one in own), strict=True):
            at, row, span, units = (rows[column].to_numpy() for column in ("at", "series", "span", "units"))
            np.add.at(table, (at, row, np.searchsorted(spans, span)), units)
        return falls, sales


def _place(column: pl.Expr, labels: Sequence[str]) -> pl.Expr:
    return column.cast(pl.String).replace_strict(labels, range(len(labels)), default=None, return_dtype=pl.Int32)


def _in_spans(frame: pl.DataFrame, ends: Ints) -> pl.DataFrame:
    return frame.with_columns(span=np.searchsorted(ends, frame["day"].to_numpy()))


def follows(falls: Floats, sales: Floats) -> bool | None:
    """Whether some `falls` (locations, series, spans) together match some `sales`; None if too few cells can tell.

    A cell in which the stock rose cannot.
    """
    fall = falls.sum(axis=0)
    telling = (falls >= 0).all(axis=0) & ((fall > 0) | (sales > 0))
    if (cells := telling.sum()) < _FEWEST_CELLS:
        return None
    agreeing = np.abs(fall - sales)[telling] <= _LATE * sales[telling]
    return bool(agreeing.mean() - 1 / np.sqrt(cells) >= _LEAST_AGREEMENT)


def bounded_by(fall: Floats, sales: Floats) -> bool | None:
    """Whether a `fall` (series, spans) is bounded by some `sales`; None if too few cells can tell.

    Deliveries hide falls, so that they do not match the sales. Yet stock hardly ever falls by more than its own sales,
    whereas it exceeds those of the span before or after as often as it does any unrelated ones.
    """
    inner, most = fall[:, 1:-1], (1 + _LATE) * np.maximum(sales, 0)
    by_chance = min((inner > most[:, :-2]).sum(), (inner > most[:, 2:]).sum())
    return bool((inner > most[:, 1:-1]).sum() <= _RARELY * by_chance) if by_chance >= _FEWEST_BY_CHANCE else None


def nearest_sum(parts: Floats, target: Floats, *, from_all: bool = False) -> Flags:
    """Which of some `parts` add up most nearly to a `target` of the shape of each. Rises count as nothing.

    The search takes one in or out at a time, starting from none or `from_all`.
    """
    parts, target = np.maximum(parts, 0).reshape(len(parts), target.size), target.ravel()
    chosen = np.asarray(parts.any(axis=1) & from_all)
    while True:
        short = np.maximum(target, 0) - parts[chosen].sum(axis=0)
        errors = np.abs(short + np.where(chosen, 1, -1)[:, None] * parts).sum(axis=1)
        if not len(errors) or errors.min() >= np.abs(short).sum() - 1e-6:
            return chosen
        chosen[errors.argmin()] ^= True
