"""What shops call their columns."""

import unicodedata
from collections.abc import Mapping, Sequence

from sizerun.data.text import plain
from sizerun.io.languages import HEADERS

Roles = Mapping[str, Sequence[set[str]]]
"""For each role, its spellings in tiers. An earlier tier wins; two headers in one tier are ambiguous."""


def _tiers(*tiers: str) -> list[set[str]]:
    forms = ({plain(form) for one in tier.split(",") for form in (one, _unaccented(one))} for tier in tiers)
    return [tier - {"ref", "reference"} for tier in forms]  # in English, those are mostly an order's


def _unaccented(spelling: str) -> str:
    return "".join(letter for letter in unicodedata.normalize("NFD", spelling) if not unicodedata.combining(letter))


def _in_all_languages(roles: Roles) -> Roles:
    return {role: [*tiers, *_tiers(*HEADERS.get(role, ()))] for role, tiers in roles.items()}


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
    "variant": _tiers(
        "variant, variant title, product variant title, variant name, variation, variations, product variant"
    ),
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
    "returned": _tiers(
        "returned, units returned, returned units, returned qty, qty returned, returned quantity, quantity returned,"
        "return qty, return units, return quantity, is returned"
    ),
    **_STOCK_LEVELS,
    "price": _tiers(
        "price, unit price, selling price, price paid, lineitem price", "item price, net price, preis, prix"
    ),
    "censored": _tiers("censored, is censored"),
    "cancelled": _tiers(
        "cancelled, canceled, is cancelled, is canceled, cancelled at, canceled at, voided",
        "cancelled qty, canceled qty, qty cancelled, qty canceled, cancelled quantity, quantity cancelled",
        "cancel reason, cancellation reason, cancelled reason",
    ),
}
QUANTITIES = _tiers("units, qty, quantity")[0]
"""Headers that do not say what is counted."""
_PRESENT_STOCK = _tiers("available, current stock, inventory quantity, in stock, total stock, total inventory")
STOCK: Roles = {
    **PRODUCT,
    **_PLACE_AND_TIME,
    **_STOCK_LEVELS,
    "date": [
        *_PLACE_AND_TIME["date"],
        *_tiers("count date, counted on, counted at, date counted, movement date, adjustment date, changed at, second"),
        *_tiers("updated at"),
    ],
    "stock": [*_STOCK_LEVELS["stock"], *_PRESENT_STOCK, *_tiers("balance, stock balance, new balance"), QUANTITIES],
    "receipts": [
        *_STOCK_LEVELS["receipts"],
        *_tiers("quantity received, received quantity, received units, delivered, qty delivered, delivered qty"),
    ],
    "received_on": _tiers(
        "received on, received at, received date, date received, receipt date, goods in date, arrived on, arrived at",
        "delivery date, delivered on, delivered at, date delivered, arrival date",
    ),
    "movement": _tiers(
        "movement, movement qty, movement quantity, stock movement, change, change qty, qty change, quantity change,"
        "stock change, inventory change, net change, delta, adjustment, adjustment qty, adjustment quantity,"
        "inventory adjustment change"
    ),
    "cancelled": SALES["cancelled"],
}
TIME_ROLES = ("date", "week", "month")
STATUSES = _tiers(
    "status, order status, item status, line status, financial status, po status, outcome, statut, estado, stato"
)[0]
LINE_KINDS = _tiers(
    "type, event type, transaction type, trans type, line type, entry type, document type, doc type, movement type,"
    "sale kind, order or return, typ, tipo, belegart, vorgang, type de document, tipo documento, soort"
)[0]

