"""A shop's size scales, tied together: every size of every category has a place on one line.

A size's place is the normal quantile of its rank among the purchases on its scale. So the M of one brand and the
12 of another stand together if each is in the middle of its own scale. Order, neighbours and the length of a whole
size come from `SizeScale`.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import astuple, dataclass, field, replace
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from scipy.special import ndtri

from sizerun.advisor.history.keys import key, keys_of
from sizerun.data.labels import encode
from sizerun.runtime.arrays import Floats, Ints, Records
from sizerun.sizes import Size, SizeScale, parse_size, split_systems
from sizerun.sizes.scale import NOWHERE

PLACED_SIZE = [
    ("size", "u8"),  # the first three are keys
    ("system", "u8"),
    ("cut", "u8"),  # length, cup or fit
    ("size_id", "i4"),  # of this size in this category: from 1, the commonest first; 0 if training never met it
    ("scale", "i4"),  # from 1; 0 if training never met the size system
    ("position", "f4"),  # on the first axis, as the label has it
    ("whole_size", "f4"),  # one size up, in positions
    ("place", "f4"),
    ("step", "f4"),  # one size up, in places
    ("growth", "f4"),  # the whole sizes that its wearers grow in a day
    ("share", "f4"),  # of the scale's purchases
    ("cut_misfit", "f4"),  # the share of misfits that are on the second axis, as a bra's may be in the cup
    ("cut_steps", "f4"),  # where there are such misfits, the position on that axis in whole sizes
]
"""The fields of a record for one size in one category."""

SIDES = ((0, -1), (0, 1), (1, -1), (1, 1))
"""The axis and the direction of each of a size's neighbours."""
SMALLER, LARGER, SMALLER_CUT, LARGER_CUT = range(len(SIDES))

USUAL_STEP = 0.8

_PRIOR_PURCHASES = 20
_USUAL = 0.2  # a usual size is in this share of the styles that the scale's most widespread size is in
_COMMON = 0.2  # a common size has this share of the purchases of the scale's best seller


class Stride(NamedTuple):
    """One whole size up a scale."""

    whole_size: float
    """In the labels' own numbers."""
    step: float
    """In places."""


