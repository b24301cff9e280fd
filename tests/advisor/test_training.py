import re
import subprocess
import sys
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from sizerun.advisor import Advisor
from sizerun.advisor.calibration import Calibration, fit_scaling
from sizerun.advisor.features.training_set import prepare, read_shop
from sizerun.advisor.history.people import EVENT, MOST_PEOPLE, PERSON, meet
from sizerun.advisor.networks.folds import score_out_of_fold
from sizerun.advisor.networks.training import train
from sizerun.advisor.research.losses import OnlineWeighting, abstaining
from sizerun.settings.advisor import AdvisorSettings, Target
from sizerun.settings.reading import ReadOptions


@pytest.fixture(scope="module")
def noisy(webshop):
    """A training set in which a fifth of the labels are drawn blindly, and which of them changed."""
    training_set = prepare(*read_shop(webshop.orders, webshop.catalog, None, ReadOptions()), (), 30, b"")
    random, counts = np.random.default_rng(0), np.diff(training_set.examples.cases.start)
    label = np.where(random.random(len(counts)) < 0.2, random.integers(counts), training_set.label)
    return replace(training_set, label=label), (label != training_set.label)[training_set.train]


def test_training_sees_nothing_of_the_held_out_days(noisy):
    day = noisy[0].examples.cases.day
    assert day[noisy[0].train].max() < day[noisy[0].held_out].min()


def test_a_default_run_imports_no_research_method(webshop, tmp_path):
    webshop.orders.head(3_000).write_parquet(tmp_path / "orders.parquet")
    script = (
        "import sys; from sizerun.advisor import Advisor; Advisor.fit(sys.argv[1], epochs=1, members=1); "
        "print([name for name in sys.modules if name.startswith('sizerun') and 'research' in name])"
    )
    assert subprocess.check_output([sys.executable, "-c", script, tmp_path / "orders.parquet"], text=True) == "[]\n"


def test_wrong_labels_are_the_doubtful_ones(noisy):
    training_set, wrong = noisy
    doubt = score_out_of_fold(training_set, training_set.train, AdvisorSettings(folds=2, epochs=4)).stddev_true
    assert wrong[doubt > np.quantile(doubt, 0.85)].mean() > 2 * wrong.mean()


def test_online_weighting_finds_the_share_of_blind_labels(noisy):
    train(noisy[0], noisy[0].train, AdvisorSettings(epochs=5), 0, loss=(online := OnlineWeighting()))
    assert 0.17 < online.noise < 0.35


def test_the_abstaining_loss_is_the_published_one():
    logits, label = torch.tensor([[0.5, -1.0, 0.2]]), torch.tensor([2])
    chances = torch.cat([logits, torch.zeros(1, 1)], 1).softmax(1)[0]
    expected = (1 - chances[3]) * -(chances[2] / (1 - chances[3])).log() + 2 * (1 / (1 - chances[3])).log()
    found = abstaining(2)(logits, torch.nn.functional.cross_entropy(logits, label, reduction="none"), 1)
    assert found.item() == pytest.approx(expected.item())


@pytest.mark.parametrize(
    ("weighting", "strength", "note"),
    [
        ("hard", 0.1, "pruned 10%"),
        ("soft", None, "used a beta"),
        ("abstaining", 2, "was 2"),
        ("confident", None, "Confident learning pruned"),
    ],
)
def test_each_weighting_gives_a_working_advisor(webshop, said, weighting, strength, note):
    advisor = Advisor.fit(
        webshop.orders, webshop.catalog, weighting=weighting, strength=strength, folds=2, epochs=2, members=1
    )
    assert note in said(advisor)
    assert (advisor.predict(webshop.queries)["size"] == webshop.queries["true_size"]).mean() > 0.4  # a guess gets 0.25


def test_scaling_undoes_overconfidence():
    random = np.random.default_rng(0)
    logits = random.normal(size=(20_000, 4))
    label = (logits + random.gumbel(size=logits.shape)).argmax(axis=1)
    (sharpness, blind), _ = fit_scaling(2 * logits.ravel(), np.full(20_000, 4), label)
    assert (sharpness, blind) == pytest.approx((0.5, 0), abs=0.04)


@given(st.integers(0, 1000), st.integers(1, 400), st.floats(0.3, 0.99))
def test_a_threshold_keeps_its_accuracy_on_the_purchases_that_set_it(seed, count, accuracy):
    random = np.random.default_rng(seed)
    chance = random.uniform(0.01, 0.99, count).round(2)
    right = random.random(count) < chance - 0.1
    kind, market = random.integers(2, size=count), random.integers(2, 4, count).astype(np.uint64)
    cases = {
        "chance": chance,
        "right": right,
        "pair_chance": chance,
        "pair_right": right,
        "kind": kind,
        "market": market,
    }
    flags = {"unchecked": np.zeros(count, bool), "is_real": np.ones(count, bool)}
    promise = replace(Calibration.unchecked_at_all(), **cases, **flags).promise(Target(accuracy))
    for one in range(2):
        threshold = promise.thresholds[one, 0, 0]
        advised = right[(chance >= threshold) & (kind == one)]
        # Advice that has the promised chance itself stands, unless the purchases speak against it.
        spare = (threshold >= accuracy) * 0.5 * np.sqrt(accuracy * (1 - accuracy) * len(advised))
        assert advised.sum() >= accuracy * len(advised) - spare - 1e-9
        assert (promise.thresholds[one, :, 0] >= threshold).all()


def test_a_person_is_the_posterior_of_a_linear_model():
    random = np.random.default_rng(0)
    loadings, noise = random.normal(0, 0.5, (3, 4)), np.array([0.1, 0.2, 0.3])
    events, people = np.zeros(9, EVENT).view(np.recarray), np.zeros(MOST_PEOPLE + 1, PERSON)
    events.scale, events.noise_factor = np.arange(9) % 3, 1
    events.place = loadings[events.scale] @ [0.3, -0.2, 0.1, 0] + random.normal(0, 0.05, 9)
    assert meet(people, events, np.array([np.zeros(4), np.ones(4)]), loadings, noise) == 1
    scaled = loadings[events.scale].T / noise[events.scale]
    exact = np.linalg.solve(np.eye(4) + scaled @ loadings[events.scale], scaled @ events.place)
    assert people[0]["mean"] == pytest.approx(exact, abs=1e-5)


def test_optimizing_reports_on_the_worst_market(webshop, said):
    advisor = Advisor.fit(webshop.orders, webshop.catalog, optimize=True, weighting="online", epochs=1, members=1)
    before, after = map(float, re.search(r"worst market was (\S+)% without weights and (\S+)%", said(advisor)).groups())
    assert 40 < before < 90
    assert "Kept uniform" in said(advisor) or after > before


def test_two_months_of_orders_with_no_stated_outcome_are_enough(webshop):
    recent = webshop.orders.filter(pl.col("date") > pl.max("date") - pl.duration(days=55))
    advisor = Advisor.fit(recent.drop("outcome", "outcome_date"), webshop.catalog, epochs=1, members=1)
    assert advisor.predict(webshop.queries)["size"].null_count() == 0
