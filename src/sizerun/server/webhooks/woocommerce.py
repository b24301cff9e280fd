"""WooCommerce's webhooks. Each has the whole order, as version 3 of its REST API gives it."""

import html
import re
import time
from collections.abc import Callable
from decimal import Decimal
from itertools import combinations
from typing import Annotated, Any

from pydantic import AfterValidator, Field

from sizerun.data.text import plain, tidy
from sizerun.io.orders.merging import CANCELLED
from sizerun.io.roles import PRODUCT
from sizerun.server.ledger import events
from sizerun.server.ledger.platforms import OrderNews, order_subject
from sizerun.server.records import Day, Name
from sizerun.server.webhooks.delivery import (
    Answer,
    Delivery,
    Moment,
    Payload,
    Words,
    dispatch,
    is_signed,
    reason_in,
    seconds,
)
from sizerun.sizes import parse_size
from sizerun.sizes.embedded import split_title, split_variant

SOURCE = "woocommerce"

_STAGES = (
    "checkout-draft",
    "pending",
    "failed",
    "on-hold",
    "processing",
    "completed",
    "cancelled",
    "refunded",
    "trash",
)
"""In the order in which an order usually passes them. A plug-in's own status counts as processing."""
_NO_PURCHASE = ("checkout-draft", "pending", "failed", "cancelled", "trash")
_FIRST_AXIS = (*PRODUCT["size"][0], "waist", "band")
_SECOND_AXIS = ("length", "inseam", "leg", "cup", "cupsize", "width")
_MOST_COMBINED = 10  # lines, of which every combination is held against a refund's amount

_Html = Annotated[Words, AfterValidator(html.unescape)]
_Money = Annotated[Decimal, Field(gt=-(10**15), lt=10**15)]


def is_ping(body: bytes) -> bool:
    """Whether a `body` is what WooCommerce sends, unsigned, when a webhook is saved."""
    return re.fullmatch(rb"webhook_id=\d+", body) is not None


def is_genuine(body: bytes, signature: str, secret: str) -> bool:
    """Whether a `body` has a `signature` by a `secret`. WooCommerce decodes any HTML entities in that first."""
    return is_signed(body, signature, {secret, html.unescape(secret)})


def receive(delivery: Delivery) -> Answer:
    """Act on a `delivery`."""
    return dispatch(delivery, _TOPICS)


class _Meta(Payload):
    key: str
    value: Any = None
    display_key: Any = None
    display_value: Any = None

    @property
    def name(self) -> str:
        return plain(re.sub("^(attribute_)?(pa_)?", "", self.key))

    @property
    def label(self) -> str:
        """The value of an attribute that products share is a slug, which writes 8.5 as 8-5."""
        shown = self.display_value or self.value
        return tidy(html.unescape(shown))[:100] if isinstance(shown, str) and not self.key.startswith("_") else ""


class _LineItem(Payload):
    id: Name
    name: _Html = ""
    parent_name: _Html | None = None
    sku: Words | None = None
    quantity: Annotated[float, Field(ge=0, le=10**9)] = 1
    total: _Money = Decimal()
    total_tax: _Money = Decimal()
    meta_data: tuple[_Meta, ...] = ()

    @property
    def item(self) -> events.Item:
        """A variation's name has up to two of its attributes after a dash, and none if it has more."""
        size = self._size() or split_title(self.name).size
        title = self.parent_name or (self.name.rpartition(" - ")[0] if split_title(self.name).size else "") or self.name
        return events.Item(title=title or None, sku=self.sku or None, size=size, units=round(self.quantity))

    def _size(self) -> str | None:
        """Nothing else is kept of the meta data, which may hold whatever a customer typed."""
        options = [one for one in self.meta_data if one.label]
        second = [one.label for one in options if one.name in _SECOND_AXIS]
        sized = (one for one in options if one.name not in _SECOND_AXIS)
        first = [
            one.label for one in sized if any(word in plain(f"{one.name}{one.display_key}") for word in _FIRST_AXIS)
        ]
        if not first:
            return None
        both = [split_variant(" / ".join([first[0], *second[:1]])).size, " ".join([first[0], *second[:1]])]
        return next((size for size in both if size and size not in second + first and parse_size(size).known), first[0])


