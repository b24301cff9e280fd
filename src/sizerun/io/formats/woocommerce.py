"""WooCommerce's product and Analytics exports, and the order lines of the plug-in Advanced Order Export.

The product export's headers are in the site's language, so its columns are known by their cells where they can be.
"""

import re

import polars as pl

from sizerun.data.text import plain
from sizerun.io.formats.export import (
    AT,
    SPARE,
    Format,
    Ordinary,
    fill_down,
    having,
    header_of,
    names_size,
    text_of,
    trimmed,
    with_options,
)

_KINDS = r"^\s*(simple|variable|variation|grouped|external)(, \w+)*\s*$"
_ATTRIBUTE = re.compile(r"at+r[iy]but|eigenschap")
_SKU, _NAME = ("SKU", "UGS", "Artikelnummer", "COD", "REF"), ("Name", "Nom", "Nombre", "Nome", "Naam", "Nazwa")
_STOCK = ("Stock", "Bestand", "Lager", "Inventario", "Magazzino", "Voorraad", "Estoque")
_UNPAID = r"^(wc-)?(failed|pending|pending payment|trash|draft|checkout-draft)$"
_NET = "Quantity (- Refund)"


def _kind_header(frame: pl.DataFrame) -> str | None:
    """One column of the product export says what kind of product each row is."""
    head = frame.head(200)
    texts = (one for one in head if one.dtype == pl.String)
    return next((one.name for one in texts if one.str.contains(_KINDS).sum() > head.height / 2), None)


def _attributes(frame: pl.DataFrame) -> list[list[str]]:
    """The headers of each attribute: its name, its values, and then others."""
    numbered: dict[str, list[str]] = {}
    for header in frame.columns:
        if _ATTRIBUTE.search(plain(header)) and (number := re.search(r"\d+", header)):
            numbered.setdefault(number[0], []).append(header)
    return [sorted(headers, key=_part_of_attribute) for headers in numbered.values() if len(headers) > 1]


def _part_of_attribute(header: str) -> tuple[bool, bool]:
    """In most languages, a bracket marks the plural of the values."""
    return not any(plain(name) in plain(header) for name in _NAME), "(" not in header


def _products(frame: pl.DataFrame, table: str) -> Ordinary:
    """A variation takes all but its own figures from its parent, which stays only if it has no variations."""
    frame, attributes = trimmed(frame), _attributes(frame)
    options, kind = [(name, values) for name, values, *_ in attributes], _kind_header(frame) or ""
    sku, name, stock = (header_of(frame, *names) for names in (_SKU, _NAME, _STOCK))
    parent = _parents(frame, kind, sku)
    own = [AT, sku, stock, *(header for pair in options for header in pair)]
    shared = (header for header in frame.columns if header not in own)
    frame = frame.with_columns(
        *(pl.coalesce(pl.col(one).gather(parent), one) if one == name else _inherited(one, parent) for one in shared),
        *(pl.col(stock).replace("parent", None) for _ in stock[:1]),
        style=pl.coalesce(text_of(frame, sku).gather(parent), text_of(frame, name).gather(parent), text_of(frame, sku)),
        sizes=pl.coalesce(_sizes(options).gather(parent), _sizes(options)),
        group=_category(frame, parent),
    )
    variants = frame.with_columns(pl.when(parent.is_not_null()).then(values) for _, values in options)
    frame = with_options(variants, options, ", ").filter(~pl.int_range(pl.len()).is_in(parent.drop_nulls().implode()))
    frame = frame.with_columns(
        style=pl.coalesce("style", text_of(frame, name)),
        sizes=pl.when(pl.col("size").is_null() & (table == "catalog")).then("sizes"),  # sold in any of its parent's
    )
    roles = {"sku": sku, "title": name, "stock": stock, "category": "group", "date": ""}
    spare = [kind, *(header for headers in attributes for header in headers), *["sizes"] * (not frame["sizes"].count())]
    return Ordinary(frame.drop(spare), roles)


def _parents(frame: pl.DataFrame, kind: str, sku: str) -> pl.Series:
    """The row of each variation's parent, which some column names by its SKU or as `id:12`."""
    rows = frame.with_row_index("(row)").filter(pl.col(kind).str.starts_with("variable"))
    names = rows.select(sku=text_of(frame, sku), id="id:" + text_of(frame, "ID").str.strip_suffix(".0"))
    row_of = {name: row for own in names for name, row in zip(own, rows["(row)"], strict=False) if name}
    variation = frame[kind].str.starts_with("variation").fill_null(False)
    columns = (one.set(~variation, None) for one in frame.drop(AT, sku, strict=False))
    found = (one.replace_strict(row_of, default=None, return_dtype=pl.UInt32) for one in columns)
    return max(found, key=pl.Series.count)


