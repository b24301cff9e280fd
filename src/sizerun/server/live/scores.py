"""Live results: the log of advice, joined to the orders that followed it."""

import time
from typing import Any

import polars as pl
import sqlalchemy as sa

from sizerun.advisor.calibration import DECISIONS, RECOMMEND
from sizerun.advisor.customers import REFERENCES
from sizerun.advisor.history.assortment import NEVER
from sizerun.advisor.history.keys import keys_of
from sizerun.curves.estimators.estimate import Z90
from sizerun.data.labels import translated
from sizerun.runtime.arrays import Ints
from sizerun.server.db.engine import rows_with
from sizerun.server.db.tables import ADVICE, ORDERS, Row
from sizerun.server.ledger.customers import owners_of, with_aliases
from sizerun.server.ledger.erasures import DAY
from sizerun.server.ledger.rows import keyed, references_in, rows_referred_to
from sizerun.server.live.advising import LiveAdvisor


def live_scores(advising: LiveAdvisor, days: int) -> Row:
    """How a shop's advice of the last `days` did. `docs/service.md` defines each figure.

    The advisor in `advising` says which names are one style or size, and when a line with no outcome counts as kept.
    """
    recent = ADVICE.c.time > time.time() - days * DAY
    shown = sa.select(ADVICE.c.decision, sa.func.count()).where(recent, ADVICE.c.held_out.is_not(True))
    with advising.shop.engine.connect() as connection:
        counts = dict.fromkeys(DECISIONS, 0) | dict(connection.execute(shown.group_by(ADVICE.c.decision)).all())
        lines = _advised_lines(connection, advising, recent)

    is_closed = pl.col("ordered") + advising.require_advisor().settings.return_window < time.time() // DAY
    waiting = lines.filter(~is_closed).height
    lines = lines.filter(is_closed).with_columns(pl.col("outcome").fill_null("kept"))
    kept, followed = pl.col("outcome") == "kept", pl.col("size") == pl.col("advised")
    shows_fit = kept | (followed & pl.col("outcome").is_in(["too_small", "too_large"]))
    judged = (
        lines.filter(~pl.col("held_out").fill_null(False), decision=DECISIONS[RECOMMEND])
        .group_by("owner", "style")
        .agg(right=(kept & followed).any(), shows_fit=shows_fit.any())
        .filter("shows_fit")
    )
    advised, held = (_return_rate(lines.filter(held_out=one)) for one in (False, True))
    total = sum(counts.values())
    return {
        "advice": total,
        "decisions": counts,
        "coverage": counts[DECISIONS[RECOMMEND]] / total if total else None,
        "judged": judged.height,
        "waiting": waiting,
        "accuracy": judged["right"].mean(),
        "advised": advised,
        "held_out": held,
        "effect_on_returns": _effect(advised, held),
    }


def _effect(advised: Row, held: Row) -> Row | None:
    """The difference between two return rates, with its 90% interval. Each needs two customers to have an error."""
    if min(advised["customers"], held["customers"]) < 2:
        return None
    change = advised["return_rate"] - held["return_rate"]
    margin = Z90 * (advised["error"] ** 2 + held["error"] ** 2) ** 0.5
    return {"change": change, "low": change - margin, "high": change + margin}


def _advised_lines(connection: sa.Connection, advising: LiveAdvisor, recent: sa.ColumnElement[bool]) -> pl.DataFrame:
    """The order lines that came after advice on their style, each with the latest such advice."""
    advisor, ledger, text = advising.require_advisor(), advising.ledger, pl.String()
    columns: dict[str, pl.DataType] = {
        "owner": text,
        "style": text,
        "size": text,
        "decision": text,
        "held_out": pl.Boolean(),
    }
    columns |= {"day": pl.Int64(), "revision": pl.Int64()}
    asked = sa.select(*(ADVICE.c[name] for name in columns)).where(recent, ADVICE.c.owner.is_not(None))
    logged = connection.execute(asked.order_by(ADVICE.c.revision, ADVICE.c.time))
    advice = pl.DataFrame(list(map(tuple, logged)), columns, orient="row")
    owners = owners_of(connection, advice["owner"].unique())
    marks = with_aliases(connection, owners)
    filed = ledger.filed_since(min(advice["day"], default=NEVER) - 1, marks)
    rows = keyed(rows_with(connection, ORDERS.c.owner, marks))
    rows |= rows_referred_to(
        connection, references_in(rows.values()).union(*(filed[one].drop_nulls() for one in REFERENCES))
    )
    lines = ledger.merge(connection, filed, rows, owners)

    def style_keys(frame: pl.DataFrame) -> Ints:
        return keys_of(translated(frame["style"], ledger.styles.known_as, pl.String))

    size_keys = advisor.memory.knowledge.scales.size_keys
    lines = lines.select(
        "arrived",
        owner="customer",
        ordered=pl.col("day").cast(pl.Int64),
        style=style_keys(lines),
        size=size_keys(lines["size"]),
        outcome="outcome",
    )
    advice = advice.with_columns(
        translated(advice["owner"], owners.get, pl.String), style=style_keys(advice), size=size_keys(advice["size"])
    )
    advice = advice.rename({"size": "advised"})
    same: dict[str, Any] = {"by": ["owner", "style"], "check_sortedness": False}
    sent = lines.drop_nulls("arrived").sort("arrived")
    sent = sent.join_asof(advice, left_on="arrived", right_on="revision", allow_exact_matches=False, **same)
    # A file does not say when in the day its lines came. Advice that knew of a line is for a later day.
    uploaded = lines.filter(pl.col("arrived").is_null()).sort("ordered")
    uploaded = uploaded.join_asof(advice.sort("day", maintain_order=True), left_on="ordered", right_on="day", **same)
    counts = ~pl.col("outcome").is_in(["cancelled", "unknown"]).fill_null(False)
    return pl.concat([sent, uploaded]).filter(pl.col("ordered") >= pl.col("day") - 1, counts)


def _return_rate(lines: pl.DataFrame) -> Row:
    """The share of some lines that came back. Its standard error counts customers, as one's lines go together."""
    each = lines.group_by("owner").agg(pl.len(), back=(pl.col("outcome") != "kept").sum())
    rate = float(each["back"].sum()) / max(lines.height, 1)
    count = each.height
    squares = float(((each["back"] - rate * each["len"]) ** 2).sum()) + 1  # one imagined line keeps it off zero
    error = (squares * count / (count - 1)) ** 0.5 / lines.height if count > 1 else None
    return {"customers": count, "lines": lines.height, "return_rate": rate if count else None, "error": error}
