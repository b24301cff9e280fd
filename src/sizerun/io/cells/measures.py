"""Heights, weights and prices as people type them. Each value is read without a look at any other."""

import re
import unicodedata

import polars as pl

from sizerun.data.labels import translated
from sizerun.data.text import fold, is_blank
from sizerun.io.cells.numbers import parse_number

_LENGTHS = {"mm": 0.1, "cm": 1.0, "m": 100.0, "in": 2.54, "ft": 30.48}
_MASSES = {"g": 0.001, "kg": 1.0, "lb": 0.45359237, "st": 6.35029318}
_SPELLINGS = {"inch": "in", "inches": "in", '"': "in", "''": "in", "lbs": "lb", "pounds": "lb", "kgs": "kg"}
_MONEY = r"[$€£¥]|usd|eur|gbp|chf"
_UNIT = "|".join([*_LENGTHS, *_MASSES, *_SPELLINGS, _MONEY, "%|gsm|y|yo|yrs?|years?(?: old)?"])
_QUANTITY = re.compile(rf"(?:(?:{_MONEY}) ?)?([-+]?[\d.,][\d.,' ]*?(?:e[-+]\d\d?)?) ?({_UNIT})?")
_COMPOUNDS = [
    (re.compile(r"(\d) ?(?:'|ft\.?|feet|foot) ?(?:(\d\d?(?:[.,]\d)?) ?(?:\"|''|in|inch|inches)?)?"), 12, "in"),
    (re.compile(r"(\d\d?) ?(?:st|stones?) ?(?:(\d\d?) ?(?:lbs?)?)?"), 14, "lb"),
    (re.compile(r"([12]) ?m ?(\d\d)"), 100, "cm"),
]
_MARKS = str.maketrans({"′": "'", "`": "'", "”": '"', "“": '"'})


def unit_in(name: str) -> str | None:
    """The unit at the end of the `name` of a plain header.

    >>> unit_in("heightin"), unit_in("weightlbs"), unit_in("inseam")
    ('in', 'lb', None)
    """
    found = re.search(r"(?:cm|mm|kgs?|lbs?|pounds|inch|inches|(?<=[thsm])(?:in|m|ft|st(?<=weightst)))$", name)
    return _SPELLINGS.get(found[0], found[0]) if found else None


def parse_measure(text: str, unit: str | None, decimal: str | None) -> float | None:
    """The number in `text`, with any `decimal` mark, converted to `unit` if it states another; or None.

    >>> parse_measure("5'6\\"", None, None), parse_measure("1,70 m", "cm", None), parse_measure("34D", None, None)
    (66.0, 170.0, None)
    """
    number, own = _quantity(text, decimal)
    for scale in (_LENGTHS, _MASSES):
        if number is not None and own in scale and unit in scale:
            return round(number * scale[own] / scale[unit], 4)
    return number


def parse_amounts(column: pl.Series, decimal: str | None) -> pl.Series:
    """A `column` of prices, or of shares with or without a percent sign, given any `decimal` mark.

    A cell is null where it is blank, and infinite where it is no number.
    """

    def amount(text: str) -> float | None:
        if is_blank(text):
            return None
        found = parse_measure(text, None, decimal)
        found = parse_number(fold(text), decimal) if found is None else found  # a negative, as accountants write it
        return float("inf") if found is None else found / (100 if "%" in text else 1)

    if column.dtype.is_numeric():
        return column.cast(pl.Float64).fill_nan(None)
    quick = column.cast(pl.String).cast(pl.Float64, strict=False).fill_nan(None)
    return quick if quick.count() == column.count() and decimal != "," else translated(column, amount, pl.Float64)


def with_decimals(text: str) -> str:
    """A `text` with its fractions of an inch as decimals.

    >>> with_decimals("33 1/2 to 35¾")
    '33.5 to 35.75'
    """
    text = unicodedata.normalize("NFKC", re.sub(r"(?<=\d)(?=[¼½¾⅛⅜⅝⅞])", " ", text.replace("″", '"')))
    return re.sub(r"(\d+)[ -]([1357])[/\u2044]([248])\b", lambda it: str(int(it[1]) + int(it[2]) / int(it[3])), text)


def stated_unit(text: str) -> str | None:
    """The unit of length or mass that `text` is written in."""
    unit = _quantity(text, None)[1]
    return unit if unit in _LENGTHS or unit in _MASSES else None


def _quantity(text: str, decimal: str | None) -> tuple[float | None, str | None]:
    text = fold(text).translate(_MARKS)
    for pattern, parts, unit in _COMPOUNDS:
        if found := pattern.fullmatch(text):
            return int(found[1]) * parts + float((found[2] or "0").replace(",", ".")), unit
    if found := _QUANTITY.fullmatch(text):
        return parse_number(found[1], decimal), _SPELLINGS.get(found[2], found[2])
    return None, None
