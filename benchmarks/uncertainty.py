"""The tables of Bahuleyan and others: metrics of uncertainty, and training that heeds them."""

import argparse
import sys
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
from baselines import show
from shops import accuracies, load, summarise
from sklearn.datasets import load_digits
from sklearn.ensemble import BaggingClassifier
from sklearn.linear_model import LogisticRegression

from sizerun.advisor import Advisor
from sizerun.advisor.calibration import scaled
from sizerun.advisor.choice import choose
from sizerun.advisor.features.training_set import prepare, read_shop
from sizerun.advisor.networks.ensemble import Ensemble
from sizerun.advisor.networks.folds import score_out_of_fold
from sizerun.advisor.networks.training import train
from sizerun.advisor.research.weighting import fit_weighted_ensemble
from sizerun.io import read_queries
from sizerun.settings.advisor import AdvisorSettings
from sizerun.settings.reading import ReadOptions
from sizerun.weights import METRICS, choose_weights, confident_weights, measure_uncertainty, out_of_fold

NOISE = 0.2
DOUBTS = ("max_proba", "stddev_pred", "stddev_true")
CLEAN = [("none", None), *((method, doubt) for method in ("hard", "soft") for doubt in DOUBTS)]
CLEAN += [("abstaining", None), ("confident", None), ("online", None)]
NOISY = [(method, doubt) for method, doubt in CLEAN if doubt in (None, "stddev_true")]


class Test:
    """A shop's training set, and its later purchases as the networks take them."""

    def __init__(self, shop):
        self.training_set = prepare(*read_shop(shop.earlier, shop.catalog, None, ReadOptions()), (), 30, b"")
        advisor, tested = Advisor.fit(shop.earlier, shop.catalog, epochs=1, members=1).using(shop.orders), shop.tested
        self.examples = advisor.examples(
            read_queries(tested, advisor.catalog, ReadOptions(), traits=advisor.traits).frame
        )
        self.label = self.examples.cases.find(advisor.memory.knowledge.scales.size_keys(tested["size"]))
        self.rows = np.arange(tested.height)

    def advise(self, ensemble):
        chances = scaled(ensemble.log_chances(self.examples, self.rows), np.diff(self.examples.cases.start), [1, 1e-4])
        choices = choose(self.examples, self.rows, chances)
        return choices, choices.best == choices.start[:-1] + self.label

    def metrics(self, ensemble):
        uncertainty = measure_uncertainty(ensemble.passes(self.examples, self.rows), self.label)
        right = self.advise(ensemble)[1]
        return [{"metric": metric, **accuracies(-uncertainty.doubt(metric), right, (80, 60))} for metric in METRICS]

    def trainings(self, training_set, methods, seed, strengths):
        """`strengths` keeps those that the first seed chose on validation data, for the other seeds."""
        start = time.perf_counter()
        uncertainty = score_out_of_fold(training_set, training_set.train, AdvisorSettings(seed=seed))
        folds = time.perf_counter() - start
        for method, doubt in methods:
            strength, start = strengths.get((method, doubt)), time.perf_counter()
            settings = AdvisorSettings(
                seed=seed, members=1, weighting=method, metric=doubt or "stddev_true", strength=strength
            )
            training = fit_weighted_ensemble(training_set, settings, lambda _: None, uncertainty)
            seconds = time.perf_counter() - start + folds * (method in ("hard", "soft", "confident"))
            strengths[method, doubt] = training.strength
            choices, right = self.advise(training.ensemble)
            at = accuracies(choices.chance, right)
            row = {"training": f"{method} {doubt or ''}".strip(), **at, "mean": np.mean(list(at.values()))}
            print(seed, row["training"], f"{row['mean']:.2f}", training.strength, file=sys.stderr)
            searched = strength is None and training.strength is not None
            yield training.ensemble, row | {"seconds": None if searched else seconds}


