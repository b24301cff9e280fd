"""Curves and buys as files to download. Writing a workbook holds the interpreter, so it gets a process of its own."""

import shutil
import subprocess
from pathlib import Path
from typing import Literal

from sizerun.errors import NotReadyError, OutputError, SizerunError
from sizerun.io.writing import write_table
from sizerun.planning import Buy
from sizerun.report import write_workbook
from sizerun.server.folder.buys import latest_buy, load_buy
from sizerun.server.folder.curves import fitted_curves
from sizerun.server.folder.overrides import overridden
from sizerun.server.jobs.processes import launch
from sizerun.server.settings import in_workbench
from sizerun.server.shop import Shop

Result = Literal["curves", "buy"]


def export(shop: Shop, result: Result, path: Path) -> None:
    """Write a `shop`'s latest `result` at a `path`, in the format that its ending says."""
    if result == "curves":
        fitted_curves(shop)  # refuses if there are none, without the wait for a process
    elif (saved := latest_buy(shop)).suffix == ".xlsx":
        if path.suffix != ".xlsx":
            raise NotReadyError("The buy in the shop's folder is a workbook. Make a buy to get it in other formats")
        shutil.copyfile(saved, path)
        return
    with launch(shop, f"{__name__}:{_write.__name__}", result, str(path), stdout=subprocess.PIPE) as process:
        assert process.stdout
        refusal = process.stdout.read().decode(errors="replace").strip()
    if not path.exists():
        raise (
            NotReadyError(refusal)
            if refusal
            else OutputError("The file could not be written. The server's log says why")
        )


def _write(shop: Shop, result: str, path: str) -> None:
    """The work of the process. It prints a refusal for `export` to pass on."""
    try:
        found = overridden(shop, fitted_curves(shop)) if result == "curves" else load_buy(latest_buy(shop))
        if path.endswith(".xlsx"):
            write_workbook(found, path)
        else:
            write_table(found.lazy_table if isinstance(found, Buy) else found.table, path)
    except SizerunError as error:
        print(error.worded(in_workbench).removeprefix(f"{path}: "))
