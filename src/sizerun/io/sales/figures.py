"""The figures in each row of sales or stock."""

import re

import polars as pl

from sizerun.io import filters
from sizerun.io.cells.numbers import parse_flags
from sizerun.io.reader import Table
from sizerun.io.sales.stock_columns import CHANGE_ROLES, STOCK_ROLES
from sizerun.notes import Note

MOST_UNITS = 1e9

_ALL_STORES = re.compile(rf"^(?:all|alle|tous|toutes|todas|tutti|chain|company)\b|\b(?:{filters.TOTAL_WORDS})\b")


def keep_to_sales(table: Table, units: pl.Series) -> pl.Series:
    """Leave out a `table`'s other stock movements. Its `units`, turned round if it writes a sale as a fall in stock."""
    sales, others = filters.sales_and_other_movements(table.frame)
    table.leave_out(others, "other movements than sales")
    if not sales.any() or (units.filter(sales) < 0).sum() <= (units.filter(sales) > 0).sum():
        return units
    table.remarks.append(Note(f"{table.name}: its sales are negative, so the signs were turned round."))
    return -units


def leave_out_all_stores(table: Table, figures: pl.Series) -> None:
    """Leave out a `table`'s rows for a store such as `All stores`, whose `figures` come to those of the others."""
    if "store" in table and (rows := filters.matching(table.labels(["store"])["store"], _ALL_STORES.search)).any():
        own, others = (float(figures.filter(some & table.kept).sum()) for some in (rows, ~rows))
        if others and abs(own - others) <= 0.02 * others:
            table.leave_out(rows, "totals")


def figures_of(table: Table, measure: str, figures: pl.Series, receipts_apart: bool) -> list[pl.Series]:
    """A `table`'s columns of figures, and `censored`.

    The `figures` of one `measure` are read already. Receipts join an opening count, unless `receipts_apart`.
    """
    present = [role for role in ("units", *STOCK_ROLES, *CHANGE_ROLES) if role in table]
    counts = {role: figures if role == measure else table.counts(role) for role in present}
    for role, count in counts.items():
        if float(count.max() or 0) > MOST_UNITS:  # type: ignore[arg-type]
            table.refuse(count.is_infinite(), role, "not a number")
            table.refuse(count > MOST_UNITS, role, "too large for a count of garments")
    if measure in CHANGE_ROLES:
        return [figures.alias("stock")]
    result = []
    if receipts_apart and "receipts" in counts:
        result.append(counts.pop("receipts").fill_null(0).alias("receipts"))
    if stock := next((role for role in STOCK_ROLES if role in counts), None):
        level = counts[stock]
        if "receipts" in counts:
            level = (level.cast(pl.Float32) + counts["receipts"].fill_null(0)).fill_null(counts["receipts"])
        result.append(level.alias("stock"))
    if "censored" in table:
        result.append(parse_flags(table.frame[table.roles["censored"]]).alias("censored"))
    if "units" in counts:
        result.append(units := _units(table, counts["units"], result))
        if "returned" in table:
            result.append(_returned(table, units))
        elif (came_back := filters.returned_rows(table.frame)).any():
            result.append((units.cast(pl.Float32).clip(0) * pl.Series(came_back)).alias("returned"))
    return result


def _units(table: Table, units: pl.Series, excuses: list[pl.Series]) -> pl.Series:
    """A stock figure or a mark of censoring excuses a blank. A line that is called a return is negative."""
    if units.has_nulls():
        blank = units.is_null()
        for excuse in excuses:
            blank &= ~excuse if excuse.name == "censored" else excuse.is_null()
        table.refuse(blank, "units", "not a number")
        units = units.fill_null(0)
    if filters.counts_cancelled(table.roles):
        units = units.cast(pl.Float32) - table.counts("cancelled").abs().fill_null(0)
    if (refunds := filters.refund_rows(table.frame)).any():
        units = units.cast(pl.Float32)
        units = (-units.abs()).zip_with(pl.Series(refunds), units)
    return units.alias("units")


def _returned(table: Table, units: pl.Series) -> pl.Series:
    """A number of units, or a yes for all of the row's."""
    counts = table.counts("returned").cast(pl.Float32).abs().fill_null(0)
    whole_line = units.cast(pl.Float32).clip(0) * parse_flags(table.frame[table.roles["returned"]])
    return whole_line.zip_with(counts.is_infinite(), counts).cast(pl.Float32).alias("returned")
