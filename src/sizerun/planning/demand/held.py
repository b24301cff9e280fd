"""What each cell holds already. Stock that is not yet in a store goes where it would sell best."""

from itertools import product

import numpy as np
import polars as pl

from sizerun.errors import InputError
from sizerun.messages import listed
from sizerun.notes import Note, Tally
from sizerun.planning.solvers.loose import fill
from sizerun.planning.solvers.worth import Cells
from sizerun.runtime.arrays import Ints, offsets


def held_units(
    cells: pl.DataFrame, demand: Cells, stock: pl.DataFrame, stores: pl.Series, *, central: bool
) -> tuple[Ints, list[Note]]:
    """The units that each cell holds, and an account of the stock.

    Args:
        cells: Each has its `style`, `size`, any `colour` and `store`, and whether its plan is `for_chain`.
        demand: The same cells' demand.
        stock: A stock position.
        stores: Those that sell. What one holds of a style serves its own customers, unless the chain shares a plan.
        central: Whether stock in a warehouse, a closed store or no named place counts.
    """
    stock = stock.join(cells.select("style").unique(), "style", "semi", maintain_order="left").filter(
        pl.col("units") > 0
    )
    total, notes = int(stock["units"].sum()), list[Note]()
    keys = [name for name in ("colour", "store") if name in cells and name in stock and stock[name].count()]
    if "store" in cells and cells["store"].count():
        if not central and total and "store" not in keys:
            raise InputError("The stock does not say which store it is in. Add that column")
        stock = _located(stock, cells, stores, central, notes) if "store" in keys else stock
    if "colour" in keys:  # a style whose plan has no colour takes all of its colours' stock
        coloured = cells.drop_nulls("colour")["style"].unique().implode()
        stock = stock.with_columns(pl.when(pl.col("style").is_in(coloured)).then("colour"))
    if "store" in keys and not cells["store"].count():
        keys.remove("store")

    held, numbered = np.zeros(cells.height, np.int64), cells.select("style", "size", *keys).with_row_index("cell")
    for pattern in product((True, False), repeat=len(keys)):  # the most exact first
        own = stock.filter(True, *(pl.col(name).is_not_null() == has for name, has in zip(keys, pattern, strict=True)))
        if own.height:
            named = ["style", "size", *(name for name, has in zip(keys, pattern, strict=True) if has)]
            held += _shared_out(own.group_by(named).agg(pl.sum("units")), numbered, demand._replace(held=held))
    counted = int(held.sum())
    notes.insert(0, Tally.of(counted, "unit", "on hand or on order are counted towards demand.", warning=not counted))
    if other := int(stock["units"].sum()) - counted:
        notes.append(Tally.of(other, "unit", "of stock are in sizes or colours that are not bought."))
    return held, notes


def _located(
    stock: pl.DataFrame, cells: pl.DataFrame, stores: pl.Series, central: bool, notes: list[Note]
) -> pl.DataFrame:
    """The stock that counts. Its store is null unless the plan has a line there."""
    lines = cells.select("style", "store").unique().with_columns(_planned=True)
    stock = stock.join(lines, ["style", "store"], "left", maintain_order="left")
    planned = pl.col("_planned").fill_null(False)
    shared = pl.col("style").is_in(cells.filter("for_chain")["style"].unique().implode())
    own_customers = pl.col("store").is_in(stores.implode()).fill_null(False) & ~shared
    counts = planned | ~own_customers if central else planned
    for rows, what in ((stock.filter(counts & ~planned), "are shared by all"), (stock.filter(~counts), "do not count")):
        if rows.height:
            where = listed(rows["store"].cast(pl.String).fill_null("no named place").unique(maintain_order=True), 3)
            notes.append(
                Tally.of(
                    int(rows["units"].sum()), "unit", f"of stock outside the plan's stores {what}, such as in {where}."
                )
            )
    return stock.filter(counts).with_columns(pl.when(planned).then("store"))


def _shared_out(stock: pl.DataFrame, cells: pl.DataFrame, demand: Cells) -> Ints:
    """Each row of the stock, over the cells that agree with it in all that it names."""
    keys = stock.drop("units").columns
    pairs = cells.join(stock.with_row_index("pool"), keys).sort("pool", "cell")
    cell, units = pairs["cell"].to_numpy(), pairs["units"].to_numpy()
    added = np.zeros(cells.height, np.int64)
    if pairs["pool"].is_unique().all():
        added[cell] = units
    else:
        start = offsets(pairs["pool"].rle().struct["len"].to_numpy())
        added[cell] = fill(demand.take(cell), start, units[start[:-1]], np.zeros(len(cell), np.int64))
    return added
