"""Columns that are known in another language, by their cells, or as one for each store."""

from datetime import date, timedelta

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from sizerun import buy, fit_curves
from sizerun.errors import AmbiguousInputError, InputError
from sizerun.io import read_history
from sizerun.sizes import order_sizes

CELLS = [
    (date(2026, 3, 2) + timedelta(weeks=week), store, "Tops", style, size, (week + at + len(store)) % 4 + 1)
    for week in range(6)
    for store in ("Leeds", "York")
    for style in ("Tee", "Shirt")
    for at, size in enumerate("SML")
]
SALES = pl.DataFrame(CELLS, ["week", "store", "group", "style", "size", "units"], orient="row")
LEFT = (30 - pl.col("units").cum_sum().over("store", "style", "size")).alias("closing_stock")


def same(found, expected):
    assert_frame_equal(found.table, expected.table, rel_tol=1e-4)


@pytest.mark.parametrize(
    "headers",
    [
        "Woche,Filiale,Warengruppe,Artikel,Größe,Menge",
        "Semaine,Magasin,Famille,Référence,Pointure,Qté",
        "Semana,Tienda,Familia,Artículo,Talla,Unidades vendidas",
        "SETTIMANA,NEGOZIO,CATEGORIA,ARTICOLO,TAGLIA,QUANTITA",
        "Week,Winkel,Groep,Artikelcode,Maat,Aantal",
        "Semana,Loja,Grupo,Produto,Tamanho,Quantidade",
        "Tydzień,Sklep,Kategoria,Artykuł,Rozmiar,Ilość",
    ],
)
def test_headers_are_known_in_other_languages(headers):
    same(fit_curves(SALES.rename(dict(zip(SALES.columns, headers.split(","), strict=True)))), fit_curves(SALES))


@pytest.mark.parametrize(
    "run",
    [
        "PP P M G GG XG",
        "P M G GG G1 G2",
        "ECH CH M G EG",
        "TP P M G TG",
        "klein mittel groß",
        "SS S M L LL 3L",
        "T36 T38 T40",
    ],
)
def test_sizes_are_in_order_in_other_languages(run, said):
    sizes = run.split()
    assert order_sizes(sizes[::-1]) == sizes
    curves = fit_curves(pl.DataFrame({"style": "a", "size": sizes, "units": 5}))
    assert (curves.table["system"].n_unique(), "not recognised" in said(curves)) == (1, False)


@pytest.mark.parametrize("header", ["stock_end_week", "Inv. at close", "Rest"])
def test_dates_stock_and_sizes_are_known_by_their_cells(header):
    sales = SALES.with_columns(LEFT).rename({"week": "date"})
    same(fit_curves(sales.rename({"date": "order_time", "closing_stock": header, "size": "Var 2"})), fit_curves(sales))


def test_the_date_of_another_event_is_named_and_not_used(said):
    sales = SALES.rename({"week": "Launched"}).with_columns(**{"Safety stock": 2})
    curves = fit_curves(sales)
    same(curves, fit_curves(SALES.drop("week")))
    assert ("Launched may hold dates" in said(curves), "Safety stock may hold stock" in said(curves)) == (True, True)


def test_two_columns_of_dates_are_queried():
    with pytest.raises(AmbiguousInputError, match="could be the date: A, B"):
        fit_curves(SALES.with_columns(A="week", B=pl.col("week") + timedelta(3)).drop("week"))


@pytest.mark.parametrize(
    ("header", "word", "counts"),
    [
        ("Settlement", "CANCELLED", False),
        ("Etat", "Annulée", False),
        ("Return state", "Cancelled", True),
        ("Town", "Stornoway", True),
    ],
)
def test_a_status_is_known_by_its_cells(header, word, counts):
    sales = SALES.with_columns(pl.when(size="L").then(pl.lit(word)).otherwise(pl.lit("Other")).alias(header))
    expected = SALES if counts else SALES.filter(pl.col("size") != "L")
    assert read_history(sales).sales.load()["units"].sum() == expected["units"].sum()


