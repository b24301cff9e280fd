"""Customers' own parts of an advisor's history: to show, to add to, and to erase."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import polars as pl

from sizerun.advisor.history.keys import keys_of, pseudonyms
from sizerun.advisor.history.lines import arrange, as_text
from sizerun.advisor.history.memory import remember
from sizerun.advisor.history.purchases import PurchaseHistory
from sizerun.advisor.model import Advisor
from sizerun.advisor.saving.folder import HISTORY
from sizerun.data.catalog import Catalog
from sizerun.data.text import fold
from sizerun.errors import NothingLeftError
from sizerun.io import read_orders
from sizerun.runtime.arrays import counting_from
from sizerun.runtime.storage import replacing
from sizerun.settings.reading import ReadOptions

_LAST_DAY = 2**20 - 1


def lines_of(advisor: Advisor, customers: Sequence[str]) -> pl.DataFrame:
    """The lines that an `advisor` has of some `customers`, with each one's place in that list as its `customer`."""
    keys = keys_of(pseudonyms(pl.Series(customers, dtype=pl.String), advisor.secret))
    first, stop = advisor.memory.lines.before(keys, np.full(len(keys), _LAST_DAY))
    lines = as_text(advisor.memory.lines.frame[counting_from(first, stop - first)])
    return lines.with_columns(customer=pl.Series(np.repeat(np.arange(len(keys)), stop - first)).cast(pl.String))


def updated(
    history: pl.DataFrame | None, sent: pl.DataFrame, catalog: Catalog | None, traits: Sequence[str] | None
) -> pl.DataFrame | None:
    """A `history` with order lines that were `sent` later, which are read with a `catalog` and the advisor's `traits`.

    Each takes the place of its own earlier self: the line with its id, or one with no id that has its customer, style,
    size and day.
    """
    try:
        outcome = pl.col("outcome").replace("cancelled", None)
        newer = as_text(read_orders(sent.with_columns(outcome), catalog, ReadOptions(), traits=traits).frame)
    except NothingLeftError:
        return history
    history = newer.clear() if history is None else as_text(history)
    twin = ["customer", "style", "size", "day"]
    named, nameless = history.filter(pl.col("id").is_not_null()), history.filter(pl.col("id").is_null())
    known = newer.select(twin).join(nameless.unique(twin, keep="first"), twin, "left", maintain_order="left")
    standing = ~pl.col("id").is_in(sent.filter(outcome="cancelled")["id"].implode())
    parts = [
        named.join(newer, ["customer", "id"], "anti").join(newer, ["id", "style", "day"], "anti"),
        nameless.join(newer, twin, "anti"),
        newer.with_columns(pl.col(name).fill_null(known[name]) for name in ("outcome", "outcome_day")).filter(standing),
    ]
    return pl.concat(parts, how="diagonal_relaxed")


def histories_of(advisor: Advisor, lines: pl.DataFrame, count: int) -> list[PurchaseHistory]:
    """A purchase history, as an `advisor` reads it, for each of `count` customers whom some `lines` name by number.

    The cost is that of these lines, whatever the size of the advisor's own history.
    """
    memory = advisor.memory
    offers = advisor.offers.filter(np.isin(advisor.offered_styles, keys_of(lines["style"].unique())))
    own = remember(arrange(lines, b""), offers, memory.knowledge, memory.trained, advisor.settings.return_window)
    history = own.history(memory.located(own.assortment.offers))
    first, stop = own.lines.before(keys_of(pl.int_range(count, eager=True)), np.full(count, _LAST_DAY))
    return [history.part(np.arange(*span)) for span in zip(first, stop, strict=True)]


def saved_customers(folder: Path, like: Sequence[str] | None = None) -> list[str]:
    """The customers of the advisor in a `folder`: all, or at least those that are spelt `like` some names."""
    customers = pl.scan_parquet(folder / HISTORY, glob=False).select(name=pl.col("customer").cast(pl.String))
    if like is not None:
        name = pl.col("name")
        customers = customers.filter(
            name.str.to_lowercase().is_in(list(map(fold, like))) | name.str.contains(r"[^0-9A-Za-z_:-]")
        )
    return customers.drop_nulls().unique().collect()["name"].to_list()


def forget(folder: Path, customers: list[str]) -> None:
    """Take some `customers` out of the history of the advisor in a `folder`. Its weights and its counts stay."""
    history = pl.read_parquet(folder / HISTORY, glob=False)
    with replacing(folder / HISTORY) as scratch:
        history.filter(~pl.col("customer").is_in(customers).fill_null(False)).write_parquet(scratch)
