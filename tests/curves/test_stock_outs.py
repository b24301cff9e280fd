"""Stock-outs from the sales alone, or with today's count."""

from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest

from sizerun import fit_curves, stockouts
from sizerun.errors import InputError

SIZE, WEEK = pl.col("size"), pl.col("week")
CELL = ["style", "store", "size", "week"]


def typed(gap=None, weeks=12):
    """One style as a person would type it, with no sales where `gap` holds."""
    rows = [("tee", week + 1, *size) for week in range(weeks) for size in {"S": 10, "M": 20, "L": 10}.items()]
    table = pl.DataFrame(rows, ["style", "week", "size", "units"], orient="row")
    return table if gap is None else table.filter(~gap)


def likely(found):
    return found.table.filter(pl.col("probability") > 0.5).select("size", "week").rows()


def lost(curves):
    return curves.table["lost_units"].sum()


@pytest.mark.parametrize("weeks", [range(7, 13), range(5, 8), range(1, 5)], ids=["sold out", "restocked", "late"])
def test_a_size_that_stops_while_the_others_sell_was_out(weeks):
    found = stockouts(typed((SIZE == "M") & WEEK.is_in(weeks)))
    assert likely(found) == [("M", week) for week in weeks]
    assert found.curves.table["share"].to_list() == pytest.approx([0.25, 0.5, 0.25], abs=0.01)
    assert found.table["lost_units"].sum() == pytest.approx(20 * len(weeks), rel=0.2)


def test_steady_sales_show_no_stock_out():
    found = stockouts(typed())
    assert (likely(found), lost(found.curves) < 1, found.curves.lost_interval[0]) == ([], True, 0)


@pytest.mark.parametrize("gap", [WEEK > 15, WEEK.is_between(10, 30)], ids=["pulled", "off-season"])
def test_a_style_that_stops_in_all_its_sizes_was_not_out(gap):
    found = stockouts(pl.concat([typed(gap, 40), typed(None, 40).with_columns(style=pl.lit("basic"))]))
    assert (likely(found), lost(found.curves) < 20) == ([], True)


def test_a_size_that_joined_the_run_a_year_later_has_its_share_and_lost_nothing():
    curves = fit_curves(typed((SIZE == "S") & (WEEK <= 40), 50))
    assert (curves.table["share"][0], lost(curves) < 20) == (pytest.approx(0.25, abs=0.01), True)


@pytest.mark.parametrize(
    ("how", "most"),
    [({}, 0.3), ({"stores": 1, "styles": 80, "rate": 9, "depth": 30}, 0.3), ({"depth": 1, "topped_up_on": 0}, 0.7)],
    ids=["chain", "web shop", "replenished"],
)
def test_sales_alone_give_most_of_the_correction(Shop, how, most):
    shop = Shop(**how)
    curves = fit_curves(shop.sales)
    assert shop.ratio(curves) < most
    assert curves.lost_interval[0] < shop.lost < curves.lost_interval[1]


def test_the_chances_are_honest_and_add_up_to_the_lost_sales(Shop):
    shop = Shop(depth=1 + np.random.default_rng(1).poisson(9, (10, 20, 5)))
    found = stockouts(shop.sales)
    cells = shop.weeks.join(found.table.cast({"week": pl.Int64}), CELL, "left").fill_null(0)
    bands = cells.group_by((3 * pl.col("probability")).floor().clip(0, 2).alias("band")).agg(
        pl.mean("probability"), out=(pl.col("opening") == 0).mean()
    )
    assert bands["out"].to_numpy() == pytest.approx(bands["probability"].to_numpy(), abs=0.15)
    assert cells.filter(pl.col("units") > 0)["probability"].max() == 0
    assert cells["lost_units"].sum() == pytest.approx(lost(found.curves), rel=0.03)
    assert lost(found.curves) == pytest.approx(shop.lost, rel=0.25)


def test_todays_count_says_which_silent_sizes_are_gone(Shop):
    shop = Shop(rate=1, depth=3)
    last = shop.weeks.filter(WEEK == 16)

    def brier(*stock):
        cells = last.join(stockouts(shop.sales, *stock).table.cast({"week": pl.Int64}), CELL, "left").fill_null(0)
        return cells.select(((pl.col("probability") - (pl.col("opening") == 0)) ** 2).mean()).item()

    assert brier(last.select("store", "style", "size", stock="closing")) < 0.4 * brier()


@pytest.mark.parametrize("how", [{"rate": 1, "fade": 0.15}, {"rate": 6, "fit": 0.4}], ids=["dying away", "styles' fit"])
def test_slow_demand_is_no_stock_out(Shop, how):
    shop = Shop(depth=999, **how)
    found = stockouts(shop.sales)
    assert shop.misplaced(found.curves) < 0.006
    assert (found.table["probability"] > 0.9).sum() < 0.001 * shop.weeks.height
    assert (lost(found.curves) < 0.08 * shop.sales["units"].sum(), found.curves.lost_interval[0]) == (True, 0)


