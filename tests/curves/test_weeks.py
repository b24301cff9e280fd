import numpy as np
import polars as pl
import pytest

from sizerun import fit_curves

USUAL, SKEWED = np.array([0.2, 0.5, 0.3]), np.array([0.5, 0.3, 0.2])


def sales(odd_weeks, price=50):
    cells = pl.DataFrame({"week": range(1, 31)}).join(
        pl.DataFrame({"style": [f"s{n}" for n in range(50)]}), how="cross"
    )
    odd = cells["week"].is_in(odd_weeks).to_numpy()
    units = np.random.default_rng(0).poisson(8 * np.where(odd[:, None], SKEWED, USUAL))
    cells = cells.with_columns(size=["S", "M", "L"], units=units, price=np.where(odd, price, 50))
    return cells.explode("size", "units")


@pytest.mark.parametrize(
    "table", [sales(range(11)), sales([3, 4, 10, 11, 18, 19, 20], price=30)], ids=["age", "markdown"]
)
def test_weeks_that_mislead_count_for_less(table):
    plain, tuned = (
        np.abs(fit_curves(table, optimize=on).table["share"].to_numpy() - USUAL).sum() for on in (False, True)
    )
    assert tuned < 0.4 * plain


def test_where_all_weeks_are_alike_nothing_changes(said):
    tuned = fit_curves(sales([]), optimize=True)
    assert "Kept uniform weights" in said(tuned)
    assert tuned.table.equals(fit_curves(sales([])).table)
