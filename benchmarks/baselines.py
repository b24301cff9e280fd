"""The rivals that the benchmarks share, and their way of printing."""

import numpy as np
import polars as pl


def blend(curves, strength):
    """Each store's sales shares, after adding `strength` units spread as the chain's sales are."""
    chain = pl.sum("units").over("group", "size") / pl.sum("units").over("group")
    share = (pl.col("units") + strength * chain) / (pl.sum("units").over("group", "store") + strength)
    return curves.with_columns(share=share.fill_nan(chain))


def log_linear(sales):
    """log units = log share + log demand of the row, by least squares on the uncensored cells above zero."""
    keys = ["group", "style", "store", "week"]
    cells = sales.group_by(*keys, "size").agg(pl.selectors.by_name("units", "stock", require_all=False).sum())
    cells = cells.filter(pl.col("units") > 0, pl.col("units") < pl.col("stock") if "stock" in cells else True)
    curves = []
    for (group,), rows in cells.cast({pl.Categorical: pl.String}).group_by("group"):
        sizes = rows["size"].unique().sort()
        table = rows.select(
            *keys,
            *((pl.col("size") == size).cast(pl.Float64).alias(f"x{size}") for size in sizes),
            y=pl.col("units").log(),
        )
        within = table.select(pl.exclude(keys) - pl.exclude(keys).mean().over(keys)).to_numpy()
        weights = np.exp(np.linalg.lstsq(within[:, :-1], within[:, -1], rcond=1e-9)[0])
        curves.append(pl.DataFrame({"group": group, "size": sizes, "share": weights / weights.sum()}))
    return pl.concat([pl.DataFrame(schema={"group": str, "size": str, "share": float}), *curves])


def show(title, table, decimals=2):
    print(f"\n{title}\n")
    with pl.Config(
        tbl_formatting="MARKDOWN",
        tbl_hide_column_data_types=True,
        tbl_hide_dataframe_shape=True,
        tbl_cols=-1,
        tbl_rows=-1,
        tbl_width_chars=400,
        fmt_str_lengths=80,
        float_precision=decimals,
    ):
        print(table)
