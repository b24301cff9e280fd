"""Styles whose sizes the curves lack, or name in another way."""

import polars as pl
import pytest

from sizerun import buy
from sizerun.errors import InputError

LETTERS = {"XS": 10, "S": 20, "M": 35, "L": 25, "XL": 10}
DRESSES = {"8": 10, "10": 25, "12": 30, "14": 20, "16": 15}
SHOES = {"35": 10, "36": 20, "36.5": 10, "37": 25, "38": 20, "39": 10, "40": 5}
JEANS = {"30x30": 10, "30x32": 20, "32x30": 15, "32x32": 30, "34x30": 10, "34x32": 15}
BABIES = {"0-3M": 20, "3-6M": 30, "6-9M": 35, "9-12M": 15}
PAIRS = {"S/M": 60, "L/XL": 40}


def _curve(shares, **levels):
    return pl.DataFrame({**levels, "size": list(shares), "share": [share / 100 for share in shares.values()]})


def _bought(curves, sizes, units=10_000):
    """The percentage of a style in each of its `sizes`."""
    curves = _curve(curves) if isinstance(curves, dict) else curves
    plan, catalog = pl.DataFrame({"style": ["A"], "units": [units]}), pl.DataFrame({"style": ["A"], "sizes": [sizes]})
    return {size: 100 * own / units for size, own in buy(curves, plan, catalog=catalog).table["size", "units"].rows()}


@pytest.mark.parametrize(
    ("curve", "wanted"),
    [
        (LETTERS, {"XS": 10, "S": 20, "M/L": 60, "XL": 10}),
        (LETTERS, {"XS/S": 30, "M/L": 60, "XL": 10}),
        (LETTERS, {"S/M": 55 / 0.9, "L/XL": 35 / 0.9}),
        (LETTERS, {"XS/S": 20, "S/M": 27.5, "M/L": 30, "L/XL": 22.5}),
        (LETTERS, {"XS-M": 65, "L-XL": 35}),
        (LETTERS, {"One Size": 100}),
        (LETTERS, {"S-M": 100}),
        (DRESSES, {"8/10": 35, "12/14": 50, "16": 15}),
        (DRESSES, {"8-12": 65, "14-16": 35}),
        (DRESSES, {f"UK {size}": share for size, share in DRESSES.items()}),
        (DRESSES, {"UK 8/10": 35, "UK 12/14": 50, "UK 16": 15}),
        ({f"UK {size}": share for size, share in DRESSES.items()}, DRESSES),
        (SHOES, {"35-37": 65, "38-40": 35}),
        ({**SHOES, "40": 2, "41": 2, "42": 1}, {"35-40": 97, "41-42": 3}),
        (SHOES, {"35-36": 100}),
        ({"35-36": 20, "37-38": 40, "39-40": 30, "41-42": 10}, {"35-38": 60, "39-42": 40}),
        ({"7M": 20, "8M": 30, "7W": 20, "8W": 30}, {"7": 40, "8": 60}),
        (JEANS, {"30": 30, "32": 45, "34": 25}),
        ({"30": 30, "32": 45, "34": 25}, {"W30 L32": 30, "W32 L32": 45, "W34 L32": 25}),
        (BABIES, {"0-6M": 50, "6-12M": 50}),
        ({"4Y": 20, "5Y": 30, "6Y": 35, "7Y": 15}, {"4-5Y": 50, "6-7Y": 50}),
    ],
)
def test_a_size_takes_the_demand_of_the_sizes_that_it_covers(curve, wanted):
    found = _bought(curve, ", ".join(wanted))
    assert list(found) == list(wanted)
    assert found == pytest.approx(wanted, abs=0.02)


def test_a_pair_counts_the_estimate_of_a_size_that_was_never_sold():
    apart, paired = _bought(LETTERS, "XS, S, M, L, XL, XXL"), _bought(LETTERS, "XS/S, M/L, XL/XXL")
    assert paired["XL/XXL"] == pytest.approx(apart["XL"] + apart["XXL"], abs=0.5)


def test_a_new_waist_is_estimated_in_all_of_its_lengths():
    apart, waists = _bought(JEANS, ", ".join([*JEANS, "36x30", "36x32"])), _bought(JEANS, "30, 32, 34, 36")
    assert waists["36"] == pytest.approx(apart["36x30"] + apart["36x32"], abs=0.5)


def test_the_curves_pairs_are_divided_with_more_towards_the_middle():
    found = _bought(PAIRS, "S, M, L, XL")
    assert found["S"] + found["M"] == pytest.approx(60, abs=0.02)
    assert found["M"] > found["S"] > 15
    assert found["L"] > found["XL"] > 8
    fewer = _bought(PAIRS, "S, M, L")
    assert fewer["L"] / fewer["M"] == pytest.approx(found["L"] / found["M"], abs=0.01)


def test_a_further_pair_follows_the_known_pairs():
    found = _bought({"8/10": 35, "12/14": 45, "16/18": 20}, "8/10, 12/14, 16/18, 20/22")
    assert 2 < found["20/22"] < found["16/18"] / 2


def test_a_style_takes_the_curve_of_the_run_that_its_sizes_cover():
    women = _curve({"4": 20, "5": 30, "6": 35, "7": 15}, gender="women")
    men = _curve({"6": 5, "7": 15, "8": 30, "9": 30, "10": 20}, gender="men")
    assert _bought(pl.concat([women, men]), "4-5, 6-7") == pytest.approx({"4-5": 50, "6-7": 50}, abs=0.02)


def test_pairs_do_not_hide_a_level_that_the_plan_lacks():
    men = _curve({"XS": 2, "S": 8, "M": 30, "L": 35, "XL": 25}, gender="men")
    with pytest.raises(InputError, match="The curves differ by gender"):
        _bought(pl.concat([_curve(LETTERS, gender="women"), men]), "S/M, L/XL")


@pytest.mark.parametrize(
    ("curve", "sizes", "said"),
    [
        (LETTERS, "8, 10", "Style A comes in 8, 10, but its curves have XS, S, M, L, XL. Check its group"),
        (DRESSES, "EU 36, EU 38", "comes in EU 36, EU 38, but its curves have 8, 10"),
        ({"UK 8": 40, "UK 10": 60}, "US 8, US 10", "comes in US 8, US 10, but"),
        ({"30": 40, "32": 60}, "30x30, 30x32", "comes in 30x30, 30x32, but"),
        (SHOES, "35-40", 'only in "35-40", which may be one size or a run'),
        (JEANS, "28-36", 'only in "28-36", which may be one size or a run'),
        (DRESSES, "8-16", 'only in "8-16", which may be one size or a run'),
    ],
)
def test_sizes_that_the_curves_cannot_answer_for_are_named_with_the_curves_own(curve, sizes, said):
    with pytest.raises(InputError, match=said):
        _bought(curve, sizes)


def test_each_style_is_ordered_as_its_catalog_spells_it():
    trousers = _curve({"10S": 30, "10": 50, "10L": 20}, group="Trousers")
    curves = pl.concat([_curve({"10": 40, "12": 60}, group="Dresses"), trousers])
    plan = pl.DataFrame({"style": ["A", "B", "C"], "group": ["Trousers", "Dresses", "Trousers"], "units": 100})
    catalog = pl.DataFrame({"style": ["A", "B"], "sizes": ["10 Short, 10 Regular, 10 Long", "10, 12"]})
    order = buy(curves, plan, catalog=catalog)
    for table in (order.table, order.by_style, order.changes):
        assert table["size"].to_list() == ["10 Short", "10 Regular", "10 Long", "10", "12", "10S", "10", "10L"]
