"""Which location's stock serves which sales."""

from collections.abc import Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np
import polars as pl
import polars.selectors as cs

from sizerun.data.locations import Locations
from sizerun.data.text import fold
from sizerun.errors import AmbiguousInputError, InputError
from sizerun.io.stock.following import Falls, bounded_by, follows, nearest_sum
from sizerun.io.stock.series import in_periods, keys_of
from sizerun.messages import Setting, listed
from sizerun.notes import Note
from sizerun.runtime.arrays import Flags, Floats, Ints

_LEVELS = cs.starts_with("@")
_SAY_WHICH = ("Say which location's stock serves each store, in a column served_by of ", Setting("stores"))


class Pool(NamedTuple):
    """Some stores or channels that sell from the stock of some locations."""

    stores: list[str]
    locations: list[str]


def find_pools(
    stores: Sequence[str], locations: Sequence[str], stated: Locations | None, falls: Falls | None
) -> tuple[list[Pool], list[Note]]:
    """The stock that serves other sales than those of its own name, and notes on it.

    Args:
        stores: Those that the sales have.
        locations: Those that the stock has.
        stated: What the shop says, which comes first.
        falls: How the stock fell, if its records show that.
    """
    pools = _stated_pools(stores, locations, stated)
    unserved = [one for one in stores if one not in locations and all(one not in pool.stores for pool in pools)]
    idle = [one for one in locations if one not in stores and all(one not in pool.locations for pool in pools)]
    notes = [Note(f"{_served(pool)}, as the table of stores says.") for pool in pools]
    if not unserved or not idle:
        return pools, notes
    tables = falls.by("store", idle, unserved) if falls else None
    found = _following_pools(unserved, idle, *tables) if tables else []
    notes += [Note(f"{_served(pool)}, whose falls follow those sales.") for pool in found]
    unrelated = tables and bounded_by(tables[0][0], tables[1][0]) is False
    if len(stores) == len(locations) == 1 and not found and not unrelated:
        found = [Pool(unserved, idle)]
        notes.append(Note(f"{_served(found[0])}, as there is no other."))
    unserved = [one for one in unserved if all(one not in pool.stores for pool in found)]
    idle = [one for one in idle if all(one not in pool.locations for pool in found)]
    if unserved and idle:
        problem = f"The sales of {listed(unserved)} have no stock, and the stock of {listed(idle)} serves no sales. "
        notes.append(Note(problem, *_SAY_WHICH, ".", warning=True))
    return [*pools, *found], notes


def _served(pool: Pool) -> str:
    return f"The sales of {listed(pool.stores)} were set against the stock of {listed(pool.locations)}"


def _stated_pools(stores: Sequence[str], locations: Sequence[str], stated: Locations | None) -> list[Pool]:
    if not stated or "served_by" not in stated.table:
        return []
    spelt, servers = {fold(one): one for one in locations}, dict[str, str]()
    for store, server in stated.table.select("store", "served_by").drop_nulls().iter_rows():
        if store in stores and fold(server) != fold(store):
            if fold(server) not in spelt:
                problem = f'"{store}" is served by "{server}", which the stock lacks. It has {listed(locations, 20)}'
                raise InputError(Setting("stores"), f": {problem}")
            servers[store] = spelt[fold(server)]
    if chained := sorted(servers.keys() & set(servers.values())):
        problem = f'"{chained[0]}" serves another store, and is itself served by "{servers[chained[0]]}"'
        raise InputError(Setting("stores"), f": {problem}. Name the location that holds the stock for both")
    return [Pool([one for one in stores if servers.get(one, one) == own], [own]) for own in sorted({*servers.values()})]


def _following_pools(stores: list[str], locations: list[str], falls: Floats, sales: Floats) -> list[Pool]:
    """One store may sell from several locations, and several stores from one."""
    pools = []
    for store, sold in zip(stores, sales, strict=True):
        if (chosen := _serving(falls, sold)) is not None:
            if (others := _serving(falls * ~chosen[:, None, None], sold)) is not None:
                rivals = listed(compress(locations, chosen | others))
                raise AmbiguousInputError(f"The stock of each of {rivals} follows the sales of {store}. ", *_SAY_WHICH)
            pools.append(Pool([store], list(compress(locations, chosen))))
        elif len(bounded := [one for one, fall in zip(locations, falls, strict=True) if bounded_by(fall, sold)]) == 1:
            pools.append(Pool([store], bounded))
    for location, fall in zip(locations, falls, strict=True):
        chosen = nearest_sum(sales, fall)
        if chosen.sum() > 1 and follows(fall[None], sales[chosen].sum(axis=0)):
            shared = Pool(list(compress(stores, chosen)), [location])
            pools = [*(one for one in pools if one.locations != [location]), shared]
    for names in zip(*pools, strict=True):
        taken = [name for own in names for name in own]
        if twice := sorted({name for name in taken if taken.count(name) > 1}):
            raise AmbiguousInputError(f"The sales and the stock match in two ways for {listed(twice)}. ", *_SAY_WHICH)
    return pools


