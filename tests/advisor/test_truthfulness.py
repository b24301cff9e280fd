"""The advisor says nothing false: not of returns, nor of fit, nor of sizes that it has never seen."""

import re
from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest

from sizerun.advisor import Advisor, find_flags
from sizerun.sample import WebshopSettings, simulate_webshop


@pytest.fixture(scope="module")
def ranked(webshop):
    return webshop.catalog.cast(pl.String).with_columns(rank=pl.int_range(pl.len()).over("style"))


@pytest.fixture(scope="module")
def advice(advisor, webshop, ranked):
    """On every style that a customer has ordered."""
    asked = webshop.orders.drop_nulls("customer").select(pl.col("customer", "style").cast(pl.String)).unique()
    return advisor.predict(asked.sort(pl.all())).join(ranked, ["style", "size"])


def test_a_size_that_came_back_is_not_advised_nor_any_beyond_it(advice, webshop, ranked):
    lines = webshop.orders.cast({pl.Categorical: pl.String}).join(ranked, ["style", "size"])
    back = lines.filter(pl.col("outcome").str.starts_with("too")).select("customer", "style", "outcome", back="rank")
    spoken = advice.filter(pl.col("decision") != "abstain").join(back, ["customer", "style"])
    named = pl.concat([spoken.select("outcome", "back", "style", size=name) for name in ("size", "other_size")])
    way = pl.when(outcome="too_small").then(1).otherwise(-1)
    further = named.join(ranked, ["style", "size"]).select(way * (pl.col("rank") - pl.col("back"))).to_series()
    assert (len(further) > 500, further.min()) == (True, 1)


def test_a_reason_cites_the_advised_size_or_says_which_way_to_go(advice, ranked):
    rank, moved = {(style, size): at for style, size, at in ranked.select("style", "size", "rank").rows()}, 0
    for row in advice.filter(pl.col("decision") != "abstain").iter_rows(named=True):
        kept = re.search(
            rf"ou kept (.+?) (?:once|twice|\d+ times) in (?:this|{row['style'].rpartition(' ')[0]})", row["reason"]
        )
        if kept and (apart := row["rank"] - rank.get((row["style"], kept[1]), row["rank"])):
            assert re.search(rf"go .*{'up' if apart > 0 else 'down'}", row["reason"]), row
            moved += 1
        assert not re.search("runs small, so go [^.]*down|runs large, so go [^.]*up", row["reason"])
    assert moved > 10


def test_reasons_and_flags_agree(advisor, webshop):
    flags = find_flags(webshop.orders, webshop.catalog).all.filter(level="style")
    said = advisor.predict(flags.select("style"))["reason"].str.extract("this style (runs (?:small|large))")
    assert said.to_list() == [verdict if verdict.startswith("runs") else None for verdict in flags["verdict"]]
    assert flags["returns_at_stake"].is_sorted(descending=True)
    counted = webshop.orders.filter(style=flags["style"][0], outcome="too_small").height
    assert (flags["too_small"][0], flags.filter(verdict="runs small")["sentence"].str.contains("larger|up").all()) == (
        counted,
        True,
    )


def test_flags_without_a_catalog_compare_like_with_like():
    shop = simulate_webshop(WebshopSettings(1_500, 12_000, brands=1, styles=60, size_systems=1, seed=3))
    code = pl.col("style").cast(pl.String).rank("dense").cast(pl.String)
    truth = shop.offsets.join(shop.orders, "style", "semi").select(style=code, true=pl.col("shift") - pl.mean("shift"))
    bare = shop.orders.with_columns(style=code, size=pl.col("size").cast(pl.String).str.replace(r"^(UK |EU |W)", ""))
    flags = find_flags(bare).all.join(truth, "style")
    assert (flags["shift"] - flags["true"]).abs().quantile(0.9) < 0.35
    assert flags.filter(pl.col("true").abs() < 0.1)["verdict"].str.starts_with("runs").sum() == 0


@pytest.mark.parametrize("labels", ["{}".format, "EU {}".format])
def test_sizes_under_new_labels_get_no_advice(advisor, webshop, labels):
    dresses = webshop.catalog.cast(pl.String).filter(pl.col("size").str.starts_with("UK"), category="Dresses")
    relabelled = dresses.with_columns(size=pl.Series([labels(int(size[3:]) + 28) for size in dresses["size"]]))
    asked = webshop.queries.join(dresses, "style", "semi")
    before, after = (one.predict(asked)["decision"] for one in (advisor, advisor.using(catalog=relabelled)))
    assert ((before == "recommend").any(), set(after)) == (True, {"abstain"})


def test_a_usual_size_of_another_country_is_converted(advisor, webshop):
    style = webshop.catalog.filter(category="Dresses", size="UK 14")["style"][0]
    home, abroad, unknown = advisor.predict(pl.DataFrame({"style": style, "wears": ["UK 14", "FR 44", "34DD"]})).rows(
        named=True
    )
    assert (abroad["size"], "which is about UK 14" in abroad["reason"]) == (home["size"], True)
    assert (unknown["decision"], "cannot convert 34DD" in unknown["reason"]) == ("abstain", True)


def test_advice_for_children_ages_with_them_and_flags_no_style():
    random, sizes, start, rows = np.random.default_rng(0), list(range(92, 171, 6)), date(2023, 1, 1), []
    heights = random.uniform(92, 130, 500)

    def size(child, day):
        return str(sizes[round((heights[child] + 6.5 * day / 365 - 92) / 6)])

    for child in range(500):
        for day in random.integers(0, 400 if child < 100 else 1_000, 6).tolist():
            rows.append((f"c{child}", start + timedelta(day), f"Tee {day // 120}", size(child, day), "kept"))
    orders = pl.DataFrame(rows, ["customer", "date", "style", "size", "outcome"], orient="row")
    advisor = Advisor.fit(orders, members=1)
    advice = advisor.predict(pl.DataFrame({"customer": [f"c{child}" for child in range(100)], "style": "Tee 7"}))
    right = advice["size"] == pl.Series([size(child, 1_000) for child in range(100)])
    assert (right.mean() > 0.7, "children grow" in advice["reason"][0]) == (True, True)
    assert find_flags(orders).table.is_empty()


def test_a_style_that_most_people_exchange_is_advised_a_size_up():
    random, sizes, rows = np.random.default_rng(0), ["XS", "S", "M", "L", "XL"], []
    for customer in range(900):
        own = 1 + customer % 3
        for turn, style in enumerate(random.choice(5, 3, replace=False)):
            day = date(2026, 1, 1) + timedelta(customer // 6 + 50 * turn)
            comes_back = style == 0 and random.random() < 0.75
            rows.append((f"c{customer}", day, f"T{style}", sizes[own], "too_small" if comes_back else "kept"))
            rows += [(f"c{customer}", day + timedelta(9), "T0", sizes[own + 1], "kept")] * int(comes_back)
    orders = pl.DataFrame(rows, ["customer", "date", "style", "size", "outcome"], orient="row")
    usual = orders.filter(pl.col("style").ne("T0").all().over("customer"), size="M")["customer"].unique()
    advice = Advisor.fit(orders, members=1).predict(pl.DataFrame({"customer": usual, "style": "T0"}))
    assert (advice["size"] == "L").mean() > 0.95
    assert "this style runs small, so go one size up" in advice["reason"][0]
