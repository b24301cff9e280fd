"""Queries, read once for each product and then put together into the table that the advisor takes."""

import math

import polars as pl

from sizerun.advisor import Advisor
from sizerun.advisor.history.keys import key
from sizerun.errors import InputError
from sizerun.io.cells.bodies import heading_of
from sizerun.io.cells.lists import SIZES, WEARS
from sizerun.server.db.tables import Row
from sizerun.server.ledger.fields import frame_of
from sizerun.server.ledger.products import StyleNames
from sizerun.server.records import Query
from sizerun.sizes.bodies import MEASURES

_PERSONAL = {"customer", "id", "date"}
_OPTIONAL = {
    "sizes": SIZES,
    "wears": WEARS,
    "measurements": pl.Array(pl.Float64, len(MEASURES)),
    "gender": pl.String(),
    "fit_preference": pl.Int8(),
    "wearer": pl.String(),
}


def product_text(query: Query) -> str:
    """A `query` as JSON, without who asks and when. Many customers' queries have the same such text."""
    return query.model_dump_json(exclude=_PERSONAL)


def read_products(advisor: Advisor, styles: StyleNames, texts: list[str]) -> list[Row]:
    """Some `texts` from `product_text` as an `advisor` reads them, under its names for the `styles`.

    Each has the `key` by which its stock is found.
    """
    rows = [Query.model_validate_json(text).model_dump(mode="json") for text in texts]
    measured = {name for row in rows for name in row if heading_of(name)}
    read = advisor.read(frame_of(rows, Query.model_fields, advisor.traits, measured))
    if read.height != len(texts):  # the reader took a row for a repeated header
        raise InputError('A query\'s style may not be the word "style"')
    labels = pl.col("style", "brand", "category", "market", "^(attribute|body):.*$").cast(pl.String)
    products = read.select(*(name for name in _OPTIONAL if name in read), labels).to_dicts()
    for row in products:
        if all(map(math.isnan, row.get("measurements", ()))):
            row["measurements"] = None
    return [row | {"key": key(row["style"]), "style": styles.known_as(row["style"])} for row in products]


def query_frame(
    products: list[Row], customers: list[str | None], days: list[int | None], traits: list[str]
) -> pl.DataFrame:
    """The table that `Advisor.read` would give for some queries.

    Args:
        products: Each query's row from `read_products`.
        customers: Who asks each; None for a guest.
        days: The day that each is for, if it is known.
        traits: The advisor's attributes and body measurements.
    """
    texts = {name: [row.get(name) for row in products] for name in ("style", "brand", "category", "market", *traits)}
    columns = [pl.Series(name, cells, pl.String) for name, cells in (texts | {"customer": customers}).items()]
    for name, dtype in _OPTIONAL.items():
        cells = [row.get(name) for row in products]
        if any(cells):
            columns.append(pl.Series(name, cells, dtype))
    return pl.DataFrame([*columns, pl.Series("day", days, pl.Int32)])
