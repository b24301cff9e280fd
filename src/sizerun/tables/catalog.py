"""The catalog: a row for each style, or for each size that it is offered in."""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from sizerun.errors import InputError
from sizerun.tables import shopify
from sizerun.tables.files import Source, read_sheet
from sizerun.tables.headers import PRODUCT, assign_roles, describe, locate, spellings
from sizerun.tables.keys import as_labels
from sizerun.tables.notes import Note, listed
from sizerun.tables.options import ReadOptions
from sizerun.tables.products import NAMES, identify


@dataclass(frozen=True)
class Catalog:
    products: pl.DataFrame
    """Text columns: all of `products.NAMES`, and the attributes that were asked for."""
    columns: dict[str, str]
    """The column of `products` for each name that was asked for and found."""
    headers: list[str]
    notes: list[Note]


def read_catalog(source: Source, wanted: Sequence[str], options: ReadOptions) -> Catalog:
    """Read a catalog, or Shopify's product export, keeping the `wanted` attributes that it has."""
    sheet = shopify.flatten_products(read_sheet(source, "catalog", spellings(PRODUCT, options), options))
    roles = assign_roles(sheet.frame, PRODUCT, options, sheet.name)
    if not roles.keys() & {"style", "sku", "title"}:
        raise InputError(
            f"{sheet.name}: no column is the style, SKU or title. Name one with --column style=HEADER. "
            f"The headers are {listed(sheet.frame.columns, 20)}"
        )
    found = {name: place for name in wanted if (place := locate(name, roles, sheet.frame.columns))}
    sources = {role: roles[role] for role in NAMES if role in roles} | dict(found.values())
    frame = pl.DataFrame({name: as_labels(sheet.frame[header])[0] for name, header in sources.items()})
    products, _ = identify(frame, None, options.size_pattern)
    return Catalog(
        products.drop_nulls("style"),
        {name: column for name, (column, _) in found.items()},
        sheet.frame.columns,
        [describe(sheet.name, roles)],
    )
