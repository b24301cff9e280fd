"""`sizerun serve`."""

import os
from pathlib import Path
from typing import Annotated

import typer

from sizerun.cli.terminal import say, working
from sizerun.errors import needing


def serve(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="The shop's folder. A new one starts a new shop.")],
    port: Annotated[int, typer.Option(min=1, max=65_535, help="The port to listen on.")] = 8000,
    host: Annotated[str, typer.Option(help="The address to listen on. Put any other behind HTTPS.")] = "127.0.0.1",
) -> None:
    """Take orders and give size advice over HTTP."""
    from sizerun.storage import secret_in

    with working() as progress, needing("serve"):
        import uvicorn

        from sizerun.service import create_app
        from sizerun.shop import Query, Shop

        progress("Opening the shop")
        if (shop := Shop(folder)).advisor:
            shop.advise([Query(style="?")])  # so that no request waits for the kernels
    if not (key := os.environ.get("SIZERUN_API_KEY", "").strip()):
        key = secret_in(folder / "api.key")
        say(f"SIZERUN_API_KEY is not set, so the key is the one in {folder / 'api.key'}.")
    say(f"Serving {folder} at http://{host}:{port}.", bold=True)
    # The access log would hold customers' identifiers.
    uvicorn.run(create_app(shop, key), host=host, port=port, access_log=False, log_level="warning")
