"""The network of Hajjar, Lasserre, Zhao and Shirvany, "Attention Gets You the Right Size and Fit in Fashion" (2020).

A transformer translates a customer's kept purchases, and the attributes of the style in question, into a size.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import scaled_dot_product_attention

from sizerun.advisor.features.examples import Examples
from sizerun.advisor.history.lines import KEPT
from sizerun.advisor.history.memory import Knowledge
from sizerun.advisor.networks.network import ABSENT, Dropout, Feed, Network, Recipe
from sizerun.runtime.arrays import Ints, Records, offsets
from sizerun.runtime.kernels import kernel

_MOST_PURCHASES, _SEARCHED = 40, 400
_HEADS, _WIDTH, _LAYERS, _DROPOUT = 4, 256, 2, 0.3


class PublishedAttention(Network):
    """An encoder over the purchases, and a decoder whose one token is the style."""

    recipe = Recipe(epochs=25, rate=5e-3, decay=0.3, smoothing=0.4, newcomers=0.1)

    def __init__(self, knowledge: Knowledge, width: int | None) -> None:
        """Layers of some `width`, and an embedding for each size and tag of the `knowledge`."""
        super().__init__(knowledge, width)
        width = width or _WIDTH
        self.sizes = nn.Embedding(len(knowledge.scales.labels) + 1, width)
        self.tags = nn.Embedding(len(knowledge.tags.index), width)
        self.encoder = nn.ModuleList(_Layer(width) for _ in range(_LAYERS))
        self.decoder = nn.ModuleList(_Layer(width) for _ in range(_LAYERS))
        self.encoded, self.decoded = nn.LayerNorm(width), nn.LayerNorm(width)
        for table in (self.sizes, self.tags):
            nn.init.normal_(table.weight, std=width**-0.5)

    @classmethod
    def feed(cls, examples: Examples) -> Feed:
        """The kept purchases in each of some `examples`, padded to the longest history in a batch."""
        cases = examples.cases
        lines, offers = cases.history.lines, cases.history.offers
        # A purchase is an offer of the history, or of the case if the shopper said it. The last is no purchase.
        size_ids = np.concatenate([offers["size_id"], cases.offers["size_id"], [0]])
        tags = np.concatenate([cases.history.tags, cases.offer_tags, examples.memory.tags[:1]])

        def arrays(rows: Ints) -> tuple[Any, ...]:
            offer, age = _purchases(
                rows, cases.day, cases.first, cases.stop, lines, cases.worn_start, cases.worn + len(offers)
            )
            present = offer >= 0
            present[:, 0] = True
            longest = present.sum(axis=1).max()
            counts = examples.candidate_counts(rows)
            columns = np.arange(counts.max())
            candidates = examples.features.size_id[cases.start[rows, None] + np.minimum(columns, counts[:, None] - 1)]
            offer, age, present = offer[:, :longest], age[:, :longest], present[:, :longest]
            return size_ids[offer], tags[offer], age, present, cases.tags[rows], candidates, columns < counts[:, None]

        kept = offsets(lines["outcome"] == KEPT)
        return Feed(arrays, np.minimum(kept[cases.stop] - kept[cases.first], _MOST_PURCHASES))

    def logits(self, inputs: tuple[Tensor, ...], passes: list[Dropout | None]) -> Tensor:
        """The logits of some `inputs` in each of the `passes`: the decoded style times each candidate's embedding."""
        sizes, tags, age, present, query_tags, candidates, filled = inputs
        width = self.sizes.embedding_dim
        angles = age[..., None] * 1e4 ** -torch.linspace(0, 1, width // 2, dtype=age.dtype, device=age.device)
        timing = torch.cat([angles.sin(), angles.cos()], 2)
        purchases = (self.sizes(sizes) + self.tags(tags).sum(2)) * width**0.5 + timing
        style = self.tags(query_tags).sum(1, keepdim=True) * width**0.5
        outputs = self.sizes(candidates)
        logits = []
        for dropout in passes:
            history, query = _dropped(purchases, dropout), _dropped(style, dropout)
            for layer in self.encoder:
                history = layer(history, None, present, dropout)
            history = self.encoded(history)
            for layer in self.decoder:
                query = layer(query, history, present, dropout)
            logits.append((self.decoded(query) * outputs).sum(2).masked_fill(~filled, ABSENT))
        return torch.stack(logits)


class _Layer(nn.Module):
    """Attention and a feed-forward step. In torch's own layers, all threads share the dropout's generator."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.query, self.key, self.value, self.out = (nn.Linear(width, width) for _ in range(4))
        self.feed = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, 2 * width), nn.ReLU(), nn.Linear(2 * width, width)
        )

    def forward(self, tokens: Tensor, context: Tensor | None, present: Tensor, dropout: Dropout | None) -> Tensor:
        normed = self.norm(tokens)
        context = normed if context is None else context
        query, key, value = (
            one.unflatten(2, (_HEADS, -1)).transpose(1, 2)
            for one in (self.query(normed), self.key(context), self.value(context))
        )
        attended = scaled_dot_product_attention(query, key, value, present[:, None, None])
        tokens = tokens + _dropped(self.out(attended.transpose(1, 2).flatten(2)), dropout)
        return tokens + _dropped(self.feed(tokens), dropout)


def _dropped(values: Tensor, dropout: Dropout | None) -> Tensor:
    return values * dropout.mask(tuple(values.shape), _DROPOUT, values) if dropout else values


@kernel
def _purchases(
    rows: Ints, day: Ints, first: Ints, stop: Ints, lines: Records, worn_start: Ints, worn: Ints
) -> tuple[Ints, Ints]:
    """The offer and the age of each row's latest kept purchases, padded with -1."""
    offer = np.full((len(rows), _MOST_PURCHASES), -1)
    age = np.zeros((len(rows), _MOST_PURCHASES), np.float32)
    for at, row in enumerate(rows):
        count = min(worn_start[row + 1] - worn_start[row], _MOST_PURCHASES)
        for said in range(count):
            offer[at, said] = worn[worn_start[row] + said]
        for line in lines[max(first[row], stop[row] - _SEARCHED) : stop[row]][::-1]:
            if count < _MOST_PURCHASES and line.outcome == KEPT and line.known <= day[row]:
                offer[at, count] = line.offer
                age[at, count] = day[row] - line.day
                count += 1
    return offer, age
