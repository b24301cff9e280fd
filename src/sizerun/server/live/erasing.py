"""Erasing a customer from the database and from every stored model."""

import time
from pathlib import Path

import polars as pl
import sqlalchemy as sa

from sizerun.advisor.customers import forget, saved_customers
from sizerun.advisor.history.keys import pseudonyms
from sizerun.advisor.saving.folder import secret_of
from sizerun.server.db.tables import ADVICE, DIALOGS, ERASURES, ORDERS
from sizerun.server.folder.advisors import advisor_folder, versions
from sizerun.server.live.labels import remove_labels
from sizerun.server.shop import Shop, Transaction

SENT = "sent:"
"""In a history, this comes before the owner of a customer who is known only from the orders that were sent."""


def erase(shop: Shop, customer: str) -> bool:
    """Erase a `customer` from a `shop`. Returns whether anything was known of them."""
    if not (owner := shop.owner(customer)):
        return False
    with shop.changing() as change:
        folders = [advisor_folder(shop, version) for version in versions(shop)]
        secrets = {shop.hashed("advisor"), *map(secret_of, folders)}
        # These are all the names by which a history may know the customer. Only hashes of them are kept, as marks.
        names = [customer, SENT + owner, *(pseudonyms(pl.Series([customer]), secret).item() for secret in secrets)]
        marks = {mark for name in names if (mark := shop.owner(name))}
        change.connection.execute(
            ERASURES.insert(), [{"owner": mark, "revision": change.revision, "time": time.time()} for mark in marks]
        )
        found = sum(_scrub(shop, folder, marks, names) for folder in folders)
        if found:
            change.settings.erased = change.revision
        found += remove_labels(shop, change, shopper=owner)
        for table in (ORDERS, ADVICE, DIALOGS):
            found += change.connection.execute(table.delete().where(table.c.owner == owner)).rowcount
    if shop.engine.name == "sqlite":
        with shop.engine.connect() as connection:
            connection.exec_driver_sql("pragma wal_checkpoint(truncate)")  # its write-ahead log has the rows still
    return found > 0


def erase_again(shop: Shop, change: Transaction, folder: Path) -> None:
    """Take out of a new advisor the customers who were erased after its orders were uploaded or read.

    Args:
        shop: Whose advisor it is.
        change: The transaction in which it comes into use.
        folder: Where it is saved.
    """
    if marks := set(change.connection.scalars(sa.select(ERASURES.c.owner))):
        _scrub(shop, folder, marks, None)


def _scrub(shop: Shop, folder: Path, marks: set[str], like: list[str] | None) -> int:
    """Take the customers with some `marks` out of a saved advisor, and count them. `like` narrows the search."""
    if customers := [name for name in saved_customers(folder, like) if shop.owner(name) in marks]:
        forget(folder, customers)
    return len(customers)
