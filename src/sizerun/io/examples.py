"""Any table of labelled examples."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from sizerun.data.labels import as_text, cleaned
from sizerun.data.text import plain
from sizerun.errors import InputError
from sizerun.io.cells.dates import parse_days
from sizerun.io.cells.numbers import parse_counts
from sizerun.io.files import Source
from sizerun.io.headers import find_header
from sizerun.io.reader import Table, open_table
from sizerun.io.schema import Schema
from sizerun.io.sheets import Sheet
from sizerun.messages import Setting, listed
from sizerun.notes import Note
from sizerun.settings.reading import ReadOptions


@dataclass(frozen=True)
class Labelled:
    typed: pl.DataFrame
    """The rows as they came, without the empty ones. Decimal commas have become numbers."""
    features: pl.DataFrame
    """Float64 or text. The group is one of them."""
    roles: dict[str, pl.Series]
    """`target`; and if they were named, `group` as text, `query` and `unit` as numbers from 1, `date` as a number of
    days, and `weight`."""
    notes: list[Note]


def read_labelled(source: Source, named: Mapping[str, str], ignore: Sequence[str], options: ReadOptions) -> Labelled:
    """Read a table of examples.

    Args:
        source: A file or a frame.
        named: The header of the `target`, and of any `group`, `query`, `unit`, `date` and `weight`.
        ignore: The headers that are no features.
        options: How to read it.
    """
    spelt = {name: [{plain(name)}] for name in [*named.values(), *ignore]}
    table = open_table(source, Schema("examples", spelt, is_report=False), options)
    sheet, options, table.roles = table.sheet, table.options, {}
    headers = {role: _header(sheet, name, role) for role, name in named.items()}
    unused = {_header(sheet, name, "ignore") for name in ignore} | {headers[r] for r in headers if r != "group"}
    if nested := [name for name, dtype in sheet.frame.schema.items() if dtype.is_nested() or dtype == pl.Binary]:
        raise InputError(f"{sheet.name}: {listed(nested)} must hold numbers or text, and not lists or bytes")
    if not options.decimal and any(_has_decimal_commas(column) for column in sheet.frame.head(1000)):
        options = replace(options, decimal=",")
    roles: dict[str, pl.Series] = {}
    for role in [one for one in headers if one in ("group", "query", "unit")]:
        labels = cleaned(sheet.frame[headers[role]]).cast(pl.String)
        roles[role] = labels if role == "group" else labels.rank("dense")
    if "weight" in headers:
        roles["weight"] = _values(table, headers["weight"], options).cast(pl.Float64, strict=False)
        table.refuse((roles["weight"] < 0).fill_null(False), headers["weight"], "but a weight cannot be below 0")
    roles["target"] = _values(table, headers["target"], options)
    if "date" in headers:
        roles["date"] = parse_days(sheet, "date", headers, options.date_order, last=False)[0]
    for role, column in roles.items():
        table.refuse(column.is_null() & (role not in ("group", "unit")), headers[role], f"but every row needs a {role}")
    features = pl.DataFrame(_values(table, header, options) for header in sheet.frame.columns if header not in unused)
    features = features.filter(table.kept) if features.width else features
    features = features.select(column.name for column in features if column.count())
    if not features.width:
        raise InputError(f"{sheet.name}: has no other column to learn {headers['target']} from")
    kinds = {"numbers": features.select(pl.col(pl.Float64)).columns, "text": features.select(pl.col(pl.String)).columns}
    said = "; ".join(f"{kind}: {listed(names, 12)}" for kind, names in kinds.items() if names)
    roles = {role: column.filter(table.kept) for role, column in roles.items()}
    typed = sheet.frame.filter(table.kept)
    if options.decimal == ",":  # or the table would be written with two kinds of decimal mark
        named_numbers = (roles[role].alias(headers[role]) for role in ("target", "weight") if role in roles)
        numbers = {one.name: one for one in (*features, *named_numbers) if one.dtype == pl.Float64}
        typed = typed.with_columns(
            one for name, one in numbers.items() if typed[name].cast(pl.String).str.contains(",").any()
        )
    return Labelled(typed, features, roles, [Note(f"{sheet.name}: {said}.")])


def _header(sheet: Sheet, name: str, option: str) -> str:
    if header := find_header(name, sheet.frame.columns):
        return header
    raise InputError(
        Setting(option, name), f" is not a column of {sheet.name}. It has {listed(sheet.frame.columns, 20)}"
    )


def _has_decimal_commas(column: pl.Series) -> bool:
    """One such column settles what 1.971 is in the others."""
    return column.dtype == pl.String and (column.str.contains(r"^-?(\d+,\d\d?|0,\d+)$").sum() > 0.3 * column.count())


def _values(table: Table, header: str, options: ReadOptions) -> pl.Series:
    """Numbers if nearly every cell is one, and then any other cell is an error. Otherwise text."""
    column = table.sheet.frame[header]
    if column.dtype.is_numeric() or column.dtype == pl.Boolean:
        numbers = column.cast(pl.Float64).fill_nan(None)
    else:
        column = as_text(column).set(pl.Series(~table.kept), None)
        numbers = column.str.strip_chars().cast(pl.Float64, strict=False).fill_nan(None)
        if options.decimal == "," or numbers.count() < column.count():
            bare = column.str.replace(r"^\s*[$€£¥]|[$€£¥%]\s*$", "")
            numbers = parse_counts(Sheet(bare.to_frame(), table.sheet.name), header, options.decimal, np.float64)
        if numbers.is_infinite().sum() > 0.05 * numbers.count():
            return cleaned(column).cast(pl.String)
    table.refuse(numbers.is_infinite(), header, "not a number like the rest")
    return numbers.alias(header)
