"""The shop's own columns as numbers: what it knows of a customer's body, and of a style."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl
from scipy.special import ndtri

from sizerun.advisor.history.keys import index_of, key, keys_of, paired, slots
from sizerun.io.cells.bodies import heading_of, read_bodies
from sizerun.runtime.arrays import Flags, Floats, Ints
from sizerun.sizes.bodies import AGE, MEASURES, WEIGHT

_LEVELS = np.linspace(0.002, 0.998, 100)
_FEWEST_LINES = 30
_BANDS = np.linspace(0, 1, 7)[1:-1]


@dataclass(frozen=True)
class Measures:
    """Turns each body column, and the market, into normal scores. A word scores by the sizes that go with it."""

    names: list[str]
    values: list[list[float]]
    """For each column, rising numbers or the keys of its words."""
    scores: list[list[float]]
    worded: list[bool]

    def of(self, frame: pl.DataFrame) -> Floats:
        """(rows of a `frame`, measures), with NaN for what is missing, or so far out that it must be in another unit.

        A query's `measurements` stand in for a column that it has under another header, or in another unit.
        """
        result = np.full((frame.height, len(self.names)), np.nan, np.float32)
        for at, name in enumerate(self.names):
            if name in frame.columns and self.worded[at]:
                word = slots(np.array([0, *self.values[at]], np.uint64), keys_of(frame[name]))
                result[:, at] = np.array([np.nan, *self.scores[at]])[word]
            elif name in frame.columns:
                result[:, at] = self._scored(at, _numbers(frame[name]))
        if "measurements" in frame.columns:
            bodies = frame["measurements"].to_numpy()
            for at, (measure, factor) in self.in_metric.items():
                result[:, at] = np.where(
                    np.isnan(result[:, at]), self._scored(at, bodies[:, measure] / factor), result[:, at]
                )
        return result

    def bodies(self, scores: Floats) -> Floats:
        """(rows, MEASURES): the measurements that some `scores` from `of` stand for."""
        bodies = np.full((len(scores), len(MEASURES)), np.nan)
        for at, (measure, factor) in self.in_metric.items():
            bodies[:, measure] = factor * np.interp(scores[:, at], self.scores[at], self.values[at])
        return bodies

    @cached_property
    def in_metric(self) -> dict[int, tuple[int, float]]:
        """For each column that is one of the `MEASURES`: which, and the factor that makes it metric."""
        numeric = [at for at, name in enumerate(self.names) if not self.worded[at] and heading_of(name)]
        typical = [pl.Series(self.names[at], [np.interp(0, self.scores[at], self.values[at])]) for at in numeric]
        (body,) = read_bodies(typical, 1)
        measures = ((heading_of(one.name) or (0,))[0] for one in typical)
        found = zip(numeric, measures, typical, strict=True)
        return {at: (measure, body[measure] / one.item()) for at, measure, one in found if body[measure] > 0}

    @cached_property
    def learned(self) -> Flags:
        """Which of the `MEASURES` it has a column for. Beside a weight, an age adds too little to count."""
        learned = np.isin(np.arange(len(MEASURES)), [measure for measure, _ in self.in_metric.values()])
        learned[AGE] |= learned[WEIGHT]
        return learned

    def _scored(self, at: int, numbers: Floats) -> Floats:
        values = self.values[at]
        margin = (values[-1] - values[0]) / 2
        likely = (numbers >= max(values[0] - margin, values[0] / 2)) & (numbers <= values[-1] + margin)
        return np.where(likely, np.interp(numbers, values, self.scores[at]), np.nan)


def fit_measures(lines: pl.DataFrame, places: Floats) -> Measures:
    """Score the market and the body columns of some kept `lines`, whose sizes have these `places`."""
    measures = Measures([], [], [], [])
    for column in lines.select("market", "^body:.*$"):
        worded = not column.dtype.is_numeric()
        if worded:
            keys = keys_of(column)
            values, word, count = np.unique(keys[keys > 0], return_inverse=True, return_counts=True)
            scores = np.bincount(word, places[keys > 0]) / (count + _FEWEST_LINES)
        else:
            numbers = np.sort(column.drop_nulls().to_numpy())
            quantiles = numbers[(_LEVELS * len(numbers)).astype(int)] if len(numbers) else numbers
            values, word = np.unique(quantiles, return_inverse=True)
            scores = ndtri(np.bincount(word, _LEVELS[: len(word)]) / np.bincount(word))
        if len(values) > 1 and column.count() >= _FEWEST_LINES and scores[word].std() > 0:
            measures.names.append(column.name)
            measures.values.append(values.tolist())
            measures.scores.append(((scores - scores[word].mean()) / scores[word].std()).tolist())
            measures.worded.append(worded)
    return measures


@dataclass(frozen=True)
class Tags:
    """Numbers the values of the brand, the category and each attribute. A number, such as a price, goes by bands."""

    bands: dict[str, list[float] | None]
    index: Ints
    shift: Floats
    """How much larger a size each tag calls for."""

    def of(self, styles: pl.DataFrame) -> Ints:
        """(rows of `styles`, columns): the number of each tag, with 0 for a value that is missing, new or rare."""
        return slots(self.index, self.keys(styles)).astype(np.int32)

    def keys(self, styles: pl.DataFrame) -> Ints:
        """(rows of `styles`, columns): a key for each value, or for the band of each number; 0 where there is none."""
        keys = np.zeros((styles.height, len(self.bands)), np.uint64)
        for at, (name, edges) in enumerate(self.bands.items()):
            if name not in styles.columns:
                continue
            if edges is None:
                values = keys_of(styles[name])
            else:
                numbers = _numbers(styles[name])
                values = np.where(np.isnan(numbers), 0, np.digitize(numbers, edges) + 1).astype(np.uint64)
            keys[:, at] = paired(values, key(name))
        return keys


def fit_tags(styles: pl.DataFrame, purchases: Ints) -> Tags:
    """Number the values that several `styles` share, if those have enough `purchases`. Every column is a tag's."""
    bands = {
        column.name: np.quantile(column.drop_nulls(), _BANDS).tolist() if column.dtype.is_numeric() else None
        for column in styles
        if column.count()
    }
    tags = Tags(bands, index_of(), np.zeros(1))
    values, tag, count = np.unique(tags.keys(styles), return_inverse=True, return_counts=True)
    lines = np.bincount(tag.ravel(), np.repeat(purchases, len(bands)))
    index = index_of(values[(count > 1) & (lines >= _FEWEST_LINES)])
    return replace(tags, index=index, shift=np.zeros(len(index)))


def _numbers(column: pl.Series) -> Floats:
    return (column if column.dtype.is_numeric() else column.cast(pl.String)).cast(pl.Float32, strict=False).to_numpy()
