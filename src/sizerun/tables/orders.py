"""A shop's order lines, checked and brought into one shape."""

import re
from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from sizerun.errors import InputError, NothingLeftError
from sizerun.tables import filters
from sizerun.tables.catalog import Catalog
from sizerun.tables.completion import complete_products, leave_out_unknown_products, naming_columns
from sizerun.tables.files import Sheet, Source
from sizerun.tables.finder import Finder
from sizerun.tables.headers import check_chosen, chosen_headers, describe, find_header, require
from sizerun.tables.keys import cleaned, is_label, label_type, plain
from sizerun.tables.lines import (
    TOO_EARLY,
    Orders,
    customer_key,
    empty_rows,
    identifiers,
    labels_in,
    open_lines,
    read_dates,
    read_units,
    refuse_bad_dates,
    row_numbers,
)
from sizerun.tables.notes import Note, discreet, discreet_errors, listed
from sizerun.tables.options import ReadOptions
from sizerun.tables.outcomes import read_outcomes, states_outcomes
from sizerun.tables.products import NAMES
from sizerun.tables.returns import with_returns
from sizerun.tables.roles import ORDERS, RETURNS
from sizerun.tables.rows import Rows, flags_at
from sizerun.tables.screening import order_traits
from sizerun.tables.traits import FACTS, complete_facts, describe_traits, named_traits, read_facts

_COLUMNS = ("row", "id", "customer", "style", "size", *FACTS, "day", "outcome", "outcome_day")
_REPEATING = ("customer", *NAMES, *FACTS, "outcome", "returned", "reason")


@discreet_errors()
def read_orders(
    source: Source,
    catalog: Catalog | None,
    options: ReadOptions,
    *,
    returns: Source | None = None,
    traits: Sequence[str] | None = None,
) -> Orders:
    """Read order lines, with the outcomes that they or a `returns` report state.

    The frame has a row for each line that counts, in the table's order: UInt32 `row`; text `id`; labels `customer`
    (null for a guest), `style`, `size`, `brand`, `category` and `market`; Int32 `day` and `outcome_day` (days since
    1970); `outcome` (one of `OUTCOMES`, or null); and a Float32 or label column for each `attribute:` and `body:`
    trait. These are the `traits` that the table or the catalog has, or by default all that can be found.
    """
    sheet, roles = _open(source, options)
    report = None if returns is None else open_lines(returns, "returns", RETURNS, options)
    if traits is None:
        others = [*(catalog.headers if catalog else ()), *(report[0].frame.columns if report else ())]
        check_chosen(options, sheet.frame.columns + others)
    rows = Rows(sheet, [describe(sheet.name, roles)])
    lines, products = _read_lines(rows, roles, catalog, options)
    lines = _settle_ids(rows, lines)
    rows.leave_out(filters.cancelled_rows(sheet.frame, roles), "cancelled")
    lines = lines.with_columns(outcome=read_outcomes(rows, roles))
    lines = lines.with_columns(_facts(rows, lines, roles, catalog, traits, options))
    for condition in map(filters.Condition.parse, options.where):
        rows.leave_out(
            ~condition.holds(_tested(condition, lines, sheet, roles), options.date_order), f"not {condition}"
        )
    leave_out_unknown_products(rows, lines, catalog)
    _check_dates(rows, lines, roles)

    finder = catalog.finder if catalog else None if products is None else Finder(products)
    lines = with_returns(rows, lines, roles, report, finder, options)
    lines = lines.select(*_COLUMNS, pl.col("^(attribute|body):.*$"))
    if not rows.kept.any():
        raise NothingLeftError(" ".join([f"{sheet.name}: no rows are left.", *map(str, rows.notes)]))
    return Orders(lines if rows.kept.all() else lines.filter(rows.kept), sheet.name, discreet(rows.notes))


def _open(source: Source, options: ReadOptions) -> tuple[Sheet, dict[str, str]]:
    sheet, roles = open_lines(source, "orders", ORDERS, options)
    for role in ("customer", "date"):
        require(role, roles, sheet.name, sheet.frame.columns)
    if "outcome" not in roles and "outcome" not in chosen_headers(options):
        fits = (header for header in sheet.frame.columns if re.fullmatch(r"(size)?fit(feedback)?", plain(header)))
        if feedback := next((header for header in fits if states_outcomes(sheet.frame[header])), None):
            roles["outcome"] = feedback
    # As codes, these take a quarter of the memory.
    texts = {header for role, header in roles.items() if role in _REPEATING and sheet.frame[header].dtype == pl.String}
    return replace(sheet, frame=sheet.frame.cast({header: label_type() for header in texts})), roles


