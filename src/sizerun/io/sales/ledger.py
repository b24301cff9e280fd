"""One table of sales or of stock, checked and brought into one shape."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple

import polars as pl
import polars.selectors as cs

from sizerun.data.by_style import sample_of
from sizerun.data.calendar import NO_DAY, Calendar
from sizerun.data.catalog import Catalog
from sizerun.data.disk import RowsOnDisk
from sizerun.data.finder import MATCHED
from sizerun.data.labels import labels_of
from sizerun.data.rows import ROWS, Rows, RowsInMemory
from sizerun.data.text import plain
from sizerun.errors import InputError
from sizerun.io import filters, roles
from sizerun.io.chunks import chunks_of
from sizerun.io.files import OneSource
from sizerun.io.products.completion import complete_products, leave_out_unknown_products, naming_roles
from sizerun.io.products.screening import style_attributes
from sizerun.io.products.traits import trait_column
from sizerun.io.reader import Table, open_table
from sizerun.io.sales.figures import figures_of, keep_to_sales, leave_out_all_stores
from sizerun.io.sales.stock_columns import (
    CHANGE_ROLES,
    STOCK_ROLES,
    leave_out_unmoved,
    order_within_days,
    settle_figure,
)
from sizerun.io.schema import Schema
from sizerun.messages import column, listed
from sizerun.notes import Note, merged
from sizerun.runtime.scratch import Scratch
from sizerun.settings.reading import ReadOptions

_GLIMPSE = 2_000  # rows

PRICED_SALES = Schema("sales", roles.SALES, [["units"]], "units")
SALES = replace(PRICED_SALES, roles={role: tiers for role, tiers in roles.SALES.items() if role != "price"})
STOCK = Schema("stock", roles.STOCK, [(*STOCK_ROLES[::-1], *CHANGE_ROLES)], "stock")
COUNTS_AS_SALES = replace(STOCK, name="sales", needs=[STOCK_ROLES[::-1]])
"""Counts that were given in place of sales. Their receipts stay a column of their own."""
FINGERPRINT, FILE = "fingerprint", "file"


class Signs(NamedTuple):
    """How many figures of a table of stock are below, at and above zero."""

    negative: int = 0
    zero: int = 0
    positive: int = 0

    @classmethod
    def total(cls, parts: Iterable["Signs"]) -> "Signs":
        """The sum of some `parts`."""
        return cls(*map(sum, zip(*parts, strict=True)))


@dataclass(frozen=True)
class Ledger:
    """A table of sales or of stock."""

    rows: Rows
    """As `History.sales` describes them. Receipts and movements stand in `stock`. Counts may have the columns of
    `order_within_days`. Rows of several files have the number of their `FILE`."""
    name: str
    files: list[str]
    """The name of each file."""
    roles: dict[str, str]
    headers: list[str]
    columns: dict[str, str]
    """The column of `rows` for each level, and each condition, that was found."""
    calendar: Calendar | None
    products: pl.DataFrame | None
    """The table's own SKUs or titles, as a catalog for another table that has only those."""
    attributes: pl.DataFrame
    """See `style_attributes`."""
    notes: list[Note]
    has_counts: bool
    """Whether any row has a stock figure."""
    signs: Signs
    last_day: int
    """That of the whole file, if conditions chose among its rows; otherwise `NO_DAY`."""
    times: pl.DataFrame
    """See `History.times`."""

    @cached_property
    def styles(self) -> pl.DataFrame:
        """Each `style`, and its number of `rows`."""
        return self.rows.styles()

    @cached_property
    def glimpse(self) -> pl.DataFrame:
        """All the rows of a few sizes and shelves, drawn by name: enough to rule most things out."""
        rows = self.rows.of_styles(sample_of(self.styles, _GLIMPSE))
        for name in ("store", "colour", "size"):
            if name in rows and rows.height > _GLIMPSE:
                names = rows.select(name).group_by(name).len(ROWS)
                rows = rows.join(sample_of(names, _GLIMPSE).to_frame(), name, "semi", nulls_equal=True)
        return rows

    @property
    def stock_role(self) -> str | None:
        """What its stock figures are, if it has any."""
        return next((role for role in STOCK_ROLES if role in self.roles), None)

    @property
    def figure(self) -> str:
        """The column of `rows` that the table is about."""
        return "units" if "units" in self.rows else "stock"


