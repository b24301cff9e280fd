"""Styles, sizes and levels, wherever a shop keeps them."""

import polars as pl
import pytest

from sizerun.errors import InputError
from sizerun.io import read_history
from sizerun.io.writing import write_table
from sizerun.settings.curves import HistorySettings
from sizerun.settings.reading import ReadOptions

ORDERS = """Name,Financial Status,Created at,Lineitem quantity,Lineitem name,Lineitem sku,Cancelled at,Location,Tags
#4,paid,2026-03-09 10:00:00 -0400,2,Oxford Shirt - Blue / M,OX1,,,
#4,,2026-03-09 10:00:00 -0400,1,Chino - 32 / Stone,00451,,,
#3,refunded,2026-03-08 10:00:00 -0400,1,Oxford Shirt - Blue / M,OX1,2026-03-08 11:00:00 -0400,,
#3,,2026-03-08 10:00:00 -0400,5,Oxford Shirt - Blue / L,OX2,,,
#2,paid,2026-03-02 10:00:00 -0500,1,Voucher - $20.00,,,High Street,staff
#2,,2026-03-02 10:00:00 -0500,3,Oxford Shirt - Blue / L,,,,
"""
PRODUCTS = """Handle,Title,Vendor,Type,Option1 Name,Option1 Value,Option2 Name,Option2 Value,Variant SKU
oxford,Oxford Shirt,Acme,Shirts,Color,Blue,Size,M,OX1
oxford,,,,,Blue,,L,OX2
oxford,,,,,,,,
chino,Chino,Bolt,Trousers,Waist,32,Color,Stone,'451
"""


def units(history, *keys):
    return sorted(history.sales.load().group_by(keys).agg(pl.sum("units")).cast(dict.fromkeys(keys, pl.String)).rows())


def test_shopify_orders_work_as_they_come(write, said):
    history = read_history(write(ORDERS))
    assert units(history, "store", "style", "colour", "size") == [
        ("High Street", "Oxford Shirt", "Blue", "L", 3),
        ("Online", "Chino", "Stone", "32", 1),
        ("Online", "Oxford Shirt", "Blue", "M", 2),
    ]
    assert "2 rows (6 units) left out: cancelled" in said(history)
    assert "1 row (1 unit) left out: no size (Voucher" in said(history)


def test_shopify_products_supply_levels_by_sku_or_title(write, said):
    history = read_history(
        write(ORDERS), catalog=write(PRODUCTS, "products.csv"), settings=HistorySettings(by=["group", "Vendor"])
    )
    assert units(history, *history.levels.values(), "style", "size") == [
        ("Shirts", "Acme", "oxford", "L", 3),
        ("Shirts", "Acme", "oxford", "M", 2),
        ("Trousers", "Bolt", "chino", "32", 1),
    ]
    assert "1 row (1 unit) match nothing in the catalog" in said(history)


@pytest.mark.parametrize(
    ("where", "sizes"),
    [
        ("tags!~staff", "32 M"),
        ("Location=high street", "L"),
        ("size=Medium,large", "L M"),
        ("units>=2", "L M"),
        ("date<2026-03-05", "L"),
        ("vendor!=Acme", "32"),
    ],
)
def test_where_filters_on_any_column(where, sizes, write):
    history = read_history(write(ORDERS), catalog=write(PRODUCTS, "products.csv"), options=ReadOptions(where=where))
    assert [size for size, _ in units(history, "size")] == sizes.split()


@pytest.mark.parametrize("options", [{"where": "season=AW"}, {"columns": {"group": "season"}}])
def test_a_column_that_is_not_there_is_not_passed_over(options, write):
    with pytest.raises(InputError, match="season"):
        read_history(write(ORDERS), options=ReadOptions(**options))


