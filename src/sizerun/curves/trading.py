"""When each store trades, and how much it sells in a week while it does."""

from typing import NamedTuple

import numpy as np
import polars as pl

from sizerun.curves.panel.study import LaidOut, Study
from sizerun.curves.panel.surveying import SurveyedShelves
from sizerun.data.calendar import LAST_DAY, NO_DAY, day_name
from sizerun.data.locations import CLOSED, NEW, OPEN
from sizerun.messages import Setting, counted, listed
from sizerun.notes import Note
from sizerun.runtime.arrays import Flags, Floats, Ints

# A silence is a closure if it is this long, and both too unlikely and too costly for a slow spell.
_SHORTEST_CLOSURE, _SHORTEST_LAST_CLOSURE = 14, 28  # days
_CHANCE, _FEWEST_MISSED = 0.01, 6  # units
_FEWEST_NOT_CARRIED = 20  # units that a store would have sold of a group, in a silence that is not chance
_LEAST_CARRIED = 0.2  # of a season, that a store's sales are scaled up from
_CLEARANCE = 3  # times what a store of its size sells of a group
_ROUNDS = 40
_DISPERSION = 3.0  # how many times as noisy as Poisson a store's sales of a group are
_PRIOR_UNITS = 2  # at the store's usual part of the chain, for a group that it was hardly open for


class Trading(NamedTuple):
    """How a chain's stores traded, in the periods in which any of them sold."""

    periods: Ints
    open: Flags
    """(stores, periods)."""
    volume: Floats
    """How much each store sells beside the others, while it trades."""
    status: list[str]
    """One of those in `data.locations`, for each store."""
    stated: pl.DataFrame
    """What the table of locations says of each store."""


def find_trading(study: Study) -> Trading:
    """What the table of locations says of a `study`'s stores, and otherwise what their sales show."""
    periods = np.flatnonzero(study.facts.store_units.any(axis=0))
    units, edges = study.facts.store_units[:, periods], study.facts.periods.edges
    starts, ends = edges[periods], edges[periods + 1]
    stated = _stated(study)
    opened, closed = (stated[name].to_numpy()[:, None] for name in ("opened", "closed"))
    is_open = ~_closures(units, ends - starts) & ((opened < ends) & (starts <= closed) | (units > 0))
    inferred = np.select([~is_open[:, -1], ~is_open[:, 0]], [CLOSED, NEW], OPEN)
    status = [
        found if said is None or (said == OPEN and found == NEW) else said
        for said, found in zip(stated["trading"], inferred.tolist(), strict=True)
    ]
    return Trading(periods, is_open, _volumes(units, is_open)[0], status, stated)


def weekly_units(study: Study, trading: Trading, scale: Ints, store: Ints, sold: Floats, lost: Floats) -> Floats:
    """What the leaves' curves would sell in a week, had their stores traded and carried their groups throughout.

    The periods that a store missed count as much as they did for its group in the other stores. So one that opened
    for Christmas is not taken for a large one.

    Args:
        study: The history.
        trading: How its stores traded.
        scale: The scale of each curve.
        store: The store of each curve.
        sold: What each sold.
        lost: Its lost sales, as far as they count.
    """
    carried, scale_units = _as_if_carried(study, trading, scale, store, sold)
    units = np.maximum(sold + lost, carried)
    weeks = np.diff(study.facts.periods.edges)[trading.periods].sum() / 7
    partial_stores = np.flatnonzero(~trading.open.all(axis=1))
    season = scale_units / (trading.volume @ trading.open)
    whole = np.maximum(season.sum(axis=1), 1e-9)
    missed = np.zeros(len(units))
    own = np.isin(store, partial_stores)
    missed_by_store = season @ ~trading.open[partial_stores].T / whole[:, None]
    missed[own] = missed_by_store[scale[own], np.searchsorted(partial_stores, store[own])]
    expected = np.maximum(trading.volume[store] * whole[scale], 1e-9)
    throughout = (units + _PRIOR_UNITS) / (1 - missed + _PRIOR_UNITS / expected)
    does_not_carry = (units == 0) & (expected * (1 - missed) > _FEWEST_MISSED)
    units = units + missed * throughout * ~does_not_carry
    return np.asarray(_shrunk(units, scale, store, does_not_carry) / weeks)