def test_a_row_is_a_unit_unless_a_column_could_say_otherwise():
    lines = SALES.rename({"week": "date"})
    rows = lines.select(pl.exclude("units").repeat_by("units").explode()).with_row_index("Receipt")
    same(fit_curves(rows, method="sales"), fit_curves(lines, method="sales"))
    with pytest.raises(InputError, match="though Pairs out may be"):
        fit_curves(lines.rename({"units": "Pairs out"}))
    assert fit_curves(lines.rename({"units": "Till"}), columns={"units": ""}).table["units"].sum() == lines.height


WIDE = SALES.pivot("store", values="units")


@pytest.mark.parametrize(
    ("sales", "options"),
    [
        (WIDE.with_columns(Total=pl.col("Leeds") + pl.col("York"), Price=20), {}),
        (WIDE.with_columns(Qty=pl.col("Leeds") + pl.col("York")), {}),
        (WIDE.rename({"Leeds": "Sold Leeds", "York": "Sold York"}), {}),
        (WIDE, {"columns": {"store": ["Leeds", "York"]}}),
        (WIDE, {"stores": pl.DataFrame({"store": ["York", "Leeds"]})}),
    ],
)
def test_a_column_for_each_store_is_stacked(sales, options):
    columns = ["store", "size", "units", "share"]
    assert_frame_equal(fit_curves(sales, **options).table[columns], fit_curves(SALES).table[columns], rel_tol=1e-4)


def test_the_stock_and_the_plan_may_have_a_column_for_each_store():
    stock = SALES.select("week", "store", "style", "size", LEFT)
    wide = stock.pivot("store", values="closing_stock")
    same(curves := fit_curves(SALES, wide, columns={"closing_stock": "stock"}), fit_curves(SALES, stock))
    plan = pl.DataFrame({"style": "Tee", "Leeds": 30, "York": 12})
    assert buy(curves, plan).table.group_by("store").agg(pl.sum("units")).sort("store").rows() == [
        ("Leeds", 30),
        ("York", 12),
    ]


def test_other_figures_are_no_stores():
    with pytest.raises(InputError, match="no column is the units"):
        fit_curves(WIDE.rename({"Leeds": "Sprzedaż", "York": "Zwrot"}))


def test_a_store_that_lost_its_zeros_is_the_same_store():
    def coded(table, *codes):
        return table.with_columns(pl.col("store").replace(["Leeds", "York"], codes))

    stock = SALES.select("week", "store", "style", "size", LEFT)
    same(*(fit_curves(coded(SALES, "001", "002"), coded(stock, *codes)) for codes in (("1", "2"), ("001", "002"))))
    assert fit_curves(coded(SALES, "01", "1"), coded(stock, "01", "1")).table["store"].n_unique() == 2


def titled(*layouts):
    titles = [layout.format(size) for layout in layouts for size in (2, 4, 6)]
    return pl.DataFrame({"item_name": [*titles, "Charm - small"], "qty": 3})


def test_a_size_is_the_word_in_which_a_styles_titles_differ():
    sales = read_history(titled("Oak {} Plum", "Fern Midi Slate {}")).sales.load()
    assert (sales["units"].sum(), set(sales["style"])) == (21, {"Oak Plum", "Fern Midi Slate", "Charm"})


def test_losing_most_of_the_units_is_an_error_with_its_cure():
    sales = titled("Oak{}Plum", "Fern{}Slate")
    with pytest.raises(InputError, match=r"18 of 21 units have no size.*size_pattern.*size!="):
        fit_curves(sales)
    assert fit_curves(sales, size_pattern=r"(\d|small)").table["units"].sum() == 21
    assert fit_curves(sales, where="size!=").table["units"].sum() == 3


def test_no_size_pattern_can_hang():
    sales = pl.DataFrame({"sku": ["AB-CD-S", "AB-CD-M", "A" * 60 + "-X"], "units": 1})
    assert fit_curves(sales, size_pattern=r"^(?:[A-Z]+-?)+-(S|M|L)$").table["size"].to_list() == ["S", "M"]
    with pytest.raises(InputError, match="look-around"):
        fit_curves(sales, size_pattern=r"(?<=-)(S|M)$")


def sold(frame):
    return read_history(frame).sales.load()


FOUR_STORES = SALES.pivot("store", values="units").with_columns(
    Hull=pl.int_range(pl.len()) % 5, Ely=pl.int_range(pl.len()) % 3
)


