"""A shop's table of stores, channels and warehouses."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from sizerun.data.labels import translated
from sizerun.data.locations import KINDS, WAREHOUSE
from sizerun.data.rows import RowsInMemory
from sizerun.data.text import is_blank, words_of
from sizerun.io.files import Source
from sizerun.io.filters import matching
from sizerun.io.headers import find_header, level_column
from sizerun.io.reader import Table, open_table
from sizerun.io.roles import STORES
from sizerun.io.schema import Schema
from sizerun.notes import Note
from sizerun.settings.reading import ReadOptions

SCHEMA = Schema("stores", STORES, needs=[["store"]], versions="replace")

_KINDS = {
    WAREHOUSE: r"warehouse|depot|dc|wh|distribution cent(?:re|er)|fulfil+ment cent(?:re|er)|3pl|lager",
    "online": r"online|web|web ?shop|e ?com(?:merce)?|marketplace",
    "store": r"store|shop|retail|outlet|concession|franchise|flagship|pop ?up|branch|mall|wholesale",
}
_OTHERS = ("like", "served_by")  # the columns that name another location
_YES, _NO = r"yes|y|x|true|1|closed|ja|oui", r"no|n|false|0|open|nein|non"


@dataclass(frozen=True)
class LocationTable:
    """The table as it was read."""

    rows: RowsInMemory
    """As `Locations.table` describes them."""
    name: str
    headers: list[str]
    notes: list[Note]


def read_locations(source: Source, options: ReadOptions, levels: Sequence[str]) -> LocationTable:
    """Read a table of locations from a `source`, with some `options`, and with those of some `levels` that it has."""
    table = open_table(source, SCHEMA, options)
    found = {name: find_header(name, table.frame.columns) for name in levels if name not in ("store", "group")}
    headers = {level_column(name): header for name, header in found.items() if header}
    frame = table.labels_under({role: table.roles[role] for role in ("store", *_OTHERS) if role in table} | headers)
    table.refuse(frame["store"].is_null(), "store", "but every row needs a store")
    again = pl.select(pl.when(pl.Series(table.kept)).then(frame["store"]).is_first_distinct().not_()).to_series()
    table.refuse(again, "store", "which an earlier row has too. Give each store one row")
    others = (frame[role] for role in _OTHERS if role in frame)
    frame = frame.with_columns(one.set(pl.Series(matching(one, is_blank)), None) for one in others)
    if "kind" in table:
        kinds = translated(table.text("kind"), _kind, pl.String).alias("kind")
        table.refuse(kinds == "", "kind", f"not one of {', '.join(KINDS)}")
        frame = frame.with_columns(kinds)
    frame = frame.with_columns(_days(table, role) for role in ("opened", "closed") if role in table)
    if "status" in table or "active" in table:
        shut = pl.Series(matching(table.text("status"), re.compile(r"closed|closing|inactive|shut").search))
        shut |= pl.Series(matching(table.text("active"), re.compile(r"no|n|false|0|closed|inactive").fullmatch))
        dated = frame.get_column("closed", default=None)
        frame = frame.with_columns(closed=pl.coalesce(dated, pl.when(shut).then(pl.lit(0, pl.Int32))))
    if "opened" in frame and "closed" in frame:
        reopened = (pl.col("closed") > 0) & (pl.col("opened") > pl.col("closed"))
        frame = frame.with_columns(closed=pl.when(reopened).then(None).otherwise("closed"))
    return LocationTable(RowsInMemory(table.counting(frame)), table.name, table.frame.columns, table.notes)


def _kind(text: str) -> str | None:
    """Empty for a word that is not known."""
    if is_blank(text):
        return None
    return next((kind for kind, words in _KINDS.items() if re.search(rf"\b(?:{words})\b", words_of(text))), "")


def _days(table: Table, role: str) -> pl.Series:
    """A yes stands for a day long ago, and a no for none."""
    text = table.text(role)
    yes, no = (pl.Series(matching(text, re.compile(words).fullmatch)) for words in (_YES, _NO))
    undated = yes | no | pl.Series(matching(text, is_blank))
    days, calendar = table.days(role, last=role == "closed")
    unread = ~undated & (days.is_null() | (calendar != "dates")) if (~undated).any() else ~undated
    table.refuse(unread, role, "not a date. Write it as 2026-03-31")
    return pl.select(pl.when(yes).then(0).when(~undated).then(days).cast(pl.Int32).alias(role)).to_series()
