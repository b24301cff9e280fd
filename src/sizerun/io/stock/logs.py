"""Counts that have a row only when the balance changes, or several rows in a day."""

from typing import NamedTuple

import polars as pl

from sizerun.io.stock.series import added_up, keys_of, latest, on_days, shelf_of, total_so_far
from sizerun.runtime.arrays import Ints

_MOST_REPEATS = 0.05  # of a log's figures, that are the same as the one before
_FEWEST_GAPS = 3


class Log(NamedTuple):
    """How a log of balances is written."""

    newest_first: bool
    opens: bool
    """Whether it starts with the balance of every size, and not with each one's first change."""


def find_log(counts: pl.DataFrame, sales: pl.DataFrame | None) -> Log | None:
    """How some `counts` are written, if a missing row is no change. None if it is no stock.

    A log hardly ever repeats a figure, and skips days while there is stock. A table that leaves its zeros out may do
    both, so a log must also list zeros, or else fall across its gaps, or agree there with any net `sales`.
    """
    keys = keys_of(counts)
    nth = pl.col("day").rank("dense")
    days = added_up(counts, keys).with_columns(nth=nth.over("store") if "store" in counts else nth).sort("day")
    days = days.with_columns(sold=0.0) if sales is None else total_so_far(days, sales, "units", "sold")
    steps = days.select(
        before=pl.col("stock").shift().over(keys),
        fall=-pl.col("stock").diff().over(keys),
        sold=pl.col("sold").diff().over(keys),
        skips=pl.col("nth").diff().over(keys) > 1,
    ).drop_nulls()
    gaps = steps.filter("skips", pl.col("before") > 0)
    if gaps.height < _FEWEST_GAPS or (steps["fall"] == 0).sum() > _MOST_REPEATS * steps.height:
        return None
    falling, agreeing = (gaps["fall"] > 0).sum(), (gaps["fall"] == gaps["sold"]).sum()
    if not (counts["stock"] == 0).any() and falling < 0.75 * gaps.height and agreeing < 0.4 * gaps.height:
        return None
    firsts = _first_rows(days, keys)
    opens = 2 * (firsts["day"] == firsts["opened"]).sum() > 1.5 * firsts.height
    return Log(_is_newest_first(counts, keys), bool(opens))


def _first_rows(days: pl.DataFrame, keys: list[str]) -> pl.DataFrame:
    """Each size's first figure, and the day on which its shelf `opened`."""
    firsts = days.sort("day").unique(keys, keep="first")
    return firsts.with_columns(opened=pl.min("day").over(shelf_of(keys)))


def _is_newest_first(counts: pl.DataFrame, keys: list[str]) -> bool:
    if "row" not in counts:
        return False
    direction = counts.sort("row").select(pl.col("day").diff().over(keys).sign().sum())
    return bool(direction.item() < 0)


def carried_forward(counts: pl.DataFrame, log: Log, days: Ints) -> pl.DataFrame:
    """The `counts` of a `log` with a row on each of some `days`, from each size's first on."""
    keys = keys_of(counts)
    if "row" in counts:
        order = pl.col("row").cast(pl.Int64) * (-1 if log.newest_first else 1)
        counts = counts.sort(*["second"] * ("second" in counts), order).unique([*keys, "day"], keep="last")
    counts = added_up(counts, keys)
    if not log.opens:  # a size's first change is then a sale, so it was there before
        late = _first_rows(counts, keys).filter(pl.col("day") > pl.col("opened"))
        counts = pl.concat([counts, late.select(*keys, day="opened", stock=pl.col("stock") + 1)])
    return latest(on_days(counts.group_by(keys).agg(pl.min("day")), days), counts, keys)


def has_recounts(counts: pl.DataFrame) -> bool:
    """Whether some `counts` have a size at two times of one day."""
    cell = [*keys_of(counts), "day"]
    return "second" in counts and not counts.is_empty() and counts.n_unique([*cell, "second"]) > counts.n_unique(cell)


def once_a_day(counts: pl.DataFrame, *, closing: bool) -> pl.DataFrame:
    """Of the `counts` of a size in one day, the last if they are `closing` figures, and otherwise the first."""
    second = pl.col("second")
    return counts.filter(second == (second.max() if closing else second.min()).over(*keys_of(counts), "day"))
