"""The size run that each query chooses from: its style's, or one that is made up for it."""

from typing import Any, NamedTuple

import numpy as np
import polars as pl

from sizerun.advisor.history.assortment import ALWAYS, DESCRIPTION, NEVER
from sizerun.advisor.history.keys import key, keys_of, slots
from sizerun.advisor.history.memory import Memory
from sizerun.runtime.arrays import Flags, Ints, Records, elements, offsets
from sizerun.sizes import Size, parse_size


class QueriedRuns(NamedTuple):
    """The size runs that a batch of queries needs. The first three arrays have an element for each query."""

    run: Ints
    guessed: Flags
    """Whether nothing says which sizes the style comes in."""
    worn_count: Ints
    """The number of sizes that the shopper says they wear."""
    worn: Ints
    """The offers of those sizes, one query after another."""
    worn_brands: dict[int, str | None]
    """The brand of each of those offers."""
    in_stock: dict[int, list[str]]
    """By the query's row, the only sizes that it says are in stock."""
    lengths: Ints
    tags: Ints
    """The number of sizes in each run, and its tags."""
    offers: Records
    labels: pl.Series
    """The sizes of one run after another."""


def runs_of(queries: pl.DataFrame, day: Ints, memory: Memory) -> QueriedRuns:
    """The size runs of some checked `queries`, as the `memory` knew them on the `day` of each."""
    assortment = memory.assortment
    style = slots(assortment.index, keys_of(queries["style"]))
    style[assortment.styles["since"].to_numpy()[style] > day] = 0
    used, run = np.unique(style, return_inverse=True)
    held = elements(assortment.start, used)
    offers = assortment.offers.take(held)
    lengths = np.diff(assortment.start)[used]

    stocked = _given(queries, "sizes")
    first_offered = np.minimum.reduceat(np.append(offers["offered"], NEVER), offsets(lengths)[:-1])
    first_offered[lengths == 0] = NEVER
    stock = queries["sizes"].filter(stocked).to_list() if stocked.any() else []
    runs = QueriedRuns(
        run=run,
        guessed=(first_offered[run] > day) & ~stocked,
        worn_count=np.zeros(len(day), np.int64),
        worn=np.zeros(0, np.int64),
        worn_brands={},
        in_stock=dict(zip(np.flatnonzero(stocked).tolist(), stock, strict=True)),
        lengths=lengths,
        tags=memory.tags[used],
        offers=offers,
        labels=assortment.labels.gather(held),
    )
    unusual = _stocks_other_sizes(runs, day)
    if unusual.any():
        runs.in_stock.update(_with_both_axes(runs, np.flatnonzero(unusual)))
        unusual = _stocks_other_sizes(runs, day)
    rows = np.flatnonzero(runs.guessed | unusual | _given(queries, "wears"))
    return _with_made_up_runs(runs, rows, queries, style, day, memory) if len(rows) else runs


def _given(queries: pl.DataFrame, name: str) -> Flags:
    """Which queries have a list in a column."""
    if name not in queries.columns or not queries[name].count():
        return np.zeros(queries.height, np.bool_)
    return (queries[name].list.len().fill_null(0) > 0).to_numpy()


def _stocks_other_sizes(runs: QueriedRuns, day: Ints) -> Flags:
    """Which queries have a size in stock that their style is not known to come in."""
    unusual = np.zeros(len(day), np.bool_)
    if not runs.in_stock:
        return unusual
    labels = runs.labels.to_list()
    offered = runs.offers["offered"].tolist()
    start = offsets(runs.lengths).tolist()
    for row, sizes in runs.in_stock.items():
        run = runs.run[row]
        usual = {labels[at] for at in range(start[run], start[run + 1]) if offered[at] <= day[row]}
        unusual[row] = not usual.issuperset(sizes)
    return unusual


def _with_both_axes(runs: QueriedRuns, rows: Ints) -> dict[int, list[str]]:
    """What the queries in some rows have in stock. A bare waist or band stands for all its lengths or cups."""
    labels, start = runs.labels.to_list(), offsets(runs.lengths)
    found = {}
    for row in rows.tolist():
        sizes = {label: parse_size(label) for label in labels[start[runs.run[row]] : start[runs.run[row] + 1]]}
        meant: dict[Size, list[str]] = {}
        for label, size in sizes.items():
            if size.has_second_axis and (bare := Size("number", size.position)) not in sizes.values():
                meant.setdefault(bare, []).append(label)
        found[row] = [whole for label in runs.in_stock[row] for whole in meant.get(parse_size(label), [label])]
    return found


