"""The source's estimator and the plain share, against independent answers."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from sizerun import fit_curves

SIZES = ["XS", "S", "M", "L", "XL"]


def table_of(units, censored):
    """Rows are weeks, and columns are sizes."""
    week, size = np.indices(units.shape).reshape(2, -1)
    columns = {"week": week + 1, "size": np.array(SIZES)[size], "units": units.ravel(), "censored": censored.ravel()}
    return pl.DataFrame(columns | {"style": "tee"})


def poisson_fit(units, seen):
    """Shares and weekly demands, each in turn set to its maximum given the other."""
    share = np.ones(units.shape[1])
    for _ in range(20_000):
        demand = (units * seen).sum(axis=1) / np.maximum(seen @ share, 1e-300)
        share = (units * seen).sum(axis=0) / (demand @ seen)
    return share / share.sum()


def test_the_published_example_gives_its_known_answer(write):
    weeks = {"S": "1 0 x 0 4 x 0", "M": "8 8 11 7 6 x x", "L": "x 2 x 6 6 2 3"}
    lines = [
        f"tee,{week},{size},{',yes' if cell == 'x' else cell + ','}"
        for size, cells in weeks.items()
        for week, cell in enumerate(cells.split(), 1)
    ]
    curves = fit_curves(write("\n".join(["style,week,size,units,censored", *lines])), method="available")
    assert curves.table["share"].to_list() == pytest.approx([0.083435, 0.543531, 0.373035], abs=1e-6)


@pytest.mark.parametrize("seed", range(6))
def test_it_is_the_poisson_maximum_whether_flags_or_stock_mark_the_cells(seed):
    random = np.random.default_rng(seed)
    units = random.poisson(random.gamma(2, 4, (30, 1)) * random.dirichlet([4] * 5))
    censored = random.random(units.shape) < 0.3
    flagged = table_of(units, censored)
    stocked = flagged.with_columns(stock=pl.col("units") + 5 * ~pl.col("censored")).drop("censored")
    expected = poisson_fit(units, ~censored)
    for table, columns in ((flagged, {}), (stocked, {"opening_stock": "stock"})):
        assert fit_curves(table, method="available", columns=columns).table["share"].to_numpy() == pytest.approx(
            expected, abs=1e-9
        )


def test_each_store_gets_its_own_unshrunk_curve(sales):
    store = sales.filter(group="Jeans", store="Store 03").sort("style", "week", "size")
    units, stock = (store[name].to_numpy().reshape(-1, 7) for name in ("units", "stock"))
    curve = fit_curves(sales, method="available").table.filter(group="Jeans", store="Store 03")
    assert curve["share"].to_numpy() == pytest.approx(poisson_fit(units, units < stock), abs=1e-8)


def test_plain_shares_are_gross_with_wilsons_interval(said):
    lines = pl.DataFrame({"style": "tee", "size": ["S", "M", "M", "S"], "units": [3, 4, 5, -2]})
    curves = fit_curves(lines, method="sales")
    interval = stats.binomtest(3, 12).proportion_ci(0.9, "wilson")
    assert curves.table.select("share", "low", "high").row(0) == pytest.approx((0.25, *interval))
    assert "gross: returns (2 units" in said(curves)


def test_recent_weeks_count_for_more_and_windows_cut_off():
    lines = pl.DataFrame({"style": "tee", "week": ["2026-W01", "2026-W03", "2026-W05"], "size": SIZES[:3], "units": 1})
    assert fit_curves(lines, method="sales", half_life=2).table["share"].to_list() == pytest.approx(
        [1 / 7, 2 / 7, 4 / 7]
    )
    assert fit_curves(lines, since="2026-01-05", until="2026-W03").table["size"].to_list() == ["S"]


@pytest.mark.parametrize("method", ["censored", "available", "sales"])
@given(
    st.lists(
        st.tuples(
            *map(
                st.sampled_from,
                ["ab", "xy", [1, 2, 4], [*SIZES, "38", "OS"], [-1, 0, 1, 2, 9, 900], [-1, 0, 1, 9, None]],
            )
        ),
        max_size=30,
    )
)
def test_any_small_table_gives_whole_curves_in_any_row_order(method, lines):
    names = ["style", "store", "week", "size", "units", "opening_stock"]
    table = pl.DataFrame([("a", "x", 1, "M", 1, 3), *lines], names, orient="row")
    curves = fit_curves(table, method=method)
    totals = curves.table.group_by("store", "system").agg(pl.sum("share"))
    assert totals["share"].to_numpy() == pytest.approx(1)
    assert curves.table.select(pl.col("share").is_between("low", "high") & (pl.col("high") <= 1)).to_series().all()
    assert not any("still moving" in note.text for note in curves.notes)
    backwards = fit_curves(table.reverse(), method=method).table
    assert backwards["share"].to_numpy() == pytest.approx(curves.table["share"].to_numpy(), abs=1e-6)
