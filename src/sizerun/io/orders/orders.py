"""A shop's order lines, checked and brought into one shape."""

import re
from collections.abc import Collection, Sequence
from typing import Any

import polars as pl

from sizerun.data.calendar import day_name
from sizerun.data.catalog import Catalog
from sizerun.data.finder import Finder
from sizerun.data.labels import cleaned, is_label
from sizerun.data.text import plain
from sizerun.errors import InputError, NothingLeftError
from sizerun.io import filters, roles
from sizerun.io.files import Source
from sizerun.io.headers import check_chosen, find_header
from sizerun.io.orders.lines import (
    NAMING,
    TOO_EARLY,
    Orders,
    customer_key,
    last_possible_day,
    line_ids,
    open_lines,
    read_dates,
    read_units,
    refuse_bad_dates,
    row_numbers,
)
from sizerun.io.orders.outcomes import OUTCOME, read_outcomes, states_outcomes
from sizerun.io.orders.pairing import order_keys
from sizerun.io.orders.returns import with_returns
from sizerun.io.products.completion import complete_products, leave_out_unknown_products, naming_roles
from sizerun.io.products.screening import order_traits
from sizerun.io.products.traits import FACTS, complete_facts, describe_traits, named_traits, read_facts
from sizerun.io.reader import Table, flags_at
from sizerun.io.schema import Schema
from sizerun.messages import Setting, listed
from sizerun.notes import Note, discreet, discreet_errors
from sizerun.runtime.arrays import Flags
from sizerun.settings.reading import ReadOptions

ORDERS = Schema("orders", roles.ORDERS, [NAMING, ["customer"], ["date"]])
RETURNS = Schema("returns", roles.RETURNS, [NAMING, ["order"]], may_be_empty=True)

_COLUMNS = ("row", "id", "customer", "style", "size", *FACTS, "day", "outcome", "outcome_day")


@discreet_errors()
def read_orders(
    source: Source,
    catalog: Catalog | None,
    options: ReadOptions,
    *,
    returns: Source | None = None,
    traits: Sequence[str] | None = None,
) -> Orders:
    """Read order lines, with their outcomes.

    The frame has a row for each line that counts, in the table's order: UInt32 `row`; text `id`; labels `customer`
    (null for a guest), `style`, `size`, `brand`, `category` and `market`; Int32 `day` and `outcome_day` (days since
    1970); `outcome` (one of `OUTCOMES`, or null); and a Float32 or label column for each trait.

    As far as the table has them, it also has what finds a line again in another source: the `order`'s number and
    the platform's `order_id`, both from `order_keys`; whether the line is `alone`, the only unit of that order; and
    the `sku`.

    Args:
        source: A file or a frame.
        catalog: Completes the products. It is read with its `facts`.
        options: How to read the tables.
        returns: A report of the lines that went back.
        traits: The `attribute:` and `body:` columns to keep. By default, all that can be found.
    """
    table = open_lines(source, ORDERS, options)
    _find_feedback(table)
    report = None if returns is None else open_lines(returns, RETURNS, options)
    if traits is None:
        others = [*(catalog.cells.columns if catalog else ()), *(report.frame.columns if report else ())]
        check_chosen(options, table.frame.columns + others)
    lines, products = _read_lines(table, catalog)
    lines = _settle_ids(table, lines)
    references = _references(table, lines)
    counted = table.kept.copy()
    table.leave_out(filters.cancelled_rows(table.frame, table.roles), "cancelled")
    lines = lines.with_columns(outcome=read_outcomes(table))
    cancelled = lines.select("id", "customer", "style", "size", "day", *references, outcome=pl.lit("cancelled"))
    cancelled = cancelled.filter(counted & ~table.kept & (lines["units"] > 0).to_numpy())
    lines = lines.with_columns(_facts(table, lines, catalog, traits))
    for condition in map(filters.Condition.parse, table.options.where):
        holds = condition.holds(_tested(condition, lines, table), table.options.date_order)
        table.leave_out(~holds, f"not {condition}")
    leave_out_unknown_products(lines, table, catalogued=catalog is not None)
    _check_dates(table, lines)

    finder = catalog.finder if catalog else None if products is None else Finder(products)
    lines = lines.with_columns(one for one in references if one.name == "order_id")
    lines = with_returns(table, lines, report, finder).select(*_COLUMNS, pl.col("^(attribute|body):.*$"), *references)
    lines = _without_future_outcome_days(table, lines)
    if not table.kept.any():
        reasons = (piece for note in table.notes for piece in (" ", *note.pieces))
        raise NothingLeftError(f"{table.name}: no rows are left.", *reasons)
    return Orders(table.counting(lines), table.name, discreet(table.notes), cancelled)


def no_orders(catalog: Catalog | None) -> Orders:
    """As `read_orders` for a shop that has none yet, with the attributes of its `catalog`."""
    schema: dict[str, Any] = {"row": pl.UInt32, **dict.fromkeys(_COLUMNS[1:-3], pl.String)}
    frame = pl.DataFrame(schema=schema | {"day": pl.Int32, "outcome": OUTCOME, "outcome_day": pl.Int32})
    attributes = (catalog.products if catalog else frame).select("^attribute:.*$").clear()
    return Orders(frame.with_columns(attributes), "The orders", [])


def _find_feedback(table: Table) -> None:
    """A `fit` column of small, fit and large is the outcome, where no other is."""
    if "outcome" not in table and not table.chose("outcome"):
        fits = (header for header in table.frame.columns if re.fullmatch(r"(size)?fit(feedback)?", plain(header)))
        if feedback := next((header for header in fits if states_outcomes(table.frame[header])), None):
            table.roles["outcome"] = feedback


