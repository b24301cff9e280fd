"""One estimator's search, from its rows to the fitted model."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import permutations
from typing import Any

import numpy as np
from sklearn.utils import _safe_indexing

from sizerun.runtime.arrays import Floats, Ints
from sizerun.settings.weights import SearchName
from sizerun.weights.estimators.bases import BasisBuilder
from sizerun.weights.estimators.embedding import embed
from sizerun.weights.estimators.learners import Learner
from sizerun.weights.estimators.rows import LabelledRows
from sizerun.weights.estimators.scoring import Goal, Scoring
from sizerun.weights.estimators.tasks import Classes, Task
from sizerun.weights.estimators.tuning import Tuning, account_for
from sizerun.weights.grouping import deal
from sizerun.weights.metrics import NoWorse
from sizerun.weights.search.driver import FEWEST_UNITS, search_weights
from sizerun.weights.search.judging import Confirmation, Judge
from sizerun.weights.search.strategy import Basis


@dataclass(frozen=True)
class Searcher:
    """An estimator's settings, with its metric and then its constraints as `goals`."""

    estimator: Any
    goals: list[Goal]
    constraints: Sequence[NoWorse]
    search: SearchName
    max_fits: int
    confirm: bool
    seed: int | None
    n_jobs: int | None

    def fit(self, given: LabelledRows, validation: LabelledRows | None) -> tuple[Any, Tuning, Goal]:
        """Search on the `given` rows, and hold some out if there are no `validation` rows.

        Returns the fitted estimator, the account of the search, and the metric with its direction.
        """
        random, task = np.random.default_rng(self.seed), self.goals[0].task
        is_enough = given.held_out is not None or given.unit_numbers.max() >= 3 * FEWEST_UNITS
        searches = self.max_fits > 2 if validation else self.max_fits > 3 and is_enough
        order = given.order() if searches else np.arange(len(given.y))
        whole = given.take(order) if searches else given
        taught, held = np.arange(len(order)), np.arange(0)  # the rows of the whole that train, and that validate
        if not searches:
            validation = validation or whole
        elif validation:
            validation = validation.take(validation.order())
        else:
            marked = whole.validating(random, classes=isinstance(task, Classes))
            taught, held = np.flatnonzero(~marked), np.flatnonzero(marked)
            validation = whole.take(held)
        scoring = Scoring(self.goals, self.constraints, validation)
        learner = Learner(self.estimator, whole.take(taught) if len(held) else whole, self.seed)
        later = learner.transform(validation.x)
        bases = _Bases(task, whole, validation, taught, held, learner, later, random)
        second_look = partial(self._cross_validate, learner.rows, scoring.goal, taught, random)
        found = search_weights(
            lambda weights: learner.train(None if weights is None else weights[taught]),
            lambda model: task.outputs(model, later),
            scoring.score(),
            np.zeros((len(order), 0)) if not searches else bases.moew if self.search == "moew" else bases.default,
            slack=scoring.slack,
            units=validation.unit_numbers,
            objection=scoring.objection,
            second_look=second_look if (whole.groups is None) == (validation.groups is None) else None,
            search=self.search,
            max_fits=self.max_fits - bool(len(held)),  # one is kept back for a fit on all rows
            confirm=self.confirm,
            retrain=lambda plain, weights: learner.retrain(plain, weights[taught]),
            seed=self.seed,
            n_jobs=self.n_jobs,
        )
        model, weights = learner.assemble(found.model), found.weights[np.argsort(order)]
        # Uniform weights give the very model that the learner would, on the rows in the order that they came.
        if len(held) or (searches and not found.adopted and found.fits.height < self.max_fits):
            try:
                final = Learner(self.estimator, given, self.seed)
                model = final.assemble(final.train(weights if found.adopted else None))
            except Exception as error:  # whatever the learner raises, the search is not lost
                warnings.warn(f"The final fit failed ({error}), so the model is that of the search", stacklevel=5)
        return model, replace(account_for(found, scoring, whole), weights=given.weighted(weights)), scoring.goal

    def _cross_validate(
        self, rows: LabelledRows, goal: Goal, taught: Ints, random: np.random.Generator, weights: Floats
    ) -> Confirmation:
        """What some `weights` gain on each half of the training `rows`, in a fit on the other half."""
        units = rows.unit_numbers
        half = deal(units, 2, random)
        before, after = np.zeros((2, len(half), goal.task.width))
        for own, other in permutations([np.flatnonzero(half == 0), np.flatnonzero(half == 1)]):
            learner = Learner(self.estimator, rows.take(own), self.seed)
            x = learner.transform(_safe_indexing(rows.x, other))
            before[other], after[other] = (
                goal.task.outputs(learner.train(one), x) for one in (None, weights[taught][own])
            )
        judge = Judge(Scoring([goal], (), rows).score(), 0, before, np.arange(len(half)))
        return judge.weigh(after, judge.jackknife(units, random))


@dataclass(frozen=True)
class _Bases:
    """Builds a basis once the model with uniform weights is there."""

    task: Task
    whole: LabelledRows
    validation: LabelledRows
    taught: Ints
    held: Ints
    learner: Learner
    later: Any
    """The validation rows, as the learner's last step gets them."""
    random: np.random.Generator

    def moew(self, plain: Any) -> Basis:
        return self._builder().for_moew()

    def default(self, plain: Any) -> Basis:
        builder = self._builder()
        sample = builder.sample(self.taught)
        outputs: Floats = self.task.outputs(plain, _safe_indexing(self.learner.features, sample))
        return builder.for_surrogate(self.taught[sample], outputs, len(self.validation.y) * outputs.shape[1])

    def _builder(self) -> BasisBuilder:
        ours, theirs = embed([self.learner.features, self.later], self.random)
        ours = np.vstack([ours, theirs[: len(self.held)]])[np.argsort(np.r_[self.taught, self.held])]
        training, validation = replace(self.whole, x=ours), replace(self.validation, x=theirs)
        return BasisBuilder(self.task, training, validation, self.learner.per_query, self.random)
