"""The one reader. A schema says what to look for, and a `Table` keeps account of every row."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from sizerun.data.calendar import Calendar
from sizerun.data.labels import as_text, cleaned, is_label
from sizerun.errors import InputError
from sizerun.io.cells.dates import parse_days
from sizerun.io.cells.numbers import parse_counts
from sizerun.io.files import Sheet, Source, read_sheet
from sizerun.io.filters import TOTAL_WORDS, totals_rows
from sizerun.io.formats import wide
from sizerun.io.headers import assign_roles, chosen_headers, find_header, level_column, spellings
from sizerun.io.roles import TIME_ROLES, Roles
from sizerun.messages import Piece, column, counted, listed
from sizerun.notes import Note, Tally
from sizerun.runtime.arrays import Flags
from sizerun.runtime.kernels import each
from sizerun.settings.reading import ReadOptions

_NAMING = ("style", "sku", "title", "variant", "size", "colour", "store", "pack")


@dataclass(frozen=True)
class Schema:
    """What the reader must know of one kind of table."""

    name: str
    roles: Roles
    """The columns that it may have, with their usual headers."""
    needs: Sequence[Sequence[str]] = ()
    """It must have a column for one role in each of these."""
    figure: str | None = None
    """The role whose figures may stand in a column for each size, or for each week."""
    formats: Sequence[Callable[[Sheet], Sheet]] = ()
    """Each makes an ordinary table of one maker's export, and leaves any other table as it is."""
    is_report: bool = True
    """Whether totals and footers may stand among its rows."""
    may_be_empty: bool = False


def open_table(source: Source, schema: Schema, options: ReadOptions, *, head: bool = False) -> "Table":
    """Read a table, find its columns, and leave out its empty rows, repeated headers and totals.

    Args:
        source: A file, a folder of Parquet, or a frame.
        schema: What kind of table it is.
        options: The user's choices, for all tables and for this one.
        head: Whether its first rows will do.
    """
    options = options.for_table(schema.name)
    known = spellings(schema.roles, options)
    sheet = read_sheet(source, schema.name, known, options, empty=schema.may_be_empty, head=head)
    for make_ordinary in schema.formats:
        sheet = make_ordinary(sheet)
    table = Table(sheet, assign_roles(sheet, schema.roles, options), options)
    if schema.figure:
        table = _stacked(table, schema, schema.figure)
    for roles in schema.needs:
        table.require(*roles)
    table.leave_out_furniture(is_report=schema.is_report)
    return table


