"""Sizes that stand inside a variant's title or a SKU."""

import re
from collections import Counter
from collections.abc import Collection
from typing import NamedTuple

from sizerun.sizes import words
from sizerun.sizes.labels import parse_size

_MARK = re.compile(rf"(?i)(?:{words.SIZE}|tg|eur?|uk|us)[.:]?")
_COUNTED = re.compile(r"(?i)(?:pack|pk|pairs?|pcs|pieces?|den|denier|oz|ml)\W?")


class Parts(NamedTuple):
    style: str | None = None
    colour: str | None = None
    size: str | None = None


def split_variant(variant: str) -> Parts:
    """The colour and size among a variant's options.

    >>> split_variant("Black/White / L/XL")
    Parts(style=None, colour='Black/White', size='L/XL')
    """
    options = [option.strip() for option in re.split(r" / | \| |, |; |,(?=[^\W\d]+:)", variant)]
    if len(options) == 1 and not parse_size(variant).known:
        options = [option.strip() for option in variant.split("/")]
    options = [re.sub(rf"(?i)^(?:{words.SIZE}|colou?r) ?: ?", "", option) for option in options]
    sized = [at for at, option in enumerate(options) if parse_size(option).known]
    if not sized:
        return Parts()
    # A waist and a length, or a band and a cup, may be two options. Otherwise the last size is the size.
    for at in sized:
        for glue in ("x", ""):
            both = glue.join(options[at : at + 2])
            if at + 1 < len(options) and parse_size(both).system in ("waist x length", "bra"):
                return Parts(None, " / ".join(options[:at] + options[at + 2 :]) or None, both)
    size = options.pop(sized[-1])
    return Parts(None, " / ".join(options) or None, size)


def split_title(title: str) -> Parts:
    """Read a `title` like Shopify's `Tee - Navy / M`, or Amazon's `Tee (Navy, M)` and `Tee, Navy, M`."""
    for layout in (r"(.+) [-–] (.+)", r"(.+?) \((.+)\)", r"(.+?), ((?:[^,]+, )?[^,]+)", r"(.+?) / (.+)"):
        if (parts := re.fullmatch(layout, title)) and (options := split_variant(parts[2])).size:
            return options._replace(style=parts[1])
    return Parts()


def split_siblings(titles: Collection[str]) -> dict[str, Parts]:
    """The sizes in some `titles` that differ from their siblings in that one word, if most titles do.

    >>> split_siblings([f"{name} {size} Plum" for name in ("Maxi", "Slip") for size in "246"])["Slip 4 Plum"]
    Parts(style='Slip Plum', colour=None, size='4')
    """
    families: dict[tuple[str, int], dict[str, str]] = {}
    for title in titles:
        own = title.split()
        for at in _places_of_sizes(own):
            families.setdefault((" ".join(own[:at] + own[at + 1 :]), at), {})[title] = own[at].rstrip(",;")
    runs = {family: sizes for family, sizes in families.items() if len(sizes) > 1}
    uses = Counter(size for sizes in runs.values() for size in sizes.values())
    # The numbers of a series of models are not shared by other styles, as sizes are.
    runs = {family: sizes for family, sizes in runs.items() if sum(uses[size] > 1 for size in sizes.values()) > 1}
    choices = (
        (_likeness(title.split(), at), title, Parts(style, None, size))
        for (style, at), sizes in runs.items()
        for title, size in sizes.items()
    )
    found = {title: parts for _, title, parts in sorted(choices, key=lambda choice: choice[0])}
    return found if len(found) >= len(titles) / 2 else {}


def _places_of_sizes(title: list[str]) -> list[int]:
    """The 3 of `3 Pack` is none."""
    sized = (at for at in range(1, len(title)) if parse_size(title[at].rstrip(",;")).known)
    return [at for at in sized if not _COUNTED.fullmatch("".join(title[at + 1 : at + 2]))]


def _likeness(title: list[str], at: int) -> tuple[bool, bool, int]:
    """How like the size one word is. A model's number, as in `Pegasus 39 EU 42`, is unmarked and comes first."""
    return bool(_MARK.fullmatch(title[at - 1])), parse_size(title[at].rstrip(",;")).system != "number", at


def split_skus(skus: Collection[str]) -> dict[str, Parts]:
    """The size at the end of each of some `skus`, as in `TEE-NVY-XL` or `XDG38`, if they do end in sizes."""
    found = {sku: parts for sku in skus if (parts := _split_sku(sku)).size}
    endings = {parts.size for parts in found.values()}
    stems = {parts.style for parts in found.values()}
    # Serial numbers also parse as sizes, but there are as many of them as there are SKUs.
    serial = len(endings) > 100 or (len(stems) == 1 and len(endings) > 30)
    return {} if serial or len(found) < 0.6 * len(skus) else found


def _split_sku(sku: str) -> Parts:
    for layout in (
        r"(.+?)[-_ ./]([^-_ ]+-[^-_ ]+)",
        r"(.+)[-_ ]([^-_ ]+)",
        r"(.+)[./]([^./]+)",
        r"(.*[A-Za-z])([0-5]\d(?:[.,]5)?)",
    ):
        parts = re.fullmatch(layout, sku)
        if not parts or re.match(r"0\d\d", parts[2]) or not (size := parse_size(parts[2])).known:
            continue
        narrow = size.form == "waist x length" or size.second <= 2
        if "-" not in parts[2] or (size.form and narrow):  # the 12-38 of AB-12-38 is no range
            return Parts(parts[1], None, parts[2])
    return Parts()
