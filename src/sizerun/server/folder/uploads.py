"""The planner's files: one of each kind, each with its own way of reading it."""

import re
import secrets
import shutil
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import get_args
from zipfile import ZipFile

from sizerun.errors import InputError, NotFoundError
from sizerun.io.filetypes.archives import ENDINGS, check_file
from sizerun.runtime.storage import replacing
from sizerun.server.folder.columns import Preview, preview_file
from sizerun.server.folder.personal import OF_CUSTOMERS, names_customers, without_customers
from sizerun.server.settings import FileKind, Reading
from sizerun.server.shop import Shop, Upload

ARRIVING = ".arriving"
"""A file of this name lies beside an upload until it is accepted."""
MOST_UNPACKED = 2**29
"""The bytes that an upload may unpack to."""

_DEVICE = re.compile(r"(?i)\s*(con|prn|aux|nul|com\d|lpt\d)\s*")  # on Windows, whatever the ending


def files_in_use(shop: Shop) -> dict[str, Upload]:
    """A `shop`'s file of each kind: the one that was uploaded, or else the folder's own.

    The folder's own orders and returns are never used, as they may hold customers who have been erased.
    """
    own = {kind: Upload(name=f"{kind}.csv") for kind in get_args(FileKind) if kind not in OF_CUSTOMERS}
    known = own | shop.settings.files
    return {kind: upload for kind, upload in known.items() if upload and path_of(shop, upload).is_file()}


def path_of(shop: Shop, upload: Upload) -> Path:
    """Where a `shop` keeps an `upload`. Once a customer is erased from it, the rest is a zip of Parquet."""
    if not upload.id:
        return shop.folder / upload.name
    path = shop.folder / "uploads" / upload.id / upload.name
    return rest if (rest := _rest_of(path, upload)).exists() else path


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
    check_file(path, MOST_UNPACKED)
    shown = preview_file(path, kind, upload.reading)
    upload.personal = names_customers(path, kind, upload.reading)
    with shop.changing() as change:
        change.settings.files[kind] = upload
        if kind == "sales":  # the folder's own stock and stores go with its own sales
            change.settings.files.setdefault("stock", None)
            change.settings.files.setdefault("stores", None)
    return shown


def preview(shop: Shop, kind: FileKind) -> Preview:
    """How a `shop`'s file of some `kind` is understood."""
    upload = _in_use(shop, kind)
    return replace(preview_file(path_of(shop, upload), kind, upload.reading), name=upload.name)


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


def erase_from(shop: Shop, kind: str, upload: Upload, names: Collection[str], orders: Collection[str]) -> bool:
    """Take a customer's rows out of an upload, and say if it had any. One that cannot be read is deleted.

    Args:
        shop: Whose upload it is.
        kind: What kind of table it is.
        upload: The upload.
        names: Those by which the file may know the customer.
        orders: The numbers and ids of their orders.
    """
    if not (path := path_of(shop, upload)).is_file():
        return False
    try:
        rest = without_customers(path, kind, upload.reading, names, orders)
    except InputError:
        path.unlink()
        return False
    if rest is None:
        return False
    with replacing(_rest_of(path, upload)) as scratch, ZipFile(scratch, "w") as archive:
        for at, sheet in enumerate(rest):  # a sheet's name may be its date
            with archive.open(f"{at:04}/{sheet.own_name.rpartition('/')[2]}.parquet", "w") as member:
                sheet.frame.write_parquet(member)
    path.with_name(upload.name).unlink(missing_ok=True)
    return True


def _rest_of(path: Path, upload: Upload) -> Path:
    return path.with_name(f"{upload.name}.zip")


def _in_use(shop: Shop, kind: FileKind) -> Upload:
    if not (upload := files_in_use(shop).get(kind)):
        raise NotFoundError(f"There is no {kind} file")
    return upload


def _safe_name(name: str) -> str:
    """A file's name without any folder, and without characters that a file system might refuse."""
    stem, dot, ending = re.split(r"[/\\]", name)[-1].rpartition(".")
    if (dot + ending).lower() not in ENDINGS:
        raise InputError(f"A file's name must end in one of {', '.join(ENDINGS)}")
    safe = re.sub(r"[^\w -]", "_", stem)[:50]
    return f"{safe if safe and not _DEVICE.fullmatch(safe) else 'file'}.{ending}"
