"""A scikit-learn estimator as the search needs it: trained again and again on the same rows, with other weights."""

import inspect
from copy import deepcopy
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing

from sizerun.errors import InputError
from sizerun.runtime.arrays import Floats, Ints
from sizerun.weights.estimators.rows import LabelledRows
from sizerun.weights.grouping import numbered


class Learner:
    """Trains one estimator on fixed rows. A pipeline's steps before its last ignore the weights, and are fitted
    once."""

    def __init__(self, estimator: Any, rows: LabelledRows, seed: int | None) -> None:
        """Prepare a copy of an `estimator` for some `rows`. Where it has no seed, it gets the `seed`."""
        self.rows = rows
        x, y, queries = rows.x, rows.y, rows.queries
        self.whole = clone(estimator)
        if seed is not None:
            unset = [name for name, value in self.whole.get_params().items() if value is None]
            self.whole.set_params(**{name: seed for name in unset if name.split("__")[-1] == "random_state"})
        self.pipelines = []
        self.last = self.whole
        while isinstance(self.last, Pipeline):
            self.pipelines.append(self.last)
            self.last = self.last[-1]
        parameters = inspect.signature(self.last.fit).parameters
        if "sample_weight" not in parameters and all(one.kind != one.VAR_KEYWORD for one in parameters.values()):
            raise InputError(
                f"{type(self.last).__name__} takes no sample_weight in fit, so weights cannot change it. "
                "Choose a learner that does"
            )
        for pipeline in self.pipelines:
            if len(pipeline) > 1:
                head = pipeline[:-1]
                x = head.fit_transform(x, y)
                pipeline.steps[:-1] = head.steps
        self.features = x
        """The last step's input, in the caller's order. `x` and `y` are in the `order` that a ranker needs."""
        self.x, self.y = x, y
        self.order: Ints | slice = slice(None)
        self.extra: dict[str, Ints] = {}
        name = next((name for name in ("queries", "qid", "group") if name in parameters), None)
        if queries is not None and name:
            queries = numbered(queries)
            self.order = np.argsort(queries, kind="stable")
            self.x, self.y, queries = _safe_indexing(x, self.order), y[self.order], queries[self.order]
            self.extra = {name: np.unique(queries, return_counts=True)[1] if name == "group" else queries}

    @property
    def per_query(self) -> bool:
        """Whether `fit` takes a weight for each query and not for each row, as XGBoost's ranker does."""
        return "qid" in self.extra

    def transform(self, x: Any) -> Any:
        """Other rows `x`, through the steps before the last."""
        for pipeline in self.pipelines:
            x = pipeline[:-1].transform(x) if len(pipeline) > 1 else x
        return x

    def train(self, weights: Floats | None, model: Any = None) -> Any:
        """Fit the last step, or a given `model`, with `weights` on top of the rows' own, or with those alone."""
        model = clone(self.last) if model is None else model
        weights = self.rows.sample_weight if weights is None else self.rows.weighted(weights)
        if weights is None:
            model.fit(self.x, self.y, **self.extra)
            return model
        weights = weights[self.order]
        if self.per_query:
            weights = weights[np.unique(self.extra["qid"], return_index=True)[1]]
        model.fit(self.x, self.y, sample_weight=weights, **self.extra)
        return model

    def retrain(self, plain: Any, weights: Floats) -> Any:
        """As `train` with some `weights`, starting from the `plain` model where that is safe.

        Only a linear model that is solved to the end starts warm. To a forest, `warm_start` means more trees.
        """
        if "warm_start" in plain.get_params() and hasattr(plain, "coef_") and not hasattr(plain, "partial_fit"):
            return self.train(weights, deepcopy(plain).set_params(warm_start=True))
        return self.train(weights)

    def assemble(self, model: Any) -> Any:
        """The user's estimator, fitted, with `model` as its last step."""
        for pipeline in reversed(self.pipelines):
            pipeline.steps[-1] = (pipeline.steps[-1][0], model)
            model = pipeline
        return model
