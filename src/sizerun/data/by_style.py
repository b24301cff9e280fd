"""Work on several tables at once, whole styles at a time, with the same result in memory and on disk."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import TypeVar

import polars as pl

from sizerun.data.disk import RowsOnDisk, divide_styles, on_disk
from sizerun.data.labels import lots
from sizerun.data.rows import ROWS, Portion, Rows, RowsInMemory
from sizerun.runtime.partitions import Partitions
from sizerun.runtime.scratch import Scratch

Frames = dict[str, pl.DataFrame]
"""The rows of some styles in each of several tables."""
Result = TypeVar("Result")


def _styles_of(tables: Mapping[str, Rows]) -> pl.DataFrame:
    """Each `style` of some `tables`, which share its Enum, and its `rows` in all of them."""
    return pl.concat(rows.styles() for rows in tables.values()).group_by("style").sum().sort("style")


def sample_of(labels: pl.DataFrame, rows: int) -> pl.Series:
    """Enough of some `labels`, each beside its number of rows, to hold so many `rows`. They are drawn by name."""
    drawn = labels.sort(pl.Series(lots(labels.drop(ROWS))))
    return drawn.filter(pl.col(ROWS).cum_sum() - pl.col(ROWS) < rows).drop(ROWS).to_series()


def each_partition(
    step: Callable[[Frames], Result], tables: Mapping[str, Rows], scratch: Scratch | None
) -> Iterator[Result]:
    """The result of a `step` for each partition of some `tables`. Without a `scratch` folder there is one."""
    return Partitions(_portions(tables, scratch, None), scratch).map(partial(_on_loaded, step))


def rewritten(
    step: Callable[[Frames], pl.DataFrame],
    tables: Mapping[str, Rows],
    scratch: Scratch | None,
    styles: pl.DataFrame | None = None,
) -> Rows:
    """A new table that is made from others.

    Args:
        step: Gives the new rows of some styles.
        tables: Those that it is made from.
        scratch: Where to keep it, unless all is in memory.
        styles: The `rows` that each `style` comes to, if that is many more than it has.
    """
    if scratch is None:
        parts = [] if styles is None else divide_styles(styles).partition_by("partition")
        if len(parts) < 2:
            return RowsInMemory(_on_loaded(step, tables))
        frames = ({name: rows.of_styles(part["style"]) for name, rows in tables.items()} for part in parts)
        return RowsInMemory(pl.concat(map(step, frames), rechunk=True))
    stored, _ = RowsOnDisk.of(partial(_as_chunk, step), _portions(tables, scratch, styles), scratch)
    return stored.with_enums({name: dtype for rows in tables.values() for name, dtype in rows.schema.items()})


def _portions(
    tables: Mapping[str, Rows], scratch: Scratch | None, styles: pl.DataFrame | None
) -> list[Mapping[str, Portion]]:
    if scratch is None:
        return [tables]
    division = divide_styles(_styles_of(tables) if styles is None else styles)
    portions = (on_disk(rows, scratch).portions(division) for rows in tables.values())
    return [dict(zip(tables, own, strict=True)) for own in zip(*portions, strict=True)]


def _on_loaded(step: Callable[[Frames], Result], portions: Mapping[str, Portion]) -> Result:
    return step({name: portion.load() for name, portion in portions.items()})


def _as_chunk(step: Callable[[Frames], pl.DataFrame], portions: Mapping[str, Portion]) -> tuple[pl.DataFrame, None]:
    return _on_loaded(step, portions), None