def _read_lines(table: Table, catalog: Catalog | None) -> tuple[pl.DataFrame, pl.DataFrame | None]:
    """Who bought what and when, in every row of the table; and its distinct products."""
    names = table.labels(role for role in naming_roles(table) if role != "colour")
    days = read_dates(table, [role for role in ("date", "outcome_date") if role in table])
    lines, products = complete_products(names, table, catalog)
    units = pl.lit(read_units(table)) if "units" in table else pl.lit(1, pl.Int8)
    lines = lines.with_columns(
        row=row_numbers(table),
        id=line_ids(table),
        customer=cleaned(table.frame[table.roles["customer"]], customer_key),
        day=days[0],
        outcome_day=days[1] if "outcome_date" in table else pl.lit(None, pl.Int32),
        units=pl.when(pl.Series(filters.refund_rows(table.frame))).then(-units.abs()).otherwise(units),
    )
    return lines, products


def _settle_ids(table: Table, lines: pl.DataFrame) -> pl.DataFrame:
    """A repeated line is an update. But an `id` that mostly repeats over different lines is an order's number."""
    ids = lines["id"]
    if not ids.count() or ids.drop_nulls().hash().n_unique() == ids.count():
        return lines
    line = pl.struct("id", "customer", "style", "size", pl.col("units") < 0)
    repeated = lines.with_row_index("at").filter(ids.is_duplicated() & ids.is_not_null() & pl.Series(table.kept))
    kinds = repeated.filter(pl.col("units") > 0).group_by("id").agg(pl.len(), one=line.n_unique() == 1)
    alike = kinds.filter(pl.col("len") > 1)["one"]
    if len(alike) and alike.sum() <= len(alike) / 2:
        table.remarks.append(Note(f"{table.name}: an id covers several lines, so it is read as the order's number."))
        return lines.with_columns(id=pl.lit(None, pl.String))
    table.leave_out(flags_at(repeated.filter(~line.is_last_distinct())["at"], len(ids)), "a later row has the same id")
    return lines


def platform_id_header(headers: Collection[str]) -> str | None:
    """Of some `headers` that have no role, that of the id that the shop's platform gives each order."""
    return find_header("Order ID", headers) or find_header("Id", headers)


def _references(table: Table, lines: pl.DataFrame) -> list[pl.Series]:
    """The columns that find a line again."""
    found = [lines["sku"]] if "sku" in lines else []
    if "order" in table or ("id" in table and not lines["id"].count()):
        found.append(order_keys(table.text("order" if "order" in table else "id")).alias("order"))
    if header := platform_id_header(table.other_headers):
        ids = order_keys(table.frame[header]).alias("order_id")
        ids = ids.set(ids.str.contains("e+", literal=True), None)  # a spreadsheet has rounded it to 5.1E+12
        found += [ids, (ids.is_unique() & (lines["units"] == 1)).alias("alone")]
    return found


def _facts(table: Table, lines: pl.DataFrame, catalog: Catalog | None, traits: Sequence[str] | None) -> list[pl.Series]:
    free = table.other_headers
    if traits is None:
        known = [name for name in catalog.products.columns if name.startswith("attribute:")] if catalog else []
        counted = lines.select("style", "customer", counts=pl.Series(table.kept))
        found = order_traits(table.sheet, free, counted, known, table.options)
        names = list(dict.fromkeys([*known, *found]))
    else:
        found, names = named_traits(traits, free), list(traits)
    own = read_facts(table.sheet, table.roles | found, table.options.decimal, lossless=traits is not None)
    table.remarks += describe_traits(table.sheet, found, free, own)
    facts = complete_facts(own, lines["style"], catalog, names)
    return [cleaned(fact) if is_label(fact.dtype) else fact for fact in facts]


def _tested(condition: filters.Condition, lines: pl.DataFrame, table: Table) -> pl.Series:
    """The column that a condition is about: as completed, where the catalog may have added to it."""
    role = find_header(condition.column, table.roles)
    header = table.roles[role] if role else find_header(condition.column, table.frame.columns)
    name = next((role for role, own in table.roles.items() if own == header), plain(condition.column))
    if name in lines and name in ("style", "size", "colour", *FACTS):
        return lines[name]
    if f"attribute:{name}" in lines:
        return lines[f"attribute:{name}"]
    if not header:
        known = listed(table.frame.columns, 20)
        raise InputError(Setting("where", str(condition)), f": no such column. There are {known}")
    return table.frame[header]


def _check_dates(table: Table, lines: pl.DataFrame) -> None:
    refuse_bad_dates(table, lines["day"], "date", blank=False)
    if "outcome_date" in table:
        refuse_bad_dates(table, lines["outcome_day"], "outcome_date", blank=True)
        table.refuse(lines["outcome_day"] < lines["day"], "outcome_date", *TOO_EARLY)
    future, example = _in_future(table, lines["day"])
    table.leave_out(future, f"dated in the future ({example})", warning=True)


def _without_future_outcome_days(table: Table, lines: pl.DataFrame) -> pl.DataFrame:
    future, example = _in_future(table, lines["outcome_day"])
    table.tell(future, f"with an outcome dated in the future, which counts as undated ({example})", warning=True)
    return lines.with_columns(lines["outcome_day"].set(pl.Series(future), None))


def _in_future(table: Table, days: pl.Series) -> tuple[Flags, str]:
    """The rows that count and whose `days` are yet to come, and words that name the first."""
    rows = (days > last_possible_day()).fill_null(False).to_numpy() & table.kept
    first = int(rows.argmax())
    return rows, f"such as {day_name(days[first], 'dates')} in {table.sheet.where(first)}" if rows.any() else ""
