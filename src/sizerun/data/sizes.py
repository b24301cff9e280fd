"""The size labels of a shop's tables, read together."""

from collections.abc import Sequence

import polars as pl

from sizerun.data.labels import labels_of
from sizerun.data.rows import Rows, unify_labels
from sizerun.data.text import is_unsized
from sizerun.errors import InputError
from sizerun.messages import Setting, column, listed
from sizerun.notes import Note
from sizerun.sizes import Size, in_given_order, looks_like_date, parse_size, read_sizes

MOST_SIZES = 10_000


def unify_sizes(tables: dict[str, Rows], order: Sequence[str]) -> tuple[dict[str, Rows], list[Size], list[Note]]:
    """Merge the spellings of each size, as the first of some `tables` that has it spells it.

    Returns the tables with one Enum for `size`, the meaning of each of its labels in the user's `order`, and notes.
    """
    meanings: dict[str, Size] = {}

    def size_runs() -> list[list[str]]:
        named = (rows for rows in tables.values() if "style" in rows and "size" in rows)
        pairs = [rows.distinct("style", "size").select("style", "size").cast(pl.String) for rows in named]
        if not pairs:
            return []
        return pl.concat(pairs).filter(pl.col("size").is_not_null()).group_by("style").agg("size")["size"].to_list()

    def read(labels: list[str]) -> dict[str, Size]:
        if len(labels) > MOST_SIZES:
            problem = f"There are more than {MOST_SIZES:,} sizes. If the size is in another column, name it with "
            raise InputError(problem, column("size"))
        meanings.update(read_sizes((label for label in labels if not is_unsized(label)), size_runs))
        return meanings

    unified = unify_labels(tables, "size", meanings=read)
    labels = labels_of(next(rows for rows in unified.values() if "size" in rows).labels("size")[0])
    wanted = [meanings.get(label) or parse_size(label) for label in order]
    return unified, in_given_order([meanings[label] for label in labels], wanted), _notes(meanings, labels, wanted)


def _notes(meanings: dict[str, Size], labels: list[str], ordered: list[Size]) -> list[Note]:
    spelling = {meanings[label]: label for label in labels}
    merged = [f"{label} is {spelling[size]}" for label, size in meanings.items() if spelling.get(size, label) != label]
    dates = [f'"{label}"' for label in labels if looks_like_date(label)]
    unknown = [one for one in labels if not (meanings[one].known or looks_like_date(one) or meanings[one] in ordered)]
    notes = [Note(f"Spellings of one size were merged: {listed(merged, 8)}.")] if merged else []
    if dates:
        cure = "Export again with the size column as text. Until then each is kept as a size of its own"
        notes.append(Note(f"Excel seems to have turned these sizes into dates: {listed(dates)}. {cure}.", warning=True))
    if unknown:
        problem = f"Sizes not recognised, and put last: {listed(unknown)}. "
        notes.append(Note(problem, Setting("size_order"), " places them.", warning=True))
    return notes
