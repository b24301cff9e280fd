"""Whether a folder and a database are the two halves of one shop.

The folder's `hash.key` is the shop's identity. The database holds a fingerprint of it, and the ids of the folder's
uploads and results. So an empty database, another shop's, and an old copy of the shop's own are each found out.
"""

import hmac
import logging
import shutil
from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel

from sizerun.errors import InputError, SizerunError
from sizerun.messages import Setting
from sizerun.runtime.storage import secret_in

HASH_KEY, SET_ASIDE = "hash.key", "set-aside"

_ID = "[0-9a-f]" * 16


class Pairing(BaseModel):
    """What a database knows of its folder."""

    fingerprint: str | None = None
    """That of the folder's key. A new database has none, nor has one that only sizerun 0.1 has used."""
    uploads: list[str] = []
    """The ids of the uploads that were begun and are not yet cleared out. No other upload is ever deleted."""
    moved_to: str | None = None
    """The name of the database that has taken this one's place."""

    def check_not_moved(self) -> None:
        """Refuse a database that the shop has left."""
        if self.moved_to:
            raise SizerunError(f"The shop has moved to {self.moved_to}. Start sizerun serve on that database")


@dataclass(frozen=True)
class Contents:
    """What a database says of the files that its folder should hold."""

    is_new: bool
    """Whether no shop has used it."""
    known: set[str]
    """The ids of all its jobs, and of the uploads that it or they read."""
    expected: set[str]
    """The ids of its uploads in use, and of its jobs that made a result."""


def pair(folder: Path, database: str, pairing: Pairing, contents: Contents, *, adopt: bool = False) -> None:
    """Record that a folder and a database belong together, or refuse them if they do not. Nothing is deleted.

    Args:
        folder: It gets its key here, if the shop is new.
        database: Its name, for messages.
        pairing: What it knows of its folder, which is brought up to date.
        contents: What else it holds.
        adopt: Pair them even so, and set aside the files that the database does not know.
    """
    stored = _stored(folder)
    unknown = [path for path in stored if path.name not in contents.known and path.name not in pairing.uploads]
    if adopt:
        pairing.moved_to = None
    elif problem := _mismatch(folder, pairing, contents, stored, unknown):
        raise InputError(
            f"{folder} does not go with {database}: {problem}. Nothing was deleted. If the right one is lost for good, "
            "sizerun serve pairs these two with ",
            Setting("adopt", True),
        )
    _set_aside(folder, unknown)
    uploads = {path.name for path in stored if path.parent.name == "uploads" and path not in unknown}
    pairing.uploads = sorted({*pairing.uploads, *uploads})
    pairing.fingerprint = _fingerprint(folder)


def _mismatch(folder: Path, pairing: Pairing, contents: Contents, stored: list[Path], unknown: list[Path]) -> str:
    """What is wrong, with its cure; empty if nothing is."""
    has_key = (folder / HASH_KEY).is_file()
    another_shop = "the database is another shop's. Name this shop's own database, or that shop's folder"
    if contents.is_new:
        cure = "Name the shop's own database, or bring its rows over with sizerun move"
        return f"the folder holds a shop, and the database is empty. {cure}" if has_key or stored else ""
    if not has_key:
        cure = f"Name that shop's folder, restore its {HASH_KEY}, or give a new shop an empty database"
        return f"the database holds a shop, and the folder lacks its {HASH_KEY}. {cure}"
    if not pairing.fingerprint:  # so only the files can tell
        shares_files = len(unknown) < len(stored)
        return another_shop if (stored or contents.expected) and not shares_files else ""
    if pairing.fingerprint != _fingerprint(folder):
        return another_shop
    if unknown:
        example = unknown[0].relative_to(folder).as_posix()
        return f"the database does not know {example}, so one is an older copy. Use the latest of each"
    return ""


def _stored(folder: Path) -> list[Path]:
    """The folders of the uploads and the results that hold a file."""
    return sorted({file.parent for part in ("uploads", "results") for file in folder.glob(f"{part}/{_ID}/[!.]*")})


def _set_aside(folder: Path, paths: list[Path]) -> None:
    for path in paths:
        target = folder / SET_ASIDE / path.relative_to(folder)
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.move(path, target)
        said = "The database does not know %s, which is now %s. Erasing does not reach it there: delete it when you can"
        logging.getLogger("sizerun").warning(said, path, target)


def _fingerprint(folder: Path) -> str:
    return hmac.digest(secret_in(folder / HASH_KEY).encode(), b"\0pairing", "sha256").hex()
