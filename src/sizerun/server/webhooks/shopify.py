"""Shopify's webhooks. Their products and customers are named as its exports name them."""

from collections.abc import Callable, Iterator
from typing import Annotated

from pydantic import AliasChoices, AliasPath, Field, TypeAdapter

from sizerun.io.orders.merging import CANCELLED
from sizerun.server.ledger import events
from sizerun.server.ledger.platforms import OrderNews, order_subject
from sizerun.server.live import erasing
from sizerun.server.live.data_requests import answer_request
from sizerun.server.live.stock import record_stock
from sizerun.server.records import Day, Name
from sizerun.server.webhooks.delivery import (
    Answer,
    Delivery,
    Moment,
    Payload,
    Words,
    dispatch,
    ignored,
    is_signed,
    reason_in,
    seconds,
)
from sizerun.sizes.embedded import split_title, split_variant

SOURCE = "shopify"

_CREATED = "orders/create"
_WITHDRAWING = ("returns/decline", "returns/cancel")
_MOMENT: TypeAdapter[Moment | None] = TypeAdapter(Moment | None)

_Units = Annotated[int, Field(ge=-(10**9), le=10**9)]
_Absent = Annotated[None, Field(description="The signature does not cover the topic, so the body must be its own.")]


def is_genuine(body: bytes, signature: str, secrets: str) -> bool:
    """Whether a `body` has a `signature` by one of some `secrets`, with commas between. The admin and an app differ."""
    return is_signed(body, signature, map(str.strip, secrets.split(",")))


def triggered_at(header: str) -> Moment | None:
    """The time in the `header` X-Shopify-Triggered-At, which is the same in every retry."""
    return _MOMENT.validate_python(header or None)


def receive(delivery: Delivery, *, is_test: bool) -> Answer:
    """Act on a `delivery`, unless its header says that it `is_test`."""
    return ignored("This is a test") if is_test else dispatch(delivery, _TOPICS)


class _LineItem(Payload):
    id: Name
    variant_id: Name | None = None
    title: Words | None = None
    variant_title: Words | None = None
    sku: Words | None = None
    vendor: Words | None = None
    quantity: _Units = 1
    current_quantity: _Units | None = None
    fulfillment_status: str | None = "fulfilled"
    gift_card: bool = False

    @property
    def item(self) -> events.Item | None:
        """None for what can have no size, such as a tip."""
        title, size = self.title, split_variant(self.variant_title or "").size
        if not self.variant_title and (parts := split_title(title or "")).size:
            title, size = parts.style, parts.size
        if self.gift_card or not (size or self.variant_title or self.sku):
            return None
        names = {"title": title, "variant": self.variant_title, "sku": self.sku, "brand": self.vendor}
        given = {name: text for name, text in names.items() if text}
        return events.Item(**given, variant_id=_variant_id(self.variant_id), size=size, units=self.quantity)


class _RefundLine(Payload):
    line_item: _LineItem
    quantity: _Units = 1
    restock_type: str | None = None


class _Refund(Payload):
    id: Name | None = None
    created_at: Moment
    date: Annotated[Day, Field(validation_alias="created_at")]
    note: str | None = None
    refund_line_items: tuple[_RefundLine, ...] = ()

    def reversals(self, order_id: str) -> Iterator[events.Reversal]:
        """`no_restock` is said both of units that came back and of units that were never sent."""
        reason = reason_in(self.note)
        for one in self.refund_line_items:
            is_unsent = one.restock_type == "no_restock" and not one.line_item.fulfillment_status
            is_cancelled = one.restock_type == "cancel" or (is_unsent and reason == "returned")
            if item := one.line_item.item:
                yield events.Reversal(
                    id=f"{SOURCE}:refund:{self.id}:{seconds(self.created_at):.0f}:{one.line_item.id}:{one.restock_type}",
                    subject=order_subject(SOURCE, order_id),
                    kind="refund",
                    line=_line_id(one.line_item.id),
                    units=sum(it.quantity for it in self.refund_line_items if _are_alike(it, one)),
                    outcome=CANCELLED if is_cancelled else reason,
                    date=self.date,
                    item=item,
                )


