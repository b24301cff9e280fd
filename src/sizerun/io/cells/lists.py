"""Cells that list several things: the sizes on offer, and what a shopper wears."""

import re
from collections.abc import Callable
from typing import Any

import polars as pl

from sizerun.data.labels import translated
from sizerun.data.text import is_unsized, tidy
from sizerun.sizes import parse_size
from sizerun.sizes.labels import letters_spanned

SIZES = pl.List(pl.String)
WEARS = pl.List(pl.Struct({"brand": pl.String, "size": pl.String}))

Worn = dict[str, str | None]


def parse_sizes(column: pl.Series) -> pl.Series:
    """The sizes in each cell of a `column`; null where it is blank."""
    return _lists(column, split_sizes, lambda size: [_text(size)] if _text(size) else [], SIZES)


def parse_wears(column: pl.Series) -> pl.Series:
    """The brands and sizes in each cell of a `column`; null where it is blank."""
    return _lists(column, _split_wears, _worn_item, WEARS)


def pair_wears(brands: pl.Series, sizes: pl.Series) -> pl.Series:
    """As `parse_wears`, from a column of brands and one of sizes."""
    brand, size = (translated(column, _text, pl.String) for column in (brands, sizes))
    return pl.select(pl.when(size.is_not_null()).then(pl.concat_list(pl.struct(brand=brand, size=size)))).to_series()


def split_sizes(text: str) -> list[str]:
    """The sizes in one cell's `text`.

    >>> split_sizes("38,5, 39"), split_sizes("4,5,6"), split_sizes("S/M"), split_sizes("S/M/L")
    (['38,5', '39'], ['4', '5', '6'], ['S/M'], ['S', 'M', 'L'])
    >>> split_sizes("XS-XL"), split_sizes("S-M"), split_sizes("XS-M, L-XXL")
    (['XS', 'S', 'M', 'L', 'XL'], ['S-M'], ['XS-M', 'L-XXL'])
    """
    sizes = _items(text)
    if sum(parse_size(size).form == "letter pair" for size in sizes) == 1:  # beside another pair, it is a pair too
        sizes = [letter for size in sizes for letter in letters_spanned(size) or [size]]
    if len(sizes) == 1 and not parse_size(sizes[0]).known:
        for gap in (" / ", " ", "/"):
            if all(parse_size(piece).known for piece in sizes[0].split(gap)):
                return sizes[0].split(gap)
    return list(dict.fromkeys(sizes))


def _lists(
    column: pl.Series, of_text: Callable[[str], list[Any]], of_item: Callable[[Any], list[Any]], dtype: pl.List
) -> pl.Series:
    if not column.dtype.is_nested():
        return translated(column, lambda text: of_text(text) or None, dtype)
    cells = ([cell] if isinstance(cell, dict) else cell for cell in column.to_list())
    return pl.Series([cell and [found for item in cell for found in of_item(item)] for cell in cells], dtype=dtype)


def _items(text: str) -> list[str]:
    """A comma parts items only where nothing else does, and not within a half size or brackets."""
    text = text.strip().removeprefix("[").removesuffix("]")
    gap = r"[;|\n]" if re.search(r"[;|\n]", text) else rf"(?:{_parting_comma(text)})(?![^(]*\))"
    items = (re.sub(r"""^(['"])(.*)\1$""", r"\2", item.strip()) for item in re.split(gap, text))
    return [tidy(item) for item in items if not is_unsized(item)]


def _parting_comma(text: str) -> str:
    """The pattern of a comma that is not that of a half size. A cell writes all of its halves in one way."""
    if re.search(r"\d\.\d|½|\d 1/2", text):
        return ","
    whole = r"(?<!\d)" if ", " in text else r"(?<!\d\d)(?<![5-9])"  # sizes ascend, so 4,5 is two and 7,5 is one
    between_ranges = r"(?<=[-/]5),(?=5[-/])"  # 4-5,5-6
    return rf",(?!5\b)|{whole},|{between_ranges}"


def _split_wears(text: str) -> list[Worn]:
    return [worn for item in _items(text) for worn in _worn(item)]


def _worn_item(item: object) -> list[Worn]:
    if not isinstance(item, dict):
        return _worn(_text(item) or "")
    pairs = [(item.get("brand"), item["size"])] if "size" in item else item.items()
    return [{"brand": _text(brand), "size": _text(size)} for brand, size in pairs if _text(size)]


def _worn(text: str) -> list[Worn]:
    """`Acme: M`, `M in Acme`, `Acme M` or `M`."""
    text = re.sub(r"(?i)^i (?:usually )?wear (?:an? )?", "", text)
    if not parse_size(text).known:
        for layout in (r"(?P<brand>.+?) ?[:=] ?(?P<size>.*)", r"(?i)(?P<size>.+?) (?:in|at|from) (?P<brand>.+)"):
            if found := re.fullmatch(layout, text):
                return _worn_item(found.groupdict())
        for gap in re.finditer(r" - | ", text):
            if parse_size(size := text[gap.end() :].strip("()")).known:
                return _worn_item({"brand": text[: gap.start()], "size": size})
    return _worn_item({"size": text})


def _text(value: object) -> str | None:
    text = "" if value is None else tidy(f"{value:g}" if isinstance(value, float) else str(value))
    return None if is_unsized(text) else text
