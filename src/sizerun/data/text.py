"""When two spellings of a name are the same, and when a cell says nothing."""

import re
import unicodedata
from functools import lru_cache

from sizerun.sizes.words import NO_SIZE

_PLAIN = str.maketrans("’‘–—−", "''---", "\0\ufeff\u200b")


_BLANK = re.compile(
    r"|-+|\?|#?n/?a|nan|nat|none|null|nil|\\n|unknown|not applicable|\(blank\)"
    # What databases and spreadsheets write for no date.
    r"|(?:0+[-/.]0+[-/.]0+|(?:0001|1900|1970)-01-01|1899-12-30|9999-12-31)(?:[ t][\d:.]+z?)?"
)


def is_blank(text: str) -> bool:
    """Whether a cell's `text` says that there is no value.

    >>> [is_blank(text) for text in (" ", "#N/A", "NULL", "0000-00-00 00:00:00", "0")]
    [True, True, True, True, False]
    """
    return _BLANK.fullmatch(fold(text)) is not None


def is_unsized(label: str) -> bool:
    """Whether a size `label` says that there is no size."""
    return is_blank(label) or fold(label) in NO_SIZE


def tidy(text: str) -> str:
    """The `text` without stray spaces, or the apostrophe that tells a spreadsheet to keep it as text."""
    if text.isascii() and text.isalnum():  # most identifiers
        return text
    text = " ".join(unicodedata.normalize("NFC", text).replace("\0", "").split())
    return text[1:] if text[:1] == "'" and text[1:2] in tuple("0123456789=+-@") else text


def fold(text: str) -> str:
    """The form of a `text` in which two spellings are equal: `Ltd.` and `LTD`, or `1100` and `1100.0`."""
    text = tidy(text)
    text = (text if text.isascii() else unicodedata.normalize("NFKC", text).translate(_PLAIN)).casefold()
    text = text.removesuffix(".")
    return text[:-2] if text.endswith(".0") and text[:-2].isdigit() else text


@lru_cache(maxsize=4_096)
def plain(header: str) -> str:
    """A `header` without case, spaces or punctuation: `Qty. Sold` is `qtysold`."""
    return re.sub(r"[\W_]", "", fold(header))


def words_of(text: str) -> str:
    """A `text`'s words in lower case: `SIZE_TOO_SMALL` and `sizeTooSmall` are `size too small`."""
    return " ".join(re.findall(r"[^\W_]+", fold(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text))))


def slug(name: str) -> str:
    """A product's `name` as a web shop writes it in an address.

    >>> slug("Men's Café Shirt (2-pack)")
    'mens-cafe-shirt-2-pack'
    """
    bare = re.sub("['\"\u0300-\u036f]", "", unicodedata.normalize("NFD", fold(name)))
    return "-".join(re.findall(r"\w+", unicodedata.normalize("NFC", bare))) or name
