"""Size advice from the saved advisor and the orders that have come in since."""

import hmac
import json
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path
from threading import RLock
from typing import Any

import polars as pl
import sqlalchemy as sa

from sizerun.advisor import Advisor
from sizerun.advisor.customers import SOMEONE, lines_of, narrowed, without
from sizerun.errors import InputError, NotReadyError
from sizerun.shop.database import ORDERS, connect
from sizerun.shop.records import Order, Query
from sizerun.storage import MANIFEST, secret_in
from sizerun.tables.lines import customer_key
from sizerun.tables.traits import named_traits

Row = dict[str, Any]

_NEEDED = ("style", "size", "date")
_AT_ONCE = 500  # keys in one statement


class Shop:
    """A folder with `shop.db`, its keys, and an `advisor` once one is trained."""

    def __init__(self, folder: Path) -> None:
        self.folder, self._secret = folder, secret_in(folder / "hash.key").encode()
        (folder / "shop.db").touch(0o600)
        self.engine = connect(sa.URL.create("sqlite", database=str(folder / "shop.db")))
        self.advisor = Advisor.load(folder / "advisor") if (folder / "advisor" / MANIFEST).exists() else None
        self._writing, self._narrowed = RLock(), lru_cache(maxsize=64)(self._narrow)

    def add_orders(self, orders: list[Order]) -> dict[str, int]:
        """All or none. Returns how many lines were `added`, `changed` and `unchanged`."""
        with self._writing, self.engine.begin() as connection:
            stored = {row.id: row._asdict() for row in _select(connection, ORDERS.c.id, {order.id for order in orders})}
            merged = dict(stored)
            for order in orders:
                merged[order.id] = self._merged(merged.get(order.id), order)
            added = [row for key, row in merged.items() if key not in stored]
            changed = [row for key, row in merged.items() if key in stored and row != stored[key]]
            if added:
                connection.execute(ORDERS.insert(), added)
            for row in changed:
                connection.execute(ORDERS.update().where(ORDERS.c.id == row["id"]).values(row))
        return {"added": len(added), "changed": len(changed), "unchanged": len(stored) - len(changed)}

    def orders_of(self, customer: str) -> list[Row]:
        """Those that were sent, and those in the advisor's history."""
        sent = [{"id": key, **line} for key, line in self._sent([customer]).get(self._owner(customer), [])]
        known = []
        if self.advisor:
            lines = lines_of(self.advisor, customer).filter(
                ~pl.col("id").is_in([one["id"] for one in sent]).fill_null(False)
            )
            days = {"date": pl.col("day").cast(pl.Date), "outcome_date": pl.col("outcome_day").cast(pl.Date)}
            lines = lines.select("id", "style", "size", "outcome", "market", "^body:.*$", **days)
            known = json.loads(lines.rename(lambda name: name.removeprefix("body:")).write_json())
        return sorted(({"customer": customer, **one} for one in (*known, *sent)), key=lambda one: one["date"])

    def erase(self, customer: str) -> bool:
        """From the database, and from the advisor in memory and on disk. False if nothing was known of them."""
        if not (owner := self._owner(customer)):
            return False
        with self._writing:
            if known := self.advisor is not None and lines_of(self.advisor, customer).height > 0:
                assert self.advisor
                (advisor := without(self.advisor, customer)).save(self.folder / "advisor")
                self.advisor = advisor
            with self.engine.begin() as connection:
                sent = connection.execute(ORDERS.delete().where(ORDERS.c.owner == owner)).rowcount
            self._narrowed.cache_clear()
        return known or sent > 0

    def advise(self, queries: list[Query]) -> list[Row]:
        """A row of `Advisor.predict` for each."""
        if not (advisor := self.advisor):
            raise NotReadyError("There is no advisor yet. Train one into the shop's folder, as advisor, and restart")
        sent, places = self._sent(query.customer for query in queries), dict[str | None, list[int]]()
        for at, query in enumerate(queries):
            places.setdefault(query.customer if self._owner(query.customer) in sent else None, []).append(at)
        answers: dict[int, Row] = {}
        for customer, own in places.items():
            model = self._narrowed(customer, json.dumps(sent[self._owner(customer)])) if customer else advisor
            rows = [queries[at].model_dump(mode="json") | ({"customer": SOMEONE} if customer else {}) for at in own]
            advice = model.predict(_frame(rows, Query.model_fields, advisor.traits))
            if advice.height != len(own):
                raise InputError('A query\'s style may not be the word "style"')
            answers |= {
                at: row | {"customer": queries[at].customer}
                for at, row in zip(own, json.loads(advice.write_json()), strict=True)
            }
        return [answers[at] for at in range(len(queries))]

    def _narrow(self, customer: str, sent: str) -> Advisor:
        assert self.advisor
        lines = dict(json.loads(sent))
        newer = _frame(list(lines.values()), Order.model_fields, self.advisor.traits)
        return narrowed(self.advisor, customer, newer, lines.keys())

    def _merged(self, stored: Row | None, order: Order) -> Row:
        given = order.model_dump(mode="json", exclude_none=True)
        owner = self._owner(given.pop("customer", None))
        line = (stored["line"] if stored else {}) | {name: value for name, value in given.items() if name != "id"}
        if missing := [name for name in _NEEDED if name not in line]:
            raise InputError(f'Order line "{order.id}" is new, and needs its {" and ".join(missing)}')
        if line.get("outcome_date", line["date"]) < line["date"]:
            raise InputError(f'Order line "{order.id}" has an outcome_date before its date')
        if stored and owner and stored["owner"] not in (None, owner):
            raise InputError(f'Order line "{order.id}" is another customer\'s. Give each line an id of its own')
        return {"id": order.id, "owner": owner or (stored and stored["owner"]), "line": line}

    def _sent(self, customers: Iterable[str | None]) -> dict[str | None, list[tuple[str, Row]]]:
        found: dict[str | None, list[tuple[str, Row]]] = {}
        with self.engine.connect() as connection:
            for row in _select(connection, ORDERS.c.owner, {owner for one in customers if (owner := self._owner(one))}):
                found.setdefault(row.owner, []).append((row.id, row.line))
        return found

    def _owner(self, customer: str | None) -> str | None:
        key = customer_key(customer or "")
        return hmac.digest(self._secret, key.encode(), "sha256")[:16].hex() if key else None


def _select(connection: sa.Connection, column: sa.Column[str], keys: set[str]) -> list[sa.Row[Any]]:
    listed = list(keys)
    parts = (ORDERS.select().where(column.in_(listed[at : at + _AT_ONCE])) for at in range(0, len(listed), _AT_ONCE))
    return [row for part in parts for row in connection.execute(part.order_by(ORDERS.c.id))]


def _frame(rows: list[Row], fields: Iterable[str], traits: list[str]) -> pl.DataFrame:
    """The fields, and of each row's others only the traits: any other might be taken for one of the fields."""
    cells = [
        {name: row.get(name) for name in fields}
        | {
            trait.split(":")[1]: None if row[name] is None else str(row[name])
            for trait, name in named_traits(traits, list(row)).items()
        }
        for row in rows
    ]
    names = dict.fromkeys(name for row in cells for name in row)
    return pl.DataFrame(cells, {name: pl.List(pl.String) if name == "sizes" else pl.String for name in names})
