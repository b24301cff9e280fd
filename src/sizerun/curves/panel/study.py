"""The second stage of a fit: a surveyed history laid out as the arrays that the estimators read."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from sizerun.curves.panel.layout import Panel, Rules, Series, lay_out
from sizerun.curves.panel.lines import BULK, Shelves, units_by_period
from sizerun.curves.panel.periods import Periods
from sizerun.curves.panel.size_runs import RUN_KIND, GroupScales, SizeRuns, find_size_runs
from sizerun.curves.panel.survey import Census
from sizerun.curves.panel.surveying import Facts, Firsts, Surveyed, SurveyedShelves, item_names
from sizerun.curves.panel.tree import Level, Tree, grow_tree
from sizerun.data.history import History
from sizerun.data.labels import distinct, numbered
from sizerun.runtime.arrays import Flags, Floats, Ints, elements, offsets, owners
from sizerun.runtime.kernels import kernel
from sizerun.runtime.partitions import Partitions, Span

_FEWEST_PERIODS = 4

Weigh = Callable[[Ints], Floats]
"""The weight of the periods that start on some days."""


class LaidOut(NamedTuple):
    """One partition's series, sorted by leaf, and their cells."""

    series: Series
    panel: Panel
    leaf: Ints
    store: Ints
    item: Ints
    """For each series: its leaf, its store, and its style in its colour."""
    observed: Flags
    """See `Census`."""
    first_run_slot: int
    """Where the sizes of its styles' runs start among those of all styles."""

    def leaf_slots(self, leaves: Level) -> Ints:
        """For each slot of each series, that of its leaf among the `leaves`."""
        return _leaf_slots(self.series, leaves.start[self.leaf])

    def by_leaf(self, leaves: Level, *values: Floats) -> tuple[Span, ...]:
        """Some `values` of the series' slots, each summed to the slots of the `leaves`."""
        first, stop = leaves.start[self.leaf[0]], leaves.start[self.leaf[-1] + 1]
        slot = _leaf_slots(self.series, leaves.start[self.leaf] - first)
        return tuple(Span(first, np.bincount(slot, one, stop - first), leaves.start[-1]) for one in values)


@kernel
def _leaf_slots(series: Series, first: Ints) -> Ints:
    """For each slot of each series, that of its leaf, whose slots begin at `first`."""
    slots = np.empty(series.start[-1], np.int64)
    for one in range(len(first)):
        for k in range(series.start[one + 1] - series.start[one]):
            slots[series.start[one] + k] = first[one] + series.place[series.run_start[one] + k]
    return slots


class Totals(NamedTuple):
    """Sums over the panels of all partitions."""

    sold: Floats
    weighted: Floats
    outlasted: Floats
    returned: Floats
    """For each of the leaves' slots."""
    scale_units: Floats
    """(scales, periods)."""
    untracked: float
    excess: float
    cells: int
    counted_last: int
    """The slots that sold and have a count in `Panel.left`."""


@dataclass(frozen=True)
class Study:
    """All that an estimator needs."""

    history: History
    facts: Facts
    levels: dict[str, str]
    """The column for each level of the result, by its name: the history's, and any that split its groups."""
    scales: GroupScales
    runs: SizeRuns
    tree: Tree
    depth: int
    """The level of the tree that was asked for. Stores may lie below it, to keep their leans apart."""
    has_styles: bool
    weighted: bool
    """Whether some periods count for more than others."""
    totals: Totals
    shelves: Partitions[SurveyedShelves]
    partitions: Partitions[LaidOut]

    @property
    def leaves(self) -> Level:
        """The last level of the tree, without what a partition has no use for."""
        return self.tree.levels[-1].stretch(0, len(self.tree.levels[-1].parent))

    @property
    def timed(self) -> bool:
        """Whether the sales have periods enough to show when a size stopped selling."""
        return _is_timed(self.facts)

    @cached_property
    def coverage(self) -> float:
        """The part of the units that were sold in periods with a stock figure."""
        sold = float(self.totals.sold.sum())
        return round(1 - self.totals.untracked / sold, 6) if sold else 0.0


class _Grouping(NamedTuple):
    """What a partition needs to find its series."""

    first_run: Ints
    """Of each style."""
    runs: SizeRuns
    place: Ints
    size: Ints
    """For each size of each run: its place on its scale, and its code."""
    places: list[str]
    scales: int


