"""What a search did, in tables and in words."""

import warnings
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from sizerun.notes import Note
from sizerun.runtime.arrays import Floats
from sizerun.weights.estimators.embedding import MOST_SAMPLED, columns_of
from sizerun.weights.estimators.rows import LabelledRows
from sizerun.weights.grouping import numbered
from sizerun.weights.metrics import GroupGap, Measure, WorstGroup
from sizerun.weights.search.driver import Search
from sizerun.weights.estimators.tasks import Task

OVERALL = "(all)"

_MOST_GROUPS, _MOST_FEATURES = 200, 3
_WORTH_SAYING = 0.15  # a difference in log weight


@dataclass(frozen=True)
class Tuning:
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

    @property
    def overall(self) -> dict[str, Any]:
        return self.groups.row(0, named=True)

    def extremes(self, count: int) -> pl.DataFrame:
        """The kinds with the highest and the lowest weights."""
        return self.kinds.filter(~pl.int_range(pl.len()).is_between(count // 2, pl.len().cast(int) - count // 2 - 1))

    def __str__(self) -> str:
        with pl.Config(tbl_hide_dataframe_shape=True, tbl_hide_column_data_types=True, tbl_rows=20, float_precision=4):
            return "\n".join(map(str, [*self.notes, self.groups, *[self.kinds] * self.adopted]))


def account_for(found: Search[Any], task: Task, measure: Measure, training: LabelledRows, validation: LabelledRows) -> Tuning:
    groups = pl.DataFrame(_figures(found, task, measure, validation), infer_schema_length=None).fill_nan(None)
    before, after = groups.select("loss_before", "loss_after").row(0)
    notes = [Note(found.verdict)]
    if found.adopted:
        size = f"{found.effective_sample_size:,.0f} of {len(found.weights):,}"
        notes.append(Note(f"The weights leave an effective sample size of {size}."))
    if found.adopted and before and after > 1.25 * before:
        notes.append(
            Note(f"The {task.loss_name} rose from {before:.3g} to {after:.3g}. A constraint can hold it.", warning=True)
        )
    if len(errors := found.fits["error"].drop_nulls()):
        notes.append(
            Note(f"{len(errors)} of {found.fits.height} fits failed. The first said: {errors[0]}", warning=True)
        )
    return Tuning(
        found.weights,
        found.adopted,
        groups,
        _kinds(found.weights, task, training),
        found.fits.with_columns(pl.col("metric") * measure.sign),
        found.effective_sample_size,
        measure.sign > 0,
        task.loss_name,
        notes,
    )


def _figures(found: Search[Any], task: Task, measure: Measure, validation: LabelledRows) -> Iterator[dict[str, Any]]:
    held = LabelledRows(None, validation.y, validation.groups, validation.queries).take(found.rows)
    over_groups = isinstance(measure.metric, WorstGroup | GroupGap)
    within = Measure.of(measure.metric.metric, True) if over_groups else measure  # type: ignore[attr-defined]
    parts = [(OVERALL, np.arange(len(held.y)), measure)]
    if (labels := held.y if held.groups is None and over_groups else held.groups) is not None:
        code = numbered(labels)
        for group in np.sort(np.argsort(-np.bincount(code), kind="stable")[:_MOST_GROUPS]):
            parts.append((str(labels[(rows := np.flatnonzero(code == group))[0]]), rows, within))
    for name, rows, metric in parts:
        part, figures = held.take(rows), dict.fromkeys(["metric_before", "metric_after"], np.nan)
        for when, outputs in (("before", found.before[rows]), ("after", found.after[rows])):
            with suppress(ArithmeticError, LookupError, ValueError), warnings.catch_warnings(action="ignore"):
                figures[f"metric_{when}"] = metric(part.y, task.response(outputs), part.groups, part.queries)
            figures[f"loss_{when}"] = task.loss(part.y, outputs, part.units)
        yield {"group": name, "rows": len(rows), **figures}


def _kinds(weights: Floats, task: Task, training: LabelledRows) -> pl.DataFrame:
    """By group and label, and by the features that explain most of what those leave."""
    named = {"group": training.groups, "label": task.kinds(training.y)}
    parts = [pl.Series(np.asarray(one).astype(str)) for one in named.values() if one is not None]
    words = "label {}" if training.groups is None else "group {}, label {}"
    table = pl.select(kind=pl.format(words, *parts), weight=weights)
    left = table.select(pl.col("weight").log() - pl.col("weight").log().mean().over("kind")).to_series().to_numpy()
    tables, splits, step = [table], [], len(left) // MOST_SAMPLED + 1
    for name, column in columns_of(training.x) if left.std() > _WORTH_SAYING else ():
        if column.dtype.kind in "iuf":
            side, said = column > (middle := np.nanmedian(column[::step])), f"{name} above {middle:.4g}"
        else:
            side, said = (code := numbered(column)) == (usual := np.bincount(code).argmax()), f"{name} is "
            said += str(column[code == usual][0])
        splits.append((abs(left[side].sum()) / max(side.sum(), 1), said, side))
    for strength, said, side in sorted(splits, key=lambda split: -split[0])[:_MOST_FEATURES]:
        tables += [pl.select(kind=pl.lit(said), weight=weights[side])] * bool(strength > _WORTH_SAYING)
    kinds = pl.concat(tables).group_by("kind").agg(examples=pl.len(), weight=pl.mean("weight"))
    return kinds.sort("weight", "kind", descending=[True, False])