def trading_notes(study: Study, trading: Trading) -> list[Note]:
    """Names the stores of a `study` whose `trading` began or ended, as far as that was inferred."""
    names, edges = study.history.labels("store"), study.facts.periods.edges
    stated, sold = trading.stated, study.facts.store_units > 0
    notes = []
    for status, told, what in (
        (CLOSED, stated["trading"].is_not_null(), "stopped selling, and will get no stock"),
        (NEW, stated["opened"] != NO_DAY, "began to sell late, and will get stock by the rate since"),
    ):
        stores = [at for at, own in enumerate(trading.status) if own == status and sold[at].any() and not told[at]]
        days = [edges[np.flatnonzero(sold[at])[-1 if status == CLOSED else 0]] for at in stores]
        some = [f"{names[at]} ({day_name(day, study.history.calendar)})" for at, day in zip(stores, days, strict=True)]
        if stores:
            said = f"{counted(len(stores), 'store')} {what}: {listed(some, 12)}. If that is wrong, see "
            notes.append(Note(said, Setting("stores"), ".", warning=status == CLOSED))
    return notes


def _shrunk(units: Floats, scale: Ints, store: Ints, does_not_carry: Flags) -> Floats:
    """Each leaf's units, moved towards its store's usual part of the chain as far as chance explains the difference."""
    volume = np.bincount(store, units)[store] * ~does_not_carry
    usual = volume * (np.bincount(scale, units) / np.maximum(np.bincount(scale, volume), 1e-9))[scale]
    excess = np.bincount(scale, (units - usual) ** 2 - _DISPERSION * usual)
    between = (np.maximum(excess, 0) / np.maximum(np.bincount(scale, usual**2), 1e-9))[scale] * usual
    return np.asarray(usual + (units - usual) * between / (between + _DISPERSION))


def _as_if_carried(study: Study, trading: Trading, scale: Ints, store: Ints, sold: Floats) -> tuple[Floats, Floats]:
    """Fill in what a store would have sold before it took on a group, or after it dropped it.

    units = rate of the leaf x season of its scale, wherever the store is open and carries the group. Returns the units
    of each leaf, and those of each scale in each period.
    """
    scale_units = study.totals.scale_units[:, trading.periods]
    gapped, absent = _not_carried(study, trading, scale, store, sold)
    if not absent.any():
        return sold, scale_units
    scales, own = np.unique(scale[gapped], return_inverse=True)
    leaves = np.flatnonzero(np.isin(scale, scales))
    units = np.zeros((len(scales), len(trading.open)))
    np.add.at(units, (np.searchsorted(scales, scale[leaves]), store[leaves]), sold[leaves])
    season, is_open = np.ones((len(scales), len(trading.periods))), 1.0 * trading.open
    for _ in range(_ROUNDS):
        whole = season @ is_open.T + 1e-9
        carried = whole.copy()
        np.subtract.at(carried, (own, store[gapped]), (season[own] * absent).sum(axis=1))
        rates = units / np.maximum(carried, _LEAST_CARRIED * whole)
        unsold = rates[own, store[gapped], None] * absent
        exposure = rates @ is_open
        np.subtract.at(exposure, own, unsold)
        season = np.divide(scale_units[scales], exposure, out=np.zeros_like(season), where=exposure > 1e-9)
    missed = unsold * season[own]
    np.add.at(scale_units, scales[own], missed)
    return sold + np.bincount(gapped, missed.sum(axis=1), len(sold)), scale_units


