"""A buy's tables read together, so that each name means the same in all of them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import polars as pl

from sizerun.data.catalog import NAMES, Catalog
from sizerun.data.labels import as_labels, labels_of
from sizerun.data.levels import AREAS
from sizerun.data.rows import Rows, RowsInMemory, unify_labels
from sizerun.data.sizes import unify_sizes
from sizerun.errors import InputError
from sizerun.io import Source, read_catalog, read_orders
from sizerun.io.cells.measures import parse_amounts
from sizerun.io.filters import Condition
from sizerun.io.headers import chosen_headers, level_column
from sizerun.io.locations import read_locations
from sizerun.io.planning.curves import CurveTable, read_curves
from sizerun.io.planning.tables import DELIVERY, FLAGS, PACKS, PLAN, POSITION, read_planning_table
from sizerun.io.roles import ADVISOR_ROLES
from sizerun.messages import Setting
from sizerun.notes import Note
from sizerun.runtime.scratch import Scratch
from sizerun.settings.reading import ReadOptions
from sizerun.sizes import Size

_DETAILS = ("group", "brand", "supplier", "barcode", "cost", "price")


@dataclass(frozen=True)
class Inputs:
    """The tables that were given. A label column is the same Enum in each."""

    tables: dict[str, Rows]
    """By the name of their argument."""
    curves: dict[str, CurveTable]
    """Those of them that are curves, as they were read."""
    meanings: dict[str, Size]
    """Of every size label."""
    notes: list[Note]

    def frame(self, name: str) -> pl.DataFrame | None:
        """The table with a `name`, if it was given."""
        return self.tables[name].load() if name in self.tables else None


def read_inputs(sources: Mapping[str, Source | None], options: ReadOptions, scratch: Scratch | None = None) -> Inputs:
    """Read a buy's tables from their `sources`, with some `options`. A large plan or stock goes to `scratch`."""
    given = {name: source for name, source in sources.items() if source is not None}
    chosen_headers(options)
    curves: dict[str, CurveTable] = {
        name: read_curves(given[name], name, options) for name in ("curves", "overrides", "current") if name in given
    }
    tables: dict[str, Rows] = {name: RowsInMemory(table.frame) for name, table in curves.items()}
    levels = list(dict.fromkeys(level for table in curves.values() for level in table.levels))
    notes = [note for table in curves.values() for note in table.notes]

    catalog = names = None
    if "catalog" in given:
        tested = [Condition.parse(text).column for text in options.for_table("plan").where]
        catalog = read_catalog(given["catalog"], options, [*_DETAILS, *levels, *tested])
        names = Catalog(catalog.products.select(NAMES))
        tables["catalog"] = RowsInMemory(_catalog_frame(catalog, levels, options))
    for schema in (one for one in (PLAN, PACKS, POSITION, DELIVERY, FLAGS) if one.name in given):
        own = (catalog, [*levels, *AREAS]) if schema is PLAN else (names, levels if schema is PACKS else [])
        stores = [
            name for rows in tables.values() if "store" in rows for name in rows.distinct("store")["store"] if name
        ]
        large = scratch if schema in (PLAN, POSITION) else None
        table = read_planning_table(given[schema.name], schema, options, *own, large, stores)
        tables[schema.name] = table.rows
        notes += table.notes
    notes += catalog.notes if catalog else ()
    if "stores" in given:
        wanted = [*levels, *(name for name in AREAS if "plan" in tables and name in tables["plan"])]
        locations = read_locations(given["stores"], options, wanted)
        columns = {level_column(name): name for name in wanted}
        tables["stores"] = RowsInMemory(locations.rows.frame.rename(columns, strict=False))
        notes += locations.notes
    if "orders" in given:
        tables["orders"], said = _orders(given["orders"], given.get("returns"), names, options)
        notes += said
    elif "returns" in given:
        raise InputError(Setting("returns"), " is joined to ", Setting("orders"), ". Give both")

    # Sizes are spelt as the curves spell them, and all else as the plan does.
    tables, sizes, _ = unify_sizes(tables, options.size_order)
    tables = dict(sorted(tables.items(), key=lambda pair: pair[0] != "plan"))
    for name in {name for rows in tables.values() for name in rows.label_names} - {"size"}:
        tables = unify_labels(tables, name)
    meanings = dict(zip(labels_of(tables["curves"].labels("size")[0]), sizes, strict=True))
    return Inputs(tables, curves, meanings, notes)


def _catalog_frame(catalog: Catalog, levels: Sequence[str], options: ReadOptions) -> pl.DataFrame:
    """Labels, but for the amounts and its own `spelling` of each size; without the columns that are empty."""
    columns = {name: catalog.products[name] for name in ("style", "colour", "size", "sku", "title")}
    for name in (name for name in (*levels, *_DETAILS) if name in catalog.columns and name != "store"):
        columns.setdefault(name, catalog.products[catalog.columns[name]])
    for name, column in columns.items():
        if name in ("cost", "price"):
            columns[name] = parse_amounts(column, options.for_table("catalog").decimal)
            if len(odd := column.filter(columns[name].is_infinite() | (columns[name] < 0))):
                raise InputError(f'The catalog has "{odd[0]}" as a {name}, which is not an amount')
        elif name in ("style", "colour", "size", "group", "brand", *levels):
            columns[name] = as_labels(column)[0]
    columns["spelling"] = catalog.products["size"].cast(pl.String)
    return pl.DataFrame({name: column for name, column in columns.items() if column.count()})


def _orders(
    orders: Source, returns: Source | None, catalog: Catalog | None, options: ReadOptions
) -> tuple[Rows, list[Note]]:
    columns = {role: headers for role, headers in chosen_headers(options).items() if role in ADVISOR_ROLES}
    read = read_orders(orders, catalog, replace(options, columns=columns, where=()), returns=returns, traits=())
    lines = read.frame.select(
        *("style", "size", "day"),
        customer=pl.col("customer").to_physical(),
        group="category",
        outcome=pl.col("outcome").cast(pl.String),
    )
    return RowsInMemory(lines), read.notes
