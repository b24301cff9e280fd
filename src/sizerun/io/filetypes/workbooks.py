"""Workbooks, and which of their sheets hold a table."""

import re
from collections.abc import Sequence
from contextlib import suppress
from itertools import combinations
from pathlib import Path

import polars as pl

from sizerun.data.text import fold, plain
from sizerun.errors import AmbiguousInputError, InputError
from sizerun.io.cells.dates import period_named
from sizerun.io.filetypes.archives import check_file
from sizerun.io.roles import SALES, TIME_ROLES
from sizerun.io.sheets import ROWS_ABOVE_HEADER, Sheet, below_header, best_header
from sizerun.messages import Setting, listed

_OF_ANOTHER_TABLE = re.compile(
    r"\b(?:old|ly|last|prev\w*|backup|example|template|total|all)\b|summary|forecast|plan|budget|return|refund|stock"
    r"|inventory|sales|deliver|receipt|transfer|purchase|override|current"
)
_PLACE_OR_TIME = set[str]().union(*(tier for role in ("store", "year", *TIME_ROLES) for tier in SALES[role]))


def is_workbook(data: bytes) -> bool:
    """Whether some `data` begins as a workbook does, whatever its file is called."""
    return data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0"))


def sheet_names(path: Path) -> list[str]:
    """The sheets of the workbook at a `path`; none if it is no workbook that can be read."""
    if not re.fullmatch(r"\.(xls[xmb]?|ods)", path.suffix.lower()) or not path.is_file():
        return []
    import fastexcel

    check_file(path)
    with suppress(fastexcel.FastExcelError):
        return fastexcel.read_excel(path).sheet_names
    return []


def read_grids(data: bytes, name: str, wanted: Sequence[str], rows: int | None) -> dict[str, pl.DataFrame | None]:
    """So many `rows` of each sheet in the `data` of the file with a `name`. Beside `wanted` ones, others are None."""
    import fastexcel

    try:
        book = fastexcel.read_excel(data)
        return dict.fromkeys(book.sheet_names) | {
            label: book.load_sheet(label, header_row=None, skip_rows=0, n_rows=rows, dtypes="string").to_polars()
            for label in _named(book.sheet_names, wanted) or book.sheet_names
        }
    except fastexcel.FastExcelError as error:
        raise InputError(f"{name}: is not a workbook that can be read") from error


def choose_sheets(
    grids: dict[str, pl.DataFrame | None], name: str, what: str | None, known: set[str], wanted: Sequence[str]
) -> list[Sheet]:
    """The sheet that is named as the table, or has its best header; or several that are parts of it.

    Args:
        grids: The cells of each sheet that was read.
        name: The file's.
        what: The kind of table. With None, every sheet that has a known header is taken.
        known: The `plain` headers that are understood.
        wanted: The sheets that the user named, for this table or for others.
    """
    named = _named(list(grids), wanted)
    filled = {label: grid for label in named or grids if (grid := grids[label]) is not None and not grid.is_empty()}
    if not filled:
        raise InputError(f"{name}: is empty")
    scores = {
        label: best_header(grid.head(ROWS_ABOVE_HEADER).iter_rows(), known, name)[1] for label, grid in filled.items()
    }
    most = max(scores.values())
    sheets = {
        label: below_header(grid, name if len(grids) == 1 else f"{name}, sheet {label}", known)
        for label, grid in filled.items()
        if scores[label] or not most
    }
    if own := next((label for label in sheets if fold(label) == what and most), None):
        best = [label for label in sheets if label == own or _may_continue(own, label, sheets)]
    else:
        best = [label for label in sheets if scores[label] == most or (not what and scores[label] > 1)]
        if all(map(period_named, best)):  # a month may lack a column that the others have
            best = [label for label in sheets if label in best or (period_named(label) and scores[label] > 1)]
    parts, periods = [sheets[label] for label in best], set(map(period_named, best))
    if len(best) == 1 or not most or not what:
        return parts[: None if most else 1]
    if (len(periods) == 1 and None not in periods) or (_are_alike(parts) and (named or _are_apart(parts))):
        return parts
    problem = f"{name}: several sheets could hold the {what}: {listed(best)}. Choose with "
    raise AmbiguousInputError(problem, Setting("sheet", best[0]), ", or name each that is a part of it")


def _may_continue(own: str, other: str, sheets: dict[str, Sheet]) -> bool:
    """Whether a sheet may be more of the table that another is named as, or a second version of it."""
    pair, rest = [sheets[own], sheets[other]], fold(other).replace(fold(own), "")
    return _are_alike(pair) and not _OF_ANOTHER_TABLE.search(rest) and (rest != fold(other) or _are_apart(pair))


def _named(labels: list[str], wanted: Sequence[str]) -> list[str]:
    return [label for label in labels if fold(label) in map(fold, wanted)]


def _are_alike(sheets: list[Sheet]) -> bool:
    return len({frozenset(map(plain, sheet.frame.columns)) for sheet in sheets}) == 1


def _are_apart(sheets: list[Sheet]) -> bool:
    """Whether no two have a row for the same store and time, so that none is another version of another."""

    def places_and_times(sheet: Sheet) -> set[tuple[str, ...]]:
        headers = sorted((header for header in sheet.frame.columns if plain(header) in _PLACE_OR_TIME), key=plain)
        return set(sheet.frame.select(headers).drop_nulls().unique().rows()) if headers else {()}

    return all(one.isdisjoint(other) for one, other in combinations(map(places_and_times, sheets), 2))
