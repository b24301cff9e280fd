"""Photos into vectors and thumbnails. Work that was done, by an earlier index or a run that was cut short, is kept."""

import hashlib
import io
import os
import time
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.request import (
    HTTPDefaultErrorHandler,
    HTTPErrorProcessor,
    HTTPHandler,
    HTTPRedirectHandler,
    HTTPSHandler,
    OpenerDirector,
    ProxyHandler,
    UnknownHandler,
)

import numpy as np
import polars as pl

from sizerun.assistant.index.encoder import BATCH, Encoder
from sizerun.errors import needing
from sizerun.messages import Setting, counted, listed
from sizerun.notes import Note
from sizerun.progress import Progress
from sizerun.runtime.kernels import each
from sizerun.runtime.storage import replacing

if TYPE_CHECKING:
    from PIL.Image import Image

MOST_BYTES, MOST_PIXELS = 30 * 2**20, 50_000_000
PHOTOS = {"key": pl.String(), "vector": pl.List(pl.Float32), "thumbnail": pl.Binary()}

_FORMATS = ("JPEG", "PNG", "WEBP", "GIF", "AVIF", "BMP", "TIFF")
_WORKING_SIDE, _THUMBNAIL_SIDE = 512, 240
_CHUNK, _PATIENCE = 4 * BATCH, 30  # photos between checkpoints; seconds for one download


def embed_photos(
    styles: pl.DataFrame,
    encoder: Encoder | None,
    done: pl.DataFrame,
    checkpoints: Path | None,
    fetch: bool,
    progress: Progress,
) -> tuple[pl.DataFrame, list[Note]]:
    """The `PHOTOS` columns for each style, null where it has no usable photo; and notes.

    Args:
        styles: A row for each `style`, with its photo as a `link` or as `bytes`.
        encoder: Gives the vectors. Without one there are only thumbnails.
        done: The `PHOTOS` of an earlier index, which need no work again.
        checkpoints: A folder for the work so far, from which a run that was cut short resumes.
        fetch: Whether to download the photos that are given as URLs.
        progress: Is told of each chunk of photos.
    """
    parts = [done]
    if checkpoints:
        parts += [pl.read_parquet(path, glob=False) for path in checkpoints.glob("*.parquet")]
    have = set(pl.concat(parts)["key"])
    remote = styles["link"].str.contains("://").fill_null(False)
    wanted = styles.with_columns(link=pl.when(fetch | ~remote).then("link"))
    keys: list[str | None] = []
    problems: dict[str, str] = {}
    embedded = 0

    def opened(row: tuple[str, str | None, bytes | None]) -> tuple[str | None, "Image | None"]:
        """The photo's key, and the photo itself if it is new."""
        style, link, data = row
        try:
            if link and "://" not in link:
                data = _read(Path(link))
            if data is None and not link:
                return None, None
            key = _key(data or str(link).encode(), encoder)
            if key in have:
                return key, None
            return key, _decoded(_download(str(link)) if data is None else data)
        except ImportError:
            raise
        except Exception as error:  # image decoders raise all kinds
            problems[style] = getattr(error, "strerror", None) or str(error).split(" <_io")[0][:80]
            return None, None

    for chunk in wanted.select("style", "link", "bytes").iter_slices(_CHUNK):
        progress(f"Photos: {len(keys):,} of {styles.height:,}")
        if not chunk["link"].count() and not chunk["bytes"].count():
            keys += [None] * chunk.height
            continue
        found = each(opened, chunk.rows())
        keys += [key for key, _ in found]
        if new := {key: image for key, image in found if key and image}:
            parts.append(_embedded(new, encoder))
            have.update(new)
            embedded += sum(image is not None for _, image in found)
            if checkpoints:
                with replacing(checkpoints / f"{os.urandom(8).hex()}.parquet") as scratch:
                    parts[-1].write_parquet(scratch)
    table = pl.DataFrame({"key": keys}, {"key": pl.String})
    table = table.join(pl.concat(parts).unique("key"), "key", "left", maintain_order="left")
    return table, _notes(table["key"].count(), embedded, problems, 0 if fetch else int(remote.sum()))


def _notes(usable: int, new: int, problems: dict[str, str], unfetched: int) -> list[Note]:
    notes = []
    if usable:
        notes.append(Note(f"{counted(usable, 'photo')}, {new:,} of them new."))
    if problems:
        named = listed([f"{style} ({why})" for style, why in sorted(problems.items())], 20)
        notes.append(Note(f"{counted(len(problems), 'photo')} skipped: {named}.", warning=True))
    if unfetched:
        problem = f"{counted(unfetched, 'photo')} at a URL left out. "
        notes.append(Note(problem, Setting("fetch", True), " downloads them.", warning=True))
    return notes


def _key(photo: bytes, encoder: Encoder | None) -> str:
    """What a stored vector is found by: the encoder's name, and the photo's bytes or its URL."""
    return hashlib.sha256(f"{encoder and encoder.name}\0".encode() + photo).hexdigest()[:32]


def _embedded(images: dict[str, "Image"], encoder: Encoder | None) -> pl.DataFrame:
    pictures = list(images.values())
    vectors = [None] * len(images)
    if encoder:
        batches = [encoder.images(pictures[first : first + BATCH]) for first in range(0, len(pictures), BATCH)]
        vectors = np.concatenate(batches).astype(np.float16).tolist()
    return pl.DataFrame({"key": list(images), "vector": vectors, "thumbnail": each(_thumbnail, pictures)}, PHOTOS)


def _read(path: Path) -> bytes:
    if path.exists() and not path.is_file():
        raise ValueError("not a file")
    with path.open("rb") as file:
        return file.read(MOST_BYTES + 1)


def _download(url: str) -> bytes:
    """Over HTTP alone, also after a redirect."""
    opener = OpenerDirector()
    data = bytearray()
    deadline = time.monotonic() + _PATIENCE
    for handler in (
        ProxyHandler,
        HTTPHandler,
        HTTPSHandler,
        UnknownHandler,
        HTTPRedirectHandler,
        HTTPDefaultErrorHandler,
        HTTPErrorProcessor,
    ):
        opener.add_handler(handler())
    with opener.open(url.replace(" ", "%20"), timeout=_PATIENCE) as response:
        while len(data) <= MOST_BYTES and (more := response.read1(2**20)):
            data += more
            if time.monotonic() > deadline:
                raise TimeoutError("timed out")
    return bytes(data)


def _decoded(data: bytes) -> "Image":
    """Upright, on white where it is transparent, and no larger than an encoder needs."""
    with needing("assistant"):
        from PIL import Image, ImageOps

    if len(data) > MOST_BYTES:
        raise ValueError(f"over {MOST_BYTES // 2**20} MB")
    image = Image.open(io.BytesIO(data), formats=_FORMATS)
    if image.width * image.height > MOST_PIXELS:
        raise ValueError(f"over {MOST_PIXELS // 10**6} megapixels")
    image.draft("RGB", (_WORKING_SIDE, _WORKING_SIDE))
    upright = ImageOps.exif_transpose(image).convert("RGBA")
    upright.thumbnail((_WORKING_SIDE, _WORKING_SIDE))
    return Image.alpha_composite(Image.new("RGBA", upright.size, "white"), upright).convert("RGB")


def _thumbnail(image: "Image") -> bytes:
    image.thumbnail((_THUMBNAIL_SIDE, _THUMBNAIL_SIDE))
    file = io.BytesIO()
    image.save(file, "JPEG", quality=85)
    return file.getvalue()
