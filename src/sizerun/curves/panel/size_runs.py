"""The size scale of each group, and the size run of each style."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
import polars as pl

from sizerun.errors import InputError
from sizerun.messages import Setting, column
from sizerun.runtime.arrays import Flags, Floats, Ints, elements, offsets, owners
from sizerun.sizes import Size, SizeScale, split_systems
from sizerun.sizes.scale import NOWHERE

MOST_IN_SCALE = 500
"""The work grows with the cube of this. Bras, which come in the most sizes, have about 300."""

DIRECTIONS = ("size up", "size down", "half size up", "half size down", "cut up", "cut down")
"""Where a shopper may go whose size is out. A cut is a length, cup or fit."""

RUN_KIND = "kind of size run"
"""The column of a grouping that tells apart the styles of one group whose size runs lie far apart."""


@dataclass(frozen=True)
class GroupScales:
    """The scale of each group in each of its size systems. A slot is one size of one scale, the smallest first."""

    keys: pl.DataFrame
    """A row for each scale: the group's levels, and its `system` as the result names it."""
    families: pl.Series
    """The system of each, without what tells it from others of its group."""
    scales: list[SizeScale]
    start: Ints
    size: Ints
    """The code of each slot's size."""
    units: Floats

    @cached_property
    def steps(self) -> Floats:
        """`SizeScale.steps` for each slot."""
        return np.concatenate([scale.steps for scale in self.scales])

    @cached_property
    def neighbours(self) -> Ints:
        """(slots, directions): the place on its scale of each slot's neighbour in each of the `DIRECTIONS`."""
        found = {id(scale): scale for scale in self.scales}
        tables = {key: _neighbours(scale) for key, scale in found.items()}
        return np.concatenate([tables[id(scale)] for scale in self.scales])


@dataclass(frozen=True)
class SizeRuns:
    """The part of a scale that each style is offered in. A style with two size systems has two runs."""

    style: Ints
    scale: Ints
    start: Ints
    slot: Ints
    """The scale's slot for each size of each run."""
    offered: Floats
    """The probability that the style was offered in that size."""
    units: Floats
    neighbours: Ints
    """(sizes of runs, directions): the neighbour's place in the same run, or `NOWHERE`."""


def find_size_runs(
    listed: pl.DataFrame, groups: pl.DataFrame, group: Ints, complete: Flags, sizes: Sequence[Size], labels: pl.Series
) -> tuple[GroupScales, SizeRuns]:
    """The scales and the runs of some styles.

    Args:
        listed: The `units` of each `size` that each `style` is known to have, both as numbers.
        groups: The levels of each group, and perhaps its `RUN_KIND`.
        group: Each style's row in `groups`.
        complete: Whether each style's list is known to be whole.
        sizes: The meaning of each size.
        labels: The label of each size.
    """
    listed = listed.with_columns(group=group[listed["style"].to_numpy()].astype(np.int64)).sort("style", "size")
    systems = _systems(listed, sizes)
    slots = systems.explode("size").with_row_index("slot")
    listed = listed.join(slots, ["group", "size"]).sort("style", "slot")
    slot, units = listed["slot"].to_numpy().astype(np.int64), listed["units"].to_numpy()
    scales = GroupScales(
        _keys(systems, groups, labels),
        systems["system"].str.replace(" from .*", ""),
        [SizeScale.of(sizes[code] for code in codes) for codes in systems["size"].to_list()],
        offsets(systems["size"].list.len().to_numpy()),
        slots["size"].to_numpy(),
        np.bincount(slot, units, slots.height),
    )
    run = listed.select(pl.struct("style", "scale").rle_id()).to_series().to_numpy()
    first = offsets(np.bincount(run))[:-1]
    style, scale = listed["style"].to_numpy()[first], listed["scale"].to_numpy()[first]

    # Every size of its scale is a candidate for every run.
    start = offsets(np.diff(scales.start)[scale])
    candidates, runs = elements(scales.start, scale), owners(start)
    at = start[run] + slot - scales.start[scale[run]]
    sold, seen = np.zeros(len(candidates)), np.zeros(len(candidates), np.bool_)
    sold[at], seen[at] = units, True
    doubtful = ~seen & ~complete[style[runs]]
    offered = _offered(runs, candidates, sold, seen, doubtful, scales.steps[candidates])
    kept = np.flatnonzero(offered > 0.02)
    kept_start = offsets(np.bincount(runs[kept]))
    place = np.full(len(candidates), NOWHERE, np.int16)
    place[kept] = np.arange(len(kept)) - kept_start[runs[kept]]
    on_scale = scales.neighbours[candidates[kept]]
    neighbours = np.where(on_scale == NOWHERE, NOWHERE, place[start[runs[kept], None] + on_scale]).astype(np.int16)
    return scales, SizeRuns(style, scale, kept_start, candidates[kept], offered[kept], sold[kept], neighbours)


