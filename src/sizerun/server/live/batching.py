"""Requests that arrive while others are being answered are answered together, which costs little more than one."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Generic, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

_MOST_AWAITED = 200  # requests
_MOMENT = 0.001  # seconds


class Batcher(Generic[Item, Result]):
    """Is called with one item at a time, and has them worked on in batches by one thread."""

    def __init__(self, work: Callable[[list[Item]], list[Result]]) -> None:
        """`work` gives a result for each item of a batch."""
        self._work = work
        self._thread = ThreadPoolExecutor(1)
        self._draining: asyncio.Task[None] | None = None
        self._waiting: list[tuple[Item, asyncio.Future[Result]]] = []
        self._expected = 0
        """How many callers there were at the end of the last batch."""
        self._all_here = asyncio.Event()

    async def __call__(self, item: Item) -> Result:
        """The result for one `item`."""
        future: asyncio.Future[Result] = asyncio.get_running_loop().create_future()
        self._waiting.append((item, future))
        if len(self._waiting) >= self._expected:
            self._all_here.set()
        if not self._draining or self._draining.done():
            self._draining = asyncio.create_task(self._drain())
        return await future

    async def _drain(self) -> None:
        while self._waiting:
            await self._wait_for_callers()
            batch, self._waiting = self._waiting, []
            await self._answer(batch)
            self._expected = min(len(batch) + len(self._waiting), _MOST_AWAITED)

    async def _wait_for_callers(self) -> None:
        """Callers who were just answered are likely to be back, so wait for as long as each moment brings some."""
        before = 0
        while before < len(self._waiting) < self._expected:
            before = len(self._waiting)
            self._all_here = asyncio.Event()
            with suppress(TimeoutError):
                await asyncio.wait_for(self._all_here.wait(), _MOMENT)

    async def _answer(self, batch: list[tuple[Item, asyncio.Future[Result]]]) -> None:
        """A batch that fails is halved, so that an error reaches only the request that caused it."""
        items, futures = [item for item, _ in batch], [future for _, future in batch]
        try:
            results = await asyncio.get_running_loop().run_in_executor(self._thread, self._work, items)
        except Exception as error:
            if len(batch) > 1:
                await self._answer(batch[: len(batch) // 2])
                await self._answer(batch[len(batch) // 2 :])
            elif not futures[0].done():
                futures[0].set_exception(error)
        else:
            for future, result in zip(futures, results, strict=True):
                if not future.done():  # its caller may have gone
                    future.set_result(result)
