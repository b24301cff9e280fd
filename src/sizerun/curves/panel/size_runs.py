"""The sizes that each group and each style comes in."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
import polars as pl

from sizerun.runtime.arrays import Flags, Floats, Ints, elements, offsets, owners
from sizerun.sizes import Size, split_systems


@dataclass(frozen=True)
class Ladders:
    """The sizes of each group in each of its size systems, smallest first. A slot is one size of one ladder."""

    keys: pl.DataFrame
    """A row for each ladder: the group's levels, and `system`."""
    start: Ints
    size: Ints
    units: Floats


@dataclass(frozen=True)
class Ranges:
    """The part of a ladder that each style is offered in. A style with two size systems has two ranges."""

    style: Ints
    ladder: Ints
    start: Ints
    slot: Ints
    """The ladder's slot for each size of each range."""
    offered: Floats
    """The probability that the style was offered in that size."""


def find_ranges(
    listed: pl.DataFrame, groups: pl.DataFrame, group: Ints, complete: Flags, sizes: Sequence[Size]
) -> tuple[Ladders, Ranges]:
    """Ladders and ranges from the `units` of each `size` that each `style` has `listed`.

    `group` gives each style's row in `groups`, and `complete` whether its list is known to be whole.
    """
    listed = listed.with_columns(group=group[listed["style"].to_numpy()].astype(np.int64)).sort("style", "size")
    slots = _systems(listed, sizes)
    listed = listed.join(slots.with_row_index("slot"), ["group", "size"]).sort("style", "slot")
    heads = slots.unique("ladder", keep="first", maintain_order=True)
    slot, units = listed["slot"].to_numpy().astype(np.int64), listed["units"].to_numpy()
    ladders = Ladders(
        heads.select("system").hstack(groups[heads["group"]] if groups.width else []),
        offsets(np.bincount(slots["ladder"].to_numpy())),
        slots["size"].to_numpy(),
        np.bincount(slot, units, slots.height),
    )
    owner = listed.select(pl.struct("style", "ladder").rle_id()).to_series().to_numpy()
    first = offsets(np.bincount(owner))[:-1]
    style, ladder = listed["style"].to_numpy()[first], listed["ladder"].to_numpy()[first]

    # Every size of its ladder, for every range.
    start = offsets(np.diff(ladders.start)[ladder])
    candidates, ranges = elements(ladders.start, ladder), owners(start)
    at = start[owner] + slot - ladders.start[ladder[owner]]
    sold, seen = np.zeros(len(candidates)), np.zeros(len(candidates), np.bool_)
    sold[at], seen[at] = units, True
    offered = _offered(ranges, candidates, sold, seen, ~seen & ~complete[style[ranges]])
    kept = offered > 0.02
    return ladders, Ranges(style, ladder, offsets(np.bincount(ranges[kept])), candidates[kept], offered[kept])


def _systems(listed: pl.DataFrame, sizes: Sequence[Size]) -> pl.DataFrame:
    """A row for each slot: its `group`, `ladder`, `system` and `size`."""

    @cache
    def systems(styles: frozenset[tuple[int, ...]]) -> list[tuple[str, list[int]]]:
        return [
            (name, sorted(members, key=lambda size: sizes[size].order))
            for name, members in sorted(
                split_systems(sizes, styles), key=lambda system: min(sizes[size] for size in system[1])
            )
        ]

    by_style = listed.group_by("group", "style", maintain_order=True).agg("size")
    by_group = by_style.unique(["group", "size"]).group_by("group").agg("size").sort("group")
    rows = [
        (group, *system) for group, styles in by_group.iter_rows() for system in systems(frozenset(map(tuple, styles)))
    ]
    schema = pl.Schema({"group": pl.Int64(), "system": pl.String(), "size": pl.List(pl.Int64)})
    ladders = pl.DataFrame(rows, schema, orient="row").with_columns(ladder=pl.int_range(pl.len()))
    return ladders.explode("size")


def _offered(owner: Ints, slot: Ints, sold: Floats, seen: Flags, doubtful: Flags) -> Floats:
    """The probability that each range was offered in each size, by EM.

    A style that sold n units, none of them in size k, did so with probability (1 - share of k)^n if it was
    offered in k, and with certainty if not. So a slow seller keeps its group's whole range, and a fast one
    loses the sizes that it would surely have sold.
    """
    offered = (seen | doubtful).astype(np.float64)
    if not doubtful.any():
        return offered
    units, styles = np.bincount(owner, sold)[owner], np.bincount(slot)
    rate = demand = np.bincount(slot, sold) + 0.1
    seen_before = np.cumsum(seen) - seen
    below = seen_before - seen_before[offsets(np.bincount(owner))[:-1]][owner]
    between = (below > 0) & (below < np.bincount(owner, seen)[owner])  # a gap in a range is rare
    for _ in range(25):
        total = np.bincount(owner, offered * rate[slot])[owner]
        others = np.maximum(total - offered * rate[slot], 1e-12)
        usual = (np.bincount(slot, offered) + 2.7) / (styles + 3)
        odds = (usual / (1 - usual))[slot] * np.where(between, 5, 1) * (others / (others + rate[slot])) ** units
        offered = np.where(doubtful, odds / (1 + odds), offered)
        rate = demand / (np.bincount(slot, offered * units / total) + 0.01)
    return offered
