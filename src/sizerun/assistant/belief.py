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
_SAMPLED = 400
_CONFIRMS = 4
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
    def __init__(self, chances: Floats, vocabulary: Vocabulary) -> None:
        self.chances, self.vocabulary = chances, vocabulary
        self.product = np.full(chances.shape[1], 1 / chances.shape[1])
        self.likelihood = np.ones(len(chances))
        """Of each value, beside that of a value that the facet does not list."""
        self.open = np.ones(len(chances), bool)

    def weigh(self, factor: Floats) -> None:
        self.product *= factor
        self.product /= self.product.sum() or 1

    def observe(self, value: int, likelihood: Floats) -> None:
        """Evidence on the facet of a value: a likelihood for each of its values, and then for any other."""
        own = self.vocabulary.siblings(value)
        before = self._support(own)
        self.likelihood[own] *= likelihood[:-1] / likelihood[-1]
        self.weigh(self._support(own) / before)

    def answer(self, options: list[int], chosen: int | None) -> None:
        """`chosen` is one of the options, or None for none of them."""
        own, slip = self.vocabulary.siblings(options[0]), _WRONG / len(options)
        likelihood = np.full(own.stop - own.start + 1, 1 - _WRONG if chosen is None else slip)
        likelihood[np.array(options if chosen is None else [chosen]) - own.start] = (
            slip if chosen is None else 1 - _WRONG
        )
        self.observe(options[0], likelihood)

    def candidates(self, choices: bool) -> Candidates:
        """Reckoned on the likely products and an even sample of the rest, so the work hardly grows with the range."""
        rows, weights = _sample(self.product, _SAMPLED)
        found = _weigh(self.chances, rows, weights, self.likelihood, self.vocabulary.start, self.open, choices)
        order = np.argsort(-found[1], kind="stable")[:MOST_CANDIDATES]
        return Candidates(*(part[order] for part in found))

    def _support(self, own: slice) -> Floats:
        (moved,) = np.nonzero(self.likelihood[own] != 1)
        change = (self.likelihood[own][moved] - 1).astype(np.float32)
        return np.asarray(np.maximum(1 + change @ self.chances[own.start + moved], 1e-6))


@kernel
def largest(values: Floats, count: int, least: float) -> Ints:
    """Where the `count` largest values above `least` are, the largest first. Of equal ones, the earlier wins."""
    places, found = np.empty(count + 1, np.int64), 0
    for place in range(len(values) * (count > 0)):
        if values[place] > least:
            at = found
            while at and values[places[at - 1]] < values[place]:
                places[at], at = places[at - 1], at - 1
            places[at], found = place, min(found + 1, count)
            least = values[places[count - 1]] if found == count else least
    return places[:found]


@kernel
def _sample(belief: Floats, count: int) -> tuple[Ints, Floats]:
    rows, weights, found, owed = np.empty(count + 1, np.int64), np.empty(count + 1), 0, 0.5 / count
    for row in range(len(belief)):
        heavy = belief[row] * count >= 1
        owed += 0 if heavy else belief[row]
        if (heavy or owed * count >= 1) and found <= count:
            rows[found], weights[found] = row, belief[row] if heavy else 1 / count
            owed -= 0 if heavy else 1 / count
            found += 1
    return rows[:found], weights[:found] / weights[:found].sum()


@kernel
def _weigh(
    chances: Floats, rows: Ints, weights: Floats, likelihood: Floats, start: Ints, unasked: Flags, choices: bool
) -> tuple[Ints, Floats, Floats, Floats]:
    """A multiple choice for each facet, and a yes or no for the values that the products differ on most."""
    given, mass, spread = (
        np.empty((len(chances), len(rows)), np.float32),
        np.zeros(len(chances)),
        np.zeros(len(chances)),
    )
    options, count = np.full((len(start) + MOST_CANDIDATES, MOST_OPTIONS), -1), 0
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
            mean = square = 0.0
            for at in range(len(rows) * unasked[value]):
                given[value, at] = chance = min(given[value, at] * likelihood[value] * support[at], 1)
                mean, square = mean + weights[at] * chance, square + weights[at] * chance * chance
            mass[value], spread[value] = mean, square - mean * mean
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
        slip, rest = _WRONG / len(offered), np.ones(len(rows))
        for answer in range(len(offered) + 1):
            total = best = 0.0
            for at in range(len(rows)):
                true = given[offered[answer], at] if answer < len(offered) else max(rest[at], 0)
                rest[at] -= true
                chance = slip + (1 - _WRONG - slip) * true
                gain[question] += weights[at] * chance * log(chance)
                total, best = total + weights[at] * chance, max(best, weights[at] * chance)
            entropy[question] -= total * log(total)
            lift[question] += best
    return options[:count], gain + entropy, lift - weights.max(), entropy
