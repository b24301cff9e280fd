"""The catalog as the assistant needs it: each style's title, photo and labels."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from sizerun.data.labels import as_text, cleaned, translated
from sizerun.data.text import is_blank, plain, tidy
from sizerun.errors import InputError
from sizerun.io.files import Source, path_of, several
from sizerun.io.headers import chosen_headers, find_header
from sizerun.io.products.catalog import read_catalog
from sizerun.io.products.screening import catalog_traits
from sizerun.io.products.traits import trait_column
from sizerun.io.roles import CATALOG
from sizerun.io.sheets import Sheet
from sizerun.messages import listed
from sizerun.notes import Note
from sizerun.settings.reading import ReadOptions

_LISTS = {"tags", "tag", "keywords", "features", "labels"}
_SHOPIFY_NAMES = {"Type": "type", "Vendor": "brand", "Tags": "tags"}


@dataclass(frozen=True)
class Listings:
    styles: pl.DataFrame
    """A row for each `style`: its `title`, and its photo as a `link` (a path or a URL) or as `bytes`."""
    labels: pl.DataFrame
    """`style`, `attribute`, `value`, and whether the attribute is a list of `tags` and not a choice of one value."""
    notes: list[Note]


def read_listings(source: Source, options: ReadOptions) -> Listings:
    """The listings in a catalog's `source`, read with some `options`. A photo's path starts at the catalog's folder."""
    chosen = chosen_headers(options, (*CATALOG, "image", "attribute"))
    catalog = read_catalog(source, options, ["image"])
    table, roles, style, notes = catalog.cells, catalog.roles, catalog.products["style"], list(catalog.notes)
    titles = translated(table[roles["title"]], lambda text: tidy(text) or None, pl.String) if "title" in roles else None
    styles = style.to_frame().with_columns(title=pl.lit(titles, pl.String), **_photos(table, roles, source))

    own = {header for role, header in roles.items() if role != "colour"}
    if exported := bool(find_header("Option1 Name", table.columns)):
        own |= {"group"}  # a copy of its Type
    free = [header for header in table.columns if header not in own]
    found = catalog_traits(Sheet(table, catalog.name), free, style, options, variety=0.9).values()
    asked = {plain(header) for header in chosen.get("attribute", ())}
    lists = [h for h in free if (plain(h) in _LISTS or table[h].dtype == pl.List(pl.String)) and table[h].count()]
    words = [
        h for h in found if plain(h) in asked or not trait_column(table[h], "", None, lossless=False).dtype.is_float()
    ]
    used = {h: _SHOPIFY_NAMES.get(h, h) if exported else h for h in free if h in (*lists, *words)}
    labels = [_labels(style, table[header], name, header in lists) for header, name in used.items()]
    parts = {"attributes": list(used.values()), "ignored": [header for header in free if header not in used]}
    if said := "; ".join(f"{kind}: {listed(headers, 12)}" for kind, headers in parts.items() if headers):
        notes.append(Note(f"{catalog.name}: {said}."))
    return Listings(
        styles.group_by("style", maintain_order=True).agg(pl.all().first(ignore_nulls=True)),
        pl.concat([_labels(style.clear(), style.clear(), "", False), *labels]),
        notes,
    )


def _photos(table: pl.DataFrame, roles: Mapping[str, str], source: Source) -> dict[str, pl.Expr]:
    column = table[roles["image"]] if "image" in roles else pl.Series(dtype=pl.String).clear(table.height)
    if isinstance(column.dtype, pl.Struct) and "bytes" in column.struct.fields:  # as Hugging Face stores images
        column = column.struct["bytes"]
    if column.dtype == pl.Binary:
        return {"link": pl.lit(None, pl.String), "bytes": pl.lit(column)}
    if column.dtype.is_nested():
        raise InputError(f"{roles['image']} must hold a path, a URL or the bytes of one photo")
    path = path_of(several(source)[0]) or Path()
    folder = path if path.is_dir() else path.parent

    def link(text: str) -> str | None:
        text = text.strip()
        return None if is_blank(text) else text if "://" in text else str(folder / text.replace("\\", "/"))

    return {"link": pl.lit(translated(column, link, pl.String)), "bytes": pl.lit(None, pl.Binary)}


def _labels(style: pl.Series, column: pl.Series, name: str, tags: bool) -> pl.DataFrame:
    pairs = pl.DataFrame({"style": style, "value": column if column.dtype.is_nested() else as_text(column)})
    if tags:
        cells = (
            pl.col("value") if column.dtype.is_nested() else pl.col("value").str.replace_all("[;|]", ",").str.split(",")
        )
        pairs = pairs.with_columns(cells).explode("value")
    value = translated(cleaned(pairs["value"]), lambda text: None if is_blank(text) else text, pl.String)
    return (
        pairs.select("style", attribute=pl.lit(name), value=value, tags=tags).drop_nulls().unique(maintain_order=True)
    )
