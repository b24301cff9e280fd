"""Arithmetic on figures that run through time, for each size of each shelf."""

from collections.abc import Sequence

import numpy as np
import polars as pl
import polars.selectors as cs

from sizerun.data.labels import is_label
from sizerun.runtime.arrays import Ints

SAMPLE = 100_000
"""The rows, of whole styles, from which it is judged how a table of stock is written."""


def keys_of(*frames: pl.DataFrame) -> list[str]:
    """The label columns that all of some `frames` have."""
    return [name for name, dtype in frames[0].schema.items() if is_label(dtype) and all(name in one for one in frames)]


def product_and_place(*frames: pl.DataFrame) -> list[str]:
    """The `keys_of` some `frames`, without the levels."""
    return [name for name in keys_of(*frames) if name in ("store", "style", "colour", "size")]


def shelf_of(keys: Sequence[str]) -> list[str]:
    """Some `keys` without the size."""
    return [name for name in keys if name != "size"]


def dated(frame: pl.DataFrame) -> pl.DataFrame:
    """A `frame` with a `day`, which is 0 if it had none."""
    return frame if "day" in frame else frame.with_columns(day=pl.lit(0, pl.Int32))


def net_sales(sales: pl.DataFrame) -> pl.DataFrame:
    """The labels and the `day` of some `sales`, and the `units` that they took from the stock."""
    returned = pl.col("returned") if "returned" in sales else 0
    return dated(sales).select(*keys_of(sales), "day", units=pl.col("units").cast(pl.Float32) - returned)


def added_up(frame: pl.DataFrame, keys: Sequence[str]) -> pl.DataFrame:
    """The figures of a `frame` summed by some `keys` and the day. A sum with an unknown part is unknown."""
    figures = cs.by_name("units", "stock", require_all=False)
    totals = frame.group_by(*keys, "day").agg(figures.cast(pl.Float32).fill_null(np.nan).sum())
    return totals.with_columns(figures.fill_nan(None))


def latest(at: pl.DataFrame, figures: pl.DataFrame, keys: Sequence[str]) -> pl.DataFrame:
    """The rows `at` some days, each with the last of some `figures` up to its day that has the same `keys`."""
    return at.sort("day").join_asof(figures.sort("day"), on="day", by=keys, check_sortedness=False)


def total_so_far(at: pl.DataFrame, changes: pl.DataFrame, figure: str, name: str) -> pl.DataFrame:
    """The rows `at` some days, with the sum of a `figure` of their `changes` up to that day, under a `name`."""
    keys = keys_of(at, changes)
    days = changes.group_by(*keys, "day").agg(pl.col(figure).cast(pl.Float64).sum()).sort("day")
    totals = days.select(*keys, "day", pl.col(figure).cum_sum().over(keys).alias(name))
    return latest(at, totals, keys).with_columns(pl.col(name).fill_null(0))


def on_days(rows: pl.DataFrame, days: Ints) -> pl.DataFrame:
    """Each of some `rows` on every one of the sorted `days`, from its own `day` on."""
    first = np.searchsorted(days, rows["day"].to_numpy())
    spread = rows.with_columns(day=pl.int_ranges(pl.Series(first), len(days))).filter(first < len(days)).explode("day")
    return spread.with_columns(day=pl.Series(days, dtype=pl.Int32).gather(spread["day"]))


def in_periods(frame: pl.DataFrame, starts: Ints) -> pl.DataFrame:
    """A `frame` with each day moved back to the nearest of the sorted `starts`. Days before all go to the first."""
    period = np.maximum(np.searchsorted(starts, frame["day"].to_numpy(), "right") - 1, 0)
    return frame.with_columns(day=pl.Series(starts[period], dtype=pl.Int32))