@pytest.mark.parametrize(
    "extra",
    [{"North": pl.col("Leeds") + pl.col("York")}, {"Company": pl.sum_horizontal(pl.nth(4, 5, 6, 7))}, {"MOQ": 9}],
)
def test_a_region_a_total_or_a_minimum_is_no_store(extra):
    assert set(sold(FOUR_STORES.with_columns(**extra))["store"]) == {"Leeds", "York", "Hull", "Ely"}


def test_counts_that_are_no_stores_are_not_added_up():
    funnel = SALES.select("style", "size", Bought="units", Tried=pl.col("units") * 3, Seen=pl.col("units") * 9)
    with pytest.raises(InputError, match="no column is the units"):
        sold(funnel)
    curves, plan = fit_curves(SALES), pl.DataFrame({"style": "Tee", "Leeds": 30, "York": 20, "Bath": 10})
    with pytest.raises(AmbiguousInputError, match='"Bath" is no store'):
        buy(curves, plan)
    assert buy(curves, plan, columns={"store": "Bath"}).table["units"].sum() == 60


@pytest.mark.parametrize("header", ["Invoice Qty", "Line Qty", "Number sold", "No. of Items"])
def test_a_count_under_a_word_for_quantity_is_the_units(header):
    assert sold(SALES.rename({"units": header, "week": "date"}))["units"].sum() == SALES["units"].sum()


THIRD = pl.int_range(pl.len()) % 3 == 0
REST, THAT_THIRD = (SALES.filter(rows)["units"].sum() for rows in (~THIRD, THIRD))


@pytest.mark.parametrize(
    ("header", "usual", "third", "net"),
    [
        ("Belegart", "Rechnung", "Gutschrift", REST - THAT_THIRD),
        ("Tipo", "Venta", "Devolución", REST - THAT_THIRD),
        ("Entry Type", "Sale", "Transfer", REST),
        ("Storniert", "Nein", "Ja", REST),
        ("qty_canceled", "0.0000", "1.0000", REST + THAT_THIRD - SALES.height / 3),
        ("Product Status", "Active", "Cancelled", REST + THAT_THIRD),
    ],
)
def test_returns_cancellations_and_other_movements_are_known_by_their_words(header, usual, third, net):
    cells = pl.when(THIRD).then(pl.lit(third)).otherwise(pl.lit(usual))
    assert sold(SALES.with_columns(cells.alias(header)))["units"].sum() == net


def test_an_item_ledger_a_pivot_table_and_rows_for_all_stores_give_the_plain_sales():
    plain = fit_curves(SALES)
    receipts = SALES.head(6).with_columns(units=50, type=pl.lit("Purchase"))
    same(
        fit_curves(
            pl.concat([receipts, SALES.with_columns(-pl.col("units"), type=pl.lit("Sale"))], how="vertical_relaxed")
        ),
        plain,
    )
    first = (pl.when(pl.struct(SALES.columns[: at + 1]).is_first_distinct()).then(SALES.columns[at]) for at in range(4))
    same(fit_curves(SALES.with_columns(first)), plain)
    chain = SALES.group_by(pl.exclude("store", "units")).agg(pl.sum("units"), store=pl.lit("All Stores"))
    same(fit_curves(pl.concat([SALES, chain], how="diagonal")), plain)


def test_a_blank_store_is_not_that_of_the_row_above():
    rows = SALES.select(pl.when(THIRD).then("store"), pl.exclude("store"))
    assert sold(rows).filter(pl.col("store").is_in(["Leeds", "York"]))["units"].sum() == THAT_THIRD


def test_a_date_that_each_style_has_one_of_is_not_the_sales():
    totals = SALES.drop("week").with_columns(
        Seit=pl.when(style="Tee").then(date(2025, 9, 1)).otherwise(date(2026, 2, 2))
    )
    assert read_history(totals).calendar is None


@pytest.mark.parametrize("layout", ["Pegasus {} EU {} Black", "Air Max {} {} Black", "Ghost {} - {} - Black"])
def test_a_models_number_is_not_its_size(layout):
    titles = [layout.format(model, size) for model in (39, 40, 41) for size in (42, 43, 44, 45)]
    assert set(sold(pl.DataFrame({"title": titles, "units": 5}))["size"]) == {"42", "43", "44", "45"}
