"""A buy, as tables."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import polars as pl
import polars.selectors as cs

from sizerun.data.levels import ANY
from sizerun.messages import counted
from sizerun.notes import Note, merged
from sizerun.planning.demand.problem import Problem
from sizerun.planning.solvers.worth import expected_sales
from sizerun.results import Result
from sizerun.runtime.arrays import Ints
from sizerun.sizes import merge_orders

OURS, IN_USE, PLAIN_SHARES = "this buy", "on the curves in use", "on plain sales shares"
STORE_SHARES, CHAIN_SHARES = "on each store's sales shares", "on the chain's sales shares"
"""What a spreadsheet might go by. The one that would do better stands in a result as `PLAIN_SHARES`."""

_FACTS = ("sku", "barcode", "title", "supplier", "cost")


@dataclass(frozen=True, repr=False)
class Buy(Result):
    """An order, or an allocation. `docs/buying.md` describes the columns of each table."""

    notes: list[Note]
    recipes: pl.DataFrame
    """`pack`, `size` and `units`, as `buy` reads its packs."""
    gap: float
    """The most that any buy within the same limits could gain, as a share of this one's expected sales."""
    scan: Callable[[str], pl.LazyFrame] = field(repr=False)
    """Gives each of the `LotTables` by its name."""

    TABLES = ("table", "by_style", "by_pack", "recipes", "outlook", "styles", "changes")

    def _headline(self) -> str:
        ours = self.styles.filter(buy=OURS)
        return f"{counted(float(ours['units'].sum()), 'unit')} of {counted(ours.height, 'style')}"

    def _parts(self) -> dict[str, Any]:
        return super()._parts() | {name: self.scan(name) for name in LotTables._fields}

    @classmethod
    def _from_parts(cls, parts: dict[str, Any]) -> Self:
        return cls(parts["notes"], parts["recipes"], parts["gap"], lambda name: parts[name].lazy())

    @classmethod
    def of(cls, notes: list[Note], recipes: pl.DataFrame, gap: float, scan: Callable[[str], pl.LazyFrame]) -> Self:
        """A buy with some `notes`, `recipes` and `gap`. Of the spreadsheets' buys in `scan`, it shows the best."""

        @cache
        def best_spreadsheet() -> str | None:
            rivals = scan("styles").filter(pl.col("buy").is_in([STORE_SHARES, CHAIN_SHARES]))
            aim = "profit" if "profit" in rivals.collect_schema() else "sold"
            totals = rivals.group_by("buy").agg(pl.sum(aim).round(6)).sort(aim, "buy").collect()
            return str(totals["buy"][-1]) if totals.height else None

        def with_best(name: str) -> pl.LazyFrame:
            if name not in ("styles", "changes") or not (best := best_spreadsheet()):
                return scan(name)
            shown = scan(name).filter(pl.col("buy").is_in([OURS, IN_USE, best]))
            return shown.with_columns(pl.col("buy").replace(best, PLAIN_SHARES))

        return cls(notes, recipes, gap, with_best)

    @cached_property
    def table(self) -> pl.DataFrame:
        """`style`, `store`, `size` and `units`; with packs also `pack` and `packs`; and what the catalog says."""
        return self.lazy_table.collect()

    @property
    def lazy_table(self) -> pl.LazyFrame:
        """The same, without bringing it all into memory. It can be read for as long as this buy exists."""
        return self.scan("table")

    @cached_property
    def by_style(self) -> pl.DataFrame:
        """The supplier's order: each size of each style, over all stores."""
        return self.scan("by_style").collect()

    @cached_property
    def sizes(self) -> list[str]:
        """Every size of the plan's styles, in the order of their scales."""
        runs = self.changes.filter(buy=OURS).group_by("style").agg(pl.col("size").unique(maintain_order=True))
        return merge_orders(runs["size"].unique().to_list())

    @cached_property
    def by_pack(self) -> pl.DataFrame:
        """The number of each `pack` for each style and store. Loose units have no `pack`."""
        if self.recipes.is_empty():
            return pl.DataFrame()
        keys = cs.by_name("style", "colour", "store", "pack", require_all=False)
        return self.lazy_table.group_by(keys, maintain_order=True).agg(pl.first("packs"), pl.sum("units")).collect()

    @cached_property
    def outlook(self) -> pl.DataFrame:
        """What is expected of this buy, and of the same plan bought on other curves, if these curves are right."""
        return _with_sell_through(self.scan("styles").drop("style").group_by("buy", maintain_order=True).sum())

    @cached_property
    def styles(self) -> pl.DataFrame:
        """The same for each style."""
        return _with_sell_through(_by_buy(self.scan("styles")))

    @cached_property
    def changes(self) -> pl.DataFrame:
        """The `units` of each `style` and `size` in each `buy`."""
        return _by_buy(self.scan("changes")).collect()


def _by_buy(table: pl.LazyFrame) -> pl.LazyFrame:
    return table.with_row_index().sort(pl.min("index").over("buy"), "index").drop("index")


def _with_sell_through(sums: pl.LazyFrame) -> pl.DataFrame:
    table, sold = sums.collect(), pl.col("sold")
    share = table.select(sell_through=(sold / (sold + pl.col("left_over"))).fill_nan(None)).to_series()
    return table.insert_column(table.get_column_index("lost"), share)


