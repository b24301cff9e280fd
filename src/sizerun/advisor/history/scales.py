"""Size systems tied together: every size of every category has a place on one scale.

A size's place is the normal quantile of its rank among the purchases in its scale. So the M of one brand and the
12 of another stand together if each is in the middle of its own scale.
"""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import astuple, dataclass
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import polars as pl
from scipy.special import ndtri

from sizerun.advisor.history.keys import key, keys_of
from sizerun.data.labels import encode
from sizerun.runtime.arrays import Floats, Ints, Records
from sizerun.sizes import Size, parse_size, split_systems

PLACED_SIZE = [
    ("size", "u8"),
    ("system", "u8"),
    ("cut", "u8"),  # length, cup or fit: sizes are neighbours only within a cut
    ("size_id", "i4"),  # from 1, the commonest first; 0 if training never met the size in this category
    ("scale", "i4"),  # from 1; 0 if training never met the size system
    ("position", "f4"),  # as the label has it
    ("gap", "f4"),  # one size up, in positions
    ("place", "f4"),
    ("step", "f4"),  # one size up, in places
    ("share", "f4"),  # of the scale's purchases
]
USUAL_STEP = 0.8

_PRIOR_PURCHASES = 20
_USUAL = 0.2  # of a scale's styles come in a usual size


@dataclass(frozen=True)
class PlacedScales:
    """A scale is one category's sizes in one system. The arrays have an element for each size_id."""

    meanings: Mapping[str, Any]
    """The fields of the `Size` that each label meant in training."""
    labels: list[str]
    category: Ints
    scale: Ints
    place: Floats
    count: Floats
    usual: Ints
    """Whether many of the scale's styles come in the size."""

    def size(self, label: str) -> Size:
        return self._sizes.get(parsed := parse_size(label), parsed)

    def size_keys(self, labels: pl.Series) -> Ints:
        coded = encode(labels)
        return coded.mapped({code: self.size_key(label) for code, label in coded.texts.items()}, 0, np.uint64)

    def size_key(self, label: str) -> int:
        return _name(self.size(label))

    def usual_sizes(self, category: int) -> tuple[str, ...]:
        """Those of the category's largest scale, or else of the shop's."""
        run = min(self.members.values(), key=lambda run: self.category[run[0]] != category)
        return tuple(self.labels[size_id] for size_id in run if self.usual[size_id])

    def size_ids(self, categories: Ints, labels: pl.Series) -> Records:
        """A `PLACED_SIZE` for each pair of a category's key and a label."""
        pairs = pl.DataFrame({"category": categories, "label": labels.cast(pl.String)})
        distinct = pairs.unique().with_row_index()
        found = np.array([self._rung(category, self.size(label)) for _, category, label in distinct.iter_rows()], PLACED_SIZE)
        return found.take(
            pairs.join(distinct, ["category", "label"], "left", maintain_order="left")["index"].to_numpy()
        )

    @cached_property
    def members(self) -> dict[int, Ints]:
        """The size_ids of each scale, from the smallest. The scale with most purchases is first."""
        order = np.lexsort([self._positions, self.scale])
        runs = np.split(order, np.flatnonzero(np.diff(self.scale[order])) + 1)
        return {int(self.scale[run[0]]): run for run in sorted(runs, key=lambda run: -self.count[run].sum())}

    @cached_property
    def _sizes(self) -> dict[Size, Size]:
        return {parse_size(label): Size(*fields) for label, fields in self.meanings.items()}

    @cached_property
    def _positions(self) -> Floats:
        return np.array([self.size(label).position for label in self.labels])

    @cached_property
    def _known(self) -> dict[tuple[int, Size], int]:
        return {
            pair: at for at, pair in enumerate(zip(self.category.tolist(), map(self.size, self.labels), strict=True))
        }

    @cached_property
    def _by_system(self) -> dict[int, list[int]]:
        systems = defaultdict(list)
        for scale, members in self.members.items():
            systems[_system(self.size(self.labels[members[0]]))].append(scale)
        return systems

    @cached_property
    def _strides(self) -> dict[int, tuple[float, float]]:
        return {n: _stride(self._positions[run], self.place[run], self.count[run]) for n, run in self.members.items()}

    def _rung(self, category: int, size: Size) -> tuple[float, ...]:
        names = _name(size), _system(size), key(size.cut)
        at = self._known.get((category, size), -1)
        scale = int(self.scale[at]) if at >= 0 else self._nearest(category, size)
        if not scale:
            return *names, 0, 0, size.position, 1.0, 0.0, USUAL_STEP, 0.1
        (gap, step), run = self._strides[scale], self.members[scale]
        within = np.clip(size.position, *self._positions[run[[0, -1]]])
        place = np.interp(within, self._positions[run], self.place[run]) + (size.position - within) / gap * step
        share = self.count[at] if at >= 0 else np.interp(size.position, self._positions[run], self.count[run], 0, 0)
        return *names, at + 1, scale, size.position, gap, place, step, (share + 1) / (self.count[run] + 1).sum()

    def _nearest(self, category: int, size: Size) -> int:
        """The scale that could hold a new size: its category's, or else the largest of another category."""
        near = [
            scale
            for scale in self._by_system.get(_system(size), ())
            if np.abs(self._positions[self.members[scale]] - size.position).min() <= 3 * self._strides[scale][0]
        ]
        return min(near, key=lambda scale: self.category[self.members[scale][0]] != category, default=0)


