"""A size scale: the sizes of one system, with their order and their distances along each axis."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import pairwise

import numpy as np

from sizerun.runtime.arrays import Floats, Ints
from sizerun.sizes.labels import Size

NOWHERE = -1
"""The index of a neighbour that the scale does not have."""

_NEARLY_WHOLE = 0.9  # of a size; a shorter step is a half size


@dataclass(frozen=True)
class SizeScale:
    """Sizes on up to two axes: the size itself (or waist, or band), and a length, cup or fit."""

    sizes: tuple[Size, ...]

    @staticmethod
    def of(sizes: Iterable[Size]) -> "SizeScale":
        """The scale of some `sizes`, which keep their places. `Size.order` sorts them from the smallest."""
        return _shared(tuple(sizes))

    def __len__(self) -> int:
        return len(self.sizes)

    @cached_property
    def axes(self) -> tuple[str, ...]:
        """The name of each axis along which the sizes differ. The first is always there."""
        names = max((size.axes for size in self.sizes), key=lambda names: names[0] != "size")
        return names if self.steps[:, 1].any() else names[:1]

    @cached_property
    def whole_size(self) -> float:
        """One whole size along the first axis, in the sizes' own numbers: 1 for shoes, 2 for dresses or waists."""
        return _whole_size([size for size in self.sizes if size.known])

    @cached_property
    def steps(self) -> Floats:
        """(sizes, axes): how many whole sizes each size lies above the smallest, along each axis."""
        return np.column_stack([self._steps_in_size(), self._steps_in_cut()])

    def neighbours(self, axis: int, direction: int, *, whole: bool = False) -> Ints:
        """For each size, the index of the next one, or `NOWHERE`. It is the same along the other axis.

        Args:
            axis: 0 for the size, waist or band; 1 for the length, cup or fit.
            direction: 1 for larger, and -1 for smaller.
            whole: Whether to pass over half sizes.
        """
        found = np.full(len(self), NOWHERE)
        for line in self.lines(axis):
            line = line[::direction]
            steps = direction * self.steps[line, axis]
            after = np.searchsorted(steps, steps + (_NEARLY_WHOLE if whole else 1e-9))
            found[line] = np.append(line, NOWHERE)[after]
        return found

    def lines(self, axis: int) -> list[Ints]:
        """The indexes of the sizes that differ only along an `axis`, from the smallest: the waists of each length."""
        lines: dict[object, list[int]] = {}
        for at in np.argsort(self.steps[:, axis], kind="stable").tolist():
            size = self.sizes[at]
            across = size.cut if axis == 0 else (self.steps[at, 0], size.fit if size.has_second_axis else 0)
            lines.setdefault(across if size.known else (axis, axis * at), []).append(at)
        return [np.array(line) for line in lines.values()]

    def shift(self, axis: int, direction: int) -> Floats:
        """(sizes, sizes): where the demand for each size goes if people need one whole size more, or less.

        A half size goes to a half size. Demand that falls between two sizes is shared by them, and demand that
        falls beyond the last is lost.

        Args:
            axis: As in `neighbours`.
            direction: 1 for larger, and -1 for smaller.
        """
        moves = np.zeros((len(self), len(self)))
        for line in self.lines(axis):
            steps = self.steps[line, axis]
            for at, wanted in zip(line, steps + direction, strict=True):
                place = np.interp(wanted, steps, np.arange(len(line)))
                if steps[0] - 0.5 < wanted < steps[-1] + 0.5:
                    moves[at, line] = np.maximum(1 - np.abs(np.arange(len(line)) - place), 0)
        return moves

    @property
    def misfit_axes(self) -> Floats:
        """Along which axes a garment that is too small or too large is wrong, as shares. A bra may be either way."""
        return np.array([0.5, 0.5] if self.axes == ("band", "cup") else [1.0, 0.0])

    def _steps_in_size(self) -> Floats:
        """Labels that were not understood come last, a step apart. Ages are a step apart whatever they span."""
        positions = sorted({size.position for size in self.sizes if size.known})
        by_rank = any(size.form == "age" for size in self.sizes)
        gaps = np.ones(len(positions))[1:] if by_rank else np.diff(positions) / self.whole_size
        steps = dict(zip(positions, np.cumsum([0, *gaps]), strict=False))
        last = max(steps.values(), default=-1.0)
        unknown = {size: last + at for at, size in enumerate(sorted({s for s in self.sizes if not s.known}), 1)}
        return np.array([steps[size.position] if size.known else unknown[size] for size in self.sizes], float)

    def _steps_in_cut(self) -> Floats:
        """Lengths go by their numbers. Cups are a step apart unless a letter is left out, and fits always are."""
        seconds = sorted({size.second for size in self.sizes if size.has_second_axis})
        if len(seconds) < 2:
            return np.unique([size.fit for size in self.sizes], return_inverse=True)[1].astype(float)
        gaps = np.diff(seconds)
        gaps = np.maximum(gaps.round(), 1) if self.sizes[0].family == "bra" else gaps / _commonest(gaps.tolist())
        steps = dict(zip(seconds, np.cumsum([0, *gaps]), strict=True))
        middle = steps[seconds[len(seconds) // 2]]  # for a bare waist among others with their lengths
        return np.array([steps[size.second] if size.has_second_axis else middle for size in self.sizes], float)


@lru_cache(maxsize=4_096)
def _shared(sizes: tuple[Size, ...]) -> SizeScale:
    """Thousands of curves have the same few scales, which are then worked out once."""
    return SizeScale(sizes)


def _whole_size(sizes: Sequence[Size]) -> float:
    """Letters are a size apart, and so are numbers that come in halves. Otherwise it is the commonest gap."""
    single = [size for size in sizes if size.form in ("", "waist x length")]
    if any("letter" in size.family or size.position % 1 for size in single):
        return 1.0
    positions = sorted({size.position for size in single or sizes})
    return _commonest([larger - smaller for smaller, larger in pairwise(positions)] or [1.0])


def _commonest(gaps: list[float]) -> float:
    counts = Counter(gaps)
    return min(counts, key=lambda gap: (-counts[gap], gap))
