"""The real catalog that the assistant is measured on.

The folder holds `products.parquet` (Fashion Product Images, by Param Aggarwal, from Myntra: a title, six attributes and
a photo) and `siglip_image_vectors.parquet` (the photos' vectors by the default encoder).
"""

import atexit

import numpy as np
import polars as pl

from sizerun.assistant.index.encoder import Encoder
from sizerun.assistant.index.products import LABELS, Products
from sizerun.settings.assistant import DEFAULT_ENCODER

ATTRIBUTES = ["gender", "category", "type", "colour", "usage", "season"]
TUNING, TESTING = slice(0, 3_000), slice(3_000, None)
"""The rows that the assistant's constants were chosen on, and those that it is measured on."""


def labelled(folder, rows):
    table = pl.read_parquet(folder / "products.parquet").drop("image")
    table = table.join(pl.read_parquet(folder / "siglip_image_vectors.parquet"), "product", maintain_order="left")[rows]
    vectors = table["vector"].to_numpy().astype(np.float32)
    labels = table.with_row_index("row").unpivot(ATTRIBUTES, index="row", variable_name="attribute").drop_nulls()
    styles, labels = table["product"].cast(pl.String).to_list(), labels.with_columns(tags=False).select(*LABELS)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    return Products(styles, table["title"].to_list(), vectors, table.height, labels, {})


def encoder(cache):
    """Text vectors are kept in a file between runs, if one is named."""
    found = Encoder(DEFAULT_ENCODER)
    if cache and cache.exists():
        table = pl.read_parquet(cache)
        found.remembered = dict(zip(table["text"], table["vector"].to_numpy(), strict=True))
    if cache:
        saved = found.remembered
        atexit.register(
            lambda: pl.DataFrame({"text": list(saved), "vector": np.array(list(saved.values()))}).write_parquet(cache)
        )
    return found
