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
from sizerun.server.db.tables import DIALOGS, Row
from sizerun.server.live.advising import LiveAdvisor
from sizerun.server.live.labels import add_labels, assistant_folder, stored_labels

_MOST_SHOWN = 12  # products
_FAINT = 0.02  # the least chance that a product which is shown may have, as a share of the best one's


class Dialogs:
    """One server's assistant. It takes one turn at a time."""

    def __init__(self, advising: LiveAdvisor) -> None:
        """The same server's `advising` gives the shop, and says which styles are sold out."""
        self.advising = advising
        self.shop = advising.shop
        self._lock = Lock()
        self._loaded: tuple[Path, int, int] | None = None
        """What was loaded: the index's folder and its inode, and the revision at which a label was last removed."""
        self._taught: list[Label] = []
        """The labels of the turn that is being taken."""

    def start(self, text: str, owner: str | None, guest: str) -> Row:
        """Start a dialog, and return its id, its question and its products.

        Args:
            text: What the shopper typed.
            owner: The shopper, unless they are a guest.
            guest: Tells one guest from another, so that all their dialogs weigh as one person's.
        """
        name = secrets.token_urlsafe(18)
        shopper = owner or f"guest {self.shop.hashed(guest)[:6].hex()}"
        with self._lock:
            dialog = self._assistant().start(text, shopper=shopper)
            view = self._view(name, dialog)
        with self.shop.changing(counted=False) as change:
            row = {"id": name, "owner": owner, "state": dialog.state(), "time": time.time()}
            change.connection.execute(DIALOGS.insert().values(row))
        return view

    def turn(self, name: str, owner: str | None, step: Callable[[Dialog], None] | None) -> Row:
        """Take any `step` in the dialog whose id is `name`, if it is the `owner`'s or a guest's. Returns as `start`."""
        with self.shop.engine.connect() as connection:
            stored = connection.execute(DIALOGS.select().where(DIALOGS.c.id == name)).first()
        if not stored or stored.owner not in (None, owner):
            raise NotFoundError("There is no such dialog. Start a new one")
        taught: list[Label] = []
        with self._lock:
            dialog = self._assistant().resume(stored.state)
            self._taught = taught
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
        """Every label that shoppers have given."""
        with self._lock:
            return self._assistant().learned()

    def picture(self, style: str) -> bytes:
        """The thumbnail of a `style`, as JPEG."""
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
        latest = folder, folder.stat().st_ino, self.shop.settings.undone
        if latest != self._loaded:
            self._load(folder)
            self._loaded = latest
        with self.shop.engine.connect() as connection:
            labels = stored_labels(connection, self._last_label)
        self._last_label: int = max(labels, default=self._last_label)
        self._current.learning.add(labels.values())
        self._current.learning.update()
        return self._current

    def _load(self, folder: Path) -> None:
        self._current: Assistant = Assistant.load(folder)
        # A label counts once it is stored, and then on every server alike.
        self._current.teach = lambda labels: self._taught.extend(labels)  # type: ignore[method-assign]
        self._last_label = 0
        self._pictures: dict[str, bytes] = saving.thumbnails_of(folder)
        self._styles_by_key = {key(style): style for style in self._current.learning.row}

    def _view(self, name: str, dialog: Dialog) -> Row:
        sold_out = self.advising.sold_out_styles()
        dialog.exclude(self._styles_by_key[one] for one in sold_out if one in self._styles_by_key)
        question = dialog.next_question()
        rows, chances = dialog.learning.row, dialog.belief.product

        def product(style: str) -> Row:
            title = dialog.assistant.products.titles[rows[style]] if style in rows else None
            return {"style": style, "title": title or style, "picture": style in self._pictures}

        asked = None
        if question:
            examples = question.options if question.kind == "example" else ()
            pictured = [question.style] if question.style else examples
            asked = vars(question) | {"text": question.text, "products": list(map(product, pictured))}
        likely = [style for style in dialog.best(_MOST_SHOWN) if chances[rows[style]] >= _FAINT * chances.max()]
        return {"id": name, "question": asked, "products": list(map(product, likely))}
