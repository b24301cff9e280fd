"""A report of returns, joined to the order lines."""

import re

import polars as pl

from sizerun.data.catalog import NAMES
from sizerun.data.finder import Finder, listing
from sizerun.data.labels import translated
from sizerun.data.text import fold, plain
from sizerun.io.filters import matching
from sizerun.io.orders.lines import TOO_EARLY, read_dates, read_units, refuse_bad_dates
from sizerun.io.orders.outcomes import read_reasons
from sizerun.io.orders.pairing import mark_returned, order_keys, pair
from sizerun.io.products.naming import identify
from sizerun.io.reader import Table, flags_at
from sizerun.messages import listed
from sizerun.sizes import parse_size


def apply_report(
    report: Table, lines: pl.DataFrame, names: pl.DataFrame, finder: Finder | None
) -> tuple[pl.DataFrame, pl.Series]:
    """Order lines with the outcomes of a report, and which of them are in an order that it accounts for.

    Args:
        report: The table of returns. Its notes say which rows were matched.
        lines: The order lines.
        names: Each line's `sku`, `title` and `variant` as typed, and whether it `counts`.
        finder: Finds the products that the report names.
    """
    back = _read_report(report, finder)
    if "order_id" in lines.columns:
        back = _with_order_numbers(back, lines)
    named = lines["order"].is_in(back["order"].drop_nulls().implode()).fill_null(False)
    bought = lines.hstack(names).with_row_index("at").filter(named)
    bought = _keyed(bought.with_columns(listing=listing()))
    pairs = _pairs(bought, _keyed(back).filter(report.kept))

    early = back["day"].gather(pairs["back"]) < lines["day"].gather(pairs["at"])
    report.refuse(pl.Series(flags_at(pairs["back"].filter(early), back.height)), "outcome_date", *TOO_EARLY)
    matched = flags_at(pairs["back"], back.height)
    lost = report.text("order").filter(~matched & report.kept).drop_nulls().unique(maintain_order=True)
    report.tell(matched, "matched to order lines")
    report.leave_out(~matched, f"no such order line (orders {listed(lost, 3) or 'blank'})", warning=True)
    accounted = lines["order"].is_in(back["order"].filter(matched).implode()).fill_null(False)
    return mark_returned(lines, pairs, back["outcome"], back["day"]), accounted


def _read_report(report: Table, finder: Finder | None) -> pl.DataFrame:
    for column in report.frame:
        if re.fullmatch(r"(return|rma)?(request)?stat(us|e)", plain(column.name)):
            refused = matching(column, lambda text: any(word in text for word in ("cancel", "declin", "reject")))
            report.leave_out(refused, "cancelled or declined")
    days = pl.lit(None, pl.Int32)
    if "outcome_date" in report:
        (dates,) = read_dates(report, ["outcome_date"])
        refuse_bad_dates(report, dates, "outcome_date", blank=True)
        days = pl.lit(dates)
    typed = pl.DataFrame({role: report.text(role) for role in ("style", "title", "variant")})
    products = identify(report.labels(NAMES), finder, report.options.size_pattern)[0].with_columns(
        listing=typed.select(listing()).to_series(),
        order=order_keys(report.frame[report.roles["order"]]),
        outcome=read_reasons(report.text("reason")),
        day=days,
        units=pl.lit(read_units(report).abs()) if "units" in report else pl.lit(1),
        counts=True,
    )
    return products.with_row_index("at")


def _with_order_numbers(back: pl.DataFrame, lines: pl.DataFrame) -> pl.DataFrame:
    """A report may name an order by the platform's id, and not by its number."""
    known = lines.select("order_id", "order").drop_nulls().unique("order_id")
    ids = known.filter(~pl.col("order_id").is_in(lines["order"].drop_nulls().implode()))
    return back.with_columns(pl.col("order").replace(ids["order_id"], ids["order"]))


def _pairs(bought: pl.DataFrame, back: pl.DataFrame) -> pl.DataFrame:
    """Match by a name and the size; then by the name alone, where the order has it in one size only."""
    names = ("sku", "listing", "style")
    one_size = {name: pl.col("size").n_unique().over("order", name) == 1 for name in names}
    unsized = {name: pl.col("size").is_null() | (name == "sku") for name in names}
    bought, back = (
        frame.with_columns(*(pl.when(clear[name]).then(name).alias(f"only {name}") for name in names), day=0)
        for frame, clear in ((bought, one_size), (back, unsized))
    )
    keys = [["order", name, "size"] for name in names] + [["order", f"only {name}"] for name in names]
    return pair(bought, back, keys)


def _keyed(products: pl.DataFrame) -> pl.DataFrame:
    return products.with_columns(
        sku=order_keys(products["sku"]),
        listing=translated(products["listing"], lambda text: fold(text) or None, pl.String),
        style=translated(products["style"], fold, pl.String),
        size=translated(products["size"], lambda text: repr(parse_size(text)), pl.String),
    )
