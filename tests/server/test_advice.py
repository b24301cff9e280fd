import asyncio
import datetime as dt
import json
import threading

import polars as pl
import pytest
import sqlalchemy as sa

from sizerun.advisor import Advisor
from sizerun.server.db.tables import SCHEMA
from sizerun.server.live.batching import Batcher


def test_advice_is_that_of_predict(client, advisor, webshop, line):
    queries = webshop.queries.head(30).drop("true_size").with_columns(height_cm=170, date=pl.lit("2026-02-01"))
    for table in (queries, queries.drop("date"), queries.with_columns(wears=pl.lit("M"), style=pl.col("style") + "x")):
        expected = json.loads(advisor.predict(table).write_json())
        assert client.ask("POST", "/v1/advice/batch", table.to_dicts()) == expected
        assert client.advice(**table.row(0, named=True)) == expected[0]
    assert 'seconds_count{route="/v1/advice",status="200"} 3' in client.get("/metrics").text
    client.ask("POST", "/v1/orders", [line])  # which puts another's lines in the same batch
    assert (
        client.ask("POST", "/v1/advice/batch", [{"customer": line["customer"], "style": "x"}, *table.to_dicts()])[1:]
        == expected
    )


def test_an_order_and_its_later_outcome_change_the_next_advice_on_every_server(client, serve, line):
    other = serve()

    def advice():
        return other.advice(customer="ann@EXAMPLE.com", style=line["style"])

    assert "know nothing" in advice()["reason"]
    assert client.ask("POST", "/v1/orders", [line, line]) == {"added": 1, "changed": 0, "unchanged": 0}
    assert client.ask("POST", "/v1/orders", [line])["unchanged"] == 1
    assert f"ou ordered {line['size']} in this style" in advice()["reason"]
    assert advice()["size"] == line["size"]
    client.ask("POST", "/v1/orders", [{"id": line["id"], "outcome": "too_small", "outcome_date": "2026-06-29"}])
    assert ("too small for you" in advice()["reason"], advice()["size"] != line["size"]) == (True, True)
    client.ask("POST", "/v1/orders", [{"id": line["id"], "outcome": "cancelled"}])
    assert "know nothing" in advice()["reason"]


def test_new_orders_and_outcomes_add_to_a_known_customers_history(client, advisor, webshop, line, regular):
    orders = webshop.orders.cast(pl.String)
    old = orders.filter(customer=regular, outcome="kept").row(-1, named=True)
    new = line | {"customer": regular, "outcome": "kept", "date": "2026-06-07"}
    client.ask("POST", "/v1/orders", [new, {"id": old["id"], "outcome": "too_large"}])
    changed = pl.DataFrame([new, old | {"outcome": "too_large"}])
    history = pl.concat([orders.filter(pl.col("id") != old["id"]), changed], how="diagonal_relaxed")
    queries = changed.select("customer", "style")
    expected, found = (
        advisor.using(history).predict(queries),
        client.ask("POST", "/v1/advice/batch", queries.to_dicts()),
    )
    assert [one["reason"] for one in found] == expected["reason"].to_list()
    assert [one["probability"] for one in found] == pytest.approx(expected["probability"].to_list(), abs=0.02)


@pytest.mark.parametrize(
    "fault",
    [{"size": None}, {"date": "soon"}, {"outcome_date": "2020-01-01"}, {"id": "new-1", "customer": "bob"}],
)
def test_one_bad_line_stores_nothing(serve, line, fault):
    client = serve()
    assert client.post("/v1/orders", json=[line, line | {"id": "2"} | fault]).status_code == 422
    assert client.get(f"/v1/customers/{line['customer']}").status_code == 404


