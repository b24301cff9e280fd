"""What a server does between requests: running jobs, writing the log, loading a new advisor, and clearing out."""

import logging
import shutil
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import sqlalchemy as sa

from sizerun.server.db.tables import ADVICE, DATA_REQUESTS, DIALOGS, JOBS
from sizerun.server.folder.uploads import ARRIVING
from sizerun.server.jobs.queue import UNFINISHED
from sizerun.server.jobs.runner import Runner
from sizerun.server.ledger.erasures import DAY
from sizerun.server.live.advising import LiveAdvisor
from sizerun.server.shop import Shop, Transaction

_LOG_DAYS = 400  # for advice and for jobs
_DIALOG_DAYS, _DATA_REQUEST_DAYS, _PERSONAL_UPLOAD_DAYS = 1, 30, 1
_RESULTS_KEPT = 3  # of each kind of job
_ARRIVAL_SECONDS = 3_600  # that an upload may take


@contextmanager
def housekeeping(advising: LiveAdvisor) -> Iterator[None]:
    """Do the chores, each in a thread of its own, for as long as a server is `advising`."""
    shop, stopping = advising.shop, threading.Event()
    runner = Runner(shop)

    def repeat(chore: Callable[[], object], seconds: float) -> None:
        while not stopping.wait(seconds):
            try:
                chore()
            except Exception:
                logging.getLogger("sizerun").exception("A chore failed, and will be tried again")
                stopping.wait(5)

    def tend_jobs() -> None:
        if runner.tend():
            clear_out(shop)

    intervals = {
        tend_jobs: 0.5,
        advising.log.flush: 0.5,
        advising.refresh: 1,
        advising.prepare: 1,
        lambda: clear_out(shop): 60,
    }
    threads = [threading.Thread(target=repeat, args=pair, daemon=True) for pair in intervals.items()]
    for thread in threads:
        thread.start()
    try:
        yield
    finally:
        stopping.set()
        for thread in threads:
            thread.join()
        runner.stop()
        advising.log.flush()


def clear_out(shop: Shop) -> None:
    """Remove what is too old from a `shop`, and the files that nothing uses."""
    with shop.changing() as change:
        unfinished = change.connection.execute(JOBS.select().where(UNFINISHED)).all()
        kept_jobs = {job.id for job in unfinished} | _results_in_use(shop, change)
        for job in set(change.connection.scalars(sa.select(JOBS.c.id))) - kept_jobs:
            shutil.rmtree(shop.results(job), ignore_errors=True)
        _delete_old_rows(change.connection, kept_jobs)
        _delete_uploads(shop, change, {one["id"] for job in unfinished for one in job.request["files"].values()})


def _results_in_use(shop: Shop, change: Transaction) -> set[str]:
    """The ids of the latest jobs of each kind, and of the one that trained the advisor in use."""
    kinds = change.connection.scalars(sa.select(JOBS.c.kind).distinct()).all()
    latest = {job for kind in kinds for job in shop.finished(kind)[:_RESULTS_KEPT]}
    return latest | {change.settings.advisor} if change.settings.advisor else latest


def _delete_old_rows(connection: sa.Connection, kept_jobs: set[str]) -> None:
    def older(table: sa.Table, days: int) -> sa.Delete:
        return table.delete().where(table.c.time < time.time() - days * DAY)

    connection.execute(older(ADVICE, _LOG_DAYS))
    connection.execute(older(JOBS, _LOG_DAYS).where(JOBS.c.id.not_in(kept_jobs)))
    connection.execute(older(DIALOGS, _DIALOG_DAYS))
    connection.execute(older(DATA_REQUESTS, _DATA_REQUEST_DAYS))


def _delete_uploads(shop: Shop, change: Transaction, being_read: set[str]) -> None:
    """Those go that were replaced or removed, or that have named customers for a day, unless they are `being_read`."""
    files, now = change.settings.files, time.time()
    for kind, upload in files.items():
        if upload and upload.personal and upload.time < now - _PERSONAL_UPLOAD_DAYS * DAY:
            files[kind] = None
    in_use = being_read | {upload.id for upload in files.values() if upload}
    folders = [shop.folder / "uploads" / name for name in change.settings.pairing.uploads]
    for folder in folders:
        if folder.name in in_use:
            continue
        is_arriving = (folder / ARRIVING).exists() and folder.stat().st_mtime > now - _ARRIVAL_SECONDS
        if not is_arriving:
            shutil.rmtree(folder, ignore_errors=True)
    change.settings.pairing.uploads = [folder.name for folder in folders if folder.exists()]
