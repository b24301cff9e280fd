"""Buying for what customers keep: demand moves along a scale, for returns and for styles that run small or large."""

from typing import NamedTuple

import numpy as np
import polars as pl

from sizerun.runtime.arrays import Floats
from sizerun.sizes import Size, SizeScale

_SOON = 60  # days within which another size of the style is a replacement
_PRIOR_LINES = 20  # of a size, with no return, which keep a few returns from moving a curve
_PRIOR_EXCHANGES = 10  # along the axes that a scale is usually wrong in
_FURTHEST = 3  # whole sizes


class ReturnPattern(NamedTuple):
    """What a shop's orders say of its returns."""

    rates: dict[tuple[str | None, str], tuple[float, float, float]]
    """For a group and a size, the shares of its orders that belong a size up, or down, or are spare: sent back while
    the customer kept another size of the style, which is counted already. The group is None if none is known."""
    exchanges: dict[tuple[str, ...], Floats]
    """For the axes of a scale, how many misfits were mended along each."""


def return_pattern(orders: pl.DataFrame, meanings: dict[str, Size], *, by_group: bool) -> ReturnPattern:
    """The pattern in some `orders`, given the `meanings` of their sizes; `by_group`, if they have groups."""
    lines = orders.drop_nulls("size").with_row_index("line")
    lines = lines if by_group and lines["group"].count() else lines.with_columns(group=None)
    back = lines.filter(pl.col("outcome").is_in(["returned", "too_small", "too_large"]))
    kept = lines.filter((pl.col("outcome") == "kept").fill_null(True))
    replaced = back.join(kept, ["customer", "style"]).filter(
        pl.col("size") != pl.col("size_right"), (pl.col("day") - pl.col("day_right")).abs() <= _SOON
    )
    spare = pl.col("line").is_in(replaced["line"].implode())
    moves = {name: (pl.col("outcome") == name) & ~spare for name in ("too_small", "too_large")} | {"spare": spare}
    rates = lines.group_by("group", "size").agg(
        **{name: one.sum() / (pl.len() + _PRIOR_LINES) for name, one in moves.items()}
    )

    exchanges: dict[tuple[str, ...], Floats] = {}
    misfits = replaced.filter(pl.col("outcome") != "returned").group_by("size", "size_right").len()
    for sent_back, taken, count in misfits.sort("size", "size_right").iter_rows():
        one, other = meanings[sent_back], meanings[taken]
        along = np.array([one.position != other.position, one.cut != other.cut])
        exchanges[one.axes] = exchanges.get(one.axes, np.zeros(2)) + count * along / max(along.sum(), 1)
    return ReturnPattern({(group, size): tuple(own) for group, size, *own in rates.iter_rows()}, exchanges)


def after_returns(shares: Floats, rates: Floats, scale: SizeScale, pattern: ReturnPattern) -> Floats:
    """Demand as it would be, had everyone ordered the size that they keep.

    Args:
        shares: (..., curves, sizes): of the orders.
        rates: (curves, sizes, 3): see `ReturnPattern`.
        scale: The sizes.
        pattern: It says along which axis a misfit is mended.
    """
    up, down, spare = np.moveaxis(rates * shares[..., None], -1, 0)
    axes = pattern.exchanges.get(scale.axes, np.zeros(2)) + _PRIOR_EXCHANGES * scale.misfit_axes
    axes /= axes.sum()
    return np.asarray(shares - up - down - spare + up @ _one_size(scale, axes, 1) + down @ _one_size(scale, axes, -1))


def shifted(shares: Floats, shifts: Floats, scale: SizeScale) -> Floats:
    """The `shares` (..., curves, sizes) of a `scale`, each curve moved by its one of the `shifts`, in whole sizes.

    A style that runs small by half a size has half of each size's demand in the next whole size up.
    """
    shifts = np.clip(shifts, -_FURTHEST, _FURTHEST)[:, None]
    result = shares * np.maximum(1 - np.abs(shifts), 0)
    for direction in (1, -1):
        moved = shares
        for steps in range(1, int(np.ceil((direction * shifts).max())) + 1):
            moved = moved @ _one_size(scale, scale.misfit_axes, direction)
            result += moved * np.maximum(1 - np.abs(shifts - direction * steps), 0)
    return np.asarray(result)


def flagged_shifts(lines: pl.DataFrame, flags: pl.DataFrame) -> pl.Series:
    """The `shift` of each of some `lines`: what the `flags` say of its style, or else of its brand."""
    if "verdict" in flags:  # a style that was judged true to size does not take its brand's shift
        verdict = pl.col("verdict").cast(pl.String).str.to_lowercase()
        shift = pl.when(verdict.str.starts_with("runs")).then("shift").when(verdict == "true to size").then(0)
        flags = flags.with_columns(shift=shift)
    found = []
    for name in (name for name in ("style", "brand") if name in flags and name in lines):
        own = flags.filter(pl.col("style").is_null()) if name == "brand" and "style" in flags else flags
        own = own.select(name, "shift").unique(name, keep="first")
        found.append(lines.select(name).join(own, name, "left", maintain_order="left")["shift"])
    return pl.select(shift=pl.coalesce(*found, pl.zeros(lines.height, eager=True))).to_series()


def _one_size(scale: SizeScale, axes: Floats, direction: int) -> Floats:
    return np.asarray(sum(part * scale.shift(axis, direction) for axis, part in enumerate(axes) if part))
