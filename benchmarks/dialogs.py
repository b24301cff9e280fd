"""The assistant on a real catalog: finding a product, the source's experiment on policies, and learning."""

import argparse
from itertools import product
from pathlib import Path

import catalogs
import numpy as np
from baselines import show
from shops import summarise

from sizerun.assistant import Question
from sizerun.assistant.dialog import Dialog
from sizerun.assistant.policy import PARTS, DialogPolicy, Greedy, Static
from sizerun.assistant.simulation.environment import ShopEnv
from sizerun.assistant.simulation.episodes import play, summary
from sizerun.assistant.simulation.practice import learn_policy, try_policy
from sizerun.assistant.simulation.worlds import make_world, split_worlds
from sizerun.settings.assistant import BATCH, Manners

SALE, EXAMPLES = np.arange(1_000), np.arange(1_000, 3_000)
SEEDS = range(3)
ALGORITHMS = ("q-learning", "a3c")


def finding(products, encoder):
    """1,000 products and 2,000 labelled examples; the query is half of the title, and 5% of the answers are wrong."""
    rows = []
    for titles, labels in product((False, True), repeat=2):
        world = make_world(products, encoder, SALE, EXAMPLES, Manners(0.05, 0, 0), titles=titles, labels=labels)
        methods = {"search alone": (Greedy(most=0), True), "greedy, yes or no": (Greedy(most=20), False)}
        methods = {"on true labels": (Greedy(), True)} if labels else methods | {"default": (Greedy(), True)}
        for method, (rule, choices) in methods.items():
            world.assistant.policy, random = DialogPolicy(rule), np.random.default_rng(0)
            for wanted, query in world.shoppers.queries.items():
                (dialog := Dialog(world.assistant, "", 0, choices=choices)).say(query)
                while question := dialog.next_question():
                    dialog.answer(world.shoppers.answer(wanted, question, random))
                best = dialog.best(5)
                figures = {
                    "top-1": 1.0 * (best[0] == wanted),
                    "top-5": 1.0 * (wanted in best),
                    "questions": dialog.clarified,
                }
                rows.append({"known by": "photo and title" if titles else "photo", "method": method, **figures})
    show(finding.__doc__, summarise(rows, "known by", "method", decimals=3))


def tested(world, policy, seed, batches=10, **settings):
    episodes, _ = try_policy(world, policy, batches, seed=seed, **settings)
    figures = np.mean([(100 * one.success, len(one.steps) - 1, one.reward) for one in episodes], axis=0)
    return dict(zip(("success", "turns", "reward"), figures, strict=True))


def policies(products, encoder):
    """Each policy is tested on 1,000 dialogs, on other products and novel values than it was trained or tuned on."""
    worlds, rows, mixed = split_worlds(products, encoder, Manners(), 0), [], []
    for wrong in (0, 0.1, 0.2):
        training, testing = (world.with_manners(Manners(wrong, 0, 0)) for world in worlds)
        rules = [DialogPolicy(Greedy(gain, sure)) for gain in (0.08, 0.2, 0.35) for sure in (0.6, 0.9)]
        greedy = max(rules, key=lambda policy: tested(training, policy, 0)["reward"])
        for seed in SEEDS:
            rivals = {f"static, {length} turns": DialogPolicy(Static(length)) for length in (4, 10, 20)} | {
                "greedy, tuned": greedy
            }
            rivals |= {name: learn_policy(training, name, 25, seed)[0] for name in ALGORITHMS}
            rows += [{"wrong": wrong, "policy": name, **tested(testing, one, seed)} for name, one in rivals.items()]
            plain = tested(testing, DialogPolicy(Static()), seed, choices=False)
            rows.append({"wrong": wrong, "policy": "static, 20 turns, yes or no", **plain})
            for name, learned in product(ALGORITHMS * (wrong == 0.1), product((False, True), repeat=3)):
                if 0 < len(parts := [part for part, on in zip(PARTS, learned, strict=True) if on]) < 3:
                    policy, _ = learn_policy(training, name, 10, seed, parts, rule=Static(4))
                    mixed.append({"algorithm": name, "learned": ", ".join(parts), **tested(testing, policy, seed)})
    show(policies.__doc__, summarise(rows, "wrong", "policy"))
    show("Some parts learned, and the rest static with 4 turns; 10% wrong", summarise(mixed, "algorithm", "learned"))


