"""The brands whose sizes a shopper may be asked for."""

from typing import NamedTuple

import numpy as np
import polars as pl

from sizerun.advisor.history.assortment import NEVER
from sizerun.advisor.history.keys import key, slots
from sizerun.advisor.history.memory import Memory
from sizerun.runtime.arrays import owners
from sizerun.sizes import merge_orders

_MOST_BRANDS, _MOST_SIZES = 6, 40


class Brand(NamedTuple):
    """One brand in one category."""

    name: str | None
    sizes: list[str]
    """From the smallest."""
    kept: float


class MainBrands:
    """Those of each category of one memory, worked out when first asked for."""

    def __init__(self, memory: Memory) -> None:
        """They are those of a `memory`."""
        self._memory = memory
        self._of_category: dict[int, list[Brand]] = {}

    def beside(self, style: str | None) -> list[Brand]:
        """Those in the category of a `style`. A brand with several scales is asked about in the one that sold most."""
        assortment = self._memory.assortment
        (run,) = slots(assortment.index, np.array([key(style)], np.uint64))
        if assortment.start[run] == assortment.start[run + 1]:
            return []
        category = int(assortment.offers["category"][assortment.start[run]])
        if category not in self._of_category:
            self._of_category[category] = _main_brands(_offers_in(self._memory, category))
        return self._of_category[category]


def _main_brands(offers: pl.DataFrame) -> list[Brand]:
    keys = ["brand", "scale"]
    scales = offers.group_by(keys).agg(pl.sum("kept")).sort("kept", *keys, descending=[True, False, False])
    main = scales.unique("brand", keep="first", maintain_order=True).head(_MOST_BRANDS)
    brands = []
    for at, (name, _, kept) in enumerate(main.rows()):
        own = offers.join(main[at], keys, "semi", nulls_equal=True, maintain_order="left")
        common = set(own.group_by("size").agg(pl.sum("kept")).sort("kept", "size").tail(_MOST_SIZES)["size"])
        order = merge_orders(own.group_by("run").agg("size")["size"].to_list())
        brands.append(Brand(name, [size for size in order if size in common], kept))
    return brands


def _offers_in(memory: Memory, category: int) -> pl.DataFrame:
    """Each `size` on offer in a category, in the order of its size `run`: `brand`, `scale` and `kept`."""
    assortment, offers = memory.assortment, memory.past.offers
    rows = np.flatnonzero((offers["category"] == category) & (offers["offered"] < NEVER))
    runs = owners(assortment.start)[rows]
    kept = memory.on(memory.today).tallies["kept"][offers["style_size_slot"][rows]]
    return pl.DataFrame(
        {
            "run": runs,
            "brand": assortment.styles["brand"].gather(runs),
            "scale": offers["scale"][rows],
            "size": assortment.labels.gather(rows),
            "kept": kept + 0.01,  # so that a brand of which nothing was kept still has weights
        }
    )
