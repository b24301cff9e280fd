"""Training or validation rows, as an estimator's `fit` gets them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.utils import _safe_indexing

from sizerun.runtime.arrays import Ints
from sizerun.weights.estimators.tasks import Task
from sizerun.weights.grouping import numbered


@dataclass(frozen=True)
class LabelledRows:
    """Features and labels. `groups` and `queries` have an element for each row, or are None."""

    x: Any
    y: Any
    groups: Any
    queries: Any

    def take(self, rows: Ints) -> "LabelledRows":
        """Only some `rows`."""
        return LabelledRows(*(None if part is None else _safe_indexing(part, rows) for part in vars(self).values()))

    @property
    def units(self) -> Ints:
        """A number for each row, which the rows of one query share."""
        return np.arange(len(self.y)) if self.queries is None else numbered(self.queries)

    def strata(self, task: Task) -> Ints:
        """A number for each row's group and, unless it is in a query, for its kind of label in a `task`."""
        kind = numbered(task.kinds(self.y)) if self.queries is None else np.zeros(len(self.y), int)
        return kind if self.groups is None else numbered(self.groups) * (kind.max() + 1) + kind