def _not_carried(study: Study, trading: Trading, scale: Ints, store: Ints, sold: Floats) -> tuple[Ints, Flags]:
    """The leaves that began late or ended early, and for each the periods in which its store was open without it."""
    spans = pl.concat(study.partitions.map(_spans, study.shelves))
    leaf, first, last = spans.group_by("leaf").agg(pl.min("first"), pl.max("last")).sort("leaf").to_numpy().T
    first, stop = np.searchsorted(trading.periods, [first, last + 1])
    before = np.pad(study.totals.scale_units[:, trading.periods].cumsum(axis=1), ((0, 0), (1, 0)))
    within = np.maximum(before[scale[leaf], stop] - before[scale[leaf], first], 1e-9)
    gapped = sold[leaf] * (before[scale[leaf], -1] / within - 1) >= _FEWEST_NOT_CARRIED
    # An outlet that clears leftovers outsells the others by far more than it does in its other groups.
    elsewhere = (np.bincount(store, sold)[store] - sold)[leaf]
    theirs = np.bincount(scale[leaf], elsewhere * (~gapped & (sold[leaf] > 0)))[scale[leaf]]
    gapped &= (elsewhere == 0) | (sold[leaf] * theirs <= _CLEARANCE * (within - sold[leaf]) * elsewhere)
    period = np.arange(len(trading.periods))
    outside = (period < first[gapped, None]) | (stop[gapped, None] <= period)
    return leaf[gapped], trading.open[store[leaf[gapped]]] & outside


def _spans(part: LaidOut, shelves: SurveyedShelves) -> pl.DataFrame:
    """The `first` and `last` period in which each `leaf` had a sale or stock."""
    own = shelves.survey.shelves[part.series.shelf]
    spans = pl.DataFrame({"leaf": part.leaf, "first": own["first"].copy(), "last": own["last"].copy()})
    return spans.filter(pl.col("last") >= 0).group_by("leaf").agg(pl.min("first"), pl.max("last"))


def _stated(study: Study) -> pl.DataFrame:
    """For each store: the days on which it `opened` and `closed`, and whether it is said to be `trading`."""
    history = study.history
    stores = history.labels("store").cast(history.sales.schema["store"]).to_frame()
    stated = stores.with_columns(trading=pl.lit(None, pl.String))
    if history.locations:
        known = history.locations.table.with_columns(history.locations.trading()["trading"])
        stated = stores.join(known, "store", "left", maintain_order="left")
    dated = history.calendar == "dates"
    return stated.select(
        "trading",
        opened=pl.col("opened").fill_null(NO_DAY) if dated and "opened" in stated else NO_DAY,
        closed=pl.col("closed").fill_null(LAST_DAY) if dated and "closed" in stated else LAST_DAY,
    )


def _volumes(units: Floats, is_open: Flags) -> tuple[Floats, Floats]:
    """units = volume of the store x level of the period, wherever the store is open."""
    volume = units.sum(axis=1)
    for _ in range(1 if is_open.all() else 50):
        level = units.sum(axis=0) / (volume @ is_open)
        volume = units.sum(axis=1) / np.maximum(is_open @ level, 1e-300)
    return volume, level


def _closures(units: Floats, days: Ints) -> Flags:
    """(stores, periods): the silences that chance does not explain. `days` has the length of each period."""
    sold = units > 0
    between = (sold.cumsum(axis=1) > 0) & (sold[:, ::-1].cumsum(axis=1)[:, ::-1] > 0)
    volume, level = _volumes(units, between)
    selling = (sold.sum(axis=1) + 0.5) / (between.sum(axis=1) + 1)
    store, edge = np.nonzero(np.diff(~sold, prepend=False, append=False))
    store, first, stop = store[::2], edge[::2], edge[1::2]

    def during(values: Floats) -> Floats:
        before = np.concatenate([[0], np.cumsum(values)])
        return np.asarray(before[stop] - before[first])

    long = during(days) >= np.where(stop == len(days), _SHORTEST_LAST_CLOSURE, _SHORTEST_CLOSURE)
    unlikely = (1 - selling[store]) ** (stop - first) <= _CHANCE
    closed = long & unlikely & (volume[store] * during(level) >= _FEWEST_MISSED)
    changes = np.zeros((len(units), len(days) + 1), np.int64)
    changes[store[closed], first[closed]], changes[store[closed], stop[closed]] = 1, -1
    return changes.cumsum(axis=1)[:, :-1] > 0
