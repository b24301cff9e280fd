"""One table of sales or of stock, checked and brought into one shape."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import polars as pl

from sizerun.errors import InputError
from sizerun.parallel import Flags, each
from sizerun.sizes import is_blank
from sizerun.tables import filters, headers, shopify, wide
from sizerun.tables.catalog import Catalog
from sizerun.tables.dates import Calendar, parse_days
from sizerun.tables.files import Sheet, Source, read_sheet
from sizerun.tables.keys import cleaned, distinct
from sizerun.tables.notes import Note, counted, listed
from sizerun.tables.numbers import parse_counts, parse_flags
from sizerun.tables.options import ReadOptions
from sizerun.tables.products import MATCHED, NAMES, identify

STOCK_ROLES = ("closing_stock", "opening_stock", "stock")
"""In order of preference: a closing figure shows a sell-out even where receipts are not known."""
MOST_UNITS = 1e9
ALL_STYLES = "(all styles)"

_TIME_ROLES = ("date", "week", "month")


@dataclass(frozen=True)
class Ledger:
    frame: pl.DataFrame
    """Labels `style` and `size`. Where the table has them: labels `colour`, `store` and levels; Int32 `day`;
    numbers `units` and `stock` (an opening figure includes the receipts); Boolean `censored`."""
    name: str
    roles: dict[str, str]
    headers: list[str]
    columns: dict[str, str]
    """The column of `frame` for each level, and each condition, that was found."""
    calendar: Calendar | None
    products: pl.DataFrame | None
    """The table's own SKUs or titles, as a catalog for another table that has only those."""
    notes: list[Note]

    @property
    def stock_role(self) -> str | None:
        return next((role for role in STOCK_ROLES if role in self.roles), None)


@dataclass
class _Rows:
    """The rows that still count, and an account of those that were left out."""

    sheet: Sheet
    figures: pl.Series
    noun: str
    kept: Flags
    notes: list[Note] = field(default_factory=list)

    def tell(self, rows: Flags, what: str, *, warning: bool = False) -> None:
        if rows.any() and (rows := rows & self.kept).any():
            figures = self.figures.filter(rows)
            units = counted(float(figures.filter(figures.is_finite()).abs().cast(pl.Float64).sum()), self.noun)
            self.notes.append(Note(f"{self.sheet.name}: {counted(int(rows.sum()), 'row')} ({units}) {what}.", warning))

    def leave_out(self, rows: Flags, why: str = "", *, warning: bool = False) -> None:
        if rows.any():
            if why:
                self.tell(rows, f"left out: {why}", warning=warning)
            self.kept &= ~rows

    def refuse(self, rows: pl.Series, header: str, problem: str) -> None:
        if rows.any() and (bad := rows.fill_null(False).to_numpy() & self.kept).any():
            at = int(np.argmax(bad))
            cell = self.sheet.frame[header][at]
            shown = "blank" if cell is None or not str(cell).strip() else f'"{str(cell)[:60]}"'
            more = f" (and so in {counted(int(bad.sum()) - 1, 'more row')})" if bad.sum() > 1 else ""
            raise InputError(f"{self.sheet.where(at)}: {header} is {shown}, {problem}{more}")


def read_ledger(
    source: Source, what: str, levels: Sequence[str], catalog: Catalog | None, options: ReadOptions
) -> Ledger:
    """Read the `sales` or the `stock`, with those of the `levels` that it or the catalog has."""
    sheet, roles, notes = _open(source, what, options)
    measure = "units" if what == "sales" else next(role for role in STOCK_ROLES if role in roles)
    conditions = [filters.Condition.parse(text) for text in options.where]
    found = {name: place for name in levels if (place := headers.locate(name, roles, sheet.frame.columns))}
    sources = {role: roles[role] for role in (*NAMES, "store") if role in roles} | dict(found.values())
    if {"style", "size"} <= roles.keys() and not sources.keys() & {"sku"}:
        sources = {name: header for name, header in sources.items() if name not in ("title", "variant")}
    labelled = each(lambda header: cleaned(sheet.frame[header]), sources.values())
    frame = pl.DataFrame(dict(zip(sources, labelled, strict=True)))
    figures = parse_counts(sheet, roles[measure], options.decimal)
    rows = _Rows(sheet, figures, "unit", np.ones(frame.height, np.bool_), notes)
    _leave_out_furniture(rows, frame, roles, measure)
    if what == "sales":
        rows.leave_out(filters.cancelled_rows(sheet.frame, roles), "cancelled")

    frame, products = _complete_products(frame, catalog, rows, roles, options)
    columns = {name: column for name, column in (catalog.columns if catalog else {}).items() if column in frame}
    columns |= {name: column for name, (column, _) in found.items()}
    columns |= {
        name: role for name in levels if (role := headers.plain(name)) in frame.columns and role in ("style", "colour")
    }
    for condition in conditions:
        if (column := _tested_column(condition.column, frame, sheet, roles, columns, what)) is not None:
            columns.setdefault(condition.column, column.name)
            rows.leave_out(~condition.holds(column, options.date_order), f"not {condition}")
    _leave_out_unknown_products(rows, frame, catalog)

    frame = frame.with_columns(_counts(rows, roles, measure, options))
    calendar = None
    if time := _time_role(roles, options):
        days, calendar = parse_days(sheet, time, roles, options.date_order, last=measure == "closing_stock")
        rows.refuse(days.is_null(), roles[time], f"not a {time}")
        frame = frame.with_columns(day=days)
    frame = frame.drop("sku", "title", "variant", MATCHED, strict=False)
    if not rows.kept.all():
        frame = frame.filter(rows.kept)
    if frame.is_empty() and what == "sales":
        raise InputError(" ".join([f"{sheet.name}: no rows are left.", *map(str, rows.notes)]))
    return Ledger(frame, sheet.name, roles, sheet.frame.columns, columns, calendar, products, rows.notes)


