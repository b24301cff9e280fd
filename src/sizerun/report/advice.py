"""What the curves mean for the buy, in words."""

from dataclasses import dataclass

import polars as pl

from sizerun.curves import Curves
from sizerun.curves.table import USUAL_SIZE
from sizerun.data.levels import ANY
from sizerun.messages import counted, listed

_WORTH_SAYING = 0.005  # a change in one size's share
_LITTLE = 0.25  # of a change


@dataclass(frozen=True)
class CurveAdvice:
    """What to change in the buy of one group."""

    name: str
    advice: str
    rows: pl.DataFrame


def curve_name(by: list[str]) -> pl.Expr:
    """A curve's values of the levels `by`, and its size system where those have more than one."""
    mixed = pl.col("system").n_unique().over(by or pl.lit(0)) > 1
    levels = pl.concat_str(
        *(pl.col(name).replace(ANY, None) for name in by), pl.lit(None), separator=" · ", ignore_nulls=True
    )
    return pl.concat_str(
        levels.replace("", "All styles"), pl.when(mixed).then("system"), separator=" · ", ignore_nulls=True
    ).alias("_name")


def curve_count(curves: Curves) -> int:
    """How many `curves` there are."""
    return curves.table.n_unique([*curves.by, "system"])


def as_offered(curves: Curves) -> pl.DataFrame:
    """The chain's `curves` over all of a group's styles, each in its own sizes, as the sales shares are.

    A size that few styles come in sells little, though it may do well in those.
    """
    scale = pl.col("offered") / (pl.col("share") * pl.col("offered")).sum().over(*curves.group_by, "system")
    return curves.groups.with_columns((pl.col("share", "low", "high") * scale).clip(upper_bound=1))


def misplaced(curves: Curves) -> float:
    """The part of the units that a buy on the chain's plain sales shares would put in another size than `curves`."""
    groups = as_offered(curves)
    moved = (pl.col("share") - pl.col("sales_share")).abs() * pl.sum("units").over(*curves.group_by, "system")
    return float(groups.select(moved.sum() / 2 / pl.sum("units")).item())


def changes(curves: Curves, most: int) -> list[CurveAdvice]:
    """Up to the `most` of some `curves`' groups: those that differ from their sales by most units, or the largest."""
    keys = [*curves.group_by, "system"]
    ours, plain = (pl.col(name).round(3, "half_away_from_zero") for name in ("share", "sales_share"))
    gap = ours - plain  # of the two as the page shows them
    clear = _is_clear(keys)
    groups = as_offered(curves).with_columns(
        curve_name(curves.group_by), clear=clear, _gap=pl.when(clear).then(gap).otherwise(0)
    )
    groups = groups.filter(pl.len().over(keys) > 1)
    ranked = groups.group_by(keys, maintain_order=True).agg(
        pl.sum("units"), (pl.col("_gap").abs().sum() * pl.sum("units"))
    )
    chosen = ranked.sort("_gap", "units", descending=True, maintain_order=True).head(most).select(keys)
    parts = chosen.join(groups, keys, maintain_order="left_right").partition_by(keys, maintain_order=True)
    return [CurveAdvice(rows["_name"][0], _advice(rows), rows) for rows in parts]


def _is_clear(keys: list[str]) -> pl.Expr:
    """Whether a size's share clearly differs from its plain sales share, in a curve that is told by some `keys`.

    The share of a size that never sold is a guess. So that is no clear change, nor is the room that the others make
    for it.
    """
    plain, sold = pl.col("sales_share"), pl.col("units") > 0

    def direction(scale: pl.Expr | float) -> pl.Expr:
        gap = pl.col("share") / scale - plain
        outside = ~plain.is_between(pl.col("low") / scale, pl.col("high") / scale)
        return pl.when(outside & (gap.abs() >= _WORTH_SAYING)).then(gap.sign())

    among_sold = direction(pl.col("share").filter(sold).sum().over(keys))
    return (sold & (direction(1.0) == among_sold)).fill_null(False)


def _advice(rows: pl.DataFrame) -> str:
    gaps = sorted(zip(rows["_gap"], rows["size"], strict=True), key=lambda pair: -abs(pair[0]))
    parts = [
        f"{word} {', '.join(sizes[:3])}"
        for word, sign in (("more", 1), ("less", -1))
        if (sizes := [f"{size} ({100 * gap:+.1f})" for gap, size in gaps if gap * sign > 0])
    ]
    advice = f"Buy {'; '.join(parts)}." if parts else "No clear change from the sales shares."
    if parts and _owes_little_to_stock_outs(rows):
        advice += " Stock-outs explain little of this."
    if (unsold := rows.filter(pl.col("units") <= 0, pl.col("share") >= _WORTH_SAYING)).height:
        guesses = listed((f"{size} ({share:.1%})" for size, share in unsold.select("size", "share").rows()), 3)
        advice += f" The curve has a guess for what never sold: {guesses}."
    if rare := rows.filter(pl.col("offered") < USUAL_SIZE)["size"].to_list():
        advice += f" Few styles come in {listed(rare, 6)}; these shares are of all styles as they are offered."
    return advice


def _owes_little_to_stock_outs(rows: pl.DataFrame) -> bool:
    """Whether a curve's clear changes come mostly from something else, such as returns or a store's erratic sales."""
    if rows["lost_units"].has_nulls():
        return False
    wanted = pl.col("units") + pl.col("lost_units")
    explained = (wanted / wanted.sum() - pl.col("sales_share")) * pl.col("_gap").sign()
    return bool(rows.select(explained.sum() < _LITTLE * pl.col("_gap").abs().sum()).item())


def lost_in_words(curves: Curves) -> str:
    """The lost sales of some `curves`, with their interval."""
    lost, (low, high) = float(curves.table["lost_units"].sum()), curves.lost_interval or (0, 0)
    if high < 0.5:
        return "No sales were lost to sizes that were out of stock."
    if low < 0.5:
        return (
            f"No clear loss to sizes that were out of stock: about {counted(lost, 'unit')}, and from 0 to {high:,.0f}."
        )
    return (
        f"About {counted(lost, 'unit')} lost to sizes that were out of stock (90% interval: {low:,.0f} to {high:,.0f})."
    )


def leaning(curves: Curves, axis: str | None = None) -> pl.DataFrame:
    """The stores whose `curves` clearly lean by a tenth of a size or more: in size, or along a second `axis`."""
    prefix = f"{axis}_" if axis else ""
    leans = curves.leans.select("store", "units", **{name: prefix + name for name in ("lean", "low", "high")})
    return leans.filter(pl.col("low") * pl.col("high") > 0, pl.col("lean").abs() >= 0.1).sort(
        "lean", maintain_order=True
    )
