"""Order lines, and what became of them."""

from datetime import date

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sizerun.errors import InputError
from sizerun.io import OUTCOMES, read_catalog, read_history, read_orders
from sizerun.io.writing import write_table
from sizerun.settings.reading import ReadOptions

HEADER = "customer,style,size,date"


@pytest.fixture
def read(write):
    def read(text, catalog=None, **options):
        options = ReadOptions(**options)
        styles = catalog and read_catalog(write(catalog, "catalog.csv"), options, facts=True)
        return read_orders(write(text, "orders.csv"), styles, options)

    return read


def day(month, number):
    return (date(2026, month, number) - date(1970, 1, 1)).days


def test_every_column_is_there_whatever_the_table_has():
    table = pl.DataFrame(
        {"Customer ID": [7, None], "Article": [12.0, 13.0], "Size": [38, 40], "Date": date(2026, 3, 1)}
    )
    frame = read_orders(table, None, ReadOptions()).frame
    assert frame.rows() == [
        (1, None, "7", "12", "38", None, None, None, day(3, 1), None, None),
        (2, None, None, "13", "40", None, None, None, day(3, 1), None, None),
    ]
    assert (frame["row"].dtype, frame["outcome"].dtype, frame["outcome_day"].dtype) == (
        pl.UInt32,
        pl.Enum(OUTCOMES),
        pl.Int32,
    )


def test_a_customers_number_is_preferred_to_their_name(read):
    assert read(f"{HEADER},Customer ID\nAb,tee,M,2026-03-01,7\n").frame["customer"][0] == "7"


@pytest.mark.parametrize("ending", ["xlsx", "parquet", "tsv"])
def test_every_format_gives_the_same_lines(read, tmp_path, ending):
    text = f"{HEADER},outcome,outcome_date,height\n7,tee,38,2026-03-01,kept,2026-03-04,170.5\n,top,40,2026-03-02,,,\n"
    write_table(pl.read_csv(text.encode(), try_parse_dates=True), path := tmp_path / f"typed.{ending}")
    assert read_orders(path, None, ReadOptions()).frame.drop("row").rows() == read(text).frame.drop("row").rows()


def test_spellings_of_a_customer_are_one_and_guests_are_nobody(read):
    orders = read(f"{HEADER}\n" + "".join(f"{who},tee,M,2026-03-01\n" for who in ["Ab", "AB ", "Ab", "", "Guest", "0"]))
    assert orders.frame["customer"].to_list() == ["Ab", "Ab", "Ab", None, None, "0"]


def test_rows_that_are_no_purchase_are_counted_and_the_rest_keep_their_numbers(read, said):
    orders = read(
        f"Orders in March\n{HEADER},qty,status\na,tee,M,2026-03-01,2,\n,,,,,\na,card,,2026-03-01,1,\n"
        f"{HEADER},qty,status\n"
        "b,tee,S,2026-03-02,1,Canceled\nc,tee,S,2026-03-02,0,\nd,tee,S,2026-03-02,24,\ne,tee,L,2026-03-03,,\nTotal,,,,28,\n"
    )
    assert orders.frame["row"].to_list() == [3, 10]
    for why in ("empty", "no size", "cancelled", "a quantity of 0", "10 or more units", "totals"):
        assert f"1 row left out: {why}" in said(orders)


@pytest.mark.parametrize(
    ("outcome", "words"),
    [
        ("kept", "kept|Keep|FIT|Not returned"),
        ("returned", "returned|Refunded|EXCHANGED"),
        (
            "too_small",
            "too small|Too-Small|small|SIZE_TOO_SMALL|Size was too small|too tight",
        ),
        ("too_large", "too big|too_large|Too loose|large|Size was too large"),
        ("unknown", "unknown|partially_refunded"),
        (None, "pending|Open|shipped|delivered| |n/a"),
    ],
)
def test_outcomes_are_read_as_people_write_them(read, outcome, words):
    orders = read(f"{HEADER},Outcome\n" + "".join(f"a,tee,M,2026-03-01,{word}\n" for word in words.split("|")))
    assert orders.frame["outcome"].to_list() == [outcome] * len(words.split("|"))


def test_a_flag_a_reason_and_a_return_date_make_an_outcome(read):
    cells = ["no,,", "yes,,", "Y,Too small,2026-03-09", ",Damaged,", ",,2026-03-09", "0,None,-", ",,"]
    orders = read(
        f"{HEADER},Returned,Return reason,Return date\n" + "".join(f"a,tee,M,2026-03-01,{c}\n" for c in cells)
    )
    assert orders.frame["outcome"].to_list() == ["kept", "returned", "too_small", "returned", "returned", "kept", None]
    assert orders.frame["outcome_day"].to_list() == [None, None, day(3, 9), None, day(3, 9), None, None]


def test_one_date_column_settles_the_order_of_day_and_month_in_the_other(read):
    orders = read(f"{HEADER},outcome,outcome date\na,tee,M,03/04/2026,returned,15/04/2026\n")
    assert orders.frame.select("day", "outcome_day").row(0) == (day(4, 3), day(4, 15))


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ("2026-03-01,lost,", 'orders.csv, row 3: outcome is "lost", not one of kept'),
        ("soon,kept,", 'row 3: date is "soon", not a date'),
        (",kept,", "row 3: date is blank, not a date"),
        ("12,kept,", 'row 3: date is "12", not a date'),
        ("2026-W10,kept,", 'row 3: date is "2026-W10", not a date'),
        ("2026-03-01,kept,2026-02-30", 'row 3: outcome_date is "2026-02-30", not a date'),
        ("2026-03-01,kept,2026-02-27", 'row 3: outcome_date is "2026-02-27", which is before'),
    ],
)
def test_a_bad_cell_is_named(read, cells, message):
    with pytest.raises(InputError, match=message):
        read(f"{HEADER},outcome,outcome_date\na,tee,M,2026-03-01,kept,\na,tee,M,{cells}\n")


