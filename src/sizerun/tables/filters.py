"""Which rows count: totals, cancelled lines, and the user's own conditions."""

import operator
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
import polars as pl

from sizerun.errors import InputError
from sizerun.parallel import Flags
from sizerun.sizes import parse_size
from sizerun.tables.dates import parse_day
from sizerun.tables.keys import encode, fold, is_label, plain, possible_labels
from sizerun.tables.numbers import parse_flags
from sizerun.tables.options import DateOrder
from sizerun.tables.roles import LINE_KINDS, STATUSES

_TOTAL = r"(?:grand |sub[ -]?)?totals?|summe|gesamt|gesamtsumme|totale|totaal"
_COMPARISONS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


def matching(column: pl.Series, test: Callable[[str], object]) -> Flags:
    """The rows whose folded text passes `test`. An empty cell is the text ""."""
    # A short list of labels can say no without a look at the rows.
    few = is_label(column.dtype) and len(labels := possible_labels(column)) < len(column) / 2_000
    if few and not any(test(fold(text or "")) for text in [*labels, *[""] * column.has_nulls()]):
        return np.zeros(len(column), np.bool_)
    coded = encode(column)
    passed = {code: bool(test(fold(text))) for code, text in coded.texts.items()}
    return coded.mapped(passed, bool(test("")), np.bool_)


def totals_rows(keys: pl.DataFrame) -> Flags:
    """Rows that add others up: `Total` in a key, or `Tees total` where a key that every row needs is empty."""
    needed = pl.exclude("colour", "sku", "title", "variant", "^@.*$")
    rows, worded = np.zeros(keys.height, np.bool_), re.compile(rf"^(?:{_TOTAL})\b|\b(?:{_TOTAL}):?$").search
    for column in keys:
        if (suspects := matching(column, worded)).any():
            unfinished = keys.select(pl.any_horizontal(False, needed.is_null() & needed.is_not_null().any()))
            rows |= suspects & unfinished.to_series().to_numpy() | matching(
                column, re.compile(rf"(?:{_TOTAL}):?").fullmatch
            )
    return rows


def cancelled_rows(frame: pl.DataFrame, headers: Mapping[str, str]) -> Flags:
    rows = _any_of(frame, STATUSES, "cancel|void|storn|annul")
    return rows | parse_flags(frame[headers["cancelled"]]).to_numpy() if "cancelled" in headers else rows


def refund_rows(frame: pl.DataFrame) -> Flags:
    """Lines that a ledger calls returns, whatever the sign of their units."""
    return _any_of(frame, LINE_KINDS, "^(returns?|refunds?)$")


def _any_of(frame: pl.DataFrame, spellings: set[str], pattern: str) -> Flags:
    rows = np.zeros(frame.height, np.bool_)
    for column in frame:
        if plain(column.name) in spellings:
            rows |= matching(column, re.compile(pattern).search)
    return rows


@dataclass(frozen=True)
class Condition:
    """One `--where`: `store=A,B`, `channel!=wholesale`, `tags~sale`, `tags!~staff` or `price>=20`."""

    column: str
    relation: str
    value: str

    @classmethod
    def parse(cls, text: str) -> "Condition":
        if not (parts := re.fullmatch(r"(.+?)\s*(!=|!~|<=|>=|==?|~|<|>)\s*(.*)", text.strip(), re.DOTALL)):
            raise InputError(f'--where "{text}": write it as COLUMN=VALUE, or with one of != ~ !~ < <= > >=')
        return cls(parts[1], parts[2], fold(parts[3].strip("\"'")))

    def __str__(self) -> str:
        return self.column + self.relation + self.value

    def holds(self, column: pl.Series, order: DateOrder | None) -> Flags:
        if self.relation in _COMPARISONS:
            compare, bound = _COMPARISONS[self.relation], _magnitude(self.value, order)
            if np.isnan(bound):
                raise InputError(f'--where "{self}": "{self.value}" is not a number or a date')
            return matching(column, lambda text: compare(_magnitude(text, order), bound))
        values = {self.value, *(value.strip() for value in self.value.split(","))}
        if "~" in self.relation:
            rows = matching(column, lambda text: any(value in text for value in values))
        elif column.name == "size":
            rows = matching(column, lambda text: parse_size(text) in map(parse_size, values))
        else:
            rows = matching(column, values.__contains__)
        return ~rows if "!" in self.relation else rows


def _magnitude(text: str, order: DateOrder | None) -> float:
    if number := re.fullmatch(r"[$€£]? ?(-?\d+(?:[.,]\d+)?) ?[$€£%]?", text):
        return float(number[1].replace(",", "."))
    day = parse_day(re.sub(r"[t ]\d\d?:.*", "", text), "date", order)
    return day.number if day else np.nan
