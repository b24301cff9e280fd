"""The routes."""

from importlib.metadata import version
from typing import Annotated, Any

from fastapi import APIRouter, Body, Depends, FastAPI, HTTPException, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi.security import HTTPBearer

from sizerun.errors import InputError, NotReadyError, SizerunError
from sizerun.service.batching import Batcher
from sizerun.service.guard import Guard
from sizerun.shop import Order, Query, Shop

MOST_ROWS = 20_000

_UNKNOWN = "Nothing is known of this customer"


def create_app(shop: Shop, key: str) -> FastAPI:
    app = FastAPI(title="sizerun", version=version("sizerun"), docs_url=None, redoc_url=None)
    api, batcher = APIRouter(prefix="/v1", dependencies=[Depends(HTTPBearer())]), Batcher(shop.advise)

    @app.get("/healthz")
    async def health() -> dict[str, str]:
        return {"status": "ok"}

    @api.post("/orders")
    def add_orders(orders: Annotated[list[Order], Body(max_length=MOST_ROWS)]) -> dict[str, int]:
        """Store order lines, or later outcomes of them. Sending a line twice does no harm."""
        return shop.add_orders(orders)

    @api.post("/advice")
    async def advise(query: Query) -> dict[str, Any]:
        return await batcher(query)

    @api.post("/advice/batch")
    def advise_many(queries: Annotated[list[Query], Body(max_length=MOST_ROWS)]) -> list[dict[str, Any]]:
        return shop.advise(queries)

    @api.get("/customers/{customer:path}")
    def show_customer(customer: str) -> dict[str, list[dict[str, Any]]]:
        if orders := shop.orders_of(customer):
            return {"orders": orders}
        raise HTTPException(404, _UNKNOWN)

    @api.delete("/customers/{customer:path}", status_code=204)
    def erase_customer(customer: str) -> None:
        """Erase a customer from the database and from the advisor's history."""
        if not shop.erase(customer):
            raise HTTPException(404, _UNKNOWN)

    app.include_router(api)
    app.add_exception_handler(SizerunError, _explain)
    app.add_exception_handler(RequestValidationError, _explain)
    app.add_middleware(Guard, key=key)
    return app


def _explain(_: Request, error: Exception) -> JSONResponse:
    """What was sent is not echoed."""
    if isinstance(error, RequestValidationError):
        found = [f"{'.'.join(map(str, one['loc']))}: {one['msg']}" for one in error.errors()[:10]]
        return JSONResponse({"detail": "; ".join(found).encode(errors="replace").decode()}, 422)
    status = 422 if isinstance(error, InputError) else 409 if isinstance(error, NotReadyError) else 503
    return JSONResponse({"detail": str(error)}, status)
