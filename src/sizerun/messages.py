"""Sentences that name a setting. Each interface words the setting in its own way."""

import json
from collections.abc import Callable, Iterable, Mapping
from difflib import get_close_matches
from typing import NamedTuple


class Setting(NamedTuple):
    """A keyword of the Python function, and perhaps a value to give it."""

    name: str
    value: object = None


Piece = str | Setting
Wording = Callable[[Setting], str]


def column(role: str, header: str = "HEADER") -> Setting:
    """The setting that gives a `header` its `role`."""
    return Setting("columns", {role: header})


def worded(pieces: Iterable[Piece], wording: Wording) -> str:
    """The `pieces` of a sentence as one text, with each setting in the `wording` of an interface."""
    return "".join(piece if isinstance(piece, str) else wording(piece) for piece in pieces)


def as_keyword(setting: Setting) -> str:
    """The `setting` as Python spells it.

    >>> print(as_keyword(Setting("date_order", "dmy")), as_keyword(Setting("top_up", True)))
    `date_order="dmy"` `top_up=True`
    """
    name, value = setting
    if value is None:
        return f"`{name}`"
    return f"`{name}={json.dumps(value, ensure_ascii=False) if isinstance(value, str | Mapping) else value}`"


def in_plain_words(setting: Setting) -> str:
    """The `setting` for the reader of a report, who may not know how it was made."""
    name, value = setting
    if isinstance(value, Mapping):
        return f'the choice of the "{next(iter(value))}" column'
    words = name.replace("_", " ")
    return f'"{words}"' if value is None or value is True else f'"{words} {value}"'


def counted(number: float, noun: str) -> str:
    """A `number` with its `noun`: `1 row`, `1,200 rows`."""
    return f"{number:,.0f} {noun}{'' if round(number) == 1 else 's'}"


def listed(things: Iterable[object], most: int = 5) -> str:
    """The first of some `things`, up to `most`, and how many more there are."""
    names = [str(thing)[:60] for thing in things]
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")


def nearest_names(name: str, known: Iterable[str], *, alike: float = 0.6) -> list[str]:
    """Up to three of the `known` names that are at least so much `alike` a mistyped `name`, the likeliest first."""
    spellings = {one.casefold(): one for one in known}
    return [spellings[one] for one in get_close_matches(name.casefold(), spellings, cutoff=alike)]
