"""The library as it is met in a notebook."""

import json
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import vl_convert
from polars.testing import assert_frame_equal
from sklearn.linear_model import LogisticRegression

import sizerun
from sizerun.advisor import audit, evaluate, find_flags
from sizerun.errors import InputError, OutputError
from sizerun.sample import ChainSettings, WebshopSettings, simulate_chain, simulate_webshop
from sizerun.weights import MetricWeightedClassifier

ROOT = Path(__file__).parent.parent
MARKUP = "<script>Tee</script>"


@pytest.fixture(scope="module")
def sales():
    return simulate_chain(ChainSettings(stores=4)).sales.with_columns(
        pl.col("group").cast(pl.String).replace("T-shirts", MARKUP)
    )


@pytest.fixture(scope="module")
def curves(sales):
    return sizerun.fit_curves(sales, by=["group", "store"])


def result_of(kind, sales, curves):
    if kind == "tuning":
        x = np.random.default_rng(0).normal(size=(1_500, 2))
        model = MetricWeightedClassifier(LogisticRegression(C=0.01), "balanced_accuracy", max_fits=6, random_state=0)
        return model.fit(x, x[:, 0] > 1.2).result_
    if kind in ("curves", "buy"):
        plan = pl.DataFrame({"style": ["New"], "group": [MARKUP], "units": [300]})
        return curves if kind == "curves" else sizerun.buy(curves, plan)
    if kind in ("stockouts", "backtest"):
        return getattr(sizerun, kind)(sales)
    shop = simulate_webshop(WebshopSettings(customers=300, orders=3_000))
    if kind == "flags":
        return find_flags(shop.orders, shop.catalog)
    return {"evaluation": evaluate, "audit": audit}[kind](shop.orders, shop.catalog, epochs=1, members=1)


@pytest.mark.parametrize("kind", ["curves", "buy", "stockouts", "backtest", "tuning", "flags", "evaluation", "audit"])
def test_a_result_shows_itself_and_comes_back_whole(kind, sales, curves, tmp_path):
    result = result_of(kind, sales, curves)
    result.save(tmp_path / "saved")
    result.save(tmp_path / "saved")
    loaded = type(result).load(tmp_path / "saved")
    for name in result.TABLES:
        assert_frame_equal(getattr(loaded, name), getattr(result, name), check_row_order=False)
        assert loaded.to_pandas(name).shape == getattr(result, name).shape
    assert [note.text for note in loaded.notes] == [note.text for note in result.notes]
    assert (repr(loaded), len(repr(result)) < 100) == (repr(result), True)
    assert ("<table" in loaded._repr_html_(), "<script" in loaded._repr_html_()) == (True, False)
    assert "role-mark" in vl_convert.vegalite_to_svg(loaded.chart().to_dict())


def test_saved_curves_give_the_same_buy_and_replace_nothing_else(curves, tmp_path):
    curves.save(tmp_path / "curves")
    plan = pl.DataFrame({"style": ["New"], "group": [MARKUP], "units": [300]})
    order = sizerun.buy(sizerun.Curves.load(tmp_path / "curves"), plan)
    assert_frame_equal(order.table, sizerun.buy(curves, plan).table)
    with pytest.raises(OutputError, match="would be lost"):
        order.save(tmp_path / "curves")
    manifest = next((tmp_path / "curves").glob("*.json"))
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"version": 99}))
    with pytest.raises(InputError, match="later sizerun"):
        sizerun.Curves.load(tmp_path / "curves")


def test_a_chart_is_of_the_curve_that_was_asked_for(curves):
    store = curves.table["store"][0]
    rows = curves.chart(group=MARKUP, store=store).to_dict()["datasets"]["rows"]
    assert [row["share"] for row in rows] == curves.table.filter(group=MARKUP, store=store)["share"].to_list()
    with pytest.raises(InputError, match="is not among"):
        curves.chart(group="Hats")


def test_the_names_can_be_found_after_a_bare_import():
    script = "import sizerun; print('fit_curves' in dir(sizerun), 'HingeRanker' in dir(sizerun.weights))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == ["True", "True"]
    with pytest.raises(TypeError, match="Did you mean max_fits"):
        MetricWeightedClassifier(LogisticRegression(), max_fit=3)


def test_the_reference_is_that_of_the_docstrings():
    script = runpy.run_path(str(ROOT / "docs" / "reference.py"))
    assert script["PAGE"].read_text(encoding="utf-8") == script["page"](), "Run python docs/reference.py"


def example(name):
    return runpy.run_path(str(ROOT / "examples" / f"{name}.py"))["main"]()


def test_each_example_ends_as_its_story_says():
    ours, plain = example("size_curves")["lost"]
    assert ours < plain
    assert example("size_advice").filter(pl.col("decision") != "abstain")["right"].min() > 0.75
    assert example("shop_assistant") == ["Green-Linen-Beach-Dress"]
