"""Dates, weeks and months as day numbers."""

import re
from calendar import monthrange
from collections.abc import Mapping
from contextlib import suppress
from datetime import date, timedelta
from typing import NamedTuple

import numpy as np
import polars as pl

from sizerun.data.calendar import EPOCH, NO_DAY, Calendar
from sizerun.data.labels import Coded, encode, is_label
from sizerun.data.text import fold, plain
from sizerun.errors import AmbiguousInputError, InputError
from sizerun.io.sheets import Sheet
from sizerun.messages import Setting
from sizerun.settings.reading import DateOrder

_GLANCE = 1_000  # rows
_YEARS = range(1971, 2101)
_MONTHS = (
    "jan|ene|gen feb|fév|fev mar|mär|mrz|mrt|maart apr|avr|abr may|mai|mag|mei|maj jun|juin|giu jul|juil|lug "
    "aug|aoû|aou|ago sep|set oct|okt|ott|out nov dec|dez|déc|dic"
)
_MONTH_NAME = (
    r"jan(?:uar[yi]?|vier|eiro)?|ene(?:ro)?|gen(?:naio)?|f[eé][bv](?:ruar[yi]?|rier|rero|braio|ereiro|r)?"
    r"|m[aä]r(?:ch|z|s|zo|ço)?|mrz|mrt|maart|a[pvb]r(?:ile?)?|ma[yij]o?|mag(?:gio)?|mei|ju[nl](?:[eyi]|io|ho)?|juin"
    r"|juil(?:let)?|giu(?:gno)?|lug(?:lio)?|aug(?:ust(?:us)?)?|ao[ûu]t?|ago(?:sto)?|se[pt]t?(?:i?emb[er]{2}|embro)?"
    r"|(?:o[ckt]t|out)(?:[ou]b[er]{2}|ubro)?|nov(?:i?emb[er]{2}|embro)?|d[eéi][cz](?:i?emb[er]{2}|embro)?"
)
_TIME = r"(?i)[T ,]+\d\d?:\d\d.*$"
_WEEK = r"(?:week|wk|w|kw|cw)[ ._-]*"
_THREE_PARTS = re.compile(r"(\d\d?)([/. -]) ?(\d\d?)\2 ?(\d\d|\d{4})")


class Day(NamedTuple):
    number: int
    calendar: Calendar
    length: int
    """The number of days in the date, week or month."""


def parse_days(
    sheet: Sheet, role: str, headers: Mapping[str, str], order: DateOrder | None, *, last: bool, exact: bool = False
) -> tuple[pl.Series, Calendar]:
    """Each row's day number, or null where its cell is no date, week or month; and the calendar of those.

    Args:
        sheet: The table.
        role: Whether to read its `date`, `week` or `month`.
        headers: The header for that role, and for any `year`.
        order: The order of day, month and year, unless the cells show it.
        last: Whether a week or month stands for its last day, and not its first.
        exact: Whether only a date will do.
    """
    column = sheet.frame[headers[role]]
    if isinstance(column.dtype, pl.Datetime):
        column = column.dt.date()
    elif column.dtype == pl.String and ":" in str(column.drop_nulls().first()):
        column = column.str.replace(_TIME, "")  # a time of day would make every cell distinct
    if role in ("week", "month") and "year" in headers and column.dtype != pl.Date:
        column = _with_year(column, sheet.frame[headers["year"]], "-W" if role == "week" else "-")
    weekly = role == "week" or plain(headers[role]).startswith("week")
    ending = plain(headers[role]).startswith("weekend")
    shift = 6 * (last - ending) * weekly  # a date that stands for its week
    if column.dtype == pl.Date and role != "month" and _are_recent(column):
        return column.to_physical() + shift if shift else column.to_physical(), "dates"
    coded = encode(column)
    texts = {code: re.sub(_TIME, "", fold(text)) for code, text in coded.texts.items()}
    order = order or _date_order(texts, coded, sheet)
    days = {code: day for code, text in texts.items() if (day := parse_day(text, role, order))}
    days = {code: day for code, day in days.items() if day.length == 1 or not exact}
    dated = sum(coded.counts[code] * (1 if day.calendar == "dates" else -1) for code, day in days.items())
    calendar: Calendar = "dates" if dated >= 0 else "week numbers"
    numbers = {
        code: day.number + (shift if day.length == 1 else (day.length - 1) * last)
        for code, day in days.items()
        if day.calendar == calendar
    }
    if calendar == "week numbers":
        numbers = _over_new_year(numbers)
    result = pl.Series(coded.mapped(numbers, NO_DAY, np.int32))
    return result.replace(NO_DAY, None) if coded.counts[-1] or len(numbers) < len(texts) else result, calendar


