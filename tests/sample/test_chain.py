from dataclasses import replace
from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest

from sizerun.errors import InputError
from sizerun.sample import REAL_CHAIN, ChainSettings, simulate_chain
from sizerun.sample.demand import Demand
from sizerun.sample.groups import choose_groups
from sizerun.sample.selling import sell

SMALL = replace(REAL_CHAIN, styles=6, stores=20, rate=6)


@pytest.fixture(scope="module")
def real():
    return simulate_chain(SMALL)


@pytest.mark.parametrize("replenish", [False, True])
@pytest.mark.parametrize("settings", [ChainSettings(groups=1, rate=5), replace(SMALL, rate=30)])
def test_every_shopper_buys_or_is_lost_and_only_for_want_of_stock(settings, replenish):
    chain = simulate_chain(replace(settings, replenish=replenish))
    rows = chain.cells.group_by("style", "store", "week").agg(pl.sum("units", "lost", "demand"))
    assert (rows["units"] + rows["lost"] == rows["demand"]).all()
    assert chain.cells.filter(pl.col("units") > pl.col("stock")).is_empty()
    assert chain.cells.filter(pl.col("lost") > 0, pl.col("units") < pl.col("stock")).is_empty()
    wanted = chain.cells.group_by("group", "size", maintain_order=True).agg(pl.sum("demand"))
    shares = wanted.select(pl.col("demand") / pl.sum("demand").over("group")).to_series()
    assert shares.to_list() == pytest.approx(chain.curves["share"].to_list(), abs=0.006)


@pytest.mark.parametrize(
    ("replenish", "totals"), [(False, (54210, 646391, 79729, 25519)), (True, (65597, 315636, 93371, 27774))]
)
def test_a_seed_gives_the_chain_that_the_published_figures_rest_on(replenish, totals):
    cells = simulate_chain(ChainSettings(replenish=replenish)).cells
    assert cells.select("units", "stock", "demand", "lost").sum().row(0) == totals


def test_stores_trade_between_the_dates_in_their_table(real):
    weeks = real.sales.group_by(pl.col("store").cast(pl.String)).agg(first=pl.min("week"), last=pl.max("week"))
    stores = real.stores.join(weeks, "store", "left")
    closed, new = (stores.drop_nulls(name).row(0, named=True) for name in ("closed", "opened"))
    assert closed["closed"] == closed["last"] + timedelta(6) == date(2026, 4, 19)
    assert new["opened"] == new["first"] > closed["closed"]
    assert new["like"] in stores.filter(first=date(2026, 3, 2), last=date(2026, 6, 1))["store"]
    assert stores.filter(pl.col("first").is_null()).select("store", "kind").rows() == [("Warehouse", "warehouse")]


def test_a_closed_stores_stock_goes_back_to_the_warehouse():
    chain = simulate_chain(replace(SMALL, reserve=0))
    store, day = chain.stores.drop_nulls("closed").select("store", "closed").row(0)
    left = chain.sales.filter(store=store, week=day - timedelta(6)).select(pl.col("stock") - pl.col("units"))
    assert chain.warehouse_stock["closing_stock"].to_list() == left["stock"].to_list()
    assert simulate_chain(ChainSettings(groups=1)).warehouse_stock.is_empty()


def test_a_chain_needs_one_store_that_trades_throughout():
    with pytest.raises(InputError, match="closed_stores and new_stores"):
        replace(REAL_CHAIN, stores=2)


@pytest.mark.parametrize(
    ("group", "wanted", "neighbours"),
    [
        ("Jeans", "W32 L32", {"W30 L32", "W34 L32", "W32 L30", "W32 L34"}),
        ("Bras", "34D", {"32D", "36D", "34C"}),
        ("Trainers", "40", {"39.5", "40.5"}),
    ],
)
def test_shoppers_substitute_along_each_axis_and_never_round_a_corner(group, wanted, neighbours):
    run = choose_groups(8, real_sizes=True)[group][0].run
    labels = np.array(run.labels)
    shoppers, bought = 400 * (labels == wanted).reshape(1, 1, 1, -1), 400.0 * (labels != wanted).reshape(1, 1, -1)
    demand, settings = Demand(shoppers, None, None, bought), ChainSettings(weeks=1, substitution=1)
    season = sell(demand, run, np.ones((1, 1), bool), settings, np.random.default_rng(0))
    assert set(labels[season.units.ravel() > 0]) == neighbours


def test_stores_lean_along_each_axis_separately(real):
    waist, length = (pl.col("size").str.extract(rf"{axis}(\d+)").cast(int) / 2 * pl.col("share") for axis in "WL")
    leans = real.kind_curves.filter(group="Jeans").group_by("store").agg(waist=waist.sum(), length=length.sum())
    assert min(leans["waist"].std(), leans["length"].std()) > 0.12
    assert abs(leans.select(pl.corr("waist", "length")).item()) < 0.6


def test_half_sizes_are_rarer_than_the_sizes_beside_them(real):
    shares = real.curves.filter(group="Trainers")["share"].to_numpy()
    assert (shares[1::2] < 0.6 * (shares[:-1:2] + shares[2::2]) / 2).all()


def test_only_their_size_runs_tell_kids_boots_from_adults(real):
    boots = real.catalog.filter(group="Boots")
    kids, adults = (set(boots.filter(style=style)["size"]) for style in ("Boots 102", "Boots 101"))
    assert (kids & adults, boots["gender"].n_unique()) == ({"36", "37", "38"}, 1)


@pytest.fixture(scope="module")
def split(real):
    """The true curves in the form of fitted ones: T-shirts are split by gender, and Boots by size run."""
    gender = pl.when(pl.col("group") == "T-shirts").then("gender").otherwise(pl.lit("(all)"))
    system = pl.when(pl.col("group") == "Boots").then("kind").otherwise(pl.lit("usual"))
    return real.kind_curves.select("group", "store", "size", "share", gender=gender, system=system)


def test_each_kind_is_scored_on_the_curve_for_its_gender_and_size_run(real, split):
    assert real.misplaced(split) == pytest.approx(0)
    swapped = split.with_columns(pl.col("gender").replace({"men": "women", "women": "men"}))
    assert real.misplaced(swapped, groups=["T-shirts"]) > 0.15
    assert real.misplaced(swapped, groups=["Boots", "Jeans"]) == pytest.approx(0)


def test_an_unsplit_curve_is_rescaled_to_each_kinds_sizes(real):
    for curves, keys in ((real.store_curves, ["store"]), (real.curves, [])):
        matched = real.matched(curves.with_columns(low="share"))
        assert matched.group_by("group", "kind", *keys).agg(pl.sum("guess"))["guess"].to_numpy() == pytest.approx(1)
        assert matched["low"].equals(matched["guess"])
        assert 0.02 < real.misplaced(curves, groups=["Boots"]) < 0.3
        assert real.misplaced(curves, groups=["Bras"]) == pytest.approx(0)


def test_a_missing_curve_counts_against_an_open_store_only(real, split):
    closed = real.stores.drop_nulls("closed")["store"].item()
    assert real.misplaced(split.filter(pl.col("store") != closed)) == pytest.approx(0)
    assert real.misplaced(split.filter(pl.col("store") != "Store 01")) > 0.005
