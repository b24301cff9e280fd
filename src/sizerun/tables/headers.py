"""What shops call their columns."""

import re
from collections.abc import Iterable, Mapping, Sequence

import polars as pl

from sizerun.errors import AmbiguousInputError, InputError
from sizerun.tables.keys import fold
from sizerun.tables.notes import Note, listed
from sizerun.tables.options import ReadOptions

Roles = Mapping[str, Sequence[set[str]]]
"""For each role, its spellings in tiers. An earlier tier wins; two headers in one tier are ambiguous."""


def plain(header: str) -> str:
    """A header without case, spaces or punctuation: `Qty. Sold` is `qtysold`."""
    return re.sub(r"[\W_]", "", fold(header))


def _tiers(*tiers: str) -> list[set[str]]:
    return [{plain(spelling) for spelling in tier.split(",")} for tier in tiers]


def _named(names: str, *later: str) -> list[set[str]]:
    """The bare names first, then as codes (`store id`), then as descriptions (`store name`)."""
    endings = ("id code no nr number num ref", "name desc description label")
    longer = [", ".join(f"{n} {end}" for n in names.split(",") for end in ends.split()) for ends in endings]
    return _tiers(names, *longer, *later)


PRODUCT: Roles = {
    "style": _tiers(
        "style",
        "article, artikel, handle, url handle, modelo",
        "style id, style code, style no, style number, style ref, article id, article code, article no,"
        "article number, artikelnummer, parent sku, parent asin, model, model code, style colour, style color",
        "product, item, produit, producto",
        "style name, article name",
    ),
    "sku": _tiers(
        "sku, variant sku, lineitem sku, product variant sku, seller sku, merchant sku, msku, sku code, sku id",
        "product id, product code, product no, product number, item id, item code, item no, item number",
        "barcode, ean, upc, gtin, variant id",
        "asin, child asin",
    ),
    "title": _tiers(
        "title, product title, lineitem name, product name, item name, product title at time of sale",
        "description, item description, product description",
    ),
    "variant": _tiers("variant, variant title, product variant title, variant name, variation, product variant"),
    "size": _named("size, größe, groesse, taille, talla, taglia, maat", "product size, item size, variant size"),
    "colour": _named("colour, color, colourway, colorway, farbe, couleur, colore, kleur"),
    "group": _tiers(
        "group",
        "product group, size group, merchandise group, group name, group id, group code, warengruppe",
        "category, product type",
        "product category, category name",
    ),
}
_PLACE_AND_TIME: Roles = {
    "store": _named(
        "store, location, site, shop, branch, outlet, door, filiale, magasin, tienda",
        "pos location name, pos location, inventory location name",
    ),
    "date": _tiers(
        "date, day, datum, fecha, order date, sale date, sales date, transaction date, purchase date, created at,"
        "invoice date, stock date, snapshot date, inventory date, as of, as of date, date time, timestamp,"
        "week start, week starting, week commencing, week beginning, week start date, week of, week date,"
        "week end, week ending, week end date, week ending date, month end, period start, period end",
        "posting date, shipment date, ship date, paid at",
    ),
    "week": _named("week, wk, year week, fiscal week, iso week, calendar week, kw, woche, semaine", "period"),
    "month": _tiers("month, year month"),
    "year": _tiers("year, fiscal year, jahr"),
}
_STOCK_LEVELS: Roles = {
    "stock": _tiers(
        "stock, stock units, stock qty, stock quantity, stock level, stock on hand, soh, on hand, on hand qty,"
        "on hand units, qty on hand, quantity on hand, units on hand, units in stock, inventory, inventory units,"
        "available stock, bestand"
    ),
    "opening_stock": _tiers(
        "opening stock, opening, opening inventory, opening balance, opening qty, opening units, opening soh,"
        "open stock, start stock, starting stock, starting inventory, starting inventory units, starting quantity,"
        "beginning stock, beginning inventory, bop, bop stock, bop units, starting warehouse balance, anfangsbestand"
    ),
    "closing_stock": _tiers(
        "closing stock, closing, closing inventory, closing balance, closing qty, closing units, closing soh,"
        "close stock, end stock, ending stock, ending inventory, ending inventory units, ending quantity,"
        "eop, eop stock, eop units, ending warehouse balance, endbestand"
    ),
    "receipts": _tiers(
        "receipts, receipt units, receipt qty, received, units received, qty received, received qty, intake,"
        "deliveries, goods in"
    ),
}
SALES: Roles = {
    **PRODUCT,
    **_PLACE_AND_TIME,
    "units": _tiers(
        "units, unit sales, units sold, sold units, sales units, qty, qty sold, sold qty, sales qty, sale qty,"
        "quantity, quantity sold, sold quantity, sales quantity, lineitem quantity, quantity purchased,"
        "quantity ordered, ordered quantity, qty ordered, order qty, units ordered, ordered item quantity,"
        "items sold, gross units, pieces, pcs, pairs, menge, quantité, cantidad, unidades, aantal",
        "net quantity, net items sold, net units, net qty, net units sold, net sales units",
        "sold, quantity shipped, shipped quantity, inventory units sold",
    ),
    **_STOCK_LEVELS,
    "censored": _tiers("censored, is censored"),
    "cancelled": _tiers("cancelled, canceled, is cancelled, is canceled, cancelled at, canceled at, voided"),
}
STOCK: Roles = {
    **PRODUCT,
    **_PLACE_AND_TIME,
    **_STOCK_LEVELS,
    "stock": [*_STOCK_LEVELS["stock"], *_tiers("available, current stock, inventory quantity", "units, qty, quantity")],
}
STATUSES = _tiers("status, order status, item status, line status, financial status, outcome")[0]
LINE_KINDS = _tiers("type, transaction type, line type, sale kind, order or return")[0]


