"""From checked tables to the arrays that the estimators read.

Each step works on one part, and what must be known of all parts is added up between the steps.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from sizerun.curves.panel.bulk import mark_bulk, usual_lines
from sizerun.curves.panel.layout import Rules, lay_out, make_series
from sizerun.curves.panel.lines import Shelves
from sizerun.curves.panel.periods import Periods
from sizerun.curves.panel.shelves import find_periods, parts_of, sort_lines
from sizerun.curves.panel.size_runs import Ladders, Ranges, find_ranges
from sizerun.curves.panel.stock_checks import check_stock, has_only_sales, stock_moves
from sizerun.curves.panel.survey import Census, survey_lines, take_census
from sizerun.curves.part import Styles
from sizerun.curves.tree import Tree, grow_tree
from sizerun.data.history import History
from sizerun.data.labels import distinct, numbered
from sizerun.runtime.arrays import Flags, Floats, Ints, elements, offsets
from sizerun.runtime.partitions import Parts

Weigh = Callable[[Ints], Floats]
"""The weight of the periods that start on some days."""


class Totals(NamedTuple):
    """Of the `Panel`: the first three for each of the leaves' slots, and the rest in all."""

    sold: Floats
    weighted: Floats
    outlasted: Floats
    untracked: float
    excess: float
    cells: int


@dataclass(frozen=True)
class Study:
    history: History
    parts: Parts[Styles]
    periods: Periods
    census: Census
    ladders: Ladders
    ranges: Ranges
    tree: Tree
    depth: int
    """The level of the tree that was asked for. Stores may lie below it, to keep their leans apart."""
    items: int
    totals: Totals
    bulk: tuple[int, float]
    """The number of bulk lines, and their units."""
    snapshot: bool
    """Whether the stock column was set aside as today's figure."""
    has_styles: bool

    @cached_property
    def coverage(self) -> float:
        """The part of the units that were sold in periods with a stock figure."""
        sold = float(self.totals.sold.sum())
        return round(1 - self.totals.untracked / sold, 6) if sold else 0.0


class _Shape(NamedTuple):
    """What a part needs to find its series."""

    range_start: Ints
    ranges: Ranges
    places: list[str]


def prepare(history: History, *, pooled: bool, half_life: float | None = None, weigh: Weigh | None = None) -> Study:
    """A `pooled` study leaves bulk lines out, keeps stores apart, and has a curve for every group and place."""
    (periods, blank_is_unknown), parts = find_periods(history), parts_of(history)
    levels = list(dict.fromkeys(history.levels.values()))
    counts = np.array(list(parts.map(_sort, history.for_parts(), periods, blank_is_unknown, levels)))
    for pile in history.piles.values():
        pile.remove()
    parts.keep(counts[:, 0])
    counts = counts[counts[:, 0] > 0]
    products, places = _sort_levels(levels, counts.sum(axis=0))

    census = Census(*parts.total(_survey, periods, products, len(history.sizes)))
    styles, listed, moves, bulk = zip(*parts.map(_list_styles, periods, census), strict=True)
    first_style = offsets(np.array(list(map(len, styles))))
    parts.give(first_style=first_style.tolist(), first_item=offsets(counts[:, 0]).tolist())
    snapshot = check_stock(history, census, np.sum(moves, axis=0))
    only_sales = history.stock is None and has_only_sales(census)
    # A style's whole range shows in its stock, or in a table that has rows without a sale.
    known = pl.concat(styles)
    complete = known["tracked"].to_numpy() & (not snapshot) & (not only_sales) | (census.idle > 0.05 * census.reported)
    catalogued = _catalogued(known, history.offered)
    complete[catalogued["style"].to_numpy()] = True
    lists = (one.with_columns(pl.col("style") + first) for one, first in zip(listed, first_style, strict=False))
    sizes = pl.concat([*lists, catalogued], how="diagonal").group_by("style", "size").sum()
    group, groups = distinct(known, products)
    ladders, ranges = find_ranges(sizes, groups, group, complete, history.sizes)
    has_styles = _has_styles(sizes, ladders)
    pooled &= has_styles

    hidden = ["store"] if pooled and "store" in history.sales and "store" not in places else []
    shape = _Shape(offsets(np.bincount(ranges.style)), ranges, places + hidden)
    where = pl.concat(found := list(parts.map(_find_places, shape)))
    tree, leaf = grow_tree(
        ladders, history.sizes, where["ladder"].to_numpy(), where.drop("ladder"), len(places) * pooled
    )
    parts.give(leaves=np.split(leaf, np.cumsum(list(map(len, found)))))

    intervals, weights = _usable_intervals(periods, census), _weights(periods, census, half_life)
    weights *= weigh(periods.edges[:-1]) if weigh else 1
    rules = Rules(history.stock_role == "closing_stock", only_sales, pooled, intervals, weights)
    return Study(
        history=history,
        parts=parts,
        periods=periods,
        census=census,
        ladders=ladders,
        ranges=ranges,
        tree=tree,
        depth=tree.ladders + len(places),
        items=int(counts[:, 0].sum()),
        totals=Totals(*parts.total(_lay_out, periods, census, shape, ladders, tree, rules, snapshot)),
        bulk=(sum(lines for lines, _ in bulk), sum(units for _, units in bulk)),
        snapshot=snapshot,
        has_styles=has_styles,
    )


