"""A single count: when it was taken, and what it says of the shelves and sizes that it lacks."""

import polars as pl

from sizerun.io.stock.series import added_up, keys_of, shelf_of, total_so_far


def counts_each_size_once(counts: pl.DataFrame) -> bool:
    """Whether the dates of some `counts` only say when each size was last counted."""
    keys = keys_of(counts)
    return not counts.is_empty() and counts.n_unique([*keys, "day"]) == counts.n_unique(keys)


def repeated_count(sales: pl.DataFrame, size_runs: pl.DataFrame | None) -> pl.DataFrame:
    """The count that a column of some `sales` repeats.

    A size without a row on a shelf is unknown there, whether the style's other shelves or the `size_runs` have it.
    """
    keys = keys_of(sales)
    figures = sales.group_by(keys).agg(pl.max("stock").cast(pl.Float32))
    runs = pl.concat(one.select("style", "size") for one in (figures, size_runs) if one is not None).unique()
    return figures.select(shelf_of(keys)).unique().join(runs, "style").join(figures, keys, "left")


def brought_forward(counts: pl.DataFrame, sales: pl.DataFrame, day: int) -> pl.DataFrame:
    """The last `counts` of each size as of one `day`, less the net `sales` since.

    A size that has since sold more than it had was restocked, and is unknown.
    """
    keys = keys_of(counts)
    last = total_so_far(counts.filter(pl.col("day") == pl.max("day").over(keys)), sales, "units", "before")
    now = total_so_far(last.with_columns(day=pl.lit(day, pl.Int32)), sales, "units", "after")
    since = pl.col("after") - pl.col("before")
    left = pl.col("stock") - since
    return now.select(*keys, "day", stock=pl.when((left >= 0) | (since == 0)).then(left).cast(pl.Float32))


def with_empty_shelves(counts: pl.DataFrame, sales: pl.DataFrame, stores: pl.Series | None, day: int) -> pl.DataFrame:
    """A count that lists no zeros, with those that it left out.

    Args:
        counts: The count.
        sales: The shelves that have sold by then, and that it lacks, have none left.
        stores: Those that were counted, if it has stores.
        day: When it was taken.
    """
    keys = keys_of(counts, sales)
    lacking = sales.filter(pl.col("day") <= day).select(keys).unique().join(counts, shelf_of(keys), "anti")
    if stores is not None and "store" in keys:
        lacking = lacking.filter(pl.col("store").is_in(stores.implode()))
    zeros = lacking.with_columns(day=pl.lit(day, pl.Int32), stock=pl.lit(0, pl.Float32))
    return pl.concat([added_up(counts, keys), zeros])


def for_each_store(counts: pl.DataFrame, sales: pl.DataFrame) -> pl.DataFrame:
    """What the `counts` of a whole chain say of each store in some `sales`: only that a size at zero is out there."""
    shelf = shelf_of(keys_of(counts, sales))
    is_out = pl.col("stock") <= 0
    telling = counts.filter(is_out.any().over(shelf)).with_columns(stock=pl.when(is_out).then("stock"))
    return telling.join(sales.select("store", *shelf).unique(), shelf)
