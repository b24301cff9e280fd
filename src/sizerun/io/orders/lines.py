"""What tables of orders, returns and queries have in common."""

import datetime as dt
from collections.abc import Sequence
from dataclasses import dataclass, replace

import polars as pl

from sizerun.data.calendar import EPOCH
from sizerun.data.text import fold, is_blank
from sizerun.errors import InputError
from sizerun.io.cells.dates import parse_days
from sizerun.io.files import Source
from sizerun.io.filters import matching
from sizerun.io.headers import chosen_headers
from sizerun.io.reader import Table, open_table
from sizerun.io.roles import ADVISOR_ROLES
from sizerun.io.schema import Schema
from sizerun.messages import Setting
from sizerun.notes import Note
from sizerun.settings.reading import ReadOptions

NAMING = ("style", "sku", "title")
TOO_EARLY = (
    "which is before the order's date. Correct it, or name the order of day and month with ",
    Setting("date_order"),
)


@dataclass(frozen=True)
class Orders:
    """Order lines or queries. `read_orders` and `read_queries` list the columns."""

    frame: pl.DataFrame
    name: str
    notes: list[Note]
    cancelled: pl.DataFrame | None = None
    """The lines that the table calls cancelled, with that as their outcome. An earlier table may still have them."""


def open_lines(source: Source, schema: Schema, options: ReadOptions) -> Table:
    """As `open_table` for a `source`, `schema` and `options`, with the group as the category where there is none."""
    chosen_headers(options, ADVISOR_ROLES)
    table = open_table(source, schema, options)
    for role, header in table.roles.items():
        dtype = table.frame[header].dtype
        if (dtype.is_nested() or dtype == pl.Object) and role not in ("sizes", "wears"):
            raise InputError(f"{table.name}: {header} holds lists or objects. Give one {role} in each row")
    if group := table.roles.pop("group", None):
        table.roles.setdefault("category", group)
    return table


def row_numbers(table: Table) -> pl.Series:
    """The number of each row of a `table`, as the user would count it. It runs on through several files."""
    first = table.sheet.first_row
    return pl.int_range(first, first + table.frame.height, dtype=pl.UInt32, eager=True)


def line_ids(table: Table) -> pl.Series:
    """The `id` of each row of a `table`, as trimmed text."""
    texts = table.text("id")
    if "id" not in table or table.frame[table.roles["id"]].dtype.is_numeric():
        return texts
    texts = texts.str.strip_chars()
    return texts.set(texts == "", None)


def customer_key(text: str) -> str | None:
    """The form of a `text` in which two spellings of a customer are equal; None for a guest."""
    key = fold(text)
    return None if key in ("guest", "anonymous") or is_blank(key) else key


def read_dates(table: Table, roles: Sequence[str]) -> list[pl.Series]:
    """A `table`'s columns with some `roles` as day numbers, or null. They share one order of day and month."""
    columns = [table.frame[table.roles[role]].alias("date") for role in roles]
    height = table.frame.height

    def days(column: pl.Series) -> pl.Series:
        sheet = replace(table.sheet, frame=column.to_frame(), height=height)
        return parse_days(sheet, "date", {"date": "date"}, table.options.date_order, last=False, exact=True)[0]

    if any(column.dtype != pl.String for column in columns):
        return list(map(days, columns))
    together = days(pl.concat(columns))
    return [together.slice(at * height, height) for at in range(len(columns))]


def last_possible_day() -> int:
    """The number of the latest day that it can be anywhere. A later date is a slip, and would age every purchase."""
    return (dt.date.today() - EPOCH).days + 1


def refuse_bad_dates(table: Table, days: pl.Series, role: str, *, blank: bool) -> None:
    """Refuse the cells of a `table`'s column with a `role` that gave no `days`, except `blank` ones if allowed."""
    bad, column = days.is_null(), table.frame[table.roles[role]]
    if blank and (bad := bad & column.is_not_null()).any():
        bad = bad.scatter(bad.arg_true(), ~matching(column.filter(bad), lambda text: text == "0" or is_blank(text)))
    table.refuse(bad, role, "not a date. Write it as 2026-03-31")


def read_units(table: Table) -> pl.Series:
    """The quantity in each row of a `table`, which is 1 where it is blank. Leaves out the rows where it is 0."""
    units = table.counts("units").cast(pl.Float32).fill_null(1)
    table.refuse(units.is_infinite(), "units", "not a number")
    table.leave_out((units == 0).to_numpy(), "a quantity of 0")
    return units
