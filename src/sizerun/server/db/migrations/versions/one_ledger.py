"""Order lines by source and order, the events of platforms, aliases, and stock by colour and store.

The order lines are written anew, without contact data.
"""

from typing import Any

import sqlalchemy as sa
from alembic import op

from sizerun.io.products.screening import is_contact_data

revision, down_revision = "3", "2"

_OWN_FIELDS = ("style", "size", "sku", "date", "outcome", "outcome_date", "brand", "category", "market")
_ROWS_AT_ONCE = 5_000


def upgrade() -> None:
    """Bring a database of version 2 up to date."""
    events = op.create_table("events", _key("id"), _needed("subject"), _needed("facts", sa.JSON))
    op.create_table("aliases", _key("alias"), _needed("owner"), _text("pseudonym"), _needed("rank", sa.JSON))
    op.create_table("data_requests", _key("id"), _needed("owner"), _needed("held", sa.JSON), _needed("time", sa.Double))
    _rewrite_orders(events)
    _rewrite_stock()
    indexed = {
        "orders": ["owner", "order", "order_id", "revision"],
        "stock": ["revision"],
        "events": ["subject"],
        "aliases": ["owner"],
        "erasures": ["owner", "revision"],
    }
    for table, columns in indexed.items():
        for column in columns:
            op.create_index(f"ix_{table}_{column}", table, [column])


def _rewrite_orders(events: sa.Table) -> None:
    """A line from Shopify also becomes an event of the lowest rank, which later webhooks build on."""
    new = op.create_table(
        "new_orders",
        *(_key("id"), _key("source"), _key("part", sa.Integer)),
        *(_text("owner"), _text("order"), _text("order_id"), _needed("line", sa.JSON)),
        *(sa.Column(name, sa.BigInteger, nullable=False, server_default="0") for name in ("arrived", "revision")),
    )
    old = sa.table("orders", *map(sa.column, ("id", "owner", "arrived", "revision")), sa.column("line", sa.JSON))
    connection, last = op.get_bind(), ""
    while rows := connection.execute(old.select().where(old.c.id > last).order_by(old.c.id).limit(_ROWS_AT_ONCE)).all():
        last = rows[-1].id
        lines = [row._asdict() | {"source": _source_of(row.id), "part": 0, "line": _screened(row.line)} for row in rows]
        connection.execute(new.insert(), lines)
        if purchases := [_purchase(line) for line in lines if line["source"] == "shopify"]:
            connection.execute(events.insert(), purchases)
    op.drop_table("orders")
    op.rename_table("new_orders", "orders")


def _rewrite_stock() -> None:
    """An old level may be that of a size or of one colour. Its variant is `*`, which any new level replaces."""
    keys = map(_key, ("style", "size", "variant", "store"))
    op.create_table("new_stock", *keys, _needed("units", sa.Integer), _needed("revision", sa.BigInteger))
    op.execute("insert into new_stock select style, size, '*', '', units, revision from stock")
    op.drop_table("stock")
    op.rename_table("new_stock", "stock")


def _source_of(line_id: str) -> str:
    return "shopify" if line_id.startswith("shopify:") else "api"


def _screened(line: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in line.items() if name in _OWN_FIELDS or not is_contact_data(name, value)}


def _purchase(row: dict[str, Any]) -> dict[str, Any]:
    line = row["line"]
    facts = {name: line.get(name) for name in ("date", "market", "outcome", "outcome_date")}
    item = {"title": line["style"], "size": line["size"], "brand": line.get("brand")}
    facts |= {"kind": "purchase", "line": row["id"], "owner": row["owner"], "item": item}
    return {"id": row["id"].replace(":", ":purchase:", 1), "subject": row["id"], "facts": facts}


def _key(name: str, kind: type = sa.String) -> sa.Column[Any]:
    return sa.Column(name, kind, primary_key=True)


def _needed(name: str, kind: type = sa.String) -> sa.Column[Any]:
    return sa.Column(name, kind, nullable=False)


def _text(name: str) -> sa.Column[str]:
    return sa.Column(name, sa.String)