def _are_alike(one: _RefundLine, other: _RefundLine) -> bool:
    """A refund has a line for each location that it restocks."""
    return (one.line_item.id, one.restock_type) == (other.line_item.id, other.restock_type)


class _Customer(Payload):
    id: Name | None = None
    email: str | None = None


class _Address(Payload):
    country_code: Words | None = None


class _Order(Payload):
    id: Name
    name: Words | None = None
    test: bool = False
    created_at: Moment
    date: Annotated[Day, Field(validation_alias="created_at")]
    updated_at: Moment | None = None
    cancelled_at: str | None = None
    email: str | None = None
    contact_email: str | None = None
    customer: _Customer | None = None
    shipping_address: _Address | None = None
    billing_address: _Address | None = None
    line_items: list[_LineItem]
    refunds: tuple[_Refund, ...] = ()


def _order(delivery: Delivery) -> Answer:
    """Without access to protected customer data, an app gets the customer's id and no address."""
    order = _Order.model_validate_json(delivery.body)
    if order.test:
        return ignored("This is a test order")
    customer = order.customer or _Customer()
    address = order.email or order.contact_email or customer.email
    places = (one.country_code for one in (order.shipping_address, order.billing_address) if one)
    market = next(filter(None, places), None)
    # Several copies of an order may be of the same second.
    rank = [seconds(order.updated_at), bool(order.cancelled_at), delivery.topic != _CREATED, seconds(delivery.sent)]
    purchases: list[events.Event] = [
        events.Purchase(
            id=f"{SOURCE}:purchase:{one.id}",
            subject=order_subject(SOURCE, order.id),
            rank=rank,
            line=_line_id(one.id),
            item=item,
            date=order.date,
            order=order.name,
            owner=delivery.advising.shop.owner(address or customer.id),
            market=market,
            shipped=bool(one.fulfillment_status),
            removed=0 if one.current_quantity is None else one.quantity - one.current_quantity,
            outcome=CANCELLED if order.cancelled_at else None,
        )
        for one in order.line_items
        if (item := one.item)
    ]
    refunds = [one for refund in order.refunds for one in refund.reversals(order.id)]
    latest = [seconds(order.created_at), *rank]
    return delivery.record(OrderNews(SOURCE, order.id, [*purchases, *refunds], address, customer.id, latest))


class _RefundOfOrder(_Refund):
    order_id: Name


def _refund(delivery: Delivery) -> Answer:
    refund = _RefundOfOrder.model_validate_json(delivery.body)
    return delivery.record(OrderNews(SOURCE, refund.order_id, list(refund.reversals(refund.order_id))))


class _Removal(Payload):
    id: Annotated[Name, Field(validation_alias=AliasChoices("id", "admin_graphql_api_id"))]
    delta: _Units


class _Edit(Payload):
    id: Annotated[Name | None, Field(validation_alias=AliasPath("order_edit", "id"))] = None
    order_id: Annotated[Name, Field(validation_alias=AliasPath("order_edit", "order_id"))]
    removals: Annotated[
        tuple[_Removal, ...], Field(validation_alias=AliasPath("order_edit", "line_items", "removals"))
    ] = ()


def _edit(delivery: Delivery) -> Answer:
    """An edit does not say what it added. The `orders/updated` that goes with it does."""
    edit = _Edit.model_validate_json(delivery.body)
    removals: list[events.Event] = [
        events.Reversal(
            id=f"{SOURCE}:edit:{edit.id}:{one.id}",
            subject=order_subject(SOURCE, edit.order_id),
            kind="edit",
            line=_line_id(one.id),
            units=abs(one.delta),
            outcome=CANCELLED,
        )
        for one in edit.removals
    ]
    return delivery.record(OrderNews(SOURCE, edit.order_id, removals))


