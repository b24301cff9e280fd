"""Text as words that can be compared."""

import re
import unicodedata
from collections.abc import Iterable
from difflib import get_close_matches
from functools import lru_cache

import numpy as np
from scipy import sparse

from sizerun.runtime.arrays import offsets

_EMPTY = re.compile(
    "a|an|and|any|at|be|by|for|from|i|im|in|is|it|like|looking|me|my|need|of|on|one|or|please|show|some|something|"
    "that|the|to|want|with|would"
)


def words_in(text: str) -> list[str]:
    """The words of a `text` that say something: in lower case, in the singular, and without accents.

    >>> words_in("Men's T-Shirts, for the café"), words_in("Dresses & watches")
    (['men', 'tshirt', 'cafe'], ['dress', 'watch'])
    """
    text = re.sub(r"[\u0300-\u036f]|['’]s\b|['’]", "", unicodedata.normalize("NFKD", text.casefold()))
    found = re.findall(
        r"[\u3040-\u9fff]|[^\W_\u3040-\u9fff]+", re.sub(r"\b([a-z])[- ](?=shirt|neck|line)", r"\1", text)
    )
    return [_singular(word) for word in found if not _EMPTY.fullmatch(word)]


@lru_cache(maxsize=100_000)
def _singular(word: str) -> str:
    return re.sub(r"(?<=ss|ch|sh)es$|(?<=x)es$|(?<=\w\w[^su])s$", "", word)


class Lexicon:
    """The words of some texts, numbered."""

    def __init__(self, words: Iterable[str]) -> None:
        """Number the distinct ones among some `words`, in their order."""
        self.number = {word: at for at, word in enumerate(dict.fromkeys(words))}
        self._by_initial: dict[str, list[str]] = {}
        for word in self.number:
            self._by_initial.setdefault(word[0], []).append(word)

    def table(self, texts: list[list[str]]) -> sparse.csr_array:
        """(texts, words): 1 where one of the `texts` has the word."""
        rows = [sorted({self.number[word] for word in text}) for text in texts]
        columns = np.fromiter((word for row in rows for word in row), np.int64)
        start = offsets(np.fromiter(map(len, rows), np.int64))
        return sparse.csr_array((np.ones(len(columns), np.float32), columns, start), (len(rows), len(self.number)))

    def mended(self, word: str) -> str | None:
        """The known word that a shopper means by a `word`: itself, or one that is a slip away."""
        if word in self.number:
            return word
        near = [one for one in self._by_initial.get(word[0], ()) if abs(len(one) - len(word)) < 2]
        if len(word) < 4 or not word.isalpha():
            return None
        swaps = {word[:at] + word[at + 1] + word[at] + word[at + 2 :] for at in range(1, len(word) - 1)}
        return next(iter([one for one in near if one in swaps] or get_close_matches(word, near, 1, 0.82)), None)
