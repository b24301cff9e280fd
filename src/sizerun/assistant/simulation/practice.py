"""Training a policy in the source's four phases, and measuring an index with simulated shoppers."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import polars as pl

from sizerun.assistant.model import Assistant
from sizerun.assistant.policy import PARTS, Greedy, DialogPolicy, Static
from sizerun.settings.assistant import Manners
from sizerun.assistant.simulation.worlds import World, labelled_rows, shoppers_for, split_worlds
from sizerun.errors import InputError, needing
from sizerun.notes import Note
from sizerun.progress import Progress, silent

with needing("assistant"):
    from sizerun.assistant.simulation.environment import BATCH, ShopEnv
    from sizerun.assistant.simulation.episodes import Episode, play, summary

Algorithm = Literal["q-learning", "a3c"]

_BEGINNING, _ERA = 2, 3  # batches by the baseline; and between resets of the classifiers


@dataclass(frozen=True)
class Practice:
    methods: pl.DataFrame
    """A row for each `method`: its `success`, `questions` and `reward`, with the reward's standard `error`."""
    curves: pl.DataFrame
    """For each `phase` and `method`, those figures and the novel values' `average_precision`, by `dialogs` so far."""
    notes: list[Note]
    policy: DialogPolicy | None = None
    """The learned policy, if it clearly beat the greedy one."""


def learn_policy(
    world: World,
    algorithm: Algorithm,
    batches: int,
    seed: int,
    parts: Collection[str] = PARTS,
    *,
    rule: Static | None = None,
    progress: Progress = silent,
) -> tuple[DialogPolicy, list[dict[str, Any]]]:
    """The second and third phases: start from the static baseline's dialogs, then improve on the policy's own."""
    with needing("assistant"):
        import torch

        from sizerun.assistant.simulation.reinforcement import A3C, QLearning

    learner, env = (
        {"q-learning": QLearning, "a3c": A3C}[algorithm](parts, rule or Static(), seed),
        ShopEnv(world, seed=seed),
    )
    threads, curve = torch.get_num_threads(), []
    torch.set_num_threads(1)  # the networks are tiny
    try:
        for batch in range(-_BEGINNING, batches):
            progress(f"Training, dialog {env.dialogs:,} of {BATCH * (batches + _BEGINNING):,}")
            if batch % _ERA == 0:  # or it would forget what to do while there is still much to learn
                env.forget()
            curve.append(summary(env, learner.begin(env) if batch < 0 else learner.improve(env, 1 - batch / batches)))
    finally:
        torch.set_num_threads(threads)
    return learner.policy, curve


def try_policy(
    world: World, policy: DialogPolicy, batches: int, *, choices: bool = True, seed: int = 0
) -> tuple[list[Episode], list[dict[str, Any]]]:
    """The fourth phase: a fixed policy, with the classifiers reset."""
    env, episodes, curve = ShopEnv(world, choices=choices, seed=seed), [], []
    for _ in range(batches):
        episodes += play(env, policy.act, BATCH)
        curve.append(summary(env, episodes[-BATCH:]))
    return episodes, curve


def train(
    assistant: Assistant,
    algorithm: Algorithm = "q-learning",
    dialogs: int = 2_500,
    manners: Manners | None = None,
    seed: int = 0,
    progress: Progress = silent,
) -> Practice:
    """Learn a policy on a third of the labelled products, and test it on another, where other values are novel."""
    progress("Training the classifiers")
    learning, testing = split_worlds(assistant.products, assistant.encoder, manners or Manners(), seed)
    policy, curve = learn_policy(learning, algorithm, _batches(dialogs), seed, progress=progress)
    progress("Testing")
    rivals = {"learned": policy, "greedy": DialogPolicy(), "static": DialogPolicy(Static())}
    tried = {name: try_policy(testing, one, min(_batches(dialogs), 10)) for name, one in rivals.items()}
    ours, theirs = (np.array([one.reward for one in tried[name][0]]) for name in ("learned", "greedy"))
    lead = ours - theirs
    better = lead.mean() > lead.std() / len(lead) ** 0.5
    curves = [{"phase": "training", "method": "learned", **row} for row in curve]
    curves += [{"phase": "testing", "method": name, **row} for name, (_, rows) in tried.items() for row in rows]
    said = (
        "The learned policy is now the index's." if better else "That is no clear gain, so the index keeps its policy."
    )
    return Practice(
        pl.DataFrame(_figures(name, episodes) for name, (episodes, _) in tried.items()),
        pl.DataFrame(curves).fill_nan(None),
        [Note(f"The learned policy earned {lead.mean():+.2f} a dialog over the greedy one. {said}"), _hidden(testing)],
        policy if better else None,
    )


def evaluate(
    assistant: Assistant,
    dialogs: int = 500,
    manners: Manners | None = None,
    seed: int = 0,
    progress: Progress = silent,
) -> Practice:
    """How well the index finds its own labelled products, and how fast it learns values whose labels are hidden."""
    products, manners, random = assistant.products, manners or Manners(), np.random.default_rng(seed)
    learning, _ = split_worlds(products, assistant.encoder, manners, seed)
    rows = random.permutation(labelled_rows(products))
    rows = rows[rows < products.for_sale][:dialogs]
    world = World(assistant, shoppers_for(products, rows, manners, random), []) if len(rows) else learning
    methods = []
    for name, policy in {"assistant": assistant.policy, "search alone": DialogPolicy(Greedy(most=0))}.items():
        progress(f"Simulating shoppers: {name}")
        methods.append(_figures(name, play(ShopEnv(world, lessons=0), policy.act, BATCH * _batches(dialogs))))
    progress("Simulating shoppers who teach")
    curves = []
    for name, lessons in {"one learning question": 1, "none": 0}.items():
        env = ShopEnv(learning, lessons=lessons)
        for _ in range(_batches(dialogs)):
            episodes = play(env, assistant.policy.act_and_learn, BATCH)
            curves.append({"phase": "learning", "method": name, **summary(env, episodes)})
    where = "its own labelled products" if len(rows) else "some of the examples, as if they were for sale unlabelled"
    said = (
        f"Simulated shoppers looked for {where}, and typed half of the title. At each question {manners.wrong:.0%} "
        f"were wrong, {manners.shrug:.0%} did not know, and {manners.leave:.0%} left. Success is a right first guess."
    )
    return Practice(pl.DataFrame(methods), pl.DataFrame(curves).fill_nan(None), [Note(said), _hidden(learning)])


def _batches(dialogs: int) -> int:
    if not BATCH <= dialogs <= 1_000_000:
        raise InputError(f"--dialogs must be from {BATCH} to 1,000,000, not {dialogs:,}")
    return dialogs // BATCH


def _figures(method: str, episodes: list[Episode]) -> dict[str, Any]:
    rewards = np.array([one.reward for one in episodes])
    return {
        "method": method,
        "success": np.mean([one.success for one in episodes]),
        "questions": np.mean([len(one.steps) - 1 for one in episodes]),
        "reward": rewards.mean(),
        "error": rewards.std() / len(rewards) ** 0.5,
    }


def _hidden(world: World) -> Note:
    count, novel = world.assistant.products.for_sale, len(world.novel)
    return Note(
        f"The curves are from {count:,} products whose labels were hidden, with {novel} values known by name alone."
    )
