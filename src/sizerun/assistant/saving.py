"""An index as a folder: JSON, Parquet and safetensors. Nothing is pickled."""

import json
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from sizerun.assistant.index.encoder import Encoder
from sizerun.assistant.learning import LEARNED, Label
from sizerun.assistant.model import Assistant
from sizerun.assistant.index.photos import PHOTOS
from sizerun.assistant.policy import DialogPolicy
from sizerun.settings.assistant import DeclaredValues
from sizerun.assistant.index.products import Products
from sizerun.runtime.storage import read_manifest, replacing, saving, undamaged

KIND, VERSION = "assistant", 1


@dataclass(frozen=True)
class LastingParts:
    """What outlives a catalog."""

    encoder: str | None
    declared: DeclaredValues
    learned: list[Label]
    policy: DialogPolicy


def save(assistant: Assistant, table: pl.DataFrame, folder: Path) -> None:
    """`table` has each product's `style`, `title`, `for_sale` and `PHOTOS`."""
    products, vocabulary = assistant.products, assistant.products.vocabulary
    declared = {attribute: list(values) for attribute, values in products.declared.items()}
    with saving(
        folder, KIND, VERSION, {"encoder": assistant.encoder and assistant.encoder.name, "declared": declared}
    ) as scratch:
        table.write_parquet(scratch / "products.parquet", row_group_size=500)
        products.labels.write_parquet(scratch / "labels.parquet")
        logits = {"attribute": vocabulary.attribute, "value": vocabulary.value, "logits": assistant.learning.logits}
        pl.DataFrame(logits if vocabulary.value else dict.fromkeys(logits, ())).write_parquet(
            scratch / "classifier.parquet"
        )
        _write_learned(assistant, scratch)


def save_learned(assistant: Assistant, folder: Path) -> None:
    read_manifest(folder, KIND, VERSION)
    _write_learned(assistant, folder)


def read(folder: Path) -> LastingParts:
    contents = read_manifest(folder, KIND, VERSION)
    with _whole(folder):
        stored = json.loads((folder / "policy.json").read_text(encoding="utf-8"))
        scorers = {
            part: {name: np.array(one, np.float32) for name, one in arrays.items()} for part, arrays in stored.items()
        }
        learned = [Label(*row) for row in _table(folder, "learned").collect().iter_rows()]
        return LastingParts(contents["encoder"], contents["declared"], learned, DialogPolicy(scorers=scorers))


def load(folder: Path) -> Assistant:
    stored = read(folder)
    with _whole(folder):
        table = _table(folder, "products").drop("thumbnail").collect()
        products, rows = (
            products_of(table, _table(folder, "labels").collect(), stored.declared),
            _table(folder, "classifier").collect(),
        )
        logits = np.zeros((len(products.vocabulary.value), products.for_sale), np.float32)
        if rows.height:
            logits[np.array([products.vocabulary.find(*pair) for pair in rows.select("attribute", "value").rows()])] = (
                rows["logits"].to_numpy()
            )
        return Assistant(
            products, Encoder(stored.encoder) if stored.encoder else None, logits, stored.learned, stored.policy
        )


def photos_of(folder: Path) -> pl.DataFrame:
    with _whole(folder):
        return _table(folder, "products").select(*PHOTOS).collect()


def thumbnails_of(folder: Path) -> dict[str, bytes]:
    """JPEG pictures, by style."""
    with _whole(folder):
        return dict(
            _table(folder, "products").filter("for_sale").select("style", "thumbnail").drop_nulls().collect().rows()
        )


def products_of(table: pl.DataFrame, labels: pl.DataFrame, declared: DeclaredValues) -> Products:
    found = table["vector"].drop_nulls()
    vectors = np.zeros((table.height, len(found[0]) if len(found) else 0), np.float32)
    vectors[table["vector"].is_not_null().to_numpy()] = (
        found.list.to_array(vectors.shape[1]).to_numpy() if len(found) else 0
    )
    styles, titles = table["style"].to_list(), table["title"].to_list()
    return Products(styles, titles, vectors, int(table["for_sale"].sum()), labels, declared)


def _write_learned(assistant: Assistant, folder: Path) -> None:
    scorers = {
        part: {name: one.tolist() for name, one in arrays.items()} for part, arrays in assistant.policy.scorers.items()
    }
    with replacing(folder / "policy.json") as policy:
        policy.write_text(json.dumps(scorers), encoding="utf-8")
        write_labels(assistant.learning.labels, folder)


def write_labels(labels: list[Label], folder: Path) -> None:
    with replacing(folder / "learned.parquet") as scratch:
        pl.DataFrame(labels, LEARNED, orient="row").write_parquet(scratch)


def _table(folder: Path, name: str) -> pl.LazyFrame:
    return pl.scan_parquet(folder / f"{name}.parquet", glob=False)


def _whole(folder: Path) -> AbstractContextManager[None]:
    return undamaged(folder, "index", "Build it again in a new folder")
