"""Printing, and progress."""

import re
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

import typer

from sizerun.cli.options import as_option
from sizerun.progress import Progress

if TYPE_CHECKING:
    import polars as pl

    from sizerun.notes import Note

_PATIENCE = 3  # seconds of silence, after which a log gets a line of progress


def say(text: str = "", *, colour: str | None = None, bold: bool = False, err: bool = False) -> None:
    """Print a line of `text`, in a `colour` or `bold`, perhaps as an error (`err`).

    Control characters, which a shop's files may hold, never reach the terminal.
    """
    typer.secho(re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", text), fg=colour, bold=bold, err=err)


def say_notes(notes: Iterable["Note"]) -> None:
    """Print some `notes`, with warnings marked."""
    for note in notes:
        say(f"{'!' if note.warning else '-'} {note.worded(as_option)}", colour="yellow" if note.warning else None)


def say_table(table: "pl.DataFrame", *shares: str) -> None:
    """Print a `table` in columns, with numbers to the right. The columns named in `shares` show as percentages."""
    columns = []
    for column in table if table.height else ():
        number = column.dtype.is_numeric()
        form = ".1%" if column.name in shares else ".3f" if column.dtype.is_float() else "," if number else ""
        cells = [column.name.replace("_", " "), *("" if cell is None else format(cell, form) for cell in column)]
        width = max(map(len, cells))
        columns.append([cell.rjust(width) if number else cell.ljust(width) for cell in cells])
    for at, line in enumerate(zip(*columns, strict=True)):
        say("  " + "  ".join(line).rstrip(), bold=not at)


def say_written(*paths: Path | None, otherwise: str = "") -> None:
    """Name the `paths` that were written, and `otherwise` say how to save the result."""
    if written := [str(path) for path in paths if path]:
        say(f"Wrote {', '.join(written)}.")
    elif otherwise:
        say(f"Nothing was written. {otherwise}")


@contextmanager
def working() -> Iterator[Progress]:
    """Yield a function that shows what is being done: beside a spinner, or as occasional lines in a log."""
    from sizerun.runtime.kernels import kernels_are_kept, on_compile

    @cache
    def compiling() -> None:
        cure = "To skip this in later runs, name a folder of your own in NUMBA_CACHE_DIR."
        later = "Later runs skip this." if kernels_are_kept() else cure
        say(f"Compiling for this machine, which takes up to a minute. {later}", err=True)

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