def parse_times(column: pl.Series) -> pl.Series | None:
    """The second of the day in each cell of a `column` of dates, or 0. None if its dates have no time of day."""
    if isinstance(column.dtype, pl.Datetime):
        return (column.dt.time().to_physical() // 10**9).fill_null(0).cast(pl.Int32)
    if column.dtype != pl.String or ":" not in str(column.drop_nulls().first()):
        return None
    parts = column.str.extract_groups(r"(?i)[T ,](\d\d?):(\d\d)(?::(\d\d))?(?:\.\d+)? ?([ap]m)?").struct.unnest()
    hour, minute, second = (pl.nth(at).cast(pl.Int32).fill_null(0) for at in range(3))
    half = pl.nth(3).str.to_lowercase()
    hour = pl.when(half.is_null()).then(hour).otherwise(hour % 12 + 12 * (half == "pm"))
    return parts.select((3600 * hour + 60 * minute + second).cast(pl.Int32)).to_series()


def parse_day(text: str, role: str = "date", order: DateOrder | None = None) -> Day | None:
    """The date, week or month in a `text`. `role` settles what `2024-05` is, and `order` what `01/02/2024` is."""
    text = re.sub(r"^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? |w/?c )|(?<=^\d{5})\.\d+$", "", fold(text))
    text = re.sub(r"(?<=^\d{3})[., ](?=\d{3}$)|(?<=\d),0$", "", text)  # formatted as a number
    if (bare := re.fullmatch(rf"(?:{_WEEK})?(\d{{1,4}})", text)) and role != "month":
        return Day(7 * int(bare[1]), "week numbers", 7)
    with suppress(ValueError):
        day, length = _calendar_day(text, role, order)
        if day.year in _YEARS:
            return Day((day - EPOCH).days, "dates", length)
    return None


def period_named(name: str) -> str | None:
    """Whether the `name` of a sheet is of a `year`, a `quarter`, a `week`, or a `month` or a day in one.

    >>> [period_named(name) for name in ("März", "Sales Jan 26", "2026-W14", "Q3 2026", "Marketing", "Plan 2026")]
    ['month', 'month', 'week', 'quarter', None, None]
    """
    if re.search(r"\b(?:v\d|copy|old|new|draft|final|plan|forecast|budget|ytd|total)", fold(name)):
        return None
    year = r"(?:19|20)\d\d"
    forms = {
        "week": rf"{_WEEK}\d\d?",
        "month": rf"{_MONTH_NAME}|{year}[-_. ]?\d\d|\d\d?[-_.]{year}",
        "quarter": r"q\d",
        "year": year,
    }
    found = (kind for kind, form in forms.items() if re.search(rf"(?<![^\W_])(?:{form})(?![^\W\d_])", fold(name)))
    return next(found, None)


def period_in_name(name: str) -> tuple[str, str] | None:
    """The `date`, `week` or `month` that the `name` of a file or sheet gives with its year: that role, and its text.

    >>> period_in_name("stock_2026-03-31.csv"), period_in_name("sales.xlsx, sheet March 2026")
    (('date', '2026-03-31'), ('month', 'march 2026'))
    """
    year = r"(?<!\d)20\d\d"
    forms = [
        ("date", rf"({year})([-_.]?)([01]\d)\2([0-3]\d)(?!\d)", r"\1-\3-\4"),
        ("date", r"(?<![\d.])(\d\d?)([-_.])(\d\d?)\2((?:20)?\d\d)(?!\d)", r"\1\2\3\2\4"),
        ("date", rf"(?<!\d)(\d\d?)[-_ ]?({_MONTH_NAME})[-_ ]?({year})", r"\1 \2 \3"),
        ("week", rf"({year})[-_ ]?{_WEEK}(\d\d?)(?!\d)", r"\1-w\2"),
        ("week", rf"(?<![^\W_]){_WEEK}(\d\d?)[-_ ]({year})", r"\2-w\1"),
        ("month", rf"{year}[-_.][01]\d(?![-_.]?\d)|(?<![^\W_])(?:{_MONTH_NAME})[-_ ]?{year}", r"\g<0>"),
    ]
    for role, form, layout in forms:
        if found := re.search(form, fold(name)):
            text = found.expand(layout).replace("_", "-")
            if parse_day(text, role, "dmy") or parse_day(text, role, "mdy"):
                return role, text
    return None


def date_order_of(sheet: Sheet, header: str) -> DateOrder | None:
    """The order of day and month that the cells of a `sheet` under a `header` show, if it could be in doubt."""
    coded = encode(sheet.frame[header].cast(pl.String).str.replace(_TIME, ""))
    return _date_order({code: fold(text) for code, text in coded.texts.items()}, coded, sheet)


def holds_dates(column: pl.Series) -> bool:
    """Whether nearly all the first cells of a `column` are dates, which no number could be taken for."""
    if column.dtype.is_temporal():
        return isinstance(column.dtype, pl.Date | pl.Datetime) and column.count() > 0
    if column.dtype != pl.String and not is_label(column.dtype):
        return False
    texts = column.head(_GLANCE).cast(pl.String).str.replace(_TIME, "").drop_nulls().unique(maintain_order=True)
    texts = texts.filter(texts.str.strip_chars() != "").head(20)
    days = (
        re.search(r"\d\D+\d", text) and (parse_day(text, "date", "dmy") or parse_day(text, "date", "mdy"))
        for text in texts
    )
    return sum(bool(day and day.length == 1) for day in days) > 0.8 * len(texts)


def _are_recent(dates: pl.Series) -> bool:
    return all(isinstance(day, date) and day.year in _YEARS for day in (dates.min(), dates.max()))


def _calendar_day(text: str, role: str, order: DateOrder | None) -> tuple[date, int]:
    """The first day and the number of days. Raises ValueError if the text is none of these forms."""
    if parts := re.fullmatch(r"(\d{4})[/. -](\d\d?)[/. -](\d\d?)|(\d{4})(\d\d)(\d\d)", text):
        return date(*(int(part) for part in parts.groups() if part)), 1
    if parts := _THREE_PARTS.fullmatch(text):
        named = dict(zip(order or "", (parts[1], parts[3], parts[4]), strict=True))
        return date(_year(named["y"]), int(named["m"]), int(named["d"])), 1
    if re.fullmatch(r"[2-6]\d{4}", text):
        return date(1899, 12, 30) + timedelta(int(text)), 1  # as spreadsheets count
    if parts := (
        re.fullmatch(rf"(?:fy ?)?(?P<y>\d{{4}}|\d\d(?=.?w))[/. _-]*(?P<w>{_WEEK})?(?P<n>\d{{1,3}})", text)
        or re.fullmatch(rf"(?P<w>{_WEEK})?(?P<n>\d\d?)[/., _-]+(?P<y>\d{{4}})", text)
    ):
        monthly = not parts["w"] and (role == "month" or (role != "week" and not text.isdigit()))
        return (_month if monthly else _week)(_year(parts["y"]), int(parts["n"]))
    return _spelt_out(text)


def _spelt_out(text: str) -> tuple[date, int]:
    """`31 Jan 2024`, `January 31st, 24`, `2024-Jan-31` or `Jan 2024`."""
    (month,) = (at for at, names in enumerate(_MONTHS.split(), 1) if re.search(rf"(?<![a-z])({names})", text))
    numbers = re.findall(r"\d{1,4}", text)
    if len(numbers) == 1:
        return _month(int(numbers[0]), month)
    day, year = reversed(numbers) if numbers and len(numbers[0]) == 4 else numbers
    return date(_year(year), month, int(day)), 1


def _year(digits: str) -> int:
    return int(digits) + 2000 * (len(digits) == 2)


def _month(year: int, month: int) -> tuple[date, int]:
    return date(year, month, 1), monthrange(year, month)[1]


def _week(year: int, week: int) -> tuple[date, int]:
    """An ISO week. A retail calendar's week 0 or 53, where ISO has none, takes half of its neighbour."""
    if not (0 <= week <= 53 and year in _YEARS):
        raise ValueError(week)
    monday = date.fromisocalendar(year, 1, 1) + timedelta(weeks=week - 1)
    if monday.isocalendar().year == year:
        return monday, 7
    return monday + timedelta(3 if week == 0 else -3), 3


def _with_year(column: pl.Series, years: pl.Series, joint: str) -> pl.Series:
    text = column.cast(pl.String)
    number = text.str.extract(rf"(?i)^\s*(?:{_WEEK})?(\d\d?)(?:\.0)?\s*$")
    return (years.cast(pl.String).str.extract(r"(\d{4})") + joint + number).fill_null(text)


def _over_new_year(days: dict[int, int]) -> dict[int, int]:
    """Weeks 40 to 52 come before weeks 1 to 10, where a file has only those."""
    weeks = np.unique(list(days.values())) // 7
    if len(weeks) < 3 or weeks[0] > 1 or weeks[-1] not in (52, 53) or np.diff(weeks).max() < 9:
        return days
    spring = 7 * weeks[np.argmax(np.diff(weeks))]
    return {code: day + 7 * int(weeks[-1]) * bool(day <= spring) for code, day in days.items()}


def _date_order(texts: dict[int, str], coded: Coded, sheet: Sheet) -> DateOrder | None:
    """The one order of day, month and year that makes a date of every cell."""
    doubtful = {code: text for code, text in texts.items() if _THREE_PARTS.fullmatch(text)}
    if not doubtful:
        return None
    orders: list[DateOrder] = ["dmy"] if all("." in text for text in doubtful.values()) else ["dmy", "mdy"]
    if all(re.fullmatch(r"\d\d-\d\d-\d\d", text) for text in doubtful.values()):
        orders.append("ymd")
    readings = {order: [parse_day(text, "date", order) for text in doubtful.values()] for order in orders}
    valid = [order for order in orders if None not in readings[order]]
    if not valid:
        order = min(orders, key=lambda order: readings[order].count(None))
        code = list(doubtful)[readings[order].index(None)]
        raise InputError(
            f'{sheet.where(coded.first_row(code))}: "{texts[code]}" is not a date in the order of the others '
            f"({order}). Correct it, or name the order with ",
            Setting("date_order"),
        )
    for code, *days in zip(doubtful, *(readings[order] for order in valid), strict=True):
        if len(set(days)) > 1:
            raise AmbiguousInputError(
                f'{sheet.where(coded.first_row(code))}: the day and the month in "{texts[code]}" could be '
                "swapped. Name their order with ",
                *[piece for order in valid for piece in (" or ", Setting("date_order", order))][1:],
            )
    return valid[0]
