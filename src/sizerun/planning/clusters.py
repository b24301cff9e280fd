"""Stores in a few clusters with like size curves."""

from typing import Any

import numpy as np
import polars as pl
import polars.selectors as cs

from sizerun.data.levels import ANY
from sizerun.errors import InputError
from sizerun.io import Source
from sizerun.notes import Note
from sizerun.planning.demand.curves import CurveSet
from sizerun.planning.inputs import read_inputs
from sizerun.runtime.arrays import Floats, Ints
from sizerun.settings.fields import takes
from sizerun.settings.reading import ReadOptions
from sizerun.sizes import SizeScale, in_given_order

_CARRIED = ("step", "offered", "kept", "weekly_units", "trading")


@takes(ReadOptions)
def cluster_stores(curves: Source, count: int = 5, **keywords: Any) -> tuple[pl.DataFrame, list[Note]]:
    """The curves with each store's `cluster`, numbered from the smallest customers, and that cluster's `share`.

    It is k-means on the shares up to each size along each axis, so that a size away is nearer than two, weighted by
    sales.

    Args:
        curves: From `fit_curves`, or any table of curves by store.
        count: The number of clusters.
    """
    from sklearn.cluster import KMeans

    inputs = read_inputs({"curves": curves}, ReadOptions.among(keywords))
    given, read = inputs.tables["curves"].load(), inputs.curves["curves"]
    if "store" not in given or given["store"].has_nulls():
        raise InputError("Clusters need a store in every row of the curves. Fit them by group and store")
    own = CurveSet.of(given, read.levels, inputs.meanings)
    stores = own.curves.select(pl.col("store").to_physical().rank("dense") - 1).to_series().to_numpy()
    points = _points(own, stores)
    different = len(np.unique(points.round(9), axis=0))
    if not 1 <= count <= different:
        problem = f"The number of clusters must be from 1 to the number of different stores ({different}), not {count}"
        raise InputError(problem)
    weights = own.curves["weight"].to_numpy() + 1e-6
    means = KMeans(count, n_init=10, random_state=0).fit(points, sample_weight=np.bincount(stores, weights))
    number = np.argsort(np.argsort(-means.cluster_centers_.sum(axis=1)))[means.labels_] + 1

    of_curves = own.curves.drop("curve", "weekly_units").with_columns(cluster=number[stores], weight=weights)
    table = own.rows.drop("weight").hstack(of_curves[own.rows["curve"]])
    table = table.with_columns(own="share", share=_mean("share", "cluster", "family", "size"))
    table = table.with_columns(pl.col("share") / pl.sum("share").over("curve"))
    said = (
        f"Beside each store's own curve, {count} clusters put {_moved(table, pl.col('share')):.1%} of the units in "
        f"another size; one chain curve, {_moved(table, _mean('own', 'family', 'size')):.1%}."
    )
    table = table.with_columns(
        units=pl.col("weight") * pl.col("share"),
        weekly_units=own.curves["weekly_units"].gather(table["curve"]) * pl.col("share"),
    )
    said_by_table = [name for name in ("system", "units") if given[name].count()]
    said_by_table += list(_CARRIED) if given["step"].count() else []
    result = table.sort("store", maintain_order=True).select(*read.levels, "cluster", "size", "share", *said_by_table)
    result = result.cast({cs.enum(): pl.String}).with_columns(pl.col(read.levels).fill_null(ANY))
    return result.rename(read.headers), [*inputs.notes, Note(said)]


def _points(curves: CurveSet, stores: Ints) -> Floats:
    """(stores, features): how far each store's share up to each step lies from the chain's. It is 0 where unknown."""
    rows = curves.rows.with_columns(
        curves.curves["family"].gather(curves.rows["curve"]), store=stores[curves.rows["curve"]]
    )
    features = []
    for (number,), own in rows.sort("family", maintain_order=True).group_by("family", maintain_order=True):
        labels = curves.families[number].sizes
        sizes = [curves.meanings[label] for label in labels]
        steps = SizeScale.of(in_given_order(sizes, sizes)).steps
        up_to = np.hstack([along[:, None] <= np.unique(along) for along in steps.T])
        size = own["size"].cast(pl.String).replace_strict(labels, range(len(labels))).to_numpy()
        units = np.zeros((stores.max() + 1, len(labels)))
        np.add.at(units, (own["store"].to_numpy(), size), (own["share"] * (own["weight"] + 1e-6)).to_numpy())
        weight = units.sum(axis=1, keepdims=True)
        below = np.divide(units @ up_to, weight, out=np.zeros((len(units), up_to.shape[1])), where=weight > 0)
        features.append((below - (units @ up_to).sum(axis=0) / weight.sum()) * (weight > 0) * np.sqrt(weight.sum()))
    return np.hstack(features)


def _mean(name: str, *keys: str) -> pl.Expr:
    return (pl.col(name) * pl.col("weight")).sum().over(*keys) / pl.sum("weight").over(*keys)


def _moved(table: pl.DataFrame, share: pl.Expr) -> float:
    weight, own = pl.col("weight"), pl.col("own")
    return float(table.select((weight * (share - own).abs()).sum() / 2 / (weight * own).sum()).item())
