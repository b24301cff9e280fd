"""How often the weight search adopts weights, and how often those do harm, on generated tasks.

The tasks vary the learner, the metric, the number and sizes of the groups, and the base rate. In `nothing` ones no
weights can gain: the labels are independent of the features, so every model scores alike, or the commoner class
is the best answer. In `something` ones the labels have a signal that differs by group.
"""

import argparse
import warnings

import numpy as np
import polars as pl
from baselines import show
from joblib import Parallel, delayed
from lightgbm import LGBMClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier

from sizerun.weights import MetricWeightedClassifier, WorstGroup, accuracy

FIRST_SEED = 10_000  # lower ones served in tuning
LEARNERS = [
    LogisticRegression(),
    LinearSVC(),
    DecisionTreeClassifier(max_depth=3),
    LGBMClassifier(n_estimators=15, num_leaves=6, n_jobs=1, verbose=-1),
]


def balanced(y, predicted):
    return (predicted[y == 1].mean() + 1 - predicted[y == 0].mean()) / 2


def task(kind, random):
    """The metric, the base rate, and the strength of the signal."""
    blind = [balanced, WorstGroup(balanced, True)]  # a half for any model, when there is no signal
    if kind == "something":
        return random.choice([accuracy, WorstGroup(), *blind]), random.uniform(0.1, 0.5), random.uniform(0.2, 1)
    return [
        (accuracy, 0.5, 0),
        (WorstGroup(), 0.5, 0),
        (random.choice(blind), random.uniform(0.1, 0.5), 0),
        (random.choice(blind), random.uniform(0.1, 0.5), 0),
        (accuracy, random.uniform(0.1, 0.4), 0),
    ][random.integers(5)]


def run(kind, seed):
    warnings.simplefilter("ignore")
    random = np.random.default_rng(seed)
    metric, rate, signal = task(kind, random)
    count, train, validation = random.integers(2, 9), random.integers(500, 4_000), random.integers(300, 2_000)
    groups = random.choice(count, train + validation + 50_000, p=random.dirichlet(np.full(count, 2)))
    x = random.normal(size=(len(groups), 4))
    logit = np.log(rate / (1 - rate)) + signal * (x * random.normal(0.5, 0.7, (count, 4))[groups]).sum(axis=1)
    y, x = (logit + random.logistic(size=len(x)) > 0).astype(int), np.hstack([x, np.eye(count)[groups]])
    learner, fits = LEARNERS[random.integers(len(LEARNERS))], random.choice([10, 25])
    first, later, test = ((x[at], y[at], groups[at]) for at in np.split(np.arange(len(y)), [train, train + validation]))
    given = first + later if random.random() < 0.5 else first
    tuned, plain = (MetricWeightedClassifier(learner, metric, True, most, seed).fit(*given) for most in (int(fits), 1))
    gain = tuned.score(*test[:2], groups=test[2]) - plain.score(*test[:2], groups=test[2])
    return {"kind": kind, "adopted": tuned.result_.adopted, "gain": gain}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", type=int, default=200)
    parser.add_argument("--first-seed", type=int, default=FIRST_SEED)
    arguments = parser.parse_args()
    seeds = range(arguments.first_seed, arguments.first_seed + arguments.tasks)
    runs = pl.DataFrame(Parallel(-1)(delayed(run)(kind, seed) for kind in ("nothing", "something") for seed in seeds))
    gain = pl.col("gain").filter("adopted")
    figures = runs.group_by("kind", maintain_order=True).agg(
        tasks=pl.len(),
        adopted=pl.sum("adopted"),
        worse=(gain < 0).sum(),
        mean_gain=100 * gain.mean(),
        least=100 * gain.min(),
    )
    show("Tasks in which weights were adopted, and what those gained on test rows, in points", figures, 1)


if __name__ == "__main__":
    main()
