"""The command line. Each command imports its work when it runs, so that `--help` is instant."""

import io
import sys
from typing import Annotated

import typer

from sizerun.cli import advisor, assistant, backtest, buying, curves, demo, inspection, move, serve, stockouts, weights
from sizerun.cli.options import as_option
from sizerun.cli.terminal import say
from sizerun.errors import SizerunError

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
app.command()(demo.demo)
app.command()(inspection.inspect)
app.command()(curves.curves)
app.command()(stockouts.stockouts)
app.command()(backtest.backtest)
app.command()(buying.buy)
app.command()(buying.allocate)
app.command()(buying.clusters)
app.command()(serve.serve)
app.command(context_settings={"allow_extra_args": True})(move.move)
app.add_typer(advisor.app, name="advisor")
app.add_typer(assistant.app, name="assistant")
app.add_typer(weights.app, name="weights")


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        say(f"sizerun {version('sizerun')}")
        raise typer.Exit


@app.callback()
def _sizerun(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    """The open size-and-fit system for fashion retail."""


def main(arguments: list[str] | None = None) -> None:
    """Run the command in some `arguments`, by default those of the process."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")  # a shop's names may not fit the terminal's encoding
    try:
        app(arguments, prog_name="sizerun")
    except SizerunError as error:
        say(f"Error: {error.worded(as_option)}", colour="red", err=True)
        sys.exit(1)
