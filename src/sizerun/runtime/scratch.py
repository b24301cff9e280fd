"""Arrays and frames in scratch files, which only the process that asked for them, and its workers, ever read."""

import mmap
import os
import shutil
import weakref
from dataclasses import dataclass
from pathlib import Path
from tempfile import mkdtemp
from typing import Any, BinaryIO

import numpy as np
import polars as pl

from sizerun.errors import ClusterError, InputError
from sizerun.messages import Setting
from sizerun.runtime.executors import scratch_root, workers_can_write
from sizerun.runtime.storage import replacing


class Scratch:
    """A private folder, which goes when this object does."""

    def __init__(self, within: "Scratch | None" = None) -> None:
        """It lies `within` the outermost folder of another, which it keeps alive, or else where `on_cluster` says."""
        self._root: Scratch | None = within and (within._root or within)
        parent = self._root.path if self._root else scratch_root()
        try:
            self.path: Path = Path(mkdtemp(prefix="sizerun-", dir=parent)).resolve()
        except OSError as error:
            raise InputError(Setting("scratch", str(parent)), f": cannot be written ({error.strerror})") from error
        self.remove = weakref.finalize(self, shutil.rmtree, self.path, ignore_errors=True)
        """Removes it sooner."""
        if not within and not workers_can_write(self.path):
            cure = "Name a folder that all share with "
            raise ClusterError(f"A worker cannot write to {self.path}. {cure}", Setting("scratch"))


@dataclass(frozen=True)
class StoredFrame:
    """A frame in a file of its own."""

    path: Path


@dataclass(frozen=True)
class _StoredArray:
    offset: int
    dtype: np.dtype[Any]
    shape: tuple[int, ...]


@dataclass(frozen=True)
class Stored:
    """A value whose arrays and frames are in scratch files."""

    path: Path
    """The file with its arrays."""
    layout: Any
    """The value, with the place of each array and frame instead of its contents."""

    def load(self) -> Any:
        """The value. Arrays are mapped, so only what is touched is read, and changes to them stay in memory."""
        with self.path.open("rb") as file:
            return _filled(self.layout, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY))


def store(value: Any, folder: Path) -> Stored:
    """Write a `value` into a `folder`. It is an array, a frame, or a tuple of those and of small things."""
    path = _new_file(folder)
    with replacing(path) as scratch, scratch.open("wb") as file:
        file.write(b"\0")  # an empty file cannot be mapped
        return Stored(path, _written(value, file, folder))


def _new_file(folder: Path) -> Path:
    return folder / os.urandom(8).hex()


def _written(value: Any, file: BinaryIO, folder: Path) -> Any:
    if isinstance(value, pl.DataFrame):
        value.write_ipc(path := _new_file(folder), compression="lz4")
        return StoredFrame(path)
    if isinstance(value, np.ndarray):
        file.write(bytes(-file.tell() % 64))
        place = _StoredArray(file.tell(), value.dtype, value.shape)
        file.write(np.ascontiguousarray(value).reshape(-1).view(np.uint8).data)
        return place
    if isinstance(value, tuple):
        return tuple_like(value, [_written(one, file, folder) for one in value])
    return value


def _filled(layout: Any, data: mmap.mmap) -> Any:
    if isinstance(layout, StoredFrame):
        return pl.scan_ipc(layout.path, glob=False).collect()
    if isinstance(layout, _StoredArray):
        return np.ndarray(layout.shape, layout.dtype, data, layout.offset)
    if isinstance(layout, tuple):
        return tuple_like(layout, [_filled(one, data) for one in layout])
    return layout


def tuple_like(model: Any, values: list[Any]) -> Any:
    """Some `values` as a tuple of the same class as a `model`, which may be a named one."""
    return model._make(values) if hasattr(model, "_make") else tuple(values)
