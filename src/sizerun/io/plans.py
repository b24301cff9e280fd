"""The tables of a buy: curves, plans, packs, stock, deliveries and flags. Each is some labels and some numbers."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import polars as pl
import polars.selectors as cs

from sizerun.data.labels import cleaned, encode, translated
from sizerun.data.stored import Pile, piled
from sizerun.data.text import fold, is_unsized, plain
from sizerun.errors import InputError
from sizerun.io.cells.dates import parse_days
from sizerun.io.cells.measures import parse_measure
from sizerun.io.cells.numbers import parse_counts, parse_number
from sizerun.io.files import Source, read_sheet
from sizerun.io.formats import wide
from sizerun.io.headers import assign_roles, describe, find_header, require, spellings
from sizerun.io.orders.lines import empty_rows
from sizerun.io.reader import Rows
from sizerun.io.roles import BUYING, Roles
from sizerun.notes import Note
from sizerun.runtime.arrays import Flags
from sizerun.settings.reading import ReadOptions

MOST_UNITS = 1_000_000

_WHOLE = ("units", "stock", "on_order")
_NUMBERS = (*_WHOLE, "demand", "price", "cost", "share", "low", "high", "sales_share", "sold", "lost_units", "shift")
_EXPLANATIONS = {
    "restson",
    "note",
    "notes",
    "comment",
    "comments",
    "remark",
    "remarks",
    "reason",
    "why",
    "cluster",
    "total",
}


@dataclass(frozen=True)
class Layout:
    needs: tuple[str, ...]
    may_have: tuple[str, ...] = ()
    open: bool = False
    """Whether each of its other columns of text is a level."""

    @property
    def roles(self) -> Roles:
        return {role: BUYING[role] for role in (*self.needs, *self.may_have)}


CURVES = Layout(
    ("size", "share"), ("style", "group", "store", "system", "low", "high", "sales_share", "sold", "lost_units"), True
)
PLAN = Layout(("style", "units"), ("colour", "group", "store", "demand", "price", "cost"))
PACKS = Layout(("pack", "size", "units"), ("style", "group"))
STOCK = Layout((), ("style", "sku", "colour", "store", "size", "stock", "on_order", "date", "week"))
DELIVERY = Layout(("units",), ("style", "sku", "colour", "size"))
FLAGS = Layout(("shift",), ("style", "brand", "verdict"))


@dataclass(frozen=True)
class Table:
    frame: pl.DataFrame
    """Its columns by role, or a level's by its `plain` header: labels as Enums, and Float64 numbers."""
    name: str
    headers: dict[str, str]
    notes: list[Note]
    pile: Pile | None = None
    """Where the rows are, if `frame` is only their digest."""


def read_table(
    source: Source,
    what: str,
    layout: Layout,
    options: ReadOptions,
    levels: Sequence[str] = (),
    pile: tuple[Sequence[Source], Path] | None = None,
) -> Table:
    """Also reads those of the `levels` that it has. It may have a column for each size. For a `pile`, give its chunks
    and a scratch folder."""
    read = partial(_read, what, layout, options, levels)
    table = read(source) if pile is None else piled(read, *pile)[0]
    if table.frame.is_empty():
        raise InputError(f"{table.name}: has no rows")
    return table


