"""Printing, and progress."""

import re
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import TYPE_CHECKING

import typer

if TYPE_CHECKING:
    from sizerun.tables import Note

_PATIENCE = 3  # seconds of silence, after which a log gets a line of progress


def say(text: str = "", *, colour: str | None = None, bold: bool = False, err: bool = False) -> None:
    """Print a line. Control characters, which a shop's files may hold, never reach the terminal."""
    typer.secho(re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", text), fg=colour, bold=bold, err=err)


def say_notes(notes: Iterable["Note"]) -> None:
    for note in notes:
        say(f"{'!' if note.warning else '-'} {note}", colour="yellow" if note.warning else None)


@contextmanager
def working() -> Iterator[Callable[[str], None]]:
    """Yield a function that shows what is being done: beside a spinner, or as occasional lines in a log."""
    from sizerun.parallel import on_compile

    @cache
    def compiling() -> None:
        say("Compiling for this machine, which takes up to half a minute. Later runs skip this.", err=True)

    last = time.monotonic()

    def log(stage: str) -> None:
        nonlocal last
        if time.monotonic() - last > _PATIENCE:
            last = time.monotonic()
            say(f"{stage}...", err=True)

    with ExitStack() as stack:
        stack.enter_context(on_compile(compiling))
        if not sys.stderr.isatty():
            yield log
        else:
            from rich.console import Console

            yield stack.enter_context(Console(stderr=True).status("Starting")).update
