"""The stock position: what is on hand, in transit and on order at each location."""

from typing import NamedTuple

import polars as pl

from sizerun.data.calendar import NO_DAY
from sizerun.messages import listed
from sizerun.notes import Note, Tally

_STALE = 45  # days
_FIGURES = ("stock", "on_order", "in_transit")


class CountTally(NamedTuple):
    """What the dated counts of some styles show. Those of several partitions add up."""

    days: list[pl.DataFrame]
    """For each `store` and `day`: the `styles` counted, how many of them for the last time (`ended`), whether any was
    `stocked`, and whether any row had no open order (`unordered`)."""
    repeats: int
    """How many times a size is counted again, on another day."""


class Counts(NamedTuple):
    """How to tell a table's present figures from those that a later count has replaced."""

    is_history: bool
    """Whether any size is counted twice. If not, the dates only say when each was last counted."""
    last_day: int
    """A later date is when an order is due."""
    full_counts: pl.DataFrame
    """The `store`s whose latest count, on some `day`, was of all their styles. A style that it lacks is sold out."""


def tally_counts(stock: pl.DataFrame) -> CountTally:
    """The `CountTally` of the rows of some styles' `stock`."""
    counts = _whole(stock).drop_nulls(["stock", "day"])
    cells = [name for name in ("store", "style", "colour", "size") if name in counts]
    repeats = counts.n_unique([*cells, "day"]) - counts.n_unique(cells) if counts.height else 0
    ordered = pl.sum_horizontal("on_order", "in_transit") > 0
    styles = counts.group_by("store", "style", "day").agg(
        stocked=(pl.col("stock") > 0).any(), unordered=(~ordered).any()
    )
    styles = styles.with_columns(ended=pl.col("day") == pl.max("day").over("store", "style"))
    days = styles.group_by("store", "day").agg(pl.sum("ended"), pl.col("stocked", "unordered").any(), styles=pl.len())
    return CountTally([days], repeats)


def read_counts(tally: CountTally) -> tuple[Counts, list[Note]]:
    """The `Counts` of a whole table from its `tally`, and a warning of any that are old."""
    days = (
        pl.concat(tally.days)
        .group_by("store", "day")
        .agg(pl.sum("ended", "styles"), pl.col("stocked", "unordered").any())
    )
    last_day = int(days.filter(pl.col("stocked") | pl.col("unordered"))["day"].max() or NO_DAY)  # type: ignore[arg-type]
    days = days.filter(pl.col("day") <= last_day).sort("day")
    # A count is a full one if it lists at least half of the styles of the count before it.
    relisted = (2 * pl.col("ended") <= pl.col("styles")).shift().last()
    latest = days.group_by("store").agg(pl.last("day"), full=relisted).sort("store")
    notes = []
    if (old := latest.filter(pl.col("day") < last_day - _STALE)).height:
        said = f"The latest count of {listed(old['store'])} is more than {_STALE} days older than the others'."
        notes.append(Note(f"{said} It is taken to hold still.", warning=True))
    return Counts(tally.repeats > 0, last_day, latest.filter("full").drop("full")), notes


def position(stock: pl.DataFrame, counts: Counts) -> tuple[pl.DataFrame, list[Note]]:
    """The `units` of each `style` and `size` by `store` and any `colour`, from some `stock` and its table's `counts`.

    Each location's own latest count of a style stands, with what was on its way then. Every open order stands.
    """
    rows, notes = _whole(stock), list[Note]()
    if counts.is_history:
        day = pl.col("day")
        is_count = pl.col("stock").is_not_null() & (day <= counts.last_day)
        full = rows.select("store").join(counts.full_counts, "store", "left", nulls_equal=True, maintain_order="left")
        latest = pl.max_horizontal(pl.when(is_count).then(day).max().over("store", "style"), pl.lit(full["day"]))
        present = rows.filter(~(is_count & (day < latest)).fill_null(False))
        if replaced := rows.height - present.height:
            notes.append(Tally.of(replaced, "row", "of stock left out: not of the latest count."))
        rows = present
    keys = [name for name in ("style", "colour", "store", "size") if name in rows]
    units = pl.sum_horizontal(pl.col(_FIGURES).clip(0)).sum().cast(pl.Int64)
    return rows.group_by(keys, maintain_order=True).agg(units=units), notes


def _whole(stock: pl.DataFrame) -> pl.DataFrame:
    """With every column that a table may lack."""
    blank = dict.fromkeys(_FIGURES, pl.Float64) | {"day": pl.Int32, "store": pl.String}
    return stock.with_columns(pl.lit(None, dtype).alias(name) for name, dtype in blank.items() if name not in stock)
