"""Tasks on this machine's threads or, within `on_cluster`, on the workers of a Dask scheduler."""

import os
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from sizerun.errors import ClusterError, needing
from sizerun.messages import Setting

Item = TypeVar("Item")
Result = TypeVar("Result")

_PATIENCE = 60  # seconds to wait for a first worker


class _Cluster(NamedTuple):
    client: Any
    scratch: str | os.PathLike[str] | None


_CLUSTER = ContextVar[_Cluster | None]("cluster", default=None)


@contextmanager
def on_cluster(scheduler: str | None, scratch: str | os.PathLike[str] | None = None) -> Iterator[None]:
    """Within this, curves, buys, K-fold training and the weight search run on Dask distributed.

    Args:
        scheduler: Its address, such as `tcp://10.0.0.5:8786`. With None, the work stays on this machine.
        scratch: A folder for the parts of large tables, by default the system's temporary one. Workers on other
            machines must see it, and the input files, under the same paths.
    """
    client = None if scheduler is None else _connect(scheduler)
    token = _CLUSTER.set(_Cluster(client, scratch))
    try:
        yield
    finally:
        _CLUSTER.reset(token)
        if client:
            client.close()


def scratch_root() -> str | os.PathLike[str] | None:
    """The folder that `on_cluster` was given for scratch files, if any."""
    return cluster.scratch if (cluster := _CLUSTER.get()) else None


def workers_can_write(path: Path) -> bool:
    """Whether every worker of the cluster, if there is one, can write to a `path`."""
    client = _client()
    return not client or all(client.run(os.access, path, os.W_OK, on_error="ignore").values())


def workers() -> int:
    """The cluster's threads; 0 without one."""
    return sum(client.nthreads().values()) if (client := _client()) else 0


def spread(function: Callable[[Item], Result], items: Iterable[Item], threads: int | None) -> Iterator[Result]:
    """`function` of each of the `items`, in order. Few results wait at a time. On a cluster, a task may run twice.

    Without a cluster it takes so many `threads`, where -1 is all, and None is one.
    """
    count = threads or 1
    if count < 0:
        count += (os.cpu_count() or 1) + 1
    if client := _client():
        yield from _on_workers(client, function, items)
    elif count < 2:
        yield from map(function, items)
    else:
        with ThreadPoolExecutor(count) as pool:
            yield from _in_order(lambda item: pool.submit(function, item), items, count)


def _client() -> Any:
    return (cluster := _CLUSTER.get()) and cluster.client


def _connect(scheduler: str) -> Any:
    with needing("cluster"):
        from distributed import Client
    try:
        client = Client(scheduler, timeout=10, set_as_default=False)  # type: ignore[no-untyped-call]
    except (OSError, ValueError) as error:
        raise ClusterError(Setting("scheduler", scheduler), ": no Dask scheduler answers there") from error
    try:
        client.wait_for_workers(1, _PATIENCE)
    except TimeoutError as error:
        client.close()  # type: ignore[no-untyped-call]
        raise ClusterError(Setting("scheduler", scheduler), ": it has no workers") from error
    return client


def _on_workers(client: Any, function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """The function, with all that it holds, is a task's result and not scattered data. So it goes to each worker once,
    and is made again if its worker dies."""
    import cloudpickle
    from distributed import KilledWorker

    def submit(work: Callable[..., Any], *arguments: Any) -> Any:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            return client.submit(work, *arguments, pure=False)

    shared = submit(cloudpickle.loads, cloudpickle.dumps(function))
    try:
        yield from _in_order(lambda item: submit(partial(_call, item), shared), items, 2 * workers())
    except KilledWorker as error:
        raise ClusterError("Workers died again and again on one task. Give each more memory") from error


def _call(item: Item, function: Callable[[Item], Result]) -> Result:
    return function(item)


def _in_order(submit: Callable[[Item], Any], items: Iterable[Item], ahead: int) -> Iterator[Any]:
    running: deque[Any] = deque()
    try:
        for item in items:
            running.append(submit(item))
            if len(running) > ahead:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
    finally:
        for future in running:
            future.cancel()
