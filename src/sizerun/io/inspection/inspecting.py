"""How each of a shop's files is understood, and what does not match between them."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

from sizerun.data.catalog import Catalog
from sizerun.data.text import plain
from sizerun.errors import InputError
from sizerun.io import locations, roles
from sizerun.io.cells.dates import date_order_of
from sizerun.io.charts.reading import read_charts
from sizerun.io.files import OneSource, Source, path_of, read_files, several
from sizerun.io.filters import Condition
from sizerun.io.headers import check_chosen, chosen_headers, find_header, spellings
from sizerun.io.inspection.mismatches import find_mismatches
from sizerun.io.inspection.result import InspectedFile, Inspection
from sizerun.io.kinds import kinds_of
from sizerun.io.orders.orders import ORDERS, RETURNS, read_orders
from sizerun.io.planning import tables as planning
from sizerun.io.planning.curves import read_curves
from sizerun.io.products import catalog
from sizerun.io.reader import open_table
from sizerun.io.sales.history import read_history
from sizerun.io.sales.ledger import SALES, STOCK, read_ledger
from sizerun.io.schema import Schema
from sizerun.io.sheets import Sheet
from sizerun.messages import Setting
from sizerun.notes import Note, Tally, discreet
from sizerun.settings.fields import takes
from sizerun.settings.reading import FILTERED, ReadOptions

_PLANNING = {one.name: one for one in (planning.PLAN, planning.PACKS, planning.DELIVERY)}
_SCHEMAS = {one.name: one for one in (SALES, STOCK, catalog.SCHEMA, locations.SCHEMA, ORDERS, RETURNS)} | _PLANNING
_ALL_ROLES = (roles.SALES, roles.STOCK, roles.ORDERS, roles.RETURNS, roles.BUYING, roles.STORES, roles.DETAILS)


@takes(ReadOptions)
def inspect(tables: Source, **keywords: Any) -> Inspection:
    """Say what kind each of some `tables` is, how it is read, and what does not match between them.

    >>> import polars as pl
    >>> found = inspect(pl.DataFrame({"SKU": ["TEE-S", "TEE-M", "GIFT"], "Qty Sold": [2, 3, 1]}))
    >>> found.table.select("kind", "units", "units_left_out").row(0)
    ('sales', 5.0, 1.0)
    """
    options, inspected = ReadOptions.among(keywords), list[InspectedFile]()
    sheets = [sheet for source in several(tables) for sheet in _sheets(source, options, inspected)]
    kinds = [_kinds(sheet, options) for sheet in sheets]
    by_kind = {
        kind: [sheet for sheet, own in zip(sheets, kinds, strict=True) if own[:1] == [kind]] for kind in _SCHEMAS
    }
    if sheets:
        check_chosen(options, [header for sheet in sheets for header in sheet.frame.columns])
    listing = None
    with suppress(InputError):  # which is the problem of that file
        listing = catalog.read_catalog(by_kind["catalog"], options)
    inspected[:0] = (
        _inspect(sheet, own, listing, by_kind["sales"], options) for sheet, own in zip(sheets, kinds, strict=True)
    )
    faulty = {one.name for one in inspected if one.problem}
    sound = {kind: [sheet for sheet in own if sheet.name not in faulty] or None for kind, own in by_kind.items()}
    notes, problems = list[Note](), list[Note]()
    try:
        notes += _together(sound, listing, options)
    except InputError as error:
        problems.append(Note(*error.args, warning=True))
    said = {note.text for one in inspected for note in one.notes}
    notes = [note for note in discreet(notes) if note.text not in said and "columns understood" not in note.text]
    return Inspection(inspected, notes, discreet(problems), _choices(options, sheets, kinds))


def _sheets(source: OneSource, options: ReadOptions, unreadable: list[InspectedFile]) -> list[Sheet]:
    known = set[str]().union(*(spellings(one, options) for one in _ALL_ROLES))
    try:
        return [sheet for sheets in read_files(source, None, known, options) for sheet in sheets]
    except InputError as error:
        path = path_of(source)
        unreadable.append(InspectedFile(path.name if path else "table", problem=Note(*error.args, warning=True)))
        return []


def _kinds(sheet: Sheet, options: ReadOptions) -> list[str]:
    """A header that the user has given a role counts as a usual one."""
    every = (options, *map(options.for_table, options.files))
    chosen = {header: role for own in every for role, headers in chosen_headers(own).items() for header in headers}
    renamed = {found: role for header, role in chosen.items() if (found := find_header(header, sheet.frame.columns))}
    frame = sheet.frame.select(**{renamed.get(header, header): header for header in sheet.frame.columns})
    return kinds_of(replace(sheet, frame=frame))


def _inspect(
    sheet: Sheet, kinds: list[str], listing: Catalog | None, sales: list[Sheet], options: ReadOptions
) -> InspectedFile:
    found = InspectedFile(sheet.name, kinds, rows=sheet.frame.height, unused=sheet.frame.columns)
    try:
        if not kinds:
            raise InputError(
                "It is no table that sizerun knows. If it is, name its columns with ",
                Setting("columns", {"ROLE": "HEADER"}),
            )
        if kinds[0] == "size_chart":
            return replace(found, unused=[], notes=read_charts(sheet, options)[1])
        if kinds[0] == "curves":
            return replace(found, unused=[], notes=read_curves(sheet, "curves", options).notes)
        table = open_table(sheet, replace(_SCHEMAS[kinds[0]], needs=()), options)
        found = replace(found, format=table.sheet.format, columns=table.roles, unused=table.other_headers)
        found = _read(found, sheet, listing, sales, options)
    except InputError as error:
        return replace(found, problem=discreet([Note(*error.args, warning=True)])[0])
    return replace(found, notes=discreet(note for note in found.notes if "columns understood" not in note.text))


def _read(
    found: InspectedFile, sheet: Sheet, listing: Catalog | None, sales: list[Sheet], options: ReadOptions
) -> InspectedFile:
    """What the reader of a file's kind makes of it."""
    kind = found.kinds[0]
    if kind in _PLANNING:
        return replace(found, notes=planning.read_planning_table(sheet, _PLANNING[kind], options, listing).notes)
    if kind == "catalog":
        read = catalog.read_catalog(sheet, options, ["group"])
        return _with_roles(replace(found, notes=list(read.notes)), dict(read.roles))
    if kind == "stores":
        return replace(found, notes=locations.read_locations(sheet, options, []).notes)
    if kind not in ("sales", "stock"):
        return replace(found, notes=open_table(sheet, _SCHEMAS[kind], options).notes)
    if kind == "stock" and not listing and sales:
        with suppress(InputError):
            products = read_ledger(sales[0], SALES, [], None, options, None).products
            listing = None if products is None else Catalog(products)
    ledger = read_ledger(sheet, _SCHEMAS[kind], ["group", "store"], listing, options, None)
    found = _with_roles(replace(found, notes=ledger.notes), ledger.roles)
    if kind == "stock":
        return found
    left_out = (
        note.numbers[1]
        for note in ledger.notes
        if isinstance(note, Tally) and ": left out: " in note.kind and note.numbers[1:]
    )
    return replace(found, units=float(ledger.rows.load()["units"].clip(0).sum()), units_left_out=float(sum(left_out)))


