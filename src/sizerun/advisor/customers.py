"""One customer's part of an advisor's history: to show, to add to, and to erase."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace

import numpy as np
import polars as pl

from sizerun.advisor.lines import arrange
from sizerun.advisor.memory import remember
from sizerun.advisor.model import Advisor
from sizerun.advisor.names import keys_of, pseudonyms
from sizerun.errors import NothingLeftError
from sizerun.tables import ReadOptions, read_orders

SOMEONE = "someone"
"""The only customer of an advisor that was `narrowed`."""


def lines_of(advisor: Advisor, customer: str) -> pl.DataFrame:
    first, stop = _span(advisor, customer)
    return advisor.memory.lines.frame[first:stop].cast({pl.Categorical: pl.String})


def narrowed(advisor: Advisor, customer: str, newer: pl.DataFrame, replaced: Collection[str]) -> Advisor:
    """An advisor for one customer, with their `newer` orders, and without their lines whose ids were `replaced`.

    It has all the shop's experience and nobody else's lines, so its cost does not grow with the history.
    """
    parts = [lines_of(advisor, customer).filter(~pl.col("id").is_in(list(replaced)).fill_null(False))]
    with suppress(NothingLeftError):
        read = read_orders(
            newer.with_columns(customer=pl.lit(SOMEONE)), advisor.catalog, ReadOptions(), traits=advisor.traits
        )
        parts.append(read.frame.cast({pl.Categorical: pl.String}))
    frame = pl.concat(parts, how="diagonal_relaxed").with_columns(customer=pl.lit(SOMEONE))
    memory, window = advisor.memory, advisor.settings.return_window
    return replace(
        advisor, memory=remember(arrange(frame, b""), advisor.offers, memory.knowledge, memory.present, window)
    )


def without(advisor: Advisor, customer: str) -> Advisor:
    """The advisor with none of the customer's lines. Its weights, and its counts by style and brand, stay."""
    (first, stop), memory = _span(advisor, customer), advisor.memory
    frame = pl.concat([memory.lines.frame[:first], memory.lines.frame[stop:]])
    return replace(
        advisor,
        memory=remember(frame, advisor.offers, memory.knowledge, memory.trained, advisor.settings.return_window),
    )


def _span(advisor: Advisor, customer: str) -> tuple[int, int]:
    keys = keys_of(pseudonyms(pl.Series([customer]), advisor.secret))
    first, stop = advisor.memory.lines.before(keys, np.array([2**20 - 1]))
    return int(first[0]), int(stop[0])