def two_mixes(before, after):
    """Twenty styles, whose demand in three sizes changes after week 15."""
    cells = pl.DataFrame({"week": range(1, 31)}).join(pl.DataFrame({"style": [*"abcdefghijklmnopqrst"]}), how="cross")
    shares = np.where(cells["week"].to_numpy()[:, None] > 15, after, before)
    cells = cells.with_columns(size=["S", "M", "L"], units=np.random.default_rng(0).poisson(8 * shares))
    return cells.explode("size", "units")


def test_a_shift_in_the_size_mix_is_no_stock_out():
    sales = two_mixes([0.2, 0.5, 0.3], [0.5, 0.3, 0.2])
    whole, recent = fit_curves(sales), fit_curves(sales, half_life=3)
    assert whole.table["share"].to_list() == pytest.approx(whole.table["sales_share"].to_list(), abs=0.003)
    assert recent.table["share"].to_list() == pytest.approx([0.5, 0.3, 0.2], abs=0.04)
    assert lost(recent) == lost(whole) < 0.01 * sales["units"].sum()


def test_a_size_that_stops_in_every_style_at_once_was_out():
    curves = fit_curves(two_mixes([0.2, 0.5, 0.3], [0.2, 0, 0.3]))
    assert curves.table["share"].to_list() == pytest.approx([0.2, 0.5, 0.3], abs=0.03)


def test_a_gap_between_wholesale_orders_is_no_stock_out(Shop, said):
    sales = Shop(rate=0.1, styles=60, depth=99).sales.with_columns(pl.col("units") * 6)
    curves = fit_curves(sales)
    assert (lost(curves), "as in wholesale" in said(curves)) == (0, True)


def test_a_style_that_sells_in_threes_is_often_silent_in_stock(Shop):
    sales = Shop(depth=999, rate=6).sales
    in_threes = Shop(depth=999, rate=2, styles=3).sales.with_columns(pl.col("style") + " socks", pl.col("units") * 3)
    table = stockouts(pl.concat([sales, in_threes])).table
    assert table.filter(pl.col("style").str.ends_with("socks"))["lost_units"].sum() < 0.05 * in_threes["units"].sum()


def test_the_plain_share_stays_exact_without_stock():
    sales = typed((SIZE == "M") & (WEEK > 6))
    assert fit_curves(sales, method="sales").table["share"].to_list() == pytest.approx([1 / 3] * 3)


@pytest.mark.parametrize(
    ("name", "label"),
    [
        ("week", lambda week: week),
        ("week", lambda week: f"2026-W{week:02}"),
        ("week", lambda week: date(2026, 3, 1) + timedelta(7 * week)),
        ("date", lambda week: date(2026, 3, 1) + timedelta(week)),
    ],
    ids=["numbers", "ISO weeks", "Sundays", "days"],
)
def test_periods_are_named_as_the_sales_name_them(name, label):
    sales = typed((SIZE == "M") & WEEK.is_in([5, 6]))
    sales = sales.drop("week").with_columns(pl.Series(name, [label(week) for week in sales["week"]]))
    table = stockouts(sales, least=0.5).table.filter(pl.col("probability") > 0.5)
    assert table[name].cast(pl.String).to_list() == [str(label(5)), str(label(6))]


def test_a_product_with_no_sizes_is_judged_by_its_other_weeks():
    sales = pl.concat(typed(gap, 30).with_columns(style=pl.lit(name)) for name, gap in (("a", None), ("b", WEEK == 9)))
    found = stockouts(sales.filter(SIZE == "M").drop("size"))
    assert found.table.filter(pl.col("probability") > 0.5).select("style", "week").rows() == [("b", 9)]


@pytest.mark.parametrize(
    ("sales", "cure"), [(typed().drop("week"), "a date or a week"), (typed(weeks=3), "four or more")]
)
def test_sales_that_cannot_show_a_stock_out_are_refused(sales, cure):
    with pytest.raises(InputError, match=cure):
        stockouts(sales)


def test_the_command_writes_the_list_and_draws_the_gaps(run, tmp_path):
    sales = typed((SIZE == "M") & (WEEK > 6)).with_columns(style=pl.lit("<b>tee"))
    sales.write_csv(tmp_path / "sales.csv")
    out, report = tmp_path / "out.csv", tmp_path / "report.html"
    code, output = run("stockouts", tmp_path / "sales.csv", "-o", out, "--report", report)
    assert (code, "size M: about 1" in output) == (0, True)
    assert pl.read_csv(out).equals(stockouts(sales).table)
    page = report.read_text(encoding="utf-8")
    assert ("&lt;b&gt;tee" in page, "<b>tee" in page) == (True, False)
