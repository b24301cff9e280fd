"""A planner's own shares, kept in a spreadsheet and laid over whatever curves are fitted."""

from dataclasses import replace
from typing import Any, Unpack

import polars as pl

from sizerun.curves import Curves
from sizerun.errors import InputError
from sizerun.io import Source
from sizerun.messages import counted
from sizerun.notes import Note
from sizerun.planning.inputs import levels_of, read_inputs
from sizerun.planning.matching import named
from sizerun.settings.reading import ReadArguments, ReadOptions


def override_curves(curves: Curves, overrides: Source, **reading: Unpack[ReadArguments]) -> Curves:
    """Fitted curves with the overrides in their `table`, where they rest on "override"."""
    frames = read_inputs({"curves": curves.table, "overrides": overrides}, ReadOptions(**reading)).frames
    changed, notes = apply_overrides(frames["curves"], frames["overrides"])
    table = curves.table.with_columns(
        *changed.select("share", "low", "high"),
        rests_on=pl.when(changed["overridden"]).then(pl.lit("override")).otherwise("rests_on"),
    )
    return replace(curves, table=table, notes=[*curves.notes, *notes])


def apply_overrides(curves: pl.DataFrame, overrides: pl.DataFrame) -> tuple[pl.DataFrame, list[Note]]:
    """A blank level stands for all, and the more exact override wins. Sizes that one leaves out share the rest."""
    levels, given = levels_of(curves), levels_of(overrides)
    if odd := [name for name in given if name not in levels and overrides[name].count()]:
        raise InputError(f"The overrides are by {odd[0]}, and the curves are not")
    keys: list[Any]
    given, keys = (
        [name for name in given if name in levels],
        [*levels, *(["system"] if "system" in curves else [])] or [pl.lit(0)],
    )
    if (twice := overrides.filter(overrides.select(*given, "size").is_duplicated())).height:
        raise InputError(f"The overrides have two rows for {named(twice, [*given, 'size'])}")
    percent = pl.sum("share").over(given or pl.lit(0)) > 1.5
    overrides = overrides.select(*given, "size", own=pl.col("share") / pl.when(percent).then(100).otherwise(1))
    patterns = (
        overrides.group_by(pl.col(name).is_not_null().alias(f"has {name}") for name in given)
        if given
        else [((), overrides)]
    )
    curves, notes = curves.with_columns(overridden=False), []
    for pattern, rows in sorted(patterns, key=lambda pair: (sum(pair[0]), pair[0])):
        on = [*(name for name, has in zip(given, pattern, strict=True) if has), "size"]
        if (unused := rows.filter(pl.col("own") > 0).join(curves, on, "anti", maintain_order="left")).height:
            notes.append(
                Note(
                    f"{counted(unused.height, 'override')} matched no curve, such as {named(unused, on)}.", warning=True
                )
            )
        own, share = pl.col("own"), pl.col("share")
        taken, free = own.sum().over(keys), share.filter(own.is_null()).sum().over(keys)
        whole = (free <= 0) | (taken >= 1)
        new = pl.when(whole).then(own.fill_null(0) / taken).otherwise(own.fill_null(share * (1 - taken) / free))
        changed = own.is_not_null().any().over(keys) & ((taken > 0) | (free > 0))
        curves = (
            curves.join(rows.select(*on, "own"), on, "left", maintain_order="left")
            .with_columns(
                *(
                    pl.when(changed).then(new).otherwise(name).alias(name)
                    for name in ("share", "low", "high")
                    if name in curves
                ),
                overridden=pl.col("overridden") | changed,
            )
            .drop("own")
        )
    count = curves.filter("overridden").select(keys).n_unique() if curves["overridden"].any() else 0
    return curves, [Note(f"Overrides changed {counted(count, 'curve')}."), *notes]
