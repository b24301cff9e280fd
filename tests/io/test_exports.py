"""One shop, written as each maker exports it, gives the same curves and the same order lines."""

from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from sizerun import buy, fit_curves
from sizerun.errors import InputError
from sizerun.io import read_catalog, read_history, read_orders
from sizerun.settings.reading import ReadOptions

SIZES = ["S", "M", "L", "XL"]
STYLE, COLOUR, SIZE, DATE, UNITS = map(pl.col, ("style", "colour", "size", "date", "units"))
STOCK = pl.col("closing_stock")
HANDLE = STYLE.str.to_lowercase().str.replace(" ", "-")


def simulate():
    """Its products with today's stock, each day's closing stock, and its order lines. Every seventh came back."""
    random = np.random.default_rng(0)
    names = [
        (f"{name} Tee", colour, size) for name in ("Ash", "Elm", "Fir") for colour in ("Red", "Ink") for size in SIZES
    ]
    products = pl.DataFrame(names, ["style", "colour", "size"], orient="row")
    products = products.with_columns(sku=pl.format("0{}", 100 + pl.int_range(pl.len())))
    left, days = np.full(products.height, 9), []
    for day in range(42):
        sold = np.minimum(random.random(len(left)) < np.resize([0.1, 0.4, 0.3, 0.1], len(left)), left)
        left = left - sold
        days.append(products.with_columns(date=date(2026, 3, 2) + timedelta(day), units=sold, closing_stock=left))
    lines = pl.concat(days).filter(UNITS > 0).drop("closing_stock").with_row_index("order", 1001)
    lines = lines.with_columns(
        customer=pl.format("c{}@example.com", pl.col("order") % 40), back=pl.col("order") % 7 == 0
    )
    return days[-1].drop("date", "units"), pl.concat(days), lines


PRODUCTS, DAYS, LINES = simulate()
BACK = LINES.filter("back")
FIRST = pl.int_range(pl.len()).over("style") == 0


def table(rows, columns):
    """Texts are constants. Lists of headers that nothing needs stay empty."""
    cells = {name: pl.lit(cell, pl.String) if isinstance(cell, str | None) else cell for name, cell in columns.items()}
    return rows.select(**cells).cast(pl.String)


def named(joint, before=" - ", after=""):
    return pl.concat_str(STYLE, pl.lit(before), COLOUR, pl.lit(joint), SIZE, pl.lit(after))


def on_first(cell):
    return pl.when(FIRST).then(pl.lit(cell) if isinstance(cell, str) else cell)


def shopify_options(name="Name", value="Value", once=on_first):
    pairs = enumerate([("Colour", COLOUR), ("Size", SIZE)], 1)
    return {
        key: cell
        for n, (label, own) in pairs
        for key, cell in ((f"Option{n} {name}", once(label)), (f"Option{n} {value}", own))
    }


METAFIELDS = {
    "Size (product.metafields.shopify.size)": on_first("s; m; l; xl"),
    "Color (product.metafields.shopify.color-pattern)": on_first("red; ink"),
}
INVENTORY = {
    "Handle": HANDLE,
    "Title": STYLE,
    **shopify_options(once=str),
    "SKU": pl.col("sku"),
    "HS Code": None,
    "COO": None,
}


def woocommerce_products(headers):
    parents = PRODUCTS.unique("style", maintain_order=True).with_row_index("id", 1)
    variations = PRODUCTS.join(parents.select("style", parent="id"), "style").with_row_index("id", 10)
    of_parent = [
        pl.col("id"),
        "variable",
        None,
        STYLE,
        None,
        "Sale, Clothing > Tees",
        None,
        "Farbe",
        "Red, Ink",
        "Größe",
        "S, M, L, XL",
    ]
    parent = pl.format("id:{}", "parent")
    of_variation = [
        pl.col("id"),
        "variation",
        pl.col("sku"),
        named(", "),
        STOCK,
        None,
        parent,
        "Farbe",
        COLOUR,
        "Größe",
        SIZE,
    ]
    rows = ((parents, of_parent), (variations, of_variation))
    return pl.concat(table(own, dict(zip(headers.split(","), cells, strict=True))) for own, cells in rows)


