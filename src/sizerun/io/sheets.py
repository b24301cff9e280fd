"""A table as it came, with its header found, and how to point at its rows."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from sizerun.data.text import plain, tidy
from sizerun.errors import InputError
from sizerun.notes import Note
from sizerun.runtime.arrays import Flags

MOST_COLUMNS = 2_000
ROWS_ABOVE_HEADER = 50


@dataclass(frozen=True)
class Sheet:
    """The rows of one file, or of several."""

    frame: pl.DataFrame
    name: str
    first_row: int = 1
    """The number of the first row of data, as the user would count it."""
    height: int | None = None
    """The height that the table had, where its columns have since been stacked."""
    stacked: Sequence[str] = ()
    """The headers of those columns."""
    witnesses: int | None = None
    """In a chunk of a larger table, how many of the last rows are only there to show how other rows are written."""
    roles: Mapping[str, str] = field(default_factory=dict)
    """The headers whose roles its format settles. An empty one says that no column has the role."""
    origins: pl.DataFrame | None = None
    """Where rows were joined or rearranged: each one's `file` and `row`, and why its format says that it is `spare`."""
    format: str | None = None
    """The name of the export that it is."""
    notes: Sequence[Note] = ()
    are_apart: bool = False
    """Whether its files are known to repeat nothing, but for the rows that are `spare`."""

    @property
    def own_name(self) -> str:
        """Its name without the workbook or archive that it is in."""
        return self.name.rpartition(", sheet ")[2].partition(" in ")[0]

    def witness_rows(self) -> Flags:
        """Which rows are `witnesses`."""
        rows = np.zeros(self.frame.height, np.bool_)
        if self.witnesses:
            rows.reshape(-1, self.height or self.frame.height)[:, -self.witnesses :] = True
        return rows

    def traced(self) -> pl.DataFrame:
        """The `origins` of all its rows."""
        height = self.height or self.frame.height
        if (origins := self.origins) is None:
            rows = pl.int_range(self.first_row, self.first_row + height, dtype=pl.UInt32)
            origins = pl.select(row=rows).select(file=pl.lit(self.name), row="row", spare=pl.lit(None, pl.String))
        return origins if height == self.frame.height else pl.concat([origins] * (self.frame.height // height))

    def where(self, index: int) -> str:
        """The file and the row that a user would find the row with an `index` at."""
        index %= self.height or self.frame.height
        name, row = (self.name, self.first_row + index) if self.origins is None else self.origins.row(index)[:2]
        return f"{name}, row {row}"


def best_header(rows: Iterable[Sequence[str | None]], known: set[str], name: str) -> tuple[int, int, int]:
    """Of the first `rows` of the file with a `name`: the header, its number of `known` headers, and its width.

    A word that stands in one column of several different rows is a value, as `Size` is among a product's options.
    """
    filled = [tuple((at, plain(cell)) for at, cell in enumerate(row) if cell and cell.strip()) for row in rows]
    uses = Counter(cell for cells in set(filled) for cell in cells)
    scores = [len({cell[1] for cell in cells if cell[1] in known and uses[cell] < 3}) for cells in filled]
    widths = list(map(len, filled))
    if not any(widths):
        return 0, 0, 0
    found = max(scores)
    best = scores.index(found) if found else widths.index(max(widths))
    # A whole table above the best header is no title, and is not passed over.
    above = (at for at in range(best - 2) if scores[at] > max(2, widths[at] / 2) and min(widths[at : at + 3]) > 2)
    best = next(above, best)
    if widths[best] > MOST_COLUMNS:
        raise InputError(f"{name}: has more than {MOST_COLUMNS:,} columns")
    return best, found, widths[best]


def under_header(frame: pl.DataFrame, header: Sequence[str | None]) -> pl.DataFrame:
    """A `frame` whose columns are named by the cells of a `header`. One that is blank or repeated gets its number."""
    names: dict[str, str] = {}
    for at, (old, cell) in enumerate(zip(frame.columns, header, strict=True), 1):
        name = re.sub(" 00:00:00$", "", tidy(cell or "")) or f"(column {at})"
        names[old] = f"{name} (column {at})" if name in names.values() else name
    return frame.rename(names)


def below_header(grid: pl.DataFrame, name: str, known: set[str]) -> Sheet:
    """The table in a `grid` of texts with a `name`: the rows below the one that has most of the `known` headers."""
    row = best_header(grid.head(ROWS_ABOVE_HEADER).iter_rows(), known, name)[0]
    return Sheet(under_header(grid[row + 1 :], grid.row(row)), name, row + 2)


def refuse_second_table(sheet: Sheet, index: int, known: set[str]) -> None:
    """Refuse a `sheet` whose row with an `index` has some of the `known` headers, but is not its own header again."""
    texts = [(header, cell) for header, cell in sheet.frame.row(index, named=True).items() if isinstance(cell, str)]
    differs = any(plain(cell) and not plain(header).startswith(plain(cell)) for header, cell in texts)
    if differs and len(known.intersection(plain(cell) for _, cell in texts)) >= 2:
        problem = f"{sheet.where(index)}: another table starts here, with other columns."
        raise InputError(f"{problem} Save it as a file of its own, and give both")
