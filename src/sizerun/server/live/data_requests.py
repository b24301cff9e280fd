"""What was known of the customers who have asked a platform for their data, kept for the shop to pass on."""

import time
from collections.abc import Sequence
from datetime import UTC, datetime

from sizerun.server.db.engine import replace_rows, rows_with
from sizerun.server.db.tables import ADVICE, DATA_REQUESTS, Row
from sizerun.server.ledger.reading import Ledger
from sizerun.server.shop import Shop


def answer_request(ledger: Ledger, request: str, names: Sequence[str]) -> Row:
    """Keep under the id of a `request` what a `ledger` has of the customer with some `names`, and return it."""
    shop = ledger.shop
    with shop.changing(counted=False) as change:
        customers = ledger.customers(change.connection, names).values()
        advice = rows_with(change.connection, ADVICE.c.owner, (mark for one in customers for mark in one.marks))
        held = {
            "orders": ledger.shown(change.connection, customers),
            "advice": [
                {"style": row.style, "size": row.size, "decision": row.decision, "time": _as_text(row.time)}
                for row in sorted(advice, key=lambda row: row.time)
            ],
        }
        owner = next((one.owner for one in customers), "")
        row = {"id": request, "owner": owner, "held": held, "time": time.time()}
        replace_rows(change.connection, DATA_REQUESTS, [row])
    return held


def data_requests(shop: Shop) -> list[Row]:
    """A `shop`'s requests with what was known at the time, the latest first."""
    with shop.engine.connect() as connection:
        rows = connection.execute(DATA_REQUESTS.select().order_by(DATA_REQUESTS.c.time.desc()))
        return [{"id": row.id, "time": _as_text(row.time), **row.held} for row in rows]


def _as_text(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="seconds")