def read_ledger(
    source: OneSource,
    schema: Schema,
    levels: Sequence[str],
    catalog: Catalog | None,
    options: ReadOptions,
    scratch: Scratch | None,
    *,
    for_stock_outs: bool = False,
    fingerprinted: bool = False,
    stores: Collection[str] = (),
) -> Ledger:
    """Read sales or stock.

    Args:
        source: A file, a folder of Parquet, or a frame.
        schema: Which of the two it is.
        levels: Those to keep, if it or the catalog has them.
        catalog: Completes its products.
        options: How to read it.
        scratch: Where to keep the rows, unless they are to stay in memory.
        for_stock_outs: Whether a table with no sizes at all will do, and its `times` are wanted.
        fingerprinted: Whether each row gets a `FINGERPRINT` of all its cells.
        stores: Those that other tables name.
    """
    read = partial(_read, schema, levels, catalog, options, for_stock_outs, fingerprinted, stores)
    if scratch is None:
        return read(source)[1]
    chunks = chunks_of(source, schema, options) or [source]
    rows, ledgers = RowsOnDisk.of(partial(_read_chunk, read), chunks, scratch)
    return joined(ledgers, rows)


def joined(ledgers: Sequence[Ledger], rows: Rows) -> Ledger:
    """One ledger for the chunks or files of a table, from their own `ledgers`, and the `rows` of all."""
    products = [one.products for one in ledgers if one.products is not None]
    return replace(
        ledgers[0],
        rows=rows,
        name=listed(dict.fromkeys(one.name for one in ledgers), 3),
        headers=list(dict.fromkeys(header for one in ledgers for header in one.headers)),
        columns={name: own for one in ledgers for name, own in one.columns.items()},
        products=pl.concat(products).unique(maintain_order=True) if products else None,
        attributes=pl.concat((one.attributes for one in ledgers), how="diagonal"),
        notes=merged(note for one in ledgers for note in one.notes),
        has_counts=any(one.has_counts for one in ledgers),
        signs=Signs.total(one.signs for one in ledgers),
        last_day=max(one.last_day for one in ledgers),
        times=_joined_times([one.times for one in ledgers]),
    )


def _read_chunk(
    read: Callable[[OneSource], tuple[pl.DataFrame, Ledger]], chunk: OneSource
) -> tuple[pl.DataFrame, Ledger]:
    frame, ledger = read(chunk)
    counts = cs.by_name("units", "returned", "stock", "receipts", require_all=False)
    return frame.cast({counts: pl.Float32}), replace(ledger, rows=RowsInMemory(pl.DataFrame()))


def _read(
    schema: Schema,
    levels: Sequence[str],
    catalog: Catalog | None,
    options: ReadOptions,
    for_stock_outs: bool,
    fingerprinted: bool,
    stores: Collection[str],
    source: OneSource,
) -> tuple[pl.DataFrame, Ledger]:
    table = open_table(source, schema, options, stores=stores)
    selling, receipts_apart = "units" in schema.roles, schema == COUNTS_AS_SALES
    measure = "units" if selling else settle_figure(table)
    time = _drop_spare_roles(table, keeps_receipts=receipts_apart or measure == "receipts")
    table.units = table.counts(measure)
    if table.sheet.height is not None:  # a dash under a size that the style does not come in
        table.leave_out(table.units.is_null().to_numpy())
    leave_out_all_stores(table, table.units)
    if selling:
        table.units = keep_to_sales(table, table.units)
    if measure not in STOCK_ROLES:
        table.leave_out(filters.cancelled_rows(table.frame, table.roles), "cancelled")
    if measure in CHANGE_ROLES:
        leave_out_unmoved(table, measure, table.units)
    signs = Signs() if selling else _signs(table.counting(table.units.to_frame()).to_series())
    before_conditions = table.kept.copy() if table.options.where else None

    found = {name: place for name in levels if (place := table.locate(name))}
    own = {role: table.roles[role] for role in (*naming_roles(table), "store") if role in table}
    labels = table.labels_under(own | dict(found.values()))
    frame, products = complete_products(labels, table, catalog, needs_sizes=not for_stock_outs)
    columns = {name: one for name, one in (catalog.columns if catalog else {}).items() if one in frame}
    columns |= {name: one for name, (one, _) in found.items()}
    columns |= {name: plain(name) for name in levels if plain(name) in ("style", "colour") and plain(name) in frame}
    for condition in map(filters.Condition.parse, table.options.where):
        if (tested := _tested_column(condition.column, frame, table, columns, selling)) is not None:
            columns.setdefault(condition.column, tested.name)
            table.leave_out(~condition.holds(tested, table.options.date_order), f"not {condition}")
    leave_out_unknown_products(frame, table, catalogued=bool(catalog and catalog.roles))

    frame = frame.with_columns(figures_of(table, measure, table.units, receipts_apart))
    if "price" in table:
        frame = frame.with_columns(_prices(table))
    calendar, last_day, times = None, NO_DAY, pl.DataFrame()
    if time:
        days, calendar = table.days(time, last=measure == "closing_stock")
        table.refuse(days.is_null(), time, f"not a {time}")
        frame = frame.with_columns(day=days)
        if for_stock_outs:
            times = _times(table, time, days, calendar)
        if before_conditions is not None:
            last_day = int(days.filter(before_conditions).drop_nulls().to_numpy().max(initial=NO_DAY))
        if measure in STOCK_ROLES:
            frame = frame.with_columns(order_within_days(table, time))
    if fingerprinted:
        frame = frame.with_columns(_fingerprints(table.frame))
    files = [table.name]
    if (origins := table.sheet.origins) is not None and isinstance(origins["file"].dtype, pl.Enum):
        files = labels_of(origins["file"])
    if len(files) > 1 and not table.sheet.are_apart:
        frame = frame.with_columns(table.sheet.traced()["file"].to_physical().cast(pl.UInt32).alias(FILE))
    unused = [one for one in table.other_headers if selling and one not in dict(found.values()).values()]
    attributes = style_attributes(table.frame.select(unused), frame["style"])
    frame = table.counting(frame.drop("sku", "title", "variant", MATCHED, strict=False))
    has_counts = "stock" in frame and frame["stock"].count() > 0
    about = (
        table.name,
        files,
        table.roles,
        [*table.frame.columns, *table.sheet.stacked],
        columns,
        calendar,
        products,
        attributes,
        table.notes,
    )
    return frame, Ledger(RowsInMemory(frame), *about, has_counts, signs, last_day, times)


