"""A shop: its folder, its database, and the settings that all its servers share."""

import hmac
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from threading import Lock

import sqlalchemy as sa
from pydantic import BaseModel

from sizerun.io.orders.lines import customer_key
from sizerun.runtime.storage import secret_in
from sizerun.shop.database import JOBS, STATE, connect
from sizerun.shop.records import Policy, Upload


class Settings(BaseModel):
    policy: Policy = Policy()
    files: dict[str, Upload | None] = {}
    """By kind. None sets aside the folder's own file."""
    advisor: str | None = None
    """The one in use: see `models`."""
    imported: str | None = None
    """The fingerprint of the advisor that was last seen in the folder."""
    latest_day: int = 0
    """Of the orders that were sent."""
    erased: int = 0
    undone: int = 0
    """The revisions at which a customer was last erased, and a label last removed."""


@dataclass(frozen=True)
class Change:
    """A transaction that has the shop to itself. What is done to its `settings` is stored with it."""

    connection: sa.Connection
    revision: int
    settings: Settings


class Shop:
    def __init__(self, folder: Path, database: str | None = None) -> None:
        self.folder, self._secret = folder, secret_in(folder / "hash.key").encode()
        if not database:
            (folder / "shop.db").touch(0o600)
        self.engine = connect(database or sa.URL.create("sqlite", database=str(folder / "shop.db")))
        self._queue, self._seen = Lock(), (-1, Settings())
        self._select = sa.select(STATE)

    @contextmanager
    def changing(self, *, counted: bool = True) -> Iterator[Change]:
        """Changes are made one at a time, on whichever server, so revisions become visible in their order. A change
        that is not `counted` is one that no server keeps in memory."""
        with self._queue, self.engine.begin() as connection:
            locking = STATE.update().values(revision=STATE.c.revision + int(counted)).returning(*STATE.c)
            revision, stored = connection.execute(locking).one()
            yield (change := Change(connection, revision, Settings.model_validate_json(stored)))
            if (settings := change.settings.model_dump_json()) != stored:
                connection.execute(STATE.update().values(settings=settings))

    def state(self, connection: sa.Connection) -> tuple[int, Settings]:
        revision, stored = connection.execute(self._select).one()
        if revision != (seen := self._seen)[0]:
            seen = self._seen = revision, Settings.model_validate_json(stored)
        return seen

    @property
    def settings(self) -> Settings:
        with self.engine.connect() as connection:
            return self.state(connection)[1]

    def owner(self, customer: str | None) -> str | None:
        """What stands for a customer in the database; None for a guest."""
        key = customer_key(customer or "")
        return self.derived(key)[:16].hex() if key else None

    def derived(self, text: str) -> bytes:
        return hmac.digest(self._secret, text.encode(errors="replace"), "sha256")

    def results(self, job: str) -> Path:
        return self.folder / "results" / job

    def finished(self, kind: str) -> list[str]:
        """The jobs of a kind whose results are still there, the latest first."""
        with self.engine.connect() as connection:
            done = sa.select(JOBS.c.id).where(JOBS.c.kind == kind, JOBS.c.state == "done").order_by(JOBS.c.time.desc())
            return [job for job in connection.scalars(done) if self.results(job).is_dir()]

    def latest(self, kind: str, *names: str) -> Path | None:
        """The newest file with one of the names: from the latest job of a kind, or from a command run on the folder."""
        folders = [self.folder, *map(self.results, self.finished(kind)[:1])]
        found = [folder / name for folder in folders for name in names if (folder / name).is_file()]
        return max(found, key=lambda path: path.stat().st_mtime, default=None)
