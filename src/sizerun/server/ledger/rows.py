"""The stored order lines: a row for what each source says of each line."""

import datetime as dt
from collections.abc import Collection, Iterable
from typing import Any

import polars as pl
import sqlalchemy as sa

from sizerun.advisor.customers import REFERENCES
from sizerun.io.orders.lines import last_possible_day
from sizerun.io.orders.pairing import order_keys
from sizerun.server.db.engine import replace_rows, rows_with
from sizerun.server.db.tables import ORDERS, Row
from sizerun.server.records import day_number
from sizerun.server.shop import Transaction

API = "api"
"""The source of the lines that the shop sends itself. Any other source is a platform."""

RowKey = tuple[str, str, int]
Rows = dict[RowKey, Row]


def key_of(row: Row) -> RowKey:
    """What tells a `row` from all others."""
    return row["id"], row["source"], row["part"]


def keyed(rows: Iterable[sa.Row[Any]]) -> Rows:
    """Some `rows` of the table, each of them once."""
    return {key_of(row): row for row in (one._asdict() for one in rows)}


def rows_referred_to(connection: sa.Connection, references: Collection[str]) -> Rows:
    """The rows that have one of some `references` as their id, or their order's number or id, over a `connection`."""
    return keyed(row for name in REFERENCES for row in rows_with(connection, ORDERS.c[name], references))


def references_in(rows: Iterable[Row]) -> set[str]:
    """The ids of some `rows` or lines, and the numbers and ids of their orders."""
    return {reference for row in rows for name in REFERENCES if (reference := row.get(name))}


def order_key_of(texts: Iterable[str | None]) -> dict[str | None, str | None]:
    """Each of some `texts` as the ledger writes an order's number or id."""
    distinct = pl.Series(list(set(texts)), dtype=pl.String)
    return dict(zip(distinct, order_keys(distinct), strict=True))


def save_rows(change: Transaction, rows: Collection[Row], stored: Rows) -> dict[str, int]:
    """Within a `change`, put some `rows` in the place of those `stored`, and count what came of them.

    Returns:
        How many were `added`, `changed` and `unchanged`.
    """
    counts = dict.fromkeys(["added", "changed", "unchanged"], 0)
    different: list[Row] = []
    for row in rows:
        old = stored.get(key_of(row))
        is_same = old is not None and all(row[name] == old[name] for name in ("owner", "order", "order_id", "line"))
        counts["unchanged" if is_same else "changed" if old else "added"] += 1
        if old and old["owner"] not in (None, row["owner"]):
            change.settings.regrouped = change.revision
        if not is_same:
            different.append(row | {"arrived": old["arrived"] if old else change.revision, "revision": change.revision})
    replace_rows(change.connection, ORDERS, different)
    dates = {date for row in different for name in ("date", "outcome_date") if (date := row["line"].get(name))}
    days = (day for date in dates if (day := day_number(dt.date.fromisoformat(date))) <= last_possible_day())
    change.settings.latest_day = max([change.settings.latest_day, *days])
    return counts
