"""Requests for advice. Each row is read as it would be on its own."""

from collections.abc import Sequence

import polars as pl

from sizerun.data.catalog import Catalog
from sizerun.data.finder import listing
from sizerun.data.labels import label_type, translated
from sizerun.data.text import tidy
from sizerun.io.cells.lists import SIZES, WEARS, pair_wears, parse_sizes, parse_wears
from sizerun.io.files import Source
from sizerun.io.headers import chosen_headers
from sizerun.io.orders.lines import (
    NAMING,
    Orders,
    customer_key,
    line_ids,
    open_lines,
    read_dates,
    refuse_bad_dates,
    row_numbers,
)
from sizerun.io.products.traits import complete_facts, named_traits, read_facts
from sizerun.io.reader import Table
from sizerun.io.roles import QUERIES
from sizerun.io.schema import Schema
from sizerun.notes import discreet, discreet_errors
from sizerun.settings.reading import ReadOptions

SCHEMA = Schema("queries", QUERIES, [NAMING], is_report=False, may_be_empty=True)


@discreet_errors()
def read_queries(source: Source, catalog: Catalog | None, options: ReadOptions, *, traits: Sequence[str]) -> Orders:
    """Read queries: a row for each, in the table's order.

    `row`, `id`, `customer`, `style`, `brand`, `category`, `market`, `day` and the traits are as in `read_orders`,
    except that spellings are not merged, and that a trait is Float32 only if all its cells are numbers.
    `asked_customer` and `asked_style` are as typed. `sizes` and `wears` are lists, or null where not given.

    Args:
        source: A file or a frame.
        catalog: Finds each style by any of its names.
        options: How to read it.
        traits: The `attribute:` and `body:` columns to keep.
    """
    table = open_lines(source, SCHEMA, options)
    if any(chosen_headers(options).get("customer", ())):  # or a slip would make guests of them all
        table.require("customer")
    styles, asked = _styles(table, catalog)
    naming = next(role for role in NAMING if role in table)
    table.refuse(styles.is_null(), naming, "but every query needs a style. Fill it in, or remove the row")
    days = _nulls(table, pl.Int32())
    if "date" in table:
        (days,) = read_dates(table, ["date"])
        refuse_bad_dates(table, days, "date", blank=True)
    customers = table.text("customer")
    headers = table.roles | named_traits(traits, table.frame.columns)
    own = read_facts(table.sheet, headers, table.options.decimal, lossless=True)
    queries = pl.DataFrame(
        {
            "row": row_numbers(table),
            "id": line_ids(table),
            "customer": translated(customers, lambda text: customer_key(text) and tidy(text), label_type()),
            "style": styles,
            **{fact.name: fact for fact in complete_facts(own, styles, catalog, traits)},
            "day": days,
            "asked_customer": customers,
            "asked_style": asked,
            "sizes": parse_sizes(table.frame[table.roles["sizes"]]) if "sizes" in table else _nulls(table, SIZES),
            "wears": _wears(table),
        }
    )
    return Orders(table.counting(queries), table.name, discreet(table.notes))


def _styles(table: Table, catalog: Catalog | None) -> tuple[pl.Series, pl.Series]:
    """Each row's style as the catalog spells it, and as it was typed. No size is guessed out of it."""
    typed = {role: table.text(role) for role in (*NAMING, "variant")}
    names = pl.DataFrame(
        {
            role: translated(column, lambda text: tidy(text) or None, pl.String) if role in table else column
            for role, column in typed.items()
        }
    )
    preferred = ("style", "title", "sku")
    asked = pl.coalesce(pl.when(pl.col(role).is_not_null()).then(typed[role]) for role in preferred)
    names = names.with_columns(listing=listing(), asked=asked)
    if catalog:
        names = catalog.finder.complete(names)
    return names.select(pl.coalesce(preferred)).to_series().cast(label_type()), names["asked"]


def _wears(table: Table) -> pl.Series:
    worn = parse_wears(table.frame[table.roles["wears"]]) if "wears" in table else _nulls(table, WEARS)
    if "wears_size" not in table:
        return worn
    pair = pair_wears(table.text("wears_brand"), table.frame[table.roles["wears_size"]])
    return pl.select(pl.coalesce(pl.concat_list(worn, pair), worn, pair)).to_series()


def _nulls(table: Table, dtype: pl.DataType) -> pl.Series:
    return pl.Series(dtype=dtype).clear(table.frame.height)
