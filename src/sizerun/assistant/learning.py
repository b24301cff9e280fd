"""What shoppers teach. A label is weak evidence, and all of them can be reviewed and undone.

The labels of a value move its logits by a Gaussian process over photos and titles, fitted by Laplace's method. That
takes a solve as large as the number of its labels, and leaves the classifier that the catalog trained as it is.
"""

from collections import Counter
from collections.abc import Iterable
from datetime import UTC, datetime
from itertools import islice
from threading import RLock
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy.special import expit, logit

from sizerun.assistant.index.classifier import chances
from sizerun.assistant.index.products import Products, Vocabulary
from sizerun.runtime.arrays import Floats, offsets

LEARNED = {
    **dict.fromkeys(["style", "attribute", "value"], pl.String()),
    "holds": pl.Boolean(),
    "shopper": pl.String(),
    "time": pl.Datetime("us", "UTC"),
}

MOST_LESSONS = 6

_WRONG = 0.08  # the chance that a label is wrong
_OPEN_MIND, _STEPS = 0.7, 9  # the part of the log odds against a label that is held against it
_ONE_SHOPPER = 3.0  # the most that all of one shopper's labels on a value weigh
_ALIKE, _LEVEL, _OWN = 6.0, 3.0, 3.0  # prior variances: by likeness, of all products together, and of each alone
_MOST_USED = 1_000  # the latest labels of a value
_ENOUGH = 60  # labels of a value, after which no more are asked for
_SHOWN, _SETTLED = 8, 0.98  # products in one question; the margin beyond which none is asked about


class Label(NamedTuple):
    """One shopper's word on whether a value `holds` for a style."""

    style: str
    attribute: str
    value: str
    holds: bool
    shopper: str
    time: datetime


class Lesson(NamedTuple):
    """A question to learn from: on one product, or for an example among several."""

    value: int
    products: tuple[int, ...]
    margin: float
    """How far the products are from even odds, from 0 to 1."""


