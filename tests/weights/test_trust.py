"""What the search promises: no false gains, the metric as it was meant, and one result for one set of rows."""

from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import (
    average_precision_score,
    f1_score,
    get_scorer,
    make_scorer,
    mean_absolute_error,
    roc_auc_score,
)
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_val_score
from sklearn.svm import LinearSVC

from sizerun.errors import InputError
from sizerun.weights import (
    GroupGap,
    HingeRanker,
    MetricWeightedClassifier,
    MetricWeightedRanker,
    MetricWeightedRegressor,
    NoWorse,
    PrecisionAtK,
    WorstGroup,
    accuracy,
    false_positive_rate,
)
from sizerun.weights.table import tune_table


def rare(count, seed=0):
    random = np.random.default_rng(seed)
    x = random.normal(size=(count, 2))
    return x, (2 * x[:, 0] + random.logistic(size=count) > 3).astype(int), random.choice(["a", "b"], count)


def classifier(metric, learner=None, **settings):
    learner = LogisticRegression() if learner is None else learner
    return MetricWeightedClassifier(learner, metric, **{"max_fits": 8, "random_state": 0} | settings)


def test_coin_flips_seldom_seem_to_gain():
    def adopted(seed):
        random = np.random.default_rng(seed)
        groups, y = random.integers(4, size=900), random.integers(2, size=900)
        return classifier(accuracy, random_state=seed).fit(np.eye(4)[groups], y, groups).result_.adopted

    assert sum(map(adopted, range(30))) <= 2


def missed(y, predicted):
    return np.mean(predicted[y == 1] == 0)


@pytest.mark.parametrize(
    ("metric", "direction"),
    [(WorstGroup(missed), None), (WorstGroup(missed), False), (WorstGroup(missed, False), None), (missed, None)],
)
def test_a_loss_goes_down_however_its_direction_is_known(metric, direction):
    x, y, groups = rare(1_500)
    model = classifier(metric, greater_is_better=direction).fit(x, y, groups)
    assert missed(y, model.predict(x)) < missed(y, LogisticRegression().fit(x, y).predict(x)) - 0.2
    assert model.score(x, y, groups=groups) == -metric(*(y, model.predict(x), groups)[: 2 if metric is missed else 3])


def test_the_worst_group_of_a_loss_is_its_highest():
    y, predicted, groups = np.array([0, 0, 0, 0]), np.array([0, 0, 0, 1]), np.array(["a", "a", "b", "b"])
    for metric in (false_positive_rate, mean_absolute_error):
        assert WorstGroup(metric)(y, predicted, groups) == 0.5
    assert WorstGroup("neg_mean_absolute_error")(y, predicted, groups) == -0.5
    with pytest.raises(InputError, match="needs several classes"):
        WorstGroup("recall", by="class")


def parity(y, predicted, groups):
    return abs(predicted[groups == "a"].mean() - predicted[groups == "b"].mean())


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (classifier(WorstGroup(false_positive_rate), greater_is_better=True), "less is better"),
        (classifier("f1", greater_is_better=False), "more is better"),
        (classifier(parity), "Say with greater_is_better"),
        (classifier(lambda y, predicted: predicted.mean()), "Say with greater_is_better"),
        (classifier(roc_auc_score, response_method="predict"), "needs decision_function or predict_proba"),
        (classifier("rocauc"), "Did you mean roc_auc"),
        (MetricWeightedRanker(HingeRanker()), "got no queries"),
        (MetricWeightedRegressor(Ridge(), constraints=[NoWorse(each_group=True)]), "accuracy is a metric of classes"),
        (classifier(lambda estimator, x, y: 0), "not an estimator"),
    ],
)
def test_what_is_unknown_or_in_conflict_is_an_error(model, message):
    with pytest.raises(InputError, match=message):
        model.fit(*rare(300))


@pytest.mark.parametrize(
    ("metric", "scorer"),
    [
        *((name, name) for name in ("roc_auc", "f1_macro", "neg_log_loss", "neg_brier_score", "average_precision")),
        (roc_auc_score, "roc_auc"),
        (partial(f1_score, average="macro"), "f1_macro"),
        (make_scorer(average_precision_score, response_method="decision_function"),) * 2,
    ],
)
@pytest.mark.parametrize("labels", [(0, 1), (1, 0), (1, 2)])
def test_score_is_what_scikit_learns_scorer_gives(metric, scorer, labels):
    x, y, _ = rare(400)
    y = np.array(labels)[y]
    model = classifier(metric, max_fits=1).fit(x, y)
    assert model.score(x, y) == pytest.approx(get_scorer(scorer)(model.estimator_, x, y))


def test_a_constraint_gets_its_own_response():
    x, y, _ = rare(1_500)
    model = classifier("balanced_accuracy", LinearSVC(), constraints=[NoWorse("roc_auc", by=0.01)]).fit(x, y)
    assert model.result_.adopted


