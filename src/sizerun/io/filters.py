"""Which rows count: totals, cancelled lines, and the user's own conditions."""

import operator
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
import polars as pl

from sizerun.data.labels import encode, is_label, possible_labels
from sizerun.data.text import fold, plain
from sizerun.errors import InputError
from sizerun.io.cells.dates import parse_day
from sizerun.io.cells.numbers import parse_flags
from sizerun.io.roles import LINE_KINDS, STATUSES
from sizerun.messages import Setting
from sizerun.runtime.arrays import Flags
from sizerun.settings.reading import DateOrder
from sizerun.sizes import parse_size

TOTAL_WORDS = (
    r"total (?:général|general|geral)|(?:grand |sub[ -]?)?totals?|summe|gesamt(?:summe|ergebnis)?|totale"
    r"|(?:eind)?totaal|razem|totalt"
)
_CANCEL_WORDS = r"cancell?(?:ed|ad[oa])|void(?:ed)?$|storn(?:o|iert)|annul+(?:ée?|at[oa]|eerd)|anulad[oa]|anulowan[eoy]"
_CANCELLED = re.compile(rf"(?:(?:order|wc|ge|buyer|seller|customer|auto)[-_ ]?)?(?:{_CANCEL_WORDS})(?![a-z])")
_OF_SOMETHING_ELSE = re.compile(
    r"return|refund|retour|exchange|subscription|coupon|colou?r|name|title|tag|policy|product|newsletter|member|loyalty"
)
_RETURN = r"^(?:returns?|refunds?|retoure?n?|rückgabe|gutschrift|credit(?: memo| note)?|avoir|devolu\w+|res[oi])$"
_SALE = r"^(?:sales?|verkauf|vente|venta|vendita|verkoop|venda)$"
_OTHER_MOVEMENT = r"purchase|receipt|transfer|adj|count|write.?off|shrink|einkauf|umlagerung|zugang|abgang|achat|compra"
_GLANCE, _MOST_STATUSES = 2_000, 40  # rows, and their distinct words
_COMPARISONS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


def matching(column: pl.Series, test: Callable[[str], object]) -> Flags:
    """The rows of a `column` whose folded text passes `test`. An empty cell is the text ""."""
    # A short list of labels can say no without a look at the rows.
    few = is_label(column.dtype) and len(labels := possible_labels(column)) < len(column) / 2_000
    if few and not any(test(fold(text or "")) for text in [*labels, *[""] * column.has_nulls()]):
        return np.zeros(len(column), np.bool_)
    coded = encode(column)
    passed = {code: bool(test(fold(text))) for code, text in coded.texts.items()}
    return coded.mapped(passed, bool(test("")), np.bool_)


def totals_rows(keys: pl.DataFrame) -> Flags:
    """Rows that add others up: `Total` in one of some `keys`, or `Tees total` where a needed key is empty."""
    needed = pl.exclude("colour", "sku", "title", "variant", "^@.*$")
    has_the_word = re.compile(rf"^(?:{TOTAL_WORDS})\b|\b(?:{TOTAL_WORDS}):?$").search
    is_the_word = re.compile(rf"(?:{TOTAL_WORDS}):?").fullmatch
    rows = np.zeros(keys.height, np.bool_)
    for column in keys:
        if (suspects := matching(column, has_the_word)).any():
            unfinished = keys.select(pl.any_horizontal(False, needed.is_null() & needed.is_not_null().any()))
            rows |= suspects & unfinished.to_series().to_numpy() | matching(column, is_the_word)
    return rows


def cancelled_rows(frame: pl.DataFrame, headers: Mapping[str, str]) -> Flags:
    """The rows of a `frame` that a status calls cancelled, or the column that `headers` has for `cancelled`.

    A status is known by its header, or else by having a few words of which one is `cancelled`.
    """
    rows = _any_of(frame, STATUSES, f"cancel|void|storn|annul|^failed$|{_CANCEL_WORDS}")
    for column in frame.drop(headers.values()):
        if _is_status(column):
            rows |= matching(column, _CANCELLED.match)
    if "cancelled" not in headers:
        return rows
    flags = parse_flags(frame[headers["cancelled"]])
    if counts_cancelled(headers):
        gone, ordered = (frame[headers[role]].cast(pl.Float64, strict=False) for role in ("cancelled", "units"))
        flags &= (gone.abs() >= ordered).fill_null(True)
    rows |= flags.to_numpy()
    return rows


