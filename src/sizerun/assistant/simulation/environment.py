"""Dialogs with simulated shoppers, as a gymnasium environment."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from sizerun.assistant.belief import MOST_CANDIDATES
from sizerun.assistant.dialog import MOST_TURNS, Dialog
from sizerun.assistant.learning import MOST_LESSONS
from sizerun.assistant.policy import (
    CLARIFY,
    CLARIFY_FEATURES,
    GUESS,
    LEARN,
    LEARN_FEATURES,
    STATE_FEATURES,
    Action,
    Observation,
)
from sizerun.assistant.simulation.worlds import World
from sizerun.settings.assistant import BATCH

PRIZE, QUESTION = 20.0, -0.5


class ShopEnv(gymnasium.Env[Any, Any]):
    """An episode is a dialog. A right guess earns 20. A wrong one, or a shopper who leaves, costs 20; a question, 0.5.

    An observation and an action are those of `policy`. A question that is not there counts as a guess. `info` has the
    `standing`: about what a guess would earn now. A reset with a seed also resets the classifiers.
    """

    def __init__(self, world: World, *, choices: bool = True, lessons: int = MOST_TURNS, seed: int = 0) -> None:
        """
        Args:
            world: The shop and its shoppers.
            choices: Whether a dialog may put multiple choices, and not only yes or no.
            lessons: How many questions a dialog may put to learn from.
            seed: Sets the order of the shoppers, and their answers.
        """
        self.world = world
        self.choices = choices
        self.lessons = lessons
        self.styles = list(world.shoppers.queries)
        state, *rows = (
            spaces.Box(-50, 50, (count,), np.float64) for count in (STATE_FEATURES, CLARIFY_FEATURES, LEARN_FEATURES)
        )
        self.observation_space = spaces.Tuple([state, *(spaces.Sequence(row, stack=True) for row in rows)])
        self.action_space = spaces.MultiDiscrete([3, MOST_CANDIDATES, MOST_LESSONS])
        self._restart(seed)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        """Start the next shopper's dialog. A `seed` starts from the first shopper again, and `options` are ignored."""
        super().reset(seed=seed)
        if seed is not None:
            self._restart(seed)
        if self.dialogs % BATCH == 0:
            self.assistant.learning.update()
        # Each dialog has its own generator, so that policies which are compared meet the same shoppers.
        self.random = np.random.default_rng([self.seed, self.dialogs])
        self.wanted = self.order[self.dialogs % len(self.order)]
        self.dialogs += 1
        self.dialog = Dialog(self.assistant, str(self.dialogs), self.lessons, choices=self.choices)
        self.dialog.say(self.world.shoppers.queries[self.wanted])
        return self._look()

    def step(self, action: Any) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        """Guess, or put the question that an `action` picks and take the shopper's answer."""
        decision, clarify, learn = map(int, action)
        dialog, shoppers = self.dialog, self.world.shoppers
        counts = {GUESS: 0, CLARIFY: len(self.seen.clarify), LEARN: len(self.seen.learn)}
        guessed = not counts[decision]
        if guessed or self.random.random() < shoppers.manners.leave:
            success = guessed and dialog.best(1) == [self.wanted]
            dialog.report(success=success)
            info = {"standing": self.standing if guessed else -PRIZE}
            return Observation(*map(np.copy, self.seen)), PRIZE if success else -PRIZE, True, False, info
        within = Action(decision, clarify % max(counts[CLARIFY], 1), learn % max(counts[LEARN], 1))
        dialog.put(within, *self.questions)
        assert dialog.pending
        dialog.answer(shoppers.answer(self.wanted, dialog.pending, self.random))
        seen, info = self._look()
        return seen, QUESTION, False, False, info

    def forget(self) -> None:
        """Reset the classifiers."""
        self.assistant = self.world.fresh()
        self.assistant.on_labels = lambda _: None

    def _restart(self, seed: int) -> None:
        self.forget()
        self.seed = seed
        self.dialogs = 0
        self.order = [self.styles[at] for at in np.random.default_rng(seed).permutation(len(self.styles))]

    def _look(self) -> tuple[Observation, dict[str, Any]]:
        self.seen, candidates, lessons = self.dialog.observe()
        self.questions = candidates, lessons
        odds = self.dialog.belief.product**2
        self.standing = float(PRIZE * (2 * odds[self.dialog.learning.row[self.wanted]] / odds.sum() - 1))
        return self.seen, {"standing": self.standing}
