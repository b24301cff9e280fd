"""Whether a stock column is what its name says."""

import numpy as np
import polars as pl

from sizerun.curves.panel.lines import SIZE_BITS, Shelves
from sizerun.curves.panel.periods import Periods
from sizerun.curves.panel.survey import Census, Survey
from sizerun.data.history import History
from sizerun.data.labels import lots
from sizerun.errors import AmbiguousInputError
from sizerun.messages import column
from sizerun.runtime.arrays import Flags, Floats, Ints, elements

_SAMPLE, _FEWEST_SHELVES = 10_000, 30  # lines, and shelves


def check_stock(history: History, census: Census, moves: Ints) -> None:
    """Refuse a `history`'s plain stock column if its `census` and `stock_moves` (`moves`) show a closing figure."""
    if census.tracked_shelves and history.stock_role == "stock" and _is_closing(*moves):
        header = history.stock_header or ""
        raise AmbiguousInputError(
            f'"{header}" behaves like a closing figure, counted after the sales of its period. If it is one, say ',
            column("closing_stock", header),
            ". If it is all that was there to sell, say ",
            column("opening_stock", header),
        )


def has_only_sales(census: Census) -> bool:
    """Whether a table of sales and stock has rows only where something sold, by its `census`.

    If not, a missing row means no stock. It has if no row is without a sale, although sales are often as low
    as one, and it is not simply a row for every size and period.
    """
    return bool(not census.idle and census.singles >= 5 and census.reported != census.cells)


def _is_closing(telling: int, closing: int, opening: int, oversold: int, selling: int) -> bool:
    """A closing figure falls by its own period's sales, and an opening figure by the sales of the period before.
    Under replenishment to a fixed level, it is the opening figure that stands still.
    """
    if closing >= max(3, 0.3 * telling) and closing > 1.5 * opening:
        return True
    return oversold >= max(5, 0.3 * selling) and closing >= opening


def stock_moves(shelves: Shelves, survey: Survey, census: Census, periods: Periods) -> Ints:
    """How the stock figures of some `shelves` move between `periods`, as the counts that `_is_closing` takes.

    Those with figures, by their `survey`, are sampled by name at a rate that the whole `census` sets. So the sample
    is the same however the history is partitioned.
    """
    rate = max(_SAMPLE / max(census.tracked_lines, 1), _FEWEST_SHELVES / max(census.tracked_shelves, 1))
    counted = np.flatnonzero((survey.shelves["counted"] > 0) & (lots(shelves.keys) < rate))
    lines = shelves.lines[elements(shelves.start, counted)]
    intervals = periods.intervals[lines["period"]]
    columns = {name: lines[name] for name in ("units", "stock")}
    cells = (
        pl.DataFrame(
            columns | {"size": lines["code"] & SIZE_BITS, "first": intervals[:, 0], "stop": intervals[:, 1]},
            nan_to_null=True,
        )
        .with_columns(shelf=np.repeat(counted, np.diff(shelves.start)[counted]))
        .group_by("shelf", "size", "first", "stop")
        .agg(pl.col("units").clip(0).sum(), pl.col("stock").max())
        .filter(pl.col("stock").is_finite())
        .sort("shelf", "size", "first")
    )
    shelf, size, first, stop, units, stock = (one.to_numpy() for one in cells)
    same = (shelf[1:] == shelf[:-1]) & (size[1:] == size[:-1])
    telling = same & (first[1:] == stop[:-1]) & (units[1:] != units[:-1])

    def agreeing(supply: Floats) -> Flags:
        return np.asarray(telling & ((supply[1:] == (supply - units)[:-1]) | (supply[1:] == supply[:-1])))

    found = telling, agreeing(stock + units), agreeing(stock), units > stock, units > 0
    return np.array([one.sum() for one in found])
