import re
from datetime import date

import polars as pl
import pytest

from sizerun.advisor import Advisor
from sizerun.errors import InputError

ORDERED = date(2026, 5, 1)


@pytest.fixture(scope="module")
def style(webshop):
    """The best seller, with its sizes from small to large."""
    name = webshop.orders["style"].mode().min()
    rows = webshop.catalog.filter(style=name)
    return rows.row(0, named=True) | {"sizes": rows["size"].to_list()}


@pytest.fixture(scope="module")
def place(advisor, style):
    """The expected step on the style's scale, for a shopper with some lines in it."""

    def place(*lines, **query):
        usual = {"customer": "shopper", "style": style["style"], "date": ORDERED, "outcome": "kept"}
        history = [usual | line | {"size": style["sizes"][line["size"]]} for line in lines]
        model = advisor.using(pl.DataFrame(history)) if lines else advisor
        chances = model.probabilities(pl.DataFrame([{"customer": "shopper", "style": style["style"]} | query]))
        return sum(step * chance for step, chance in enumerate(chances["probability"]))

    return place


def test_new_orders_change_the_advice_without_training(place):
    assert place({"size": 1}) == pytest.approx(1, abs=0.5)
    assert place({"size": 4}) == pytest.approx(4, abs=0.5)


def test_a_return_moves_the_advice_the_right_way(place):
    large, kept, small = (place({"size": 2, "outcome": one}) for one in ("too_large", "kept", "too_small"))
    assert large + 0.5 < kept < small - 0.5


def test_of_two_sizes_the_kept_one_counts(place):
    returned = {"outcome": "returned"}
    assert place({"size": 2}, {"size": 3} | returned) + 0.5 < place({"size": 2} | returned, {"size": 3})


def test_an_outcome_counts_from_its_date(place):
    small, unknown = (
        {"size": 2, "outcome": one, "outcome_date": date(2026, 5, 9)} for one in ("too_small", "too_large")
    )
    assert place(small, date=date(2026, 5, 8)) == place(unknown, date=date(2026, 5, 8))
    assert place(small, date=date(2026, 5, 9)) > place(unknown, date=date(2026, 5, 9)) + 1


def test_a_line_with_no_outcome_is_kept_once_the_window_has_passed(advisor, style):
    line = {"customer": "shopper", "style": style["style"], "size": style["sizes"][2], "date": ORDERED}
    asked = pl.DataFrame([line | {"date": day} for day in (date(2026, 5, 20), date(2026, 6, 5))])
    waiting, kept = advisor.using(pl.DataFrame([line])).predict(asked)["reason"]
    assert ("ou ordered" in waiting, "ou kept" in kept) == (True, True)


def test_what_a_shopper_wears_or_weighs_is_enough(place, style):
    small, large = (place(wears=f"{style['sizes'][at]} in {style['brand']}") for at in (1, 4))
    assert small + 1.5 < large
    assert place(height_cm=160, weight_kg=52) + 1.5 < place(height_cm=180, weight_kg=98)


def test_one_category_tells_of_another(advisor, webshop):
    asked = webshop.queries.join(webshop.catalog.unique("style").select("style", "category"), "style")
    lines = webshop.orders.drop("height_cm", "weight_kg").join(webshop.catalog, ["style", "size"])
    others = lines.join(asked, ["customer", "category"], "anti")
    asked = asked.join(others, "customer", "semi")
    informed, blind = (
        (advisor.using(others).predict(queries)["size"] == asked["true_size"]).mean()
        for queries in (asked, asked.drop("customer"))
    )
    assert informed > blind + 0.12


def test_only_sizes_in_stock_are_advised_and_a_sold_out_one_is_not_replaced(advisor, style):
    sizes = style["sizes"]
    lines = pl.DataFrame({"date": [date(2026, month, 1) for month in (2, 3, 4)]}).with_columns(
        customer=pl.lit("shopper"), style=pl.lit(style["style"]), size=pl.lit(sizes[2]), outcome=pl.lit("kept")
    )
    asked = {"customer": "shopper", "style": style["style"], "sizes": [sizes, sizes[:2] + sizes[3:]]}
    full, sold_out = advisor.using(lines).predict(pl.DataFrame(asked)).rows(named=True)
    assert (full["size"], full["decision"]) == (sizes[2], "recommend")
    assert (sold_out["size"] != sizes[2], sold_out["decision"]) == (True, "abstain")


