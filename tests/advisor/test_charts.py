"""Advice from a size chart, with no orders and with some."""

from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

from sizerun.advisor import Advisor

SIZES, EDGES = ["XS", "S", "M", "L", "XL"], [76, 84, 92, 100, 108, 116]
TOPS = pl.DataFrame(
    {"size": SIZES, "UK": ["6", "8-10", "12-14", "16-18", "20"], "chest_cm": [f"{low}-{low + 8}" for low in EDGES[:-1]]}
)


def ask(advisor, style="tee", **query):
    return advisor.predict(pl.DataFrame([{"style": style, **query}])).row(0, named=True)


@pytest.fixture(scope="module")
def charted():
    return Advisor.fit(size_chart=TOPS)


@given(st.floats(76.5, 115.5).filter(lambda chest: 0.3 < (chest - 76) % 8 < 7.7))
def test_a_tape_measure_gives_the_charts_size(charted, chest):
    advice = ask(charted, chest_cm=chest)
    assert advice["size"] == SIZES[int(chest - 76) // 8]
    assert f"which is {advice['size']} in the size chart" in advice["reason"]


def test_a_body_beyond_the_chart_or_an_unknown_one_gets_no_size(charted):
    beyond, unknown = ask(charted, chest_cm=125), ask(charted, age=30)
    assert (beyond["decision"], unknown["decision"]) == ("abstain", "abstain")
    assert ("need a larger size" in beyond["reason"], "know nothing" in unknown["reason"]) == (True, True)


def test_height_and_weight_a_usual_size_and_a_liking_move_the_answer(charted):
    builds = [(158, 48, "female"), (165, 68, "female"), (180, 85, "male")]
    sizes = [
        ask(charted, height_cm=height, weight_kg=weight, gender=gender)["size"] for height, weight, gender in builds
    ]
    assert sizes == ["XS", "M", "L"]
    assert [ask(charted, wears=size)["size"] for size in ("UK 14", "EU 38", "US 12")] == ["M", "S", "L"]
    assert "cannot convert" in ask(charted, wears="34DD")["reason"]
    likings = [
        ask(charted, chest_cm=chest, fit_preference=one)["size"]
        for chest, one in ((93, "snug"), (96, "loose"), (99, "loose"))
    ]
    assert likings == ["S", "M", "L"]


def test_it_survives_saving(charted, tmp_path):
    charted.save(tmp_path)
    queries = pl.DataFrame({"style": "tee", "chest_cm": [88, None], "wears": [None, "UK 16"]})
    assert_frame_equal(Advisor.load(tmp_path).predict(queries), charted.predict(queries))


def test_each_style_takes_the_narrowest_chart_that_is_for_it():
    rows = [
        *(
            ("women", None, None, size, chest, hips, None)
            for size, chest, hips in (("S", 86, 92), ("M", 94, 100), ("L", 102, 108))
        ),
        *(("men", None, None, size, chest, None, None) for size, chest in (("S", 94), ("M", 102), ("L", 110))),
        *((None, "Snug Tee", None, size, chest, None, None) for size, chest in (("S", 78), ("M", 86), ("L", 94))),
        *((None, None, "Shoes", size, None, None, foot) for size, foot in (("38", 24), ("39", 24.7), ("40", 25.4))),
    ]
    chart = pl.DataFrame(rows, ["gender", "style", "category", "size", "chest_cm", "hips_cm", "foot_cm"], orient="row")
    styles = {"Her Tee": "Women's Tops", "His Tee": "Men's Tops", "Snug Tee": "Women's Tops", "Midi": "Women's Skirts"}
    styles |= {"Any Tee": "Tops", "Mini Tee": "Kids' Tops", "Loafer": "Loafers"}
    catalog = pl.DataFrame(
        {"style": styles.keys(), "category": styles.values(), "sizes": ["S, M, L"] * 6 + ["38, 38.5, 39, 40"]}
    )
    queries = catalog.select("style", chest_cm=94, hips_cm=92, foot_cm=24.35)
    advice = Advisor.fit(catalog=catalog, size_chart=chart).predict(queries)
    placed = advice.select(pl.when(pl.col("reason").str.contains("size chart")).then("size")).to_series()
    assert placed.to_list() == ["M", "S", "L", "S", None, None, "38.5"]


def test_both_axes_come_from_the_measurements():
    jeans = pl.DataFrame({"size": [30, 32, 34], "waist_in": [30, 32, 34]})
    catalog = pl.DataFrame({"style": ["Jeans"], "sizes": ["30x30, 30x32, 32x30, 32x32, 34x30, 34x32"]})
    assert ask(Advisor.fit(catalog=catalog, size_chart=jeans), "Jeans", waist_in=32, inseam_in=30.3)["size"] == "32x30"
    bras = [
        (f"{band}{cup}", under, under + more)
        for band, under in ((70, 70), (75, 75), (80, 80))
        for cup, more in (("A", 13), ("B", 15), ("C", 17))
    ]
    advisor = Advisor.fit(size_chart=pl.DataFrame(bras, ["size", "underbust_cm", "bust_cm"], orient="row"))
    assert ask(advisor, "Bra", underbust_cm=75, bust_cm=92.5)["size"] == "75C"
    assert ask(advisor, "Bra", underbust_cm=75, bust_cm=108)["decision"] == "abstain"


def measured_orders(count, error):
    """People order by the chart, whose sizes truly fit chests that are smaller by each style's `error`."""
    random, rows = np.random.default_rng(0), []
    for at in range(count):
        chest, style = random.uniform(78, 112), f"Tee {random.integers(6)}"
        ordered, true = (int(np.clip((chest + more - 76) // 8, 0, 4)) for more in (0, error(style) + random.normal()))
        outcome = "kept" if ordered == true else "too_small" if true > ordered else "too_large"
        rows.append((f"c{at}", date(2026, 1, 1) + timedelta(at % 150), style, SIZES[ordered], outcome, round(chest)))
    return pl.DataFrame(rows, ["customer", "date", "style", "size", "outcome", "chest_cm"], orient="row")


@pytest.mark.parametrize("count", [80, 1_500])
def test_orders_correct_a_wrong_chart_and_the_shop_is_told(count):
    advisor = Advisor.fit(measured_orders(count, lambda _: 5), size_chart=TOPS, members=1)
    assert [ask(advisor, "Tee 1", chest_cm=chest)["size"] for chest in (90, 98)] == ["M", "L"]
    assert advisor.chart_faults["shift"][0] == pytest.approx(5 / 8, abs=0.15)
    assert any("more than it says" in note.text for note in advisor.notes if note.warning)


def test_only_the_style_that_is_off_is_named():
    advisor = Advisor.fit(measured_orders(1_500, lambda style: -6 * (style == "Tee 2")), size_chart=TOPS, members=1)
    assert advisor.chart_faults["style"].to_list() == ["Tee 2"]
    assert [ask(advisor, style, chest_cm=95)["size"] for style in ("Tee 1", "Tee 2")] == ["M", "S"]


def test_bare_numbers_are_of_one_country_in_every_style():
    chart = pl.DataFrame({"UK": range(6, 20, 2), "US": range(2, 16, 2), "bust_cm": range(81, 109, 4)})
    catalog = pl.DataFrame({"style": ["a", "b"], "sizes": ["2, 4, 6, 8, 10, 12, 14", "6, 8, 10, 12, 14"]})
    advisors = [Advisor.fit(catalog=catalog, size_chart=chart)]
    advisors += [Advisor.fit(catalog=catalog[1], size_chart=chart, size_system=one) for one in ("US", "UK", None)]
    *sure, open_one = (ask(one, "b", bust_cm=93) for one in advisors)
    assert ([one["size"] for one in sure], open_one["decision"]) == (["8", "8", "12"], "abstain")


@pytest.mark.parametrize(
    "heights", [[104, 110, 116], ["up to 104", "up to 110", "up to 116"], ["99-104", "105-110", "111+"]]
)
def test_a_childs_size_is_for_heights_up_to_its_own(heights):
    advisor = Advisor.fit(size_chart=pl.DataFrame({"Age": ["3-4Y", "4-5Y", "5-6Y"], "Height (cm)": heights}))
    assert [ask(advisor, height_cm=height)["size"] for height in (103, 106, 112)] == ["3-4Y", "4-5Y", "5-6Y"]
