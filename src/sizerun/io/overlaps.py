"""Rows that a later file of the same table has too. `sales.repeats` compares sales that have no order numbers."""

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace

import polars as pl

from sizerun.data.text import words_of
from sizerun.errors import AmbiguousInputError
from sizerun.io.headers import assign_roles
from sizerun.io.roles import ORDERS, SALES, TIME_ROLES
from sizerun.io.schema import Schema
from sizerun.io.sheets import Sheet
from sizerun.settings.reading import ReadOptions

_NAMING = ("style", "sku", "title", "variant", "colour", "size", "store", "pack", "group", "system")
_COMING = ("on_order", "in_transit")
_OF_A_PART = re.compile(r"\b(?:region|area|channel|country|market|cluster|gender|drop|phase)\b")
_OF_A_LINE = {role: SALES[role] for role in ("style", "sku", "title", "variant", "size", "store", "date")}


def without_repeats(whole: Sheet, headers: Mapping[str, str], schema: Schema) -> Sheet:
    """The `whole` of several files, with the `headers` of a `schema`'s roles, in which repeated rows are spare.

    Rows without dates, such as those of two deliveries, may well be alike; but not all the rows of a file.
    """
    frame, file = whole.frame, whole.traced()["file"].to_physical()
    times = [headers[role] for role in (*TIME_ROLES, "outcome_date") if role in headers][:1]
    key = [*(headers[role] for role in _NAMING if role in headers), *times]
    key += [header for header in frame.columns if _OF_A_PART.search(words_of(header))]
    rows = _hashes(frame, frame.columns)
    if schema.versions == "replace":
        return _sparing(whole, _later(file, _hashes(frame, key, _layouts(frame, file))))
    if not times:
        rows = pl.DataFrame({"file": file, "row": rows // 2**32}).select(pl.sum("row").over("file")).to_series()
    elif "order" in headers:
        rows = _hashes(frame, [headers["order"], *key]).zip_with(frame[headers["order"]].is_not_null(), rows)
    whole = _sparing(whole, _later(file, rows))
    if schema.versions == "clash" and (schema.figure in headers or headers.keys().isdisjoint(_COMING)):
        _refuse_versions(whole, key, headers.get(schema.figure or ""))
    return whole


def without_repeated_orders(whole: Sheet, options: ReadOptions) -> Sheet:
    """The `whole` of some files of sales, read with some `options`. An order line counts from the last that has it.

    A later export may say that the line was cancelled. Lines with other numbers are other sales, however alike.
    """
    if whole.origins is None or not isinstance(whole.origins["file"].dtype, pl.Enum):
        return whole
    with suppress(AmbiguousInputError):
        headers = assign_roles(whole, {**_OF_A_LINE, "order": ORDERS["order"]}, options)
        if {"order", "date"} <= headers.keys() and whole.frame[headers["order"]].count() > 0.9 * whole.frame.height:
            lines = _hashes(whole.frame, headers.values())
            return replace(_sparing(whole, _later(whole.origins["file"].to_physical(), lines)), are_apart=True)
    return whole


def _hashes(frame: pl.DataFrame, headers: Iterable[str], *more: pl.Series) -> pl.Series:
    cells = frame.select(*dict.fromkeys(headers), *more).select(pl.exclude(pl.Object, pl.List))
    return cells.cast(pl.String, strict=False).hash_rows()


def _layouts(frame: pl.DataFrame, file: pl.Series) -> pl.Series:
    """Files that fill other columns say other things of a product, and are no versions of each other."""
    return (
        frame.with_columns(file.alias("@file"))
        .select(pl.all().is_not_null().any().over("@file"))
        .hash_rows()
        .alias("@layout")
    )


def _later(file: pl.Series, rows: pl.Series) -> pl.Series:
    """Which of some hashed `rows` a later file has too."""
    return pl.DataFrame({"file": file, "row": rows}).select(pl.col("file") < pl.max("file").over("row")).to_series()


def _sparing(whole: Sheet, rows: pl.Series) -> Sheet:
    again = pl.when(rows).then(pl.lit("another file has them too"))
    return replace(whole, origins=whole.traced().with_columns(spare=pl.coalesce("spare", again)))


def _refuse_versions(whole: Sheet, key: list[str], figure: str | None) -> None:
    """Two versions of a plan or of a count do not add up. Rows without that figure, such as open orders, do."""
    origins = whole.traced().with_row_index("at").with_columns(key=_hashes(whole.frame, key))
    stated = whole.frame[figure].is_not_null() if figure else True
    origins = origins.filter(pl.col("spare").is_null(), stated)
    twice = origins.filter(pl.col("file").n_unique().over("key") > 1)
    if twice.height:
        rows = twice.filter(key=twice["key"][0]).unique("file", keep="first", maintain_order=True)["at"]
        raise AmbiguousInputError(
            f"{whole.where(rows[0])} and {whole.where(rows[1])} are for the same goods. If these are two versions, "
            "give only the latest. If they add up, give them a column for the store, or put them in one file"
        )
