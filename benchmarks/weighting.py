"""The search for example weights beside its rivals, on test rows; and its own time beside that of the fits."""

import argparse
import re
import time
import warnings
from pathlib import Path

import numpy as np
import optuna
import polars as pl
from baselines import show
from lightgbm import LGBMClassifier
from problems import PROBLEMS
from shops import summarise
from sklearn.base import clone
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import scale

from sizerun.weights import MetricWeightedClassifier, MetricWeightedRanker, UniformWeightsWarning, WorstGroup
from sizerun.weights.measures import Measure

FIRST_SEED = 2_000  # lower ones served in tuning
FITS = 50
REACH = 2.0  # of a log weight, either way


class Trial:
    """One split of one problem. Each method gives its predictions for the test rows."""

    def __init__(self, problem, seed):
        self.problem, self.seed, self.random = problem, seed, np.random.default_rng(seed)
        self.train, self.validation, self.test = problem.parts
        self.plain = self.fit(None)
        self.metric, self.test_metric = (
            problem.metric(one, self.predict(self.plain, one)) for one in problem.parts[1:]
        )
        self.classes = problem.wrapper is MetricWeightedClassifier
        pairs = np.column_stack([self.train.groups, self.train.y if self.classes else self.train.groups])
        self.cell = np.unique(pairs, axis=0, return_inverse=True)[1]

    def fit(self, weights):
        queries = {} if self.train.queries is None else {"queries": self.train.queries}
        weights = None if weights is None else weights / weights.mean()
        return clone(self.problem.learner).fit(self.train.x, self.train.y, weights, **queries)

    def predict(self, model, part):
        return model.predict(part.x)

    def judge(self, predicted):
        return Measure.of(self.metric, False)(
            self.validation.y, predicted, self.validation.groups, self.validation.queries
        )

    def row(self, predicted):
        given = self.test.y, predicted, self.test.groups, self.test.queries
        return {"metric": Measure.of(self.test_metric, False)(*given), "overall": self.problem.loss(*given)}

    def ours(self, **settings):
        train, validation = self.train, self.validation
        queries = {} if train.queries is None else {"queries": train.queries, "queries_val": validation.queries}
        model = self.problem.wrapper(self.problem.learner, self.metric, False, random_state=self.seed, **settings)
        more = {"dates": train.dates, "units": train.units, "units_val": validation.units}
        model.fit(train.x, train.y, train.groups, validation.x, validation.y, validation.groups, **queries, **more)
        return self.predict(model, self.test)

    def importance(self):
        both = scale(np.vstack([np.column_stack([one.x, one.y]) for one in (self.train, self.validation)]))
        later = np.arange(len(both)) >= len(self.train.y)
        odds = np.exp(LogisticRegression(C=0.01).fit(both, later).decision_function(both[~later]))
        return self.predict(self.fit(odds), self.test)

    def rules(self):
        """Balanced classes within each group, or else groups of equal weight; and recent rows first."""
        sizes = [np.bincount(code)[code] for code in (self.cell, self.train.groups)]
        by_class = self.classes and not np.array_equal(*sizes)
        rules = {"balanced (1)": (sizes[1] if by_class else 1) / sizes[0]}
        if (days := self.train.dates) is not None:
            rules["recency (1)"] = 2 ** (4 * (days - days.max()) / np.ptp(days))
        return {name: lambda one=one: self.predict(self.fit(one), self.test) for name, one in rules.items()}

    def on_cells(self, sampler):
        """A weight for each group, or for each group and class. The first trial has uniform weights."""
        names, models, study = list(map(str, range(self.cell.max() + 1))), [], optuna.create_study(sampler=sampler)

        def objective(trial):
            models.append(self.fit(np.exp([trial.suggest_float(name, -REACH, REACH) for name in names])[self.cell]))
            return self.judge(self.predict(models[-1], self.validation))

        study.enqueue_trial(dict.fromkeys(names, 0.0))
        study.optimize(objective, FITS)
        return self.predict(models[study.best_trial.number], self.test)

    def offsets(self):
        """A hill climb on offsets: for each group, unless the groups come from the labels, and then for each class."""
        known = self.classes and not np.array_equal(self.train.groups, self.train.y)

        def outputs(part):
            return np.log(self.plain.predict_proba(part.x)) if self.classes else self.plain.predict(part.x)[:, None]

        def shifted(part, plain, offsets):
            moved = plain + offsets[part.groups * known]
            return moved.argmax(axis=1) if self.classes else moved[:, 0]

        plain = outputs(self.validation)
        best, least = np.zeros((self.train.groups.max() * known + 1, plain.shape[1])), np.inf
        for step in [0, *np.geomspace(1, 0.1, 500) * (1 if self.classes else plain.std())]:
            tried = best + self.random.normal(0, step, best.shape) * (self.random.random(best.shape) < 0.4)
            if (found := self.judge(shifted(self.validation, plain, tried))) < least:
                best, least = tried, found
        return shifted(self.test, outputs(self.test), best)

    def methods(self):
        samplers = optuna.samplers
        return {
            "uniform (1)": lambda: self.predict(self.plain, self.test),
            "importance weights (1)": self.importance,
            **self.rules(),
            **({} if self.problem.wrapper is MetricWeightedRanker else {"output offsets (1)": self.offsets}),
            "random search (50)": lambda: self.on_cells(samplers.RandomSampler(self.seed)),
            "Optuna TPE (50)": lambda: self.on_cells(samplers.TPESampler(seed=self.seed)),
            "MOEW (50)": lambda: self.ours(search="moew", max_fits=FITS, confirm=False),
            "default (10)": lambda: self.ours(max_fits=10),
            "default (25)": self.ours,
            "default, unconfirmed (10)": lambda: self.ours(max_fits=10, confirm=False),
        }


