"""A table of curves, whether it was just fitted or read from a file. It has a row for each size of each curve."""

from collections.abc import Sequence

import polars as pl

from sizerun.data.history import BLANK
from sizerun.data.labels import translated
from sizerun.data.levels import place_levels
from sizerun.data.locations import MAY_TRADE, NEW, OPEN, Locations
from sizerun.data.text import fold
from sizerun.errors import InputError
from sizerun.messages import counted, listed, nearest_names
from sizerun.notes import Note

COLUMNS = (
    *("size", "share", "low", "high", "system", "sales_share", "units", "lost_units", "rests_on", "note"),
    *("step", "offered", "kept", "weekly_units", "trading"),
)
"""They follow the levels. `docs/curves.md` says what each means."""

USUAL_SIZE = 0.5
"""A size is in its group's usual run if it is `offered` at least this commonly."""

_INTERVAL_WIDTH = 3.29  # of a 90% interval, in standard deviations


def demand(keys: Sequence[str]) -> pl.Expr:
    """The units that the curve of each row stands for, where a curve is told by some `keys`. It is never 0."""
    return pl.sum_horizontal("units", "lost_units").sum().over(keys) + 1e-9


def variance() -> pl.Expr:
    """Of each row's share, from its interval."""
    return ((pl.col("high") - pl.col("low")).fill_null(0) / _INTERVAL_WIDTH) ** 2


def pooled(rows: pl.DataFrame, keys: Sequence[str]) -> pl.DataFrame:
    """One curve for each of some `keys`: the mean of its `rows`' curves, each of which has a `weight` and a `variance`.

    A stranger's curve is as unsure as the known ones are different. A size that a curve lacks has no share in it.
    """
    weight, share = pl.col("weight"), pl.col("share")
    rows = rows.with_columns(weight=weight / (weight * share).sum().over(keys))
    means = rows.group_by(*keys, "size", maintain_order=True).agg(
        share=(weight * share).sum(),
        variance=(weight * (share**2 + pl.col("variance"))).sum(),
        offered=(weight * pl.col("offered")).sum(),
        kept=(weight * pl.col("kept")).sum() / weight.sum(),
        step=pl.first("step"),
    )
    return means.with_columns(variance=(pl.col("variance") - share**2).clip(0))


def with_locations(
    curves: pl.DataFrame, levels: Sequence[str], store: str, locations: Locations
) -> tuple[pl.DataFrame, list[Note]]:
    """Curves as a table of locations would have them: with how each store trades, and for those said to be new.

    Such a store takes the curves and the rate of the store that it is like. Otherwise it takes the chain's curves,
    and the rate of the median store.

    Args:
        curves: A table with all the `COLUMNS`.
        levels: Its levels.
        store: The one of them that is the store.
        locations: What the shop says.
    """
    names = pl.col("store", "^like$").cast(pl.String)
    stated = locations.table.with_columns(locations.trading()["trading"], locations.starting()).with_columns(names)
    said = pl.col(store).cast(pl.String).replace_strict(stated["store"], stated["trading"], default=None)
    still_new = (said == OPEN) & (pl.col("trading") == NEW)
    curves = curves.with_columns(trading=pl.when(said.is_null() | still_new).then("trading").otherwise(said))

    known = curves[store].cast(pl.String).unique().drop_nulls()
    unsold = stated.filter(~pl.col("store").is_in(known.implode()), MAY_TRADE, not known.is_empty())
    new, idle, notes = unsold.filter("starting"), unsold.filter(~pl.col("starting"))["store"], []
    if len(idle):
        problem = f"{counted(len(idle), 'store')} with no sales will get no part of a chain's plan: {listed(idle, 12)}."
        notes.append(Note(f"{problem} A new one needs a like-store, or an opening date within a year.", warning=True))
    if not new.is_empty():
        curves, note = _with_new_stores(curves, levels, store, new, known)
        notes.append(note)
    return curves, notes


def _with_new_stores(
    curves: pl.DataFrame, levels: Sequence[str], store: str, new: pl.DataFrame, known: pl.Series
) -> tuple[pl.DataFrame, Note]:
    new = new if "like" in new else new.with_columns(like=pl.lit(None, pl.String))
    spelling = {fold(name): name for name in known}
    new = new.with_columns(translated(new["like"], lambda like: spelling.get(fold(like), like), pl.String))
    for name, like in new.select("store", "like").drop_nulls().iter_rows():
        if like not in known:
            guess = "".join(f' Did you mean "{one}"?' for one in nearest_names(like, known)[:1])
            raise InputError(f'The store {name} is said to be like "{like}", which has no curve.{guess}')
    places = place_levels(curves.rename({store: "store"}), ["store" if one == store else one for one in levels])
    products = [name for name in levels if name != store and name not in places]
    copies = new.select(_new="store", _like="like").join(
        curves.with_columns(_like=pl.col(store).cast(pl.String)), "_like", maintain_order="left_right"
    )
    usual = (
        new.filter(pl.col("like").is_null())
        .select(_new="store")
        .join(_usual_store(curves, levels, products), how="cross")
    )
    added = pl.concat([copies.with_columns(rests_on=pl.lit("like-store")), usual], how="diagonal").with_columns(
        pl.col("_new").cast(curves.schema[store]).alias(store),
        units=pl.lit(0.0),
        lost_units=pl.lit(None, pl.Float64),
        sales_share=pl.lit(None, pl.Float64),
        trading=pl.lit(NEW),
    )
    table = pl.concat([curves, added.drop("_new", "_like")], how="diagonal")
    blank = [name for name in places if name != "store" and table.schema[name] == pl.String]
    models = [f"{name} (as {like or 'the chain'})" for name, like in new.select("store", "like").iter_rows()]
    note = Note(f"{counted(new.height, 'store')} with no sales yet will get stock: {listed(models, 12)}.")
    return table.with_columns(pl.col(blank).fill_null(BLANK)), note


def _usual_store(curves: pl.DataFrame, levels: Sequence[str], products: list[str]) -> pl.DataFrame:
    """The chain's curves, at the median rate of the stores that trade."""
    keys, curve = [*products, "system"], [*levels, "system"]
    means = pooled(curves.with_columns(weight=demand(curve), variance=variance()), keys)
    trading = curves.filter(MAY_TRADE)
    rates = trading.group_by(curve).agg(pl.sum("weekly_units")).group_by(keys).agg(_rate=pl.median("weekly_units"))
    margin = pl.col("variance").sqrt() * _INTERVAL_WIDTH / 2
    return means.join(rates, keys, "left", nulls_equal=True, maintain_order="left").select(
        *keys,
        *("size", "share", "step", "offered", "kept"),
        low=(pl.col("share") - margin).clip(0),
        high=(pl.col("share") + margin).clip(upper_bound=1),
        weekly_units=pl.col("_rate") * pl.col("share"),
        rests_on=pl.lit("parent curve"),
    )
