"""From checked tables to the arrays that the estimators read."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from sizerun.curves.bulk import mark_bulk
from sizerun.curves.panel import Panel, Rules, Series, lay_out, make_series
from sizerun.curves.periods import Periods
from sizerun.curves.ranges import Ladders, Ranges, find_ranges
from sizerun.curves.shelves import sort_lines
from sizerun.curves.stock_checks import check_stock, has_only_sales
from sizerun.curves.survey import Survey, survey_lines
from sizerun.curves.tree import Tree, grow_tree
from sizerun.parallel import Flags, Floats, Ints, counting_from, elements, offsets
from sizerun.tables import History
from sizerun.tables.keys import distinct

Weigh = Callable[[Ints], Floats]
"""The weight of the periods that start on some days."""


@dataclass(frozen=True)
class Study:
    history: History
    shelves: pl.DataFrame
    periods: Periods
    survey: Survey
    ladders: Ladders
    ranges: Ranges
    tree: Tree
    depth: int
    """The level of the tree that was asked for. Stores may lie below it, to keep their leans apart."""
    series: Series
    """Sorted by leaf."""
    leaf: Ints
    item: Ints
    """Each series' leaf, and its style in its colour."""
    panel: Panel
    bulk: tuple[int, float]
    """The number of bulk lines, and their units."""
    snapshot: bool
    """Whether the stock column was set aside as today's figure."""
    has_styles: bool

    @cached_property
    def members(self) -> Ints:
        """Leaf n has the series from `members[n]` up to `members[n + 1]`."""
        return offsets(np.bincount(self.leaf, minlength=len(self.tree.levels[-1].parent)))

    @cached_property
    def coverage(self) -> float:
        """The part of the units that were sold in periods with a stock figure."""
        sold = float(self.panel.sold.sum())
        return round(1 - float(self.panel.untracked.sum()) / sold, 6) if sold else 0.0

    @cached_property
    def range_slot(self) -> Ints:
        """For each slot of each series, its place in the series' `rung`, `size` and `offered`."""
        return counting_from(self.series.range_start, np.diff(self.series.start))

    @cached_property
    def leaf_slot(self) -> Ints:
        """For each slot of each series, its leaf's slot."""
        starts = np.repeat(self.tree.levels[-1].start[self.leaf], np.diff(self.series.start))
        return np.asarray(starts + self.series.rung[self.range_slot])

    def by_slot(self, values: Floats, depth: int) -> Floats:
        """Values of the series' slots, summed to the slots of the level at `depth`."""
        return self.tree.add_up(np.bincount(self.leaf_slot, values, self.tree.levels[-1].start[-1]), depth)


def prepare(history: History, *, pooled: bool, half_life: float | None = None, weigh: Weigh | None = None) -> Study:
    """A `pooled` study leaves bulk lines out, keeps stores apart, and has a curve for every group and place."""
    shelves = sort_lines(history)
    keys = shelves.keys
    item, items = distinct(keys, [name for name in ("style", "colour") if name in keys])
    products, places = _sort_levels(keys, items, list(dict.fromkeys(history.levels.values())))
    style, styles = distinct(keys, list(dict.fromkeys(["style", *products])))
    survey, listed = survey_lines(shelves, style, len(history.sizes))
    snapshot = check_stock(history, shelves, survey)
    tracked = (survey.shelves["counted"] > 0) & (not snapshot)

    only_sales = history.stock is None and has_only_sales(survey, np.bincount(listed["style"].to_numpy())[style])
    # A style's whole range shows in its stock, or in a table that has rows without a sale.
    idle = survey.shelves["idle"].sum() / survey.shelves["reported"].sum()
    complete = (np.bincount(style, tracked) > 0) & (not only_sales) | (idle > 0.05)
    bulk, catalogued = mark_bulk(shelves, survey), _catalogued(styles, history.offered)
    complete[catalogued["style"].to_numpy()] = True
    less_bulk = bulk.select("size", -pl.col("units"), style=style[bulk["shelf"].to_numpy()].astype(np.int64))
    listed = pl.concat([listed, catalogued, less_bulk], how="diagonal").group_by("style", "size").sum()
    group, groups = distinct(styles, products)
    ladders, ranges = find_ranges(listed, groups, group, complete, history.sizes)
    has_styles = _has_styles(listed, ladders)
    pooled &= has_styles

    range_start = offsets(np.bincount(ranges.style))
    of_range = elements(range_start, style.astype(np.int64))
    shelf = np.repeat(np.arange(keys.height), np.diff(range_start)[style])
    hidden = ["store"] if pooled and "store" in keys and "store" not in places else []
    where = keys[shelf].select(places + hidden)
    tree, leaf = grow_tree(ladders, history.sizes, ranges.ladder[of_range], where, len(places) * pooled)
    by_leaf = np.argsort(leaf, kind="stable")
    shelf, of_range, leaf = shelf[by_leaf], of_range[by_leaf], leaf[by_leaf]
    item = item[shelf].astype(np.int64)

    intervals, weights = _usable_intervals(shelves.periods, survey), _weights(shelves.periods, survey, half_life)
    weights *= weigh(shelves.periods.edges[:-1]) if weigh else 1
    first, last = (survey.shelves[name][shelf] for name in ("first", "last"))
    first, stop = _seasons(first, last, item, tracked[shelf], intervals)
    series = make_series(shelf, of_range, ladders, ranges, first, stop, tracked[shelf])
    rules = Rules(history.stock_role == "closing_stock", only_sales, pooled, intervals, weights)
    return Study(
        history=history,
        shelves=keys,
        periods=shelves.periods,
        survey=survey,
        ladders=ladders,
        ranges=ranges,
        tree=tree,
        depth=tree.ladders + len(places),
        series=series,
        leaf=leaf,
        item=item,
        panel=lay_out(shelves, survey, series, rules),
        bulk=(bulk.height, float(bulk["units"].sum())),
        snapshot=snapshot,
        has_styles=has_styles,
    )


def _weights(periods: Periods, survey: Survey, half_life: float | None) -> Floats:
    starts = periods.edges[:-1]
    age = np.maximum(starts[survey.observed.any(axis=0)].max() - starts, 0) / 7
    return np.asarray(np.maximum(np.exp2(-age / (half_life or np.inf)), 1e-12))


def _sort_levels(keys: pl.DataFrame, items: pl.DataFrame, levels: list[str]) -> tuple[list[str], list[str]]:
    """The levels that describe the product, and those that describe where or when it sold, the store last."""
    products = [
        level
        for level in levels
        if level in (*items.columns, "@group")
        or (level != "store" and distinct(keys, [*items.columns, level])[1].height <= 1.2 * items.height)
    ]
    return products, sorted((level for level in levels if level not in products), key=lambda level: level == "store")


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


def _usable_intervals(periods: Periods, survey: Survey) -> Ints:
    """A count cannot be rolled through an interval whose sales are mostly missing."""
    first, stop = periods.intervals.T
    seen = offsets(np.asarray(survey.observed.any(axis=0)))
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
