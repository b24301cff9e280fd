"""A shop's sales and stock, in which each name means the same."""

from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import polars as pl

from sizerun.data.calendar import LAST_DAY, NO_DAY, Calendar
from sizerun.data.disk import RowsOnDisk, divide_styles
from sizerun.data.labels import as_labels, is_label, numbered
from sizerun.data.locations import Locations
from sizerun.data.rows import ROWS, Portion, Rows, RowsInMemory
from sizerun.errors import InputError
from sizerun.messages import Setting
from sizerun.notes import Note
from sizerun.runtime.partitions import Partitions
from sizerun.runtime.scratch import Scratch
from sizerun.sizes import Size

BLANK = "(blank)"
"""The label of a level that a row leaves empty."""

StockRecord = Literal["counts", "one count", "repeated count", "log", "receipts", "movements", "falls"]
"""What a shop's stock figures came from: dated counts; a single count, in a table of its own or repeated beside the
sales; a row for each change of the balance; receipts; signed changes; or counts whose falls stand for the sales."""


class Window(NamedTuple):
    """The first and the last day to use."""

    first: int = NO_DAY
    last: int = LAST_DAY

    def of(self, frame: pl.DataFrame) -> pl.DataFrame:
        """The rows of a `frame` whose `day` lies within it."""
        return frame if self == Window() else frame.filter(pl.col("day").is_between(*self))


@dataclass(frozen=True)
class HistoryPartition:
    """The sales and the stock of some styles, which can be sent to a worker before they are read."""

    sales: Portion
    stock: Portion | None
    lookups: list[pl.DataFrame]
    """Each has a `style` or a `store`, and a level that follows from it, for the tables that lack that level."""
    wanted: dict[str, pl.Series]
    """The only styles and stores whose stock counts, if conditions chose among the sales."""
    window: Window

    def load(self) -> tuple[pl.DataFrame, pl.DataFrame | None]:
        """The sales and the stock within the window, each with all the levels."""
        sales = self._with_levels(self.sales.load())
        if self.stock is None:
            return self.window.of(sales), None
        stock = self.stock.load()
        if self.wanted:
            stock = stock.filter(pl.col(name).is_in(labels.implode()) for name, labels in self.wanted.items())
        return self.window.of(sales), self.window.of(_with_levels_of_shelves(self._with_levels(stock), sales))

    def _with_levels(self, frame: pl.DataFrame) -> pl.DataFrame:
        for lookup in self.lookups:
            key, level = lookup.columns
            if key in frame and level not in frame:
                frame = frame.join(lookup, key, maintain_order="left")
        return frame


