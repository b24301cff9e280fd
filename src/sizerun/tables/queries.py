"""Requests for advice. Each row is read as it would be on its own."""

from collections.abc import Sequence

import polars as pl

from sizerun.tables.catalog import Catalog
from sizerun.tables.files import Sheet, Source
from sizerun.tables.finder import listing
from sizerun.tables.headers import chosen_headers, describe, require
from sizerun.tables.keys import label_type, tidy, translated
from sizerun.tables.lines import (
    Orders,
    customer_key,
    empty_rows,
    identifiers,
    open_lines,
    read_dates,
    refuse_bad_dates,
    row_numbers,
    text_of,
)
from sizerun.tables.lists import SIZES, WEARS, pair_wears, parse_sizes, parse_wears
from sizerun.tables.notes import discreet, discreet_errors
from sizerun.tables.options import ReadOptions
from sizerun.tables.roles import QUERIES
from sizerun.tables.rows import Rows
from sizerun.tables.traits import complete_facts, named_traits, read_facts

_NAMING = ("style", "sku", "title")


@discreet_errors()
def read_queries(source: Source, catalog: Catalog | None, options: ReadOptions, *, traits: Sequence[str]) -> Orders:
    """Read queries: a row for each, in the table's order.

    `row`, `id`, `customer`, `style`, `brand`, `category`, `market`, `day` and the `traits` are as in `read_orders`,
    except that spellings are not merged, and that a trait is Float32 only if all its cells are numbers.
    `asked_customer` and `asked_style` are as typed. `sizes` and `wears` are lists, or null where not given.
    """
    sheet, roles = open_lines(source, "queries", QUERIES, options)
    frame, rows = sheet.frame, Rows(sheet, [describe(sheet.name, roles)])
    if any(chosen_headers(options).get("customer", ())):  # or a slip would make guests of them all
        require("customer", roles, sheet.name, frame.columns)
    naming = [roles[role] for role in _NAMING if role in roles]
    rows.leave_out_headers(naming[0])
    styles, asked = _styles(sheet, roles, catalog)
    if styles.has_nulls():
        rows.leave_out(empty_rows(frame).to_numpy())
        rows.refuse(styles.is_null(), naming[0], "but every query needs a style. Fill it in, or remove the row")
    days = _nulls(sheet, pl.Int32())
    if header := roles.get("date"):
        (days,) = read_dates(sheet, [header], options)
        refuse_bad_dates(rows, days, header, blank=True)
    customers = text_of(sheet, roles.get("customer"))
    own = read_facts(sheet, roles | named_traits(traits, frame.columns), options.decimal, lossless=True)
    queries = pl.DataFrame(
        {
            "row": row_numbers(sheet),
            "id": identifiers(sheet, roles.get("id")),
            "customer": translated(customers, lambda text: customer_key(text) and tidy(text), label_type()),
            "style": styles,
            **{fact.name: fact for fact in complete_facts(own, styles, catalog, traits)},
            "day": days,
            "asked_customer": customers,
            "asked_style": asked,
            "sizes": parse_sizes(frame[roles["sizes"]]) if "sizes" in roles else _nulls(sheet, SIZES),
            "wears": _wears(sheet, roles),
        }
    )
    return Orders(queries if rows.kept.all() else queries.filter(rows.kept), sheet.name, discreet(rows.notes))


def _styles(sheet: Sheet, roles: dict[str, str], catalog: Catalog | None) -> tuple[pl.Series, pl.Series]:
    """Each row's style as the catalog spells it, and as it was typed. No size is guessed out of it."""
    typed = {role: text_of(sheet, roles.get(role)) for role in (*_NAMING, "variant")}
    names = pl.DataFrame(
        {
            role: translated(column, lambda text: tidy(text) or None, pl.String) if role in roles else column
            for role, column in typed.items()
        }
    )
    preferred = ("style", "title", "sku")
    asked = pl.coalesce(pl.when(pl.col(role).is_not_null()).then(typed[role]) for role in preferred)
    names = names.with_columns(listing=listing(), asked=asked)
    if catalog:
        names = catalog.finder.complete(names)
    return names.select(pl.coalesce(preferred)).to_series().cast(label_type()), names["asked"]


def _wears(sheet: Sheet, roles: dict[str, str]) -> pl.Series:
    worn = parse_wears(sheet.frame[roles["wears"]]) if "wears" in roles else _nulls(sheet, WEARS)
    if "wears_size" not in roles:
        return worn
    pair = pair_wears(text_of(sheet, roles.get("wears_brand")), sheet.frame[roles["wears_size"]])
    return pl.select(pl.coalesce(pl.concat_list(worn, pair), worn, pair)).to_series()


def _nulls(sheet: Sheet, dtype: pl.DataType) -> pl.Series:
    return pl.Series(dtype=dtype).clear(sheet.frame.height)
