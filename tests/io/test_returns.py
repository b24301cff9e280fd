"""Shopify's orders export, and reports of returns."""

import pytest

from sizerun.errors import InputError
from sizerun.io import read_catalog, read_orders
from sizerun.settings.reading import ReadOptions

ORDERS = """\
Name,Email,Financial Status,Shipping,Total,Created at,Lineitem quantity,Lineitem name,Lineitem sku,Billing Name,\
Billing Country,Shipping Country,Cancelled at,Refunded Amount,Vendor,Id
#5,a@example.com,refunded,4,94,2026-03-09 10:00:00 -0400,1,Oxford Shirt - Blue / M,OX1,A,US,CA,,94,Acme,905
#5,a@example.com,,,,2026-03-09 10:00:00 -0400,1,Chino - 32 / Stone,00451,,,,,,Bolt,
#4,b@example.com,partially_refunded,4,84,2026-03-08 10:00:00 -0400,1,Oxford Shirt - Blue / M,OX1,B,US,,,40,Acme,904
#4,b@example.com,,,,2026-03-08 10:00:00 -0400,1,Oxford Shirt - Blue / L,,,,,,,Acme,
#3,,partially_refunded,4,74,2026-03-07 10:00:00 -0500,1,Chino - 34 / Stone,00452,C,,,,4,Bolt,903
#3,,,,,2026-03-07 10:00:00 -0500,1,Gift Card - $20.00,,,,,,,Acme,
#2,d@example.com,refunded,4,44,2026-03-02 10:00:00 -0500,1,Oxford Shirt - Blue / S,OX0,D,US,US,2026-03-02,44,Acme,902
#1,e@example.com,paid,4,804,2026-03-01 10:00:00 -0500,20,Oxford Shirt - Blue / S,OX0,E,US,US,,0,Acme,901
"""
PRODUCTS = """Handle,Title,Vendor,Type,Option1 Name,Option1 Value,Option2 Name,Option2 Value,Variant SKU
oxford,Oxford Shirt,Acme,Shirts,Color,Blue,Size,M,OX1
oxford,,,,,Blue,,L,OX2
chino,Chino,Bolt,Trousers,Waist,32,Color,Stone,'451
chino,,,,,34,,Stone,'452
"""


@pytest.fixture(params=[None, PRODUCTS], ids=["alone", "with a catalog"])
def read(write, request):
    def read(returns=None, orders=ORDERS):
        catalog = request.param and read_catalog(write(request.param, "products.csv"), ReadOptions(), facts=True)
        report = returns and write(returns, "returns.csv")
        return read_orders(write(orders, "orders.csv"), catalog, ReadOptions(), returns=report)

    return read


def test_without_a_report_only_a_full_refund_says_what_went_back(read):
    assert read().frame.select("id", "customer", "size", "brand", "market", "outcome").rows() == [
        (None, "a@example.com", "M", "Acme", "CA", "returned"),
        (None, "a@example.com", "32", "Bolt", "CA", "returned"),
        (None, "b@example.com", "M", "Acme", "US", "unknown"),
        (None, "b@example.com", "L", "Acme", "US", "unknown"),
        (None, None, "34", "Bolt", None, None),
    ]


def test_a_report_settles_the_orders_that_it_mentions(read):
    frame = read("Order,SKU,Return reason,Date\n5,451,Size was too small,2026-03-20\n").frame
    assert frame["outcome"].to_list() == [None, "too_small", "unknown", "unknown", None]
    assert (frame["outcome_day"] - frame["day"]).to_list() == [None, 11, None, None, None]


@pytest.mark.parametrize(
    "report",
    [
        "Order name,Product title,Variant title,Reason\n#4,Oxford Shirt,Blue / L,SIZE_TOO_LARGE",
        "Order name,Lineitem name,Reason\n#4,oxford shirt - blue / l,Size was too large",
        "Order ID,Product,Size,Reason,Quantity returned\n4,Oxford Shirt,Large,too big,-1\n4,Oxford Shirt,M,Other,0",
    ],
)
def test_a_line_without_a_sku_is_found_by_its_name(read, report):
    assert read(report).frame["outcome"].to_list() == ["returned", "returned", None, "too_large", None]


@pytest.mark.parametrize("reason", ["Color", "Style", "Damaged or defective", "Item not as described", "Unknown", ""])
def test_any_other_reason_is_a_plain_return(read, reason):
    assert read(f"Order,SKU,Return reason\n#3,452,{reason}\n").frame["outcome"][-1] == "returned"


def test_a_row_that_matches_nothing_is_a_warning_and_settles_nothing(read):
    orders = read("Order,SKU\n#4,ZZ9\n#77,OX1\n#2,OX0\n")
    assert orders.frame["outcome"].equals(read().frame["outcome"])
    assert "returns.csv: 2 rows left out: no such order line (orders #4, #77)." in [
        n.text for n in orders.notes if n.warning
    ]


def test_an_empty_report_or_a_declined_return_changes_nothing(read):
    for report in ("Order,SKU\n", "Order,SKU,Status\n#3,452,Declined\n"):
        assert read(report).frame["outcome"].equals(read().frame["outcome"])


def test_a_report_returns_as_many_like_lines_as_it_counts(read):
    orders = "order,customer,style,size,date\n" + "A7,a,tee,M,2026-03-01\n" * 3
    frame = read("order,style,size,quantity\na7,Tee,m,2\n", orders).frame
    assert frame["outcome"].to_list() == ["returned", "returned", None]


@pytest.mark.parametrize("number", ["1003", "#1003", "01003", "1.003", "1 003", "1003.0", "１００３"])
def test_an_order_number_survives_a_spreadsheet(read, number):
    orders = "order,customer,style,size,date\n#1003,a,tee,M,2026-03-01\n"
    assert read(f"order,style,size\n{number},tee,M\n", orders).frame["outcome"][0] == "returned"


def test_a_sku_that_covers_several_sizes_is_matched_with_the_size(read):
    orders = "order,customer,product id,size,date\n1,a,P1,M,2026-03-01\n1,a,P1,L,2026-03-01\n"
    assert read("order,product id,size\n1,P1,L\n", orders).frame["outcome"].to_list() == [None, "returned"]


def test_a_row_without_a_size_is_traced_only_where_it_is_clear(read):
    orders = "order,customer,style,size,date\n1,a,tee,M,2026-03-01\n1,a,tee,L,2026-03-01\n1,a,top,S,2026-03-01\n"
    assert read("order,style\n1,tee\n1,top\n", orders).frame["outcome"].to_list() == [None, None, "returned"]


@pytest.mark.parametrize(
    ("report", "orders", "message"),
    [
        ("Order,SKU,Date\n5,OX1,2026-03-01\n", ORDERS, 'returns.csv, row 2: Date is "2026-03-01", which is before'),
        ("Order,SKU,Date\n5,OX1,later\n", ORDERS, 'returns.csv, row 2: Date is "later", not a date'),
        ("Ticket,SKU\n5,OX1\n", ORDERS, "returns.csv: no column is the order"),
        ("Order,SKU\n5,OX1\n", "customer,style,size,date\na,tee,M,2026-03-01\n", "orders.csv: no column is the order"),
    ],
)
def test_a_report_that_cannot_be_joined_says_why(read, report, orders, message):
    with pytest.raises(InputError, match=message):
        read(report, orders)
