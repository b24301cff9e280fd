"""What a planner should notice in a table of curves."""

import polars as pl

from sizerun.curves.estimators.estimate import Z90


def leans(
    table: pl.DataFrame, groups: pl.DataFrame, by: list[str], group_by: list[str], store: str | None
) -> pl.DataFrame:
    """Each store's mean size less the chain's, in steps along the ladder, over all the groups that it sells."""
    if store is None:
        return pl.DataFrame(schema={"store": pl.String} | dict.fromkeys(["lean", "low", "high", "units"], pl.Float64))
    step, share, units = pl.int_range(pl.len()), pl.col("share"), pl.col("units")
    mean = (step * share).sum()
    chain = groups.group_by(*group_by, "system").agg(_usual=mean, _spread=(step**2 * share).sum() - mean**2)
    curves = table.group_by(*by, "system").agg(units.sum(), _mean=mean).join(chain, [*group_by, "system"])
    lean = ((pl.col("_mean") - pl.col("_usual")) * units).sum() / units.sum()
    margin = Z90 * (pl.col("_spread") * units).sum().sqrt() / units.sum()
    return (
        curves.filter(units > 0, pl.col("_spread") > 1e-9)
        .group_by(store=store)
        .agg(lean=lean, low=lean - margin, high=lean + margin, units=units.sum())
        .sort(pl.col("lean").round(9), "store")
    )


def kinks(groups: pl.DataFrame, group_by: list[str]) -> pl.DataFrame:
    """Sizes whose whole interval lies well below both neighbours: bodies do not come in such a pattern."""
    smaller, larger = (pl.col("share").shift(by).over(*group_by, "system") for by in (1, -1))
    marked = groups.with_columns(expected=(smaller * larger).sqrt(), _floor=pl.min_horizontal(smaller, larger))
    dips = marked.filter(pl.col("expected").is_not_null(), pl.col("high") < 0.75 * pl.col("_floor"))
    return dips.drop("_floor").sort(pl.col("share") - pl.col("expected"), maintain_order=True)
