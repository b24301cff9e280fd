"""The kinds of stock record, and which of them can be set beside the sales."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from sizerun.data.by_style import Frames, each_partition
from sizerun.data.disk import RowsOnDisk
from sizerun.errors import InputError
from sizerun.io.products.completion import ALL_STYLES
from sizerun.io.sales.ledger import FILE, Ledger
from sizerun.io.sales.stock_columns import has_bare_quantity
from sizerun.io.stock.series import keys_of
from sizerun.messages import column
from sizerun.notes import Note

SOLD, COUNTS, TODAY, RECEIPTS, MOVEMENTS = "sales", "counts", "today", "receipts", "movements"
"""The tables that counts are made from. `TODAY` is a count without a date."""

_MOST_NEGATIVE = 0.3  # of bare quantities, that could still be levels


def sort_by_kind(files: Sequence[Ledger]) -> dict[str, list[Ledger]]:
    """Some `files` of stock under their kinds. A bare quantity that is often negative is a movement."""
    kinds: dict[str, list[Ledger]] = {}
    for one in files:
        if one.calendar and has_bare_quantity(one.roles) and one.signs.negative > _MOST_NEGATIVE * sum(one.signs):
            one = _recast(one, "movement")
        changes = RECEIPTS if "receipts" in one.roles else MOVEMENTS
        kinds.setdefault((COUNTS if one.calendar else TODAY) if one.stock_role else changes, []).append(one)
    return kinds


def with_plain_counts_settled(files: list[Ledger]) -> list[Ledger]:
    """Some `files` of one kind, in which a plain count of one day, or of none, is a closing figure."""
    return [_as_closing(one) if one.stock_role == "stock" and _has_a_day_in_each_file(one) else one for one in files]


def _has_a_day_in_each_file(ledger: Ledger) -> bool:
    days = ledger.rows.days().height
    if days <= 1 or days > len(ledger.files):
        return days <= 1
    return ledger.rows.load().select(FILE, "day").unique()[FILE].is_unique().all()


def _as_closing(ledger: Ledger) -> Ledger:
    """It keeps the role `stock` too, as the sign that a week or month still stands for its first day."""
    return replace(ledger, roles=ledger.roles | {"closing_stock": ledger.roles["stock"]})


def _recast(ledger: Ledger, role: str) -> Ledger:
    return replace(ledger, roles={role if own == "stock" else own: header for own, header in ledger.roles.items()})


def usable_records(sales: Ledger, records: dict[str, Ledger], notes: list[Note]) -> tuple[dict[str, Ledger], bool]:
    """Those of some `records` that can be set beside the `sales`, and whether the sales' own stock column serves.

    A column that repeats today's count is one of the records. What is not used goes into the `notes`.
    """
    records = {kind: one for kind, one in records.items() if one.has_counts}
    for kind, one in list(records.items()):
        if (one.styles["style"][0] == ALL_STYLES) != (sales.styles["style"][0] == ALL_STYLES):
            raise InputError(f"Only one of {sales.name} and {one.name} has styles. See ", column("style"))
        if one.calendar and not sales.calendar:
            notes.append(Note(f"{sales.name} has no date or week, so {one.name} was not used.", warning=True))
            del records[kind]
        elif one.calendar and one.calendar != sales.calendar:
            problem = f"{sales.name} has {sales.calendar} but {one.name} has {one.calendar}"
            cure = "Add a year column to the week numbers, or choose matching columns with "
            raise InputError(f"{problem}. {cure}", column("week"))
    if not sales.has_counts or records.keys() & {COUNTS, TODAY}:
        return records, False
    if not sales.calendar or ("units" in sales.roles and _repeats_one_count(sales)):
        return records | {TODAY: sales if sales.calendar else with_plain_counts_settled([sales])[0]}, False
    for one in records.values():
        notes.append(Note(f"{sales.name} has stock figures of its own, so {one.name} was not used.", warning=True))
    return {}, True


def _repeats_one_count(sales: Ledger) -> bool:
    """A figure that never moves, although more than it was sold in a day, is today's stock on every row."""
    if _stillness({SOLD: sales.glimpse})[1]:
        return False
    scratch = sales.rows.scratch if isinstance(sales.rows, RowsOnDisk) else None
    pairs, moved, oversold = np.sum(list(each_partition(_stillness, {SOLD: sales.rows}, scratch)), axis=0)
    return bool(pairs >= 3 and not moved and oversold)


def _stillness(frames: Frames) -> tuple[int, int, int]:
    """How often a size has a figure on a further day, the sizes whose figure moves, and the days that outsell it."""
    rows = frames[SOLD].drop_nulls("stock")
    keys = keys_of(rows)
    days = rows.group_by(*keys, "day").agg(pl.col("units").clip(0).sum(), pl.max("stock"))
    sizes = days.n_unique(keys) if days.height else 0
    moved = days.n_unique([*keys, "stock"]) - sizes if days.height else 0
    return days.height - sizes, moved, int((days["units"] > days["stock"]).sum())
