"""What was done to the data, in words for the planner."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from sizerun.errors import InputError

_ADDRESS = re.compile(r"[\w.+'%-]+@[\w.-]*")


@dataclass(frozen=True)
class Note:
    text: str
    warning: bool = False
    """Whether the result may be worse for it."""

    def __str__(self) -> str:
        return self.text


def counted(number: float, noun: str) -> str:
    """`1 row`, `1,200 rows`."""
    return f"{number:,.0f} {noun}{'' if round(number) == 1 else 's'}"


def listed(things: Iterable[object], most: int = 5) -> str:
    """The first few of `things`, and how many more there are."""
    names = [str(thing)[:60] for thing in things]
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")


def discreet(notes: Iterable[Note]) -> list[Note]:
    """The notes without any e-mail address that they quote."""
    return [Note(_ADDRESS.sub("(an e-mail address)", note.text), note.warning) for note in notes]


@contextmanager
def discreet_errors() -> Iterator[None]:
    """Take e-mail addresses out of errors. A shifted cell or a missing header can put one anywhere."""
    try:
        yield
    except InputError as error:
        raise type(error)(*map(str, discreet([Note(str(error))]))) from None
