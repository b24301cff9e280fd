"""The later weeks of a history, held out to score curves on."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from sizerun.curves.backtesting.scoring import InferredSales, score_inferred, score_rows
from sizerun.curves.estimators.censored.estimator import Exposure, infer_exposure
from sizerun.curves.panel.study import LaidOut, Study, lay_out_study
from sizerun.curves.panel.surveying import survey_history
from sizerun.curves.result import Curves
from sizerun.data.calendar import first_of_latest
from sizerun.data.history import BLANK, History
from sizerun.data.levels import ANY, covering, likeness
from sizerun.errors import InputError
from sizerun.messages import Setting, counted
from sizerun.progress import Progress
from sizerun.runtime.arrays import Flags, Floats, counting_from, owners
from sizerun.runtime.kernels import fan_out

_RECORDED = 0.9  # of the later units: with stock figures for so many, nothing is inferred


@dataclass(frozen=True)
class Holdout:
    """A history in memory, cut in two."""

    cut: int
    """The first of the later days."""
    earlier: History
    later: Study
    """If its stock-outs must be inferred, it has the earlier weeks too."""
    cells: Flags
    """Whether each of its cells is of the later weeks."""
    recorded: Flags
    """The same, without those whose stock-outs are inferred."""
    inferred: InferredSales | None
    units: float
    """Of the later weeks."""

    @classmethod
    def of(cls, history: History, weeks: int | None, progress: Progress) -> "Holdout":
        """Hold out the last `weeks` weeks with sales of a `history`, by default 30% of them. It tells `progress`."""
        cut = _first_later_day(history, weeks)
        later = lay_out_study(survey_history(history.between(cut, None)), pooled=True)
        if not later.has_styles:
            problem = "The sales have no styles, so every method gives plain shares. Give a "
            raise InputError(problem, Setting("catalog"), " of the SKUs")
        earlier, units = history.between(None, cut - 1), float(later.totals.sold.sum())
        if later.coverage < _RECORDED and (whole := lay_out_study(survey_history(history), pooled=True)).timed:
            cells, recorded, inferred = _divide_cells(whole, cut, infer_exposure(whole, progress))
            if inferred:
                return cls(cut, earlier, whole, cells, recorded, inferred, units)
        cells = np.ones(later.totals.cells, np.bool_)
        return cls(cut, earlier, later, cells, cells, None, units)

    def shares(self, curves: Curves, by: list[str]) -> Floats:
        """The share of the sales that some `curves`, at the levels `by`, give each slot of each later series.

        A new store takes the chain's curve.
        """
        slots = self._placed_slots(curves)
        tables = [(curves.table, by)] if by == curves.by else []
        found = []
        for table, levels in [*tables, (curves.groups, curves.group_by)]:
            keys = [*levels, "system"]
            # An unshrunk share can be 0, and one sale would then be infinitely surprising. Add half a unit.
            units = pl.sum("units").over(keys)
            softened = (pl.col("share") * (units + 1e-9) + 0.5) / (units + 0.5 * pl.len().over(keys))
            with_returns = pl.col("share") / pl.col("kept")  # which the later sales still have
            share = with_returns if curves.method == "censored" else pl.when(units > 0).then(softened)
            shares = table.select(*keys, "size", share=share)
            found.append(slots.join(shares, [*keys, "size"], "left", maintain_order="left")["share"])
        return pl.select(pl.coalesce(found)).to_series().to_numpy()

    def score(self, share: Floats) -> tuple[Floats, Floats, float]:
        """For a `share` of each slot: each series' loss, each slot's scored units, and the units in the wrong size."""
        later = self.later
        part: LaidOut = later.partitions.only
        loss, actual, expected = np.zeros(len(part.leaf)), np.zeros(len(share)), np.zeros(len(share))
        fan_out(
            score_rows, part.panel.cell_start, part.series, part.panel, self.recorded, share, loss, actual, expected
        )
        if self.inferred:
            more = score_inferred(part, self.inferred, share)
            loss, actual, expected = loss + more[0], actual + more[1], expected + more[2]
        (wrong,) = later.partitions.total(LaidOut.by_leaf, later.leaves, actual - expected)
        return loss, actual, float(np.abs(later.tree.add_up(wrong, later.depth)).sum() / 2)

    def _placed_slots(self, curves: Curves) -> pl.DataFrame:
        """Each slot's `size`, and the levels and `system` of the curve whose size run is most like its own."""
        history, series = self.later.history, self.later.partitions.only.series
        keys = self.later.shelves.only.keys[series.shelf]
        levels = (pl.col(column).cast(pl.String).alias(name) for name, column in history.levels.items())
        rows: pl.DataFrame = keys.select(*levels, _run=series.run_start)
        if splits := [name for name in curves.by if name not in history.levels]:
            attributes = keys.select("style").join(history.attributes, "style", "left", maintain_order="left")
            rows = rows.hstack(attributes.select(pl.col(splits).cast(pl.String).fill_null(BLANK)))
        run_slots, of_series = series.run_slots(), owners(series.start)
        sizes = history.labels("size").gather(series.size[run_slots])

        runs = rows.select(*curves.group_by, "_run").unique("_run", maintain_order=True)
        listed = pl.DataFrame({"_run": series.run_start[of_series], "size": sizes}).filter(
            series.offered[run_slots] > 0.5
        )
        listed = listed.unique().join(runs.select("_run").with_row_index("row"), "_run")
        groups = curves.groups.with_columns(rule=pl.struct(*curves.group_by, "system").rle_id())
        rules = groups.unique("rule", maintain_order=True).select(*curves.group_by, "system")
        pairs = covering(rules.with_columns(pl.col(splits).replace(ANY, None)), runs, curves.group_by)
        best = (
            likeness(pairs, listed, groups)
            .sort("likeness", descending=True, maintain_order=True)
            .unique("row", keep="first")
        )
        placed = rules[best["rule"]].with_columns(runs["_run"].gather(best["row"]))
        rows = rows.drop(curves.group_by).join(placed, "_run", "left", maintain_order="left")
        return rows[of_series].with_columns(sizes)


def _divide_cells(whole: Study, cut: int, exposure: Exposure) -> tuple[Flags, Flags, InferredSales | None]:
    part: LaidOut = whole.partitions.only
    panel, start = part.panel, part.series.start
    width = np.repeat(np.diff(start), np.diff(panel.row_start))
    series = owners(panel.row_start)
    in_use = np.arange(len(series)) < (panel.row_start[:-1] + panel.rows)[series]
    later = np.repeat(in_use & (whole.facts.periods.edges[panel.period] >= cut), width)
    inferred = later & np.repeat(exposure.inferred[series], width) & (panel.supply == np.inf)
    if not inferred.any():
        return later, later, None
    slot = counting_from(start[series], width)[inferred]
    units, used = (np.bincount(slot, one[inferred], start[-1]) for one in (panel.units, exposure.used))
    return later, later & ~inferred, InferredSales(units, used, exposure.shares)


def _first_later_day(history: History, weeks: int | None) -> int:
    days = history.days()["day"].to_numpy() if history.calendar else np.zeros(1, np.int64)
    starts = days[np.unique((days - days[0]) // 7, return_index=True)[1]]
    weeks = max(round(0.3 * len(starts)), 1) if weeks is None else weeks
    if not 0 < weeks < len(starts):
        raise InputError(
            f"A backtest needs earlier weeks to fit and later weeks to score. The sales have "
            f"{counted(len(starts), 'week')}, so {weeks} cannot be held out"
        )
    return first_of_latest(starts, weeks)
