"""The catalog: a row for each style, or for each size that it is offered in."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import polars as pl

from sizerun.errors import InputError
from sizerun.tables import shopify
from sizerun.tables.files import Sheet, Source, read_sheet
from sizerun.tables.finder import Finder, look_up
from sizerun.tables.headers import assign_roles, describe, locate, spellings
from sizerun.tables.keys import as_labels
from sizerun.tables.notes import Note, listed
from sizerun.tables.options import ReadOptions
from sizerun.tables.products import NAMES, identify
from sizerun.tables.roles import PRODUCT, Roles

_FACTS = ("^brand$", "^category$", "^attribute:.*$")


@dataclass(frozen=True)
class Catalog:
    products: pl.DataFrame
    """All of `products.NAMES`; and the levels that were asked for, or the `brand`, `category` and attributes."""
    columns: dict[str, str]
    """The column of `products` for each name that was asked for and found."""
    headers: list[str]
    notes: list[Note]

    @cached_property
    def finder(self) -> Finder:
        return Finder(self.products.select(pl.exclude(_FACTS)))

    def facts_of(self, styles: pl.Series) -> pl.DataFrame:
        """The brand, category and attributes of each style, spelt as here. Its first row that has one gives it."""
        return look_up(self._facts, "style", styles).drop("style")

    @cached_property
    def _facts(self) -> pl.DataFrame:
        return self.products.group_by("style").agg(pl.col(*_FACTS).first(ignore_nulls=True)).sort("style").rechunk()


def open_catalog(source: Source, known: Roles, options: ReadOptions) -> tuple[Sheet, dict[str, str]]:
    """The catalog as an ordinary table, and the roles of its columns."""
    sheet = shopify.flatten_products(read_sheet(source, "catalog", spellings(known, options), options))
    roles = assign_roles(sheet.frame, known, options, sheet.name)
    if not roles.keys() & {"style", "sku", "title"}:
        raise InputError(
            f"{sheet.name}: no column is the style, SKU or title. Name one with --column style=HEADER. "
            f"The headers are {listed(sheet.frame.columns, 20)}"
        )
    return sheet, roles


def read_catalog(source: Source, wanted: Sequence[str], options: ReadOptions) -> Catalog:
    """Read a catalog, or Shopify's product export, keeping the `wanted` attributes that it has."""
    sheet, roles = open_catalog(source, PRODUCT, options)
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
