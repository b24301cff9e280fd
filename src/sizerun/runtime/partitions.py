"""Work that goes a partition at a time. The same steps run on one partition in memory, and on many on disk."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np
import polars as pl

from sizerun.runtime.arrays import Floats, Ints
from sizerun.runtime.executors import spread
from sizerun.runtime.kernels import THREADS
from sizerun.runtime.scratch import Scratch, Stored, store, tuple_like

Value = TypeVar("Value")
Result = TypeVar("Result")

AT_ONCE = min(THREADS, 4)
"""Partitions in memory at a time. The kernels of each use every core."""


class Span(NamedTuple):
    """A stretch of an array whose other elements are zero. A partition bears on few of the sums that all add to."""

    first: int
    values: Floats
    length: int

    @classmethod
    def of_sums(cls, ids: Ints, values: Floats, length: int) -> "Span":
        """The sum of the `values` for each of the `ids`, which lie below `length`."""
        first = int(ids.min(initial=length))
        return cls(first, np.bincount(ids - first, values).astype(float, copy=False), length)


class Partitions(Generic[Value]):
    """A value for each partition.

    A step is a function of that value and of further arguments. Where one of those is itself `Partitions`, the step
    gets its value for the same partition. A step changes nothing, so it can run again when its worker dies.
    """

    def __init__(self, values: Iterable[Value | Stored], scratch: Scratch | None = None) -> None:
        """With a `scratch` folder, steps on the `values` may run on a cluster, and what they keep is stored there."""
        self._values, self._scratch = list(values), scratch

    def __len__(self) -> int:
        return len(self._values)

    @property
    def only(self) -> Any:
        """The value of a table that is in memory."""
        (value,) = self._values
        return value

    def select(self, wanted: Iterable[object]) -> "Partitions[Value]":
        """The partitions for which `wanted` is true."""
        return Partitions((one for one, keep in zip(self._values, wanted, strict=True) if keep), self._scratch)

    def field(self, name: str) -> "Partitions[Any]":
        """What each value, which is a named tuple, has under a `name`."""
        values: list[Any] = self._values
        if self._scratch:
            return Partitions((Stored(one.path, getattr(one.layout, name)) for one in values), self._scratch)
        return Partitions(getattr(one, name) for one in values)

    def map(self, step: Callable[..., Result], *arguments: Any) -> Iterator[Result]:
        """The result of a `step` with some `arguments`, for each partition in turn."""
        return self._run(step, arguments, None)

    def total(self, step: Callable[..., Any], *arguments: Any) -> Any:
        """The sum of what `map` gives for a `step` and its `arguments`.

        The results are numbers, arrays, `Span`s, lists (which are joined), or tuples of those.
        """
        total = None
        for result in self.map(step, *arguments):
            total = _added(total, result)
        return total

    def keep(self, step: Callable[..., tuple[Result, Any]], *arguments: Any) -> tuple["Partitions[Result]", Any]:
        """Run a `step`, with some `arguments`, that returns a value for later steps and something to add up."""
        scratch = self._scratch and Scratch(self._scratch)
        values, total = [], None
        for value, result in self._run(step, arguments, scratch.path if scratch else None):
            values.append(value)
            total = _added(total, result)
        return Partitions(values, scratch), total

    def scan(self) -> pl.LazyFrame:
        """The values, which are frames, one after another. It can be read for as long as this object exists."""
        values: list[Any] = self._values
        if self._scratch:
            return pl.scan_ipc([one.layout.path for one in values], glob=False)
        frames: list[pl.DataFrame] = values
        return pl.concat(frames).lazy()

    def _run(self, step: Callable[..., Any], arguments: tuple[Any, ...], folder: Path | None) -> Iterator[Any]:
        arguments = (self, *arguments)
        own = {at: one._values for at, one in enumerate(arguments) if isinstance(one, Partitions)}
        shared = [None if at in own else one for at, one in enumerate(arguments)]
        items = (dict(zip(own, values, strict=True)) for values in zip(*own.values(), strict=True))
        run = partial(_run_step, step, shared, folder)
        yield from spread(run, items, AT_ONCE) if self._scratch else map(run, items)


def _run_step(step: Callable[..., Any], shared: list[Any], folder: Path | None, own: dict[int, Any]) -> Any:
    """`own` has the partition's values, by their place among the `shared` arguments."""
    loaded = {at: one.load() if isinstance(one, Stored) else one for at, one in own.items()}
    result = step(*(loaded.get(at, one) for at, one in enumerate(shared)))
    return (store(result[0], folder), result[1]) if folder else result


def _added(total: Any, result: Any) -> Any:
    if isinstance(result, Span):
        if total is None and len(result.values) == result.length:
            return result.values if result.values.flags.owndata else result.values.copy()
        total = np.zeros(result.length, result.values.dtype) if total is None else total
        total[result.first : result.first + len(result.values)] += result.values
        return total
    if isinstance(result, tuple):
        return tuple_like(result, list(map(_added, total or [None] * len(result), result)))
    return result if total is None else total + result
