"""Text columns as small whole numbers, so that all work on text is done once for each distinct value."""

import unicodedata
from collections import Counter
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from sizerun.parallel import Ints, fan_out, frozen, kernel

_PLAIN = str.maketrans("’‘–—−", "''---", "\0\ufeff\u200b")


def tidy(text: str) -> str:
    """Text without stray spaces, or the apostrophe that tells a spreadsheet to keep it as text."""
    text = " ".join(unicodedata.normalize("NFC", text).replace("\0", "").split())
    return text[1:] if text[:1] == "'" and text[1:2] in tuple("0123456789=+-@") else text


def fold(text: str) -> str:
    """The form in which two spellings of one name are equal."""
    return unicodedata.normalize("NFKC", tidy(text)).translate(_PLAIN).casefold()


class Coded(NamedTuple):
    """A column as `codes`, with the text of each code that is in use. The last code stands for null."""

    codes: Ints
    counts: Ints
    texts: dict[int, str]

    def mapped(self, values: Mapping[int, Any], default: float, dtype: type[np.generic]) -> NDArray[Any]:
        """For each row, the value given for its code."""
        table = np.full(len(self.counts), default, dtype)
        table[list(values)] = list(values.values())
        return take(table, self.codes)

    def first_row(self, code: int) -> int:
        return int(np.argmax(self.codes == code))


def encode(column: pl.Series) -> Coded:
    if isinstance(column.dtype, pl.Enum):
        names, codes = column.dtype.categories, column.to_physical()
    elif isinstance(column.dtype, pl.Categorical):
        names, codes = column.dtype.categories.to_series(), column.to_physical()
    elif narrow := _narrow_span(column):
        names = pl.int_range(narrow.start, narrow.stop, eager=True).cast(column.dtype).cast(pl.String)
        codes = column.to_physical() - narrow.start
    else:
        return encode(_as_text(column).cast(pl.Categorical(pl.Categories.random())))
    numbers = codes.cast(pl.UInt32).fill_null(len(names)).to_numpy()
    counts = tally(numbers, len(names) + 1)
    used = np.flatnonzero(counts[:-1])
    return Coded(numbers, counts, dict(zip(used.tolist(), names.gather(used), strict=True)))


def _narrow_span(column: pl.Series) -> range | None:
    if column.dtype not in (pl.Int16, pl.Int32, pl.Int64, pl.Date):
        return None
    low, high = column.to_physical().min(), column.to_physical().max()
    if isinstance(low, int) and isinstance(high, int) and high - low < 30_000:
        return range(low, high + 1)
    return None


def _as_text(column: pl.Series) -> pl.Series:
    if column.dtype.is_float():
        return column.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    return column.cast(pl.String)


def as_labels(
    *columns: pl.Series,
    meanings: Callable[[list[str]], Mapping[str, Hashable]] | None = None,
    blank: str | None = None,
) -> list[pl.Series]:
    """The columns as one sorted Enum, with labels that mean the same merged.

    A label is written as the first column that has it most often spells it. By default, labels mean the
    same if they `fold` alike. Empty cells, and labels that mean None, become `blank`.
    """
    coded = [encode(column) for column in columns]
    texts = [{code: tidy(text) for code, text in column.texts.items()} for column in coded]
    labels = sorted({text for column in texts for text in column.values() if text})
    meaning = meanings(labels) if meanings else {label: fold(label) for label in labels}
    spelling: dict[Hashable, str | None] = {None: blank}
    for column, text in zip(coded, texts, strict=True):
        uses = Counter[str]()
        for code, label in text.items():
            uses[label] += int(column.counts[code])
        for label in sorted(uses, key=lambda label: (-uses[label], label)):
            spelling.setdefault(meaning.get(label), label)
    spelt = [{code: spelling[meaning.get(label)] for code, label in text.items()} for text in texts]
    for column, names in zip(coded, spelt, strict=True):
        names |= {len(column.counts) - 1: blank} if column.counts[-1] else {}
    dtype = pl.Enum(sorted({name for names in spelt for name in names.values() if name is not None}))
    return [_respell(*column, dtype) for column in zip(columns, coded, spelt, strict=True)]