def test_every_reason_is_true_to_the_orders(advisor, webshop):
    lines, checked = webshop.orders.join(webshop.catalog, ["style", "size"]).filter(outcome="kept"), 0
    asked = webshop.queries.join(webshop.catalog.unique("style").drop("size"), "style", maintain_order="left")
    for query, reason in zip(asked.rows(named=True), advisor.predict(asked)["reason"], strict=True):
        if found := re.search(r"ou kept (.+?) (once|twice|\d+ times) in (this style|this brand's )?(.*?)[;.]", reason):
            scope = {"style": query["style"]} if found[3] == "this style" else {"category": found[4]}
            scope |= {"brand": query["brand"]} if found[3] == "this brand's " else {}
            times = {"once": 1, "twice": 2}.get(found[2]) or int(found[2].split()[0])
            assert lines.filter(customer=query["customer"], size=found[1], **scope).height == times
            checked += 1
        if "this style runs" in reason:
            shifts = webshop.offsets.with_columns(pl.col("shift") - pl.mean("shift").over("category"))
            assert (shifts.filter(style=query["style"])["shift"].item() > 0) == ("runs small" in reason)
    assert checked > 300


def test_a_higher_accuracy_means_less_advice_that_is_right_more_often(advisor, webshop):
    def advised(**target):
        advice = advisor.predict(webshop.queries, **target)
        return (advice["size"] == webshop.queries["true_size"]).filter(advice["decision"] == "recommend")

    loose, strict = advised(accuracy=0.7), advised(accuracy=0.85)
    assert (len(loose) > 1.5 * len(strict) > 0, strict.mean() > loose.mean()) == (True, True)
    assert advisor.promise(coverage=0.3).coverage == pytest.approx(0.3, abs=0.01)


def test_between_names_two_neighbours(advisor, webshop):
    between = advisor.predict(webshop.queries).filter(decision="between")
    steps = webshop.catalog.select("style", "size", step=pl.int_range(pl.len()).over("style"))
    both = between.join(steps, ["style", "size"]).join(steps.rename({"size": "other_size"}), ["style", "other_size"])
    assert (both["step"] - both["step_right"]).abs().to_list() == [1] * between.height != []


def test_addresses_and_after_purchase_columns_stay_out_of_the_model(webshop, tmp_path):
    mailed = pl.format("{}@example.com", "customer").alias("customer")
    orders = webshop.orders.with_columns(mailed, phone=pl.lit("555 0100"), rating=pl.col("size"))
    advisor = Advisor.fit(orders, epochs=1)
    advisor.save(tmp_path)
    assert not re.search("phone|rating", " ".join(advisor.traits))
    for path in tmp_path.iterdir():
        text = pl.read_parquet(path).write_ndjson().encode() if path.suffix == ".parquet" else path.read_bytes()
        assert not re.search(rb"(?i)example\.com|555 0100", text)
    asked = orders.filter(outcome="kept").drop_nulls("customer").select(pl.col("customer").str.to_uppercase(), "style")
    assert "ou kept" in Advisor.load(tmp_path).predict(asked.head(1))["reason"].item()


@pytest.mark.parametrize(("rows", "message"), [(slice(60), "too little data"), (slice(0), "no rows")])
def test_too_little_data_gets_a_plain_explanation(webshop, rows, message):
    with pytest.raises(InputError, match=message):
        Advisor.fit(webshop.orders[rows], webshop.catalog)


@pytest.mark.parametrize(
    "settings", [{"accuracy": 80}, {"accuracy": 0.8, "coverage": 0.5}, {"network": "forest"}, {"device": "abacus"}]
)
def test_a_bad_setting_is_named(webshop, settings):
    with pytest.raises(InputError, match=f"`{next(iter(settings))}"):
        Advisor.fit(webshop.orders, **settings)
