"""Stock, however a shop records it."""

from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest

from sizerun import fit_curves
from sizerun.errors import AmbiguousInputError, InputError
from sizerun.sample import ChainSettings, simulate_chain

KEYS = ["style", "store", "week", "size"]
CLOSING = (pl.col("stock") - pl.col("units")).alias("closing_stock")
WEEK = pl.col("week").rank("dense")


def sold(sales):
    return sales.filter(pl.col("units") > 0).drop("stock")


def counts(sales, figure):
    return sales.select(*KEYS, figure).filter(pl.last() > 0)


def shares(curves):
    return curves.table["share"].to_numpy()


FORMS = {
    "closing in the same table": lambda sales: (sales.with_columns(CLOSING).drop("stock"), None),
    "zero rows left out": lambda sales: (sales.filter(pl.col("stock") > 0), None),
    "own table": lambda sales: (sold(sales), counts(sales, "stock")),
    "own table, closing": lambda sales: (sold(sales), counts(sales, CLOSING)),
    "closing on Sundays": lambda sales: (
        sold(sales),
        counts(sales, CLOSING).with_columns(date=pl.col("week") + timedelta(6)).drop("week"),
    ),
    "opening and receipts": lambda sales: (
        sales.with_columns(opening_stock=pl.col("stock") // 2, receipts=(pl.col("stock") + 1) // 2).drop("stock"),
        None,
    ),
    "daily sales": lambda sales: (
        sold(sales).with_columns(date=pl.col("week") + pl.duration(days=pl.int_range(pl.len()) % 7)).drop("week"),
        counts(sales, CLOSING),
    ),
    "negative for none": lambda sales: (sales.with_columns(pl.col("stock").replace(0, -2)), None),
    "a column for each size": lambda sales: (
        sold(sales),
        counts(sales, "stock").pivot("size", index=KEYS[:3], values="stock"),
    ),
    "closing every other week": lambda sales: (sold(sales), counts(sales.filter(WEEK % 2 == 0), CLOSING)),
    "opening every fourth week": lambda sales: (sold(sales), counts(sales.filter(WEEK % 4 == 1), "stock")),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_the_same_stock_gives_the_same_curves(form, sales, fitted):
    assert shares(fit_curves(*FORMS[form](sales))) == pytest.approx(shares(fitted), abs=0.002)


def test_monthly_totals_read_the_same_with_their_stock_beside_them_or_apart(sales):
    month = pl.col("week").dt.strftime("%Y-%m")
    months = sales.filter(WEEK < 14).group_by("group", "style", "store", "size", month=month)
    table = months.agg(pl.sum("units"), CLOSING.min())
    apart = fit_curves(table.drop("closing_stock"), table.drop("units"))
    assert shares(apart) == pytest.approx(shares(fit_curves(table)))


def test_month_end_counts_correct_weekly_sales(chain, sales):
    ends = {
        date(2026, 3, 23): date(2026, 3, 31),
        date(2026, 4, 27): date(2026, 4, 30),
        date(2026, 5, 25): date(2026, 5, 31),
    }
    stock = counts(sales, CLOSING).with_columns(date=pl.col("week").replace_strict(ends, default=None))
    curves = fit_curves(sold(sales), stock.drop_nulls().drop("week"), by=["group"]).table
    assert chain.misplaced(curves) < 0.33 * chain.misplaced(curves, "sales_share")


@pytest.mark.parametrize("replenish", [False, True])
def test_counts_that_come_only_with_a_sale_are_carried_between(replenish):
    chain = simulate_chain(ChainSettings(rate=3, replenish=replenish))
    curves = fit_curves(chain.sales.filter(pl.col("units") > 0), by=["group"]).table
    assert chain.misplaced(curves) < 0.33 * chain.misplaced(curves, "sales_share")


def test_deliveries_that_were_not_recorded_do_not_bias_the_curves():
    chain = simulate_chain(ChainSettings(rate=5, replenish=True))
    curves = fit_curves(sold(chain.sales), counts(chain.sales.filter(WEEK % 3 == 1), "stock"), by=["group"])
    assert chain.misplaced(curves.table) < 0.33 * chain.misplaced(curves.table, "sales_share")
    assert any("above the recorded stock" in note.text for note in curves.notes)


@pytest.mark.parametrize("ample", [False, True])
def test_stores_without_stock_figures_are_corrected_as_far_as_their_sales_bear_out(ample, chain, said):
    covered = pl.col("store").cast(pl.String) < "Store 08"
    cells = chain.cells.with_columns(units=pl.when(covered | (not ample)).then("units").otherwise("demand"))
    curves = fit_curves(sold(cells), counts(cells.filter(covered), CLOSING))
    assert chain.misplaced(curves.table) < 0.025
    assert "in 7 of 16 stores" in said(curves)


def test_availability_is_judged_by_colour(sales, fitted):
    number = pl.col("style").str.slice(-3).cast(int)
    coloured = sales.with_columns(style=pl.col("group") + (number // 3).cast(str), colour=(number % 3).cast(str))
    assert shares(fit_curves(coloured)) == pytest.approx(shares(fitted), abs=0.002)


@pytest.mark.parametrize("replenish", [False, True])
@pytest.mark.parametrize("rate", [0.5, 10])
def test_a_plain_stock_column_that_is_a_closing_figure_is_queried(replenish, rate):
    sales = simulate_chain(ChainSettings(groups=1, styles=5, stores=8, rate=rate, replenish=replenish)).sales
    closing = sales.with_columns(stock=CLOSING)
    with pytest.raises(AmbiguousInputError, match='"closing_stock": "stock"'):
        fit_curves(closing)
    settled = fit_curves(closing, columns={"closing_stock": "stock"})
    assert shares(settled) == pytest.approx(shares(fit_curves(sales)))


def test_an_undated_count_speaks_for_the_last_week_alone(sales, said):
    last = sales.filter(WEEK == 14).select(*KEYS, CLOSING)
    curves = fit_curves(sold(sales), last.drop("week"))
    assert shares(curves) == pytest.approx(shares(fit_curves(sold(sales), last)))
    assert "read as the count of 2026-06-07" in said(curves)


def test_weeks_with_no_rows_are_unobserved_and_named(sales, said):
    missing = WEEK.is_in([5, 6]) | ((WEEK == 9) & (pl.col("store") == "Store 02"))
    curves = fit_curves(sold(sales.filter(~missing)), counts(sales, CLOSING))
    expected = fit_curves(sales.filter(~missing))
    assert curves.table["lost_units"].to_numpy() == pytest.approx(
        expected.table["lost_units"].to_numpy(), rel=0.02, abs=1
    )
    assert "2026-03-30 to 2026-04-12" in said(curves)
    assert "Store 02 (2026-04-27 to 2026-05-03)" in said(curves)


def test_a_store_that_has_only_stock_gets_its_groups_curve(sales, fitted):
    stock = counts(sales, CLOSING)
    opening = stock.filter(store="Store 01").with_columns(store=pl.lit("New"))
    new = fit_curves(sold(sales), pl.concat([stock, opening])).table.filter(store="New")
    assert np.abs(new["share"] - fitted.groups["share"]).max() < 0.025


def test_stock_for_the_whole_chain_gives_curves_for_the_whole_chain(sales, said):
    stock = sales.group_by("style", "week", "size").agg(CLOSING.sum())
    curves = fit_curves(sold(sales), stock)
    assert curves.by == ["group"]
    assert "added up over stores" in said(curves)
    with pytest.raises(InputError, match="no store column"):
        fit_curves(sold(sales), stock, by=["store"])


def test_a_level_that_splits_a_shelf_cannot_share_its_stock(sales):
    split = sold(sales).with_columns(channel=pl.int_range(pl.len()) % 2)
    with pytest.raises(InputError, match="more than one channel"):
        fit_curves(split, counts(sales, CLOSING), by=["group", "channel"])
