"""Files and frames of any kind, as a polars frame with its header found."""

import csv
import os
import re
import zipfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import polars as pl

from sizerun.data.text import fold, plain, tidy
from sizerun.errors import AmbiguousInputError, InputError
from sizerun.messages import Setting, listed
from sizerun.runtime.arrays import Flags
from sizerun.settings.reading import ReadOptions

LARGEST_WORKBOOK = 2 * 2**30  # bytes, unpacked
MOST_COLUMNS = 2_000
_WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
_BATCH = 32
_ROWS_ABOVE_HEADER, _HEAD, _HEAD_BYTES = 50, 1_000, 2**23


class ArrowFrame(Protocol):
    """A polars, pandas or Arrow table."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any: ...


@dataclass(frozen=True)
class Sheet:
    """A table as it came, and how to point at its rows."""

    frame: pl.DataFrame
    name: str
    first_row: int = 1
    """The number of the first row of data, as the user would count it."""
    height: int | None = None
    """The height that the table had, where its columns have since been stacked."""
    witnesses: int = 0
    """How many of the last rows are only there to show how other rows of a larger table are written."""
    roles: Mapping[str, str] = field(default_factory=dict)
    """The headers whose roles its format settles. An empty one says that no column has the role."""

    def witness_rows(self) -> Flags:
        """Which rows are `witnesses`."""
        rows = np.zeros(self.frame.height, np.bool_)
        if self.witnesses:
            rows.reshape(-1, self.height or self.frame.height)[:, -self.witnesses :] = True
        return rows

    def where(self, index: int) -> str:
        """The file and the row that a user would find the row with an `index` at."""
        return f"{self.name}, row {self.first_row + index % (self.height or self.frame.height)}"


@dataclass(frozen=True)
class Chunk:
    """Some rows of a table of Parquet, not yet read."""

    pieces: list[pl.LazyFrame]
    witnesses: pl.DataFrame
    path: Path
    first: int

    def read(self) -> Sheet:
        """The rows, and the witnesses after them."""
        with readable(self.path):
            batches = (batch.collect() for batch in in_batches(self.pieces))
            frame = pl.concat([self.witnesses.clear(), *batches, self.witnesses], how="diagonal_relaxed")
            return Sheet(frame, self.path.name, self.first + 1, witnesses=self.witnesses.height)


class HasTable(Protocol):
    """A result that stands for its table, as `Curves` do."""

    @property
    def table(self) -> pl.DataFrame: ...


Source = str | os.PathLike[str] | pl.LazyFrame | ArrowFrame | HasTable | Sheet | Chunk
Sources = Source | Sequence[Source]
"""One table, or a list of tables."""


def several(sources: Sources | None) -> list[Source]:
    """Some `sources`, which may be one table or none, as a list."""
    if isinstance(sources, Sequence) and not isinstance(sources, str):
        return list(sources)
    return [] if sources is None else [sources]


def read_sheet(
    source: Source, what: str, known: set[str], options: ReadOptions, *, empty: bool = False, head: bool = False
) -> Sheet:
    """Read a table as it is.

    Args:
        source: A file, a folder of Parquet, or a frame.
        what: The kind of table, which names a frame in messages and picks a workbook's sheet.
        known: The `plain` headers that are understood. The header is the row with most of them.
        options: Its encoding and its sheet.
        empty: Whether it may have no rows.
        head: Whether its first rows will do.
    """
    if isinstance(source, Sheet | Chunk):
        sheet = source if isinstance(source, Sheet) else source.read()
    elif not isinstance(source, str | os.PathLike):
        sheet = Sheet(_from_frame(source, what), what)
    else:
        with readable(path := Path(source)):
            sheet = _from_path(path, what, known, options, head)
    if sheet.frame.is_empty() and not empty:
        raise InputError(f"{sheet.name}: has no rows")
    # polars would read these headers as patterns.
    patterns = {name: f"({name})" for name in sheet.frame.columns if re.fullmatch(r"\*|\^.*\$", name)}
    return replace(sheet, frame=sheet.frame.rename(patterns)) if patterns else sheet


@contextmanager
def readable(path: Path) -> Iterator[None]:
    """Around reading the file at a `path`, to turn a library's failure into our error."""
    try:
        yield
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror or error})") from error
    except pl.exceptions.PolarsError as error:
        raise InputError(f"{path.name}: cannot be read ({str(error).splitlines()[0][:200]})") from error


