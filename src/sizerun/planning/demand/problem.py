"""A buy as a problem to solve: a cell for each size of each line, with its demand and what it holds."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from sizerun.data.stock import Counts, position
from sizerun.messages import counted
from sizerun.notes import Note, Tally
from sizerun.planning.demand.curves import CurveSet
from sizerun.planning.demand.held import held_units
from sizerun.planning.demand.kept import ReturnPattern, flagged_shifts
from sizerun.planning.demand.lines import by_colour, by_store, plan_rows, size_runs, with_store_levels
from sizerun.planning.demand.placing import Placement, place
from sizerun.planning.demand.shares import line_shares
from sizerun.planning.solvers.worth import Cells
from sizerun.runtime.arrays import Ints, offsets

_LEAST_DEMAND = 1e-3  # so that units which nobody wants still follow the curve
_OF_LINE = ("pool", "style", "colour", "store", "group", "units", "demand", "price", "cost", "for_chain")


@dataclass(frozen=True)
class Background:
    """What every style of a plan is bought against. A label column is the same Enum in each table, and in the plan."""

    curves: CurveSet
    rivals: dict[str, CurveSet]
    """Other curves to buy the same plan on, by what to call that buy."""
    catalog: pl.DataFrame
    stores: pl.DataFrame
    """Each is empty if it was not given."""
    selling: pl.Series
    """The stores that sell, by the curves or the plan."""
    flags: pl.DataFrame | None
    returns: ReturnPattern | None
    packs: pl.DataFrame | None
    delivery: pl.DataFrame | None
    counts: Counts | None
    """Of the stock."""
    lines: int
    """The most lines that the whole plan can have."""
    may_be_priced: bool = True
    """False once some style is known to lack a price or a cost."""


@dataclass(frozen=True)
class Problem:
    """The cells of some styles."""

    lines: pl.DataFrame
    """One style in one colour and store: `line`, its `pool` (its row of the plan), that row's `units`, its own
    `demand`, and its `placement`."""
    cells: pl.DataFrame
    """By line and from the smallest size: the line's labels, `size`, `share`, `mean`, `variance`, `held`, and what the
    catalog says."""
    placements: list[Placement]
    display_minimum: int
    background: Background
    notes: list[Note]

    @cached_property
    def priced(self) -> bool:
        """Whether the buy is for profit."""
        complete = all(name in self.cells and not self.cells[name].has_nulls() for name in ("price", "cost"))
        return self.background.may_be_priced and complete

    @cached_property
    def arrays(self) -> Cells:
        """Without prices, a unit that sells is worth 1."""
        return _arrays(self.cells, self.display_minimum, priced=self.priced)

    @cached_property
    def start(self) -> Ints:
        """Of each line's cells."""
        return offsets(np.bincount(self.cells["line"].to_numpy(), minlength=self.lines.height))

    @cached_property
    def pools(self) -> tuple[Ints, Ints]:
        """Where each pool's cells start, and its units."""
        start = offsets(np.bincount(self.cells["pool"].to_numpy()))
        return start, self.cells["units"].to_numpy()[start[:-1]]

    @property
    def keys(self) -> list[str]:
        """The columns that tell lines apart."""
        return [name for name in ("style", "colour", "store") if name in self.lines]