def _read_lines(
    rows: Rows, roles: dict[str, str], catalog: Catalog | None, options: ReadOptions
) -> tuple[pl.DataFrame, pl.DataFrame | None]:
    """Who bought what and when, in every row of the table; and its distinct products."""
    sheet = rows.sheet
    names = labels_in(sheet, {role: header for role, header in naming_columns(roles).items() if role != "colour"})
    days = read_dates(sheet, [roles[role] for role in ("date", "outcome_date") if role in roles], options)
    if (undated := days[0].is_null()).any():
        empty = undated.arg_true().filter(empty_rows(sheet.frame.filter(undated)))
        rows.leave_out(flags_at(empty, len(undated)), "empty")
        rows.leave_out_headers(roles["date"])
    rows.leave_out_totals(names, roles, among=undated)
    lines, products = complete_products(names, catalog, rows, roles, options)
    return lines.with_columns(
        row=row_numbers(sheet),
        id=identifiers(sheet, roles.get("id")),
        customer=cleaned(sheet.frame[roles["customer"]], customer_key),
        day=days[0],
        outcome_day=days[1] if "outcome_date" in roles else pl.lit(None, pl.Int32),
        units=_signed_units(rows, roles, options),
    ), products


def _signed_units(rows: Rows, roles: dict[str, str], options: ReadOptions) -> pl.Expr:
    units = pl.lit(read_units(rows, roles["units"], options)) if "units" in roles else pl.lit(1, pl.Int8)
    return pl.when(pl.Series(filters.refund_rows(rows.sheet.frame))).then(-units.abs()).otherwise(units)


def _settle_ids(rows: Rows, lines: pl.DataFrame) -> pl.DataFrame:
    """A repeated line is an update. But an `id` that mostly repeats over different lines is an order's number."""
    ids = lines["id"]
    if not ids.count() or ids.drop_nulls().hash().n_unique() == ids.count():
        return lines
    line = pl.struct("id", "customer", "style", "size", pl.col("units") < 0)
    repeated = lines.with_row_index("at").filter(ids.is_duplicated() & ids.is_not_null() & pl.Series(rows.kept))
    kinds = repeated.filter(pl.col("units") > 0).group_by("id").agg(pl.len(), one=line.n_unique() == 1)
    alike = kinds.filter(pl.col("len") > 1)["one"]
    if len(alike) and alike.sum() <= len(alike) / 2:
        rows.notes.append(Note(f"{rows.sheet.name}: an id covers several lines, so it is read as the order's number."))
        return lines.with_columns(id=pl.lit(None, pl.String))
    rows.leave_out(flags_at(repeated.filter(~line.is_last_distinct())["at"], len(ids)), "a later row has the same id")
    return lines


def _facts(
    rows: Rows,
    lines: pl.DataFrame,
    roles: dict[str, str],
    catalog: Catalog | None,
    traits: Sequence[str] | None,
    options: ReadOptions,
) -> list[pl.Series]:
    sheet = rows.sheet
    free = [header for header in sheet.frame.columns if header not in roles.values()]
    if traits is None:
        known = [name for name in catalog.products.columns if name.startswith("attribute:")] if catalog else []
        counted = lines.select("style", "customer", counts=pl.Series(rows.kept))
        found = order_traits(sheet, free, counted, known, options)
        names = list(dict.fromkeys([*known, *found]))
    else:
        found, names = named_traits(traits, free), list(traits)
    own = read_facts(sheet, roles | found, options.decimal, lossless=traits is not None)
    rows.notes += describe_traits(sheet, found, free, own)
    return [
        cleaned(fact) if is_label(fact.dtype) else fact for fact in complete_facts(own, lines["style"], catalog, names)
    ]


def _tested(condition: filters.Condition, lines: pl.DataFrame, sheet: Sheet, roles: dict[str, str]) -> pl.Series:
    """The column that a condition is about: as completed, where the catalog may have added to it."""
    header = roles[role] if (role := find_header(condition.column, roles)) else None
    header = header or find_header(condition.column, sheet.frame.columns)
    name = next((role for role in roles if roles[role] == header), plain(condition.column))
    for own in (name, f"attribute:{name}"):
        if own in lines.columns and (own in ("style", "size", "colour", *FACTS) or own != name):
            return lines[own]
    if not header:
        raise InputError(f'--where "{condition}": no such column. There are {listed(sheet.frame.columns, 20)}')
    return sheet.frame[header]


def _check_dates(rows: Rows, lines: pl.DataFrame, roles: dict[str, str]) -> None:
    refuse_bad_dates(rows, lines["day"], roles["date"], blank=False)
    if header := roles.get("outcome_date"):
        refuse_bad_dates(rows, lines["outcome_day"], header, blank=True)
        rows.refuse(lines["outcome_day"] < lines["day"], header, TOO_EARLY)
