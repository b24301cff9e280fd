"""Labels read together: which are one size, and which sizes form one system."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace
from itertools import pairwise

from sizerun.sizes.labels import Size, as_range, parse_size
from sizerun.sizes.scale import SizeScale

_LONGEST_USUAL_LEG = 36  # inches


def read_sizes(labels: Iterable[str], styles: Callable[[], Iterable[Collection[str]]] = list) -> dict[str, Size]:
    """The size that each of some `labels` means, in the light of the others.

    `styles` gives the labels of each style. It is called only to settle whether `8` is the file's `UK 8`, and
    whether `9M` is a shoe.
    """
    sizes = {label: parse_size(label) for label in labels}
    for settle in (_settle_pairs, _settle_languages, _settle_six_x, _settle_ranges, _settle_lengths, _settle_notes):
        sizes |= settle(sizes)
    sizes |= _settle_widths(sizes, styles)
    return sizes | _settle_scales(sizes, styles)


def order_sizes(labels: Iterable[str]) -> list[str]:
    """Some `labels` from the smallest size to the largest, a system at a time.

    >>> order_sizes(["XL", "small", "2XL", "M"])
    ['small', 'M', 'XL', '2XL']
    """
    sizes = read_sizes(labels)
    ordered = sorted(sizes, key=lambda label: sizes[label].order)
    if len({size.scale for size in sizes.values()} - {""}) > 1:  # UK and EU sizes do not take turns
        ordered.sort(key=lambda label: (not sizes[label].known, sizes[label].family, sizes[label].scale))
    return ordered


def scales_of(runs: Iterable[Sequence[str]]) -> dict[tuple[str, ...], SizeScale]:
    """The scale of each of some `runs` of labels, which stand in order, as they do in a table of curves."""
    distinct = set(map(tuple, runs))
    meanings = read_sizes({label for run in distinct for label in run})
    sizes = {run: [meanings[label] for label in run] for run in distinct}
    return {run: SizeScale.of(in_given_order(own, own)) for run, own in sizes.items()}


def in_given_order(sizes: Sequence[Size], order: Sequence[Size]) -> list[Size]:
    """Some `sizes`, moved along their first axis so that they stand in a user's `order`.

    A size stays as far from the one before it as their labels say, or else comes a whole size after it. So children's
    shoes in 12, 12.5, 13, 1 become 12, 12.5, 13, 14. Sizes that the order leaves out come after those in it.
    """
    if not order:
        return list(sizes)
    family = next((size.family for size in order if size.known), "listed")
    given = set(order)

    def place(size: Size) -> tuple[str, float | str]:
        return (size.family, size.position) if size.known else (family, size.note)

    whole = SizeScale.of(sorted(size for size in given if size.family == family)).whole_size
    positions: dict[tuple[str, float | str], float] = {}
    latest: dict[str, Size] = {}
    for size in [*order, *sorted(size for size in set(sizes) - given if size.known)]:
        if (own := place(size)) in positions:
            continue
        before, latest[own[0]] = latest.get(own[0]), size
        if before is None:
            positions[own] = size.position if size.known else 0.0
        else:
            gap = size.position - before.position if size.known and before.known else 0
            positions[own] = positions[place(before)] + (gap if gap > 0 else whole)
    return [
        replace(size, family=place(size)[0], position=positions[place(size)]) if place(size) in positions else size
        for size in sizes
    ]


def merge_orders(runs: Iterable[Sequence[str]]) -> list[str]:
    """All the labels of some `runs` of sizes, in the order of each, and otherwise in the usual order.

    >>> merge_orders([["12", "13", "1"], ["13", "1", "2"], ["S", "M"]])
    ['S', 'M', '12', '13', '1', '2']
    """
    smaller: dict[str, set[str]] = {}
    for run in set(map(tuple, runs)):
        for at, label in enumerate(run):
            smaller.setdefault(label, set()).update(run[max(at - 1, 0) : at])
    waiting, merged = order_sizes(sorted(smaller)), dict[str, None]()
    while waiting:
        ready = next((label for label in waiting if smaller[label] <= merged.keys()), waiting[0])
        waiting.remove(ready)
        merged[ready] = None
    return list(merged)


def _settle_pairs(sizes: dict[str, Size]) -> dict[str, Size]:
    """SM is small beside MD and LG, but S/M beside ML or LXL."""
    paired = any(label.casefold() in ("ml", "lxl") for label in sizes)
    return {label: parse_size("S/M") for label in sizes if paired and label.casefold() == "sm"}


def _settle_languages(sizes: dict[str, Size]) -> dict[str, Size]:
    """Beside G, P is small and no petite, and XG comes after any GG. Beside LL, 3L is XXL and no long 3."""
    labels = {label.casefold(): label for label in sizes}
    steps = {"p": -1} if {"g", "gg", "pp"} & labels.keys() and "s" not in labels else {}
    steps |= {"xg": 3, "eg": 3, "xgg": 4, "egg": 4} if "gg" in labels else {}
    steps |= {f"{count}l": count for count in range(2, 10)} if "ll" in labels else {}
    return {labels[text]: Size("letter", step) for text, step in steps.items() if text in labels}


def _settle_six_x(sizes: dict[str, Size]) -> dict[str, Size]:
    """6X is a plus size beside 5X, and otherwise the children's size between 6 and 7."""
    six_x, child = parse_size("6X"), Size("number", 6.5, note="x")
    return {label: child for label, size in sizes.items() if size == six_x and parse_size("5X") not in sizes.values()}


