"""Returns that an order line does not state itself: negative lines, a report, and refunds of whole orders."""

import re

import polars as pl

from sizerun.parallel import Flags
from sizerun.tables import shopify
from sizerun.tables.files import Sheet
from sizerun.tables.finder import Finder
from sizerun.tables.headers import require
from sizerun.tables.keys import plain
from sizerun.tables.lines import text_of
from sizerun.tables.options import ReadOptions
from sizerun.tables.outcomes import OUTCOME
from sizerun.tables.pairing import WHOLESALE, mark_returned, order_keys, pair
from sizerun.tables.returns_report import apply_report
from sizerun.tables.rows import Rows, flags_at


def with_returns(
    rows: Rows,
    lines: pl.DataFrame,
    roles: dict[str, str],
    report: tuple[Sheet, dict[str, str]] | None,
    finder: Finder | None,
    options: ReadOptions,
) -> pl.DataFrame:
    """The lines with what a return's date, negative lines, a report and an order's refund say of them."""
    sheet, refunds = rows.sheet, (lines["units"] < 0).to_numpy()
    rows.leave_out((lines["units"].abs() >= WHOLESALE).to_numpy(), f"{WHOLESALE} or more units, as in wholesale")
    if re.search("return|refund", plain(roles.get("outcome_date", ""))):
        dated = pl.when(pl.col("outcome_day").is_not_null()).then(pl.lit("returned", OUTCOME))
        lines = lines.with_columns(pl.col("outcome").fill_null(dated))
    if (order := roles.get("order", roles.get("id"))) and (report or refunds.any()):
        lines = lines.with_columns(order=order_keys(sheet.frame[order]))
    if refunds.any():
        lines = _apply_refund_lines(rows, lines, refunds)
    accounted = pl.repeat(False, lines.height, eager=True)
    if report:
        require("order", roles, sheet.name, sheet.frame.columns, others=["id"])
        names = pl.DataFrame({role: text_of(sheet, roles.get(role)) for role in ("sku", "title", "variant")})
        names = names.with_columns(counts=pl.Series(rows.kept))
        lines, accounted, notes = apply_report(report, lines.drop(names.columns, strict=False), names, finder, options)
        rows.notes += notes
    if shopify.is_orders_export(sheet):
        refunded = shopify.refund_outcomes(sheet, options.decimal).cast(OUTCOME).set(accounted, None)
        unclear = (refunded == "unknown").fill_null(False) & lines["outcome"].is_null()
        rows.tell(unclear.to_numpy(), "with an unknown outcome: the order was partly refunded. See --returns")
        lines = lines.with_columns(pl.col("outcome").fill_null(refunded))
    return lines


def _apply_refund_lines(rows: Rows, lines: pl.DataFrame, refunds: Flags) -> pl.DataFrame:
    """Each of the `refunds` returns the latest purchase of its style and size, in its order or by its customer."""
    known = lines.with_row_index("at").with_columns(counts=True)
    bought, back = known.filter(rows.kept & ~refunds), known.filter(rows.kept & refunds)
    pairs = pair(bought, back, [[owner, "style", "size"] for owner in ("order", "customer") if owner in lines.columns])
    rows.leave_out(flags_at(pairs["back"], len(refunds)), "returns, which mark the lines that they take back")
    rows.leave_out(refunds, "returns that match no earlier purchase", warning=True)
    reasons = lines["outcome"].set(~lines["outcome"].is_in(["too_small", "too_large"]), None).fill_null("returned")
    return mark_returned(lines, pairs, reasons, lines["outcome_day"].fill_null(lines["day"]))
