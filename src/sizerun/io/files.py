"""Files, folders, archives and frames of any kind, as sheets."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from io import BytesIO
from pathlib import Path
from typing import Any, Protocol

import polars as pl

from sizerun.errors import InputError
from sizerun.io.filetypes import markup, workbooks
from sizerun.io.filetypes.archives import MOST_FILES, may_be_table, unpacked
from sizerun.io.filetypes.delimited import as_utf8, read_delimited
from sizerun.io.filetypes.parquet import in_batches, is_parquet, read_parquet
from sizerun.io.sheets import Sheet
from sizerun.settings.reading import ReadOptions

_HEAD, _HEAD_BYTES = 1_000, 2**23


class ArrowFrame(Protocol):
    """A polars, pandas or Arrow table."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any: ...


@dataclass(frozen=True)
class Chunk:
    """Some rows of a table of Parquet, not yet read."""

    pieces: list[pl.LazyFrame]
    witnesses: pl.DataFrame
    path: Path
    first: int
    roles: Mapping[str, str]
    """Those that the table's first rows show by their cells, so that all chunks agree on them."""

    def read(self) -> Sheet:
        """The rows, and the witnesses after them."""
        with readable(self.path):
            batches = (batch.collect() for batch in in_batches(self.pieces))
            frame = pl.concat([self.witnesses.clear(), *batches, self.witnesses], how="diagonal_relaxed")
            return Sheet(frame, self.path.name, self.first + 1, witnesses=self.witnesses.height, roles=self.roles)


class HasTable(Protocol):
    """A result that stands for its table, as `Curves` do."""

    @property
    def table(self) -> pl.DataFrame: ...


OneSource = str | os.PathLike[str] | pl.LazyFrame | ArrowFrame | HasTable | Sheet | Chunk
Source = OneSource | Sequence[OneSource]
"""A file, a folder, an archive or a frame; or a list of them."""


def several(source: Source | None) -> list[OneSource]:
    """A `source`, which may be one or none, as a list."""
    if isinstance(source, Sequence) and not isinstance(source, str):
        return list(source)
    return [] if source is None else [source]


def path_of(source: Source | None) -> Path | None:
    """The path of a `source` that is just one."""
    given = several(source)
    return Path(given[0]) if len(given) == 1 and isinstance(given[0], str | os.PathLike) else None


def read_files(
    source: OneSource, what: str | None, known: set[str], options: ReadOptions, *, head: bool = False
) -> list[list[Sheet]]:
    """Read each file of a source as it is. A workbook may give several sheets.

    Args:
        source: A file, a folder, an archive or a frame.
        what: The kind of table, which names a frame in messages and picks a workbook's sheets; or None for any.
        known: The `plain` headers that are understood. The header is the row with most of them.
        options: Its encoding and its sheets.
        head: Whether the first rows of each will do.
    """
    if isinstance(source, Sheet | Chunk):
        return [[source if isinstance(source, Sheet) else _without_patterns(source.read())]]
    if not (path := path_of(source)):
        return [[_without_patterns(Sheet(_from_frame(source, what or "table"), what or "table"))]]
    rows = _HEAD if head else None
    with readable(path):
        if is_parquet(path):
            return [[_without_patterns(read_parquet(path, rows))]]
        files = (saved for name, one in _paths_below(path).items() for saved in unpacked(name, _bytes(one, head)))
        return [list(map(_without_patterns, _from_bytes(*saved, what, known, options, rows))) for saved in files]


@contextmanager
def readable(path: Path) -> Iterator[None]:
    """Around reading the file at a `path`, to turn a library's failure into our error."""
    try:
        yield
    except OSError as error:
        raise InputError(f"{error.filename or path}: cannot be read ({error.strerror or error})") from error
    except pl.exceptions.PolarsError as error:
        raise InputError(f"{path.name}: cannot be read ({str(error).splitlines()[0][:200]})") from error


def _paths_below(path: Path) -> dict[str, Path]:
    """By the names that messages give them."""
    if not path.is_dir():
        return {path.name: path}
    paths = {one.relative_to(path).as_posix(): one for one in sorted(path.rglob("*"))}
    paths = {name: one for name, one in paths.items() if may_be_table(name) and one.is_file()}
    if not 0 < len(paths) <= MOST_FILES:
        problem = f"more than {MOST_FILES:,} files" if paths else "no CSV, workbook or Parquet files"
        raise InputError(f"{path}: the folder holds {problem}")
    return paths


def _bytes(path: Path, head: bool) -> bytes:
    """Only text can be read in part."""
    with path.open("rb") as file:
        data = file.read(_HEAD_BYTES if head else -1)
        if data.startswith((b"\x1f\x8b", b"PAR1")) or workbooks.is_workbook(data):
            return data + file.read() if head else data
        data += file.readline(_HEAD_BYTES)
        return data + file.read(len(data) % 2 * (b"\0" in data[:100]))  # the other half of a line end in UTF-16


def _from_bytes(
    name: str, data: bytes, what: str | None, known: set[str], options: ReadOptions, rows: int | None
) -> list[Sheet]:
    if data.startswith(b"PAR1") and data.endswith(b"PAR1"):
        return [Sheet(pl.read_parquet(BytesIO(data), n_rows=rows), name)]
    if workbooks.is_workbook(data):
        grids = workbooks.read_grids(data, name, options.sheet, rows)
    elif markup.is_markup(data := as_utf8(data, name, options.encoding)):
        grids = {**markup.read_grids(data, name)}
    else:
        return [read_delimited(data, name, known, rows)]
    return workbooks.choose_sheets(grids, name, what, known, options.sheet)


def _from_frame(source: Any, what: str) -> pl.DataFrame:
    if isinstance(source, pl.DataFrame | pl.LazyFrame):
        return source.lazy().collect()
    if type(source).__module__.startswith("pandas"):
        named = source.reset_index() if any(source.index.names) else source
        mixed = {name: "string" for name, dtype in named.dtypes.items() if dtype == "object"}
        frame: pl.DataFrame = pl.from_pandas(named.astype(mixed))
        return frame
    if not hasattr(source, "__arrow_c_stream__"):
        raise InputError(f"{what}: expected a path or a data frame, not {type(source).__name__}")
    return pl.DataFrame(source)


def _without_patterns(sheet: Sheet) -> Sheet:
    """polars would read these headers as patterns."""
    patterns = {name: f"({name})" for name in sheet.frame.columns if re.fullmatch(r"\*|\^.*\$", name)}
    return replace(sheet, frame=sheet.frame.rename(patterns)) if patterns else sheet
