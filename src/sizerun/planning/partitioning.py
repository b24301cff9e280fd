"""A buy, a partition of its styles at a time. One that fits in memory is a single partition."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import polars as pl

from sizerun.data import disk
from sizerun.data.rows import ROWS, Portion, Rows
from sizerun.data.stock import CountTally, read_counts, tally_counts
from sizerun.notes import Note, merged
from sizerun.planning.demand.problem import Background, Problem, pose
from sizerun.planning.inputs import Inputs
from sizerun.planning.packing import Designs, Samples, design_packs, sample_lines
from sizerun.planning.result import Buy, LotTables
from sizerun.planning.solving import buy_lot, plan_freely
from sizerun.runtime.executors import workers
from sizerun.runtime.partitions import Partitions
from sizerun.runtime.scratch import Scratch
from sizerun.settings.planning import BuySettings

_WEIGHT = 3  # a cell of a buy takes about the memory of so many rows of sales


@dataclass(frozen=True)
class PlanPartition:
    """The plan and the stock of some styles."""

    plan: Portion
    stock: Portion | None = None

    def pose(self, background: Background, settings: BuySettings) -> Problem:
        """Its problem, against a `background` and with some `settings`."""
        return pose(self.plan.load(), self.stock.load() if self.stock else None, background, settings.display_minimum)


class PartitionedPlan(NamedTuple):
    """A plan in partitions."""

    partitions: Partitions[PlanPartition]
    stored: list[Rows]
    """The rows on disk, which must outlive the work on them. None if all is in memory."""


class _Outcome(NamedTuple):
    priced: bool
    notes: list[Note]
    recipes: pl.DataFrame
    gap: float
    sales: float


def partitioned(inputs: Inputs, background: Background, scratch: Scratch | None) -> PartitionedPlan:
    """The plan and stock of some `inputs`, divided if its `background` is large, or they are in a `scratch` folder."""
    tables = [inputs.tables[name] for name in ("plan", "stock") if name in inputs.tables]
    sizes = background.curves.rows.height / background.curves.curves.height
    if not scratch and not workers() and sizes * background.lines <= disk.MOST_ROWS:
        return PartitionedPlan(Partitions([PlanPartition(*tables)]), [])
    scratch = scratch or Scratch()
    stored = [disk.on_disk(rows, scratch) for rows in tables]
    styles = stored[0].distinct("style")
    cells_in_row = _WEIGHT * sizes * background.lines / float(styles[ROWS].sum())
    division = disk.divide_styles(styles.with_columns((pl.col(ROWS) * cells_in_row).ceil().cast(pl.Int64)))
    portions = zip(*(rows.portions(division) for rows in stored), strict=True)
    return PartitionedPlan(Partitions((PlanPartition(*own) for own in portions), scratch), list(stored))


def buy_by_partition(plan: PartitionedPlan, background: Background, settings: BuySettings, notes: list[Note]) -> Buy:
    """The buy for a `plan`, against a `background` and with some `settings`. Its notes follow the given `notes`."""
    partitions = plan.partitions
    if tally := partitions.total(_tally):
        counts, said = read_counts(tally)
        background, notes = replace(background, counts=counts), [*notes, *said]
    if not plan.stored:
        problem = partitions.only.pose(background, settings)
        designs = design_packs([_sample(problem, settings)], settings) if settings.design_packs else None
        return buy_lot(problem, settings, designs).whole(notes)

    tables, outcomes = _buy_all(partitions, background, settings)
    if len({one.priced for one in outcomes}) > 1:
        tables, outcomes = _buy_all(partitions, replace(background, may_be_priced=False), settings)
    notes = [*notes, *merged(note for one in outcomes for note in one.notes)]
    gap = sum(one.gap for one in outcomes) / (sum(one.sales for one in outcomes) + 1e-9)
    return Buy.of(notes, outcomes[0].recipes, gap, lambda name: tables.field(name).scan())


def _tally(partition: PlanPartition) -> CountTally | None:
    return tally_counts(partition.stock.load()) if partition.stock else None


def _sample(problem: Problem, settings: BuySettings) -> Samples:
    return sample_lines(problem, settings, plan_freely(problem, problem.arrays))


def _buy_all(
    partitions: Partitions[PlanPartition], background: Background, settings: BuySettings
) -> tuple[Partitions[LotTables], list[_Outcome]]:
    designs = (
        design_packs(partitions.map(_sample_of, background, settings), settings) if settings.design_packs else None
    )
    return partitions.keep(_buy, background, settings, designs)


def _sample_of(partition: PlanPartition, background: Background, settings: BuySettings) -> Samples:
    return _sample(partition.pose(background, settings), settings)


def _buy(
    partition: PlanPartition, background: Background, settings: BuySettings, designs: Designs | None
) -> tuple[LotTables, list[_Outcome]]:
    lot = buy_lot(partition.pose(background, settings), settings, designs)
    tables = LotTables(lot.table, lot.by_style, lot.styles, lot.changes)
    return tables, [_Outcome(lot.problem.priced, lot.notes, lot.recipes, lot.solution.gap, lot.sales)]