@dataclass(frozen=True)
class PlacedScales:
    """There is a scale for each category and size system. The arrays have an element for each size of each scale."""

    meanings: Mapping[str, Any]
    """The fields of the `Size` that each label meant in training."""
    labels: list[str]
    category: Ints
    scale: Ints
    place: Floats
    count: Floats
    """The number of purchases."""
    usual: Ints
    """Whether many of the scale's styles come in the size."""
    growth: Floats = field(default_factory=lambda: np.zeros(0))
    """The whole sizes that its wearers grow in a year. It is empty if nobody does."""

    def growing(self, growth: Floats) -> "PlacedScales":
        """These scales with the `growth` of each. A child passes through all sizes, so those are evenly spaced."""
        place = self.place.copy()
        for scale, members in self.members.items():
            if growth[scale]:
                positions = self._positions[members]
                weights = self.count[members] + 1
                centred = positions - np.average(positions, weights=weights)
                place[members] = centred / (np.sqrt(np.average(centred**2, weights=weights)) or 1)
        return replace(self, place=place, growth=growth[self.scale])

    def size(self, label: str) -> Size:
        """What a `label` means in this shop."""
        parsed = parse_size(label)
        return self._meant.get(parsed, parsed)

    def size_key(self, label: str) -> int:
        """The key of the size that a `label` means."""
        return size_key(self.size(label))

    def size_keys(self, labels: pl.Series) -> Ints:
        """The `size_key` of each of some `labels`, and 0 for a null."""
        coded = encode(labels)
        return coded.mapped({code: self.size_key(label) for code, label in coded.texts.items()}, 0, np.uint64)

    def knows(self, category: int, size: Size) -> bool:
        """Whether a `size` is on one of the scales of a `category`, which is a key."""
        scale = self._nearest_scale(category, size)
        return bool(scale and self.category[self.members[scale][0]] == category)

    def usual_sizes(self, category: int) -> tuple[str, ...]:
        """The usual sizes on the largest scale of a `category`, which is a key, or else on the shop's largest."""
        members = min(self.members.values(), key=lambda members: self.category[members[0]] != category)
        return tuple(self.labels[at] for at in members if self.usual[at])

    def placed(self, categories: Ints, labels: pl.Series) -> Records:
        """A `PLACED_SIZE` for each pair from the keys of some `categories` and some size `labels`."""
        pairs = pl.DataFrame({"category": categories, "label": labels.cast(pl.String)})
        distinct = pairs.unique().with_row_index()
        records = [self._placed(category, self.size(label)) for _, category, label in distinct.iter_rows()]
        index = pairs.join(distinct, ["category", "label"], "left", maintain_order="left")["index"]
        return np.array(records, PLACED_SIZE).take(index.to_numpy())

    def sort_key(self, size: Size, scale: int) -> tuple[Any, ...]:
        """Where a `size`, which is on the `scale` with some number, stands in a size run."""
        return size.order

    def neighbours(self, run: Sequence[tuple[Size, int]]) -> Ints:
        """(sizes, SIDES): how far on in a `run` each size's neighbours stand, or 0 where it has none.

        The run has each size with the number of its scale, in order. Sizes of two scales are never neighbours.
        """
        groups = defaultdict(list)
        for at, (size, scale) in enumerate(run):
            groups[scale, system_key(size)].append(at)
        distance = np.zeros((len(run), len(SIDES)), np.int16)
        for members in map(np.array, groups.values()):
            found = self._neighbours_on_scale(tuple(run[at][0] for at in members))
            distance[members] = np.where(found == NOWHERE, 0, members[found] - members[:, None])
        return distance

    def stride(self, sizes: Sequence[Size], places: Floats, purchases: Floats) -> Stride:
        """One whole size on a scale of some `sizes`, which have these `places` and numbers of `purchases`.

        It is that of the sizes that are commonly bought. A shop that sells 4, 8 and 12, and now and then a 5 or
        a 9, goes in fours.
        """
        common = common_sizes(sizes, purchases)
        if len(common) < 2:
            return Stride(1.0, USUAL_STEP)
        scale = SizeScale.of(sizes[at] for at in common)
        return Stride(scale.whole_size, float(np.ptp(places[common]) / np.ptp(scale.steps[:, 0])))

    @cached_property
    def members(self) -> dict[int, Ints]:
        """The sizes of each scale by their position, as indexes into the arrays. The most bought scale is first."""
        order = np.lexsort([self._positions, self.scale])
        scales = np.split(order, np.flatnonzero(np.diff(self.scale[order])) + 1)
        scales.sort(key=lambda members: -self.count[members].sum())
        return {int(self.scale[members[0]]): members for members in scales}

    @cached_property
    def _meant(self) -> dict[Size, Size]:
        return {parse_size(label): Size(*fields) for label, fields in self.meanings.items()}

    @cached_property
    def _sizes(self) -> list[Size]:
        return [self.size(label) for label in self.labels]

    @cached_property
    def _positions(self) -> Floats:
        return np.array([size.position for size in self._sizes])

    @cached_property
    def _index(self) -> dict[tuple[int, Size], int]:
        return {pair: at for at, pair in enumerate(zip(self.category.tolist(), self._sizes, strict=True))}

    @cached_property
    def _scales_by_system(self) -> dict[int, list[int]]:
        systems = defaultdict(list)
        for scale, members in self.members.items():
            systems[system_key(self._sizes[members[0]])].append(scale)
        return systems

    @cached_property
    def _sizes_by_system(self) -> dict[int, list[Size]]:
        systems = defaultdict(list)
        for size in sorted(set(self._sizes), key=lambda size: size.order):
            systems[system_key(size)].append(size)
        return systems

    @cached_property
    def _strides(self) -> dict[int, Stride]:
        return {
            scale: self.stride([self._sizes[at] for at in members], self.place[members], self.count[members])
            for scale, members in self.members.items()
        }

    def _neighbours_on_scale(self, sizes: tuple[Size, ...]) -> Ints:
        return _neighbours(sizes)

    def _placed(self, category: int, size: Size) -> tuple[float, ...]:
        """The fields of a `PLACED_SIZE`. A size that training never met is placed from its neighbours."""
        keys = size_key(size), system_key(size), key(size.cut)
        at = self._index.get((category, size), -1)
        scale = int(self.scale[at]) if at >= 0 else self._nearest_scale(category, size)
        if not scale:
            return *keys, 0, 0, size.position, 1.0, 0.0, USUAL_STEP, 0.0, 0.1, *self._second_axis(size)
        members = self.members[scale]
        positions = self._positions[members]
        whole_size, step = self._strides[scale]
        within = np.clip(size.position, positions[0], positions[-1])
        place = np.interp(within, positions, self.place[members]) + (size.position - within) / whole_size * step
        count = self.count[at] if at >= 0 else np.interp(size.position, positions, self.count[members], 0, 0)
        share = (count + 1) / (self.count[members] + 1).sum()
        growth = self.growth[members[0]] / 365 if len(self.growth) else 0.0
        return *keys, at + 1, scale, size.position, whole_size, place, step, growth, share, *self._second_axis(size)

    def _second_axis(self, size: Size) -> tuple[float, float]:
        """Its `cut_misfit` and `cut_steps`, among its system's sizes in all categories, so that they compare."""
        if not size.has_second_axis:
            return 0.0, 0.0
        scale = SizeScale.of([*self._sizes_by_system.get(system_key(size), ()), size])
        misfit = float(scale.misfit_axes[1])
        return misfit, float(scale.steps[-1, 1] - scale.steps[0, 1]) if misfit else 0.0

    def _nearest_scale(self, category: int, size: Size) -> int:
        """The scale that could hold a new size: its category's, or else the largest of another category."""

        def sizes_away(scale: int) -> float:
            distance = np.abs(self._positions[self.members[scale]] - size.position).min()
            return float(distance / self._strides[scale].whole_size)

        near = [scale for scale in self._scales_by_system.get(system_key(size), ()) if sizes_away(scale) <= 3]
        return min(near, key=lambda scale: self.category[self.members[scale][0]] != category, default=0)


