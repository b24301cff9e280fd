"""From a shop's records of stock to the dated counts of its history.

How the records are written is judged on a sample of whole styles. Each finding adds a step, which the sample takes at
once, and all the styles take at the end. Counts that need no step stay as they were read.
"""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl

from sizerun.data.by_style import rewritten, sample_of
from sizerun.data.calendar import NO_DAY, REACH, day_name, period_edges, usual_step
from sizerun.data.history import History, StockRecord
from sizerun.data.rows import ROWS, Rows
from sizerun.data.text import plain
from sizerun.io.sales.ledger import Ledger
from sizerun.io.stock import balances, logs, serving, single_count, steps
from sizerun.io.stock.following import Falls
from sizerun.io.stock.kinds import COUNTS, MOVEMENTS, RECEIPTS, SOLD, TODAY
from sizerun.io.stock.series import SAMPLE, added_up, keys_of
from sizerun.io.stock.spellings import find_respellings, respelt
from sizerun.messages import Piece, Setting, listed
from sizerun.notes import Note
from sizerun.runtime.arrays import Ints


def with_dated_counts(history: History, records: dict[str, Ledger], count_day: int | None, last_day: int) -> History:
    """A `history` with the counts that its stock records come to.

    Args:
        history: The sales, before any window.
        records: A table for each kind, with the labels of the history.
        count_day: When a count without a date was taken; by default, at the end of the sales.
        last_day: That end, if conditions left the last sales out.
    """
    work = _Conversion(history, records, last_day)
    if COUNTS in records:
        work.read_counts(records[COUNTS])
    if TODAY in records:
        work.date_count(records[TODAY], count_day)
    if work.sample.keys() == {SOLD}:
        return replace(history, notes=work.notes)
    work.match_locations()
    work.match_sizes()
    if work.single_day is not None:
        work.complete_count(records.get(COUNTS) or records[TODAY])
    if work.changes:
        work.add_up_changes()
    elif work.single_day is not None:
        work.place_count()
    return work.finished()


