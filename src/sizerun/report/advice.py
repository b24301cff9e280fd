"""What the curves mean for the buy, in words."""

from dataclasses import dataclass

import polars as pl

from sizerun.curves import Curves

_WORTH_SAYING = 0.005  # a change in one size's share


@dataclass(frozen=True)
class Change:
    name: str
    advice: str
    rows: pl.DataFrame


def curve_name(by: list[str]) -> pl.Expr:
    """A curve's levels, and its size system where those have more than one."""
    mixed = pl.col("system").n_unique().over(by or pl.lit(0)) > 1
    parts = [pl.col(by) if by else pl.lit("All styles"), pl.when(mixed).then("system")]
    return pl.concat_str(parts, separator=" · ", ignore_nulls=True).alias("_name")


def curve_count(curves: Curves) -> int:
    return curves.table.n_unique([*curves.by, "system"])


def misplaced(curves: Curves) -> float:
    """The part of the units that a buy on the chain's plain sales shares would put in another size."""
    groups = curves.groups
    moved = (pl.col("share") - pl.col("sales_share")).abs() * pl.sum("units").over(*curves.group_by, "system")
    return float(groups.select(moved.sum() / 2 / pl.sum("units")).item())


def changes(curves: Curves, most: int) -> list[Change]:
    """The groups whose curve differs from their sales by the most units, or failing that the largest groups."""
    gap, keys = pl.col("share") - pl.col("sales_share"), [*curves.group_by, "system"]
    clear = ~pl.col("sales_share").is_between("low", "high") & (gap.abs() >= _WORTH_SAYING)
    groups = curves.groups.with_columns(
        curve_name(curves.group_by), pl.when(clear).then(gap).otherwise(0).alias("_gap")
    )
    groups = groups.filter(pl.len().over(keys) > 1)
    ranked = groups.group_by(keys, maintain_order=True).agg(
        pl.sum("units"), (pl.col("_gap").abs().sum() * pl.sum("units"))
    )
    chosen = ranked.sort("_gap", "units", descending=True, maintain_order=True).head(most).select(keys)
    parts = chosen.join(groups, keys, maintain_order="left_right").partition_by(keys, maintain_order=True)
    return [Change(rows["_name"][0], _advice(rows), rows) for rows in parts]


def _advice(rows: pl.DataFrame) -> str:
    gaps = sorted(zip(rows["_gap"], rows["size"], strict=True), key=lambda pair: -abs(pair[0]))
    parts = [
        f"{word} {', '.join(sizes[:3])}"
        for word, sign in (("more", 1), ("less", -1))
        if (sizes := [f"{size} ({100 * gap:+.1f})" for gap, size in gaps if gap * sign > 0])
    ]
    return f"Buy {'; '.join(parts)}." if parts else "No clear change from the sales shares."


def leaning(curves: Curves) -> pl.DataFrame:
    """The stores that clearly sell smaller or larger than the chain, by a tenth of a size or more."""
    return curves.leans.filter(pl.col("low") * pl.col("high") > 0, pl.col("lean").abs() >= 0.1)
