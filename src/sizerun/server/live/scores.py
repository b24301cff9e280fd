"""Live results: the log of advice, joined to the orders that followed it."""

import time

import polars as pl
import sqlalchemy as sa

from sizerun.advisor import Advisor
from sizerun.advisor.calibration import DECISIONS, RECOMMEND
from sizerun.advisor.history.keys import keys_of
from sizerun.curves.estimators.estimate import Z90
from sizerun.server.db.tables import ADVICE, ORDERS, Row
from sizerun.server.shop import Shop

DAY = 86_400
"""In seconds."""


def live_scores(shop: Shop, advisor: Advisor, days: int) -> Row:
    """How a `shop`'s advice of the last `days` did. `docs/service.md` defines each figure.

    The `advisor` says which names are one style or one size, and when a line with no outcome counts as kept.
    """
    recent = ADVICE.c.time > time.time() - days * DAY
    shown = sa.select(ADVICE.c.decision, sa.func.count()).where(recent, ADVICE.c.held_out.is_not(True))
    with shop.engine.connect() as connection:
        counts = dict.fromkeys(DECISIONS, 0) | dict(connection.execute(shown.group_by(ADVICE.c.decision)).all())
        lines = _advised_lines(connection, advisor, recent)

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
        [row[:-1] for row in connection.execute(asked)],  # without the time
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
    size_keys = advisor.memory.knowledge.scales.size_keys
    day = pl.col("date").str.to_date("%Y-%m-%d").cast(pl.Int64)
    styles = lines.select("style", pl.lit(None, text).alias("variant"), sku=None, title=None, listing=None)
    styles = advisor.catalog.finder.complete(styles.cast(text)) if advisor.catalog else styles
    overdue = day + advisor.settings.return_window < time.time() / DAY
    lines = lines.with_columns(
        style=keys_of(styles["style"]),
        size=size_keys(lines["size"]),
        outcome=pl.coalesce("outcome", pl.when(overdue).then(pl.lit("kept"))),
    )
    advice = advice.with_columns(style=keys_of(advice["style"]), advised=size_keys(advice["advised"]))
    return lines.join_asof(
        advice,
        left_on="arrived",
        right_on="revision",
        by=["owner", "style"],
        allow_exact_matches=False,
        check_sortedness=False,
    ).filter(day >= pl.col("day") - 1, ~pl.col("outcome").is_in(["cancelled", "unknown"]))


def _return_rate(lines: pl.DataFrame) -> Row:
    """The share of some lines that came back. Its standard error counts customers, as one's lines go together."""
    each = lines.group_by("owner").agg(pl.len(), back=(pl.col("outcome") != "kept").sum())
    rate = float(each["back"].sum()) / max(lines.height, 1)
    count = each.height
    squares = float(((each["back"] - rate * each["len"]) ** 2).sum()) + 1  # one imagined line keeps it off zero
    error = (squares * count / (count - 1)) ** 0.5 / lines.height if count > 1 else None
    return {"customers": count, "lines": lines.height, "return_rate": rate if count else None, "error": error}
