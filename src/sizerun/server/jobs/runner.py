"""Starting and watching jobs. One runs at a time, on whichever of a shop's servers takes it first."""

import subprocess
import time

from sizerun.server.db.tables import JOBS
from sizerun.server.jobs.processes import launch
from sizerun.server.jobs.queue import UNFINISHED, update_running
from sizerun.server.shop import Shop

_SILENCE = 8  # seconds without a sign of life, after which a job's server is taken for dead
_INTERRUPTED = "The job was interrupted, and changed nothing. Start it again"


class Runner:
    """One server's part in running the jobs. The server calls `tend` twice a second."""

    def __init__(self, shop: Shop) -> None:
        """It takes its jobs from the queue of a `shop`."""
        self.shop = shop
        self._running: tuple[str, subprocess.Popen[bytes]] | None = None

    def tend(self) -> bool:
        """Watch this server's job, or else start the next. Returns whether its job has just ended."""
        if not self._running:
            self._start_next()
            return False
        name, process = self._running
        with self.shop.engine.begin() as connection:
            if process.poll() is None and update_running(connection, name):
                return False
        self.stop()
        return True

    def stop(self) -> None:
        """End the process of this server's job, if there is one. A job that was not done by then fails."""
        if not self._running:
            return
        name, process = self._running
        self._running = None
        process.kill()
        process.communicate()
        with self.shop.engine.begin() as connection:
            update_running(connection, name, state="failed", message=_INTERRUPTED)

    def _start_next(self) -> None:
        """Start the oldest job unless another server is running one. Fail that one if its server has died."""
        running_first = JOBS.select().where(UNFINISHED).order_by(JOBS.c.state.desc(), JOBS.c.time)
        with self.shop.engine.connect() as connection:  # an idle server takes no lock
            if not connection.execute(running_first).first():
                return
        with self.shop.changing(counted=False) as change:
            job = change.connection.execute(running_first).first()
            if job and job.state == "queued":
                started = JOBS.update().where(JOBS.c.id == job.id)
                change.connection.execute(started.values(state="running", message="Starting", beat=time.time()))
                self._running = job.id, self._launch(job.id)
            elif job and job.beat < time.time() - _SILENCE:
                update_running(change.connection, job.id, state="failed", message=_INTERRUPTED)

    def _launch(self, name: str) -> subprocess.Popen[bytes]:
        return launch(self.shop, "sizerun.server.jobs.tasks:run", name)
