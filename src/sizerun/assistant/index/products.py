"""What is known of the products, and the values that their attributes can take."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from sizerun.assistant.index.words import Lexicon, words_in
from sizerun.data.text import fold
from sizerun.errors import InputError
from sizerun.messages import column
from sizerun.runtime.arrays import Flags, Floats, Ints, offsets, owners
from sizerun.settings.assistant import DeclaredValues

MOST_VALUES_EACH, MOST_VALUES = 300, 2_000

LABELS = {"row": pl.UInt32(), "attribute": pl.String(), "value": pl.String(), "tags": pl.Boolean()}
"""The columns of the catalog's labels. `tags` says that a product may have any number of the attribute's values."""


@dataclass(frozen=True)
class Vocabulary:
    """Values, by facet. A facet is an attribute whose values exclude one another, or a single tag."""

    attribute: list[str]
    value: list[str]
    start: Ints
    """The values of facet i are `start[i]:start[i + 1]`."""

    @cached_property
    def facet(self) -> Ints:
        """The facet of each value."""
        return owners(self.start)

    @cached_property
    def number(self) -> dict[tuple[str, str], int]:
        """The number of each value, by its folded attribute and name."""
        return {(fold(a), fold(v)): at for at, (a, v) in enumerate(zip(self.attribute, self.value, strict=True))}

    @cached_property
    def names(self) -> list[str]:
        """What each value is called: the yes of "waterproof" is "waterproof", and its no is nothing."""
        said = {"yes": "{}", "true": "{}", "no": "", "false": ""}
        pairs = zip(self.attribute, self.value, strict=True)
        return [said[fold(v)].replace("{}", a) if fold(v) in said else v for a, v in pairs]

    def siblings(self, value: int) -> slice:
        """The values of the facet that a `value` is in, itself among them."""
        return slice(*self.start[self.facet[value] : self.facet[value] + 2].tolist())

    def find(self, attribute: str, value: str) -> int | None:
        """The number of an `attribute`'s `value`, in any spelling, or None."""
        return self.number.get((fold(attribute), fold(value)))

    def sums(self, table: Floats) -> Floats:
        """For each value, the sum of a `table` over its facet. The values are the first axis."""
        return np.add.reduceat(table, self.start[:-1])[self.facet] if len(table) else table


@dataclass(frozen=True)
class Products:
    """The products for sale, which come first, and then the examples."""

    styles: list[str]
    titles: list[str | None]
    vectors: Floats
    """Zero where there is no photo."""
    for_sale: int
    labels: pl.DataFrame
    """A row for each label, with the columns of `LABELS`."""
    declared: DeclaredValues

    @cached_property
    def vocabulary(self) -> Vocabulary:
        """The commonest values of each attribute, and those that were declared."""
        counts = self.labels.group_by("attribute", "value", "tags").len()
        counts = counts.sort("attribute", "len", "value", descending=[False, True, False])
        rows = counts.filter(pl.int_range(pl.len()).over("attribute") < MOST_VALUES_EACH).drop("len").rows()
        rows += [(a, v, not values) for a, values in self.declared.items() for v in values or ["yes"]]
        facets: dict[tuple[str, str], dict[str, str]] = {}  # by the attribute and, for a tag, its folded value
        spelling: dict[str, str] = {}
        of_tags: set[str] = set()
        for attribute, value, is_tag in rows:
            attribute = spelling.setdefault(fold(attribute), attribute)
            if is_tag:
                of_tags.add(attribute)
            tag = fold(value) if attribute in of_tags else ""
            facets.setdefault((attribute, tag), {}).setdefault(fold(value), value)
        declared = set(map(fold, self.declared))
        kept = {
            (attribute, tag): values
            for (attribute, tag), values in facets.items()
            if tag or len(values) > 1 or fold(attribute) in declared
        }
        pairs = [(attribute, value) for (attribute, _), values in kept.items() for value in values.values()]
        if len(pairs) > MOST_VALUES:
            problem = f"The attributes have {len(pairs):,} values, and the limit is {MOST_VALUES:,}. Choose some with "
            raise InputError(problem, column("attribute", ""), " and ", column("attribute"))
        lengths = np.array([len(values) for values in kept.values()], int)
        return Vocabulary([a for a, _ in pairs], [v for _, v in pairs], offsets(lengths))

    @cached_property
    def known(self) -> Floats:
        """(values, products): 1 or 0, or NaN where it is unknown. A style in two colours is half of each."""
        vocabulary = self.vocabulary
        known = np.full((len(vocabulary.value), len(self.styles)), np.nan, np.float32)
        attributes: dict[str, list[int]] = {}
        for at, attribute in enumerate(vocabulary.attribute):
            attributes.setdefault(fold(attribute), []).append(at)
        parts = self.labels.partition_by("attribute", as_dict=True)
        for (attribute,), part in parts.items():
            known[np.ix_(np.array(attributes.get(fold(attribute), []), int), part["row"].unique().to_numpy())] = 0
        for attribute, value, rows in self.labels.group_by("attribute", "value").agg("row").iter_rows():
            if (found := vocabulary.find(attribute, value)) is not None:
                known[found, rows] = 1
        return known / np.maximum(vocabulary.sums(known), 1)

    @cached_property
    def positives(self) -> Floats:
        """How many products are labelled with each value."""
        return np.asarray(np.nansum(self.known, axis=1))

    @cached_property
    def photographed(self) -> Flags:
        """Which products have a photo's vector."""
        return np.asarray(self.vectors.any(axis=1))

    @cached_property
    def looks(self) -> Floats:
        """The vectors without what all photos share, of length 1 again."""
        mean = self.vectors.sum(axis=0, dtype=np.float32) / max(self.photographed.sum(), 1)
        centred = (self.vectors - mean.astype(np.float32)) * self.photographed[:, None]
        return np.asarray(centred / (np.linalg.norm(centred, axis=1, keepdims=True) + np.float32(1e-9)))

    @cached_property
    def text(self) -> "TitleWords":
        """The words of the titles, and of the values' names."""
        return TitleWords(
            [words_in(title or "") for title in self.titles], [words_in(one) for one in self.vocabulary.names]
        )


class TitleWords:
    """Which words each title and each value's name has."""

    def __init__(self, titles: list[list[str]], names: list[list[str]]) -> None:
        """`titles` has the words of each product's title, and `names` those of each value's name."""
        self.lexicon = Lexicon(word for text in (*names, *titles) for word in text)
        self.titles, self.names = self.lexicon.table(titles), self.lexicon.table(names)
        self.lengths = np.diff(self.titles.indptr)
        to_unit_length = np.maximum(self.lengths, 1)[:, None] ** np.float32(-0.5)
        self.features = self.titles.multiply(to_unit_length).tocsr().astype(np.float32)
        self.name_lengths = np.diff(self.names.indptr)

    def mentions(self) -> Floats:
        """(values, products): whether the title has all of the value's name."""
        shared = (self.names @ self.titles.T).tocoo()
        mentions = np.zeros((len(self.name_lengths), len(self.lengths)), np.float32)
        whole = shared.data == self.name_lengths[shared.row]
        mentions[shared.row[whole], shared.col[whole]] = np.sqrt(shared.data[whole])
        return mentions
