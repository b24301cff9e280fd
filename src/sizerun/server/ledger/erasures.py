"""What is kept of erased customers, so that no file or event brings them back: hashes, and the day of erasure."""

import time
from collections.abc import Iterable
from typing import Any

import polars as pl
import sqlalchemy as sa

from sizerun.data.labels import translated
from sizerun.data.text import slug
from sizerun.io.orders.lines import last_possible_day
from sizerun.server.db.engine import rows_with
from sizerun.server.db.tables import ERASURES
from sizerun.server.ledger.customers import mark_of
from sizerun.server.shop import Shop, Transaction

DAY = 86_400
"""In seconds."""


def order_mark(shop: Shop, order_id: str) -> str:
    """The mark in a `shop` of the order that has an `order_id` on a platform."""
    return shop.hashed(f"order\n{order_id}")[:16].hex()


def line_mark(shop: Shop, reference: str, day: int, style: str) -> str:
    """The mark in a `shop` of a line, by its id or its order's number as a `reference`, its `day` and its `style`."""
    return shop.hashed(f"line\n{reference}\n{day}\n{slug(style)}")[:16].hex()


def line_marks(shop: Shop, lines: pl.DataFrame) -> list[set[str]]:
    """The marks in a `shop` of each of some `mergeable` `lines`, and of its order."""
    return [
        {line_mark(shop, one, day, style) for one in references if one and style}
        | ({order_mark(shop, order_id)} if order_id else set())
        for order_id, day, style, *references in lines.select("order_id", "day", "style", "id", "order").iter_rows()
    ]


def note_erasure(change: Transaction, marks: Iterable[str]) -> None:
    """Within a `change`, record that what has some `marks` is erased."""
    if rows := [{"owner": mark, "revision": change.revision, "time": time.time()} for mark in marks]:
        change.connection.execute(ERASURES.insert(), rows)


def erased_among(connection: sa.Connection, marks: Iterable[str]) -> dict[str, int]:
    """The latest day on which each of some `marks` was erased, if it was, read over a `connection`."""
    return _days(rows_with(connection, ERASURES.c.owner, marks))


def erased_since(connection: sa.Connection, since: float = 0) -> dict[str, int]:
    """As `erased_among`, for all that was erased `since` a time."""
    return _days(connection.execute(ERASURES.select().where(ERASURES.c.time >= since)))


def are_erased(shop: Shop, lines: pl.DataFrame, erased: dict[str, int], *, by_association: bool = False) -> pl.Series:
    """Which lines are of erased orders, or were ordered by an erased customer up to the day of their erasure.

    Args:
        shop: Whose lines they are.
        lines: They are `mergeable`.
        erased: The day on which each mark was erased.
        by_association: Know a customer by any erased line of theirs too. This is for a history whose pseudonyms
            were made with a secret that the shop did not have at the erasure.
    """
    if not erased:
        return pl.repeat(False, lines.height, eager=True)
    until = translated(lines["customer"], lambda name: erased.get(mark_of(shop, name) or ""), pl.Int32)
    if by_association:
        days = [max((erased.get(one, 0) for one in marks), default=0) or None for marks in line_marks(shop, lines)]
        known = pl.Series(days, dtype=pl.Int32)
        latest = pl.when(pl.col("customer").is_not_null()).then(pl.max("erased").over("customer"))
        until = until.fill_null(lines.with_columns(erased=known).select(latest).to_series())
    else:
        known = translated(lines["order_id"], lambda one: erased.get(order_mark(shop, one)), pl.Int32)
    is_earlier = (lines["day"] <= until) | ((lines["day"] > last_possible_day()) & until.is_not_null())
    return is_earlier.fill_null(False) | known.is_not_null()


def _days(rows: Iterable[sa.Row[Any]]) -> dict[str, int]:
    return {row.owner: int(row.time // DAY) for row in sorted(rows, key=lambda row: row.time)}
