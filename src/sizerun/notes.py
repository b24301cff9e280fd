"""What was done to the data, in words for the planner."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from operator import add
from typing import Any

from sizerun.errors import InputError
from sizerun.messages import Piece, Wording, as_keyword, counted, in_plain_words, worded

_ADDRESS = re.compile(r"[\w.+'%-]+@[\w.-]*")
_SINGULAR = {"were": "was", "are": "is", "do": "does", "their": "its"}


@dataclass(frozen=True, init=False)
class Note:
    """One sentence or a few, as text and the settings that it names."""

    pieces: tuple[Piece, ...]
    warning: bool
    """Whether the result may be worse for it."""

    def __init__(self, *pieces: Piece, warning: bool = False) -> None:
        object.__setattr__(self, "pieces", pieces)
        object.__setattr__(self, "warning", warning)

    def __str__(self) -> str:
        return self.text

    @property
    def text(self) -> str:
        """The note, with its settings as Python's keywords."""
        return self.worded(as_keyword)

    def worded(self, wording: Wording = in_plain_words) -> str:
        """The note, with its settings in the `wording` of an interface."""
        return worded(self.pieces, wording)

    def to_dict(self, wording: Wording = in_plain_words) -> dict[str, Any]:
        """The note as it is stored or sent: its `text` in some `wording`, and whether it is a `warning`."""
        return {"text": self.worded(wording), "warning": self.warning}

    @staticmethod
    def from_dict(stored: Mapping[str, Any]) -> "Note":
        """The note that `to_dict` has `stored`."""
        return Note(stored["text"], warning=stored["warning"])


class Tally(Note):
    """A note whose numbers add up over the partitions of a table."""

    def __init__(self, kind: str, say: Callable[..., Iterable[Piece]], *numbers: float, warning: bool = False) -> None:
        """
        Args:
            kind: Tallies of one kind are added up.
            say: Gives the pieces of the note from its numbers.
            numbers: Those of this partition.
            warning: Whether the result may be worse for it.
        """
        super().__init__(*say(*numbers), warning=warning)
        self.kind, self.say, self.numbers = kind, say, numbers

    @classmethod
    def of(cls, number: float, noun: str, rest: str, *cure: Piece, warning: bool = False) -> "Tally":
        """A note such as "3 rows were left out, such as row 7."

        Args:
            number: How many there are.
            noun: What is counted, in the singular.
            rest: The rest of the sentence. Examples follow a "such as".
            cure: What to do about it.
            warning: Whether it may make the result worse.
        """
        kind, *examples = rest.partition("such as")

        def say(total: float) -> list[Piece]:
            words = [_SINGULAR.get(word, word) if round(total) == 1 else word for word in kind.split(" ")]
            return [f"{counted(total, noun)} {' '.join(words)}{''.join(examples)}", *cure]

        return cls(kind, say, number, warning=warning)


def merged(notes: Iterable[Note]) -> list[Note]:
    """The `notes` of several partitions, each said once. A tally keeps the first partition's examples."""
    found: dict[str, Note] = {}
    for note in notes:
        known = found.setdefault(note.kind if isinstance(note, Tally) else note.text, note)
        if known is not note and isinstance(known, Tally) and isinstance(note, Tally):
            numbers = map(add, known.numbers, note.numbers)
            found[note.kind] = Tally(note.kind, known.say, *numbers, warning=known.warning and note.warning)
    return list(found.values())


def discreet(notes: Iterable[Note]) -> list[Note]:
    """The `notes` without any e-mail address that they quote."""
    return [Note(*map(_without_addresses, note.pieces), warning=note.warning) for note in notes]


@contextmanager
def discreet_errors() -> Iterator[None]:
    """Take e-mail addresses out of errors. A shifted cell or a missing header can put one anywhere."""
    try:
        yield
    except InputError as error:
        raise type(error)(*map(_without_addresses, error.args)) from None


def _without_addresses(piece: Piece) -> Piece:
    if isinstance(piece, str):
        return _ADDRESS.sub("(an e-mail address)", piece)
    return piece._replace(value=None) if _ADDRESS.search(str(piece.value)) else piece
