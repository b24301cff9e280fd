import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from lightgbm import LGBMClassifier, LGBMRanker
from scipy import sparse
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import balanced_accuracy_score, mean_squared_error, roc_auc_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import LinearSVC
from sklearn.utils.estimator_checks import parametrize_with_checks
from xgboost import XGBClassifier, XGBRanker

from sizerun.errors import InputError
from sizerun.weights import (
    HingeRanker,
    MetricWeightedClassifier,
    MetricWeightedRanker,
    MetricWeightedRegressor,
    NoWorse,
    PrecisionAtK,
    UniformWeightsWarning,
    WorstGroup,
    accuracy,
)


def rare(count, seed):
    """One example in ten is positive, so plain training misses most of them."""
    random = np.random.default_rng(seed)
    x = random.normal(size=(count, 4))
    return x, (1.5 * x[:, 0] + x[:, 1] + random.logistic(size=count) > 3.2).astype(int)


def markets(count, seed):
    """A small market wants the opposite of the second feature."""
    random = np.random.default_rng(seed)
    x, market = random.normal(size=(count, 3)), random.choice(["home", "abroad"], count, p=[0.85, 0.15])
    return x, x[:, 0] + np.where(market == "home", 1, -1) * x[:, 1] + random.normal(0, 0.3, count), market


def balanced(learner, **settings):
    return MetricWeightedClassifier(learner, balanced_accuracy_score, **{"max_fits": 8, "random_state": 0} | settings)


