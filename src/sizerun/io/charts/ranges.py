"""The cells of a chart: values and ranges, in whichever unit, of whole girths or of flat widths."""

import re
from typing import NamedTuple

import numpy as np

from sizerun.errors import AmbiguousInputError, InputError
from sizerun.io.cells.bodies import Heading, factor_of
from sizerun.io.cells.measures import parse_measure, stated_unit, with_decimals
from sizerun.runtime.arrays import Floats
from sizerun.sizes import Size
from sizerun.sizes.bodies import CHEST, FOOT, HEIGHT, HIPS, INSEAM, MEASURES, NECK, UNDERBUST, WAIST, WEIGHT

_ADULT = {HEIGHT: 172, WEIGHT: 70, CHEST: 100, WAIST: 84, HIPS: 102, INSEAM: 78, FOOT: 26, UNDERBUST: 80, NECK: 39}
_CHILD = {HEIGHT: 110, WEIGHT: 20, CHEST: 64, WAIST: 57, HIPS: 66, INSEAM: 48, FOOT: 17, UNDERBUST: 62, NECK: 28}
_FURTHEST = 1.4  # times the usual measurement
_AT_MOST = re.compile(r"(?i)^(?:[<≤]=?|up to|under|max\.?|bis)\s*")
_AT_LEAST = re.compile(r"(?i)^(?:[>≥]=?|over|from|min\.?|ab)\s*|\s*(?:\+|and (?:over|up))$")


class Range(NamedTuple):
    """A cell's numbers as they were typed, with NaN for an open end; and any unit that it states."""

    low: float
    high: float
    unit: str | None


def parse_range(text: str, decimal: str | None) -> Range | None:
    """The value or the range in a cell's `text`, with any `decimal` mark. Of two units, the first counts.

    >>> parse_range('33 1/2 - 35½"', None), parse_range("84-91 cm (33-36 in)", None), parse_range("S", None)
    (Range(low=33.5, high=35.5, unit='in'), Range(low=84.0, high=91.0, unit='cm'), None)
    """
    text = re.split(r"\(|(?<=[a-z\"”]) ?/", with_decimals(text).strip())[0].strip()
    text, is_most = _AT_MOST.subn("", text)
    text, is_least = _AT_LEAST.subn("", text)
    parts = re.split(r"\s*(?:[-–—~/]|\bto\b|\bbis\b)\s*", text)
    numbers = [number for part in parts if (number := parse_measure(part, None, decimal))]
    if len(numbers) != len(parts) or len(parts) > 2 or not 0 < numbers[0] <= numbers[-1] < 10_000:
        return None
    low, high = np.nan if is_most else numbers[0], np.nan if is_least and not is_most else numbers[-1]
    return Range(low, high, stated_unit(parts[-1]) or stated_unit(parts[0]))


def metric_factor(typed: Floats, heading: Heading, sizes: list[Size], *, for_children: bool, where: str) -> float:
    """What makes whole, metric measurements of one column. What is not stated follows from how large people are.

    Args:
        typed: The middle of each of its cells.
        heading: What its header, its cells and its chart state.
        sizes: Those of the cells.
        for_children: Whether the chart is.
        where: The file and the header, for messages.
    """
    measure = heading.measure
    stated = factor_of(heading.unit, measure)
    if measure not in _ADULT or (measure == WEIGHT and (for_children or heading.unit)):
        return 1.0 if np.isnan(stated) else stated
    units = [stated] if np.isfinite(stated) else [1.0, factor_of("lb" if measure == WEIGHT else "in", measure)]
    units += [factor_of("mm", FOOT)] * (measure == FOOT and not heading.unit)
    may_be_flat = heading.of_garment and measure in (CHEST, WAIST, HIPS)
    folds = [2] if heading.is_flat else [1, 2] if may_be_flat else [1]
    letters = np.array([size.position if size.family == "letter" else 0 for size in sizes])
    usual = (_CHILD if for_children else _ADULT)[measure] * (1 + 0.08 * letters * (measure in (CHEST, WAIST, HIPS)))
    off = {unit * fold: abs(float(np.median(np.log(typed * unit * fold / usual)))) for unit in units for fold in folds}
    best, *others = sorted(off, key=off.__getitem__)
    limit = np.log(_FURTHEST) * (3 if for_children or measure == WEIGHT else 1.5 if not others else 1)
    if off[best] > limit and (measure not in (HEIGHT, FOOT, INSEAM) or off[best] > 2.5 * limit):
        cure = 'Name its unit in the header. For the flat widths of garments, add a column "measures" of "garment"'
        raise InputError(f"{where}: {typed[0]:g} is no {MEASURES[measure]} of a person in that size. {cure}")
    if others and off[others[0]] < off[best] + 0.1:
        problem = f"{where}: may be in centimetres or in inches."
        raise AmbiguousInputError(f'{problem} Name the unit in the header, and add "width" if it is measured flat')
    return best
