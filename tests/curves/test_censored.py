"""The default estimator, on shops whose truth is known."""

from itertools import product

import numpy as np
import polars as pl
import pytest
from scipy import stats

from sizerun import fit_curves
from sizerun.curves.estimators.censored import rounds as censored
from sizerun.curves.estimators.censored.sellouts import exactly_given_at_least
from sizerun.runtime.kernels import spans
from sizerun.sample import ChainSettings, simulate_chain

TRUE = {"XS": 0.1, "S": 0.2, "M": 0.35, "L": 0.25, "XL": 0.1}


def season(stock, *, rate=20, style="tee", store="A", weeks=40, seed=0):
    """One shelf that is filled to `stock` each week. It is offered in those sizes only."""
    random = np.random.default_rng(seed)
    return pl.DataFrame(
        {"style": style, "store": store, "week": week, "size": size, "opening_stock": level}
        | {"units": min(level, int(random.poisson(rate * TRUE[size])))}
        for week in range(1, weeks + 1)
        for size, level in stock.items()
    )


def by_size(curves, column="share"):
    return dict(curves.table.select("size", column).rows())


@pytest.mark.parametrize("count", [1, 2, 7, 21, 60, 400])
@pytest.mark.parametrize(("shape", "odds"), [(0.4, 0.01), (2, 1.5), (30, 0.7), (5, 80), (900, 0.5)])
def test_the_chance_of_a_near_miss_agrees_with_scipy(count, shape, odds):
    law = stats.nbinom(shape, 1 / (1 + odds))
    mass = law.logpmf(np.arange(count, 20_000))
    assert exactly_given_at_least(float(count), float(shape), odds) == pytest.approx(
        np.exp(mass[0] - np.logaddexp.reduce(mass)), rel=1e-3, abs=1e-12
    )


def test_a_sold_out_size_is_not_read_as_unwanted():
    curves = fit_curves(season(dict.fromkeys(TRUE, 50) | {"M": 5}, weeks=400))
    assert by_size(curves) == pytest.approx(TRUE, abs=0.025)
    assert by_size(curves, "sales_share")["M"] < 0.28


def test_a_size_stocked_one_deep_is_measured():
    shelves = pl.concat(season(dict.fromkeys(TRUE, 1), rate=1, store=f"{n}", seed=n, weeks=100) for n in range(160))
    assert by_size(fit_curves(shelves, by=[])) == pytest.approx(TRUE, abs=0.02)


def test_it_beats_sales_shares_on_a_chain_that_breaks_its_assumptions(chain, fitted):
    assert chain.misplaced(fitted.table) < 0.4 * chain.misplaced(fitted.table, "sales_share")
    assert chain.misplaced(fitted.groups) < 0.33 * chain.misplaced(fitted.groups, "sales_share")


def test_intervals_hold_the_truth_nine_times_in_ten():
    stores, groups = [], []
    for seed, (rate, replenish) in enumerate(product([0.5, 2, 8], [False, True])):
        chain = simulate_chain(ChainSettings(groups=12, stores=25, rate=rate, replenish=replenish, seed=seed))
        curves = fit_curves(chain.sales)
        stores.append(chain.store_curves.join(curves.table, ["group", "store", "size"]))
        groups.append(chain.curves.join(curves.groups, ["group", "size"]))
    for both in (stores, groups):
        assert 0.85 < pl.concat(both).select(pl.col("share").is_between("low", "high").mean()).item() < 0.95


def test_a_busy_shelf_that_always_sells_is_not_taken_for_one_whose_idle_rows_are_missing():
    curves = fit_curves(season(dict.fromkeys(TRUE, 99) | {"M": 35}, rate=100))
    assert by_size(curves) == pytest.approx(TRUE, abs=0.02)
    assert curves.table["note"].count() == 0


def test_lost_sales_are_close_to_the_truth(chain, fitted):
    keys = ["style", "store", "size"]
    truth = chain.cells.cast({pl.Categorical: pl.String}).group_by(keys).agg(pl.sum("lost")).join(fitted.lost, keys)
    assert fitted.lost["lost_units"].sum() == pytest.approx(chain.cells["lost"].sum(), rel=0.15)
    assert truth.select(pl.corr("lost", "lost_units")).item() > 0.85


def test_a_stores_lean_is_found_and_carries_over_to_a_group_it_never_sold(chain, sales):
    step = pl.int_range(pl.len())
    truth = chain.store_curves.filter(group="Jeans").group_by("store").agg(true=(step * pl.col("share")).sum())
    curves = fit_curves(sales.filter((pl.col("group") != "Jeans") | (pl.col("store") < "Store 07")))
    new = curves.table.filter(pl.col("store") >= "Store 07", group="Jeans")
    guessed = new.group_by("store").agg(guess=(step * pl.col("share")).sum()).join(truth, "store")
    assert new["rests_on"].unique().to_list() == ["parent curve"]
    assert guessed.select(pl.corr("guess", "true")).item() > 0.7
    assert curves.leans.join(truth, "store").select(pl.corr("lean", "true")).item() > 0.85


def test_a_thin_store_and_a_thin_class_get_their_parents_curves():
    deep = dict.fromkeys(TRUE, 99)
    shelves = [season(deep, style=f"s{n}", store=store, seed=9 * n + ord(store)) for n in range(6) for store in "ABC"]
    thin = season(deep, style="new", store="D", weeks=1).with_columns(units=(pl.col("size") == "XL").cast(pl.Int64))
    table = pl.concat([*shelves, thin]).with_columns(department=pl.lit("men"), **{"class": pl.col("style")})
    curves = fit_curves(table, by=["department", "class", "store"])
    curve = curves.table.filter(store="D", **{"class": "new"})
    assert curves.table.columns[:7] == ["department", "class", "store", "size", "share", "low", "high"]
    assert curve["share"].to_list() == pytest.approx(list(TRUE.values()), abs=0.03)
    assert curve["rests_on"][0] == "mostly parent curve"
    assert fit_curves(table, by="store,department,class").table.height == curves.table.height


