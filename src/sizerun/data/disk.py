"""Checked rows on disk, and their division into partitions of whole styles.

Each chunk of a table is stored once, as records in order of style, with label codes of its own. A partition takes its
styles' records from every chunk, and translates the codes. Only the distinct labels are held in memory.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np
import polars as pl

from sizerun.data.labels import as_labels, codes_of, is_label, label_type, numbered, possible_labels, tally
from sizerun.data.rows import ROWS, Portion, Rows, RowsInMemory
from sizerun.runtime.arrays import Ints, Records, counting_from, offsets
from sizerun.runtime.executors import spread, workers
from sizerun.runtime.partitions import AT_ONCE
from sizerun.runtime.scratch import Scratch, Stored, store

Item = TypeVar("Item")
About = TypeVar("About")

MOST_ROWS = 4_000_000
"""The most rows that are worked on at once: in a chunk of a file, and in a partition."""

_Summaries = dict[tuple[str, ...], pl.DataFrame]
"""For some sets of columns, their distinct values and the `rows` that have each. Labels are text."""


def rows_at_once(rows: int) -> int:
    """How many of a table's `rows` to work on at once. Fewer where a cluster's workers would otherwise be idle."""
    count = workers()
    return min(MOST_ROWS, rows // (2 * count) + 1) if count else MOST_ROWS


class _StoredChunk(NamedTuple):
    records: Stored
    labels: dict[str, pl.Series]
    """The text of each code, for each label column."""
    styles: pl.DataFrame
    """The code of each `style`, its `first` record, and the `length` of its stretch."""


@dataclass(frozen=True)
class RowsOnDisk(Rows):
    """Rows in scratch files, which go when this object does."""

    scratch: Scratch
    chunks: list[_StoredChunk]
    summaries: _Summaries
    figures: dict[str, pl.DataType]
    """The type of each column that is no label."""
    spellings: dict[str, pl.DataFrame]
    """For each label column, each label as it is `stored` and as it is `spelt` now, and its `rows`."""

    @classmethod
    def of(
        cls, read: Callable[[Item], tuple[pl.DataFrame, About]], items: Sequence[Item], within: Scratch
    ) -> tuple[Self, list[About]]:
        """Store a table.

        Args:
            read: Gives the checked rows of one chunk, and whatever else there is to say of it.
            items: What it reads each chunk from.
            within: The scratch folder.

        Returns:
            The rows, and what was said of each chunk.
        """
        scratch = Scratch(within)
        chunks, said, summaries = [], [], list[_Summaries]()
        figures: dict[str, pl.DataType] = {}
        for chunk, own_figures, summary, about in spread(partial(_store, read, scratch.path), items, AT_ONCE):
            chunks.append(chunk)
            said.append(about)
            figures |= own_figures
            summaries.append(summary)
            if sum(map(_length, summaries)) > 4 * _length(summaries[0]):
                summaries = [_merged(summaries)]
        whole = _merged(summaries)
        names = dict.fromkeys(name for chunk in chunks for name in chunk.labels)
        total = whole["style",][ROWS].sum()
        spellings = {name: _first_spellings(_summary(whole, [name]), int(total)) for name in names}
        return cls(scratch, chunks, whole, figures, spellings), said

    @property
    def schema(self) -> pl.Schema:
        return pl.Schema({name: table["spelt"].dtype for name, table in self.spellings.items()} | self.figures)

    def distinct(self, *names: str) -> pl.DataFrame:
        summary = _summary(self.summaries, names)
        spelt = (_spelt(summary[name], self.spellings[name]) for name in names)
        return summary.with_columns(spelt).group_by(names, maintain_order=True).sum()

    def days(self) -> pl.DataFrame:
        return self.summaries["day",].sort("day")

    def labels(self, name: str) -> tuple[pl.Series, pl.Series | None]:
        return self.spellings[name]["spelt"].alias(name), self.spellings[name][ROWS]

    def relabelled(self, labels: pl.Series) -> Self:
        table = self.spellings[labels.name].with_columns(spelt=labels)
        return replace(self, spellings=self.spellings | {labels.name: table})

    def without(self, names: Iterable[str]) -> Self:
        dropped = set(names)
        return replace(
            self,
            figures={name: dtype for name, dtype in self.figures.items() if name not in dropped},
            spellings={name: table for name, table in self.spellings.items() if name not in dropped},
        )

    def load(self) -> pl.DataFrame:
        return self.of_styles(self.distinct("style")["style"])

    def of_styles(self, styles: pl.Series) -> pl.DataFrame:
        (portion,) = self.portions(styles.to_frame("style").with_columns(partition=0))
        return portion.load()

    def with_enums(self, schema: Mapping[str, pl.DataType]) -> Self:
        """The rows with their labels as they were stored, in the Enums that a `schema` has for them."""
        rows = self
        for name, table in self.spellings.items():
            if isinstance(dtype := schema[name], pl.Enum):
                rows = rows.relabelled(table["stored"].cast(dtype).alias(name))
        return rows

    def release(self) -> None:
        self.scratch.remove()

    def portions(self, division: pl.DataFrame) -> list[Portion]:
        """The rows of each partition of a `division`, which `divide_styles` made. Other styles are left out."""
        portions = [_PortionOnDisk(self.schema, []) for _ in range(division["partition"].n_unique())]
        division = division.select("partition", style=pl.col("style").to_physical().cast(pl.Int64)).with_row_index()
        for chunk in self.chunks:
            codes = {name: _new_codes(chunk.labels.get(name), table) for name, table in self.spellings.items()}
            stored_codes = store(tuple(codes.values()), self.scratch.path)
            styles = chunk.styles.with_columns(style=codes["style"][chunk.styles["style"].to_numpy()].astype(np.int64))
            stretches = _joined_up(styles.join(division, "style").sort("index", "first"))
            for (partition,), own in stretches.partition_by("partition", as_dict=True).items():
                piece = _Piece(chunk.records, stored_codes, own["first"].to_numpy(), own["length"].to_numpy())
                portions[partition].pieces.append(piece)
        return list(portions)


def on_disk(rows: Rows, within: Scratch) -> RowsOnDisk:
    """Some `rows` on disk, `within` a scratch folder, with their labels spelt as they are."""
    if isinstance(rows, RowsOnDisk):
        return rows
    assert isinstance(rows, RowsInMemory)
    stored, _ = RowsOnDisk.of(lambda frame: (frame, None), [rows.frame], within)
    return stored.with_enums(rows.schema)


def divide_styles(styles: pl.DataFrame) -> pl.DataFrame:
    """Give each `style` a `partition`, so that neighbours in `styles` stay together and each has like many `rows`."""
    styles = styles.group_by("style", maintain_order=True).agg(pl.sum(ROWS))
    before = offsets(styles[ROWS].to_numpy())
    total = max(int(before[-1]), 1)
    count = -(-total // rows_at_once(total))
    return styles.select("style", partition=np.unique(before[:-1] * count // total, return_inverse=True)[1])


class _Piece(NamedTuple):
    """What one partition takes from one chunk."""

    records: Stored
    codes: Stored
    """For each label column, the new code for each stored one."""
    first: Ints
    length: Ints


@dataclass(frozen=True)
class _PortionOnDisk:
    schema: pl.Schema
    pieces: list[_Piece]

    def load(self) -> pl.DataFrame:
        labels = [name for name, dtype in self.schema.items() if is_label(dtype)]
        cells: dict[str, list[Any]] = {name: [] for name in self.schema}
        for piece in self.pieces:
            records = piece.records.load().take(counting_from(piece.first, piece.length))
            codes = dict(zip(labels, piece.codes.load(), strict=True))
            for name, column in cells.items():
                stored = records[name] if name in records.dtype.names else np.zeros(len(records), np.uint8)
                column.append(codes[name].take(stored) if name in codes else stored)
        return pl.DataFrame([_column(name, cells[name], dtype) for name, dtype in self.schema.items()])


def _store(
    read: Callable[[Item], tuple[pl.DataFrame, About]], folder: Path, item: Item
) -> tuple[_StoredChunk, dict[str, pl.DataType], _Summaries, About]:
    frame, about = read(item)
    rows = RowsInMemory(frame)
    labels = {name: possible_labels(frame[name]) for name in rows.label_names}
    arrays = {column.name: _array(column, labels.get(column.name)) for column in frame}
    records = np.empty(frame.height, [(name, array.dtype) for name, array in arrays.items()])
    for name, array in arrays.items():
        records[name] = array
    style, examples = numbered(frame, ["style"])
    length = tally(style, len(examples))
    styles = pl.DataFrame({"style": arrays["style"][examples], "first": offsets(length)[:-1], "length": length})
    chunk = _StoredChunk(store(records.take(_stable_order(style, len(examples))), folder), labels, styles)
    return chunk, {name: dtype for name, dtype in frame.schema.items() if name not in labels}, _summarise(rows), about


def _stable_order(numbers: Ints, count: int) -> Ints:
    """numpy's radix sort takes 16 bits at a time."""
    order = np.argsort(numbers.astype(np.uint16), kind="stable")
    return order if count <= 2**16 else order[np.argsort((numbers[order] >> 16).astype(np.uint16), kind="stable")]


