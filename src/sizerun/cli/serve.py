"""`sizerun serve`."""

import gc
import json
import os
import re
import signal
import socket
import sys
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated

import typer

from sizerun.cli.terminal import say, working
from sizerun.errors import InputError, needing

if TYPE_CHECKING:
    from fastapi import FastAPI

    from sizerun.server.access import Access
    from sizerun.server.shop import Shop

_KEY, _DATABASE, _SERVED = "SIZERUN_API_KEY", "SIZERUN_DATABASE", "SIZERUN_SERVED"


def serve(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="The shop's folder. A new one starts a new shop.")],
    port: Annotated[int, typer.Option(min=1, max=65_535, help="The port to listen on.")] = 8000,
    host: Annotated[str, typer.Option(help="The address to listen on. Put any other behind HTTPS.")] = "127.0.0.1",
    origin: Annotated[
        list[str] | None, typer.Option(metavar="URL", help="A site whose pages may use the widget. Repeatable.")
    ] = None,
    database: Annotated[
        str | None,
        typer.Option(metavar="URL", envvar=_DATABASE, help="A postgresql:// URL.", show_default="DIR/shop.db"),
    ] = None,
    workers: Annotated[int, typer.Option(min=1, max=64, help="Processes that answer requests.")] = 1,
    adopt: Annotated[
        bool, typer.Option("--adopt", help="Pair the folder with a database that is not its own. Deletes nothing.")
    ] = False,
) -> None:
    """Open the workbench, the fitting room and the API."""
    origins = [one.rstrip("/").lower() for one in origin or ()]
    if odd := [one for one in origins if not re.fullmatch(r"https?://[\w.:\[\]-]+", one)]:
        raise InputError(f'--origin "{odd[0]}": write it as https://shop.example, with no path')
    os.environ |= {_SERVED: json.dumps([str(folder), origins]), _DATABASE: database or ""}
    with ExitStack() as stack, needing("serve"):
        try:
            socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET).close()
        except OSError as error:
            raise InputError(f"Cannot listen on {host}, port {port} ({error.strerror}). See --port") from error
        if workers > 1:
            os.environ["PROMETHEUS_MULTIPROC_DIR"] = _private_folder(stack)
        with working() as progress:
            import uvicorn

            from sizerun.runtime.kernels import kernels_are_kept
            from sizerun.server.shop import Shop
            from sizerun.server.sign_ins import SignIns

            if not kernels_are_kept():  # so that the jobs need not each compile their own
                os.environ["NUMBA_CACHE_DIR"] = _private_folder(stack)
            progress("Opening the shop")
            shop = Shop(folder, database, adopt=adopt)
            app = application(shop)
        address = f"http://{f'[{host}]' if ':' in host else host}:{port}"
        if not os.environ.get(_KEY, "").strip():
            say(f"{_KEY} is not set, so the key is the one in {folder / 'api.key'}. To sign in, open:")
            say(f"{address}/sign-in?token={SignIns(shop, _access(folder, origins)).begin()}", colour="cyan")
        say(
            f"The workbench is at {address}, the fitting room at /fitting-room, and the API's docs at /docs.", bold=True
        )
        if workers > 1:
            del app  # each worker opens the shop for itself
        served = app if workers == 1 else f"{__name__}:{application.__name__}"
        uvicorn.run(
            served,
            factory=workers > 1,
            workers=workers,
            host=host,
            port=port,
            http="sizerun.server.protocol:LimitedHeaders",
            access_log=False,  # it would hold customers' identifiers
            log_level="warning",
            timeout_worker_healthcheck=120,
        )


def application(shop: "Shop | None" = None) -> "FastAPI":
    """The app for a `shop`. Each worker calls this without one, and opens the shop that the environment names."""
    from sizerun.server.app import create_app
    from sizerun.server.shop import Shop

    folder, origins = json.loads(os.environ[_SERVED])
    shop = shop or Shop(Path(folder), os.environ.get(_DATABASE))  # Windows passes on no empty variable
    app = create_app(shop, _access(shop.folder, origins))
    gc.freeze()  # or each full collection would hold up requests for 0.2 s, while it walks the libraries' objects
    return app


def _private_folder(stack: ExitStack) -> str:
    """It goes when the `stack` closes, but for any file that is still open on Windows."""
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())  # uvicorn ends by raising it again, which would skip the stack
    return stack.enter_context(TemporaryDirectory(ignore_cleanup_errors=True))


def _access(folder: Path, origins: list[str]) -> "Access":
    from sizerun.runtime.storage import secret_in
    from sizerun.server.access import Access

    key = os.environ.get(_KEY, "").strip() or secret_in(folder / "api.key")
    shopify, woocommerce = os.environ.get("SIZERUN_SHOPIFY_SECRET"), os.environ.get("SIZERUN_WOOCOMMERCE_SECRET")
    return Access(key, secret_in(folder / "token.key"), shopify, tuple(origins), woocommerce)
