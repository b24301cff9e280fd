from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from sizerun.sample import LARGE_WEBSHOP, REAL_CHAIN, WebshopSettings, simulate_chain, simulate_webshop
from sizerun.sample.shop import write_shop
from sizerun.sizes import parse_size


@pytest.fixture(scope="module")
def shop():
    return simulate_webshop()


@pytest.fixture(scope="module")
def lines(shop):
    """The orders beside their truth, with `error` above zero where the size is too large."""
    both = shop.orders.hstack(shop.truth.drop("id"))
    position = {label: float(parse_size(label).position) for label in shop.catalog["size"].unique()}
    ordered, true = (pl.col(name).cast(pl.String).replace_strict(position) for name in ("size", "true_size"))
    return both.with_columns(error=ordered - true)


def test_the_seed_decides_the_shop(shop):
    again = simulate_webshop()
    assert all(table.equals(vars(again)[name]) for name, table in vars(shop).items())
    assert not shop.orders.equals(simulate_webshop(WebshopSettings(seed=1)).orders)


def test_ordered_and_true_sizes_are_on_offer(shop, lines):
    for size in ("size", "true_size"):
        assert lines.select("style", size=size).join(shop.catalog, ["style", "size"], "anti").is_empty()


def test_a_reason_for_a_return_points_towards_the_true_size(lines):
    assert lines.filter(outcome="too_small")["error"].max() < 0 < lines.filter(outcome="too_large")["error"].min()
    assert 0.8 < (lines.filter(outcome="kept")["error"] == 0).mean() < 0.95


def test_styles_that_run_small_come_back_too_small(shop):
    lean = (pl.col("outcome") == "too_small").mean() - (pl.col("outcome") == "too_large").mean()
    styles = shop.orders.group_by("style").agg(pl.len(), lean=lean).filter(pl.col("len") > 50)
    assert styles.join(shop.offsets, "style").select(pl.corr("lean", "shift")).item() > 0.8


def test_one_person_has_one_true_size_in_a_style(lines):
    own = lines.filter(~pl.col("gift")).drop_nulls("customer")
    sizes = pl.col("true_size").n_unique()
    assert own.select(sizes.over("customer", "person", "style").max()).item() == 1
    assert own.filter("shared").select(sizes.over("customer", "style").max()).item() == 2


def test_nothing_is_known_after_the_last_day(shop):
    orders = shop.orders
    assert orders.height == pytest.approx(30_000, rel=0.05)
    assert orders["date"].is_sorted()
    assert orders["outcome_date"].max() == orders["date"].max()
    assert orders["outcome"].has_nulls()
    assert orders["outcome"].is_null().equals(orders["outcome_date"].is_null())


def test_the_order_of_two_sizes_does_not_tell_which_was_kept(lines):
    pairs = lines.drop_nulls("customer").group_by("customer", "style", "date").agg(pl.col("outcome") == "kept")
    kept = pairs.filter(pl.col("outcome").list.len() == 2, pl.col("outcome").list.sum() == 1)["outcome"]
    assert kept.len() > 500
    assert 0.35 < kept.list.first().mean() < 0.65


def test_heavier_customers_need_larger_sizes(lines):
    tops = lines.filter(pl.col("true_size").is_in(["S", "M", "L"])).drop_nulls("weight_kg")
    weights = [tops.filter(true_size=size)["weight_kg"].mean() for size in ("S", "M", "L")]
    assert (np.diff(weights) > 3).all()


def test_the_large_shop_has_a_thousand_sizes_that_are_understood():
    catalog = simulate_webshop(replace(LARGE_WEBSHOP, customers=50, orders=200, styles=30_000)).catalog
    sizes = {parse_size(label) for label in catalog["size"].unique()}
    assert len(sizes) >= 1_000
    assert all(size.known for size in sizes)


def test_the_demo_sells_the_chains_styles_and_answers_its_own_queries(tmp_path):
    chain = write_shop(tmp_path)
    catalog, orders, queries, truth = (
        pl.read_csv(tmp_path / f"{name}.csv", infer_schema=False)
        for name in ("catalog", "orders", "queries", "true_sizes")
    )
    styles = chain.cells.select("style", "group", "size").unique(maintain_order=True).cast(pl.String)
    assert set(orders["style"].str.replace(r" \d+$", "")) == set(styles["group"])
    assert catalog.select(styles.columns).equals(styles)
    assert orders.join(catalog, ["style", "size"], "anti").is_empty()
    assert truth.drop("true_size").equals(queries)
    assert 5 < queries.join(orders, "customer", "anti").height < 20


@pytest.fixture(scope="module")
def two_axis_lines():
    """Orders for jeans and bras. One style of jeans lacks its commonest size."""
    styles = simulate_chain(replace(REAL_CHAIN, styles=3, stores=3, weeks=2)).catalog
    lacking = (pl.col("style") == "Jeans 101") & (pl.col("size") == "W32 L32")
    styles = styles.filter(pl.col("group").is_in(["Jeans", "Bras"]), ~lacking)
    shop = simulate_webshop(WebshopSettings(orders=10_000), styles)
    lines = shop.orders.hstack(shop.truth.drop("id")).cast({pl.Categorical: pl.String})
    assert lines.join(styles, ["style", "size"], "anti").is_empty()
    return lines.filter(pl.col("style") != "Jeans 101")


def test_a_two_axis_size_is_wrong_in_the_waist_or_band_and_not_in_the_cut(two_axis_lines):
    ordered, true = (pl.col(name).str.extract(r"(\d+)").cast(int) for name in ("size", "true_size"))
    cuts = (pl.col(name).str.extract(r"(L\d+|[A-D])$") for name in ("size", "true_size"))
    lines = two_axis_lines.with_columns(error=ordered - true, same_cut=next(cuts) == next(cuts))
    assert lines["same_cut"].all()
    assert lines.filter(outcome="too_small")["error"].max() < 0 < lines.filter(outcome="too_large")["error"].min()


def test_taller_customers_need_longer_jeans(two_axis_lines):
    lengths = [two_axis_lines.filter(pl.col("true_size").str.ends_with(one)) for one in ("L30", "L32", "L34")]
    assert (np.diff([one["height_cm"].mean() for one in lengths]) > 4).all()


def test_kids_styles_are_bought_for_another_foot_than_the_shoppers():
    chain = simulate_chain(replace(REAL_CHAIN, styles=4, stores=3, weeks=2))
    styles = chain.catalog.join(chain.kinds, ["style", "group"], maintain_order="left").filter(group="Boots")
    shop = simulate_webshop(WebshopSettings(customers=1_000, orders=15_000, brands=2), styles)
    own = shop.orders.hstack(shop.truth.drop("id")).cast({pl.Categorical: pl.String}).filter(gift=False, shared=False)
    feet = own.drop_nulls("customer").join(chain.kinds, "style").cast({"true_size": int})
    feet = feet.pivot("kind", index="customer", values="true_size", aggregate_function="mean").drop_nulls()
    assert (feet["adults"] - feet["kids"]).mean() > 4
    assert abs(feet.select(pl.corr("adults", "kids")).item()) < 0.2


def test_a_query_has_the_true_size_of_the_accounts_main_person():
    shop = simulate_webshop(WebshopSettings(queries=3_000))
    own = shop.orders.hstack(shop.truth.drop("id")).filter(person=0, gift=False)
    both = shop.queries.join(own, ["customer", "style"])
    assert both.height > 50
    assert both["true_size"].equals(both["true_size_right"])
