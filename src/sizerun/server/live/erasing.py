"""Erasing customers from the database, from the uploads that wait, and from every stored model."""

import time
from collections.abc import Callable, Collection
from contextlib import suppress
from functools import partial
from pathlib import Path

import polars as pl
import sqlalchemy as sa

from sizerun.advisor.customers import rewrite_history, saved_history
from sizerun.advisor.saving.folder import secret_of
from sizerun.data.text import fold
from sizerun.errors import InputError
from sizerun.io.orders.merging import mergeable
from sizerun.io.products.screening import is_contact_data
from sizerun.server.db.engine import delete_rows, rows_with
from sizerun.server.db.tables import ADVICE, ALIASES, DATA_REQUESTS, DIALOGS, EVENTS, JOBS, LABELS, ORDERS
from sizerun.server.folder import uploads
from sizerun.server.folder.advisors import IN_FOLDER, advisor_folder, folder_fingerprint, versions
from sizerun.server.folder.personal import names_customers
from sizerun.server.ledger.customers import find_customers, mark_of
from sizerun.server.ledger.erasures import are_erased, erased_since, line_marks, note_erasure, order_mark
from sizerun.server.ledger.frames import sent_lines
from sizerun.server.ledger.platforms import forget_orders
from sizerun.server.ledger.reading import secret_for
from sizerun.server.ledger.rows import keyed
from sizerun.server.live.labels import remove_labels
from sizerun.server.shop import Shop, Transaction, Upload

_OF_OWNERS = (ORDERS, ADVICE, DIALOGS, ALIASES, DATA_REQUESTS)
_SKEW = 300  # seconds by which another host's clock may differ


def erase(shop: Shop, names: Collection[str], order_ids: Collection[str] = ()) -> bool:
    """Erase from a `shop` the customer with some `names`, and the orders with some `order_ids` on a platform.

    Returns whether anything was known of them.
    """
    with shop.changing() as change:
        connection, folders = change.connection, _advisor_folders(shop)
        secrets = {secret_for(shop, None), *map(secret_of, folders)}
        customers = find_customers(shop, connection, names, secrets).values()
        marks = {mark for one in customers for mark in one.marks}
        buyers = {name for folder in folders for name in _buyers(folder, order_ids)}
        marks.update(filter(None, (mark_of(shop, name) for name in buyers)))
        known_as = [*names, *buyers, *(name for one in customers for name in one.names)]
        rows = keyed(
            [*rows_with(connection, ORDERS.c.owner, marks), *rows_with(connection, ORDERS.c.order_id, order_ids)]
        )
        sent = sent_lines(connection, rows.values(), {}, None, [])
        lines = pl.concat([sent, *(_filed_under(folder, known_as) for folder in folders)], how="diagonal_relaxed")
        order_ids = {*order_ids, *lines["order_id"].drop_nulls()}
        note_erasure(change, marks.union(map(partial(order_mark, shop), order_ids), *line_marks(shop, lines)))

        found = _rewrite(change, folders, partial(_without, lines, known_as, order_ids))
        found += forget_orders(connection, order_ids, set(connection.scalars(_sources_of(order_ids))))
        delete_rows(connection, EVENTS.c.subject, sent["id"])
        found += sum(delete_rows(connection, table.c.owner, marks) for table in _OF_OWNERS)
        found += sum(remove_labels(shop, change, shopper=one.owner) for one in customers)
        numbers = {*order_ids, *lines["order"].drop_nulls()}
        found += sum(uploads.erase_from(shop, kind, one, names, numbers) for kind, one in _personal_uploads(change))
        change.settings.regrouped = change.revision
    _empty_the_log(shop)
    return found > 0


def erase_everyone(shop: Shop) -> None:
    """Erase all of a `shop`'s customers. Its advisors keep what they have learned of styles and sizes."""
    with shop.changing() as change:
        connection = change.connection
        _rewrite(change, _advisor_folders(shop), pl.DataFrame.clear)
        for table in (*_OF_OWNERS, EVENTS, LABELS):
            connection.execute(table.delete())
        for _, upload in _personal_uploads(change):
            uploads.path_of(shop, upload).unlink(missing_ok=True)
        stopped = {"state": "failed", "message": "The shop's customers were erased meanwhile"}
        connection.execute(JOBS.update().where(JOBS.c.kind == "advisor", JOBS.c.state == "running").values(stopped))
        change.settings.regrouped = change.settings.undone = change.revision
    _empty_the_log(shop)