class _ReasonDefinition(Payload):
    handle: str | None = None
    name: str | None = None


class _ReturnLine(Payload):
    id: Name | None = None
    line: Annotated[Name | None, Field(validation_alias=AliasPath("fulfillment_line_item", "line_item", "id"))] = None
    quantity: _Units = 1
    return_reason_definition: _ReasonDefinition | None = None
    return_reason: str | None = None
    return_reason_note: str | None = None
    customer_note: str | None = None

    @property
    def outcome(self) -> str:
        """A definition's handle is the same in every language. Notes count only where no reason was chosen."""
        definition = self.return_reason_definition or _ReasonDefinition()
        is_vague = (definition.handle or self.return_reason or "other").lower().startswith(("other", "unknown"))
        notes = (self.return_reason_note, self.customer_note) if is_vague else ()
        return reason_in(definition.handle, definition.name, self.return_reason, *notes)


class _Return(Payload):
    id: Name
    order_id: Annotated[Name | None, Field(validation_alias=AliasChoices("order_id", AliasPath("order", "id")))] = None
    return_line_items: tuple[_ReturnLine, ...] = ()


def _return(delivery: Delivery) -> Answer:
    """A return has no date but that of its first webhook. Only its request and its approval list its lines."""
    sent = _Return.model_validate_json(delivery.body)
    subject, order_id = _return_subject(sent.id), sent.order_id
    told: list[events.Event] = []
    if delivery.topic in _WITHDRAWING:
        told.append(events.ReturnWithdrawal(id=f"{subject}:withdrawal", subject=subject))
    if order_id and sent.return_line_items:
        told.append(events.ReturnOpening(id=f"{subject}:opening", subject=subject, order_id=order_id))
        told += [
            events.Reversal(
                id=f"{subject}:{one.id or one.line}",
                subject=order_subject(SOURCE, order_id),
                rank=[-seconds(delivery.sent)],
                kind="return",
                line=_line_id(one.line),
                units=one.quantity,
                outcome=one.outcome,
                date=delivery.sent.date() if delivery.sent else None,
                part_of=subject,
            )
            for one in sent.return_line_items
            if one.line
        ]
    return delivery.record(OrderNews(SOURCE, order_id, told))


class _ReturnUpdate(Payload):
    admin_graphql_api_id: Name
    removals: Annotated[tuple[_Removal, ...], Field(validation_alias=AliasPath("return_line_items", "removals"))] = ()


def _return_update(delivery: Delivery) -> Answer:
    """It has only global ids, such as gid://shopify/Return/5."""
    update = _ReturnUpdate.model_validate_json(delivery.body)
    subject = _return_subject(update.admin_graphql_api_id.rpartition("/")[2])
    lines = {f"{subject}:{one.id.rpartition('/')[2]}": abs(one.delta) for one in update.removals}
    cuts: list[events.Event] = [
        events.ReturnCut(id=f"{line}:cut:{seconds(delivery.sent)}", subject=subject, reversal=line, units=units)
        for line, units in lines.items()
    ]
    return delivery.record(OrderNews(SOURCE, None, cuts))


class _Variant(Payload):
    id: Name
    title: Words = ""
    sku: Words | None = None
    updated_at: Moment | None = None
    inventory_item_id: Name | None = None
    inventory_quantity: _Units | None = None
    inventory_policy: str | None = None
    inventory_management: str | None = None


class _Product(Payload):
    handle: Name
    title: Words
    updated_at: Moment | None = None
    variants: tuple[_Variant, ...] = ()