def fit_scales(offers: pl.DataFrame, meanings: Mapping[str, Size]) -> PlacedScales:
    """`offers` has a row for each `style` and `size`, with its `category` and its number of `purchases`."""
    size_ids = (
        offers.with_columns(category=keys_of(offers["category"]))
        .group_by("category", pl.col("size").cast(pl.String))
        .agg(pl.sum("purchases"), styles=pl.len())
        .sort("purchases", "category", "size", descending=True)
    )
    sizes, count = [meanings[label] for label in size_ids["size"]], size_ids["purchases"].to_numpy().astype(float)
    elsewhere = size_ids.select(pl.sum("purchases").over("size")).to_series().to_numpy() - count
    scale, place, usual = np.zeros(len(sizes), np.int32), np.zeros(len(sizes)), np.zeros(len(sizes), np.bool_)
    for rows in size_ids.with_row_index().group_by("category", maintain_order=True).agg("index")["index"]:
        for _, members in split_systems(sizes, [[row] for row in rows]):
            positions = np.array([sizes[member].position for member in members])
            scale[members], place[members] = scale.max() + 1, _places(positions, count[members], elsewhere[members])
            styles = size_ids["styles"].to_numpy()[members]
            usual[members] = styles >= _USUAL * styles.max()
    fields = {label: astuple(size) for label, size in meanings.items()}
    return PlacedScales(fields, size_ids["size"].to_list(), size_ids["category"].to_numpy(), scale, place, count, usual)


def bell(count: int) -> Floats:
    """The places of a range of sizes of which nothing else is known."""
    return np.asarray((np.arange(count) - (count - 1) / 2) * min(4.4 / count, 1.0))


@lru_cache(maxsize=65_536)
def _name(size: Size) -> int:
    return key(repr([float(field) if isinstance(field, int) else field for field in astuple(size)]))


def _system(size: Size) -> int:
    return key(f"{size.family} {size.system}")


def _places(positions: Floats, count: Floats, elsewhere: Floats) -> Floats:
    """A thin scale leans on the same sizes in other categories, and then on a bell."""
    distinct, rank = np.unique(positions, return_inverse=True)
    prior = np.exp(-(bell(len(distinct)) ** 2) / 2)
    for purchases in (elsewhere, count):
        prior = np.bincount(rank, purchases) + _PRIOR_PURCHASES * prior / prior.sum()
    return np.asarray(ndtri((np.cumsum(prior) - prior / 2) / prior.sum())[rank])


def _stride(positions: Floats, places: Floats, count: Floats) -> tuple[float, float]:
    """One size up among a scale's common sizes, in positions and in places. Rare half sizes do not count."""
    distinct, first, rank = np.unique(positions, return_index=True, return_inverse=True)
    count = np.bincount(rank, count + 1)
    common = np.flatnonzero(count >= min(0.2 * count.max(), np.sort(count)[-2:][0]))
    if len(common) < 2:
        return 1.0, USUAL_STEP
    return float(np.median(np.diff(distinct[common]))), float(np.ptp(places[first[common]]) / (len(common) - 1))
