"""Parquet, in one file or a folder of them."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import polars as pl

from sizerun.io.sheets import Sheet

_ENDINGS = (".parquet", ".pq")
_BATCH = 32


def is_parquet(path: Path) -> bool:
    """Whether a `path` is a Parquet file, or a folder that has any."""
    return any(_files_below(path)) if path.is_dir() else path.suffix.lower() in _ENDINGS


def read_parquet(path: Path, rows: int | None) -> Sheet:
    """The table at a `path`; or so many `rows` of each of a few of its files."""
    batches = (batch.slice(0, rows).collect() for batch in in_batches(scan_parquet(path)))
    return Sheet(pl.concat(batches, how="diagonal_relaxed"), path.name)


def in_batches(files: Sequence[pl.LazyFrame]) -> list[pl.LazyFrame]:
    """A few of some `files` to a query. One query over thousands runs out of polars' threads."""
    return [pl.concat(files[at : at + _BATCH], how="diagonal_relaxed") for at in range(0, len(files), _BATCH)]


def scan_parquet(folder: Path) -> list[pl.LazyFrame]:
    """Each Parquet file below a `folder`, or that one file. A folder named `store=08` gives its files that column."""
    if not folder.is_dir():
        return [pl.scan_parquet(folder, glob=False, hive_partitioning=False)]
    return [_scan_in_hive(path) for path in sorted(_files_below(folder))]


def _files_below(folder: Path) -> Iterator[Path]:
    return (path for path in folder.rglob("[!._]*") if path.suffix.lower() in _ENDINGS and path.is_file())


def _scan_in_hive(path: Path) -> pl.LazyFrame:
    """Files are scanned one by one, as their columns may differ. The keys are text, which keeps the 0 of `08`."""
    keys = {part.partition("=")[0]: pl.String for part in path.parent.parts if "=" in part}
    return pl.scan_parquet(path, glob=False, hive_partitioning=bool(keys), hive_schema=keys or None)
