from dataclasses import replace
from itertools import pairwise

import numpy as np
import openpyxl
import polars as pl
import pytest

from sizerun import fit_curves, write_workbook
from sizerun.messages import Setting
from sizerun.notes import Note
from sizerun.report.advice import changes
from sizerun.report.grids import grids_of

JEANS = ["30/30", "30/32", "32/30", "32/32", "32/34", "34/32"]
MONTHS = ["NB", "0-3M", "3-6M", "6-9M", "9-12M", "12-18M", "18-24M"]
HALVES = [f"{size / 2:g}" for size in range(70, 94)]


def curves_of(sizes, units, shares=None, lost=None):
    """One curve that sold some `units`, and was found to have some `shares`, give or take a point."""
    curves = fit_curves(pl.DataFrame({"group": "G", "style": "a", "size": sizes, "units": 1}), method="sales")
    assert curves.table["size"].to_list() == sizes
    plain = np.array(units) / sum(units)
    share = plain if shares is None else np.array(shares)
    table = curves.table.with_columns(
        share=share,
        low=share - 0.01,
        high=share + 0.01,
        sales_share=plain,
        units=np.array(units, float),
        lost_units=pl.Series(lost or [None] * len(sizes), dtype=pl.Float64),
    )
    return replace(curves, table=table)


def advice_of(*arguments, **keywords):
    return changes(curves_of(*arguments, **keywords), 1)[0].advice


@pytest.mark.parametrize(
    ("run", "cells"),
    [
        (("32B", "32C", "34C", "34DD"), [[0, 1, None], [None, 2, 3]]),
        (("10S", "10", "10L", "12", "12L"), [[0, 1, 2], [None, 3, 4]]),
        (("S", "M", "L"), None),
        (("8", "8.5", "9"), None),
        (("S", "M", "32B", "34C"), None),
    ],
)
def test_only_sizes_with_two_axes_get_a_grid(run, cells):
    assert grids_of([run]).get(run, {}).get("cells") == cells


def test_no_size_is_lost_from_a_grid():
    run = ("W30 L30", "W30 L32", "32", "W32 L30", "W32 L32", "odd", "odder")
    cells = grids_of([run])[run]["cells"]
    assert sorted(at for row in cells for at in row if at is not None) == list(range(len(run)))


def test_jeans_stand_in_a_grid_with_their_changes(show):
    page = show(curves_of(JEANS, [10, 20, 10, 30, 10, 20], [0.1, 0.2, 0.1, 0.35, 0.1, 0.15]))
    assert "Buy more 32/32 (+5.0)" in page.inner_text("#change")
    for place in ("#change", "#find"):
        rows = [row.locator("td").all_text_contents() for row in page.locator(f"{place} .size-grid tr").all()]
        assert rows == [
            ["30/3010.0%", "30/3220.0%", ""],
            ["32/3010.0%", "32/3235.0%+5.0", "32/3410.0%"],
            ["", "34/3215.0%-5.0", ""],
        ]
    assert page.locator("#change .more").all_text_contents() == ["+5.0"]


def test_a_label_in_a_grid_stays_text(show):
    hostile = "<img src=x onerror=alert(1)>"
    page = show(curves_of([*JEANS, hostile], [10] * 7))
    assert hostile in page.inner_text("#change .size-grid")
    assert not page.locator("img").count()


@pytest.mark.parametrize("sizes", [MONTHS, HALVES[:15], HALVES])
def test_every_bar_has_its_whole_label_and_its_mark_in_the_middle(sizes, show):
    chart = show(curves_of(sizes, [10] * len(sizes))).locator("#change svg")

    def boxes(selector):
        return [one.bounding_box() for one in chart.locator(selector).all()]

    def middles(selector):
        return [box["x"] + box["width"] / 2 for box in boxes(selector)]

    labels = "[aria-label^='X-axis'] .role-axis-label text[opacity='1']"
    chart.wait_for()
    assert chart.locator(labels).all_text_contents() == sizes
    frame, placed = chart.bounding_box(), boxes(labels)
    assert all(box["y"] + box["height"] <= frame["y"] + frame["height"] + 2 for box in placed)
    assert all(left["x"] + left["width"] <= right["x"] + 1 for left, right in pairwise(placed))
    assert middles(".mark-symbol path") == pytest.approx(middles(".mark-rect path"), abs=1)


def test_a_note_says_what_kind_of_thing_a_setting_is(text_of, tmp_path):
    notes = [Note("If that is wrong, see ", Setting("stores"), ". Or try ", Setting("size_order"), ".", warning=True)]
    curves = replace(curves_of(["S", "M"], [5, 5]), notes=notes)
    wanted = 'If that is wrong, see the table of stores. Or try the option "size order".'
    assert wanted in text_of(curves)
    write_workbook(curves, tmp_path / "curves.xlsx")
    assert openpyxl.load_workbook(tmp_path / "curves.xlsx")["Notes"]["A2"].value == wanted


def test_styles_in_different_runs_bring_no_advice_by_themselves():
    shares = {"38": 10, "39": 20, "40": 30, "41": 25, "42": 15}
    rows = [
        {"group": "G", "style": f"s{style}", "size": size, "units": 20 * shares[size]}
        for style in range(12)
        for size in list(shares)[: 5 if style < 3 else 4]
    ]
    curves = fit_curves(pl.DataFrame(rows), split=False)
    assert curves.groups["share"][-1] - curves.groups["sales_share"][-1] > 0.08
    assert changes(curves, 1)[0].advice.startswith("No clear change from the sales shares. Few styles come in 42")


def test_a_size_that_never_sold_is_a_guess_and_not_advice():
    advice = advice_of(["S", "M", "L"], [50, 0, 50], [0.35, 0.3, 0.35])
    assert advice == "No clear change from the sales shares. The curve has a guess for what never sold: M (30.0%)."


def test_advice_says_when_stock_outs_are_not_its_cause():
    curve = ["S", "M"], [50, 50], [0.4, 0.6]
    assert advice_of(*curve, lost=[0, 25]) == advice_of(*curve) == "Buy more M (+10.0); less S (-10.0)."
    assert advice_of(*curve, lost=[1, 1]).endswith("Stock-outs explain little of this.")
