"""Curves and buys as a planner keeps them, with a column for each size."""

import os
from pathlib import Path

import polars as pl

from sizerun.curves import Curves
from sizerun.io.planning.curves import DETAILS_SHEET, SHARES_SHEET
from sizerun.io.writing import TOTAL, write_sheets
from sizerun.planning import Buy
from sizerun.report.wording import for_readers
from sizerun.sizes import merge_orders


def write_workbook(curves: Curves | Buy, path: str | os.PathLike[str]) -> None:
    """Write `curves`, or a buy, as a workbook at a `path`.

    Curves get the sheets Curves, Chain (if there are stores), Details (their `table`), Lost sales and Notes.
    A buy gets By style, By store, By pack and Packs (if it has packs), Details, Outlook and Notes.
    """
    if isinstance(curves, Buy):
        return _write_buy(curves, Path(path))
    sizes = _sizes(curves.groups, [*curves.group_by, "system"])
    sheets = {SHARES_SHEET: _side_by_side(curves.table, curves.by, sizes)}
    if curves.group_by != curves.by:
        sheets["Chain"] = _side_by_side(curves.groups, curves.group_by, sizes)
    sheets[DETAILS_SHEET] = curves.table
    if (lost := curves.lost_by("style", "colour", "size")).height:
        sheets["Lost sales"] = lost
    return write_sheets(
        sheets | _notes(curves), Path(path), [*sizes, "share", "low", "high", "sales_share", "offered", "kept"]
    )


def _write_buy(buy: Buy, path: Path) -> None:
    keys = [name for name in ("store", "style", "colour") if name in buy.table]
    sizes = buy.sizes

    def across(table: pl.DataFrame, keys: list[str]) -> pl.DataFrame:
        own = [size for size in sizes if size in table["size"]]
        table = (
            table.group_by(*keys, "size", maintain_order=True).agg(pl.sum("units")).with_columns(pl.col("size") + " ")
        )
        wide = table.pivot("size", [f"{size} " for size in own], index=keys, values="units")
        wide = wide.with_columns(units=pl.sum_horizontal(pl.lit(0), pl.exclude(keys)))
        return wide.rename({f"{size} ": size for size in own if size not in wide})

    sheets = {"By style": buy.by_style, "By store": across(buy.table, keys).sort("store", maintain_order=True)}
    sheets |= {"By pack": buy.by_pack} if buy.recipes.height else {}
    sheets = {name: _with_total(table) for name, table in sheets.items()}
    if buy.recipes.height:
        sizes = _sizes(buy.recipes, ["pack"]) if set(buy.recipes["size"]) - set(sizes) else sizes
        sheets["Packs"] = across(
            buy.recipes, [name for name in ("pack", "style", "group", "sizes") if name in buy.recipes]
        )
    write_sheets(sheets | {"Details": buy.table, "Outlook": buy.outlook} | _notes(buy), path, ["sell_through"])


def _with_total(table: pl.DataFrame) -> pl.DataFrame:
    sums = table.select(
        pl.lit(TOTAL).alias(table.columns[0]),
        (pl.selectors.numeric() - pl.selectors.by_name("cost", require_all=False)).sum(),
    )
    return pl.concat([table, sums], how="diagonal_relaxed")


def _notes(result: Curves | Buy) -> dict[str, pl.DataFrame]:
    return {"Notes": pl.DataFrame({"What was done to the data": [for_readers(note) for note in result.notes]})}


def _sizes(table: pl.DataFrame, keys: list[str]) -> list[str]:
    """All the sizes of a table, in which those with the same keys stand in order."""
    return merge_orders(table.group_by(keys).agg("size")["size"].unique().to_list())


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
