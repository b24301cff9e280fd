"""The assistant: index a catalog, save and load, start dialogs, and review what they taught."""

import os
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from sizerun.assistant import saving
from sizerun.assistant.dialog import STATE_VERSION, Dialog
from sizerun.assistant.index.classifier import classify
from sizerun.assistant.index.encoder import Encoder
from sizerun.assistant.index.products import Products
from sizerun.assistant.indexing import build_index
from sizerun.assistant.learning import LEARNED, Label, Learning
from sizerun.assistant.policy import DialogPolicy
from sizerun.assistant.search import TextSearch
from sizerun.data.text import fold
from sizerun.errors import InputError
from sizerun.io import Source
from sizerun.notes import Note
from sizerun.progress import Progress, silent
from sizerun.runtime.arrays import Flags, Floats
from sizerun.settings.assistant import IndexSettings
from sizerun.settings.fields import takes
from sizerun.settings.reading import ReadOptions

_IMPLIED, _FEWEST_TO_IMPLY = 0.97, 3


class Assistant:
    """Finds a shopper's product by asking."""

    def __init__(
        self,
        products: Products,
        encoder: Encoder | None = None,
        logits: Floats | None = None,
        labels: Iterable[Label] = (),
        policy: DialogPolicy | None = None,
    ) -> None:
        """Use `index` or `load`, unless the products are in memory already.

        Args:
            products: Those for sale, and the examples.
            encoder: Reads the shopper's words for a match with the photos.
            logits: The attribute classifier's. Without them, it is trained.
            labels: What shoppers have taught.
            policy: Picks the questions. By default it is greedy.
        """
        self.products = products
        self.encoder = encoder
        self.policy = policy or DialogPolicy()
        self.learning = Learning(products, classify(products, encoder) if logits is None else logits, labels)
        self.search = TextSearch(products, encoder)
        self.notes: list[Note] = []
        self.on_labels: Callable[[list[Label]], None] = lambda _: self.learning.update()
        """Called with each shopper's new labels, once they are in `learning`. By default they count at once."""
        self._implied: dict[int, Flags] = {}

    @classmethod
    @takes(IndexSettings, ReadOptions)
    def index(
        cls,
        catalog: Source,
        folder: str | os.PathLike[str],
        *,
        examples: Source | None = None,
        progress: Progress = silent,
        **keywords: Any,
    ) -> "Assistant":
        """Index a catalog. Its `attributes` may be a mapping too, such as `{"pattern": ["striped", "plain"]}`.

        Args:
            catalog: Titles, photos and labels; or Shopify's product export.
            folder: Where to keep the index. One that is there gives up its vectors and what it has learned.
            examples: Labelled products that are not for sale.
            progress: Is told of each stage.
        """
        settings = IndexSettings.among(keywords)
        parts, notes = build_index(catalog, examples, Path(folder), settings, ReadOptions.among(keywords), progress)
        assistant = cls(*parts)
        assistant.notes = notes
        return assistant

    @classmethod
    def load(cls, folder: str | os.PathLike[str]) -> "Assistant":
        """The assistant of the index in a `folder`."""
        return cls(*saving.load(Path(folder)))

    def start(self, text: str = "", learn: bool = True, *, shopper: str | None = None) -> Dialog:
        """Start a dialog.

        Args:
            text: What the shopper typed.
            learn: Whether it may put one question to learn from, and take the answers as labels.
            shopper: Their name where one is known, so that all their dialogs together weigh as one person's.
        """
        dialog = Dialog(self, shopper or os.urandom(6).hex(), int(learn))
        dialog.say(text)
        return dialog

    def resume(self, state: dict[str, Any]) -> Dialog:
        """The dialog that a `state` from `Dialog.state` stands for."""
        try:
            if state["version"] > STATE_VERSION:
                raise InputError("This dialog is from a later sizerun. Start a new one")
            dialog = Dialog(self, state["shopper"], state["lessons"])
            dialog.replay(state)
        except (LookupError, TypeError, AttributeError) as error:
            raise InputError("This is not the state of a dialog") from error
        return dialog

    def tag(self, least: float = 0.5) -> pl.DataFrame:
        """Each style's likeliest `value` of each `attribute`, with its `probability` and its `source`: `catalog` or
        `predicted`. Tags are listed if their probability is at `least` this."""
        vocabulary = self.products.vocabulary
        chances = self.learning.chances
        single = np.diff(vocabulary.start)[vocabulary.facet, None] == 1
        listed = np.zeros(chances.shape, bool)
        for first, stop in zip(vocabulary.start, vocabulary.start[1:], strict=False):
            listed[first + chances[first:stop].argmax(axis=0), np.arange(chances.shape[1])] = True
        unknown = self.learning.unknown
        row, value = np.nonzero(np.where(unknown, np.where(single, chances >= least, listed), chances > 0).T)
        return pl.DataFrame(
            {
                "style": pl.Series(self.products.styles, dtype=pl.String).gather(row),
                "attribute": pl.Series(vocabulary.attribute, dtype=pl.String).gather(value),
                "value": pl.Series(vocabulary.value, dtype=pl.String).gather(value),
                "probability": np.where(unknown[value, row], chances[value, row], 1).astype(float).round(4),
                "source": pl.Series(["catalog", "predicted"]).gather(unknown[value, row].astype(int)),
            }
        )

    def learned(self, **matching: str) -> pl.DataFrame:
        """The labels that shoppers gave: `style`, `attribute`, `value`, whether it `holds`, `shopper` and `time`.

        The keywords in `matching` choose those of one `shopper`, `attribute`, `value` or `style`.
        """
        return pl.DataFrame([one for one in self.learning.labels if matches(one, matching)], LEARNED, orient="row")

    def teach(self, labels: list[Label]) -> None:
        """Take some `labels` that a shopper gave."""
        if labels:
            self.learning.add(labels)
            self.on_labels(labels)

    def undo(self, **matching: str) -> int:
        """Forget the labels that `learned` lists for the same `matching` keywords. Returns their number."""
        labels = self.learning.labels
        kept = [one for one in labels if not matches(one, matching)]
        self.learning = Learning(self.products, self.learning.logits, kept)
        return len(labels) - len(kept)

    def save_learned(self, folder: str | os.PathLike[str]) -> None:
        """Store the labels and the policy in the index's `folder`."""
        saving.save_learned(self.learning.labels, self.policy, Path(folder))

    def implied(self, value: int) -> Flags:
        """The values of the facets that follow from a `value`, by the labels: a saree is for women."""
        if value not in self._implied:
            known = self.products.known
            having = known[:, np.flatnonzero(known[value] > 0)[:500]]
            counts = (~np.isnan(having)).sum(axis=1)
            sure = (np.nansum(having, axis=1) >= _IMPLIED * counts) & (counts >= _FEWEST_TO_IMPLY)
            self._implied[value] = self.products.vocabulary.sums(sure * 1) > 0
        return self._implied[value]


def matches(label: Label, matching: Mapping[str, str]) -> bool:
    """Whether a `label` has, in any spelling, the text that `matching` gives for each of its fields."""
    return all(fold(getattr(label, name)) == fold(text) for name, text in matching.items())
