"""An estimator's metric and constraints, as the search needs them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from sizerun.errors import InputError
from sizerun.messages import listed
from sizerun.runtime.arrays import Floats, Ints
from sizerun.weights.estimators.rows import LabelledRows
from sizerun.weights.estimators.tasks import Classes, Rankings, Task
from sizerun.weights.grouping import numbered
from sizerun.weights.measures import Measure, Scorer, name_of
from sizerun.weights.metrics import (
    AccuracyAtCoverage,
    GroupGap,
    NoWorse,
    OverGroups,
    PrecisionAtK,
    WorstGroup,
    accuracy,
    false_positive_rate,
)
from sizerun.weights.search.driver import FEWEST_UNITS
from sizerun.weights.search.judging import Score


@dataclass(frozen=True)
class Goal:
    """A metric whose direction and response are settled."""

    measure: Measure
    task: Task
    method: str

    def __call__(self, rows: LabelledRows, outputs: Floats) -> float:
        """The metric of a model's `outputs` for some `rows`."""
        return self.measure(rows.y, self.response(outputs), rows.groups, rows.queries)

    def response(self, outputs: Floats) -> Any:
        """The metric's `y_pred`, from a model's `outputs`."""
        return self.task.response(outputs, self.method, _innermost(self.measure).positive)

    def check(self, rows: LabelledRows) -> None:
        """Refuse `rows` that lack the groups or the queries that the metric needs."""
        if isinstance(self.measure.metric, OverGroups):
            self.measure.metric.labels(rows.y, rows.groups)
        if isinstance(self.task, Rankings) and rows.queries is None and _innermost(self.measure).arguments == 4:
            raise InputError(
                f"{name_of(self.measure.metric)} got no queries. Give queries: a label for each row, or the name of a "
                "column of X"
            )

    def directed(self, rows: LabelledRows) -> "Goal":
        """With the metric's direction, which is tried on some `rows` if nothing gives it."""
        self.check(rows)
        form = self.response(np.random.default_rng(0).normal(size=(len(rows.y), self.task.width)))
        metric, given = self.measure.metric, (rows.y, form, rows.groups, rows.queries)
        if not isinstance(metric, WorstGroup):
            return replace(self, measure=self.measure.directed(*given))
        within = Measure.of(metric.metric, self.measure.greater_is_better).directed(*given)
        return replace(self, measure=Measure.of(replace(metric, greater_is_better=within.greater_is_better)))


