"""What to do next. As in the source, a clarification policy and a learning policy each propose a question, and a
decision policy picks one of the two or guesses. Each of the three may be a rule or be learned."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from sizerun.runtime.arrays import Floats

GUESS, CLARIFY, LEARN = range(3)
PARTS = ("decision", "clarification", "learning")
STATE_FEATURES, CLARIFY_FEATURES, LEARN_FEATURES = 6, 5, 5
TOP, CLARIFIED, LEARNED = 0, 4, 5
"""Columns of the state."""
GAIN = MARGIN = 0
EXAMPLE = 1
"""GAIN is a column of the questions to clarify. MARGIN and EXAMPLE are columns of those to learn from."""
INPUTS = {
    "decision": STATE_FEATURES + 3 + CLARIFY_FEATURES + LEARN_FEATURES,
    "clarification": STATE_FEATURES + CLARIFY_FEATURES,
    "learning": STATE_FEATURES + LEARN_FEATURES,
}
HIDDEN = 24


class Observation(NamedTuple):
    """What a policy sees of a dialog."""

    state: Floats
    """The chance of the likeliest product, its lead, that of the top five, the entropy, and tenths of questions put."""
    clarify: Floats
    """A row for each question: gain, lift, entropy, share of the options used, and how well labelled its values are."""
    learn: Floats
    """A row for each lesson: margin, whether it asks for an example, labels so far, and shares of use and success."""


class Action(NamedTuple):
    """Whether to GUESS, CLARIFY or LEARN; and for each of the last two, the row of the question to put."""

    decision: int
    clarify: int
    learn: int


@dataclass(frozen=True)
class Greedy:
    """Ask the most telling question while one is worth a shopper's time."""

    least_gain: float = 0.08
    sure: float = 0.9
    most: int = 8

    def decide(self, seen: Observation) -> int:
        """CLARIFY or GUESS, by what is `seen`."""
        worth = len(seen.clarify) and seen.clarify[0, GAIN] >= self.least_gain and seen.state[TOP] < self.sure
        return CLARIFY if worth and round(10 * seen.state[CLARIFIED]) < self.most else GUESS


@dataclass(frozen=True)
class Static:
    """The source's baseline: a fixed length, half to clarify and half to learn, with useless questions left out."""

    length: int = 20

    def decide(self, seen: Observation) -> int:
        """CLARIFY, LEARN or GUESS, by what is `seen`."""
        clarified, learned = np.rint(10 * seen.state[[CLARIFIED, LEARNED]])
        if clarified < self.length / 2 and len(seen.clarify) and seen.clarify[0, GAIN] > 1e-3:
            return CLARIFY
        return LEARN if learned < self.length // 2 and len(seen.learn) else GUESS


Scorer = Mapping[str, Floats]
"""A small network's `hidden` (inputs + 1, HIDDEN) and `out` (inputs + 1 + HIDDEN), over state-action pairs."""


@dataclass(frozen=True)
class DialogPolicy:
    """The parts that have no scorer follow rules: the most gain, the least margin, and the `rule`."""

    rule: Greedy | Static = Greedy()
    scorers: Mapping[str, Scorer] = field(default_factory=dict)

    def act(self, seen: Observation, random: np.random.Generator | None = None) -> Action:
        """The best action for what is `seen`. With a `random` generator, a scorer's are drawn by their softmax."""
        clarify, learn = (self._pick(part, seen, random) for part in PARTS[1:])
        return Action(self._pick("decision", seen, random, clarify, learn), clarify, learn)

    def act_and_learn(self, seen: Observation) -> Action:
        """The action for what is `seen` with a real shopper: any question to learn from comes last, before the
        guess."""
        action = self.act(seen._replace(learn=seen.learn[:0]))
        if action.decision == GUESS and len(seen.learn):
            return Action(LEARN, 0, int(seen.learn[:, EXAMPLE].argmax()))  # the first that asks for an example
        return action

    def _pick(
        self, part: str, seen: Observation, random: np.random.Generator | None, clarify: int = 0, learn: int = 0
    ) -> int:
        if part in self.scorers:
            rows, allowed = pairs(part, seen, clarify, learn)
            found = scores(self.scorers[part], rows) + (random.gumbel(size=len(rows)) if random else 0)
            return int(np.where(allowed, found, -np.inf).argmax()) if len(rows) else 0
        if part == "decision":
            return self.rule.decide(seen)
        return int(seen.learn[:, MARGIN].argmin()) if part == "learning" and len(seen.learn) else 0


def pairs(part: str, seen: Observation, clarify: int = 0, learn: int = 0) -> tuple[Floats, Floats]:
    """A row of inputs for each action of one `part` of the policy, given what is `seen`; and which are possible.

    The decision is between a guess and the questions that the other parts picked: `clarify` and `learn`.
    """
    if part == "decision":
        actions = np.zeros((3, INPUTS[part] - STATE_FEATURES))
        allowed = np.array([1, len(seen.clarify), len(seen.learn)]) > 0
        actions[:, :3] = np.eye(3)
        actions[CLARIFY, 3 : 3 + CLARIFY_FEATURES] = seen.clarify[clarify] if allowed[CLARIFY] else 0
        actions[LEARN, 3 + CLARIFY_FEATURES :] = seen.learn[learn] if allowed[LEARN] else 0
    else:
        actions = seen.clarify if part == "clarification" else seen.learn
        allowed = np.ones(len(actions), bool)
    rows = np.ones((len(actions), INPUTS[part] + 1), np.float32)
    rows[:, :STATE_FEATURES] = seen.state
    rows[:, STATE_FEATURES:-1] = actions
    if part == "decision":
        rows[GUESS] = 0  # a guess scores 0, and questions are set against it
    return rows, allowed


def scores(scorer: Scorer, rows: Floats) -> Floats:
    """A `scorer`'s score for each of some `rows`. It serves numpy's arrays in a dialog, and torch's in training."""
    width = rows.shape[-1]
    return rows @ scorer["out"][:width] + (rows @ scorer["hidden"]).clip(0) @ scorer["out"][width:]  # type: ignore[no-any-return]
