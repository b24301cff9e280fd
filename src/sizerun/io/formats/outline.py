"""A pivot table, or merged cells: a label stands once, on the first of its rows."""

from collections.abc import Mapping
from dataclasses import replace

import polars as pl

from sizerun.io.filters import TOTAL_WORDS
from sizerun.io.roles import TIME_ROLES
from sizerun.io.sheets import Sheet
from sizerun.notes import Note

_LABELS = (*TIME_ROLES, "year", "store", "group", "style", "title", "colour", "size")


def with_labels_repeated(sheet: Sheet, headers: Mapping[str, str]) -> Sheet:
    """A `sheet`, with some `headers` for its roles, in which every row has its labels.

    A blank is otherwise unknown. So it is filled only in the first columns, where no label comes twice under the same
    outer ones, and a row that has an outer label has the inner ones too.
    """
    labels = {headers[role] for role in _LABELS if role in headers}
    frame, outer = sheet.frame, list[str]()
    if sheet.format or sheet.origins is not None or frame.is_empty() or not frame[:, 0].has_nulls():
        return sheet
    is_total = pl.col(labels).cast(pl.String).str.contains(rf"(?i)\b(?:{TOTAL_WORDS})\b").fill_null(False)
    has_more = pl.any_horizontal(pl.nth(range(1, frame.width)).is_not_null())
    detail = frame.select(~pl.any_horizontal(False, is_total) & has_more).to_series()
    filled = frame.filter(detail)
    for header in frame.columns:
        if header not in labels or not _is_outlined(frame.filter(detail), filled, outer, header):
            break
        outer.append(header)
        filled = filled.with_columns(pl.col(header).forward_fill())
    if not outer:
        return sheet
    frame = frame.with_columns(pl.when(detail).then(pl.col(one).forward_fill()).otherwise(one) for one in outer)
    note = Note(f"{sheet.name}: a blank under {', '.join(outer)} repeats the label above it.")
    return replace(sheet, frame=frame, notes=[*sheet.notes, note])


def _is_outlined(rows: pl.DataFrame, filled: pl.DataFrame, outer: list[str], header: str) -> bool:
    stated = rows[header].is_not_null()
    if (
        stated.sum() >= 0.7 * rows.height
        or not stated[0]
        or (outer and (rows[outer[-1]].is_not_null() & ~stated).any())
    ):
        return False
    return not filled.filter(stated).select(*outer, header).is_duplicated().any()
