"""What shoppers say they wear, in sizes that the style's scale has."""

import re
from dataclasses import replace
from functools import lru_cache, partial

import numpy as np
import polars as pl

from sizerun.advisor.charts.matching import Charts, Product, products_asked
from sizerun.advisor.history.keys import key, keys_of, slots
from sizerun.advisor.history.memory import Memory
from sizerun.io.cells.lists import WEARS
from sizerun.sizes import Size, SizeScale
from sizerun.sizes.bodies import WAIST
from sizerun.sizes.countries import converted
from sizerun.sizes.labels import letter_label


def with_wears_converted(queries: pl.DataFrame, memory: Memory, charts: Charts) -> pl.DataFrame:
    """Queries whose `wears` has only sizes that can be used, and whose `foreign_wears` has any other as it was given.

    Args:
        queries: Checked ones.
        memory: Has the scales and the styles' sizes.
        charts: They may name the sizes in other systems.
    """
    if "wears" not in queries or not queries["wears"].count():
        return queries
    rows = queries["wears"].is_not_null().arg_true()
    asked, assortment = queries[rows], memory.assortment
    runs = slots(assortment.index, keys_of(asked["style"]))
    stocked = asked["sizes"].to_list() if "sizes" in asked else [None] * asked.height
    restate = lru_cache(None)(partial(_restated, memory, charts))
    wears, foreign = queries["wears"].to_list(), [None] * queries.height
    for row, product, run, sizes in zip(rows, products_asked(asked, assortment), runs, stocked, strict=True):
        labels = tuple(dict.fromkeys([*assortment.labels[slice(*assortment.start[run : run + 2])], *(sizes or ())]))
        pairs = [(one, restate(product, labels, one["brand"], one["size"])) for one in wears[row]]
        wears[row] = [one if label == one["size"] else {"brand": None, "size": label} for one, label in pairs if label]
        told, label = next((pair for pair in pairs if pair[1]), pairs[0]) if pairs else ({"size": None}, None)
        foreign[row] = told["size"] if label != told["size"] else None
    return queries.with_columns(wears=pl.Series(wears, dtype=WEARS), foreign_wears=pl.Series(foreign, dtype=pl.String))


def _restated(
    memory: Memory,
    charts: Charts,
    product: Product,
    labels: tuple[str, ...],
    brand: str | None,
    label: str,
) -> str | None:
    scales, home = memory.knowledge.scales, charts.home
    size, run = scales.size(label), [scales.size(one) for one in labels]
    if size in run or not run or memory.assortment.categories_with(key(brand), scales.size_key(label)):
        return label
    if scales.knows(key(product.category), size) and (
        size.family == "letter" or size.scale or memory.lines.frame.height
    ):
        return label
    systems = {one.scale for one in run if one.family == "number"}
    if size.family == "number" and not size.scale and len(systems) == 1:  # a bare number near the style's own
        own = replace(size, scale=min(systems))
        if min(abs(own.position - one.position) for one in run) <= 2 * SizeScale.of(run).whole_size:
            return _label_of(own, labels, run)
    if found := charts.run_of(product, labels):
        chart = charts.all[found.chart]
        step = chart.step_named(replace(size, scale=size.scale or (home or "") * (size.family == "number")))
        is_waist = product.garment.part == "lower" and (label[:1] in "Ww" or product.garment.wearer == "men")
        if is_waist and size.family == "number" and not size.scale and WAIST in chart.lines:
            step = float(
                chart.lines[WAIST].step_of(np.array(2.54 * size.position + chart.ease(WAIST, product.garment)))
            )
        if (apart := np.abs(found.sizes["step"] - step)).min() <= 0.5:
            return labels[int(apart.argmin())]
    if not re.match(r"(?i)w ?\d\d$", label) and (equal := converted(size, run, product.garment, home)):
        return _label_of(equal, labels, run)
    is_near = any(one.system == size.system and abs(one.position - size.position) <= 6 for one in run)
    return label if size.family == "letter" or (size.known and size.family != "number" and is_near) else None


def _label_of(size: Size, labels: tuple[str, ...], run: list[Size]) -> str:
    """The style's nearest size, or else one beyond its run."""
    apart = np.array([abs(one.position - size.position) if one.family == size.family else np.inf for one in run])
    if apart.min() <= SizeScale.of(run).whole_size / 2 and not run[apart.argmin()].has_second_axis:
        return labels[int(apart.argmin())]
    if size.family == "letter":
        return letter_label(round(size.position), counted=False)
    return f"{size.scale} {round(size.position)}".strip()