class Scoring:
    """Scores a model's outputs for the validation rows: the goal, and then each figure that may not fall."""

    def __init__(self, goals: list[Goal], constraints: Sequence[NoWorse], validation: LabelledRows) -> None:
        """The first of the `goals` is the metric, and the others are the `constraints`, all on `validation` rows."""
        if validation.groups is None and any(one.each_group for one in constraints):
            raise InputError("A constraint on each group needs groups")
        self.goals = [goal.directed(validation) for goal in goals]
        self.goal = self.goals[0]
        self.constraints = constraints
        self.validation = validation
        self.code = np.zeros(len(validation.y), int) if validation.groups is None else numbered(validation.groups)
        self.count = int(self.code.max()) + 1

    @property
    def slack(self) -> Floats:
        """How far each figure after the first may fall."""
        return np.array([one.by for one in self.constraints for _ in range(self.count if one.each_group else 1)])

    def score(self) -> Score:
        """The search's `score`."""
        labels = [self.validation.groups, self.validation.queries]
        if all(_is_anonymous(goal.measure) for goal in self.goals):
            labels = [None if one is None else numbered(one) for one in labels]
        each_group = [False, *(one.each_group for one in self.constraints)]

        def figures(outputs: Floats, rows: Ints) -> Floats:
            groups, queries = (None if one is None else one[rows] for one in labels)
            found = []
            for goal, each in zip(self.goals, each_group, strict=True):
                given = self.validation.y[rows], goal.response(outputs), groups, queries
                figure = goal.measure.by_group(*given, self.code[rows], self.count) if each else goal.measure(*given)
                found.append(goal.measure.sign * figure)
            return np.hstack(found)

        return figures

    def small_groups(self) -> dict[int, str]:
        """Those of the metric's groups that are too small to judge, by their number, in words."""
        metric, rows = self.goal.measure.metric, self.validation
        if not isinstance(metric, OverGroups):
            return {}
        labels = metric.labels(rows.y, rows.groups)
        code, units = numbered(labels), rows.unit_numbers
        sizes = np.bincount(np.unique(code * len(units) + units) // len(units))
        names = labels[np.unique(code, return_index=True)[1]]
        return {int(at): f"{names[at]} ({sizes[at]})" for at in np.flatnonzero(sizes < FEWEST_UNITS)}

    def objection(self, outputs: Floats) -> str | None:
        """Why no gain on the `outputs` of uniform weights could be confirmed: a small group decides the metric."""
        measure, rows, small = self.goal.measure, self.validation, self.small_groups()
        if not small or not isinstance(measure.metric, OverGroups):
            return None
        figures = measure.sign * measure.metric.figures(rows.y, self.goal.response(outputs), rows.groups, rows.queries)
        ends = {int(np.nanargmin(figures)), *[int(np.nanargmax(figures))] * isinstance(measure.metric, GroupGap)}
        if deciding := [small[at] for at in sorted(ends & small.keys())]:
            return f"the metric hangs on a group that is too small to judge, {listed(deciding)}"
        return None


def goals_for(
    metrics: list[tuple[Scorer, bool | None]], kind: type[Task], y: Any, estimator: Any, response_method: str | None
) -> list[Goal]:
    """Settle what each metric gets as `y_pred`.

    Args:
        metrics: The metric and then those of the constraints, each with the direction that was given for it.
        kind: The kind of problem.
        y: The training labels.
        estimator: The learner.
        response_method: As it was given. It serves a metric whose response is not known.
    """
    measures = [Measure.of(*one) for one in metrics]
    usual = response_method or "predict"
    if kind is not Classes:
        if of_labels := [one for one in map(_innermost, measures) if one.metric in (accuracy, false_positive_rate)]:
            raise InputError(
                f"{name_of(of_labels[0].metric)} is a metric of classes. Name another, as in "
                'NoWorse("neg_mean_absolute_error") or WorstGroup(PrecisionAtK(3))'
            )
        return [Goal(measure, kind(y, usual), usual) for measure in measures]
    wanted = [measure.responses or (usual,) for measure in measures]
    if response_method and response_method not in wanted[0]:
        raise InputError(
            f'response_method="{response_method}" does not fit {name_of(metrics[0][0])}, which needs '
            f"{' or '.join(wanted[0])}. Leave it out"
        )
    # Labels follow from scores, so one of the model's methods serves all the metrics.
    scored = [one for one in wanted if one != ("predict",)]
    shared = [name for name in (usual, "predict_proba", "decision_function") if all(name in one for one in scored)]
    if not shared:
        raise InputError("The metric and its constraints need both predict_proba and decision_function. Choose one")
    method = next((name for name in shared if hasattr(estimator, name)), shared[0])
    task = Classes(y, method)
    return [
        Goal(one, task, method if method in want else "predict") for one, want in zip(measures, wanted, strict=True)
    ]


def _innermost(measure: Measure) -> Measure:
    return _innermost(measure.metric.within) if isinstance(measure.metric, OverGroups) else measure


def _is_anonymous(measure: Measure) -> bool:
    """Whether groups and queries may come as numbers, which is much faster than as text."""
    inner = _innermost(measure)
    ready_made = isinstance(inner.metric, PrecisionAtK | AccuracyAtCoverage)
    return ready_made or inner.metric in (accuracy, false_positive_rate) or inner.arguments == 2
