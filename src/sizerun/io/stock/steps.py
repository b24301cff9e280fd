"""Steps from records to counts that involve several tables. Each takes the `frames` of some styles."""

from collections.abc import Callable, Sequence
from functools import reduce

import polars as pl

from sizerun.data.by_style import Frames
from sizerun.io.stock import serving
from sizerun.io.stock.balances import balances
from sizerun.io.stock.kinds import COUNTS, MOVEMENTS, RECEIPTS, SOLD, TODAY
from sizerun.io.stock.series import added_up, keys_of, net_sales
from sizerun.runtime.arrays import Ints

Step = Callable[[Frames], Frames]
BY_STORE = "sales by store"
"""The sales as they were before any were pooled."""


def as_figures(frames: Frames) -> Frames:
    """The `frames` as they were read, ready for the first step."""
    sized = {kind: rows.drop_nulls("size") for kind, rows in frames.items()}
    return {kind: net_sales(rows) if kind == SOLD else rows.cast({"stock": pl.Float32}) for kind, rows in sized.items()}


def counts_after(steps: Sequence[Step], frames: Frames) -> pl.DataFrame:
    """The counts that some `steps` make of the `frames` as they were read."""
    counts = reduce(lambda done, step: step(done), steps, as_figures(frames))[COUNTS]
    return counts.select(*keys_of(counts), pl.col("day").cast(pl.Int32), pl.col("stock").cast(pl.Float32))


def with_today(day: int, frames: Frames) -> Frames:
    """The `frames` with their undated count among the others, on a `day`."""
    counts = [frames[TODAY].with_columns(day=pl.lit(day, pl.Int32)), *([frames[COUNTS]] if COUNTS in frames else [])]
    others = {kind: rows for kind, rows in frames.items() if kind != TODAY}
    return others | {COUNTS: pl.concat(added_up(one, keys_of(*counts)) for one in counts)}


def pool(pools: list[serving.Pool], frames: Frames) -> Frames:
    """The `frames` with the sales and the stock of each of some `pools` under one name."""
    together = {kind: serving.pooled(rows, pools, selling=kind == SOLD) for kind, rows in frames.items()}
    return together | {BY_STORE: frames[SOLD]}


def at_common_keys(frames: Frames) -> Frames:
    """The `frames` with stores and colours added up where one of them does not tell those apart."""
    keys = keys_of(*frames.values())
    return {kind: rows if kind == BY_STORE else added_up(rows, keys) for kind, rows in frames.items()}


def at_keys_of_sales(frames: Frames) -> Frames:
    """The `frames` with their counts added up over what the sales do not tell apart."""
    return frames | {COUNTS: added_up(frames[COUNTS], keys_of(frames[COUNTS], frames[SOLD]))}


def add_up(with_sales: bool, edges: Ints, known_from: int, frames: Frames) -> Frames:
    """The `frames` with `balances` for their counts, by some `edges` and `known_from`.

    The sales are taken off, unless the movements come `with_sales`.
    """
    changes = [frames[kind].with_columns(recorded=True) for kind in (MOVEMENTS, RECEIPTS) if kind in frames]
    if not with_sales:
        changes.append(frames[SOLD].with_columns(stock=-pl.col("units"), recorded=False).drop("units"))
    return frames | {COUNTS: balances(pl.concat(changes), frames.get(COUNTS), edges, known_from)}


def less_the_others(pools: list[serving.Pool], edges: Ints, frames: Frames) -> Frames:
    """The `frames` after `serving.less_the_others`, for some `pools` and `edges`."""
    return frames | {COUNTS: serving.less_the_others(frames[COUNTS], frames[BY_STORE], pools, edges)}
