"""Which chart is a style's, and where the style's sizes stand on it."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np
import polars as pl

from sizerun.advisor.history.assortment import Assortment, garments_in
from sizerun.advisor.history.keys import key, slots
from sizerun.data.text import fold, slug, words_of
from sizerun.runtime.arrays import Floats, Records
from sizerun.sizes import read_sizes
from sizerun.sizes.bodies import FOOT
from sizerun.sizes.charts import SizeChart
from sizerun.sizes.garments import Garment, garment_of, without_wearer

CHARTED_SIZE = np.dtype(
    [
        ("step", "f8"),  # on the chart, in whole sizes
        ("lower", "f8"),  # the steps that it serves
        ("upper", "f8"),
        ("cut_measure", "i8"),  # what decides its length or cup
        ("cut_lower", "f8"),  # and the values of that which it serves; NaN if it has no such rival
        ("cut_upper", "f8"),
        ("is_listed", "?"),  # within the chart, and not beyond its ends
        ("cuts", "i8"),  # the number of sizes at its step
    ]
)
_BROAD = re.compile(r"tops?|bottoms?|shoes|footwear|outerwear")
_CLOTHES = re.compile(r"clothing|clothes|apparel|")
_ROOMINESS = {"slim|skinny|fitted|tight|stretch|bodycon": -4.0, "relaxed|loose|boxy": 5.0, "oversized?": 12.0}


class Product(NamedTuple):
    """What is known of a style, to find its chart by."""

    style: str | None
    brand: str | None
    category: str | None
    garment: Garment
    roominess: float
    """The centimetres of ease that its fit adds around the chest."""


class ChartedRun(NamedTuple):
    """A size run on a chart."""

    chart: int
    sizes: Records
    """A `CHARTED_SIZE` for each."""


def products_in(frame: pl.DataFrame) -> list[Product]:
    """One for each row of a `frame` of styles or queries. A query's `gender` counts where its style says none."""
    fit = next((name for name in frame.columns if re.fullmatch("attribute:.*(fit|cut)(type)?", name)), None)
    fits = frame[fit].cast(pl.String) if fit else [None] * frame.height
    genders = frame["gender"] if "gender" in frame.columns else [None] * frame.height
    names = frame.select(pl.col("style", "brand", "category").cast(pl.String)).iter_rows()
    return [
        Product(style, brand, category, garment._replace(wearer=garment.wearer or gender), _roominess(fit or ""))
        for (style, brand, category), garment, gender, fit in zip(names, garments_in(frame), genders, fits, strict=True)
    ]


def products_asked(queries: pl.DataFrame, assortment: Assortment) -> list[Product]:
    """Those of some `queries`, as far as possible as an `assortment` knows them."""
    products = products_in(queries)
    runs = slots(assortment.index, np.array([key(one.style) for one in products], np.uint64)).tolist()
    distinct = sorted(set(runs) - {0})
    known = dict(zip(distinct, products_in(assortment.styles[distinct]), strict=True)) if distinct else {}
    return [_completed(known[run], one) if run else one for run, one in zip(runs, products, strict=True)]


@lru_cache(maxsize=16_384)
def _completed(known: Product, asked: Product) -> Product:
    garment = Garment(*(ours or theirs for ours, theirs in zip(known.garment, asked.garment, strict=True)))
    brand, category = known.brand or asked.brand, known.category or asked.category
    return Product(known.style, brand, category, garment, known.roominess or asked.roominess)


@dataclass(frozen=True, eq=False)
class Charts:
    """A shop's charts."""

    all: Sequence[SizeChart] = field(default_factory=list)
    home: str | None = None
    """The country of the shop's bare numbers, if it is known."""

    def __bool__(self) -> bool:
        return bool(self.all)

    @cached_property
    def run_of(self) -> Callable[[Product, tuple[str, ...]], ChartedRun | None]:
        """For a product and the labels of its sizes, the narrowest chart that has those, if one clearly is."""
        return lru_cache(maxsize=65_536)(self._run_of)

    def of(self, product: Product) -> list[int]:
        """The charts that may be a `product`'s, the narrowest first."""
        own = self._by_style.get(slug(product.style or ""), []) if product.style else []
        scores = {at: score for at in (*own, *self._by_style.get("", ())) if (score := _fit(self.all[at], product))}
        return sorted(scores, key=scores.__getitem__, reverse=True)

    def sizes_of(self, product: Product) -> list[str] | None:
        """The sizes of a `product`'s chart, if it has just one."""
        found = self.of(product)
        return self.all[found[0]].labels if found and not self._is_open(found, product) else None

    def _run_of(self, product: Product, labels: tuple[str, ...]) -> ChartedRun | None:
        runs = {
            at: sizes
            for at in self.of(product)
            if (sizes := _charted(self.all[at], labels, product, self.home)) is not None
        }
        return None if not runs or self._is_open(list(runs), product) else ChartedRun(*next(iter(runs.items())))

    def _is_open(self, found: list[int], product: Product) -> bool:
        """Whether the best two differ only in whom they are for, which the product does not say."""
        best = [self.all[at] for at in found[:2]]
        return len(best) == 2 and _fit(best[0], product) == _fit(best[1], product)

    @cached_property
    def _by_style(self) -> dict[str, list[int]]:
        index: dict[str, list[int]] = {}
        for at, chart in enumerate(self.all):
            index.setdefault(slug(chart.scope.style or ""), []).append(at)
        return index


