"""The catalog as the advisor needs it: each style's sizes, brand, category and attributes."""

import polars as pl

from sizerun.errors import InputError
from sizerun.sizes import is_blank, parse_size
from sizerun.tables.catalog import Catalog, open_catalog
from sizerun.tables.files import Sheet, Source
from sizerun.tables.filters import matching
from sizerun.tables.headers import chosen_headers, describe
from sizerun.tables.keys import cleaned, encode
from sizerun.tables.lines import labels_in, settle_category
from sizerun.tables.lists import parse_sizes, split_sizes
from sizerun.tables.notes import discreet, discreet_errors, listed
from sizerun.tables.options import ReadOptions
from sizerun.tables.products import NAMES, identify
from sizerun.tables.roles import ADVISOR_ROLES, STYLES
from sizerun.tables.rows import Rows
from sizerun.tables.screening import catalog_traits
from sizerun.tables.traits import describe_traits, read_facts


@discreet_errors()
def read_styles(source: Source, options: ReadOptions) -> Catalog:
    """Read a catalog, or Shopify's product export.

    Its `products` have text columns for `NAMES`, `brand` and `category`, and a text or Float32 column
    `attribute:<plain header>` for each attribute.
    """
    chosen_headers(options, ADVISOR_ROLES)
    sheet, roles = open_catalog(source, STYLES, options)
    roles = settle_category(sheet, roles)
    if "size" in roles and "sizes" not in roles and _lists_sizes(sheet.frame[roles["size"]]):
        roles["sizes"] = roles.pop("size")
    rows = Rows(sheet, [describe(sheet.name, roles)])
    rows.leave_out_headers(next(roles[role] for role in NAMES if role in roles))
    names = labels_in(sheet, {role: roles[role] for role in NAMES if role in roles})
    rows.leave_out(names.select(pl.all_horizontal(pl.all().is_null())).to_series().to_numpy())
    rows.leave_out_totals(names, roles)
    table, names = sheet.frame.filter(rows.kept), names.filter(rows.kept)
    if table.is_empty():
        raise InputError(f"{sheet.name}: no row names a product. Fill in {listed(map(roles.get, names.columns))}")

    sheet = Sheet(table, sheet.name)
    products = _products(names, "sizes" in roles, options)
    free = [header for header in table.columns if header not in roles.values()]
    if "category" in roles:
        free = [header for header in free if not table[header].equals(table[roles["category"]])]
    traits = catalog_traits(sheet, free, products["style"], options)
    facts = read_facts(sheet, roles | traits, options.decimal, lossless=False)
    products = products.with_columns(brand=pl.lit(None, pl.String), category=pl.lit(None, pl.String)).with_columns(
        **{name: fact if fact.dtype.is_float() else cleaned(fact).cast(pl.String) for name, fact in facts.items()}
    )
    if "sizes" in roles:
        offered = parse_sizes(table[roles["sizes"]])
        own = pl.concat_list("size")
        products = products.with_columns(size=pl.when(offered.list.len() > 0).then(offered).otherwise(own))
        products = products.explode("size")
    notes = rows.notes + describe_traits(sheet, traits, free, facts)
    return Catalog(products.drop_nulls("style"), {}, table.columns, discreet(notes))


def _lists_sizes(column: pl.Series) -> bool:
    """Whether a `size` column has several sizes in a cell."""
    if column.dtype.is_nested():
        return True
    cells = (split_sizes(text) for text in encode(column).texts.values() if not parse_size(text).known)
    return any(len(cell) > 1 and all(parse_size(size).known for size in cell) for cell in cells)


def _products(names: pl.DataFrame, sized: bool, options: ReadOptions) -> pl.DataFrame:
    """All of `NAMES`. No size is guessed out of a style such as `AB-10`, nor where each row is a whole style."""
    whole = sized or ("style" in names.columns and names["style"].is_unique().all())
    products, carriers = identify(names, None, options.size_pattern, guess=not whole)
    if "style" in carriers:
        products, _ = identify(names, None, options.size_pattern, guess=False)
    return products.select(NAMES).with_columns(
        products["size"].set(pl.Series(matching(products["size"], is_blank)), None)
    )
