"""Zip and gzip, unpacked in memory and within a limit."""

import gzip
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import suppress
from io import BytesIO
from pathlib import Path, PurePosixPath

from sizerun.errors import InputError

MOST_UNPACKED = 2 * 2**30  # bytes
MOST_FILES = 5_000
_ENDINGS = (".csv", ".tsv", ".tab", ".txt", ".xlsx", ".xlsm", ".xlsb", ".xls", ".ods", ".parquet", ".pq", ".gz", ".zip")
_OF_A_WORKBOOK = {"[Content_Types].xml", "mimetype"}


def may_be_table(path: str) -> bool:
    """Whether a `path` within a folder or an archive has a table's ending, and is no hidden or temporary file."""
    own = PurePosixPath(path)
    spare = any(part.lower().startswith((".", "__", "~$", "readme", "licen")) for part in own.parts)
    return own.suffix.lower() in _ENDINGS and not spare


def check_unpacked(file: Path | BytesIO, name: str, most: int = MOST_UNPACKED) -> None:
    """Refuse a `file` with a `name` that is a workbook or an archive, and unpacks to more than `most` bytes."""
    with suppress(zipfile.BadZipFile), zipfile.ZipFile(file) as archive:
        if sum(part.file_size for part in archive.infolist()) > most:
            raise _too_large(name, most)


def unpacked(name: str, data: bytes, most: int = MOST_UNPACKED) -> list[tuple[str, bytes]]:
    """The name and the bytes of each table in the `data` of a file with a `name`, up to `most` bytes in all."""
    found = []
    try:
        for outer in _members(name, data, most):
            for member in _members(*outer, most):  # a zip may hold gzipped files, and no deeper
                found.append(member)
                if (most := most - len(member[1]) * (member[1] is not data)) < 0:
                    raise _too_large(name, MOST_UNPACKED)
    except (zipfile.BadZipFile, gzip.BadGzipFile, zlib.error, EOFError, NotImplementedError) as error:
        raise InputError(f"{name}: is an archive that is cut short or cannot be unpacked ({error})") from error
    if not 0 < len(found) <= MOST_FILES:
        raise InputError(f"{name}: holds {f'more than {MOST_FILES:,} files' if found else 'no table'}")
    return found


def _members(name: str, data: bytes, most: int) -> Iterator[tuple[str, bytes]]:
    if data.startswith(b"\x1f\x8b"):
        if len(content := gzip.GzipFile(fileobj=BytesIO(data)).read(most + 1)) > most:
            raise _too_large(name, MOST_UNPACKED)
        yield name, content
    elif data.startswith(b"PK") and zipfile.is_zipfile(file := BytesIO(data)):
        check_unpacked(file, name, most)
        with zipfile.ZipFile(file) as archive:
            if _OF_A_WORKBOOK & set(archive.namelist()):
                yield name, data
                return
            for member in sorted(archive.infolist(), key=lambda member: member.filename):
                if member.flag_bits & 1:
                    raise InputError(f"{name}: has a password. Unpack it, and give the files")
                if may_be_table(member.filename):
                    yield f"{member.filename} in {name}", archive.read(member)
    else:
        yield name, data


def _too_large(name: str, most: int) -> InputError:
    return InputError(f"{name}: unpacks to more than {most / 2**30:.2g} GB. Give its tables as CSV or Parquet")
