"""A report of returns, joined to the order lines."""

from collections.abc import Mapping

import polars as pl

from sizerun.sizes import parse_size
from sizerun.tables.files import Sheet
from sizerun.tables.filters import matching
from sizerun.tables.finder import Finder, listing
from sizerun.tables.headers import describe, require
from sizerun.tables.keys import fold, plain, translated
from sizerun.tables.lines import TOO_EARLY, empty_rows, labels_in, read_dates, read_units, refuse_bad_dates, text_of
from sizerun.tables.notes import Note, listed
from sizerun.tables.options import ReadOptions
from sizerun.tables.outcomes import read_reasons
from sizerun.tables.pairing import mark_returned, order_keys, pair
from sizerun.tables.products import NAMES, identify
from sizerun.tables.rows import Rows, flags_at


def apply_report(
    report: tuple[Sheet, dict[str, str]],
    lines: pl.DataFrame,
    names: pl.DataFrame,
    finder: Finder | None,
    options: ReadOptions,
) -> tuple[pl.DataFrame, pl.Series, list[Note]]:
    """The lines with the report's outcomes, which of them are in an order that it accounts for, and notes.

    `names` has each line's `sku`, `title` and `variant` as typed, and whether it `counts`.
    """
    sheet, roles = report
    rows, back = _read_report(sheet, roles, finder, options)
    named = lines["order"].is_in(back["order"].drop_nulls().implode()).fill_null(False)
    bought = lines.hstack(names).with_row_index("at").filter(named)
    bought = _keyed(bought.with_columns(listing=listing()))
    pairs = _pairs(bought, _keyed(back).filter(rows.kept))

    early = back["day"].gather(pairs["back"]) < lines["day"].gather(pairs["at"])
    if "outcome_date" in roles:
        rows.refuse(pl.Series(flags_at(pairs["back"].filter(early), back.height)), roles["outcome_date"], TOO_EARLY)
    matched = flags_at(pairs["back"], back.height)
    lost = text_of(sheet, roles["order"]).filter(~matched & rows.kept).drop_nulls().unique(maintain_order=True)
    rows.tell(matched, "matched to order lines")
    rows.leave_out(~matched, f"no such order line (orders {listed(lost, 3) or 'blank'})", warning=True)
    accounted = lines["order"].is_in(back["order"].filter(matched).implode()).fill_null(False)
    return mark_returned(lines, pairs, back["outcome"], back["day"]), accounted, rows.notes


def _read_report(
    sheet: Sheet, roles: Mapping[str, str], finder: Finder | None, options: ReadOptions
) -> tuple[Rows, pl.DataFrame]:
    frame = sheet.frame
    require("order", roles, sheet.name, frame.columns)
    rows = Rows(sheet, [describe(sheet.name, roles)])
    names = labels_in(sheet, {role: roles[role] for role in NAMES if role in roles})
    rows.leave_out(empty_rows(frame).to_numpy())
    rows.leave_out_headers(roles["order"])
    rows.leave_out_totals(names, roles)
    for column in frame:
        if plain(column.name) in ("status", "returnstatus"):
            refused = matching(column, lambda text: any(word in text for word in ("cancel", "declin", "reject")))
            rows.leave_out(refused, "cancelled or declined")
    days, units = pl.lit(None, pl.Int32), pl.lit(1)
    if header := roles.get("outcome_date"):
        (dates,) = read_dates(sheet, [header], options)
        refuse_bad_dates(rows, dates, header, blank=True)
        days = pl.lit(dates)
    if "units" in roles:
        units = pl.lit(read_units(rows, roles["units"], options).abs())
    typed = pl.DataFrame({role: text_of(sheet, roles.get(role)) for role in ("style", "title", "variant")})
    products = identify(names, finder, options.size_pattern)[0].with_columns(
        listing=typed.select(listing()).to_series(),
        order=order_keys(frame[roles["order"]]),
        outcome=read_reasons(text_of(sheet, roles.get("reason"))),
        day=days,
        units=units,
        counts=True,
    )
    return rows, products.with_row_index("at")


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
