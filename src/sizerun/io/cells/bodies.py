"""Body measurements under any usual header and in any usual unit, as centimetres, kilograms and years."""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import polars as pl

from sizerun.data.labels import encode
from sizerun.data.text import plain
from sizerun.io.cells.measures import parse_measure, stated_unit, with_decimals
from sizerun.runtime.arrays import Floats
from sizerun.sizes.bodies import AGE, FOOT, HEIGHT, INSEAM, MEASURES, NECK, WEIGHT

CENTIMETRES = {"cm": 1.0, "mm": 0.1, "m": 100.0, "in": 2.54, "ft": 30.48}
KILOGRAMS = {"kg": 1.0, "lb": 0.45359237, "st": 6.35029318}

_WORDS = {
    "height": "height|stature|körpergrösse|altura|estatura|altezza|lichaamslengte",
    "weight": "weight|gewicht|poids|peso",
    "age": "age|alter|edad|leeftijd",
    "underbust": "underbust|unterbrust",
    "chest": "chest|bust|brust|oberweite|poitrine|pecho|busto|petto|torace|borst|pittopit|armpittoarmpit",
    "waist": "waist|taillen|bund|tourdetaille|cintura|vita|girovita",
    "hips": "hips?|seat|hüfte?|hanches|bassin|caderas?|fianchi|heup",
    "inseam": "inseam|insideleg|innerleg|schrittlänge|entrejambe",
    "foot": "foot|feet|insole|fusslänge|voetlengte",
    "neck": "neck|collar|hals|kragen",
}
_UNIT = r"cm|mm|m|inches|inch|ins?|ft|kgs?|lbs?|pounds|st|years|yrs"
_SPELLINGS = {"inches": "in", "inch": "in", "ins": "in", "kgs": "kg", "lbs": "lb", "pounds": "lb"}
_BEFORE = (
    r"customer|cust|shopper|user|client|buyer|my|your|body|tofit|fits|natural|full|low|tourde|garment|half|flat|12"
)
_AFTER = (
    r"size|girth|circumference|measurement|length|umfang|weite|omvang|width|flat|half|garment|body|range"
    r"|in(?=cm|mm|kg|lb|inch)"
)
_END = r"min|max|from|to|low|high|von|bis"
_PLAUSIBLE = dict.fromkeys(range(len(MEASURES)), (35.0, 220.0)) | {
    HEIGHT: (40.0, 230.0),
    WEIGHT: (2.0, 300.0),
    AGE: (0.1, 110.0),
    INSEAM: (15.0, 115.0),
    FOOT: (7.0, 36.0),
    NECK: (20.0, 65.0),
}
_MOST_INCHES = dict.fromkeys(range(len(MEASURES)), 56) | {HEIGHT: 84, INSEAM: 42, FOOT: 13.5, NECK: 24}
"""A bare number up to this is in inches."""


class Heading(NamedTuple):
    """What a header says of the measurement under it."""

    measure: int
    unit: str | None
    end: str | None
    """`low` or `high`, if it is one end of a range."""
    is_flat: bool
    """Whether it is the width of a garment that lies flat, which is half its girth."""
    of_garment: bool


@lru_cache(maxsize=4_096)
def heading_of(header: str) -> Heading | None:
    """What a `header` says, if it is a measurement's.

    >>> heading_of("Chest width (in)")[1:], heading_of("hips_cm_max")[1:3], heading_of("Waistband")
    (('in', None, True, True), ('cm', 'high'), None)
    """
    text = plain(header.removeprefix("body:").replace('"', " in"))
    for name, words in _WORDS.items():
        pattern = rf"({_END})?(?:{_BEFORE})*(?:{words})(?:{_AFTER})*?({_END})?({_UNIT})?({_END})?(?:{_AFTER})*?"
        if len(text) < 60 and (found := re.fullmatch(pattern, text)):
            end = found[2] or found[4] or (found[1] if not text.startswith(("low", "tofit", "tour")) else None)
            is_flat = bool(re.search("width|flat|half|^12|pit", text)) and name not in ("foot", "inseam")
            side = end and ("low" if end in ("min", "from", "low", "von") else "high")
            unit = _SPELLINGS.get(found[3], found[3]) if name != "age" else None
            of_garment = is_flat or bool(re.search("garment|insole", text))
            is_width_of_foot = name == "foot" and "width" in text
            return None if is_width_of_foot else Heading(MEASURES.index(name), unit, side, is_flat, of_garment)
    return None


def read_bodies(columns: Iterable[pl.Series], height: int, decimal: str | None = None) -> Floats:
    """(`height`, MEASURES) from those of some `columns` that are measurements, with any `decimal` mark.

    Each row is read on its own. A cell is NaN where it is blank, or could be no body's.
    """
    bodies = np.full((height, len(MEASURES)), np.nan)
    in_inches, bare_weight = np.zeros(height, np.bool_), np.full(height, np.nan)
    for column in columns:
        if not (heading := heading_of(column.name)) or heading.of_garment or column.dtype.is_nested():
            continue
        measure = heading.measure
        numbers, factor = _numbers(column, heading, decimal)
        if measure == WEIGHT:
            bare_weight = np.where(np.isnan(factor) & ~np.isnan(numbers), numbers, bare_weight)
        else:
            factor = np.where(np.isnan(factor), bare_factor(measure, numbers), factor)
            in_inches |= (measure == HEIGHT) & (factor == CENTIMETRES["in"]) & ~np.isnan(numbers)
        bodies[:, measure] = np.where(np.isnan(bodies[:, measure]), numbers * factor, bodies[:, measure])
    mass_index = bare_weight / (np.nan_to_num(bodies[:, HEIGHT], nan=155) / 100).clip(0.1) ** 2
    in_pounds = mass_index > np.where(in_inches, 33, 62)
    bodies[:, WEIGHT] = np.fmin(bodies[:, WEIGHT], bare_weight * np.where(in_pounds, KILOGRAMS["lb"], 1))
    low, high = np.array(list(_PLAUSIBLE.values())).T
    return np.where((bodies >= low) & (bodies <= high), bodies, np.nan)


def bare_factor(measure: int, numbers: Floats) -> Floats:
    """What makes centimetres or years of some `numbers` that have no unit, for any `measure` but the weight."""
    if measure == AGE:
        return np.ones_like(numbers)
    metres = (measure == HEIGHT) & (numbers < 2.4)
    return np.where(metres, CENTIMETRES["m"], np.where(numbers <= _MOST_INCHES[measure], CENTIMETRES["in"], 1.0))


def factor_of(unit: str | None, measure: int) -> float:
    """What makes a `measure` metric from a `unit`; NaN if it is none of that measure's."""
    return (KILOGRAMS if measure == WEIGHT else CENTIMETRES).get(unit or "", np.nan)


def _numbers(column: pl.Series, heading: Heading, decimal: str | None) -> tuple[Floats, Floats]:
    """The numbers as they were typed, and the factor of the unit that each cell or else the header states."""
    factor = np.full(len(column), factor_of(heading.unit, heading.measure))
    if column.dtype.is_numeric():
        return column.cast(pl.Float64).to_numpy(), factor
    coded = encode(column)
    numbers = {code: parse_measure(with_decimals(text), None, decimal) or np.nan for code, text in coded.texts.items()}
    units = {code: factor_of(stated_unit(with_decimals(text)), heading.measure) for code, text in coded.texts.items()}
    own = coded.mapped(units, np.nan, np.float64)
    return coded.mapped(numbers, np.nan, np.float64), np.where(np.isnan(own), factor, own)
