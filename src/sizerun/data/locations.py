"""Where a shop sells and keeps its stock: stores, channels and warehouses, and when each trades."""

import re
import unicodedata
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from datetime import date
from difflib import SequenceMatcher

import polars as pl

from sizerun.data.calendar import EPOCH, LAST_DAY
from sizerun.errors import InputError
from sizerun.messages import Setting

OPEN, NEW, CLOSED, WAREHOUSE = "open", "new", "closed", "warehouse"
"""How a location trades. The first two get stock."""
MAY_TRADE = ~pl.col("trading").is_in([CLOSED, WAREHOUSE]).fill_null(False)
KINDS = ("store", "online", WAREHOUSE)

_SEASON = 182  # days: a store that closes within them would not sell a buy that is made today
_SAYS_NOTHING = {"the", "store", "shop", "branch", "filiale", "magasin", "tienda"}


@dataclass(frozen=True)
class Locations:
    """What a shop says of its locations. What it leaves out is inferred from the sales."""

    table: pl.DataFrame
    """A row for each `store`. It may have its `kind`, the day numbers on which it `opened` and `closed`, the store
    that it is `like`, the location that it is `served_by`, and levels."""

    def trading(self) -> pl.DataFrame:
        """Each `store`, and whether it is `trading` now: `OPEN`, `CLOSED`, `WAREHOUSE`, or null if that is not said."""
        said = pl.lit(None, pl.String)
        if "closed" in self.table:
            soon = (date.today() - EPOCH).days + _SEASON
            said = pl.when(pl.col("closed").fill_null(LAST_DAY) <= soon).then(pl.lit(CLOSED)).otherwise(pl.lit(OPEN))
        if "kind" in self.table:
            said = pl.when(pl.col("kind").cast(pl.String) == WAREHOUSE).then(pl.lit(WAREHOUSE)).otherwise(said)
        return self.table.select("store", trading=said)

    def starting(self) -> pl.Series:
        """Whether each store is said to be new: it is like another, or has just opened. It opens within a year."""
        days = pl.col("opened") - (date.today() - EPOCH).days if "opened" in self.table else pl.lit(None, pl.Int32)
        is_like = pl.col("like").is_not_null() if "like" in self.table else pl.lit(False)
        said = (is_like | (days >= -_SEASON).fill_null(False)) & (days <= 2 * _SEASON + 1).fill_null(True)
        return self.table.with_columns(starting=said)["starting"]


def refuse_near_misses(names: Iterable[str], known: Collection[str], where: str) -> None:
    """Refuse a location that looks like a slip for a known one.

    Args:
        names: The locations in a table.
        known: Those that are known to exist.
        where: The name of the table.
    """
    by_numbers: dict[tuple[int, ...], list[tuple[str, list[str]]]] = {}
    for name in known:
        numbers, words = _parts(name)
        by_numbers.setdefault(numbers, []).append((name, words))
    for name in sorted(set(names) - set(known)):
        numbers, words = _parts(name)
        for other, other_words in by_numbers.get(numbers, ()):
            if _nearly_the_same(words, other_words):
                problem = f'{where} has the store "{name}", which is not known. Did you mean "{other}"?'
                raise InputError(f"{problem} If it is another store, list both in ", Setting("stores"))


def _parts(name: str) -> tuple[tuple[int, ...], list[str]]:
    """Its numbers and its words. Store 25 is no slip for Store 24, but Store 7 is one for Store 07."""
    bare = "".join(one for one in unicodedata.normalize("NFKD", name.casefold()) if not unicodedata.combining(one))
    words = [word for word in re.findall(r"[^\W\d_]+", bare) if word not in _SAYS_NOTHING]
    return tuple(int(number) for number in re.findall(r"\d{1,18}", bare)), words


def _nearly_the_same(words: list[str], others: list[str]) -> bool:
    """Each word may be about one letter in five off, so that Store C is not Store B, nor North South."""
    if "".join(words) == "".join(others) or sorted(words) == sorted(others):
        return True
    if not words or not others:
        return _is_misspelt_filler([*words, *others])
    return len(words) == len(others) and all(map(_alike, words, others))


def _is_misspelt_filler(words: list[str]) -> bool:
    return len(words) == 1 and any(_alike(words[0], filler) for filler in _SAYS_NOTHING)


def _alike(word: str, other: str) -> bool:
    swapped = len(word) > 3 and sorted(word) == sorted(other) and word[0] == other[0]
    return swapped or SequenceMatcher(None, word, other).ratio() >= (0.8 if len(word) != 4 else 0.75)
