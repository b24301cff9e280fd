"""What a search did, in tables and in words."""

import warnings
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import polars as pl

from sizerun.messages import listed
from sizerun.notes import Note
from sizerun.results import Result
from sizerun.runtime.arrays import Flags, Floats
from sizerun.weights.estimators.embedding import MOST_SAMPLED, columns_of
from sizerun.weights.estimators.rows import LabelledRows
from sizerun.weights.estimators.scoring import Goal, Scoring
from sizerun.weights.estimators.tasks import Task
from sizerun.weights.grouping import numbered
from sizerun.weights.metrics import OverGroups
from sizerun.weights.search.driver import FEWEST_UNITS, Search, effective_share

OVERALL = "(all)"

_MOST_GROUPS, _MOST_FEATURES = 200, 3
_WORTH_SAYING = 0.15  # a difference in log weight


@dataclass(frozen=True, repr=False)
class Tuning(Result):
    """The account of a search. Print it, or give it to `sizerun.write_report`."""

    weights: Floats
    adopted: bool
    groups: pl.DataFrame
    """For all validation `rows` and then each `group`: the metric and the loss, before and after. "After" is the best
    that a search found without seeing those rows, whether or not it was `adopted`."""
    kinds: pl.DataFrame
    """Each `kind` of training example, with the number of `examples` and their mean `weight`, the highest first."""
    fits: pl.DataFrame
    """As in `Search`."""
    effective_sample_size: float
    greater_is_better: bool
    loss_name: str
    notes: list[Note]
    """The first is the verdict."""

    TABLES = ("groups", "kinds", "fits")

    def _headline(self) -> str:
        before, after = self.overall["metric_before"], self.overall["metric_after"]
        return f"weights take the metric from {before:.4g} to {after:.4g}" if self.adopted else "kept uniform weights"

    def _parts(self) -> dict[str, Any]:
        return super()._parts() | {"weights": pl.DataFrame({"weight": self.weights})}

    @classmethod
    def _from_parts(cls, parts: dict[str, Any]) -> Self:
        return super()._from_parts(parts | {"weights": parts["weights"]["weight"].to_numpy()})

    @property
    def overall(self) -> dict[str, Any]:
        """The row of `groups` for all validation rows."""
        return self.groups.row(0, named=True)

    def extremes(self, count: int) -> pl.DataFrame:
        """The `count` kinds with the highest and the lowest weights, half from each end."""
        return self.kinds.filter(~pl.int_range(pl.len()).is_between(count // 2, pl.len().cast(int) - count // 2 - 1))

    def __str__(self) -> str:
        with pl.Config(tbl_hide_dataframe_shape=True, tbl_hide_column_data_types=True, tbl_rows=20, float_precision=4):
            tables = [self.groups, self.kinds] if self.adopted else [self.groups]
            return "\n".join(map(str, [*self.notes, *tables]))


def account_for(found: Search[Any], scoring: Scoring, training: LabelledRows) -> Tuning:
    """Put a search into tables and words.

    Args:
        found: The search.
        scoring: The metric that it served, and the rows that it was judged on.
        training: The rows that got the weights.
    """
    task, measure = scoring.goal.task, scoring.goal.measure
    weights = training.weighted(found.weights)
    sample_size = len(weights) * effective_share(weights)
    groups = pl.DataFrame(_figures(found, scoring.goal, scoring.validation), infer_schema_length=None).fill_nan(None)
    before, after = groups.select("loss_before", "loss_after").row(0)
    notes = [Note(found.verdict)]
    if found.adopted:
        size = f"{sample_size:,.0f} of {len(found.weights):,}"
        notes.append(Note(f"The weights leave an effective sample size of {size}."))
    if found.adopted and before and after > 1.25 * before:
        notes.append(
            Note(f"The {task.loss_name} rose from {before:.3g} to {after:.3g}. A constraint can hold it.", warning=True)
        )
    if training.sample_weight is not None:
        notes.append(Note("The search built on the weights that were given, so those stand for uniform weights here."))
    if small := list(scoring.small_groups().values()):
        cure = "Join each to another group, or give more validation rows"
        need = f"A group needs {FEWEST_UNITS} validation rows, queries or units to be judged"
        notes.append(Note(f"{need}, and these have fewer: {listed(small)}. {cure}.", warning=True))
    errors = found.fits["error"].drop_nulls()
    if len(errors):
        notes.append(
            Note(f"{len(errors)} of {found.fits.height} fits failed. The first said: {errors[0]}", warning=True)
        )
    return Tuning(
        weights,
        found.adopted,
        groups,
        _kinds(found.weights, task, training),
        found.fits.with_columns(pl.col("metric") * measure.sign),
        sample_size,
        measure.sign > 0,
        task.loss_name,
        notes,
    )


def _figures(found: Search[Any], goal: Goal, validation: LabelledRows) -> Iterator[dict[str, Any]]:
    """The rows of `Tuning.groups`. Within one group, a metric over groups is the metric that it wraps."""
    held = replace(validation, x=None).take(found.rows)
    within = goal
    labels = held.groups
    if isinstance(goal.measure.metric, OverGroups):
        within = replace(goal, measure=goal.measure.metric.within)
        labels = goal.measure.metric.labels(held.y, labels)
    parts = [(OVERALL, np.arange(len(held.y)), goal)]
    if labels is not None:
        code = numbered(labels)
        for group in np.sort(np.argsort(-np.bincount(code), kind="stable")[:_MOST_GROUPS]):
            rows = np.flatnonzero(code == group)
            parts.append((str(labels[rows[0]]), rows, within))
    for name, rows, metric in parts:
        part = held.take(rows)
        figures = dict.fromkeys(["metric_before", "metric_after"], np.nan)
        for when, outputs in (("before", found.before[rows]), ("after", found.after[rows])):
            with suppress(ArithmeticError, LookupError, ValueError), warnings.catch_warnings(action="ignore"):
                figures[f"metric_{when}"] = metric(part, outputs)
            figures[f"loss_{when}"] = goal.task.loss(part.y, outputs, part.query_numbers)
        yield {"group": name, "rows": len(rows), **figures}


def _kinds(weights: Floats, task: Task, training: LabelledRows) -> pl.DataFrame:
    """The mean weight by group and label, and by the features that explain most of what those leave."""
    traits = (training.groups, task.kinds(training.y))
    parts = [pl.Series(np.asarray(one).astype(str)) for one in traits if one is not None]
    words = "label {}" if training.groups is None else "group {}, label {}"
    table = pl.select(kind=pl.format(words, *parts), weight=weights)
    log_weight = pl.col("weight").log()
    unexplained = table.select(log_weight - log_weight.mean().over("kind")).to_series().to_numpy()
    tables = [table]
    if unexplained.std() > _WORTH_SAYING:
        splits = [_split(name, column) for name, column in columns_of(training.x)]
        strengths = np.array([abs(unexplained[side].sum()) / max(side.sum(), 1) for _, side in splits])
        for at in np.argsort(-strengths, kind="stable")[:_MOST_FEATURES]:
            kind, side = splits[at]
            if strengths[at] > _WORTH_SAYING:
                tables.append(pl.select(kind=pl.lit(kind), weight=weights[side]))
    kinds = pl.concat(tables).group_by("kind").agg(examples=pl.len(), weight=pl.mean("weight"))
    return kinds.sort("weight", "kind", descending=[True, False])


def _split(name: str, column: Any) -> tuple[str, Flags]:
    """The rows above a feature's median, or with its commonest value; and that in words."""
    if column.dtype.kind in "iuf":
        middle = np.nanmedian(column[:: len(column) // MOST_SAMPLED + 1])
        return f"{name} above {middle:.4g}", column > middle
    code = numbered(column)
    side = code == np.bincount(code).argmax()
    return f"{name} is {column[side][0]!s}", side
