"""Each row's style, colour and size, completed once for each distinct product."""

import numpy as np
import polars as pl

from sizerun.data.catalog import NAMES, Catalog
from sizerun.data.finder import MATCHED
from sizerun.data.labels import cleaned, distinct, label_type
from sizerun.data.text import is_unsized
from sizerun.errors import InputError
from sizerun.io.filters import matching
from sizerun.io.products.naming import identify
from sizerun.io.reader import Table
from sizerun.messages import Piece, Setting, column, counted, listed
from sizerun.notes import Note
from sizerun.runtime.arrays import Flags

ALL_STYLES = "(all styles)"
ONE_SIZE = "One Size"
_FIND_SIZES = (
    *("Name their column with ", column("size"), ", cut them out of a SKU with ", Setting("size_pattern")),
    *(", or give a ", Setting("catalog")),
)


def naming_roles(table: Table) -> list[str]:
    """Those of `NAMES` that are needed to tell the products of a `table` apart."""
    spare = ("title", "variant") if "style" in table and "size" in table and "sku" not in table else ()
    return [role for role in NAMES if role in table and role not in spare]


def complete_products(
    frame: pl.DataFrame, table: Table, catalog: Catalog | None, *, needs_sizes: bool = True
) -> tuple[pl.DataFrame, pl.DataFrame | None]:
    """Give each row its style, colour, size and levels.

    Args:
        frame: A row for each of the table's, with those of `NAMES` that it has.
        table: Where they came from.
        catalog: Gives what the rows lack, and whether each `MATCHED`.
        needs_sizes: Whether a table with no sizes at all is refused. If not, it has `ONE_SIZE`.

    Returns:
        The rows, and their distinct products if those have SKUs or titles that another table could use.
    """
    names, pattern = [name for name in NAMES if name in frame], table.options.size_pattern
    if {"style", "size"} <= set(names) and "sku" not in names and not catalog and not pattern:
        return frame, None
    products = pl.DataFrame()
    if names:
        ids, products = distinct(frame, names)
        guess = needs_sizes or names != ["style"]  # the 8 of "Style 8" is no size
        products, carriers = identify(products, catalog.finder if catalog else None, pattern, guess=guess)
        cut = (table.roles[role] for role in carriers if role in table)
        table.remarks += [Note(f'{table.name}: sizes were cut out of "{header}".') for header in cut]
    if names and not needs_sizes and not products["size"].count():
        products = products.with_columns(size=pl.lit(ONE_SIZE))
    if not names or not products["size"].count():
        headers = f". The headers are {listed(table.frame.columns, 20)}"
        raise InputError(f"{table.name}: found no sizes. ", *_FIND_SIZES, headers)
    if not products["style"].count():
        products = products.with_columns(style=pl.lit(ALL_STYLES))
        table.remarks.append(Note(f"{table.name} has no styles, so all its rows are read as one style.", warning=True))
    added = [name for name in products.columns if name not in ("sku", "title", "variant", MATCHED)]
    added = [name for name in added if (products[name].count() if name in NAMES else name not in frame)]
    frame = frame.with_columns(cleaned(products[name].cast(label_type()).gather(ids)) for name in added)
    if MATCHED in products:
        frame = frame.with_columns(products[MATCHED].gather(ids))
    return frame, products.select(NAMES) if {"sku", "title"} & set(names) else None


def leave_out_unknown_products(frame: pl.DataFrame, table: Table, *, catalogued: bool) -> None:
    """Leave out of a `table` the rows that have no size or no style.

    The `frame` is from `complete_products`. If it was `catalogued`, the rows that matched nothing are named.
    """

    def examples(where: Flags) -> str:
        names = [frame[name].cast(pl.String) for name in ("sku", "title", "style") if name in frame]
        found = pl.select(pl.coalesce(names)).to_series().filter(where & table.kept).drop_nulls().unique().sort()
        return f" ({'such as ' * (len(found) > 3)}{listed(found[:3])})" if len(found) else ""

    if catalogued and (unmatched := ~frame[MATCHED].to_numpy()).any():
        table.tell(unmatched, f"match nothing in the catalog{examples(unmatched)}", warning=True)
    if (unsized := matching(frame["size"], is_unsized)).any():
        known = frame[MATCHED].to_numpy() if catalogued else np.zeros(frame.height, np.bool_)
        cure = *_FIND_SIZES, ". If these goods have no size, say ", Setting("where", "size!=")
        _refuse_losing_most(table, unsized & ~known, f"no size{examples(unsized & ~known)}", *cure)
        table.leave_out(unsized, f"no size{examples(unsized)}")
    if frame["style"].has_nulls():
        nameless = frame["style"].is_null().to_numpy()
        _refuse_losing_most(
            table, nameless, "no style", "Fill it in on every row, or name another with ", column("style")
        )
        table.leave_out(nameless, "no style", warning=True)


def _refuse_losing_most(table: Table, rows: Flags, lack: str, *cure: Piece) -> None:
    """What is left would give a plausible answer for a small part of the shop."""
    units = np.ones(len(rows)) if table.units is None else table.units.cast(pl.Float64).abs().fill_null(0).to_numpy()
    counted_rows = table.kept & np.isfinite(units)
    lost, whole = units[rows & counted_rows].sum(), units[counted_rows].sum()
    if table.sheet.witnesses is None and whole / 2 < lost < whole:
        raise InputError(f"{table.name}: {lost:,.0f} of {counted(whole, 'unit')} have {lack}. ", *cure)
