"""Routes for files, jobs, curves and buys."""

from typing import Annotated, Any, Literal

from fastapi import APIRouter, Depends, Request, Response
from fastapi import Query as InQuery
from fastapi.concurrency import contextmanager_in_threadpool, run_in_threadpool
from fastapi.responses import FileResponse
from pydantic import Field
from starlette.background import BackgroundTask

from sizerun.runtime.scratch import Scratch
from sizerun.service.serving import MOST_ROWS, Serving, as_json
from sizerun.shop import exports, jobs, planning, uploads
from sizerun.shop.records import Closed, JobRequest, Name, Reading, Spelling

_BYTES = {"requestBody": {"content": {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}}}


class NewFile(Spelling):
    name: Annotated[Name, Field(description="Its ending says the format.")]


class Override(Closed):
    levels: Annotated[dict[Name, Name], Field(max_length=6, description="A level that is left out stands for all.")]
    shares: Annotated[dict[Name, Annotated[float, Field(ge=0, le=1)]], Field(max_length=500)]


def routes(serving: Serving) -> APIRouter:
    api, shop = APIRouter(tags=["Files, jobs, curves and buys"]), serving.shop

    @api.get("/v1/files")
    def list_files() -> dict[str, str]:
        """The name of the file of each kind that jobs will read."""
        return {kind: upload.name for kind, upload in uploads.files(shop).items()}

    @api.put("/v1/files/{kind}", openapi_extra=_BYTES)
    async def upload_file(kind: uploads.Kind, file: Annotated[NewFile, InQuery()], request: Request) -> dict[str, Any]:
        """The body is the file itself. The answer has its first rows, and the header taken for each role."""
        spelling = Spelling(**file.model_dump(exclude={"name"}))
        async with contextmanager_in_threadpool(uploads.receiving(shop, file.name, spelling)) as upload:
            with uploads.path_of(shop, upload).open("wb") as target:
                async for chunk in request.stream():
                    target.write(chunk)  # to the system's cache, which is quicker than a trip to a thread
            return await run_in_threadpool(uploads.accept, shop, kind, upload)

    @api.get("/v1/files/{kind}")
    def show_file(kind: uploads.Kind) -> dict[str, Any]:
        return uploads.preview(shop, kind)

    @api.put("/v1/files/{kind}/reading")
    def confirm_columns(kind: uploads.Kind, reading: Reading) -> dict[str, Any]:
        return uploads.preview(shop, kind, reading)

    @api.delete("/v1/files/{kind}", status_code=204)
    def remove_file(kind: uploads.Kind) -> None:
        uploads.remove(shop, kind)

    @api.post("/v1/jobs", status_code=202)
    def start_job(request: JobRequest) -> dict[str, Any]:
        return jobs.submit(shop, request)

    @api.get("/v1/jobs")
    def list_jobs() -> list[dict[str, Any]]:
        return jobs.jobs(shop)

    @api.get("/v1/jobs/{job}")
    def show_job(job: Name) -> dict[str, Any]:
        """Its `state` is queued, running, done or failed. Its `message` has the stage, or the cause."""
        (found,) = jobs.jobs(shop, job)
        if found["state"] == "done":
            serving.advising.refresh()
        return found

    def levels(request: Request) -> planning.Levels:
        return {name: value for name, value in request.query_params.items() if name not in ("offset", "limit")}

    @api.get("/v1/curves", response_model=dict[str, Any])
    def show_curves(
        chosen: Annotated[planning.Levels, Depends(levels)],
        offset: Annotated[int, InQuery(ge=0, le=2**40)] = 0,
        limit: Annotated[int, InQuery(ge=1, le=MOST_ROWS)] = MOST_ROWS,
    ) -> Response:
        """Rows of the curves, with their overrides. Choose by level, as in `?group=Jeans&store=08`."""
        curves = planning.current_curves(shop, chosen)
        rows = curves.table.slice(offset, limit).to_dicts()
        return as_json({"by": curves.by, "total": curves.table.height, "rows": rows})

    @api.get("/v1/curves/levels")
    def show_levels(chosen: Annotated[planning.Levels, Depends(levels)]) -> dict[str, list[str]]:
        """The values of each level, among the curves with the chosen values of the levels before it."""
        return planning.level_values(shop, chosen)

    @api.get("/v1/{result}.{ending}", response_class=FileResponse)
    def download(result: exports.Result, ending: Literal["xlsx", "csv", "parquet"]) -> FileResponse:
        """The curves with their overrides, or the latest buy. A sheet of a workbook holds a million rows."""
        scratch = Scratch()
        exports.export(shop, result, path := scratch.path / f"{result}.{ending}")
        return FileResponse(
            path, filename=path.name, background=BackgroundTask(lambda: scratch)
        )  # which lives until then

    @api.get("/v1/overrides")
    def list_overrides() -> list[Override]:
        return [Override(levels=chosen, shares=shares) for chosen, shares in planning.overrides(shop)]

    @api.put("/v1/overrides")
    def set_override(override: Override) -> Override:
        """Sizes that are left out share the rest. With no shares, the override is removed."""
        planning.set_override(shop, override.levels, override.shares)
        return override

    return api
