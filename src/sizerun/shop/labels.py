"""What shoppers taught the assistant: in the database, and in the index itself if they chatted at a terminal."""

from datetime import UTC, datetime
from pathlib import Path

import sqlalchemy as sa

from sizerun.assistant import saving
from sizerun.assistant.learning import Label
from sizerun.assistant.model import matches
from sizerun.runtime.storage import MANIFEST
from sizerun.shop.database import LABELS
from sizerun.shop.state import Change, Shop


def assistant_folder(shop: Shop) -> Path | None:
    manifest = shop.latest("assistant", f"assistant/{MANIFEST}")
    return manifest and manifest.parent


def stored_labels(connection: sa.Connection, after: int = 0) -> dict[int, Label]:
    return {
        row.id: Label(
            row.style, row.attribute, row.value, row.holds, row.shopper, datetime.fromtimestamp(row.time, UTC)
        )
        for row in connection.execute(LABELS.select().where(LABELS.c.id > after).order_by(LABELS.c.id))
    }


def add_labels(connection: sa.Connection, labels: list[Label]) -> None:
    if labels:
        connection.execute(LABELS.insert(), [one._asdict() | {"time": one.time.timestamp()} for one in labels])


def remove_labels(shop: Shop, change: Change, **matching: str) -> int:
    """Those that `Assistant.undo` would remove. Returns their number."""
    ids = [{"key": key} for key, label in stored_labels(change.connection).items() if matches(label, matching)]
    if ids:
        change.connection.execute(LABELS.delete().where(LABELS.c.id == sa.bindparam("key")), ids)
    count = len(ids)
    if folder := assistant_folder(shop):
        own = saving.read(folder).learned
        if len(kept := [one for one in own if not matches(one, matching)]) < len(own):
            saving.write_labels(kept, folder)
            count += len(own) - len(kept)
    change.settings.undone = change.revision if count else change.settings.undone
    return count
