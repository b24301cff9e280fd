"""Writing files and models so that none is ever left half written."""

import json
import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import polars as pl

from sizerun.errors import InputError, OutputError, SizerunError

MANIFEST = "model.json"


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch file that takes the place of `path` if the block succeeds."""
    with _beside(path) as scratch:
        scratch.touch()
        try:
            yield scratch
            scratch.replace(path)
        finally:
            scratch.unlink(missing_ok=True)


@contextmanager
def saving(folder: Path, kind: str, version: int, contents: dict[str, Any]) -> Iterator[Path]:
    """Yield a scratch folder to save a model in.

    Args:
        folder: The scratch folder takes its place if all goes well.
        kind: What the model is.
        version: That of its format.
        contents: What else its manifest says.
    """
    check_model_folder(folder, kind)
    folder = folder.resolve()
    with _beside(folder) as scratch:
        old = scratch.with_suffix(".old")
        scratch.mkdir()
        try:
            yield scratch
            manifest = {
                "kind": kind,
                "version": version,
                "files": [path.name for path in scratch.iterdir()],
                **contents,
            }
            (scratch / MANIFEST).write_text(json.dumps(manifest), encoding="utf-8")
            if folder.exists():
                folder.rename(old)
            scratch.rename(folder)
        finally:
            if old.exists() and not folder.exists():
                old.rename(folder)
            for leftover in (scratch, old):
                shutil.rmtree(leftover, ignore_errors=True)


def secret_in(path: Path) -> str:
    """The secret at a `path`, in a file that only its owner can read. It is made if it is not there."""
    if not path.is_file():
        with replacing(path) as scratch:
            scratch.chmod(0o600)
            scratch.write_text(secrets.token_urlsafe(32), encoding="utf-8")
    if not (secret := path.read_text(encoding="utf-8").strip()):
        raise InputError(f"{path}: is empty")
    return secret


def check_model_folder(folder: Path, kind: str) -> None:
    """Refuse to replace anything but an empty folder, or one that holds a model of this kind and nothing else."""
    if not folder.exists():
        return
    try:
        present = {path.name for path in folder.glob("*")} - {".DS_Store"}
        ours = folder.is_dir() and (not present or present <= {MANIFEST, *read_manifest(folder, kind)["files"]})
    except InputError:
        ours = False
    if not ours:
        raise OutputError(
            f"{folder}: holds something other than a saved {kind}, which would be lost. Choose another name"
        )


def read_manifest(folder: Path, kind: str, newest: int | None = None) -> dict[str, Any]:
    """The manifest of a `folder`, which must hold a `kind` of model in a format version up to `newest`."""
    try:
        manifest = json.loads((folder / MANIFEST).read_text(encoding="utf-8"))
        found, version = manifest["kind"], int(manifest["version"])
    except (OSError, ValueError, LookupError, TypeError, RecursionError) as error:
        raise InputError(f"{folder}: is not a saved {kind}, which is a folder with a readable {MANIFEST}") from error
    if found != kind:
        raise InputError(f"{folder}: holds a saved {found}, where a saved {kind} is needed")
    if newest and version > newest:
        raise InputError(f"{folder}: has format version {version}, from a later sizerun. Upgrade sizerun to open it")
    return dict(manifest)


@contextmanager
def undamaged(folder: Path, what: str, cure: str) -> Iterator[None]:
    """Wrap the reading of a saved model. Its libraries each fail in their own way on a file that was cut or changed.

    Args:
        folder: Where it is.
        what: What it is, for the message.
        cure: What to do if it is damaged.
    """
    try:
        yield
    except (SizerunError, MemoryError):
        raise
    except Exception as error:
        raise InputError(f"{folder}: the {what} is damaged ({str(error)[:200]}). {cure}") from error


@contextmanager
def _beside(path: Path) -> Iterator[Path]:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield path.with_name(f".{path.name}.{os.urandom(4).hex()}.part")
    except (OSError, pl.exceptions.ComputeError) as error:  # which is how polars reports a failed write of Parquet
        cause = getattr(error, "strerror", None) or str(error).splitlines()[0]
        raise OutputError(f"{path}: cannot be written ({cause})") from error
