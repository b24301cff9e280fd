"""What every estimator returns."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from sizerun.curves.estimators.censored.listing import Listing
from sizerun.curves.panel.study import Study
from sizerun.notes import Note
from sizerun.runtime.arrays import Flags, Floats

Z90 = 1.6448536269514722


@dataclass(frozen=True)
class Shares:
    """The curves of one level of the tree. Each array has a value for each of its slots."""

    share: Floats
    low: Floats
    high: Floats
    own: Floats
    """How far the curve rests on its own sales and not on its parent, from 0 to 1."""
    note: Floats
    """An index into `SIZE_NOTES`."""
    kept: Floats | None = None
    """The part of the units that is taken to be kept, if the shares are of those."""


class StyleMix(NamedTuple):
    """How each style's sales stand beside its group's curve, as though nothing had sold out.

    Both are units, for each size of each of the `SizeRuns`.
    """

    observed: Floats
    expected: Floats


class LostSales(NamedTuple):
    """Demand that found its size out and took no other."""

    leaves: Floats
    """For each of the leaves' slots."""
    listing: Listing


@dataclass(frozen=True)
class Estimate:
    """The result of one method."""

    shares: Callable[[int], Shares]
    """The curves at any depth of the tree from the groups down."""
    lost: LostSales | None = None
    mix: Callable[[], StyleMix] | None = None
    notes: list[Note] = field(default_factory=list)


SIZE_NOTES = ("", "never stocked with some of the other sizes", "never sold", "always sold out", "never in stock")
APART, NEVER_SOLD, ALWAYS_SOLD_OUT, NEVER_STOCKED = 1, 2, 3, 4


def size_notes(study: Study, depth: int, apart: Flags | bool) -> Floats:
    """Why each slot of a `study`'s level at a `depth` is in doubt, if it is. Some may have been stocked `apart`."""
    sold, outlasted = (study.tree.add_up(values, depth) > 0 for values in (study.totals.sold, study.totals.outlasted))
    causes = [~sold & ~outlasted, ~outlasted, ~sold, np.broadcast_to(apart, sold.shape)]
    return np.select(causes, [NEVER_STOCKED, ALWAYS_SOLD_OUT, NEVER_SOLD, APART])


def logit_interval(share: Floats, variance: Floats) -> tuple[Floats, Floats]:
    """The 90% interval of a `share` whose log odds are normal with a `variance`."""
    spread = np.exp(np.minimum(Z90 * np.sqrt(np.maximum(variance, 0)), 30))
    low, high = (share * factor / (1 - share + share * factor) for factor in (1 / spread, spread))
    return np.minimum(low, share), np.clip(high, share, 1)


def wilson_interval(share: Floats, units: Floats) -> tuple[Floats, Floats]:
    """The 90% interval of a `share` of some independent `units`."""
    centre, total = share * units + Z90**2 / 2, units + Z90**2
    spread = Z90 * np.sqrt(share * (1 - share) * units + Z90**2 / 4)
    return np.clip((centre - spread) / total, 0, share), np.clip((centre + spread) / total, share, 1)
