"""One country's sizes in another's, by the trade's usual tables. Brands differ from these by up to a size."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from sizerun.runtime.arrays import Floats
from sizerun.settings.advisor import Country
from sizerun.sizes.garments import Garment
from sizerun.sizes.labels import Size

_LETTER = "letter"
_CLOTHES = {
    "women": {"UK": 0, "AU": 0, "US": -4, "EU": 28, "DE": 28, "FR": 30, "ES": 30, "IT": 32},
    "men": {"UK": 0, "AU": 0, "US": 0, "EU": 10, "DE": 10, "FR": 10, "ES": 10, "IT": 10},
}
"""What each country adds to the British number."""
_MEDIUM = {"women": 13, "men": 39}  # the British number of M. Letters are four numbers apart
_BRITISH_RANGE = {"women": (2, 32), "men": (32, 54)}
_BRITISH_SHOES = (2, 3, 4, 5, 6, 6.5, 7, 8, 9, 10, 11, 12, 13, 14)
_CONTINENTAL_SHOES = (35, 36, 37, 38, 39, 40, 41, 42, 43, 44.5, 46, 47, 48, 49.5)
_AMERICAN_SHOES = {"women": 2, "men": 1}  # above the British number
_CONTINENTAL = ("EU", "DE", "FR", "ES", "IT")
_MARKETS: dict[Country, tuple[str, ...]] = {
    "UK": ("gb", "uk", "united kingdom", "ie", "ireland"),
    "AU": ("au", "australia", "nz", "new zealand"),
    "US": ("us", "usa", "united states", "ca", "canada"),
    "FR": ("fr", "france", "be", "belgium"),
    "ES": ("es", "spain", "pt", "portugal"),
    "IT": ("it", "italy"),
    "EU": (
        "eu",
        "de",
        "germany",
        "at",
        "austria",
        "ch",
        "switzerland",
        "nl",
        "netherlands",
        "dk",
        "se",
        "no",
        "fi",
        "pl",
    ),
}


def country_of(market: str | None) -> Country | None:
    """Whose sizes are worn in a `market`."""
    return next((country for country, names in _MARKETS.items() if (market or "").casefold() in names), None)


def converted(size: Size, run: Sequence[Size], garment: Garment, home: str | None) -> Size | None:
    """A size in the system of a style, where it may fall between two sizes; or None if no table says.

    >>> from sizerun.sizes import parse_size
    >>> converted(parse_size("UK 14"), [parse_size("EU 38"), parse_size("EU 40")], Garment("whole"), None).position
    42.0

    Args:
        size: One with a country, a letter, or a bare number of the home country.
        run: The style's sizes.
        garment: What the style is.
        home: The country of bare numbers, if it is known.
    """
    wanted = [one for one in run if one.family in (_LETTER, "number") and not one.form]
    if not wanted or size.family not in (_LETTER, "number") or size.form not in ("", "range"):
        return None
    if garment.wearer == "children" or garment == ("lower", "men"):  # whose numbers are waists
        return None
    like, numbers = wanted[0], np.array([one.position for one in wanted])
    is_shoe = garment.part == "feet" or (not garment.part and like.family != _LETTER and _go_in_ones(numbers))
    for kind in ["feet"] if is_shoe else [garment.wearer] if garment.wearer else list(_CLOTHES):
        source, target = _system(size, np.array([size.position]), kind, home), _system(like, numbers, kind, home)
        tables = [_table(system, kind, garment.wearer) for system in (source, target)]
        is_waist = garment.part == "lower" and not like.scale and like.family != _LETTER and 22 < numbers.min() < 32
        if tables[0] and tables[1] and not is_waist and tables[0][0] <= size.position <= tables[0][-1]:
            position = round(float(np.interp(size.position, tables[0], tables[1])), 2)
            return replace(like, position=position, fit=0, note="")
    return None


def _go_in_ones(numbers: Floats) -> bool:
    return bool(np.diff(np.unique(numbers)).min(initial=2) <= 1)


def _system(size: Size, numbers: Floats, kind: str, home: str | None) -> str | None:
    """Bare numbers are the home country's if they can be. Otherwise only their range may tell."""
    if size.family == _LETTER or size.scale:
        return size.scale if size.family != _LETTER else _LETTER
    is_continental = numbers.min() >= (43 if kind == "men" else 30)
    if is_continental and (kind != "men" or home not in ("UK", "US", "AU") or len(numbers) > 1):
        return home if home in _CONTINENTAL else "EU"
    if kind == "men":
        return "UK"
    return "US" if kind == "women" and numbers.min() < 4 else None if home in _CONTINENTAL else home


def _table(system: str | None, kind: str, wearer: str | None) -> list[float]:
    """A system's sizes for the same few British ones; or none."""
    if kind == "feet":
        more = _AMERICAN_SHOES.get(wearer or "") if system == "US" else {"UK": 0}.get(system or "")
        if system in _CONTINENTAL:
            return list(_CONTINENTAL_SHOES)
        return [] if more is None else [one + more for one in _BRITISH_SHOES]
    if system == _LETTER:
        return [(one - _MEDIUM[kind]) / 4 for one in _BRITISH_RANGE[kind]]
    return [one + _CLOTHES[kind][system] for one in _BRITISH_RANGE[kind]] if system in _CLOTHES[kind] else []
