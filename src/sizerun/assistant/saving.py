"""An index as a folder: JSON, Parquet and safetensors. Nothing is pickled."""

import json
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from sizerun.assistant.index.encoder import Encoder
from sizerun.assistant.index.photos import PHOTOS
from sizerun.assistant.index.products import Products
from sizerun.assistant.learning import LEARNED, Label
from sizerun.assistant.policy import DialogPolicy
from sizerun.runtime.arrays import Floats
from sizerun.runtime.storage import read_manifest, replacing, saving, undamaged
from sizerun.settings.assistant import DeclaredValues

KIND, VERSION = "assistant", 1


@dataclass(frozen=True)
class LastingParts:
    """The parts of an index that outlive its catalog."""

    encoder: str | None
    declared: DeclaredValues
    learned: list[Label]
    policy: DialogPolicy


class IndexParts(NamedTuple):
    """All that an index holds, as `Assistant` takes it."""

    products: Products
    encoder: Encoder | None
    logits: Floats
    learned: list[Label]
    policy: DialogPolicy


def save(index: IndexParts, table: pl.DataFrame, folder: Path) -> None:
    """Write an `index` into a `folder`. The `table` has each product's `style`, `title`, `for_sale` and `PHOTOS`."""
    products = index.products
    vocabulary = products.vocabulary
    contents = {
        "encoder": index.encoder.name if index.encoder else None,
        "declared": {attribute: list(values) for attribute, values in products.declared.items()},
    }
    columns = {"attribute": vocabulary.attribute, "value": vocabulary.value, "logits": index.logits}
    classifier = pl.DataFrame(columns if vocabulary.value else dict.fromkeys(columns, ()))
    with saving(folder, KIND, VERSION, contents) as scratch:
        table.write_parquet(scratch / "products.parquet", row_group_size=500)
        products.labels.write_parquet(scratch / "labels.parquet")
        classifier.write_parquet(scratch / "classifier.parquet")
        _write_learned(index.learned, index.policy, scratch)


def save_learned(labels: list[Label], policy: DialogPolicy, folder: Path) -> None:
    """Replace the shoppers' `labels` and the `policy` of the index in a `folder`."""
    read_manifest(folder, KIND, VERSION)
    _write_learned(labels, policy, folder)


def read(folder: Path) -> LastingParts:
    """What the index in a `folder` would pass on to the next one."""
    contents = read_manifest(folder, KIND, VERSION)
    with _whole(folder):
        stored = json.loads((folder / "policy.json").read_text(encoding="utf-8"))
        scorers = {
            part: {name: np.array(one, np.float32) for name, one in arrays.items()} for part, arrays in stored.items()
        }
        learned = [Label(*row) for row in _table(folder, "learned").collect().iter_rows()]
        return LastingParts(contents["encoder"], contents["declared"], learned, DialogPolicy(scorers=scorers))


def load(folder: Path) -> IndexParts:
    """Read the index in a `folder`."""
    lasting = read(folder)
    with _whole(folder):
        table = _table(folder, "products").drop("thumbnail").collect()
        products = products_of(table, _table(folder, "labels").collect(), lasting.declared)
        classifier = _table(folder, "classifier").collect()
        logits = np.zeros((len(products.vocabulary.value), products.for_sale), np.float32)
        if classifier.height:
            values = [products.vocabulary.find(*pair) for pair in classifier.select("attribute", "value").rows()]
            logits[np.array(values)] = classifier["logits"].to_numpy()
    encoder = Encoder(lasting.encoder) if lasting.encoder else None
    return IndexParts(products, encoder, logits, lasting.learned, lasting.policy)


def photos_of(folder: Path) -> pl.DataFrame:
    """The `PHOTOS` columns of each product of the index in a `folder`."""
    with _whole(folder):
        return _table(folder, "products").select(*PHOTOS).collect()


def thumbnails_of(folder: Path) -> dict[str, bytes]:
    """By style, the JPEG pictures of the products for sale in the index in a `folder`."""
    with _whole(folder):
        return dict(
            _table(folder, "products").filter("for_sale").select("style", "thumbnail").drop_nulls().collect().rows()
        )


def products_of(table: pl.DataFrame, labels: pl.DataFrame, declared: DeclaredValues) -> Products:
    """The products of a `table` as `save` takes it, with the catalog's `labels` and the `declared` values."""
    found = table["vector"].drop_nulls()
    vectors = np.zeros((table.height, len(found[0]) if len(found) else 0), np.float32)
    if len(found):
        vectors[table["vector"].is_not_null().to_numpy()] = found.list.to_array(vectors.shape[1]).to_numpy()
    styles, titles = table["style"].to_list(), table["title"].to_list()
    return Products(styles, titles, vectors, int(table["for_sale"].sum()), labels, declared)


def _write_learned(labels: list[Label], policy: DialogPolicy, folder: Path) -> None:
    scorers = {part: {name: one.tolist() for name, one in arrays.items()} for part, arrays in policy.scorers.items()}
    with replacing(folder / "policy.json") as scratch:
        scratch.write_text(json.dumps(scorers), encoding="utf-8")
        write_labels(labels, folder)


def write_labels(labels: list[Label], folder: Path) -> None:
    """Replace the shoppers' `labels` of the index in a `folder`."""
    with replacing(folder / "learned.parquet") as scratch:
        pl.DataFrame(labels, LEARNED, orient="row").write_parquet(scratch)


def _table(folder: Path, name: str) -> pl.LazyFrame:
    return pl.scan_parquet(folder / f"{name}.parquet", glob=False)


def _whole(folder: Path) -> AbstractContextManager[None]:
    return undamaged(folder, "index", "Build it again in a new folder")
