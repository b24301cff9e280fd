"""What the released code stored still opens, and gives the same answers. `make.py` describes the archive."""

import json
import sqlite3
import tarfile
import time
from contextlib import closing, contextmanager
from datetime import datetime
from pathlib import Path

import polars as pl
import pytest
from fastapi.testclient import TestClient
from polars.testing import assert_frame_equal

import sizerun
from sizerun.advisor import Advisor
from sizerun.assistant import Assistant
from sizerun.curves.table import COLUMNS
from sizerun.server.access import Access
from sizerun.server.app import create_app
from sizerun.server.live.advising import LiveAdvisor
from sizerun.server.shop import Shop
from sizerun.server.webhooks import shopify
from sizerun.server.webhooks.delivery import Delivery


@pytest.fixture
def stored(tmp_path):
    with tarfile.open(Path(__file__).with_name("stored.tar.gz")) as archive:
        archive.extractall(tmp_path, filter="data")
    return tmp_path


@pytest.fixture
def expected(stored, monkeypatch):
    """The released answers. The clock runs on from when they were given, so that nothing is cleared out as old."""
    expected = json.loads((stored / "expected.json").read_text(encoding="utf-8"))
    clock, since = time.time, time.time() - expected["made"]
    monkeypatch.setattr(time, "time", lambda: clock() - since)
    return expected


@contextmanager
def serving(folder):
    shop, key = Shop(folder), (folder / "api.key").read_text()
    app = create_app(shop, Access(key, (folder / "token.key").read_text()))
    with TestClient(app, "http://127.0.0.1", headers={"Authorization": f"Bearer {key}"}) as client:
        yield client
    shop.engine.dispose()


def assert_unchanged(found, released, where):
    """New fields may stand beside the released ones."""
    if isinstance(released, dict):
        for name, value in released.items():
            assert name in found, f"{where} lacks {name}"
            assert_unchanged(found[name], value, f"{where}.{name}")
    elif isinstance(released, list):
        assert len(found) == len(released), where
        for at, pair in enumerate(zip(found, released, strict=True)):
            assert_unchanged(*pair, f"{where}[{at}]")
    elif where.endswith(".reason"):  # reasons have been worded anew
        assert ("ou kept" in found) == ("ou kept" in released), where
    elif where.endswith(".trained"):  # a file's time, which file systems round differently
        apart = datetime.fromisoformat(found) - datetime.fromisoformat(released)
        assert abs(apart.total_seconds()) < 1, where
    else:
        assert found == (pytest.approx(released, abs=1e-5) if isinstance(released, float) else released), where


def work(client, kind, **settings):
    job = client.post("/v1/jobs", json={"kind": kind, **settings}).json()
    while job["state"] in ("queued", "running"):
        time.sleep(0.1)
        job = client.get(f"/v1/jobs/{job['id']}").json()
    assert job["state"] == "done", job["message"]


def test_the_shop_opens_with_every_row_and_gives_the_released_answers(stored, expected):
    with serving(stored / "shop") as client:
        with closing(sqlite3.connect(stored / "shop" / "shop.db")) as database:
            rows = {name: database.execute(f"select count(*) from {name}").fetchone()[0] for name in expected["rows"]}
        assert rows == expected["rows"]
        for request in expected["requests"]:
            response = client.request(request["method"], request["path"], json=request["body"])
            assert response.is_success, response.text
            if request["body"] and "M was too small for you in this style; this" in str(request["answer"]):
                assert (request["answer"]["size"], response.json()["size"]) == ("M", "L")  # the released one was false
            else:
                assert_unchanged(response.json(), request["answer"], request["path"])


