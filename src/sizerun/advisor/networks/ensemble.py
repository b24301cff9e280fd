"""Trained networks, and their probabilities."""

from collections.abc import Iterator
from dataclasses import dataclass
from pkgutil import resolve_name
from threading import Lock
from typing import cast

import numpy as np
import torch

from sizerun.advisor.features.examples import Examples
from sizerun.advisor.history.memory import Knowledge
from sizerun.advisor.networks.devices import place
from sizerun.advisor.networks.network import Dropout, Feed, Network
from sizerun.runtime.arrays import Floats, Ints
from sizerun.runtime.kernels import each
from sizerun.settings.advisor import NetworkName, NetworkSettings

NETWORKS: dict[NetworkName, str] = {
    "candidate": "sizerun.advisor.networks.candidate:CandidateAttention",
    "published": "sizerun.advisor.research.published:PublishedAttention",
}
"""Where each network's class is. Only the one that is asked for is imported."""
DROPOUT_PASSES = 20

_BLOCK = 512  # rows
_SEEDING = Lock()


def network_class(name: NetworkName) -> type[Network]:
    """The class of the network with a `name`."""
    return cast(type[Network], resolve_name(NETWORKS[name]))


def new_network(knowledge: Knowledge, settings: NetworkSettings, seed: int) -> Network:
    """An untrained network for some `knowledge`, as the `settings` say. Its weights follow from the `seed`."""
    kind = network_class(settings.network)
    with _SEEDING, torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        network = kind(knowledge, settings.width)
    place(network, settings.device)
    return network


@dataclass(frozen=True)
class Ensemble:
    """Networks of one kind. They work in double precision, where rounding that differs by batch cannot show."""

    members: list[Network]

    def __post_init__(self) -> None:
        for member in self.members:
            member.double().eval()

    def log_chances(self, examples: Examples, rows: Ints) -> Floats:
        """The mean of the members' log probabilities, for each candidate in some `rows` of the `examples`."""
        feed = self.members[0].feed(examples)

        def flat(block: Ints) -> Floats:
            (padded,) = self._block(feed, block, 0)
            filled = np.arange(padded.shape[1]) < examples.candidate_counts(block)[:, None]
            return np.asarray(padded[filled])

        with self.members[0].threads():
            return np.concatenate([np.zeros(0), *each(flat, _blocks(rows))])

    def passes(self, examples: Examples, rows: Ints, count: int = DROPOUT_PASSES) -> Iterator[Floats]:
        """Monte-Carlo dropout, `count` times on some `rows` of the `examples`: blocks of (passes, rows, candidates)."""
        feed = self.members[0].feed(examples)
        for block in _blocks(rows):
            chances = np.exp(self._block(feed, block, count))
            yield chances / chances.sum(axis=2, keepdims=True)

    def _block(self, feed: Feed, rows: Ints, count: int) -> Floats:
        """Log probabilities in `count` passes with dropout, or if that is 0, in one without."""
        with torch.inference_mode(), self.members[0].threads():
            inputs = self.members[0].inputs(feed, rows)
            logits = [
                member.logits(inputs, [Dropout(at * count + one, shared=True) for one in range(count)] or [None])
                for at, member in enumerate(self.members)
            ]
            return torch.stack(logits).log_softmax(3).mean(0).cpu().numpy()


def _blocks(rows: Ints) -> list[Ints]:
    return [rows[first : first + _BLOCK] for first in range(0, len(rows), _BLOCK)]
