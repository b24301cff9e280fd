"""Shopify's exports. Those of orders and products put a parent's fields on its first line only."""

import re

import polars as pl

from sizerun.data.labels import translated
from sizerun.data.text import plain
from sizerun.io.cells.measures import parse_measure
from sizerun.io.formats.export import (
    AT,
    SPARE,
    Format,
    Ordinary,
    by_location,
    fill_down,
    having,
    header_of,
    text_of,
    with_options,
)
from sizerun.io.headers import find_header
from sizerun.io.sheets import Sheet

_ONLINE = "Online"
_HALF_A_CENT = 0.005
_HANDLE, _OPTION = "Handle|URL handle", ("Option1 Name", "Option1 Value")
_OF_VARIANT = ("variant", "sku", "barcode", "price", "compareat", "costper", "inventory", "weight")
_NO_LOCATION = re.compile(r"handle|title|option\d.*|sku|hscode|coo|variantpacked.*|binname")
_AVAILABLE = "Available (not editable)", "Available"
_ON_HAND = "On hand (current)", "On hand"
_GIFT_CARD = r"(?i)gift ?(?:card|voucher)(?: -|$)|gutschein|carte[- ]cadeau|tarjeta (?:de )?regalo|cadeaubon"
_AT_SALE = "{} at time of sale"

_has_orders = having("Name", "Lineitem quantity")


def is_orders_export(sheet: Sheet) -> bool:
    """Whether a `sheet` has the headers of the orders export."""
    return _has_orders(sheet.frame)


def _orders(frame: pl.DataFrame, _: str) -> Ordinary:
    order = header_of(frame, "Name")
    frame = fill_down(frame, order, [one for one in frame.columns if re.fullmatch("lineitem.*|vendor", plain(one))])
    if location := header_of(frame, "Location"):
        online = pl.when(pl.col(order).is_not_null()).then(pl.lit(_ONLINE))
        frame = frame.with_columns(pl.col(location).fill_null(online))
    if all(countries := [header_of(frame, f"{kind} Country") for kind in ("Shipping", "Billing")]):
        frame = frame.with_columns(pl.coalesce(countries))  # nothing may have been shipped
    is_gift_card = text_of(frame, "Lineitem name").str.contains(_GIFT_CARD)
    frame = frame.with_columns(pl.when(is_gift_card).then(pl.lit("gift cards")).alias(SPARE))
    return Ordinary(frame, {"order": order, "id": ""})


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


def _variants(frame: pl.DataFrame, own: list[str]) -> Ordinary:
    """A row for each variant. Its fields that it does not have as its `own` are its product's."""
    options = [(header_of(frame, f"Option{n} Name"), header_of(frame, f"Option{n} Value")) for n in "123"]
    options = list(filter(all, options))
    handle = header_of(frame, *_HANDLE.split("|"))
    frame = fill_down(frame, handle, [*own, *(value for _, value in options)])
    frame = frame.filter(pl.col(options[0][1]).is_not_null())  # the other rows hold further photos
    roles = {"style": handle, "size": "size", "colour": "colour", "variant": "variant"}
    return Ordinary(with_options(frame, options, " / "), roles)


def _products(frame: pl.DataFrame, table: str) -> Ordinary:
    """Its metafields for size and colour list all those of the product, and say nothing of a variant."""
    lists = (one for one in frame.columns if re.match(r"(?i)(\w+ )?(size|colou?r) \(product\.metafields", one))
    frame, roles = _variants(frame.drop(lists), [one for one in frame.columns if plain(one).startswith(_OF_VARIANT)])
    if kind := header_of(frame, "Type"):
        frame = frame.with_columns(group=kind)
    tracked = text_of(frame, "Variant Inventory Tracker", "Inventory tracker").is_not_null()
    if (stock := header_of(frame, "Variant Inventory Qty", "Inventory quantity")) and table == "stock":
        frame = frame.with_columns(pl.when(tracked | ~tracked.any()).then(stock))
    return Ordinary(frame, roles | {"stock": stock})


def _inventory(frame: pl.DataFrame, table: str) -> Ordinary:
    """It has a row, or else a column, for each location. What is on hand includes what is sold or damaged."""
    frame, roles = _variants(
        frame, [one for one in frame.columns if not re.fullmatch(r"title|option\dname", plain(one))]
    )
    if table == "catalog":
        return Ordinary(frame.select(AT, *(one for one in frame.columns if one in roles or _names_product(one))), roles)
    if not header_of(frame, "Location"):
        free = (one for one in frame.columns if one not in (AT, *roles) and not _NO_LOCATION.fullmatch(plain(one)))
        frame = by_location(frame, {one: one for one in free if _holds_stock(frame[one])}, _AVAILABLE[1])
    stock = header_of(frame, *_AVAILABLE, *_ON_HAND)
    unstocked = text_of(frame, stock).str.to_lowercase() == "not stocked"
    frame = frame.with_columns(pl.when(unstocked).then(pl.lit("not stocked there")).alias(SPARE))
    return Ordinary(frame, roles | {"stock": stock, "on_order": "Incoming (not editable)"})


def _holds_stock(cells: pl.Series) -> bool:
    return cells.str.contains(r"(?i)^(?:-?\d[\d.,]*(?:e[-+]?\d+)?|not stocked)$").any()


def _names_product(header: str) -> bool:
    return plain(header) in ("handle", "title", "sku")


def _is_report(frame: pl.DataFrame) -> bool:
    return any(re.search("attimeofsale$|atlocation$|^returnlineitem", plain(one)) for one in frame.columns)


def _report(frame: pl.DataFrame, _: str) -> Ordinary:
    """A query in ShopifyQL. Its fields have much the same names in the API and in the admin."""
    names = {"title": "Product title", "variant": "Product variant title", "sku": "Product variant SKU"}
    roles = {role: header_of(frame, name, _AT_SALE.format(name)) for role, name in names.items()}
    roles["reason"] = header_of(frame, "Return line item reason")
    for role, name in {"opening_stock": "Starting", "closing_stock": "Ending"}.items():
        roles[role] = header_of(frame, f"{name} inventory units at location")
    return Ordinary(frame, {role: header for role, header in roles.items() if header})


FORMATS = [
    Format("Shopify's orders export", ("sales", "orders", "returns"), _has_orders, _orders),
    Format(
        "Shopify's inventory export",
        ("stock", "catalog"),
        having(_HANDLE, *_OPTION, "|".join(["COO", *_AVAILABLE, *_ON_HAND])),
        _inventory,
    ),
    Format("Shopify's product export", ("catalog", "stock"), having(_HANDLE, *_OPTION), _products),
    Format("a report from Shopify", (), _is_report, _report),
]
