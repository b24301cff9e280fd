"""What a shopper's words say of each product.

A word that stands for an attribute's values ("navy", "kurta") is evidence on that attribute, as an answer would be. Any
word is also looked for in the title, or else in the photo, by a regression of the labelled products' words on their
photos. The whole text is set against the photos by the encoder.
"""

from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
from scipy import sparse

from sizerun.assistant.index.encoder import Encoder
from sizerun.assistant.index.products import Products
from sizerun.assistant.index.words import words_in
from sizerun.runtime.arrays import Floats

MOST_WORDS = 40

_NEGATIONS = {"not", "no", "without", "except", "non"}
_SIMILARITY, _PICTURED, _PICTURED_TOO = 30.0, 0.7, 0.2  # how much the encoder counts; a word; and one that has a facet
_ABSENT = 0.03  # how likely a word is for a product whose title or value goes against it
_LANDMARKS, _NARROWNESS, _RIDGE, _FLOOR = 2_000, 2.0, 0.5, 0.8
_MOST_TITLES = 20_000
_REMEMBERED = 4_000_000  # queries times products


@dataclass(frozen=True)
class TextEvidence:
    log_likelihood: Floats
    """For each product for sale."""
    evidence: list[tuple[int, Floats]]
    """A value of some facet, and a likelihood for each value of that facet and then for any other."""
    told: list[int]
    denied: list[int]
    """The values that the text names, as wanted and as not."""


class TextSearch:
    def __init__(self, products: Products, encoder: Encoder | None) -> None:
        self.products, self.text, self.sale = products, products.text, slice(products.for_sale)
        self.encoder = encoder if products.photographed[self.sale].any() else None
        self.titled = self.text.lengths > 0
        self.by_word, self.named = self.text.titles.T.tocsr(), self.text.names.T.tocsr()
        self._meanings: dict[int, tuple[int, Floats] | None] = {}
        self.read = lru_cache(_REMEMBERED // products.for_sale + 1)(self._read)

    def _read(self, text: str) -> TextEvidence:
        typed = words_in(text)[:MOST_WORDS]
        against = [before in _NEGATIONS for before in ["", *typed]]
        words = {
            self.text.lexicon.mended(w) or w: no for w, no in zip(typed, against, strict=False) if w not in _NEGATIONS
        }
        log_likelihood, evidence = np.zeros(self.products.for_sale), []
        said = np.zeros((2, len(self.text.name_lengths)))
        for word, negated in words.items():
            if (number := self.text.lexicon.number.get(word)) is None:
                continue
            said[int(negated), _row(self.named, number)] += 1
            if meaning := self._meaning(number):
                evidence.append((meaning[0], 1 + _ABSENT - meaning[1] / meaning[1].max() if negated else meaning[1]))
            found = self._in_product(number, _PICTURED_TOO if meaning else _PICTURED)
            log_likelihood += -np.maximum(found, 0) if negated else found
        if self.encoder and (wanted := [word for word, negated in words.items() if not negated]):
            log_likelihood += self._in_photo(self.encoder, " ".join(wanted))
        told, denied = (np.flatnonzero((one == self.text.name_lengths) & (one > 0)).tolist() for one in said)
        return TextEvidence(log_likelihood, evidence, told, denied)

    def _meaning(self, word: int) -> tuple[int, Floats] | None:
        """The facet that best explains which titles have the word, if a value's name has it or it explains enough."""
        if word in self._meanings:
            return self._meanings[word]
        vocabulary, labels, rows = self.products.vocabulary, *self._labelled_titles
        named, found = np.zeros(len(labels)), None
        named[_row(self.named, word)] = 1
        having = np.isin(rows, _row(self.by_word, word))
        with_word, counts = labels[:, having].sum(axis=1), labels.sum(axis=1)
        explained = vocabulary.sums(with_word**2 / (counts + 2)) / (having.sum() + 2)
        usual = having.mean() if len(having) else 0
        if (
            len(named)
            and (merit := (explained - usual) / (1 - usual + 1e-9) + 0.5 * (vocabulary.sums(named) > 0)).max() >= 0.4
        ):
            own = vocabulary.siblings(best := int(merit.argmax()))
            chance = (with_word[own] + 3 * named[own] / np.maximum(self.text.name_lengths[own], 1)) / (counts[own] + 3)
            chance = np.maximum(chance / chance.max(), 0.5 * named[own])
            found = best, np.append(np.maximum(chance, _ABSENT), _ABSENT)
        return self._meanings.setdefault(word, found)

    @cached_property
    def _labelled_titles(self) -> tuple[Floats, Floats]:
        rows = np.flatnonzero(self.titled)
        rows = rows[:: len(rows) // _MOST_TITLES + 1]
        return np.nan_to_num(self.products.known[:, rows]), rows

    def _in_product(self, word: int, pictured: float) -> Floats:
        """The log of how much likelier the word is for each product than for any."""
        rows, titled = _row(self.by_word, word), self.titled[self.sale]
        found = np.zeros(self.products.for_sale)
        if not len(rows):
            return found
        usual = len(rows) / self.titled.sum()
        if self._pictures:
            landmarks, solver, kernel, bare = self._pictures
            has = np.isin(landmarks, rows) - np.float32(usual)
            guess = np.maximum(usual + kernel @ (solver @ has), 0)
            found[bare] = pictured * np.log((guess / usual + _FLOOR) / (1 + _FLOOR))
        found[titled] = np.log(_ABSENT)
        own = rows[rows < len(found)]
        found[own] = np.log(_ABSENT + self.text.lengths[self.titled].mean() / self.text.lengths[own] / usual)
        return found

    @cached_property
    def _pictures(self) -> tuple[Floats, Floats, Floats, Floats] | None:
        """Kernel ridge regression, from some products with both a photo and a title to those for sale with no title."""
        products = self.products
        landmarks = np.random.default_rng(0).permutation(np.flatnonzero(products.photographed & self.titled))[
            :_LANDMARKS
        ]
        bare = np.flatnonzero((products.photographed & ~self.titled)[self.sale])
        landmarks = landmarks[: 100_000_000 // max(len(bare), 1)]
        if not len(landmarks) or not len(bare):
            return None
        among, kernel = (
            np.exp(_NARROWNESS * (products.looks[rows] @ products.looks[landmarks].T - 1)) for rows in (landmarks, bare)
        )
        return landmarks, np.linalg.inv(among + _RIDGE * np.eye(len(among), dtype=np.float32)), kernel, bare

    def _in_photo(self, encoder: Encoder, text: str) -> Floats:
        """A photo counts for less beside a title. A product without one is taken to fit as the others do on average."""
        photographed = self.products.photographed[self.sale]
        scores = _SIMILARITY * (self.products.vectors[self.sale] @ encoder.texts([text])[0])
        scores -= np.log(np.exp(scores[photographed]).mean())
        return np.asarray(scores * photographed * np.where(self.titled[self.sale], 0.4, 1))


def _row(table: sparse.csr_array, row: int) -> Floats:
    return np.asarray(table.indices[table.indptr[row] : table.indptr[row + 1]])
