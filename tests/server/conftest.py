import os
import threading
import time
import uuid
from contextlib import ExitStack

import httpx
import numpy as np
import polars as pl
import pytest
import sqlalchemy as sa
import uvicorn

from sizerun.assistant import Assistant
from sizerun.sample.pictures import draw, dress_up
from sizerun.server.access import Access
from sizerun.server.app import create_app
from sizerun.server.jobs import tasks
from sizerun.server.jobs.runner import Runner
from sizerun.server.protocol import LimitedHeaders
from sizerun.server.shop import Shop


@pytest.fixture(params=["sqlite", "postgresql"])
def database(request):
    """The URL of a new database, or None for the default."""
    if request.param == "sqlite":
        yield None
        return
    if not (url := os.environ.get("SIZERUN_TEST_DATABASE")):
        pytest.skip("PostgreSQL: set SIZERUN_TEST_DATABASE to the URL of a server, as .ci/run does")
    url, name = sa.make_url(url).set(drivername="postgresql+psycopg"), f"test_{uuid.uuid4().hex}"
    with sa.create_engine(url, isolation_level="AUTOCOMMIT", poolclass=sa.NullPool).connect() as connection:
        connection.exec_driver_sql(f"create database {name}")
        yield url.set(database=name).render_as_string(hide_password=False)
        connection.exec_driver_sql(f"drop database {name} with (force)")


class Client(httpx.Client):
    def ask(self, method, path, body=None, **more):
        response = self.request(method, path, json=body, **more)
        assert response.is_success, response.text
        return response.json()

    def advice(self, **query):
        return self.ask("POST", "/v1/advice", query)

    def lines(self, customer, *fields):
        """Some fields of each of a customer's lines, in order."""
        orders = self.get(f"/v1/customers/{customer}").json().get("orders", [])
        return sorted((tuple(map(one.get, fields or ("style", "size", "outcome"))) for one in orders), key=str)

    def upload(self, kind, table, name=None):
        text = table if isinstance(table, str) else table.write_csv()
        return self.ask("PUT", f"/v1/files/{kind}", params={"name": name or f"{kind}.csv"}, content=text)

    def finish(self, job):
        while (job := self.ask("GET", f"/v1/jobs/{job['id']}"))["state"] in ("queued", "running"):
            time.sleep(0.05)
        return job

    def work(self, kind, **options):
        job = self.finish(self.ask("POST", "/v1/jobs", {"kind": kind, **options}))
        assert job["state"] == "done", job["message"]
        return job


@pytest.fixture(scope="session")
def connect():
    limits = httpx.Limits(keepalive_expiry=2)  # before uvicorn closes an idle connection, at five seconds
    return lambda url: Client(
        base_url=url, headers={"Authorization": "Bearer key"}, trust_env=False, timeout=60, limits=limits
    )


@pytest.fixture
def start(tmp_path, connect):
    """Starts a real server on loopback for the test's folder, and gives a client that has the key."""

    def start(database=None, origins=("https://shop.example",)):
        shop = Shop(tmp_path, database)
        app = create_app(shop, Access("key", "token secret", "app secret, hook secret", origins, "a &amp; b"))
        server = uvicorn.Server(uvicorn.Config(app, "127.0.0.1", 0, http=LimitedHeaders, log_level="error"))
        (thread := threading.Thread(target=server.run)).start()
        stack.callback(lambda: (setattr(server, "should_exit", True), thread.join(), shop.engine.dispose()))
        while thread.is_alive() and not server.started:
            time.sleep(0.01)
        client = stack.enter_context(connect(f"http://127.0.0.1:{server.servers[0].sockets[0].getsockname()[1]}"))
        client.shop = shop
        return client

    with ExitStack() as stack:
        yield start


class JobThread(threading.Thread):
    """Stands in for a job's process, which takes seconds to import its libraries."""

    def poll(self):
        return None if self.is_alive() else 0

    kill = communicate = threading.Thread.join


@pytest.fixture
def quick_jobs(monkeypatch):
    def launch(runner, name):
        (thread := JobThread(target=tasks.run, args=(runner.shop, name))).start()
        return thread

    monkeypatch.setattr(Runner, "_launch", launch)


@pytest.fixture
def serve(database, quick_jobs, start):
    return lambda: start(database)


@pytest.fixture
def trained(advisor, tmp_path):
    advisor.save(tmp_path / "advisor")


@pytest.fixture
def client(trained, serve):
    return serve()


@pytest.fixture
def indexed(webshop, tmp_path):
    """An assistant for the advisor's styles, with pictures, and with an occasion for only half of them."""

    styles = webshop.catalog.select("style", group="category").unique(maintain_order=True)
    looks = dress_up(styles, np.random.default_rng(0))
    pictures = [draw(*look) for look in looks.select("group", "colour", "pattern").rows()]
    half = pl.when(pl.int_range(pl.len()) % 2 == 0).then("occasion")
    Assistant.index(looks.with_columns(half, image=pl.Series(pictures)), tmp_path / "assistant", encoder=None)
    return looks


@pytest.fixture(scope="session")
def line(webshop):
    style = webshop.orders["style"].mode().min()
    size = webshop.catalog.filter(style=style)["size"][1]
    return {"id": "new-1", "customer": "Ann@example.com", "style": style, "size": size, "date": "2026-06-20"}


@pytest.fixture(scope="session")
def regular(webshop):
    return webshop.orders["customer"].drop_nulls().mode().min()