def lay_out_study(
    surveyed: Surveyed,
    *,
    pooled: bool,
    half_life: float | None = None,
    weigh: Weigh | None = None,
    kinds: pl.DataFrame | None = None,
) -> Study:
    """Lay a history out for the estimators.

    Args:
        surveyed: The history.
        pooled: Whether to leave bulk lines out, keep stores apart, and have a curve for every group and place.
        half_life: The age, in weeks, at which a sale counts half.
        weigh: Further weights for the periods.
        kinds: Columns, with a row for each style, that split the groups: new levels, and perhaps `RUN_KIND`.
    """
    history, facts, places = surveyed.history, surveyed.facts, surveyed.places
    splits = [] if kinds is None else kinds.columns
    styles = surveyed.styles.hstack(kinds if splits else [])  # type: ignore[arg-type]
    group, groups = distinct(styles, [*surveyed.products, *splits])
    complete = styles["complete"].to_numpy()
    scales, runs = find_size_runs(surveyed.sizes, groups, group, complete, history.sizes, history.labels("size"))
    has_styles = _has_styles(surveyed.sizes, scales)
    pooled &= has_styles

    hidden = ["store"] if pooled and "store" in history.sales and "store" not in places else []
    on_scale = runs.slot - np.repeat(scales.start[runs.scale], np.diff(runs.start))
    first_run = offsets(np.bincount(runs.style))
    grouping = _Grouping(first_run, runs, on_scale, scales.size[runs.slot], places + hidden, len(scales.scales))
    place_rows, found = surveyed.shelves.keep(_find_places, surveyed.firsts, grouping)
    tree, leaf = grow_tree(scales, history.sizes, pl.concat(found), len(places) if pooled else 0)
    leaves = Partitions(np.split(leaf, np.cumsum([len(one) for one in found])[:-1]))

    weights = _weights(facts.periods, facts.census, half_life) * (weigh(facts.periods.edges[:-1]) if weigh else 1)
    intervals = _usable_intervals(facts.periods, facts.census)
    rules = Rules(history.stock_role == "closing_stock", facts.only_sales, pooled, intervals, weights)
    series = surveyed.shelves.keep(_find_series, surveyed.firsts, place_rows, leaves, grouping, rules, facts)[0]
    last_level = tree.levels[-1].stretch(0, len(tree.levels[-1].parent))
    partitions, totals = surveyed.lines.keep(
        _lay_out, surveyed.shelves, surveyed.bulk, series, last_level, rules, facts.census, grouping.scales
    )
    levels = _with_splits(history.levels, places, splits)
    depth = tree.groups + len(places)
    weighted = bool(half_life or weigh)
    return Study(
        history, facts, levels, scales, runs, tree, depth, has_styles, weighted, totals, surveyed.shelves, partitions
    )


def _with_splits(levels: dict[str, str], places: list[str], splits: list[str]) -> dict[str, str]:
    """They stand before the first place."""
    pairs = list(levels.items())
    at = next((at for at, (_, column) in enumerate(pairs) if column in places), len(pairs))
    return dict([*pairs[:at], *((one.removeprefix("@"), one) for one in splits if one != RUN_KIND), *pairs[at:]])


def _shelves_and_runs(shelves: SurveyedShelves, firsts: Firsts, grouping: _Grouping) -> tuple[Ints, Ints]:
    """The shelf and the size run of each series."""
    style = shelves.style.astype(np.int64) + firsts.style
    return np.repeat(np.arange(len(style)), np.diff(grouping.first_run)[style]), elements(grouping.first_run, style)


def _find_places(shelves: SurveyedShelves, firsts: Firsts, grouping: _Grouping) -> tuple[Ints, list[pl.DataFrame]]:
    """The distinct pairs of a scale and a place. It keeps each series' row among them."""
    shelf, run = _shelves_and_runs(shelves, firsts, grouping)
    place, examples = numbered(shelves.keys, grouping.places)
    scale = grouping.runs.scale[run]
    _, first, row = np.unique(scale * len(examples) + place[shelf], return_index=True, return_inverse=True)
    return row, [shelves.keys[shelf[first]].select(*grouping.places, scale=scale[first])]


class _SortedSeries(NamedTuple):
    series: Series
    leaf: Ints
    item: Ints
    scale: Ints
    first_run_slot: int


def _find_series(
    shelves: SurveyedShelves,
    firsts: Firsts,
    place_row: Ints,
    leaves: Ints,
    grouping: _Grouping,
    rules: Rules,
    facts: Facts,
) -> tuple[_SortedSeries, int]:
    leaf, runs, survey = leaves[place_row], grouping.runs, shelves.survey.shelves
    order = np.argsort(leaf, kind="stable")
    shelf, run = (one[order] for one in _shelves_and_runs(shelves, firsts, grouping))
    item = numbered(shelves.keys, item_names(shelves.keys))[0][shelf].astype(np.int64)
    tracked = survey["counted"][shelf] > 0
    tracked &= not (rules.timed and rules.closing and _only_counted_last(facts))
    first, stop = _seasons(survey["first"][shelf], survey["last"][shelf], item, tracked, rules.intervals)
    if rules.timed:
        ends = _untracked_ends(survey["last_sale"][shelf], first, item, facts)
        first = np.where(tracked, first, survey["first"][shelf])
        stop = np.where(tracked, stop, np.maximum(ends, stop * (survey["flagged"][shelf] > 0)))
    # A partition keeps only the runs of its own styles.
    own = slice(runs.start[run.min()], runs.start[run.max() + 1])
    of_runs = grouping.place[own], grouping.size[own], runs.offered[own], runs.neighbours[own]
    series = Series(
        shelf, offsets(np.diff(runs.start)[run]), runs.start[run] - own.start, *of_runs, first, stop, tracked
    )
    return _SortedSeries(series, leaf[order], item + firsts.item, runs.scale[run], own.start), 0


