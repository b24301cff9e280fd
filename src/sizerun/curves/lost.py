"""Sums of lost sales, and how sure they are."""

from collections.abc import Sequence

import polars as pl

from sizerun.curves.estimators.estimate import Z90

# Standard deviations of the log of a sum's error: where records show the stock-outs, where they are inferred, and
# what each size of each shelf adds on its own.
_RECORDED, _INFERRED, _OWN = 0.2, 0.35, 0.5
# Where nothing ran out, slow spells pass for losses of up to this part of the sales; and more of a size's first units.
_SLOW_SPELLS, _OF_FIRST_UNITS = 0.04, 0.07
_UNSEEN = 0.12  # of the sales: so much may be lost in stock-outs that are too short to show

FIGURES = ("units", "lost_units", "inferred_units", "untracked_units")
"""The units sold and lost; those of the lost that no record shows; and those of the sold that had no stock figure."""

NO_LOST_SALES = pl.LazyFrame(schema=dict.fromkeys(["style", "size"], pl.String) | dict.fromkeys(FIGURES, pl.Float64))


def added_up(lost: pl.LazyFrame, keys: Sequence[str]) -> pl.LazyFrame:
    """The `FIGURES` of some `lost` sales by some `keys`, with a 90% interval from `lost_low` to `lost_high`."""
    if "inferred_units" not in lost.collect_schema():  # saved curves of version 1, which rest on records alone
        lost = lost.with_columns(inferred_units=pl.lit(0.0), untracked_units=pl.lit(0.0))
    units, untracked = pl.col("lost_units"), pl.col("untracked_units")
    figures = [
        pl.sum(*FIGURES),
        (units + (_OWN * units) ** 2).sum().alias("_variance"),
        (_SLOW_SPELLS * untracked + _OF_FIRST_UNITS * untracked.clip(upper_bound=2)).sum().alias("_spurious"),
    ]
    sums = lost.group_by(keys, maintain_order=True).agg(figures) if keys else lost.select(figures)
    inferred = (pl.col("inferred_units") / units).fill_nan(0).clip(0, 1)
    spread, chance = (Z90 * (_RECORDED + (_INFERRED - _RECORDED) * inferred)).exp(), Z90**2 * pl.col("_variance")
    return sums.with_columns(
        lost_low=(units - ((units - units / spread) ** 2 + chance + pl.col("_spurious") ** 2).sqrt()).clip(0),
        lost_high=units + ((units * spread - units) ** 2 + chance + (_UNSEEN * untracked) ** 2).sqrt(),
    ).drop("_variance", "_spurious")
