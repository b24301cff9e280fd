"""Routes for curves, overrides and buys."""

from typing import Annotated, Any, Literal

from fastapi import APIRouter, Depends, Request, Response
from fastapi import Query as InQuery
from fastapi.responses import FileResponse
from pydantic import Field
from starlette.background import BackgroundTask

from sizerun.runtime.scratch import Scratch
from sizerun.server.folder import overrides
from sizerun.server.folder.curves import Levels, fitted_curves, level_values, narrowed
from sizerun.server.jobs import exports
from sizerun.server.records import Closed, Name
from sizerun.server.routes.context import MOST_ROWS, RouteContext, as_json


class Override(Closed):
    """A planner's own shares for the curves with some levels, and perhaps for one `system` of sizes among them."""

    levels: Annotated[dict[Name, Name], Field(max_length=20, description="A level that is left out stands for all.")]
    shares: Annotated[dict[Name, Annotated[float, Field(ge=0, le=1)]], Field(max_length=500)]


def routes(context: RouteContext) -> APIRouter:
    """These routes, for the server with a `context`."""
    api, shop = APIRouter(tags=["Curves and buys"]), context.shop

    @api.get("/v1/curves", response_model=dict[str, Any])
    def show_curves(
        chosen: Annotated[Levels, Depends(_chosen_levels)],
        offset: Annotated[int, InQuery(ge=0, le=2**40)] = 0,
        limit: Annotated[int, InQuery(ge=1, le=MOST_ROWS)] = MOST_ROWS,
    ) -> Response:
        """Rows of the curves, with their overrides. Choose by level, as in `?group=Jeans&store=08`."""
        curves = overrides.overridden(shop, narrowed(fitted_curves(shop), chosen))
        rows = curves.table.slice(offset, limit).to_dicts()
        return as_json({"by": curves.by, "total": curves.table.height, "rows": rows})

    @api.get("/v1/curves/levels")
    def show_levels(chosen: Annotated[Levels, Depends(_chosen_levels)]) -> dict[str, list[str]]:
        """The values of each level, among the curves with the chosen values of the levels before it."""
        return level_values(fitted_curves(shop), chosen)

    @api.get("/v1/{result}.{ending}", response_class=FileResponse)
    def download(result: exports.Result, ending: Literal["xlsx", "csv", "parquet"]) -> FileResponse:
        """The curves with their overrides, or the latest buy. A sheet of a workbook holds a million rows."""
        scratch = Scratch()
        path = scratch.path / f"{result}.{ending}"
        exports.export(shop, result, path)
        # The task holds on to the folder until the file is sent.
        return FileResponse(path, filename=path.name, background=BackgroundTask(lambda: scratch.remove()))

    @api.get("/v1/overrides")
    def list_overrides() -> list[Override]:
        """All the overrides, whether or not they match the latest curves."""
        return [Override(levels=levels, shares=shares) for levels, shares in overrides.stored_overrides(shop)]

    @api.put("/v1/overrides")
    def set_override(override: Override) -> Override:
        """Sizes that are left out share the rest. With no shares, the override is removed."""
        overrides.set_override(shop, override.levels, override.shares)
        return override

    return api


def _chosen_levels(request: Request) -> Levels:
    return {name: value for name, value in request.query_params.items() if name not in ("offset", "limit")}