def _fit(chart: SizeChart, product: Product) -> tuple[int, ...]:
    """How narrowly a chart is meant for a product; nothing if it is not."""
    style, brand, category, wearer = chart.scope
    own = product.garment.wearer
    by_category = 0 if category is None else _category_fit(category, product)
    if style:
        return 1, int(wearer == own)
    is_other_wearer = (own and wearer and own != wearer) or (own == "children" and not chart.is_for_children)
    if (brand and fold(brand) != fold(product.brand or "")) or (category and not by_category) or is_other_wearer:
        return ()
    return 0, bool(brand), by_category, int(wearer == own)


def _category_fit(category: str, product: Product) -> int:
    """3 for the same name, 2 for one of its words, 1 for its broad kind, and else 0."""
    own = _nouns(product.category or "")
    best = 0
    for name in category.split(",") if _nouns(category) != own else [category]:
        for part in (name, *re.split(r"&|/|\band\b", name)):
            words, nouns, kind = words_of(without_wearer(part)), _nouns(part), product.garment.part
            is_broad = _BROAD.fullmatch(words) and garment_of(words).part in (kind, "upper" * (kind == "outer"))
            is_broad = is_broad or (_CLOTHES.fullmatch(words) and kind != "feet")
            named = own or _nouns(product.style or "")
            is_named = nouns and nouns <= named and garment_of(words).part in (None, kind)
            best = max(best, 3 * (bool(nouns) and nouns == own), 2 * bool(is_named), bool(is_broad))
    return best


@lru_cache(maxsize=4_096)
def _nouns(name: str) -> frozenset[str]:
    return frozenset(re.sub("(?<=ss)es$|(?<!s)s$", "", word) for word in words_of(without_wearer(name)).split())


@lru_cache(maxsize=1_024)
def _roominess(fit: str) -> float:
    return next((more for words, more in _ROOMINESS.items() if re.search(words, fit.casefold())), 0.0)


def _charted(chart: SizeChart, labels: tuple[str, ...], product: Product, home: str | None) -> Records | None:
    if not (chart.deciding(product.garment) or (chart.of_build and product.garment.part != "feet")):
        return None
    sizes, are_listed = _on_chart(chart, labels, home)
    if sizes is None:
        return None
    # With no name to go by, sizes between a chart's own are more likely those of shoes.
    between = (sizes["step"] % 1 != 0).mean() > 0.3 and not are_listed and FOOT not in chart.lines
    return None if between and not (product.garment.part or any(chart.scope[:3]) or any(chart.other_names)) else sizes


@lru_cache(maxsize=4_096)
def _on_chart(chart: SizeChart, labels: tuple[str, ...], home: str | None) -> tuple[Records | None, bool]:
    """A `CHARTED_SIZE` for each label, and whether the chart lists them all."""
    run = list(read_sizes(labels).values())
    if (steps := chart.steps_of(run, home)) is None or len(run) < len(labels):
        return None, False
    sizes = np.zeros(len(run), CHARTED_SIZE)
    sizes["step"] = steps = np.nan_to_num(steps, nan=-99)
    sizes["is_listed"] = (steps > -0.5) & (steps < chart.steps[-1] + 0.5)
    distinct, rank, count = np.unique(steps, return_inverse=True, return_counts=True)
    gaps = np.diff(distinct)
    reach = float(np.median(gaps).clip(max=np.diff(np.unique(chart.steps)).max(initial=1))) / 2 if len(gaps) else 0.5
    halves = np.r_[reach, np.where(gaps > 3 * max(reach, 0.5), reach, gaps / 2), reach]  # a whole size may be missing
    sizes["lower"], sizes["upper"], sizes["cuts"] = steps - halves[rank], steps + halves[rank + 1], count[rank]
    measures, values = np.array([chart.cut_of(size) for size in run]).T
    sizes["cut_measure"] = measures
    sizes["cut_lower"], sizes["cut_upper"] = _cut_bounds(rank, values)
    return sizes, all(size in chart.sizes for size in run)


def _cut_bounds(rank: Floats, values: Floats) -> Floats:
    bounds = np.full((2, len(rank)), np.nan)
    for own in (np.flatnonzero(rank == one) for one in np.unique(rank)):
        own = own[np.argsort(values[own])]
        if len(own) > 1 and (np.diff(values[own]) > 0).all():
            middles, gaps = values[own], np.diff(values[own])
            edges = np.r_[middles[0] - gaps[0], middles[:-1] + gaps / 2, middles[-1] + gaps[-1]]
            bounds[:, own] = edges[:-1], edges[1:]
    return bounds
