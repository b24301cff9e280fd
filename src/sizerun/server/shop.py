"""A shop: its folder, its database, and the settings that all its servers share."""

import hmac
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from threading import Lock

import sqlalchemy as sa
from pydantic import BaseModel

from sizerun.errors import OutputError
from sizerun.io.orders.lines import customer_key
from sizerun.runtime.storage import secret_in
from sizerun.server.db.engine import connect, name_of
from sizerun.server.db.tables import JOBS, STATE
from sizerun.server.pairing import HASH_KEY, Contents, Pairing, pair
from sizerun.server.records import Policy
from sizerun.server.settings import Reading

OWN_DATABASE = "shop.db"


class Upload(BaseModel):
    """A file that jobs may read."""

    id: str | None = None
    """The name of its folder among the uploads; None for a file of the shop's own folder."""
    name: str
    reading: Reading = Reading()
    personal: bool = False
    """Whether it names customers."""
    time: float = 0
    """When it came, in seconds since 1970."""


class ShopSettings(BaseModel):
    """What all the servers of a shop must agree on. It is stored in the database as JSON."""

    policy: Policy = Policy()
    files: dict[str, Upload | None] = {}
    """The upload of each kind. None sets aside the folder's own file of that kind."""
    advisor: str | None = None
    """The version of the advisor in use."""
    imported: str | None = None
    """The fingerprint of the advisor that was last seen in the folder."""
    latest_day: int = 0
    """The latest day in any order line that was sent."""
    erased: int = 0
    """The revision at which a customer was last erased from an advisor."""
    regrouped: int = 0
    """The revision at which order lines last went to another customer or style, or were erased."""
    screened: bool = False
    """Whether the uploads and advisors that an earlier sizerun stored have been searched for contact data."""
    undone: int = 0
    """The revision at which a label was last removed."""
    sign_outs: int = 0
    """How often someone has signed out of the workbench."""
    pairing: Pairing = Pairing()


@dataclass(frozen=True)
class Transaction:
    """A change that has the shop to itself. What is done to its `settings` is stored with it."""

    connection: sa.Connection
    revision: int
    settings: ShopSettings

    @property
    def is_first(self) -> bool:
        """Whether no shop has used the database before."""
        return self.revision == 0 and not self.settings.pairing.fingerprint

    def pair(self, folder: Path, *, adopt: bool = False) -> None:
        """Pair the database with a `folder`. If they do not belong together, refuse them, unless told to `adopt`."""
        jobs = self.connection.execute(sa.select(JOBS.c.id, JOBS.c.state, JOBS.c.request)).all()
        in_use = {upload.id for upload in self.settings.files.values() if upload and upload.id}
        read = {upload["id"] for job in jobs for upload in job.request["files"].values()}
        contents = Contents(
            is_new=self.is_first,
            known=in_use | read | {job.id for job in jobs},
            expected=in_use | {job.id for job in jobs if job.state == "done"},
        )
        pair(folder, name_of(self.connection.engine), self.settings.pairing, contents, adopt=adopt)


def locked(connection: sa.Connection, *, counted: bool) -> Transaction:
    """Take a shop's lock until a `connection` ends its transaction. If that is `counted`, the revision rises."""
    locking = STATE.update().values(revision=STATE.c.revision + int(counted)).returning(*STATE.c)
    revision, stored = connection.execute(locking).one()
    return Transaction(connection, revision, ShopSettings.model_validate_json(stored))


@contextmanager
def transaction(engine: sa.Engine, *, counted: bool = True) -> Iterator[Transaction]:
    """A change to the shop's database behind an `engine`, which raises its revision if it is `counted`."""
    with engine.begin() as connection:
        change = locked(connection, counted=counted)
        before = change.settings.model_dump_json()
        yield change
        if (settings := change.settings.model_dump_json()) != before:
            connection.execute(STATE.update().values(settings=settings))


def database_url(folder: Path, database: str | None) -> str | sa.URL:
    """The URL of a `database`, or else that of SQLite in a `folder`, in a file that only its owner can read."""
    if database:
        return database
    path = folder / OWN_DATABASE
    try:
        folder.mkdir(parents=True, exist_ok=True)
        path.touch(0o600)
    except OSError as error:
        raise OutputError(f"{path}: cannot be written ({error.strerror})") from error
    return sa.URL.create("sqlite", database=str(path))


class Shop:
    """One server's handle on a shop."""

    def __init__(self, folder: Path, database: str | None = None, *, adopt: bool = False) -> None:
        """Open a shop, or start one.

        Args:
            folder: Its keys, uploads and results are there.
            database: The URL of its database. By default that is SQLite in the folder.
            adopt: Take this database for the folder's own, even if it is not.
        """
        self.folder = folder
        self.engine = connect(database_url(folder, database))
        try:
            with transaction(self.engine, counted=False) as change:
                if not adopt:
                    change.settings.pairing.check_not_moved()
                change.pair(folder, adopt=adopt)
        except BaseException:
            self.engine.dispose()
            raise
        self._secret = secret_in(folder / HASH_KEY).encode()
        self._writing = Lock()
        self._seen = -1, ShopSettings()
        self._select = sa.select(STATE)

    @contextmanager
    def changing(self, *, counted: bool = True) -> Iterator[Transaction]:
        """Make a change. Changes are made one at a time, on whichever server, so revisions appear in their order.

        A change that is `counted` raises the revision, which tells each server to renew what it keeps in memory.
        """
        with self._writing, transaction(self.engine, counted=counted) as change:
            change.settings.pairing.check_not_moved()
            yield change

    def state(self, connection: sa.Connection) -> tuple[int, ShopSettings]:
        """The latest revision and its settings, read over a `connection`."""
        revision, stored = connection.execute(self._select).one()
        seen = self._seen  # another thread may replace it meanwhile
        if revision != seen[0]:
            seen = self._seen = revision, ShopSettings.model_validate_json(stored)
        seen[1].pairing.check_not_moved()
        return seen

    @property
    def settings(self) -> ShopSettings:
        """The latest settings, to read. `changing` gives those to change."""
        with self.engine.connect() as connection:
            return self.state(connection)[1]

    def owner(self, customer: str | None) -> str | None:
        """The hash that stands for a `customer` in the database; None for a guest."""
        key = customer_key(customer or "")
        return self.hashed(key)[:16].hex() if key else None

    def hashed(self, text: str) -> bytes:
        """A hash of some `text`, keyed with the shop's secret."""
        return hmac.digest(self._secret, text.encode(errors="replace"), "sha256")

    def results(self, job: str) -> Path:
        """The folder for the results of the `job` with an id."""
        return self.folder / "results" / job

    def finished(self, kind: str) -> list[str]:
        """The ids of the jobs of a `kind` whose results are still there, the latest first."""
        done = sa.select(JOBS.c.id).where(JOBS.c.kind == kind, JOBS.c.state == "done").order_by(JOBS.c.time.desc())
        with self.engine.connect() as connection:
            return [job for job in connection.scalars(done) if self.results(job).is_dir()]

    def latest(self, kind: str, *names: str) -> Path | None:
        """The newest file with one of some `names`, from the latest job of a `kind` or in the shop's own folder."""
        folders = [self.folder, *map(self.results, self.finished(kind)[:1])]
        found = [folder / name for folder in folders for name in names if (folder / name).is_file()]
        return max(found, key=lambda path: path.stat().st_mtime, default=None)
