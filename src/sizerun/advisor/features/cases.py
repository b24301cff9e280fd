"""Queries as arrays: who asks, what they had ordered by then, and the candidate sizes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from sizerun.advisor.history.assortment import ALWAYS, DESCRIPTION, NEVER, Assortment
from sizerun.advisor.history.purchases import PurchaseHistory
from sizerun.advisor.history.experience import Past
from sizerun.advisor.history.scales import PlacedScales
from sizerun.advisor.history.memory import Memory
from sizerun.advisor.history.keys import key, keys_of, slots
from sizerun.runtime.arrays import Flags, Floats, Ints, Records, elements, offsets, owners


@dataclass(frozen=True)
class Cases:
    """The arrays down to `tags` have an element for each query."""

    day: Ints
    first: Ints
    stop: Ints
    """The customer's lines of earlier days are `first:stop` in the `history`."""
    measures: Floats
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
    worn_start: Ints
    worn: Ints
    """Likewise, the sizes that the shopper says they wear."""
    offers: Records
    labels: pl.Series
    offer_tags: Ints
    worn_brands: dict[int, str | None]
    history: PurchaseHistory

    def past(self, memory: Memory) -> Past:
        return memory.past._replace(lines=self.history.lines, offers=self.history.offers)

    def __len__(self) -> int:
        return len(self.day)

    def find(self, sizes: Ints) -> Ints:
        """For each query, which of its candidates has the size with a key; -1 if none has."""
        owner, found = owners(self.start), np.full(len(self), -1)
        (hits,) = np.nonzero(self.offers["size"][self.candidate] == sizes[owner])
        found[owner[hits]] = hits - self.start[owner[hits]]
        return found


class Live(NamedTuple):
    """What a running shop knows, and the advisor's own memory does not. Both are by the query's row."""

    histories: Mapping[int, PurchaseHistory]
    sold_out: Mapping[int, Sequence[str]]


def ask(queries: pl.DataFrame, memory: Memory, live: Live | None = None) -> Cases:
    assortment, history = memory.assortment, memory.everyone
    day = queries["day"].fill_null(memory.today).to_numpy().astype(np.int64)
    first, stop = memory.lines.before(keys_of(queries["customer"]), day)
    browsing = queries["day"].is_null().to_numpy(writable=True)
    if live and live.histories:
        browsing[list(live.histories)] = True
        history, first, stop = history.beside(live.histories, first, stop, day)
    measures = memory.knowledge.measures.of(queries)
    measures[stop > first] = np.where(
        np.isnan(own := measures[stop > first]), history.measures[stop[stop > first] - 1], own
    )

    style = slots(assortment.index, keys_of(queries["style"]))
    style[assortment.styles["since"].to_numpy()[style] > day] = 0
    used, ranges = np.unique(style, return_inverse=True)
    held = elements(assortment.start, used)
    offers, labels, tags = assortment.offers.take(held), assortment.labels.gather(held), memory.tags[used]
    lengths = np.diff(assortment.start)[used]
    sized = np.minimum.reduceat(np.append(offers["offered"], NEVER), offsets(lengths)[:-1])
    guessed = (np.where(lengths > 0, sized, NEVER)[ranges] > day) & ~(stocked := _given(queries, "sizes"))
    unusual, in_stock = stocked.copy(), dict[int, list[str]]()
    if stocked.any():  # sizes that the style is known to come in need no range of their own
        names, since, ends = labels.to_list(), offers["offered"].tolist(), offsets(lengths).tolist()
        in_stock = dict(zip(np.flatnonzero(stocked).tolist(), queries["sizes"].filter(stocked).to_list(), strict=True))
        for at, sizes in in_stock.items():
            usual = {names[one] for one in range(*ends[ranges[at] : ranges[at] + 2]) if since[one] <= day[at]}
            unusual[at] = not usual.issuperset(sizes)

    worn_brands: dict[int, str | None] = {}
    worn, worn_count = np.zeros(0, np.int64), np.zeros(len(day), np.int64)
    if len(odd := np.flatnonzero(guessed | unusual | _given(queries, "wears"))):
        extra = _Extra(memory)
        wanted = queries[odd].select(DESCRIPTION, "^(style|sizes|wears)$").iter_rows(named=True)
        asked = [extra.add(row, style[at], day[at], guessed[at]) for at, row in zip(odd, wanted, strict=True)]
        more, more_tags = memory.knowledge.assort(extra.table())
        ranges[odd] = [len(used) + own if own else ranges[at] for at, (own, _) in zip(odd, asked, strict=True)]
        worn_count[odd] = [len(wears) for _, wears in asked]
        said = [number for _, wears in asked for number in wears]
        worn = len(offers) + more.start[said]
        worn_brands = dict(zip(worn.tolist(), more.styles["brand"].gather(said), strict=True))
        offers, labels = np.concatenate([offers, more.offers], dtype=offers.dtype), pl.concat([labels, more.labels])
        tags, lengths = np.concatenate([tags, more_tags]), np.concatenate([lengths, np.diff(more.start)])

    candidate = elements(offsets(lengths), ranges).astype(np.int32)
    days = np.repeat(day.astype(np.int32), lengths[ranges])
    considered = offers["considered"][candidate] <= days
    start = offsets(considered)[offsets(lengths[ranges])]
    candidate, offered = candidate[considered], (offers["offered"][candidate] <= days)[considered]
    listed, out = partial(_listed, start, offers["size"][candidate], memory.knowledge.scales), np.zeros_like(offered)
    if live or in_stock:
        out = listed(live.sold_out if live else {}) | np.repeat(stocked, np.diff(start)) & ~listed(in_stock)
    return Cases(
        day,
        first,
        stop,
        measures,
        guessed,
        browsing,
        tags[ranges],
        start,
        candidate,
        offered & ~out,
        out,
        offsets(worn_count),
        worn,
        offers,
        labels,
        tags.repeat(lengths, axis=0),
        worn_brands,
        history,
    )


