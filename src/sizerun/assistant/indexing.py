"""From a catalog's files to a saved index."""

import shutil
from pathlib import Path

import numpy as np
import polars as pl

from sizerun.assistant import saving
from sizerun.assistant.index.encoder import Encoder
from sizerun.assistant.model import Assistant
from sizerun.assistant.index.photos import PHOTOS, embed_photos
from sizerun.assistant.index.products import LABELS
from sizerun.settings.assistant import DeclaredValues
from sizerun.errors import InputError
from sizerun.io import Source
from sizerun.io.products.listings import read_listings
from sizerun.messages import counted, listed
from sizerun.notes import Note
from sizerun.progress import Progress
from sizerun.runtime.storage import MANIFEST, check_model_folder
from sizerun.settings.reading import ReadOptions


def build_index(
    catalog: Source,
    examples: Source | None,
    folder: Path,
    declared: DeclaredValues | None,
    encoder_name: str | None,
    fetch: bool,
    links: bool,
    options: ReadOptions,
    progress: Progress,
) -> Assistant:
    check_model_folder(folder, saving.KIND)
    progress("Reading the catalog")
    read = [read_listings(source, options) for source in (catalog, examples) if source is not None]
    styles = pl.concat(one.styles.with_columns(for_sale=pl.lit(not at)) for at, one in enumerate(read))
    styles = styles if links else styles.with_columns(link=pl.lit(None, pl.String))
    rows = styles.select("style", "for_sale").with_row_index("row")
    labels = pl.concat(
        one.labels.join(rows.filter(for_sale=not at), "style").select(*LABELS) for at, one in enumerate(read)
    )

    earlier = saving.read(folder) if (folder / MANIFEST).exists() else None
    if encoder_name and Path(encoder_name).is_dir():
        encoder_name = str(Path(encoder_name).resolve())
    encoder, checkpoints = (
        Encoder(encoder_name) if encoder_name else None,
        folder.resolve().with_name(f".{folder.resolve().name}.photos"),
    )
    done = saving.photos_of(folder).drop_nulls("key") if earlier else pl.DataFrame(schema=PHOTOS)
    photos, photo_notes = embed_photos(styles, encoder, done, checkpoints, fetch, progress)
    encoder = encoder if photos["vector"].count() else None
    if not (encoder or styles["title"].count() or labels.height):
        raise InputError(
            " ".join(
                ["The catalog has no titles, labels or usable photos to find a product by.", *map(str, photo_notes)]
            )
        )

    progress("Training the attribute classifier")
    table = styles.select("style", "title", "for_sale").hstack(photos)
    declared = (earlier.declared if earlier else {}) if declared is None else declared
    products = saving.products_of(table, labels.sort("row", "attribute", "value"), declared)
    assistant = Assistant(
        products, encoder, None, earlier.learned if earlier else (), earlier.policy if earlier else None
    )
    assistant.notes = [*(note for one in read for note in one.notes), *photo_notes, *_account(assistant)]
    progress("Saving")
    saving.save(assistant, table, folder)
    shutil.rmtree(checkpoints, ignore_errors=True)
    return assistant


def _account(assistant: Assistant) -> list[Note]:
    products, vocabulary = assistant.products, assistant.products.vocabulary
    examples = len(products.styles) - products.for_sale
    text = f"Indexed {counted(products.for_sale, 'product')}" + f" and {counted(examples, 'example')}" * bool(examples)
    if not vocabulary.value:
        return [
            Note(
                f"{text}. There are no attributes, so it can search but not ask. See --examples and --attribute.", True
            )
        ]
    known = 1 - assistant.learning.unknown[np.unique(vocabulary.attribute, return_index=True)[1]].mean()
    notes = [Note(f"{text}, with {counted(len(vocabulary.value), 'attribute value')}. Labels cover {known:.0%}.")]
    if new := [vocabulary.names[at] or vocabulary.value[at] for at in np.flatnonzero(products.positives == 0)]:
        notes.append(Note(f"Known by name alone, until shoppers teach them: {listed(new, 12)}."))
    return notes
