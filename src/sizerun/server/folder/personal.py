"""Customers in an upload: whether it names any, and its rows without one of them."""

import re
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

import polars as pl

from sizerun.data.labels import as_text
from sizerun.data.text import fold, plain, words_of
from sizerun.io import roles
from sizerun.io.filters import matching
from sizerun.io.orders.orders import platform_id_header
from sizerun.io.orders.pairing import order_keys
from sizerun.io.sheets import Sheet
from sizerun.server.folder.columns import as_it_stands, preview_file
from sizerun.server.settings import Reading

OF_CUSTOMERS = ("orders", "returns")
"""The kinds of file that are always about customers."""

_CUSTOMER_HEADERS = set[str]().union(*roles.ORDERS["customer"])
_PERSON = r"billing|bill to|shipping|ship to|ship|delivery|customer|cust|buyer|client|shopper|recipient|member|contact"
_DETAIL = r"name|address|street|zip|post ?code|postal code|company"
_OF_A_PERSON = re.compile(
    rf"\b(?:{_PERSON}) ?(?:{_DETAIL})|\b(?:first|last|full|given|family|sur|fore|user|vor|nach|kunden) ?name\b"
    r"|^(?!store|shop|branch|site|location).*\b(?:e ?mail|(?:tele)?phone|tel[eé]fono?|téléphone|mobile|address|adresse)"
    r"|\b(?:birth|dob|iban|prénom|apellidos?|cognome|achternaam)\b"
)
_ADDRESS = r"\S@\S+\.\w"


def names_customers(path: Path, kind: str, reading: Reading) -> bool:
    """Whether a `kind` of file at a `path`, by some `reading`, names customers in its headers or its first cells."""
    heads = as_it_stands(path, kind, reading, head=True) if kind != "size_chart" else ()
    return any(_names_customers(kind, head) for head in heads)


def _names_customers(kind: str, head: Sheet) -> bool:
    """Only sales can have a buyer's details. A telephone number in a table of stores or products is no customer's."""
    columns = head.frame.columns
    if kind in OF_CUSTOMERS or not _CUSTOMER_HEADERS.isdisjoint(map(plain, columns)):
        return True
    return kind == "sales" and (
        any(_OF_A_PERSON.search(words_of(header)) for header in columns)
        or any(column.str.contains(_ADDRESS).any() for column in _texts(head.frame))
    )


def without_customers(
    path: Path, kind: str, reading: Reading, names: Collection[str], orders: Collection[str]
) -> list[Sheet] | None:
    """The sheets of a file, but for all those of the orders that a customer placed. None if it has no such row.

    Args:
        path: Where it is.
        kind: What kind of table it is.
        reading: How to read it.
        names: The customer's. An e-mail address may stand in any column.
        orders: The numbers and ids of orders that are known to be theirs.
    """
    as_orders = (kind, reading) if kind in OF_CUSTOMERS else ("orders", reading.model_copy(update={"columns": {}}))
    sheets = as_it_stands(path, kind, reading)
    theirs = [_rows_of(one.frame, preview_file(one, *as_orders).headers, names, orders) for one in sheets]
    rest = [replace(one, frame=one.frame.filter(~rows)) for one, rows in zip(sheets, theirs, strict=True)]
    return rest if any(rows.any() for rows in theirs) else None


def _rows_of(
    frame: pl.DataFrame, headers: dict[str, str | None], names: Collection[str], orders: Collection[str]
) -> pl.Series:
    spellings = set(map(fold, names))
    addresses = [name for name in spellings if "@" in name]
    theirs = pl.repeat(False, frame.height, eager=True)
    for column in frame:
        if column.name == headers.get("customer") or plain(column.name) in _CUSTOMER_HEADERS:
            theirs |= pl.Series(matching(column, spellings.__contains__))
    for column in _texts(frame) if addresses else ():
        theirs |= column.str.strip_chars().str.to_lowercase().is_in(addresses).fill_null(False)
    for header in (headers.get("order"), platform_id_header(set(frame.columns) - {*headers.values()})):
        if header and header in frame:  # an export may name the customer only on an order's first line
            numbers = order_keys(frame[header])
            theirs |= numbers.is_in([*orders, *numbers.filter(theirs).drop_nulls()]).fill_null(False)
    return theirs


def _texts(frame: pl.DataFrame) -> list[pl.Series]:
    return [as_text(column) for column in frame if column.dtype in (pl.String, pl.Categorical, pl.Enum)]
