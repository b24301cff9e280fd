"""The ledger of some customers or orders, at a cost that does not grow with the shop's."""

import json
from collections.abc import Collection, Iterable, Mapping

import polars as pl
import sqlalchemy as sa

from sizerun.advisor import Advisor
from sizerun.advisor.customers import REFERENCES, HistoryIndex
from sizerun.data.labels import translated
from sizerun.io.orders.merging import mergeable
from sizerun.server.db.engine import rows_with
from sizerun.server.db.tables import ALIASES, ORDERS, Row
from sizerun.server.ledger.customers import Customer, find_customers, mark_of, owners_of, with_aliases
from sizerun.server.ledger.frames import sent_lines, with_sent
from sizerun.server.ledger.products import StyleNames
from sizerun.server.ledger.rows import API, Rows, keyed, references_in, rows_referred_to
from sizerun.server.shop import Shop


def secret_for(shop: Shop, advisor: Advisor | None) -> bytes:
    """What makes pseudonyms for a `shop`'s `advisor`, and for those that jobs train after it."""
    return advisor.secret if advisor else shop.hashed("advisor")


class Ledger:
    """The lines in a shop's database, together with the history of one advisor. Its customers are owners."""

    def __init__(self, shop: Shop, advisor: Advisor | None) -> None:
        """Index the history of a `shop`'s `advisor`, if it has one."""
        self.shop = shop
        self.secret = secret_for(shop, advisor)
        self.catalog = advisor.catalog if advisor else None
        self.traits = advisor.traits if advisor else []
        self.styles = StyleNames(advisor.memory.assortment.styles["style"].drop_nulls() if advisor else ())
        self._history = HistoryIndex(advisor) if advisor else None

    def customers(self, connection: sa.Connection, names: Iterable[str]) -> dict[str, Customer]:
        """The customer with each of some `names`, read over a `connection`. Guests are left out."""
        return find_customers(self.shop, connection, names, [self.secret])

    def lines_of(
        self, connection: sa.Connection, customers: Collection[Customer], erased: Collection[Customer] = ()
    ) -> pl.DataFrame:
        """The lines of some `customers`, read over a `connection`.

        The history of those who were `erased` after the advisor was loaded is passed over.
        """
        owners = {mark: one.owner for one in customers for mark in one.marks}
        rows = keyed(rows_with(connection, ORDERS.c.owner, owners))
        names = [name for one in customers if one not in erased for name in one.names]
        lines = self.merge(connection, *self._around(connection, names, rows, set()), owners)
        return lines.filter(pl.col("customer").is_in(list(owners.values())))

    def lines_referred_to(self, connection: sa.Connection, references: set[str]) -> tuple[pl.DataFrame, Rows]:
        """At least the lines that have some `references`, and the rows behind them, read over a `connection`."""
        history, rows = self._around(connection, [], rows_referred_to(connection, references), references)
        return self.merge(connection, history, rows, {}), rows

    def filed_since(self, day: int, marks: Collection[str]) -> pl.DataFrame:
        """The history's lines since a `day`, of the customers who have some `marks`."""
        lines = mergeable(self._history.lines.frame.filter(pl.col("day") >= day) if self._history else None)
        own = translated(lines["customer"], lambda name: mark_of(self.shop, name) in marks, pl.Boolean)
        return lines.filter(own)

    def merge(
        self, connection: sa.Connection, history: pl.DataFrame, rows: Rows, owners: Mapping[str, str]
    ) -> pl.DataFrame:
        """Some lines of a `history` with some stored `rows`. A `connection` reads any `owners` that are lacking."""
        marks = translated(history["customer"], lambda name: mark_of(self.shop, name), pl.String)
        others = {*marks.drop_nulls(), *(row["owner"] for row in rows.values() if row["owner"])} - owners.keys()
        owners = owners_of(connection, others) | dict(owners)
        sent = sent_lines(connection, rows.values(), owners, self.catalog, self.traits)
        return with_sent(history.with_columns(translated(marks, owners.get, pl.String)), sent)

    def touched(self, connection: sa.Connection, since: int | None) -> set[str]:
        """The marks of the customers of whom a `connection` reads news `since` a revision, or any news at all."""
        columns = sa.select(ORDERS.c.owner, *(ORDERS.c[name] for name in REFERENCES))
        rows = connection.execute(columns if since is None else columns.where(ORDERS.c.revision > since)).all()
        references = {reference for row in rows for reference in row[1:] if reference}
        names = self._history.take(self._history.referred_to(references))["customer"] if self._history else pl.Series()
        marks = {row.owner for row in rows if row.owner}
        marks.update(filter(None, (mark_of(self.shop, name) for name in names.drop_nulls().unique())))
        if since is None:
            return marks.union(*connection.execute(sa.select(ALIASES.c.alias, ALIASES.c.owner)))
        marks |= {row["owner"] for row in rows_referred_to(connection, references).values() if row["owner"]}
        return with_aliases(connection, marks)

    def shown(self, connection: sa.Connection, customers: Collection[Customer]) -> list[Row]:
        """The lines of some `customers` by date, read over a `connection`, with the fields that the API takes."""
        lines = self.lines_of(connection, customers)
        as_sent = keyed(rows_with(connection, ORDERS.c.id, lines.filter(source=API)["id"]))
        days = {"date": pl.col("day").cast(pl.Date), "outcome_date": pl.col("outcome_day").cast(pl.Date)}
        fields = ("id", "source", "part", "order", "style", "size", "outcome", "market", "^body:.*$")
        table = lines.sort("day", maintain_order=True).select(*fields, **days)
        shown = []
        for line in json.loads(table.write_json()):
            row_key = line["id"], line.pop("source"), line.pop("part")
            own = as_sent[row_key]["line"] if row_key in as_sent else {}
            if row_key[1]:  # a file's line has every column, and one that was sent has only its own fields
                line = {field: value for field, value in line.items() if value is not None and ":" not in field}
            outcome = {field: line[field] for field in ("outcome", "outcome_date") if field in line}
            shown.append({field.removeprefix("body:"): value for field, value in line.items()} | own | outcome)
        return shown

    def _around(
        self, connection: sa.Connection, names: list[str], rows: Rows, references: set[str]
    ) -> tuple[pl.DataFrame, Rows]:
        """The history under some names, and some rows, with whatever else either source has of the same orders."""
        references = references | references_in(rows.values())
        index = self._history
        history = mergeable(index.take(index.of_customers(names), index.referred_to(references)) if index else None)
        references = references.union(*(history[name].drop_nulls() for name in REFERENCES))
        return history, rows | rows_referred_to(connection, references)
