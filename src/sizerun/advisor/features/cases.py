"""Queries as arrays: who asks, what they had ordered by then, and the candidate sizes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from sizerun.advisor.features.size_runs import runs_of
from sizerun.advisor.history.experience import Past
from sizerun.advisor.history.keys import key, keys_of
from sizerun.advisor.history.memory import Memory
from sizerun.advisor.history.purchases import PurchaseHistory
from sizerun.advisor.history.scales import PlacedScales
from sizerun.io.orders.queries import SOMEONE_ELSE
from sizerun.runtime.arrays import Flags, Floats, Ints, Records, elements, offsets, owners


@dataclass(frozen=True)
class Cases:
    """The arrays down to `tags` have an element for each query."""

    day: Ints
    first: Ints
    stop: Ints
    """The customer's lines of earlier days are `first:stop` in the `history`."""
    measures: Floats
    bodies: Floats
    """All `MEASURES`, as far as the query or the customer's orders give them."""
    market: Ints
    style: Ints
    """Both are keys."""
    preference: Ints
    """-1 for a snug fit, and 1 for a loose one."""
    guessed: Flags
    """Whether nothing says which sizes the style comes in."""
    browsing: Flags
    """Whether the shopper is only looking, and not known to have bought on the query's day."""
    tags: Ints
    start: Ints
    candidate: Ints
    """The candidates of query i are the `offers` at `candidate[start[i]:start[i + 1]]`."""
    offered: Flags
    sold_out: Flags
    """For each candidate, whether it may be advised, and whether it is known to be out of stock."""
    worn_start: Ints
    worn: Ints
    """The sizes that the shopper of query i says they wear are at `worn[worn_start[i]:worn_start[i + 1]]`."""
    offers: Records
    labels: pl.Series
    offer_tags: Ints
    worn_brands: dict[int, str | None]
    foreign_wears: Mapping[int, str]
    """By the query's row, a size as the shopper gave it, which was converted or else could not be used."""
    history: PurchaseHistory

    def past(self, memory: Memory) -> Past:
        """The `memory` as the kernels read it, with the lines of these queries' customers in the place of its own."""
        return memory.past._replace(lines=self.history.lines, offers=self.history.offers)

    def __len__(self) -> int:
        return len(self.day)

    def find(self, sizes: Ints) -> Ints:
        """For each query, which of its candidates has the size whose key is in `sizes`; -1 if none has."""
        owner = owners(self.start)
        found = np.full(len(self), -1)
        (hits,) = np.nonzero(self.offers["size"][self.candidate] == sizes[owner])
        found[owner[hits]] = hits - self.start[owner[hits]]
        return found


class Live(NamedTuple):
    """What a running shop knows, and the advisor's own memory does not. Both are by the query's row."""

    histories: Mapping[int, PurchaseHistory]
    sold_out: Mapping[int, Sequence[str]]


def ask(queries: pl.DataFrame, memory: Memory, live: Live | None = None) -> Cases:
    """The cases of some checked `queries`, by what the `memory` holds and by anything that is known `live`.

    A column `history_until` hides the customer's lines from that day on.
    """
    day = queries["day"].fill_null(memory.today).to_numpy().astype(np.int64)
    browsing = queries["day"].is_null().to_numpy(writable=True)
    history = memory.everyone
    until = queries["history_until"].fill_null(pl.Series(day)).to_numpy() if "history_until" in queries else day
    first, stop = memory.lines.before(keys_of(queries["customer"]), until)
    if live and live.histories:
        browsing[list(live.histories)] = True
        history, first, stop = history.beside(live.histories, first, stop, day)
    runs = runs_of(queries, day, memory)
    is_own = np.ones(len(day), np.bool_)
    if "wearer" in queries and queries["wearer"].count():
        is_own = queries["wearer"].is_null().to_numpy()
        parts = {
            row: _worn_by(queries.row(row, named=True), history, first[row], stop[row], memory)
            for row in np.flatnonzero(~is_own).tolist()
        }
        history, first, stop = history.beside(parts, first, stop, day)

    measures = memory.knowledge.measures.of(queries)
    returning = (stop > first) & is_own
    stated = measures[returning]
    measures[returning] = np.where(np.isnan(stated), history.measures[stop[returning] - 1], stated)
    bodies = memory.knowledge.measures.bodies(measures)
    if "measurements" in queries:
        bodies = np.where(np.isnan(given := queries["measurements"].to_numpy()), bodies, given)

    counts = runs.lengths[runs.run]
    in_run = elements(offsets(runs.lengths), runs.run).astype(np.int32)
    days = np.repeat(day.astype(np.int32), counts)
    considered = runs.offers["considered"][in_run] <= days
    start = offsets(considered)[offsets(counts)]
    candidate = in_run[considered]
    offered = (runs.offers["offered"][in_run] <= days)[considered]

    sold_out = np.zeros_like(offered)
    if live or runs.in_stock:
        sizes = runs.offers["size"][candidate]
        _mark_sold_out(sold_out, start, sizes, memory.knowledge.scales, runs.in_stock, listed=False)
        _mark_sold_out(sold_out, start, sizes, memory.knowledge.scales, live.sold_out if live else {}, listed=True)
    return Cases(
        day=day,
        first=first,
        stop=stop,
        measures=measures,
        bodies=bodies,
        market=keys_of(queries["market"]),
        style=keys_of(queries["style"]),
        preference=queries["fit_preference"].fill_null(0).to_numpy() if "fit_preference" in queries else 0 * day,
        guessed=runs.guessed,
        browsing=browsing,
        tags=runs.tags[runs.run],
        start=start,
        candidate=candidate,
        offered=offered & ~sold_out,
        sold_out=sold_out,
        worn_start=offsets(runs.worn_count),
        worn=runs.worn,
        offers=runs.offers,
        labels=runs.labels,
        offer_tags=runs.tags.repeat(runs.lengths, axis=0),
        worn_brands=runs.worn_brands,
        foreign_wears=dict(queries.with_row_index().select("index", "foreign_wears").drop_nulls().rows())
        if "foreign_wears" in queries
        else {},
        history=history,
    )


def _worn_by(query: dict[str, Any], history: PurchaseHistory, first: int, stop: int, memory: Memory) -> PurchaseHistory:
    """The part of an account's lines that are of the query's `wearer`: those near that size, or else none."""
    rows = np.arange(first, stop if query["wearer"] != SOMEONE_ELSE else first)
    offers = history.offers[history.lines["offer"][rows]]
    (size,) = memory.knowledge.scales.placed(
        np.array([key(query["category"])], np.uint64), pl.Series([query["wearer"]])
    )
    named = offers[offers["size"] == size["size"]]
    if not len(named):
        return history.part(rows[:0])
    size = size if size["scale"] in named["scale"] else named[-1]
    reach = np.where(offers["scale"] == size["scale"], 1.3 * size["step"], 1.0)
    return history.part(rows[np.abs(offers["place"] - size["place"]) <= reach])


def _mark_sold_out(
    sold_out: Flags, start: Ints, sizes: Ints, scales: PlacedScales, lists: Mapping[int, Sequence[str]], *, listed: bool
) -> None:
    """Mark the candidates, whose `sizes` are keys, that are `listed` for their query, or else those that are not."""
    for row, labels in lists.items():
        own = slice(start[row], start[row + 1])
        keys = set(map(scales.size_key, labels))
        sold_out[own] |= np.array([(size in keys) == listed for size in sizes[own].tolist()], np.bool_)
