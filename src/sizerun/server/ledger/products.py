"""One name for each style, whether a source has its handle, its title or a SKU."""

from collections.abc import Iterable

import polars as pl
import sqlalchemy as sa

from sizerun.advisor.history.keys import key
from sizerun.data.catalog import Catalog
from sizerun.data.finder import MATCHED
from sizerun.data.labels import translated
from sizerun.data.text import slug
from sizerun.io.products.naming import identify
from sizerun.server.db.tables import EVENTS
from sizerun.server.ledger.events import Variant, events_with


def identified(names: pl.DataFrame, catalog: Catalog | None) -> pl.DataFrame:
    """For each row of `names`, its `style`, `size` and `colour` by a `catalog`, and whether it `MATCHED` there."""
    distinct = names.unique()
    products, _ = identify(distinct, catalog.finder if catalog else None, None, guess=False)
    found = products.select("style", "size", "colour", MATCHED if catalog else pl.lit(False).alias(MATCHED))
    rows = names.join(distinct.with_row_index(), names.columns, "left", nulls_equal=True, maintain_order="left")
    return found[rows["index"]]


def with_products(connection: sa.Connection, lines: pl.DataFrame, catalog: Catalog | None) -> pl.DataFrame:
    """Stored `lines` with the style and the size that a `catalog` gives them.

    A platform's product that the catalog lacks goes by its handle, as the widget will ask for it. That is read over
    a `connection`, or else is made of its title as the platform would. With no catalog, titles name the styles, as in
    an export.
    """
    titled = pl.col("title").is_not_null()
    variants = events_with(connection, EVENTS.c.id, lines["variant_id"].drop_nulls().unique()) if catalog else []
    handles = {one.id: one.handle for one in variants if isinstance(one, Variant)}
    names = lines.select("style", "title", "variant", "sku", size=pl.when(~titled).then("size"))
    names = names.with_columns(pl.col("style").fill_null(translated(lines["variant_id"], handles.get, pl.String)))
    products = identified(names, catalog)
    style = products["style"]
    if catalog:
        is_title = ~products[MATCHED] & names["style"].is_null()
        style = translated(style, slug, pl.String).zip_with(is_title, style)
    return lines.with_columns(style, products["size"].fill_null(lines["size"]))


def restyled(lines: pl.DataFrame, catalog: Catalog | None) -> pl.DataFrame:
    """Some `lines` of any age under the styles of today's `catalog`. A title that it lacks yields to its handle."""
    products = identified(lines.select("style", "sku"), catalog)
    styles = set(products["style"].drop_nulls().unique())
    handles = translated(products["style"], lambda style: slug(style) if slug(style) in styles else style, pl.String)
    return lines.with_columns(products["style"].zip_with(products[MATCHED], handles))


class StyleNames:
    """The styles that an advisor knows, by their handles too."""

    def __init__(self, styles: Iterable[str]) -> None:
        """The `styles` are spelt as the advisor has them."""
        self._keys: set[int] = set()
        self._by_handle: dict[str, str] = {}
        for style in sorted(styles):
            self._keys.add(key(style))
            self._by_handle.setdefault(slug(style), style)

    def known_as(self, style: str) -> str:
        """The advisor's name for a `style`. If it has none, a title and its handle get the same one."""
        return style if key(style) in self._keys else self._by_handle.get(slug(style), slug(style))
