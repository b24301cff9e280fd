"""A job as its task sees it: its files, its settings, and a folder for its results."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from sizerun.server.db.tables import JOBS, Row
from sizerun.server.folder.columns import preview_file
from sizerun.server.folder.uploads import path_of
from sizerun.server.jobs.queue import update_running
from sizerun.server.shop import Shop, Upload


@dataclass(frozen=True)
class RunningJob:
    """A job, in the process that runs it."""

    shop: Shop
    name: str
    """Its id."""
    kind: str
    settings: Row
    uploads: dict[str, Upload]
    """The file of each kind that the shop had when the job was queued."""
    queued: float
    """When that was, in seconds since 1970."""

    @staticmethod
    def load(shop: Shop, name: str) -> "RunningJob":
        """The job of a `shop` whose id is `name`."""
        with shop.engine.connect() as connection:
            request, queued = connection.execute(sa.select(JOBS.c.request, JOBS.c.time).where(JOBS.c.id == name)).one()
        uploads = {kind: Upload.model_validate(one) for kind, one in request["files"].items()}
        settings = {field: value for field, value in request.items() if field not in ("kind", "files")}
        return RunningJob(shop, name, request["kind"], settings, uploads, queued)

    @property
    def folder(self) -> Path:
        """Where its results go."""
        return self.shop.results(self.name)

    @property
    def paths(self) -> dict[str, Path]:
        """Its file of each kind."""
        return {kind: path_of(self.shop, upload) for kind, upload in self.uploads.items()}

    def file_options(self) -> dict[str, dict[str, Any]]:
        """How to read each of its files, as `ReadOptions.files`."""
        return {kind: preview_file(path, kind, self.uploads[kind].reading).options for kind, path in self.paths.items()}

    def keywords(self) -> dict[str, Any]:
        """Its files, how to read them, and its settings, as the arguments of its task."""
        return {**self.paths, "files": self.file_options(), **self.settings}

    def progress(self, message: str) -> None:
        """Show the stage that the work has reached, as a `message` of a few words."""
        with self.shop.engine.begin() as connection:
            update_running(connection, self.name, message=message)