class _Refund(Payload):
    reason: str | None = None
    total: _Money


class _Address(Payload):
    email: str | None = None
    country: Words | None = None


class _Order(Payload):
    id: Name
    number: Words | None = None
    status: str
    date_created: Day
    date_modified: Day | None = None
    date_modified_gmt: Moment | None = None
    customer_id: Name = "0"
    billing: _Address = _Address()
    shipping: _Address = _Address()
    total: _Money = Decimal()
    shipping_total: _Money = Decimal()
    shipping_tax: _Money = Decimal()
    line_items: list[_LineItem]
    refunds: tuple[_Refund, ...] = ()

    def outcomes(self) -> dict[str, str]:
        """By the id of a line, what came of it.

        A refund has no lines, only an amount. It is of the lines whose prices add up to that, if no others' do too.
        """
        lines = [one.id for one in self.line_items]
        if self.status in _NO_PURCHASE:
            return dict.fromkeys(lines, CANCELLED)
        postage, found, is_unclear = self.shipping_total + self.shipping_tax, dict[str, str](), False
        for refund in self.refunds[::-1]:  # the latest is listed first
            if (amount := abs(refund.total)) > postage:
                priced = self._lines_priced(amount, [one for one in self.line_items if one.id not in found])
                found |= dict.fromkeys(priced, reason_in(refund.reason))
                is_unclear |= not priced
        refunded = sum(abs(one.total) for one in self.refunds)
        if self.status == "refunded" or refunded >= self.total - postage > 0:
            return (
                dict.fromkeys(lines, reason_in(*(one.reason for one in self.refunds)) if not found else "returned")
                | found
            )
        return dict.fromkeys(lines if is_unclear else [], "unknown") | found

    @staticmethod
    def _lines_priced(amount: Decimal, lines: list[_LineItem]) -> list[str]:
        paid = [one for one in lines if one.total]
        counts = range(1, len(paid) + 1) if len(paid) <= _MOST_COMBINED else [1]
        choices = (some for count in counts for some in combinations(paid, count))
        fitting = [some for some in choices if sum(one.total + one.total_tax for one in some) == amount]
        return [one.id for one in fitting[0]] if len(fitting) == 1 else []


def _order(delivery: Delivery) -> Answer:
    """A refund has no date, so its outcome has that of the order's last change."""
    order = _Order.model_validate_json(delivery.body)
    subject, outcomes = order_subject(SOURCE, order.id), order.outcomes()
    stage = _STAGES.index(order.status if order.status in _STAGES else "processing")
    rank = [seconds(order.date_modified_gmt), len(order.refunds), stage]
    customer = order.billing.email or (order.customer_id if order.customer_id != "0" else None)
    purchases = [
        events.Purchase(
            id=f"{SOURCE}:purchase:{one.id}",
            subject=subject,
            rank=rank,
            line=f"{SOURCE}:{one.id}",
            item=one.item,
            date=order.date_created,
            order=order.number or order.id,
            owner=delivery.advising.shop.owner(customer),
            market=order.shipping.country or order.billing.country or None,
            outcome=outcomes.get(one.id),
            outcome_date=None if outcomes.get(one.id) in (None, "unknown") else order.date_modified,
        )
        for one in order.line_items
    ]
    contents = _contents(subject, rank, [one.line for one in purchases])
    return delivery.record(OrderNews(SOURCE, order.id, [*purchases, contents], customer))


class _Deleted(Payload):
    id: Name


def _deleted(delivery: Delivery) -> Answer:
    """The body has no time. WooCommerce does not send a webhook again, so that of its arrival will do."""
    order_id = _Deleted.model_validate_json(delivery.body).id
    emptied = _contents(order_subject(SOURCE, order_id), [int(time.time())], [])
    return delivery.record(OrderNews(SOURCE, order_id, [emptied]))


def _contents(subject: str, rank: list[float], lines: list[str]) -> events.Contents:
    return events.Contents(id=f"{subject}:contents", subject=subject, rank=rank, lines=lines)


_TOPICS: dict[str, Callable[[Delivery], Answer]] = {
    **dict.fromkeys(["order.created", "order.updated", "order.restored"], _order),
    "order.deleted": _deleted,
}