@dataclass(frozen=True)
class History:
    """Label columns have no nulls. `size`, and any that stands in two tables, is the same Enum in each."""

    sales: Rows
    """Labels `style` and `size`, and `units`. It may have labels `colour`, `store` and levels; Int32 `day`; numbers
    `returned`, `price` and `stock`; and Boolean `censored`."""
    stock: Rows | None
    """Dated counts in `stock`, unless those are a column of the sales. A null is unknown."""
    stock_role: str | None
    """`stock`, `opening_stock` (with any receipts) or `closing_stock`; None if there is no stock to use."""
    stock_header: str | None
    stock_record: StockRecord | None
    size_runs: pl.DataFrame | None
    """The catalog's `style` and `size`."""
    sizes: list[Size]
    """The meaning of each label of the `size` Enum."""
    attributes: pl.DataFrame
    """A row for each `style`, with the columns that might split a group, such as its gender."""
    locations: Locations | None
    levels: dict[str, str]
    """The column for each level, by the name that the user gave it."""
    calendar: Calendar | None
    notes: list[Note]
    filtered: bool
    """Whether conditions chose among the sales."""
    scratch: Scratch | None
    """Where the partitions are kept, unless all is in memory."""
    times: pl.DataFrame
    """Each `day` of the sales, as they name it: a `date`, a `month`, or a `week` and any `year`. It is empty unless the
    history was read for its stock-outs, and daily sales then stay daily."""
    window: Window = Window()

    def between(self, first: int | None, last: int | None) -> "History":
        """The history from the day `first` to the day `last`. None is no limit."""
        start = self.window.first if first is None else max(first, self.window.first)
        return replace(self, window=Window(start, self.window.last if last is None else min(last, self.window.last)))

    def days(self, rows: Rows | None = None) -> pl.DataFrame:
        """`Rows.days` of the sales, or of other `rows`, within the window."""
        return self.window.of((rows or self.sales).days())

    def labels(self, name: str) -> pl.Series:
        """The labels of the Enum column with a `name`, in the order of their codes."""
        dtype = self.sales.schema[name]
        assert isinstance(dtype, pl.Enum)
        return dtype.categories.alias(name)

    def partitions(self) -> Partitions[HistoryPartition]:
        """The history in partitions of whole styles. One in memory is a single partition."""
        tables = [rows for rows in (self.sales, self.stock) if rows]
        portions: list[list[Portion]]
        if self.scratch:
            division = divide_styles(self._styles_by_group(tables))
            portions = [rows.portions(division) for rows in tables if isinstance(rows, RowsOnDisk)]
        else:
            portions = [[rows] for rows in tables if isinstance(rows, RowsInMemory)]
        stock = portions[1] if self.stock else [None] * len(portions[0])
        shared = [name for name in ("store", "style") if self.stock and name in self.stock and name in self.sales]
        wanted = {name: self.sales.distinct(name)[name] for name in shared if self.filtered}
        lookups = [*self._store_levels(), *self._levels_that_follow(shared)]
        pairs = zip(portions[0], stock, strict=True)
        return Partitions((HistoryPartition(*pair, lookups, wanted, self.window) for pair in pairs), self.scratch)

    def _styles_by_group(self, tables: list[Rows]) -> pl.DataFrame:
        """Styles of one group go side by side, so that a partition bears on few curves."""
        styles = pl.concat(rows.distinct("style") for rows in tables).group_by("style").agg(pl.sum(ROWS))
        levels = [name for name in dict.fromkeys(self.levels.values()) if name in self.sales]
        levels = [name for name in levels if name not in ("store", "style")]
        for level in levels:
            first = self.sales.distinct("style", level).group_by("style").agg(pl.min(level))
            styles = styles.join(first, "style", "left")
        return styles.sort(*levels, "style", nulls_last=True)

    def _store_levels(self) -> list[pl.DataFrame]:
        """The levels that only the table of locations has."""
        if not self.locations or "store" not in self.sales:
            return []
        stores = self.labels("store").cast(self.sales.schema["store"]).to_frame()
        table = stores.join(self.locations.table, "store", "left", maintain_order="left")
        levels = [name for name in self.levels.values() if name not in self.sales]
        return [table.select("store", as_labels(table[level], blank=BLANK)[0]) for level in levels]

    def _levels_that_follow(self, keys: list[str]) -> list[pl.DataFrame]:
        """The levels that the stock lacks, where the sales show that one follows from the style or the store."""
        lookups = []
        for level in (name for name in self.sales.label_names if self.stock and name not in self.stock):
            pairs = (self.sales.distinct(key, level).drop(ROWS) for key in keys if level != "store")
            lookups += [one for one in pairs if one.to_series().is_unique().all()][:1]
        return lookups


def _with_levels_of_shelves(stock: pl.DataFrame, sales: pl.DataFrame) -> pl.DataFrame:
    """Give the stock the levels that only the sales of the same shelf show. Stock that has none was never sold."""
    names = [name for name, dtype in sales.schema.items() if is_label(dtype) and name != "size"]
    shared = [name for name in names if name in stock]
    for level in (name for name in names if name not in shared):
        known = sales[numbered(sales, [*shared, level])[1]].select(*shared, level)
        mixed = known.filter(known.select(shared).is_duplicated()).join(stock, shared, "semi")
        if mixed.height:
            example = mixed.sort(shared).select(shared).row(0, named=True)
            shelf = ", ".join(f"{name.lstrip('@')} {value}" for name, value in example.items())
            raise InputError(
                f"The sales of {shelf} fall under more than one {level.lstrip('@')}, and the stock has no such "
                "column. Add it to the stock, choose one value with ",
                Setting("where"),
                ", or leave it out of ",
                Setting("by"),
            )
        stock = stock.join(known, shared, maintain_order="left")
    return stock