def woocommerce_lines(rows, status):
    columns = {"Order Number": pl.col("order"), "Order Status": status, "Order Date": pl.format("{} 09:30", DATE)}
    columns |= {"Email (Billing)": pl.col("customer"), "SKU": pl.col("sku"), "Item #": "1", "Item Name": named(", ")}
    return table(rows, columns | {"Quantity (- Refund)": UNITS * ~pl.col("back")})


def square_details(rows, event, units):
    columns = {"Date": DATE, "Category": "Tees", "Item": STYLE, "Qty": units, "SKU": pl.col("sku")}
    columns |= {"Price Point Name": pl.format("{}, {}", COLOUR, SIZE), "Transaction ID": pl.col("order")}
    return table(rows, columns | {"Event Type": event, "Location": "Quay", "Customer ID": pl.col("customer")})


def amazon_ledger(rows, disposition, balance):
    columns = {"Date": DATE.dt.strftime("%m/%d/%Y"), "MSKU": pl.col("sku"), "Title": named(", ", " (", ")")}
    columns |= {"Disposition": disposition, "Customer Shipments": -UNITS, "Ending Warehouse Balance": balance}
    return table(rows, columns | {"Location": "GB"})


SALES = {
    "Shopify": table(
        LINES,
        {
            "Name": pl.format("#{}", "order"),
            "Email": pl.col("customer"),
            "Created at": pl.format("{} 09:30:00 +0100", DATE),
        }
        | {"Lineitem quantity": UNITS, "Lineitem name": named(" / "), "Lineitem sku": pl.col("sku")},
    ),
    "WooCommerce": pl.concat([woocommerce_lines(LINES, "Completed"), woocommerce_lines(LINES[:30], "Failed")]),
    "WooCommerce Analytics": table(
        LINES.group_by("date", maintain_order=True).agg(pl.first("order"), lines=pl.format("1× {}", named(", "))),
        {
            "Date": DATE,
            "Order #": pl.col("order"),
            "Status": "completed",
            "Product(s)": pl.col("lines").list.join(", "),
        },
    ),
    "Amazon": table(
        LINES,
        {"order-id": pl.format("202-{}", "order"), "order-item-id": pl.col("order"), "buyer-email": pl.col("customer")}
        | {"purchase-date": pl.format("{}T09:30:00+00:00", DATE), "sku": pl.col("sku")}
        | {"product-name": named(", ", " (", ")"), "quantity-purchased": UNITS},
    ),
    "Square": pl.concat([square_details(LINES, "Payment", "1.0"), square_details(BACK, "Refund", "-1.0")]),
}
CATALOGS = {
    "Shopify's older": table(
        PRODUCTS,
        {"Handle": HANDLE, "Title": on_first(STYLE), "Type": on_first("Tees"), **shopify_options(), **METAFIELDS}
        | {"Variant SKU": pl.col("sku"), "Variant Inventory Qty": STOCK},
    ),
    "Shopify's newer": table(
        PRODUCTS,
        {"Title": on_first(STYLE), "URL handle": HANDLE, "Type": on_first("Tees"), "SKU": pl.col("sku")}
        | {**shopify_options("name", "value"), "Inventory quantity": STOCK, **METAFIELDS},
    ),
    "WooCommerce": woocommerce_products(
        "ID,Type,SKU,Name,Stock,Categories,Parent,Attribute 1 name,Attribute 1 value(s),"
        "Attribute 2 name,Attribute 2 value(s)"
    ),
    "WooCommerce in German": woocommerce_products(
        "ID,Typ,Artikelnummer,Name,Lager,Kategorien,Übergeordnetes Produkt,Attribut 1 Name,Attribut 1 Wert(e),"
        "Attribut 2 Name,Attribut 2 Wert(e)"
    ),
    "Square": table(
        PRODUCTS,
        {"Token": pl.col("sku"), "Item Name": STYLE, "Variation Name": pl.format("{}, {}", COLOUR, SIZE)}
        | {"SKU": pl.col("sku"), "Category": "Tees", "Current Quantity Quay": STOCK, "New Quantity Quay": None},
    ),
}
STATES = {"Committed (not editable)": "2", "Available (not editable)": STOCK, "On hand (current)": STOCK + 2}
COUNTS = CATALOGS | {
    "Shopify's states": pl.concat(
        table(PRODUCTS, INVENTORY | {"Location": place} | states)
        for place, states in (("Dock", STATES), ("Pop-up", dict.fromkeys(STATES, "not stocked")))
    ),
    "Shopify's locations": table(PRODUCTS, INVENTORY | {"Dock": STOCK, "Pop-up": "not stocked"}),
}
HISTORIES = {
    "Shopify's admin": table(
        DAYS, {"Day": DATE, "Product variant SKU": pl.col("sku"), "Ending inventory units": STOCK}
    ),
    "Shopify's API": table(
        DAYS,
        {"day": DATE, "inventory_location_name": "Dock", "product_variant_sku": pl.col("sku")}
        | {"ending_inventory_units_at_location": STOCK},
    ),
    "Amazon": pl.concat([amazon_ledger(DAYS, "SELLABLE", STOCK), amazon_ledger(DAYS, "CUSTOMER_DAMAGED", "1")]),
}
RETURNS = {
    "Shopify": table(
        BACK,
        {"day": DATE, "order_name": pl.format("#{}", "order"), "product_variant_sku_at_time_of_sale": pl.col("sku")}
        | {"return_line_item_reason": "Too small", "returned_quantity": UNITS},
    ),
    "Amazon": pl.concat(
        table(
            rows,
            {"Order ID": pl.format("202-{}", "order"), "Return request status": status, "ASIN": "B0"}
            | {"Merchant SKU": pl.col("sku"), "Return quantity": UNITS, "Return Reason": "CR-APPAREL_TOO_SMALL"},
        )
        for rows, status in ((BACK, "Approved"), (LINES.filter(~pl.col("back"))[:9], "Cancelled"))
    ),
}