@pytest.mark.parametrize("method", ["censored", "available"])
@pytest.mark.parametrize("with_stock", [True, False])
def test_styles_with_different_ranges_make_one_curve(method, with_stock):
    wide, narrow = season(dict.fromkeys(TRUE, 99), weeks=200), season({"S": 999, "M": 999}, style="vest", rate=300)
    table = pl.concat([wide, narrow])
    table = table if with_stock else table.drop("opening_stock").filter(pl.col("units") > 0)
    assert by_size(fit_curves(table, method=method)) == pytest.approx(TRUE, abs=0.02)


def test_slow_sellers_are_not_taken_to_lack_the_sizes_they_did_not_sell():
    styles = pl.concat(season(dict.fromkeys(TRUE, 99), style=f"{n}", rate=3, weeks=1, seed=n) for n in range(1500))
    assert by_size(fit_curves(styles.drop("opening_stock").filter(pl.col("units") > 0))) == pytest.approx(
        TRUE, abs=0.02
    )


@pytest.mark.parametrize("method", ["censored", "available"])
def test_sizes_never_stocked_together_get_a_wide_interval_and_a_note(method):
    table = pl.concat([season({"XS": 99, "S": 99}), season({"L": 99, "XL": 99}, style="other", seed=1)])
    curve = fit_curves(table, method=method).table
    assert curve["share"].to_list() == pytest.approx(curve["sales_share"].to_list(), abs=0.03)
    assert (curve["high"] - curve["low"]).min() > 0.2
    assert curve["note"].str.contains("never stocked with").all()


@pytest.mark.parametrize("method", ["censored", "available"])
@pytest.mark.parametrize(("stock", "note"), [(1, "always sold out"), (0, "never in stock")])
def test_a_size_that_never_lasts_gets_a_wide_interval_and_a_note(method, stock, note):
    shelves = [season(dict.fromkeys(TRUE, 99) | {"M": stock}, rate=60, store=f"{n}", seed=n) for n in range(5)]
    curve = fit_curves(pl.concat(shelves), by=[], method=method).table
    size = curve.row(2, named=True)
    assert size["note"] == note
    assert 0 < size["share"] < 0.6
    assert size["high"] > 4 * size["low"]
    assert curve["share"][3] / curve["share"][1] == pytest.approx(1.25, rel=0.06)


def test_a_size_that_never_sold_gets_next_to_nothing_and_a_note():
    table = season(dict.fromkeys(TRUE, 99)).with_columns(pl.col("units") * (pl.col("size") != "XL"))
    size = fit_curves(table).table.row(-1, named=True)
    assert 0 < size["share"] < size["high"] < 0.03
    assert size["note"] == "never sold"


def test_a_bulk_line_does_not_bend_a_curve(said):
    lines = season(dict.fromkeys(TRUE, 99), rate=3).drop("opening_stock").filter(pl.col("units") > 0)
    bulk = lines.head(2).with_columns(size=pl.Series(["XS", "S"]), units=pl.Series([48, 6]), week=pl.Series([41, 41]))
    curves = fit_curves(pl.concat([lines, bulk]))
    assert by_size(curves) == pytest.approx(by_size(fit_curves(lines)), abs=1e-6)
    assert "2 bulk lines (54 units" in said(curves)


def test_sales_without_styles_get_plain_shares_and_are_told(said):
    sales = pl.DataFrame({"product_id": [f"a{n}fTRG{36 + n % 3}" for n in range(30)], "qty": [1, 2, 3] * 10})
    curves = fit_curves(sales)
    assert by_size(curves) == pytest.approx({"36": 1 / 6, "37": 2 / 6, "38": 3 / 6})
    assert "no styles" in said(curves)


def test_the_users_order_places_sizes_that_are_not_recognised():
    sales = pl.DataFrame({"style": "hat", "size": ["Papa", "Baby", "Mama"], "units": 5})
    assert fit_curves(sales, size_order="Baby,Mama,Papa").table["size"].to_list() == ["Baby", "Mama", "Papa"]
    numbered = sales.with_columns(size=pl.Series(["1", "13", "12"]))
    assert fit_curves(numbered, size_order=["12", "13", "1"]).table["size"].to_list() == ["12", "13", "1"]


def test_a_kink_is_pointed_out():
    table = season(dict.fromkeys(TRUE, 99)).with_columns(pl.col("units") // pl.when(size="M").then(5).otherwise(1))
    assert fit_curves(table).kinks["size"].to_list() == ["M"]


def test_a_failure_to_settle_is_not_silent(sales, monkeypatch, said):
    monkeypatch.setattr(censored, "MOST_ROUNDS", 2)
    assert "still moving" in said(fit_curves(sales))


def test_the_number_of_threads_changes_nothing(sales, fitted, monkeypatch):
    monkeypatch.setattr("sizerun.runtime.kernels._WORTH_A_THREAD", 100)
    for threads in (1, 5):
        monkeypatch.setattr("sizerun.runtime.kernels.THREADS", threads)
        assert len(spans(sales.height)) == threads
        shares = fit_curves(sales).table["share"].to_numpy()
        assert shares == pytest.approx(fitted.table["share"].to_numpy(), abs=1e-6)
