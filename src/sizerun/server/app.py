"""The service, put together."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version
from typing import Any

import prometheus_client
import sqlalchemy as sa
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.middleware.cors import CORSMiddleware
from fastapi.responses import JSONResponse
from fastapi.staticfiles import StaticFiles
from fastapi_offline import FastAPIOffline
from pydantic import ValidationError
from starlette.requests import ClientDisconnect

from sizerun.errors import InputError, NotFoundError, NotReadyError, SizerunError
from sizerun.messages import Setting
from sizerun.server.access import Access
from sizerun.server.db.engine import UNREACHABLE
from sizerun.server.guard import Guard
from sizerun.server.housekeeping import housekeeping
from sizerun.server.metrics import ADVICE_PATH
from sizerun.server.records import faults_in
from sizerun.server.routes import advice, files, orders, pages, planning, shoppers, webhooks
from sizerun.server.routes.context import RouteContext
from sizerun.server.settings import in_workbench
from sizerun.server.shop import Shop
from sizerun.server.sign_ins import SignIns

_STATUSES = {InputError: 422, NotFoundError: 404, NotReadyError: 409, SizerunError: 503}
_REFUSALS = {
    "401": "No key, or a wrong key, token or signature",
    "404": "There is no such thing",
    "409": "The shop lacks a model or a file that this needs",
    "413": "The request is too large",
    "422": "The request cannot be used as it is",
    "429": "Too many requests without the key",
}


def create_app(shop: Shop, access: Access) -> FastAPI:
    """The ASGI app that serves a `shop` to the callers who have `access`."""
    context = RouteContext(shop, access)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        with housekeeping(context.advising):
            yield

    app = FastAPIOffline(
        title="sizerun",
        version=version("sizerun"),
        redoc_url=None,
        static_url="/static/docs",
        swagger_ui_parameters={"validatorUrl": None},
        lifespan=lifespan,
    )

    @app.get("/healthz", tags=["Monitoring"])
    async def health() -> dict[str, str]:
        return {"status": "ok"}

    @app.get("/metrics", tags=["Monitoring"], response_class=Response)
    def metrics() -> Response:
        figures = prometheus_client.generate_latest(context.metrics.registry)
        return Response(figures, media_type=prometheus_client.CONTENT_TYPE_LATEST)

    # The busiest route skips FastAPI's own work on a request, which would cost as much as the advice. Its twin
    # in `routes.advice` only documents it.
    app.add_route(ADVICE_PATH, context.answer, ["POST"], include_in_schema=False)
    for part in (advice, orders, webhooks, shoppers, files, planning, pages):
        app.include_router(part.routes(context))
    app.mount("/static", StaticFiles(directory=pages.STATIC))
    for error in (SizerunError, RequestValidationError, ValidationError, ClientDisconnect, sa.exc.OperationalError):
        app.add_exception_handler(error, _explain)
    app.add_middleware(Guard, sign_ins=SignIns(shop, access))
    if access.origins:
        allowed: dict[str, Any] = {"allow_methods": ["GET", "POST"], "allow_headers": ["Authorization"]}
        app.add_middleware(CORSMiddleware, allow_origins=access.origins, **allowed)
    app.add_middleware(context.metrics.timed)
    _document_the_guard(app.openapi())
    return app


def _explain(_: Request, error: Exception) -> JSONResponse:
    """The refusal for an error. What was sent is not echoed."""
    if isinstance(error, RequestValidationError | ValidationError):
        return _refusal(422, faults_in(error.errors()))
    if isinstance(error, SizerunError):
        status = next(code for kind, code in _STATUSES.items() if isinstance(error, kind))
        named = dict.fromkeys(piece.name for piece in error.args if isinstance(piece, Setting))
        return _refusal(status, error.worded(in_workbench), *named)
    if isinstance(error, ClientDisconnect):
        return _refusal(400, "The request was cut short")
    return _refusal(503, UNREACHABLE)


def _refusal(status: int, detail: str, *settings: str) -> JSONResponse:
    content: dict[str, object] = {"detail": detail.encode(errors="replace").decode()}
    if settings:
        content["settings"] = settings
    return JSONResponse(content, status)


def _document_the_guard(schema: dict[str, Any]) -> None:
    """Add to the OpenAPI schema what FastAPI cannot see: which routes need the key, and how any may refuse."""
    parts = schema["components"]
    parts["securitySchemes"]["key"] = {"type": "http", "scheme": "bearer", "description": "The API key."}
    named = {"type": "array", "items": {"type": "string"}, "description": "The settings that the detail names."}
    parts["schemas"]["Refusal"] = {"type": "object", "properties": {"detail": {"type": "string"}, "settings": named}}
    content = {"application/json": {"schema": {"$ref": "#/components/schemas/Refusal"}}}
    for name in ("HTTPValidationError", "ValidationError"):
        del parts["schemas"][name]
    for path, operations in schema["paths"].items():
        for operation in operations.values():
            operation["responses"] |= {
                code: {"description": said, "content": content} for code, said in _REFUSALS.items()
            }
            if path.startswith(("/v1/", "/metrics")):
                operation["security"] = [{"key": []}]
            else:
                operation["security"] = [{}, *operation.get("security", ())]  # {} says that nothing is needed
