"""Slips between a buy's tables: names that were meant to match, and places that nothing defines."""

import re

import polars as pl

from sizerun.data.levels import AREAS
from sizerun.data.locations import CLOSED, WAREHOUSE, Locations, refuse_near_misses
from sizerun.data.text import plain
from sizerun.errors import InputError
from sizerun.messages import Setting, listed
from sizerun.notes import Note
from sizerun.planning.demand.curves import CurveSet
from sizerun.planning.inputs import Inputs


def check_stores(inputs: Inputs, curves: CurveSet, stores: pl.DataFrame | None) -> tuple[pl.Series, list[Note]]:
    """Refuse a slip in a store's name, and a plan for a store that is said to be closed.

    Args:
        inputs: The buy's tables.
        curves: They say how each store trades.
        stores: The table of stores, which has the last word.

    Returns:
        The stores that sell, and notes.
    """
    by_store = "store" in curves.places
    status = dict(curves.curves.select("store", "trading").drop_nulls("store").iter_rows()) if by_store else {}
    stated = {} if stores is None else dict(Locations(stores).trading().iter_rows())
    planned = _named(inputs, "plan", "store")
    refuse_near_misses(planned, {*status, *stated}, "The plan")
    refuse_near_misses(_named(inputs, "stock", "store"), {*status, *stated, *planned}, "The stock")
    if closed := sorted(name for name in planned if stated.get(name) == CLOSED):
        raise InputError(f"The plan has rows for {listed(closed)}, which ", Setting("stores"), " lists as closed")
    notes, shut = [], {name for name, trading in status.items() if trading == CLOSED}
    if shut & planned:
        notes.append(
            Note(f"The plan has rows for {listed(sorted(shut & planned))}, which stopped selling.", warning=True)
        )
    if shut - planned and _has_chain_rows(inputs):
        notes.append(Note(f"Closed or closing, and given nothing: {listed(sorted(shut - planned), 12)}."))
    known = status | {name: said for name, said in stated.items() if said or name not in status}
    selling = planned | {name for name, said in known.items() if said not in (CLOSED, WAREHOUSE)}
    dtype = next((rows.schema["store"] for rows in inputs.tables.values() if "store" in rows), pl.String())
    return pl.Series(sorted(selling), dtype=dtype), notes


def check_areas(inputs: Inputs, curves: CurveSet) -> list[Note]:
    """Refuse a plan by region or channel among some `inputs`, if neither they nor the `curves` give its stores."""
    if "store" not in curves.places or not _has_chain_rows(inputs):
        return []
    notes = []
    for name in AREAS:
        values = sorted(_named(inputs, "plan", name))
        if not values or name in curves.places or _named(inputs, "stores", name):
            continue
        problem = f"The plan is by {name} ({listed(values)}), and nothing says which stores that is. Give "
        if len(values) > 1:
            raise InputError(problem, Setting("stores"), f" with a {name} column, or take it out of the plan")
        notes.append(
            Note(problem, Setting("stores"), f" with a {name} column, unless it is all of them.", warning=True)
        )
    return notes


def check_styles(inputs: Inputs) -> None:
    """Refuse a style in the stock, packs or flags of some `inputs` that is the plan's but for punctuation or zeros."""
    others = [table for table in ("stock", "packs", "flags") if table in inputs.tables]
    planned = _named(inputs, "plan", "style") if others else set()
    for table in others:
        own = _named(inputs, table, "style")
        wanting = {_bare(style): style for style in planned - own}
        for style in sorted(own - planned - _named(inputs, "catalog", "style")) if wanting else ():
            if meant := wanting.get(_bare(style)):
                problem = f'"{style}" in the {table} is not in the plan, which has "{meant}"'
                raise InputError(f"{problem}. Spell them alike, or list both in the ", Setting("catalog"))


def _has_chain_rows(inputs: Inputs) -> bool:
    plan = inputs.tables["plan"]
    return "store" not in plan or plan.distinct("store")["store"].has_nulls()


def _bare(style: str) -> str:
    return re.sub(r"(?<!\d)0+(?=\d)", "", plain(style))


def _named(inputs: Inputs, table: str, column: str) -> set[str]:
    rows = inputs.tables.get(table)
    return set(rows.distinct(column)[column].drop_nulls()) if rows and column in rows else set()
