"""The log of the advice that was shown, and the hold-out group that is shown none."""

import time
from collections import deque
from collections.abc import Iterable
from itertools import chain
from typing import Any

import sqlalchemy as sa

from sizerun.advisor.calibration import ABSTAIN, DECISIONS
from sizerun.advisor.reasons.causes import OPENINGS
from sizerun.server.db.tables import ADVICE, ERASURES, Row
from sizerun.server.shop import Shop

_HELD_OUT = {
    "decision": DECISIONS[ABSTAIN],
    "other_size": None,
    "other_probability": None,
    "reason": "We have no advice on this style.",
    "held_out": True,
}
_OWNER, _REVISION = (ADVICE.c.keys().index(name) for name in ("owner", "revision"))
_ROWS_IN_A_STATEMENT = 250
_MOST_WAITING = 200_000  # entries, while the database is away


class AdviceLog:
    """One server's entries. They wait in memory until `flush`, so that no advice waits for the disk."""

    def __init__(self, shop: Shop) -> None:
        """The entries go to the database of a `shop`."""
        self.shop = shop
        self._waiting = deque[tuple[Any, ...]](maxlen=_MOST_WAITING)
        """Rows of the table of advice."""

    def record(
        self, answers: list[Row], asked: Iterable[tuple[tuple[str, ...], str, int]], hold_out: float, revision: int
    ) -> None:
        """Log the answers on styles that exist as they are, and then turn those of the hold-out group into abstentions.

        Args:
            answers: Rows of advice, which are changed in place.
            asked: The customer's `own_marks`, the style and the day that each is for. It is logged under the last
                mark, by which uploaded orders know the customer too.
            hold_out: The share of customers who get no advice.
            revision: The shop's revision that the answers rest on.
        """
        now = time.time()
        for answer, (marks, style, day) in zip(answers, asked, strict=True):
            # A mark is a hash, so its first digits are a uniform draw that never changes.
            held_out = int(marks[0][:8], 16) < hold_out * 16**8 if marks and hold_out else None
            if not answer["reason"].startswith(OPENINGS["unknown_style"]):
                entry = (
                    marks[-1] if marks else None,
                    style,
                    answer["size"],
                    answer["decision"],
                    held_out,
                    day,
                    revision,
                    now,
                )
                self._waiting.append(entry)
            if held_out:
                answer |= _HELD_OUT

    def flush(self) -> None:
        """Store the entries that wait, but for those of customers who were erased meanwhile."""
        if not self._waiting:
            return
        with self.shop.changing(counted=False) as change:
            entries = [self._waiting.popleft() for _ in range(len(self._waiting))]
            since = min((entry[_REVISION] for entry in entries), default=change.revision)
            erased = set(change.connection.scalars(sa.select(ERASURES.c.owner).where(ERASURES.c.revision > since)))
            _insert(change.connection, [entry for entry in entries if entry[_OWNER] not in erased])


def _insert(connection: sa.Connection, entries: list[tuple[Any, ...]]) -> None:
    """In few statements, as each step of SQLite takes the interpreter's lock away from advice."""
    placeholder = "?" if connection.engine.name == "sqlite" else "%s"
    row = f"({', '.join([placeholder] * len(ADVICE.c))})"
    for at in range(0, len(entries), _ROWS_IN_A_STATEMENT):
        some = entries[at : at + _ROWS_IN_A_STATEMENT]
        statement = f"insert into advice values {', '.join([row] * len(some))}"
        connection.exec_driver_sql(statement, tuple(chain.from_iterable(some)))
