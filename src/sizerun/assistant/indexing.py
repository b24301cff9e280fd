"""From a catalog's files to a saved index."""

import shutil
from pathlib import Path

import numpy as np
import polars as pl

from sizerun.assistant import saving
from sizerun.assistant.index.classifier import classify
from sizerun.assistant.index.encoder import Encoder
from sizerun.assistant.index.photos import PHOTOS, embed_photos
from sizerun.assistant.index.products import LABELS, Products
from sizerun.assistant.policy import DialogPolicy
from sizerun.errors import InputError
from sizerun.io import Source
from sizerun.io.products.listings import Listings, read_listings
from sizerun.messages import Piece, Setting, counted, listed
from sizerun.notes import Note
from sizerun.progress import Progress
from sizerun.runtime.storage import MANIFEST, check_model_folder
from sizerun.settings.assistant import IndexSettings
from sizerun.settings.reading import ReadOptions


def build_index(
    catalog: Source,
    examples: Source | None,
    folder: Path,
    settings: IndexSettings,
    options: ReadOptions,
    progress: Progress,
) -> tuple[saving.IndexParts, list[Note]]:
    """Index a catalog and save it. Returns the index, and notes on it.

    Args:
        catalog: The products for sale.
        examples: Labelled products that are not for sale.
        folder: Where to save. An index that is there gives up its vectors and what it has learned.
        settings: What to do with photos, and which values to declare.
        options: How to read the tables.
        progress: Is told of each stage.
    """
    check_model_folder(folder, saving.KIND)
    progress("Reading the catalog")
    read = [read_listings(source, options) for source in (catalog, examples) if source is not None]
    styles, labels = _joined(read)
    if not settings.links:
        styles = styles.with_columns(link=pl.lit(None, pl.String))

    exists = (folder / MANIFEST).exists()
    earlier = saving.read(folder) if exists else saving.LastingParts(None, {}, [], DialogPolicy())
    done = saving.photos_of(folder).drop_nulls("key") if exists else pl.DataFrame(schema=PHOTOS)
    encoder = _encoder(settings.encoder)
    checkpoints = folder.resolve().with_name(f".{folder.resolve().name}.photos")
    photos, photo_notes = embed_photos(styles, encoder, done, checkpoints, settings.fetch, progress)
    if not photos["vector"].count():
        encoder = None
    if not (encoder or styles["title"].count() or labels.height):
        pieces: list[Piece] = ["The catalog has no titles, labels or usable photos to find a product by."]
        for note in photo_notes:
            pieces += [" ", *note.pieces]
        raise InputError(*pieces)

    progress("Training the attribute classifier")
    table = styles.select("style", "title", "for_sale").hstack(photos)
    declared = earlier.declared if settings.attributes is None else settings.attributes
    products = saving.products_of(table, labels, declared)
    index = saving.IndexParts(products, encoder, classify(products, encoder), earlier.learned, earlier.policy)
    progress("Saving")
    saving.save(index, table, folder)
    shutil.rmtree(checkpoints, ignore_errors=True)
    return index, [*(note for one in read for note in one.notes), *photo_notes, *_account(products)]


def _joined(read: list[Listings]) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The styles of the catalog and then of the examples; and their labels, which name a style by its row."""
    styles = pl.concat(one.styles.with_columns(for_sale=pl.lit(at == 0)) for at, one in enumerate(read))
    rows = styles.select("style", "for_sale").with_row_index("row")
    labels = pl.concat(
        one.labels.join(rows.filter(for_sale=at == 0), "style").select(*LABELS) for at, one in enumerate(read)
    )
    return styles, labels.sort("row", "attribute", "value")


def _encoder(name: str | None) -> Encoder | None:
    """A folder is stored by its whole path, so that the index finds it from anywhere."""
    if not name:
        return None
    return Encoder(str(Path(name).resolve()) if Path(name).is_dir() else name)


def _account(products: Products) -> list[Note]:
    vocabulary = products.vocabulary
    text = f"Indexed {counted(products.for_sale, 'product')}"
    if examples := len(products.styles) - products.for_sale:
        text += f" and {counted(examples, 'example')}"
    if not vocabulary.value:
        problem = f"{text}. There are no attributes, so it can search but not ask. See "
        return [Note(problem, Setting("examples"), " and ", Setting("attributes"), ".", warning=True)]
    one_value_each = np.unique(vocabulary.attribute, return_index=True)[1]
    known = 1 - np.isnan(products.known[one_value_each, : products.for_sale]).mean()
    notes = [Note(f"{text}, with {counted(len(vocabulary.value), 'attribute value')}. Labels cover {known:.0%}.")]
    if new := [vocabulary.names[at] or vocabulary.value[at] for at in np.flatnonzero(products.positives == 0)]:
        notes.append(Note(f"Known by name alone, until shoppers teach them: {listed(new, 12)}."))
    return notes
