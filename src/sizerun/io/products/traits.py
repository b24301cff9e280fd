"""Attributes of styles and body data of customers, as columns of numbers or labels."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np
import polars as pl

from sizerun.data.catalog import Catalog
from sizerun.data.labels import encode, label_type, translated
from sizerun.data.text import is_blank, plain, tidy
from sizerun.io.cells.measures import parse_measure, stated_unit, unit_in
from sizerun.io.sheets import Sheet
from sizerun.messages import listed
from sizerun.notes import Note

FACTS = ("brand", "category", "market")


def trait_name(kind: str, header: str) -> str:
    """Our name for a `header` of some `kind`: `body:heightcm` for the body column `Height (cm)`."""
    return f"{kind}:{plain(header.removeprefix(f'{kind}:'))}"


def named_traits(names: Iterable[str], headers: Sequence[str]) -> dict[str, str]:
    """The one of a table's `headers` for each of the trait `names` that it has."""
    return {
        name: header for name in names for header in headers[::-1] if trait_name(name.split(":")[0], header) == name
    }


def trait_column(column: pl.Series, name: str, decimal: str | None, *, lossless: bool) -> pl.Series:
    """A column as Float32 if most of its cells are numbers, and otherwise as labels.

    A number among labels is written plainly, so a cell has the same value in a column of either type.

    Args:
        column: The cells.
        name: The name to give it, which may end in a unit to convert to.
        decimal: The decimal mark, if it is known.
        lossless: Whether it is Float32 only if all its cells are numbers.
    """
    if column.dtype.is_numeric():
        numbers = column.cast(pl.Float32).alias(name)
        return numbers.set(~numbers.is_finite(), None)
    coded, unit = encode(column), unit_in(name)
    texts = {code: tidy(text) for code, text in coded.texts.items() if not _is_missing(text)}
    values = {code: value for code, text in texts.items() if (value := parse_measure(text, unit, decimal)) is not None}
    numeric, filled = (coded.counts[list(codes)].sum() for codes in (values, texts))
    if numeric == filled or (numeric > filled / 2 and not lossless):
        return pl.Series(name, coded.mapped(values, np.nan, np.float32), nan_to_null=True)
    labels = texts | {code: _written(value) for code, value in values.items()}
    return coded.spread(labels, label_type()).alias(name)


def read_facts(
    sheet: Sheet, headers: Mapping[str, str], decimal: str | None, *, lossless: bool
) -> dict[str, pl.Series]:
    """A `sheet`'s columns for the `FACTS` and traits that have `headers`. `decimal`, `lossless`: see `trait_column`."""
    return {
        name: translated(sheet.frame[header], lambda text: tidy(text) or None, label_type())
        if name in FACTS
        else trait_column(sheet.frame[header], name, decimal, lossless=lossless)
        for name, header in headers.items()
        if name in FACTS or ":" in name
    }


def complete_facts(
    own: Mapping[str, pl.Series], styles: pl.Series, catalog: Catalog | None, traits: Sequence[str]
) -> list[pl.Series]:
    """Each row's `FACTS` and `traits`: what the `catalog` says of its one of `styles`, or else the row's `own`."""
    coded, known = encode(styles), pl.DataFrame()
    if catalog:
        known = catalog.facts_of(pl.Series([*coded.texts.values(), None], dtype=pl.String))
    places, columns = pl.Series(coded.places()), []
    for name in (*FACTS, *traits):
        theirs, ours = known.get_column(name, default=None), own.get(name)
        given = [column for column in (theirs, ours) if column is not None]
        if not given and name not in FACTS:
            continue
        dtype = pl.Float32() if given and all(column.dtype.is_numeric() for column in given) else label_type()
        column = pl.repeat(None, len(styles), dtype=dtype, eager=True)
        if theirs is not None:
            column = _as(theirs, dtype).gather(places)
        if ours is not None and column.has_nulls():
            column = column.fill_null(_as(ours, dtype))
        columns.append(column.alias(name))
    return columns


def describe_traits(
    sheet: Sheet, used: Mapping[str, str], free: Sequence[str], columns: Mapping[str, pl.Series]
) -> list[Note]:
    """What is learnt from a `sheet`'s `free` headers, given the header `used` for each trait and the `columns` read."""
    attributes, body = ([used[name] for name in used if name.startswith(kind)] for kind in ("attribute:", "body:"))
    ignored = [header for header in free if header not in used.values()]
    lists = {"attributes": attributes, "body data": body, "ignored": ignored}
    parts = [f"{title}: {listed(headers, 12)}" for title, headers in lists.items() if headers]
    doubts = (
        Note(f'{sheet.name}: "{header}" {doubt}.', warning=True)
        for name, header in used.items()
        for doubt in _doubts(sheet.frame[header], columns[name])
    )
    return [Note(f"{sheet.name}: {'; '.join(parts)}."), *doubts] if parts else []


def _doubts(typed: pl.Series, numbers: pl.Series) -> Iterator[str]:
    if typed.dtype.is_numeric() or not numbers.dtype.is_numeric():
        return
    if unread := [text for text in encode(typed.filter(numbers.is_null())).texts.values() if not _is_missing(text)]:
        yield f"has cells that are not numbers, which are read as unknown: {listed(sorted(unread), 3)}"
    units = sorted({unit for text in encode(typed).texts.values() if (unit := stated_unit(text))})
    if len(units) > 1 and not unit_in(numbers.name):
        cure = f'Name one in the header, as in "{typed.name} ({units[0]})", and the others are converted'
        yield f"mixes units ({listed(units)}). {cure}"


def _is_missing(text: str) -> bool:
    return is_blank(text) and text.strip().casefold() != "none"  # a stretch of "none" is a value


def _written(number: float) -> str:
    return str(np.float32(number)).removesuffix(".0")


def _as(column: pl.Series, dtype: pl.DataType) -> pl.Series:
    if dtype.is_numeric() or column.dtype == pl.String:
        return column.cast(dtype)
    return translated(column, str, dtype)