def test_contact_data_that_was_stored_is_gone_and_a_stored_shopify_line_takes_its_return(stored, expected):
    folder = stored / "shop"
    line = {"style": "T-shirts 101", "size": "M", "date": "2026-06-10", "height_cm": 170, "weave": "twill"}
    personal = {"email": "telltale@example.com", "name": "Telltale", "Telefon": 4930123456, "empfänger": "Telltale"}
    with closing(sqlite3.connect(folder / "shop.db")) as database, database:
        copy = "insert into orders select ?, owner, ?, arrived, revision from orders where id = 'a1'"
        database.executemany(
            copy, [("a2", json.dumps(line | personal)), ("shopify:5", json.dumps(line | {"size": "L"}))]
        )
    history = folder / "advisor/history.parquet"
    pl.read_parquet(history).with_columns(pl.lit("Telltale").alias("body:name")).write_parquet(history)
    back = [{"fulfillment_line_item": {"line_item": {"id": 5}}, "return_reason": "size_too_large"}]
    body = json.dumps({"id": 1, "order": {"id": 2}, "return_line_items": back}).encode()
    with serving(folder) as client:
        shopify.receive(Delivery("returns/approve", body, LiveAdvisor(Shop(folder))), is_test=False)
        lines = {one["id"]: one for one in client.get("/v1/customers/kept@example.com").json()["orders"]}
        assert not any(b"elltale" in path.read_bytes() for path in folder.glob("shop.db*"))
    assert lines["a2"] == line | {"id": "a2", "customer": "kept@example.com"}
    assert (lines["shopify:5"]["date"], lines["shopify:5"]["outcome"]) == (line["date"], "too_large")
    assert pl.read_parquet(history)["body:name"].count() == 0


def test_the_stored_results_download_and_the_jobs_run_again_on_the_stored_uploads(stored):
    (released,) = (pl.read_parquet(path) for path in stored.glob("shop/results/*/table.parquet"))
    with serving(stored / "shop") as client:
        assert pl.read_excel(client.get("/v1/buy.xlsx").content, sheet_name="Details").shape == released.shape
        before = pl.read_excel(client.get("/v1/curves.xlsx").content, sheet_name="Details")
        assert before.columns == ["group", "store", *COLUMNS]
        work(client, "buy", design_packs=1, top_up=True)  # on the curves of version 1
        assert pl.read_csv(client.get("/v1/buy.csv").content)["units"].sum() == released["units"].sum()
        for kind in ("curves", "buy", "advisor", "assistant"):
            work(client, kind)
        after = pl.DataFrame(client.get("/v1/curves").json()["rows"], infer_schema_length=None)
    assert after["units"].to_list() == before["units"].to_list()  # so the stored choice of column was followed
    assert after["share"].to_list() == pytest.approx(before["share"].to_list(), abs=0.03)


def test_a_released_csv_of_curves_in_the_folder_is_served_whole(stored, tmp_path):
    released = pl.read_csv(stored / "commands/curves.csv", schema_overrides={"size": pl.String})
    (stored / "commands/curves.csv").rename(stored / "shop/curves.csv")
    for manifest in stored.glob("shop/results/*/curves.json"):
        manifest.unlink()
    with serving(stored / "shop") as client:
        rows = client.get("/v1/curves?group=Dresses").json()["rows"]
    assert_unchanged(rows, released.filter(group="Dresses").to_dicts(), "curves.csv")


def test_the_advisor_advises_as_before(stored):
    advice = Advisor.load(stored / "shop/advisor").predict(stored / "commands/queries.csv")
    released = pl.read_csv(stored / "commands/advice.csv", schema=advice.schema)
    assert_frame_equal(advice.drop("reason"), released.drop("reason"), abs_tol=1e-5)


def test_the_index_finds_products_and_keeps_what_it_was_taught(stored):
    assistant = Assistant.load(stored / "shop/assistant")
    assert assistant.start("striped yellow T-shirt").best(1) == ["T-shirts 103"]
    assert assistant.learned().select("style", "attribute", "shopper").rows() == [
        ("T-shirts 104", "occasion", "terminal")
    ]


@pytest.mark.parametrize("name", ["curves.csv", "curves.xlsx"])
def test_released_curves_still_buy_the_released_order(stored, name):
    files, keys = stored / "commands", ["style", "store", "size"]
    order = sizerun.buy(files / name, files / "plan.csv", catalog=files / "catalog.csv").table
    released = pl.read_csv(files / "order.csv", schema_overrides={"size": pl.String})
    both = released.join(order, keys, "full")
    assert order["units"].sum() == released["units"].sum()
    assert (both["units"].fill_null(0) - both["units_right"].fill_null(0)).abs().max() <= 1
