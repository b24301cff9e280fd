"""The shop's own columns as numbers: what it knows of a customer's body, and of a style."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from scipy.special import ndtri

from sizerun.advisor.history.keys import index_of, key, keys_of, paired, slots
from sizerun.runtime.arrays import Floats, Ints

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
        """(rows of a `frame`, measures), with NaN for what is missing, or so far out that it must be in another
        unit."""
        result = np.full((frame.height, len(self.names)), np.nan, np.float32)
        for at, (name, values, scores) in enumerate(zip(self.names, self.values, self.scores, strict=True)):
            if name not in frame.columns:
                continue
            if self.worded[at]:
                word = slots(np.array([0, *values], np.uint64), keys_of(frame[name]))
                result[:, at] = np.array([np.nan, *scores])[word]
            else:
                numbers = _numbers(frame[name])
                margin = (values[-1] - values[0]) / 2
                likely = (numbers >= max(values[0] - margin, values[0] / 2)) & (numbers <= values[-1] + margin)
                result[likely, at] = np.interp(numbers[likely], values, scores)
        return result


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
