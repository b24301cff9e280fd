"""Candidate attention: each size on offer attends over the customer's past events, of whatever outcome.

It sees sizes only as distances and shares, so what it learns in one category serves in all. Its logits are
corrections to those of the latent body, which is why a small shop's data are enough.
"""

from typing import Any

import numpy as np
from torch import Tensor, nn

from sizerun.advisor.features.examples import Examples
from sizerun.advisor.features.layout import (
    BODY_CHANCE,
    CANDIDATE_FEATURES,
    EVENT_FEATURES,
    QUERY_FEATURES,
    STYLE_SHARE,
    UNIT,
)
from sizerun.advisor.history.memory import Knowledge
from sizerun.advisor.networks.network import ABSENT, Dropout, Feed, Network, Recipe
from sizerun.runtime.arrays import Floats, Ints
from sizerun.runtime.kernels import kernel

_HEADS, _VALUES, _WIDTH, _SECOND_WIDTH = 4, 8, 48, 16
_DROPOUT, _FORGETTING = 0.1, 0.3  # of hidden units; of size ids and tags, so that a new one does no harm
_KNOTS = (-4, -2, -1, 0, 1, 2, 4)
_SPLINE = np.array(
    [np.interp(np.arange(256).astype(np.int8) / UNIT, _KNOTS, peak) for peak in np.eye(len(_KNOTS))], np.float32
).T.copy()
"""For each byte of a distance, its weights on the knots."""
_PAIR_FEATURES = 2 * len(_KNOTS) + 4 + EVENT_FEATURES
_RETURNS = 3  # the outcomes of a line that came back


class CandidateAttention(Network):
    """The default network."""

    recipe = Recipe(epochs=12, rate=8e-3, decay=0.6, returns=True, newcomers=0.3, recency=1.2, small=True)

    def __init__(self, knowledge: Knowledge, width: int | None) -> None:
        """Layers of some `width`, and an embedding for each size and tag of the `knowledge`."""
        super().__init__(knowledge, width)
        width = width or _WIDTH
        self.values = nn.Linear(_PAIR_FEATURES, _HEADS * _VALUES, bias=False)
        self.scores = nn.Linear(_PAIR_FEATURES, _HEADS, bias=False)
        self.query = nn.Linear(QUERY_FEATURES + 2 * len(knowledge.measures.names) + _RETURNS, width)
        self.candidate = nn.Linear(CANDIDATE_FEATURES, width, bias=False)
        self.attended = nn.Linear(_HEADS * _VALUES, width, bias=False)
        self.size_ids = nn.Embedding(len(knowledge.scales.labels) + 1, width)
        self.tags = nn.Embedding(len(knowledge.tags.index), width)
        self.hidden = nn.Linear(width, _SECOND_WIDTH)
        self.out = nn.Linear(_SECOND_WIDTH, 1, bias=False)
        for weights in (self.size_ids.weight, self.tags.weight, self.query.weight[:, -_RETURNS:]):
            nn.init.zeros_(weights)

    @classmethod
    def feed(cls, examples: Examples) -> Feed:
        """The features of some `examples`, as flat arrays of candidates and of pairs with no padding."""

        def arrays(rows: Ints) -> tuple[Any, ...]:
            returns = examples.outcome[rows, None] == np.arange(1, _RETURNS + 1)
            query = np.hstack([examples.features.query[rows] / np.float32(UNIT), returns])
            return query, examples.cases.tags[rows], *_gather(rows, tuple(examples.features), _SPLINE)

        return Feed(arrays)

    def logits(self, inputs: tuple[Tensor, ...], passes: list[Dropout | None]) -> Tensor:
        """The logits of some `inputs` in each of the `passes`, which share the attention and differ only after it."""
        query, tags, candidate, size_id, row, column, pair, owner = inputs
        if self.training and (dropout := passes[0]):
            tags = tags * (dropout.mask(tuple(tags.shape), _FORGETTING, query) > 0)
            size_id = size_id * (dropout.mask((len(query),), _FORGETTING, query) > 0).index_select(0, row)

        # Attention, with 1 added to its denominator: one event counts for less than many, and none for nothing.
        # The pairs run along the last axis, where broadcasting is twice as fast.
        weight = (self.scores.weight @ pair.T).clamp(max=20).exp()
        weighted = (self.values.weight @ pair.T).relu_().view(_HEADS, _VALUES, -1) * weight[:, None]
        sums = pair.new_zeros(_HEADS, _VALUES, len(row)).scatter_add_(2, owner.expand_as(weighted), weighted)
        total = pair.new_ones(_HEADS, len(row)).scatter_add_(1, owner.expand_as(weight), weight)
        attended = (sums * ((1 + total.log()) / total)[:, None]).flatten(0, 1)

        hidden = (self.query(query) + self.tags(tags).sum(1)).index_select(0, row)
        hidden.addmm_(candidate, self.candidate.weight.T).addmm_(attended.T, self.attended.weight.T)
        hidden.add_(self.size_ids.weight.index_select(0, size_id)).relu_()
        prior = 1.2 * candidate[:, BODY_CHANCE] + 0.8 * candidate[:, STYLE_SHARE]
        logits = pair.new_full((len(passes), len(query), int(column.max()) + 1), ABSENT)
        for at, dropout in enumerate(passes):
            units = hidden
            if dropout:  # one mask for all of a query's candidates, or the noise would be in their differences
                mask = dropout.mask((len(query), hidden.shape[1]), _DROPOUT, hidden)
                units = hidden * (mask if dropout.shared else mask.index_select(0, row))
            logits[at, row, column] = prior + self.hidden(units).relu_() @ self.out.weight[0]
        return logits


@kernel
def _gather(rows: Ints, features: tuple[Any, ...], spline: Floats) -> tuple[Floats, Ints, Ints, Ints, Floats, Ints]:
    """For each candidate its features, size id, row and column; and for each pair its features and its candidate."""
    _, candidates, events, pairs, size_ids, candidate_start, event_start, pair_start, _ = features
    count = (candidate_start[rows + 1] - candidate_start[rows]).sum()
    pair_count = (pair_start[rows + 1] - pair_start[rows]).sum()
    candidate = np.empty((count, CANDIDATE_FEATURES), np.float32)
    pair = np.empty((pair_count, _PAIR_FEATURES), np.float32)
    size_id, row, column = np.empty((3, count), np.int64)
    owner = np.empty(pair_count, np.int64)
    knots = len(_KNOTS)
    scale = np.float32(1 / UNIT)
    c = p = 0  # the next candidate and the next pair to write
    for at, case in enumerate(rows):
        source = pair_start[case]
        for one in range(candidate_start[case], candidate_start[case + 1]):
            size_id[c] = size_ids[one]
            row[c] = at
            column[c] = one - candidate_start[case]
            for k in range(CANDIDATE_FEATURES):
                candidate[c, k] = candidates[one, k] * scale
            for event in range(event_start[case], event_start[case + 1]):
                both = pairs[source]
                for k in range(knots):
                    pair[p, k] = spline[both.corrected & 255, k]
                    pair[p, knots + k] = spline[both.labelled & 255, k] * (both.same > 0)
                pair[p, 2 * knots] = both.affinity * scale
                pair[p, 2 * knots + 1] = both.same == 1
                pair[p, 2 * knots + 2] = both.same == 3
                pair[p, 2 * knots + 3] = 1  # the bias
                for k in range(EVENT_FEATURES):
                    pair[p, 2 * knots + 4 + k] = events[event, k] * scale
                owner[p] = c
                source += 1
                p += 1
            c += 1
    return candidate, size_id, row, column, pair, owner
