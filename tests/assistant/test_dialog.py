import json

import numpy as np
import polars as pl
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from scipy.stats import entropy

from sizerun.assistant import Assistant, Question
from sizerun.assistant.belief import Belief
from sizerun.assistant.index.products import Vocabulary
from sizerun.errors import InputError

LOOK = ["group", "colour", "pattern", "occasion"]


def talk(dialog, wanted, lie=None):
    asked = []
    while question := dialog.next_question():
        true = wanted[question.attribute]
        answer = (true if true in question.options else False) if question.options else true == question.value
        if question.attribute == lie:
            answer = next(one for one in question.options if one != true)
        dialog.answer(answer)
        asked.append(question)
    return asked


def looks(catalog, styles):
    return catalog.filter(pl.col("style").is_in(styles)).select(LOOK).rows()


def test_a_few_questions_find_a_product_like_the_wanted_one(assistant, catalog):
    for wanted in catalog.head(30).rows(named=True):
        asked = talk(dialog := assistant.start("something nice"), wanted)
        assert looks(catalog, dialog.best(1)) == looks(catalog, [wanted["style"]])
        assert len(asked) <= 4
        assert all(len(question.options) <= 8 for question in asked)


@pytest.mark.parametrize(
    "text", ["something blue for a wedding", "BLUE, weding!", "bleu wedding xqzzy", "Blüe weddings"]
)
def test_what_was_told_counts_and_is_not_asked(assistant, catalog, text):
    wanted = catalog.filter(colour="Blue", occasion="Wedding").row(0, named=True)
    dialog = assistant.start(text)
    assert {(look[1], look[3]) for look in looks(catalog, dialog.best(2))} == {("Blue", "Wedding")}
    assert {question.attribute for question in talk(dialog, wanted)} <= {"group", "pattern"}


def test_what_follows_is_not_asked(assistant, catalog):
    wanted = catalog.filter(group="Trainers").row(0, named=True)
    assert not {"group", "part"} & {question.attribute for question in talk(assistant.start("trainers"), wanted)}


def test_not_means_not(assistant, catalog):
    assert all(
        look[0] == "Dresses" and look[1] != "Red"
        for look in looks(catalog, assistant.start("a dress, not red").best(20))
    )


def test_a_wrong_answer_is_survived_by_going_on(assistant, catalog):
    wanted = catalog.row(0, named=True)
    talk(dialog := assistant.start(wanted["title"]), wanted, lie="occasion")
    shown = []
    while wanted["style"] not in shown:
        talk(dialog, wanted)
        shown += dialog.best(1)
        dialog.reject()
    assert len(set(shown)) == len(shown) < 10


def test_dont_know_changes_nothing_and_is_not_asked_again(assistant):
    dialog, asked = assistant.start("dress"), []
    before = dialog.best(10)
    while question := dialog.next_question():
        asked.append(question.attribute)
        dialog.answer(None)
    assert (dialog.best(10), len(set(asked))) == (before, len(asked))


def test_a_typed_answer_may_say_something_else(assistant, catalog):
    dialog = assistant.start("")
    dialog.next_question()
    dialog.answer("yellow jeans")
    assert {look[:2] for look in looks(catalog, dialog.best(3))} == {("Jeans", "Yellow")}


@pytest.mark.parametrize(
    ("typed", "meant"), [(" RED ", "Red"), ("None of these", False), ("I don't know", None), ("", None), ("no", "No")]
)
def test_typed_answers(typed, meant):
    assert Question("choose", "colour", options=("Red", "No")).understand(typed) == (meant, "")


def test_misuse_is_explained(assistant):
    dialog = assistant.start("")
    for act, message in (
        (lambda: dialog.answer(True), "No question"),
        (lambda: dialog.next_question() and dialog.answer(True), "one of the options"),
        (lambda: dialog.reject("nothing"), "not a style"),
        (lambda: assistant.start("x" * 2_000), "at most 1,000"),
        (lambda: assistant.resume({"steps": 3}), "not the state"),
    ):
        with pytest.raises(InputError, match=message):
            act()


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.text(max_size=30), st.lists(st.one_of(st.integers(0, 7), st.none(), st.text(max_size=8)), max_size=5))
def test_any_dialog_can_be_resumed_from_a_little_json(assistant, text, replies):
    dialog = assistant.start(text)
    for reply in replies:
        if question := dialog.next_question():
            dialog.answer(
                [*question.options, False][reply % (len(question.options) + 1)] if isinstance(reply, int) else reply
            )
        else:
            dialog.reject()
    again = assistant.resume(json.loads(state := json.dumps(dialog.state())))
    assert (again.best(5), again.next_question()) == (dialog.best(5), dialog.next_question())
    assert (len(state) < 3_000, dialog.belief.product.sum()) == (True, pytest.approx(1))


def test_belief_and_gain_agree_with_the_full_joint_table():
    random = np.random.default_rng(0)
    chances = random.dirichlet(np.ones(4), 30).T.astype(np.float32)
    belief = Belief(chances, Vocabulary([], [], np.array([0, 4])))
    belief.answer([0], None)
    belief.answer([1], None)
    joint = chances * np.array([0.07 * 0.93, 0.93 * 0.07, 0.93**2, 0.93**2])[:, None]
    joint /= joint.sum()
    assert belief.product == pytest.approx(joint.sum(axis=0), rel=1e-4)
    found = belief.candidates(choices=True)
    for options, gain in zip(found.options, found.gain, strict=True):
        options = options[options >= 0]
        meant = [*(joint[one] for one in options), np.delete(joint, options, 0).sum(axis=0)]
        table = np.array([0.93 * one + 0.07 / len(options) * (joint.sum(axis=0) - one) for one in meant])
        assert gain == pytest.approx(entropy(table.sum(0)) + entropy(table.sum(1)) - entropy(table.ravel()), abs=1e-4)


def test_a_catalog_of_titles_alone_can_be_searched(catalog, tmp_path):
    Assistant.index(catalog.select("style", "title"), tmp_path / "index")
    dialog = Assistant.load(tmp_path / "index").start("striped red skirt")
    assert (dialog.next_question(), looks(catalog, dialog.best(1))[0][:3]) == (None, ("Skirts", "Red", "Striped"))
