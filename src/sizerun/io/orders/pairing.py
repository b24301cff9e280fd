"""Which purchase each return takes back."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from sizerun.data.labels import as_text
from sizerun.io.orders.outcomes import OUTCOME, refined

WHOLESALE = 10  # units in one line


def order_keys(column: pl.Series) -> pl.Series:
    """A `column` of order numbers or SKUs without what reports add and drop: `#01001` and `1,001` are `1001`."""
    keys = as_text(column).str.normalize("NFKC").str.strip_chars().str.to_lowercase()
    keys = keys.str.replace(r"^['# ]*0*(.+?)(?:\.0)?$", "$1")
    keys = keys.str.replace(r"^(\d{1,3})[.,' ](\d{3})(?:[.,' ](\d{3}))?$", "${1}${2}${3}")
    return keys.set(keys == "", None)


def pair(bought: pl.DataFrame, back: pl.DataFrame, keys: Sequence[Sequence[str]]) -> pl.DataFrame:
    """The row `at` which each returned unit was bought, and the row `back` that returns it, by the first key that can.

    Purchases and returns nest like brackets: a return closes the latest purchase still open, which is the
    event before it at the same depth.

    Args:
        bought: The purchases, each with its row `at`, its `day`, its `units`, and whether it `counts`.
        back: The same for the returns.
        keys: The sets of columns that the two may be matched on, the surest first.
    """
    columns = list(dict.fromkeys(["at", "day", "counts", *(name for key in keys for name in key)]))
    count = pl.col("units").abs().ceil().clip(1, WHOLESALE).cast(pl.Int32)
    events = pl.concat(
        frame.select(*columns, step=pl.lit(step), unit=pl.int_ranges(count)).explode("unit")
        for frame, step in ((bought, 1), (back, -1))
    )
    events = events.sort("day", "step", "counts", "at", descending=[False, True, False, True]).with_row_index("event")
    pairs = []
    for key in keys:
        found = (
            events.join(events.filter(pl.col("step") < 0), on=key, how="semi", maintain_order="left")
            .with_columns(depth=pl.col("step").cum_sum().over(key) + (pl.col("step") < 0))
            .with_columns(pl.col("event", "at").shift().over(*key, "depth").name.prefix("opening "))
            .filter(pl.col("step") < 0, pl.col("opening at").is_not_null())
        )
        events = events.filter(~pl.col("event").is_in(pl.concat([found["event"], found["opening event"]]).implode()))
        pairs.append(found.select(back="at", at="opening at"))
    return pl.concat(pairs)


def mark_returned(lines: pl.DataFrame, pairs: pl.DataFrame, reasons: pl.Series, days: pl.Series) -> pl.DataFrame:
    """Order lines with the outcomes of their returns. One that goes back twice takes the return that names a misfit.

    Args:
        lines: The order lines.
        pairs: From `pair`.
        reasons: The outcome that each return states.
        days: The day of each return.
    """
    pairs = pairs.with_columns(outcome=reasons.gather(pairs["back"]), day=days.gather(pairs["back"]))
    pairs = pairs.sort(pl.col("outcome") == "returned", "day", "back").unique("at", keep="first")
    source = pl.repeat(None, lines.height, dtype=pl.UInt32, eager=True).scatter(pairs["at"], np.arange(pairs.height))
    return lines.with_columns(
        outcome=refined(pairs["outcome"].gather(source).cast(OUTCOME), lines["outcome"]),
        outcome_day=pairs["day"].gather(source).fill_null(lines["outcome_day"]),
    )
