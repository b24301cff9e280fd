"""What part of the body a garment is sized by, and whom it is for, as far as its names say."""

import re
from functools import lru_cache
from typing import NamedTuple

_PARTS = {
    "feet": r"shoes?|footwear|boots?|trainers?|sneakers?|sandals?|heels?|loafers?|pumps?|slippers?|socks?|schuhe"
    r"|chaussures|zapatos|scarpe|schoenen",
    "bust": r"bras?|bralettes?",
    "whole": r"dress(?:es)?|gowns?|jumpsuits?|playsuits?|rompers?|swimsuits?|one piece|kleid(?:er)?|vestidos?|jurken",
    "lower": r"bottoms?|trousers?|pants?|jeans|shorts|skirts?|leggings?|chinos?|joggers?|briefs|boxers|hosen?|röcke"
    r"|pantalons?|pantalones|jupes?|broeken",
    "outer": r"outerwear|coats?|jackets?|blazers?|parkas?|jacken?|mäntel|manteaux|vestes?|abrigos",
    "upper": r"tops?|tees?|t?shirts?|blouses?|knitwear|jumpers?|sweaters?|sweatshirts?|hoodies?|cardigans?|polos?"
    r"|pullovers?|oberteile|hauts|camisetas",
}
_WEARERS = {
    "children": r"kids?|child(?:ren)?s?|boys?|girls?|bab(?:y|ies)|toddlers?|infants?|youth|kinder|enfants?|niños",
    "women": r"wom[ae]ns?|womenswear|lad(?:y|ies)|female|damen|femmes?|mujer|donna|dames|weiblich",
    "men": r"m[ae]ns?|menswear|gents|male|herren|hommes?|hombre|uomo|heren|männlich",
}
_LETTERS = {"f": "women", "w": "women", "m": "men"}


class Garment(NamedTuple):
    """Each field is None where nothing says."""

    part: str | None = None
    """`feet`, `bust`, `whole`, `lower`, `outer` or `upper`."""
    wearer: str | None = None
    """`children`, `women` or `men`."""


@lru_cache(maxsize=16_384)
def garment_of(*names: str | None) -> Garment:
    """What some `names` of one product say. The first that says something counts, and its last noun.

    >>> garment_of("Women's Dress Shirts"), garment_of(None, "Boot Cut Jeans")
    (Garment(part='upper', wearer='women'), Garment(part='lower', wearer=None))
    """
    texts = [_words(name) for name in names if name]
    parts = (max((found.end(), part) for part, found in hits)[1] for text in texts if (hits := _matches(_PARTS, text)))
    return Garment(next(parts, None), next(filter(None, map(_wearer, texts)), None))


@lru_cache(maxsize=1_024)
def wearer_of(gender: str | None) -> str | None:
    """The wearer that a cell for the `gender` means."""
    text = _words(gender or "")
    return _LETTERS.get(text) or _wearer(text)


def without_wearer(name: str) -> str:
    """A `name` without its words for the wearer."""
    return " ".join(word for word in name.split() if not _wearer(_words(word)))


def _wearer(text: str) -> str | None:
    found = {wearer for wearer, _ in _matches(_WEARERS, text)}
    return "children" if "children" in found else found.pop() if len(found) == 1 else None


def _words(name: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", re.sub("['’]", "", name.casefold())))


def _matches(kinds: dict[str, str], text: str) -> list[tuple[str, re.Match[str]]]:
    return [(kind, found) for kind, words in kinds.items() for found in re.finditer(rf"\b(?:{words})\b", text)]
