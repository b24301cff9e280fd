"""The belief over products, and what each question would tell.

A product's value on a facet is uncertain, and answers may be wrong. So each facet keeps the likelihood of all its
answers for each value, and a product's is  sum over v of chance[v, product] * likelihood[v].  Two answers on one facet
are then not counted as if they were independent.
"""

from math import log
from typing import NamedTuple

import numpy as np

from sizerun.assistant.index.products import Vocabulary
from sizerun.runtime.arrays import Flags, Floats, Ints
from sizerun.runtime.kernels import kernel

MOST_OPTIONS = 8
MOST_CANDIDATES = 10

_WRONG = 0.07  # the share of answers that are taken to be wrong
_SAMPLED = 400  # products that a question's gain is reckoned on
_CONFIRMS = 4  # yes-or-no questions that are weighed beside the multiple choices
_NEGLIGIBLE = 0.002  # the chance below which a value is not offered


class Candidates(NamedTuple):
    """Questions, the most telling first. One with a single option is a yes or no."""

    options: Ints
    """(questions, MOST_OPTIONS) values, padded with -1."""
    gain: Floats
    """The mutual information between the answer and the product, in nats."""
    lift: Floats
    """The expected rise in the chance of the likeliest product."""
    entropy: Floats
    """That of the answer."""


class Belief:
    """How likely each product is to be the one that the shopper means."""

    def __init__(self, chances: Floats, vocabulary: Vocabulary) -> None:
        """Start with all products equally likely. `chances` is (values of the `vocabulary`, products)."""
        self.chances = chances
        self.vocabulary = vocabulary
        self.product = np.full(chances.shape[1], 1 / chances.shape[1])
        self.likelihood = np.ones(len(chances))
        """Of each value, beside that of a value that the facet does not list."""
        self.open = np.ones(len(chances), bool)
        """Whether each value may still be asked about."""

    def weigh(self, factor: Floats) -> None:
        """Multiply each product's chance by its `factor`."""
        self.product *= factor
        self.product /= self.product.sum() or 1

    def observe(self, value: int, likelihood: Floats) -> None:
        """Take evidence on the facet of a `value`: a `likelihood` for each of its values, and then one for any
        other."""
        own = self.vocabulary.siblings(value)
        before = self._support(own)
        self.likelihood[own] *= likelihood[:-1] / likelihood[-1]
        self.weigh(self._support(own) / before)

    def answer(self, options: list[int], chosen: int | None) -> None:
        """Take the answer to a question on some `options`: the one that was `chosen`, or None for none of them."""
        own = self.vocabulary.siblings(options[0])
        slip = _WRONG / len(options)
        likelihood = np.empty(own.stop - own.start + 1)
        if chosen is None:
            likelihood[:] = 1 - _WRONG
            likelihood[np.array(options) - own.start] = slip
        else:
            likelihood[:] = slip
            likelihood[chosen - own.start] = 1 - _WRONG
        self.observe(options[0], likelihood)

    def candidates(self, choices: bool) -> Candidates:
        """The most telling questions: with `choices`, multiple choices too, and otherwise only yes or no.

        They are reckoned on a sample of the products, so the work hardly grows with the catalog.
        """
        rows, weights = _sample(self.product, _SAMPLED)
        found = _weigh(self.chances, rows, weights, self.likelihood, self.vocabulary.start, self.open, choices)
        order = np.argsort(-found[1], kind="stable")[:MOST_CANDIDATES]
        return Candidates(*(part[order] for part in found))

    def _support(self, own: slice) -> Floats:
        """For each product, the likelihood of all the evidence so far on one facet."""
        (moved,) = np.nonzero(self.likelihood[own] != 1)
        change = (self.likelihood[own][moved] - 1).astype(np.float32)
        return np.asarray(np.maximum(1 + change @ self.chances[own.start + moved], 1e-6))


@kernel
def largest(values: Floats, count: int, least: float) -> Ints:
    """Where the `count` largest `values` above `least` are, the largest first. Of equal ones, the earlier wins."""
    places = np.empty(count + 1, np.int64)
    found = 0
    if not count:
        return places[:0]
    for place in range(len(values)):
        if values[place] > least:
            at = found
            while at and values[places[at - 1]] < values[place]:
                places[at] = places[at - 1]
                at -= 1
            places[at] = place
            found = min(found + 1, count)
            if found == count:
                least = values[places[count - 1]]
    return places[:found]


@kernel
def _sample(belief: Floats, count: int) -> tuple[Ints, Floats]:
    """About `count` rows and their weights: every likely product, and a systematic sample of the rest."""
    rows = np.empty(count + 1, np.int64)
    weights = np.empty(count + 1)
    found = 0
    owed = 0.5 / count  # the belief in unlikely products that no sampled one stands for yet
    for row in range(len(belief)):
        heavy = belief[row] * count >= 1
        owed += 0 if heavy else belief[row]
        if (heavy or owed * count >= 1) and found <= count:
            rows[found] = row
            weights[found] = belief[row] if heavy else 1 / count
            owed -= 0 if heavy else 1 / count
            found += 1
    return rows[:found], weights[:found] / weights[:found].sum()


@kernel
def _weigh(
    chances: Floats, rows: Ints, weights: Floats, likelihood: Floats, start: Ints, unasked: Flags, choices: bool
) -> tuple[Ints, Floats, Floats, Floats]:
    """A multiple choice for each facet, and a yes or no for the values that the products differ on most."""
    given = np.empty((len(chances), len(rows)), np.float32)  # each value's chance, given the product and the answers
    mass = np.zeros(len(chances))  # its mean over the products
    spread = np.zeros(len(chances))  # and its variance
    options = np.full((len(start) + MOST_CANDIDATES, MOST_OPTIONS), -1)
    count = 0
    for facet in range(len(start) - 1):
        first, stop = start[facet], start[facet + 1]
        if not unasked[first:stop].any():
            continue
        support = np.ones(len(rows))
        for value in range(first, stop):
            for at in range(len(rows)):
                given[value, at] = chances[value, rows[at]]
                support[at] += given[value, at] * (likelihood[value] - 1)
        support = 1 / np.maximum(support, 1e-6)
        for value in range(first, stop):
            if not unasked[value]:
                continue
            mean = square = 0.0
            for at in range(len(rows)):
                given[value, at] = chance = min(given[value, at] * likelihood[value] * support[at], 1)
                mean += weights[at] * chance
                square += weights[at] * chance * chance
            mass[value] = mean
            spread[value] = square - mean * mean
        likely = largest(mass[first:stop], MOST_OPTIONS, _NEGLIGIBLE)
        if choices and len(likely) > 1:
            for at, value in enumerate(likely):
                options[count, at] = first + value
            count += 1
    for value in largest(spread, _CONFIRMS if choices else MOST_CANDIDATES, 1e-6):
        options[count, 0] = value
        count += 1
    gain, lift, entropy = np.zeros((3, count))
    for question in range(count):
        offered = options[question][options[question] >= 0]
        slip = _WRONG / len(offered)
        rest = np.ones(len(rows))  # the chance of "none of these"
        for answer in range(len(offered) + 1):
            total = best = 0.0
            for at in range(len(rows)):
                true = given[offered[answer], at] if answer < len(offered) else max(rest[at], 0)
                rest[at] -= true
                chance = slip + (1 - _WRONG - slip) * true
                gain[question] += weights[at] * chance * log(chance)
                total += weights[at] * chance
                best = max(best, weights[at] * chance)
            entropy[question] -= total * log(total)
            lift[question] += best
    return options[:count], gain + entropy, lift - weights.max(), entropy