def counts_cancelled(headers: Mapping[str, str]) -> bool:
    """Whether the column that `headers` has for `cancelled` says how many of a row's units were."""
    return "units" in headers and bool(re.search("qty|quantity", plain(headers.get("cancelled", ""))))


def _is_status(column: pl.Series) -> bool:
    """That of a return or a parcel is not the sale's."""
    if (column.dtype != pl.String and not is_label(column.dtype)) or _OF_SOMETHING_ELSE.search(plain(column.name)):
        return False
    if column.head(_GLANCE).n_unique() > _MOST_STATUSES:
        return False
    words = possible_labels(column) if is_label(column.dtype) else column
    return bool(words.str.contains(f"(?i){_CANCEL_WORDS}").any())


def settled_rows(frame: pl.DataFrame) -> Flags:
    """The rows of a `frame` of purchase orders that a status calls cancelled, closed or wholly received."""
    ended = r"cancel|void|storn|annul|reject|^(fully |all )?(closed|received|delivered|completed?)$"
    return _any_of(frame, STATUSES, ended)


def awaited_rows(frame: pl.DataFrame) -> Flags:
    """The rows of a `frame` of purchase orders that a status says have not come, or not all."""
    awaited = r"open|order|pending|draft|transit|sent|shipped|confirmed|approved|await|expected|due|partial|^(not|un)"
    return _any_of(frame, STATUSES, awaited)


def refund_rows(frame: pl.DataFrame) -> Flags:
    """The rows of a `frame` that it calls returns, whatever the sign of their units."""
    return _any_of(frame, LINE_KINDS, _RETURN)


def returned_rows(frame: pl.DataFrame) -> Flags:
    """The sales in a `frame` that a status says came back."""
    return _any_of(frame, STATUSES, r"^(?:shipped - )?returned\b|^retourniert$|^retournée?$|^devuelt[oa]$|^reso$")


def sales_and_other_movements(frame: pl.DataFrame) -> tuple[Flags, Flags]:
    """The rows that a `frame` of all kinds of stock movement calls sales; and its purchases, transfers and the like."""
    sales = _any_of(frame, LINE_KINDS, _SALE)
    return sales, _any_of(frame, LINE_KINDS, _OTHER_MOVEMENT) & ~sales if sales.any() else sales


def _any_of(frame: pl.DataFrame, spellings: set[str], pattern: str) -> Flags:
    rows = np.zeros(frame.height, np.bool_)
    for column in frame:
        if plain(column.name) in spellings:
            rows |= matching(column, re.compile(pattern).search)
    return rows


@dataclass(frozen=True)
class Condition:
    """One condition on the rows: `store=A,B`, `channel!=wholesale`, `tags~sale`, `tags!~staff` or `price>=20`."""

    column: str
    relation: str
    value: str

    @classmethod
    def parse(cls, text: str) -> "Condition":
        """The condition that a user's `text` states."""
        if not (parts := re.fullmatch(r"(.+?)\s*(!=|!~|<=|>=|==?|~|<|>)\s*(.*)", text.strip(), re.DOTALL)):
            raise InputError(Setting("where", text), ": write it as COLUMN=VALUE, or with one of != ~ !~ < <= > >=")
        return cls(parts[1], parts[2], fold(parts[3].strip("\"'")))

    def __str__(self) -> str:
        return self.column + self.relation + self.value

    def holds(self, column: pl.Series, order: DateOrder | None) -> Flags:
        """Which cells of a `column` meet the condition. Dates are read in the given `order`."""
        if self.relation in _COMPARISONS:
            compare, bound = _COMPARISONS[self.relation], _magnitude(self.value, order)
            if np.isnan(bound):
                raise InputError(Setting("where", str(self)), f': "{self.value}" is not a number or a date')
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
