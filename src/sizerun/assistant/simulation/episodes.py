"""Playing dialogs in the environment."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from sizerun.assistant.simulation.environment import PRIZE, ShopEnv
from sizerun.assistant.policy import Action, Observation


class Step(NamedTuple):
    seen: Observation
    action: Action
    gain: float
    """The cost of a question plus the change in the standing, in prizes. A dialog's gains add up to about its reward,
    less that of guessing at once, with far less luck in them. A guess gains 0."""


class Episode(NamedTuple):
    steps: list[Step]
    reward: float
    success: bool


def play(env: ShopEnv, act: Callable[[Observation], Action], dialogs: int) -> list[Episode]:
    episodes = []
    for _ in range(dialogs):
        (seen, info), steps, total, reward, over = env.reset(), [], 0.0, 0.0, False
        while not over:
            action = act(seen)
            following, reward, over, _, after = env.step(action)
            steps.append(Step(seen, action, (reward * (not over) + after["standing"] - info["standing"]) / PRIZE))
            seen, info, total = following, after, total + reward
        episodes.append(Episode(steps, total, reward > 0))
    return episodes


def summary(env: ShopEnv, episodes: list[Episode]) -> dict[str, Any]:
    """How a batch went, and the novel values' average precision during it."""
    return {
        "dialogs": env.dialogs,
        "success": float(np.mean([one.success for one in episodes])),
        "questions": float(np.mean([len(one.steps) - 1 for one in episodes])),
        "reward": float(np.mean([one.reward for one in episodes])),
        "average_precision": env.world.average_precision(env.assistant),
    }