def _array(column: pl.Series, labels: pl.Series | None) -> Records:
    return column.to_numpy() if labels is None else codes_of(column).astype(np.min_scalar_type(len(labels)))


def _column(name: str, arrays: list[Any], dtype: pl.DataType) -> pl.Series:
    if not arrays:
        return pl.Series(name, dtype=dtype)
    column = pl.Series(name, np.concatenate(arrays), nan_to_null=True)
    if isinstance(dtype, pl.Enum):
        null = len(dtype.categories)
        return (column.set(column == null, None) if column.max() == null else column).cat.to(dtype)
    return column.cast(dtype)


def _summarise(rows: RowsInMemory) -> _Summaries:
    names = rows.label_names
    sets: list[tuple[str, ...]] = [(name,) if name in ("style", "store") else ("style", name) for name in names]
    sets += [("store", name) for name in names if "store" in names and name not in ("style", "store", "size", "sku")]
    summaries = {keys: rows.distinct(*keys).cast(dict.fromkeys(keys, pl.String)) for keys in sets}
    return summaries | {("day",): rows.days()}


def _length(summaries: _Summaries) -> int:
    return sum(map(len, summaries.values()))


def _merged(summaries: list[_Summaries]) -> _Summaries:
    return {
        keys: pl.concat(one[keys] for one in summaries if keys in one).group_by(keys, maintain_order=True).sum()
        for keys in dict.fromkeys(keys for one in summaries for keys in one)
    }


