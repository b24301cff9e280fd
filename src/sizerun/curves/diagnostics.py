"""What a planner should notice in a table of curves."""

from functools import cache

import numpy as np
import polars as pl

from sizerun.curves.estimators.estimate import Z90
from sizerun.runtime.arrays import Ints, offsets
from sizerun.sizes import SizeScale, scales_of
from sizerun.sizes.scale import NOWHERE

_DIP = 0.75  # of the lower neighbour


def leans(
    table: pl.DataFrame, groups: pl.DataFrame, by: list[str], group_by: list[str], store: str | None
) -> pl.DataFrame:
    """Each store's mean size less the chain's, in whole sizes along each axis, over all the groups that it sells.

    Args:
        table: The stores' curves.
        groups: The chain's.
        by: The levels of the former.
        group_by: The levels of the latter.
        store: The level that is the store, if there is one.
    """
    result = pl.DataFrame(schema={"store": pl.String} | dict.fromkeys(["lean", "low", "high", "units"], pl.Float64))
    if store is None:
        return result
    keys, scales = [*group_by, "system"], _scales(groups, group_by)
    steps = np.concatenate([scale.steps for scale in scales])
    second = pl.Series(
        [scale.axes[1] if scale.axes[1:] else None for scale in scales for _ in scale.sizes], dtype=pl.String
    )
    chain = groups.select(*keys, "size", "share", _size=steps[:, 0], _cut=steps[:, 1], _axis=second)
    result = _leans_along(table, chain.rename({"_size": "_step"}), by, keys, store)
    for axis in second.drop_nulls().unique().sort():
        own = _leans_along(table, chain.filter(_axis=axis).rename({"_cut": "_step"}), by, keys, store)
        own = own.select("store", pl.col("lean", "low", "high").name.prefix(f"{axis}_"))
        result = result.join(own, "store", "left", maintain_order="left")
    return result


def kinks(groups: pl.DataFrame, group_by: list[str]) -> pl.DataFrame:
    """The rows of some `groups`, whose levels are `group_by`, with an interval well below both neighbours.

    Bodies do not come in such a pattern. A half size is held against half sizes, and a length against lengths.
    """
    scales = _scales(groups, group_by)
    start = offsets(np.array([len(scale) for scale in scales]))
    share, high = groups["share"].to_numpy(), groups["high"].to_numpy()
    expected = np.zeros(groups.height)
    for axis in (0, 1):
        smaller, larger = (_like_neighbours(scales, start, axis, direction) for direction in (-1, 1))
        dips = (smaller != NOWHERE) & (larger != NOWHERE) & (high < _DIP * np.minimum(share[smaller], share[larger]))
        expected = np.maximum(expected, dips * np.sqrt(share[smaller] * share[larger]))
    found = groups.with_columns(expected=expected).filter(expected > 0)
    return found.sort(pl.col("share") - pl.col("expected"), maintain_order=True)


def _scales(groups: pl.DataFrame, group_by: list[str]) -> list[SizeScale]:
    """That of each curve, whose rows stand together."""
    runs = groups.group_by(*group_by, "system", maintain_order=True).agg("size")["size"].to_list()
    scales = scales_of(runs)
    return [scales[tuple(run)] for run in runs]


def _like_neighbours(scales: list[SizeScale], start: Ints, axis: int, direction: int) -> Ints:
    """The row of each row's neighbour, if that is a whole number of sizes away."""

    @cache
    def of(scale: SizeScale) -> Ints:
        found = scale.neighbours(axis, direction, whole=True)
        apart = scale.steps[found, axis] - scale.steps[:, axis]
        return np.where(np.isclose(apart, apart.round()), found, NOWHERE)

    rows = (
        np.where(of(scale) == NOWHERE, NOWHERE, of(scale) + first) for scale, first in zip(scales, start, strict=False)
    )
    return np.concatenate(list(rows))


def _leans_along(table: pl.DataFrame, chain: pl.DataFrame, by: list[str], keys: list[str], store: str) -> pl.DataFrame:
    """`chain` has the `_step` of each of the chain's sizes along one axis."""
    step, share, units = pl.col("_step"), pl.col("share"), pl.col("units")
    centred = chain.with_columns(step - (step * share).sum().over(keys))
    centred = centred.select(*keys, "size", "_step", _spread=(step**2 * share).sum().over(keys))
    rows = table.join(centred, [*keys, "size"])
    curves = rows.group_by(*by, "system").agg(units.sum(), pl.first("_spread"), _lean=(step * share).sum())
    lean = (pl.col("_lean") * units).sum() / units.sum()
    margin = Z90 * (pl.col("_spread") * units).sum().sqrt() / units.sum()
    return (
        curves.filter(units > 0, pl.col("_spread") > 1e-9)
        .group_by(store=store)
        .agg(lean=lean, low=lean - margin, high=lean + margin, units=units.sum())
        .sort(pl.col("lean").round(9), "store")
    )
