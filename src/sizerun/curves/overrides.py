"""A planner's own shares, kept in a spreadsheet and laid over whatever curves are fitted."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import polars as pl

from sizerun.curves.result import Curves
from sizerun.curves.table import demand
from sizerun.data.levels import covering, named
from sizerun.data.rows import Rows, RowsInMemory, unify_labels
from sizerun.data.sizes import unify_sizes
from sizerun.errors import InputError
from sizerun.io import Source
from sizerun.io.planning.curves import read_curves
from sizerun.messages import counted
from sizerun.notes import Note
from sizerun.settings.fields import takes
from sizerun.settings.reading import ReadOptions

_OVERRIDE = "override"


@takes(ReadOptions)
def override_curves(curves: Curves, overrides: Source, **keywords: Any) -> Curves:
    """Curves with a planner's own shares. Their `groups`, `leans` and `kinks` follow.

    Args:
        curves: From `fit_curves`.
        overrides: A table of shares by level and size. A blank level stands for all, and the more exact row wins.
            The sizes that it leaves out share the rest.
    """
    options = ReadOptions.among(keywords)
    fitted, own = (
        read_curves(curves.table, "curves", ReadOptions(), curves.by),
        read_curves(overrides, "overrides", options),
    )
    tables: dict[str, Rows] = {"curves": RowsInMemory(fitted.frame), "overrides": RowsInMemory(own.frame)}
    for name in (*fitted.levels, "system"):
        tables = unify_labels(tables, name)
    tables = unify_sizes(tables, ())[0]
    changed, notes = apply_overrides(tables["curves"].load(), fitted.levels, tables["overrides"].load(), own.levels)
    rests_on = changed["rests_on"].fill_null(curves.table["rests_on"])
    table = curves.table.with_columns(changed.select("share", "low", "high", "offered", "kept", rests_on))
    notes = [*curves.notes, *notes]
    return replace(curves, table=table, notes=notes, _groups=partial(_chain_curves, curves, table))


def apply_overrides(
    curves: pl.DataFrame, levels: Sequence[str], overrides: pl.DataFrame, own_levels: Sequence[str]
) -> tuple[pl.DataFrame, list[Note]]:
    """Some `curves` with their `levels`, changed by `overrides` with their `own_levels`; and notes.

    The labels of the two are spelt alike.
    """
    if odd := [name for name in own_levels if name not in levels and overrides[name].count()]:
        raise InputError(f"The overrides are by {odd[0]}, and the curves are not")
    given = [name for name in (*levels, "system") if name in overrides and overrides[name].count()]
    if (twice := overrides.filter(overrides.select(*given, "size").is_duplicated())).height:
        raise InputError(f"The overrides have two rows for {named(twice, [*given, 'size'])}")
    in_percent = pl.sum("share").over(given or pl.lit(0)) > 1.5
    overrides = overrides.with_columns(pl.col("share") / pl.when(in_percent).then(100).otherwise(1))

    pairs, keys = covering(overrides, curves, [*given, "size"]), [*levels, "system"]
    for _, own in pairs.sort("exactness").group_by("exactness", maintain_order=True):
        shares = pl.repeat(None, curves.height, dtype=pl.Float64, eager=True)
        curves = _laid_over(curves, shares.scatter(own["row"], overrides["share"].gather(own["rule"])), keys)
    count = curves.filter(rests_on=_OVERRIDE).n_unique(keys)
    notes = [Note(f"Overrides changed {counted(count, 'curve')}.")]
    unused = overrides.filter(~pl.int_range(pl.len()).is_in(pairs["rule"].implode()), pl.col("share") > 0)
    if unused.height:
        example = named(unused, [*given, "size"])
        notes.append(Note(f"{counted(unused.height, 'override')} matched no curve, such as {example}.", warning=True))
    return curves, notes


def _laid_over(curves: pl.DataFrame, shares: pl.Series, keys: list[str]) -> pl.DataFrame:
    """`shares` has the planner's for some rows. A share of theirs is certain, and its size is on offer."""
    own, share = pl.col("_own"), pl.col("share")
    taken = own.sum().over(keys)
    free = share.filter(own.is_null()).sum().over(keys)
    whole = (free <= 0) | (taken >= 1)
    new = pl.when(whole).then(own.fill_null(0) / taken).otherwise(own.fill_null(share * (1 - taken) / free))
    changed = own.is_not_null().any().over(keys) & ((taken > 0) | (free > 0))
    values = dict.fromkeys(["share", "low", "high"], new) | {"kept": pl.lit(1.0), "rests_on": pl.lit(_OVERRIDE)}
    return (
        curves.with_columns(_own=shares)
        .with_columns(
            *(pl.when(changed).then(value).otherwise(name).alias(name) for name, value in values.items()),
            offered=pl.when(own > 0).then(1.0).otherwise("offered"),
        )
        .drop("_own")
    )


def _chain_curves(before: Curves, table: pl.DataFrame) -> pl.DataFrame:
    """A group with an override in any store becomes the mean of its stores, by their demand."""
    keys, weight = [*before.group_by, "system"], pl.col("_weight")
    changed = table.filter((pl.col("rests_on") == _OVERRIDE).any().over(keys))
    means = (
        changed.with_columns(_weight=demand([*before.by, "system"]))
        .group_by(*keys, "size")
        .agg(
            *((pl.col(name) * weight).sum() / weight.sum() for name in ("share", "low", "high")),
            pl.max("offered"),
            rests_on=pl.when((pl.col("rests_on") == _OVERRIDE).all()).then(pl.lit(_OVERRIDE)),
        )
    )
    return before.groups.update(means, on=[*keys, "size"], maintain_order="left")
