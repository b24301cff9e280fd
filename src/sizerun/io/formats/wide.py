"""Tables with a column for each size, week or store, stacked into a row for each."""

import re
from collections.abc import Collection, Mapping
from dataclasses import replace

import polars as pl

from sizerun.data.text import fold, plain, words_of
from sizerun.io.cells.dates import parse_day
from sizerun.io.cells.numbers import small_counts
from sizerun.io.roles import SALES, Roles
from sizerun.io.sheets import Sheet
from sizerun.sizes import looks_like_date, parse_size

_MEASURE = r"(?i)^(?:units|qty|quantity|sold|sales|stock|inventory|on hand)[ _:-]+|[ _-]+(?:units|qty|sold|stock)$"
_TOTAL = re.compile(r"\b(?:totals?|sum|all|chain|gesamt|summe|totale|totaal)\b")
_NO_PLACE = re.compile(
    r"\b(?:id|no|nr|code|number|price|cost|value|amount|revenue|sales|sold|margin|tax|vat|discount|rrp|rank|year|weight"
    r"|returns?|returned|refunds?|net|gross|units?|pairs?|pieces|qty|quantity|count|min|max|orders?|ordered|days|weeks"
    r"|start|end|opening|closing|open|close|begin|beginning|in|out|available|committed|reserved|incoming|transit|hand"
    r"|level|cover|received|plan|forecast|demand|budget|column|ly|ty|last|this|ytd|size|length|pack|age|season)\b"
)


def stack(
    sheet: Sheet, headers: Mapping[str, str], roles: Roles, measure: str, stores: Collection[str], chosen: list[str]
) -> tuple[Sheet, str, list[str]] | None:
    """The sheet with its figures in one column; whether they stood under a `size`, `week` or `store`; and which.

    Args:
        sheet: The table as it came. The result is None if it is not a wide one.
        headers: The header for each role that was found in it.
        roles: Those that it may have.
        measure: The name for the column of figures.
        stores: Those that the task's other tables name.
        chosen: The headers that the user says are the store.
    """
    taken = [header for header in headers.values() if len(chosen) < 2 or header not in chosen]
    free = {header: re.sub(_MEASURE, "", header) for header in sheet.frame.columns if header not in taken}
    sizes = {header: re.sub("(?i)^size[ _:-]+", "", label) for header, label in free.items()}
    sizes = {header: label for header, label in sizes.items() if parse_size(label).known}
    periods = {header: label for header, label in free.items() if _is_period(label)}
    fewest = 1 if measure == "share" and measure not in headers else 2  # an override may set one size
    labels: Mapping[str, str] = {}
    if len(chosen) > 1:
        role, labels = "store", {header: free[header] for header in chosen}
    elif "size" in roles and "size" not in headers and len(sizes) >= fewest:
        role, labels = "size", sizes | {header: label for header, label in free.items() if looks_like_date(label)}
    elif "week" in roles and not {"date", "week"} & headers.keys() and len(periods) > 1:
        role, labels = "week", periods
    elif "store" in roles and "store" not in headers and not chosen and measure != "share":
        role, labels = "store", _stores(sheet.frame, free, headers.get(measure), stores)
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
    return (
        replace(sheet, frame=frame, height=sheet.frame.height, stacked=list(labels), roles=roles_left),
        role,
        list(labels.values()),
    )


def _is_period(label: str) -> bool:
    return any(parse_day(fold(label), "week", order) for order in ("dmy", "mdy"))


def _stores(frame: pl.DataFrame, free: Mapping[str, str], figure: str | None, known: Collection[str]) -> dict[str, str]:
    """Those of the `free` columns that are each a store's, if more than their holding counts says so."""
    if len(free) < 2:
        return {}
    counts = {
        header: one for header in filter(None, [*free, figure]) if (one := small_counts(frame[header])) is not None
    }
    totals = [header for header in counts if header == figure or _TOTAL.search(words_of(header))]
    names = set(map(fold, known))
    places = {header: free[header] for header in counts if header not in totals}
    places = {
        one: label for one, label in places.items() if fold(label) in names or not _NO_PLACE.search(words_of(label))
    }
    if len(places) < 2:
        return {}
    whole = pl.select(pl.sum_horizontal(counts[header] for header in places)).to_series()
    if any((counts[total].fill_null(0) == whole).sum() >= 0.9 * len(whole) for total in totals) and whole.sum():
        return places
    named = sum(fold(label) in names or label != one or _is_store_word(label) for one, label in places.items())
    return places if not figure and (named > 1 or len(places) > 2) else {}


def _is_store_word(label: str) -> bool:
    return any(not tier.isdisjoint(words_of(label).split()) for tier in SALES["store"])