def _listed(start: Ints, sizes: Ints, scales: PlacedScales, lists: Mapping[int, Sequence[str]]) -> Flags:
    """Which candidates, whose `sizes` are keys, are in their query's list."""
    listed = np.zeros(len(sizes), np.bool_)
    for row, labels in lists.items():
        own, keys = slice(start[row], start[row + 1]), set(map(scales.size_key, labels))
        listed[own] = [size in keys for size in sizes[own].tolist()]
    return listed


def _given(queries: pl.DataFrame, name: str) -> Flags:
    if name not in queries.columns or not queries[name].count():
        return np.zeros(queries.height, np.bool_)
    return (queries[name].list.len().fill_null(0) > 0).to_numpy()


class _Extra:
    """The ranges that are in no catalog: of new styles, of what is in stock, and of what shoppers say they wear."""

    def __init__(self, memory: Memory) -> None:
        self.memory = memory
        self.numbers: dict[tuple[Any, ...], int] = {}

    def add(self, query: dict[str, Any], style: int, day: int, guessed: bool) -> tuple[int, list[int]]:
        """The number of the query's own range, or 0 if it needs none, and those of the sizes that it wears."""
        assortment, sizes, wears = self.memory.assortment, query.pop("sizes", None), query.pop("wears", None)
        if style:
            query |= {
                name: value for name, value in assortment.styles.row(style, named=True).items() if value is not None
            }
            del query["since"]
        own = 0
        if sizes:
            known = slice(*assortment.start[style : style + 2])
            others = assortment.labels[known].filter(assortment.offers["considered"][known] <= day)
            own = self._number(query, (*sizes, *others), len(sizes), listed=bool(len(others)))
        elif guessed:
            usual = self._usual_sizes(query["category"])
            own = self._number(query | {"style": query["style"] if style else None}, usual, len(usual), listed=True)
        worn = [
            self._number(self._worn(one["brand"], one["size"], query["category"]), (one["size"],), 1, listed=True)
            for one in wears or ()
        ]
        return own, worn

    def table(self) -> pl.DataFrame:
        rows = [
            {**dict(description), "range": number, "size": size, "out": at >= stocked, "listed": listed}
            for (description, sizes, stocked, listed), number in self.numbers.items()
            for at, size in enumerate(sizes)
        ]
        text = dict.fromkeys(["style", "brand", "category"], pl.String)
        table = pl.DataFrame(rows, schema_overrides=text | {"range": pl.UInt64}, infer_schema_length=None)
        return table.with_columns(since=ALWAYS)

    def _number(self, description: dict[str, Any], sizes: tuple[str, ...], stocked: int, *, listed: bool) -> int:
        return self.numbers.setdefault((tuple(description.items()), sizes, stocked, listed), len(self.numbers) + 1)

    def _usual_sizes(self, category: str | None) -> tuple[str, ...]:
        return self.memory.knowledge.scales.usual_sizes(key(category))

    def _worn(self, brand: str | None, size: str, category: str | None) -> dict[str, Any]:
        """The shopper means the query's category, unless the brand has that size only in another."""
        categories = _categories_with(self.memory.assortment, key(brand), self.memory.knowledge.scales.size_key(size))
        same = not categories or key(category) in map(key, categories)
        return {"style": None, "brand": brand, "category": category if same else categories[0]}


def _categories_with(assortment: Assortment, brand: int, size: int) -> list[str | None]:
    (offers,) = np.nonzero((assortment.offers["brand"] == brand) & (assortment.offers["size"] == size) & (brand > 0))
    found = assortment.styles["category"].gather(np.searchsorted(assortment.start, offers, "right") - 1)
    return found.value_counts().sort("count", "category", descending=True)["category"].to_list()
