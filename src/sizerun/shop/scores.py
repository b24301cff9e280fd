"""The log of advice, and what came of it."""

import time
from collections import deque
from collections.abc import Iterable
from itertools import chain
from typing import Any

import polars as pl
import sqlalchemy as sa

from sizerun.advisor import Advisor
from sizerun.advisor.calibration import ABSTAIN, DECISIONS
from sizerun.advisor.history.keys import keys_of
from sizerun.curves.estimators.estimate import Z90
from sizerun.shop.database import ADVICE, ERASURES, ORDERS, Row
from sizerun.shop.state import Shop

DAY = 86_400
_SILENT = {
    "decision": DECISIONS[ABSTAIN],
    "other_size": None,
    "other_probability": None,
    "reason": "We have no advice on this style.",
    "held_out": True,
}
_AT_ONCE = 250
_MOST_WAITING = 200_000  # entries, while the database is away


class Log:
    """Entries wait in memory until `flush`, so that no advice waits for the disk."""

    def __init__(self, shop: Shop) -> None:
        self.shop, self._waiting = shop, deque[tuple[Any, ...]](maxlen=_MOST_WAITING)

    def show(
        self, answers: list[Row], asked: Iterable[tuple[str | None, str, int]], hold_out: float, revision: int
    ) -> None:
        """Log answers, each to an owner on a style and for a day. Those of the hold-out group are then made silent."""
        now = time.time()
        for answer, (owner, style, day) in zip(answers, asked, strict=True):
            held_out = int(owner[:8], 16) < hold_out * 16**8 if owner and hold_out else None
            self._waiting.append((owner, style, answer["size"], answer["decision"], held_out, day, revision, now))
            if held_out:
                answer |= _SILENT

    def flush(self) -> None:
        if not self._waiting:
            return
        with self.shop.changing(counted=False) as change:
            entries = [self._waiting.popleft() for _ in range(len(self._waiting))]
            since = min((entry[-2] for entry in entries), default=change.revision)
            erased = set(change.connection.scalars(sa.select(ERASURES.c.owner).where(ERASURES.c.revision > since)))
            entries = [entry for entry in entries if entry[0] not in erased]
            # Few statements: each step of SQLite takes the interpreter's lock away from advice.
            marks = f"({', '.join(['?' if self.shop.engine.name == 'sqlite' else '%s'] * len(ADVICE.c))})"
            for part in (entries[at : at + _AT_ONCE] for at in range(0, len(entries), _AT_ONCE)):
                statement = f"insert into advice values {', '.join([marks] * len(part))}"
                change.connection.exec_driver_sql(statement, tuple(chain.from_iterable(part)))


def live_scores(shop: Shop, advisor: Advisor, days: int) -> Row:
    """How the advice of the last `days` did. `docs/service.md` defines each figure."""
    recent = ADVICE.c.time > time.time() - days * DAY
    shown = sa.select(ADVICE.c.decision, sa.func.count()).where(recent, ADVICE.c.held_out.is_not(True))
    with shop.engine.connect() as connection:
        counts = dict.fromkeys(DECISIONS, 0) | dict(connection.execute(shown.group_by(ADVICE.c.decision)).all())
        lines = _advised_lines(connection, advisor, recent)

    fitted, followed = pl.col("outcome") == "kept", pl.col("size") == pl.col("advised")
    judged = (
        lines.filter(~pl.col("held_out").fill_null(False), decision=DECISIONS[0])
        .group_by("owner", "style")
        .agg(right=(fitted & followed).any(), told=(fitted | followed & pl.col("outcome").str.starts_with("too")).any())
        .filter("told")
    )
    advised, held = (_return_rate(lines.filter(held_out=one)) for one in (False, True))
    effect = None
    if min(advised["customers"], held["customers"]) > 1:
        change, margin = (
            advised["return_rate"] - held["return_rate"],
            Z90 * (advised["error"] ** 2 + held["error"] ** 2) ** 0.5,
        )
        effect = {"change": change, "low": change - margin, "high": change + margin}
    total = sum(counts.values())
    return {
        "advice": total,
        "decisions": counts,
        "coverage": counts[DECISIONS[0]] / total if total else None,
        "judged": judged.height,
        "accuracy": judged["right"].mean(),
        "advised": advised,
        "held_out": held,
        "effect_on_returns": effect,
    }


def _advised_lines(connection: sa.Connection, advisor: Advisor, recent: sa.ColumnElement[bool]) -> pl.DataFrame:
    """The settled order lines that arrived after advice on their style, each with the latest such advice."""
    asked = (
        sa.select(ADVICE)
        .where(recent, ADVICE.c.owner.in_(sa.select(ORDERS.c.owner)))
        .order_by(ADVICE.c.revision, ADVICE.c.time)
    )
    sent = (
        sa.select(ORDERS).where(ORDERS.c.owner.in_(sa.select(ADVICE.c.owner).where(recent))).order_by(ORDERS.c.arrived)
    )
    text, fields = pl.String(), ("style", "size", "date", "outcome")
    advice = pl.DataFrame(
        [row[:-1] for row in connection.execute(asked)],
        {
            "owner": text,
            "style": text,
            "advised": text,
            "decision": text,
            "held_out": pl.Boolean(),
            "day": pl.Int64(),
            "revision": pl.Int64(),
        },
        orient="row",
    )
    lines = pl.DataFrame(
        [(row.owner, row.arrived, *map(row.line.get, fields)) for row in connection.execute(sent)],
        {"owner": text, "arrived": pl.Int64(), **dict.fromkeys(fields, text)},
        orient="row",
    )
    sizes, day = advisor.memory.knowledge.scales.size_keys, pl.col("date").str.to_date("%Y-%m-%d").cast(pl.Int64)
    styles = lines.select("style", pl.lit(None, text).alias("variant"), sku=None, title=None, listing=None)
    styles = advisor.catalog.finder.complete(styles.cast(text)) if advisor.catalog else styles
    overdue = day + advisor.settings.return_window < time.time() / DAY
    lines = lines.with_columns(
        style=keys_of(styles["style"]),
        size=sizes(lines["size"]),
        outcome=pl.coalesce("outcome", pl.when(overdue).then(pl.lit("kept"))),
    )
    advice = advice.with_columns(style=keys_of(advice["style"]), advised=sizes(advice["advised"]))
    return lines.join_asof(
        advice,
        left_on="arrived",
        right_on="revision",
        by=["owner", "style"],
        allow_exact_matches=False,
        check_sortedness=False,
    ).filter(day >= pl.col("day") - 1, ~pl.col("outcome").is_in(["cancelled", "unknown"]))


def _return_rate(lines: pl.DataFrame) -> Row:
    """Its standard error counts customers, as one customer's lines go together."""
    each = lines.group_by("owner").agg(pl.len(), back=(pl.col("outcome") != "kept").sum())
    rate, count = float(each["back"].sum()) / max(lines.height, 1), each.height
    squares = float(((each["back"] - rate * each["len"]) ** 2).sum()) + 1  # one imagined line keeps it off zero
    error = (squares * count / (count - 1)) ** 0.5 / lines.height if count > 1 else None
    return {"customers": count, "lines": lines.height, "return_rate": rate if count else None, "error": error}