def pose(plan: pl.DataFrame, stock: pl.DataFrame | None, background: Background, display_minimum: int) -> Problem:
    """The problem for some styles' `plan` and `stock`, against a `background`, with a `display_minimum`."""
    curves, catalog, delivery = background.curves, background.catalog, background.delivery
    notes: list[Note] = []
    rows = plan_rows(plan, catalog, curves, notes)
    if delivery is None or "colour" in delivery:
        rows = by_colour(rows, catalog, notes)
    run, runs = size_runs(rows, catalog)
    placed = place(rows.with_columns(run), runs, curves, strict=True)
    rows = rows.with_columns(placed.of_row)
    if background.flags is not None:
        rows = rows.with_columns(flagged_shifts(rows, background.flags))
        styles = rows.filter(pl.col("shift") != 0)["style"].n_unique()
        notes.append(Tally("flags", lambda total: [f"Flags shifted the curves of {counted(total, 'style')}."], styles))
    lines = by_store(rows, placed.placements, curves, background.stores, notes)
    lines = with_store_levels(lines, background.stores, curves.places).with_row_index("line")

    cells, said = line_shares(lines, placed.placements, curves, background.returns, strict=True)
    notes += [*placed.notes, *said]
    cells = cells.hstack(lines.select(name for name in _OF_LINE if name in lines)[cells["line"]])
    cells = cells.with_columns(mean=pl.col("demand").clip(_LEAST_DEMAND) * pl.col("share"), held=pl.lit(0, pl.Int64))
    if stock is not None and background.counts:
        stock, replaced = position(stock, background.counts)
        demand = _arrays(cells, 0, priced=False)
        held, account = held_units(cells, demand, stock, background.selling, central=delivery is None)
        cells = cells.with_columns(held=held)
        notes += [*replaced, *account]
    problem = Problem(lines, _with_facts(cells, catalog), placed.placements, display_minimum, background, notes)
    if not problem.priced and {"price", "cost"} <= set(problem.cells.columns):
        notes.append(Note("Some styles lack a price or a cost, so the buy is for units sold and not for profit."))
    return problem


def demand_on(problem: Problem, curves: CurveSet) -> Cells:
    """The cells of a `problem`, with the demand that other `curves` would expect and be sure of."""
    lines, runs = problem.lines, [placement.sizes for placement in problem.placements]
    placed = place(lines.rename({"placement": "run"}), runs, curves, strict=False)
    lines = lines.drop("shift", strict=False).with_columns(placed.of_row)
    shares, _ = line_shares(lines, placed.placements, curves, None, strict=False)
    cells = problem.cells.select("line", "size")
    if not shares.select(cells.columns).equals(cells):
        shares = cells.join(shares, cells.columns, "left", maintain_order="left")
    mean = np.array((problem.cells["demand"] * shares["share"]).fill_null(0))
    return problem.arrays._replace(mean=mean, variance=np.zeros(len(mean)))


def _arrays(cells: pl.DataFrame, display_minimum: int, *, priced: bool) -> Cells:
    price, cost = (pl.col("price"), pl.col("cost")) if priced else (pl.lit(1.0), pl.lit(0.0))
    floor = (display_minimum - pl.col("held")).clip(0) * (pl.col("units") > 0)
    columns = cells.select("mean", "variance", "held", floor=floor, price=price, cost=cost)
    return Cells(*(np.array(column) for column in columns))


def _with_facts(cells: pl.DataFrame, catalog: pl.DataFrame) -> pl.DataFrame:
    """What the catalog says of each cell, where its rows agree. The plan's prices come first."""
    if catalog.is_empty():
        return cells
    catalog = catalog.join(cells.select("style").unique(), "style", "semi")
    if "spelling" in catalog:
        spellings = catalog.group_by("style", "size").agg(pl.first("spelling"))
        cells = cells.join(spellings, ["style", "size"], "left", maintain_order="left")
    exact = [name for name in ("style", "colour", "size") if name in catalog and name in cells]
    for keys in (exact, ["style"]):
        own = ("sku", "barcode") if "size" in keys else ()
        facts = [name for name in (*own, "title", "supplier", "price", "cost") if name in catalog]
        agree = {name: pl.col(name).drop_nulls().n_unique() == 1 for name in facts}
        agreed = catalog.group_by(keys).agg(
            pl.when(agree[name]).then(pl.col(name).first(ignore_nulls=True)) for name in facts
        )
        found = cells.select(keys).join(agreed, keys, "left", nulls_equal=True, maintain_order="left")
        cells = cells.with_columns(pl.coalesce(name, found[name]) if name in cells else found[name] for name in facts)
    return cells
