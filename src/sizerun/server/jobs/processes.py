"""Work on a shop in a process of its own, which gives way to advice, and ends with the server however that ends."""

import os
import subprocess
import sys
import threading
import time
from contextlib import suppress
from importlib import import_module
from pathlib import Path

import psutil

from sizerun.server.shop import Shop

_DATABASE = "SIZERUN_DATABASE"
_LOWEST_PRIORITY = int(getattr(psutil, "IDLE_PRIORITY_CLASS", 19))  # Windows has classes, and the others niceness
# The priority is lowered before the imports, which take seconds.
_START = f"import psutil; psutil.Process().nice({_LOWEST_PRIORITY}); from {__name__} import main; main()"
_WATCH_SECONDS = 0.2


def launch(shop: Shop, function: str, *arguments: str, stdout: int | None = None) -> subprocess.Popen[bytes]:
    """Start a process that calls a function.

    Args:
        shop: The process opens it anew, and passes it as the first argument.
        function: Its name, as `module:function`.
        arguments: Those that follow the shop.
        stdout: As in `subprocess.Popen`. What is printed there is UTF-8 on any system.
    """
    database = shop.engine.url.render_as_string(hide_password=False)
    environment = os.environ | {_DATABASE: database, "PYTHONIOENCODING": "utf-8"}
    command = [sys.executable, "-P", "-c", _START, str(os.getpid()), str(shop.folder), function, *arguments]
    return subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=stdout, env=environment)


def main() -> None:
    """The start of a process from `launch`."""
    server, folder, function, *arguments = sys.argv[1:]
    threading.Thread(target=_end_with, args=[int(server)], daemon=True).start()
    module, name = function.split(":")
    shop = Shop(Path(folder), os.environ[_DATABASE])
    getattr(import_module(module), name)(shop, *arguments)


def _end_with(pid: int) -> None:
    """This polls, because on Windows SciPy cannot load while a thread waits for a pipe on the standard input."""
    with suppress(psutil.NoSuchProcess):
        server = psutil.Process(pid)
        while server.status() != psutil.STATUS_ZOMBIE:
            time.sleep(_WATCH_SECONDS)
    os._exit(1)
