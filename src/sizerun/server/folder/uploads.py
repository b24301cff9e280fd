"""The planner's files: one of each kind, each with its own way of reading it."""

import re
import secrets
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import get_args

from sizerun.data.text import plain
from sizerun.errors import InputError, NotFoundError
from sizerun.io import roles
from sizerun.io.filetypes.archives import check_unpacked
from sizerun.server.folder.columns import Preview, preview_file
from sizerun.server.settings import FileKind, Reading
from sizerun.server.shop import Shop, Upload

ARRIVING = ".arriving"
"""A file of this name lies beside an upload until it is accepted."""
MOST_UNPACKED = 2**29
"""The bytes that an uploaded workbook may unpack to."""

_ENDINGS = (".csv", ".tsv", ".txt", ".xlsx", ".xlsm", ".xls", ".ods", ".parquet")
_OF_CUSTOMERS = ("orders", "returns")
_CUSTOMER_HEADERS = set[str]().union(*roles.ORDERS["customer"])


def files_in_use(shop: Shop) -> dict[str, Upload]:
    """A `shop`'s file of each kind: the one that was uploaded, or else the folder's own.

    The folder's own orders and returns are never used, as they may hold customers who have been erased.
    """
    own = {kind: Upload(name=f"{kind}.csv") for kind in get_args(FileKind) if kind not in _OF_CUSTOMERS}
    known = own | shop.settings.files
    return {kind: upload for kind, upload in known.items() if upload and path_of(shop, upload).is_file()}


def path_of(shop: Shop, upload: Upload) -> Path:
    """Where a `shop` keeps an `upload`."""
    return shop.folder / "uploads" / upload.id / upload.name if upload.id else shop.folder / upload.name


@contextmanager
def receiving(shop: Shop, name: str, reading: Reading) -> Iterator[Upload]:
    """Yield a `shop`'s new upload with a `name` and a `reading`, to write and `accept`. A failure leaves nothing."""
    upload = Upload(id=secrets.token_hex(8), name=_safe_name(name), reading=reading, time=time.time())
    folder = path_of(shop, upload).parent
    with shop.changing(counted=False) as change:  # so that it is not cleared out before it is marked
        change.settings.pairing.uploads.append(folder.name)
        folder.mkdir(0o700, parents=True)
        (folder / ARRIVING).touch()
    try:
        yield upload
        (folder / ARRIVING).unlink()
    except BaseException:
        shutil.rmtree(folder, ignore_errors=True)
        raise


def accept(shop: Shop, kind: FileKind, upload: Upload) -> Preview:
    """Make an `upload` a `shop`'s file of some `kind`, if it can be read."""
    path = path_of(shop, upload)
    check_unpacked(path, path.name, MOST_UNPACKED)
    shown = preview_file(path, kind, upload.reading)
    upload.personal = kind in _OF_CUSTOMERS or not _CUSTOMER_HEADERS.isdisjoint(map(plain, shown.sheet.frame.columns))
    with shop.changing() as change:
        change.settings.files[kind] = upload
        if kind == "sales":  # the folder's own stock and stores go with its own sales
            change.settings.files.setdefault("stock", None)
            change.settings.files.setdefault("stores", None)
    return shown


def preview(shop: Shop, kind: FileKind) -> Preview:
    """How a `shop`'s file of some `kind` is understood."""
    upload = _in_use(shop, kind)
    return preview_file(path_of(shop, upload), kind, upload.reading)


def set_reading(shop: Shop, kind: FileKind, reading: Reading) -> Preview:
    """Store a `reading` for a `shop`'s file of some `kind`, if it fits the file."""
    upload = _in_use(shop, kind)
    shown = preview_file(path_of(shop, upload), kind, reading)
    with shop.changing() as change:
        change.settings.files[kind] = upload.model_copy(update={"reading": reading})
    return shown


def remove(shop: Shop, kind: FileKind) -> None:
    """Stop using a `shop`'s file of some `kind`. An upload is then cleared out, and the folder's own file stays."""
    with shop.changing() as change:
        change.settings.files[kind] = None


def _in_use(shop: Shop, kind: FileKind) -> Upload:
    if not (upload := files_in_use(shop).get(kind)):
        raise NotFoundError(f"There is no {kind} file")
    return upload


def _safe_name(name: str) -> str:
    """A file's name without any folder, and without characters that a file system might refuse."""
    stem, dot, ending = re.split(r"[/\\]", name)[-1].rpartition(".")
    if (dot + ending).lower() not in _ENDINGS:
        raise InputError(f"A file's name must end in one of {', '.join(_ENDINGS)}")
    safe = re.sub(r"[^\w -]", "_", stem)[:50]
    return f"{safe or 'file'}.{ending}"