@dataclass(frozen=True)
class Solution:
    """What to buy for the cells of a problem."""

    loose: Ints
    """For each cell."""
    packed: pl.DataFrame | None = None
    """A row for each `cell` and `pack` that is bought: its `units`, and the number of `packs`."""
    recipes: pl.DataFrame | None = None
    gap: float = 0.0
    """How much more the best possible buy could be worth, at most."""

    @property
    def bought(self) -> Ints:
        """For each cell, loose and in packs."""
        if self.packed is None:
            return self.loose
        packed = np.bincount(self.packed["cell"].to_numpy(), self.packed["units"].to_numpy(), len(self.loose))
        return np.asarray(self.loose + packed, np.int64)


class LotTables(NamedTuple):
    """Some styles' rows of the tables of a `Buy`."""

    table: pl.DataFrame
    by_style: pl.DataFrame
    styles: pl.DataFrame
    changes: pl.DataFrame


@dataclass(frozen=True)
class Lot:
    """The buy for some styles, or for all. It works out each of the `LotTables` when that is first wanted."""

    notes: list[Note]
    problem: Problem
    solution: Solution
    rivals: Callable[[], dict[str, Ints]]

    @cached_property
    def table(self) -> pl.DataFrame:
        """See `Buy`."""
        cells, solution = self._cells, self.solution
        keys, facts = [*self._keys, "store"], [name for name in _FACTS if name in cells]
        if solution.packed is None:
            return cells.select(*keys, "size", "units", *facts)
        loose = pl.DataFrame({"units": solution.loose}).with_row_index("cell").filter(pl.col("units") > 0)
        rows = pl.concat([solution.packed, loose.cast({"cell": pl.Int64})], how="diagonal")
        table = cells.drop("units")[rows["cell"]].hstack(rows).sort("line", maintain_order=True)
        return table.select(*keys, "size", "units", "pack", "packs", *facts)

    @cached_property
    def by_style(self) -> pl.DataFrame:
        """See `Buy`."""
        cells = self._cells
        facts = [name for name in _FACTS if name in cells]
        table = cells.group_by(*self._keys, "size", maintain_order=True).agg(
            pl.sum("units"), *map(pl.first, facts), *self._total_cost
        )
        return table.filter(pl.col("units") > 0)

    @property
    def recipes(self) -> pl.DataFrame:
        """See `Buy`."""
        recipes = self.solution.recipes
        return pl.DataFrame() if recipes is None else recipes.cast({cs.enum(): pl.String, "units": pl.Int64})

    @cached_property
    def styles(self) -> pl.DataFrame:
        """What is expected of each style in each buy."""
        return pl.concat(self._outlook(name, units) for name, units in self._buys.items())

    @cached_property
    def changes(self) -> pl.DataFrame:
        """See `Buy`."""
        keys = [name for name in ("group", "style", "size") if name in self.problem.cells]
        cells = self.problem.cells.select(*keys, "place", "^spelling$", **self._buys)
        sums = cells.group_by(keys, maintain_order=True).agg(
            pl.sum(*self._buys), cs.by_name("place", "spelling", require_all=False).max()
        )
        # A style's sizes go by their place on its scale, as its colours may come in different ones.
        sums = _as_text(sums.with_row_index().sort(pl.min("index").over("style"), "place"))
        return sums.unpivot(list(self._buys), index=keys, variable_name="buy", value_name="units").select(
            "buy", *keys, "units"
        )

    @property
    def sales(self) -> float:
        """What the expected sales are worth."""
        return float(self.problem.arrays.price @ expected_sales(self.problem.arrays, self.solution.bought))

    def whole(self, notes: list[Note]) -> "Buy":
        """The buy, where this is all of it. Its own notes follow the given `notes`."""
        gap = self.solution.gap and self.solution.gap / (self.sales + 1e-9)
        return Buy.of([*notes, *merged(self.notes)], self.recipes, gap, lambda name: getattr(self, name).lazy())

    @cached_property
    def _cells(self) -> pl.DataFrame:
        cells = _as_text(self.problem.cells.with_columns(units=self.solution.bought))
        return cells.with_columns(store=pl.col("store").fill_null(ANY) if "store" in cells else pl.lit(ANY))

    @cached_property
    def _buys(self) -> dict[str, Ints]:
        return {OURS: self.solution.bought} | self.rivals()

    @property
    def _keys(self) -> list[str]:
        return [name for name in ("style", "colour") if name in self._cells]

    @property
    def _total_cost(self) -> list[pl.Expr]:
        total = (pl.col("units") * pl.col("cost")).sum().round(2).alias("total_cost")
        return [total] if "cost" in self._cells else []

    def _outlook(self, name: str, units: Ints) -> pl.DataFrame:
        cells = self.problem.cells.with_columns(units=units, sold=expected_sales(self.problem.arrays, units))
        sold = pl.col("sold")
        sums = {"lost": pl.col("mean") - sold, "left_over": pl.col("units") + pl.col("held") - sold}
        sums |= {"profit": sold * pl.col("price") - pl.col("units") * pl.col("cost")} if self.problem.priced else {}
        styles = cells.select("style", "units", "sold", **sums).group_by("style", maintain_order=True).sum()
        return styles.select(pl.lit(name).alias("buy"), pl.all()).cast({"style": pl.String})


def _as_text(cells: pl.DataFrame) -> pl.DataFrame:
    """With text for labels, and each size as the catalog spells it for its style."""
    cells = cells.cast({cs.enum(): pl.String})
    return cells.with_columns(size=pl.coalesce("spelling", "size")) if "spelling" in cells else cells
