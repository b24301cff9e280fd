"""The groups that a generated chain sells, and where their sizes lie.

The geometry is written out here, and not read from the labels, so that the truth owes nothing to the estimator.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from sizerun.runtime.arrays import Floats, Ints

ALL, KIDS = "all", "kids"
"""The kind of every style in a group that has one curve, and the kind of children's styles."""

_HALF_SIZE_APPEAL = 0.4


@dataclass(frozen=True)
class SizeRun:
    """The sizes of a style, as a grid that is listed row by row: each waist in all its lengths."""

    labels: tuple[str, ...]
    cuts: int = 1
    """The number of lengths or cups of each size."""
    step: float = 1.0
    """The distance from one row to the next, in whole sizes."""

    @property
    def places(self) -> list[Floats]:
        """For each axis, how many whole sizes each label lies above the smallest."""
        row, cut = np.divmod(np.arange(len(self.labels)), self.cuts)
        return [self.step * row, 1.0 * cut][: 1 + (self.cuts > 1)]

    @property
    def appeal(self) -> Floats:
        """How much each size is wanted, beside a whole size in its place. Many people round a half size off."""
        return np.where(self.places[0] % 1, _HALF_SIZE_APPEAL, 1.0)

    @property
    def neighbours(self) -> list[tuple[Ints, Ints]]:
        """For each axis, the indexes of the smaller and of the larger size in every pair of neighbours."""
        grid = np.arange(len(self.labels)).reshape(-1, self.cuts)
        pairs = [(grid[:-1], grid[1:]), (grid[:, :-1], grid[:, 1:])]
        return [(smaller.ravel(), larger.ravel()) for smaller, larger in pairs if smaller.size]


@dataclass(frozen=True)
class StyleKind:
    """The styles of a group that share a size run and a true curve."""

    run: SizeRun
    gender: str = "unisex"
    name: str = ALL
    offset: float = 0.0
    """How many sizes the usual shopper is above the middle of the run."""


def _run(*labels: object, step: float = 1.0) -> SizeRun:
    return SizeRun(tuple(map(str, labels)), step=step)


def _grid(label: str, sizes: Sequence[int], cuts: Sequence[object]) -> SizeRun:
    return SizeRun(tuple(label.format(*pair) for pair in product(sizes, cuts)), len(cuts))


_LETTERS = _run("XS", "S", "M", "L", "XL", "XXL")
_PLAIN = {
    "T-shirts": [StyleKind(_LETTERS)],
    "Dresses": [StyleKind(_run(*range(6, 20, 2)), "women")],
    "Jeans": [StyleKind(_run(*range(26, 40, 2)))],
    "Trainers": [StyleKind(_run(*range(37, 45)))],
    "Knitwear": [StyleKind(_LETTERS)],
    "Jackets": [StyleKind(_run("XS", "S", "M", "L", "XL"))],
}
_REAL = _PLAIN | {
    "T-shirts": [StyleKind(_LETTERS, "women", "women", -0.6), StyleKind(_LETTERS, "men", "men", 0.6)],
    "Jeans": [StyleKind(_grid("W{} L{}", range(28, 40, 2), (30, 32, 34)))],
    "Trainers": [StyleKind(_run(*(f"{half / 2:g}" for half in range(74, 87)), step=0.5))],
    "Bras": [StyleKind(_grid("{}{}", range(32, 42, 2), "ABCD"), "women")],
    "Boots": [StyleKind(_run(*range(36, 45)), name="adults"), StyleKind(_run(*range(30, 39)), name=KIDS)],
}


def choose_groups(count: int, real_sizes: bool) -> dict[str, list[StyleKind]]:
    """The kinds of style in each group of a chain.

    Args:
        count: The number of groups. When the list of them runs out it starts again, with "T-shirts 2".
        real_sizes: As in `ChainSettings`.
    """
    known, groups = list((_REAL if real_sizes else _PLAIN).items()), {}
    for number in range(count):
        lap, at = divmod(number, len(known))
        name, kinds = known[at]
        groups[f"{name} {lap + 1}" if lap else name] = kinds
    return groups
