"""From a plan and its curves to cells: a row for each size of each line, with its demand."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl

from sizerun.errors import InputError
from sizerun.messages import listed
from sizerun.notes import Note, Tally
from sizerun.planning.inputs import levels_of
from sizerun.planning.kept_demand import for_flags, for_returns
from sizerun.planning.matching import match, named, tidy_curves
from sizerun.planning.overrides import apply_overrides
from sizerun.planning.solvers.worth import Cells
from sizerun.runtime.arrays import Ints, offsets

ALL_STORES = "(all)"

_MOST_DOUBT = 4.0
_LEAST_DEMAND = 1e-3  # so that units which nobody wants still follow the curve


class Whole(NamedTuple):
    """What a part of a plan must know of the whole, to be bought as it would be there."""

    lines: int
    """At most."""
    coloured: bool
    """Whether every row has a colour."""
    may_be_priced: bool = True

    @classmethod
    def of(cls, frames: dict[str, pl.DataFrame]) -> "Whole":
        """The plan may be a digest."""
        plan, curves = frames["plan"], frames["curves"]
        rows = plan.select(pl.sum("#style") if "#style" in plan else pl.len()).item()
        stored = (
            plan.select(pl.col("store").is_not_null() * (pl.col("#store") if "#store" in plan else 1)).sum().item()
            if "store" in plan
            else 0
        )
        stores = curves["store"].n_unique() if "store" in curves else 1
        return cls(stored + (rows - stored) * stores, "colour" in plan and not plan["colour"].has_nulls())


@dataclass(frozen=True)
class Problem:
    lines: pl.DataFrame
    """One style in one colour and store: `line`, its `pool` (its row of the plan), that row's `units`, and `demand`."""
    cells: pl.DataFrame
    """By line and from the smallest size: the line's labels, `size`, `share`, `mean`, `doubt`, `held`, and the
    catalog's."""
    display: int
    whole: Whole
    notes: list[Note]

    @cached_property
    def priced(self) -> bool:
        return self.whole.may_be_priced and all(
            name in self.cells and not self.cells[name].has_nulls() for name in ("price", "cost")
        )

    @cached_property
    def arrays(self) -> Cells:
        """Without prices, a unit that sells is worth 1."""
        price, cost = (pl.col("price"), pl.col("cost")) if self.priced else (pl.lit(1.0), pl.lit(0.0))
        floor = (self.display - pl.col("held")).clip(0) * (pl.col("units") > 0)
        columns = self.cells.select("mean", "doubt", "held", floor=floor, price=price, cost=cost)
        return Cells(*(np.array(column) for column in columns))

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
        return [name for name in ("style", "colour", "store") if name in self.lines]


def pose(frames: dict[str, pl.DataFrame], display: int, whole: Whole) -> Problem:
    curves, notes = frames["curves"], list[Note]()
    if "overrides" in frames:
        curves, notes = apply_overrides(curves, frames["overrides"])
    curves = tidy_curves(curves.drop("overridden", strict=False))
    lines = _lines(frames, curves, notes)
    cells = with_shares(lines, curves, frames, whole, notes, corrected=True)
    described = lines.select(
        name
        for name in ("pool", "style", "colour", "store", "group", "units", "demand", "price", "cost")
        if name in lines
    )
    cells = cells.hstack(described[cells["line"]])
    cells = cells.with_columns(
        mean=pl.col("demand").clip(_LEAST_DEMAND) * pl.col("share"),
        doubt=(pl.col("variance") / pl.col("share") ** 2).fill_nan(0).clip(0, _MOST_DOUBT),
    )
    problem = Problem(
        lines, _with_facts(_with_stock(cells, frames.get("stock"), notes), frames.get("catalog")), display, whole, notes
    )
    if not problem.priced and {"price", "cost"} <= set(problem.cells.columns):
        notes.append(Note("Some styles lack a price or a cost, so the buy is for units sold and not for profit."))
    return problem


def with_shares(
    lines: pl.DataFrame,
    curves: pl.DataFrame,
    frames: dict[str, pl.DataFrame],
    whole: Whole,
    notes: list[Note],
    *,
    corrected: bool,
) -> pl.DataFrame:
    """Each `line`'s `size`, `share` and `variance`, over the sizes that its style comes in."""
    cells, said = match(lines, curves)
    notes += said
    catalog = frames.get("catalog", pl.DataFrame())
    if "size" in catalog:
        keys = ["style", "colour"] if whole.coloured and "colour" in catalog else ["style"]
        offered = lines.select("line", *keys).join(catalog.select(*keys, "size").drop_nulls().unique(), keys)
        if (
            unsold := offered.join(cells, ["line", "size"], "anti").unique(["style", "size"]).sort("style", "size")
        ).height:
            some = listed(f"{style} in {size}" for style, size in unsold.select("style", "size").rows())
            notes.append(
                Tally("no share", lambda: f"The curves have no share for {some}, so none is bought.", warning=True)
            )
        cells = cells.join(
            offered.select("line", "size", offered=True), ["line", "size"], "left", maintain_order="left"
        )
        cells = cells.with_columns(pl.col("offered").fill_null(~pl.col("line").is_in(offered["line"].implode())))
        cells = cells.filter(pl.col("offered").any().over("line", "system"))
    else:
        cells = cells.with_columns(offered=True)
    if cells["system"].n_unique() > 1:
        mixed = cells.filter(
            pl.col("system").n_unique().over("line") > 1,
            ~pl.col("line").is_in(offered["line"].implode()) if "size" in catalog else True,
        )
        if mixed.height:
            systems = listed(mixed.filter(line=mixed["line"][0])["system"].unique(maintain_order=True))
            raise InputError(
                f"The curves for {named(lines[mixed['line'][0]], ['style'])} are in several size systems "
                f"({systems}). Give a --catalog of its sizes"
            )
    for name, correct in (("orders", for_returns), ("flags", for_flags)):
        if corrected and name in frames:
            cells, note = correct(cells, lines, frames[name])
            notes.append(note)
    cells = cells.filter("offered").with_columns(pl.col("share") + 1e-12)
    if (bare := lines.join(cells, "line", "anti")).height:
        raise InputError(
            f"The curves for {named(bare, ['style', 'group'])} have none of the sizes that the catalog lists for it"
        )
    total = pl.sum("share").over("line")
    return cells.select("line", "size", pl.col("share") / total, pl.col("variance") / total**2)


