"""Text columns as small whole numbers, so that all work on text is done once for each distinct value."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from itertools import zip_longest
from math import prod
from typing import Any, NamedTuple
from zlib import crc32

import numpy as np
import polars as pl
from numpy.typing import NDArray

from sizerun.data.text import fold, tidy
from sizerun.runtime.arrays import Floats, Ints, frozen
from sizerun.runtime.kernels import each, fan_out, kernel, slices, spans


class Coded(NamedTuple):
    """A column as `codes`, with the text of each code that is in use. The last code stands for null."""

    codes: Ints
    counts: Ints
    texts: dict[int, str]

    def mapped(self, values: Mapping[int, Any], default: float, dtype: type[np.generic]) -> NDArray[Any]:
        """For each row, the one of the `values` for its code, or else the `default`, as a `dtype`."""
        table = np.full(len(self.counts), default, dtype)
        table[list(values)] = list(values.values())
        return take(table, self.codes)

    def places(self) -> Ints:
        """For each row, the place of its text among the `texts`. Null comes after the last."""
        return self.mapped({code: at for at, code in enumerate(self.texts)}, len(self.texts), np.uint32)

    def spread(self, values: Mapping[int, object], dtype: pl.DataType | type[pl.DataType]) -> pl.Series:
        """As `mapped`, for `values` of any polars `dtype`, and with null for the default."""
        return pl.Series([*map(values.get, self.texts), None], dtype=dtype).gather(self.places())

    def first_row(self, code: int) -> int:
        """The index of the first row that has a `code`."""
        return int(np.argmax(self.codes == code))


def encode(column: pl.Series) -> Coded:
    """A `column` of any type, as a code for each distinct text."""
    if is_label(column.dtype):
        names, codes = possible_labels(column), column.to_physical()
    elif narrow := _narrow_span(column):
        names = pl.int_range(narrow.start, narrow.stop, eager=True).cast(column.dtype).cast(pl.String)
        whole = column.to_physical().to_numpy()
        codes = pl.Series(np.subtract(whole, narrow.start, out=np.empty(len(whole), np.uint32), casting="unsafe"))
    else:
        return encode(as_text(column).cast(label_type()))
    numbers = _unsigned(codes, len(names))
    counts = tally(numbers, len(names) + 1)
    used = np.flatnonzero(counts[:-1])
    return Coded(numbers, counts, dict(zip(used.tolist(), names.gather(used).to_list(), strict=True)))


def _unsigned(codes: pl.Series, null: int) -> Ints:
    filled = codes.cast(pl.UInt32).fill_null(null) if codes.has_nulls() else codes
    return frozen(filled.to_numpy())


def _narrow_span(column: pl.Series) -> range | None:
    if column.dtype not in (pl.Int16, pl.Int32, pl.Int64, pl.Date) or column.has_nulls() or column.is_empty():
        return None
    whole = column.to_physical().to_numpy()
    span = range(int(whole.min()), int(whole.max()) + 1)
    return span if span.stop - span.start < 30_000 else None


def as_text(column: pl.Series) -> pl.Series:
    """The cells of a `column` as text, with a whole number written as one."""
    if column.dtype.is_float():
        return column.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    return column.cast(pl.String)


def translated(
    column: pl.Series, meaning: Callable[[str], object], dtype: pl.DataType | type[pl.DataType]
) -> pl.Series:
    """The `meaning` of each cell of a `column`, as a `dtype`. It is worked out once for each text. Null stays null."""
    if len(column) < 20:  # not worth encoding
        return pl.Series(column.name, [None if text is None else meaning(text) for text in as_text(column)], dtype)
    coded = encode(column)
    return coded.spread({code: meaning(text) for code, text in coded.texts.items()}, dtype).alias(column.name)


def label_type() -> pl.Categorical:
    """A Categorical that shares its codes with no other column."""
    return pl.Categorical(pl.Categories.random())


def as_labels(
    *columns: pl.Series,
    meanings: Callable[[list[str]], Mapping[str, Hashable]] | None = None,
    blank: str | None = None,
    counts: Sequence[pl.Series | None] = (),
) -> list[pl.Series]:
    """The columns as one sorted Enum, with labels that mean the same merged.

    A label takes its commonest spelling in the first column that has it.

    Args:
        columns: Those that are to share their labels.
        meanings: Gives what each of all the labels means. By default, labels mean the same if they `fold` alike.
        blank: Stands for empty cells, and for labels that mean None.
        counts: For each column, any number of rows that each of its cells stands for.
    """
    coded = [encode(column) for column in columns]
    texts = [{code: tidy(text) for code, text in column.texts.items()} for column in coded]
    labels = sorted({text for column in texts for text in column.values() if text})
    meaning = meanings(labels) if meanings else _usual_meanings(labels, texts)
    spelling: dict[Hashable, str | None] = {None: blank}
    for column, text, own in zip_longest(coded, texts, counts):
        uses = dict.fromkeys(sorted(text.values()), 0)
        times = column.counts if own is None else np.bincount(column.codes, own.to_numpy())
        for label, count in zip(text.values(), times[list(text)].tolist(), strict=True):
            uses[label] += count
        for label in sorted(uses, key=uses.__getitem__, reverse=True):  # a tie stays in alphabetical order
            spelling.setdefault(meaning.get(label), label)
    spelt = [{code: spelling[meaning.get(label)] for code, label in text.items()} for text in texts]
    for column, names in zip(coded, spelt, strict=True):
        names |= {len(column.counts) - 1: blank} if column.counts[-1] else {}
    dtype = pl.Enum(sorted({name for names in spelt for name in names.values() if name is not None}))
    return [_respell(*column, dtype) for column in zip(columns, coded, spelt, strict=True)]


def _usual_meanings(labels: list[str], columns: list[dict[int, str]]) -> Mapping[str, Hashable]:
    """A spreadsheet drops the zeros of `001`. So that is another table's `1`, unless one table tells them apart."""
    folded = {label: fold(label) for label in labels}
    unpadded = {label: key.lstrip("0") or "0" for label, key in folded.items() if key.isdigit()}
    if len(columns) < 2 or not unpadded:
        return folded
    numbers = ([label for label in column.values() if label in unpadded] for column in columns)
    apart = any(len({*map(folded.get, own)}) > len({*map(unpadded.get, own)}) for own in numbers)
    return folded if apart else folded | unpadded


