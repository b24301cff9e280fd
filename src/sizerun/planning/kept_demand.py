"""Buying for what customers keep. Rows are a line's sizes in order."""

import polars as pl

from sizerun.data.labels import translated
from sizerun.messages import counted
from sizerun.notes import Note, Tally
from sizerun.sizes import parse_size

_SOON = 60  # days within which another size of the style is a replacement
_PRIOR_LINES = 20  # of a size, with no return, which keep a few returns from moving a curve


def return_rates(orders: pl.DataFrame, by: list[str]) -> pl.DataFrame:
    """For each size, the shares of its orders that belong a size `up` or `down`, or are `spare`: sent back while the
    customer kept another size of the style, which is counted already."""
    lines = orders.with_row_index("line")
    back = lines.filter(pl.col("outcome").is_in(["returned", "too_small", "too_large"]))
    kept = lines.filter((pl.col("outcome") == "kept").fill_null(True))
    pairs = back.join(kept, ["customer", "style"])
    replaced = pairs.filter(
        pl.col("size") != pl.col("size_right"), (pl.col("day") - pl.col("day_right")).abs() <= _SOON
    )
    spare = pl.col("line").is_in(replaced["line"].implode())
    moves = {
        "up": (pl.col("outcome") == "too_small") & ~spare,
        "down": (pl.col("outcome") == "too_large") & ~spare,
        "spare": spare,
    }
    return lines.group_by(*by, "size").agg(
        **{name: one.sum() / (pl.len() + _PRIOR_LINES) for name, one in moves.items()}
    )


def for_returns(cells: pl.DataFrame, lines: pl.DataFrame, orders: pl.DataFrame) -> tuple[pl.DataFrame, Note]:
    cells = _in_runs(cells)
    by = ["group"] if "group" in lines and orders["group"].count() else []
    rates = lines.select("line", *by).join(cells.select("line", "size"), "line", maintain_order="right")
    rates = rates.join(return_rates(orders, by), [*by, "size"], "left", maintain_order="left")
    up, down, spare = (pl.col("share") * rates[name].fill_null(0) for name in ("up", "down", "spare"))
    share = pl.col("share") - up - down - spare + _moved(up, 1) + _moved(down, -1)
    moved = _rescaled(cells, share)
    total, known = float((moved["share"] - cells.sort("place")["share"]).abs().sum()) / 2, rates["up"].count()
    return moved, Tally("returns", _returns_said, total, cells["line"].n_unique(), known, warning=not known)


def _returns_said(moved: float, lines: float, known: float) -> str:
    if not known:
        return "The orders have none of the plan's groups and sizes."
    return f"Returns moved {moved / lines:.1%} of the demand to other sizes."


def for_flags(cells: pl.DataFrame, lines: pl.DataFrame, flags: pl.DataFrame) -> tuple[pl.DataFrame, Note]:
    """A style that runs small by half a size has half of each size's demand in the next one up."""
    shifts, found = lines, []
    if "verdict" in flags:  # a style that was judged true to size does not take its brand's shift
        verdict = pl.col("verdict").cast(pl.String).str.to_lowercase()
        flags = flags.with_columns(
            shift=pl.when(verdict.str.starts_with("runs")).then("shift").when(verdict == "true to size").then(0)
        )
    for name in (name for name in ("style", "brand") if name in flags and name in lines):
        own = flags.filter(pl.col("style").is_null()) if name == "brand" and "style" in flags else flags
        shifts = shifts.join(
            own.select(name, pl.col("shift").alias(f"by {name}")).unique(name), name, "left", maintain_order="left"
        )
        found.append(f"by {name}")
    shift = shifts.select(shift=pl.coalesce(*found, pl.lit(0.0)).clip(-3, 3) + pl.lit(0) * pl.col("line")).to_series()
    cells = _in_runs(cells)
    each = pl.lit(shift.gather(cells["line"]))
    share = pl.sum_horizontal(
        _moved(pl.col("share") * (1 - (each - steps).abs()).clip(0), steps) for steps in range(-3, 4)
    )
    styles = lines.filter(shift != 0)["style"].n_unique()
    return _rescaled(cells, share), Tally(
        "flags", lambda n: f"Flags shifted the curves of {counted(n, 'style')}.", styles
    )


def _in_runs(cells: pl.DataFrame) -> pl.DataFrame:
    """Sorted so that the next row of a `run` is the next size up: the next waist, in the same length."""
    cut = translated(cells["size"], lambda size: parse_size(size).cut, pl.String)
    cells = cells.with_row_index("place").with_columns(run=cut).sort("line", "run", "place")
    return cells.with_columns(run=pl.struct("line", "run").rle_id())


def _moved(share: pl.Expr, steps: int) -> pl.Expr:
    """Demand that moves beyond the last size is lost."""
    return pl.when(pl.col("run") == pl.col("run").shift(steps)).then(share.shift(steps)).otherwise(0)


def _rescaled(cells: pl.DataFrame, share: pl.Expr) -> pl.DataFrame:
    cells = cells.with_columns(share=share + 1e-12)
    return cells.with_columns(pl.col("share") / pl.sum("share").over("line")).sort("place").drop("place", "run")
