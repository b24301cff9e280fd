import multiprocessing
import random
import socket
import threading
import time

import httpx
import pytest
import sqlalchemy as sa
from alembic import command
from alembic.autogenerate import compare_metadata
from alembic.config import Config
from alembic.migration import MigrationContext

from sizerun.advisor.history.keys import key
from sizerun.server.db import engine
from sizerun.server.db.tables import ORDERS, SCHEMA
from sizerun.server.jobs import runner
from sizerun.server.live.stock import Availability
from sizerun.server.shop import Shop


def test_the_migrations_give_the_schema(tmp_path, database):
    with Shop(tmp_path, database).engine.connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), SCHEMA) == []


def test_a_database_of_version_2_keeps_its_orders_and_its_stock(tmp_path, database):
    url = database or f"sqlite:///{tmp_path / 'shop.db'}"
    config, line = Config(), {"style": "Tee", "size": "M", "date": "2026-01-05"}
    config.set_main_option("script_location", "sizerun.server.db:migrations")
    with sa.create_engine(url, poolclass=sa.NullPool).begin() as connection:
        config.attributes["connection"] = connection
        command.upgrade(config, "2")
        old = sa.table("orders", sa.column("id"), sa.column("line", sa.JSON))
        connection.execute(old.insert(), [{"id": name, "line": line | {"phone": "1"}} for name in ("7", "shopify:7")])
        connection.exec_driver_sql("insert into stock values ('Tee', 'M', 4, 1)")
    with engine.connect(url).connect() as connection:
        stock = Availability()
        assert sorted((row.source, row.line) for row in connection.execute(ORDERS.select())) == [
            ("api", line),
            ("shopify", line),
        ]
        assert (stock.catch_up(connection, -1), stock.sold_out_sizes(key("Tee"))) == (True, [])
        connection.exec_driver_sql("insert into stock values ('Tee', 'M', 'red', '', 0, 2)")
        assert (stock.catch_up(connection, 1), stock.sold_out_sizes(key("Tee"))) == (True, ["M"])


@pytest.fixture
def process(tmp_path, database, connect):
    """Starts a server that can be killed. It is forked from a process that has only imported its libraries."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["sizerun.server.app", "uvicorn", "psycopg"])
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    started = []

    def process():
        code = "import uvicorn, pathlib; from sizerun.server import access, app, shop; " + (
            f"uvicorn.run(app.create_app(shop.Shop(pathlib.Path({str(tmp_path)!r}), {database!r}), "
            f"access.Access('key', 'secret')), port={port}, log_level='error')"
        )
        started.append(context.Process(target=exec, args=(code, {})))
        started[-1].start()
        while started[-1].is_alive():
            with socket.socket() as probe:
                if not probe.connect_ex(("127.0.0.1", port)):
                    break
            time.sleep(0.01)
        return started[-1]

    with connect(f"http://127.0.0.1:{port}") as process.client:
        yield process
    for one in started:
        one.kill()


def test_killing_the_server_loses_no_order_and_doubles_none(process, line):
    client, chance, acknowledged = process.client, random.Random(0), [0, 0]

    def write(writer):
        """Lines go three at a time, and a request without an answer is sent again."""
        while True:
            ids = [f"{writer}-{acknowledged[writer] + n}" for n in range(3)]
            try:
                client.ask("POST", "/v1/orders", [line | {"id": one} for one in ids])
            except httpx.TransportError:
                return
            acknowledged[writer] += 3

    server = process()
    for _ in range(20):
        writers, before = [threading.Thread(target=write, args=[n]) for n in range(2)], sum(acknowledged)
        for writer in writers:
            writer.start()
        while sum(acknowledged) == before and writers[0].is_alive():
            time.sleep(0.001)
        time.sleep(chance.uniform(0, 0.03))
        server.kill()
        for one in (server, *writers):
            one.join()
        server = process()
        ids = [one["id"] for one in client.ask("GET", f"/v1/customers/{line['customer']}")["orders"]]
        assert {f"{writer}-{n}" for writer in range(2) for n in range(acknowledged[writer])} <= set(ids)
        assert (len(ids) % 3, len(ids)) == (0, len(set(ids)))


def test_a_job_that_was_interrupted_says_so_and_the_next_one_runs(process, start, database, monkeypatch, quick_jobs):
    server, client = process(), process.client
    client.upload("sales", "size,units\nS,1\nM,3\n")
    first, second = (client.ask("POST", "/v1/jobs", {"kind": "curves"}) for _ in range(2))
    while client.ask("GET", f"/v1/jobs/{first['id']}")["state"] == "queued":
        time.sleep(0.01)
    server.kill()
    monkeypatch.setattr(runner, "_SILENCE", 0.5)
    client = start(database)
    assert (client.finish(first)["state"], "interrupted" in client.finish(first)["message"]) == ("failed", True)
    assert client.finish(second)["state"] == "done"
