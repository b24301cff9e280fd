"""Stores in a few clusters with like size curves."""

from typing import Unpack

import numpy as np
import polars as pl
import polars.selectors as cs

from sizerun.errors import InputError
from sizerun.io import Source
from sizerun.notes import Note
from sizerun.planning.inputs import levels_of, read_inputs
from sizerun.planning.matching import tidy_curves
from sizerun.settings.reading import ReadArguments, ReadOptions


def cluster_stores(curves: Source, count: int = 5, **reading: Unpack[ReadArguments]) -> tuple[pl.DataFrame, list[Note]]:
    """The curves with each store's `cluster`, numbered from the smallest customers, and that cluster's `share`.

    k-means on cumulative shares, in which a size away is nearer than two, weighted by sales.
    """
    from sklearn.cluster import KMeans

    inputs = read_inputs({"curves": curves}, ReadOptions(**reading))
    given = inputs.frames["curves"]
    if "store" not in given or given["store"].has_nulls():
        raise InputError("Clusters need a store in every row of the curves. Fit them with --by group,store")
    keys = [
        *(name for name in levels_of(given) if given.select({"store", name}).n_unique() > given["store"].n_unique()),
        "system",
    ]
    table = tidy_curves(given).sort("store", *keys, "rung").with_columns(weight=pl.col("volume") + 1e-6)
    weight, below = pl.col("weight"), pl.col("share").cum_sum().over("store", *keys)
    table = table.with_columns(below=below).with_columns(pl.col("below") - _mean("below", *keys, "size"))
    store, column = (
        table.select(pl.struct(one).rank("dense") - 1).to_series().to_numpy() for one in (["store"], [*keys, "size"])
    )
    points = np.zeros((store.max() + 1, column.max() + 1))
    points[store, column] = table.select(pl.col("below") * weight.sum().over(*keys, "size").sqrt()).to_series()
    if not 1 <= count <= (distinct := len(np.unique(points.round(9), axis=0))):
        raise InputError(
            f"The number of clusters must be from 1 to the number of different stores ({distinct}), not {count}"
        )
    means = KMeans(count, n_init=10, random_state=0).fit(
        points, sample_weight=np.bincount(store, table["weight"] * table["share"])
    )
    number = np.argsort(np.argsort(-means.cluster_centers_.sum(axis=1)))[means.labels_] + 1
    table = table.with_columns(cluster=number[store]).with_columns(
        own="share", share=_mean("share", "cluster", *keys, "size")
    )
    table = table.with_columns(pl.col("share") / pl.sum("share").over("store", *keys))

    def moved(share: pl.Expr) -> float:
        return float(
            table.select((weight * (share - pl.col("own")).abs()).sum() / 2 / (weight * pl.col("own")).sum()).item()
        )

    said = (
        f"Beside each store's own curve, {count} clusters put {moved(pl.col('share')):.1%} of the units in another "
        f"size; one chain curve, {moved(_mean('own', *keys, 'size')):.1%}."
    )
    columns = [*levels_of(given), "cluster", "size", "share", *(["system"] if "system" in given else [])]
    result = table.select(*columns, units=pl.col("volume") * pl.col("share")).drop([] if "sold" in given else "units")
    result = result.cast({cs.enum(): pl.String}).rename({name: inputs.headers[name] for name in levels_of(given)})
    return result, [*inputs.notes, Note(said)]


def _mean(name: str, *keys: str) -> pl.Expr:
    return (pl.col(name) * pl.col("weight")).sum().over(*keys) / pl.sum("weight").over(*keys)