@pytest.fixture
def saved(tmp_path):
    def saved(frame, name):
        frame.write_csv(tmp_path / name)
        return tmp_path / name

    return saved


def gross(curves):
    share = pl.col("share") / pl.col("kept")
    return curves.table.select(share / share.sum()).to_series().to_list()


def plain(*stock):
    return gross(fit_curves(LINES.select("style", "colour", "size", "date", "units"), *stock))


@pytest.mark.parametrize("maker", SALES)
def test_every_export_of_the_sales_gives_the_same_curve(maker, saved):
    curves = fit_curves(saved(SALES[maker], "sales.csv"))
    assert (curves.table["size"].to_list(), curves.table["units"].sum()) == (SIZES, LINES.height)
    assert gross(curves) == pytest.approx(plain(), abs=1e-3)


@pytest.mark.parametrize("maker", CATALOGS)
def test_every_export_of_the_products_gives_the_same_catalog(maker, saved):
    catalog = read_catalog(saved(CATALOGS[maker], "products.csv"), ReadOptions(), ["group"])
    assert_frame_equal(catalog.products.select("sku", "colour", "size"), PRODUCTS.select("sku", "colour", "size"))
    assert (catalog.products["style"].n_unique(), set(catalog.products["@group"])) == (3, {"Tees"})


@pytest.mark.parametrize("maker", COUNTS)
def test_every_export_of_todays_count_gives_the_same_curve(maker, saved):
    curves = fit_curves(SALES["Shopify"], saved(COUNTS[maker], "stock.csv"))
    assert gross(curves) == pytest.approx(plain(PRODUCTS.drop("sku")), abs=1e-3)


