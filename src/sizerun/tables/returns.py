"""Returns that stand apart from their order lines, in a report or as negative lines, traced back to them."""

from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

from sizerun.parallel import Flags
from sizerun.sizes import parse_size
from sizerun.tables.files import Sheet
from sizerun.tables.filters import matching
from sizerun.tables.finder import Finder, listing
from sizerun.tables.headers import describe, require
from sizerun.tables.keys import as_text, fold, plain, translated
from sizerun.tables.lines import empty_rows, labels_in, read_dates, refuse_bad_dates, text_of
from sizerun.tables.notes import Note, listed
from sizerun.tables.numbers import parse_counts
from sizerun.tables.options import ReadOptions
from sizerun.tables.outcomes import OUTCOME, read_reasons, refined
from sizerun.tables.products import NAMES, identify
from sizerun.tables.rows import Rows

WHOLESALE = 10  # units in one line


def order_keys(column: pl.Series) -> pl.Series:
    """Order numbers or SKUs without what reports and spreadsheets add and drop: `#01001` is `1001`."""
    keys = as_text(column).str.strip_chars().str.to_lowercase().str.replace(r"^['# ]*0*(.+?)(?:\.0)?$", "$1")
    return keys.set(keys == "", None)


def apply_refund_lines(rows: Rows, lines: pl.DataFrame, refunds: Flags) -> pl.DataFrame:
    """Each of the `refunds` returns the latest purchase of its style and size, in its order or by its customer."""
    known = lines.with_row_index("at").with_columns(counts=True)
    bought, back = known.filter(rows.kept & ~refunds), known.filter(rows.kept & refunds)
    pairs = _pair(bought, back, [[owner, "style", "size"] for owner in ("order", "customer") if owner in lines.columns])
    rows.leave_out(_flags(pairs["back"], len(refunds)), "returns, which mark the lines that they take back")
    rows.leave_out(refunds, "returns that match no earlier purchase", warning=True)
    reasons = lines["outcome"].set(~lines["outcome"].is_in(["too_small", "too_large"]), None).fill_null("returned")
    return _returned(lines, pairs, reasons, lines["outcome_day"].fill_null(lines["day"]))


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
    # A row that names no size can still be traced, where the order has the style in one size only.
    bought = bought.with_columns(sole=pl.when(pl.col("size").n_unique().over("order", "style") == 1).then("style"))
    keyed = _keyed(back).with_columns(sole=pl.when(pl.col("size").is_null()).then("style")).filter(rows.kept)
    keys = [["order", "sku"], ["order", "listing"], ["order", "style", "size"], ["order", "sole"]]
    pairs = _pair(bought.with_columns(day=0), keyed.with_columns(day=0), keys)

    early = back["day"].gather(pairs["back"]) < lines["day"].gather(pairs["at"])
    if "outcome_date" in roles:
        rows.refuse(pl.Series(_flags(pairs["back"].filter(early), back.height)), roles["outcome_date"], TOO_EARLY)
    matched = _flags(pairs["back"], back.height)
    lost = text_of(sheet, roles["order"]).filter(~matched & rows.kept).drop_nulls().unique(maintain_order=True)
    rows.tell(matched, "matched to order lines")
    rows.tell(~matched, "match no order line" + f" (orders {listed(lost, 3)})" * bool(len(lost)), warning=True)
    accounted = lines["order"].is_in(back["order"].filter(matched).implode()).fill_null(False)
    return _returned(lines, pairs, back["outcome"], back["day"]), accounted, rows.notes


TOO_EARLY = "which is before the order's date. Correct it, or name the order of day and month with --date-order"


def _read_report(
    sheet: Sheet, roles: Mapping[str, str], finder: Finder | None, options: ReadOptions
) -> tuple[Rows, pl.DataFrame]:
    frame = sheet.frame
    require("order", roles, sheet.name, frame.columns)
    rows, names = (
        Rows(sheet, [describe(sheet.name, roles)]),
        labels_in(sheet, {r: roles[r] for r in NAMES if r in roles}),
    )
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


def read_units(rows: Rows, header: str, options: ReadOptions) -> pl.Series:
    """Each row's quantity, which is 1 where it is blank. Leaves out the rows where it is 0."""
    units = parse_counts(rows.sheet, header, options.decimal).cast(pl.Float32).fill_null(1)
    rows.refuse(units.is_infinite(), header, "not a number")
    rows.leave_out((units == 0).to_numpy(), "a quantity of 0")
    return units


def _keyed(products: pl.DataFrame) -> pl.DataFrame:
    return products.with_columns(
        sku=order_keys(products["sku"]),
        listing=translated(products["listing"], lambda text: fold(text) or None, pl.String),
        style=translated(products["style"], fold, pl.String),
        size=translated(products["size"], lambda text: repr(parse_size(text)), pl.String),
    )


def _pair(bought: pl.DataFrame, back: pl.DataFrame, keys: Sequence[Sequence[str]]) -> pl.DataFrame:
    """The row `at` which each returned unit was bought, and the row `back` that returns it, by the first key that can.

    Purchases and returns nest like brackets: a return closes the latest purchase still open, which is the
    event before it at the same depth.
    """
    columns = list(dict.fromkeys(["at", "day", "counts", *(name for key in keys for name in key)]))
    count = pl.col("units").abs().ceil().clip(1, WHOLESALE).cast(pl.Int32)
    events = pl.concat(
        frame.select(*columns, step=pl.lit(step), unit=pl.int_ranges(count)).explode("unit")
        for frame, step in ((bought, 1), (back, -1))
    )
    events = events.sort("day", "step", "counts", "at", descending=[False, True, False, True]).with_row_index("event")
    pairs = []
    for key in keys:
        found = (
            events.join(events.filter(pl.col("step") < 0), on=key, how="semi", maintain_order="left")
            .with_columns(depth=pl.col("step").cum_sum().over(key) + (pl.col("step") < 0))
            .with_columns(pl.col("event", "at").shift().over(*key, "depth").name.prefix("opening "))
            .filter(pl.col("step") < 0, pl.col("opening at").is_not_null())
        )
        events = events.filter(~pl.col("event").is_in(pl.concat([found["event"], found["opening event"]]).implode()))
        pairs.append(found.select(back="at", at="opening at"))
    return pl.concat(pairs)


def _returned(lines: pl.DataFrame, pairs: pl.DataFrame, reasons: pl.Series, days: pl.Series) -> pl.DataFrame:
    """A line that goes back twice takes the return that names a misfit."""
    pairs = pairs.with_columns(outcome=reasons.gather(pairs["back"]), day=days.gather(pairs["back"]))
    pairs = pairs.sort(pl.col("outcome") == "returned", "day", "back").unique("at", keep="first")
    source = pl.repeat(None, lines.height, dtype=pl.UInt32, eager=True).scatter(pairs["at"], np.arange(pairs.height))
    return lines.with_columns(
        outcome=refined(pairs["outcome"].gather(source).cast(OUTCOME), lines["outcome"]),
        outcome_day=pairs["day"].gather(source).fill_null(lines["outcome_day"]),
    )


def _flags(rows: pl.Series, height: int) -> Flags:
    flags = np.zeros(height, np.bool_)
    flags[rows.to_numpy()] = True
    return flags
