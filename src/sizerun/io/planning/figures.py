"""What the tables of a buy have in common: each is some labels and some numbers."""

from collections.abc import Sequence

import polars as pl

from sizerun.data.labels import cleaned
from sizerun.data.text import fold, is_unsized
from sizerun.io.cells.measures import parse_amounts
from sizerun.io.reader import Table
from sizerun.io.roles import BUYING, Roles

MOST_UNITS = 1_000_000

WHOLE = ("units", "stock", "on_order", "in_transit")
NUMBERS = (
    *(*WHOLE, "demand", "price", "cost", "shift"),
    *("share", "low", "high", "sales_share", "sold", "lost_units", "step", "offered", "kept", "weekly_units"),
)


def roles(*names: str) -> Roles:
    """The usual headers for the roles with some `names`."""
    return {name: BUYING[name] for name in names}


def read_figures(table: Table, filled: Sequence[str]) -> pl.DataFrame:
    """A `table`'s columns by role, but for its dates: labels, and Float64 numbers. Some roles must be `filled`."""
    frame = table.labels(role for role in table.roles if role not in (*NUMBERS, "date", "week", "month", "year"))
    if "size" in frame:
        frame = frame.with_columns(cleaned(frame["size"], lambda text: None if is_unsized(text) else fold(text)))
    numbers = {role: _numbers(table, role) for role in table.roles if role in NUMBERS}
    frame = frame.with_columns(**numbers) if frame.width else pl.DataFrame(numbers)
    if table.sheet.height is not None:  # a dash under a size
        table.leave_out(frame[table.frame.columns[-1]].is_null().to_numpy())
    for role in filled:
        table.refuse(
            frame[role].is_null(), role, f"but every row needs {'its units' if role == 'units' else f'a {role}'}"
        )
    return frame


def _numbers(table: Table, role: str) -> pl.Series:
    if role in (*WHOLE, "demand"):
        column = table.counts(role).cast(pl.Float64)
        table.refuse(column.is_finite() & (column > MOST_UNITS), role, f"above the limit of {MOST_UNITS:,}")
    else:
        column = parse_amounts(table.frame[table.roles[role]], table.options.decimal)
    table.refuse(column.is_infinite(), role, "not a number")
    if role in WHOLE:
        table.refuse((column - column.round()).abs() > 1e-6, role, "not a whole number of garments")
    if role not in ("stock", "shift"):
        table.refuse(column < 0, role, "below zero")
    return column.round() if role in WHOLE else column
