from itertools import permutations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import LinearRegression
from sklearn.svm import LinearSVC

from sizerun.errors import InputError
from sizerun.weights import AccuracyAtCoverage, GroupGap, HingeRanker, PrecisionAtK, WorstGroup, search_weights
from sizerun.weights.estimators.embedding import influence
from sizerun.weights.grouping import deal
from sizerun.weights.search.judging import Judge

KIND = np.arange(200) % 2
TRUTH = np.random.default_rng(0).normal(0.8, 0.3, 300)


def mean_of_kinds(weights):
    return np.average(KIND, weights=weights)


def search(train=mean_of_kinds, truth=TRUTH, **settings):
    def score(predictions, rows):
        return -((predictions - truth[rows]) ** 2).mean()

    return search_weights(train, lambda mean: np.full(len(truth), mean), score, KIND[:, None], max_fits=12, **settings)


def test_plain_functions_find_the_weights_that_are_known_to_be_best():
    found = search()
    assert found.model == mean_of_kinds(found.weights) == pytest.approx(TRUTH.mean(), abs=0.04)
    assert found.effective_sample_size == pytest.approx(found.weights.sum() ** 2 / (found.weights**2).sum())


def test_a_gain_on_some_rows_alone_is_not_adopted():
    adopted = [search(truth=np.random.default_rng(seed).normal(0.5, 1, 60), seed=seed).adopted for seed in range(20)]
    assert sum(adopted) <= 2


def test_a_failed_fit_does_not_lose_the_search():
    calls = []

    def train(weights):
        calls.append(1)
        if len(calls) in (2, 4, 5):
            raise RuntimeError("the cluster went away")
        return mean_of_kinds(weights)

    found = search(train)
    assert (found.model > 0.7, found.fits["error"].count()) == (True, 3)
    with pytest.raises(InputError, match=r"Every fit with weights failed.*TypeError"):
        search(lambda weights: 0.5 if weights is None else None + 1)


def test_the_jackknife_gives_the_standard_error_of_a_mean():
    values, rows = np.random.default_rng(0).normal(size=2_000), np.arange(2_000)
    judge = Judge(lambda some, _: some.mean(), 0, values, rows)
    errors = [judge.noise(judge.jackknife(rows, np.random.default_rng(seed)))[0] for seed in range(20)]
    assert np.mean(errors) == pytest.approx(values.std() / 2_000**0.5, rel=0.15)


def test_influence_is_the_derivative_of_a_linear_fit():
    random = np.random.default_rng(0)
    x, column = random.normal(size=(5_000, 3)), random.random((5_000, 1))
    y = x[:, 0] * (1 + 3 * column[:, 0])

    def fitted(alpha):
        return LinearRegression(fit_intercept=False).fit(x, y, np.exp(alpha * column[:, 0])).predict(x)

    slope = influence(x, x[:9], (y - fitted(0))[:, None], np.ones((5_000, 1)), column)
    assert slope[0, :, 0] == pytest.approx((fitted(0.01) - fitted(0))[:9] / 0.01, abs=0.005)


def test_the_hinge_ranker_agrees_with_a_machine_on_differences():
    random = np.random.default_rng(0)
    x = random.normal(size=(2_000, 3))
    appeal = (x @ [1, -0.5, 0] + random.normal(size=2_000)).reshape(-1, 2)
    first = appeal[:, 0] > appeal[:, 1]
    exact = LinearSVC(loss="hinge", fit_intercept=False, max_iter=100_000).fit(x[::2] - x[1::2], first).coef_[0]
    assert HingeRanker().fit(x, appeal.ravel(), queries=np.arange(2_000) // 2).coef_ == pytest.approx(exact, abs=0.08)


@given(st.lists(st.tuples(st.booleans(), st.integers(0, 2)), min_size=1, max_size=5), st.integers(1, 4))
def test_precision_at_k_is_the_mean_over_all_orders_of_ties(rows, k):
    tops = [sorted(order, key=lambda row: -row[1])[:k] for order in permutations(rows)]
    y, scores = np.tile(np.array(rows).T, 2)
    found = PrecisionAtK(k)(y, scores, None, np.repeat(["a", "b"], len(rows)))
    assert found == pytest.approx(np.mean([[hit for hit, _ in top] for top in tops]))


def test_metrics_by_hand():
    y, predicted, groups = np.array([0, 1, 1, 1]), np.array([0, 1, 0, 1]), np.array(["a", "a", "b", "b"])
    assert (WorstGroup()(y, predicted, groups), GroupGap()(y, predicted, groups)) == (0.5, 0.5)
    assert WorstGroup(by="class")(y, predicted) == pytest.approx(2 / 3)
    chances = np.array([[0.9, 0.1], [0.4, 0.6], [0.8, 0.2], [0.3, 0.7]])
    assert AccuracyAtCoverage(0.75, ("no", "yes"))(np.array(["no", "yes"])[y], chances) == pytest.approx(2 / 3)


@given(st.lists(st.integers(0, 30), min_size=1), st.integers(2, 5))
def test_a_unit_is_never_dealt_to_two_parts(units, parts):
    units = np.array(units)
    part = deal(units, parts, np.random.default_rng(0))
    assert len(set(zip(units, part, strict=True))) == len(set(units))
