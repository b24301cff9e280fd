"""Text with a separator between its cells."""

import csv
import re
from contextlib import suppress

import polars as pl

from sizerun.errors import InputError
from sizerun.io.sheets import ROWS_ABOVE_HEADER, Sheet, best_header, refuse_second_table, under_header
from sizerun.messages import Setting

# With Windows-1250 among these, most Western European files would be taken for it.
_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "cp1252", "cp1251", "cp1253", "cp932"]


def as_utf8(data: bytes, name: str, encoding: str | None) -> bytes:
    """The `data` of the file with a `name`, whose `encoding` may be known."""
    import charset_normalizer

    with suppress(UnicodeError, LookupError):
        if encoding:
            return data.decode(encoding).encode()
        readings = charset_normalizer.from_bytes(data, cp_isolation=_ENCODINGS, threshold=1.0)
        # It ranks by how the words look, though no other text is UTF-8 by chance. Only UTF-16 has zero bytes.
        if any("utf_8" in one.could_be_from_charset for one in readings) and b"\0" not in data[:100]:
            return data
        if readings:
            return str(readings.best()).encode()
    problem = f"{name}: is not text in {encoding or 'a usual encoding'}, nor a workbook. Name its encoding with "
    raise InputError(problem, Setting("encoding"))


def read_delimited(data: bytes, name: str, known: set[str], rows: int | None) -> Sheet:
    """So many `rows` of the UTF-8 `data` of the file with a `name`, below the line with most of the `known` headers."""
    if b"\r" in data:
        data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    lines = data[:200_000].decode("utf-8-sig", "ignore").split("\n")[:ROWS_ABOVE_HEADER]
    splits = {
        mark: [next(csv.reader([line[:100_000]], delimiter=mark, skipinitialspace=True), []) for line in lines]
        for mark in ",;\t|"
    }
    headers = {mark: best_header(cells, known, name) for mark, cells in splits.items()}
    separator = max(
        headers, key=lambda mark: (headers[mark][1], -headers[mark][0] * headers[mark][1], headers[mark][2])
    )
    row, _, width = headers[separator]
    if not width:
        raise InputError(f"{name}: is empty")
    header = splits[separator][row]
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
    sheet = Sheet(under_header(frame[:, :-1], header), name, row + 2)
    if len(spilled := (frame[:, -1].str.strip_chars() != "").arg_true()):
        refuse_second_table(sheet, spilled[0], known)
        raise InputError(
            f"{sheet.where(spilled[0])}: has more cells than the header. "
            f"A value that holds {separator!r} must be in quotation marks"
        )
    return sheet
