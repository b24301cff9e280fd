"""Routes for the webhooks of shop platforms. A signature stands for the key."""

from collections.abc import Callable
from functools import partial
from typing import Annotated

from fastapi import APIRouter, Header, HTTPException, Request
from fastapi.concurrency import run_in_threadpool

from sizerun.server.routes.context import RouteContext
from sizerun.server.webhooks import shopify, woocommerce
from sizerun.server.webhooks.delivery import Answer, Delivery

_Header = Annotated[str, Header()]


def routes(context: RouteContext) -> APIRouter:
    """These routes, for the server with a `context`."""
    api, access, advising = APIRouter(tags=["Webhooks"]), context.access, context.advising

    async def answer(request: Request, receive: Callable[[], Answer]) -> Answer:
        request.scope["genuine"] = True
        result = await run_in_threadpool(receive)
        context.metrics.count_orders(result)
        return result

    @api.post("/webhooks/shopify")
    async def shopify_webhook(
        request: Request,
        x_shopify_topic: _Header = "",
        x_shopify_hmac_sha256: _Header = "",
        x_shopify_triggered_at: _Header = "",
        x_shopify_test: _Header = "",
    ) -> Answer:
        """Shopify's orders, refunds, returns, products, inventory levels and privacy requests, in JSON.

        The answer says what changed, or under `ignored` why nothing did.
        """
        body = await request.body()
        if not shopify.is_genuine(body, x_shopify_hmac_sha256, access.shopify_secret or ""):
            raise HTTPException(401, "The signature is not that of SIZERUN_SHOPIFY_SECRET")
        delivery = Delivery(x_shopify_topic, body, advising, shopify.triggered_at(x_shopify_triggered_at))
        return await answer(request, partial(shopify.receive, delivery, is_test=x_shopify_test == "true"))

    @api.post("/webhooks/woocommerce")
    async def woocommerce_webhook(
        request: Request, x_wc_webhook_topic: _Header = "", x_wc_webhook_signature: _Header = ""
    ) -> Answer:
        """WooCommerce's orders, and the ping that it sends when a webhook is saved."""
        body = await request.body()
        if access.woocommerce_secret and woocommerce.is_ping(body):
            return {"ping": "ok"}
        if not woocommerce.is_genuine(body, x_wc_webhook_signature, access.woocommerce_secret or ""):
            raise HTTPException(401, "The signature is not that of SIZERUN_WOOCOMMERCE_SECRET")
        return await answer(request, partial(woocommerce.receive, Delivery(x_wc_webhook_topic, body, advising)))

    return api