def _open(source: Source, what: str, options: ReadOptions) -> tuple[Sheet, dict[str, str], list[Note]]:
    """The table with one figure in each row, and the roles of its columns."""
    known, measures = (headers.SALES, ("units",)) if what == "sales" else (headers.STOCK, STOCK_ROLES[::-1])
    sheet = shopify.fill_orders(read_sheet(source, what, headers.spellings(known, options), options))
    roles = headers.assign_roles(sheet.frame, known, options, sheet.name)
    notes = []
    if stacked := wide.stack(sheet, roles, measures[0]):
        sheet, across = stacked
        notes.append(Note(f"{sheet.name}: read as a column for each {across}."))
        totals = [
            roles[role] for role in ("units", *STOCK_ROLES, "receipts") if roles.get(role, measures[0]) != measures[0]
        ]
        roles = headers.assign_roles(sheet.frame.drop(totals, strict=False), known, options, sheet.name)
    if not roles.keys() & set(measures):
        raise InputError(
            f"{sheet.name}: no column is the {measures[0]}. Name it with --column {measures[0]}=HEADER. "
            f"The headers are {listed(sheet.frame.columns, 20)}"
        )
    chosen = headers.chosen_headers(options)
    stock = sorted((role for role in STOCK_ROLES if role in roles), key=lambda role: role not in chosen)
    unused = {*stock[1:], *_TIME_ROLES} - {_time_role(roles, options)}
    unused |= {"year"} if "date" in roles.keys() - unused else set()
    unused |= {"receipts"} if stock[:1] != ["opening_stock"] else set()
    roles = {role: header for role, header in roles.items() if role not in unused}
    return sheet, roles, [headers.describe(sheet.name, roles), *notes]


def _time_role(roles: dict[str, str], options: ReadOptions) -> str | None:
    chosen = headers.chosen_headers(options)
    return min((role for role in _TIME_ROLES if role in roles), key=lambda role: role not in chosen, default=None)


def _leave_out_furniture(rows: _Rows, labels: pl.DataFrame, roles: dict[str, str], measure: str) -> None:
    """Empty rows, repeated headers and totals."""
    frame, figure = rows.sheet.frame, roles[measure]
    if rows.figures.has_nulls():
        stacked = rows.sheet.height is not None
        unnamed = labels.select(pl.all_horizontal(pl.all().is_null())).to_series() if labels.width else True
        rows.leave_out((rows.figures.is_null() & (stacked or unnamed)).to_numpy())
    if frame[figure].dtype == pl.String:
        rows.leave_out((frame[figure] == figure).fill_null(False).to_numpy())
    first = next((header for header in frame.columns[:2] if not header.startswith("(column")), frame.columns[0])
    others = {first, *(roles[role] for role in _TIME_ROLES if role in roles)}
    others -= {roles.get(role) for role in labels.columns}
    texts = [frame[header].alias(f"text {at}") for at, header in enumerate(others) if frame[header].dtype == pl.String]
    if labels.width:
        rows.leave_out(filters.totals_rows(labels.with_columns(texts)), "totals")


