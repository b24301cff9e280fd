"""The problems that the weight search is measured on. Each metric is in percent, and less is better.

The folder holds `weights/communities_crime.parquet` (UCI Communities and Crime, by Redmond),
`weights/wine_ratings.parquet` (X-Wines, by de Azambuja and others) and `orders/webshop_orders.parquet` (Humboldt
University's BADS course). Fashion-MNIST, by Xiao, Rasul and Vollgraf, is Debian's `dataset-fashion-mnist`.
"""

import gzip
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl
from lightgbm import LGBMClassifier
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.preprocessing import OneHotEncoder, scale

from sizerun.weights import (
    GroupGap,
    HingeRanker,
    MetricWeightedClassifier,
    MetricWeightedRanker,
    MetricWeightedRegressor,
    PrecisionAtK,
    WorstGroup,
    false_positive_rate,
)
from sizerun.weights.estimators.rows import LabelledRows

FASHION_MNIST = Path("/usr/share/datasets/fashion-mnist")


@dataclass(frozen=True)
class Problem:
    wrapper: type
    learner: object
    parts: list[LabelledRows]
    """Training, validation and test."""
    metric: Callable
    """Of a part and the predictions of uniform weights for it; it gives the metric on that part."""
    loss: Callable


def split(examples, sizes, seed):
    order = np.random.default_rng(seed).permutation(examples.query_numbers.max() + 1)[examples.query_numbers]
    part = np.searchsorted(np.cumsum(sizes), order, "right")
    return [examples.take(np.flatnonzero(part == one)) for one in range(3)]


def error(y, predicted, *_):
    return 100 * np.mean(y != predicted)


def absolute_error(y, predicted, *_):
    return 100 * np.mean(np.abs(y - predicted))


def quartile(values):
    return np.searchsorted(np.quantile(values, [0.25, 0.5, 0.75]), values)


@cache
def communities(folder):
    table = pl.read_parquet(folder / "weights/communities_crime.parquet")[:, 5:]
    x = table.select(name for name in table.columns[:-1] if not table[name].has_nulls()).to_numpy()
    return x, table["ViolentCrimesPerPop"].to_numpy(), quartile(table["racePctWhite"].to_numpy())


def crime(folder, seed):
    """The gap in false positives between quartiles of white population, plus 5 a point of error beyond one more."""
    x, rate, groups = communities(folder)

    def metric(part, uniform):
        most, gap = error(part.y, uniform) + 1, GroupGap(false_positive_rate)
        return lambda y, predicted, groups: 100 * gap(y, predicted, groups) + 5 * max(error(y, predicted) - most, 0)

    parts = split(LabelledRows(x, (rate > 0.28).astype(int), groups, None), [994, 500, 500], seed)
    return Problem(MetricWeightedClassifier, LogisticRegression(max_iter=500), parts, metric, error)


def crime_rate(folder, seed):
    """Regression: the absolute error in the worst quartile of the rate."""
    x, rate, _ = communities(folder)
    parts = split(LabelledRows(x, rate, quartile(rate), None), [994, 500, 500], seed)
    return Problem(
        MetricWeightedRegressor, Ridge(), parts, lambda *_: WorstGroup(absolute_error, False), absolute_error
    )


@cache
def garments():
    pixels, labels = (
        np.frombuffer(gzip.decompress((FASHION_MNIST / f"train-{name}-ubyte.gz").read_bytes()), np.uint8, offset=start)
        for name, start in (("images-idx3", 16), ("labels-idx1", 8))
    )
    x = PCA(40, whiten=True, random_state=0).fit_transform(pixels.reshape(-1, 784).astype(np.float32))
    return LabelledRows(x, labels.astype(int), labels.astype(int), None)


def fashion(folder, seed):
    """The error in the worst class."""
    parts, learner = split(garments(), [7_000, 3_000, 10_000], seed), LogisticRegression(max_iter=300, tol=1e-3)
    return Problem(MetricWeightedClassifier, learner, parts, lambda *_: WorstGroup(error, False, by="class"), error)