def is_parquet(path: Path) -> bool:
    """Whether a `path` is a Parquet file, or a folder."""
    return path.is_dir() or path.suffix.lower() in (".parquet", ".pq")


def _from_path(path: Path, what: str, known: set[str], options: ReadOptions, head: bool) -> Sheet:
    if is_parquet(path):
        batches = (batch.slice(0, _HEAD if head else None).collect() for batch in in_batches(scan_parquet(path)))
        return Sheet(pl.concat(batches, how="diagonal_relaxed"), path.name)
    if path.suffix.lower() in _WORKBOOKS:
        return _from_workbook(path, what, known, options.sheet, _HEAD if head else None)
    return _from_text(_as_utf8(path, options.encoding, head), path.name, known, _HEAD if head else None)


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


def in_batches(files: Sequence[pl.LazyFrame]) -> list[pl.LazyFrame]:
    """A few of some `files` to a query. One query over thousands runs out of polars' threads."""
    return [pl.concat(files[at : at + _BATCH], how="diagonal_relaxed") for at in range(0, len(files), _BATCH)]


def scan_parquet(folder: Path) -> list[pl.LazyFrame]:
    """Each Parquet file below a `folder`, or that one file. A folder named `store=08` gives its files that column."""
    if not folder.is_dir():
        return [pl.scan_parquet(folder, glob=False, hive_partitioning=False)]
    paths = [path for path in sorted(folder.rglob("[!._]*")) if path.is_file() and is_parquet(path)]
    if not paths:
        raise InputError(f"{folder}: the folder holds no Parquet files")
    return [_scan_in_hive(path) for path in paths]


def _scan_in_hive(path: Path) -> pl.LazyFrame:
    """Files are scanned one by one, as their columns may differ. The keys are text, which keeps the 0 of `08`."""
    keys = {part.partition("=")[0]: pl.String for part in path.parent.parts if "=" in part}
    return pl.scan_parquet(path, glob=False, hive_partitioning=bool(keys), hive_schema=keys or None)


def _as_utf8(path: Path, encoding: str | None, head: bool) -> bytes:
    import charset_normalizer

    with path.open("rb") as file:
        data = file.read(_HEAD_BYTES) + file.readline(_HEAD_BYTES) if head else file.read()
        data += file.read(len(data) % 2 * (b"\0" in data[:100]))  # the other half of a line end in UTF-16
    with suppress(UnicodeError, LookupError):
        if encoding:
            return data.decode(encoding).encode()
        usual = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "cp1252"]
        if (best := charset_normalizer.from_bytes(data, cp_isolation=usual, threshold=1.0).best()) is not None:
            return data if best.encoding == "utf_8" else str(best).encode()
    raise InputError(
        f"{path.name}: is not text in {encoding or 'UTF-8, UTF-16 or Windows-1252'}. Name its encoding with ",
        Setting("encoding"),
        ", or give it the ending of its format",
    )


def _from_text(data: bytes, name: str, known: set[str], rows: int | None) -> Sheet:
    if b"\r" in data:
        data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    lines = data[:200_000].decode("utf-8-sig", "ignore").split("\n")[:_ROWS_ABOVE_HEADER]
    candidates = [
        (row, separator, next(csv.reader([line[:100_000]], delimiter=separator, skipinitialspace=True), []))
        for row, line in enumerate(lines)
        for separator in ",;\t|"
    ]
    row, separator, header = candidates[_best_header([cells for *_, cells in candidates], known, name)[0]]
    # Amazon's reports quote nothing, and may have a bare " for inches.
    quoted = b'"' in data and re.search(rb'[\n%b] ?"' % separator.encode(), data)
    if quoted and (spaced := f'{separator} "'.encode()) in data:
        data = data.replace(spaced, f'{separator}"'.encode())
    try:
        frame = pl.read_csv(
            data,
            skip_lines=row + 1,
            n_rows=rows,
            has_header=False,
            separator=separator,
            quote_char='"' if quoted else None,
            schema={str(column): pl.String for column in range(len(header) + 1)},
            truncate_ragged_lines=True,
            missing_columns="insert",
            extra_columns="ignore",
            raise_if_empty=False,
        )
    except pl.exceptions.ComputeError as error:
        odd = (at for at, line in enumerate(data.split(b"\n"), 1) if at > row + 1 and line.count(b'"') % 2)
        raise InputError(
            f'{name}, near row {next(odd, row + 2)}: a quotation mark (") is not closed, or not doubled'
        ) from error
    sheet = Sheet(_named(frame[:, :-1], header), name, row + 2)
    if len(spilled := (frame[:, -1].str.strip_chars() != "").arg_true()):
        raise InputError(
            f"{sheet.where(spilled[0])}: has more cells than the header. "
            f"A value that holds {separator!r} must be in quotation marks"
        )
    return sheet


