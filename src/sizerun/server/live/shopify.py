"""Shopify's order and refund webhooks as order lines, named as its exports name them."""

import polars as pl
from pydantic import BaseModel, ConfigDict

from sizerun.advisor import Advisor
from sizerun.data.text import is_unsized
from sizerun.io.orders.outcomes import read_reasons
from sizerun.io.orders.pairing import WHOLESALE
from sizerun.io.products.naming import identify
from sizerun.server.records import Day, Order


class _Payload(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)


class _Item(_Payload):
    id: str
    title: str | None = None
    variant_title: str | None = None
    sku: str | None = None
    vendor: str | None = None
    quantity: int = 1


class _Customer(_Payload):
    id: str | None = None
    email: str | None = None


class _Address(_Payload):
    country_code: str | None = None


class _Refunded(_Payload):
    line_item: _Item
    quantity: int = 1
    restock_type: str | None = None


class Refund(_Payload):
    """The body of `refunds/create`."""

    created_at: Day
    note: str | None = None
    refund_line_items: list[_Refunded] = []

    def lines(self, advisor: Advisor | None) -> list[Order]:
        """The lines that went back, with their products named by the catalog of an `advisor`.

        A line of which some units were kept did fit, so only a refund of all its units is a return.
        """
        whole = [one for one in self.refund_line_items if one.quantity >= one.line_item.quantity]
        reason = read_reasons(pl.Series([self.note], dtype=pl.String)).item()
        outcomes = {one.line_item.id: "cancelled" if one.restock_type == "cancel" else reason for one in whole}
        return [
            Order.model_validate(line | {"outcome": outcomes[key], "outcome_date": self.created_at})
            for key, line in _lines([one.line_item for one in whole], advisor).items()
        ]


class Redaction(_Payload):
    """The body of `customers/redact`."""

    customer: _Customer


class ShopifyOrder(_Payload):
    """The body of an `orders/*` webhook."""

    created_at: Day
    cancelled_at: str | None = None
    email: str | None = None
    customer: _Customer | None = None
    shipping_address: _Address | None = None
    billing_address: _Address | None = None
    line_items: list[_Item]

    def lines(self, advisor: Advisor | None) -> list[Order]:
        """The order's lines, with their products named by the catalog of an `advisor`."""
        customer = self.customer or _Customer()
        address = self.shipping_address or self.billing_address or _Address()
        shared = {"customer": self.email or customer.email or customer.id, "date": self.created_at}
        shared |= {"market": address.country_code, "outcome": "cancelled" if self.cancelled_at else None}
        return [Order.model_validate(line | shared) for line in _lines(self.line_items, advisor).values()]


def _lines(items: list[_Item], advisor: Advisor | None) -> dict[str, dict[str, object]]:
    """The product of each item, by the item's id. Wholesale items and those with no size are left out."""
    names = [(one.title or None, one.variant_title or None, one.sku or None) for one in items]
    frame = pl.DataFrame(names, dict.fromkeys(["title", "variant", "sku"], pl.String), orient="row")
    products, _ = identify(frame, advisor.catalog.finder if advisor and advisor.catalog else None, None)
    return {
        item.id: {"id": f"shopify:{item.id}", "style": style, "size": size, "brand": item.vendor or None}
        for item, style, size in zip(items, products["style"], products["size"], strict=True)
        if style and size and not is_unsized(size) and 0 < item.quantity < WHOLESALE
    }
