"""The scales of an advisor that was saved before sizes had two axes.

Its networks learned from sizes in this order and at these distances, and only so do they give the same answers.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from sizerun.advisor.history.keys import key
from sizerun.advisor.history.scales import (
    LARGER,
    SIDES,
    SMALLER,
    USUAL_STEP,
    PlacedScales,
    Stride,
    common_sizes,
    size_key,
    system_key,
)
from sizerun.runtime.arrays import Floats, Ints
from sizerun.sizes import Size
from sizerun.sizes.scale import NOWHERE


class OneAxisScales(PlacedScales):
    """Each cut stands apart from the others, and a common half size counts as a size."""

    def sort_key(self, size: Size, scale: int) -> tuple[Any, ...]:
        """A run goes by `scale` and then by cut, and only within those from the smallest `size`."""
        return scale, system_key(size), key(size.cut), size.position, size_key(size)

    def stride(self, sizes: Sequence[Size], places: Floats, purchases: Floats) -> Stride:
        """The median gap between those of some `sizes` that have many `purchases`, and the mean gap in their
        `places`."""
        common = common_sizes(sizes, purchases)
        if len(common) < 2:
            return Stride(1.0, USUAL_STEP)
        gaps = np.diff([sizes[at].position for at in common])
        return Stride(float(np.median(gaps)), float(np.ptp(places[common]) / len(gaps)))

    def _neighbours_on_scale(self, sizes: tuple[Size, ...]) -> Ints:
        found = np.full((len(sizes), len(SIDES)), NOWHERE)
        for lower, upper in pairwise(range(len(sizes))):
            if sizes[lower].cut == sizes[upper].cut:
                found[lower, LARGER] = upper
                found[upper, SMALLER] = lower
        return found

    def _second_axis(self, size: Size) -> tuple[float, float]:
        return 0.0, 0.0
