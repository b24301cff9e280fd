"""sizerun: the open size-and-fit system for fashion retail.

Size curves and buys are here. Size advice is in `sizerun.advisor`, the shop assistant in `sizerun.assistant`, example
weights in `sizerun.weights`, and generated shops to try them on in `sizerun.sample`.
"""

from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING

from sizerun.errors import SizerunError, needing
from sizerun.runtime.executors import on_cluster

if TYPE_CHECKING:
    from sizerun.curves import Backtest, Curves, StockOuts, backtest, fit_curves, override_curves, stockouts
    from sizerun.io.inspection.inspecting import inspect
    from sizerun.io.inspection.result import Inspection
    from sizerun.planning import Buy, allocate, buy, cluster_stores
    from sizerun.report import write_report, write_workbook
    from sizerun.server.moving import move as move

__all__ = [
    "Backtest",
    "Buy",
    "Curves",
    "Inspection",
    "SizerunError",
    "StockOuts",
    "allocate",
    "backtest",
    "buy",
    "cluster_stores",
    "fit_curves",
    "inspect",
    "on_cluster",
    "override_curves",
    "stockouts",
    "write_report",
    "write_workbook",
]
_PARTS = {
    "planning": ("Buy", "allocate", "buy", "cluster_stores"),
    "report": ("write_report", "write_workbook"),
    "io.inspection.inspecting": ("inspect",),
    "io.inspection.result": ("Inspection",),
}


def __getattr__(name: str) -> object:
    """Import a part when it is first used, so that the command's help loads neither polars nor numba."""
    if name == "move":  # not in __all__, so that `import *` needs no extra
        with needing("serve"):
            return import_module("sizerun.server.moving").move
    if name in ("advisor", "assistant", "sample", "tables", "weights"):
        return import_module(f"sizerun.{name}")
    if name not in __all__:
        raise AttributeError(f"module 'sizerun' has no attribute {name!r}")
    part = next((part for part, names in _PARTS.items() if name in names), "curves")
    return getattr(import_module(f"sizerun.{part}"), name)


def __dir__() -> list[str]:
    """The public names. `help` imports each, so a part is left out if its extra is not installed."""
    extras = [part for part, needs in (("advisor", "cleanlab"), ("assistant", "gymnasium")) if find_spec(needs)]
    return [*__all__, *extras, "sample", "weights"]
