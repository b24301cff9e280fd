"""The advisor on scales with two axes, and with half sizes."""

import json
from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from safetensors.numpy import load_file

from sizerun.advisor import Advisor
from sizerun.advisor.history.assortment import assort, offer_table
from sizerun.advisor.history.scales import fit_scales
from sizerun.sizes import read_sizes

BANDS, CUPS = (30, 32, 34, 36, 38), "ABCDE"
BRAS = [f"{band}{cup}" for band in BANDS for cup in CUPS]


@pytest.fixture(scope="module")
def bras():
    """The advisor of a shop where a third of the bras are a band or a cup off, and come back for that."""
    random = np.random.default_rng(0)
    misses = [(0, 0)] * 8 + [(-1, 0), (1, 0), (0, -1), (0, 1)]
    lines = []
    for customer in range(1_500):
        body = random.integers(5, size=2)
        for day in random.integers(300, size=random.integers(1, 6)).tolist():
            band, cup = ordered = (body + misses[random.integers(len(misses))]).clip(0, 4)
            outcome = ("too_small", "kept", "too_large")[(ordered - body).sum() + 1]
            when = date(2025, 1, 1) + timedelta(day)
            lines.append((f"c{customer}", f"s{random.integers(20)}", f"{BANDS[band]}{CUPS[cup]}", when, outcome))
    orders = pl.DataFrame(lines, ["customer", "style", "size", "date", "outcome"], orient="row")
    catalog = pl.DataFrame({"style": [f"s{at}" for at in range(20)], "sizes": [BRAS[::-1]] * 20, "category": "Bras"})
    return Advisor.fit(orders, catalog, members=1)


def after(advisor, *lines):
    """The advisor, with one shopper who has these sizes and outcomes; and a query of theirs."""
    rows = [("shopper", f"s{at}", size, date(2025, 9, 1), outcome) for at, (size, outcome) in enumerate(lines)]
    history = pl.DataFrame(rows, ["customer", "style", "size", "date", "outcome"], orient="row")
    return advisor.using(history), pl.DataFrame({"customer": ["shopper"], "style": "s19"})


def assorted(purchases):
    """The offers of one style, whose sizes were bought so many times each."""
    products = pl.DataFrame({"style": "a", "size": list(purchases), "brand": "b", "category": "c"})
    scales = fit_scales(products.with_columns(purchases=pl.Series(purchases.values())), read_sizes(purchases))
    return assort(offer_table(products, None, None), scales)


def test_a_bra_that_was_too_small_may_need_the_next_cup_or_the_next_band(bras):
    advisor, query = after(bras, ("34C", "too_small"))
    chances = advisor.probabilities(query)
    assert chances["size"].to_list() == BRAS
    assert set(chances.top_k(2, by="probability")["size"]) == {"34D", "36C"}
    assert "34C was too small for you" in advisor.predict(query)["reason"].item()


def test_the_second_best_bra_may_be_the_next_cup(bras):
    advisor, query = after(bras, ("34C", "kept"), ("34D", "kept"))
    examples = advisor.examples(advisor.read(query))
    choices = advisor.choose(examples)
    assert {BRAS[choices.best[0]], BRAS[choices.neighbour[0]]} == {"34C", "34D"}


def test_the_next_waist_is_one_of_the_same_length():
    assortment = assorted({"32x34": 9, "30x32": 9, "34x32": 9, "30x34": 9, "32x32": 9})
    labels = assortment.labels.to_list()
    assert labels == ["30x32", "30x34", "32x32", "32x34", "34x32"]
    found = [labels[2 + distance] if distance else None for distance in assortment.offers["neighbour"][2]]
    assert found == ["30x32", "34x32", None, "32x34"]


@pytest.mark.parametrize(
    ("purchases", "whole_size"),
    [
        ({"7": 50, "7.5": 60, "8": 70, "8.5": 60, "9": 50}, 1),
        ({"3": 1, "4": 90, "5": 1, "7": 1, "8": 99, "9": 1, "12": 80}, 4),
    ],
)
def test_a_whole_size_is_not_a_half_size_nor_the_gap_to_a_rare_one(purchases, whole_size):
    assert set(assorted(purchases).offers["whole_size"]) == {whole_size}


def test_an_advisor_that_was_saved_with_one_axis_keeps_to_it(bras, tmp_path):
    bras.save(tmp_path / "first")
    assert {"ladders/ladder", "network 0/rungs.weight"} <= set(load_file(tmp_path / "first" / "weights.safetensors"))
    manifest = json.loads((tmp_path / "first" / "model.json").read_text())
    del manifest["axes"]
    (tmp_path / "first" / "model.json").write_text(json.dumps(manifest))
    Advisor.load(tmp_path / "first").save(tmp_path / "again")
    sizes = Advisor.load(tmp_path / "again").probabilities(pl.DataFrame({"style": ["s0"]}))["size"]
    assert sizes.str.tail(1).rle_id().max() == len(CUPS) - 1  # a cup at a time, as its networks learned them
