"""Sales from the falls in stock, for a shop that gives only counts."""

from dataclasses import replace
from functools import partial

import polars as pl
import polars.selectors as cs

from sizerun.data.by_style import Frames, each_partition, rewritten, sample_of
from sizerun.data.calendar import period_edges
from sizerun.data.history import BLANK
from sizerun.data.rows import ROWS, Rows, unify_labels
from sizerun.data.sizes import unify_sizes
from sizerun.errors import InputError
from sizerun.io.sales.ledger import Ledger
from sizerun.io.stock.kinds import COUNTS, RECEIPTS
from sizerun.io.stock.logs import Log, carried_forward, find_log, once_a_day
from sizerun.io.stock.series import SAMPLE, added_up, keys_of, shelf_of, total_so_far
from sizerun.messages import column
from sizerun.notes import Note
from sizerun.runtime.arrays import Ints
from sizerun.runtime.scratch import Scratch


def sales_from_falls(counts: Ledger, receipts: Ledger | None, scratch: Scratch | None) -> Ledger:
    """Sales with their closing stock, from dated `counts` and any `receipts`, in a `scratch` folder if there is one."""
    days = counts.rows.days()["day"].to_numpy()
    if len(days) < 2:
        problem = f"{counts.name}: no column is the units, and one count shows no sales. Name the units with "
        raise InputError(problem, column("units"), ", or give counts of several dates")
    tables: dict[str, Rows] = {COUNTS: counts.rows} | ({RECEIPTS: receipts.rows} if receipts else {})
    if receipts and (receipts.calendar != counts.calendar or ("store" in counts.rows) > ("store" in receipts.rows)):
        problem = f"{receipts.name} must have the dates and stores that {counts.name} has. See "
        raise InputError(problem, column("date"), " and ", column("store"))
    for name in (name for name in counts.rows.label_names if name != "size"):
        tables = unify_labels(tables, name, blank=BLANK)
    tables = unify_sizes(tables, ())[0]
    log = find_log(counts.rows.of_styles(sample_of(counts.styles, SAMPLE)), None)
    opening = counts.stock_role == "opening_stock"
    zeros_left_out = not log and not counts.signs.zero
    taken = pl.concat(each_partition(_counts_taken, tables, scratch)).unique() if zeros_left_out else None
    step = partial(_sales, log, period_edges(days)[:-1], opening, taken)
    sold = replace(counts, rows=rewritten(step, tables, scratch))
    if not sold.styles[ROWS].sum():
        raise InputError(f"{counts.name}: no size is counted twice, and no column is the units. See ", column("units"))
    received = receipts or "receipts" in counts.rows
    how = "plus the receipts" if received else "and are unknown where it rose"
    note = Note(
        f"{counts.name} has no units, so sales are the falls in stock, {how}. Transfers and losses count as sales. "
        "If a column has the sales, name it with ",
        column("units"),
        ".",
        warning=True,
    )
    roles = counts.roles | {"closing_stock": counts.roles[counts.stock_role or "stock"]}
    return replace(sold, roles=roles, notes=[*counts.notes, note])


def _counts_taken(frames: Frames) -> pl.DataFrame:
    """The days on which each store was counted."""
    return frames[COUNTS].select(cs.by_name("store", "day", require_all=False)).unique()


def _sales(log: Log | None, days: Ints, opening: bool, taken: pl.DataFrame | None, frames: Frames) -> pl.DataFrame:
    """A row for each size between two counts, dated on the day after the first."""
    counts = frames[COUNTS].drop_nulls("size")
    keys, receipts = keys_of(counts), frames.get(RECEIPTS)
    if receipts is None and "receipts" in counts:
        receipts = counts.select(*keys, "day", stock="receipts")
    if log:
        counts = carried_forward(counts, log, days)
    elif "second" in counts:
        counts = once_a_day(counts, closing=not opening)
    counts = added_up(counts, keys)
    if taken is not None:
        counts = _with_zeros(counts, taken)
    counts = counts.with_columns(pl.col("day") - int(opening), pl.col("stock").clip(0)).sort("day")
    counts = counts.with_columns(came=0) if receipts is None else total_so_far(counts, receipts, "stock", "came")
    fall = (pl.col("came").diff() - pl.col("stock").diff()).over(keys).cast(pl.Float32)
    steps = counts.select(*keys, "stock", day=pl.col("day").shift().over(keys) + 1, units=fall).drop_nulls("day")
    unknown = pl.col("units").is_null() | (pl.col("units") < 0)
    return steps.with_columns(censored=unknown, units=pl.col("units").clip(0).fill_null(0))


def _with_zeros(counts: pl.DataFrame, taken: pl.DataFrame) -> pl.DataFrame:
    """A size that a count lacks has none, from its shelf's first count on."""
    keys = keys_of(counts)
    firsts = counts.group_by(keys).agg(first=pl.min("day")).with_columns(pl.min("first").over(shelf_of(keys)))
    cells = firsts.join(taken, "store") if "store" in keys else firsts.join(taken, how="cross")
    lacking = cells.filter(pl.col("day") >= pl.col("first")).drop("first").join(counts, [*keys, "day"], "anti")
    return pl.concat([counts, lacking.with_columns(stock=pl.lit(0, pl.Float32))])