def compare(name, folder, seeds, only):
    rows = []
    for seed in seeds:
        trial = Trial(PROBLEMS[name](folder, seed), seed)
        found = {
            method: trial.row(run()) for method, run in trial.methods().items() if re.search(f"uniform|{only}", method)
        }
        for method, row in found.items():
            change = row["metric"] - found["uniform (1)"]["metric"]
            rows.append({"method (fits)": method, **row, "change": change, "worse": 100.0 * (change > 1e-9)})
    show(f"{name}: {PROBLEMS[name].__doc__}", summarise(rows, "method (fits)", decimals=2))


def overhead():
    """Seconds, with LightGBM on 100,000 rows and 25,000 more for validation."""
    x, y = make_classification(125_000, 30, n_informative=15, weights=[0.8], flip_y=0.05, random_state=0)
    groups, start = np.searchsorted([-1, 0, 1], x[:, 0]), time.perf_counter()
    model = MetricWeightedClassifier(LGBMClassifier(verbose=-1), WorstGroup(), random_state=0)
    model.fit(*(part for rows in (slice(100_000), slice(100_000, None)) for part in (x[rows], y[rows], groups[rows])))
    total, fits = time.perf_counter() - start, model.result_.fits["seconds"].sum()
    show(overhead.__doc__, pl.DataFrame({"in fits": fits, "its own": total - fits, "ratio": total / fits - 1}), 2)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--problems", nargs="+", default=[*PROBLEMS, "overhead"])
    parser.add_argument("--splits", type=int, default=10)
    parser.add_argument("--first-seed", type=int, default=FIRST_SEED)
    parser.add_argument("--methods", default="", help="A pattern of their names")
    arguments = parser.parse_args()
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    warnings.simplefilter("ignore", UniformWeightsWarning)
    for name in arguments.problems:
        seeds = range(arguments.first_seed, arguments.first_seed + arguments.splits)
        overhead() if name == "overhead" else compare(name, arguments.folder, seeds, arguments.methods)


if __name__ == "__main__":
    main()