def _complete_products(
    frame: pl.DataFrame, catalog: Catalog | None, rows: _Rows, roles: dict[str, str], options: ReadOptions
) -> tuple[pl.DataFrame, pl.DataFrame | None]:
    """The rows with their style, colour, size and catalog levels, and the distinct products."""
    names = [name for name in NAMES if name in frame.columns]
    if {"style", "size"} <= set(names) and "sku" not in names and not catalog and not options.size_pattern:
        return frame, None
    products = pl.DataFrame()
    if names:
        ids, products = distinct(frame, names)
        products, carriers = identify(products, catalog.products if catalog else None, options.size_pattern)
        rows.notes += [
            Note(f'{rows.sheet.name}: sizes were cut out of "{roles[role]}".') for role in carriers if role in roles
        ]
    if not names or not products["size"].count():
        raise InputError(
            f"{rows.sheet.name}: found no sizes. Name their column with --column size=HEADER, cut them out of a "
            f"SKU with --size-pattern, or give a --catalog. The headers are {listed(rows.sheet.frame.columns, 20)}"
        )
    if not products["style"].count():
        products = products.with_columns(style=pl.lit(ALL_STYLES))
        rows.notes.append(Note(f"{rows.sheet.name} has no styles, so all its rows are read as one style.", True))
    added = [name for name in products.columns if name not in ("sku", "title", "variant", MATCHED)]
    added = [name for name in added if (products[name].count() if name in NAMES else name not in frame.columns)]
    spread = (products[name].cast(pl.Categorical(pl.Categories.random())).gather(ids) for name in added)
    frame = frame.with_columns(cleaned(column) for column in spread)
    if MATCHED in products.columns:
        frame = frame.with_columns(products[MATCHED].gather(ids))
    return frame, products.select(NAMES) if {"sku", "title"} & set(names) else None


def _tested_column(
    name: str, frame: pl.DataFrame, sheet: Sheet, roles: dict[str, str], columns: dict[str, str], what: str
) -> pl.Series | None:
    """The column that a condition is about. The stock obeys only conditions on the product and the store."""
    place = headers.locate(name, roles, sheet.frame.columns)
    own = place[0] if place else columns.get(name, headers.plain(name))
    if own in frame.columns:
        return frame[own]
    figures = [header for role, header in roles.items() if role in (*STOCK_ROLES, *_TIME_ROLES)]
    return sheet.frame[place[1]] if place and (what == "sales" or place[1] not in figures) else None


def _leave_out_unknown_products(rows: _Rows, frame: pl.DataFrame, catalog: Catalog | None) -> None:
    def examples(where: Flags) -> str:
        names = [frame[name].cast(pl.String) for name in ("sku", "title", "style") if name in frame.columns]
        found = pl.select(pl.coalesce(names)).to_series().filter(where & rows.kept).drop_nulls().unique().sort()
        return f" ({listed(found, 3)})" if len(found) else ""

    if catalog and catalog.headers and (unmatched := ~frame[MATCHED].to_numpy()).any():
        rows.tell(unmatched, f"match nothing in the catalog{examples(unmatched)}", warning=True)
    if (unsized := filters.matching(frame["size"], is_blank)).any():
        rows.leave_out(unsized, f"no size{examples(unsized)}")
    if frame["style"].has_nulls():
        rows.leave_out(frame["style"].is_null().to_numpy(), "no style", warning=True)


def _counts(rows: _Rows, roles: dict[str, str], measure: str, options: ReadOptions) -> list[pl.Series]:
    """The `units`, `stock` and `censored` columns."""
    sheet = rows.sheet
    parse = partial(parse_counts, sheet, decimal=options.decimal)
    counts = {
        role: rows.figures if role == measure else parse(roles[role])
        for role in ("units", *STOCK_ROLES, "receipts")
        if role in roles
    }
    for role, column in counts.items():
        if float(column.max() or 0) > MOST_UNITS:  # type: ignore[arg-type]
            rows.refuse(column.is_infinite(), roles[role], "not a number")
            rows.refuse(column > MOST_UNITS, roles[role], "too large for a count of garments")
    result = []
    if stock := next((role for role in STOCK_ROLES if role in counts), None):
        level = counts[stock]
        if "receipts" in counts:
            level = (level.cast(pl.Float32) + counts["receipts"].fill_null(0)).fill_null(counts["receipts"])
        result.append(level.alias("stock"))
    if "censored" in roles:
        result.append(parse_flags(sheet.frame[roles["censored"]]).alias("censored"))
    if "units" in counts:
        units = counts["units"]
        if units.has_nulls():
            blank = units.is_null()
            for excuse in result:
                blank &= ~excuse if excuse.name == "censored" else excuse.is_null()
            rows.refuse(blank, roles["units"], "not a number")
            units = units.fill_null(0)
        if (refunds := filters.refund_rows(sheet.frame)).any():
            units = units.cast(pl.Float32)
            units = (-units.abs()).zip_with(pl.Series(refunds), units)
        result.append(units.alias("units"))
    return result
