"""`sizerun move`."""

from pathlib import Path
from typing import Annotated

import typer

from sizerun.cli.terminal import say, working
from sizerun.errors import InputError
from sizerun.messages import counted

_OWN = "DIR/shop.db"


def move(
    context: typer.Context,
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="The shop's folder.")],
    target: Annotated[
        str | None, typer.Argument(metavar="URL", help="An empty database to move to.", show_default=_OWN)
    ] = None,
    source: Annotated[
        str | None, typer.Option(metavar="URL", help="The database that the shop has now.", show_default=_OWN)
    ] = None,
) -> None:
    """Move a shop from SQLite to PostgreSQL, or back, whole or not at all."""
    if context.args:  # typer's own refusal would quote a URL with its password
        raise InputError("Give one URL, which is the database to move to. Name the present one with --source")
    with working() as progress:
        import sizerun

        progress("Copying the rows")
        copied = sizerun.move(folder, target, source=source)
    serving = "with its URL in SIZERUN_DATABASE" if target else "without SIZERUN_DATABASE"
    say(f"Moved {counted(sum(copied.values()), 'row')}. Start sizerun serve again, {serving}.", bold=True)
    old = "The old database" if source else folder / "shop.db"
    say(f"{old} is closed, and kept as a backup. Erasing a customer does not reach it, so delete it when all is well.")