class _Conversion:
    """The steps that are settled so far, the sample after them, and what its counts now are."""

    def __init__(self, history: History, records: dict[str, Ledger], last_day: int) -> None:
        self.history, self.records, self.notes = history, records, list(history.notes)
        self.tables: dict[str, Rows] = {SOLD: history.sales} | {kind: one.rows for kind, one in records.items()}
        self.sizes = {kind: rows.distinct("style", "size") for kind, rows in self.tables.items()}
        self.styles = pl.concat(self.sizes.values()).group_by("style").agg(pl.sum(ROWS)).sort("style")
        self.stocked = pl.concat(self.sizes[kind] for kind in records).drop(ROWS).unique()
        drawn = sample_of(self.styles.join(self.stocked, "style", "semi"), SAMPLE)
        self.sample = steps.as_figures({kind: rows.of_styles(drawn) for kind, rows in self.tables.items()})
        self.steps: list[steps.Step] = []

        days = history.sales.days()["day"].to_numpy().astype(np.int64) if history.calendar else np.zeros(1, np.int64)
        self.edges = period_edges(days)
        self.weeks = self.edges if usual_step(days) > 1 else np.arange(days[0], days[-1] + 8, 7)
        self.last_sale = max(int(days[-1]), last_day)
        self.role, self.size_runs = "closing_stock", history.size_runs
        self.record: StockRecord = "counts"
        self.count_days: Ints = np.zeros(0, np.int64)
        self.single_day: int | None = None
        """When the count was taken, if there is just one."""
        self.pools: list[serving.Pool] = []

    @property
    def changes(self) -> list[str]:
        """Which of the movements and the receipts are in use."""
        return [kind for kind in (MOVEMENTS, RECEIPTS) if kind in self.sample]

    def read_counts(self, ledger: Ledger) -> None:
        """Settle whether the dated counts of a `ledger` are one count, a log, or a history of counts."""
        counts, self.role = self.sample[COUNTS], ledger.stock_role or "stock"
        self.count_days = ledger.rows.days()["day"].to_numpy().astype(np.int64)
        once = self.role != "opening_stock" and single_count.counts_each_size_once(counts)
        log = None if once else logs.find_log(counts, self.sample[SOLD])
        recounted = logs.has_recounts(counts)
        if log:
            self.record, self.count_days = "log", period_edges(self.count_days)[:-1]
            self._change(COUNTS, partial(logs.carried_forward, log=log, days=self.count_days))
            self._say(f"{ledger.name} has a row only when the stock changes, so each figure holds until the next.")
        elif recounted:
            self._change(COUNTS, partial(logs.once_a_day, closing=self.role != "opening_stock"))
        if once or (recounted and self.role == "stock"):
            self.role = "closing_stock"
        if self.role == "closing_stock" and ledger.roles.get("stock") and (end := _end_of_period(ledger)) is not None:
            self.count_days = pl.DataFrame({"day": self.count_days}).select(end).to_series().to_numpy()
            self._change(COUNTS, lambda rows: rows.with_columns(end))
        if once:
            self.record, self.single_day = "one count", int(self.count_days[-1])
        if self.changes and self.role == "opening_stock":
            self.role, self.count_days = "closing_stock", self.count_days - 1
            self._change(COUNTS, lambda rows: rows.with_columns(pl.col("day") - 1))
        for kind in self.changes if self.role == "stock" else ():
            self._set_aside(kind, f"{ledger.name} does not say whether its counts open or close their periods")

    def date_count(self, ledger: Ledger, day: int | None) -> None:
        """Date the undated count of a `ledger`: on a `day`, or else at the end of the sales."""
        repeated, changing = "units" in ledger.rows, self.changes
        opening = ledger.stock_role == "opening_stock" and not (repeated and ledger.calendar)
        if day is None:
            day = int(self.edges[0] if opening else max(self.edges[-1] - 1, self.last_sale))
        if opening and changing:
            day, opening = day - 1, False
        if COUNTS in self.sample and not self._extends_counts(day, opening):
            return self._set_aside(TODAY, f"it does not follow on from the counts of {self.records[COUNTS].name}")
        if repeated:
            self._change(TODAY, partial(single_count.repeated_count, size_runs=self.size_runs))
        if COUNTS in self.sample:
            self.record, self.single_day = "counts", None
        elif opening:
            self.role = "opening_stock"
        else:
            self.record, self.single_day = "repeated count" if repeated else "one count", day
        self.count_days = np.append(self.count_days, day)
        self._take(partial(steps.with_today, day))
        what = f'"{ledger.roles[ledger.stock_role or "stock"]}" never changes' if repeated else None
        what = what if what and ledger.calendar else f"{ledger.name} has no dates"
        if not self.history.calendar:
            return self._say(f"{what}, so its stock is the count at the {'start' if opening else 'end'} of the sales.")
        when = day_name(day, self.history.calendar)
        return self._say(f"{what}, so it was read as the count of {when}. ", Setting("counted"), " gives another date.")

    def _extends_counts(self, day: int, opening: bool) -> bool:
        """A count off the beat of the others would change their periods, unless it only anchors balances."""
        on_beat = usual_step(np.append(self.count_days, day)) == usual_step(self.count_days)
        later = self.role == "closing_stock" and not opening and day > self.count_days[-1]
        return bool(later and (on_beat or self.changes))

    def match_locations(self) -> None:
        """Put each store's sales with the stock that serves them."""
        if not all("store" in rows for kind, rows in self.sample.items() if kind != SOLD):
            return
        stock = (self.tables[kind] for kind in self.records if "store" in self.tables[kind])
        locations = _names(rows.distinct("store")["store"] for rows in stock)
        if "store" in self.history.sales:
            stores = _names([self.history.sales.distinct("store")["store"]])
            falls = self._falls() if set(stores) - set(locations) and set(locations) - set(stores) else None
            self.pools, notes = serving.find_pools(stores, locations, self.history.locations, falls)
            self.notes += notes
            if self.pools:
                self._take(partial(steps.pool, self.pools))
        elif len(locations) > 1:
            chosen, note = serving.locations_serving(locations, self._falls())
            self.notes.append(note)
            if chosen != locations:
                self._change_stock(lambda rows: rows.filter(pl.col("store").is_in(chosen)))

    def match_sizes(self) -> None:
        """Give the stock's sizes the names that they have in the sales."""
        sold = self.sizes[SOLD].drop(ROWS)
        if sold.join(self.stocked, "style", "semi").join(self.stocked, ["style", "size"], "anti").is_empty():
            return
        if (found := find_respellings(sold, self.stocked, self._falls())).height:
            self._change_stock(partial(respelt, respellings=found))
            self.size_runs = None if self.size_runs is None else respelt(self.size_runs, found).unique()
            pairs = sorted({f"{size} is {sold_as}" for _, size, sold_as in found.iter_rows()})
            self._say(f"Sizes that only the stock has were matched to sizes that only the sales have: {listed(pairs)}.")

    def complete_count(self, ledger: Ledger) -> None:
        """Bring the single count of a `ledger` to one day, and give it the zeros that it left out."""
        day = int(self.count_days[-1])
        self._take(steps.at_common_keys if self.changes else steps.at_keys_of_sales)
        if len(self.count_days) > 1 and not self.changes:
            self._change_counts(partial(single_count.brought_forward, day=day))
            when = day_name(day, self.history.calendar)
            self._say(f"{ledger.name} counts no size twice, so each count was brought to {when}, less the sales since.")
        if self.record == "one count" and not ledger.signs.zero:
            stores = ledger.rows.distinct("store") if "store" in ledger.rows else None
            stores = serving.pooled(stores, self.pools, selling=False) if self.pools and stores is not None else stores
            counted = None if stores is None else stores["store"]
            self._change_counts(partial(single_count.with_empty_shelves, stores=counted, day=day))
            self._say(f"{ledger.name} lists no zeros, so what it lacks has none left.")

    def place_count(self) -> None:
        """Let a single count close a period of the sales, and speak for their stores."""
        day = int(self.count_days[-1])
        if day > self.last_sale + REACH:
            when = day_name(day, self.history.calendar)
            self._say(f"The count of {when} is over {REACH} days after the last sale. It was not used.", warning=True)
        elif day > self.last_sale:
            last = pl.lit(self.last_sale, pl.Int32)
            self._change(COUNTS, lambda rows: rows.with_columns(day=last))
        sales = self.history.sales
        if "store" in sales and "store" not in self.sample[COUNTS] and sales.distinct("store").height > 1:
            self._change_counts(single_count.for_each_store)
            self._say("The count has no stores, so it only shows the sizes that are out in all of them.", warning=True)

    def add_up_changes(self) -> None:
        """Turn receipts and movements into a closing count for every period."""
        self._take(steps.at_common_keys)
        sample, edges, known_from, with_sales = self.sample, self.edges, int(self.edges[0]), False
        if MOVEMENTS in sample:
            if RECEIPTS in sample and balances.hold_the_receipts(sample[MOVEMENTS], sample[RECEIPTS], self.weeks):
                self._set_aside(RECEIPTS, "the movements include the receipts", warning=False)
            with_sales = balances.hold_the_sales(sample[MOVEMENTS], sample[SOLD], self.weeks)
        if with_sales:  # then nothing is known after the last movement, and nothing is missed before the first sale
            last = self.tables[MOVEMENTS].days()["day"][-1]
            edges, known_from = edges[: max(np.searchsorted(edges, last, "right"), 1) + 1], NO_DAY
        self.record = "movements" if MOVEMENTS in sample else "receipts"
        names = " and ".join(self.records[kind].name for kind in self.changes)
        how = ", which include the sales" if with_sales else ", less the sales, plus the returns"
        self._say(
            f"Stock is the sum of the {self.record} in {names}{how}{', anchored on the count' * (COUNTS in sample)}."
        )
        self._take(partial(steps.add_up, with_sales, edges, known_from))
        self.count_days = edges[:-1]
        if COUNTS not in sample and self._lacks_shelves():
            said = "Shelves whose earlier stock is not known have no figures. A count, as a further "
            self._say(said, Setting("stock"), ", would give them theirs.", warning=True)
        if self.history.filtered and not with_sales:
            self._say("Sales that ", Setting("where"), " left out were not taken off the stock.", warning=True)

    def finished(self) -> History:
        """The history, once all styles have taken the steps."""
        if self.pools:
            self._change(COUNTS, lambda rows: added_up(rows, keys_of(rows)))
            self._change(COUNTS, partial(serving.handed_out, pools=self.pools))
        if self.role != "closing_stock" and any(len(pool.stores) > 1 for pool in self.pools):
            self._take(partial(steps.less_the_others, self.pools, period_edges(self.count_days)))
        if self.steps:
            stock = rewritten(
                partial(steps.counts_after, self.steps), self.tables, self.history.scratch, self._workload()
            )
        else:
            stock = self.tables[COUNTS].without(["row", "second"])
        if self.steps and stock.days().is_empty():
            return replace(self.history, notes=self.notes)
        ledger = self.records.get(COUNTS) or next(iter(self.records.values()))
        return replace(
            self.history,
            stock=stock,
            stock_role=self.role,
            stock_header=ledger.roles.get(ledger.stock_role or ""),
            stock_record=self.record,
            size_runs=self.size_runs,
            notes=self.notes,
        )

    def _workload(self) -> pl.DataFrame:
        """The rows of each style, where a count for every day makes many of few."""
        if self.record not in ("log", "receipts", "movements"):
            return self.styles
        drawn = self.styles.join(self.sample[COUNTS], "style", "semi")
        return self.styles.with_columns(
            pl.col(ROWS) * (1 + self.sample[COUNTS].height // max(int(drawn[ROWS].sum()), 1))
        )

    def _lacks_shelves(self) -> bool:
        sales, counts = self.sample[SOLD], self.sample[COUNTS]
        return not sales.join(counts, [key for key in keys_of(sales, counts) if key != "size"], "anti").is_empty()

    def _falls(self) -> Falls | None:
        sales = self.sample[SOLD]
        if MOVEMENTS in self.sample:
            falls = Falls.of_movements(self.sample[MOVEMENTS], sales, self.weeks)
            if falls.stock["units"].clip(0).sum() > 0.15 * float(sales["units"].sum()):  # more than adjustments
                return falls
        if COUNTS not in self.sample or self.single_day is not None:
            return None
        counts = self.sample[COUNTS].with_columns(pl.col("day") - int(self.role != "closing_stock"))
        falls = Falls.of_counts(counts, sales, self.weeks)
        return falls if falls.stock.height else None

    def _take(self, step: steps.Step) -> None:
        self.steps.append(step)
        self.sample = step(self.sample)

    def _change(self, kind: str, change: Callable[[pl.DataFrame], pl.DataFrame]) -> None:
        self._take(lambda frames: frames | {kind: change(frames[kind])})

    def _change_stock(self, change: Callable[[pl.DataFrame], pl.DataFrame]) -> None:
        for kind in sorted(self.sample.keys() - {SOLD, steps.BY_STORE}):
            self._change(kind, change)

    def _change_counts(self, change: Callable[[pl.DataFrame, pl.DataFrame], pl.DataFrame]) -> None:
        """The `change` takes the counts and the sales."""
        self._take(lambda frames: frames | {COUNTS: change(frames[COUNTS], frames[SOLD])})

    def _set_aside(self, kind: str, why: str, *, warning: bool = True) -> None:
        self._take(lambda frames: {name: rows for name, rows in frames.items() if name != kind})
        self._say(f"{self.records[kind].name} was not used: {why}.", warning=warning)

    def _say(self, *pieces: Piece, warning: bool = False) -> None:
        self.notes.append(Note(*pieces, warning=warning))


def _names(columns: Iterable[pl.Series]) -> list[str]:
    return sorted({name for column in columns for name in column})


def _end_of_period(ledger: Ledger) -> pl.Expr | None:
    """The last day of the week or month whose first day a plain count has; None if it has dates."""
    day = pl.col("day").cast(pl.Int32)
    if "month" in ledger.roles:
        return day.cast(pl.Date).dt.month_end().cast(pl.Int32)
    return day + 6 if "week" in ledger.roles or plain(ledger.roles["date"]).startswith("week") else None
