"""The assistant: index a catalog, save and load, start dialogs, and review what they taught."""

import os
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, Unpack

import numpy as np
import polars as pl

from sizerun.assistant.index.classifier import classify
from sizerun.assistant.dialog import STATE_VERSION, Dialog
from sizerun.settings.assistant import DEFAULT_ENCODER
from sizerun.assistant.index.encoder import Encoder
from sizerun.assistant.learning import LEARNED, Label, Learning
from sizerun.assistant.policy import DialogPolicy
from sizerun.settings.assistant import DeclaredValues
from sizerun.assistant.index.products import Products
from sizerun.assistant.search import TextSearch
from sizerun.data.text import fold
from sizerun.errors import InputError
from sizerun.io import Source
from sizerun.notes import Note
from sizerun.progress import Progress, silent
from sizerun.runtime.arrays import Flags, Floats
from sizerun.settings.reading import ReadArguments, ReadOptions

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
        self.products, self.encoder, self.policy = products, encoder, policy or DialogPolicy()
        self.learning = Learning(products, classify(products, encoder) if logits is None else logits, labels)
        self.search = TextSearch(products, encoder)
        self.notes: list[Note] = []
        self.on_labels: Callable[[list[Label]], None] = lambda _: self.learning.update()
        """Called with each shopper's new labels, once they are in `learning`. By default they count at once."""
        self._implied: dict[int, Flags] = {}

    @classmethod
    def index(
        cls,
        catalog: Source,
        folder: str | os.PathLike[str],
        *,
        examples: Source | None = None,
        attributes: DeclaredValues | None = None,
        encoder: str | None = DEFAULT_ENCODER,
        fetch: bool = False,
        links: bool = True,
        progress: Progress = silent,
        **reading: Unpack[ReadArguments],
    ) -> "Assistant":
        """Index a catalog into a folder. An index that is there gives up its vectors and what it has learned.

        Args:
            examples: Labelled products that are not for sale.
            attributes: Values that nothing is labelled with, such as `{"pattern": ["striped", "plain"]}`. Those of an
                earlier index are kept unless this is given.
            encoder: A hub name or a folder. With None, photos are only for display.
            fetch: Download the photos that are given as URLs.
            links: False ignores the paths and URLs of photos, as for a stranger's catalog.
        """
        from sizerun.assistant.indexing import build_index

        return build_index(
            catalog, examples, Path(folder), attributes, encoder, fetch, links, ReadOptions(**reading), progress
        )

    @classmethod
    def load(cls, folder: str | os.PathLike[str]) -> "Assistant":
        from sizerun.assistant.saving import load

        return load(Path(folder))

    def start(self, text: str = "", learn: bool = True, *, shopper: str | None = None) -> Dialog:
        """Name the `shopper` where one is known, so that all their dialogs together weigh as one person's."""
        dialog = Dialog(self, shopper or os.urandom(6).hex(), int(learn))
        dialog.say(text)
        return dialog

    def resume(self, state: dict[str, Any]) -> Dialog:
        """A dialog from its `state()`."""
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
        vocabulary, chances = self.products.vocabulary, self.learning.chances
        single, listed = np.diff(vocabulary.start)[vocabulary.facet, None] == 1, np.zeros(chances.shape, bool)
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
        Keywords choose those of one `shopper`, `attribute`, `value` or `style`."""
        return pl.DataFrame([one for one in self.learning.labels if matches(one, matching)], LEARNED, orient="row")

    def teach(self, labels: list[Label]) -> None:
        if labels:
            self.learning.add(labels)
            self.on_labels(labels)

    def undo(self, **matching: str) -> int:
        """Forget the labels that `learned` lists for the same keywords. Returns their number."""
        labels = self.learning.labels
        kept = [one for one in labels if not matches(one, matching)]
        self.learning = Learning(self.products, self.learning.logits, kept)
        return len(labels) - len(kept)

    def save_learned(self, folder: str | os.PathLike[str]) -> None:
        """Store the labels and the policy in the index's folder."""
        from sizerun.assistant.saving import save_learned

        save_learned(self, Path(folder))

    def implied(self, value: int) -> Flags:
        """The values of the facets that follow from a value, by the labels: a saree is for women."""
        if value not in self._implied:
            known = self.products.known
            having = known[:, np.flatnonzero(known[value] > 0)[:500]]
            counts = (~np.isnan(having)).sum(axis=1)
            sure = (np.nansum(having, axis=1) >= _IMPLIED * counts) & (counts >= _FEWEST_TO_IMPLY)
            self._implied[value] = self.products.vocabulary.sums(sure * 1) > 0
        return self._implied[value]


def matches(label: Label, matching: dict[str, str]) -> bool:
    return all(fold(getattr(label, name)) == fold(text) for name, text in matching.items())
