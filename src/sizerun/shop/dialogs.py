"""Shoppers' dialogs with the assistant. Their state is in the database, so any server can take the next turn."""

import secrets
import time
from collections.abc import Callable
from pathlib import Path
from threading import Lock

import polars as pl

from sizerun.advisor.history.keys import key
from sizerun.assistant import Assistant, Dialog, saving
from sizerun.assistant.learning import Label
from sizerun.errors import NotFoundError, NotReadyError
from sizerun.shop.advising import Advising
from sizerun.shop.database import DIALOGS, Row
from sizerun.shop.labels import add_labels, assistant_folder, stored_labels

_SHOWN, _FAINT = 12, 0.02  # products; and how much less likely than the best one a product may be, to be shown


class Dialogs:
    def __init__(self, advising: Advising) -> None:
        self.advising, self.shop, self._lock = advising, advising.shop, Lock()
        self._loaded: tuple[Path, float, int] | None = None
        self._taught: list[Label] = []

    def start(self, text: str, owner: str | None, guest: str) -> Row:
        """`guest` tells one guest from another, so that all their dialogs weigh as one person's."""
        with self._lock:
            dialog = self._assistant().start(text, shopper=owner or f"guest {self.shop.derived(guest)[:6].hex()}")
            view = self._view(name := secrets.token_urlsafe(18), dialog)
        with self.shop.changing(counted=False) as change:
            change.connection.execute(
                DIALOGS.insert().values(id=name, owner=owner, state=dialog.state(), time=time.time())
            )
        return view

    def turn(self, name: str, owner: str | None, step: Callable[[Dialog], None] | None) -> Row:
        """Take a `step` in a dialog of the `owner`, or of a guest."""
        with self.shop.engine.connect() as connection:
            stored = connection.execute(DIALOGS.select().where(DIALOGS.c.id == name)).first()
        if not stored or stored.owner not in (None, owner):
            raise NotFoundError("There is no such dialog. Start a new one")
        with self._lock:
            dialog = self._assistant().resume(stored.state)
            self._taught = taught = list[Label]()
            if step:
                step(dialog)
            view = self._view(name, dialog)
        with self.shop.changing(counted=False) as change:
            unchanged = DIALOGS.update().where(DIALOGS.c.id == name, DIALOGS.c.time == stored.time)
            if not change.connection.execute(unchanged.values(state=dialog.state(), time=time.time())).rowcount:
                raise NotReadyError("The dialog has moved on meanwhile. Fetch it again")
            add_labels(change.connection, taught)
        return view

    def learned(self) -> pl.DataFrame:
        with self._lock:
            return self._assistant().learned()

    def picture(self, style: str) -> bytes:
        with self._lock:
            self._assistant()
            picture = self._pictures.get(style)
        if not picture:
            raise NotFoundError("There is no picture of this style")
        return picture

    def _assistant(self) -> Assistant:
        """The latest index, with every label that is stored by now."""
        if not (folder := assistant_folder(self.shop)):
            raise NotReadyError("There is no assistant yet. Upload a catalog and index it")
        if (stamp := (folder, folder.stat().st_ino, self.shop.settings.undone)) != self._loaded:
            self._current, self._last_label, self._loaded = Assistant.load(folder), 0, stamp
            self._current.teach = lambda labels: self._taught.extend(labels)  # type: ignore[method-assign]
            self._pictures = saving.thumbnails_of(folder)
            self._keys = {key(style): style for style in self._current.learning.row}
        with self.shop.engine.connect() as connection:
            labels = stored_labels(connection, self._last_label)
        self._last_label = max(labels, default=self._last_label)
        self._current.learning.add(labels.values())
        self._current.learning.update()
        return self._current

    def _view(self, name: str, dialog: Dialog) -> Row:
        dialog.exclude(self._keys[style] for style in self.advising.gone() if style in self._keys)
        question, rows, chances = dialog.next_question(), dialog.learning.row, dialog.belief.product

        def product(style: str) -> Row:
            title = dialog.assistant.products.titles[rows[style]] if style in rows else None
            return {"style": style, "title": title or style, "picture": style in self._pictures}

        shown = (
            ()
            if not question
            else [question.style]
            if question.style
            else question.options * (question.kind == "example")
        )
        return {
            "id": name,
            "question": question and vars(question) | {"text": question.text, "products": list(map(product, shown))},
            "products": [
                product(style) for style in dialog.best(_SHOWN) if chances[rows[style]] >= _FAINT * chances.max()
            ],
        }
