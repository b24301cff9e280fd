"""Sizes with two axes, and half sizes."""

import re
from itertools import product

import numpy as np
import polars as pl
import pytest

from sizerun import fit_curves
from sizerun.errors import InputError

WAISTS, LENGTHS = {28: 0.1, 30: 0.25, 32: 0.35, 34: 0.2, 36: 0.1}, {30: 0.25, 32: 0.5, 34: 0.25}
JEANS = {f"W{waist} L{length}": WAISTS[waist] * LENGTHS[length] for waist, length in product(WAISTS, LENGTHS)}


def sold(shares, units=20_000, **columns):
    counts = [round(units * share) for share in shares.values()]
    return pl.DataFrame({"style": "a", "week": 1, "size": list(shares), "units": counts, **columns})


def test_the_ends_of_a_waists_lengths_are_no_kinks_and_a_real_dip_is_one():
    assert fit_curves(sold(JEANS)).kinks.is_empty()
    assert fit_curves(sold(JEANS | {"W32 L34": 0.01})).kinks["size"].to_list() == ["W32 L34"]


def test_half_sizes_that_sell_less_than_whole_ones_are_no_kinks():
    shares = {
        f"{size:g}": np.exp(-((size - 9) ** 2) / 4) * (0.02 if size % 1 else 0.2) for size in np.arange(6, 12, 0.5)
    }
    assert fit_curves(sold(shares)).kinks.is_empty()


def test_a_lean_is_in_whole_sizes_along_its_own_axis():
    """In York, half of the people with each waist but the last need the next."""
    larger = dict(zip(WAISTS, [0.05, 0.175, 0.3, 0.275, 0.2], strict=True))
    york = {f"W{waist} L{length}": larger[waist] * LENGTHS[length] for waist, length in product(WAISTS, LENGTHS)}
    leans = fit_curves(pl.concat([sold(JEANS, store="Leeds"), sold(york, store="York")])).leans.sort("store")
    assert leans["lean"].diff()[1] == pytest.approx(0.45, abs=0.02)
    assert leans["length_lean"].to_list() == pytest.approx([0, 0], abs=0.01)


@pytest.mark.parametrize("step", [(2, 0), (0, 2)], ids=["waist", "length"])
def test_shoppers_who_take_the_next_waist_or_length_do_not_bend_the_curve(step, said):
    random, rows = np.random.default_rng(4), []
    for style, week in product(range(100), range(1, 21)):
        out = {size: random.random() < (0.6 if size == "W32 L32" else 0.15) for size in JEANS}
        units = dict.fromkeys(JEANS, 0)
        for waist, length in product(WAISTS, LENGTHS):
            wanted = random.poisson(60 * WAISTS[waist] * LENGTHS[length])
            size, other = f"W{waist} L{length}", f"W{waist + step[0]} L{length + step[1]}"
            if not out[size]:
                units[size] += wanted
            elif not out.get(other, True):
                units[other] += random.binomial(wanted, 0.4)
        rows += [(f"s{style}", week, size, units[size], 0 if out[size] else 99) for size in JEANS]
    curves = fit_curves(pl.DataFrame(rows, ["style", "week", "size", "units", "opening_stock"], orient="row"))
    assert dict(curves.table.select("size", "share").rows()) == pytest.approx(JEANS, abs=0.005)
    took = re.search(r"About (\d+)% .* next size, and (\d+)% the next length", said(curves)).groups()
    assert [int(part) for part in took] == pytest.approx([20 * one for one in step], abs=5)


def test_a_scale_of_too_many_sizes_is_refused():
    with pytest.raises(InputError, match="500"):
        fit_curves(sold({f"label {at}": 0.001 for at in range(501)}))
