"""The shop's latest size curves: a job's saved tables, or the CSV that a command wrote into its folder."""

from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import polars as pl

from sizerun.curves import Curves
from sizerun.curves.table import COLUMNS
from sizerun.data.levels import ANY
from sizerun.errors import InputError, NotFoundError, NotReadyError
from sizerun.io.files import read_files
from sizerun.io.planning.curves import read_curves
from sizerun.server.folder.manifests import read_manifest, write_manifest
from sizerun.server.shop import Shop
from sizerun.settings.reading import ReadOptions

Levels = dict[str, str]
"""A value for each of some levels of the curves, and perhaps for their `system` of sizes."""

_VERSION = 2
_MANIFEST = "curves.json"
_NEW_IN_VERSION_2 = {
    "step": pl.lit(None, pl.Float64),
    "offered": pl.lit(1.0),
    "kept": pl.lit(1.0),
    "weekly_units": pl.lit(None, pl.Float64),
    "trading": pl.lit(None, pl.String),
}
"""The columns that version 1 lacks, with what a buy assumes of any table without them."""


def save_curves(curves: Curves, folder: Path) -> None:
    """Write some `curves` into a job's `folder`."""
    curves.table.write_parquet(folder / "curves.parquet")
    curves.groups.write_parquet(folder / "groups.parquet")
    curves.lost_by("style", "colour", "size").write_parquet(folder / "lost.parquet")
    about = {"method": curves.method, "group_by": curves.group_by, "store_by": curves.store_by}
    write_manifest(folder / _MANIFEST, _VERSION, curves.notes, **about)


def latest_curves(shop: Shop) -> Path:
    """The newer of a `shop`'s own `curves.csv` and the manifest of its latest job's curves."""
    if not (path := shop.latest("curves", _MANIFEST, "curves.csv")):
        raise NotReadyError("There are no curves yet. Upload sales and find them")
    return path


def fitted_curves(shop: Shop) -> Curves:
    """A `shop`'s latest curves, without the planner's overrides."""
    path = latest_curves(shop)
    return _load(path, path.stat().st_mtime)


def narrowed(curves: Curves, levels: Mapping[str, str]) -> Curves:
    """Those of some `curves` that have the given values of some `levels`."""
    if odd := levels.keys() - {*curves.by, "system"}:
        raise InputError(f'The curves are not by "{min(odd)}"')
    if not levels:
        return curves
    table = curves.table.filter(pl.col(name) == value for name, value in levels.items())
    if table.is_empty():
        raise NotFoundError("There is no such curve")
    return replace(curves, table=table)


def level_values(curves: Curves, chosen: Mapping[str, str]) -> dict[str, list[str]]:
    """The values of each level of some `curves`, among those with the `chosen` values of the levels before it.

    Where none of a level's values is chosen, its first is taken.
    """
    table, found = curves.table, {}
    for name in curves.by:
        values = table[name].unique(maintain_order=True).to_list()
        found[name] = values
        table = table.filter(pl.col(name) == (chosen[name] if chosen.get(name) in values else values[0]))
    return found


@lru_cache(maxsize=1)
def _load(path: Path, _modified: float) -> Curves:
    """The time of the file is an argument so that the cache gives way to a file that was written anew."""
    return _from_job(path) if path.name == _MANIFEST else _from_command(path)


def _from_job(path: Path) -> Curves:
    about = read_manifest(path, _VERSION)

    def read(name: str) -> pl.DataFrame:
        table = pl.read_parquet(path.with_name(f"{name}.parquet"), glob=False)
        return table.with_columns(**_NEW_IN_VERSION_2) if about["version"] == 1 else table

    table = read("curves")
    return Curves(
        table=table,
        by=table.columns[: table.get_column_index("size")],
        method=about["method"],
        notes=about["notes"],
        group_by=about["group_by"],
        store_by=about.get("store_by"),
        _groups=lambda: read("groups"),
        _lost=lambda: pl.scan_parquet(path.with_name("lost.parquet"), glob=False),
    )


def _from_command(path: Path) -> Curves:
    """A CSV has the table alone, so its curves have no chain's curves, lost sales by style or notes."""
    sheet = read_files(path, "curves", {"size", "share"}, ReadOptions())[0][0]
    headers = sheet.frame.columns
    if set(COLUMNS) - set(_NEW_IN_VERSION_2) - set(headers):
        raise NotReadyError(f"{path.name} is not from sizerun curves. Upload sales and find the curves")
    by = headers[: headers.index("size")]
    remarks = ["rests_on", "note"]  # the reader keeps these only if it is told that they are levels
    read = read_curves(sheet, "curves", ReadOptions(), [*by, *remarks])
    labels = {header: pl.col(level).cast(pl.String) for level, header in read.headers.items()}
    table = read.frame.with_columns(pl.col("size", "system").cast(pl.String), **labels)
    table = table.select(*(pl.col(name).fill_null(ANY) for name in by), *COLUMNS)
    return Curves(table, by, "", [], by, None, lambda: table, table.clear().lazy)
