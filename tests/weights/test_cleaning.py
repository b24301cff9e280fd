import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import stats
from sklearn.datasets import make_blobs
from sklearn.ensemble import RandomForestClassifier

from sizerun.errors import InputError
from sizerun.weights import (
    choose_weights,
    confident_weights,
    hard_weights,
    measure_uncertainty,
    out_of_fold,
    soft_weights,
)

doubts = arrays(float, st.integers(1, 50), elements=st.floats(0, 10))


def test_the_metrics_agree_with_scipy_whole_or_in_blocks():
    random = np.random.default_rng(0)
    passes, labels = random.dirichlet(np.ones(4), (20, 30)), random.integers(4, size=30)
    mean, variation = passes.mean(axis=0), stats.variation(passes, axis=0)
    for given_passes in (passes, [passes[:, :7], passes[:, 7:]]):
        found = measure_uncertainty(given_passes, labels)
        assert found.entropy == pytest.approx(stats.entropy(mean, axis=1))
        assert found.stddev_pred == pytest.approx(variation[np.arange(30), mean.argmax(axis=1)])
        assert found.stddev_true == pytest.approx(variation[np.arange(30), labels])


def test_no_fold_trains_on_a_group_that_it_scores():
    groups = np.arange(60) % 12

    def repeat(train, held):
        assert not set(groups[train]) & set(groups[held])
        return np.stack([held / 100, 1 - held / 100], axis=1)[None]

    assert out_of_fold(repeat, np.zeros(60, int), groups).probabilities[:, 0] == pytest.approx(np.arange(60) / 100)
    with pytest.raises(InputError, match=r"number of groups \(12\)"):
        out_of_fold(repeat, np.zeros(60, int), groups, folds=13)


def test_any_classifier_finds_its_wrong_labels():
    x, truth = make_blobs(600, centers=[(0, 0), (5, 0), (0, 5)], random_state=0)
    y = np.where(wrong := np.arange(600) % 10 == 0, (truth + 1) % 3, truth)

    def repeat(train, held):
        forest = RandomForestClassifier(30, min_samples_leaf=5, random_state=0).fit(x[train], y[train])
        return np.array([tree.predict_proba(x[held]) for tree in forest])

    found = out_of_fold(repeat, y)
    for weights in (hard_weights(found.stddev_true, 0.1), confident_weights(found.probabilities, y)):
        assert (weights[wrong].mean() < 0.3, weights[~wrong].mean() > 0.95) == (True, True)


@given(doubts, st.floats(0, 0.9), st.floats(0, 50))
def test_more_doubt_never_gets_more_weight(doubt, share, beta):
    hard, soft = hard_weights(doubt, share), soft_weights(doubt, beta)
    assert (hard == 0).sum() == round(share * len(doubt))
    assert soft.mean() == pytest.approx(1)
    for weights in (hard, soft):
        assert not ((doubt[:, None] > doubt) & (weights[:, None] > weights)).any()


def test_the_strength_with_the_best_score_wins_and_a_tie_goes_to_the_gentlest():
    doubt = np.arange(100.0)
    assert choose_weights(doubt, lambda weights: -abs(weights.sum() - 80), "hard").strength == 0.2
    assert choose_weights(doubt, lambda weights: 1, "soft").strength == 0
