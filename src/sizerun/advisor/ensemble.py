"""Trained networks, and their probabilities."""

from collections.abc import Iterator
from dataclasses import dataclass
from threading import Lock

import numpy as np
import torch

from sizerun.advisor.candidate import CandidateAttention
from sizerun.advisor.memory import Knowledge
from sizerun.advisor.network import Dropout, Examples, Network
from sizerun.advisor.published import PublishedAttention
from sizerun.advisor.settings import Settings
from sizerun.errors import InputError
from sizerun.parallel import Floats, Ints, counting_from

NETWORKS: dict[str, type[Network]] = {"candidate": CandidateAttention, "published": PublishedAttention}
DROPOUT_PASSES = 20

_BLOCK = 512
_SEEDING = Lock()


def new_network(knowledge: Knowledge, settings: Settings, seed: int) -> Network:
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
        counts = examples.cases.start[rows + 1] - examples.cases.start[rows]
        parts = [block[0] for block in self._blocks(examples, rows, 0)]
        flat = [
            part.ravel()[counting_from(np.arange(len(part)) * part.shape[1], counts[at * _BLOCK :][: len(part)])]
            for at, part in enumerate(parts)
        ]
        return np.concatenate([np.zeros(0), *flat])

    def passes(self, examples: Examples, rows: Ints, count: int = DROPOUT_PASSES) -> Iterator[Floats]:
        """Monte-Carlo dropout: blocks of (passes, rows, candidates). The passes share all that dropout leaves alone."""
        for block in self._blocks(examples, rows, count):
            chances = np.exp(block, dtype=np.float64)
            yield chances / chances.sum(axis=2, keepdims=True)

    def _blocks(self, examples: Examples, rows: Ints, count: int) -> Iterator[Floats]:
        feed = self.members[0].feed(examples)
        for first in range(0, len(rows), _BLOCK):
            with torch.inference_mode(), self.members[0].threads():
                inputs = self.members[0].inputs(feed, rows[first : first + _BLOCK])
                logits = [
                    member.logits(inputs, [Dropout(at * count + one, shared=True) for one in range(count)] or [None])
                    for at, member in enumerate(self.members)
                ]
                block = torch.stack(logits).log_softmax(3).mean(0).cpu().numpy()
            yield block
