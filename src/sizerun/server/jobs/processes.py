"""Work on a shop in a process of its own, which gives way to advice, and ends with the server however that ends."""

import os
import subprocess
import sys
import threading
from importlib import import_module
from pathlib import Path

from sizerun.server.shop import Shop

_DATABASE = "SIZERUN_DATABASE"
# The priority is lowered before the imports, which take seconds. Windows has no `nice`.
_START = f"import os; hasattr(os, 'nice') and os.nice(19); from {__name__} import main; main()"


def launch(shop: Shop, function: str, *arguments: str, stdout: int | None = None) -> subprocess.Popen[bytes]:
    """Start a process that calls a function.

    Args:
        shop: The process opens it anew, and passes it as the first argument.
        function: Its name, as `module:function`.
        arguments: Those that follow the shop.
        stdout: As in `subprocess.Popen`.
    """
    environment = os.environ | {_DATABASE: shop.engine.url.render_as_string(hide_password=False)}
    command = [sys.executable, "-P", "-c", _START, str(shop.folder), function, *arguments]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=stdout, env=environment)


def main() -> None:
    """The start of a process from `launch`."""
    threading.Thread(target=_end_with_server, daemon=True).start()
    folder, function, *arguments = sys.argv[1:]
    module, name = function.split(":")
    shop = Shop(Path(folder), os.environ[_DATABASE])
    getattr(import_module(module), name)(shop, *arguments)


def _end_with_server() -> None:
    """The server never writes to our standard input, so reading it returns only when the server is gone."""
    os.read(0, 1)
    os._exit(1)
