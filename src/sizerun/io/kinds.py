"""Which kind of table a file is, where nobody has said."""

import re

from sizerun.data.text import plain, words_of
from sizerun.io import roles
from sizerun.io.cells.bodies import heading_of
from sizerun.io.formats.known import format_of
from sizerun.io.headers import forms_of
from sizerun.io.sheets import Sheet
from sizerun.sizes import parse_size
from sizerun.sizes.bodies import CHEST

_SALES = r"sales|verkauf|verkäufe|ventes|ventas|vendite|verkoop"
_NAMES = {
    "stock": r"stocks?|inventory|soh|receipts|movements|adjustments|counts?|bestand|voorraad|giacenze|existencias",
    "returns": r"returns|refunds|retouren|retours|resi|devoluciones",
    "catalog": r"catalog(ue)?|products?|artikelstamm",
    "stores": r"stores|locations|shops|filialen",
    "plan": r"plan|budget",
    "delivery": r"delivery",
    "sales": rf"{_SALES}|orders?",
}
_NO_SALES = re.compile(rf"\b(?:{_NAMES['returns']}|{_NAMES['plan']}|forecasts?|transfers|purchase orders|deliveries)\b")


def kinds_of(sheet: Sheet) -> list[str]:
    """The kinds of table that a `sheet` could be, the likeliest first. Its name settles what its headers leave open."""
    if (export := format_of(sheet)) and export.tables:
        return list(export.tables)
    kinds, name = _by_headers(sheet), words_of(sheet.own_name)
    if kinds[:1] == ["sales"] and _NO_SALES.search(name) and not re.search(_SALES, name):
        return [kind for kind in kinds if kind in ("returns", "plan", "stock") and re.search(_NAMES[kind], name)]
    named = [kind for kind, words in _NAMES.items() if kind in kinds and re.search(rf"\b(?:{words})\b", name)]
    return [kind for kind in kinds if kind in named or (kind == "orders" and "sales" in named)] or kinds


def _by_headers(sheet: Sheet) -> list[str]:
    headers = set[str]().union(*map(forms_of, sheet.frame.columns))
    worded = headers - roles.QUANTITIES  # which do not say what they count

    def has(table: roles.Roles, *names: str, among: set[str] = headers) -> bool:
        return any(not among.isdisjoint(tier) for name in names for tier in table[name])

    wide = sum(parse_size(header).known for header in sheet.frame.columns) > 1
    product, sized = (
        has(roles.SALES, "style", "sku", "title"),
        wide or has(roles.SALES, "size", "sku", "variant", "title"),
    )
    timed, ordered = has(roles.SALES, *roles.TIME_ROLES), has(roles.ORDERS, "order")
    counted, sold = wide or has(roles.SALES, "units"), has(roles.SALES, "units", among=worded)
    stocked = has(roles.STOCK, "stock", "opening_stock", "closing_stock", "receipts", "movement", among=worded)
    stocked |= any(re.search("inventoryunits(?!sold)", plain(header)) for header in headers)
    has_customers = has(roles.ORDERS, "customer")
    returned = has(roles.RETURNS, "reason") or not headers.isdisjoint(roles.RETURNS["units"][0])
    measured = any(found.measure >= CHEST for found in map(heading_of, sheet.frame.columns) if found)
    fits = {
        "size_chart": measured
        and has(roles.CHART, "size")
        and not (timed or has_customers or counted or stocked or has(roles.SALES, "sku")),
        "curves": has(roles.BUYING, "share") and sized,
        "packs": has(roles.BUYING, "pack") and sized,
        "returns": product and ordered and (returned or any("return" in one for one in headers)) and not has_customers,
        "stock": (product or sized) and stocked and not sold and not (counted and timed),
        "sales": (product or sized) and (counted or timed or ordered) and (sized or timed) and (counted or not stocked),
        "orders": product and has_customers,
        "plan": product and has(roles.BUYING, "units") and not timed,
        "delivery": product and sized and counted and not timed,
        "stores": has(roles.STORES, "store") and not product and not sized,
        "catalog": product and not counted and not timed,
    }
    kinds = [kind for kind, fit in fits.items() if fit]
    return kinds + ["stock"] * ("stock" not in kinds and (stocked or (counted and not sold and sized)))
