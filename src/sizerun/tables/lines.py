"""What tables of orders, returns and queries have in common."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import polars as pl

from sizerun.errors import InputError
from sizerun.tables import shopify
from sizerun.tables.dates import parse_days
from sizerun.tables.files import Sheet, Source, read_sheet
from sizerun.tables.filters import matching
from sizerun.tables.headers import assign_roles, chosen_headers, require, spellings
from sizerun.tables.keys import as_text, cleaned, fold, is_label
from sizerun.tables.notes import Note
from sizerun.tables.numbers import parse_counts
from sizerun.tables.options import ReadOptions
from sizerun.tables.roles import ADVISOR_ROLES, Roles
from sizerun.tables.rows import Rows

TOO_EARLY = "which is before the order's date. Correct it, or name the order of day and month with --date-order"

_NOBODY = {"", "-", "n/a", "#n/a", "nan", "null", "none", "unknown", "guest", "anonymous"}
_NO_DATE = _NOBODY | {"na", "nat", "0", "0000-00-00", "0000-00-00 00:00:00"}


@dataclass(frozen=True)
class Orders:
    """Order lines or queries. `read_orders` and `read_queries` list the columns."""

    frame: pl.DataFrame
    name: str
    notes: list[Note]


def open_lines(source: Source, what: str, known: Roles, options: ReadOptions) -> tuple[Sheet, dict[str, str]]:
    """The `what` as an ordinary table, and the roles of its columns."""
    chosen_headers(options, ADVISOR_ROLES)
    sheet = read_sheet(source, what, spellings(known, options), options, empty=what != "orders")
    if shopify.is_orders_export(sheet):
        sheet = shopify.fill_countries(shopify.fill_orders(sheet))
        known = {role: [{"name"}] if role == "order" else tiers for role, tiers in known.items() if role != "id"}
    roles = settle_category(sheet, assign_roles(sheet.frame, known, options, sheet.name))
    require("style", roles, sheet.name, sheet.frame.columns, others=("sku", "title"))
    return sheet, roles


def settle_category(sheet: Sheet, roles: dict[str, str]) -> dict[str, str]:
    """The roles with the group as the category where there is none. Refuses columns that hold no plain values."""
    for role, header in roles.items():
        dtype = sheet.frame[header].dtype
        if (dtype.is_nested() or dtype == pl.Object) and role not in ("size", "sizes", "wears"):
            raise InputError(f"{sheet.name}: {header} holds lists or objects. Give one {role} in each row")
    settled = {role: header for role, header in roles.items() if role != "group"}
    return {**settled, "category": roles["group"]} if "group" in roles and "category" not in roles else settled


def empty_rows(frame: pl.DataFrame) -> pl.Series:
    blank = (
        pl.col(name).cast(pl.String).str.strip_chars().fill_null("") == ""
        if dtype == pl.String or is_label(dtype)
        else pl.col(name).is_null()
        for name, dtype in frame.schema.items()
    )
    return frame.select(pl.all_horizontal(blank)).to_series()


def row_numbers(sheet: Sheet) -> pl.Series:
    return pl.int_range(sheet.first_row, sheet.first_row + sheet.frame.height, dtype=pl.UInt32, eager=True)


def text_of(sheet: Sheet, header: str | None) -> pl.Series:
    """A column as it was typed; all null if there is none."""
    return (
        as_text(sheet.frame[header]) if header else pl.Series(dtype=pl.String).extend_constant(None, len(sheet.frame))
    )


def identifiers(sheet: Sheet, header: str | None) -> pl.Series:
    """A column whose cells may all differ, as trimmed text."""
    texts = text_of(sheet, header)
    if header and not sheet.frame[header].dtype.is_numeric():
        texts = texts.str.strip_chars()
        return texts.set(texts == "", None)
    return texts


def customer_key(text: str) -> str | None:
    """The form in which two spellings of a customer are equal; None for a guest."""
    return None if (key := fold(text)) in _NOBODY else key


def read_dates(sheet: Sheet, headers: Sequence[str], options: ReadOptions) -> list[pl.Series]:
    """Each column as day numbers, null where a cell is no date. They share one order of day and month."""
    columns = [sheet.frame[header].alias("date") for header in headers]
    together = all(column.dtype == pl.String for column in columns)
    stacks = [pl.concat(columns)] if together and columns else columns
    days = []
    for stack in stacks:
        stacked = replace(sheet, frame=stack.to_frame(), height=sheet.frame.height)
        days.append(parse_days(stacked, "date", {"date": "date"}, options.date_order, last=False, exact=True)[0])
    height = sheet.frame.height
    return [days[0].slice(at * height, height) for at in range(len(columns))] if together else days


def refuse_bad_dates(rows: Rows, days: pl.Series, header: str, *, blank: bool) -> None:
    """Refuse the cells that gave no day, except `blank` ones if those are allowed."""
    bad, column = days.is_null(), rows.sheet.frame[header]
    if blank and (bad := bad & column.is_not_null()).any():
        bad = bad.scatter(bad.arg_true(), ~matching(column.filter(bad), _NO_DATE.__contains__))
    rows.refuse(bad, header, "not a date. Write it as 2026-03-31")


def read_units(rows: Rows, header: str, options: ReadOptions) -> pl.Series:
    """Each row's quantity, which is 1 where it is blank. Leaves out the rows where it is 0."""
    units = parse_counts(rows.sheet, header, options.decimal).cast(pl.Float32).fill_null(1)
    rows.refuse(units.is_infinite(), header, "not a number")
    rows.leave_out((units == 0).to_numpy(), "a quantity of 0")
    return units


def labels_in(sheet: Sheet, headers: Mapping[str, str]) -> pl.DataFrame:
    """The columns that have `headers`, as labels."""
    return pl.DataFrame({name: cleaned(sheet.frame[header]) for name, header in headers.items()})