def _lines(frames: dict[str, pl.DataFrame], curves: pl.DataFrame, notes: list[Note]) -> pl.DataFrame:
    """The plan, with levels from the catalog, and each row that names no store split over the stores."""
    plan, catalog = frames["plan"], frames.get("catalog", pl.DataFrame())
    plan = plan.with_columns(demand=pl.coalesce("demand", "units") if "demand" in plan else pl.col("units"))
    keys = [name for name in ("style", "colour", "store") if name in plan]
    sums, count = pl.col("units", "demand"), plan.height
    plan = plan.group_by(keys, maintain_order=True).agg(
        sums.sum(), pl.exclude("units", "demand", *keys).first(ignore_nulls=True)
    )
    if plan.height < count:
        repeated = f"of the plan repeated a {' and '.join(keys)}, and were added up."
        notes.append(Tally.of(count - plan.height, "row", repeated))
    for name in {"group", "brand", *levels_of(frames["curves"])} & set(catalog.columns) - {"style", "colour"}:
        known = catalog.select("style", known=name).drop_nulls().unique("style")
        plan = plan.join(known, "style", "left", maintain_order="left")
        plan = plan.with_columns(pl.coalesce([name] * (name in plan) + ["known"]).alias(name)).drop("known")
    plan = plan.with_row_index("pool").cast({"units": pl.Int64})
    if (
        "store" in curves
        and (chain := plan.filter(pl.col("store").is_null()).drop("store") if "store" in plan else plan).height
    ):
        plan = pl.concat([plan.join(chain, "pool", "anti"), _split(chain, curves)], how="diagonal").sort(
            "pool", maintain_order=True
        )
        by = (
            "their sales in the curves' table"
            if "sold" in frames["curves"]
            else "equal parts, as the curves have no units"
        )
        notes.append(Tally.of(chain.height, "row", f"of the plan were split over the stores by {by}."))
    return plan.with_row_index("line")


def _split(chain: pl.DataFrame, curves: pl.DataFrame) -> pl.DataFrame:
    volumes = curves.drop_nulls("store").with_columns(pl.col("volume") * pl.col("share"))
    parts = []
    for kept in ([name for name in ("style", "group") if name in chain and name in curves][at:] for at in range(3)):
        stores = volumes.group_by(*kept, "store", maintain_order=True).agg(pl.sum("volume"))
        stores = stores.filter((pl.col("volume") > 0) | ((pl.max("volume") == 0) & (not kept)))
        parts.append(chain.join(stores, kept, maintain_order="left_right") if kept else chain.join(stores, how="cross"))
        chain = chain.join(parts[-1], "pool", "anti", maintain_order="left")
    weight = pl.col("volume") + 1e-12
    return (
        pl.concat(parts, how="diagonal")
        .with_columns(pl.col("demand") * weight / weight.sum().over("pool"))
        .drop("volume")
    )


def _with_stock(cells: pl.DataFrame, stock: pl.DataFrame | None, notes: list[Note]) -> pl.DataFrame:
    if stock is None:
        return cells.with_columns(held=pl.lit(0, pl.Int64))
    keys = [
        name for name in ("style", "colour", "store", "size") if name in cells and cells[name].count() and name in stock
    ]
    if cells.select(keys).is_duplicated().any():
        raise InputError(
            f"The stock does not say which {'store' if 'store' in cells and 'store' not in keys else 'colour'} it "
            f"is in. Add that column"
        )
    held = (
        pl.sum_horizontal(pl.col(name).clip(0) for name in ("stock", "on_order") if name in stock).sum().cast(pl.Int64)
    )
    cells = cells.join(stock.group_by(keys).agg(held=held), keys, "left", maintain_order="left").with_columns(
        pl.col("held").fill_null(0)
    )
    units = int(cells["held"].sum())
    notes.append(Tally.of(units, "unit", "on hand or on order count towards demand.", warning=not units))
    return cells


def _with_facts(cells: pl.DataFrame, catalog: pl.DataFrame | None) -> pl.DataFrame:
    """What the catalog says of each cell, where its rows agree. The plan's prices come first."""
    if catalog is None:
        return cells
    for keys in ([n for n in ("style", "colour", "size") if n in catalog and n in cells], ["style"]):
        own = ("sku", "barcode") if "size" in keys else ()
        facts = [
            name
            for name in (*own, "colour", "title", "supplier", "price", "cost")
            if name in catalog and name not in keys
        ]
        agreed = catalog.group_by(keys).agg(
            pl.when(pl.col(name).drop_nulls().n_unique() == 1)
            .then(pl.col(name).first(ignore_nulls=True))
            .alias(f"its {name}")
            for name in facts
        )
        cells = cells.join(agreed, keys, "left", maintain_order="left")
        cells = cells.with_columns(
            pl.coalesce([name] * (name in cells) + [f"its {name}"]).alias(name) for name in facts
        )
        cells = cells.drop(f"its {name}" for name in facts)
    return cells
