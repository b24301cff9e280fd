"""The hierarchy of curves: size system, product levels, then places."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from sizerun.curves.panel.size_runs import MOST_IN_SCALE, GroupScales
from sizerun.data.labels import distinct
from sizerun.runtime.arrays import Floats, Ints, elements, offsets, owners
from sizerun.runtime.kernels import kernel
from sizerun.sizes import Size, SizeScale
from sizerun.sizes.missing import estimate_missing

MOST_NEW_CURVES = 250_000

LEANS = ("size", "length", "cup", "fit")
"""The axes along which a place may lean. Waists and bands count as sizes."""


class Level(NamedTuple):
    """The curves of one level. Node n has the slots from `start[n]` up to `start[n + 1]`."""

    parent: Ints
    start: Ints
    square: Ints
    """Where each node's matrix, with a row and a column for each slot, starts."""
    in_parent: Ints
    """The place of each slot among its parent's slots."""
    shapes: Floats
    """(slots, 2 x axes): for each axis, a tilt z, which is the slot's size in standard deviations of its node's sales,
    and a bend (z^2 - 1) / 2."""
    lean: Ints
    """(nodes, axes): the index of the lean that each node shares with all the curves of its store or region.
    A place has one for each of `LEANS`. A product level has no rows."""

    def stretch(self, first: int, stop: int) -> "Level":
        """The nodes from `first` up to `stop`, with their slots counted from 0. It keeps only where they start."""
        start, square = (one[first : stop + 1] - one[first] for one in (self.start, self.square))
        return Level(self.parent[first:stop], start, square, self.in_parent[:0], self.shapes[:0], self.lean[:0])


@dataclass(frozen=True)
class Tree:
    """Each level's nodes have the sizes of all the nodes below them."""

    levels: list[Level]
    names: list[str]
    """The column that each level adds."""
    groups: int
    """The depth of the level whose nodes are the groups' scales."""
    keys: list[pl.DataFrame]
    """From that level down, a row for each node: its `scale`, and its places."""
    guess: Floats
    """A first guess at the log shares of the roots."""

    def nodes(self, depth: int) -> pl.DataFrame:
        """The `keys` of the level at a `depth` at or below the groups."""
        return self.keys[depth - self.groups]

    def scale_slots(self, depth: int) -> Ints:
        """The scale's slot for each slot of the level at a `depth` at or below the groups."""
        return elements(self.levels[self.groups].start, self.nodes(depth)["scale"].to_numpy())

    def parent_slots(self, depth: int) -> Ints:
        """The parent's slot for each slot of the level at a `depth`."""
        level = self.levels[depth]
        return np.asarray(np.repeat(self.levels[depth - 1].start[level.parent], np.diff(level.start)) + level.in_parent)

    def add_up(self, values: Floats, depth: int) -> Floats:
        """Some `values` of the leaves' slots, summed to the slots of the level at a `depth`."""
        for below in range(len(self.levels) - 1, depth, -1):
            values = np.bincount(self.parent_slots(below), values, self.levels[below - 1].start[-1])
        return values


@kernel
def widest(level: Level) -> int:
    """The most slots that a node of a `level` has."""
    most = 1
    for node in range(len(level.parent)):
        most = max(most, level.start[node + 1] - level.start[node])
    return most


def sums(values: Floats, start: Ints) -> Floats:
    """For each slot, the sum of the `values` of its node. Nodes begin at each `start`."""
    return np.repeat(np.add.reduceat(values, start[:-1]), np.diff(start))


def shares_of(log_shares: Floats, start: Ints) -> Floats:
    """Some `log_shares` as shares that add up to 1 in each node. Nodes begin at each `start`."""
    weights = np.exp(log_shares - np.repeat(np.maximum.reduceat(log_shares, start[:-1]), np.diff(start)))
    return np.asarray(weights / sums(weights, start))