@pytest.mark.parametrize("role", ["customer", "style", "size"])
def test_a_missing_column_is_named_with_its_cure(read, role):
    text = HEADER.replace(role, "Feld") + "\na,tee,M,2026-03-01\n"
    with pytest.raises(InputError, match=f'columns={{"{role}": "HEADER"}}.*Feld'):
        read(text)
    assert read(text, columns={role: "feld"}).frame.height == 1


def test_a_slip_in_an_option_is_refused(read, write):
    text = f"{HEADER},units\na,tee,M,2026-03-01,1\n"
    for options in ({"columns": {"brand": "Maker"}}, {"columns": {"stock": "units"}}, {"where": "channel=web"}):
        with pytest.raises(InputError, match=r"no such|not a role"):
            read(text, **options)
    with pytest.raises(InputError, match="not a role"):
        read_history(write(text), options=ReadOptions(columns={"customer": "customer"}))


def test_no_address_is_quoted_in_an_error_or_a_note(read, said):
    for text in ("a@example.com,tee,M,2026-03-01\nb,tee,M,2026-03-01\n", f"{HEADER}\nb,tee,M,a@example.com\n"):
        with pytest.raises(InputError) as error:
            read(text)
        assert "example.com" not in str(error.value)
    assert "example.com" not in said(read(f"{HEADER}\nb,tee,M,2026-03-01\nb,a@example.com,,2026-03-01\n"))


def test_a_repeated_line_is_an_update(read):
    lines = [
        "1,a,tee,M,2026-03-01,",
        "2,a,top,S,2026-03-01,",
        "1,a,tee,M,2026-03-01,returned",
        "2,a,top,S,2026-03-01,cancelled",
    ]
    orders = read(f"id,{HEADER},outcome\n" + "\n".join(lines))
    assert orders.frame.select("row", "id", "outcome").rows() == [(4, "1", "returned")]


def test_an_id_that_is_an_order_number_loses_no_line(read):
    lines = ["1,a,tee,M", "1,a,top,S", "2,b,tee,M", "2,b,tee,L", "3,c,tee,M", "3,c,tee,M"]
    orders = read(f"id,{HEADER}\n" + "".join(f"{line},2026-03-01\n" for line in lines))
    assert orders.frame["id"].to_list() == [None] * 6


def test_the_catalog_names_the_product_and_its_facts_win(read, said):
    orders = read(
        "customer,sku,date,brand,fabric\na,451,2026-03-01,Other,Silk\na,NEW-XL,2026-03-01,Bolt,Wool\n",
        "style,sku,size,brand,group,fabric\nchino,00451,32,Acme,Trousers,Twill\n",
    )
    assert orders.frame.select("style", "size", "brand", "category", "attribute:fabric").rows() == [
        ("chino", "32", "Acme", "Trousers", "Twill"),
        ("NEW", "XL", "Bolt", None, "Wool"),
    ]
    assert "match nothing in the catalog" in said(orders)


def test_conditions_see_the_table_and_the_catalog(read):
    text = f"{HEADER},Channel\na,tee,M,2026-03-01,web\nb,tee,M,2026-03-05,staff\nc,top,M,2026-03-09,web\n"
    catalog = "style,brand,fabric\ntee,Acme,Silk\ntop,Bolt,Wool\n"
    for where, customers in {
        "channel!=staff": "ac",
        "brand=acme": "ab",
        "Fabric=wool": "c",
        "date>2026-03-04": "bc",
    }.items():
        assert "".join(read(text, catalog, where=where).frame["customer"]) == customers
    with pytest.raises(InputError, match="no rows are left"):
        read(text, where="channel=shop")


def test_a_refund_line_returns_the_purchase_before_it(read, said):
    lines = [
        "a,tee,M,2026-03-01,1,Sale,",
        "a,tee,M,2026-03-05,1,Refund,too big",
        "a,tee,M,2026-03-09,1,Sale,",
        ",tee,M,2026-03-01,1,Sale,",
        ",tee,M,2026-03-05,-1,,",
    ]
    orders = read(f"{HEADER},qty,type,reason\n" + "\n".join(lines))
    assert orders.frame.select("outcome", "outcome_day").rows() == [
        ("too_large", day(3, 5)),
        (None, None),
        (None, None),
    ]
    assert "1 row left out: returns that match no earlier purchase" in said(orders)


@given(
    st.lists(st.tuples(st.sampled_from("ab"), st.sampled_from("SM"), st.sampled_from([1, 1, 2, -1, -2])), max_size=14),
    st.randoms(),
)
def test_negative_lines_take_back_the_latest_open_purchases(events, random):
    lines = [(*event, date(2026, 3, at)) for at, event in enumerate([("a", "S", 1), *events], 1)]
    open_units, expected = {}, {}
    for customer, size, units, when in lines:
        stack = open_units.setdefault((customer, size), [])
        if units > 0:
            stack += [when.day] * units
            expected[when.day] = None
        for _ in range(min(-units, len(stack))):
            bought = stack.pop()
            expected[bought] = expected[bought] or day(3, when.day)
    random.shuffle(lines)
    table = pl.DataFrame(lines, ["customer", "size", "quantity", "date"], orient="row").with_columns(
        style=pl.lit("tee")
    )
    frame = read_orders(table, None, ReadOptions()).frame
    assert dict(frame.select(pl.col("day") - day(3, 1) + 1, "outcome_day").rows()) == expected
    assert frame["outcome"].is_null().equals(frame["outcome_day"].is_null())
