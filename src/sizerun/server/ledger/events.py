"""What webhooks say, in words that no platform owns.

Events may come twice and in any order. Each has an id, and of those with one id only that of the highest rank is
kept. So the events that are stored, and all that follows from them, do not depend on how they came.
"""

import datetime as dt
import json
from collections.abc import Iterable
from typing import Annotated, Literal

import sqlalchemy as sa
from pydantic import BaseModel, Field, TypeAdapter

from sizerun.server.db.engine import replace_rows, rows_with
from sizerun.server.db.tables import EVENTS


class Item(BaseModel):
    """A product, as an order line names it."""

    title: str | None = None
    variant: str | None = None
    variant_id: str | None = None
    sku: str | None = None
    brand: str | None = None
    size: str | None = None
    """As far as it can be told without a catalog."""
    units: int = 1
    """As ordered."""


class _Event(BaseModel):
    id: str
    subject: str
    """The order, return or stock item that it is about."""
    rank: list[float] = []


class Purchase(_Event):
    """A line, as the latest copy of its order has it."""

    kind: Literal["purchase"] = "purchase"
    line: str
    item: Item
    date: dt.date
    order: str | None = None
    owner: str | None = None
    market: str | None = None
    shipped: bool = True
    removed: int = 0
    """The units that are no longer in the order, for whatever reason."""
    outcome: str | None = None
    outcome_date: dt.date | None = None


class Contents(_Event):
    """The lines that an order still has, on a platform that drops the others without a word."""

    kind: Literal["contents"] = "contents"
    lines: list[str]


class Reversal(_Event):
    """Units of a line that an edit took out, that were refunded, or that are to be returned."""

    kind: Literal["edit", "refund", "return"]
    line: str
    units: int
    outcome: str
    date: dt.date | None = None
    item: Item | None = None
    part_of: str | None = None
    """The subject of its return."""


class ReturnOpening(_Event):
    """Which order a return is of. Later news of the return may not say."""

    kind: Literal["return opening"] = "return opening"
    order_id: str


class ReturnWithdrawal(_Event):
    """A return was declined or cancelled, neither of which can be undone."""

    kind: Literal["return withdrawal"] = "return withdrawal"


class ReturnCut(_Event):
    """Units that were taken off a return."""

    kind: Literal["return cut"] = "return cut"
    reversal: str
    units: int


class Variant(_Event):
    """One colour and size of a product."""

    kind: Literal["variant"] = "variant"
    handle: str
    item: Item
    total: int | None
    """The units in all stores."""
    tracked: bool
    """Whether its stock is known to be counted. A variant that is not may have a total of 0, and still sell."""
    sells_on: bool
    """Whether it can be ordered when there is none."""


class Level(_Event):
    """The units of a variant in one store; None if they are not counted."""

    kind: Literal["level"] = "level"
    units: int | None


Event = Purchase | Contents | Reversal | ReturnOpening | ReturnWithdrawal | ReturnCut | Variant | Level
_EVENT: TypeAdapter[Event] = TypeAdapter(Annotated[Event, Field(discriminator="kind")])


def store_events(connection: sa.Connection, events: Iterable[Event]) -> None:
    """Store over a `connection` those `events` that outrank any with the same id."""
    given = list(events)
    stored = events_with(connection, EVENTS.c.id, [one.id for one in given])
    best = {one.id: one for one in sorted([*stored, *given], key=_standing)}
    rows = [{"id": one.id, "subject": one.subject, "facts": _facts(one)} for one in best.values() if one not in stored]
    replace_rows(connection, EVENTS, rows)


def events_with(connection: sa.Connection, column: sa.Column[str], keys: Iterable[str]) -> list[Event]:
    """The events whose `column` holds one of some `keys`, read over a `connection`, in the order of their ids."""
    rows = sorted(rows_with(connection, column, keys), key=lambda row: row.id)
    return [_EVENT.validate_python(row.facts | {"id": row.id, "subject": row.subject}) for row in rows]


def _facts(event: Event) -> dict[str, object]:
    return event.model_dump(mode="json", exclude={"id", "subject"})


def _standing(event: Event) -> tuple[list[float], str, str]:
    return event.rank, event.subject, json.dumps(_facts(event))
