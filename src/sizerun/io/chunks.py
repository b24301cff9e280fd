"""Parquet that is too large for memory, in chunks that are each read as they would be as part of the whole."""

from collections.abc import Callable
from functools import partial
from math import ceil

import polars as pl

from sizerun.data.catalog import NAMES
from sizerun.data.disk import rows_at_once
from sizerun.io.by_cells import roles_by_cells
from sizerun.io.files import Chunk, OneSource, Source, path_of, readable
from sizerun.io.filetypes.parquet import in_batches, is_parquet, scan_parquet
from sizerun.io.headers import assign_roles
from sizerun.io.roles import TIME_ROLES
from sizerun.io.schema import Schema
from sizerun.io.sheets import Sheet
from sizerun.settings.reading import ReadOptions

_MOST_WITNESSES = 20_000
_FIGURES = (
    "units",
    "stock",
    "opening_stock",
    "closing_stock",
    "receipts",
    "movement",
    "returned",
    "demand",
    "on_order",
)


def is_large(source: Source | None) -> bool:
    """Whether a `source` is Parquet with more rows than are worked on at once."""
    total = sum(_files(source)[1])
    return total > rows_at_once(total)


def _files(source: Source | None) -> tuple[list[pl.LazyFrame], list[int]]:
    """The Parquet files of a source, if it has any, and their numbers of rows."""
    if not (path := path_of(source)) or not is_parquet(path):
        return [], []
    with readable(path):
        files = scan_parquet(path.resolve())
        return files, [file.select(pl.len()).collect().item() for file in files]


def chunks_of(source: Source, schema: Schema, options: ReadOptions) -> list[OneSource]:
    """The chunks of a `source` that `is_large`, and otherwise none. Its `schema` and `options` say what to witness."""
    files, heights = _files(source)
    total = sum(heights)
    if total <= rows_at_once(total) or not (path := path_of(source)):
        return []
    with readable(path):
        batches = in_batches([file for file, height in zip(files, heights, strict=True) if height])
        blank = pl.concat((pl.DataFrame(schema=one.collect_schema()) for one in batches), how="diagonal_relaxed")
        batches = [pl.concat([blank.lazy(), batch], how="diagonal_relaxed") for batch in batches]
        head, options = Sheet(batches[0].head(5_000).collect(), path.name), options.for_table(schema.name)
        roles = assign_roles(head, schema.roles, options)
        by_cells = roles_by_cells(head, roles, schema, options)[0]
        witnesses = _witnesses(batches, head.frame[0], roles | by_cells)
    step = ceil(total / ceil(total / rows_at_once(total)))
    pieces: dict[int, list[pl.LazyFrame]] = {}
    before = 0
    for file, height in zip(files, heights, strict=True):
        for start in range(before - before % step, before + height, step):
            first, stop = max(start - before, 0), min(start + step - before, height)
            pieces.setdefault(start, []).append(file.slice(first, stop - first))
        before += height
    return [Chunk(own, witnesses, path, start, by_cells) for start, own in pieces.items()]


def _witnesses(batches: list[pl.LazyFrame], model: pl.DataFrame, roles: dict[str, str]) -> pl.DataFrame:
    """Rows that every chunk is read with, so that all settle a doubtful spelling in the same way.

    There is one for each spelling of a date, of a number in text, and of a name that may carry a size; and one with a
    value in each naming column. Their other cells are those of the `model`, a real row, so they add no product.
    """
    schema = model.schema
    times = [roles[role] for role in (*TIME_ROLES, "year", "received_on") if role in roles]
    spelt = [[roles[role]] for role in _FIGURES if role in roles and not schema[roles[role]].is_numeric()]
    spelt += [times] * any(not schema[header].is_temporal() for header in times)
    names = list({roles[role] for role in NAMES if role in roles})
    spelt += [names] * ("size" not in roles or "style" not in roles)

    def gathered(query: Callable[[pl.LazyFrame], pl.LazyFrame], most: int = _MOST_WITNESSES) -> pl.DataFrame:
        found = query(model.clear().lazy()).collect()
        for batch in batches:
            if found.height >= most:
                break
            found = query(pl.concat([found, query(batch).collect(engine="streaming")]).lazy()).head(most).collect()
        return found

    values = [gathered(partial(_distinct, list(set(headers)))) for headers in spelt if headers]
    values += [gathered(partial(_first_with, header, names), 1) for header in names]
    rows = (model.drop(one.columns).join(one, how="cross").select(model.columns) for one in values)
    return pl.concat([model.clear(), *rows])


def _distinct(headers: list[str], rows: pl.LazyFrame) -> pl.LazyFrame:
    return rows.select(headers).unique(maintain_order=True)


def _first_with(header: str, headers: list[str], rows: pl.LazyFrame) -> pl.LazyFrame:
    return rows.select(headers).drop_nulls(header).head(1)