@cache
def ratings(folder):
    """A query is one user's wines of one country, if there are six or more. A rating above their mean is relevant."""
    table = pl.read_parquet(folder / "weights/wine_ratings.parquet").filter(pl.len().over("user", "country") >= 6)
    table = table.filter(pl.n_unique("user").over("country") >= 150).sort("user", "country", maintain_order=True)
    age = (pl.col("date").dt.year() - pl.col("vintage")).clip(0, 40)
    numbers = table.select("abv", age.log1p(), popularity=pl.len().over("wine").log()).to_numpy()
    days = table["date"].dt.epoch("d").to_numpy()
    x = np.hstack([scale(numbers), OneHotEncoder(sparse_output=False).fit_transform(table["type", "body", "acidity"])])
    y = table.select(pl.col("rating") > pl.mean("rating").over("user", "country")).to_series().to_numpy()
    labels = (
        table.select(pl.struct(*keys).rank("dense")).to_series().to_numpy()
        for keys in (["country"], ["user", "country"])
    )
    return LabelledRows(x, y.astype(float), *labels, dates=days)


def wine(folder, seed):
    """Ranking: the misses in the top three, averaged over seven countries."""

    def misses(y, scores, groups=None, queries=None):
        return 100 - 100 * PrecisionAtK(3)(y, scores, None, queries)

    def by_country(y, scores, groups, queries):
        return np.mean(
            [misses(y[rows], scores[rows], None, queries[rows]) for rows in groups == np.unique(groups)[:, None]]
        )

    count = ratings(folder).query_numbers.max() + 1
    parts = split(ratings(folder), [0.4 * count, 0.3 * count, count], seed)
    return Problem(MetricWeightedRanker, HingeRanker(), parts, lambda *_: by_country, misses)


@cache
def order_lines(folder):
    """What is known of a line when it is ordered, in the categories with 2,000 lines or more."""
    lines = pl.read_parquet(folder / "orders/webshop_orders.parquet").filter(pl.col("outcome") != "cancelled")
    lines = lines.filter(pl.len().over("category") >= 2_000).with_columns(back=pl.col("outcome") == "returned")
    lines = lines.sort("date", maintain_order=True)

    def before(key):
        """The lines of earlier days that share a key, and their rate of returns."""
        count, back = (
            (one.cum_sum().over(key) - one.cum_sum().over(key, "date")).cast(float)
            for one in (pl.col("back").is_not_null(), pl.col("back"))
        )
        return count.alias(f"{key} lines"), ((back + 1) / (count + 2)).alias(f"{key} rate")

    x = lines.select(
        "price",
        pl.col("category").rank("dense"),
        *before("customer"),
        *before("article"),
        *before("brand"),
        basket=pl.len().over("customer", "date"),
        alike=pl.len().over("customer", "date", "article"),
    )
    labels = (lines[name].rank("dense").to_numpy().astype(int) - 1 for name in ("back", "category", "customer", "date"))
    y, groups, customers, days = labels
    return LabelledRows(x.to_numpy(), y, groups, None, customers, days)


def returns(folder, seed):
    """Whether a line comes back: the worst category's balanced error, in a later period."""

    def balanced_error(y, predicted):
        return (error(y[y == 0], predicted[y == 0]) + error(y[y == 1], predicted[y == 1])) / 2

    lines = order_lines(folder)
    period = np.searchsorted(np.quantile(lines.dates, [0.55, 0.72]), lines.dates)
    earlier = np.random.default_rng(seed).permutation(np.flatnonzero(period == 0))[:20_000]
    parts = [lines.take(rows) for rows in (earlier, np.flatnonzero(period == 1), np.flatnonzero(period == 2))]
    learner = LGBMClassifier(n_estimators=40, num_leaves=12, n_jobs=1, verbose=-1)
    return Problem(MetricWeightedClassifier, learner, parts, lambda *_: WorstGroup(balanced_error, False), error)


PROBLEMS = {one.__name__: one for one in (crime, fashion, crime_rate, wine, returns)}
