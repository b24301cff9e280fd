"""Notes for the reader of a page or a workbook, who may never have seen the command that made it."""

import re
from collections.abc import Mapping

from sizerun.messages import Setting, in_plain_words
from sizerun.notes import Note

_TABLES = {
    "catalog": "catalog",
    "current": "table of the curves in use",
    "flags": "table of fit flags",
    "orders": "table of orders",
    "overrides": "table of overrides",
    "packs": "table of packs",
    "returns": "returns report",
    "stock": "table of stock",
    "stores": "table of stores",
}
_ENDS_IN_ARTICLE = re.compile(r"\b(a|the|no) $", re.IGNORECASE)
_ENDS_SENTENCE = re.compile(r"(^|[.?] )$")


def for_readers(note: Note) -> str:
    """A `note` that calls each of its settings a table or an option, so that none is taken for a part of the page.

    >>> for_readers(Note("See ", Setting("stores"), ". A ", Setting("catalog"), " helps. ", Setting("top_up"), " too."))
    'See the table of stores. A catalog helps. The option "top up" too.'
    """
    text = ""
    for piece in note.pieces:
        text += piece if isinstance(piece, str) else _named(piece, text)
    return text


def _named(setting: Setting, before: str) -> str:
    if isinstance(setting.value, Mapping):
        return in_plain_words(setting)
    table = _TABLES.get(setting.name) if setting.value is None else None
    if _ENDS_IN_ARTICLE.search(before):
        return table or f"{in_plain_words(setting)} option"
    article = "The" if _ENDS_SENTENCE.search(before) else "the"
    return f"{article} {table or 'option ' + in_plain_words(setting)}"
