"""The verdicts of the flags, as reasons quote them."""

import polars as pl

from sizerun.advisor.flags.finding import RUNS_LARGE, RUNS_SMALL, TRUE_TO_SIZE
from sizerun.advisor.history.keys import keys_of
from sizerun.runtime.arrays import Ints

_WAYS = {RUNS_SMALL: 1, RUNS_LARGE: -1}
_NONE = ("", 0)


class Leans:
    """As in a buy, a style that is not clear has its brand's verdict."""

    def __init__(self, flags: pl.DataFrame) -> None:
        """Index some `flags` from `judge_fit`."""
        self._of: dict[str, dict[int, tuple[str, int]]] = {}
        for level in ("style", "brand"):
            rows = flags.filter(pl.col("verdict").is_in([*_WAYS, TRUE_TO_SIZE]), level=level)
            said = ((f"this {level} {one}", _WAYS[one]) if one in _WAYS else _NONE for one in rows["verdict"])
            self._of[level] = dict(zip(keys_of(rows[level]).tolist(), said, strict=True))

    def of(self, styles: Ints, brands: Ints) -> list[tuple[str, int]]:
        """For the keys of some `styles` and their `brands`: a clause, and 1 if it says small, -1 if large, or 0."""
        of_style, of_brand = self._of["style"], self._of["brand"]
        pairs = zip(styles.tolist(), brands.tolist(), strict=True)
        return [of_style.get(style) or of_brand.get(brand, _NONE) for style, brand in pairs]
