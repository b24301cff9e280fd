"""Erasing a customer from the database and from every stored model."""

import time
from pathlib import Path

import polars as pl
import sqlalchemy as sa

from sizerun.advisor.customers import forget, saved_customers
from sizerun.advisor.history.keys import pseudonyms
from sizerun.advisor.saving.folder import secret_of
from sizerun.shop.database import ADVICE, DIALOGS, ERASURES, ORDERS
from sizerun.shop.labels import remove_labels
from sizerun.shop.models import advisor_folder, versions
from sizerun.shop.state import Change, Shop

SENT = "sent:"
"""In a history, this comes before the owner of a customer who is known only from the orders that were sent."""


def erase(shop: Shop, customer: str) -> bool:
    """False if nothing was known of them."""
    if not (owner := shop.owner(customer)):
        return False
    with shop.changing() as change:
        folders = [advisor_folder(shop, version) for version in versions(shop)]
        secrets = {shop.derived("advisor"), *map(secret_of, folders)}
        names = [customer, SENT + owner, *(pseudonyms(pl.Series([customer]), secret).item() for secret in secrets)]
        marks = {mark for name in names if (mark := shop.owner(name))}
        change.connection.execute(
            ERASURES.insert(), [{"owner": mark, "revision": change.revision, "time": time.time()} for mark in marks]
        )
        found = sum(_scrub(shop, folder, marks, names) for folder in folders)
        change.settings.erased = change.revision if found else change.settings.erased
        found += remove_labels(shop, change, shopper=owner)
        for table in (ORDERS, ADVICE, DIALOGS):
            found += change.connection.execute(table.delete().where(table.c.owner == owner)).rowcount
    if shop.engine.name == "sqlite":
        with shop.engine.connect() as connection:
            connection.exec_driver_sql("pragma wal_checkpoint(truncate)")
    return found > 0


def erase_again(shop: Shop, change: Change, folder: Path) -> None:
    """Take out of a new advisor the customers who were erased after its orders were uploaded or read."""
    if marks := set(change.connection.scalars(sa.select(ERASURES.c.owner))):
        _scrub(shop, folder, marks, None)


def _scrub(shop: Shop, folder: Path, marks: set[str], like: list[str] | None) -> int:
    if customers := [name for name in saved_customers(folder, like) if shop.owner(name) in marks]:
        forget(folder, customers)
    return len(customers)
