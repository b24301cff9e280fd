"""Plans, stock positions, deliveries, packs and flags."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import partial

import polars as pl

from sizerun.data.catalog import NAMES, Catalog
from sizerun.data.disk import RowsOnDisk
from sizerun.data.finder import MATCHED
from sizerun.data.labels import cleaned, distinct, label_type
from sizerun.data.rows import Rows, RowsInMemory
from sizerun.data.text import is_blank, is_unsized
from sizerun.errors import InputError
from sizerun.io.chunks import chunks_of
from sizerun.io.files import Source
from sizerun.io.filters import Condition, cancelled_rows, matching, settled_rows
from sizerun.io.headers import find_header
from sizerun.io.planning.figures import read_figures, roles
from sizerun.io.products.completion import complete_products
from sizerun.io.products.naming import identify
from sizerun.io.reader import Table, open_table
from sizerun.io.roles import DELIVERED
from sizerun.io.schema import Schema
from sizerun.messages import Setting, listed
from sizerun.notes import Note, merged
from sizerun.runtime.scratch import Scratch
from sizerun.settings.reading import ReadOptions

_NAMING = ("style", "sku", "title")
_ALL_STORES = re.compile(r"\(all\)|all|all (stores|shops|locations|doors)|(whole )?chain")
_HELD = ("stock", "on_order", "in_transit")

PLAN = Schema(
    "plan",
    roles(*_NAMING, "units", "colour", "group", "brand", "store", "demand", "price", "cost"),
    [_NAMING, ["units"]],
    "units",
    versions="clash",
)
POSITION = Schema(
    "stock",
    roles(*_NAMING, "colour", "store", "size", *_HELD, "date", "week"),
    [_NAMING, _HELD],
    "stock",
    versions="clash",
)
DELIVERY = Schema("delivery", {**roles(*_NAMING, "colour", "size"), "units": DELIVERED}, [_NAMING, ["units"]], "units")
PACKS = Schema(
    "packs",
    roles("pack", "size", "units", "style", "group", "sizes"),
    [["pack"], ["size"], ["units"]],
    "units",
    versions="clash",
)
FLAGS = Schema("flags", roles("shift", "style", "brand", "verdict"), [["shift"]])


@dataclass(frozen=True)
class PlanningTable:
    """One of a buy's tables. Its columns are named for their roles or levels, and a date is a `day` number."""

    rows: Rows
    name: str
    notes: list[Note]


def read_planning_table(
    source: Source,
    schema: Schema,
    options: ReadOptions,
    catalog: Catalog | None = None,
    levels: Sequence[str] = (),
    scratch: Scratch | None = None,
    stores: Collection[str] = (),
) -> PlanningTable:
    """Read one of a buy's tables.

    Args:
        source: A file, a folder of Parquet, or a frame.
        schema: Which table it is.
        options: How to read it. Its conditions choose among the rows of a plan.
        catalog: Finds the style that a title or a SKU names.
        levels: Further columns to keep, if it has them.
        scratch: Where to keep the rows if they are too many for memory.
        stores: Those that other tables name.
    """
    read = partial(_read, schema, options, catalog, levels, stores)
    rows: Rows
    if scratch and (chunks := chunks_of(source, schema, options)):
        rows, said = RowsOnDisk.of(read, chunks, scratch)
        name, notes, count = said[0][0], merged(note for _, own in said for note in own), rows.distinct("style").height
    else:
        frame, (name, notes) = read(source)
        rows, count = RowsInMemory(frame), frame.height
    if not count and schema is not POSITION:
        raise InputError(f"{name}: has no rows.", *(piece for note in notes[1:] for piece in (" ", *note.pieces)))
    return PlanningTable(rows, name, notes)


