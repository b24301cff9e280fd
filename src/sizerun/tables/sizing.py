"""A file's size labels, read together and put in the user's order."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace

from sizerun.errors import InputError
from sizerun.sizes import Size, is_blank, looks_like_date, parse_size, read_sizes
from sizerun.tables.notes import Note, listed

MOST_SIZES = 10_000


def size_meanings(labels: list[str], styles: Callable[[], Iterable[Collection[str]]]) -> dict[str, Size]:
    if len(labels) > MOST_SIZES:
        raise InputError(f"There are more than {MOST_SIZES:,} sizes. Is the size in another column? See --column")
    return read_sizes((label for label in labels if not is_blank(label)), styles)


def in_order(sizes: list[Size], order: Sequence[str], meaning: dict[str, Size]) -> list[Size]:
    """The sizes with the user's order for their position. Sizes that the user left out come last."""
    if not order:
        return sizes
    wanted = [meaning.get(label.strip()) or parse_size(label) for label in order]
    ladder = wanted + sorted(set(sizes) - set(wanted))
    family = next((size.family for size in wanted if size.known), "listed")
    if all(size.known for size in wanted):
        return [replace(size, position=ladder.index(size), note=repr(size)) for size in sizes]
    return [
        Size(family, ladder.index(size)) if size in wanted else replace(size, position=ladder.index(size))
        for size in sizes
    ]


def size_notes(meaning: dict[str, Size], kept: list[str], order: Sequence[str]) -> list[Note]:
    spelling = {meaning[label]: label for label in kept}
    merged = [f"{label} is {spelling[size]}" for label, size in meaning.items() if spelling.get(size, label) != label]
    dates = [f'"{label}"' for label in kept if looks_like_date(label)]
    ordered = set(map(parse_size, order))
    unknown = [
        label for label in kept if not (meaning[label].known or looks_like_date(label) or meaning[label] in ordered)
    ]
    notes = [Note(f"Spellings of one size were merged: {listed(merged, 8)}.")] if merged else []
    if dates:
        cure = "Export again with the size column as text. Until then each is kept as a size of its own"
        notes.append(Note(f"Excel seems to have turned these sizes into dates: {listed(dates)}. {cure}.", True))
    if unknown:
        notes.append(Note(f"Sizes not recognised, and put last: {listed(unknown)}. --size-order places them.", True))
    return notes
