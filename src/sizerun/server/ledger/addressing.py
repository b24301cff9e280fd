"""Which line of the ledger a line that is sent to the API means."""

from collections import Counter, defaultdict
from collections.abc import Sequence

import polars as pl
import sqlalchemy as sa

from sizerun.data.calendar import day_name
from sizerun.data.text import fold, slug
from sizerun.errors import InputError
from sizerun.server.db.engine import rows_with
from sizerun.server.db.tables import ORDERS, Row
from sizerun.server.ledger.products import identified
from sizerun.server.ledger.reading import Ledger
from sizerun.server.ledger.rows import API, Rows, keyed, order_key_of
from sizerun.server.records import Order
from sizerun.sizes import Size, parse_size


class KnownLines:
    """The lines that one request may be about, as rows of the API's own that are changed in place.

    A line that only a file or a platform has is a row with no id, until it is `kept`.
    """

    def __init__(self, ledger: Ledger, connection: sa.Connection, orders: Sequence[Order]) -> None:
        """Read over a `connection` what a `ledger` has of some `orders`."""
        self.number = order_key_of(text for one in orders for text in (one.id, one.order, one.order_id))
        """Each id and order of the request, as the ledger writes an order's number."""
        self.stored: Rows = {}
        """The API's rows as they were."""
        self._by_id, self._by_order = defaultdict[str, list[Row]](list), defaultdict[str | None, list[Row]](list)
        self._numbered_only: set[int] = set()
        """The `id()` of each row whose line has no id that the shop could know."""
        products = {(one.name, fold(one.style), parse_size(one.size)) for one in orders if one.style and one.size}
        self._shared = {name for name, count in Counter(name for name, *_ in products).items() if count > 1}

        self._take_in(keyed(rows_with(connection, ORDERS.c.id, {one.name for one in orders})))
        if sought := [one for one in orders if not one.is_complete and not self._only_row(one)]:
            references = {text for one in sought for text in (one.name, self._order_of(one)) if text}
            lines, rows = ledger.lines_referred_to(connection, references)
            self._take_in(rows)
            for line in lines.filter(pl.col("source").ne_missing(API)).iter_rows(named=True):
                self._take_in_copy(line)
        known = (row for rows in (*self._by_id.values(), *self._by_order.values()) for row in rows)
        styles = {*(one.style for one in orders), *(row["line"]["style"] for row in known)}
        names = pl.Series("style", list(styles - {None}), pl.String)
        self._styles = dict(zip(names, identified(names.to_frame(), ledger.catalog)["style"], strict=True))

    def meant_by(self, order: Order) -> Row:
        """The row that an `order` line is about, or a blank one.

        An id that covers several lines is their order's number, and then the style and the size tell them apart.
        """
        only = self._only_row(order)
        if only and not (order.is_complete and self._product(dict(order))[0] != self._product(only["line"])[0]):
            return only
        rows = self._by_id[order.name]
        if not order.is_complete:
            of_order = self._by_order[self._order_of(order)]
            rows = rows + [row for row in of_order if order.order or order.order_id or id(row) in self._numbered_only]
        fitting = [row for row in rows if self._fits(order, row["line"])]
        if len({self._product(row["line"]) for row in fitting}) > 1:
            raise InputError(
                f'"{order.name}" is an order of several lines. Give the style and size of the one you mean'
            )
        return fitting[0] if fitting else _blank_row()

    def keep(self, row: Row, order: Order) -> None:
        """Make a `row` one of the API's own, if it is not yet, under the name of the `order` line that changed it."""
        if row["id"] is None:
            row |= {"id": order.name, "part": sum(one["id"] == order.name for one in self._by_id[order.name])}
            self._index(row, order.name)

    def _only_row(self, order: Order) -> Row | None:
        """The row of a line whose id is its own, and not its order's number."""
        rows = self._by_id[order.name]
        if len(rows) != 1 or not order.id or (order.is_complete and order.id in self._shared):
            return None
        return None if self.number[order.id] in (rows[0]["order"], rows[0]["order_id"]) else rows[0]

    def _order_of(self, order: Order) -> str | None:
        return self.number[order.order or order.order_id or order.id]

    def _take_in(self, rows: Rows) -> None:
        for key, row in rows.items():
            if row["source"] == API and key not in self.stored:
                self.stored[key] = row
                self._index(dict(row), row["id"])

    def _take_in_copy(self, line: Row) -> None:
        fields = {name: line[name] for name in ("style", "size", "sku") if line[name]}
        row = _blank_row() | {"owner": line["customer"], "order": line["order"], "order_id": line["order_id"]}
        row["line"] = fields | {"date": day_name(line["day"], "dates")}
        self._index(row, line["id"])
        if line["id"] is None or line["order_id"]:
            self._numbered_only.add(id(row))

    def _index(self, row: Row, name: str | None) -> None:
        orders = (self._by_order[one] for one in {row["order"], row["order_id"]} if one)
        for rows in (*orders, *([self._by_id[name]] if name else [])):
            if not any(one is row for one in rows):
                rows.append(row)

    def _product(self, line: Row) -> tuple[str | None, Size | None]:
        style, size = line.get("style"), line.get("size")
        return slug(self._styles[style]) if style else None, parse_size(size) if size else None

    def _fits(self, order: Order, line: Row) -> bool:
        """Whether nothing that an order line says of its product speaks against a known line."""
        pairs = zip(self._product(dict(order)), self._product(line), strict=True)
        is_other_sku = order.sku and line.get("sku") and fold(order.sku) != fold(line["sku"])
        return not is_other_sku and all(given in (None, known) for given, known in pairs)


def _blank_row() -> Row:
    return {"id": None, "source": API, "part": 0, "owner": None, "order": None, "order_id": None, "line": {}}
