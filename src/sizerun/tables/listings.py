"""The catalog as the assistant needs it: each style's title, photo and labels."""

from dataclasses import dataclass
from pathlib import Path

import polars as pl

from sizerun.errors import InputError
from sizerun.sizes import is_blank
from sizerun.tables.catalog import open_catalog
from sizerun.tables.files import Sheet, Source
from sizerun.tables.headers import chosen_headers, describe, find_header
from sizerun.tables.keys import as_text, cleaned, plain, tidy, translated
from sizerun.tables.lines import labels_in
from sizerun.tables.notes import Note, listed
from sizerun.tables.options import ReadOptions
from sizerun.tables.roles import LISTINGS
from sizerun.tables.rows import Rows
from sizerun.tables.screening import catalog_traits
from sizerun.tables.traits import trait_column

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
    """Read a catalog, or Shopify's product export. A photo's path is reckoned from the catalog's folder."""
    chosen = chosen_headers(options, (*LISTINGS, "attribute"))
    sheet, roles = open_catalog(source, LISTINGS, options)
    naming: dict[str, str] = {role: roles[role] for role in ("style", "sku", "title") if role in roles}
    rows, names = Rows(sheet, [describe(sheet.name, roles)]), labels_in(sheet, naming)
    rows.leave_out_headers(next(iter(naming.values())))
    rows.leave_out(names.select(pl.all_horizontal(pl.all().is_null())).to_series().to_numpy())
    rows.leave_out_totals(names, roles)
    table, names = sheet.frame.filter(rows.kept), names.filter(rows.kept).cast(pl.String)
    if table.is_empty():
        raise InputError(f"{sheet.name}: no row names a product. Fill in {listed(naming.values())}")
    style = names.select(style=pl.coalesce(pl.all())).to_series()
    titles = translated(table[roles["title"]], lambda text: tidy(text) or None, pl.String) if "title" in roles else None
    styles = style.to_frame().with_columns(title=pl.lit(titles, pl.String), **_photos(table, roles, source))

    own = {header for role, header in roles.items() if role != "colour"}
    if exported := bool(find_header("Option1 Name", table.columns)):
        own |= {"group"}  # a copy of its Type
    free = [header for header in table.columns if header not in own]
    found = catalog_traits(Sheet(table, sheet.name), free, style, options, variety=0.9).values()
    asked = {plain(header) for header in chosen.get("attribute", ())}
    lists = [h for h in free if (plain(h) in _LISTS or table[h].dtype == pl.List(pl.String)) and table[h].count()]
    words = [
        h for h in found if plain(h) in asked or not trait_column(table[h], "", None, lossless=False).dtype.is_float()
    ]
    used = {h: _SHOPIFY_NAMES.get(h, h) if exported else h for h in free if h in (*lists, *words)}
    labels = [_labels(style, table[header], name, header in lists) for header, name in used.items()]
    parts = {"attributes": list(used.values()), "ignored": [header for header in free if header not in used]}
    if said := "; ".join(f"{kind}: {listed(headers, 12)}" for kind, headers in parts.items() if headers):
        rows.notes.append(Note(f"{sheet.name}: {said}."))
    return Listings(
        styles.group_by("style", maintain_order=True).agg(pl.all().first(ignore_nulls=True)),
        pl.concat([_labels(style.clear(), style.clear(), "", False), *labels]),
        rows.notes,
    )


def _photos(table: pl.DataFrame, roles: dict[str, str], source: Source) -> dict[str, pl.Expr]:
    column = table[roles["image"]] if "image" in roles else pl.Series(dtype=pl.String).clear(table.height)
    if isinstance(column.dtype, pl.Struct) and "bytes" in column.struct.fields:  # as Hugging Face stores images
        column = column.struct["bytes"]
    if column.dtype == pl.Binary:
        return {"link": pl.lit(None, pl.String), "bytes": pl.lit(column)}
    if column.dtype.is_nested():
        raise InputError(f"{roles['image']} must hold a path, a URL or the bytes of one photo")
    folder = Path(source).parent if isinstance(source, str | Path) else Path()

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