def _neighbours(scale: SizeScale) -> Ints:
    whole = [scale.neighbours(0, direction, whole=True) for direction in (1, -1)]
    nearest = [scale.neighbours(0, direction) for direction in (1, -1)]
    halves = [np.where(near == far, NOWHERE, near) for near, far in zip(nearest, whole, strict=True)]
    return np.column_stack([*whole, *halves, scale.neighbours(1, 1), scale.neighbours(1, -1)]).astype(np.int16)


def _systems(listed: pl.DataFrame, sizes: Sequence[Size]) -> pl.DataFrame:
    """A row for each `scale`: its `group`, its `system`, and the list of the codes of its sizes (`size`)."""

    @cache
    def systems(styles: frozenset[tuple[int, ...]]) -> list[tuple[str, list[int]]]:
        found = [
            (name, sorted(codes, key=lambda code: sizes[code].order)) for name, codes in split_systems(sizes, styles)
        ]
        if (most := max(len(codes) for _, codes in found)) > MOST_IN_SCALE:
            raise InputError(
                f"One group has {most:,} sizes in one system, and the limit is {MOST_IN_SCALE}. If the size is in "
                "another column, name it with ",
                column("size"),
                ". Otherwise give the styles narrower groups with ",
                Setting("by"),
            )
        return sorted(found, key=lambda system: min(sizes[code] for code in system[1]))

    by_style = listed.group_by("group", "style", maintain_order=True).agg("size")
    by_group = by_style.unique(["group", "size"]).group_by("group").agg("size").sort("group")
    rows = [
        (group, *system) for group, styles in by_group.iter_rows() for system in systems(frozenset(map(tuple, styles)))
    ]
    schema = pl.Schema({"group": pl.Int64(), "system": pl.String(), "size": pl.List(pl.Int64)})
    return pl.DataFrame(rows, schema, orient="row").with_columns(scale=pl.int_range(pl.len()))


def _keys(systems: pl.DataFrame, groups: pl.DataFrame, labels: pl.Series) -> pl.DataFrame:
    """Where a group is split by size run, each of its systems is named for its first and last size."""
    keys = systems.select("system").hstack(groups[systems["group"]] if groups.width else [])
    if RUN_KIND not in keys:
        return keys
    first, last = (labels.gather(systems["size"].list.get(end)) for end in (0, -1))
    levels = [name for name in keys.columns if name != RUN_KIND]
    system = pl.col("system")
    spanned = pl.format("{} {} to {}", system.str.replace(" from .*", ""), pl.lit(first), pl.lit(last))
    keys = keys.with_columns(system=pl.when(pl.len().over(levels) > 1).then(spanned).otherwise(system))
    repeat = pl.int_range(pl.len()).over(levels) + 1
    return keys.with_columns(
        system=pl.when(repeat > 1).then(pl.format("{} ({})", system, repeat)).otherwise(system)
    ).drop(RUN_KIND)


def _offered(run: Ints, slot: Ints, sold: Floats, seen: Flags, doubtful: Flags, steps: Floats) -> Floats:
    """The probability that each run was offered in each size, by EM.

    A style that sold n units, none of them in size k, did so with probability (1 - share of k)^n if it was
    offered in k, and with certainty if not. So a slow seller keeps its group's whole scale, and a fast one
    loses the sizes that it would surely have sold.
    """
    offered = (seen | doubtful).astype(np.float64)
    if not doubtful.any():
        return offered
    units, styles = np.bincount(run, sold)[run], np.bincount(slot)
    rate = demand = np.bincount(slot, sold) + 0.1
    first = offsets(np.bincount(run))[:-1]
    lowest = np.minimum.reduceat(np.where(seen[:, None], steps, np.inf), first)[run]
    highest = np.maximum.reduceat(np.where(seen[:, None], steps, -np.inf), first)[run]
    between = ((lowest <= steps) & (steps <= highest)).all(axis=1)  # a gap in a run is rare
    for _ in range(25):
        total = np.bincount(run, offered * rate[slot])[run]
        others = np.maximum(total - offered * rate[slot], 1e-12)
        usual = (np.bincount(slot, offered) + 2.7) / (styles + 3)
        odds = (usual / (1 - usual))[slot] * np.where(between, 5, 1) * (others / (others + rate[slot])) ** units
        offered = np.where(doubtful, odds / (1 + odds), offered)
        rate = demand / (np.bincount(slot, offered * units / total) + 0.01)
    return offered
