"""What every network promises."""

import json
from datetime import date, timedelta

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from sizerun.advisor import Advisor
from sizerun.errors import InputError, OutputError

DAY = date(2026, 3, 1)


@pytest.fixture(scope="module", params=["candidate", "published"])
def model(request, advisor, webshop):
    if request.param == "candidate":
        return advisor
    return Advisor.fit(webshop.orders, webshop.catalog, network="published", width=32, epochs=9, members=1)


@pytest.fixture(scope="module")
def queries(webshop):
    return webshop.queries.drop("true_size")


def test_each_query_gets_an_offered_size_in_order(model, webshop, queries):
    advice = model.predict(queries)
    assert_frame_equal(advice.select("customer", "style"), queries)
    assert advice.join(webshop.catalog, ["style", "size"], "anti").is_empty()
    assert advice.select(pl.col("size_set").str.split("; ").list.contains(pl.col("size")).all()).item()
    sums = model.probabilities(queries).group_by("query").agg(pl.sum("probability"))["probability"]
    assert sums.to_list() == pytest.approx([1] * queries.height)


def test_it_beats_the_most_popular_size(model, webshop, queries):
    popular = webshop.orders.group_by("style").agg(pl.col("size").mode().min())
    plain = webshop.queries.join(popular, "style").select(pl.col("size") == pl.col("true_size")).to_series().mean()
    assert (model.predict(queries)["size"] == webshop.queries["true_size"]).mean() > plain + 0.05


def test_an_answer_does_not_depend_on_its_batch(model, queries):
    mixed = queries.head(90).with_columns(date=pl.Series([None, DAY, date(2026, 6, 1)] * 30))
    together = model.predict(mixed, passes=4)
    assert_frame_equal(model.predict(mixed.reverse(), passes=4).reverse(), together, check_exact=True)
    alone = pl.concat(model.predict(mixed[row], passes=4) for row in range(0, 90, 7))
    assert_frame_equal(alone, together.gather_every(7), check_exact=True)


def test_a_dated_query_uses_only_earlier_days(model, webshop, queries):
    for day in (DAY, date(2026, 5, 25)):
        dated = queries.with_columns(date=day)
        earlier = model.using(webshop.orders.filter(pl.col("date") < day))
        assert_frame_equal(earlier.predict(dated), model.predict(dated))
    assert not model.predict(dated.with_columns(date=day + timedelta(9)))["probability"].equals(
        model.predict(dated)["probability"]
    )


def test_what_is_new_gets_an_answer_and_no_recommendation(model, webshop):
    known = webshop.queries.row(0, named=True)
    new = {"customer": ["nobody", None, known["customer"]], "style": [known["style"], known["style"], "new"]}
    advice = model.predict(pl.DataFrame(new | {"brand": [None, None, "new"], "category": [None, None, "new"]}))
    assert advice["size"].null_count() == 0
    assert "recommend" not in advice["decision"]
    assert advice["reason"][2].startswith("We do not know which sizes")


def test_no_queries_give_an_empty_table(model, queries):
    assert model.predict(queries.clear()).schema == model.predict(queries.head(1)).schema


def test_a_saved_advisor_gives_the_same_advice(model, queries, tmp_path):
    model.save(tmp_path / "model")
    assert_frame_equal(Advisor.load(tmp_path / "model").predict(queries), model.predict(queries), check_exact=True)


def test_the_same_seed_gives_the_same_advisor_whatever_the_order_of_the_rows(webshop, queries):
    first, second, other = (
        Advisor.fit(orders, webshop.catalog, epochs=1, members=2, seed=seed).predict(queries)
        for orders, seed in ((webshop.orders, 1), (webshop.orders.reverse(), 1), (webshop.orders, 2))
    )
    assert_frame_equal(first, second)
    assert not first.equals(other)


def test_a_damaged_or_later_model_is_refused(advisor, tmp_path):
    advisor.save(tmp_path)
    (tmp_path / "weights.safetensors").write_bytes(b"cut short")
    with pytest.raises(InputError, match="damaged"):
        Advisor.load(tmp_path)
    manifest = json.loads((tmp_path / "model.json").read_text())
    (tmp_path / "model.json").write_text(json.dumps(manifest | {"version": 99}))
    with pytest.raises(InputError, match="Upgrade sizerun"):
        Advisor.load(tmp_path)


def test_saving_never_replaces_other_files(advisor, tmp_path):
    advisor.save(tmp_path)
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(OutputError, match="would be lost"):
        advisor.save(tmp_path)
    assert (tmp_path / "notes.txt").read_text() == "mine"
