import numpy as np
import polars as pl
import pytest

from sizerun.assistant import Assistant
from sizerun.assistant.index.products import LABELS, Products
from sizerun.assistant.index.words import words_in
from sizerun.sample.pictures import dress_up

GROUPS = ["Dresses", "Jeans", "Trainers", "Skirts"]


@pytest.fixture(scope="session")
def catalog():
    styles = pl.DataFrame({"style": [f"s{n}" for n in range(300)], "group": GROUPS * 75})
    return dress_up(styles, np.random.default_rng(0)).with_columns(
        part=pl.when(group="Trainers").then(pl.lit("Feet")).otherwise(pl.lit("Body"))
    )


@pytest.fixture
def assistant(catalog, tmp_path):
    return Assistant.index(catalog, tmp_path / "index")


class Eye:
    """An encoder for a made-up world, in which each word has a direction. It half understands names."""

    name = "eye"

    def direction(self, word):
        return np.random.default_rng(list(word.encode())).normal(size=64) / 8

    def photo(self, text):
        return sum((self.direction(word) for word in words_in(text)), np.zeros(64))

    def texts(self, texts):
        names = [text.split(":")[-1] for text in texts]
        return np.array([0.06 * (self.photo(name) + 4 * self.direction(f"not {name}")) for name in names], np.float32)


@pytest.fixture(scope="session")
def pictured(catalog):
    """Labelled products with vectors, and their encoder."""
    looks = catalog.select(pl.concat_str("colour", "pattern", "group", "occasion", separator=" ")).to_series()
    vectors = np.array([Eye().photo(look) for look in looks]) + np.random.default_rng(0).normal(0, 0.2, (300, 64))
    labels = catalog.with_row_index("row").unpivot(
        ["group", "colour", "pattern", "occasion"], index="row", variable_name="attribute"
    )
    vectors = (vectors / np.linalg.norm(vectors, axis=1, keepdims=True)).astype(np.float32)
    labels = labels.with_columns(tags=False).select(*LABELS)
    return Products(catalog["style"].to_list(), catalog["title"].to_list(), vectors, 300, labels, {}), Eye()