class Learning:
    """The chance of each value for each product, as the classifier gave it and as shoppers' labels have moved it."""

    def __init__(self, products: Products, logits: Floats, labels: Iterable[Label] = ()) -> None:
        """Start from the classifier's `logits` for some `products`, and from any `labels` that were given before."""
        self.products = products
        self.vocabulary = products.vocabulary
        self.logits = logits
        self.row = {style: row for row, style in enumerate(products.styles[: products.for_sale])}
        self.known = products.known[:, : products.for_sale]
        self.unknown = np.isnan(self.known)
        self.chances = np.where(self.unknown, chances(logits, self.vocabulary), self.known)
        """(values, products for sale). Known labels beat predictions."""
        self.variance = (self.chances * (1 - self.chances) * self.unknown).sum(axis=1)
        """For each value, the sum of the variances of its predictions."""
        self.labels: list[Label] = []
        self.asked, self.uses, self.successes = np.zeros((3, len(logits)))
        """For each value: learning questions, dialogs that asked about it, and those of them that ended well."""
        self.shown: dict[int, set[int]] = {}
        """For each value, the products that someone has been asked about."""
        self._nearest: dict[int, list[tuple[float, int]]] = {}
        self._used: dict[int, dict[tuple[int, str], bool]] = {}
        self._moves: dict[int, Floats] = {}
        self._stale: set[int] = set()
        self._lock = RLock()
        self.add(labels)
        for value, used in self._used.items():
            self.asked[value] = len({shopper for _, shopper in used})
        self.update()

    def label(self, row: int, value: int, holds: bool, shopper: str) -> Label:
        """A `shopper`'s word, as of now, on whether a `value` `holds` for the product in a `row`."""
        attribute, name = self.vocabulary.attribute[value], self.vocabulary.value[value]
        return Label(self.products.styles[row], attribute, name, holds, shopper, datetime.now(UTC))

    def add(self, labels: Iterable[Label]) -> None:
        """Take some `labels`, which count from the next `update`.

        Those of a style or a value that is gone are kept, in case it returns.
        """
        with self._lock:
            for label in labels:
                self.labels.append(label)
                row = self.row.get(label.style)
                value = self.vocabulary.find(label.attribute, label.value)
                if row is not None and value is not None and self.unknown[value, row]:
                    self._used.setdefault(value, {})[row, label.shopper] = label.holds
                    self.shown.setdefault(value, set()).add(row)
                    self._stale.add(value)

    def update(self) -> None:
        """Work out the chances again, for the facets that have new labels."""
        with self._lock:
            self._moves |= {value: self._move(value) for value in self._stale}
            for first in {self.vocabulary.siblings(value).start for value in self._stale}:
                own = self.vocabulary.siblings(first)
                logits = self.logits[own].copy()
                for value in self._moves.keys() & range(own.start, own.stop):
                    logits[value - own.start] += self._moves[value]
                found = chances(logits, Vocabulary([], [], offsets(np.array([len(logits)]))))
                self.chances[own] = np.where(self.unknown[own], found, self.known[own])
                self.variance[own] = (found * (1 - found) * self.unknown[own]).sum(axis=1)
                self._nearest = {
                    value: rows for value, rows in self._nearest.items() if not own.start <= value < own.stop
                }
            self._stale.clear()

    def lessons(self) -> list[Lesson]:
        """For the values that most need labels: the product nearest to even odds, and the nearest few."""
        labels = self.products.positives + self.asked
        worth_asking = (labels < _ENOUGH) & (self.variance > 0.2)
        need = np.where(worth_asking, np.sqrt(self.variance) / (3 + labels), 0)
        found = []
        for value in np.argsort(-need, kind="stable")[: MOST_LESSONS // 2].tolist():
            if not need[value]:
                continue
            shown = self.shown.get(value, ())
            unasked = ((margin, row) for margin, row in self._nearest_to_even(value) if row not in shown)
            near = list(islice(unasked, _SHOWN))
            if not near:
                continue
            margins, rows = zip(*near, strict=True)
            found.append(Lesson(value, rows[:1], margins[0]))
            if len(rows) > 1:
                found.append(Lesson(value, rows, sum(margins) / len(rows)))
        return found

    def _nearest_to_even(self, value: int) -> list[tuple[float, int]]:
        """The margin and the row of the products that are nearest to even odds."""
        if (found := self._nearest.get(value)) is None:
            margin = np.where(self.unknown[value], np.abs(2 * self.chances[value] - 1), np.inf)
            count = min(len(self.shown.get(value, ())) + 2 * _ENOUGH, len(margin) - 1)
            rows = np.argpartition(margin, count)[: count + 1]
            rows = rows[margin[rows] < _SETTLED]
            found = self._nearest[value] = sorted(zip(margin[rows].tolist(), rows.tolist(), strict=True))
        return found

    def note(self, value: int, rows: Iterable[int]) -> None:
        """Record that a question on a `value` was put about the products in some `rows`, so that the next differs."""
        self.asked[value] += 1
        self.shown.setdefault(value, set()).update(rows)

    def _move(self, value: int) -> Floats:
        """How far a value's labels move its logit, for each product for sale."""
        products = self.products
        own = self.vocabulary.siblings(value)
        used = list(self._used[value].items())[-_MOST_USED:]
        rows = np.array([row for (row, _), _ in used])
        given = Counter(shopper for (_, shopper), _ in used)
        evidence = np.array([holds for _, holds in used]) * 2 * logit(1 - _WRONG) - logit(1 - _WRONG)
        weight = np.array([min(1, _ONE_SHOPPER / given[shopper]) for (_, shopper), _ in used])
        facet = Vocabulary([], [], offsets(np.array([own.stop - own.start])))
        base = logit(chances(self.logits[own], facet)[value - own.start].clip(1e-5, 1 - 1e-5))
        looks, words = products.looks[rows], products.text.features[rows]
        sale = slice(products.for_sale)
        # A value that the catalog has many labels for moves less, except on the very product that was asked about.
        free = 1 / (1 + products.positives[value] / 10)
        likeness = looks @ looks.T + (words @ words.T).toarray()
        kernel = free * (_ALIKE * likeness + _LEVEL) + _OWN * (rows[:, None] == rows)
        pull, truth = np.zeros((2, len(rows)))
        for step in range(_STEPS):
            fitted = base[rows] + kernel @ pull
            if step % 3 == 0:  # a label is believed as far as the prior and the other labels make it plausible
                truth = expit(_OPEN_MIND * (fitted - kernel.diagonal() * pull) + evidence)
            chance = expit(fitted)
            error = np.where(evidence > 0, np.maximum(truth - chance, 0), np.minimum(truth - chance, 0))
            bend = weight * np.maximum(chance * (1 - chance), 0.25 * np.abs(error))  # no leaps from the tails
            pull += np.linalg.solve(np.eye(len(rows)) + bend[:, None] * kernel, weight * error - pull)
        pull = pull.astype(np.float32)
        alike = products.looks[sale] @ (pull @ looks) + (products.text.features @ (words.T @ pull))[sale]
        move = free * (_ALIKE * alike + _LEVEL * pull.sum())
        return np.asarray(move + _OWN * np.bincount(rows, pull, len(move)), np.float32)
