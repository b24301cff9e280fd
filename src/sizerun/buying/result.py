"""A buy, as tables."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

import polars as pl
import polars.selectors as cs

from sizerun.buying.demand import expected_sales
from sizerun.buying.problem import ALL_STORES, Problem
from sizerun.buying.solving import Solution
from sizerun.parallel import Ints
from sizerun.tables import Note

OURS = "this buy"

_FACTS = ("sku", "barcode", "title", "supplier", "cost")


@dataclass(frozen=True)
class Buy:
    """An order, or an allocation. `docs/buying.md` describes the columns of each table."""

    notes: list[Note]
    _problem: Problem = field(repr=False)
    _solution: Solution = field(repr=False)
    _rivals: Callable[[], dict[str, Ints]] = field(repr=False)

    @cached_property
    def table(self) -> pl.DataFrame:
        """`style`, `store`, `size` and `units`; with packs also `pack` and `packs`; and what the catalog says."""
        cells, solution = self._cells, self._solution
        keys, facts = [*self._keys, "store"], [name for name in _FACTS if name in cells]
        if solution.packed is None:
            return cells.select(*keys, "size", "units", *facts)
        loose = pl.DataFrame({"units": solution.loose}).with_row_index("cell").filter(pl.col("units") > 0)
        rows = pl.concat([solution.packed, loose.cast({"cell": pl.Int64})], how="diagonal")
        table = cells.drop("units")[rows["cell"]].hstack(rows).sort("line", maintain_order=True)
        return table.select(*keys, "size", "units", "pack", "packs", *facts)

    @cached_property
    def by_style(self) -> pl.DataFrame:
        """The supplier's order: each size of each style, over all stores."""
        cells = self._cells
        facts = [name for name in _FACTS if name in cells]
        table = cells.group_by(*self._keys, "size", maintain_order=True).agg(
            pl.sum("units"), *map(pl.first, facts), *self._total_cost
        )
        return table.filter(pl.col("units") > 0)

    @cached_property
    def by_pack(self) -> pl.DataFrame:
        """The number of each `pack` for each style and store. Loose units have no `pack`."""
        if self._solution.packed is None:
            return pl.DataFrame()
        return self.table.group_by(*self._keys, "store", "pack", maintain_order=True).agg(
            pl.first("packs"), pl.sum("units")
        )

    @property
    def recipes(self) -> pl.DataFrame:
        """`pack`, `size` and `units`, as `--packs` reads them."""
        recipes = self._solution.recipes
        return pl.DataFrame() if recipes is None else recipes.cast({cs.enum(): pl.String, "units": pl.Int64})

    @cached_property
    def outlook(self) -> pl.DataFrame:
        """What is expected of this buy, and of the same plan bought on other curves, if these curves are right."""
        return pl.concat(self._outlook(name, units, []) for name, units in self._buys.items())

    @cached_property
    def styles(self) -> pl.DataFrame:
        """The same for each style."""
        return pl.concat(self._outlook(name, units, ["style"]) for name, units in self._buys.items())

    @cached_property
    def changes(self) -> pl.DataFrame:
        """The `units` of each `style` and `size` in each `buy`."""
        parts = (
            self._cells.select(
                pl.lit(name).alias("buy"), cs.by_name("group", "style", "size", require_all=False), units=units
            )
            for name, units in self._buys.items()
        )
        return pl.concat(parts).group_by(pl.exclude("units"), maintain_order=True).sum()

    @property
    def gap(self) -> float:
        """The most that any buy within the same limits could gain, as a share of this one's expected sales."""
        arrays = self._problem.arrays
        return self._solution.gap and self._solution.gap / float(
            arrays.price @ expected_sales(arrays, self._solution.bought) + 1e-9
        )

    @cached_property
    def _cells(self) -> pl.DataFrame:
        cells = self._problem.cells.with_columns(units=self._solution.bought).cast({cs.enum(): pl.String})
        return cells.with_columns(
            store=pl.col("store").fill_null(ALL_STORES) if "store" in cells else pl.lit(ALL_STORES)
        )

    @cached_property
    def _buys(self) -> dict[str, Ints]:
        return {OURS: self._solution.bought} | self._rivals()

    @property
    def _keys(self) -> list[str]:
        return [name for name in ("style", "colour") if name in self._cells]

    @property
    def _total_cost(self) -> list[pl.Expr]:
        return [(pl.col("units") * pl.col("cost")).sum().round(2).alias("total_cost")] * ("cost" in self._cells)

    def _outlook(self, name: str, units: Ints, by: list[str]) -> pl.DataFrame:
        cells = self._cells.with_columns(
            buy=pl.lit(name), units=units, sold=expected_sales(self._problem.arrays, units)
        )
        sold, stock = pl.sum("sold"), pl.sum("units") + pl.sum("held")
        profit = (pl.col("sold") * pl.col("price") - pl.col("units") * pl.col("cost")).sum()
        return cells.group_by("buy", *by, maintain_order=True).agg(
            pl.sum("units"),
            sold,
            sell_through=(sold / stock).fill_nan(None),
            lost=pl.sum("mean") - sold,
            left_over=stock - sold,
            **({"profit": profit} if self._problem.priced else {}),
        )
