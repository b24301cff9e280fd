"""Which curve each line of a plan takes: its own, or else that of its nearest level."""

from itertools import combinations

import polars as pl

from sizerun.errors import InputError
from sizerun.messages import listed
from sizerun.notes import Note, Tally
from sizerun.planning.inputs import levels_of
from sizerun.sizes import order_sizes, parse_size

_WIDTH = 3.29  # of a 90% interval, in standard deviations


def tidy_curves(curves: pl.DataFrame) -> pl.DataFrame:
    """The levels, `system`, `size`, its `rung`, a `share` that adds up to 1, its `variance`, and the curve's
    `volume`."""
    levels = levels_of(curves)
    curves = curves if "system" in curves else curves.with_columns(system=pl.lit(None, pl.String))
    keys, has = [*levels, "system"], curves.columns.__contains__
    if (twice := curves.filter(curves.select(*keys, "size").is_duplicated())).height:
        raise InputError(
            f"The curves have two rows for {named(twice, [*levels, 'size'])}. Is a level's column missing?"
        )
    order = _size_order(curves)
    total = pl.sum("share").over(keys)
    if (curves := curves.filter(total > 0)).is_empty():  # a curve of zeros is no curve, and its nearest level serves
        raise InputError("The shares of the curves are all 0")
    width = (pl.col("high") - pl.col("low")).fill_null(0) if has("low") and has("high") else pl.lit(0.0)
    volume = (
        pl.sum_horizontal(name for name in ("sold", "lost_units") if has(name)).sum().over(keys) if has("sold") else 1.0
    )
    return curves.select(
        *keys,
        "size",
        share=pl.col("share") / total,
        variance=(width / total / _WIDTH) ** 2,
        volume=volume,
        rung=pl.col("size").replace_strict(order, range(len(order)), return_dtype=pl.Float64),
    )


def _size_order(curves: pl.DataFrame) -> list[str]:
    """The usual order where every size is recognised, and otherwise that of the table."""
    own = curves["size"].unique(maintain_order=True).to_list()
    return order_sizes(own) if all(parse_size(size).known for size in own) else own


def named(rows: pl.DataFrame, columns: list[str]) -> str:
    return ", ".join(f"{name} {rows[name][0]}" for name in columns if name in rows and rows[name][0] is not None)


def match(lines: pl.DataFrame, curves: pl.DataFrame) -> tuple[pl.DataFrame, list[Note]]:
    """For each `line`, its curves' rows: `system`, `size`, `share` and `variance`, smallest size first.

    Levels that describe the product are given up last. The curves of a wider level are the mean of those under it.
    """
    levels = [name for name in curves.columns if name not in ("system", "size", "share", "variance", "volume", "rung")]
    shared = [name for name in levels if name in lines]
    if "group" in levels and not {"group", "style"} & set(shared) and curves["group"].n_unique() > 1:
        raise InputError("The curves are by group, and the plan has no group. Add that column, or give a --catalog")
    waiting = lines.select(shared or [pl.lit(0).alias("all")]).unique(maintain_order=True).with_row_index("key")
    keyed = (
        lines.select("line", *shared).join(waiting, shared, nulls_equal=True)
        if shared
        else lines.select("line", key=pl.lit(0, pl.UInt32))
    )
    choices = [list(some) for count in range(len(shared), -1, -1) for some in combinations(shared, count)]
    found, notes = [], list[Note]()
    for kept in sorted(choices, key=lambda some: -len(set(some) - {"store"})):
        if waiting.is_empty():
            break
        wanted = waiting.select("key", *kept)
        own = curves.join(wanted, kept, "semi", nulls_equal=kept == levels, maintain_order="left") if kept else curves
        own = own if kept == levels else _pooled(own, kept)
        rows = wanted.join(own, kept, nulls_equal=kept == levels) if kept else wanted.join(own, how="cross")
        found.append(rows.select("key", "system", "size", "share", "variance", "rung"))
        served = waiting.join(rows, "key", "semi", maintain_order="left")
        waiting = waiting.join(rows, "key", "anti", maintain_order="left")
        if (lost := [name for name in shared if name not in kept and served[name].count()]) and served.height:
            took = f"that of their {' and '.join(kept)}" if kept else "the mean of all"
            some = listed(named(served[at], shared) for at in range(min(served.height, 3)))
            count = keyed.join(served, "key", "semi").height
            notes.append(
                Tally.of(count, "line", f"had no curve and took {took}, such as {some}.", warning="group" in lost)
            )
    rows = pl.concat(found).sort("key", "system", "rung")
    return keyed.select("line", "key").sort("line").join(rows, "key", maintain_order="left_right").drop(
        "key", "rung"
    ), notes


def _pooled(curves: pl.DataFrame, kept: list[str]) -> pl.DataFrame:
    """A stranger's curve is as unsure as the known ones are different."""
    weight, keys = pl.col("volume") + 1e-9, [*kept, "system"]
    whole = (weight * pl.col("share")).sum().over(keys)
    sums = (
        curves.with_columns(weight=weight / whole)
        .group_by(*keys, "size", maintain_order=True)
        .agg(
            share=(pl.col("weight") * pl.col("share")).sum(),
            square=(pl.col("weight") * (pl.col("share") ** 2 + pl.col("variance"))).sum(),
            rung=pl.mean("rung"),
        )
    )
    return sums.with_columns(variance=(pl.col("square") - pl.col("share") ** 2).clip(0))