def _serving(falls: Floats, sold: Floats, *, from_all: bool = False) -> Flags | None:
    chosen = nearest_sum(falls, sold, from_all=from_all)
    return chosen if chosen.any() and follows(falls[chosen], sold) else None


def locations_serving(locations: list[str], falls: Falls | None) -> tuple[list[str], Note]:
    """Those of some `locations` that serve sales without stores, by their `falls`; and a note on that.

    All do if the falls cannot tell, since a size that none of them has is surely out.
    """
    cure = "Choose those that do with ", Setting("where", f"store={locations[0]}")
    if falls:
        fallen, (sold,) = falls.by("store", locations, [])
        found = (_serving(fallen, sold, from_all=from_all) for from_all in (False, True))
        chosen = next((one for one in found if one is not None), None)
        bounded = [bounded_by(fall, sold) for fall in fallen]
        if chosen is None and bounded.count(True) == 1 and None not in bounded:
            chosen = np.array(bounded)
        if chosen is not None and _serving(fallen * ~chosen[:, None, None], sold) is None:
            names = list(compress(locations, chosen))
            return names, Note(f"The sales were set against the stock of {listed(names)}, whose falls follow them.")
        too_many = (nearest_sum(fallen, sold, from_all=True) != (fallen > 0).any(axis=(1, 2))).any()
        if chosen is not None or (too_many and False in (follows(fallen, sold), *bounded)):
            problem = f"The sales have no stores, and it is unclear which of {listed(locations)} serve them. "
            raise AmbiguousInputError(problem, *cure, ", or add all up with ", Setting("columns", {"store": ""}))
    said = f"The sales have no stores, so the stock of {listed(locations)} was added up. If not all serve them: "
    return locations, Note(said, cure[0].lower(), cure[1], ".", warning=True)


def pooled(frame: pl.DataFrame, pools: Sequence[Pool], *, selling: bool) -> pl.DataFrame:
    """A `frame` of sales, if `selling`, or of stock, with the rows of each of some `pools` under its first location.

    The stock under a served store's own name goes. So do the levels, which may describe the location.
    """
    names = {one: pool.locations[0] for pool in pools for one in (pool.stores if selling else pool.locations)}
    if not selling:
        frame = frame.filter(~pl.col("store").is_in([one for pool in pools for one in pool.stores if one not in names]))
    return frame.drop(_LEVELS).with_columns(pl.col("store").replace(names))


def handed_out(counts: pl.DataFrame, pools: Sequence[Pool]) -> pl.DataFrame:
    """Some `pooled` `counts` under each store of their `pools`: a size that is out for one is out for all."""
    pairs = [(pool.locations[0], store) for pool in pools for store in pool.stores]
    served = pl.DataFrame(pairs, dict.fromkeys(("store", "served"), counts["store"].dtype), orient="row")
    return counts.join(served, "store", "left").with_columns(store=pl.coalesce("served", "store")).drop("served")


def less_the_others(counts: pl.DataFrame, sales: pl.DataFrame, pools: Sequence[Pool], edges: Ints) -> pl.DataFrame:
    """Opening `counts` that were `handed_out` over some `pools`, less what the pool's other stores then sold.

    The `sales` are those of each store, and the `edges` those of the periods that the counts open.
    """
    within = in_periods(sales.filter(pl.col("day").is_between(edges[0], edges[-1] - 1)), edges)
    cell = [*keys_of(counts, within), "day"]
    own, together = (
        rows.group_by(cell).agg(pl.col("units").clip(0).sum())
        for rows in (within, handed_out(pooled(within, pools, selling=True), pools))
    )
    both = counts.join(own, cell, "left").join(together, cell, "left", suffix="_of_all")
    others = pl.col("units_of_all").fill_null(0) - pl.col("units").fill_null(0)
    return both.select(*cell, stock=pl.col("stock") - others)