class Table:
    """A sheet, the header that has each role, the rows that still count, and notes on those that were left out."""

    def __init__(self, sheet: Sheet, roles: dict[str, str], options: ReadOptions) -> None:
        """`roles` has headers of the `sheet`, and `options` are those for this table alone."""
        self.sheet, self.roles, self.options = sheet, roles, options
        self.name, self.frame = sheet.name, sheet.frame
        self.kept: Flags = ~sheet.witness_rows()
        self.units: pl.Series | None = None
        """Once set, notes count these as well as the rows."""
        self.remarks: list[Note] = []
        self._labels: dict[str, pl.Series] = {}

    def __contains__(self, role: str) -> bool:
        return role in self.roles

    @property
    def notes(self) -> list[Note]:
        """How the columns were understood, and then the `remarks`."""
        understood = (role if role == header else f'{role} is "{header}"' for role, header in self.roles.items())
        return [Note(f"{self.name}: columns understood: {', '.join(understood)}."), *self.remarks]

    @property
    def other_headers(self) -> list[str]:
        """The headers that have no role."""
        return [header for header in self.frame.columns if header not in self.roles.values()]

    def require(self, role: str, *others: str) -> None:
        """Refuse the table if it has no column for a `role`, nor for one of some `others` that would do as well."""
        if not self.roles.keys() & {role, *others}:
            problem = f"{self.name}: no column is the {' or '.join([role, *others][:3]).replace('_', ' ')}"
            headers = f". The headers are {listed(self.frame.columns, 20)}"
            raise InputError(f"{problem}. Name it with ", column(role), headers)

    def text(self, role: str) -> pl.Series:
        """The column with a `role` as it was typed; all null if there is none."""
        if role in self.roles:
            return as_text(self.frame[self.roles[role]])
        return pl.Series(dtype=pl.String).clear(self.frame.height)

    def labels(self, roles: Iterable[str]) -> pl.DataFrame:
        """The columns with some `roles`, as far as the table has them, with the spellings of each name merged."""
        return self.labels_under({role: self.roles[role] for role in roles if role in self.roles})

    def labels_under(self, headers: dict[str, str]) -> pl.DataFrame:
        """As `labels`, for columns whose `headers` are given by the names that they are to have."""
        new = [header for header in dict.fromkeys(headers.values()) if header not in self._labels]
        for header in new:
            if self.frame[header].dtype.is_nested() or self.frame[header].dtype in (pl.Object, pl.Binary):
                raise InputError(f"{self.name}: {header} holds lists or objects. Give one value in each row")
        self._labels |= zip(new, each(lambda header: cleaned(self.frame[header]), new), strict=True)
        return pl.DataFrame({name: self._labels[header] for name, header in headers.items()})

    def counts(self, role: str) -> pl.Series:
        """The column with a `role` as counts of garments: null where blank, and infinite where no number."""
        return parse_counts(self.sheet, self.roles[role], self.options.decimal)

    def days(self, role: str, *, last: bool = False) -> tuple[pl.Series, Calendar]:
        """The first, or `last`, day of each date, week or month in the column with a `role`; and their calendar."""
        return parse_days(self.sheet, role, self.roles, self.options.date_order, last=last)

    def chose(self, role: str) -> bool:
        """Whether the user named the column for a `role`, or said that there is none."""
        return role in chosen_headers(self.options)

    def locate(self, name: str) -> tuple[str, str] | None:
        """Our name for the column that the user calls `name`, and its header. None if they said that there is none."""
        role = find_header(name, self.roles)
        if not role and self.chose(name):
            return None
        if not (header := self.roles[role] if role else find_header(name, self.frame.columns)):
            return None
        own = [role for role in ("style", "colour", "size", "store") if self.roles.get(role) == header]
        return (own[0] if own else level_column(name)), header

    def tell(self, rows: Flags, what: str, *cure: Piece, warning: bool = False) -> None:
        """Note `what` is so of some `rows`, with any `cure`, and perhaps as a `warning`. Examples go in brackets."""
        if not rows.any() or not (rows := rows & self.kept).any():
            return
        numbers = [float(rows.sum())]
        if self.units is not None:
            units = self.units.filter(rows)
            numbers.append(float(units.filter(units.is_finite()).abs().cast(pl.Float64).sum()))
        kind = f"{self.name}: {what.partition(' (')[0]}"
        self.remarks.append(Tally(kind, partial(_told, self.name, (what, *cure)), *numbers, warning=warning))

    def leave_out(self, rows: Flags, why: str = "", *, warning: bool = False) -> None:
        """Stop counting some `rows`, and note `why`, perhaps as a `warning`."""
        if rows.any():
            if why:
                self.tell(rows, f"left out: {why}", warning=warning)
            self.kept &= ~rows

    def refuse(self, rows: pl.Series, role: str, *problem: Piece) -> None:
        """Refuse the table if any of some `rows` counts, for a `problem` with its cell that has a `role` or header."""
        if not rows.any() or not (bad := rows.fill_null(False).to_numpy() & self.kept).any():
            return
        at, header = int(np.argmax(bad)), self.roles.get(role, role)
        cell = self.frame[header][at]
        shown = "blank" if cell is None or not str(cell).strip() else f'"{str(cell)[:60]}"'
        more = f" (and so in {counted(int(bad.sum()) - 1, 'more row')})" if bad.sum() > 1 else ""
        raise InputError(f"{self.sheet.where(at)}: {header} is {shown}, ", *problem, more)

    def counting(self, frame: pl.DataFrame) -> pl.DataFrame:
        """The rows of a `frame`, which has one for each of the table's, that still count."""
        return frame if self.kept.all() else frame.filter(self.kept)

    def leave_out_furniture(self, *, is_report: bool) -> None:
        """Leave out empty rows and repeated headers; and totals and footers, if the table `is_report`."""
        timeless = [header for role, header in self.roles.items() if role not in (*TIME_ROLES, "year")]
        headers = list(dict.fromkeys(timeless)) or self.frame.columns
        if is_report:
            labels = self.labels(role for role in _NAMING if role in self and not self._is_list(role))
            self.leave_out(self._totals(labels), "totals")
        self.leave_out(
            self._rows_where(headers if is_report else self.frame.columns, _is_empty), "empty" if is_report else ""
        )
        self.leave_out(self._rows_where(headers[:2], _repeats_header))

    def _is_list(self, role: str) -> bool:
        return self.frame[self.roles[role]].dtype.is_nested()

    def _rows_where(self, headers: Sequence[str], test: Callable[[pl.Series, pl.Series | None], Any]) -> Flags:
        """The rows whose cells under all the `headers` pass a `test`. Few get past the first."""
        rows = test(self.frame[headers[0]], self._labels.get(headers[0])).arg_true()
        for header in headers[1:]:
            if len(rows):
                rows = rows.gather(test(self.frame[header].gather(rows), None).arg_true())
        return flags_at(rows, self.frame.height)

    def _totals(self, labels: pl.DataFrame) -> Flags:
        """`Total` may also stand in the first column or in the date, which may differ in every row."""
        named = (header for header in self.frame.columns[:2] if not header.startswith("(column"))
        first = next(named, self.frame.columns[0])
        others = {first, *(self.roles[role] for role in TIME_ROLES if role in self)} - self._labels.keys()
        texts = (self.frame[header] for header in sorted(others))
        suspects = [
            pl.when(one.str.contains(f"(?i){TOTAL_WORDS}")).then(one).alias(f"@text {at}")
            for at, one in enumerate(texts)
            if one.dtype == pl.String
        ]
        return totals_rows(labels.with_columns(suspects)) if labels.width else np.zeros(self.frame.height, np.bool_)


