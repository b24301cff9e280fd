"""The assistant's speed: a turn beside plain numpy, and indexing photos beside a plain transformers loop."""

import argparse
import io
import tempfile
import time
from pathlib import Path

import catalogs
import numpy as np
import polars as pl
import torch
import transformers
from baselines import show
from PIL import Image
from scipy.special import entr
from sklearn.linear_model import LogisticRegression

from sizerun.assistant import Assistant
from sizerun.assistant.dialog import Dialog
from sizerun.assistant.index.products import LABELS, Products
from sizerun.assistant.policy import DialogPolicy, Greedy
from sizerun.assistant.saving import photos_of
from sizerun.settings.assistant import DEFAULT_ENCODER

WRONG, TURNS, FACETS, VALUES = 0.05, 12, 25, 10


def generated(count, random):
    """Each product's true values, and an assistant whose classifier is right about nine times in ten."""
    truth = np.array([random.choice(VALUES, count, p=random.dirichlet(np.ones(VALUES))) for _ in range(FACETS)])
    logits = random.gumbel(size=(FACETS, VALUES, count)) + 4.5 * (truth[:, None] == np.arange(VALUES)[:, None])
    declared = {str(facet): [f"v{value}" for value in range(VALUES)] for facet in range(FACETS)}
    products = Products(
        list(map(str, range(count))),
        [None] * count,
        np.zeros((count, 0), np.float32),
        count,
        pl.DataFrame(schema=LABELS),
        declared,
    )
    return truth, Assistant(
        products, None, logits.reshape(-1, count).astype(np.float32), policy=DialogPolicy(Greedy(0, 2, TURNS))
    )


def ours(assistant, true, random, choices):
    dialog = Dialog(assistant, "", 0, choices=choices)
    while question := dialog.next_question():
        own, options = f"v{true[int(question.attribute)]}", question.options or [question.value]
        answer = own if own in options else False
        if random.random() < WRONG:
            answer = [one for one in (*options, False) if one != answer][random.integers(len(options))]
        dialog.answer(answer if question.options else bool(answer))
    return int(dialog.best(1)[0])


def with_numpy(yes, entropy, true, random):
    """The gain of every yes-or-no question over every product. `entropy` may hold the answers' entropies ready."""
    belief, asked = np.full(yes.shape[1], 1 / yes.shape[1], np.float32), np.zeros(len(yes), bool)
    for _ in range(TURNS):
        share, each = yes @ belief, -(yes * np.log(yes) + (1 - yes) * np.log(1 - yes)) if entropy is None else entropy
        value = np.where(asked, -1, entr(share) + entr(1 - share) - each @ belief).argmax()
        answer = (true[value // VALUES] == value % VALUES) != (random.random() < WRONG)
        belief *= yes[value] if answer else 1 - yes[value]
        belief /= belief.sum()
        asked[slice(value - value % VALUES, value - value % VALUES + VALUES) if answer else value] = True
    return belief.argmax()


def turns(_):
    """250 values, 12 questions and no query. Success is a right first guess."""
    rows = []
    for count, dialogs in ((2_000, 1_000), (10_000, 100), (100_000, 100)):
        truth, assistant = generated(count, np.random.default_rng(0))
        yes = WRONG + (1 - 2 * WRONG) * assistant.learning.chances
        entropy = entr(yes) + entr(1 - yes)
        methods = {
            "numpy": lambda *given: with_numpy(yes, None, *given),  # noqa: B023
            "numpy, entropies ready": lambda *given: with_numpy(yes, entropy, *given),  # noqa: B023
            "assistant, yes or no": lambda *given: ours(assistant, *given, False),  # noqa: B023
            "assistant": lambda *given: ours(assistant, *given, True),  # noqa: B023
        }
        for name, find in methods.items():
            find(truth[:, 0], np.random.default_rng(0))
            wanted, start = range(2 if name == "numpy" else dialogs), time.perf_counter()
            success = np.mean([find(truth[:, one], np.random.default_rng(one)) == one for one in wanted])
            took = 1e3 * (time.perf_counter() - start) / len(wanted) / TURNS
            rows.append(
                {"products": count, "method": name, "ms a turn": took, "success": success if len(wanted) > 2 else None}
            )
    show(turns.__doc__, pl.DataFrame(rows), 2)


def photos(folder):
    """Photos a second, and how often a classifier trained on float32 vectors names their attributes."""
    table = pl.read_parquet(folder / "products.parquet").drop_nulls().tail(192)
    taught = catalogs.labelled(folder, catalogs.TUNING)
    classifiers = {
        name: LogisticRegression(C=100, max_iter=100).fit(taught.vectors[part["row"]], part["value"])
        for (name,), part in taught.labels.group_by("attribute")
    }
    model, processor = (
        kind.from_pretrained(DEFAULT_ENCODER) for kind in (transformers.AutoModel, transformers.AutoProcessor)
    )

    def loop(model):
        with torch.inference_mode():
            batches = (
                [Image.open(io.BytesIO(one)).convert("RGB") for one in part["image"]] for part in table.iter_slices(16)
            )
            found = [
                model.get_image_features(**processor(images=one, return_tensors="pt")).pooler_output for one in batches
            ]
        return torch.nn.functional.normalize(torch.cat(found)).numpy()

    def index():
        with tempfile.TemporaryDirectory() as scratch:
            Assistant.index(table.select("product", "image"), Path(scratch) / "index")
            return np.array(photos_of(Path(scratch) / "index")["vector"].to_list())

    small, rows = torch.ao.quantization.quantize_dynamic(model, {torch.nn.Linear}), []
    for name, embed in {
        "plain loop": lambda: loop(model),
        "the same in int8": lambda: loop(small),
        "assistant index": index,
    }.items():
        start, vectors = time.perf_counter(), embed()
        rate = table.height / (time.perf_counter() - start)
        right = np.mean([one.predict(vectors) == table[attribute].to_numpy() for attribute, one in classifiers.items()])
        rows.append({"method": name, "photos a second": rate, "accuracy": 100 * right})
    show(photos.__doc__, pl.DataFrame(rows), 1)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--parts", nargs="+", default=["turns", "photos"])
    arguments = parser.parse_args()
    for part in arguments.parts:
        {"turns": turns, "photos": photos}[part](arguments.folder)
