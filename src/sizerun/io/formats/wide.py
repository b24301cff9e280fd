"""Tables with a column for each size, or for each week, stacked into a row for each."""

import re
from collections.abc import Mapping
from dataclasses import replace

import polars as pl

from sizerun.data.text import fold, plain
from sizerun.io.cells.dates import parse_day
from sizerun.io.files import Sheet
from sizerun.sizes import looks_like_date, parse_size

_MEASURE = r"(?i)^(?:units|qty|quantity|sold|sales|stock)[ _:-]+|[ _-]+(?:units|qty|sold)$"


def stack(sheet: Sheet, headers: Mapping[str, str], measure: str, *, weeks: bool) -> tuple[Sheet, str] | None:
    """The sheet with its figures in one column, and whether their headers were each a `size` or a `week`.

    Args:
        sheet: The table as it came. The result is None if it is not a wide one.
        headers: The header for each role that was found in it.
        measure: The name for the column of figures.
        weeks: Whether it may have a column for each week.
    """
    free = {header: re.sub(_MEASURE, "", header) for header in sheet.frame.columns if header not in headers.values()}
    sizes = {header: re.sub("(?i)^size[ _:-]+", "", label) for header, label in free.items()}
    sizes = {header: label for header, label in sizes.items() if parse_size(label).known}
    periods = {header: label for header, label in free.items() if _is_period(label)}
    fewest = 1 if measure == "share" and measure not in headers else 2  # an override may set one size
    if "size" not in headers and len(sizes) >= fewest:
        mangled = {header: label for header, label in free.items() if looks_like_date(label)}
        role, labels = "size", sizes | mangled
    elif weeks and not {"date", "week"} & headers.keys() and len(periods) > 1:
        role, labels = "week", periods
    else:
        return None
    # A blank cell stays, as a row with no figure, so that each row can still be traced to its line.
    others = [header for header in sheet.frame.columns if header not in labels and plain(header) not in (role, measure)]
    frame = (
        sheet.frame.select(*others, pl.col(labels.keys()).cast(pl.String))
        .unpivot(list(labels), index=others, variable_name=role, value_name=measure)
        .with_columns(pl.col(role).replace(labels))
    )
    return replace(sheet, frame=frame, height=sheet.frame.height), role


def _is_period(label: str) -> bool:
    return any(parse_day(fold(label), "week", order) for order in ("dmy", "mdy"))
