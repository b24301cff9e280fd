"""Returns that an order line does not state itself: negative lines, a report, and refunds of whole orders."""

import re

import polars as pl

from sizerun.data.finder import Finder
from sizerun.data.text import plain
from sizerun.io.formats import shopify
from sizerun.io.orders.outcomes import OUTCOME
from sizerun.io.orders.pairing import WHOLESALE, mark_returned, order_keys, pair
from sizerun.io.orders.returns_report import apply_report
from sizerun.io.reader import Table, flags_at
from sizerun.messages import Setting
from sizerun.runtime.arrays import Flags


def with_returns(table: Table, lines: pl.DataFrame, report: Table | None, finder: Finder | None) -> pl.DataFrame:
    """Order lines with what a return's date, negative lines, a report and an order's refund say of them.

    Args:
        table: The orders.
        lines: What was read of each of their table.
        report: A table of returns.
        finder: Finds the products that the report names.
    """
    sheet, roles, refunds = table.sheet, table.roles, (lines["units"] < 0).to_numpy()
    table.leave_out((lines["units"].abs() >= WHOLESALE).to_numpy(), f"{WHOLESALE} or more units, as in wholesale")
    if re.search("return|refund", plain(roles.get("outcome_date", ""))):
        dated = pl.when(pl.col("outcome_day").is_not_null()).then(pl.lit("returned", OUTCOME))
        lines = lines.with_columns(pl.col("outcome").fill_null(dated))
    if (order := roles.get("order", roles.get("id"))) and (report or refunds.any()):
        lines = lines.with_columns(order=order_keys(sheet.frame[order]))
    if refunds.any():
        lines = _apply_refund_lines(table, lines, refunds)
    accounted = pl.repeat(False, lines.height, eager=True)
    if report:
        table.require("order", "id")
        names = pl.DataFrame({role: table.text(role) for role in ("sku", "title", "variant")})
        names = names.with_columns(counts=pl.Series(table.kept))
        lines, accounted = apply_report(report, lines.drop(names.columns, strict=False), names, finder)
        table.remarks += report.notes
    if shopify.is_orders_export(sheet):
        refunded = shopify.refund_outcomes(sheet, table.options.decimal).cast(OUTCOME).set(accounted, None)
        unclear = (refunded == "unknown").fill_null(False) & lines["outcome"].is_null()
        table.tell(
            unclear.to_numpy(), "with an unknown outcome: the order was partly refunded. See ", Setting("returns")
        )
        lines = lines.with_columns(pl.col("outcome").fill_null(refunded))
    return lines


def with_later_report(lines: pl.DataFrame, report: Table, finder: Finder | None) -> pl.DataFrame:
    """Some merged `lines` with the outcomes of a `report`, whose products a `finder` finds."""
    names = lines.select("sku", title=None, variant=None).cast(pl.String)
    order = pl.coalesce("order", order_keys(lines["id"]))
    known = lines.select("style", "size", "day", "outcome", "outcome_day", order, "order_id", units=1)
    marked, _ = apply_report(report, known, names.with_columns(counts=True), finder)
    return lines.with_columns(marked.select("outcome", "outcome_day"))


def _apply_refund_lines(table: Table, lines: pl.DataFrame, refunds: Flags) -> pl.DataFrame:
    """Each of the `refunds` returns the latest purchase of its style and size, in its order or by its customer."""
    known = lines.with_row_index("at").with_columns(counts=True)
    bought, back = known.filter(table.kept & ~refunds), known.filter(table.kept & refunds)
    pairs = pair(bought, back, [[owner, "style", "size"] for owner in ("order", "customer") if owner in lines.columns])
    table.leave_out(flags_at(pairs["back"], len(refunds)), "returns, which mark the lines that they take back")
    table.leave_out(refunds, "returns that match no earlier purchase", warning=True)
    reasons = lines["outcome"].set(~lines["outcome"].is_in(["too_small", "too_large"]), None).fill_null("returned")
    return mark_returned(lines, pairs, reasons, lines["outcome_day"].fill_null(lines["day"]))