def flags_at(rows: pl.Series, height: int) -> Flags:
    """A flag for each row of a table of some `height`, which is set for the given `rows`."""
    flags = np.zeros(height, np.bool_)
    flags[rows.to_numpy()] = True
    return flags


def _stacked(table: Table, schema: Schema, figure: str) -> Table:
    """A table with a column for each size or week gets a row for each. Its other counts were totals, and go."""
    stacked = wide.stack(table.sheet, table.roles, figure, weeks="week" in schema.roles)
    if not stacked:
        return table
    sheet, across = stacked
    counts = ("units", "stock", "opening_stock", "closing_stock", "receipts", "returned")
    totals = [table.roles[role] for role in counts if table.roles.get(role, figure) != figure]
    sheet = replace(sheet, frame=sheet.frame.drop(totals, strict=False))
    result = Table(sheet, assign_roles(sheet, schema.roles, table.options), table.options)
    result.remarks.append(Note(f"{sheet.name}: read as a column for each {across}."))
    result.leave_out(_is_empty(sheet.frame[figure], None).to_numpy())
    return result


def _is_empty(cells: pl.Series, labels: pl.Series | None) -> pl.Series:
    if labels is not None:
        return labels.is_null()
    if cells.dtype == pl.String or is_label(cells.dtype):
        return cells.cast(pl.String).str.strip_chars().fill_null("") == ""
    return cells.is_null()


def _repeats_header(cells: pl.Series, _: pl.Series | None) -> pl.Series:
    return (cells == cells.name).fill_null(False) if cells.dtype == pl.String else cells.clear().is_null()


def _told(name: str, what: Sequence[Piece], rows: float, units: float | None = None) -> list[Piece]:
    of_units = "" if units is None else f" ({counted(units, 'unit')})"
    return [f"{name}: {counted(rows, 'row')}{of_units} ", *what, "."]
