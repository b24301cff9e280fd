"""Loose units. Each unit is worth less than the one before it, so taking the best next one each time is optimal."""

import numpy as np

from sizerun.planning.solvers.worth import Cells, following, opening, worth
from sizerun.runtime.arrays import Floats, Ints, offsets
from sizerun.runtime.kernels import fan_out, inlined, kernel


def fill(cells: Cells, start: Ints, totals: Ints, bought: Ints) -> Ints:
    """Add to what is `bought` until the `cells` from each `start` to the next have their one of the `totals`."""
    bought = bought.astype(np.int64)
    fan_out(_fill, start + offsets(totals), cells, start, totals.astype(np.int64), bought)
    return bought


@kernel
def _fill(first: int, stop: int, cells: Cells, start: Ints, totals: Ints, bought: Ints) -> None:
    for pool in range(first, stop):
        base, count, left = start[pool], start[pool + 1] - start[pool], totals[pool]
        log_chance, tail, gain, heap = np.empty(count), np.empty(count), np.empty(count), np.arange(count)
        for at in range(count):
            n, left = cells.held[base + at] + bought[base + at], left - bought[base + at]
            log_chance[at], tail[at] = opening(cells, base + at, n)
            gain[at] = worth(cells, base + at, n, tail[at])
        for place in range(count // 2, -1, -1):
            _sink(heap, gain, place)
        for _ in range(left if count else 0):
            at = heap[0]
            n = cells.held[base + at] + bought[base + at]
            log_chance[at], tail[at] = following(cells, base + at, n, log_chance[at], tail[at])
            gain[at] = worth(cells, base + at, n + 1, tail[at])
            bought[base + at] += 1
            _sink(heap, gain, 0)


@inlined
def _sink(heap: Ints, gain: Floats, place: int) -> None:
    while 2 * place + 1 < len(heap):
        child = 2 * place + 1
        child += child + 1 < len(heap) and gain[heap[child + 1]] > gain[heap[child]]
        if gain[heap[child]] <= gain[heap[place]]:
            return
        heap[place], heap[child], place = heap[child], heap[place], child