def _lay_out(
    lines: Shelves,
    shelves: SurveyedShelves,
    bulk: pl.DataFrame,
    found: _SortedSeries,
    leaves: Level,
    rules: Rules,
    census: Census,
    scales: int,
) -> tuple[LaidOut, Totals]:
    lines.lines["code"][bulk["line"].to_numpy()] |= BULK  # lines that come from disk lack the marks
    series = found.series
    survey = shelves.survey._replace(observed=census.observed, counted=census.counted)
    panel = lay_out(lines, survey, series, rules)
    laid_out = LaidOut(
        series, panel, found.leaf, survey.store[series.shelf], found.item, census.observed, found.first_run_slot
    )
    returned = _returned(lines.returns.join(bulk, "shelf", "anti"), series)
    scale = np.zeros(lines.keys.height, np.int64)
    scale[series.shelf] = found.scale
    by_leaf: Any = laid_out.by_leaf(leaves, panel.sold, panel.weighted, panel.outlasted, returned)
    return laid_out, Totals(
        **dict(zip(("sold", "weighted", "outlasted", "returned"), by_leaf, strict=True)),
        scale_units=units_by_period(lines, scale, scales, len(rules.weights)),
        untracked=float(panel.untracked.sum()),
        excess=float(panel.excess.sum()),
        cells=int(panel.cell_start[-1]),
        counted_last=int(np.count_nonzero((panel.left >= 0) & (panel.sold > 0))),
    )


def _returned(returns: pl.DataFrame, series: Series) -> Floats:
    """The units that came back, for each slot of each series."""
    if returns.is_empty():
        return np.zeros(series.start[-1])
    slots = pl.DataFrame({"shelf": series.shelf[owners(series.start)], "size": series.size[series.run_slots()]})
    return slots.join(returns, ["shelf", "size"], "left", maintain_order="left")["units"].fill_null(0).to_numpy()


def _weights(periods: Periods, census: Census, half_life: float | None) -> Floats:
    starts = periods.edges[:-1]
    age = np.maximum(starts[census.observed.any(axis=0)].max() - starts, 0) / 7
    return np.asarray(np.maximum(np.exp2(-age / (half_life or np.inf)), 1e-12))


def _has_styles(listed: pl.DataFrame, scales: GroupScales) -> bool:
    """False if the styles are really SKUs: a group has several sizes, but next to no style has two."""
    sizes = np.bincount(listed["style"].to_numpy())
    return bool(np.mean(sizes > 1) > 0.02 or np.diff(scales.start).max() < 3)


def _usable_intervals(periods: Periods, census: Census) -> Ints:
    """A count cannot be rolled through an interval whose sales are mostly missing."""
    first, stop = periods.intervals.T
    seen = offsets(np.asarray(census.observed.any(axis=0)))
    return np.asarray(periods.intervals * (2 * (seen[stop] - seen[first]) >= stop - first)[:, None])


def _is_timed(facts: Facts) -> bool:
    return bool(facts.census.observed.any(axis=0).sum() >= _FEWEST_PERIODS)


def _only_counted_last(facts: Facts) -> bool:
    """Whether the only count is at the end of the sales. It is then evidence of what went before, and no supply."""
    observed, counts = np.flatnonzero(facts.census.observed.any(axis=0)), facts.periods.count_periods
    return bool(_is_timed(facts) and len(counts) and counts.min() >= observed[-1])


def _untracked_ends(last_sale: Ints, first: Ints, item: Ints, facts: Facts) -> Ints:
    """Silence says most just after a style's last sale, so its shelves are watched for half as long again."""
    sold = last_sale >= 0
    launch, end = np.full(item.max() + 1, len(facts.periods)), np.zeros(item.max() + 1, np.int64)
    np.minimum.at(launch, item[sold], first[sold])
    np.maximum.at(end, item, last_sale + 1)
    least = round(56 / np.median(np.diff(facts.periods.edges)))
    last_observed = np.flatnonzero(facts.census.observed.any(axis=0)).max(initial=0)
    return np.asarray(np.minimum(end + np.maximum((end - launch) // 2, least), last_observed + 1)[item] * sold)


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
