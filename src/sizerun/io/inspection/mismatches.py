"""What one of a shop's tables has and another lacks."""

from collections.abc import Iterator

import polars as pl

from sizerun.data.calendar import day_name
from sizerun.data.history import History
from sizerun.data.rows import Rows, RowsInMemory
from sizerun.messages import counted, listed
from sizerun.notes import Note


def find_mismatches(history: History) -> Iterator[Note]:
    """The stores, styles, sizes and days that the sales of a `history` do not share with its other tables."""
    sales, stock = history.sales, history.stock
    if history.calendar:
        tables = {"sales": sales} | ({"stock": stock} if stock else {})
        spans = {name: rows.days()["day"][[0, -1]] for name, rows in tables.items() if rows.days().height}
        said = (
            f"the {name} from {' to '.join(day_name(day, history.calendar) for day in span)}"
            for name, span in spans.items()
        )
        yield Note(f"Dates: {', and '.join(said)}.")
    if stock:
        for name in ("store", "style", "colour", "size"):
            yield from _only_in(name, sales, "sales", stock, "stock", warning=True)
            yield from _only_in(name, stock, "stock", sales, "sales", warning=name in ("store", "size"))
    if history.locations:
        yield from _only_in(
            "store", sales, "sales", RowsInMemory(history.locations.table), "table of stores", warning=True
        )
    if history.size_runs is not None:
        sold, runs = (
            one.select(pl.col("style", "size").cast(pl.String))
            for one in (sales.distinct("style", "size"), history.size_runs)
        )
        if (odd := sold.join(runs, "style", "semi").join(runs, ["style", "size"], "anti").sort("style", "size")).height:
            examples = listed((f"{size} of {style}" for style, size in odd.head(6).rows()), 5)
            yield Note(f"{counted(odd.height, 'size')} sold that the catalog lacks: {examples}.", warning=True)


def _only_in(name: str, rows: Rows, table: str, others: Rows, other_table: str, *, warning: bool) -> Iterator[Note]:
    if name in rows and name in others:
        own, theirs = (set(one.load()[name].drop_nulls().unique().cast(pl.String)) for one in (rows, others))
        if odd := sorted(own - theirs):
            where = f"of {len(own):,} in the {table} but not in the {other_table}"
            yield Note(f"{counted(len(odd), name)} {where}: {listed(odd)}.", warning=warning)
