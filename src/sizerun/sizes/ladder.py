"""Labels read together: which are one size, and which sizes form one system."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace
from itertools import pairwise

from sizerun.sizes.labels import Size, parse_size


def read_sizes(labels: Iterable[str], styles: Callable[[], Iterable[Collection[str]]] = list) -> dict[str, Size]:
    """The size that each label means, in the light of the others.

    `styles` gives the labels of each style. It is called only to settle whether `8` is the file's `UK 8`.
    """
    sizes = {label: parse_size(label) for label in labels}
    for settle in (_settle_pairs, _settle_six_x, _settle_lengths, _settle_notes):
        sizes |= settle(sizes)
    return sizes | _settle_scales(sizes, styles)


def order_sizes(labels: Iterable[str]) -> list[str]:
    """Labels from the smallest size to the largest, a system at a time.

    >>> order_sizes(["XL", "small", "2XL", "M"])
    ['small', 'M', 'XL', '2XL']
    """
    sizes = read_sizes(labels)
    return sorted(sizes, key=lambda label: (sizes[label].family, sizes[label].scale, sizes[label]))


def _settle_pairs(sizes: dict[str, Size]) -> dict[str, Size]:
    """SM is small beside MD and LG, but S/M beside ML or LXL."""
    paired = any(label.casefold() in ("ml", "lxl") for label in sizes)
    return {label: parse_size("S/M") for label in sizes if paired and label.casefold() == "sm"}


def _settle_six_x(sizes: dict[str, Size]) -> dict[str, Size]:
    """6X is a plus size beside 5X, and otherwise the children's size between 6 and 7."""
    six_x, child = parse_size("6X"), Size("number", 6.5, note="x")
    return {label: child for label, size in sizes.items() if size == six_x and parse_size("5X") not in sizes.values()}


def _settle_lengths(sizes: dict[str, Size]) -> dict[str, Size]:
    """32/34 is a range beside 36/38, but a waist and a length beside 32/32 or 32/36."""
    doubtful = {
        label: size
        for label, read in sizes.items()
        if read.form == "range" and (size := parse_size(re.sub("[/-]", "x", label))).form == "waist x length"
    }
    pairs = {(size.position, size.second) for size in doubtful.values()}
    two_lengths = len({waist for waist, _ in pairs}) < len(pairs)
    jeans = two_lengths or any(size.form == "waist x length" for size in sizes.values())
    return {label: size for label, size in doubtful.items() if jeans and size.second <= 36}


def _settle_notes(sizes: dict[str, Size]) -> dict[str, Size]:
    """M is the file's `M (38/40)`, unless the file has another kind of M as well."""
    noted = defaultdict(set)
    for label, size in sizes.items():
        if size.known and size.note and ("(" in label or size.note[0].isdigit()):
            noted[replace(size, note="")].add(size)
    return {label: min(noted[size]) for label, size in sizes.items() if len(noted.get(size, ())) == 1}


def _settle_scales(sizes: dict[str, Size], styles: Callable[[], Iterable[Collection[str]]]) -> dict[str, Size]:
    """38 is `EU 38` in a file with no other scale. 8 is `UK 8` only if one style is sold under both."""
    scaled = defaultdict(set)
    for size in sizes.values():
        if size.scale:
            scaled[replace(size, scale="")].add(size)
    twins = {label: min(scaled[size]) for label, size in sizes.items() if len(scaled.get(size, ())) == 1}
    if not twins or {size.scale for size in sizes.values()} <= {"", "EU", "cm"}:
        return twins
    proven = {
        twins[label].scale
        for labels in styles()
        for label in labels
        if label in twins and any(sizes[other].scale == twins[label].scale for other in labels)
    }
    return {label: size for label, size in twins.items() if size.scale in proven}


def split_systems(sizes: Sequence[Size], styles: Iterable[Collection[int]]) -> list[tuple[str, list[int]]]:
    """Cut a group's sizes into systems: the name of each, and its sizes as indexes into `sizes`.

    `styles` has the sizes of each of the group's styles. Forms of one family that meet in a style, such as
    S and M/L, are one system. So is a label that was not understood with the sizes that it stands among.
    """
    runs = sorted({tuple(sorted(style)) for style in styles})
    present = sorted({index for run in runs for index in run})
    kind = _kinds(sizes, present)
    for run in runs:
        for first, second in pairwise(sorted(run, key=lambda index: _bridge_order(sizes[index]))):
            a, b = sizes[first], sizes[second]
            same_count = a.family == b.family and (a.scale == b.scale or not a.scale)
            if kind[first] != kind[second] and (same_count or not b.known):
                kind = {index: kind[first] if was == kind[second] else was for index, was in kind.items()}
    systems = defaultdict(list)
    for index in present:
        systems[kind[index]].append(index)
    names = [_name([sizes[index] for index in members]) for members in systems.values()]
    return [
        (name if names.count(name) == 1 else f"{name} from {sizes[members[0]].position:g}", members)
        for name, members in zip(names, systems.values(), strict=True)
    ]


def _bridge_order(size: Size) -> tuple[bool, str, str]:
    return not size.known, size.family, size.scale


def _kinds(sizes: Sequence[Size], present: list[int]) -> dict[int, int]:
    """A number for each way of counting. A leap, as from a dress's 14 to a waist's 28, starts a new one."""
    kinds, count = {}, 0
    ordered = sorted(present, key=lambda index: (sizes[index].family, sizes[index].system, sizes[index]))
    for before, index in pairwise([ordered[0], *ordered]):
        a, b = sizes[before], sizes[index]
        leap = b.known and b.position - a.position > 8 and b.position > 1.4 * a.position
        count += leap or (a.family, a.system) != (b.family, b.system)
        kinds[index] = count
    return kinds


def _name(sizes: list[Size]) -> str:
    names = [size.system for size in sizes if size.known] or ["other"]
    return max(sorted(set(names)), key=names.count)