def _product(delivery: Delivery) -> Answer:
    """This alone ties an inventory item to its variant, and a variant to its product's handle."""
    product = _Product.model_validate_json(delivery.body)
    variants = [
        events.Variant(
            id=_variant_id(one.id) or "",
            subject=_item_subject(one.inventory_item_id or f"of {one.id}"),
            rank=[max(seconds(product.updated_at), seconds(one.updated_at)), seconds(delivery.sent)],
            handle=product.handle,
            item=events.Item(title=product.title, variant=one.title, sku=one.sku, size=split_variant(one.title).size),
            total=one.inventory_quantity,
            tracked=bool(one.inventory_management),
            sells_on=one.inventory_policy == "continue",
        )
        for one in product.variants
    ]
    return {"sizes": record_stock(delivery.advising.ledger, variants)}


class _InventoryLevel(Payload):
    inventory_item_id: Name
    location_id: Name | None = None
    available: _Units | None = None
    updated_at: Moment | None = None


def _inventory_level(delivery: Delivery) -> Answer:
    sent = _InventoryLevel.model_validate_json(delivery.body)
    subject, rank = _item_subject(sent.inventory_item_id), [seconds(sent.updated_at), seconds(delivery.sent)]
    level = events.Level(id=f"{subject}:{sent.location_id}", subject=subject, rank=rank, units=sent.available)
    if sizes := record_stock(delivery.advising.ledger, [level]):
        return {"sizes": sizes}
    return {"sizes": 0, "waiting": "No products/update has named a size for this item yet. The level is kept for it"}


class _PrivacyRequest(Payload):
    customer: _Customer
    line_items: _Absent = None

    @property
    def names(self) -> list[str]:
        return [name for name in (self.customer.email, self.customer.id) if name]


class _DataRequest(_PrivacyRequest):
    id: Annotated[Name | None, Field(validation_alias=AliasPath("data_request", "id"))] = None


class _Redaction(_PrivacyRequest):
    orders_to_redact: tuple[Name, ...] = ()
    orders_requested: _Absent = None


class _ShopRedaction(Payload):
    shop_id: Name
    customer: _Absent = None
    id: _Absent = None


def _data_request(delivery: Delivery) -> Answer:
    """Shopify does not read the answer. It is for the shop to send the data to its customer."""
    request, advising = _DataRequest.model_validate_json(delivery.body), delivery.advising
    advising.log.flush()
    name = request.id or advising.shop.hashed(" ".join(request.names))[:8].hex()
    held = answer_request(advising.ledger, name, request.names)
    return {"id": name, "orders": len(held["orders"]), "advice": len(held["advice"]), "kept_at": "/v1/data-requests"}


def _redact_customer(delivery: Delivery) -> Answer:
    request = _Redaction.model_validate_json(delivery.body)
    delivery.advising.log.flush()
    return {"erased": int(erasing.erase(delivery.advising.shop, request.names, request.orders_to_redact))}


def _redact_shop(delivery: Delivery) -> Answer:
    _ShopRedaction.model_validate_json(delivery.body)
    delivery.advising.log.flush()
    erasing.erase_everyone(delivery.advising.shop)
    delivery.advising.refresh()
    return {"erased": "every customer"}


def _line_id(line_item_id: str) -> str:
    return f"{SOURCE}:{line_item_id}"


def _variant_id(variant_id: str | None) -> str | None:
    return variant_id and f"{SOURCE}:variant:{variant_id}"


def _return_subject(return_id: str) -> str:
    return f"{SOURCE}:return:{return_id}"


def _item_subject(inventory_item_id: str) -> str:
    return f"{SOURCE}:item:{inventory_item_id}"


_TOPICS: dict[str, Callable[[Delivery], Answer]] = {
    **{
        f"orders/{one}": _order
        for one in ("create", "updated", "paid", "cancelled", "fulfilled", "partially_fulfilled")
    },
    "orders/edited": _edit,
    "refunds/create": _refund,
    **{f"returns/{one}": _return for one in ("request", "approve", "decline", "cancel", "process", "close", "reopen")},
    "returns/update": _return_update,
    "products/create": _product,
    "products/update": _product,
    "inventory_levels/update": _inventory_level,
    "customers/data_request": _data_request,
    "customers/redact": _redact_customer,
    "shop/redact": _redact_shop,
}
