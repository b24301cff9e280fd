"""Finding products in a catalog by their SKU, title or style."""

from collections.abc import Callable

import polars as pl

from sizerun.data.labels import translated
from sizerun.data.text import fold

MATCHED = "in catalog"


def listing() -> pl.Expr:
    """A variant's full name, as an order line has it."""
    return pl.concat_str(pl.coalesce("title", "style"), "variant", separator=" - ", ignore_nulls=True)


def _unpadded(text: str) -> str:
    return fold(text).lstrip("0")  # spreadsheets drop the zeros from 004103


_LOOKUPS: list[tuple[str, str, Callable[[str], str]]] = [
    ("sku", "sku", fold),
    ("listing", "listing", fold),
    ("style", "style", fold),
    ("style", "sku", fold),
    ("sku", "style", fold),
    ("title", "title", fold),
    ("style", "title", fold),
    ("title", "style", fold),
    ("sku", "sku", _unpadded),
    ("style", "style", _unpadded),
]
"""Our column, the catalog's column, and how to compare them, the surest first."""


class Finder:
    """A catalog's rows, with an index for each way of finding them. An index is made when it is first needed."""

    def __init__(self, catalog: pl.DataFrame) -> None:
        """The `catalog` has a row for each product, with text in every column."""
        self._fields = [name for name in catalog.columns if name not in ("sku", "title", "variant")]
        self._catalog = catalog.with_columns(listing=pl.when(pl.col("variant").is_not_null()).then(listing()))
        self._indexes: dict[tuple[str, Callable[[str], str]], pl.DataFrame] = {}

    def complete(self, products: pl.DataFrame) -> pl.DataFrame:
        """Some `products`, with the values that all their catalog rows agree on, and whether each `MATCHED` any."""
        blank = {**dict.fromkeys(self._fields, pl.lit(None, pl.String)), MATCHED: pl.lit(False)}
        products = products.with_columns(**{name: blank[name] for name in blank if name not in products.columns})
        for ours, theirs, compare in _LOOKUPS:
            waiting = products[ours].set(products[MATCHED], None)
            if not self._catalog[theirs].count() or not waiting.count():
                continue
            found = look_up(self._index(theirs, compare), "_key", translated(waiting, compare, pl.String))
            if found["style"].count():
                products = products.with_columns(
                    *(pl.coalesce(name, found[name]) for name in self._fields if name != "style"),
                    pl.coalesce(found["style"], "style"),
                    pl.col(MATCHED) | found["style"].is_not_null(),
                )
        return products

    def _index(self, column: str, compare: Callable[[str], str]) -> pl.DataFrame:
        if (column, compare) not in self._indexes:
            fields = pl.col(self._fields)
            self._indexes[column, compare] = (
                self._catalog.select(fields, _key=translated(self._catalog[column], compare, pl.String))
                .group_by("_key")
                .agg(pl.when(fields.min() == fields.max()).then(fields.max()))
                .drop_nulls(["_key", "style"])
                .sort("_key")
                .rechunk()
            )
        return self._indexes[column, compare]


def look_up(table: pl.DataFrame, key: str, wanted: pl.Series) -> pl.DataFrame:
    """The row for each `wanted` text, or nulls, in a `table` sorted by `key`. A join would read the whole table."""
    if table.is_empty():
        return table.clear(len(wanted))
    places = table[key].search_sorted(wanted).clip(upper_bound=table.height - 1)
    places = places.set(table[key].gather(places).ne_missing(wanted), None)
    return table[places]
