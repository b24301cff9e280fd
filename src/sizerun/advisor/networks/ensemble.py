"""Trained networks, and their probabilities."""

from collections.abc import Iterator
from dataclasses import dataclass
from threading import Lock

import numpy as np
import torch

from sizerun.advisor.networks.candidate import CandidateAttention
from sizerun.advisor.history.memory import Knowledge
from sizerun.advisor.networks.network import Dropout, Feed, Network
from sizerun.advisor.features.examples import Examples
from sizerun.advisor.research.published import PublishedAttention
from sizerun.settings.advisor import AdvisorSettings
from sizerun.errors import InputError
from sizerun.runtime.arrays import Floats, Ints
from sizerun.runtime.kernels import each

NETWORKS: dict[str, type[Network]] = {"candidate": CandidateAttention, "published": PublishedAttention}
DROPOUT_PASSES = 20

_BLOCK = 512
_SEEDING = Lock()


def new_network(knowledge: Knowledge, settings: AdvisorSettings, seed: int) -> Network:
    with _SEEDING, torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        network = NETWORKS[settings.network](knowledge, settings.width)
    try:
        return network.to(settings.device or ("cuda" if torch.cuda.is_available() else "cpu"))
    except (RuntimeError, AssertionError) as error:
        raise InputError(f"--device {settings.device}: torch cannot use it ({str(error).splitlines()[0]})") from error


@dataclass(frozen=True)
class Ensemble:
    """Its members work in double precision, where the rounding that differs from batch to batch cannot show."""

    members: list[Network]

    def __post_init__(self) -> None:
        for member in self.members:
            member.double().eval()

    def log_chances(self, examples: Examples, rows: Ints) -> Floats:
        """The mean of the members' log probabilities, for the candidates of one row after another."""
        start, feed = examples.cases.start, self.members[0].feed(examples)

        def flat(block: Ints) -> Floats:
            padded = self._block(feed, block, 0)[0]
            return np.asarray(padded[np.arange(padded.shape[1]) < (start[block + 1] - start[block])[:, None]])

        with self.members[0].threads():
            return np.concatenate([np.zeros(0), *each(flat, _blocks(rows))])

    def passes(self, examples: Examples, rows: Ints, count: int = DROPOUT_PASSES) -> Iterator[Floats]:
        """Monte-Carlo dropout: blocks of (passes, rows, candidates). The passes share all that dropout leaves alone."""
        feed = self.members[0].feed(examples)
        for block in _blocks(rows):
            chances = np.exp(self._block(feed, block, count))
            yield chances / chances.sum(axis=2, keepdims=True)

    def _block(self, feed: Feed, rows: Ints, count: int) -> Floats:
        with torch.inference_mode(), self.members[0].threads():
            inputs = self.members[0].inputs(feed, rows)
            logits = [
                member.logits(inputs, [Dropout(at * count + one, shared=True) for one in range(count)] or [None])
                for at, member in enumerate(self.members)
            ]
            return torch.stack(logits).log_softmax(3).mean(0).cpu().numpy()


def _blocks(rows: Ints) -> list[Ints]:
    return [rows[first : first + _BLOCK] for first in range(0, len(rows), _BLOCK)]
