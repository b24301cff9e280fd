"""What shoppers taught the assistant: in the database, and in the index itself if they chatted at a terminal."""

from datetime import UTC, datetime
from pathlib import Path

import sqlalchemy as sa

from sizerun.assistant import saving
from sizerun.assistant.learning import Label
from sizerun.assistant.model import matches
from sizerun.runtime.storage import MANIFEST
from sizerun.server.db.tables import LABELS
from sizerun.server.shop import Shop, Transaction


def assistant_folder(shop: Shop) -> Path | None:
    """The folder of a `shop`'s latest index, if it has one."""
    manifest = shop.latest("assistant", f"assistant/{MANIFEST}")
    return manifest.parent if manifest else None


def stored_labels(connection: sa.Connection, after: int = 0) -> dict[int, Label]:
    """The labels by their ids, read over a `connection`: those that were stored `after` the one with an id."""
    return {
        row.id: Label(
            row.style, row.attribute, row.value, row.holds, row.shopper, datetime.fromtimestamp(row.time, UTC)
        )
        for row in connection.execute(LABELS.select().where(LABELS.c.id > after).order_by(LABELS.c.id))
    }


def add_labels(connection: sa.Connection, labels: list[Label]) -> None:
    """Store some `labels` over a `connection`."""
    if labels:
        connection.execute(LABELS.insert(), [one._asdict() | {"time": one.time.timestamp()} for one in labels])


def remove_labels(shop: Shop, change: Transaction, **matching: str) -> int:
    """Remove, within a `change` to a `shop`, the labels with all the `matching` fields. Returns their number."""
    ids = [{"key": key} for key, label in stored_labels(change.connection).items() if matches(label, matching)]
    if ids:
        change.connection.execute(LABELS.delete().where(LABELS.c.id == sa.bindparam("key")), ids)
    count = len(ids)
    if folder := assistant_folder(shop):
        own = saving.read(folder).learned
        kept = [one for one in own if not matches(one, matching)]
        if len(kept) < len(own):
            saving.write_labels(kept, folder)
            count += len(own) - len(kept)
    if count:
        change.settings.undone = change.revision
    return count
