"""A buy's tables held against one another, before any style is bought."""

from dataclasses import replace

import polars as pl

from sizerun.curves.overrides import apply_overrides
from sizerun.curves.table import with_locations
from sizerun.data.locations import Locations, refuse_near_misses
from sizerun.data.rows import ROWS
from sizerun.notes import Note
from sizerun.planning.checking import check_areas, check_stores, check_styles
from sizerun.planning.demand.curves import CurveSet
from sizerun.planning.demand.kept import ReturnPattern, return_pattern
from sizerun.planning.demand.problem import Background
from sizerun.planning.inputs import Inputs
from sizerun.planning.result import CHAIN_SHARES, IN_USE, STORE_SHARES


def set_background(inputs: Inputs) -> tuple[Background, list[Note]]:
    """The background of some `inputs`, without what the stock says; and notes."""
    fitted, levels = inputs.tables["curves"].load(), inputs.curves["curves"].levels
    table, notes = _with_rates(fitted, levels)
    if (overrides := inputs.frame("overrides")) is not None:
        table, said = apply_overrides(table, levels, overrides, inputs.curves["overrides"].levels)
        notes += said
    stores = inputs.frame("stores")
    if stores is not None and "store" in levels:
        listed_stores, with_curves = set(stores["store"]), set(table["store"].drop_nulls())
        refuse_near_misses(listed_stores - with_curves, with_curves - listed_stores, "The table of stores")
        table, said = with_locations(table, levels, "store", Locations(stores))
        notes += said
    curves = CurveSet.of(table, levels, inputs.meanings)
    selling, said = check_stores(inputs, curves, stores)
    notes += check_areas(inputs, curves)
    check_styles(inputs)
    catalog = inputs.frame("catalog")
    background = Background(
        curves=curves,
        rivals=_rivals(inputs, fitted, levels),
        catalog=pl.DataFrame() if catalog is None else catalog,
        stores=pl.DataFrame() if stores is None else stores,
        selling=selling,
        flags=inputs.frame("flags"),
        returns=_returns(inputs, curves),
        packs=inputs.frame("packs"),
        delivery=inputs.frame("delivery"),
        counts=None,
        lines=_most_lines(inputs, curves),
    )
    return background, [*notes, *said]


def _with_rates(curves: pl.DataFrame, levels: list[str]) -> tuple[pl.DataFrame, list[Note]]:
    """Curves that have no weekly units go by their units. Lost sales count only if every store has them."""
    if "store" not in levels or curves["weekly_units"].count():
        return curves, []
    if not curves["units"].count():
        evenly = pl.col("share") / pl.sum("share").over(*levels, "system")
        return curves.with_columns(weekly_units=evenly), [Note("The curves have no units, so all stores count alike.")]
    all_counted = (curves.group_by("store").agg(pl.sum("lost_units"))["lost_units"] > 0).all()
    return curves.with_columns(weekly_units=pl.sum_horizontal("units", pl.col("lost_units") * all_counted)), []


def _rivals(inputs: Inputs, fitted: pl.DataFrame, levels: list[str]) -> dict[str, CurveSet]:
    """The curves in use, and what a spreadsheet would go by: each store's sales shares, or the chain's."""
    rivals = {}
    if (current := inputs.frame("current")) is not None:
        rivals[IN_USE] = CurveSet.of(current, inputs.curves["current"].levels, inputs.meanings)
    plain = fitted.with_columns(share="sales_share", lost_units=pl.lit(None, pl.Float64)).drop_nulls("share")
    if plain["share"].sum() > 0:
        rivals[STORE_SHARES] = own = CurveSet.of(plain, levels, inputs.meanings)
        if own.places:
            rivals[CHAIN_SHARES] = replace(own, places=[])
    return rivals


def _returns(inputs: Inputs, curves: CurveSet) -> ReturnPattern | None:
    orders, catalog = inputs.frame("orders"), inputs.frame("catalog")
    if orders is None:
        return None
    catalogued = catalog is not None and "group" in catalog
    if catalog is not None and catalogued:
        groups = catalog.select("style", "group").drop_nulls().unique("style", keep="first")
        orders = orders.update(groups, on="style", maintain_order="left")
    return return_pattern(orders, curves.meanings, by_group=catalogued or "group" in inputs.tables["plan"])


def _most_lines(inputs: Inputs, curves: CurveSet) -> int:
    plan = inputs.tables["plan"]
    rows = int(plan.distinct("style")[ROWS].sum())
    with_store = int(plan.distinct("store").drop_nulls("store")[ROWS].sum()) if "store" in plan else 0
    stores = curves.curves["store"].n_unique() if "store" in curves.places else 1
    return with_store + (rows - with_store) * stores
