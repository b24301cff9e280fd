import asyncio
import threading
import time

import httpx
import polars as pl
import pytest
import uvicorn
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from sizerun.advisor import Advisor
from sizerun.service import create_app, guard
from sizerun.service.batching import Batcher
from sizerun.shop import Shop
from sizerun.shop.database import SCHEMA


@pytest.fixture
def serve(tmp_path):
    """Starts a real server on loopback for the test's folder, and gives a client that has the key."""
    running = []

    def serve():
        server = uvicorn.Server(uvicorn.Config(create_app(Shop(tmp_path), "key"), "127.0.0.1", 0, log_level="error"))
        (thread := threading.Thread(target=server.run)).start()
        while thread.is_alive() and not server.started:
            time.sleep(0.01)
        url = f"http://127.0.0.1:{server.servers[0].sockets[0].getsockname()[1]}"
        running.append(
            (
                server,
                thread,
                httpx.Client(base_url=url, headers={"Authorization": "Bearer key"}, trust_env=False, timeout=60),
            )
        )
        return running[-1][2]

    yield serve
    for server, thread, client in running:
        client.close()
        server.should_exit = True
        thread.join()


@pytest.fixture
def client(serve, advisor, tmp_path):
    advisor.save(tmp_path / "advisor")
    return serve()


@pytest.fixture(scope="module")
def line(webshop):
    style = webshop.orders["style"].mode().min()
    size = webshop.catalog.filter(style=style)["size"][1]
    return {"id": "new-1", "customer": "Ann@example.com", "style": style, "size": size, "date": "2026-06-20"}


def test_advice_is_that_of_predict(client, advisor, webshop):
    queries = webshop.queries.head(5).drop("true_size").with_columns(height_cm=170)
    expected = advisor.predict(queries).to_dicts()
    assert client.post("/v1/advice/batch", json=queries.to_dicts()).json() == expected
    assert client.post("/v1/advice", json=queries.row(0, named=True)).json() == expected[0]


def test_an_order_and_its_later_outcome_change_the_next_advice(client, line):
    def advice():
        return client.post("/v1/advice", json={"customer": "ann@EXAMPLE.com", "style": line["style"]}).json()

    assert client.post("/v1/orders", json=[line, line]).json() == {"added": 1, "changed": 0, "unchanged": 0}
    assert client.post("/v1/orders", json=[line]).json()["unchanged"] == 1
    assert f"ou ordered {line['size']} in this style" in advice()["reason"]
    client.post("/v1/orders", json=[{"id": line["id"], "outcome": "too_small"}])
    assert ("too small for you" in advice()["reason"], advice()["size"] != line["size"]) == (True, True)
    client.post("/v1/orders", json=[{"id": line["id"], "outcome": "cancelled"}])
    assert "know nothing" in advice()["reason"]


def test_a_known_customers_new_order_adds_to_their_history(client, advisor, webshop, line):
    customer = webshop.orders["customer"].drop_nulls().mode().min()
    order = line | {"customer": customer, "outcome": "kept", "date": "2026-06-07"}
    client.post("/v1/orders", json=[order])
    history = pl.concat([webshop.orders.cast(pl.String), pl.DataFrame([order])], how="diagonal")
    expected = (
        advisor.using(history).predict(query := pl.DataFrame([order]).select("customer", "style")).row(0, named=True)
    )
    found = client.post("/v1/advice", json=query.row(0, named=True)).json()
    assert (found["reason"], found["probability"]) == (
        expected["reason"],
        pytest.approx(expected["probability"], abs=0.02),
    )


def test_erasing_removes_a_customer_from_the_database_and_the_model(client, serve, webshop, line, tmp_path):
    customer = webshop.orders["customer"].drop_nulls().mode().min()
    client.post("/v1/orders", json=[line, line | {"id": "telltale", "customer": customer}])
    earlier = webshop.orders.filter(pl.col("outcome").ne_missing("cancelled"), customer=customer).height
    assert len(client.get(f"/v1/customers/{customer}").json()["orders"]) == earlier + 1
    assert [client.delete(f"/v1/customers/{customer}").status_code for _ in range(2)] == [204, 404]
    restarted = serve()
    assert [restarted.get(f"/v1/customers/{one}").status_code for one in (customer, line["customer"])] == [404, 200]
    assert customer not in Advisor.load(tmp_path / "advisor").memory.lines.frame["customer"]
    assert not any(word in (tmp_path / "shop.db").read_bytes() for word in (b"telltale", b"example.com"))


@pytest.mark.parametrize(
    "fault",
    [
        {"size": None},
        {"date": "soon"},
        {"outcome": "eaten"},
        {"outcome_date": "2020-01-01"},
        {"deep": [[1]]},
        {"id": "new-1", "customer": "bob"},
    ],
)
def test_one_bad_line_stores_nothing(serve, line, fault):
    client = serve()
    assert client.post("/v1/orders", json=[line, line | {"id": "2"} | fault]).status_code == 422
    assert client.get(f"/v1/customers/{line['customer']}").status_code == 404


def test_the_key_the_rate_and_the_size_are_checked(serve, monkeypatch):
    client, stranger = serve(), {"Authorization": "Bearer guess"}
    assert client.post("/v1/advice", json={"style": "tee"}).status_code == 409
    assert [client.get(path, headers=stranger).status_code for path in ("/healthz", "/v1/customers/a")] == [200, 401]
    assert (
        client.post("/v1/orders", content=b"[" * 100_000, headers={"Content-Type": "application/json"}).status_code
        == 400
    )
    monkeypatch.setattr(guard, "MOST_BYTES", 100)
    for body in (b" " * 200, iter([b" " * 80] * 3)):
        assert client.post("/v1/orders", content=body).status_code == 413
    monkeypatch.setattr(guard, "MOST_A_MINUTE", 0)
    assert [client.get("/healthz", headers=one).status_code for one in (stranger, {})] == [429, 200]


def test_one_bad_request_does_not_spoil_its_batch():
    async def ask():
        batcher = Batcher(lambda numbers: [6 // one for one in numbers])
        return await asyncio.gather(*map(batcher, [1, 2, 0, 3]), return_exceptions=True)

    one, two, error, three = asyncio.run(ask())
    assert (one, two, type(error), three) == (6, 3, ZeroDivisionError, 2)


def test_the_migrations_give_the_schema(tmp_path):
    with Shop(tmp_path).engine.connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), SCHEMA) == []
