"""The contract of a network. To add one, subclass `Network` and list it in `ensemble.NETWORKS`."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor, nn

from sizerun.advisor.features.examples import Examples
from sizerun.advisor.history.memory import Knowledge
from sizerun.runtime.arrays import Ints

ABSENT = -1e4
"""The logit of a place in a row that no candidate fills."""


@dataclass(frozen=True)
class Feed:
    """Examples as one kind of network reads them."""

    arrays: Callable[[Ints], tuple[Any, ...]]
    """The inputs for some rows."""
    lengths: Ints | None = None
    """Where rows are padded to the longest, those of like length should share a batch."""


@dataclass(frozen=True)
class Recipe:
    """How a network is trained by default."""

    epochs: int
    rate: float
    """The highest learning rate."""
    decay: float
    """The weight decay."""
    smoothing: float = 0.0
    """The label smoothing."""
    returns: bool = False
    """Whether lines that came back are examples too."""
    newcomers: float = 1.0
    """The share of the examples with no history or body data that each epoch uses, where there are many of them."""
    recency: float = 0.0
    """The log of how much more the latest examples count than the earliest."""
    small: bool = False
    """Whether a step is too short to share out. torch's threads would spin, and crawl on a busy machine."""


class Dropout:
    """Dropout with a seed of its own, so that networks can train side by side and still be repeatable.

    A `shared` mask is the same for every row. Then an answer does not depend on its batch.
    """

    def __init__(self, seed: int, *, shared: bool) -> None:
        """The masks follow from the `seed`, and are `shared` by all rows or drawn for each."""
        self.random = np.random.default_rng(seed)
        self.shared = shared

    def mask(self, shape: tuple[int, ...], rate: float, like: Tensor) -> Tensor:
        """Factors for a tensor of some `shape`, which drop units at a `rate`. Their type and device are `like` its."""
        shape = (*[1] * (len(shape) - 1), shape[-1]) if self.shared else shape
        kept = self.random.integers(0, 256, shape, np.uint8) >= 256 * rate
        return torch.from_numpy(kept * np.float32(1 / (1 - rate))).to(like)


class Network(nn.Module, ABC):
    """Scores the candidate sizes of each case."""

    recipe: ClassVar[Recipe]

    @abstractmethod
    def __init__(self, knowledge: Knowledge, width: int | None) -> None:
        """An untrained network for the scales and tags of some `knowledge`, with `width` hidden units or its own."""
        super().__init__()

    @classmethod
    @abstractmethod
    def feed(cls, examples: Examples) -> Feed:
        """Some `examples` as this kind of network reads them."""

    @abstractmethod
    def logits(self, inputs: tuple[Tensor, ...], passes: list[Dropout | None]) -> Tensor:
        """(passes, rows, most candidates), from the `inputs` of some rows. Each of the `passes` has a dropout, or
        none."""

    @contextmanager
    def threads(self) -> Iterator[None]:
        """A context for the network's work, in which torch has the number of threads that suits it."""
        before = torch.get_num_threads()
        torch.set_num_threads(1 if self.recipe.small else before)
        try:
            yield
        finally:
            torch.set_num_threads(before)

    def inputs(self, feed: Feed, rows: Ints) -> tuple[Tensor, ...]:
        """The arrays that a `feed` has for some `rows`, as tensors of the network's own type and device."""
        like = next(self.parameters())
        tensors = map(torch.from_numpy, feed.arrays(rows))
        return tuple(one.to(like) if one.is_floating_point() else one.to(like.device) for one in tensors)
