"""Demand in one set of sizes, restated in another: `M/L` from `M` and `L`, or a waist from its lengths."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from sizerun.sizes.labels import Size, as_range, parse_size
from sizerun.sizes.missing import estimate_at
from sizerun.sizes.scale import SizeScale

_SLACK = 1e-6
_TWO_AXES = "waist x length"

Conversion = dict[Size, dict[Size, float]]
"""For each wanted size, the part that it takes of each source. A source that the curve lacks is to be estimated."""


class _Piece(NamedTuple):
    """The demand for one `single` size, which is counted under a `source`."""

    source: Size
    single: Size


def convert(curve: Mapping[Size, float], run: Sequence[Size]) -> Conversion:
    """Where each size of a style takes its demand from. What two of its sizes both cover, they share equally.

    >>> from sizerun.sizes import parse_size
    >>> small, medium, pair = map(parse_size, ["S", "M", "S/M"])
    >>> convert({small: 0.4, medium: 0.6}, [pair]) == {pair: {small: 1.0, medium: 1.0}}
    True

    Args:
        curve: The share of each size that is known.
        run: The style's sizes.
    """
    if all(size in curve for size in run):
        return {size: {size: 1.0} for size in run}
    restated = _in_terms_of(curve, run)
    among = {*curve, *restated}
    pieces = {size: _pieces(own, curve, among) for size, own in zip(run, restated, strict=True)}
    takers = Counter(piece for own in pieces.values() for piece in own)
    found: Conversion = {size: {} for size in run}
    for size, own in pieces.items():
        for piece in own:
            part = 1.0 if piece.source == piece.single else _split(piece.source, curve, among)[piece.single]
            found[size][piece.source] = found[size].get(piece.source, 0.0) + part / takers[piece]
    return found


def covered_labels(run: Collection[str], known: Collection[str], meanings: Mapping[str, Size]) -> frozenset[str]:
    """A run as some curves would list it. A size that covers none of theirs stays as it is.

    Args:
        run: The labels of a style's sizes.
        known: Those of the curves.
        meanings: Of both.
    """
    if len(run) < 2 or all(label in known for label in run):
        return frozenset(run)
    label_of = {meanings[label]: label for label in known}
    found = convert(dict.fromkeys(sorted(label_of), 1.0), [meanings[label] for label in run])
    covered = {label: [label_of[one] for one in found[meanings[label]] if one in label_of] for label in run}
    return frozenset(one for label, own in covered.items() for one in own or [label])


def may_be_a_run(label: str, among: Collection[Size]) -> bool:
    """Whether a `label` such as `3-8` spans more than two whole sizes, as the sizes that it is `among` count them."""
    size = ("/" not in label and as_range(label)) or parse_size(label)
    (size,) = _in_terms_of(among, [size])
    waists = [_single(one, one.position) for one in among if one.form == _TWO_AXES]
    return sum(single.form == "age" or single.position % 1 != 0.5 for single in _singles(size, [*among, *waists])) > 2


def _in_terms_of(known: Collection[Size], run: Sequence[Size]) -> list[Size]:
    """A run without what only one side says: its country, a note, or the one length that it comes in."""
    ours, theirs = ({size.scale for size in side if size.family == "number"} for side in (run, known))
    if len(ours) == 1 and not ours & theirs and ("" in theirs or (ours == {""} and len(theirs) == 1)):
        run = [replace(size, scale=min(theirs)) if size.family == "number" else size for size in run]
    lengths = {size.second for size in run if size.form == _TWO_AXES}
    if len(lengths) == 1 and not any(size.form == _TWO_AXES for size in known):
        run = [replace(size, second=0.0, form="") if size.form == _TWO_AXES else size for size in run]
    return [size if size in known else _twin(size, known) for size in run]


def _twin(size: Size, known: Collection[Size]) -> Size:
    """The known size that differs only in that one of the two has a note, as `7M` and `7` do; or else the size."""
    twins = [one for one in known if replace(one, note=size.note) == size and not (one.note and size.note)]
    return twins[0] if len(twins) == 1 else size


def _pieces(size: Size, curve: Mapping[Size, float], among: Collection[Size]) -> list[_Piece]:
    singles = _singles(size, among)
    if size in curve:
        return [_Piece(size, single) for single in singles]
    pieces = [piece for single in singles for piece in _sources(single, curve, among)]
    alike = any(_in_line(one, size) and (one.form, one.second) == (size.form, size.second) for one in curve)
    if alike and not any(piece.source in curve for piece in pieces):  # a further pair follows the known pairs
        return [_Piece(size, size)]
    return pieces


def _sources(single: Size, curve: Mapping[Size, float], among: Collection[Size]) -> list[_Piece]:
    if single in curve:
        return [_Piece(single, single)]
    if holders := [one for one in curve if _is_combined(one) and single in _singles(one, among)]:
        return [_Piece(one, single) for one in holders]
    in_line = [one for one in curve if _in_line(one, single)]
    waists = [one for one in in_line if one.form == _TWO_AXES]
    if not single.form and waists and not _is_among(single, [one for one in in_line if not one.form]):
        own = [one for one in waists if one.position == single.position]
        if own or _is_among(single, waists):
            lengths = own or sorted({replace(one, position=single.position) for one in waists})
            return [_Piece(one, one) for one in lengths]
    return [_Piece(single, single)]


def _is_among(size: Size, others: Sequence[Size]) -> bool:
    """Whether it is near enough to count in the same way. A dress's 14 is not among waists from 28."""
    return any(abs(one.position - size.position) <= 8 for one in others)


