"""Shops to practise in, made from labelled products by hiding some of what is known of them."""

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from sizerun.assistant.index.encoder import Encoder
from sizerun.assistant.index.products import Products
from sizerun.assistant.model import Assistant
from sizerun.assistant.simulation.shoppers import Shoppers, Truth, half_of
from sizerun.errors import InputError
from sizerun.messages import Setting
from sizerun.runtime.arrays import Floats, Ints
from sizerun.settings.assistant import Manners

FEWEST_LABELLED, MOST_FOR_SALE, MOST_EXAMPLES = 30, 1_000, 2_000

Value = tuple[str, str]


@dataclass(frozen=True)
class World:
    """A shop to practise in, with its shoppers."""

    assistant: Assistant
    """As it is before any dialog."""
    shoppers: Shoppers
    novel: list[Value]
    """The values that it knows by name alone."""

    def fresh(self) -> Assistant:
        """An assistant with its classifiers reset."""
        first = self.assistant
        again = Assistant(first.products, first.encoder, first.learning.logits)
        again.search = first.search
        return again

    def with_manners(self, manners: Manners) -> "World":
        """The same world, whose shoppers have other `manners`."""
        return replace(self, shoppers=replace(self.shoppers, manners=manners))

    def average_precision(self, assistant: Assistant) -> float:
        """How well an `assistant` ranks the products for sale: the mean over the novel values that any of them has."""
        products = assistant.products
        truths = [self.shoppers.truth[style] for style in products.styles[: products.for_sale]]
        found = []
        for attribute, name in self.novel:
            has = np.array([name in truth.get(attribute, ()) for truth in truths])
            if has.any():
                chances = assistant.learning.chances[products.vocabulary.find(attribute, name)]
                found.append(_average_precision(has, chances))
        return float(np.mean(found)) if found else np.nan


def shoppers_for(products: Products, rows: Ints, manners: Manners, random: np.random.Generator) -> Shoppers:
    """Shoppers with some `manners`, who want the `products` in some `rows`. Each types a `random` half of a title."""
    truth: Truth = {products.styles[row]: {} for row in (*range(products.for_sale), *rows)}
    vocabulary = products.vocabulary
    for row, attribute, value, _ in products.labels.iter_rows():
        if (at := vocabulary.find(attribute, value)) is not None and products.styles[row] in truth:
            truth[products.styles[row]].setdefault(vocabulary.attribute[at], set()).add(vocabulary.value[at])
    return Shoppers(truth, {products.styles[row]: half_of(products.titles[row] or "", random) for row in rows}, manners)


def make_world(
    products: Products,
    encoder: Encoder | None,
    sale: Ints,
    examples: Ints,
    manners: Manners,
    *,
    novel: Collection[Value] = (),
    unheard: Collection[Value] = (),
    titles: bool = False,
    labels: bool = False,
    seed: int = 0,
) -> World:
    """A shop that knows less of some labelled products than its shoppers do.

    Args:
        products: The labelled products.
        encoder: That of their photos.
        sale: The rows that are for sale.
        examples: The rows that are examples, and keep their labels and titles.
        manners: How the shoppers behave.
        novel: Values that nothing is labelled with, and that are known by name alone.
        unheard: Values that nothing is labelled with, and that are not even named.
        titles: Whether products for sale keep their titles. Those without a photo always do.
        labels: Whether products for sale keep their labels.
        seed: Sets the shoppers' queries.
    """
    rows = np.concatenate([sale, examples])
    places = pl.DataFrame({"row": rows.astype(np.uint32)}).with_row_index("place")
    hidden = pl.DataFrame([*novel, *unheard], {"attribute": pl.String, "value": pl.String}, orient="row")
    labelled = places if labels else places[len(sale) :]
    kept = products.labels.join(hidden, ["attribute", "value"], "anti").join(labelled, "row")
    declared: dict[str, list[str]] = {}
    for attribute, value in novel:
        declared.setdefault(attribute, []).append(value)
    shown = [at >= len(sale) or titles or not (encoder and products.photographed[row]) for at, row in enumerate(rows)]
    known = Products(
        [products.styles[row] for row in rows],
        [products.titles[row] if show else None for row, show in zip(rows, shown, strict=True)],
        products.vectors[rows],
        len(sale),
        kept.with_columns(row="place").drop("place").sort("row", "attribute", "value"),
        declared,
    )
    return World(
        Assistant(known, encoder), shoppers_for(products, sale, manners, np.random.default_rng(seed)), list(novel)
    )


def split_worlds(products: Products, encoder: Encoder | None, manners: Manners, seed: int) -> tuple[World, World]:
    """A world to train a policy in, and one to test it in. Each has its own products, and its own novel values.

    `products`, `encoder` and `manners` are as in `make_world`, and the `seed` sets the split.
    """
    random = np.random.default_rng(seed)
    vocabulary = products.vocabulary
    rows = random.permutation(labelled_rows(products))
    count = min(len(rows) // 3, MOST_FOR_SALE)
    common = random.permutation(np.flatnonzero(products.positives >= max(3, len(rows) / 200)))
    early, late = ([(vocabulary.attribute[at], vocabulary.value[at]) for at in common[part::5]] for part in (0, 1))
    examples = rows[2 * count :][:MOST_EXAMPLES]
    return (
        make_world(products, encoder, rows[:count], examples, manners, novel=early, unheard=late, seed=seed),
        make_world(products, encoder, rows[count : 2 * count], examples, manners, novel=late, unheard=early, seed=seed),
    )


def labelled_rows(products: Products) -> Ints:
    """The rows of the `products` that have any label, one for each style. It refuses too few to simulate with."""
    rows = np.flatnonzero(~np.isnan(products.known).all(axis=0))
    rows = rows[np.unique([products.styles[row] for row in rows], return_index=True)[1]] if len(rows) else rows
    if len(rows) < FEWEST_LABELLED:
        raise InputError(
            f"Simulated shoppers answer from labels, and only {len(rows)} products have any. "
            f"Index at least {FEWEST_LABELLED} that do, in the catalog or as ",
            Setting("examples"),
        )
    return rows


def _average_precision(has: Floats, scores: Floats) -> float:
    hits = has[np.argsort(-scores, kind="stable")]
    return float((np.cumsum(hits) / np.arange(1, len(hits) + 1))[hits].mean())
