"""Amazon's reports for sellers."""

import polars as pl

from sizerun.io.formats.export import SPARE, Format, Ordinary, having, header_of, text_of


def _sellable(frame: pl.DataFrame) -> pl.DataFrame:
    """A ledger has a row for each state of the goods, damaged ones among them."""
    damaged = text_of(frame, "Disposition").str.to_uppercase() != "SELLABLE"
    return frame.with_columns(pl.when(damaged).then(pl.lit("not sellable")).alias(SPARE))


def _ledger(frame: pl.DataFrame, table: str) -> Ordinary:
    """It shows the sales too, as shipments below zero. Its `Store` is the marketplace, and holds no stock."""
    roles = {"sku": "MSKU", "store": header_of(frame, "Location"), "in_transit": "In Transit Between Warehouses"}
    roles |= dict.fromkeys(("closing_stock", "stock"), "Ending Warehouse Balance")
    if table == "sales" and header_of(frame, "Customer Shipments"):
        frame = frame.with_columns(units=text_of(frame, "Customer Shipments").str.strip_prefix("-"))
        roles |= {"returned": "Customer Returns"}
    return Ordinary(_sellable(frame), roles)


def _ledger_events(frame: pl.DataFrame, _: str) -> Ordinary:
    return Ordinary(_sellable(frame), {"sku": "MSKU", "movement": "Quantity", "store": ""})


def _orders(frame: pl.DataFrame, _: str) -> Ordinary:
    """A line's status says how far its parcel has got, which is no outcome."""
    return Ordinary(frame, {"order": header_of(frame, "amazon-order-id", "order-id"), "outcome": ""})


def _returns(frame: pl.DataFrame, _: str) -> Ordinary:
    return Ordinary(frame, {"order": "order-id"})


FORMATS = [
    Format("Amazon's inventory ledger", ("stock", "sales"), having("MSKU", "Ending Warehouse Balance"), _ledger),
    Format("Amazon's ledger of events", ("stock",), having("MSKU", "Event Type", "Disposition"), _ledger_events),
    Format(
        "Amazon's returns report",
        ("returns",),
        having("order-id", "asin", "detailed-disposition|Return request status"),
        _returns,
    ),
    Format(
        "Amazon's orders report",
        ("sales", "orders"),
        having("amazon-order-id|order-item-id", "purchase-date", "product-name"),
        _orders,
    ),
]