def _singles(size: Size, among: Collection[Size]) -> list[Size]:
    """The sizes that a pair or range covers, from the smallest. Any other size covers itself."""
    if not _is_combined(size):
        return [size]
    in_line = [one for one in among if _in_line(one, size) and (one.form == "age") == (size.form == "age")]
    if size.form == "age":
        return _ages_within(size, in_line) or [size]
    low, high = _ends(size)
    plain = [one for one in in_line if not one.form]
    ends = {end for one in in_line if _is_combined(one) for end in _ends(one)} | {low, high}
    whole = SizeScale.of(sorted({*plain, *(_single(size, end) for end in ends)})).whole_size
    # Plus sizes such as 1X lie between the letters, and are no part of a pair.
    inside = {one.position: one for one in plain if _within(one, size) and one.position % 1 != 0.25}
    positions = {round(float(at), 2) for at in (*np.arange(low, high, whole), high)}
    return sorted(({at: _single(size, at) for at in positions} | inside).values())


def _ages_within(size: Size, ages: Sequence[Size]) -> list[Size]:
    """Ages are spans of time, so 0-6M is 0-3M and 3-6M. A newborn's size is smaller than any of them."""
    inside = [one for one in ages if one != size and one.position > 0 and _within(one, size)]
    spans = [one for one in inside if one.second]
    narrowest = [one for one in spans if not any(other.second < one.second and _within(other, one) for other in spans)]
    return sorted(narrowest or inside)


def _split(size: Size, curve: Mapping[Size, float], among: Collection[Size]) -> dict[Size, float]:
    """The part of a combined size that each of its singles has, by the slope and bend of the curve there."""
    singles = _singles(size, among)
    if len(singles) == 1 or size not in curve:
        return dict.fromkeys(singles, 1 / len(singles))
    line = [one for one in curve if _in_line(one, size) and (one.form == size.form or not one.form)]
    each = {one.position: curve[one] / len(_singles(one, among)) for one in sorted(line)}
    wanted = np.array([one.position for one in singles])
    whole = np.diff(wanted).max() or 1.0
    parts = estimate_at(np.array(list(each)) / whole, np.array(list(each.values())), wanted / whole)
    return dict(zip(singles, (parts / parts.sum()).tolist(), strict=True))


def _single(combined: Size, position: float) -> Size:
    return replace(combined, position=position, second=0.0, form="", note="")


def _is_combined(size: Size) -> bool:
    return size.second > 0 and not size.has_second_axis


def _in_line(one: Size, other: Size) -> bool:
    return (one.family, one.scale, one.fit) == (other.family, other.scale, other.fit)


def _ends(size: Size) -> tuple[float, float]:
    return round(size.position - size.second / 2, 2), round(size.position + size.second / 2, 2)


def _within(inner: Size, outer: Size) -> bool:
    return abs(inner.position - outer.position) <= (outer.second - inner.second) / 2 + _SLACK
