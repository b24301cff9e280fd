"""A few shelves of each style. What all shelves share is learned on those, and the whole then needs few rounds."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from sizerun.curves.estimators.censored.availability.patterns import Breaks
from sizerun.curves.estimators.censored.availability.seasons import NOTHING_INFERRED, Inferred
from sizerun.curves.estimators.censored.demand import Bracket, Members
from sizerun.curves.estimators.censored.weighing import Estimates
from sizerun.curves.panel.study import LaidOut, Study
from sizerun.curves.panel.surveying import SurveyedShelves
from sizerun.data.labels import lots
from sizerun.runtime.arrays import Floats, Ints, elements, offsets

_CELLS, _FEWEST_SHELVES = 200_000, 6  # in all, and of each style in each colour
_WORTH_IT = 0.2  # of the cells, at most


def sample_of(now: Estimates) -> Estimates | None:
    """The estimates as they are `now`, on a sample of their study. None if it would save little.

    Shelves are drawn by name, so the sample is the same however the study is partitioned.
    """
    study, demand = now.study, now.demand
    if (rate := _CELLS / study.totals.cells) > _WORTH_IT:
        return None
    if not now.patterns and not steps_for_a_round(study):  # the curves take most of the time, and a sample has them all
        return None
    chosen, (cells, units) = study.partitions.keep(_choose, study.shelves, rate)
    if cells > _WORTH_IT * study.totals.cells or not units:
        return None
    breaks = now.patterns.breaks if now.patterns else None
    taken = study.partitions.keep(_take, chosen, demand.members, demand.values, breaks)[0]
    partitions = taken.field("part")
    totals = study.totals._replace(cells=cells, sold=study.totals.sold * units / study.totals.sold.sum())
    return replace(
        now,
        study=replace(study, partitions=partitions, totals=totals._replace(untracked=units * (1 - study.coverage))),
        demand=replace(demand, partitions=partitions, members=taken.field("members"), values=taken.field("values")),
        inferred=None,
        patterns=now.patterns and now.patterns._replace(breaks=taken.field("breaks")),
    )


def steps_for_a_round(study: Study) -> int:
    """How many steps in the curves of a `study` cost about as much as one pass over its rows."""
    return int(study.totals.cells // (30 * study.leaves.square[-1]))


def for_the_whole(sample: Estimates, whole: Estimates) -> Estimates:
    """The estimates of a `sample`, for the study that those of the `whole` are of."""
    members = whole.demand.members
    values = members.keep(_usual_values, sample.demand.by_series)[0]
    demand = replace(sample.demand, partitions=whole.demand.partitions, members=members, values=values)
    inferred = sample.inferred and sample.inferred.keep(_of_styles)[0]
    return replace(sample, study=whole.study, demand=demand, patterns=whole.patterns, inferred=inferred)


class _Taken(NamedTuple):
    part: LaidOut
    members: Members
    values: Floats
    breaks: Breaks | None


def _choose(part: LaidOut, shelves: SurveyedShelves, rate: float) -> tuple[Ints, tuple[int, float]]:
    series = pl.DataFrame({"item": part.item, "lot": lots(shelves.keys)[part.series.shelf]})
    wanted = pl.max_horizontal(rate * pl.len(), _FEWEST_SHELVES)
    chosen = np.flatnonzero(series.select((pl.col("lot").rank("min") <= wanted).over("item")).to_series())
    units = part.panel.sold[elements(part.series.start, chosen)].sum()
    return chosen, (int(np.diff(part.panel.cell_start)[chosen].sum()), float(units))


def _take(part: LaidOut, chosen: Ints, members: Members, values: Floats, breaks: Breaks | None) -> tuple[_Taken, int]:
    series, panel = part.series, part.panel
    slots, rows, cells = (elements(start, chosen) for start in (series.start, panel.row_start, panel.cell_start))

    def picked(whole: Any, which: Ints, *names: str) -> dict[str, Any]:
        return {name: getattr(whole, name)[which] for name in names}

    series = series._replace(
        start=offsets(np.diff(series.start)[chosen]),
        **picked(series, chosen, "shelf", "run_start", "first", "stop", "tracked"),
    )
    panel = panel._replace(
        row_start=offsets(np.diff(panel.row_start)[chosen]),
        cell_start=offsets(np.diff(panel.cell_start)[chosen]),
        **picked(panel, chosen, "rows", "untracked", "excess"),
        **picked(panel, rows, "period", "span", "sold_in"),
        **picked(panel, cells, "units", "supply"),
        **picked(panel, slots, "sold", "weighted", "outlasted", "listed", "left"),
    )
    part = part._replace(series=series, panel=panel, **picked(part, chosen, "leaf", "store", "item"))
    members = Members(members.rows[chosen], tuple(factor[chosen] for factor in members.factors))
    return _Taken(part, members, values[chosen], breaks and breaks._replace(resumes=breaks.resumes[rows])), 0


def _of_styles(inferred: Inferred) -> tuple[Inferred, int]:
    return NOTHING_INFERRED._replace(tightness=inferred.tightness), 0


def _usual_values(members: Members, bracket: Bracket) -> tuple[Floats, int]:
    return bracket.mean(members), 0
