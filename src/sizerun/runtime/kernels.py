"""Compiled kernels, and their fan-out over threads.

Kernels release the GIL and run on plain threads. Unlike numba's own thread pool, that is safe to call from
several threads at once and after a fork, and it compiles faster.
"""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import pairwise
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core import event

from sizerun.runtime.arrays import Ints
from sizerun.runtime.caching import can_cache

_F = TypeVar("_F", bound=Callable[..., Any])
_T = TypeVar("_T")
_R = TypeVar("_R")

THREADS: int = numba.config.NUMBA_NUM_THREADS

_FAST = {"contract", "arcp", "nsz"}  # the liberties that keep NaN and infinity as they are
_WORTH_A_THREAD, _SLICE = 100_000, 131_072  # array elements


def kernel(function: _F) -> _F:
    """Compile a numerical function on first use, and keep the machine code on disk if there is a safe place."""
    return cast(_F, numba.njit(cache=can_cache(function), nogil=True, error_model="numpy", fastmath=_FAST)(function))


def kernels_are_kept() -> bool:
    """Whether this installation has a place for machine code, so that later runs need not compile it."""
    return can_cache(kernel)


def inlined(function: _F) -> _F:
    """Compile a `function` that is a part of a kernel's inner loop.

    It can make no array, and so need not count references to those it gets, which threads would fight over.
    """
    return cast(_F, numba.njit(error_model="numpy", fastmath=_FAST, forceinline=True, _nrt=False)(function))


def each(function: Callable[[_T], _R], items: Iterable[_T]) -> list[_R]:
    """`function` of each of the `items`, in order, on as many threads as `NUMBA_NUM_THREADS` allows."""
    items = list(items)
    if len(items) < 2:
        return [function(item) for item in items]
    with ThreadPoolExecutor(THREADS) as pool:
        return list(pool.map(function, items))


def spans(work: int | Ints) -> list[tuple[int, int]]:
    """Cut `work` equal tasks, or tasks whose costs have the offsets `work`, into a span for each thread."""
    total = work if isinstance(work, int) else int(work[-1])
    parts = int(np.clip(total // _WORTH_A_THREAD, 1, THREADS))
    cuts = [total * part // parts for part in range(parts + 1)]
    if not isinstance(work, int):
        cuts = [0, *np.searchsorted(work, cuts[1:-1]).tolist(), len(work) - 1]
    return list(pairwise(cuts))


def slices(first: int, stop: int) -> list[slice]:
    """The span from `first` to `stop`, in pieces that numpy can work on without leaving the processor's cache."""
    return [slice(at, min(at + _SLICE, stop)) for at in range(first, stop, _SLICE)]


def fan_out(function: Callable[..., _R], work: int | Ints, *arguments: Any) -> list[_R]:
    """Run `function(first, stop, *arguments)` on each of the `spans` of `work`."""
    return each(lambda span: function(*span, *arguments), spans(work))


@contextmanager
def on_compile(announce: Callable[[], None]) -> Iterator[None]:
    """Call `announce` whenever a kernel has to be compiled, as opposed to loaded from disk."""

    class Listener(event.Listener):  # type: ignore[misc]
        def on_start(self, _: object) -> None:
            announce()

        def on_end(self, _: object) -> None:
            pass

    with event.install_listener("numba:compile", Listener()):
        yield