def fit_scales(offers: pl.DataFrame, meanings: Mapping[str, Size]) -> PlacedScales:
    """Find a shop's scales, and the places of their sizes.

    Args:
        offers: A row for each `style` and `size`, with its `category` and its number of `purchases`.
        meanings: The size that each label means.
    """
    table = (
        offers.with_columns(category=keys_of(offers["category"]))
        .group_by("category", pl.col("size").cast(pl.String))
        .agg(pl.sum("purchases"), styles=pl.len())
        .sort("purchases", "category", "size", descending=True)
    )
    sizes = [meanings[label] for label in table["size"]]
    count = table["purchases"].to_numpy().astype(float)
    elsewhere = table.select(pl.sum("purchases").over("size")).to_series().to_numpy() - count
    scale = np.zeros(len(sizes), np.int32)
    place = np.zeros(len(sizes))
    usual = np.zeros(len(sizes), np.bool_)
    for rows in table.with_row_index().group_by("category", maintain_order=True).agg("index")["index"]:
        for _, members in split_systems(sizes, [[row] for row in rows]):
            positions = np.array([sizes[member].position for member in members])
            scale[members] = scale.max() + 1
            place[members] = _places(positions, count[members], elsewhere[members])
            styles = table["styles"].to_numpy()[members]
            usual[members] = styles >= _USUAL * styles.max()
    fields = {label: astuple(size) for label, size in meanings.items()}
    return PlacedScales(fields, table["size"].to_list(), table["category"].to_numpy(), scale, place, count, usual)


def even_places(count: int) -> Floats:
    """The places of a run of `count` sizes of which nothing else is known: evenly spread about the middle."""
    return np.asarray((np.arange(count) - (count - 1) / 2) * min(4.4 / count, 1.0))


def common_sizes(sizes: Sequence[Size], purchases: Floats) -> Ints:
    """One index into some `sizes` for each position that has many of their `purchases`. The top two always do."""
    _, first, rank = np.unique([size.position for size in sizes], return_index=True, return_inverse=True)
    count = np.bincount(rank, purchases + 1)
    runner_up = np.sort(count)[-2:][0]
    return np.asarray(first[count >= min(_COMMON * count.max(), runner_up)])


@lru_cache(maxsize=65_536)
def size_key(size: Size) -> int:
    """The key of a `size`. Saved advisors hold these, so the fields of `Size` must stay as they are."""
    return key(repr([float(part) if isinstance(part, int) else part for part in astuple(size)]))


def system_key(size: Size) -> int:
    """The key of the system that a `size` is in."""
    return key(f"{size.family} {size.system}")


@lru_cache(maxsize=4_096)
def _neighbours(sizes: tuple[Size, ...]) -> Ints:
    scale = SizeScale.of(sizes)
    return np.column_stack([scale.neighbours(axis, direction) for axis, direction in SIDES])


def _places(positions: Floats, count: Floats, elsewhere: Floats) -> Floats:
    """A scale with few purchases leans on the same sizes in other categories, and then on a bell curve."""
    distinct, rank = np.unique(positions, return_inverse=True)
    prior = np.exp(-(even_places(len(distinct)) ** 2) / 2)
    for purchases in (elsewhere, count):
        prior = np.bincount(rank, purchases) + _PRIOR_PURCHASES * prior / prior.sum()
    return np.asarray(ndtri((np.cumsum(prior) - prior / 2) / prior.sum())[rank])