def erase_again(shop: Shop, change: Transaction, folder: Path, queued: float) -> None:
    """Take out of a new advisor the customers who were erased while it was trained.

    Args:
        shop: Whose advisor it is.
        change: The transaction in which it comes into use.
        folder: Where it is saved.
        queued: When its job was queued.
    """
    if erased := erased_since(change.connection, queued - _SKEW):
        rewrite_history(folder, lambda history: history.filter(~are_erased(shop, mergeable(history), erased)))


def screen_stored(shop: Shop) -> None:
    """At a `shop`'s start, take out what must not be kept from whatever came into its folder in another way.

    That is erased customers in an advisor that a command has trained, and contact data that an earlier sizerun kept.
    """
    with shop.changing(counted=False) as change:
        is_new = folder_fingerprint(shop) not in (None, change.settings.imported)
        if is_new and (erased := erased_since(change.connection)):
            known = partial(are_erased, shop, erased=erased, by_association=True)
            rewrite_history(advisor_folder(shop, IN_FOLDER), lambda history: history.filter(~known(mergeable(history))))
        if change.settings.screened:
            return
        for folder in _advisor_folders(shop):
            rewrite_history(folder, _without_contact_data)
        for kind, upload in change.settings.files.items():
            if upload and upload.id and not upload.personal:
                with suppress(InputError):
                    if names_customers(uploads.path_of(shop, upload), kind, upload.reading):
                        upload.personal, upload.time = True, time.time()
        change.settings.screened = True
    _empty_the_log(shop)


def _advisor_folders(shop: Shop) -> list[Path]:
    return [advisor_folder(shop, version) for version in versions(shop)]


def _rewrite(change: Transaction, folders: list[Path], without: Callable[[pl.DataFrame], pl.DataFrame]) -> int:
    """Each server loads its advisor again if any history has changed."""
    if count := sum(rewrite_history(folder, without) for folder in folders):
        change.settings.erased = change.revision
    return count


def _buyers(folder: Path, order_ids: Collection[str]) -> list[str]:
    """An export knows a customer by their address, which a request to erase their orders may not give."""
    history = saved_history(folder)
    if not order_ids or "order_id" not in history.collect_schema():
        return []
    theirs = history.filter(pl.col("order_id").is_in(list(order_ids))).select("customer").drop_nulls()
    return theirs.collect().to_series().cast(pl.String).to_list()


def _filed_under(folder: Path, names: list[str]) -> pl.DataFrame:
    history = saved_history(folder)
    customers = history.select(pl.col("customer").cast(pl.String).unique()).collect().to_series()
    return mergeable(history.filter(pl.col("customer").is_in(_spellings(customers, names))).collect())


def _spellings(customers: pl.Series, names: list[str]) -> list[str]:
    """Those of some `customers` that are one of the `names`. Only the few that might be are looked at one by one."""
    wanted = set(map(fold, names))
    likely = customers.str.to_lowercase().is_in(list(wanted)) | customers.str.contains(r"[^0-9A-Za-z_:-]")
    return [name for name in customers.filter(likely) if fold(name) in wanted]


def _without(lines: pl.DataFrame, names: list[str], order_ids: set[str], history: pl.DataFrame) -> pl.DataFrame:
    """A history may have a customer's line under no name, or under an address that was corrected since."""
    theirs = pl.col("customer").is_in(_spellings(history["customer"].cast(pl.String).unique(), names))
    if "order_id" in history.columns:
        theirs |= pl.col("order_id").is_in(list(order_ids))
    rest = history.filter(~theirs.fill_null(False))
    return rest.join(lines.select("id", "day", "size"), ["id", "day", "size"], "anti", maintain_order="left")


def _without_contact_data(history: pl.DataFrame) -> pl.DataFrame:
    return history.with_columns(
        column.clear(history.height) for column in history if ":" in column.name and is_contact_data(column.name)
    )


def _sources_of(order_ids: Collection[str]) -> sa.Select[str]:
    return sa.select(ORDERS.c.source).where(ORDERS.c.order_id.in_(order_ids)).distinct()


def _personal_uploads(change: Transaction) -> list[tuple[str, Upload]]:
    """Those in use, and those that were replaced but that a job is still to read."""
    requests = change.connection.scalars(sa.select(JOBS.c.request).where(JOBS.c.state.in_(["queued", "running"])))
    waiting = [(kind, Upload.model_validate(one)) for request in requests for kind, one in request["files"].items()]
    return [(kind, one) for kind, one in (*change.settings.files.items(), *waiting) if one and one.personal]


def _empty_the_log(shop: Shop) -> None:
    """SQLite's write-ahead log has deleted rows still."""
    if shop.engine.name == "sqlite":
        with shop.engine.connect() as connection:
            connection.exec_driver_sql("pragma wal_checkpoint(truncate)")
