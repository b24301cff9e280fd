"""Attributes and body data: what is learnt from, and what never is."""

from datetime import date

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sizerun.errors import InputError
from sizerun.io import read_catalog, read_orders
from sizerun.io.cells.measures import parse_measure
from sizerun.settings.reading import ReadOptions

LINES = pl.DataFrame({"customer": [f"c{at % 15}" for at in range(60)], "style": [f"s{at % 4}" for at in range(60)]})
LINES = LINES.with_columns(size=pl.lit("M"), date=date(2026, 3, 1))
BY_STYLE, BY_CUSTOMER = ["a", "b", "c", "a"] * 15, list(range(150, 165)) * 4


def traits_of(cells, traits=None, **options):
    orders = read_orders(LINES.hstack(pl.DataFrame(cells)), None, ReadOptions(**options), traits=traits)
    return orders.frame.select(pl.col("^.*:.*$"))


@pytest.mark.parametrize("header", ["height_in", "Height (cm)", "customer_height", "weight_lbs", "Foot length", "Age"])
def test_body_columns_are_known_by_name(header):
    ((name, dtype),) = traits_of({header: BY_CUSTOMER}).schema.items()
    assert name.startswith("body:") and dtype == pl.Float32


def test_a_parcels_weight_is_no_body_data():
    assert not traits_of(
        {"Shipping weight": BY_CUSTOMER, "product_weight": BY_CUSTOMER, "Weight": [1, 2, 3, 4] * 15}
    ).width


def test_another_column_is_an_attribute_only_if_it_follows_the_style():
    columns = {
        "Wash": BY_STYLE,
        "Channel": ["web", "app", "shop"] * 20,
        "Site": ["x"] * 60,
        "Gift": ["no"] * 59 + ["yes"],
    }
    assert traits_of(columns | {"Price": BY_CUSTOMER}).columns == ["attribute:wash", "attribute:price"]
    assert "attribute:channel" in traits_of(columns, columns={"attribute": ["channel"]}).columns
    assert not traits_of(columns, columns={"attribute": ""}).width


@pytest.mark.parametrize(
    "header", ["First Name", "phone", "Shipping Zip", "IP", "Notes", "returnRate", "Rating", "Review", "delivery_days"]
)
def test_contact_and_after_purchase_columns_are_never_used(header):
    assert not traits_of({header: BY_STYLE}).width
    with pytest.raises(InputError, match="must not learn from"):
        traits_of({header: BY_STYLE}, columns={"attribute": header})


@pytest.mark.parametrize("cell", ["{}@example.com", "https://example.com/{}", "{} " + "and so on " * 10])
def test_content_gives_a_column_away(cell):
    assert not traits_of({"Extra": [cell.format(value) for value in BY_STYLE]}).width


def test_a_fit_column_is_a_cut_or_feedback():
    assert traits_of({"fit": ["slim", "loose"] * 30}).columns == ["attribute:fit"]
    frame = read_orders(LINES.with_columns(fit=pl.Series(["small", "fit", "large"] * 20)), None, ReadOptions()).frame
    assert frame["outcome"][:3].to_list() == ["too_small", "kept", "too_large"] and "attribute:fit" not in frame


def test_a_models_traits_are_taken_without_tests():
    traits = traits_of({"Site": ["x"] * 60, "Age": BY_CUSTOMER}, ["attribute:site", "body:waist"])
    assert traits.columns == ["attribute:site"]


def test_one_note_says_what_is_used_and_another_that_units_are_mixed(said):
    table = LINES.with_columns(
        Wash=pl.Series(BY_STYLE), Height=pl.Series(["170 cm", "5'6\"", ""] * 20), Phone=pl.lit("1")
    )
    notes = said(read_orders(table, None, ReadOptions()))
    assert "attributes: Wash; body data: Height; ignored: Phone." in notes and "mixes units (cm, in)" in notes


def test_a_cell_that_is_no_number_is_named(said):
    table = LINES.with_columns(waist=pl.Series(["70", "71", "about 70", "n/a"] * 15))
    assert "read as unknown: about 70." in said(read_orders(table, None, ReadOptions()))


