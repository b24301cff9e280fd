"""Shopify's exports, made into ordinary tables. Both put a parent's fields on its first line only."""

from dataclasses import replace

import polars as pl

from sizerun.data.labels import translated
from sizerun.data.text import plain
from sizerun.io.cells.measures import parse_measure
from sizerun.io.files import Sheet
from sizerun.io.headers import find_header
from sizerun.io.roles import PRODUCT
from sizerun.sizes import parse_size

_ONLINE = "Online"
_HALF_A_CENT = 0.005


def is_orders_export(sheet: Sheet) -> bool:
    """Whether a `sheet` has the headers of the orders export."""
    return all(find_header(name, sheet.frame.columns) for name in ("Name", "Lineitem quantity"))


def fill_orders(sheet: Sheet) -> Sheet:
    """The orders export with each order's fields on all its lines. Any other `sheet` is returned as it is."""
    headers = sheet.frame.columns
    if not is_orders_export(sheet) or not (order := find_header("Name", headers)):
        return sheet
    of_line = [header for header in headers if plain(header).startswith("lineitem") or plain(header) == "vendor"]
    frame = _fill_down(sheet.frame, order, of_line)
    if location := find_header("Location", headers):
        frame = frame.with_columns(
            pl.col(location).fill_null(pl.when(pl.col(order).is_not_null()).then(pl.lit(_ONLINE)))
        )
    if all(countries := [find_header(f"{kind} Country", headers) for kind in ("Shipping", "Billing")]):
        frame = frame.with_columns(pl.coalesce(countries))  # nothing may have been shipped
    return replace(sheet, frame=frame, roles={"order": order, "id": ""})


def refund_outcomes(sheet: Sheet, decimal: str | None) -> pl.Series:
    """`returned` where all of an order's goods were refunded, and `unknown` where some of them were.

    The `sheet` is the orders export, and `decimal` the mark in its amounts, if that is known.
    """

    def column(name: str) -> pl.Series:
        header = find_header(name, sheet.frame.columns)
        return sheet.frame[header] if header else pl.repeat(None, sheet.frame.height, dtype=pl.String, eager=True)

    refund, total, shipping = (
        translated(column(name), lambda text: parse_measure(text, None, decimal), pl.Float64)
        for name in ("Refunded Amount", "Total", "Shipping")
    )
    status, shipping = translated(column("Financial Status"), plain, pl.String), shipping.fill_null(0)
    some = (refund > shipping + _HALF_A_CENT).fill_null(status == "partiallyrefunded")
    whole = (status == "refunded") | (some & (refund > total - shipping - _HALF_A_CENT))
    return pl.select(pl.when(whole).then(pl.lit("returned")).when(some).then(pl.lit("unknown"))).to_series()


def flatten_products(sheet: Sheet) -> Sheet:
    """The product export as a catalog with a row for each variant. Any other `sheet` is returned as it is."""
    headers = sheet.frame.columns
    handle = find_header("Handle", headers) or find_header("URL handle", headers)
    options = [
        (name, value)
        for number in "123"
        if (name := find_header(f"Option{number} Name", headers))
        and (value := find_header(f"Option{number} Value", headers))
    ]
    if not handle or not options:
        return sheet
    values = [value for _, value in options]
    of_variant = [header for header in headers if plain(header).startswith(("variant", "sku", "barcode"))]
    frame = _fill_down(sheet.frame, handle, values + of_variant)
    frame = frame.filter(pl.col(values[0]).is_not_null())  # the other rows hold further photos
    variants = [
        _read_options({name or "": value for name, value in zip(row[::2], row[1::2], strict=True) if value})
        for row in frame.select(header for pair in options for header in pair).iter_rows()
    ]
    added = pl.DataFrame(variants, dict.fromkeys(["size", "colour", "variant"], pl.String), orient="row")
    if kind := find_header("Type", headers):
        added = added.with_columns(frame[kind].alias("group"))
    return replace(sheet, frame=frame.with_columns(added))


def _fill_down(frame: pl.DataFrame, parent: str, own: list[str]) -> pl.DataFrame:
    frame = frame.with_columns(pl.all().cast(pl.String).str.strip_chars().replace("", None))
    inherited = (pl.col(header) for header in frame.columns if header not in (*own, parent))
    return frame.with_columns(column.fill_null(column.first(ignore_nulls=True).over(parent)) for column in inherited)


def _read_options(options: dict[str, str]) -> tuple[str | None, str | None, str]:
    """A variant's size, colour and title. The size may be any option; all the others make up the colour."""
    words = [*PRODUCT["size"][0], "waist", "band"]
    sized = [name for name in options if any(word in plain(name) for word in words)]
    sized = sized or [name for name, value in options.items() if parse_size(value).known][-1:]
    size = options[sized[0]] if sized else None
    for name, value in options.items():
        glue = {"length": "x", "inseam": "x", "leg": "x", "cup": "", "cupsize": "", "width": " "}.get(plain(name))
        if size and glue is not None and name != sized[0] and parse_size(size + glue + value).known:
            size, sized = size + glue + value, [sized[0], name]
    others = [value for name, value in options.items() if name not in sized and plain(name) != "title"]
    return size, " / ".join(others) or None, " / ".join(options.values())
