"""Curves and buys as files to download. Writing a workbook holds the interpreter, so it gets a process of its own."""

import subprocess
from pathlib import Path
from typing import Literal

from sizerun.errors import NotReadyError, OutputError, SizerunError
from sizerun.io.writing import write_table
from sizerun.planning import Buy
from sizerun.report import write_workbook
from sizerun.shop.planning import current_curves, fitted_curves, latest_buy, load_buy
from sizerun.shop.processes import launch
from sizerun.shop.state import Shop

Result = Literal["curves", "buy"]


def export(shop: Shop, result: Result, path: Path) -> None:
    if result == "curves":
        fitted_curves(shop)
    elif (saved := latest_buy(shop)).suffix == ".xlsx":
        if path.suffix != ".xlsx":
            raise NotReadyError("The buy in the shop's folder is a workbook. Make a buy to get it in other formats")
        path.write_bytes(saved.read_bytes())
        return
    process = launch(shop, f"{__name__}:write", result, str(path), stdout=subprocess.PIPE)
    with process:
        assert process.stdout
        said = process.stdout.read().decode(errors="replace").strip()
    if not path.exists():
        raise NotReadyError(said) if said else OutputError("The file could not be written. The server's log says why")


def write(shop: Shop, result: str, name: str) -> None:
    try:
        found = current_curves(shop) if result == "curves" else load_buy(latest_buy(shop))
        if name.endswith(".xlsx"):
            write_workbook(found, name)
        else:
            write_table(found.lazy_table if isinstance(found, Buy) else found.table, name)
    except SizerunError as error:
        print(str(error).removeprefix(f"{name}: "))