def test_amazons_order_report_works(write):
    report = (
        "amazon-order-id\tpurchase-date\tlast-updated-date\torder-status\tproduct-name\tsku\tasin\tquantity\n"
        '1\t2026-03-02T10:00:00+00:00\t2026-03-04T10:00:00+00:00\tShipped\tShort 7" (Navy, Large)\tk1\tB01\t2\n'
        '2\t2026-03-03T10:00:00+00:00\t2026-03-04T10:00:00+00:00\tCancelled\tShort 7" (Navy, Small)\tk2\tB02\t\n'
    )
    assert units(read_history(write(report, "orders.txt")), "style", "size") == [('Short 7"', "Large", 2)]


@pytest.mark.parametrize(
    ("columns", "pattern"),
    [
        ({"sku": ["TEE-S", "TEE-M"]}, None),
        ({"sku": ["TEE-S", "TEE-M"], "size": ["S", "M"]}, None),
        ({"Product title": "TEE", "Product variant title": ["Blue / S", "Blue / M"]}, None),
        ({"product": ["TEE - S", "TEE - M"]}, None),
        ({"sku": ["S001TEE", "M002TEE"]}, r"(?P<size>[A-Z]+)\d+(?P<style>.+)"),
        ({"sku": ["TEES", "TEEM"]}, "(.)$"),
    ],
)
def test_the_size_is_cut_out_of_a_sku_or_title(columns, pattern):
    history = read_history(pl.DataFrame(columns | {"qty": [1, 2]}), options=ReadOptions(size_pattern=pattern))
    assert units(history, "style", "size") == [("TEE", "M", 2), ("TEE", "S", 1)]


def test_stock_by_sku_alone_is_placed_by_the_sales():
    sales = pl.DataFrame({"sku": ["91", "92"], "style": "tee", "size": ["S", "M"], "week": 1, "units": 1})
    history = read_history(sales, pl.DataFrame({"sku": ["92"], "week": 1, "on hand": 4}))
    assert history.stock.load().select("style", "size", "stock").rows() == [("tee", "M", 4)]


def test_stock_without_styles_cannot_be_set_beside_sales_with_them():
    sales = pl.DataFrame({"style": "tee", "size": ["S", "M"], "week": 1, "units": 1})
    with pytest.raises(InputError, match=r'columns=\{"style"'):
        read_history(sales, sales.drop("style"))


def test_a_code_that_was_saved_as_a_decimal_still_matches():
    sales = pl.DataFrame({"style": "tee", "store": "1100", "size": ["S", "M"], "week": 1, "units": 1})
    assert read_history(sales, sales.with_columns(store=pl.lit("1100.0"))).stock.load()["store"][0] == "1100"


def test_a_product_whose_name_sounds_like_a_total_is_kept():
    styles = ["Total Look Dress", "Overall", "Tee"]
    sales = pl.DataFrame({"style": styles, "colour": [None, None, "Blue"], "season": "SUM", "size": "M", "units": 1})
    assert read_history(sales, settings=HistorySettings(by=["season"])).sales.load()["style"].to_list() == styles


def test_names_are_written_as_the_sales_most_often_spell_them():
    sales = pl.DataFrame({"style": "tee", "store": ["Online", "ONLINE", "Online "], "size": ["XXL", "2XL", "2XL"]})
    stock = pl.DataFrame({"style": "TEE", "store": "online", "size": ["XX-Large"] * 5, "week": 1, "stock": 1})
    history = read_history(sales.with_columns(week=1, units=1), stock)
    for frame in (history.sales, history.stock):
        assert frame.load().select("style", "store", "size").unique().rows() == [("tee", "Online", "2XL")]


def test_a_size_that_excel_turned_into_a_date_is_named(write, said):
    assert 'into dates: "04-Mar"' in said(read_history(write("style,size,units\ntee,04-Mar,1\ntee,5-6,1\n")))


def test_text_is_written_so_that_it_stays_text_and_reads_back(tmp_path):
    table = pl.DataFrame({"style": ["=1+1", "@a", "-2+3", "-5"], "size": "S", "units": 1})
    write_table(table, tmp_path / "out.csv")
    assert pl.read_csv(tmp_path / "out.csv")["style"].to_list() == ["'=1+1", "'@a", "'-2+3", "-5"]
    assert read_history(tmp_path / "out.csv").sales.load()["style"].to_list() == table["style"].to_list()