def _summary(summaries: _Summaries, names: Sequence[str]) -> pl.DataFrame:
    covering = next(table for keys, table in summaries.items() if set(names) <= set(keys))
    return covering.group_by(names, maintain_order=True).agg(pl.sum(ROWS))


def _first_spellings(counts: pl.DataFrame, total: int) -> pl.DataFrame:
    """The rows of chunks that lack the column are blank in it."""
    counts = counts.select(ROWS, stored=pl.nth(0)).drop_nulls()
    if blank := total - int(counts[ROWS].sum()):
        counts = pl.concat([counts, pl.DataFrame({ROWS: [blank]})], how="diagonal")
    return counts.with_columns(spelt=as_labels(counts["stored"].cast(label_type()), counts=[counts[ROWS]])[0])


def _spelt(stored: pl.Series, spellings: pl.DataFrame) -> pl.Series:
    found = stored.to_frame("stored").join(spellings, "stored", "left", nulls_equal=True, maintain_order="left")
    return found["spelt"].alias(stored.name)


def _new_codes(labels: pl.Series | None, spellings: pl.DataFrame) -> Ints:
    """The code of the present spelling for each of a chunk's `labels`, and lastly for its blank cells."""
    stored = pl.Series(dtype=pl.String) if labels is None else labels
    spelt = _spelt(stored.extend_constant(None, 1), spellings)
    return codes_of(spelt).astype(np.min_scalar_type(len(possible_labels(spelt))))


def _joined_up(stretches: pl.DataFrame) -> pl.DataFrame:
    """Stretches of records that follow one another in one partition are read as one."""
    apart = pl.col("first").ne_missing((pl.col("first") + pl.col("length")).shift())
    together = stretches.group_by("partition", apart.cum_sum().alias("stretch"), maintain_order=True)
    return together.agg(pl.first("first"), pl.sum("length"))