def test_a_size_that_is_out_of_stock_is_not_advised(client, webshop, line):
    client.ask("POST", "/v1/orders", [line | {"id": n, "outcome": "kept"} for n in "abcd"])
    query = {"customer": line["customer"], "style": line["style"]}
    sizes = webshop.catalog.filter(style=line["style"])["size"].to_list()

    def with_stock(units):
        client.ask(
            "POST", "/v1/stock", [{"style": line["style"].upper(), "size": s, "units": n} for s, n in units.items()]
        )
        return client.advice(**query)

    gone = with_stock({line["size"]: 0})
    assert (gone["decision"], gone["size"] != line["size"], "out of stock" in gone["reason"]) == ("abstain", True, True)
    assert with_stock(dict.fromkeys(sizes, 0))["reason"] == "This style is sold out."
    back = with_stock(dict.fromkeys(sizes, 2))
    assert (back["decision"], back["size"]) == ("recommend", line["size"])
    assert client.advice(**query, sizes=[one for one in sizes if one != line["size"]]) == gone


def test_the_threshold_can_be_chosen(client, advisor, webshop):
    queries = webshop.queries.head(100).drop("true_size")
    client.ask("PUT", "/v1/advisor/policy", {"accuracy": 0.6})
    found = [one["decision"] for one in client.ask("POST", "/v1/advice/batch", queries.to_dicts())]
    assert (
        found
        == advisor.predict(queries, accuracy=0.6)["decision"].to_list()
        != advisor.predict(queries)["decision"].to_list()
    )
    assert client.put("/v1/advisor/policy", json={"accuracy": 0.6, "coverage": 0.5}).status_code == 422


def test_advice_is_joined_to_the_orders_that_follow_it(client, webshop, line):
    client.shop._secret = b"seed"  # which draws the hold-out group
    client.ask("PUT", "/v1/advisor/policy", {"coverage": 1, "hold_out": 0.3})
    client.ask("POST", "/v1/orders", [line | {"customer": "c0", "outcome": "kept"}])  # before the advice
    advice = client.ask("POST", "/v1/advice/batch", [{"customer": f"c{n}", "style": line["style"]} for n in range(200)])
    held, shown = ([one for one in advice[1:] if one.get("held_out", False) is wanted] for wanted in (True, False))
    assert (40 < len(held) < 80, {one["decision"] for one in held}) == (True, {"abstain"})
    outcomes = [("too_small" if at < 10 else "returned" if at < 15 else "kept") for at in range(len(shown))]
    outcomes += ["returned" if at < 30 else "kept" for at in range(len(held))]
    bought = [
        line | {"id": one["customer"], "customer": one["customer"], "size": one["size"], "outcome": outcome}
        for one, outcome in zip(shown + held, outcomes, strict=True)
    ]
    client.ask("POST", "/v1/orders", bought)
    scores = client.ask("GET", "/v1/advice/scores")
    assert (scores["coverage"], scores["judged"]) == (1, len(shown) - 5)
    assert scores["accuracy"] == pytest.approx(1 - 10 / (len(shown) - 5))
    effect, (ours, theirs) = scores["effect_on_returns"], (15 / len(shown), 30 / len(held))
    # The binomial variance of each group, with the one imagined line that keeps it off zero.
    margin = 1.645 * sum((p * (1 - p) + 1 / n) / (n - 1) for p, n in ((ours, len(shown)), (theirs, len(held)))) ** 0.5
    assert [effect["change"], effect["high"] - effect["change"]] == pytest.approx([ours - theirs, margin], abs=1e-4)
    assert 'sizerun_advice_total{decision="held_out"}' in client.get("/metrics").text