def taught(world, kind, seed, counts):
    """Average precision after some numbers of questions, put outside any dialog."""
    assistant, random = world.fresh(), np.random.default_rng(seed)
    learning, vocabulary = assistant.learning, assistant.products.vocabulary
    novel = [vocabulary.find(*value) for value in world.novel]
    for count in range(1, max(counts) + 1):
        learning.variance[np.setdiff1d(np.arange(len(learning.variance)), novel)] = 0
        lessons = [one[:2] for one in learning.lessons() if (len(one.products) > 1) == ("example" in kind)]
        if "random" in kind:
            lessons = [(int(random.choice(novel)), random.choice(len(SALE), 8 if "example" in kind else 1).tolist())]
        for value, rows in lessons[:1]:
            learning.note(value, rows[:1])
            styles, about = (
                tuple(assistant.products.styles[row] for row in rows),
                (vocabulary.attribute[value], vocabulary.value[value]),
            )
            question = (
                Question("example", *about, styles) if len(rows) > 1 else Question("label", *about, style=styles[0])
            )
            answer = world.shoppers.answer("", question, random)
            named = [answer] if isinstance(answer, str) else styles * (answer is not None)
            learning.add(learning.label(learning.row[style], value, bool(answer), str(count)) for style in named)
        if count % 25 == 0:
            learning.update()
        if count in counts:
            yield str(count), 100 * world.average_precision(assistant)


def learning(products, encoder):
    vocabulary, manners = products.vocabulary, Manners(0.05, 0, 0)
    values = list(zip(vocabulary.attribute, vocabulary.value, strict=True))
    common = [value for value, count in zip(values, products.positives, strict=True) if count >= 25]
    unlabelled = [value for value in values if value[0] in ("colour", "usage", "season", "gender")]
    novel, types = (
        [value for value in unlabelled if value in common],
        [value for value in common if value[0] == "type"][1::3],
    )
    of_types = products.known[[vocabulary.find(*value) for value in types]].any(axis=0)
    worlds = {
        "four attributes with no labels": make_world(
            products, encoder, SALE, EXAMPLES, manners, novel=novel, unheard=set(unlabelled) - set(novel)
        ),
        "a third of the types, never seen": make_world(
            products, encoder, SALE, EXAMPLES[~of_types[EXAMPLES]], manners, novel=types
        ),
    }
    for name, world in worlds.items():
        rows, asked = [], []
        for seed, lessons in product(SEEDS, (0, 1)):
            env = ShopEnv(world, lessons=lessons, seed=seed)
            for thousand in range(1 + 2 * lessons):
                row = summary(env, play(env, DialogPolicy().act_and_learn, 10 * BATCH))
                figures = {"success": 100 * row["success"], "average precision": 100 * row["average_precision"]}
                rows.append({"dialogs": f"thousand {thousand + 1}" if lessons else "without learning", **figures})
        show(f"{name}: one question to learn from in each dialog", summarise(rows, "dialogs"))
        for seed, kind in product(SEEDS, ("example", "label", "random example", "random label")):
            asked.append({"questions": kind, **dict(taught(world, kind, seed, (50, 100, 200, 400, 800)))})
        show(f"{name}: average precision by the number of questions", summarise(asked, "questions"))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--parts", nargs="+", default=["finding", "learning", "policies"])
    parser.add_argument("--cache", type=Path, help="A Parquet file to keep the queries' vectors in")
    arguments = parser.parse_args()
    shared = catalogs.labelled(arguments.folder, catalogs.TESTING), catalogs.encoder(arguments.cache)
    for part in arguments.parts:
        {"finding": finding, "policies": policies, "learning": learning}[part](*shared)
