"""A shop's orders as training examples, with the latest days held out."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from sizerun.advisor.features.cases import ask
from sizerun.advisor.features.examples import Examples
from sizerun.advisor.features.replay import describe
from sizerun.advisor.history.lines import KEPT, arrange
from sizerun.advisor.history.memory import study, survey
from sizerun.data.calendar import first_of_latest
from sizerun.data.catalog import Catalog
from sizerun.errors import InputError
from sizerun.io import Orders, Source, read_catalog, read_orders
from sizerun.messages import Setting, counted
from sizerun.notes import Note
from sizerun.runtime.arrays import Ints
from sizerun.settings.reading import ReadOptions

FEWEST_PURCHASES, FEWEST_HELD_OUT = 100, 20
MOST_EXAMPLES = 3_000_000
"""The most lines to train on, which bounds the memory. By default, all epochs together see about as many."""

_EXCHANGE_DAYS = 45
_THIN = 2_000  # kept purchases, below which the shop is warned


class TooLittleDataError(InputError):
    """The orders are too few to train on."""


@dataclass(frozen=True)
class TrainingSet:
    """An example for each settled line: given the customer's earlier days, which size was it?"""

    examples: Examples
    offers: pl.DataFrame
    """The styles and sizes, from `offer_table`."""
    line: Ints
    """Each example's line in the memory."""
    label: Ints
    """Which candidate was bought, or -1 if none was."""
    train: Ints
    """The rows to train on."""
    held_out: Ints
    """The kept purchases of the latest days, of which training sees nothing."""
    notes: list[Note]

    @property
    def customer(self) -> Ints:
        """A number for each example's customer."""
        return self.examples.memory.lines.records["first"][self.line]

    def split(self, rows: Ints) -> tuple[Ints, Ints]:
        """Cut some `rows` for validation: those before their latest days, and the kept purchases of those days."""
        days = self.examples.cases.day[rows]
        kept = self.examples.outcome[rows] == KEPT
        cut = first_held_day(days[kept])
        return rows[days < cut], rows[(days >= cut) & kept]


def read_shop(
    orders: Source, catalog: Source | None, returns: Source | None, options: ReadOptions
) -> tuple[Orders, Catalog | None]:
    """Read a shop's `orders`, with its `catalog` and its report of `returns` if it has them, by some `options`."""
    styles = None if catalog is None else read_catalog(catalog, options, facts=True)
    return read_orders(orders, styles, options, returns=returns), styles


def kept_days(orders: Orders, return_window: int) -> Ints:
    """The day of each purchase among some `orders` that was kept, or outlasted the `return_window`.

    It refuses orders that have too few of them to train on.
    """
    overdue = pl.col("day") + return_window <= pl.max("day")
    days = orders.frame.select(pl.col("day").filter((pl.col("outcome") == "kept").fill_null(overdue))).to_series()
    if len(days) < FEWEST_PURCHASES:
        raise _too_little(orders, counted(len(days), "kept purchase"), return_window)
    return days.to_numpy()


