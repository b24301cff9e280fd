"""What the makers' exports have in common: how one is known, and how it becomes an ordinary table."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from typing import NamedTuple

import polars as pl

from sizerun.data.text import plain
from sizerun.io.headers import find_header
from sizerun.io.roles import SIZE_WORDS
from sizerun.sizes import parse_size

AT, SPARE = "(at)", "(spare)"
"""A format gets a column of each row's index, and keeps it. It may add one that says why a row does not count."""

_SECOND_AXES = {"length": "x", "inseam": "x", "leg": "x", "cup": "", "cupsize": "", "width": " "}


class Ordinary(NamedTuple):
    """An export as a table like any other."""

    frame: pl.DataFrame
    roles: dict[str, str]
    """See `Sheet.roles`. A header that the frame lacks settles nothing."""


@dataclass(frozen=True)
class Format:
    """One export of one maker."""

    name: str
    tables: tuple[str, ...]
    """The kinds of table that it can serve as, the usual one first. With none, its columns say which it is."""
    fits: Callable[[pl.DataFrame], object]
    """Whether a table is this export."""
    make_ordinary: Callable[[pl.DataFrame, str], Ordinary]
    """From the export, and the kind of table that is wanted."""


def having(*headers: str) -> Callable[[pl.DataFrame], bool]:
    """A test for all of some `headers`. Each may have several spellings, with bars between."""
    return lambda frame: all(header_of(frame, *one.split("|")) for one in headers)


def header_of(frame: pl.DataFrame, *names: str) -> str:
    """A `frame`'s header for the first of some `names` that it has; or else nothing."""
    return next(filter(None, (find_header(name, frame.columns) for name in names)), "")


def text_of(frame: pl.DataFrame, *names: str) -> pl.Expr:
    """The trimmed cells of a `frame` under the first of some `names`: null where they are empty, or it has none."""
    cells = pl.col(header) if (header := header_of(frame, *names)) else pl.repeat(None, pl.len())
    return cells.cast(pl.String).str.strip_chars().replace("", None)


def trimmed(frame: pl.DataFrame) -> pl.DataFrame:
    """A `frame` as text, with null for its empty cells."""
    return frame.with_columns(pl.exclude(AT).cast(pl.String).str.strip_chars().replace("", None))


def fill_down(frame: pl.DataFrame, parent: str, own: Collection[str]) -> pl.DataFrame:
    """A `frame` with the fields that stand on one row of each `parent` on all its rows, but for their `own`."""
    inherited = (pl.col(header) for header in frame.columns if header not in (*own, parent, AT))
    return trimmed(frame).with_columns(one.fill_null(one.first(ignore_nulls=True).over(parent)) for one in inherited)


def by_location(frame: pl.DataFrame, locations: dict[str, str], figure: str) -> pl.DataFrame:
    """A `frame` whose columns for some `locations`, by header, become a `Location` and a `figure`."""
    others = [header for header in frame.columns if header not in locations]
    stacked = frame.unpivot(list(locations), index=others, variable_name="Location", value_name=figure)
    return stacked.with_columns(pl.col("Location").replace(locations)).sort(AT, maintain_order=True)


def with_options(frame: pl.DataFrame, options: Iterable[tuple[str, str]], joint: str) -> pl.DataFrame:
    """A `frame` of variants with each one's `size`, `colour` and `variant` title.

    `options` has the headers of each option's name and value, and the title has a `joint` between the values.
    """
    cells = frame.select(header for pair in options for header in pair)
    read = {row: _read_options(row, joint) for row in cells.unique().iter_rows()}
    names = dict.fromkeys(["size", "colour", "variant"], pl.String)
    return frame.with_columns(pl.DataFrame([read[row] for row in cells.iter_rows()], names, orient="row"))


def names_size(option: str) -> bool:
    """Whether the name of an `option` says that it is the size."""
    return any(word in plain(option) for word in (*SIZE_WORDS, "waist", "band"))


def _read_options(row: tuple[str | None, ...], joint: str) -> tuple[str | None, str | None, str | None]:
    """The size may be any option; all the others make up the colour."""
    options = {
        name or str(at): value for at, (name, value) in enumerate(zip(row[::2], row[1::2], strict=True)) if value
    }
    sized = list(filter(names_size, options)) or [name for name in options if parse_size(options[name]).known][-1:]
    size = options[sized[0]] if sized else None
    for name, value in options.items():
        glue = _SECOND_AXES.get(plain(name))
        if size and glue is not None and name != sized[0] and parse_size(size + glue + value).known:
            size, sized = size + glue + value, [sized[0], name]
    others = [value for name, value in options.items() if name not in sized and plain(name) != "title"]
    return size, " / ".join(others) or None, joint.join(options.values()) or None
