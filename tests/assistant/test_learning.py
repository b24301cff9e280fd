import numpy as np
import polars as pl
import pytest
from gymnasium.utils.env_checker import check_env

from sizerun.assistant.environment import ShopEnv
from sizerun.assistant.policy import DialogPolicy, Greedy, Static
from sizerun.assistant.simulation.practice import learn_policy, try_policy
from sizerun.assistant.simulation.worlds import make_world
from sizerun.settings.assistant import Manners

NOVEL = [("pattern", name) for name in ("Plain", "Striped", "Dotted")]


@pytest.fixture(scope="module")
def world(pictured):
    return make_world(*pictured, np.arange(150), np.arange(150, 300), Manners(0.05, 0.05, 0), novel=NOVEL)


def test_predictions_are_calibrated_and_a_name_alone_is_a_start(world, catalog):
    tags = world.assistant.tag().join(catalog.unpivot(index="style", variable_name="attribute"), ["style", "attribute"])
    taught = tags.filter(tags["attribute"] != "pattern")
    right = (taught["value"] == taught["value_right"]).mean()
    assert (right > 0.85, taught["probability"].mean()) == (True, pytest.approx(right, abs=0.05))
    assert world.average_precision(world.assistant) > 0.45  # chance is a third


def test_one_question_a_dialog_teaches_a_new_attribute(world):
    assistant, random = world.fresh(), np.random.default_rng(0)
    dialogs = [world.shoppers.visit(assistant, wanted, random, learn=True) for wanted in world.shoppers.queries]
    assert max(dialog.learned for dialog in dialogs) == 1
    assert world.average_precision(assistant) > world.average_precision(world.assistant) + 0.1
    assert world.shoppers.visit(assistant, "s0", random, learn=False).learned == 0


def test_one_shopper_cannot_spoil_an_attribute_and_can_be_undone(world):
    assistant, styles = world.fresh(), world.assistant.products.styles[:150]
    value = assistant.products.vocabulary.find("pattern", "Striped")
    striped = [world.shoppers.truth[style]["pattern"] == {"Striped"} for style in styles]
    assistant.teach([assistant.learning.label(row, value, striped[row], f"honest {row}") for row in range(40)])
    good, before = world.average_precision(assistant), assistant.learning.chances.copy()
    assistant.teach([assistant.learning.label(row, value, not striped[row], "vandal") for row in range(150)])
    assert world.average_precision(assistant) > good - 0.03
    assert (assistant.learned(shopper="Vandal").height, assistant.undo(shopper="vandal")) == (150, 150)
    assert assistant.learning.chances == pytest.approx(before, abs=1e-5)


def test_known_labels_beat_shoppers_and_predictions(pictured):
    assistant = make_world(*pictured, np.arange(50), np.arange(50, 99), Manners(), labels=True).assistant
    before = assistant.tag()
    assistant.teach([assistant.learning.label(0, value, True, str(n)) for value in range(5) for n in range(9)])
    assert assistant.tag().equals(before)
    assert set(before.select("probability", "source").rows()) == {(1, "catalog")}


def test_a_found_product_takes_the_shoppers_answers_as_labels(world):
    assistant = world.fresh()
    dialog = assistant.start("", shopper="me")
    dialog.answer((question := dialog.next_question()).options[0])
    dialog.accept("s3")
    assert assistant.learned().drop("time").rows() == [("s3", question.attribute, question.options[0], True, "me")]


@pytest.mark.filterwarnings("ignore:.*WARN")
def test_the_environment_follows_gymnasiums_rules(world):
    check_env(ShopEnv(world), skip_render_check=True)


def test_a_shopper_who_leaves_is_a_loss(world):
    episodes, _ = try_policy(world.with_manners(Manners(leave=1)), DialogPolicy(Static()), 1)
    assert {episode.reward for episode in episodes} == {-20}


@pytest.mark.parametrize("algorithm", ["q-learning", "a3c"])
def test_a_learned_policy_asks_what_pays_and_no_more(world, algorithm):
    policies = learn_policy(world, algorithm, 16, 0)[0], DialogPolicy(Static()), DialogPolicy(Greedy(most=0))
    learned, static, silent = (pl.DataFrame(try_policy(world, one, 3)[1]).mean().row(0, named=True) for one in policies)
    assert learned["reward"] > silent["reward"] + 5
    assert learned["questions"] < static["questions"]
