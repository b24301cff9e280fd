"""Long work. Jobs queue in the database, and one at a time runs in a process of its own, which gives way to advice."""

import secrets
import subprocess
import time
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

import sqlalchemy as sa

from sizerun.errors import NotFoundError, NotReadyError
from sizerun.io.files import Sheet
from sizerun.settings.reading import ReadArguments
from sizerun.shop.database import JOBS, Row
from sizerun.shop.planning import fitted_curves
from sizerun.shop.processes import launch
from sizerun.shop.records import JobRequest, Upload
from sizerun.shop.state import Shop
from sizerun.shop.uploads import confirmed, files

UNFINISHED = JOBS.c.state.in_(["queued", "running"])

_USES = {
    "curves": ("sales", "stock", "catalog"),
    "buy": ("plan", "packs", "catalog"),
    "advisor": ("orders", "returns", "catalog"),
    "assistant": ("catalog",),
}
"""The kinds of file that each kind of job reads. All but the advisor need the first."""
_MOST_QUEUED, _SILENCE = 20, 8  # jobs; seconds without a sign of life
_INTERRUPTED = "The job was interrupted, and changed nothing. Start it again"


@dataclass(frozen=True)
class Job:
    """A job, as the process that runs it sees it."""

    shop: Shop
    name: str
    request: Row
    files: dict[str, Upload]

    @property
    def folder(self) -> Path:
        return self.shop.results(self.name)

    @property
    def reading(self) -> ReadArguments:
        stated = [one.reading for one in self.files.values()]
        return {
            "date_order": next((one.date_order for one in stated if one.date_order), None),
            "decimal": next((one.decimal for one in stated if one.decimal), None),
        }

    def table(self, kind: str) -> Sheet | None:
        return confirmed(self.shop, kind, self.files[kind]) if kind in self.files else None

    def needed(self, kind: str) -> Sheet:
        return confirmed(self.shop, kind, self.files[kind])

    def progress(self, message: str) -> None:
        with self.shop.engine.begin() as connection:
            update(connection, self.name, message=message)


def submit(shop: Shop, request: JobRequest) -> Row:
    uses, present = _USES[request.kind], files(shop)
    if request.kind == "buy":
        fitted_curves(shop)
    if request.kind != "advisor" and uses[0] not in present:
        raise NotReadyError(f"Upload the {uses[0]} first")
    given = {"files": {kind: present[kind].model_dump() for kind in uses if kind in present}, **request.model_dump()}
    with shop.changing(counted=False) as change:
        if change.connection.execute(sa.select(sa.func.count()).where(UNFINISHED)).scalar_one() >= _MOST_QUEUED:
            raise NotReadyError(f"{_MOST_QUEUED} jobs are waiting. Try again when some are done")
        row: Row = {"kind": request.kind, "state": "queued", "message": "Waiting", "request": given, "notes": []}
        change.connection.execute(
            JOBS.insert().values(id=(name := secrets.token_hex(8)), time=time.time(), beat=0, **row)
        )
    return jobs(shop, name)[0]


def jobs(shop: Shop, name: str | None = None) -> list[Row]:
    """The latest, or the one with an id."""
    chosen = JOBS.select().where(JOBS.c.id == name) if name else JOBS.select().order_by(JOBS.c.time.desc()).limit(50)
    with shop.engine.connect() as connection:
        rows = connection.execute(chosen).mappings().all()
    if name and not rows:
        raise NotFoundError("There is no such job")
    fields = ("id", "kind", "state", "message", "notes")
    return [{one: row[one] for one in fields} | {"time": datetime.fromtimestamp(row["time"], UTC)} for row in rows]


def update(connection: sa.Connection, name: str, **values: object) -> bool:
    """Whether the job was still running."""
    running = JOBS.update().where(JOBS.c.id == name, JOBS.c.state == "running")
    return connection.execute(running.values(beat=time.time(), **values)).rowcount > 0


class Runner:
    """Each server has one, and calls `tend` every moment."""

    def __init__(self, shop: Shop) -> None:
        self.shop = shop
        self._running: tuple[str, subprocess.Popen[bytes]] | None = None

    def tend(self) -> bool:
        """Whether a job of this server has just ended."""
        if self._running:
            name, process = self._running
            with self.shop.engine.begin() as connection:
                if process.poll() is None and update(connection, name):
                    return False
            self.stop()
            return True
        with self.shop.engine.connect() as connection:
            if not connection.execute(JOBS.select().where(UNFINISHED)).first():
                return False
        with self.shop.changing(counted=False) as change:
            job = change.connection.execute(
                JOBS.select().where(UNFINISHED).order_by(JOBS.c.state.desc(), JOBS.c.time)
            ).first()
            if job and job.state == "queued":
                started = JOBS.update().where(JOBS.c.id == job.id)
                change.connection.execute(started.values(state="running", message="Starting", beat=time.time()))
                self._running = job.id, self._launch(job.id)
            elif job and job.beat < time.time() - _SILENCE:
                update(change.connection, job.id, state="failed", message=_INTERRUPTED)
        return False

    def stop(self) -> None:
        if self._running:
            (name, process), self._running = self._running, None
            process.kill()
            process.communicate()
            with self.shop.engine.begin() as connection:
                update(connection, name, state="failed", message=_INTERRUPTED)

    def _launch(self, name: str) -> subprocess.Popen[bytes]:
        return launch(self.shop, "sizerun.shop.tasks:run", name)
