"""Purchase histories as advice reads them, in a form that can be cut up and put together for each batch of queries."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sizerun.runtime.arrays import Floats, Ints, Records, counting_from, offsets


class PurchaseHistory(NamedTuple):
    """The order lines of some customers, with the offers that they point to."""

    lines: Records
    measures: Floats
    """For each line, the latest measures that its customer had given."""
    offers: Records
    tags: Ints
    names: NDArray[Any]
    """For each offer, its size label and its category."""

    @property
    def tomorrow(self) -> int:
        """The first day on which all the lines count, with the outcomes that they state."""
        return int(self.lines["stated"].max(initial=0))

    def part(self, rows: Ints) -> "PurchaseHistory":
        """The lines in some `rows`, each with an offer of its own."""
        lines = self.lines.take(rows)
        offer = lines["offer"].copy()
        lines["offer"] = np.arange(len(lines))
        return PurchaseHistory(lines, self.measures[rows], self.offers.take(offer), self.tags[offer], self.names[offer])

    def beside(
        self, others: Mapping[int, "PurchaseHistory"], first: Ints, stop: Ints, day: Ints
    ) -> tuple["PurchaseHistory", Ints, Ints]:
        """One history for a batch of queries, with the first and the stop of each query's lines in it.

        Args:
            others: By the query's row, a `part` that takes the place of its lines in this history.
            first: Each query's first line in this history.
            stop: The line after its last.
            day: Each query's day. Only earlier lines of the `others` count.
        """
        rows = list(others)
        lengths = stop - first
        lengths[rows] = 0
        parts = [self.part(counting_from(first, lengths)), *others.values()]
        first = offsets(lengths)[:-1]
        first[rows] = offsets(np.array([len(part.lines) for part in parts]))[1:-1]
        lengths[rows] = [part.lines["day"].searchsorted(day[row]) for row, part in others.items()]
        whole = PurchaseHistory(*map(_joined, zip(*parts, strict=True)))
        whole.lines["offer"] = np.arange(len(whole.lines))
        return whole, first, first + lengths


def _joined(arrays: Sequence[NDArray[Any]]) -> NDArray[Any]:
    """Records are joined as bytes, as numpy would compare the fields of every pair."""
    dtype = arrays[0].dtype
    if not dtype.names:
        return np.concatenate(arrays)
    return np.frombuffer(bytearray().join(one.view(np.uint8).data for one in arrays), dtype)