def mislabelled(labels, classes, random):
    """A share of the labels become one of the other classes, drawn blindly."""
    other = (labels + 1 + random.integers(np.maximum(classes - 1, 1), size=len(labels))) % classes
    return np.where((random.random(len(labels)) < NOISE) & (labels >= 0), other, labels)


def with_recovery(rows, clean, figure):
    """Each method's part of the accuracy that the noise cost plain training."""
    noisy = np.mean([row[figure] for row in rows if row["training"] == "none"])
    return [row | {"recovered": 100 * (row[figure] - noisy) / (clean - noisy)} for row in rows]


def shop_tables(name, folder, seeds):
    test, metrics, clean, noisy, strengths = Test(load(name, folder)), [], [], [], ({}, {})
    training_set = test.training_set
    for seed in range(seeds):
        for ensemble, row in test.trainings(training_set, CLEAN, seed, strengths[0]):
            clean.append(row)
            metrics += test.metrics(ensemble) if row["training"] == "none" else []
        label = mislabelled(training_set.label, np.diff(training_set.examples.cases.start), np.random.default_rng(seed))
        known = train(
            training_set,
            training_set.train,
            AdvisorSettings(),
            100 * seed,
            1.0 * (label == training_set.label)[training_set.train],
        )
        choices, right = test.advise(Ensemble([known]))
        at = accuracies(choices.chance, right)
        noisy.append({"training": "knowing which are wrong", **at, "mean": np.mean(list(at.values()))})
        noisy += [row for _, row in test.trainings(replace(training_set, label=label), NOISY, seed, strengths[1])]
    show(f"{name}: accuracy by coverage, for each metric", summarise(metrics, "metric"))
    show(f"{name}: training", summarise(clean, "training"))
    plain = np.mean([row["mean"] for row in clean if row["training"] == "none"])
    show(f"{name}: training on noisy labels", summarise(with_recovery(noisy, plain, "mean"), "training"))


def digits(seed):
    """Another domain: handwritten digits, with a bag of linear models for the repeated probabilities."""
    pixels, truth = load_digits(return_X_y=True)
    random = np.random.default_rng(seed)
    train, valid, test = np.split(random.permutation(len(truth)), [900, 1200])
    x, y = pixels / 16, mislabelled(truth, 10, random)

    def accuracy(weights, labels, rows, answers):
        model = LogisticRegression(C=10, max_iter=500).fit(x[train], labels[train], weights)
        return 100 * model.score(x[rows], answers[rows])

    def repeat(seen, held):
        bag = BaggingClassifier(LogisticRegression(C=10, max_iter=500), random_state=seed)
        return np.array([one.predict_proba(x[train[held]]) for one in bag.fit(x[train[seen]], y[train[seen]])])

    uncertainty = out_of_fold(repeat, y[train], seed=seed, n_jobs=1)
    weights = {"none": None, "confident": confident_weights(uncertainty.probabilities, y[train])}
    for method in ("hard", "soft"):
        chosen = choose_weights(uncertainty.stddev_true, lambda tried: accuracy(tried, y, valid, y), method, n_jobs=1)
        weights[f"{method} stddev_true"] = chosen.weights
    yield {"training": "clean labels", "accuracy": accuracy(None, truth, test, truth)}
    yield from ({"training": name, "accuracy": accuracy(one, y, test, truth)} for name, one in weights.items())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--shops", nargs="+", default=["webshop", "rental", "generated", "digits"])
    parser.add_argument("--seeds", type=int, default=3)
    arguments = parser.parse_args()
    for name in arguments.shops:
        if name != "digits":
            shop_tables(name, arguments.folder, arguments.seeds)
            continue
        rows = [row for seed in range(10) for row in digits(seed)]
        clean = np.mean([row["accuracy"] for row in rows if row["training"] == "clean labels"])
        show(digits.__doc__, summarise(with_recovery(rows, clean, "accuracy"), "training"))


if __name__ == "__main__":
    main()