def test_groups_reach_the_metric_in_cross_validation_or_it_refuses():
    x, y, groups = rare(600)
    table = pd.DataFrame(x, columns=["one", "two"]).assign(market=groups == "a")
    model = classifier(GroupGap(accuracy), max_fits=1)
    with pytest.raises(ValueError, match="got no groups"):
        GridSearchCV(model, {"random_state": [0]}, cv=GroupKFold(2)).fit(table, y, groups=groups)
    halves = [(np.arange(300), np.arange(300, 600))]
    right = pd.Series(LogisticRegression().fit(table[:300], y[:300]).predict(table[300:]) == y[300:])
    gap = np.ptp(right.groupby(groups[300:]).mean())
    assert cross_val_score(model, table, y, params={"groups": "market"}, cv=halves) == pytest.approx([-gap])


def test_the_rankers_score_is_its_metric():
    x, y, _ = rare(600)
    queries = np.arange(600) // 6
    model = MetricWeightedRanker(HingeRanker(), max_fits=1).fit(x, y, queries=queries)
    assert model.score(x, y, queries=queries) == PrecisionAtK()(y, model.predict(x), None, queries)


@pytest.mark.parametrize("given", [False, True])
def test_the_order_of_the_rows_does_not_count(given):
    def weights(seed):
        order = np.random.default_rng(seed).permutation(1_200)
        parts = [part[order] for rows in [rare(1_200), rare(1_200, 1)][: 1 + given] for part in rows]
        model = classifier(WorstGroup("recall"), RandomForestClassifier(5, max_depth=3)).fit(*parts)
        return model.weights_[np.argsort(order)]

    one, other = weights(1), weights(2)
    assert (one.std() > 0, (one == other).all()) == (True, True)


def test_a_group_that_is_too_small_to_judge_is_named():
    x, y, groups = rare(1_500)
    groups = np.where(np.cumsum(y) * y > y.sum() - 12, "tiny", groups)
    result = classifier(WorstGroup()).fit(x, y, groups, x, y, groups).result_
    assert (result.adopted, "too small to judge, tiny (12)" in result.notes[0].text) == (False, True)


def test_a_customers_rows_are_never_parted():
    seen = []

    class Watched(LogisticRegression):
        def fit(self, x, y, sample_weight=None):
            seen.append(np.bincount(x[:, 0].astype(int), minlength=100))
            return super().fit(x, y, sample_weight)

    customers = np.arange(700) % 100
    classifier(accuracy, Watched(), max_fits=4).fit(customers[:, None], customers % 2, units=customers)
    assert set(seen[0]) == {0, 7}
    guests = np.where(customers < 70, np.nan, customers)
    held = classifier(accuracy).fit(customers[:, None], customers % 2, units=guests).result_.overall["rows"]
    assert held == pytest.approx(700 / 3, rel=0.25)


def test_balanced_classes_are_the_first_weights_that_it_tries():
    tried = []

    class Watched(LogisticRegression):
        def fit(self, x, y, sample_weight=None):
            tried.append(None if sample_weight is None else np.average(y, weights=sample_weight))
            return super().fit(x, y, sample_weight)

    classifier("balanced_accuracy", Watched()).fit(*rare(1_500), *rare(1_500, 1))
    assert tried[:2] == [None, pytest.approx(0.5)]


def test_it_builds_on_given_weights_and_follows_a_drift():
    random = np.random.default_rng(0)
    day, x, price = np.arange(1_500), random.normal(size=(1_500, 1)), random.uniform(5, 15, 1_500)
    y = x[:, 0] * day / 500 + random.normal(0, 0.3, 1_500)
    dates = np.datetime64("2020-01-01") + day
    plain, model = (
        MetricWeightedRegressor(Ridge(), max_fits=fits, random_state=0).fit(x, y, sample_weight=price, dates=dates)
        for fits in (1, 10)
    )
    assert plain.estimator_.coef_ == pytest.approx(Ridge().fit(x, y, price).coef_)
    assert model.estimator_.coef_ == pytest.approx(Ridge().fit(x, y, model.weights_).coef_)
    assert (model.estimator_.coef_[0] > 2.2, model.weights_.sum()) == (True, pytest.approx(price.sum()))
    table = pl.DataFrame({"x": x[:, 0], "y": y, "day": dates, "price": price, "customer": day // 3})
    weighted, _ = tune_table(table, "y", "rmse", date="day", weight="price", unit="customer", max_fits=10)
    assert weighted.select(pl.corr((pl.col("weight") / pl.col("price")).log(), pl.Series(day))).item() > 0.8


def test_training_rows_confirm_a_gain_that_few_validation_rows_cannot():
    def adopted(fits):
        models = (
            classifier("balanced_accuracy", max_fits=fits).fit(*rare(3_000, seed), *rare(80, 99 - seed))
            for seed in range(5)
        )
        return sum(model.result_.adopted for model in models)

    assert (adopted(9) <= 2, adopted(10) >= 4) == (True, True)


def test_decimal_commas_come_back_as_numbers(tmp_path):
    (tmp_path / "in.csv").write_text("id;x;y\n007;-0,25;1,5\n008;0,75;2,5\n009;1,25;3,5\n", encoding="utf-8")
    weighted, _ = tune_table(tmp_path / "in.csv", "y", "mae")
    assert weighted.row(0) == ("007", -0.25, 1.5, 1.0)
