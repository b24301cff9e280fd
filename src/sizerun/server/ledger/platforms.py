"""The order lines of a platform, kept in step with its events."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import sqlalchemy as sa

from sizerun.server.db.engine import delete_rows, rows_with
from sizerun.server.db.tables import EVENTS, ORDERS
from sizerun.server.ledger.customers import note_account, note_pseudonyms
from sizerun.server.ledger.erasures import erased_among, note_erasure, order_mark
from sizerun.server.ledger.events import Event, Purchase, ReturnOpening, Reversal, events_with, store_events
from sizerun.server.ledger.reading import Ledger
from sizerun.server.ledger.rows import API, keyed, order_key_of, save_rows
from sizerun.server.ledger.settling import settled_lines
from sizerun.server.records import day_number
from sizerun.server.shop import Transaction


@dataclass(frozen=True)
class OrderNews:
    """What one webhook says of one order."""

    source: str
    order_id: str | None
    """None in news of a return that does not name its order."""
    events: list[Event]
    address: str | None = None
    account: str | None = None
    """The customer's e-mail address, and their id on the platform."""
    rank: Sequence[float] = ()
    """Of this order among the account's, the latest highest."""


def order_subject(source: str, order_id: str) -> str:
    """The subject of the events about the order with an `order_id` on the platform that is its `source`."""
    return f"{source}:order:{order_id}"


def record(ledger: Ledger, news: OrderNews) -> dict[str, int]:
    """Add some `news` to a `ledger`. Counts the lines of the order as `save_rows` does, or else as `erased`."""
    shop = ledger.shop
    with shop.changing() as change:
        connection = change.connection
        if not (order_id := news.order_id or _order_of_return(connection, news.events)):
            store_events(connection, news.events)
            return save_rows(change, [], {})
        if _is_erased(ledger, change, news, order_id):
            forget_orders(connection, [order_id], [news.source])
            return {"erased": len({one.line for one in news.events if isinstance(one, Purchase | Reversal)})}
        store_events(connection, news.events)
        note_pseudonyms(shop, change, [news.address], ledger.secret)
        if (owner := shop.owner(news.address)) and (account := shop.owner(news.account)):
            note_account(change, account, owner, news.rank)

        lines = settled_lines(_events_of(connection, [order_subject(news.source, order_id)]))
        numbers = order_key_of(line.get("order") for _, line in lines.values())
        rows = [
            {"id": name, "source": news.source, "part": 0, "order_id": order_id, "line": line}
            | {"owner": purchase.owner if purchase else None, "order": numbers[line.get("order")]}
            for name, (purchase, line) in lines.items()
        ]
        return save_rows(change, rows, keyed(rows_with(connection, ORDERS.c.id, lines)))


def forget_orders(connection: sa.Connection, order_ids: Collection[str], sources: Collection[str]) -> int:
    """Delete over a `connection` the orders with some `order_ids` from some `sources`. Returns the number of rows."""
    subjects = [order_subject(source, one) for source in sources if source != API for one in order_ids]
    delete_rows(connection, EVENTS.c.id, [one.id for one in _events_of(connection, subjects)])
    return delete_rows(connection, ORDERS.c.order_id, order_ids)


def _events_of(connection: sa.Connection, orders: list[str]) -> list[Event]:
    """Also those of the orders' returns, and the purchases that an earlier sizerun stored without their order."""
    events = events_with(connection, EVENTS.c.subject, orders)
    subjects = {name for one in events if isinstance(one, Reversal) for name in (one.line, one.part_of) if name}
    return events + events_with(connection, EVENTS.c.subject, subjects)


def _order_of_return(connection: sa.Connection, events: list[Event]) -> str | None:
    known = events_with(connection, EVENTS.c.subject, {one.subject for one in events})
    return next((one.order_id for one in known if isinstance(one, ReturnOpening)), None)


def _is_erased(ledger: Ledger, change: Transaction, news: OrderNews, order_id: str) -> bool:
    """An order that a customer placed before their erasure is marked, as its refunds will not name them."""
    mark = order_mark(ledger.shop, order_id)
    marks = [mark, *filter(None, map(ledger.shop.owner, (news.address, news.account)))]
    erased = erased_among(change.connection, marks)
    if mark in erased or not erased:
        return bool(erased)
    if is_earlier := any(
        day_number(one.date) < max(erased.values()) for one in news.events if isinstance(one, Purchase)
    ):
        note_erasure(change, [mark])
    return is_earlier