def _items(keys: pl.DataFrame) -> list[str]:
    return [name for name in ("style", "colour") if name in keys]


def _shelves(part: Styles, periods: Periods) -> Shelves:
    assert part.lines is not None
    return Shelves(part.keys, part.start, part.lines, periods)


def _sort(part: Styles, history: History, periods: Periods, blank_is_unknown: bool, levels: list[str]) -> list[int]:
    """Returns the number of styles in a colour, and the same with each level added."""
    if not (shelves := sort_lines(history, part.shares, periods, blank_is_unknown)):
        return [0] * (len(levels) + 1)
    part.keys, part.start, part.lines, part.shares = shelves.keys, shelves.start, shelves.lines, {}
    sets = ([*_items(shelves.keys), *more] for more in ([], *([level] for level in levels)))
    return [len(numbered(shelves.keys, list(dict.fromkeys(names)))[1]) for names in sets]


def _sort_levels(levels: list[str], counts: Ints) -> tuple[list[str], list[str]]:
    """The levels that describe the product, and those that describe where or when it sold, the store last."""
    products = [
        level
        for level, count in zip(levels, counts[1:], strict=True)
        if level == "@group" or (level != "store" and count <= 1.2 * counts[0])
    ]
    return products, sorted((level for level in levels if level not in products), key=lambda level: level == "store")


def _survey(part: Styles, periods: Periods, products: list[str], sizes: int) -> Census:
    part.style, part.styles = distinct(part.keys, list(dict.fromkeys(["style", *products])))
    part.survey, part.listed = survey_lines(_shelves(part, periods), part.style, sizes)
    return take_census(part.survey, np.diff(part.start), np.bincount(part.listed["style"].to_numpy())[part.style])


def _list_styles(
    part: Styles, periods: Periods, census: Census
) -> tuple[pl.DataFrame, pl.DataFrame, Ints, tuple[int, float]]:
    """The styles, the units of their sizes without bulk lines, how the stock moves, and the bulk lines and units."""
    shelves = _shelves(part, periods)
    moves, bulk = stock_moves(shelves, part.survey, census), mark_bulk(shelves, part.survey, usual_lines(census))
    if bulk.height:
        part.lines = shelves.lines
    less_bulk = bulk.select("size", -pl.col("units"), style=part.style[bulk["shelf"].to_numpy()].astype(np.int64))
    styles = part.styles.with_columns(tracked=np.bincount(part.style, part.survey.shelves["counted"]) > 0)
    return styles, pl.concat([part.listed, less_bulk], how="diagonal"), moves, (bulk.height, float(bulk["units"].sum()))


def _series(part: Styles, shape: _Shape) -> tuple[Ints, Ints]:
    """The shelf and the range of each."""
    style = part.style.astype(np.int64) + part.first_style
    return np.repeat(np.arange(len(style)), np.diff(shape.range_start)[style]), elements(shape.range_start, style)


