from itertools import product

import numpy as np
import polars as pl
import pytest
from scipy import stats

from sizerun import backtest
from sizerun.errors import InputError


def test_the_default_wins_on_a_chain_with_stock_outs(sales):
    table = backtest(sales).table
    assert table["method"][0] == "censored"
    assert (table["behind"] > 2 * table["standard_error"])[1:].all()


def test_the_score_is_the_probability_among_all_the_ways_to_stay_in_stock():
    sizes, share, stock, units = ["S", "M", "L", "XL"], np.array([0.2, 0.5, 0.2, 0.1]), [3, 9, 4, 2], [2, 3, 1, 2]
    earlier = pl.DataFrame({"week": 1, "size": sizes, "units": share * 1e7, "opening_stock": 1e8})
    later = pl.DataFrame({"week": 2, "size": sizes, "units": units, "opening_stock": stock})
    scores = backtest(pl.concat([earlier, later], how="vertical_relaxed").with_columns(style=pl.lit("tee"))).table

    law = stats.multinomial(6, share[:3] / 0.9)  # XL sold out, and is not scored
    ways = [way for way in product(*map(range, stock[:3])) if sum(way) == 6]
    chances = law.pmf(ways) / law.pmf(ways).sum()
    expected = (-(units[:3] * np.log(law.p)).sum() + np.log(law.pmf(ways).sum())) / 6
    assert scores["log_loss"].to_numpy() == pytest.approx(expected, abs=1e-4)
    assert scores["misplaced"].to_numpy() == pytest.approx(np.abs(chances @ ways - units[:3]).sum() / 12, abs=1e-4)


def test_later_stock_outs_do_not_favour_the_curve_that_shares_their_bias():
    random, weeks = np.random.default_rng(0), 600
    stock = np.array([20, 3, 20])
    units = np.minimum(random.poisson([2, 4, 2], (weeks, 3)), stock)
    columns = {"week": np.arange(3 * weeks) // 3, "size": ["S", "M", "L"] * weeks, "stock": np.tile(stock, weeks)}
    table = backtest(pl.DataFrame(columns | {"style": "tee", "units": units.ravel()})).table
    assert table["method"][0] == "censored"


def test_one_week_cannot_be_backtested(sales):
    with pytest.raises(InputError, match="1 week"):
        backtest(sales, until="2026-03-02")


def test_without_stock_the_curve_that_shares_the_sales_bias_is_not_favoured(Shop, said):
    found = backtest(Shop().sales)
    assert (found.table["method"][0], "the best method would be sales" in said(found)) == ("censored", True)


def test_without_stock_or_stock_outs_the_later_weeks_are_scored_as_they_sold(Shop, said):
    found = backtest(Shop(depth=999).sales)
    assert ("scored as they sold" in said(found), found.table["behind"].max() < 0.005) == (True, True)