def _with_made_up_runs(
    runs: QueriedRuns, rows: Ints, queries: pl.DataFrame, style: Ints, day: Ints, memory: Memory
) -> QueriedRuns:
    """Append the runs that the queries in some rows need, and that no catalog has."""
    made_up = _MadeUpRuns(memory)
    run = runs.run.copy()
    worn_count = runs.worn_count.copy()
    worn_runs: list[int] = []
    described = queries[rows].select(DESCRIPTION, "^(style|wears)$").iter_rows(named=True)
    for row, query in zip(rows, described, strict=True):
        own, worn = made_up.add(query | {"sizes": runs.in_stock.get(row)}, style[row], day[row], runs.guessed[row])
        if own:
            run[row] = len(runs.lengths) + own
        worn_count[row] = len(worn)
        worn_runs += worn
    more, more_tags = memory.knowledge.assort(made_up.table())
    worn_offers = len(runs.offers) + more.start[worn_runs]
    return runs._replace(
        run=run,
        worn_count=worn_count,
        worn=worn_offers,
        worn_brands=dict(zip(worn_offers.tolist(), more.styles["brand"].gather(worn_runs), strict=True)),
        lengths=np.concatenate([runs.lengths, np.diff(more.start)]),
        tags=np.concatenate([runs.tags, more_tags]),
        offers=np.concatenate([runs.offers, more.offers], dtype=runs.offers.dtype),
        labels=pl.concat([runs.labels, more.labels]),
    )


class _MadeUpRuns:
    """The runs of new styles, of what is in stock, and of what shoppers say they wear. They are numbered from 1."""

    def __init__(self, memory: Memory) -> None:
        self.assortment = memory.assortment
        self.scales = memory.knowledge.scales
        self.numbers: dict[tuple[Any, ...], int] = {}

    def add(self, query: dict[str, Any], style: int, day: int, guessed: bool) -> tuple[int, list[int]]:
        """The number of the query's own run, or 0 if it needs none, and those of the sizes that it wears."""
        sizes = query.pop("sizes", None)
        wears = query.pop("wears", None)
        if style:
            known = self.assortment.styles.row(style, named=True)
            query |= {name: value for name, value in known.items() if value is not None and name != "since"}
        own = 0
        if sizes:
            held = slice(*self.assortment.start[style : style + 2])
            others = self.assortment.labels[held].filter(self.assortment.offers["considered"][held] <= day)
            own = self._number(query, (*sizes, *others), len(sizes), listed=bool(len(others)))
        elif guessed:
            usual = self.scales.usual_sizes(key(query["category"]))
            own = self._number(query | {"style": query["style"] if style else None}, usual, len(usual), listed=True)
        worn = [
            self._number(self._worn(one["brand"], one["size"], query["category"]), (one["size"],), 1, listed=True)
            for one in wears or ()
        ]
        return own, worn

    def table(self) -> pl.DataFrame:
        """The runs as an `offer_table`."""
        rows = [
            {**dict(description), "run": number, "size": size, "out": at >= stocked, "listed": listed}
            for (description, sizes, stocked, listed), number in self.numbers.items()
            for at, size in enumerate(sizes)
        ]
        text = dict.fromkeys(["style", "brand", "category"], pl.String)
        table = pl.DataFrame(rows, schema_overrides=text | {"run": pl.UInt64}, infer_schema_length=None)
        return table.with_columns(since=ALWAYS)

    def _number(self, description: dict[str, Any], sizes: tuple[str, ...], stocked: int, *, listed: bool) -> int:
        """The number of a run, of whose sizes the first `stocked` are in stock."""
        return self.numbers.setdefault((tuple(description.items()), sizes, stocked, listed), len(self.numbers) + 1)

    def _worn(self, brand: str | None, size: str, category: str | None) -> dict[str, Any]:
        """The shopper means the query's category, unless the brand has that size only in another."""
        categories = self.assortment.categories_with(key(brand), self.scales.size_key(size))
        same = not categories or key(category) in map(key, categories)
        return {"style": None, "brand": brand, "category": category if same else categories[0]}