def _times(table: Table, role: str, days: pl.Series, calendar: Calendar) -> pl.DataFrame:
    if role == "date" and "week" not in plain(table.roles[role]) and calendar == "dates":
        return days.alias("day").to_frame().drop_nulls().unique().with_columns(date=pl.col("day").cast(pl.Date))
    names = {"year": "year", role: "month" if role == "month" else "week"}
    cells = table.frame.select(**{name: table.roles[own] for own, name in names.items() if own in table})
    times = table.counting(cells.with_columns(day=days)).unique("day", keep="first")
    return times.cast({cs.categorical() | cs.enum(): pl.String})


def _joined_times(times: list[pl.DataFrame]) -> pl.DataFrame:
    """Files that name their periods in different columns have no one way to name them."""
    if any(one.columns != times[0].columns or not one.width for one in times):
        return pl.DataFrame()
    alike = all(one.schema == times[0].schema for one in times)
    return pl.concat(one if alike else one.cast({~cs.by_name("day"): pl.String}) for one in times).unique(
        "day", keep="first"
    )


def _signs(figures: pl.Series) -> Signs:
    return Signs(*(int(rows.sum()) for rows in (figures < 0, figures == 0, figures > 0)))


def _fingerprints(cells: pl.DataFrame) -> pl.Series:
    """Labels are hashed as text, since each chunk has codes of its own."""
    return cells.cast({cs.categorical() | cs.enum(): pl.String}).hash_rows().alias(FINGERPRINT)


def _drop_spare_roles(table: Table, *, keeps_receipts: bool) -> str | None:
    """Keep one role for the stock and one for the time: the user's choice, or else the best. Returns the latter."""

    def best(choices: Sequence[str]) -> str | None:
        return min((role for role in choices if role in table), key=lambda role: not table.chose(role), default=None)

    stock, time = best(STOCK_ROLES), best(roles.TIME_ROLES)
    spare = {*STOCK_ROLES, *roles.TIME_ROLES} - {stock, time}
    if time == "date":
        spare.add("year")
    if stock != "opening_stock" and not keeps_receipts:
        spare.add("receipts")
    if plain(table.roles.get("units", "")).startswith("net"):  # the returns are off already
        spare.add("returned")
    table.roles = {role: header for role, header in table.roles.items() if role not in spare}
    return time


def _tested_column(
    name: str, frame: pl.DataFrame, table: Table, columns: dict[str, str], selling: bool
) -> pl.Series | None:
    """The column that a condition is about. The stock obeys only conditions on the product and the store."""
    place = table.locate(name)
    own = place[0] if place else columns.get(name, plain(name))
    if own in frame:
        return frame[own]
    figures = [
        header for role, header in table.roles.items() if role in (*STOCK_ROLES, *CHANGE_ROLES, *roles.TIME_ROLES)
    ]
    return table.frame[place[1]] if place and (selling or place[1] not in figures) else None


def _prices(table: Table) -> pl.Series:
    header = table.roles["price"]
    prices = trait_column(table.frame[header], "price", table.options.decimal, lossless=False)
    if not prices.dtype.is_numeric():
        raise InputError(f'{table.name}: "{header}" holds no prices. See ', column("price"))
    return prices
