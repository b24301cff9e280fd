"""Which curve, override or pack is for which style and store. A level that it leaves blank stands for all."""

from collections.abc import Sequence
from itertools import combinations

import polars as pl

ANY = "(all)"
"""How a result spells a level that stands for all."""

AREAS = (
    *("region", "area", "zone", "district", "city", "state", "country", "market", "territory"),
    *("channel", "saleschannel", "cluster", "climate", "banner"),
)
"""Levels that are some of the stores, in any table."""
_PLACES = {"store", "grade", "format", "kind", *AREAS}


def covering(rules: pl.DataFrame, rows: pl.DataFrame, levels: Sequence[str]) -> pl.DataFrame:
    """Every pair of a `row` and a `rule` that is for it, by their indexes.

    A pair's `exactness` is higher the more levels its rule names, and then the earlier they stand among the levels.

    Args:
        rules: Each names some of the levels, and has null for the others.
        rows: Each has the levels that are known of it.
        levels: The columns to compare.
    """
    numbered = rules.select(levels).with_row_index("rule") if levels else _numbers(rules, "rule")
    wanted = rows.select(levels).with_row_index("row") if levels else _numbers(rows, "row")
    marks = [pl.col(name).is_not_null().alias(f"names {name}") for name in levels]
    pairs = [pl.DataFrame(schema={"row": pl.UInt32, "rule": pl.UInt32, "exactness": pl.Int64})]
    for pattern, own in numbered.group_by(marks) if levels else [((), numbered)]:
        named = [name for name, present in zip(levels, pattern, strict=True) if present]
        exactness = sum((1 << len(levels)) + (1 << at) for at, present in enumerate(reversed(pattern)) if present)
        found = wanted.join(own, named) if named else wanted.select("row").join(own.select("rule"), how="cross")
        pairs.append(found.select("row", "rule", exactness=pl.lit(exactness, pl.Int64)))
    return pl.concat(pairs).sort("row", "rule")


def nearest(rules: pl.DataFrame, rows: pl.DataFrame, levels: Sequence[str], *, fixed: int = 0) -> pl.DataFrame:
    """For each `row`, the most exact of the rules that are for it, giving up as few levels as it takes to find any.

    Where a level is given up, each of its values gives a pair. `given_up` lists those levels.

    Args:
        rules: As in `covering`.
        rows: As in `covering`.
        levels: The columns to compare. The last is given up first.
        fixed: How many of the first levels are never given up. A row that needs that gets no pair.
    """
    waiting = pl.int_range(rows.height, dtype=pl.UInt32, eager=True)
    found = []
    free = levels[fixed:]
    for kept in (some for count in range(len(free), -1, -1) for some in combinations(free, count)):
        pairs = covering(rules, rows[waiting], [*levels[:fixed], *kept])
        pairs = pairs.filter(pl.col("exactness") == pl.max("exactness").over("row"))
        given_up = pl.lit([name for name in free if name not in kept], pl.List(pl.String))
        found.append(pairs.select(waiting.gather(pairs["row"]).alias("row"), "rule", given_up=given_up))
        waiting = waiting.filter(~waiting.is_in(found[-1]["row"].implode()))
        if waiting.is_empty():
            break
    return pl.concat(found).sort("row", "rule")


def likeness(pairs: pl.DataFrame, listed: pl.DataFrame, offered: pl.DataFrame) -> pl.DataFrame:
    """Pairs of a style and a curve, with the `likeness` of their size runs: what they share over what either has.

    Args:
        pairs: Each has a `row` and a `rule`.
        listed: Each `size` that the style of each `row` comes in.
        offered: Each `size` of the curve of each `rule`, and how commonly it was `offered`.
    """
    both = pairs.select("row", "rule").join(listed, "row").join(offered, ["rule", "size"])
    sums = (
        pairs.join(both.group_by("row", "rule").agg(_both=pl.sum("offered")), ["row", "rule"], "left")
        .join(listed.group_by("row").agg(_listed=pl.len()), "row", "left")
        .join(offered.group_by("rule").agg(_offered=pl.sum("offered")), "rule", "left")
    )
    shared = pl.col("_both").fill_null(0)
    either = pl.col("_listed") + pl.col("_offered") - shared
    return sums.select(*pairs.columns, likeness=(shared / either).round(9)).sort("row", "rule")


def place_levels(curves: pl.DataFrame, levels: Sequence[str]) -> list[str]:
    """Those of some `levels` of a table of `curves` that say where a style is sold, and not what it is."""

    def follows_store(name: str) -> bool:
        if "store" not in levels or name in ("group", "style") or curves[name].n_unique() == 1:
            return False
        return curves.select("store", name).n_unique() == curves["store"].n_unique()

    return [name for name in levels if name in _PLACES or follows_store(name)]


def named(rows: pl.DataFrame, levels: Sequence[str]) -> str:
    """The first of some `rows` by its `levels`, for a message: `group Tops, store Leeds`."""
    return ", ".join(f"{name} {rows[name][0]}" for name in levels if name in rows and rows[name][0] is not None)


def _numbers(frame: pl.DataFrame, name: str) -> pl.DataFrame:
    return pl.int_range(frame.height, dtype=pl.UInt32, eager=True).to_frame(name)