def chosen_headers(options: ReadOptions) -> dict[str, list[str]]:
    """The user's own choice of headers for each role."""
    chosen = {}
    for name, headers in options.columns.items():
        role = next((role for role in SALES if plain(role) == plain(name).replace("color", "colour")), None)
        if role is None:
            raise InputError(f'--column: "{name}" is not a role. The roles are {", ".join(SALES)}')
        chosen[role] = [headers] if isinstance(headers, str) else list(headers)
    return chosen


def spellings(roles: Roles, options: ReadOptions) -> set[str]:
    """Every header that would be understood."""
    own = {plain(header) for headers in chosen_headers(options).values() for header in headers if header}
    return own.union(*(tier for tiers in roles.values() for tier in tiers))


def find_header(name: str, headers: Iterable[str]) -> str | None:
    """The header that the user means by `name`."""
    alike = [header for header in headers if plain(header) == plain(name)]
    return name if name in alike else next(iter(alike), None)


def assign_roles(frame: pl.DataFrame, roles: Roles, options: ReadOptions, name: str) -> dict[str, str]:
    """The header of `frame` that has each role."""
    chosen = chosen_headers(options)
    found = {
        role: header
        for role, wanted in chosen.items()
        for header in (find_header(one, frame.columns) for one in reversed(wanted) if one)
        if header and role in roles
    }
    # A bracketed unit, as in "Quantity (pcs)", is no part of the name. Nor is the mark of a repeated header.
    free = {
        header: {plain(header), plain(re.sub(r"\((?![^)]*[%$€£]).*?\)", "", header))}
        for header in frame.columns
        if header not in found.values()
    }
    for role, tiers in roles.items():
        if role in found or "" in chosen.get(role, ()):
            continue
        for tier in tiers:
            if fits := [header for header, forms in free.items() if forms & tier]:
                found[role] = _only_one(frame, fits, role, name)
                break
    return {role: found[role] for role in roles if role in found}


def _only_one(frame: pl.DataFrame, fits: list[str], role: str, name: str) -> str:
    filled = [header for header in fits if frame[header].count()] or fits
    if role == "store":  # a branch holds sites, where a file has both
        filled = [header for header in filled if not plain(header).startswith("branch")] or filled
    if role == "date":  # the two ends of one week
        filled = [header for header in filled if "end" not in plain(header)] or filled
    if any(not frame[header].equals(frame[filled[0]]) for header in filled[1:]):
        raise AmbiguousInputError(
            f"{name}: more than one column could be the {role}: {listed(filled)}. "
            f'Choose one with --column "{role}={filled[0]}"'
        )
    return filled[0]


def locate(name: str, roles: Mapping[str, str], headers: Iterable[str]) -> tuple[str, str] | None:
    """Our name for the column that the user calls `name`, and its header. They may use a role or a header."""
    role = find_header(name, roles)
    if not (header := roles[role] if role else find_header(name, headers)):
        return None
    own = [role for role in ("style", "colour", "size", "store") if roles.get(role) == header]
    return (own[0] if own else level_column(name)), header


def level_column(name: str) -> str:
    """Our name for a level that has no role of its own. The mark keeps it apart from those that have."""
    return f"@{plain(name)}"


def describe(name: str, roles: Mapping[str, str]) -> Note:
    understood = (role if role == header else f'{role} is "{header}"' for role, header in roles.items())
    return Note(f"{name}: columns understood: {', '.join(understood)}.")
