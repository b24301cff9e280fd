"""A buy's tables read together, so that each name means the same in all of them."""

from collections.abc import Mapping
from dataclasses import dataclass

import polars as pl

from sizerun.data.catalog import Catalog
from sizerun.data.labels import as_labels, is_label
from sizerun.data.sizes import size_meanings
from sizerun.data.stored import Pile
from sizerun.errors import InputError
from sizerun.io import Source, plans
from sizerun.io.chunks import chunks_of
from sizerun.io.plans import Table, amounts, read_table
from sizerun.io.products.catalog import read_catalog
from sizerun.messages import listed
from sizerun.notes import Note
from sizerun.runtime.scratch import Scratch
from sizerun.settings.reading import ReadOptions

FIGURES = ("size", "share", "system", "low", "high", "sales_share", "sold", "lost_units")
"""The columns of a table of curves that are no level."""

BY_STYLE = ("plan", "stock")
"""The tables that may be too large for memory."""
_LAYOUTS = {
    "plan": plans.PLAN,
    "packs": plans.PACKS,
    "stock": plans.STOCK,
    "delivery": plans.DELIVERY,
    "flags": plans.FLAGS,
}
_FACTS = {
    "brand": ("brand", "vendor"),
    "supplier": ("supplier", "supplier name", "vendor", "manufacturer"),
    "barcode": ("barcode", "variant barcode", "ean", "upc", "gtin"),
    "cost": ("cost", "unit cost", "cost price", "cost per item"),
    "price": ("price", "retail price", "variant price", "rrp"),
}


@dataclass(frozen=True)
class Inputs:
    frames: dict[str, pl.DataFrame]
    """Those that were given, by the name of their option. A label column is the same Enum in each."""
    headers: dict[str, str]
    """Those of the curves, as their file spells them."""
    notes: list[Note]
    piles: dict[str, Pile]
    """Where the rows are, of those frames that are only digests."""
    scratch: Scratch | None


def levels_of(curves: pl.DataFrame) -> list[str]:
    return [name for name in curves.columns if name not in FIGURES]


def read_inputs(
    sources: Mapping[str, Source | None],
    options: ReadOptions,
    more: Mapping[str, pl.DataFrame] = {},
    *,
    whole: bool = True,
) -> Inputs:
    """`more` has frames that are read already. Unless they must be `whole`, large tables by style stay on disk."""
    given = {name: source for name, source in sources.items() if source is not None}
    tables: dict[str, Table] = {
        name: _curves(given[name], name, options) for name in ("curves", "overrides", "current") if name in given
    }
    levels = list(dict.fromkeys(level for table in tables.values() for level in levels_of(table.frame)))
    chunks = {
        name: own
        for name in BY_STYLE
        if not whole and (own := chunks_of(given.get(name), _LAYOUTS[name].roles, options, needs="style"))
    }
    scratch = Scratch() if chunks else None
    piles = {name: (own, scratch.path) for name, own in chunks.items() if scratch}
    tables |= {
        name: read_table(given[name], name, layout, options, levels * (name == "plan"), piles.get(name))
        for name, layout in _LAYOUTS.items()
        if name in given
    }
    frames, notes = (
        {name: table.frame for name, table in tables.items()} | dict(more),
        [n for t in tables.values() for n in t.notes],
    )
    if "catalog" in given:
        catalog = read_catalog(
            given["catalog"], ["group", *levels, *(name for names in _FACTS.values() for name in names)], options
        )
        frames["catalog"], notes = _catalog(catalog, ["group", *levels], options), notes + catalog.notes
    frames = _unified(frames)
    for name in {"stock", "delivery"} & frames.keys() - piles.keys():
        frames[name] = by_size(frames[name], frames.get("catalog"), tables[name].name)
    return Inputs(
        frames, tables["curves"].headers, notes, {name: one.pile for name, one in tables.items() if one.pile}, scratch
    )


def _curves(source: Source, what: str, options: ReadOptions) -> Table:
    return read_table(getattr(source, "table", source), what, plans.CURVES, options)


def _catalog(catalog: Catalog, levels: list[str], options: ReadOptions) -> pl.DataFrame:
    columns = {name: catalog.products[name] for name in ("style", "colour", "size", "sku", "title")}
    for name, spellings in ({level: (level,) for level in levels} | _FACTS).items():
        if found := [catalog.columns[one] for one in spellings if one in catalog.columns]:
            columns.setdefault(name, catalog.products[found[0]])
    for name in {"cost", "price"} & columns.keys():
        numbers = amounts(columns[name], options.decimal)
        if len(odd := columns[name].filter(numbers.is_infinite() | (numbers < 0))):
            raise InputError(f'The catalog has "{odd[0]}" as a {name}, which is not an amount')
        columns[name] = numbers
    return pl.DataFrame({name: column for name, column in columns.items() if column.count()})


def _unified(frames: dict[str, pl.DataFrame]) -> dict[str, pl.DataFrame]:
    """Sizes are spelt as the curves spell them, and all else as the plan does."""
    frames = dict(frames)
    names = {
        name
        for frame in frames.values()
        for name, dtype in frame.schema.items()
        if is_label(dtype) or dtype == pl.String
    }
    for name in names:
        first = "curves" if name == "size" else "plan"
        holders = sorted((key for key, frame in frames.items() if name in frame), key=lambda key: key != first)
        meanings = (lambda labels: dict.fromkeys(labels) | size_meanings(labels, list)) if name == "size" else None
        counts = [frames[key].get_column(f"#{name}", default=None) for key in holders]
        columns = as_labels(*(frames[key][name] for key in holders), meanings=meanings, counts=counts)
        for key, column in zip(holders, columns, strict=True):
            frames[key] = frames[key].with_columns(column.alias(name))
    return frames


def by_size(frame: pl.DataFrame, catalog: pl.DataFrame | None, name: str) -> pl.DataFrame:
    """A table that names only SKUs takes their styles and sizes from the catalog."""
    if not {"units", "stock", "on_order"} & set(frame.columns):
        raise InputError(f"{name}: no column is the stock or the units on order. See --column stock=HEADER")
    if missing := [one for one in ("style", "size") if one not in frame]:
        if "sku" not in frame or catalog is None or not {"sku", *missing} <= set(catalog.columns):
            raise InputError(f"{name}: no column is the {missing[0]}. Add one, or give SKUs and a --catalog of them")
        wanted = [one for one in ("style", "colour", "size") if one in catalog and one not in frame]
        frame = frame.join(catalog.select("sku", *wanted).unique("sku"), "sku", "left", maintain_order="left")
        if "units" in frame and len(odd := frame.filter(pl.col("style").is_null())["sku"]):
            raise InputError(f"{name}: the catalog lacks the SKUs {listed(odd)}")
    return frame
