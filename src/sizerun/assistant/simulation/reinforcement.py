"""Q-learning and A3C, over scorers of state-action pairs. Each learns some parts of a policy, or all."""

from abc import ABC, abstractmethod
from collections.abc import Collection

import numpy as np
import torch
from torch import Tensor

from sizerun.assistant.policy import (
    CLARIFY,
    GUESS,
    HIDDEN,
    INPUTS,
    LEARN,
    PARTS,
    STATE_FEATURES,
    Action,
    DialogPolicy,
    Observation,
    Static,
    pairs,
    scores,
)
from sizerun.assistant.simulation.environment import ShopEnv
from sizerun.assistant.simulation.episodes import Episode, Step, play
from sizerun.settings.assistant import BATCH

Weights = dict[str, dict[str, Tensor]]

_WIDEST = 10  # actions of one part
_EXPLORED = (CLARIFY, CLARIFY, CLARIFY, LEARN)  # what a random decision is drawn from. A guess is known to be worth 0


class PolicyLearner(ABC):
    """Holds a scorer for each part of a policy and for a critic, and improves them a batch of dialogs at a time."""

    def __init__(self, parts: Collection[str], rule: Static, seed: int) -> None:
        """Learn some `parts` of a policy, beside the baseline `rule`. All chance follows from the `seed`."""
        self.parts = parts
        self.rule = rule
        self.random = np.random.default_rng(seed)
        self.weights: Weights = {
            part: self._new(inputs + 1) for part, inputs in (INPUTS | {"critic": STATE_FEATURES}).items()
        }
        self.optimizer = torch.optim.AdamW(_flat(self.weights), 0.01, weight_decay=0.1, fused=True)

    @property
    def policy(self) -> DialogPolicy:
        """A copy of the policy as it stands."""
        return self._policy(self.weights)

    @abstractmethod
    def begin(self, env: ShopEnv) -> list[Episode]:
        """Play a batch in an `env` by the static baseline, and learn from it."""

    @abstractmethod
    def improve(self, env: ShopEnv, left: float) -> list[Episode]:
        """Play a batch in an `env` by the policy itself, and learn from it. A share of the training is still `left`."""

    def _new(self, inputs: int) -> dict[str, Tensor]:
        arrays = {"hidden": self.random.normal(0, inputs**-0.5, (inputs, HIDDEN)), "out": np.zeros(inputs + HIDDEN)}
        return {name: torch.tensor(one, dtype=torch.float32, requires_grad=True) for name, one in arrays.items()}

    def _policy(self, weights: Weights) -> DialogPolicy:
        return DialogPolicy(
            self.rule,
            {part: {n: one.detach().numpy().copy() for n, one in weights[part].items()} for part in self.parts},
        )

    def _descend(self, loss: Tensor) -> None:
        self.optimizer.zero_grad()
        loss.backward()  # type: ignore[no-untyped-call]
        self.optimizer.step()


class QLearning(PolicyLearner):
    """With replay and frozen targets. The decision's Q-values are the worth of a state, even where a rule decides."""

    def __init__(self, parts: Collection[str], rule: Static, seed: int) -> None:
        """Start with nothing to replay. `parts`, `rule` and `seed` are as in `PolicyLearner`."""
        super().__init__(parts, rule, seed)
        self.replay: list[list[Tensor]] = []

    def begin(self, env: ShopEnv) -> list[Episode]:
        """Play a batch in an `env` by the baseline, with much exploring, and fit the Q-values."""
        return self._learn(env, DialogPolicy(self.rule), 0.3, 1)

    def improve(self, env: ShopEnv, left: float) -> list[Episode]:
        """Play a batch in an `env` and fit again. It explores less as less of the training is `left`."""
        return self._learn(env, self.policy, 0.05 + 0.2 * left, left)

    def _learn(self, env: ShopEnv, policy: DialogPolicy, exploring: float, left: float) -> list[Episode]:
        def act(seen: Observation) -> Action:
            action = list(policy.act(seen))
            counts = (3, len(seen.clarify), len(seen.learn))  # the number of actions that each part has
            for at, part in enumerate(PARTS):
                if part in self.parts and counts[at] and self.random.random() < exploring:
                    asking = [one for one in _EXPLORED if counts[one]] or [GUESS]
                    action[at] = int(self.random.integers(counts[at]) if at else self.random.choice(asking))
            return Action(*action)

        episodes = play(env, act, BATCH)
        steps = [step for one in episodes for step in one.steps]
        rows, allowed, _ = _padded("decision", steps)
        if "decision" not in self.parts:
            allowed = torch.eye(_WIDEST, dtype=torch.bool)[[self.rule.decide(step.seen) for step in steps]]
        last = torch.tensor([step is one.steps[-1] for one in episodes for step in one.steps])
        taken = [rows[torch.arange(len(steps)), chosen] for rows, _, chosen in (_padded(part, steps) for part in PARTS)]
        gain, decision = torch.tensor([[step.gain, step.action.decision] for step in steps]).T.float()
        following, possible = rows[:, :3].roll(-1, 0), allowed[:, :3].roll(-1, 0)  # the next step's decisions
        self.replay.append([gain, decision, last, following, possible, *taken])

        gain, decision, last, following, possible, *taken = map(torch.cat, zip(*self.replay, strict=True))
        self.optimizer.param_groups[0]["lr"] = 0.001 + 0.005 * left
        for _ in range(3):
            with torch.no_grad():
                target = gain + _scores(self.weights["decision"], following).masked_fill(~possible, -9).amax(1) * ~last
            for batch in torch.from_numpy(self.random.integers(len(gain), size=(15, 1024))):
                # The decision learns from every step, and each other part from those in which its question was put.
                errors = [
                    (_scores(self.weights[part], taken[at][batch]) - target[batch]) ** 2
                    * (decision[batch] == at if at else 1)
                    for at, part in enumerate(PARTS)
                    if not at or part in self.parts
                ]
                self._descend(torch.stack(errors).mean())
        return episodes


