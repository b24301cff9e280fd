"""One table of sales or of stock, checked and brought into one shape."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import polars as pl
import polars.selectors as cs

from sizerun.data.calendar import Calendar
from sizerun.data.catalog import Catalog
from sizerun.data.disk import RowsOnDisk
from sizerun.data.finder import MATCHED
from sizerun.data.rows import Rows, RowsInMemory
from sizerun.data.text import plain
from sizerun.errors import InputError
from sizerun.io import filters, roles
from sizerun.io.cells.numbers import parse_flags
from sizerun.io.chunks import chunks_of
from sizerun.io.files import Source
from sizerun.io.formats import shopify
from sizerun.io.products.completion import complete_products, leave_out_unknown_products, naming_roles
from sizerun.io.products.screening import style_attributes
from sizerun.io.products.traits import trait_column
from sizerun.io.reader import Schema, Table, open_table
from sizerun.messages import column
from sizerun.notes import Note, merged
from sizerun.runtime.scratch import Scratch
from sizerun.settings.reading import ReadOptions

STOCK_ROLES = ("closing_stock", "opening_stock", "stock")
"""In order of preference: a closing figure shows a sell-out even where receipts are not known."""
MOST_UNITS = 1e9

PRICED_SALES = Schema("sales", roles.SALES, [["units"]], "units", [shopify.fill_orders])
SALES = replace(PRICED_SALES, roles={role: tiers for role, tiers in roles.SALES.items() if role != "price"})
STOCK = Schema("stock", roles.STOCK, [STOCK_ROLES[::-1]], "stock")


@dataclass(frozen=True)
class Ledger:
    """A table of sales or of stock."""

    rows: Rows
    """As `History.sales` describes them."""
    name: str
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

    @property
    def stock_role(self) -> str | None:
        """What its stock figures are, if it has any."""
        return next((role for role in STOCK_ROLES if role in self.roles), None)


def read_ledger(
    source: Source,
    schema: Schema,
    levels: Sequence[str],
    catalog: Catalog | None,
    options: ReadOptions,
    scratch: Scratch | None,
) -> Ledger:
    """Read sales or stock.

    Args:
        source: A file, a folder of Parquet, or a frame.
        schema: Which of the two it is.
        levels: Those to keep, if it or the catalog has them.
        catalog: Completes its products.
        options: How to read it.
        scratch: Where to keep the rows, unless they are to stay in memory.
    """
    read = partial(_read, schema, levels, catalog, options)
    if scratch is None:
        return read(source)[1]
    chunks = chunks_of(source, schema, options) or [source]
    rows, ledgers = RowsOnDisk.of(partial(_read_chunk, read), chunks, scratch)
    products = [one.products for one in ledgers if one.products is not None]
    return replace(
        ledgers[0],
        rows=rows,
        columns={name: own for one in ledgers for name, own in one.columns.items()},
        products=pl.concat(products).unique(maintain_order=True) if products else None,
        attributes=pl.concat((one.attributes for one in ledgers), how="diagonal"),
        notes=merged(note for one in ledgers for note in one.notes),
        has_counts=any(one.has_counts for one in ledgers),
    )


def _read_chunk(read: Callable[[Source], tuple[pl.DataFrame, Ledger]], chunk: Source) -> tuple[pl.DataFrame, Ledger]:
    frame, ledger = read(chunk)
    counts = cs.by_name("units", "returned", "stock", require_all=False)
    return frame.cast({counts: pl.Float32}), replace(ledger, rows=RowsInMemory(pl.DataFrame()))


def _read(
    schema: Schema, levels: Sequence[str], catalog: Catalog | None, options: ReadOptions, source: Source
) -> tuple[pl.DataFrame, Ledger]:
    table = open_table(source, schema, options)
    time = _drop_spare_roles(table)
    selling = schema.name == "sales"
    measure = "units" if selling else next(role for role in STOCK_ROLES if role in table)
    table.units = table.counts(measure)
    if table.sheet.height is not None:  # a dash under a size that the style does not come in
        table.leave_out(table.units.is_null().to_numpy())
    if selling:
        table.leave_out(filters.cancelled_rows(table.frame, table.roles), "cancelled")

    found = {name: place for name in levels if (place := table.locate(name))}
    own = {role: table.roles[role] for role in (*naming_roles(table), "store") if role in table}
    frame, products = complete_products(table.labels_under(own | dict(found.values())), table, catalog)
    columns = {name: one for name, one in (catalog.columns if catalog else {}).items() if one in frame}
    columns |= {name: one for name, (one, _) in found.items()}
    columns |= {name: plain(name) for name in levels if plain(name) in ("style", "colour") and plain(name) in frame}
    for condition in map(filters.Condition.parse, options.where):
        if (tested := _tested_column(condition.column, frame, table, columns, selling)) is not None:
            columns.setdefault(condition.column, tested.name)
            table.leave_out(~condition.holds(tested, table.options.date_order), f"not {condition}")
    leave_out_unknown_products(frame, table, catalogued=bool(catalog and catalog.roles))

    frame = frame.with_columns(_counts(table, measure, table.units))
    if "price" in table:
        frame = frame.with_columns(_prices(table))
    calendar = None
    if time:
        days, calendar = table.days(time, last=measure == "closing_stock")
        table.refuse(days.is_null(), time, f"not a {time}")
        frame = frame.with_columns(day=days)
    unused = [one for one in table.other_headers if selling and one not in dict(found.values()).values()]
    attributes = style_attributes(table.frame.select(unused), frame["style"])
    frame = table.counting(frame.drop("sku", "title", "variant", MATCHED, strict=False))
    has_counts = "stock" in frame and frame["stock"].count() > 0
    about = table.name, table.roles, table.frame.columns, columns, calendar, products, attributes, table.notes
    return frame, Ledger(RowsInMemory(frame), *about, has_counts)


def _drop_spare_roles(table: Table) -> str | None:
    """Keep one role for the stock and one for the time: the user's choice, or else the best. Returns the latter."""

    def best(choices: Sequence[str]) -> str | None:
        return min((role for role in choices if role in table), key=lambda role: not table.chose(role), default=None)

    stock, time = best(STOCK_ROLES), best(roles.TIME_ROLES)
    spare = {*STOCK_ROLES, *roles.TIME_ROLES} - {stock, time}
    if time == "date":
        spare.add("year")
    if stock != "opening_stock":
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
    figures = [header for role, header in table.roles.items() if role in (*STOCK_ROLES, *roles.TIME_ROLES)]
    return table.frame[place[1]] if place and (selling or place[1] not in figures) else None


