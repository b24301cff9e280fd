"""What the columns of a table of stock record: levels, receipts or signed movements."""

import re

import polars as pl

from sizerun.data.text import is_blank, plain
from sizerun.errors import InputError
from sizerun.io import filters
from sizerun.io.cells.dates import parse_times
from sizerun.io.reader import Table
from sizerun.io.roles import QUANTITIES, TIME_ROLES
from sizerun.messages import column

STOCK_ROLES = ("closing_stock", "opening_stock", "stock")
"""In order of preference: a closing figure shows a sell-out even where receipts are not known."""
CHANGE_ROLES = ("movement", "receipts")

_PURCHASE_ORDER = re.compile(r"(po|purchaseorder|grn|deliverynote)(id|no|nr|number|ref|status|date)?")
_ORDER_DATES = ("orderdate", "createdat")
_BIN = re.compile(r"(storage)?bin(id|no|code|name|location)?")
_STATES = ("inventorystate", "stockstate")


def settle_figure(table: Table) -> str:
    """The role that a `table` of stock is about. The roles that it makes spare are taken from the table.

    A level wins over a change, unless the user named the change. A bare quantity is no level beside a change, and
    in a table of purchase orders it is what was received.
    """
    roles = table.roles
    changes = sorted((role for role in CHANGE_ROLES if role in table), key=lambda role: not table.chose(role))
    purchased = "received_on" in table or any(_PURCHASE_ORDER.fullmatch(plain(one)) for one in table.frame.columns)
    if roles.get("stock") in [roles[role] for role in changes]:
        del roles["stock"]
    if has_bare_quantity(roles) and not table.chose("stock") and (changes or purchased):
        quantity = roles.pop("stock")
        if not changes:
            roles["receipts"], changes = quantity, ["receipts"]
    levels = [role for role in STOCK_ROLES if role in table]
    if levels and not (table.chose("movement") and "movement" in table):
        figure, spare = min(levels, key=lambda role: not table.chose(role)), {"movement", "cancelled"}
    else:
        figure, spare = changes[0], {*levels, *changes[1:]}
        _date_by_arrival(table, figure)
    table.roles = {role: header for role, header in table.roles.items() if role not in {*spare, "received_on"}}
    return figure


def has_bare_quantity(roles: dict[str, str]) -> bool:
    """Whether the header for `stock` among some `roles` does not say what it counts."""
    return plain(roles.get("stock", "")) in QUANTITIES


def _date_by_arrival(table: Table, figure: str) -> None:
    if figure == "receipts" and "received_on" in table:
        table.roles = {role: header for role, header in table.roles.items() if role not in TIME_ROLES}
        table.roles["date"] = table.roles["received_on"]
    ordered = figure == "receipts" and plain(table.roles.get("date", "")) in _ORDER_DATES and not table.chose("date")
    if ordered or not any(role in table for role in TIME_ROLES):
        role = "received_on" if figure == "receipts" else "date"
        raise InputError(f"{table.name}: no column says when the stock came or went. Name it with ", column(role))


def leave_out_unmoved(table: Table, role: str, figures: pl.Series) -> None:
    """Leave out the rows of a `table` that moved no stock for sale, by their `figures` for a `role` and their state."""
    unmoved = (figures.fill_null(0) == 0).to_numpy()
    if role == "receipts":
        if "date" in table:
            unmoved = unmoved | filters.matching(table.text("date"), is_blank)
        if plain(table.roles[role]) in QUANTITIES:  # what was ordered
            unmoved = unmoved | filters.awaited_rows(table.frame)
    table.leave_out(unmoved, "not received" if role == "receipts" else "")
    for state in (one for one in table.frame if plain(one.name) in _STATES):
        available = filters.matching(state, lambda text: plain(text) in ("available", ""))
        wanted = available if available.any() else filters.matching(state, lambda text: plain(text) == "onhand")
        table.leave_out(~wanted, "not of the stock that is for sale")


def order_within_days(table: Table, time: str) -> list[pl.Series]:
    """What puts the counts of one day in order: their `row` in a `table`, and the `second` in its column for `time`.

    A table of bins has neither, as its rows add up.
    """
    if any(_BIN.fullmatch(plain(header)) for header in table.other_headers):
        return []
    first = table.sheet.first_row
    rows = pl.int_range(first, first + table.frame.height, dtype=pl.UInt32, eager=True).alias("row")
    seconds = parse_times(table.frame[table.roles[time]])
    return [rows] if seconds is None else [rows, seconds.alias("second")]
