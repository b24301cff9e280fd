"""Training a policy in the source's four phases, and measuring an index with simulated shoppers."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from sizerun.assistant.model import Assistant
from sizerun.assistant.policy import PARTS, DialogPolicy, Greedy, Static
from sizerun.assistant.simulation.worlds import World, labelled_rows, shoppers_for, split_worlds
from sizerun.errors import needing
from sizerun.notes import Note
from sizerun.progress import Progress, silent
from sizerun.settings.assistant import BATCH, Algorithm, Manners, PolicySettings, SimulationSettings
from sizerun.settings.fields import takes

with needing("assistant"):
    from sizerun.assistant.simulation.environment import ShopEnv
    from sizerun.assistant.simulation.episodes import Episode, play, summary


_BEGINNING = 2  # batches by the baseline
_ERA = 3  # batches between resets of the classifiers


@dataclass(frozen=True)
class Practice:
    """How some policies did with simulated shoppers."""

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
    """The second and third phases: start from the static baseline's dialogs, then improve on the policy's own.

    Returns the policy, and the `summary` of each batch.

    Args:
        world: The shop to learn in.
        algorithm: How to learn.
        batches: The number of batches of the policy's own dialogs.
        seed: The same seed gives the same policy.
        parts: Those of the policy's `PARTS` that are learned.
        rule: The baseline, which also decides if the decision is not learned.
        progress: Is told of each batch.
    """
    with needing("assistant"):
        import torch

        from sizerun.assistant.simulation.reinforcement import A3C, QLearning

    learner = {"q-learning": QLearning, "a3c": A3C}[algorithm](parts, rule or Static(), seed)
    env = ShopEnv(world, seed=seed)
    curve = []
    threads = torch.get_num_threads()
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
    """The fourth phase: play some `batches` in a `world` with a fixed `policy`, and with the classifiers reset.

    `choices` and `seed` are as in `ShopEnv`. Returns the episodes, and the `summary` of each batch.
    """
    env = ShopEnv(world, choices=choices, seed=seed)
    episodes: list[Episode] = []
    curve = []
    for _ in range(batches):
        episodes += play(env, policy.act, BATCH)
        curve.append(summary(env, episodes[-BATCH:]))
    return episodes, curve


@takes(Manners)
def train(
    assistant: Assistant,
    algorithm: Algorithm = PolicySettings.algorithm,
    dialogs: int = PolicySettings.dialogs,
    manners: Manners | None = None,
    seed: int = PolicySettings.seed,
    progress: Progress = silent,
    **keywords: Any,
) -> Practice:
    """Learn a policy on a third of the labelled products, and test it on another, where other values are novel.

    Args:
        assistant: Has the labelled products.
        algorithm: How to learn.
        dialogs: The number of simulated dialogs to learn from.
        manners: How the shoppers behave, in the place of the keywords.
        seed: The same seed gives the same result.
        progress: Is told of each stage.
    """
    batches = PolicySettings(algorithm=algorithm, dialogs=dialogs, seed=seed).batches
    manners = manners or Manners.among(keywords)
    progress("Training the classifiers")
    learning, testing = split_worlds(assistant.products, assistant.encoder, manners, seed)
    policy, curve = learn_policy(learning, algorithm, batches, seed, progress=progress)
    progress("Testing")
    rivals = {"learned": policy, "greedy": DialogPolicy(), "static": DialogPolicy(Static())}
    tried = {name: try_policy(testing, one, min(batches, 10)) for name, one in rivals.items()}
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


@takes(Manners)
def evaluate(
    assistant: Assistant,
    dialogs: int = SimulationSettings.dialogs,
    manners: Manners | None = None,
    seed: int = SimulationSettings.seed,
    progress: Progress = silent,
    **keywords: Any,
) -> Practice:
    """How well an index finds its own labelled products, and how fast it learns values whose labels are hidden.

    Args:
        assistant: Has the index.
        dialogs: The number of simulated dialogs.
        manners: How the shoppers behave, in the place of the keywords.
        seed: The same seed gives the same result.
        progress: Is told of each stage.
    """
    batches = SimulationSettings(dialogs=dialogs, seed=seed).batches
    manners = manners or Manners.among(keywords)
    products = assistant.products
    random = np.random.default_rng(seed)
    learning, _ = split_worlds(products, assistant.encoder, manners, seed)
    rows = random.permutation(labelled_rows(products))
    rows = rows[rows < products.for_sale][:dialogs]
    world = World(assistant, shoppers_for(products, rows, manners, random), []) if len(rows) else learning
    methods = []
    for name, policy in {"assistant": assistant.policy, "search alone": DialogPolicy(Greedy(most=0))}.items():
        progress(f"Simulating shoppers: {name}")
        methods.append(_figures(name, play(ShopEnv(world, lessons=0), policy.act, BATCH * batches)))
    progress("Simulating shoppers who teach")
    curves = []
    for name, lessons in {"one learning question": 1, "none": 0}.items():
        env = ShopEnv(learning, lessons=lessons)
        for _ in range(batches):
            episodes = play(env, assistant.policy.act_and_learn, BATCH)
            curves.append({"phase": "learning", "method": name, **summary(env, episodes)})
    where = "its own labelled products" if len(rows) else "some of the examples, as if they were for sale unlabelled"
    said = (
        f"Simulated shoppers looked for {where}, and typed half of the title. At each question {manners.wrong:.0%} "
        f"were wrong, {manners.shrug:.0%} did not know, and {manners.leave:.0%} left. Success is a right first guess."
    )
    return Practice(pl.DataFrame(methods), pl.DataFrame(curves).fill_nan(None), [Note(said), _hidden(learning)])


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
    count = world.assistant.products.for_sale
    novel = len(world.novel)
    return Note(
        f"The curves are from {count:,} products whose labels were hidden, with {novel} values known by name alone."
    )
