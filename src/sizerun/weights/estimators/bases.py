"""The bases that the estimators search in: what the weights may depend on."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from sizerun.runtime.arrays import Floats, Ints
from sizerun.weights.estimators.embedding import MOST_SAMPLED, components, indicators, influence, log_ratio
from sizerun.weights.estimators.rows import LabelledRows
from sizerun.weights.estimators.tasks import Classes, Task, query_means
from sizerun.weights.grouping import numbered
from sizerun.weights.search.strategy import Basis

_MOST_GROUPS, _MOST_COLUMNS = 32, 48
_MOST_HUNCH_CELLS = 100_000_000
_RECENCY = 4 * np.log(2)  # a half-life of a quarter of the period
_SHIFTED = 0.5  # the standard deviation of the log importance ratio, above which it is more than noise


@dataclass(frozen=True)
class BasisBuilder:
    """Holds the examples that get a weight and the validation rows, each with its features from `embed` as `x`."""

    task: Task
    training: LabelledRows
    validation: LabelledRows
    per_query: bool
    """Whether the rows of a query must share a weight."""
    random: np.random.Generator

    def for_moew(self) -> Basis:
        """The published basis: an autoencoder's middle layer, and the importance ratio."""
        from sizerun.weights.research.moew import autoencode

        ours, theirs = self.training, self.validation
        labels = self.task.label_columns(np.concatenate([ours.y, theirs.y]))
        ours_labels, theirs_labels = np.split(labels, [len(ours.y)])
        ratio = log_ratio(np.hstack([ours.x, ours_labels]), np.hstack([theirs.x, theirs_labels]), self.random)
        z = autoencode(ours.x, ours_labels, self.random)
        return Basis(self._shared(z), ratio=np.exp(self._shared(ratio[:, None])[:, 0]))

    def sample(self, taught: Ints) -> Ints:
        """A sample, in whole queries, of the rows that the model is `taught` on, as indexes into those."""
        units = self.training.query_numbers[taught]
        return np.flatnonzero(self.random.random(units.max() + 1)[units] * len(units) < MOST_SAMPLED)

    def for_surrogate(self, rows: Ints, outputs: Floats, cells: int) -> Basis:
        """The default basis, with two hunches: that the learner is linear, and that it treats each group on its own.

        Args:
            rows: Some of the training rows.
            outputs: Those of the model with uniform weights, on these rows.
            cells: The number of its outputs on all validation rows, which limits the columns that fit in memory.
        """
        ours, theirs = self.training, self.validation
        task = self.task
        places = self._places()
        columns = self._shared(self._columns(places[0]))[:, : max(_MOST_HUNCH_CELLS // cells, 2)]
        queries, later = ours.query_numbers[rows], theirs.query_numbers
        residual, curvature = task.gradient(ours.y[rows], outputs, queries)
        linear = [np.hstack([one, np.ones((len(one), 1), np.float32)]) for one in (ours.x[rows], theirs.x)]
        hunches = [
            influence(task.comparable(one, queries), task.comparable(other, later), residual, curvature, columns[rows])
            for one, other in (linear, (places[0][rows], places[1]))
        ]
        return Basis(columns, hunches, rules=list(self._rules()))

    def _rules(self) -> Iterator[Floats]:
        """Classes that are balanced within each group, or else groups of equal weight; and recent rows first."""
        ours = self.training
        group = np.zeros(len(ours.y), int) if ours.groups is None else numbered(ours.groups)

        def total(code: Ints) -> Floats:
            return np.asarray(np.bincount(code, ours.sample_weight)[code] + 1e-9)

        if isinstance(self.task, Classes):
            yield total(group) / total(numbered(group * len(self.task.classes) + numbered(ours.y)))
        else:
            yield 1 / total(group)
        if ours.dates is not None:
            yield np.exp(_RECENCY * self._recency())

    def _recency(self) -> Floats:
        """From 0 for the earliest training row to 1 for the latest."""
        return np.asarray((self.training.dates - self.training.dates.min()) / (np.ptp(self.training.dates) or 1))

    def _places(self) -> list[Floats]:
        """Where each training and validation row is: in which group, or else along the principal components."""
        ours, theirs = self.training, self.validation
        if ours.groups is None or theirs.groups is None:
            leading = components(np.vstack([ours.x, theirs.x]), 3)
            places = np.hstack([np.ones((len(leading), 1), np.float32), leading])
        else:
            places = indicators(numbered(np.concatenate([ours.groups, theirs.groups])), _MOST_GROUPS)
        return np.split(places, [len(ours.y)])

    def _columns(self, places: Floats) -> Floats:
        """A column for each pair of a place and a label, where that makes few enough; recency; and the importance
        ratio, where the validation rows differ from the training rows."""
        ours, theirs = self.training, self.validation
        labels = self.task.label_columns(ours.y)
        place, label = np.nonzero(np.abs(places).T @ labels)
        if len(place) <= (_MOST_COLUMNS if ours.groups is not None else 12):
            columns = places[:, place] * labels[:, label]
        else:
            columns = labels if ours.groups is None else np.hstack([labels, places])
        if ours.dates is not None:
            columns = np.column_stack([self._recency(), columns]).astype(np.float32)
        both = np.vstack([ours.x, theirs.x])
        both = np.hstack([both, 4 * components(both, 5) ** 2])
        ratio = log_ratio(both[: len(ours.y)], both[len(ours.y) :], self.random)
        return np.column_stack([ratio / 2, columns]).astype(np.float32) if ratio.std() > _SHIFTED else columns

    def _shared(self, columns: Floats) -> Floats:
        """The columns, with one value for all rows of a query if those must share a weight."""
        return query_means(columns, self.training.query_numbers) if self.per_query else columns