def _read(
    schema: Schema,
    options: ReadOptions,
    catalog: Catalog | None,
    levels: Sequence[str],
    stores: Collection[str],
    source: Source,
) -> tuple[pl.DataFrame, tuple[str, list[Note]]]:
    table = open_table(source, schema, options, stores=stores)
    found = {level: find_header(level, table.other_headers) for level in levels if level not in table}
    table.roles |= {level: header for level, header in found.items() if header}
    if schema is PLAN and "style" in table and "sku" not in table:
        table.roles.pop("title", None)
    frame = read_figures(table, [role for role, *others in schema.needs if not others])
    if schema is PLAN:
        frame = _with_whole_chain(_with_styles(frame, table, catalog), table)
        table.leave_out(cancelled_rows(table.frame, table.roles), "cancelled")
        if ("sku" in table and "style" not in table) or find_header("size", table.other_headers):
            said = "are for one size each. A plan's units are shared by all the sizes of their style"
            table.tell(table.kept, said, warning=True)
        for condition in map(Condition.parse, table.options.where):
            holds = condition.holds(_tested(condition, frame, table, catalog), table.options.date_order)
            table.leave_out(~holds, f"not {condition}")
    elif schema in (POSITION, DELIVERY):
        frame = _with_products(frame, table, catalog, all_needed=schema is DELIVERY)
    if coming := [role for role in _HELD[1:] if role in frame]:
        settled = settled_rows(table.frame)
        table.tell(settled, "are for orders that are no longer open, which do not count")
        frame = frame.with_columns(pl.when(~pl.Series(settled)).then(pl.col(coming)))
    if time := next((role for role in ("date", "week") if role in table), None):
        days = table.days(time, last=True)[0]
        table.refuse(days.is_null() & ~pl.Series(matching(table.text(time), is_blank)), time, f"not a {time}")
        frame = frame.with_columns(day=days)
    frame = frame.drop("sku", "title", "variant", MATCHED, pl.selectors.starts_with("@"), strict=False)
    return table.counting(frame), (table.name, table.notes)


def _with_styles(frame: pl.DataFrame, table: Table, catalog: Catalog | None) -> pl.DataFrame:
    """Each row's style as the catalog names it. A SKU may also give its colour."""
    names = [name for name in NAMES if name in frame]
    if catalog or names[0] != "style":
        ids, products = distinct(frame, names)
        products, _ = identify(products, catalog.finder if catalog else None, None, guess=False)
        found = [name for name in ("style", "colour") if products[name].count() or name == "style"]
        frame = frame.with_columns(cleaned(products[name].cast(label_type()).gather(ids)) for name in found)
    table.refuse(frame["style"].is_null(), names[0], "but every row needs a style")
    return frame


def _with_whole_chain(frame: pl.DataFrame, table: Table) -> pl.DataFrame:
    """A row for "All stores" is a total if its style has rows for stores too, and otherwise the chain's plan."""
    if "store" not in frame or not (for_all := matching(frame["store"], _ALL_STORES.fullmatch)).any():
        return frame
    has_others = frame.select("style", others=table.kept & ~for_all).select(pl.col("others").any().over("style"))
    table.leave_out(for_all & has_others.to_series().to_numpy(), "totals")
    return frame.with_columns(frame["store"].set(pl.Series(for_all), None))


def _with_products(frame: pl.DataFrame, table: Table, catalog: Catalog | None, *, all_needed: bool) -> pl.DataFrame:
    """Each row's style and size. A row without them is refused if `all_needed`, and otherwise left out."""
    naming = next(role for role in _NAMING if role in frame)
    frame = complete_products(frame, table, catalog)[0]
    unknown = frame["style"].is_null() | pl.Series(matching(frame["size"], is_unsized))
    if catalog and naming != "style":
        unknown |= ~frame[MATCHED]
    if all_needed:
        table.refuse(unknown, naming, "which has no size, or is not in the catalog")
    examples = listed(table.text(naming).filter(unknown & pl.Series(table.kept)).drop_nulls().unique().sort(), 3)
    table.leave_out(unknown.to_numpy(), f"no size, or not in the catalog ({examples})", warning=True)
    return frame


def _tested(condition: Condition, frame: pl.DataFrame, table: Table, catalog: Catalog | None) -> pl.Series:
    """The column of the plan, or else of the catalog, that a condition is about."""
    if role := find_header(condition.column, frame.columns):
        return frame[role]
    if header := find_header(condition.column, table.frame.columns):
        return table.frame[header]
    if catalog and (column := catalog.columns.get(condition.column)):
        known = catalog.products.group_by("style").agg(pl.col(column).first(ignore_nulls=True).alias("value"))
        return frame.select(pl.col("style").cast(pl.String)).join(known, "style", "left", maintain_order="left")[
            "value"
        ]
    problem = f": no such column in the plan or the catalog. The plan has {listed(table.frame.columns, 20)}"
    raise InputError(Setting("where", str(condition)), problem)