def _settle_ranges(sizes: dict[str, Size]) -> dict[str, Size]:
    """35-40 is a range, unless the file has jeans in the usual lengths."""
    jeans = {label: size for label, size in sizes.items() if size.form == "waist x length"}
    if any(size.second <= _LONGEST_USUAL_LEG for size in jeans.values()):
        return {}
    return {label: size for label in jeans if (size := as_range(label))}


def _settle_lengths(sizes: dict[str, Size]) -> dict[str, Size]:
    """32/34 is a range beside 36/38, but a waist and a length beside 32/32 or 32/36."""
    doubtful = {
        label: size
        for label, read in sizes.items()
        if read.form == "range"
        and (size := parse_size(re.sub("[/-]", "x", label))).form == "waist x length"
        and size.second <= _LONGEST_USUAL_LEG
    }
    pairs = {(size.position, size.second) for size in doubtful.values()}
    two_lengths = len({waist for waist, _ in pairs}) < len(pairs)
    jeans = two_lengths or any(size.form == "waist x length" for size in sizes.values())
    return doubtful if jeans else {}


def _settle_notes(sizes: dict[str, Size]) -> dict[str, Size]:
    """M is the file's `M (38/40)`, unless the file has another kind of M as well."""
    noted = defaultdict(set)
    for label, size in sizes.items():
        if size.known and size.note and ("(" in label or size.note[0].isdigit()):
            noted[replace(size, note="")].add(size)
    return {label: min(noted[size]) for label, size in sizes.items() if len(noted.get(size, ())) == 1}


def _settle_widths(sizes: dict[str, Size], styles: Callable[[], Iterable[Collection[str]]]) -> dict[str, Size]:
    """9M is a shoe of medium width beside 9W or 9.5M, unless the file also counts months in that way."""
    found = {label: re.fullmatch(r"(?i)(\d\d?(?:\.5)?) ?m", label.replace(",", ".")) for label in sizes}
    numbers = {label: float(parts[1]) for label, parts in found.items() if parts}
    other_widths = {size.position for label, size in sizes.items() if re.fullmatch(r"(?i)[\d.,]+ ?(n|w+|\d?e+)", label)}
    shoes = any(number % 1 or (number < 12 and number in other_widths) for number in numbers.values())
    if not shoes or any(not 3 < number < 18 for number in numbers.values()):
        return {}
    ages = {label for label, size in sizes.items() if size.form == "age" and label not in numbers}
    if ages and any(ages & set(own) and numbers.keys() & set(own) for own in styles()):
        return {}
    return {label: Size("number", number, note="medium") for label, number in numbers.items()}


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
