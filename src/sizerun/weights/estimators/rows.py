"""Training or validation rows, as an estimator's `fit` gets them."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl
from scipy import sparse
from sklearn.utils import _safe_indexing, check_array, column_or_1d, indexable
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import _check_sample_weight

from sizerun.data.calendar import first_of_latest
from sizerun.errors import InputError
from sizerun.messages import listed
from sizerun.runtime.arrays import Flags, Floats, Ints
from sizerun.weights.estimators.embedding import columns_of
from sizerun.weights.grouping import deal, numbered


@dataclass(frozen=True)
class LabelledRows:
    """Features and labels. The rest have an element for each row, or are None."""

    x: Any
    y: Any
    groups: Any = None
    queries: Any = None
    units: Any = None
    dates: Any = None
    sample_weight: Any = None
    held_out: Any = None

    def checked(self, ending: str, *, classes: bool) -> "LabelledRows":
        """As arrays of one length, with labels that are `classes` or numbers. Their keywords have an `ending`."""
        if self.x is None or self.y is None:
            raise InputError(f"This requires y to be passed, but the target y is None. Give X{ending} and y{ending}")
        y = column_or_1d(self.y, warn=True)
        y = check_array(y, ensure_2d=False, dtype=None if classes else float, input_name="y")
        if classes:
            check_classification_targets(y)
        names = ("groups", "queries", "units", "dates", "held_out")
        given = {name: self._column(name, ending, len(y)) for name in names if getattr(self, name) is not None}
        if "dates" in given:
            given["dates"] = _times(given["dates"])
        if self.sample_weight is not None:
            given["sample_weight"] = _check_sample_weight(self.sample_weight, y, ensure_non_negative=True)
        return replace(self, x=indexable(self.x, y)[0], y=y, **given)

    def take(self, rows: Ints) -> "LabelledRows":
        """Only some `rows`."""
        return LabelledRows(*(None if part is None else _safe_indexing(part, rows) for part in vars(self).values()))

    def order(self) -> Ints:
        """An order that goes by what the rows hold, and so is the same however they came."""
        x, *labels = vars(self).values()
        if sparse.issparse(x):
            x = x @ np.random.default_rng(0).random((x.shape[1], 1))
        columns = [*(column for _, column in columns_of(x)), *(one for one in labels if one is not None)]
        columns = [list(map(str, one)) if one.dtype == object else one for one in columns]
        return np.asarray(np.argsort(pl.DataFrame(columns, orient="col").hash_rows().to_numpy()))

    def weighted(self, weights: Floats) -> Floats:
        """Some `weights` times the rows' own, whose total they keep."""
        if self.sample_weight is None:
            return weights
        return np.asarray(weights * self.sample_weight / np.average(weights, weights=self.sample_weight))

    @property
    def query_numbers(self) -> Ints:
        """A number for each row, which the rows of one query share."""
        return np.arange(len(self.y)) if self.queries is None else numbered(self.queries)

    @property
    def unit_numbers(self) -> Ints:
        """A number for each row, which rows share if they must not be parted. Blank units, like guests, share none."""
        if self.units is None:
            return self.query_numbers
        return numbered(np.where(_are_blank(self.units), len(self.y) + self.query_numbers, numbered(self.units)))

    def validating(self, random: np.random.Generator, *, classes: bool) -> Flags:
        """The rows that are marked as held out; or else the latest third, or else a third at `random`.

        If the labels are `classes`, each keeps a row to train on.
        """
        if self.held_out is not None:
            if self.held_out.dtype != bool or self.held_out.all() or not self.held_out.any():
                raise InputError("held_out must be True or False for each row of X, with some of each")
            return np.asarray(self.held_out)
        marked = deal(self.unit_numbers, 3, random) == 2 if self.dates is None else self._latest()
        return marked & np.isin(self.y, self.y[~marked]) if classes else marked

    def _latest(self) -> Flags:
        """The latest third, with whole days and whole queries."""
        days = numbered(self.dates)
        last = np.zeros(len(days), int)
        np.maximum.at(last, self.query_numbers, days)
        later = last[self.query_numbers] >= first_of_latest(last[self.query_numbers], len(days) // 3)
        if not later.any():
            raise InputError("The dates need an earlier and a later part, and all the rows share one date")
        return np.asarray(later)

    def _column(self, name: str, ending: str, count: int) -> Any:
        """One of the fields, which may name a column of `x`."""
        given = getattr(self, name)
        if isinstance(given, str):
            columns = [str(one) for one in getattr(self.x, "columns", ())]
            if given not in columns:
                raise InputError(
                    f'{name}="{given}" is not a column of X{ending}. It has {listed(columns) or "no names"}'
                )
            given = self.x[given]
        given = np.asarray(given)
        if given.size != count:
            raise InputError(f"{name}{ending} has {given.size:,} elements, and y{ending} has {count:,}")
        return given.ravel()


def _are_blank(labels: Any) -> Flags:
    """Those of some `labels` that are missing, in any library's way."""
    if labels.dtype.kind in "OU":
        return np.isin(labels.astype(str), ["", "None", "nan", "NaT", "<NA>"])
    return np.asarray(labels != labels)


def _times(dates: Any) -> Any:
    """Some `dates` as numbers, in any unit."""
    if _are_blank(dates).any():
        raise InputError("dates has a blank, and every row needs one")
    try:
        times = dates if dates.dtype.kind in "iuf" else dates.astype("datetime64[s]") - np.datetime64(0, "s")
    except (TypeError, ValueError) as error:
        raise InputError(f"dates must be dates, numbers, or text such as 2026-03-31: {error}") from error
    return times.astype(float)
