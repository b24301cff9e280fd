"""The checked rows of a table, in memory or on disk, and the same few questions that can be asked of either."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Protocol, Self

import numpy as np
import polars as pl

from sizerun.data.calendar import LAST_DAY
from sizerun.data.labels import as_labels, codes_of, is_label, numbered, possible_labels, take, tally

ROWS = "rows"


class Portion(Protocol):
    """The rows of some styles, which can be sent to a worker before they are read."""

    def load(self) -> pl.DataFrame:
        """Read them."""


class Rows(ABC):
    """A table with a `style` column. Its label columns are Enums or Categoricals."""

    @property
    @abstractmethod
    def schema(self) -> pl.Schema:
        """The columns and their types."""

    @abstractmethod
    def distinct(self, *names: str) -> pl.DataFrame:
        """The distinct values of the columns with some `names`, and the number of `rows` that have each.

        On disk, these are known for one label column, for `style` with any other but `store`, and for `store` with
        a level.
        """

    @abstractmethod
    def days(self) -> pl.DataFrame:
        """Each `day` in order, with its number of `rows`, and how many of those have a stock figure (`counted`)."""

    @abstractmethod
    def labels(self, name: str) -> tuple[pl.Series, pl.Series | None]:
        """Every label of the column with a `name`, and the rows that each stands for if that is not always one."""

    @abstractmethod
    def relabelled(self, labels: pl.Series) -> Self:
        """The rows with new `labels` for those that the method `labels` gave."""

    @abstractmethod
    def without(self, names: Iterable[str]) -> Self:
        """The rows without the columns with some `names`."""

    @abstractmethod
    def load(self) -> pl.DataFrame:
        """All the rows at once."""

    @abstractmethod
    def of_styles(self, styles: pl.Series) -> pl.DataFrame:
        """The rows of one or more `styles`, which have the type of the `style` column."""

    def styles(self) -> pl.DataFrame:
        """Each `style` and its number of `rows`, in no set order."""
        return self.distinct("style")

    def release(self) -> None:  # noqa: B027
        """Free the space that the rows take on disk, once they have been read for the last time."""

    def __contains__(self, name: str) -> bool:
        return name in self.schema

    @property
    def label_names(self) -> list[str]:
        """The names of the label columns."""
        return [name for name, dtype in self.schema.items() if is_label(dtype)]


@dataclass(frozen=True)
class RowsInMemory(Rows):
    """Rows in a frame. All of them are one `Portion`."""

    frame: pl.DataFrame

    @property
    def schema(self) -> pl.Schema:
        return self.frame.schema

    def distinct(self, *names: str) -> pl.DataFrame:
        ids, examples = numbered(self.frame, names)
        order = np.argsort(examples)  # much as they come in the table
        return self.frame.select(names)[examples[order]].with_columns(pl.Series(ROWS, tally(ids, len(order))[order]))

    def days(self) -> pl.DataFrame:
        if "day" not in self.frame or self.frame.is_empty():
            return pl.DataFrame(schema={"day": pl.Int32, ROWS: pl.Int64, "counted": pl.Int64})
        days = self.frame["day"].to_numpy().view("uint32")
        rows = tally(days, LAST_DAY)
        counted = rows * ("stock" in self.frame)
        if "stock" in self.frame and self.frame["stock"].has_nulls():
            counted = tally(days[self.frame["stock"].is_not_null().to_numpy()], LAST_DAY)
        used = rows.nonzero()[0]
        return pl.DataFrame({"day": used.astype("int32"), ROWS: rows[used], "counted": counted[used]})

    def labels(self, name: str) -> tuple[pl.Series, pl.Series | None]:
        return self.frame[name], None

    def relabelled(self, labels: pl.Series) -> Self:
        return type(self)(self.frame.with_columns(labels))

    def without(self, names: Iterable[str]) -> Self:
        return type(self)(self.frame.drop(names, strict=False))

    def load(self) -> pl.DataFrame:
        return self.frame

    def styles(self) -> pl.DataFrame:
        column = self.frame["style"]
        rows = tally(codes_of(column), len(possible_labels(column)) + 1)[:-1]
        used = rows.nonzero()[0]
        return pl.DataFrame({"style": possible_labels(column).gather(used).cast(column.dtype), ROWS: rows[used]})

    def of_styles(self, styles: pl.Series) -> pl.DataFrame:
        wanted = np.zeros(len(possible_labels(self.frame["style"])) + 1, np.bool_)
        wanted[codes_of(styles)] = True
        return self.frame[np.flatnonzero(take(wanted, codes_of(self.frame["style"])))]


def unify_labels(tables: dict[str, Rows], name: str, **how: Any) -> dict[str, Rows]:
    """Some `tables` with one Enum for the column with a `name`, spelt as the first table that has a label spells it.

    `how` is passed to `as_labels`.
    """
    holders = [key for key, rows in tables.items() if name in rows]
    columns, counts = zip(*(tables[key].labels(name) for key in holders), strict=True)
    merged = as_labels(*columns, counts=counts, **how)
    return tables | {key: tables[key].relabelled(one.alias(name)) for key, one in zip(holders, merged, strict=True)}
