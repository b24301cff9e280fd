"""Closing counts from receipts or movements, less the sales, and anchored on any count."""

import numpy as np
import polars as pl

from sizerun.io.stock.series import added_up, in_periods, keys_of, on_days, shelf_of, total_so_far
from sizerun.runtime.arrays import Ints

_LONGEST_UNSOLD = 31  # days: stock that came longer before the sales begin may have sold unseen


def hold_the_sales(movements: pl.DataFrame, sales: pl.DataFrame, weeks: Ints) -> bool:
    """Whether some `movements` include the net `sales`, in the `weeks` that start on some days.

    They do if they fall where most of the sales are. Where deliveries of the same day hide many of the falls, they do
    if nearly all that are left lie on sales.
    """
    shelf = shelf_of(keys_of(movements, sales))
    falls = movements.filter(pl.col("stock") < 0).with_columns(-pl.col("stock")).join(sales, shelf, "semi")
    span = pl.col("day").is_between(*in_periods(movements, weeks).select(a=pl.min("day"), b=pl.max("day")).row(0))
    sold = in_periods(sales, weeks).filter(span).join(movements, shelf, "semi")
    common = _in_common(falls, sold.rename({"units": "stock"}), weeks)
    units = float(sold["units"].clip(0).sum())
    return common > 0.5 * units or common > max(0.8 * float(falls["stock"].sum()), 0.15 * units)


def hold_the_receipts(movements: pl.DataFrame, receipts: pl.DataFrame, weeks: Ints) -> bool:
    """Whether some `movements` rise where most `receipts` are, in the `weeks` that start on some days."""
    return _in_common(movements.filter(pl.col("stock") > 0), receipts, weeks) > 0.5 * float(receipts["stock"].sum())


def _in_common(one: pl.DataFrame, other: pl.DataFrame, weeks: Ints) -> float:
    keys = keys_of(one, other)
    both = added_up(in_periods(one, weeks), keys).join(added_up(in_periods(other, weeks), keys), [*keys, "day"])
    return float(both.select(pl.min_horizontal("stock", "stock_right").clip(0).sum()).item())


def balances(changes: pl.DataFrame, counts: pl.DataFrame | None, edges: Ints, known_from: int) -> pl.DataFrame:
    """The closing `stock` of each period, dated on its first day.

    Args:
        changes: All that came and went, in `stock`, and whether each row is `recorded` or is one of the sales.
        counts: Any closing counts. The next one anchors each balance, or else the last.
        edges: Period t holds the days from `edges[t]` up to `edges[t + 1]`.
        known_from: The first day from which the changes are complete.
    """
    keys, starts = keys_of(changes), edges[:-1]
    shelf = shelf_of(keys)
    offsets = _offsets(changes, counts if counts is not None else changes.clear(), keys)
    changes = in_periods(changes.filter(pl.col("day") < edges[-1]).with_columns(on=pl.col("day")), starts)
    known = pl.concat([_from_empty(changes, keys, known_from), offsets.select(shelf)]).unique()
    earlier_stock = offsets.filter(pl.col("offset").fill_null(0) > 0).with_columns(day=pl.lit(starts[0], pl.Int32))
    firsts = pl.concat(one.select(*keys, "day") for one in (changes, earlier_stock, in_periods(offsets, starts)))
    firsts = firsts.join(known, shelf, "semi").group_by(keys).agg(pl.min("day"))
    cells = total_so_far(on_days(firsts.with_columns(pl.min("day").over(shelf)), starts), changes, "stock", "stock")
    if offsets.is_empty():
        return cells.cast({"stock": pl.Float32})
    by_period = in_periods(offsets.sort("day"), starts).unique([*keys, "day"], keep="last")
    cells = cells.join(by_period, [*keys, "day"], "left", maintain_order="left")
    offset = pl.col("offset").backward_fill().forward_fill().over(keys)
    anchored = offset.is_not_null().any().over(shelf)
    stock = pl.when(anchored).then((pl.col("stock") + offset).clip(0)).otherwise("stock")
    return cells.select(*keys, "day", stock=stock.cast(pl.Float32))


def _offsets(changes: pl.DataFrame, counts: pl.DataFrame, keys: list[str]) -> pl.DataFrame:
    """By how much each count exceeds the sum of the changes. A size that a shelf's count lacks has none."""
    shelf = shelf_of(keys)
    counts = counts.select(*keys, "day", "stock")
    sizes = pl.concat([changes.select(keys), counts.select(keys)]).unique()
    lacking = counts.select(*shelf, "day").unique().join(sizes, shelf).join(counts, [*keys, "day"], "anti")
    whole = pl.concat([counts, lacking.with_columns(stock=pl.lit(0, pl.Float32))], how="diagonal")
    totals = total_so_far(whole.drop_nulls("stock"), changes, "stock", "changed")
    return totals.select(*keys, "day", offset=pl.col("stock") - pl.col("changed"))


def _from_empty(changes: pl.DataFrame, keys: list[str], known_from: int) -> pl.DataFrame:
    """The shelves that started with nothing: no size went before it came, and none came long before the sales.

    One size with earlier stock is a sign that the others had some too.
    """
    never = np.iinfo(np.int32).max
    sizes = changes.group_by(keys).agg(
        came=pl.col("day").filter("recorded", pl.col("stock") > 0).min().fill_null(never),
        went=pl.col("day").filter(pl.col("stock") < 0).min().fill_null(never),
        old=pl.min("on") < known_from - _LONGEST_UNSOLD,
        recorded=pl.any("recorded"),
    )
    unknown = (pl.col("went") < pl.col("came")) | pl.col("old")
    shelves = sizes.group_by(shelf_of(keys)).agg(known=pl.col("recorded").any() & ~unknown.any())
    return shelves.filter("known").drop("known")