def grow_tree(scales: GroupScales, sizes: list[Size], places: pl.DataFrame, crossed: int) -> tuple[Tree, Ints]:
    """The tree, and the leaf of each row of `places`.

    Args:
        scales: Those of the groups.
        sizes: The meaning of each size's code.
        places: Each `scale` with the levels of a place that sold it.
        crossed: How many levels of places get a curve for every scale, whether they sold it or not.
    """
    products = [name for name in scales.keys.columns if name != "system"]
    paths = scales.keys.with_columns(system=_roots(scales))
    nodes = [distinct(paths, ["system", *products[:depth]])[0] for depth in range(max(len(products), 1))]
    axes = max(len(scale.axes) for scale in scales.scales)
    levels, guess = _product_levels([*nodes, np.arange(paths.height)], scales, sizes, axes)
    groups = levels[-1]
    lean_axes = np.array([[0, LEANS.index(scale.axes[-1]) if scale.axes[1:] else 1] for scale in scales.scales])

    scale, places = places["scale"].to_numpy(), places.drop("scale")
    keys, leaf = [pl.DataFrame({"scale": np.arange(paths.height)})], scale
    for depth in range(1, places.width + 1):
        place, known = distinct(places, places.columns[:depth])
        pair = scale * known.height + place
        pairs = pl.Series(pair).unique().sort().to_numpy()
        if depth <= crossed and paths.height * known.height <= len(pairs) + MOST_NEW_CURVES:
            pairs = np.arange(paths.height * known.height)
        own_scale, own_place = np.divmod(pairs, known.height)
        own = known[own_place].with_columns(scale=own_scale)
        above = keys[-1].with_row_index("parent")
        parent = own.join(above, keys[-1].columns, "left", maintain_order="left")["parent"].to_numpy()
        slots = elements(groups.start, own_scale)
        in_parent = slots - groups.start[owners(groups.start)][slots]
        lean = own_place[:, None] * len(LEANS) + lean_axes[own_scale, :axes]
        levels.append(_level(parent, np.diff(groups.start)[own_scale], in_parent, groups.shapes[slots], lean))
        keys.append(own)
        leaf = np.searchsorted(pairs, pair)
    names = ["system", *(products or ["system"]), *places.columns]
    return Tree(levels, names, len(nodes), keys, guess), leaf


def _roots(scales: GroupScales) -> pl.Series:
    """Scales of one system share a root, unless it would have too many sizes."""
    slots = pl.DataFrame({"system": scales.families.gather(owners(scales.start)), "size": scales.size})
    crowded = slots.select(pl.col("size").n_unique().over("system") > MOST_IN_SCALE).to_series()[scales.start[:-1]]
    own = pl.format("{} {}", pl.lit(scales.families), pl.int_range(len(scales.families)))
    roots = pl.select(pl.when(crowded).then(own).otherwise(scales.families)).to_series()
    return roots.cast(pl.Enum(roots.unique().sort()))


def _level(parent: Ints, lengths: Ints, in_parent: Ints, shapes: Floats, lean: Ints) -> Level:
    return Level(
        parent.astype(np.int64), offsets(lengths), offsets(lengths**2), in_parent, shapes, lean.astype(np.int64)
    )


def _product_levels(nodes: list[Ints], scales: GroupScales, sizes: list[Size], axes: int) -> tuple[list[Level], Floats]:
    """`nodes` has each scale's node at each level. Also returns the first guess at the roots."""
    rank = np.argsort(sorted(range(len(sizes)), key=lambda code: sizes[code].order))
    scale = owners(scales.start)
    levels: list[Level] = []
    above, above_slot = np.zeros(len(scales.scales), np.int64), np.zeros(0, np.int64)
    for node in (one.astype(np.int64) for one in nodes):
        keys, first, slot = np.unique(node[scale] * len(rank) + rank[scales.size], True, True)
        lengths = np.bincount(keys // len(rank))
        start = offsets(lengths)
        own = [SizeScale.of(sizes[code] for code in codes) for codes in np.split(scales.size[first], start[1:-1])]
        units = np.bincount(slot, scales.units)
        parent = above[scale[first[start[:-1]]]]
        if levels:
            in_parent = above_slot[first] - np.repeat(levels[-1].start[parent], lengths)
        else:
            in_parent = np.arange(len(keys))
            guess = np.concatenate(list(map(_first_guess, own, np.split(units, start[1:-1]))))
        shapes = _shapes(np.concatenate([one.steps[:, :axes] for one in own]), units + 0.5, start)
        levels.append(_level(parent, lengths, in_parent, shapes, np.zeros((0, axes))))
        above, above_slot = node, slot
    return levels, guess


def _first_guess(scale: SizeScale, units: Floats) -> Floats:
    """A size that never sold is taken to sell half as well as its neighbours suggest."""
    sold = units > 0
    if sold.any():
        units = np.where(sold, units, estimate_missing(scale, units[None], sold)[0] / 2)
    return np.asarray(np.log((units + 0.5) / (units + 0.5).sum()))


def _shapes(steps: Floats, units: Floats, start: Ints) -> Floats:
    """The second axis is what is left of it after the first, so that a lean along one is no lean along the other."""
    shares = 0.95 * units / sums(units, start) + 0.05 / np.repeat(np.diff(start), np.diff(start))
    shapes: list[Floats] = []
    for along in steps.T:
        centred = along - sums(shares * along, start)
        if shapes:
            centred -= shapes[0] * sums(shares * shapes[0] * centred, start)
        spread = np.sqrt(sums(shares * centred**2, start) + 1e-6)
        tilt = np.clip(centred / spread, -3, 3)
        shapes += [tilt, (tilt**2 - 1) / 2]
    return np.column_stack(shapes)