@parametrize_with_checks(
    [
        MetricWeightedClassifier(LogisticRegression(), max_fits=4),
        MetricWeightedRegressor(Ridge(), max_fits=4),
        MetricWeightedRanker(Ridge(), "neg_mean_squared_error", max_fits=4),
    ]
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def as_frame(x):
    table = pd.DataFrame(x, columns=list("abcd"))
    return table.assign(colour=np.where(x[:, 2] > 0, "red", None), words=np.where(x[:, 3] > 0, "big blue", "small"))


ON_TEXT = make_column_transformer(
    (StandardScaler(), list("ab")), (OneHotEncoder(), ["colour"]), (CountVectorizer(), "words")
)


@pytest.mark.parametrize(
    ("learner", "form"),
    [
        (LogisticRegression(), sparse.csr_matrix),
        (LinearSVC(), pl.DataFrame),
        (make_pipeline(ON_TEXT, make_pipeline(StandardScaler(), LogisticRegression())), as_frame),
        (
            LGBMClassifier(n_estimators=20, num_leaves=4, verbose=-1, n_jobs=1),
            lambda x: as_frame(x).astype({"colour": "category", "words": "category"}),
        ),
        (XGBClassifier(n_estimators=10, max_depth=2, n_jobs=1), np.asarray),
        (RandomForestClassifier(10, max_depth=3), np.asarray),
    ],
)
def test_any_learner_gains_on_a_rare_class_and_the_weights_give_the_model(learner, form):
    (x, y), (later, truth) = rare(3_000, 0), rare(5_000, 1)
    model = balanced(learner).fit(form(x), y)
    plain = clone(learner).fit(form(x), y).predict(form(later))
    assert balanced_accuracy_score(truth, model.predict(form(later))) > balanced_accuracy_score(truth, plain) + 0.08
    assert model.result_.kinds["kind"][0] == "label 1"
    if not hasattr(learner, "steps"):
        again = clone(model.estimator_).fit(form(x), y, sample_weight=model.weights_)
        assert (again.predict(form(later)) == model.predict(form(later))).all()


@pytest.mark.parametrize(("search", "fits"), [("surrogate", 10), ("moew", 30)])
def test_the_worst_market_gets_near_the_best_that_a_line_can_do(search, fits):
    metric = WorstGroup(mean_squared_error, greater_is_better=False)
    model = MetricWeightedRegressor(Ridge(), metric, max_fits=fits, random_state=0, search=search)
    model.fit(*markets(3_000, 0), *markets(2_000, 1))
    x, y, market = markets(20_000, 2)
    assert metric(y, model.predict(x), market) < (1.25 if search == "surrogate" else 2.5)  # from 3; the least is 1.09
    assert model.result_.groups["group"].to_list() == ["(all)", "abroad", "home"]


@pytest.mark.parametrize(
    "learner",
    [
        HingeRanker(),
        Ridge(),
        LGBMRanker(n_estimators=15, num_leaves=6, learning_rate=0.3, verbose=-1, n_jobs=1),
        XGBRanker(n_estimators=15, max_depth=2, n_jobs=1),
    ],
)
def test_a_ranker_serves_the_worst_market_whatever_the_order_of_the_rows(learner):
    def searches(seed):
        random = np.random.default_rng(seed)
        x, query = random.normal(size=(6_000, 2)), random.integers(600, size=6_000)
        market = np.where(query < 80, "abroad", "home")
        return x, (x[:, 0] + np.where(query < 80, -1, 1) * x[:, 1] > 0.8).astype(int), market, query

    (*train, query), (*validation, later), (x, y, *rest) = map(searches, range(3))
    metric = WorstGroup(PrecisionAtK(3))
    plain, tuned = (
        MetricWeightedRanker(learner, metric, max_fits=fits, random_state=0).fit(
            *train, *validation, queries=query, queries_val=later
        )
        for fits in (1, 10)
    )
    assert metric(y, tuned.predict(x), *rest) > metric(y, plain.predict(x), *rest) + 0.08


def test_a_shift_is_followed_without_groups():
    random = np.random.default_rng(0)
    x, later = random.normal(0, 1, (3_000, 1)), random.normal(1.2, 0.4, (1_000, 1))
    model = MetricWeightedRegressor(Ridge(), random_state=0)
    model.fit(x, x[:, 0] ** 2, X_val=later, y_val=later[:, 0] ** 2)
    assert model.result_.overall["metric_after"] < 0.25 * model.result_.overall["metric_before"]
    assert "column 0 above" in " ".join(model.result_.kinds.filter(pl.col("weight") > 1)["kind"])


def test_a_constraint_holds_on_the_validation_rows():
    (x, y), (later, truth) = rare(3_000, 0), rare(3_000, 1)
    free, held = (
        balanced(LogisticRegression(), max_fits=14, constraints=limits).fit(x, y, X_val=later, y_val=truth)
        for limits in ([], [NoWorse(accuracy, by=0.02)])
    )
    plain = LogisticRegression().fit(x, y).score(later, truth)
    assert held.result_.adopted
    assert accuracy(truth, free.predict(later)) < plain - 0.02 <= accuracy(truth, held.predict(later))


def test_with_nothing_to_gain_the_weights_stay_uniform_and_it_says_so():
    x, y = rare(2_000, 0)
    model = MetricWeightedClassifier(
        LogisticRegression(), roc_auc_score, random_state=0, response_method="predict_proba"
    )
    with pytest.warns(UniformWeightsWarning):
        model.set_params(max_fits=8).fit(x, y, np.arange(2_000) % 3)
    assert (model.weights_ == 1).all()
    assert (model.predict_proba(x) == LogisticRegression().fit(x, y).predict_proba(x)).all()


@pytest.mark.parametrize("fits", [1, 2, 3, 4, 5, 9, 11])
@pytest.mark.parametrize("given", [False, True])
def test_every_fit_counts(fits, given):
    calls = []

    class Counting(LogisticRegression):
        def fit(self, x, y, sample_weight=None):
            calls.append(len(y))
            return super().fit(x, y, sample_weight)

    x, y = rare(900, 0)
    balanced(Counting(), max_fits=fits).fit(x, y, **({"X_val": x, "y_val": y} if given else {}))
    assert (len(calls) <= fits, calls[-1]) == (True, 900)


def test_the_seed_alone_decides_the_weights():
    x, y = rare(1_000, 0)
    forest = RandomForestClassifier(5, max_depth=3)
    one, two, other = (
        balanced(forest, random_state=seed, n_jobs=jobs).fit(x, y).weights_ for seed, jobs in ((0, 1), (0, 2), (1, 1))
    )
    assert ((one == two).all(), (one == other).all()) == (True, False)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (
            balanced(make_pipeline(StandardScaler(), KNeighborsClassifier())),
            "KNeighborsClassifier takes no sample_weight",
        ),
        (MetricWeightedClassifier(LogisticRegression(), lambda y, predicted, groups: np.nan, True), "metric is nan"),
        (MetricWeightedClassifier(LinearSVC(), "neg_log_loss"), 'has no "predict_proba"'),
        (balanced(LogisticRegression(), constraints=[NoWorse(each_group=True)]), "needs groups"),
    ],
)
def test_a_mistake_gets_a_clear_message(model, message):
    with pytest.raises(InputError, match=message):
        model.fit(*rare(300, 0))


def test_the_holiday_ranker_is_better_overall_and_worse_nowhere():
    changes = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "holiday_ranking.py"))["main"]()
    *by_hand, tuned = changes.drop("weights").rows()
    assert (min(tuned) >= 0, tuned[0] > 1) == (True, True)
    assert all(min(row) < 0 for row in by_hand)


def test_a_failed_final_fit_keeps_the_searchs_model():
    class Cramped(LogisticRegression):
        def fit(self, x, y, sample_weight=None):
            if len(y) > 1_000:
                raise MemoryError("no room")
            return super().fit(x, y, sample_weight)

    x, y = rare(1_200, 0)
    with pytest.warns(UserWarning, match="final fit failed"):
        assert balanced_accuracy_score(y, balanced(Cramped()).fit(x, y).predict(x)) > 0.75
