"""Zip and gzip, unpacked in memory and within a limit."""

import gzip
import zipfile
import zlib
from collections.abc import Iterator
from io import BytesIO
from pathlib import Path, PurePosixPath

from sizerun.errors import InputError

MOST_UNPACKED = 2 * 2**30  # bytes
MOST_FILES = 5_000
ENDINGS = (".csv", ".tsv", ".tab", ".txt", ".xlsx", ".xlsm", ".xlsb", ".xls", ".ods", ".parquet", ".pq", ".gz", ".zip")
_OF_A_WORKBOOK = {"[Content_Types].xml", "mimetype"}
_GZIP, _ZIP = b"\x1f\x8b", b"PK"


def may_be_table(path: str) -> bool:
    """Whether a `path` within a folder or an archive has a table's ending, and is no hidden or temporary file."""
    own = PurePosixPath(path)
    spare = any(part.lower().startswith((".", "__", "~$", "readme", "licen")) for part in own.parts)
    return own.suffix.lower() in ENDINGS and not spare


def check_file(path: Path, most: int = MOST_UNPACKED) -> None:
    """Refuse the file at a `path` if it is a workbook or an archive that unpacks to more than `most` bytes."""
    with path.open("rb") as file:
        if file.read(2) in (_GZIP, _ZIP):
            unpacked(path.name, path.read_bytes(), most)


def unpacked(name: str, data: bytes, most: int = MOST_UNPACKED) -> list[tuple[str, bytes]]:
    """The name and the bytes of each table in the `data` of a file with a `name`, up to `most` bytes in all."""
    found, budget = list[tuple[str, bytes]](), _Budget(name, most)
    try:
        for outer in _members(name, data, budget):
            found += [outer] if outer[1] is data else _members(*outer, budget)  # a zip may hold gzip, and no deeper
    except (zipfile.BadZipFile, gzip.BadGzipFile, zlib.error, EOFError, NotImplementedError) as error:
        raise InputError(f"{name}: is an archive that is cut short or cannot be unpacked ({error})") from error
    if not 0 < len(found) <= MOST_FILES:
        raise InputError(f"{name}: holds {f'more than {MOST_FILES:,} files' if found else 'no table'}")
    return found


class _Budget:
    """The bytes that one file may yet unpack to."""

    def __init__(self, name: str, most: int) -> None:
        self.left = most
        self._refusal = f"{name}: unpacks to more than {most / 2**30:.2g} GB. Give its tables as CSV or Parquet"

    def spend(self, size: int) -> None:
        self.left -= size
        if self.left < 0:
            raise InputError(self._refusal)


def _members(name: str, data: bytes, budget: _Budget) -> Iterator[tuple[str, bytes]]:
    if data.startswith(_GZIP):
        content = gzip.GzipFile(fileobj=BytesIO(data)).read(budget.left + 1)
        budget.spend(len(content))
        yield name, content
    elif data.startswith(_ZIP) and zipfile.is_zipfile(file := BytesIO(data)):
        with zipfile.ZipFile(file) as archive:
            budget.spend(sum(part.file_size for part in archive.infolist()))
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
