"""Requests for advice."""

import io

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sizerun.data.catalog import Catalog
from sizerun.errors import InputError
from sizerun.io import read_catalog, read_queries
from sizerun.settings.reading import ReadOptions

TRAITS = ["attribute:price", "body:heightcm", "body:cup"]


@pytest.fixture(scope="module")
def catalog():
    """As a model stores it."""
    table = {"style": ["tee", "tee"], "sku": ["001", "002"], "title": "Plain Tee", "brand": "Acme", "price": [20, 22]}
    read_catalog(pl.DataFrame(table), ReadOptions(), facts=True).products.write_parquet(stored := io.BytesIO())
    return Catalog(pl.read_parquet(stored.getvalue()), {}, ["stored"], [])


def read(source, catalog=None, **options):
    return read_queries(source, catalog, ReadOptions(**options), traits=TRAITS).frame


def test_each_query_has_its_row(write, catalog):
    header = "customer,style,size,outcome,date\n"
    frame = read(write(f"{header} A ,TEE,,cancelled,\n,,,,\n,Total,,lost,1971-01-02\n{header}"), catalog)
    assert frame.select("row", "customer", "style", "day", "asked_customer", "asked_style").rows() == [
        (2, "A", "tee", None, " A ", "TEE"),
        (4, None, "Total", 366, None, "Total"),
    ]


def test_a_style_is_found_by_its_sku_or_title_or_stays_as_typed(catalog):
    frame = read(pl.DataFrame({"style": ["002", "plain tee", "NEW-10"], "brand": "Bolt", "price": "9,50"}), catalog)
    assert frame.select("style", "brand", "attribute:price").rows() == [("tee", "Acme", 20)] * 2 + [
        ("NEW-10", "Bolt", 9.5)
    ]


def test_columns_of_nothing_but_nulls_are_as_good_as_none(catalog):
    blank = dict.fromkeys(["id", "customer", "date", "brand", "price", "sizes", "wears", "wears_size"])
    frame = read(pl.DataFrame([{"style": "tee", **blank}]), catalog)
    assert frame.rows() == read(pl.DataFrame({"style": ["tee"]}), catalog).rows()


def test_headers_alone_give_an_empty_frame(write, catalog):
    header = "customer,style,date,sizes,wears,usual size,cup\n"
    frame = read(write(header), catalog)
    assert frame.is_empty() and frame.columns == read(write(header + "a,tee,,,,,\n"), catalog).columns


@pytest.mark.parametrize(
    ("text", "columns", "message"),
    [
        ("customer,style\na,tee\nb, \n", {}, "row 3: style is blank"),
        ("style,date\ntee,\ntee,Tuesday\n", {}, 'row 3: date is "Tuesday", not a date'),
        ("customer,size\na,M\n", {}, "no column is the style"),
        ("who,style\na,tee\n", {"customer": "whom"}, "no column is the customer"),
    ],
)
def test_a_query_that_cannot_be_read_is_named(write, text, columns, message):
    with pytest.raises(InputError, match=message):
        read(write(text), columns=columns)


@pytest.mark.parametrize(
    ("cell", "sizes"),
    [
        ("S, M, L", ["S", "M", "L"]),
        ("38,5; 39", ["38,5", "39"]),
        ("38,38,5,39", ["38", "38,5", "39"]),
        ("8,10", ["8", "10"]),
        ("S/M | L/XL", ["S/M", "L/XL"]),
        ("S M L", ["S", "M", "L"]),
        ("['08', '10']", ["08", "10"]),
        ("One Size", ["One Size"]),
        ([38, 39], ["38", "39"]),
        ([], []),
        (" ", None),
    ],
)
def test_the_sizes_on_offer_are_read_as_typed(cell, sizes):
    assert read(pl.DataFrame({"style": ["tee"], "Available sizes": [cell]}))["sizes"].to_list() == [sizes]


@pytest.mark.parametrize(
    ("cells", "worn"),
    [
        ({"wears": "Acme: M; Borel: 10"}, [("Acme", "M"), ("Borel", "10")]),
        ({"wears": "Acme: 38,5, Borel & Co = UK 10"}, [("Acme", "38,5"), ("Borel & Co", "UK 10")]),
        ({"wears": "I wear M in Acme"}, [("Acme", "M")]),
        ({"wears": "Blue Acme XL"}, [("Blue Acme", "XL")]),
        ({"wears": "UK 10"}, [(None, "UK 10")]),
        ({"wears": [{"brand": "Acme", "size": 10}]}, [("Acme", "10")]),
        ({"wears": {"Acme": "M"}}, [("Acme", "M")]),
        ({"Usual brand": "Acme", "Usual size": 38.0}, [("Acme", "38")]),
        ({"wears": "S", "reference_brand": "Acme", "reference_size": "M"}, [(None, "S"), ("Acme", "M")]),
        ({"wears": "", "wears_brand": "Acme", "wears_size": None}, None),
    ],
)
def test_what_a_shopper_wears_is_read_as_typed(cells, worn):
    (found,) = read(pl.DataFrame([{"style": "tee", **cells}]))["wears"].to_list()
    assert found == (worn and [{"brand": brand, "size": size} for brand, size in worn])


CELLS = {
    "customer": ["Ab", "AB", "guest", None],
    "style": ["tee", "002", "top-S", "TOP-S", "top-M"],
    "brand": ["acme", "ACME", None],
    "price": ["1,200", "1,5", "1.5", "free", None],
    "Height (cm)": ["170 cm", "5'6\"", "168,5", "tall", None],
    "cup": ["b", "B", "2", None],
    "date": ["2026-03-01", "1 Feb 2026", None],
    "sizes": ["4,5,6", "38,5; 39", None],
}


@given(st.lists(st.tuples(*map(st.sampled_from, CELLS.values())), min_size=1, max_size=3))
def test_a_row_is_read_as_it_would_be_alone(catalog, rows):
    def values(rows):
        frame = read(pl.DataFrame(rows, dict.fromkeys(CELLS, pl.String), orient="row"), catalog).drop("row")
        bodies = frame.get_column("measurements", default=pl.Series([None] * frame.height)).to_list()
        given = [[one for one in body or () if one > 0] for body in bodies]
        frame = frame.drop("measurements", strict=False)
        return list(
            zip(frame.with_columns(pl.col(TRAITS).cast(pl.String).str.strip_suffix(".0")).rows(), given, strict=True)
        )

    assert values(rows * 8) == [values([row])[0] for row in rows] * 8
