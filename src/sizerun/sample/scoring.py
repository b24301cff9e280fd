"""Fitted curves beside a generated chain's true ones."""

import polars as pl

_UNSPLIT = "(all)"
_KIND = ["group", "kind"]


def match_curves(truth: pl.DataFrame, curves: pl.DataFrame, column: str) -> pl.DataFrame:
    """The rows of the truth, each with its fitted share as `guess`, and with `low` and `high` if the curves have them.

    A kind of style takes the curve that has most of its sizes, among those for its gender or for all. In a tie it
    takes that of its own gender, and then that with the fewest other sizes. The curve is rescaled to its sizes.

    Args:
        truth: Rows of `group`, `kind`, `gender` and `size`, and of `store` if the curves are by store.
        curves: Rows of `group` and `size`, which may be split by `store`, `gender` and `system`.
        column: The one that holds the fitted shares.
    """
    store = ["store"] if "store" in truth else []
    curve = ["group", *store, "curve_gender", "system"]
    figures = {"guess": column} | {name: name for name in ("low", "high") if name in curves}

    def label(name: str) -> pl.Expr:
        return (pl.col(name) if name in curves else pl.lit(None)).cast(pl.String).fill_null(_UNSPLIT)

    fitted = curves.select(
        *(pl.col(name).cast(pl.String) for name in ("group", *store, "size")),
        *(pl.col(source).cast(pl.Float64).fill_nan(None).alias(name) for name, source in figures.items()),
        curve_gender=label("gender").str.to_lowercase(),
        system=label("system"),
    )
    # Curves that are split by some other column, which says nothing of the truth, count as their mean.
    fitted = fitted.group_by(*curve, "size").mean().with_columns(sizes=pl.len().over(curve))
    own_gender = pl.col("curve_gender") == pl.col("gender")
    offered = truth.join(fitted, ["group", *store, "size"]).filter(own_gender | (pl.col("curve_gender") == _UNSPLIT))
    ranked = offered.group_by("kind", *curve).agg(covered=pl.len(), own=own_gender.any(), sizes=pl.first("sizes"))
    ranked = ranked.sort("covered", "own", "sizes", "system", descending=[True, True, False, False])
    chosen = offered.join(ranked.unique([*_KIND, *store], keep="first"), ["kind", *curve], "semi")
    keys = [*_KIND, *store, "size"]
    rescaled = chosen.select(*keys, (pl.col(*figures) / pl.sum("guess").over(*_KIND, *store)).fill_nan(None))
    return truth.join(rescaled, keys, "left", maintain_order="left")


def misplaced_share(matched: pl.DataFrame) -> float:
    """The part of the demand that is put in the wrong size, in some rows of `match_curves` that are `matched`."""
    curve = [*_KIND, "store"] if "store" in matched else _KIND
    wrong = (pl.col("guess").fill_null(0) - pl.col("share")).abs() * pl.sum("demand").over(curve)
    return float(matched.select(wrong.sum() / 2 / pl.sum("demand")).item())
