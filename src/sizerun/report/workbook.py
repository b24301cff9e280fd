"""The curves as a planner keeps them: a row for each curve, and a column for each size."""

import os
from pathlib import Path

import polars as pl

from sizerun.curves import Curves
from sizerun.sizes import order_sizes
from sizerun.tables.writing import write_sheets


def write_workbook(curves: Curves, path: str | os.PathLike[str]) -> None:
    """Write the sheets Curves, Chain (if there are stores), Details (`curves.table`), Lost sales and Notes."""
    sizes = _ladder(curves.groups, curves.group_by)
    sheets = {"Curves": _side_by_side(curves.table, curves.by, sizes)}
    if curves.group_by != curves.by:
        sheets["Chain"] = _side_by_side(curves.groups, curves.group_by, sizes)
    sheets["Details"] = curves.table
    if curves.lost.height:
        by_style = curves.lost.group_by(
            pl.selectors.by_name("style", "colour", "size", require_all=False), maintain_order=True
        )
        sheets["Lost sales"] = by_style.agg(pl.sum("units", "lost_units"))
    sheets["Notes"] = pl.DataFrame({"What was done to the data": [note.text for note in curves.notes]})
    write_sheets(sheets, Path(path), [*sizes, "share", "low", "high", "sales_share"])


def _ladder(groups: pl.DataFrame, by: list[str]) -> list[str]:
    """All the sizes, in the usual order or, if the curves do not follow that, in theirs."""
    own = groups["size"].unique(maintain_order=True).to_list()
    usual = order_sizes(own)
    rank = pl.col("size").replace_strict(usual, range(len(usual)))
    return usual if groups.select((rank.diff().over(*by, "system") > 0).all()).item() else own


def _side_by_side(table: pl.DataFrame, by: list[str], sizes: list[str]) -> pl.DataFrame:
    keys = [*by, "system"]
    shares = table.select(pl.struct(keys).rle_id().alias("_curve"), "size", "share").pivot(
        "size", sizes, index="_curve"
    )
    totals = table.group_by(keys, maintain_order=True).agg(pl.sum("units"), pl.first("rests_on"))
    alone = bool(by) and table["system"].n_unique() == 1
    shares = shares.select(pl.col(size).alias(f"{size} " if size in totals.columns else size) for size in sizes)
    sheet = pl.DataFrame([*totals.select(by if alone else keys), *shares, *totals.select("units", "rests_on")])
    # Each system's rows stand together, in the order of its columns, so that the sheet opens on figures.
    first = pl.coalesce(pl.when(pl.col(size).is_not_null()).then(at) for at, size in enumerate(shares.columns))
    return sheet if alone else sheet.sort(first.min().over("system"), maintain_order=True)
