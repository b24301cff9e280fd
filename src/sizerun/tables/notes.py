"""What was done to the data, in words for the planner."""

from collections.abc import Iterable
from dataclasses import dataclass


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
