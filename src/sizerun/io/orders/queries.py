"""Requests for advice. Each row is read as it would be on its own."""

import re
from collections.abc import Sequence

import numpy as np
import polars as pl

from sizerun.data.catalog import Catalog
from sizerun.data.finder import listing
from sizerun.data.labels import label_type, translated
from sizerun.data.text import fold, is_blank, tidy, words_of
from sizerun.io.cells.bodies import read_bodies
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
from sizerun.sizes import parse_size
from sizerun.sizes.garments import wearer_of

SCHEMA = Schema("queries", QUERIES, [NAMING], is_report=False, may_be_empty=True)
SOMEONE_ELSE = "someone else"

_PREFERENCES = {
    -1: "snug|tight|tighter|slim|fitted|close",
    1: "loose|looser|relaxed|roomy|oversized?|baggy",
    0: "regular|normal|average|standard|true|usual|no preference",
}
_UNREAD = 9


@discreet_errors()
def read_queries(source: Source, catalog: Catalog | None, options: ReadOptions, *, traits: Sequence[str]) -> Orders:
    """Read queries: a row for each, in the table's order.

    `row`, `id`, `customer`, `style`, `brand`, `category`, `market`, `day` and the traits are as in `read_orders`,
    except that spellings are not merged, and that a trait is Float32 only if all its cells are numbers.
    `asked_customer` and `asked_style` are as typed. `sizes` and `wears` are lists, or null where not given.

    As far as the table has them, there are also the `measurements` (all `MEASURES`, or NaN), the `gender`
    (a `Garment.wearer`), the `fit_preference` (-1 for snug, 1 for loose), and the `wearer` as typed.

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
    ).with_columns(_about_the_wearer(table))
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


def _about_the_wearer(table: Table) -> list[pl.Series]:
    bodies = read_bodies(table.frame, table.frame.height, table.options.decimal)
    found = [] if np.isnan(bodies).all() else [pl.Series("measurements", bodies)]
    if "gender" in table:
        found.append(translated(table.text("gender"), wearer_of, pl.String).alias("gender"))
    if "fit_preference" in table:
        preference = translated(table.text("fit_preference"), _preference, pl.Int8).alias("fit_preference")
        table.refuse(preference == _UNREAD, "fit_preference", "not snug, regular or loose")
        found.append(preference)
    if "wearer" in table:
        found.append(translated(table.text("wearer"), _wearer, pl.String).alias("wearer"))
    return found


def _preference(text: str) -> int:
    words = "regular" if is_blank(text) else words_of(text)
    return next((way for way, usual in _PREFERENCES.items() if re.search(rf"\b(?:{usual})\b", words)), _UNREAD)


def _wearer(text: str) -> str | None:
    """None for the customer; a size for the one of their household who wears it; and else `SOMEONE_ELSE`."""
    if is_blank(text) or fold(text) in ("me", "myself", "self"):
        return None
    return tidy(text) if parse_size(text).known else SOMEONE_ELSE


def _wears(table: Table) -> pl.Series:
    worn = parse_wears(table.frame[table.roles["wears"]]) if "wears" in table else _nulls(table, WEARS)
    if "wears_size" not in table:
        return worn
    pair = pair_wears(table.text("wears_brand"), table.frame[table.roles["wears_size"]])
    return pl.select(pl.coalesce(pl.concat_list(worn, pair), worn, pair)).to_series()


def _nulls(table: Table, dtype: pl.DataType) -> pl.Series:
    return pl.Series(dtype=dtype).clear(table.frame.height)
