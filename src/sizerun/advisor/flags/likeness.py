"""Which styles can be compared: those in one size system and range, for the same people and part of the body."""

from typing import NamedTuple

import numpy as np
import polars as pl

from sizerun.advisor.history.assortment import NEVER, Assortment
from sizerun.advisor.history.scales import PlacedScales, common_sizes
from sizerun.runtime.arrays import Floats, Ints, owners
from sizerun.sizes import SizeScale

_OVERLAP = 0.6  # of the narrower of two size runs
_SAME_PART = {"outer": "upper", "whole": "upper"}


class Likeness(NamedTuple):
    """For each offer."""

    kind: Ints
    """From 1. Only offers of one kind are compared."""
    step: Floats
    """Its size in whole sizes of its kind."""


def likeness(assortment: Assortment, scales: PlacedScales, lines: Ints) -> Likeness:
    """Sort the offers of an `assortment` on some `scales`, which have these numbers of `lines`, into kinds."""
    offers, style = assortment.offers, owners(assortment.start)
    garments = assortment.garments
    part = [_SAME_PART.get(one.part or "", one.part) for one in garments]
    table = pl.DataFrame(
        {
            "style": style,
            "system": offers["system"],
            "position": offers["position"],
            "lines": lines,
            "counts": (lines > 0) | (offers["offered"] < NEVER),
            "wearer": pl.Series([one.wearer for one in garments], dtype=pl.String).gather(style),
            "part": pl.Series(part, dtype=pl.String).gather(style),
            "category": assortment.styles["category"].cast(pl.String).gather(style),
        }
    ).with_row_index("at")
    positions = pl.col("position").unique().sort()
    runs = (
        table.filter("counts")
        .group_by("style", "system", "wearer", sort=pl.coalesce("part", "category"))
        .agg(
            "at",
            pl.sum("lines"),
            low=pl.min("position"),
            high=pl.max("position"),
            # With no name to go by, shoes in 36, 37, 38 differ from dresses in 36, 38, 40 only in this.
            gap=pl.when(positions.len() > 3, pl.coalesce("part", "category").count() == 0).then(
                positions.diff().min().clip(1, 2)
            ),
        )
        .sort("lines", "style", "system", descending=[True, False, False])
    )
    kind = np.zeros(len(offers), np.int64)
    kind[runs["at"].explode().drop_nulls().to_numpy()] = np.repeat(_kinds(runs), runs["at"].list.len())
    step = np.zeros(len(offers))
    order = np.argsort(kind, kind="stable")
    for members in np.split(order, np.flatnonzero(np.diff(kind[order])) + 1):
        step[members] = _steps(assortment.labels.gather(members), lines[members], scales) if len(members) else 0
    return Likeness(kind, step)


def _kinds(runs: pl.DataFrame) -> Ints:
    """Each run joins the first kind whose best seller it overlaps, or starts one."""
    leaders: dict[tuple[object, ...], list[tuple[int, float, float, float | None]]] = {}
    kinds, count = [], 0
    for *key, low, high, gap in runs.select("system", "wearer", "sort", "low", "high", "gap").iter_rows():
        own = leaders.setdefault(tuple(key), [])
        for kind, its_low, its_high, its_gap in own:
            shared = min(high, its_high) - max(low, its_low) + 1
            if shared >= _OVERLAP * (min(high - low, its_high - its_low) + 1) and len({gap, its_gap} - {None}) < 2:
                kinds.append(kind)
                break
        else:
            count += 1
            own.append((count, low, high, gap))
            kinds.append(count)
    return np.array(kinds, np.int64)


def _steps(labels: pl.Series, lines: Ints, scales: PlacedScales) -> Floats:
    distinct, which = np.unique(labels.to_numpy(), return_inverse=True)
    sizes = [scales.size(label) for label in distinct]
    if any(size.form == "age" or not size.known for size in sizes):
        return np.asarray(SizeScale.of(sizes).steps[which, 0])
    whole_size = SizeScale.of(sizes[at] for at in common_sizes(sizes, np.bincount(which, lines))).whole_size
    return np.array([size.position / whole_size for size in sizes])[which]
