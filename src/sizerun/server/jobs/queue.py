"""The jobs in the database. Each is queued, then running, and then done or failed."""

import secrets
import time
from datetime import UTC, datetime

import sqlalchemy as sa

from sizerun.errors import NotFoundError, NotReadyError
from sizerun.server.db.tables import JOBS, Row
from sizerun.server.folder.curves import fitted_curves
from sizerun.server.folder.uploads import files_in_use
from sizerun.server.jobs.requests import JobRequest
from sizerun.server.shop import Shop

UNFINISHED = JOBS.c.state.in_(["queued", "running"])

_MOST_QUEUED, _MOST_LISTED = 20, 50


def submit(shop: Shop, request: JobRequest) -> Row:
    """Queue a `request` for a job on the files that a `shop` has now. Returns the job."""
    request.check()
    if request.kind == "buy":
        fitted_curves(shop)  # refuses if there are none
    present = files_in_use(shop)
    if missing := [kind for kind in request.needs if kind not in present]:
        raise NotReadyError(f"Upload the {missing[0]} first")
    files = {kind: present[kind].model_dump() for kind in (*request.needs, *request.may_read) if kind in present}
    name = secrets.token_hex(8)
    job: Row = {"id": name, "kind": request.kind, "state": "queued", "message": "Waiting", "notes": [], "beat": 0}
    with shop.changing(counted=False) as change:
        if change.connection.execute(sa.select(sa.func.count()).where(UNFINISHED)).scalar_one() >= _MOST_QUEUED:
            raise NotReadyError(f"{_MOST_QUEUED} jobs are waiting. Try again when some are done")
        stored = {"files": files, **request.model_dump()}
        change.connection.execute(JOBS.insert().values(request=stored, time=time.time(), **job))
    return find_job(shop, name)


def latest_jobs(shop: Shop) -> list[Row]:
    """A `shop`'s jobs as the API gives them, the latest first."""
    with shop.engine.connect() as connection:
        rows = connection.execute(JOBS.select().order_by(JOBS.c.time.desc()).limit(_MOST_LISTED))
        return [_shown(row) for row in rows.mappings()]


def find_job(shop: Shop, name: str) -> Row:
    """The job of a `shop` whose id is `name`, as the API gives it."""
    with shop.engine.connect() as connection:
        row = connection.execute(JOBS.select().where(JOBS.c.id == name)).mappings().first()
    if not row:
        raise NotFoundError("There is no such job")
    return _shown(row)


def update_running(connection: sa.Connection, name: str, **values: object) -> bool:
    """Give a job a sign of life and new `values`, over a `connection`. False if the job `name` runs no longer."""
    running = JOBS.update().where(JOBS.c.id == name, JOBS.c.state == "running")
    return connection.execute(running.values(beat=time.time(), **values)).rowcount > 0


def _shown(row: sa.RowMapping) -> Row:
    fields = {name: row[name] for name in ("id", "kind", "state", "message", "notes")}
    return fields | {"time": datetime.fromtimestamp(row["time"], UTC)}
