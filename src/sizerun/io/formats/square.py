"""Square's item details and item library. An item's variation holds its size."""

import re

import polars as pl

from sizerun.io.formats.export import Format, Ordinary, by_location, having, header_of, text_of


def _with_variants(frame: pl.DataFrame, name: str) -> pl.DataFrame:
    """Square calls the one variation of an item that has no others `Regular`."""
    return frame.with_columns(variant=text_of(frame, name).replace("Regular", None)).drop(header_of(frame, name))


def _details(frame: pl.DataFrame, _: str) -> Ordinary:
    roles = {"style": "Item", "units": "Qty", "order": "Transaction ID", "price": ""}
    return Ordinary(_with_variants(frame, "Price Point Name"), roles)


def _library(frame: pl.DataFrame, table: str) -> Ordinary:
    """It has several columns for each location."""
    counts = {one: place[1] for one in frame.columns if (place := re.fullmatch("(?i)current quantity (.+)", one))}
    frame = frame.drop(one for one in frame.columns if one not in counts and one.endswith(tuple(counts.values())))
    frame = by_location(frame, counts, "Stock") if counts and table == "stock" else frame.drop(counts)
    category = header_of(frame, "Reporting Category", "Category", "Categories")
    roles = {"style": "Item Name", "title": "Item Name", "group": category, "category": category}
    return Ordinary(_with_variants(frame, "Variation Name"), roles)


FORMATS = [
    Format("Square's item details", ("sales", "orders"), having("Item", "Qty", "Price Point Name"), _details),
    Format("Square's item library", ("catalog", "stock"), having("Token", "Item Name", "Variation Name"), _library),
]
