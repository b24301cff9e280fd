"""The one reader of catalogs: a row for each style, or for each size and colour that it comes in."""

from collections.abc import Sequence

import polars as pl

from sizerun.data.catalog import NAMES, Catalog
from sizerun.data.labels import cleaned, encode
from sizerun.data.text import is_unsized
from sizerun.errors import InputError
from sizerun.io.cells.lists import parse_sizes, split_sizes
from sizerun.io.files import Source
from sizerun.io.filters import matching
from sizerun.io.headers import assign_roles, level_column
from sizerun.io.products.naming import identify
from sizerun.io.products.screening import catalog_traits
from sizerun.io.products.traits import describe_traits, read_facts
from sizerun.io.reader import Table, open_table
from sizerun.io.roles import CATALOG, DETAILS
from sizerun.io.schema import Schema
from sizerun.io.sheets import Sheet
from sizerun.messages import listed
from sizerun.notes import discreet, discreet_errors
from sizerun.settings.reading import ReadOptions
from sizerun.sizes import parse_size

SCHEMA = Schema("catalog", CATALOG, needs=[("style", "sku", "title")], versions="replace")


@discreet_errors()
def read_catalog(source: Source, options: ReadOptions, wanted: Sequence[str] = (), *, facts: bool = False) -> Catalog:
    """Read a catalog, or Shopify's product export.

    Args:
        source: A file or a frame.
        options: How to read it.
        wanted: The levels and details to keep, if it has them. Each is one of `DETAILS`, or a header.
        facts: Whether to keep what the advisor learns from: `brand`, `category`, and a text or Float32 column
            `attribute:<plain header>` for each attribute.
    """
    table = open_table(source, SCHEMA, options)
    details = {role: DETAILS[role] for role in (*wanted, *("brand", "category") * facts) if role in DETAILS}
    table.roles |= assign_roles(table.sheet, details, table.options)
    if "size" in table and "sizes" not in table and _lists_sizes(table.frame[table.roles["size"]]):
        table.roles["sizes"] = table.roles.pop("size")
    names = table.labels(NAMES)
    table.leave_out(names.select(pl.all_horizontal(pl.all().is_null())).to_series().to_numpy())
    if not table.kept.any():
        raise InputError(f"{table.name}: no row names a product. Fill in {listed(map(table.roles.get, names.columns))}")

    cells = table.counting(table.frame)
    products = _products(table.counting(names), table)
    found = {name: place for name in wanted if name != "image" and (place := _place(name, table))}
    extra = {column: header for column, header in found.values() if column not in NAMES}
    products = products.hstack(table.counting(table.labels_under(extra)).cast(pl.String) if extra else [])
    if facts:
        products = _with_facts(products, Sheet(cells, table.name), table)
    products = products.with_row_index("row")
    if "sizes" in table:
        sizes = parse_sizes(cells[table.roles["sizes"]])
        listed_or_own = pl.when(sizes.list.len() > 0).then(sizes).otherwise(pl.concat_list("size"))
        products = products.with_columns(size=listed_or_own).explode("size")
    products = products.drop_nulls("style")
    columns = {name: column for name, (column, _) in found.items()}
    return Catalog(
        products.drop("row"), columns, cells[products["row"]], table.roles, table.name, discreet(table.notes)
    )


def _place(name: str, table: Table) -> tuple[str, str] | None:
    """Our column for a level or a detail, and its header."""
    if name in table and name not in NAMES:
        return level_column(name), table.roles[name]
    return table.locate(name)


def _lists_sizes(column: pl.Series) -> bool:
    """Whether a `size` column has several sizes in a cell."""
    if column.dtype.is_nested():
        return True
    cells = (split_sizes(text) for text in encode(column).texts.values() if not parse_size(text).known)
    return any(len(cell) > 1 and all(parse_size(size).known for size in cell) for cell in cells)


def _products(names: pl.DataFrame, table: Table) -> pl.DataFrame:
    """All of `NAMES`. No size is guessed out of a style such as `AB-10`, nor where each row is a whole style."""
    pattern = table.options.size_pattern
    whole_styles = "sizes" in table or ("style" in names and names["style"].is_unique().all())
    products, carriers = identify(names, None, pattern, guess=not whole_styles)
    if "style" in carriers or (carriers == ["sku"] and _merges_titles(products, names)):
        products, _ = identify(names, None, pattern, guess=False)
    unsized = pl.Series(matching(products["size"], is_unsized))
    return products.select(NAMES).with_columns(products["size"].set(unsized, None))


def _merges_titles(products: pl.DataFrame, names: pl.DataFrame) -> bool:
    """Whether SKUs such as `P-10` and `P-11` were taken for sizes of one style, though no two share a title."""
    titled = "style" not in names and "title" in names
    return titled and products["style"].n_unique() == 1 and products["title"].is_unique().all()


def _with_facts(products: pl.DataFrame, sheet: Sheet, table: Table) -> pl.DataFrame:
    free = table.other_headers
    if "category" in table:
        free = [header for header in free if not sheet.frame[header].equals(sheet.frame[table.roles["category"]])]
    traits = catalog_traits(sheet, free, products["style"], table.options)
    facts = read_facts(sheet, table.roles | traits, table.options.decimal, lossless=False)
    table.remarks += describe_traits(sheet, traits, free, facts)
    columns = {name: fact if fact.dtype.is_float() else cleaned(fact).cast(pl.String) for name, fact in facts.items()}
    return products.with_columns(brand=pl.lit(None, pl.String), category=pl.lit(None, pl.String)).with_columns(
        **columns
    )
