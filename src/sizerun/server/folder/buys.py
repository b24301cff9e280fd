"""The shop's latest buy: a job's saved tables, or the workbook that a command wrote into its folder."""

from pathlib import Path

import polars as pl

from sizerun.errors import NotReadyError
from sizerun.planning import Buy
from sizerun.planning.result import LotTables
from sizerun.server.folder.manifests import read_manifest, write_manifest
from sizerun.server.shop import Shop

_VERSION = 1
_MANIFEST = "buy.json"


def save_buy(buy: Buy, folder: Path) -> None:
    """Write a `buy` into a job's `folder`."""
    for name in LotTables._fields:
        buy.scan(name).sink_parquet(folder / f"{name}.parquet")
    write_manifest(folder / _MANIFEST, _VERSION, buy.notes, gap=buy.gap, recipes=buy.recipes.to_dicts())


def latest_buy(shop: Shop) -> Path:
    """The newer of a `shop`'s own workbook and the manifest of its latest job's buy."""
    if not (path := shop.latest("buy", _MANIFEST, "order.xlsx")):
        raise NotReadyError("There is no buy yet. Upload a plan and make one")
    return path


def load_buy(path: Path) -> Buy:
    """The buy whose manifest is at a `path`. Its tables stay on the disk until they are wanted."""

    def scan(name: str) -> pl.LazyFrame:
        return pl.scan_parquet(path.with_name(f"{name}.parquet"), glob=False)

    about = read_manifest(path, _VERSION)
    return Buy(about["notes"], pl.DataFrame(about["recipes"], infer_schema_length=None), about["gap"], scan)