def _find_places(part: Styles, shape: _Shape) -> pl.DataFrame:
    shelf, of_range = _series(part, shape)
    (place, rows), ladder = numbered(part.keys, shape.places), shape.ranges.ladder[of_range]
    _, first, part.place = np.unique(ladder * len(rows) + place[shelf], return_index=True, return_inverse=True)
    return part.keys[shelf[first]].select(*shape.places, ladder=ladder[first])


def _lay_out(
    part: Styles,
    periods: Periods,
    census: Census,
    shape: _Shape,
    ladders: Ladders,
    tree: Tree,
    rules: Rules,
    snapshot: bool,
) -> tuple[Any, ...]:
    """Returns the `Totals`."""
    survey, leaf = part.survey._replace(observed=census.observed, counted=census.counted), part.leaves[part.place]
    by_leaf = np.argsort(leaf, kind="stable")
    shelf, of_range = (one[by_leaf] for one in _series(part, shape))
    item = numbered(part.keys, _items(part.keys))[0][shelf].astype(np.int64)
    tracked = (survey.shelves["counted"][shelf] > 0) & (not snapshot)
    first, last = (survey.shelves[name][shelf] for name in ("first", "last"))
    first, stop = _seasons(first, last, item, tracked, rules.intervals)
    part.series = make_series(shelf, of_range, ladders, shape.ranges, first, stop, tracked)
    part.leaf, part.store, part.item = leaf[by_leaf], survey.store[shelf], item + part.first_item
    panel = part.panel = lay_out(_shelves(part, periods), survey, part.series, rules)
    part.lines = None
    slots = part.by_leaf(tree.levels[-1], panel.sold, panel.weighted, panel.outlasted)
    return *slots, float(panel.untracked.sum()), float(panel.excess.sum()), int(panel.cell_start[-1])


def _weights(periods: Periods, census: Census, half_life: float | None) -> Floats:
    starts = periods.edges[:-1]
    age = np.maximum(starts[census.observed.any(axis=0)].max() - starts, 0) / 7
    return np.asarray(np.maximum(np.exp2(-age / (half_life or np.inf)), 1e-12))


def _catalogued(styles: pl.DataFrame, offered: pl.DataFrame | None) -> pl.DataFrame:
    """The row of `styles`, and the code of the size, for each size that the catalog lists."""
    if offered is None:
        return pl.DataFrame(schema={"style": pl.Int64, "size": pl.Int64})
    pairs = styles.select("style", row=pl.int_range(pl.len())).join(offered, "style")
    return pairs.select(style="row", size=pl.col("size").to_physical().cast(pl.Int64))


def _has_styles(listed: pl.DataFrame, ladders: Ladders) -> bool:
    """False if the styles are really SKUs: a group has several sizes, but next to no style has two."""
    sizes = np.bincount(listed["style"].to_numpy())
    return bool(np.mean(sizes > 1) > 0.02 or np.diff(ladders.start).max() < 3)


def _usable_intervals(periods: Periods, census: Census) -> Ints:
    """A count cannot be rolled through an interval whose sales are mostly missing."""
    first, stop = periods.intervals.T
    seen = offsets(np.asarray(census.observed.any(axis=0)))
    return np.asarray(periods.intervals * (2 * (seen[stop] - seen[first]) >= stop - first)[:, None])


def _seasons(first: Ints, last: Ints, item: Ints, tracked: Flags, intervals: Ints) -> tuple[Ints, Ints]:
    """The periods of each series, in whole intervals between counts.

    A shelf that has sold out goes on losing sales while a quarter of its style's shelves are still selling.
    """
    active = last >= 0
    ends = pl.DataFrame({"item": item, "last": last}).select(
        pl.col("last").filter(pl.col("last") >= 0).quantile(0.75, "higher").over("item").fill_null(0).cast(pl.Int64)
    )
    first, last = first * active, np.where(tracked, np.maximum(last, ends["last"].to_numpy()), last) * active
    covered = intervals[first, 1] > 0
    return np.where(covered, intervals[first, 0], first), np.maximum(intervals[last, 1], last + 1) * active
