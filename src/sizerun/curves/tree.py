"""The hierarchy of curves: size system, product levels, then places."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from sizerun.curves.panel.size_runs import Ladders
from sizerun.data.labels import distinct
from sizerun.runtime.arrays import Floats, Ints, elements, offsets, owners
from sizerun.runtime.kernels import kernel
from sizerun.sizes import Size

MOST_NEW_CURVES = 250_000


class Level(NamedTuple):
    """The curves of one level. Node n has the slots from `start[n]` up to `start[n + 1]`."""

    parent: Ints
    start: Ints
    square: Ints
    """Where each node's matrix, with a row and a column for each slot, starts."""
    rung: Ints
    """The place of each slot among its parent's slots."""
    z: Floats
    """How large each slot's size is, in standard deviations of the node's sales."""
    place: Ints
    """Each node's store or region, whose lean it shares. Empty at a product level."""


@dataclass(frozen=True)
class Tree:
    levels: list[Level]
    names: list[str]
    """The column that each level adds."""
    ladders: int
    """The index of the level whose nodes are the ladders."""
    keys: list[pl.DataFrame]
    """From that level down, a row for each node: its `ladder`, and its places."""
    guess: Floats
    """A first guess at the log shares of the roots."""

    def ladder_slots(self, depth: int) -> Ints:
        """The ladder's slot for each slot of a level at or below the ladders."""
        return elements(self.levels[self.ladders].start, self.keys[depth - self.ladders]["ladder"].to_numpy())

    def parent_slots(self, depth: int) -> Ints:
        level = self.levels[depth]
        return np.asarray(np.repeat(self.levels[depth - 1].start[level.parent], np.diff(level.start)) + level.rung)

    def add_up(self, values: Floats, depth: int) -> Floats:
        """Values of the leaves' slots, summed to the slots of the level at `depth`."""
        for below in range(len(self.levels) - 1, depth, -1):
            values = np.bincount(self.parent_slots(below), values, self.levels[below - 1].start[-1])
        return values


@kernel
def widest(level: Level) -> int:
    """The most slots that a node has."""
    most = 1
    for node in range(len(level.parent)):
        most = max(most, level.start[node + 1] - level.start[node])
    return most


def sums(values: Floats, start: Ints) -> Floats:
    """For each slot, the sum of `values` over its node."""
    return np.repeat(np.add.reduceat(values, start[:-1]), np.diff(start))


def shares_of(log_shares: Floats, start: Ints) -> Floats:
    weights = np.exp(log_shares - np.repeat(np.maximum.reduceat(log_shares, start[:-1]), np.diff(start)))
    return np.asarray(weights / sums(weights, start))


def grow_tree(
    ladders: Ladders, sizes: Sequence[Size], ladder: Ints, places: pl.DataFrame, crossed: int
) -> tuple[Tree, Ints]:
    """The tree, and the leaf of each series, from the `ladder` and the `places` of each series.

    The first `crossed` levels of places get a curve for every ladder, whether they sold it or not.
    """
    rank = np.argsort(sorted(range(len(sizes)), key=lambda size: sizes[size].order))
    position = np.array([size.position if size.known else -1000.0 - at for at, size in enumerate(sizes)])
    products = [name for name in ladders.keys.columns if name != "system"]
    kind = ladders.keys["system"].str.replace(" from .*", "")
    paths = ladders.keys.with_columns(kind.cast(pl.Enum(kind.unique().sort())))
    nodes = [
        distinct(paths, ["system", *products[:depth]])[0].astype(np.int64) for depth in range(max(len(products), 1))
    ]
    levels, guess = _product_levels([*nodes, np.arange(paths.height)], ladders, rank, position)
    bottom = levels[-1]
    keys, leaf = [pl.DataFrame({"ladder": np.arange(paths.height)})], ladder
    for depth in range(1, places.width + 1):
        place, known = distinct(places, places.columns[:depth])
        pair = ladder * known.height + place
        pairs = pl.Series(pair).unique().sort().to_numpy()
        if depth <= crossed and paths.height * known.height <= len(pairs) + MOST_NEW_CURVES:
            pairs = np.arange(paths.height * known.height)
        own = known[pairs % known.height].with_columns(ladder=pairs // known.height)
        above = keys[-1].with_row_index("parent")
        parent = own.join(above, keys[-1].columns, "left", maintain_order="left")["parent"].to_numpy()
        slots = elements(bottom.start, pairs // known.height)
        rung = slots - bottom.start[owners(bottom.start)][slots]
        lengths = np.diff(bottom.start)[pairs // known.height]
        levels.append(_level(parent, lengths, rung, bottom.z[slots], pairs % known.height))
        keys.append(own)
        leaf = np.searchsorted(pairs, pair)
    names = ["system", *(products or ["system"]), *places.columns]
    return Tree(levels, names, len(nodes), keys, guess), leaf


def _level(parent: Ints, lengths: Ints, rung: Ints, z: Floats, place: Ints) -> Level:
    return Level(parent.astype(np.int64), offsets(lengths), offsets(lengths**2), rung, z, place.astype(np.int64))


def _product_levels(nodes: list[Ints], ladders: Ladders, rank: Ints, position: Floats) -> tuple[list[Level], Floats]:
    """`nodes` has each ladder's node at each level. A node has the sizes of all the ladders below it."""
    levels: list[Level] = []
    ladder, width = owners(ladders.start), len(rank)
    above, above_slot = np.zeros(len(ladders.start) - 1, np.int64), np.zeros(0, np.int64)
    for node in nodes:
        keys, first, slot = np.unique(node[ladder] * width + rank[ladders.size], True, True)
        lengths = np.bincount(keys // width)
        start = offsets(lengths)
        parent = above[ladder[first[start[:-1]]]]
        units = _smoothed(np.bincount(slot, ladders.units), start)
        if levels:
            rung = above_slot[first] - np.repeat(levels[-1].start[parent], lengths)
        else:
            rung, guess = np.arange(len(keys)), np.log(units / sums(units, start))
        z = _standardised(position[ladders.size[first]], units / sums(units, start), start)
        levels.append(_level(parent, lengths, rung, z, np.zeros(0, np.int64)))
        above, above_slot = node, slot
    return levels, guess


def _smoothed(units: Floats, start: Ints) -> Floats:
    """A size that never sold is guessed from its neighbours."""
    below, above = np.roll(units, 1), np.roll(units, -1)
    below[start[:-1]] = above[start[1:] - 1] = 0
    return np.where(units > 0, units, (below + above) / 4) + 0.5


def _standardised(position: Floats, shares: Floats, start: Ints) -> Floats:
    # Steps, not the sizes' own numbers, which may be in any unit. Sizes that differ only in fit share a step.
    steps = np.cumsum(np.diff(position, prepend=0) != 0)
    shares = 0.95 * shares + 0.05 / np.repeat(np.diff(start), np.diff(start))
    centred = steps - sums(shares * steps, start)
    return np.asarray(np.clip(centred / np.sqrt(sums(shares * centred**2, start) + 1e-6), -3, 3))