def cleaned(column: pl.Series, meaning: Callable[[str], str | None] = fold) -> pl.Series:
    """A `column` with the labels of one `meaning` merged. A Categorical with nothing to mend is not copied."""
    if isinstance(column.dtype, pl.Categorical):
        texts = encode(column).texts.values()
        if all(text and text == tidy(text) for text in texts) and len(set(map(meaning, texts)) - {None}) == len(texts):
            return column
    return as_labels(column, meanings=lambda labels: {label: meaning(label) for label in labels})[0]


def is_label(dtype: pl.DataType) -> bool:
    """Whether a `dtype` holds text as codes."""
    return isinstance(dtype, pl.Enum | pl.Categorical)


def _respell(column: pl.Series, coded: Coded, names: dict[int, str | None], dtype: pl.Enum) -> pl.Series:
    if column.dtype == dtype and names == coded.texts:
        return column
    table = pl.Series([None] * len(coded.counts), dtype=pl.String).scatter(list(names), list(names.values()))
    physical, nulls = table.cast(dtype).to_physical(), table.is_null().to_numpy() & (coded.counts > 0)
    codes = pl.Series(column.name, take(physical.fill_null(0).to_numpy(), coded.codes))
    return (codes.set(pl.Series(take(nulls, coded.codes)), None) if nulls.any() else codes).cat.to(dtype)


def labels_of(column: pl.Series) -> list[str]:
    """An Enum column's labels, in the order of their codes."""
    return possible_labels(column).to_list()


def possible_labels(column: pl.Series) -> pl.Series:
    """The text of each code. A Categorical shares its codes with other columns, so most may be unused."""
    assert isinstance(column.dtype, pl.Enum | pl.Categorical)
    return column.dtype.categories if isinstance(column.dtype, pl.Enum) else column.dtype.categories.to_series()


def codes_of(column: pl.Series) -> Ints:
    """An Enum column's codes. Null is the code after the last label."""
    return _unsigned(column.to_physical(), len(possible_labels(column)))


class _Digit(NamedTuple):
    """One column of a compound key. The `rank` of each code, from 0 up to `width`, is its place in order."""

    codes: Ints
    rank: Ints
    width: int


