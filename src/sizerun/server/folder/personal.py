"""Customers in an upload: whether it names any, and its rows without one of them."""

import re
from collections.abc import Collection
from pathlib import Path

import polars as pl

from sizerun.data.labels import as_text
from sizerun.data.text import fold, plain, words_of
from sizerun.io import roles
from sizerun.io.files import Sheet
from sizerun.io.filters import matching
from sizerun.io.orders.pairing import order_keys
from sizerun.server.folder.columns import as_it_stands, preview_file
from sizerun.server.settings import Reading
from sizerun.settings.reading import ReadOptions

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


def names_customers(kind: str, head: Sheet) -> bool:
    """Whether a `kind` of file with some `head` names customers, by its headers or its cells.

    Only sales can have a buyer's details. A telephone number in a table of stores or products is no customer's.
    """
    columns = head.frame.columns
    if kind in OF_CUSTOMERS or not _CUSTOMER_HEADERS.isdisjoint(map(plain, columns)):
        return True
    return kind == "sales" and (
        any(_OF_A_PERSON.search(words_of(header)) for header in columns)
        or any(column.str.contains(_ADDRESS).any() for column in _texts(head.frame))
    )


def without_customers(
    path: Path, kind: str, reading: Reading, names: Collection[str], orders: Collection[str]
) -> pl.DataFrame | None:
    """The rows of a file, but for all those of the orders that a customer placed. None if it has no such row.

    Args:
        path: Where it is.
        kind: What kind of table it is.
        reading: How to read it.
        names: The customer's. An e-mail address may stand in any column.
        orders: The numbers and ids of orders that are known to be theirs.
    """
    as_orders = (kind, reading) if kind in OF_CUSTOMERS else ("orders", reading.model_copy(update={"columns": {}}))
    headers = preview_file(path, *as_orders).headers
    frame = as_it_stands(path, kind, ReadOptions.among(reading.model_dump(exclude_none=True))).frame
    spellings = set(map(fold, names))
    addresses = [name for name in spellings if "@" in name]
    theirs = pl.repeat(False, frame.height, eager=True)
    for column in frame:
        if column.name == headers.get("customer") or plain(column.name) in _CUSTOMER_HEADERS:
            theirs |= pl.Series(matching(column, spellings.__contains__))
    for column in _texts(frame) if addresses else ():
        theirs |= column.str.strip_chars().str.to_lowercase().is_in(addresses).fill_null(False)
    if header := headers.get("order"):  # an export may name the customer only on an order's first line
        numbers = order_keys(frame[header])
        theirs |= numbers.is_in([*orders, *numbers.filter(theirs).drop_nulls()]).fill_null(False)
    return frame.filter(~theirs) if theirs.any() else None


def _texts(frame: pl.DataFrame) -> list[pl.Series]:
    return [as_text(column) for column in frame if column.dtype in (pl.String, pl.Categorical, pl.Enum)]