def test_retraining_drops_no_request_and_erasing_reaches_every_model(client, serve, webshop, line, regular, tmp_path):
    client.ask("POST", "/v1/orders", [line | {"id": "telltale", "outcome": "kept"}, line | {"customer": regular}])
    other, query, codes = serve(), {"customer": regular, "style": line["style"]}, set()
    before = other.advice(**query)
    (training := threading.Thread(target=client.work, args=["advisor"])).start()
    while training.is_alive():
        codes.add(client.post("/v1/advice", json=query).status_code)
        training.join(0.1)
    assert (codes, client.advice(**query) != before) == ({200}, True)
    new = client.ask("GET", "/v1/advisor")["version"]
    assert client.ask("POST", "/v1/advisor/rollback") == {"version": "folder"}
    assert client.advice(**query) == before

    earlier = webshop.orders.filter(pl.col("outcome").ne_missing("cancelled"), customer=regular).height
    assert len(client.ask("GET", f"/v1/customers/{regular}")["orders"]) == earlier + 1
    assert "telltale" in Advisor.load(tmp_path / "results" / new / "advisor").memory.lines.frame["id"]
    for customer in (regular.lower(), line["customer"]):
        other.ask("GET", "/v1/advice/scores")
        assert [client.delete(f"/v1/customers/{customer}").status_code for _ in range(2)] == [204, 404]
    assert "know nothing" in other.ask("POST", "/v1/advice/batch?shown=false", [query])[0]["reason"]
    assert other.get(f"/v1/customers/{regular}").status_code == 404
    for path in tmp_path.rglob("history.parquet"):
        assert pl.read_parquet(path).filter((pl.col("customer") == regular) | (pl.col("id") == "telltale")).is_empty()
    with client.shop.engine.connect() as connection:
        assert [connection.scalars(sa.select(SCHEMA.tables[name].c.owner)).all() for name in ("orders", "advice")] == [
            [],
            [],
        ]
    assert not any(
        word in path.read_bytes() for word in (b"telltale", b"example.com") for path in tmp_path.glob("shop.db*")
    )


def test_a_new_shop_trains_on_an_upload_without_those_erased_meanwhile(serve, webshop, regular, line, tmp_path):
    client, orders = serve(), webshop.orders.tail(3_000)
    assert client.post("/v1/advice", json={"style": "tee"}).status_code == 409
    assert "no orders" in client.finish(client.ask("POST", "/v1/jobs", {"kind": "advisor"}))["message"]
    client.upload("orders", orders.with_columns(pl.col("customer") + "@example.com"))
    gone, kept = (f"{name}@example.com" for name in orders["customer"].drop_nulls().unique(maintain_order=True)[:2])
    client.delete(f"/v1/customers/{gone}")
    client.work("advisor")
    assert [client.get(f"/v1/customers/{one}").status_code for one in (gone, kept)] == [404, 200]
    assert ("orders" in client.ask("GET", "/v1/files"), client.get("/v1/reports/flags").status_code) == (False, 200)


def test_one_bad_request_does_not_spoil_its_batch():
    async def ask():
        batcher = Batcher(lambda numbers: [6 // one for one in numbers])
        return await asyncio.gather(*map(batcher, [1, 2, 0, 3]), return_exceptions=True)

    one, two, error, three = asyncio.run(ask())
    assert (one, two, type(error), three) == (6, 3, ZeroDivisionError, 2)


def test_live_results_wait_for_the_return_window_and_count_uploaded_orders(client, webshop, line):
    client.ask("PUT", "/v1/advisor/policy", {"coverage": 1})
    customers = [f"new{n}@example.com" for n in range(20)]
    asked = [{"customer": one, "style": style} for one in customers for style in (line["style"], "no such style")]
    size = client.ask("POST", "/v1/advice/batch", asked)[0]["size"]
    recent = (dt.date.today() - dt.timedelta(5)).isoformat()
    bought = [line | {"id": one, "customer": one, "size": size} for one in customers]
    client.ask("POST", "/v1/orders", [one | {"date": recent, "outcome": "too_small"} for one in bought[:3]])
    client.ask("POST", "/v1/orders", [one | {"date": recent} for one in bought[3:10]])
    scores = client.ask("GET", "/v1/advice/scores")
    assert [scores[name] for name in ("advice", "judged", "waiting", "accuracy")] == [20, 0, 10, None]
    client.upload("orders", pl.DataFrame(bought[10:]).with_columns(outcome=pl.Series([None] * 8 + ["too_large"] * 2)))
    client.work("advisor")
    scores = client.ask("GET", "/v1/advice/scores")
    assert [scores[name] for name in ("judged", "waiting", "accuracy")] == [10, 10, 0.8]