def _inherited(header: str, parent: pl.Series) -> pl.Expr:
    return pl.coalesce(header, pl.col(header).gather(parent))


def _sizes(options: list[tuple[str, str]]) -> pl.Expr:
    return pl.coalesce(
        pl.when(pl.col(name).map_elements(names_size, pl.Boolean)).then(values) for name, values in options
    )


def _category(frame: pl.DataFrame, parent: pl.Series) -> pl.Expr:
    """Of `Sale, Clothing > Tees`, the one that lies deepest."""
    header = next((one for one in frame.columns if re.match("[ck]at[eé]gor", plain(one))), "")
    paths = pl.coalesce(text_of(frame, header).gather(parent), text_of(frame, header)).str.split(", ")
    deepest = paths.list.get(paths.list.eval(pl.element().str.count_matches(" > ")).list.arg_max())
    return deepest.str.split(" > ").list.last()


def _order_lines(frame: pl.DataFrame, _: str) -> Ordinary:
    """The plug-in takes refunded units off the quantity, and may write an order's fields on its first line only."""
    order = header_of(frame, "Order Number", "Order ID")
    frame = trimmed(frame).with_columns(text_of(frame, order).forward_fill())
    frame = fill_down(
        frame, order, [one for one in frame.columns if not re.search("^order|billing|shipping", plain(one))]
    )
    net, gross = (text_of(frame, name).cast(pl.Float64, strict=False) for name in (_NET, "Quantity"))
    units = pl.coalesce(gross, pl.when(net == 0).then(1).otherwise(net))
    refunded = pl.when(text_of(frame, "Order Status").str.contains("(?i)^(wc-)?refunded$")).then(units)
    frame = frame.with_columns(
        _unpaid(frame, "Order Status"),
        units=pl.coalesce(units.cast(pl.String), text_of(frame, _NET, "Quantity")),
        returned=pl.coalesce(refunded, units - net).replace(0, None).cast(pl.Int64).cast(pl.String),
    )
    roles = {
        "order": order,
        "customer": "Email (Billing)",
        "title": header_of(frame, "Item Name", "Product Name", "Name"),
        "variant": "Product Variation",
        "market": header_of(frame, "Country Code (Shipping)", "Country Code (Billing)"),
        "price": "Item Cost",
    }
    return Ordinary(frame, roles | {"units": "units", "returned": "returned", "style": "", "outcome": ""})


def _unpaid(frame: pl.DataFrame, status: str) -> pl.Expr:
    unpaid = text_of(frame, status).str.to_lowercase().str.contains(_UNPAID)
    return pl.when(unpaid).then(pl.lit("never paid for")).alias(SPARE)


def _analytics_orders(frame: pl.DataFrame, _: str) -> Ordinary:
    """One cell lists an order's lines, each after its quantity. A refund has a row of its own."""
    lines = text_of(frame, "Product(s)").str.replace_all(r",\s(-?\d+×)", "\n$1").str.split("\n")
    frame = frame.with_columns(_unpaid(frame, "Status"), line=lines).explode("line")
    parts = pl.col("line").str.extract_groups(r"^(-?\d+)×\s*(.+)").struct
    sign = pl.when(text_of(frame, "Items sold").str.starts_with("-")).then(-1).otherwise(1)
    count = parts[0].cast(pl.Int64)
    frame = frame.with_columns(
        title=pl.coalesce(parts[1], "line"), units=pl.when(count < 0).then(count).otherwise(sign * count.fill_null(1))
    )
    roles = {"order": "Order #", "title": "title", "units": "units", "style": "", "outcome": ""}
    return Ordinary(frame.drop("line", header_of(frame, "Product(s)")), roles)


def _analytics_variations(frame: pl.DataFrame, _: str) -> Ordinary:
    return Ordinary(frame, {"title": "Product / Variation title"})


FORMATS = [
    Format(
        "WooCommerce's product export",
        ("catalog", "stock"),
        lambda frame: _attributes(frame) and _kind_header(frame),
        _products,
    ),
    Format(
        "WooCommerce's order lines",
        ("sales", "orders"),
        having("Order Number|Order ID", f"{_NET}|Item #"),
        _order_lines,
    ),
    Format("WooCommerce Analytics' orders", ("sales", "orders"), having("Order #", "Product(s)"), _analytics_orders),
    Format(
        "WooCommerce Analytics' variations",
        ("sales", "stock", "catalog"),
        having("Product / Variation title", "Items sold"),
        _analytics_variations,
    ),
]
