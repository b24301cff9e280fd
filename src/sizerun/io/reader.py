"""The one reader. A schema says what to look for, and a `Table` keeps account of every row."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from sizerun.data.calendar import Calendar
from sizerun.data.labels import as_text, cleaned, is_label
from sizerun.errors import InputError
from sizerun.io.by_cells import roles_by_cells, with_a_unit_in_each_row
from sizerun.io.cells.dates import parse_days
from sizerun.io.cells.numbers import parse_counts
from sizerun.io.files import Source
from sizerun.io.filters import TOTAL_WORDS, totals_rows
from sizerun.io.formats import wide
from sizerun.io.formats.outline import with_labels_repeated
from sizerun.io.gathering import as_one_table, read_sheets
from sizerun.io.headers import assign_roles, chosen_headers, find_header, level_column, spellings
from sizerun.io.roles import TIME_ROLES
from sizerun.io.schema import Schema
from sizerun.io.sheets import Sheet, refuse_second_table
from sizerun.messages import Piece, column, counted, listed
from sizerun.notes import Note, Tally
from sizerun.runtime.arrays import Flags
from sizerun.runtime.kernels import each
from sizerun.settings.reading import ReadOptions

_NAMING = ("style", "sku", "title", "variant", "size", "colour", "store", "pack")
_COUNTS = ("units", "stock", "opening_stock", "closing_stock", "receipts", "returned")
_MOST_HEADERS = 1_000  # that are looked at, of those that are repeated among the rows


def open_table(
    source: Source, schema: Schema, options: ReadOptions, *, head: bool = False, stores: Collection[str] = ()
) -> "Table":
    """Read a table, find its columns, and leave out its empty rows, repeated headers and totals.

    Args:
        source: Its files, folders, archives or frames.
        schema: What kind of table it is.
        options: The user's choices, for all tables and for this one.
        head: Whether its first rows will do.
        stores: Those that the task's other tables name. It may have a column for each.
    """
    options = options.for_table(schema.name)
    sheet = as_one_table(read_sheets(source, schema, options, head=head), schema, options)
    sheet, roles = _find_columns(sheet, schema, options, stores)
    table = Table(sheet, roles, options, spellings(schema.roles, options))
    for needed in schema.needs:
        table.require(*needed)
    table.leave_out_furniture(is_report=schema.is_report)
    if schema.figure and sheet.height is not None:
        table.leave_out(_is_empty(sheet.frame[schema.figure], None).to_numpy())
    return table


def _find_columns(
    sheet: Sheet, schema: Schema, options: ReadOptions, stores: Collection[str]
) -> tuple[Sheet, dict[str, str]]:
    """The sheet with one figure in each row, and the header of each role."""
    roles = assign_roles(sheet, schema.roles, options)
    if schema.figure:
        sheet = with_labels_repeated(sheet, roles)
    chosen = [find_header(name, sheet.frame.columns) or "" for name in chosen_headers(options).get("store", ())]
    chosen = [header for header in chosen if header] or chosen * (chosen_headers(options).get("store") == [""])
    if (figure := schema.figure) and (stacked := wide.stack(sheet, roles, schema.roles, figure, stores, chosen)):
        sheet, across = stacked
        totals = [roles[role] for role in _COUNTS if roles.get(role, figure) != figure]  # its other counts
        sheet = replace(sheet, frame=sheet.frame.drop(totals, strict=False))
        roles = assign_roles(sheet, schema.roles, options) | {across: across}
    more, notes = roles_by_cells(sheet, roles, schema, options)
    sheet, roles = replace(sheet, notes=[*sheet.notes, *notes]), roles | more
    lacks_units = schema.name == "sales" and ["units"] in schema.needs and "units" not in roles
    if lacks_units and (counted_rows := with_a_unit_in_each_row(sheet, roles, options)):
        return counted_rows, roles | {"units": "units"}
    return sheet, roles


class Table:
    """A sheet, the header that has each role, the rows that still count, and notes on those that were left out."""

    def __init__(self, sheet: Sheet, roles: dict[str, str], options: ReadOptions, known: set[str]) -> None:
        """`roles` has headers of the `sheet`. The `options` and the `known` headers are those for this table alone."""
        self.sheet, self.roles, self.options, self._known = sheet, roles, options, known
        self.name, self.frame = sheet.name, sheet.frame
        self.kept: Flags = ~sheet.witness_rows()
        self.units: pl.Series | None = None
        """Once set, notes count these as well as the rows."""
        self.remarks = list(sheet.notes)
        self._labels: dict[str, pl.Series] = {}

    def __contains__(self, role: str) -> bool:
        return role in self.roles

    @property
    def notes(self) -> list[Note]:
        """How the columns were understood, and then the `remarks`."""
        understood = (role if role == header else f'{role} is "{header}"' for role, header in self.roles.items())
        export = f" is {self.sheet.format}" if self.sheet.format else ""
        return [Note(f"{self.name}{export}: columns understood: {', '.join(understood)}."), *self.remarks]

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
        refuse_second_table(self.sheet, at, self._known)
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
        repeats = self._rows_where(headers[:2], _repeats_header)
        for at in np.flatnonzero(repeats)[: _MOST_HEADERS * (self.sheet.height is None and not self.sheet.format)]:
            refuse_second_table(self.sheet, int(at), self._known)
        self.leave_out(repeats)
        if self.sheet.origins is not None and self.sheet.origins["spare"].count():
            spare = self.sheet.traced()["spare"]
            for why in spare.drop_nulls().unique(maintain_order=True):
                self.leave_out((spare == why).fill_null(False).to_numpy(), why)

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
