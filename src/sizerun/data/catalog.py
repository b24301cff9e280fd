"""The catalog: a shop's products, their sizes and colours, and how any name for one finds it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import polars as pl

from sizerun.data.finder import Finder, look_up
from sizerun.notes import Note

NAMES = ("style", "sku", "title", "variant", "size", "colour")
"""The columns that tell products apart."""

_FACTS = ("^brand$", "^category$", "^attribute:.*$")


@dataclass(frozen=True)
class Catalog:
    """Every command sees the same styles and sizes. They differ only in what else they ask to know of them."""

    products: pl.DataFrame
    """A row for each product, with text for all of `NAMES`. The size is null where only the style is listed.

    It may also have `brand`, `category` and `attribute:` columns, and those that `columns` names.
    """
    columns: Mapping[str, str] = field(default_factory=dict)
    """The column of `products` for each level or detail that was asked for and found."""
    cells: pl.DataFrame = field(default_factory=pl.DataFrame)
    """The row of the catalog's own table that each product came from. Empty for a catalog that was stored."""
    roles: Mapping[str, str] = field(default_factory=dict)
    """The header of `cells` that has each role."""
    name: str = "the catalog"
    notes: Sequence[Note] = ()

    @cached_property
    def finder(self) -> Finder:
        """Finds products by their SKU, title or style, and gives their levels."""
        return Finder(self.products.select(pl.exclude(_FACTS)))

    def facts_of(self, styles: pl.Series) -> pl.DataFrame:
        """The brand, category and attributes of some `styles`, spelt as here. A style's first value counts."""
        return look_up(self._facts, "style", styles).drop("style")

    @cached_property
    def _facts(self) -> pl.DataFrame:
        return self.products.group_by("style").agg(pl.col(*_FACTS).first(ignore_nulls=True)).sort("style").rechunk()