@pytest.mark.parametrize("maker", HISTORIES)
def test_every_export_of_the_stock_history_gives_the_same_curve(maker, saved):
    curves = fit_curves(SALES["Amazon"], saved(HISTORIES[maker], "stock.csv"))
    assert gross(curves) == pytest.approx(plain(DAYS.drop("sku", "units")), abs=1e-3)


def test_amazons_ledger_has_the_sales_too():
    assert gross(fit_curves(HISTORIES["Amazon"])) == pytest.approx(plain(DAYS.drop("sku", "units")), abs=2e-3)


@pytest.mark.parametrize("maker", ["Shopify", "WooCommerce", "Amazon", "Square"])
def test_every_export_of_the_orders_gives_the_same_lines(maker, saved):
    report = saved(RETURNS[maker], "returns.csv") if maker in RETURNS else None
    lines = read_orders(saved(SALES[maker], "orders.csv"), None, ReadOptions(), returns=report).frame
    outcome = pl.when("back").then(pl.lit("too_small" if report else "returned"))
    expected = LINES.select("customer", "style", "size", day=DATE.to_physical(), outcome=outcome)
    assert_frame_equal(lines.select(expected.columns).cast(pl.String), expected.cast(pl.String))


@pytest.mark.parametrize("maker", ["Shopify's states", "Shopify's locations", "Shopify's newer"])
def test_a_buy_counts_what_is_available(maker):
    curves, plan = pl.DataFrame({"size": SIZES, "share": 1}), pl.DataFrame({"style": "ash-tee", "units": 40})
    own = PRODUCTS.filter(style="Ash Tee").select(HANDLE, "colour", "size", stock=STOCK)
    assert buy(curves, plan, stock=COUNTS[maker]).table.equals(buy(curves, plan, stock=own).table)


def test_the_advisor_learns_nothing_from_stock():
    stocked = PRODUCTS.select(
        "style", "size", **{"On hand": STOCK, "Available": STOCK, "Committed": STOCK, "Fit": STYLE}
    )
    for catalog, attributes in ((COUNTS["Shopify's states"], []), (stocked, ["attribute:fit"])):
        products = read_catalog(catalog, ReadOptions(), facts=True).products
        assert [name for name in products.columns if name.startswith("attribute:")] == attributes


def test_a_variation_with_no_size_comes_in_all_its_parents():
    products = CATALOGS["WooCommerce"].filter(pl.col("SKU").is_null() | (pl.col("SKU") == "0100"))
    products = products.with_columns(pl.when(pl.col("SKU").is_null()).then("Attribute 2 value(s)"))
    assert read_catalog(products, ReadOptions()).products.filter(sku="0100")["size"].to_list() == SIZES


def test_an_export_of_something_else_is_no_sales():
    with pytest.raises(InputError, match="is Shopify's inventory export, which gives the stock and not the sales"):
        read_history(COUNTS["Shopify's states"])


@pytest.mark.parametrize(
    "change",
    [
        lambda frame: frame.select(reversed(frame.columns)),
        lambda frame: frame.with_columns(pl.col("ID").cast(pl.Float64)),
        lambda frame: frame.with_columns(Type=" " + pl.col("Type")),
    ],
)
def test_woocommerces_products_survive_a_spreadsheet(change, saved):
    catalog = read_catalog(saved(change(CATALOGS["WooCommerce"]), "products.csv"), ReadOptions())
    assert_frame_equal(catalog.products.select("sku", "size"), PRODUCTS.select("sku", "size"))


def test_an_empty_column_or_a_remark_is_no_location():
    plain_count, remarks = COUNTS["Shopify's locations"], {"Remark": pl.lit("recount"), "": pl.lit(None, pl.String)}
    curves = fit_curves(SALES["Shopify"], plain_count.with_columns(**remarks))
    assert gross(curves) == gross(fit_curves(SALES["Shopify"], plain_count))
