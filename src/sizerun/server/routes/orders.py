"""Routes for orders, stock and customers."""

from typing import Annotated, Any

from fastapi import APIRouter, Body
from pydantic import ValidationError, ValidatorFunctionWrapHandler, WrapValidator

from sizerun.errors import NotFoundError
from sizerun.server.access import SHOPPER_SECONDS
from sizerun.server.ledger import sending
from sizerun.server.live import erasing, stock
from sizerun.server.live.data_requests import data_requests
from sizerun.server.records import Closed, Name, Order, StockLevel, faults_in
from sizerun.server.routes.context import MOST_ROWS, RouteContext

_UNKNOWN = "Nothing is known of this customer"


class Customer(Closed):
    """A customer, as the orders name them."""

    customer: Name


def _or_bad_return(sent: Any, validate: ValidatorFunctionWrapHandler) -> Any:
    """A return that cannot be read does not refuse the lines beside it."""
    try:
        return validate(sent)
    except ValidationError as error:
        if not (isinstance(sent, dict) and sent.get("outcome") and not sent.get("date")):
            raise
        name = sent.get("id") or sent.get("order")
        return sending.BadReturn(name and str(name)[:300].encode(errors="replace").decode(), faults_in(error.errors()))


_Lines = Annotated[list[Annotated[Order, WrapValidator(_or_bad_return)]], Body(max_length=MOST_ROWS)]


def routes(context: RouteContext) -> APIRouter:
    """These routes, for the server with a `context`."""
    api, shop, advising = APIRouter(tags=["Orders and customers"]), context.shop, context.advising

    @api.post("/v1/orders", response_model_exclude_defaults=True)
    def add_orders(lines: _Lines) -> sending.Receipt:
        """Store order lines, or later outcomes of them. Sending a line twice does no harm.

        A return that cannot be used is listed under `refused`. Any other bad line refuses the whole request.
        """
        receipt = sending.add_orders(advising.ledger, lines)
        advising.expected.extend({line.customer for line in lines if isinstance(line, Order)})
        context.metrics.count_orders(dict(receipt))
        return receipt

    @api.post("/v1/stock")
    def set_stock(levels: Annotated[list[StockLevel], Body(max_length=MOST_ROWS)]) -> dict[str, int]:
        """A size with no units in any colour or store is no longer advised. One that was never sent is in stock."""
        return {"sizes": stock.set_stock(advising.ledger, levels)}

    @api.post("/v1/tokens")
    def make_token(asked: Customer) -> dict[str, str | int]:
        """A token with which a shopper's browser gets this one customer's advice."""
        return {"token": context.access.shopper_token(asked.customer), "expires_in": SHOPPER_SECONDS}

    @api.get("/v1/customers/{customer:path}")
    def show_customer(customer: str) -> dict[str, list[dict[str, Any]]]:
        """A customer's order lines, each of them once, whether they came by file, by the API or by webhook."""
        advising.refresh()
        ledger = advising.ledger
        with shop.engine.connect() as connection:
            lines = ledger.shown(connection, ledger.customers(connection, [customer]).values())
        if not lines:
            raise NotFoundError(_UNKNOWN)
        return {"orders": [line | {"customer": customer} for line in lines]}

    @api.delete("/v1/customers/{customer:path}", status_code=204)
    def erase_customer(customer: str) -> None:
        """Erase a customer from the database, the log of advice, the uploads, and every stored model."""
        advising.log.flush()
        if not erasing.erase(shop, [customer]):
            raise NotFoundError(_UNKNOWN)

    @api.get("/v1/data-requests")
    def list_data_requests() -> list[dict[str, Any]]:
        """What was known of each customer who asked Shopify for their data in the last 30 days."""
        return data_requests(shop)

    return api