def _respell(column: pl.Series, coded: Coded, names: dict[int, str | None], dtype: pl.Enum) -> pl.Series:
    if column.dtype == dtype and names == coded.texts:
        return column
    table = pl.Series([None] * len(coded.counts), dtype=pl.String).scatter(list(names), list(names.values()))
    physical = table.cast(dtype).to_physical()
    if None in names.values() or (coded.counts[-1] and len(coded.counts) - 1 not in names):
        return physical.gather(coded.codes).cat.to(dtype).alias(column.name)
    return pl.Series(column.name, take(physical.fill_null(0).to_numpy(), coded.codes)).cat.to(dtype)


def labels_of(column: pl.Series) -> list[str]:
    """An Enum column's labels, in the order of their codes."""
    assert isinstance(column.dtype, pl.Enum)
    return column.dtype.categories.to_list()


def codes_of(column: pl.Series) -> Ints:
    """An Enum column's codes. Null is the code after the last label."""
    codes = column.to_physical()
    return (
        codes.cast(pl.UInt32).fill_null(len(labels_of(column))) if codes.has_nulls() else codes
    ).to_numpy()


def distinct(frame: pl.DataFrame, names: Sequence[str]) -> tuple[Ints, pl.DataFrame]:
    """Number the distinct rows of some Enum columns, in sorted order: each row's number, and those rows."""
    ids, span = np.zeros(frame.height, np.uint32), 1
    room = min(max(frame.height, 1_000_000), 2**31)
    for name in names:
        codes, width = codes_of(frame[name]), len(labels_of(frame[name])) + 1
        if span * width > room // 8:
            span = len(_renumber(ids, span))
        if span * width <= room:
            fan_out(_append_digit, len(ids), ids, codes, width)
            span *= width
        else:  # too sparse for a table with a place for every combination
            ids = (pl.Series(ids.astype(np.int64) * width + codes).rank("dense") - 1).to_numpy(writable=True)
            span = int(ids.max(initial=0)) + 1
    return ids, frame[_renumber(ids, span)].select(names)


def _renumber(ids: Ints, span: int) -> Ints:
    """Close the gaps between `ids`, in place. Returns a row for each id."""
    row = np.zeros(span, np.uint32)
    fan_out(_mark_rows, len(ids), ids, row)
    used = np.flatnonzero(row)
    rows = row[used] - 1
    row[used] = np.arange(len(used))
    fan_out(_take, len(ids), row, ids, ids)
    return rows


def tally(codes: Ints, count: int) -> Ints:
    """`np.bincount`, without its copy of the codes."""
    return np.sum(fan_out(count_codes, len(codes), frozen(codes), count), axis=0)  # type: ignore[no-any-return]


def take(table: NDArray[Any], codes: Ints) -> NDArray[Any]:
    """`table[codes]`, without numpy's copy of the codes."""
    if len(codes) < 1_000_000:  # not worth a kernel for each type of table
        return table[codes]
    result = np.empty(len(codes), table.dtype)
    fan_out(_take, len(codes), table, codes, result)
    return result


@kernel
def count_codes(first: int, stop: int, codes: Ints, count: int) -> Ints:
    counts = np.zeros(count, np.int64)
    for code in codes[first:stop]:
        counts[code] += 1
    return counts


@kernel
def _take(first: int, stop: int, table: NDArray[Any], codes: Ints, result: NDArray[Any]) -> None:
    codes, result = codes[first:stop], result[first:stop]
    for row in range(len(codes)):
        result[row] = table[codes[row]]


@kernel
def _append_digit(first: int, stop: int, ids: Ints, codes: Ints, width: int) -> None:
    ids, codes = ids[first:stop], codes[first:stop]
    for row in range(len(ids)):
        ids[row] = ids[row] * width + codes[row]


@kernel
def _mark_rows(first: int, stop: int, ids: Ints, row_after: Ints) -> None:
    for row, key in enumerate(ids[first:stop]):
        if row_after[key] == 0:  # writing every time would make the threads fight over cache lines
            row_after[key] = first + row + 1