def _read(what: str, layout: Layout, options: ReadOptions, levels: Sequence[str], source: Source) -> Table:
    known = layout.roles
    sheet = read_sheet(source, what, spellings(known, options), options)
    roles = assign_roles(sheet.frame, known, options, sheet.name)
    measure = next((role for role in ("share", "units", "stock") if role in known), "")
    if "size" in known and (stacked := wide.stack(sheet, roles, measure)):
        sheet = stacked[0]
        roles = {role: header for role, header in roles.items() if header in sheet.frame} | {
            "size": "size",
            measure: measure,
        }
    for role in layout.needs:
        require(role, roles, sheet.name, sheet.frame.columns)
    free = [header for header in sheet.frame.columns if header not in roles.values()]
    roles |= {level: header for level in levels if level not in roles and (header := find_header(level, free))}
    if layout.open:
        roles |= {plain(header): header for header in free if _is_level(sheet.frame[header])}

    rows = Rows(sheet, [describe(sheet.name, roles)])
    rows.leave_out(empty_rows(sheet.frame.select(set(roles.values()))).to_numpy())
    rows.leave_out_headers(next(iter(roles.values()), sheet.frame.columns[0]))
    labels = pl.DataFrame(
        {
            role: cleaned(sheet.frame[h], _size if role == "size" else fold)
            for role, h in roles.items()
            if role not in (*_NUMBERS, "date", "week")
        }
    )
    rows.leave_out_totals(labels, roles)
    numbers = {role: _numbers(rows, role, header, options) for role, header in roles.items() if role in _NUMBERS}
    frame = labels.with_columns(**numbers) if labels.width else pl.DataFrame(numbers)
    if layout.open:
        frame = _without_remarks(frame, [role for role in labels.columns if role not in known], rows.kept)
    if sheet.height is not None:
        rows.leave_out(frame[measure].is_null().to_numpy())
    for role in layout.needs:
        rows.refuse(
            frame[role].is_null(), roles[role], f"but every row needs {'its units' if role == 'units' else f'a {role}'}"
        )
    if time := next((role for role in ("date", "week") if role in roles), None):
        day = parse_days(sheet, time, roles, options.date_order, last=True)[0]
        rows.refuse(day.is_null(), roles[time], f"not a {time}")
        rows.leave_out(
            (day < (day.filter(rows.kept | rows.witnesses).max() or 0)).fill_null(True).to_numpy(),
            "not of the latest date",
        )
    return Table(frame.filter(rows.kept), sheet.name, roles, rows.notes)


def amounts(column: pl.Series, decimal: str | None) -> pl.Series:
    """Prices, and shares with or without a percent sign. Infinite where a cell is no number."""

    def amount(text: str) -> float | None:
        if fold(text) in ("", "-", "n/a", "nan", "null"):
            return None
        found = parse_measure(text, None, decimal)
        found = parse_number(fold(text), decimal) if found is None else found  # a negative, as accountants write it
        return float("inf") if found is None else found / (100 if "%" in text else 1)

    if column.dtype.is_numeric():
        return column.cast(pl.Float64).fill_nan(None)
    quick = column.cast(pl.String).cast(pl.Float64, strict=False).fill_nan(None)
    return quick if quick.count() == column.count() and decimal != "," else translated(column, amount, pl.Float64)


def _size(text: str) -> str | None:
    return None if is_unsized(text) else fold(text)


def _numbers(rows: Rows, role: str, header: str, options: ReadOptions) -> pl.Series:
    if role in (*_WHOLE, "demand"):
        column = parse_counts(rows.sheet, header, options.decimal).cast(pl.Float64)
        rows.refuse(column.is_finite() & (column > MOST_UNITS), header, f"above the limit of {MOST_UNITS:,}")
    else:
        column = amounts(rows.sheet.frame[header], options.decimal)
    rows.refuse(column.is_infinite(), header, "not a number")
    if role in _WHOLE:
        rows.refuse((column - column.round()).abs() > 1e-6, header, "not a whole number of garments")
    if role not in ("stock", "shift"):
        rows.refuse(column < 0, header, "below zero")
    return column.round() if role in _WHOLE else column


def _without_remarks(frame: pl.DataFrame, extras: list[str], kept: Flags) -> pl.DataFrame:
    """A column that cuts up curves whose shares add up to 1 or 100 without it is no level."""
    for name in extras:
        rows, others = frame.filter(kept), frame.select(cs.enum() | cs.categorical()).drop(name, "size").columns
        curves = rows.group_by(others or pl.lit(0)).agg(pl.sum("share"), parts=pl.n_unique(name))
        whole = curves["share"].is_between(0.97, 1.03).all() or curves["share"].is_between(97, 103).all()
        frame = frame.drop(name) if whole and (curves["parts"] > 1).any() else frame
    return frame


def _is_level(column: pl.Series) -> bool:
    """Text, or a few whole numbers, as departments may be. Other numbers are figures for each size."""
    if plain(column.name) in _EXPLANATIONS or column.dtype.is_nested() or not column.count():
        return False
    texts = list(encode(column).texts.values())
    numeric = all(parse_measure(text, None, None) is not None for text in texts[:200])
    return not numeric or (len(texts) <= len(column) / 2 and all(fold(text).isdigit() for text in texts))
