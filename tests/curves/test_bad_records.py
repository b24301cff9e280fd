"""Stock records that are wrong in the usual ways."""

import numpy as np
import polars as pl
import pytest

from sizerun import fit_curves, stockouts

CLOSING, UNITS, SIZE, STORE = map(pl.col, ("closing", "units", "size", "store"))
SKU = ["store", "style", "size"]
UNMET = pl.col("wanted") - UNITS


def holds_up(shop, stock, most=0.45):
    curves = fit_curves(shop.sales, stock)
    assert shop.ratio(curves) < most
    assert curves.table["lost_units"].sum() == pytest.approx(shop.lost, rel=0.25)
    return curves


def with_orders(shop, where, part):
    """Some `part` of the shoppers who find their size out order it."""
    orders = np.random.default_rng(1).binomial(shop.weeks.select(UNMET).to_series(), part)
    shop.weeks = shop.weeks.with_columns(ordered=where * pl.Series(orders)).with_columns(UNITS + pl.col("ordered"))
    return shop


@pytest.mark.parametrize("how", [{}, {"depth": 2, "topped_up_on": 0, "rate": 5}], ids=["bought once", "replenished"])
def test_sound_records_are_not_accused(Shop, said, how):
    shop = Shop(**how)
    assert "bear the stock records out" in said(holds_up(shop, shop.stock()))


def test_phantom_units_are_allowed_for_and_listed(Shop, said):
    shop = Shop()
    phantom = (pl.struct(SKU).rank("dense") % 7 < 2).cast(int)
    assert "recorded units never sell" in said(holds_up(shop, shop.stock(CLOSING + phantom)))
    listed = stockouts(shop.sales, shop.stock(CLOSING + phantom)).phantoms.filter(pl.col("probability") > 0.8)
    last = shop.weeks.with_columns(phantom=phantom).filter(week=16, closing=0, phantom=1)
    found = listed.join(last, SKU, "semi").height
    assert (found > 0.9 * listed.height, found > 0.5 * last.height) == (True, True)


def test_stock_in_transit_is_not_on_sale(Shop, said):
    shop = Shop(depth=3, rate=5, topped_up_on=3, in_transit=7)
    assert "as if in transit" in said(holds_up(shop, shop.stock(CLOSING + pl.col("on_its_way"))))


def test_a_delivery_in_mid_week_did_not_last_the_week(Shop, said):
    shop = Shop(depth=2, rate=6, topped_up_on=4)
    assert "as if it came midway" in said(holds_up(shop, shop.stock()))


@pytest.mark.parametrize("balance", [CLOSING, CLOSING - pl.col("ordered").cum_sum().over(SKU)], ids=["till", "back"])
def test_orders_for_a_size_that_is_out_are_not_lost(Shop, balance):
    shop = with_orders(Shop(depth=7), True, 0.4)
    holds_up(shop, shop.stock(balance))


def test_records_that_show_nothing_are_set_aside(Shop, said):
    shop = with_orders(Shop(), True, 1)
    curves = fit_curves(shop.sales, shop.stock())
    assert (shop.misplaced(curves) < 0.005, curves.lost_interval[0], "set aside" in said(curves)) == (True, 0, True)


@pytest.mark.parametrize("stores", [STORE < "Store 3", pl.lit(True)], ids=["some stores", "all stores"])
@pytest.mark.parametrize("part", [0.25, 1])
def test_a_size_that_is_only_ordered_does_not_take_the_curve(Shop, stores, part):
    shop, unheld = Shop(), stores & (SIZE == "XL")
    shop.weeks = shop.weeks.with_columns(UNITS * ~unheld, CLOSING * ~unheld)
    shop = with_orders(shop, unheld, part)
    share, low, high = fit_curves(shop.sales, shop.stock()).groups.select("share", "low", "high").row(-1)
    only_a_guess = part < 1 and shop.weeks.filter(SIZE == "XL")["closing"].sum() == 0
    assert share == pytest.approx(shop.demand["XL"], abs=0.05 if only_a_guess else 0.01)
    assert low < shop.demand["XL"] < high


@pytest.mark.parametrize("lacking", [SIZE == "XS", SIZE == "M", STORE < "Store 3"], ids=["XS", "M", "stores"])
def test_what_the_stock_lacks_is_judged_by_its_sales(Shop, lacking):
    shop = Shop()
    holds_up(shop, shop.stock().filter(~lacking))


def test_a_feed_that_breaks_is_no_stock_out(Shop, said):
    shop = Shop(depth=999)
    curves = fit_curves(shop.sales, shop.stock(CLOSING * (pl.col("week") < 10)))
    assert (curves.table["lost_units"].sum() < 0.02 * shop.sales["units"].sum(), "made no sense" in said(curves)) == (
        True,
        True,
    )


def test_a_style_that_was_pulled_from_a_store_loses_nothing_there(Shop):
    shop, on_sale = Shop(depth=999), (STORE > "Store 3") | (pl.col("week") < 9)
    shop.weeks = shop.weeks.with_columns(UNITS * on_sale, CLOSING * on_sale)
    assert fit_curves(shop.sales, shop.stock()).table["lost_units"].sum() < 0.002 * shop.sales["units"].sum()