def sheet_names(path: Path) -> list[str]:
    """The sheets of the workbook at a `path`; none if it is no workbook that can be read."""
    import fastexcel

    if path.suffix.lower() not in _WORKBOOKS or not path.is_file():
        return []
    check_unpacked(path, LARGEST_WORKBOOK)
    with suppress(fastexcel.FastExcelError):
        return fastexcel.read_excel(path).sheet_names
    return []


def check_unpacked(path: Path, most: int) -> None:
    """Refuse a workbook at a `path` that unpacks to more than `most` bytes."""
    with suppress(zipfile.BadZipFile), zipfile.ZipFile(path) as archive:
        if sum(part.file_size for part in archive.infolist()) > most:
            raise InputError(f"{path.name}: unpacks to more than {most / 2**30:g} GB. Save it as CSV or Parquet")


def _from_workbook(path: Path, what: str, known: set[str], wanted: Sequence[str], rows: int | None) -> Sheet:
    import fastexcel

    path.stat()
    try:
        check_unpacked(path, LARGEST_WORKBOOK)
        book = fastexcel.read_excel(path)
        names = [name for name in book.sheet_names if fold(name) in map(fold, wanted)] or book.sheet_names
        grids = {
            name: book.load_sheet(name, header_row=None, skip_rows=0, n_rows=rows, dtypes="string").to_polars()
            for name in names
        }
    except fastexcel.FastExcelError as error:
        raise InputError(f"{path.name}: is not a workbook that can be read") from error
    headers = {
        name: _best_header(islice(grid.iter_rows(), _ROWS_ABOVE_HEADER), known, path.name)
        for name, grid in grids.items()
        if not grid.is_empty()
    }
    if not headers:
        raise InputError(f"{path.name}: is empty")
    most = max(score for _, score in headers.values())
    best = [name for name, (_, score) in headers.items() if fold(name) == what and score]
    best = best or [name for name, (_, score) in headers.items() if score == most]
    if len(best) > 1 and most:
        raise AmbiguousInputError(
            f"{path.name}: several sheets could hold the {what}: {listed(best)}. Choose with ",
            Setting("sheet", best[0]),
        )
    grid, row = grids[best[0]], headers[best[0]][0]
    name = path.name if len(book.sheet_names) == 1 else f"{path.name}, sheet {best[0]}"
    return Sheet(_named(grid[row + 1 :], grid.row(row)), name, row + 2)


def _best_header(rows: Iterable[Sequence[str | None]], known: set[str], name: str) -> tuple[int, int]:
    """The index of the row most like a header, and how many of its cells are `known` headers."""
    filled = [[plain(cell) for cell in row if cell and cell.strip()] for row in rows]
    scores = [(len(known.intersection(cells)), len(cells)) for cells in filled]
    found, width = max(scores, default=(0, 0))
    if not width:
        raise InputError(f"{name}: is empty")
    if width > MOST_COLUMNS:
        raise InputError(f"{name}: has more than {MOST_COLUMNS:,} columns")
    return next(at for at, score in enumerate(scores) if score[0] == found and (found or score[1] == width)), found


def _named(frame: pl.DataFrame, header: Sequence[str | None]) -> pl.DataFrame:
    names: dict[str, str] = {}
    for at, (old, cell) in enumerate(zip(frame.columns, header, strict=True), 1):
        name = re.sub(" 00:00:00$", "", tidy(cell or "")) or f"(column {at})"
        names[old] = f"{name} (column {at})" if name in names.values() else name
    return frame.rename(names)
