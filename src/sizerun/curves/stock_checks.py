"""Whether a stock column is what its name says."""

from typing import Literal

import numpy as np
import polars as pl

from sizerun.curves.lines import SIZE_BITS
from sizerun.curves.shelves import Shelves
from sizerun.curves.survey import Survey
from sizerun.errors import AmbiguousInputError
from sizerun.parallel import Floats, Ints, elements
from sizerun.tables import History

_SAMPLE = 10_000  # lines


def check_stock(history: History, shelves: Shelves, survey: Survey) -> bool:
    """Whether a stock column beside the sales is a snapshot. Raises if a plain one seems to be a closing figure."""
    if not survey.shelves["counted"].any() or (history.stock is not None and history.stock_role != "stock"):
        return False
    behaviour, header = _behaviour(shelves, survey), history.stock_header
    if behaviour == "closing" and history.stock_role == "stock":
        raise AmbiguousInputError(
            f'"{header}" behaves like a closing figure, counted after the sales of its period. If it is one, say '
            f'--column "closing_stock={header}". If it is all that was there to sell, say '
            f'--column "opening_stock={header}"'
        )
    return behaviour == "snapshot" and history.stock is None


def has_only_sales(survey: Survey, sizes: Ints) -> bool:
    """Whether a table of sales and stock has rows only where something sold. `sizes` is each shelf's number.

    If not, a missing row means no stock. It has if no row is without a sale, although sales are often as low
    as one, and it is not simply a row for every size and period.
    """
    facts = survey.shelves
    cells = (sizes * np.maximum(facts["last"] + 1 - facts["first"], 0)).sum()
    return bool(not facts["idle"].any() and facts["singles"].sum() >= 5 and facts["reported"].sum() != cells)


def _behaviour(shelves: Shelves, survey: Survey) -> Literal["opening", "closing", "snapshot"]:
    """How the stock figures move from one count to the next, on a sample of shelves.

    A closing figure falls by its own period's sales, and an opening figure by the sales of the period before.
    Under replenishment to a fixed level, it is the opening figure that stands still. A figure that never
    moves although more than it was sold is today's stock, repeated on every row.
    """
    counted = np.flatnonzero(survey.shelves["counted"])
    lengths = np.diff(shelves.start)[counted]
    every = int(lengths.sum() // _SAMPLE + 1)
    lines = shelves.lines[elements(shelves.start, counted[::every])]
    intervals = shelves.periods.intervals[lines["period"]]
    columns = {name: lines[name] for name in ("units", "stock")}
    cells = (
        pl.DataFrame(
            columns | {"size": lines["code"] & SIZE_BITS, "first": intervals[:, 0], "stop": intervals[:, 1]},
            nan_to_null=True,
        )
        .with_columns(shelf=np.repeat(counted[::every], lengths[::every]))
        .group_by("shelf", "size", "first", "stop")
        .agg(pl.col("units").clip(0).sum(), pl.col("stock").max())
        .filter(pl.col("stock").is_finite())
        .sort("shelf", "size", "first")
    )
    shelf, size, first, stop, units, stock = (column.to_numpy() for column in cells)
    same = (shelf[1:] == shelf[:-1]) & (size[1:] == size[:-1])
    if same.sum() >= 3 and (np.diff(stock)[same] == 0).all() and (units > stock).any():
        return "snapshot"
    telling = same & (first[1:] == stop[:-1]) & (units[1:] != units[:-1])

    def agreement(supply: Floats) -> int:
        return int((telling & ((supply[1:] == (supply - units)[:-1]) | (supply[1:] == supply[:-1]))).sum())

    closing = agreement(stock + units)
    if closing >= max(3, 0.3 * telling.sum()) and closing > 1.5 * agreement(stock):
        return "closing"
    oversold = (units > stock).sum()
    return "closing" if oversold >= max(5, 0.3 * (units > 0).sum()) and closing >= agreement(stock) else "opening"