def _prices(table: Table) -> pl.Series:
    header = table.roles["price"]
    prices = trait_column(table.frame[header], "price", table.options.decimal, lossless=False)
    if not prices.dtype.is_numeric():
        raise InputError(f'{table.name}: "{header}" holds no prices. See ', column("price"))
    return prices


def _counts(table: Table, measure: str, figures: pl.Series) -> list[pl.Series]:
    """The `stock`, `censored`, `units` and `returned` columns. The `figures` of one `measure` are read already."""
    present = [role for role in ("units", *STOCK_ROLES, "receipts") if role in table]
    counts = {role: figures if role == measure else table.counts(role) for role in present}
    for role, count in counts.items():
        if float(count.max() or 0) > MOST_UNITS:  # type: ignore[arg-type]
            table.refuse(count.is_infinite(), role, "not a number")
            table.refuse(count > MOST_UNITS, role, "too large for a count of garments")
    result = []
    if stock := next((role for role in STOCK_ROLES if role in counts), None):
        level = counts[stock]
        if "receipts" in counts:
            level = (level.cast(pl.Float32) + counts["receipts"].fill_null(0)).fill_null(counts["receipts"])
        result.append(level.alias("stock"))
    if "censored" in table:
        result.append(parse_flags(table.frame[table.roles["censored"]]).alias("censored"))
    if "units" in counts:
        result.append(units := _units(table, counts["units"], result))
        if "returned" in table:
            result.append(_returned(table, units))
    return result


def _units(table: Table, units: pl.Series, excuses: list[pl.Series]) -> pl.Series:
    """A stock figure or a mark of censoring excuses a blank. A line that is called a return is negative."""
    if units.has_nulls():
        blank = units.is_null()
        for excuse in excuses:
            blank &= ~excuse if excuse.name == "censored" else excuse.is_null()
        table.refuse(blank, "units", "not a number")
        units = units.fill_null(0)
    if (refunds := filters.refund_rows(table.frame)).any():
        units = units.cast(pl.Float32)
        units = (-units.abs()).zip_with(pl.Series(refunds), units)
    return units.alias("units")


def _returned(table: Table, units: pl.Series) -> pl.Series:
    """A number of units, or a yes for all of the row's."""
    counts = table.counts("returned").cast(pl.Float32).abs().fill_null(0)
    whole_line = units.cast(pl.Float32).clip(0) * parse_flags(table.frame[table.roles["returned"]])
    return whole_line.zip_with(counts.is_infinite(), counts).cast(pl.Float32).alias("returned")
