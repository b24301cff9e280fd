"""All the files of one table: those of a folder that belong to it, and their rows one below the other."""

import re
from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from sizerun.data.text import words_of
from sizerun.errors import InputError
from sizerun.io.cells.dates import holds_dates, period_in_name
from sizerun.io.files import Source, read_files, several
from sizerun.io.formats.known import made_ordinary
from sizerun.io.headers import assign_roles, find_header, spellings
from sizerun.io.kinds import kinds_of
from sizerun.io.overlaps import without_repeats
from sizerun.io.roles import TIME_ROLES
from sizerun.io.schema import Schema
from sizerun.io.sheets import Sheet
from sizerun.messages import Setting, listed
from sizerun.notes import Note
from sizerun.settings.reading import ReadOptions

_RUNNING = re.compile(r"\b(?:ytd|std|to date|cumulative|cumul|kumuliert)\b")


def read_sheets(source: Source, schema: Schema, options: ReadOptions, *, head: bool = False) -> list[Sheet]:
    """Each sheet of a table that has rows, as an ordinary table.

    Args:
        source: Its files, folders, archives or frames.
        schema: What kind of table it is.
        options: Those for this table.
        head: Whether the first rows of each will do.
    """
    known, sheets = spellings(schema.roles, options), list[Sheet]()
    for one in several(source):
        sheets += _belonging(read_files(one, schema.name, known, options, head=head), schema.name)
    if not sheets:
        raise InputError(Setting(schema.name), " is an empty list. Give one table or more")
    filled = [sheet for sheet in sheets if sheet.frame.height]
    if not filled and not schema.may_be_empty:
        raise InputError(f"{sheets[0].name}: has no rows")
    return _dated_by_name([made_ordinary(sheet, schema.name) for sheet in filled or sheets[:1]], schema, options)


def _belonging(files: list[list[Sheet]], table: str) -> list[Sheet]:
    """A folder or an archive may hold a shop's other tables too."""
    kinds = [kinds_of(sheets[0]) if len(files) > 1 else [table] for sheets in files]
    has_own = any(own[:1] == [table] for own in kinds)  # then a catalog need not serve as the stock, or the reverse
    fits = [table in own and not (has_own and {own[0], table} == {"catalog", "stock"}) for own in kinds]
    others = [sheets[0].name for sheets, fit in zip(files, fits, strict=True) if any(fits) and not fit]
    first, *rest = (sheet for sheets in files if sheets[0].name not in others for sheet in sheets)
    notes = [Note(f"Not read as the {table}: {listed(others, 8)}.")] if others else []
    return [replace(first, notes=[*first.notes, *notes]), *rest]


def _dated_by_name(sheets: list[Sheet], schema: Schema, options: ReadOptions) -> list[Sheet]:
    """Exports without dates are often saved under one, as `stock 2026-03-31.csv`."""
    periods = [period for sheet in sheets if (period := period_in_name(sheet.own_name))]
    if len(set(periods)) < 2 or len(periods) < len(sheets) or len({role for role, _ in periods}) > 1:
        return sheets
    role, times = periods[0][0], {one: schema.roles[one] for one in TIME_ROLES if one in schema.roles}
    if role not in times or any(
        assign_roles(one, times, options) or any(map(holds_dates, one.frame)) for one in sheets
    ):
        return sheets
    if schema.name == "sales" and all(_RUNNING.search(words_of(sheet.own_name)) for sheet in sheets):
        raise InputError(
            f"{listed((one.name for one in sheets), 3)}: by their names, running totals. Give only the latest"
        )
    note = Note(f"The {role}s of the {schema.name} were taken from the names of its files or sheets.")
    return [
        replace(sheet, frame=sheet.frame.with_columns(pl.lit(text).alias(role)), notes=[*sheet.notes, note])
        for sheet, (_, text) in zip(sheets, periods, strict=True)
    ]


def one_below_another(sheets: Sequence[Sheet]) -> Sheet:
    """Some `sheets` as one. Each row's `file` is an Enum of their names, which are made distinct."""
    if len(sheets) == 1:
        return sheets[0]
    names: list[str] = []
    for at, sheet in enumerate(sheets, 1):
        names.append(f"{sheet.name} (file {at})" if sheet.name in names else sheet.name)
    files = (pl.lit(name, pl.Enum(names)) for name in names)
    clashing = {one.name for sheet in sheets for one in sheet.frame if _clashes(one, sheets)}
    frames = (sheet.frame.cast(dict.fromkeys(clashing & {*sheet.frame.columns}, pl.String)) for sheet in sheets)
    return Sheet(
        pl.concat(frames, how="diagonal_relaxed", rechunk=True),
        _joint_name(names),
        roles={role: header for sheet in reversed(sheets) for role, header in sheet.roles.items()},
        origins=pl.concat(sheet.traced().with_columns(file=file) for sheet, file in zip(sheets, files, strict=True)),
        format=next((sheet.format for sheet in sheets if sheet.format), None),
        notes=list({note.text: note for sheet in sheets for note in sheet.notes}.values()),
    )


def _joint_name(names: list[str]) -> str:
    books, _, labels = zip(*(name.partition(", sheet ") for name in names), strict=True)
    return f"{books[0]}, sheets {listed(labels, 3)}" if len(set(books)) == 1 and all(labels) else listed(names, 3)


def _clashes(column: pl.Series, sheets: Sequence[Sheet]) -> bool:
    first = next(sheet.frame[column.name] for sheet in sheets if column.name in sheet.frame).dtype
    return first != column.dtype and not (first.is_numeric() and column.dtype.is_numeric()) and not first.is_nested()


def as_one_table(sheets: list[Sheet], schema: Schema, options: ReadOptions) -> Sheet:
    """Some `sheets` of a table with a `schema`, read with some `options`, as one. What they repeat counts once."""
    if len(sheets) == 1:
        return sheets[0]
    headers: dict[str, str] = {}
    aligned = [_aligned(sheet, assign_roles(sheet, schema.roles, options), headers, sheets[0]) for sheet in sheets]
    whole = one_below_another(aligned)
    whole = replace(whole, roles={role: "" for role, header in whole.roles.items() if not header} | headers)
    return without_repeats(whole, headers, schema) if schema.is_report else whole


def _aligned(sheet: Sheet, own: dict[str, str], headers: dict[str, str], first: Sheet) -> Sheet:
    """Each role's column takes the header that it first had, and any other that of the first sheet."""
    for role, header in own.items():
        clashes = header in headers.values() and sheet is not first
        headers.setdefault(role, f"{header} ({role})" if clashes else header)
    columns = {headers[role]: header for role, header in own.items()}
    for header in (header for header in sheet.frame.columns if header not in own.values()):
        name = find_header(header, first.frame.columns) or header
        columns[f"{header} (unused)" if name in (*columns, *headers.values()) else name] = header
    return replace(sheet, frame=sheet.frame.select(**columns))
