from dataclasses import replace

import polars as pl
import pytest

from sizerun.planning import buy
from sizerun.planning.result import OURS, PLAIN_SHARES
from sizerun.report.outlook import gains

CURVES = pl.DataFrame({"size": ["XS", "S", "M"], "share": [0.2, 0.3, 0.5]})
PACKS = pl.DataFrame({"pack": "A", "size": ["XS", "S", "M"], "units": [0, 2, 3]})


def plan_of(units):
    return pl.DataFrame({"style": "tee", "store": list(units), "units": list(units.values())})


def selling(ours, theirs):
    """A buy whose styles are expected to sell so much, beside one on plain shares."""
    result = buy(CURVES, plan_of({"Leeds": 10}))
    rows = [
        {"buy": name, "style": f"s{at}", "units": 2000, "sold": sold, "lost": 1.0, "left_over": 2000 - sold}
        for name, styles in ((OURS, ours), (PLAIN_SHARES, theirs))
        for at, sold in enumerate(styles)
    ]
    return replace(result, scan=lambda name: pl.LazyFrame(rows) if name == "styles" else result.scan(name))


def test_each_store_has_its_units_and_share(text_of):
    result = buy(CURVES, plan_of({"Hull": 10, "<b>Leeds</b>": 30}))
    assert "| <b>Leeds</b> | 30 | 75.0% | | Hull | 10 | 25.0%" in text_of(result)
    assert "table" not in vars(result)  # it was never collected


def test_a_thousand_stores_show_as_the_largest_and_the_smallest(text_of):
    text = text_of(buy(CURVES, plan_of({f"Shop {at}": at for at in range(1, 1001)})))
    assert text.count("| Shop ") == 59
    assert "| Shop 1000 | 1,000 |" in text
    assert "| Shop 1 | 1 |" in text
    assert f"| (941 other stores) | {sum(range(30, 971)):,} |" in text


def test_a_buy_for_the_chain_alone_lists_no_stores(text_of):
    assert "Units by store" not in text_of(buy(CURVES, pl.DataFrame({"style": ["tee"], "units": [10]})))


def test_a_gain_is_the_difference_of_the_figures_shown(text_of):
    text = text_of(selling([100.3, 95.3], [90.0, 95.4]))
    assert "| 196 |" in text
    assert "| 185 |" in text
    assert "+11 units sold, beside" in text
    assert "| +11 | s1" in text


def test_a_gain_of_next_to_nothing_is_called_so(text_of):
    result = selling([1959.6], [1957.4])
    assert "Much the same as a buy on plain sales shares: +3 units sold" in text_of(result)
    assert "next to no difference (+3 units sold)" in str(gains(result)[0])


@pytest.mark.parametrize(("gap", "said"), [(0.0, False), (1e-6, False), (0.0123, True)])
def test_room_for_a_better_buy_is_said_only_if_there_is_any(gap, said, text_of):
    text = text_of(replace(buy(CURVES, plan_of({"Leeds": 10})), gap=gap))
    assert ("A better buy may exist" in text) == ("at most 1.23%" in text) == said
    assert "bound" not in text


def test_packs_show_what_they_hold_and_the_loose_units(text_of, run, tmp_path):
    plan = plan_of({"Leeds": 53, "Hull": 21})
    result = buy(CURVES, plan, packs=PACKS, top_up=True)
    loose = result.table.filter(pl.col("pack").is_null())["units"].sum()
    packed = 74 - loose
    assert loose > 1
    assert f"| A | 2 × S, 3 × M | {packed // 5} | {packed} | Loose units | In no pack | | {loose}" in text_of(result)

    curves_file, plan_file, packs_file = (tmp_path / f"{name}.csv" for name in ("curves", "plan", "packs"))
    for table, path in ((CURVES, curves_file), (plan, plan_file), (PACKS, packs_file)):
        table.write_csv(path)
    _, printed = run("buy", curves_file, plan_file, "--packs", packs_file, "--top-up")
    assert f"{packed} units in {packed // 5} packs, and {loose} loose units." in printed
    assert "Leeds 53 71.6% Hull 21 28.4%" in " ".join(printed.split())
    assert "bound" not in printed


def test_a_buy_of_bras_stands_in_a_grid(show):
    curves = pl.DataFrame({"size": ["32B", "32C", "34B", "34C"], "share": [0.1, 0.2, 0.3, 0.4]})
    result = buy(curves, plan_of({"Leeds": 100}))
    page = show(result)
    assert page.locator(".size-grid tr").count() == 2
    assert page.locator(".size-grid b").all_text_contents() == [str(units) for units in result.table["units"]]
