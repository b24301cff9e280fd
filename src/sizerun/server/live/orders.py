"""The order lines that a shop sends, one by one or by webhook."""

import datetime as dt
import json
from collections import Counter
from collections.abc import Iterable, Sequence

import polars as pl
import sqlalchemy as sa

from sizerun.advisor import Advisor
from sizerun.advisor.customers import lines_of
from sizerun.advisor.history.lines import as_text
from sizerun.data.text import plain
from sizerun.errors import InputError
from sizerun.io.headers import spellings
from sizerun.io.products.traits import named_traits
from sizerun.io.roles import ORDERS as ORDER_ROLES
from sizerun.server.db.engine import replace_rows, rows_with
from sizerun.server.db.tables import ORDERS, Row
from sizerun.server.records import Order
from sizerun.server.shop import Shop
from sizerun.settings.reading import ReadOptions

_NEEDED = ("style", "size", "date")
_MOST_TRAITS = 30


def day_number(day: dt.date) -> int:
    """A `day` as the advisor counts it: from the start of 1970."""
    return (day - dt.date(1970, 1, 1)).days


def add_orders(shop: Shop, orders: list[Order], advisor: Advisor | None, *, unordered: bool = False) -> dict[str, int]:
    """Store all of some order lines, or none. Returns how many were `added`, `changed` and `unchanged`.

    Args:
        shop: Where to store them.
        orders: New lines, and changes to known ones.
        advisor: Its history may have the line that a change is for.
        unordered: Whether an outcome may come before its line, as with webhooks.
    """
    with shop.changing() as change:
        ids = [one.id for one in orders]
        stored = {row.id: row._asdict() for row in rows_with(change.connection, ORDERS.c.id, ids)}
        incomplete = [one.id for one in orders if one.id not in stored and not (one.style and one.size and one.date)]
        trained = _trained_lines(shop, advisor, incomplete) if advisor and incomplete else {}
        merged = trained | stored
        for order in orders:
            merged[order.id] = _merged(shop, merged.get(order.id), order, change.revision, unordered)
        rows = [row | {"revision": change.revision} for key, row in merged.items() if row != stored.get(key)]
        replace_rows(change.connection, ORDERS, rows)
        soon = dt.date.today() + dt.timedelta(1)  # a later date is a slip, and must not age every purchase
        days = (day_number(day) for one in orders for day in (one.date, one.outcome_date) if day and day <= soon)
        change.settings.latest_day = max([change.settings.latest_day, *days])
    added = len(merged) - len(stored)
    return {"added": added, "changed": len(rows) - added, "unchanged": len(merged) - len(rows)}


def orders_of(shop: Shop, customer: str, advisor: Advisor | None) -> list[Row]:
    """A `customer`'s order lines by date: those that were sent to a `shop`, and those in its `advisor`'s history."""
    owner = shop.owner(customer) or ""
    with shop.engine.connect() as connection:
        sent = [{"id": row.id, **row.line} for row in rows_with(connection, ORDERS.c.owner, [owner])]
    ids = {one["id"] for one in sent}
    known = [one for one in _as_sent(lines_of(advisor, [customer])) if one.get("id") not in ids] if advisor else []
    return sorted((one | {"customer": customer} for one in (*known, *sent)), key=lambda one: one["date"])


def sent_frame(
    rows: Iterable[sa.Row[tuple[object, ...]]], names: dict[str, str], traits: Sequence[str] | None
) -> pl.DataFrame:
    """Stored `rows` of order lines as a table, with the `names` of their owners, and `traits` as in `frame_of`."""
    in_order = sorted(rows, key=lambda row: row.id)
    lines = [row.line | {"id": row.id, "customer": names.get(row.owner)} for row in in_order]
    return frame_of(lines, Order.model_fields, traits)


def frame_of(rows: list[Row], fields: Iterable[str], traits: Sequence[str] | None) -> pl.DataFrame:
    """Records that were sent, as a table of text for the reader.

    Args:
        rows: The records.
        fields: Those that every such record may have.
        traits: The attributes and body measurements to keep of their other fields, as the reader might take any
            other for a role. By default, the commonest of those that it would not.
    """
    others = Counter(name for row in rows for name in row.keys() - fields)
    if traits is None:
        taken = spellings(ORDER_ROLES, ReadOptions()) | {""}
        commonest = (plain(name) for name, _ in others.most_common(_MOST_TRAITS))
        traits = [f"body:{name}" for name in commonest if name not in taken]
    columns = {name: [row.get(name) for row in rows] for name in fields}
    for other in others:
        for trait in named_traits(traits, [other]):
            cells = columns.setdefault(trait.split(":")[1], [None] * len(rows))
            for at, row in enumerate(rows):
                if row.get(other) is not None:
                    cells[at] = str(row[other])
    return pl.DataFrame(columns, {name: pl.List(pl.String) if name == "sizes" else pl.String for name in columns})


def _merged(shop: Shop, stored: Row | None, order: Order, revision: int, unordered: bool) -> Row:
    """The row for an order line, with the fields that were sent laid over any that are `stored`."""
    given = order.model_dump(mode="json", exclude_none=True, exclude={"id"})
    owner = shop.owner(given.pop("customer", None))
    stored = stored or {"id": order.id, "owner": None, "line": {}, "arrived": revision, "revision": revision}
    line = stored["line"] | given
    if unordered:
        line.setdefault("date", line.get("outcome_date"))
        if "outcome_date" in line:
            line["outcome_date"] = max(line["date"], line["outcome_date"])
    if missing := [name for name in _NEEDED if name not in line]:
        raise InputError(f'Order line "{order.id}" is new, and needs its {" and ".join(missing)}')
    if line.get("outcome_date", line["date"]) < line["date"]:
        raise InputError(f'Order line "{order.id}" has an outcome_date before its date')
    if owner and stored["owner"] not in (None, owner):
        raise InputError(f'Order line "{order.id}" is another customer\'s. Give each line an id of its own')
    if stored.get("hidden") and not owner:
        raise InputError(f'Order line "{order.id}" came in a file, with an e-mail address. Send its customer too')
    return {name: stored[name] for name in ORDERS.c.keys()} | {"owner": owner or stored["owner"], "line": line}  # noqa: SIM118


def _trained_lines(shop: Shop, advisor: Advisor, ids: list[str]) -> dict[str, Row]:
    """The lines with some `ids` in the advisor's history, as though they had been sent."""
    lines = as_text(advisor.memory.lines.frame.filter(pl.col("id").is_in(ids))).filter(pl.col("id").is_unique())
    found = {}
    for line in _as_sent(lines):
        key = line.pop("id")
        customer = line.pop("customer") or ""
        line = {name: value for name, value in line.items() if value is not None}
        hidden = customer.startswith("hash:")  # an e-mail address, whose owner cannot be worked out
        owner = None if hidden else shop.owner(customer)
        found[key] = {"id": key, "owner": owner, "line": line, "arrived": 0, "revision": 0, "hidden": hidden}
    return found


def _as_sent(lines: pl.DataFrame) -> list[Row]:
    """Lines of an advisor's history, with the fields that they would have been sent with."""
    days = {"date": pl.col("day").cast(pl.Date), "outcome_date": pl.col("outcome_day").cast(pl.Date)}
    lines = lines.select("id", "customer", "style", "size", "outcome", "market", "^body:.*$", **days)
    return list(json.loads(lines.rename(lambda name: name.removeprefix("body:")).write_json()))
