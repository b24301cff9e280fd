"""What a shopper's words say of each product.

A word that stands for an attribute's values ("navy", "kurta") is evidence on that attribute, as an answer would be. Any
word is also looked for in the title, or else in the photo, by a regression of the labelled products' words on their
photos. The whole text is set against the photos by the encoder.
"""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import pairwise

import numpy as np
from scipy import sparse

from sizerun.assistant.index.encoder import Encoder
from sizerun.assistant.index.products import Products
from sizerun.assistant.index.words import words_in
from sizerun.runtime.arrays import Floats

MOST_WORDS = 40

_NEGATIONS = {"not", "no", "without", "except", "non"}
_SIMILARITY = 30.0  # the log likelihood for a unit of the encoder's cosine
_PICTURED, _PICTURED_TOO = 0.7, 0.2  # how much a word counts in a photo; and one that is evidence on a facet too
_ABSENT = 0.03  # how likely a word is for a product whose title or value goes against it
_LANDMARKS, _NARROWNESS, _RIDGE, _FLOOR = 2_000, 2.0, 0.5, 0.8  # of the regression of words on photos
_MOST_TITLES = 20_000
_REMEMBERED = 4_000_000  # queries times products


@dataclass(frozen=True)
class TextEvidence:
    """What one text says."""

    log_likelihood: Floats
    """For each product for sale."""
    evidence: list[tuple[int, Floats]]
    """A value of some facet, and a likelihood for each value of that facet and then for any other."""
    told: list[int]
    denied: list[int]
    """The values that the text names, as wanted and as not."""


class TextSearch:
    """Its `read` gives the `TextEvidence` of a text, and remembers that of recent ones."""

    def __init__(self, products: Products, encoder: Encoder | None) -> None:
        """Search some `products` by their titles and labels, and with an `encoder` by their photos too."""
        self.products = products
        self.text = products.text
        self.sale = slice(products.for_sale)
        self.encoder = encoder if products.photographed[self.sale].any() else None
        self.titled = self.text.lengths > 0
        self.by_word = self.text.titles.T.tocsr()
        """(words, products): which titles have each word."""
        self.named = self.text.names.T.tocsr()
        """(words, values): which values' names have it."""
        self._meanings: dict[int, tuple[int, Floats] | None] = {}
        self.read = lru_cache(_REMEMBERED // products.for_sale + 1)(self._read)

    def _read(self, text: str) -> TextEvidence:
        typed = words_in(text)[:MOST_WORDS]
        words = {  # whether each is negated
            self.text.lexicon.mended(word) or word: before in _NEGATIONS
            for before, word in pairwise(["", *typed])
            if word not in _NEGATIONS
        }
        log_likelihood = np.zeros(self.products.for_sale)
        evidence = []
        said = np.zeros((2, len(self.text.name_lengths)))  # the words of each value's name: plain, and negated
        for word, negated in words.items():
            if (number := self.text.lexicon.number.get(word)) is None:
                continue
            said[int(negated), _row(self.named, number)] += 1
            if meaning := self._meaning(number):
                value, likelihood = meaning
                evidence.append((value, 1 + _ABSENT - likelihood / likelihood.max() if negated else likelihood))
            found = self._in_product(number, _PICTURED_TOO if meaning else _PICTURED)
            log_likelihood += -np.maximum(found, 0) if negated else found
        wanted = [word for word, negated in words.items() if not negated]
        if self.encoder and wanted:
            log_likelihood += self._in_photo(self.encoder, " ".join(wanted))
        told, denied = (np.flatnonzero((one == self.text.name_lengths) & (one > 0)).tolist() for one in said)
        return TextEvidence(log_likelihood, evidence, told, denied)

    def _meaning(self, word: int) -> tuple[int, Floats] | None:
        if word not in self._meanings:
            self._meanings[word] = self._find_meaning(word)
        return self._meanings[word]

    def _find_meaning(self, word: int) -> tuple[int, Floats] | None:
        """The facet that best explains which titles have the word, if a value's name has it or it explains enough.

        It comes as in `TextEvidence.evidence`.
        """
        vocabulary = self.products.vocabulary
        if not vocabulary.value:
            return None
        labels, rows = self._labelled_titles
        named = np.zeros(len(labels))
        named[_row(self.named, word)] = 1
        having = np.isin(rows, _row(self.by_word, word))
        with_word = labels[:, having].sum(axis=1)
        counts = labels.sum(axis=1)
        explained = vocabulary.sums(with_word**2 / (counts + 2)) / (having.sum() + 2)
        usual = having.mean() if len(having) else 0
        merit = (explained - usual) / (1 - usual + 1e-9) + 0.5 * (vocabulary.sums(named) > 0)
        if merit.max() < 0.4:
            return None
        best = int(merit.argmax())
        own = vocabulary.siblings(best)
        chance = (with_word[own] + 3 * named[own] / np.maximum(self.text.name_lengths[own], 1)) / (counts[own] + 3)
        chance = np.maximum(chance / chance.max(), 0.5 * named[own])
        return best, np.append(np.maximum(chance, _ABSENT), _ABSENT)

    @cached_property
    def _labelled_titles(self) -> tuple[Floats, Floats]:
        """The labels of an even sample of the products that have a title, and the rows of those."""
        rows = np.flatnonzero(self.titled)
        rows = rows[:: len(rows) // _MOST_TITLES + 1]
        return np.nan_to_num(self.products.known[:, rows]), rows

    def _in_product(self, word: int, pictured: float) -> Floats:
        """The log of how much likelier the word is for each product than for any."""
        rows = _row(self.by_word, word)
        titled = self.titled[self.sale]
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
        both = np.flatnonzero(products.photographed & self.titled)
        landmarks = np.random.default_rng(0).permutation(both)[:_LANDMARKS]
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