class A3C(PolicyLearner):
    """Advantage actor-critic. Each worker plays and takes its gradient with the weights that it last fetched, and the
    others change the shared ones meanwhile. They take turns on one thread, so that a seed gives one result."""

    _WORKERS, _DIALOGS, _TRACE, _ENTROPY = 4, 5, 0.3, 0.01

    def begin(self, env: ShopEnv) -> list[Episode]:
        """Play a batch in an `env` by the baseline, and imitate it."""
        episodes = play(env, DialogPolicy(self.rule).act, BATCH)
        steps = [step for one in episodes for step in one.steps]
        inputs = {part: _padded(part, steps) for part in self.parts}
        for _ in range(7):  # a loose imitation, which leaves room to explore
            taken, _ = self._chances(self.weights, inputs, steps)
            self._descend((self._advantages(self.weights, episodes) ** 2).mean() - taken.mean())
        self.fetched = [_copied(self.weights) for _ in range(self._WORKERS)]
        return episodes

    def improve(self, env: ShopEnv, left: float) -> list[Episode]:
        """Let the workers play a batch in an `env` by turns. Steps shrink as less of the training is `left`."""
        played = []
        self.optimizer.param_groups[0]["lr"] = 0.001 + 0.008 * left
        for turn in range(BATCH // self._DIALOGS):
            own = self.fetched[turn % self._WORKERS]
            policy = self._policy(own)
            episodes = play(env, lambda seen, policy=policy: policy.act(seen, self.random), self._DIALOGS)  # type: ignore[misc]
            steps = [step for one in episodes for step in one.steps]
            taken, entropy = self._chances(own, {part: _padded(part, steps) for part in self.parts}, steps)
            advantage = self._advantages(own, episodes)
            loss = (advantage**2 / 2 - advantage.detach() * taken - self._ENTROPY * (left + 0.1) * entropy).sum()
            slopes = torch.autograd.grad(loss, _flat(own), allow_unused=True)
            for shared, slope in zip(_flat(self.weights), slopes, strict=True):
                shared.grad = slope
            self.optimizer.step()
            self.fetched[turn % self._WORKERS] = _copied(self.weights)
            played += episodes
        return played

    def _chances(
        self, weights: Weights, inputs: dict[str, tuple[Tensor, ...]], steps: list[Step]
    ) -> tuple[Tensor, Tensor]:
        """Each step's log chance and entropy. A question that was not put does not count."""
        taken, entropy = torch.zeros(2, len(steps))
        for part, (rows, allowed, chosen) in inputs.items():
            logs = _scores(weights[part], rows).masked_fill(~allowed, -1e4).log_softmax(1)
            counts = torch.tensor([PARTS.index(part) in (0, step.action.decision) for step in steps])
            taken = taken + counts * logs[torch.arange(len(steps)), chosen]
            entropy = entropy - counts * (logs.exp() * logs).sum(1)
        return taken, entropy

    def _advantages(self, weights: Weights, episodes: list[Episode]) -> Tensor:
        """For each step, its lambda-return less the critic's value."""
        states = np.array([[*step.seen.state, 1] for one in episodes for step in one.steps], np.float32)
        values = _scores(weights["critic"], torch.from_numpy(states))
        known = values.tolist()
        returns = []
        for episode in reversed(episodes):
            onward = 0.0
            for step in reversed(episode.steps):
                returns.append(step.gain + onward)
                onward = self._TRACE * returns[-1] + (1 - self._TRACE) * known.pop()
        return torch.tensor(returns[::-1]) - values


def _padded(part: str, steps: list[Step]) -> tuple[Tensor, ...]:
    """Each step's rows for a part, which of them are allowed, and which was chosen."""
    rows = np.zeros((len(steps), _WIDEST, INPUTS[part] + 1), np.float32)
    allowed = np.zeros((len(steps), _WIDEST), bool)
    for at, (seen, action, _) in enumerate(steps):
        own, possible = pairs(part, seen, action.clarify, action.learn)
        rows[at, : len(own)], allowed[at, : len(own)] = own, possible
    return (
        torch.from_numpy(rows),
        torch.from_numpy(allowed),
        torch.tensor([step.action[PARTS.index(part)] for step in steps]),
    )


def _scores(scorer: dict[str, Tensor], rows: Tensor) -> Tensor:
    return scores(scorer, rows)  # type: ignore[arg-type, return-value]


def _flat(weights: Weights) -> list[Tensor]:
    return [one for scorer in weights.values() for one in scorer.values()]


def _copied(weights: Weights) -> Weights:
    return {
        part: {name: one.detach().clone().requires_grad_() for name, one in scorer.items()}
        for part, scorer in weights.items()
    }
