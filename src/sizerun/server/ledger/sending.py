"""The order lines, and the changes to them, that a shop sends through the API."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import sqlalchemy as sa
from pydantic import BaseModel, Field

from sizerun.errors import InputError
from sizerun.io.orders.lines import last_possible_day
from sizerun.messages import listed
from sizerun.server.db.tables import Row
from sizerun.server.ledger.addressing import KnownLines
from sizerun.server.ledger.customers import note_pseudonyms, own_marks, owners_of
from sizerun.server.ledger.erasures import erased_among, line_mark
from sizerun.server.ledger.fields import may_store
from sizerun.server.ledger.reading import Ledger
from sizerun.server.ledger.rows import Rows, key_of, save_rows
from sizerun.server.records import Order, day_number

_NEEDED = ("style", "size", "date")
_WHILE_FUTURE = {"date": "the line does not count", "outcome_date": "its outcome counts as undated"}


@dataclass(frozen=True)
class BadReturn:
    """A return that cannot be used."""

    id: str | None
    detail: str


class RefusedLine(BaseModel):
    """A return that was not stored."""

    row: int = Field(description="Its place in the request, from 1.")
    id: str | None
    detail: str


class Receipt(BaseModel):
    """What came of some order lines. The last three fields are there only if they have something to say."""

    added: int
    changed: int
    unchanged: int
    erased: int = Field(0, description="Not stored, as their customer ordered them before being erased.")
    refused: list[RefusedLine] = []
    notes: list[str] = []


def add_orders(ledger: Ledger, orders: Sequence[Order | BadReturn]) -> Receipt:
    """Store some `orders` in a `ledger`. A bad return is set aside, but any other bad line refuses them all."""
    sound = [one for one in orders if isinstance(one, Order)]
    with ledger.shop.changing() as change:
        request = _Request(ledger, change.connection, sound)
        results = (request.add(one) if isinstance(one, Order) else one for one in orders)
        refused = [RefusedLine(row=at, **vars(one)) for at, one in enumerate(results, 1) if one]
        if refused and len(refused) == len(orders):
            raise InputError(refused[0].detail)
        counts = save_rows(change, request.written.values(), request.known.stored)
        note_pseudonyms(ledger.shop, change, request.customers, ledger.secret)
    notes = list(_future_dates(sound))
    if request.dropped:
        notes.append(f"Not stored, as the advisor does not learn from them: {listed(sorted(request.dropped), 20)}")
    return Receipt(**counts, erased=request.erased, refused=refused, notes=notes)


def _future_dates(orders: list[Order]) -> Iterable[str]:
    last = last_possible_day()
    for order in orders:
        for name, effect in _WHILE_FUTURE.items():
            if (date := getattr(order, name)) and day_number(date) > last:
                yield f'Order line "{order.name}": its {name}, {date}, is in the future. Until then {effect}'


class _Request:
    """Lays the lines of one request over those that are known, one after another."""

    def __init__(self, ledger: Ledger, connection: sa.Connection, orders: list[Order]) -> None:
        self.ledger = ledger
        self.known = KnownLines(ledger, connection, orders)
        self.written: Rows = {}
        self.customers: set[str | None] = set()
        self.dropped: set[str] = set()
        """The names of the fields that were not stored."""
        self.erased = 0
        self._marks = {name: own_marks(ledger.shop, name, ledger.secret) for name in {one.customer for one in orders}}
        self._owners = owners_of(connection, (marks[0] for marks in self._marks.values() if marks))
        self._erasures = erased_among(connection, self._owners)
        self._erasures |= erased_among(connection, (self._line_mark(one) for one in orders if self._erased_on(one)))

    def add(self, order: Order) -> BadReturn | None:
        """A line is a return if it gives an outcome to a purchase that it does not itself bring."""
        if self._was_erased(order):
            self.erased += 1
            return None
        is_return = bool(order.outcome and not order.date)
        try:
            row = self.known.meant_by(order)
            is_return |= bool(order.outcome and row["line"])
            row |= self._changes(row, order)
        except InputError as error:
            if not is_return:
                raise
            return BadReturn(order.name, str(error))
        self.known.keep(row, order)
        self.written[key_of(row)] = row
        self.customers.add(order.customer)
        return None

    def _changes(self, row: Row, order: Order) -> Row:
        given = order.model_dump(mode="json", exclude_none=True, exclude={"id", "customer"})
        others = given.keys() & (order.model_extra or {})
        dropped = {name for name in others if not may_store(name, given[name], self.ledger.traits)}
        line = row["line"] | {name: value for name, value in given.items() if name not in dropped}
        marks, called = self._marks[order.customer], f'Order line "{order.name}"'
        number, order_id = self.known.number[order.order], self.known.number[order.order_id]
        if missing := [name for name in _NEEDED if name not in line]:
            raise InputError(f"{called} is new, and needs its {' and '.join(missing)}")
        if line.get("outcome_date", line["date"]) < line["date"]:
            raise InputError(f"{called} has an outcome_date before its date")
        if marks and row["owner"] not in (None, self._owners[marks[0]], *marks):
            raise InputError(f"{called} is another customer's. Give each line an id of its own")
        if number and row["order"] and number not in (row["order"], row["order_id"]):
            raise InputError(f"{called} is another order's. Give each line an id of its own")
        self.dropped |= dropped
        references = {"order": row["order"] or number, "order_id": row["order_id"] or order_id}
        return references | {"owner": marks[0] if marks else row["owner"], "line": line}

    def _was_erased(self, order: Order) -> bool:
        """What a customer orders after their erasure counts, even on the same day."""
        if not (order.date and (day := self._erased_on(order))):
            return False
        return day_number(order.date) < day or self._line_mark(order) in self._erasures

    def _erased_on(self, order: Order) -> int:
        return max((self._erasures.get(mark, 0) for mark in self._marks[order.customer]), default=0)

    def _line_mark(self, order: Order) -> str:
        return line_mark(self.ledger.shop, order.name, day_number(order.date) if order.date else 0, order.style or "")