def distinct(frame: pl.DataFrame, names: Sequence[str]) -> tuple[Ints, pl.DataFrame]:
    """Number the distinct rows of the label columns that a `frame` has under some `names`, in sorted order.

    Returns:
        Each row's number; and the distinct rows, with Enum columns.
    """
    ids, rows = numbered(frame, names)
    found = frame[rows].select(names)
    texts = (one.cast(pl.String) for one in found if not isinstance(one.dtype, pl.Enum))
    return ids, found.with_columns(one.cast(pl.Enum(one.drop_nulls().unique().sort())) for one in texts)


def numbered(frame: pl.DataFrame, names: Sequence[str]) -> tuple[Ints, Ints]:
    """As `distinct` on a `frame` and some `names`, with the index of a row for each number."""
    room = min(max(frame.height // 2, 1_000_000), 2**31)
    digits: list[_Digit] = []
    for name in names:
        if isinstance(frame[name].dtype, pl.Enum):
            digit = _in_order(codes_of(frame[name]), len(possible_labels(frame[name])) + 1)
        else:
            coded = encode(frame[name])
            order = sorted(coded.texts, key=coded.texts.__getitem__)
            digit = _Digit(coded.codes, np.full(len(coded.counts), len(order), np.uint32), len(order) + 1)
            digit.rank[order] = np.arange(len(order))
        if len(digits) > 1 and prod(width for *_, width in digits) * digit.width > room:
            ids, rows = _numbered(digits, frame.height, room)
            digits = [_in_order(ids, len(rows))]
        digits.append(digit)
    return _numbered(digits, frame.height, room)


def _in_order(codes: Ints, width: int) -> _Digit:
    return _Digit(frozen(codes), np.arange(width, dtype=np.uint32), width)


def _numbered(digits: list[_Digit], height: int, room: int) -> tuple[Ints, Ints]:
    """A number for each row's combination of digits, and a row for each number."""
    span, ids = prod(digit.width for digit in digits), np.empty(height, np.uint32)
    if span > room:  # too sparse for a table with a place for every combination
        keys = np.ravel_multi_index([rank[codes] for codes, rank, _ in digits], [width for *_, width in digits])
        digits = [_in_order((pl.Series(keys).rank("dense") - 1).to_numpy(), span := height)]
    row_after = np.zeros(span, np.uint32)

    def mark(part: tuple[int, int]) -> None:
        for rows in slices(*part):
            ids[rows] = 0
            for codes, rank, width in digits:
                _append_digit(ids[rows], codes[rows], rank, width)
            _mark_rows(rows.start, ids[rows], row_after)

    each(mark, spans(height))
    used = np.flatnonzero(row_after > 0)
    rows = row_after[used] - 1
    row_after[used] = np.arange(len(used))
    fan_out(_take, height, row_after, ids, ids)
    return ids, rows


def lots(frame: pl.DataFrame) -> Floats:
    """For each row of a `frame` of labels, a number from 0 to 1 that is as good as random, and is always the same."""
    mixed = np.zeros(frame.height, np.uint64)
    for column in frame:
        coded = encode(column)
        mixed += coded.mapped({code: crc32(text.encode()) for code, text in coded.texts.items()}, 0, np.uint64)
        for _ in range(2):
            mixed = (mixed ^ mixed >> np.uint64(31)) * np.uint64(0xBF58476D1CE4E5B9)
    return np.asarray(mixed / 2.0**64)


def tally(codes: Ints, count: int) -> Ints:
    """How often each of `count` `codes` occurs. `np.bincount` would copy them."""
    return np.asarray(np.sum(fan_out(_count, len(codes), frozen(codes), count), axis=0))


def take(table: NDArray[Any], codes: Ints) -> NDArray[Any]:
    """`table[codes]`, without numpy's copy of the codes."""
    if len(codes) < 1_000_000:  # not worth a kernel for each type of table
        return table[codes]
    result = np.empty(len(codes), table.dtype)
    fan_out(_take, len(codes), table, codes, result)
    return result


@kernel
def _count(first: int, stop: int, codes: Ints, count: int) -> Ints:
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
def _append_digit(keys: Ints, codes: Ints, rank: Ints, width: int) -> None:
    for row in range(len(keys)):
        keys[row] = keys[row] * width + rank[codes[row]]


@kernel
def _mark_rows(first: int, keys: Ints, row_after: Ints) -> None:
    for row in range(len(keys)):
        if row_after[keys[row]] == 0:  # writing every time would make the threads fight over cache lines
            row_after[keys[row]] = first + row + 1
