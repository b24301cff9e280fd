"""Counts and flags, as people and spreadsheets write them."""

import re
from collections.abc import Iterable
from typing import Any

import numpy as np
import polars as pl

from sizerun.data.labels import encode
from sizerun.data.text import fold, is_blank
from sizerun.errors import AmbiguousInputError
from sizerun.io.sheets import Sheet
from sizerun.messages import Setting

_NO = re.compile(r"0+(?:[.,]0*)?|f|false|falsch|faux|fals[oa]|n|no|nein|non|nee|n[aã]o|nie|nej|nei")
_GLANCE = 5_000  # rows
_THREE_DIGITS = re.compile(r"[1-9]\d{0,2}([.,])\d{3}")


def parse_counts(
    sheet: Sheet, header: str, decimal: str | None, dtype: type[np.floating[Any]] = np.float32
) -> pl.Series:
    """A column of garment counts, as numbers: null where a cell is blank, infinite where it is no number.

    Args:
        sheet: The table.
        header: The column's.
        decimal: The decimal mark, unless the cells show it.
        dtype: The type for numbers that come as text.
    """
    column = sheet.frame[header]
    if column.dtype.is_integer() or (column.dtype.is_float() and column.is_finite().all()):
        return column
    if column.dtype.is_float():
        return column.replace(-np.inf, np.inf).fill_nan(None)
    coded = encode(column)
    signed = {code: _sign(fold(text)) for code, text in coded.texts.items() if not is_blank(text)}
    mark = decimal or _decimal_mark((digits for _, digits in signed.values()), f"{sheet.name}, {header}")
    values = {code: _value(sign, digits, mark) for code, (sign, digits) in signed.items()}
    return pl.Series(coded.mapped(values, np.nan, dtype), nan_to_null=True)


def small_counts(column: pl.Series) -> pl.Series | None:
    """The first cells of a `column` as numbers, if nearly all are whole and could be counts of garments."""
    cells = column.head(_GLANCE)
    if not (cells.dtype.is_numeric() or cells.dtype == pl.String):
        return None
    texts = cells.cast(pl.String).str.strip_chars().replace(["", "-"], None)
    counts = texts.str.extract(r"^(-?(?:0|[1-9]\d{0,4}))(?:[.,]0)?$").cast(pl.Int64)
    return counts if counts.count() > 0.9 * texts.count() else None


def parse_flags(column: pl.Series) -> pl.Series:
    """True wherever a cell of a `column` says anything but no: yes, x, 1, or the date on which it happened."""
    coded = encode(column)
    raised = {code: not _NO.fullmatch(fold(text)) and not is_blank(text) for code, text in coded.texts.items()}
    return pl.Series(coded.mapped(raised, False, np.bool_))


def parse_number(text: str, decimal: str | None) -> float | None:
    """The number in one `text`. Unless told the `decimal` mark, it takes the last one for it, except in `1,500`."""
    sign, digits = _sign(text)
    comma = digits.rfind(",") > digits.rfind(".") and not re.fullmatch(r"[1-9]\d{0,2}(,\d{3})+", digits)
    marks = [*(decimal or ""), "," if comma else "."]
    return next((value for mark in marks if (value := _value(sign, digits, mark)) != np.inf), None)


def _sign(text: str) -> tuple[int, str]:
    text = re.sub(r"(?<=\d) ?(units?|pcs?|pieces?|pairs?|ea)\.?$|(?<=\d)[ '](?=\d{3})", "", text)
    negative = re.fullmatch(r"- ?(.+)|(.+)-|\((.+)\)", text)
    return (-1, negative[1] or negative[2] or negative[3]) if negative else (1, text.removeprefix("+"))


def _decimal_mark(numbers: Iterable[str], where: str) -> str:
    """Whether the column writes 1.5 or 1,5. Only `1,500` can go both ways, and garments are counted whole."""
    doubtful, whole = [], False
    for number in numbers:
        if _THREE_DIGITS.fullmatch(number):
            doubtful.append(number)
        elif grouped := re.fullmatch(r"\d{1,3}([.,])\d{3}(\1\d{3})+", number):
            return "." if grouped[1] == "," else ","
        elif fraction := re.fullmatch(r"[\d.,]*([.,])\d+(e[-+]?\d+)?", number):
            return fraction[1]
        whole |= number.isdigit() and int(number) > 0
    if not doubtful:
        return "."
    mark = doubtful[0][-4]
    if whole:
        return "." if mark == "," else ","
    if all(number.endswith("000") for number in doubtful):
        return mark
    raise AmbiguousInputError(
        f'{where}: "{doubtful[0]}" could have a decimal mark or a thousands mark. Name the decimal mark with ',
        Setting("decimal", "."),
        " or ",
        Setting("decimal", ","),
    )


def _value(sign: int, digits: str, mark: str) -> float:
    point, group = re.escape(mark), re.escape("," if mark == "." else ".")
    if not re.fullmatch(rf"(\d{{1,3}}({group}\d{{3}})+|\d+|(?={point}\d))({point}\d*)?(e[-+]?\d)?\d?", digits):
        return np.inf
    value = float(re.sub(group, "", digits).replace(",", "."))
    return sign * value if value < 1e30 else np.inf
