"""Routes for orders, stock and customers."""

import base64
import hmac
from typing import Annotated, Any

from fastapi import APIRouter, Body, Header, HTTPException, Request
from fastapi.concurrency import run_in_threadpool

from sizerun.errors import NotFoundError
from sizerun.server.access import SHOPPER_SECONDS, same
from sizerun.server.live import erasing, orders, shopify, stock
from sizerun.server.records import Closed, Name, Order, StockLevel
from sizerun.server.routes.context import MOST_ROWS, RouteContext

_UNKNOWN = "Nothing is known of this customer"
_ORDER_TOPICS = ("create", "updated", "paid", "cancelled", "fulfilled", "partially_fulfilled")


class Customer(Closed):
    """A customer, as the orders name them."""

    customer: Name


def routes(context: RouteContext) -> APIRouter:
    """These routes, for the server with a `context`."""
    api, shop, advising = APIRouter(tags=["Orders and customers"]), context.shop, context.advising

    def store(lines: list[Order], *, unordered: bool = False) -> dict[str, int]:
        counts = orders.add_orders(shop, lines, None if unordered else advising.advisor, unordered=unordered)
        advising.expected.extend({line.customer for line in lines})
        context.metrics.count_orders(counts)
        return counts

    @api.post("/v1/orders")
    def add_orders(lines: Annotated[list[Order], Body(max_length=MOST_ROWS)]) -> dict[str, int]:
        """Store order lines, or later outcomes of them, all or none. Sending a line twice does no harm."""
        return store(lines)

    @api.post("/v1/stock")
    def set_stock(levels: Annotated[list[StockLevel], Body(max_length=MOST_ROWS)]) -> dict[str, int]:
        """A size with 0 units is no longer advised. One that was never sent counts as in stock."""
        return {"sizes": stock.set_stock(shop, levels, advising.advisor)}

    @api.post("/v1/tokens")
    def make_token(asked: Customer) -> dict[str, str | int]:
        """A token with which a shopper's browser gets this one customer's advice."""
        return {"token": context.access.shopper_token(asked.customer), "expires_in": SHOPPER_SECONDS}

    @api.get("/v1/customers/{customer:path}")
    def show_customer(customer: str) -> dict[str, list[dict[str, Any]]]:
        """A customer's order lines: those that were sent, and those that the advisor was trained on."""
        if lines := orders.orders_of(shop, customer, advising.refresh()):
            return {"orders": lines}
        raise NotFoundError(_UNKNOWN)

    def erase(customer: str) -> bool:
        advising.log.flush()
        return erasing.erase(shop, customer)

    @api.delete("/v1/customers/{customer:path}", status_code=204)
    def erase_customer(customer: str) -> None:
        """Erase a customer from the database, the log of advice, and every stored model."""
        if not erase(customer):
            raise NotFoundError(_UNKNOWN)

    def receive(topic: str, body: bytes) -> dict[str, int]:
        if topic == "customers/redact":
            customer = shopify.Redaction.model_validate_json(body).customer
            were_known = [erase(name) for name in (customer.email, customer.id) if name]
            return {"erased": int(any(were_known))}
        if topic != "refunds/create" and topic.removeprefix("orders/") not in _ORDER_TOPICS:
            return {}
        kind = shopify.Refund if topic == "refunds/create" else shopify.ShopifyOrder
        lines = kind.model_validate_json(body).lines(advising.advisor)
        return store(lines, unordered=True)

    @api.post("/webhooks/shopify")
    async def shopify_webhook(
        request: Request,
        x_shopify_topic: Annotated[str, Header()] = "",
        x_shopify_hmac_sha256: Annotated[str, Header()] = "",
    ) -> dict[str, int]:
        """Shopify's `orders/*`, `refunds/create` and `customers/redact`, in JSON. The signature stands for the key."""
        body, secret = await request.body(), context.access.shopify_secret
        if not secret or not same(x_shopify_hmac_sha256, _shopify_signature(secret, body)):
            raise HTTPException(401, "The signature is not that of SIZERUN_SHOPIFY_SECRET")
        request.scope["genuine"] = True
        return await run_in_threadpool(receive, x_shopify_topic, body)

    return api


def _shopify_signature(secret: str, body: bytes) -> str:
    return base64.b64encode(hmac.digest(secret.encode(), body, "sha256")).decode()