def first_held_day(days: Ints) -> int:
    """Where the latest tenth of some purchases' `days` begins. A small shop gives up to a quarter, a large one less."""
    count = min(max(len(days) // 10, min(len(days) // 4, 2_000)), 50_000)
    return first_of_latest(days, count)


def prepare(
    orders: Orders, catalog: Catalog | None, size_order: Sequence[str], return_window: int, secret: bytes
) -> TrainingSet:
    """Make the training set of a shop.

    Args:
        orders: Its checked order lines.
        catalog: Its styles and their size runs, if it has a catalog.
        size_order: The user's own order of sizes.
        return_window: The days after which a line with no outcome counts as kept.
        secret: The key of the hashes that stand for e-mail addresses.
    """
    frame = arrange(orders.frame, secret)
    table, meanings, notes = survey(frame, catalog, size_order)
    until = first_held_day(kept_days(orders, return_window))
    memory = study(table, frame, meanings, return_window, until)

    records = memory.lines.records
    (line,) = np.nonzero(records["known"] <= memory.today)
    if len(line) > MOST_EXAMPLES:
        line = np.sort(line[np.argsort(records["day"][line], kind="stable")[-MOST_EXAMPLES:]])
        notes.append(Note(f"The latest {MOST_EXAMPLES:,} lines are the examples. Earlier ones count as history."))
    cases = ask(frame.drop("id", "row", strict=False)[line], memory)
    label = cases.find(memory.assortment.offers["size"][records["offer"][line]])
    examples = Examples(memory, cases, describe(cases, memory), records["outcome"][line])
    choice = np.diff(cases.start) > 1
    train = np.flatnonzero(choice & (label >= 0) & (cases.day < until))
    held_out = np.flatnonzero(choice & (cases.day >= until) & (examples.outcome == KEPT))
    taught = int((examples.outcome[train] == KEPT).sum())
    if min(taught // 2, len(held_out)) < FEWEST_HELD_OUT:
        found = f"{counted(taught, 'kept purchase')} to learn from and {len(held_out):,} on later days to check on"
        raise _too_little(orders, f"{found}, in styles that come in two sizes or more", return_window)

    unlisted = int(((label < 0) & choice).sum())
    if catalog and unlisted:
        notes.append(
            Note(f"{counted(unlisted, 'line')} in sizes that the catalog does not list count only as history.")
        )
    if not catalog:
        effect = ", so a size is advised only once someone has ordered the style in it."
        notes.append(Note("There is no ", Setting("catalog"), effect))
    if (examples.outcome == KEPT).all():
        notes.append(
            Note("No line was returned, so the advisor learns what people order, whether or not it fits.", warning=True)
        )
    if taught < _THIN:
        notes.append(
            Note(f"With only {taught:,} kept purchases to learn from, expect it to keep quiet often.", warning=True)
        )
    return TrainingSet(examples, table, line, label, train, held_out, notes)


def with_exchanges(training_set: TrainingSet) -> TrainingSet:
    """A `training_set` in which a line that was exchanged asks for the size that was kept in the end.

    That is what its customer should have been told. The kept lines alone show a style that runs small to fit those
    few who put up with it.
    """
    examples, lines = training_set.examples, training_set.examples.memory.lines
    offers = examples.memory.assortment.offers[["style", "size"]][lines.records["offer"]]
    table = pl.DataFrame({name: lines.records[name] for name in ("first", "day", "outcome", "known")})
    table = table.with_columns(style=offers["style"], size=offers["size"]).with_row_index("line")
    table = table.filter(pl.col("known") <= lines.today, pl.len().over("first", "style") > 1).sort("day", "line")
    kept = table.filter(outcome=KEPT).select("first", "style", kept_day="day", kept_size="size")
    back = table.filter(pl.col("outcome") != KEPT).join_asof(
        kept,
        left_on="day",
        right_on="kept_day",
        by=["first", "style"],
        strategy="forward",
        tolerance=_EXCHANGE_DAYS,
        check_sortedness=False,
    )
    back = back.filter(pl.col("kept_day") > pl.col("day"), pl.col("kept_size") != pl.col("size"))
    back = back.unique(["first", "style", "day"], keep="first", maintain_order=True)
    fits = np.zeros(len(lines.records), np.uint64)
    fits[back["line"].to_numpy()] = back["kept_size"].to_numpy()
    found = examples.cases.find(fits[training_set.line])
    exchanged = (found >= 0) & (training_set.label >= 0)
    since = examples.cases.day[training_set.held_out].min()
    return replace(
        training_set,
        examples=replace(examples, outcome=np.where(exchanged, KEPT, examples.outcome)),
        label=np.where(exchanged, found, training_set.label),
        held_out=np.union1d(training_set.held_out, np.flatnonzero(exchanged & (examples.cases.day >= since))),
    )


def _too_little(orders: Orders, found: str, return_window: int) -> TooLittleDataError:
    message = (
        f"{orders.name}: too little data to advise on: {found}. The advisor needs at least {FEWEST_PURCHASES} kept "
        "purchases over several days, and does well from a few thousand. Export a longer period, or add a size chart."
    )
    if orders.frame["outcome"].has_nulls():
        message += f" A line with no outcome counts as kept once it is {return_window} days older than the last order."
    return TooLittleDataError(message)