def _with_roles(found: InspectedFile, columns: dict[str, str]) -> InspectedFile:
    headers = dict.fromkeys([*found.columns.values(), *found.unused])
    return replace(found, columns=columns, unused=[header for header in headers if header not in columns.values()])


def _together(tables: dict[str, list[Sheet] | None], listing: Catalog | None, options: ReadOptions) -> Iterator[Note]:
    """Each task checks the options against its own tables, and here they may be for any."""
    options = _choices(options, [sheet for own in tables.values() for sheet in own or ()], None)
    if sales := tables["sales"]:
        history = read_history(sales, tables["stock"], tables["catalog"], tables["stores"], None, options)
        yield from history.notes
        yield from find_mismatches(history)
    if tables["returns"] and (orders := tables["orders"] or sales):
        yield from (
            note
            for note in read_orders(orders, listing, options, returns=tables["returns"], traits=[]).notes
            if "order line" in note.text
        )


def _choices(options: ReadOptions, sheets: list[Sheet], kinds: list[list[str]] | None) -> ReadOptions:
    """A choice or a condition goes to the tables that have its header, so that other tasks can take the rest."""
    files = {table: dict(own) for table, own in options.files.items()}
    for sheet, own in zip(sheets, kinds or [_kinds(sheet, options) for sheet in sheets], strict=True):
        for table in (table for table in own if table in _SCHEMAS and (table == own[0] or table == "orders")):
            chosen, schema = options.for_table(table), _SCHEMAS[table]
            columns = {
                role: headers
                for role, headers in chosen_headers(chosen).items()
                if role in schema.roles and all(not one or find_header(one, sheet.frame.columns) for one in headers)
            }
            saved = files.setdefault(table, {})
            saved["columns"] = {**saved.get("columns", {}), **columns}
            with suppress(InputError, KeyError):
                dated = open_table(sheet, replace(schema, needs=()), options)
                header = dated.roles.get("date") or dated.roles["week"]
                saved["date_order"] = chosen.date_order or date_order_of(dated.sheet, header)
            if table in FILTERED and (where := [one for one in chosen.where if _is_about(one, sheet, schema)]):
                saved["where"] = where
    placed = {condition for own in files.values() for condition in own.get("where", ())}
    return replace(options, columns={}, files=files, where=[one for one in options.where if one not in placed])


def _is_about(condition: str, sheet: Sheet, schema: Schema) -> bool:
    """Whether it tests a column that only some tables have. One on the style or the store is for every task."""
    header = find_header(Condition.parse(condition).column, sheet.frame.columns)
    shared = {role: schema.roles[role] for role in ("style", "group", "store") if role in schema.roles}
    return bool(header) and plain(header or "") not in spellings(shared, ReadOptions())
