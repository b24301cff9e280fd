"""A style's sizes over the weeks, with their sales and their gaps, ready to be drawn."""

from typing import NamedTuple

import polars as pl

from sizerun.curves import Curves

_MOST_STYLES, _MOST_SIZES, _MOST_COLUMNS = 8, 14, 60


class Cell(NamedTuple):
    """One size in one column, which is one period or a few."""

    period: str
    units: float
    out: float
    """The part of the time, and of the stores by their demand, in which it was out."""


class SizeRow(NamedTuple):
    """One size's season. A cell is None where it was on no shelf."""

    size: str
    cells: list[Cell | None]
    units: float
    lost: float


class Season(NamedTuple):
    """One style, over all its stores and colours."""

    style: str
    rows: list[SizeRow]
    periods: list[str]
    """The first of each column."""
    tallest: float
    """The most units in a cell."""
    other_sizes: int


def seasons(curves: Curves) -> list[Season]:
    """Those of the styles that lost the most in some `curves`."""
    lost = curves.lost_by("style")
    if "style" not in lost:
        return []
    worst = lost.filter(pl.col("lost_units") >= 1).sort("lost_units", descending=True, maintain_order=True)
    styles = worst["style"].head(_MOST_STYLES).to_list()
    cells = curves.seasons(*styles)
    return [_season(style, cells.filter(style=style)) for style in styles] if cells.height else []


def _season(style: str, cells: pl.DataFrame) -> Season:
    names = cells["period"].unique(maintain_order=True)
    width = -(-len(names) // _MOST_COLUMNS)
    columns = cells.group_by("size", column=(pl.col("period").replace_strict(names, range(len(names))) // width)).agg(
        pl.sum("units", "lost_units"), pl.mean("out")
    )
    periods = names.gather_every(width).to_list()
    drawn = {
        (size, column): Cell(periods[column], units, out)
        for size, column, units, out in columns.select("size", "column", "units", "out").iter_rows()
    }
    sizes = cells.group_by("size").agg(pl.sum("units", "lost_units"), pl.first("place")).sort("place")
    shown = sizes.filter((pl.col("units") + pl.col("lost_units")).rank("ordinal", descending=True) <= _MOST_SIZES)
    rows = [
        SizeRow(size, [drawn.get((size, column)) for column in range(len(periods))], units, lost)
        for size, units, lost, _ in shown.iter_rows()
    ]
    return Season(style, rows, periods, max(cell.units for cell in drawn.values()), sizes.height - shown.height)
