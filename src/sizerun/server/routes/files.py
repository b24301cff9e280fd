"""Routes for the planner's files, and for the jobs that read them."""

from typing import Annotated, Any

from fastapi import APIRouter, Request
from fastapi import Query as InQuery
from fastapi.concurrency import contextmanager_in_threadpool, run_in_threadpool
from pydantic import Field

from sizerun.server.folder import uploads
from sizerun.server.jobs import queue
from sizerun.server.jobs.requests import JobRequest
from sizerun.server.records import Closed, Name
from sizerun.server.routes.context import RouteContext
from sizerun.server.settings import FILE_OPTIONS, FileKind, Reading, file_field, with_fields

_BYTES = {"requestBody": {"content": {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}}}


@with_fields(file_field(option) for option in FILE_OPTIONS if option.name != "columns")
class NewFile(Closed):
    """A file's name, and how to read it. Its columns are chosen once it is there."""

    name: Annotated[Name, Field(description="Its ending says the format.")]


def routes(context: RouteContext) -> APIRouter:
    """These routes, for the server with a `context`."""
    api, shop = APIRouter(tags=["Files and jobs"]), context.shop

    @api.get("/v1/files")
    def list_files() -> dict[str, str]:
        """The name of the file of each kind that jobs will read."""
        return {kind: upload.name for kind, upload in uploads.files_in_use(shop).items()}

    @api.put("/v1/files/{kind}", openapi_extra=_BYTES)
    async def upload_file(kind: FileKind, file: Annotated[NewFile, InQuery()], request: Request) -> dict[str, Any]:
        """The body is the file itself. The answer has its first rows, and the header taken for each role."""
        reading = Reading(**file.model_dump(exclude={"name"}))
        async with contextmanager_in_threadpool(uploads.receiving(shop, file.name, reading)) as upload:
            with uploads.path_of(shop, upload).open("wb") as target:
                async for chunk in request.stream():
                    target.write(chunk)  # to the system's cache, which is quicker than a trip to a thread
            preview = await run_in_threadpool(uploads.accept, shop, kind, upload)
        return preview.to_dict()

    @api.get("/v1/files/{kind}")
    def show_file(kind: FileKind) -> dict[str, Any]:
        """The file's first rows, and how it is read."""
        return uploads.preview(shop, kind).to_dict()

    @api.put("/v1/files/{kind}/reading")
    def confirm_columns(kind: FileKind, reading: Reading) -> dict[str, Any]:
        """Say how to read this one file."""
        return uploads.set_reading(shop, kind, reading).to_dict()

    @api.delete("/v1/files/{kind}", status_code=204)
    def remove_file(kind: FileKind) -> None:
        """Stop using the file. An upload is deleted, and a file of the shop's own folder is left alone."""
        uploads.remove(shop, kind)

    @api.post("/v1/jobs", status_code=202)
    def start_job(request: JobRequest) -> dict[str, Any]:
        """Queue a job on the files as they are now."""
        return queue.submit(shop, request)

    @api.get("/v1/jobs")
    def list_jobs() -> list[dict[str, Any]]:
        """The latest jobs, the newest first."""
        return queue.latest_jobs(shop)

    @api.get("/v1/jobs/{job}")
    def show_job(job: Name) -> dict[str, Any]:
        """Its `state` is queued, running, done or failed. Its `message` has the stage, or the cause."""
        found = queue.find_job(shop, job)
        if found["state"] == "done":  # whoever hears of a new advisor gets its advice next
            context.advising.refresh()
        return found

    return api
