"""Tables with a column for each size, week or store, stacked into a row for each."""

import re
from collections.abc import Collection, Mapping
from dataclasses import replace

import polars as pl

from sizerun.data.text import fold, plain
from sizerun.io.cells.dates import parse_day
from sizerun.io.cells.numbers import small_counts
from sizerun.io.formats.store_columns import store_columns
from sizerun.io.roles import Roles
from sizerun.io.sheets import Sheet
from sizerun.messages import listed
from sizerun.notes import Note
from sizerun.sizes import looks_like_date, parse_size

_MEASURE = r"(?i)^(?:units|qty|quantity|sold|sales|stock|inventory|on hand)[ _:-]+|[ _-]+(?:units|qty|sold|stock)$"


def stack(
    sheet: Sheet, headers: Mapping[str, str], roles: Roles, measure: str, stores: Collection[str], chosen: list[str]
) -> tuple[Sheet, str] | None:
    """The sheet with its figures in one column; and whether they stood under a `size`, `week` or `store`.

    Args:
        sheet: The table as it came. The result is None if it is not a wide one.
        headers: The header for each role that was found in it.
        roles: Those that it may have.
        measure: The name for the column of figures.
        stores: Those that the task's other tables name.
        chosen: The headers that the user says are the store.
    """
    # A store's own column may be headed `Outlet`, or be the one that the user has named.
    store = headers.get("store")
    may_be_one = len(chosen) > 1 or (store and measure not in headers and small_counts(sheet.frame[store]) is not None)
    taken = [header for header in headers.values() if not (may_be_one and header in (store, *chosen))]
    free = {header: re.sub(_MEASURE, "", header) for header in sheet.frame.columns if header not in taken}
    sizes = {header: re.sub("(?i)^size[ _:-]+", "", label) for header, label in free.items()}
    sizes = {header: label for header, label in sizes.items() if parse_size(label).known}
    periods = {header: label for header, label in free.items() if _is_period(label)}
    fewest = 1 if measure == "share" and measure not in headers else 2  # an override may set one size
    labels, notes = dict[str, str](), list[Note]()
    if len(chosen) < 2 and "size" in roles and "size" not in headers and len(sizes) >= fewest:
        role, labels = "size", sizes | {header: label for header, label in free.items() if looks_like_date(label)}
    elif len(chosen) < 2 and "week" in roles and not {"date", "week"} & headers.keys() and len(periods) > 1:
        role, labels = "week", periods
    elif "store" in roles and (may_be_one or not (store or chosen)) and measure != "share":
        role, (labels, notes) = "store", store_columns(sheet, free, headers.get(measure), stores, chosen)
    if not labels:
        return None
    # A blank cell stays, as a row with no figure, so that each row can still be traced to its line.
    others = [header for header in sheet.frame.columns if header not in labels and plain(header) not in (role, measure)]
    frame = (
        sheet.frame.select(*others, pl.col(labels.keys()).cast(pl.String))
        .unpivot(list(labels), index=others, variable_name=role, value_name=measure)
        .with_columns(pl.col(role).replace(labels))
    )
    roles_left = {own: header for own, header in sheet.roles.items() if own not in (role, measure)}
    names = f": {listed(labels.values(), 6)}" if role == "store" else ""
    notes = [*sheet.notes, Note(f"{sheet.name}: read as a column for each {role}{names}."), *notes]
    return replace(
        sheet, frame=frame, height=sheet.frame.height, stacked=list(labels), roles=roles_left, notes=notes
    ), role


def _is_period(label: str) -> bool:
    return any(parse_day(fold(label), "week", order) for order in ("dmy", "mdy"))