def test_a_catalog_without_products_is_refused(write):
    with pytest.raises(InputError, match="no row names a product"):
        read_catalog(write("style,brand\n,Acme\n"), ReadOptions(), facts=True)


def test_a_column_is_what_most_of_its_cells_are():
    traits = traits_of({"waist": ["70,5", "71 cm", "ask"] * 20, "cup": ["B", "b", "3"] * 20})
    assert traits[:3].rows() == [(70.5, "B"), (71, "B"), (None, "3")]


@pytest.mark.parametrize(
    ("text", "unit", "value"),
    [
        ("137lbs", None, 137),
        ("5' 6”", "in", 66),
        ("5 ft 6 in", "cm", 167.64),
        ("6'", None, 72),
        ("1m70", "cm", 170),
        ("10 st 2", "lb", 142),
        ("$1,299.50", None, 1299.5),
        ("1.299,50 €", None, 1299.5),
        ("1.81E+02", None, 181),
        ("25-34", None, None),
        ("100% cotton", None, None),
    ],
)
def test_measures_are_read_as_typed(text, unit, value):
    assert parse_measure(text, unit, None) == value


@given(st.integers(0, 99_999), st.sampled_from(".,"), st.sampled_from(["", "cm", " CM"]))
def test_either_decimal_mark_gives_the_same_measure(hundredths, mark, unit):
    assert parse_measure(f"{hundredths / 100:.2f}".replace(".", mark) + unit, "cm", None) == hundredths / 100


@pytest.mark.parametrize(
    "text",
    [
        "style,size\nAB-10,S\nAB-10,M\nAB-12,UNSIZED\n",
        'style,sizes\nAB-10,"S, M"\nAB-12,\n',
        "style,size\nAB-10,S|M\n,\nAB-12,\n",
        "style,sku\nAB-10,A-S\nAB-10,A-M\nAB-12,\n",
    ],
)
def test_a_catalog_may_give_its_sizes_in_any_way(write, text):
    products = read_catalog(write(text), ReadOptions(), facts=True).products
    assert products.select("style", "size").rows() == [("AB-10", "S"), ("AB-10", "M"), ("AB-12", None)]


def test_a_styles_number_is_not_its_size(write):
    for text in ("style,brand\nAB-10,x\nAB-12,x\n", "style,colour\nAB-10,red\nAB-10,blue\nAB-12,red\n"):
        products = read_catalog(write(text), ReadOptions(), facts=True).products
        assert set(products["style"]) == {"AB-10", "AB-12"} and not products["size"].count()


def test_a_catalogs_identifiers_and_prose_are_no_attributes():
    each = [f"text {at}" for at in range(60)]
    table = pl.DataFrame(
        {"style": each, "Slug": each, "Ref": range(9_000, 9_060), "Wash": BY_STYLE, "Heel": BY_CUSTOMER}
    )
    products = read_catalog(
        table.with_columns(image=pl.lit(b"\xff"), return_rate=0.3), ReadOptions(), facts=True
    ).products
    assert dict(products[:, 6:].schema) == {
        "brand": pl.String,
        "category": pl.String,
        "attribute:wash": pl.String,
        "attribute:heel": pl.Float32,
    }


def test_shopifys_bookkeeping_is_no_attribute(write):
    text = (
        "Handle,Title,Body (HTML),Vendor,Product Category,Type,Published,Option1 Name,Option1 Value,Variant Grams,"
        "Variant Inventory Qty,Variant Price,Image Src,SEO Title,Cost per item,"
        "Fabric (product.metafields.shopify.fabric),Status\n"
        "tee,Tee,Soft,Acme,Apparel,Tops,TRUE,Size,S,200,3,25.00,a.jpg,Buy,9,Jersey,active\ntee,,,,,,,,M,210,4,25.00,,,9,,\n"
    )
    products = read_catalog(write(text), ReadOptions(), facts=True).products
    assert products[1, 6:].row(0) == ("Acme", "Tops", "Apparel", 25, "Jersey")