_CATEGORY = _tiers("category, kategorie, catégorie", "product type", "product category", "category name")
_STYLE: Roles = {
    **PRODUCT,
    "brand": _tiers("brand, marke, marque, marca", "brand name", "brand id, brand code", "vendor", "manufacturer"),
    "category": _CATEGORY,
    "group": PRODUCT["group"][:2],
}
_GENDER = _tiers("gender, sex, geschlecht")
_SIZES = _tiers("sizes, available sizes, sizes available, offered sizes, sizes offered, sizes in stock, size run")
_ORDER = _tiers(
    "order, order name, order number, order no, order nr, order ref, bestellnummer",
    "order id, amazon order id",
    "invoice, invoice no, invoice number, transaction id, receipt id",
)
_REASON = _tiers("return reason, reason for return, refund reason, retourengrund", "reason, return reason code")
_RETURN_DATE = "return date, returned at, returned on, date returned, date of return, returned date"
_REFUND_DATE = "refund date, refunded at, refunded on"
_SHOPPER: Roles = {
    "id": _tiers("line id, order line id, line item id, order item id, query id", "id"),
    "customer": _tiers(
        "customer id, customer no, customer nr, customer number, customer code, customer ref, customer key, cust id,"
        "kundennummer, client id, shopper id, user id, member id, buyer id, account id",
        "customer, kunde, client, cliente, shopper, user",
        "email, customer email, email address, buyer email",
        "billing email, contact email",
    ),
    "date": _tiers(
        "order date, ordered at, ordered on, date ordered, purchase date, purchased at, bestelldatum",
        "date, day, datum, fecha",
        "created at, sale date, sales date, transaction date, invoice date, date time, timestamp",
        "paid at",
    ),
    "market": _tiers(
        "market", "country, country code, land", "shipping country, ship country, delivery country", "billing country"
    ),
}
CATALOG: Roles = {
    **{role: PRODUCT[role] for role in ("style", "sku", "variant", "size", "colour")},
    "title": [*PRODUCT["title"][:1], *_tiers("name, display name, product display name"), *PRODUCT["title"][1:]],
    "sizes": _SIZES,
}
"""The columns that say what a catalog's products are, for every command."""
DETAILS: Roles = {
    "group": PRODUCT["group"],
    "brand": _STYLE["brand"],
    "category": [*_CATEGORY[:2], {"type"}, *_CATEGORY[2:], *PRODUCT["group"][:2]],
    "supplier": _tiers("supplier", "supplier name", "vendor", "manufacturer"),
    "barcode": _tiers("barcode", "variant barcode", "ean", "upc", "gtin"),
    "cost": _tiers("cost", "unit cost", "cost price", "cost per item"),
    "price": _tiers("price", "retail price", "variant price", "rrp"),
    "image": _tiers(
        "image, photo, picture, bild",
        "image src, image url, image path, image file, image link, product image url, photo url, photo path",
    ),
}
"""What else a command may ask of a catalog."""
ORDERS: Roles = {
    **_SHOPPER,
    "order": _ORDER,
    **_STYLE,
    "units": SALES["units"],
    "outcome": _tiers("outcome, fit outcome, order outcome", "line status, item status", "status", "order status"),
    "returned": _tiers("returned, is returned, was returned, return flag, return, retoure", "return status, refunded"),
    "reason": _REASON,
    "outcome_date": _tiers("outcome date, outcome at, outcome day", _RETURN_DATE, _REFUND_DATE),
    "cancelled": SALES["cancelled"],
}
RETURNS: Roles = {
    "order": [*_ORDER, *_tiers("name", "id")],
    **{role: tiers for role, tiers in PRODUCT.items() if role != "group"},
    "reason": _REASON,
    "outcome_date": _tiers(_RETURN_DATE, _REFUND_DATE, "outcome date, return request date", "date, day", "created at"),
    "units": [
        *_tiers("returned quantity, quantity returned, return quantity, returned qty, return qty, qty returned"),
        *SALES["units"],
    ],
}
QUERIES: Roles = {
    **_SHOPPER,
    **{role: tiers for role, tiers in _STYLE.items() if role not in ("size", "colour")},
    "sizes": _SIZES,
    "wears": _tiers("wears, i wear, usually wears, usual sizes"),
    "wears_brand": _tiers("wears brand, usual brand, reference brand, ref brand"),
    "wears_size": _tiers("wears size, usual size, reference size, ref size"),
    "gender": _GENDER,
    "fit_preference": _tiers("fit preference, preferred fit, fit pref, preference, prefers"),
    "wearer": _tiers("wearer, shopping for, buying for"),
}
CHART: Roles = {
    "size": PRODUCT["size"],
    **{role: _STYLE[role] for role in ("style", "brand")},
    "category": [*_CATEGORY, *PRODUCT["group"][:2], *_tiers("type, garment")],
    "gender": [*_GENDER, *_tiers("department")],
    "measures": _tiers("measures, measured on, chart type"),
    "unit": _tiers("unit, units, uom"),
}
ADVISOR_ROLES = tuple(dict.fromkeys([*ORDERS, *QUERIES, *CHART, "attribute", "body"]))
BUYING: Roles = {
    **{role: SALES[role] for role in ("style", "sku", "title", "size", "colour", "group", "store", "date", "week")},
    "brand": _STYLE["brand"],
    "pack": _named("pack, prepack, ratio pack, assortment"),
    "units": _tiers(
        "units, qty, quantity, pieces, pcs, pairs, menge, buy, buy units, buy qty, plan units, planned units, "
        "order qty,"
        "order quantity, total units, units received, received, delivered"
    ),
    "demand": _tiers("demand, forecast, expected demand, demand forecast, sales forecast, forecast units"),
    "price": _tiers("price, retail price, selling price, unit price, rrp"),
    "cost": _tiers("cost, unit cost, cost price"),
    "share": _tiers("share, size share, share of demand", "percent, pct, ratio, mix, size mix, size curve, profile"),
    "sold": _tiers("units, units sold"),
    "stock": [*_STOCK_LEVELS["closing_stock"], *_STOCK_LEVELS["stock"], *_PRESENT_STOCK, QUANTITIES],
    "on_order": _tiers("on order, on order units, on order qty, incoming, open orders, open po qty, outstanding"),
    "in_transit": _tiers("in transit, in transit units, in transit qty, transit"),
    "sizes": _SIZES,
    **{role: _tiers(role) for role in ("system", "low", "high", "sales_share", "lost_units", "shift", "verdict")},
    **{role: _tiers(role) for role in ("step", "offered", "kept", "weekly_units", "trading")},
}
DELIVERED = [
    *_tiers("received, units received, qty received, received qty, quantity received, received quantity, delivered"),
    *BUYING["units"],
]
STORES: Roles = {
    "store": SALES["store"],
    "kind": _tiers("kind", "store kind, store type, location type, type"),
    "opened": _tiers("opened, opened on, opens, opening date, open date, date opened, opening"),
    "closed": _tiers("closed, closed on, closes, closing date, close date, date closed, closing, is closed"),
    "status": _tiers("status, store status"),
    "active": _tiers("active, is active, trading, is open, open"),
    "like": _tiers("like, like store, sister store, model store, reference store"),
    "served_by": _tiers("served by, fulfilled by, fulfilled from, ships from, stock location"),
}
SALES, STOCK, CATALOG, DETAILS, ORDERS, RETURNS, QUERIES, CHART, BUYING, STORES = map(
    _in_all_languages, (SALES, STOCK, CATALOG, DETAILS, ORDERS, RETURNS, QUERIES, CHART, BUYING, STORES)
)
SIZE_WORDS = PRODUCT["size"][0] | {one for one in _tiers(*HEADERS["size"])[0] if len(one) > 4}
"""Those that an option's name may hold."""
ALL_ROLES = tuple(dict.fromkeys([*SALES, *STOCK, *ADVISOR_ROLES, *BUYING, *DETAILS, *STORES]))
