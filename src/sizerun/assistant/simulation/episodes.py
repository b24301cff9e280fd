"""Playing dialogs in the environment."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from sizerun.assistant.policy import Action, Observation
from sizerun.assistant.simulation.environment import PRIZE, ShopEnv


class Step(NamedTuple):
    """One turn of a dialog."""

    seen: Observation
    action: Action
    gain: float
    """The cost of a question plus the change in the standing, in prizes. A dialog's gains add up to about its reward,
    less that of guessing at once, with far less luck in them. A guess gains 0."""


class Episode(NamedTuple):
    """One dialog. Its last step is the guess, or the question at which the shopper left."""

    steps: list[Step]
    reward: float
    success: bool


def play(env: ShopEnv, act: Callable[[Observation], Action], dialogs: int) -> list[Episode]:
    """Play a number of `dialogs` in an `env`, with a policy's `act`."""
    return [_episode(env, act) for _ in range(dialogs)]


def summary(env: ShopEnv, episodes: list[Episode]) -> dict[str, Any]:
    """How a batch of `episodes` went in an `env`, and the novel values' average precision during it."""
    return {
        "dialogs": env.dialogs,
        "success": float(np.mean([one.success for one in episodes])),
        "questions": float(np.mean([len(one.steps) - 1 for one in episodes])),
        "reward": float(np.mean([one.reward for one in episodes])),
        "average_precision": env.world.average_precision(env.assistant),
    }


def _episode(env: ShopEnv, act: Callable[[Observation], Action]) -> Episode:
    seen, info = env.reset()
    steps = []
    total = 0.0
    while True:
        action = act(seen)
        following, reward, over, _, after = env.step(action)
        cost = 0.0 if over else reward
        steps.append(Step(seen, action, (cost + after["standing"] - info["standing"]) / PRIZE))
        total += reward
        if over:
            return Episode(steps, total, reward > 0)
        seen, info = following, after
