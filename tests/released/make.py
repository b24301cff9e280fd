"""Make `stored.tar.gz`: everything that commit 27be6e5 stores, for a tiny generated shop, and what its service answers.

It must run on the code of that commit, and not on today's:

    git worktree add ../released 27be6e5
    PYTHONPATH=../released/src python tests/released/make.py

The archive holds:

    commands/       Sales, stock, catalog, plan, orders and queries, and what the commands made of them: `curves.csv`,
                    `curves.xlsx`, `order.csv` and `order.xlsx` (from `curves.csv`), and `advice.csv` (`shop/advisor`).
    shop/           The service's folder: `shop.db` with rows in every table, keys that serve nothing else, `uploads`,
                    the `results` of a job of each kind, and an `advisor` and an `assistant` from the commands.
    expected.json   The `requests` (`method`, `path`, `body`, `answer`) that a copy of `shop` was sent, in order, with
                    the key in `shop/api.key`. Also the count of `rows` in each table, and when the shop was `made`.

Unpack it with the files' times, by which the service tells the newest result. A running service clears out dialogs
after a day, erasures after two and the log of advice after 400, and `/v1/advice/scores` looks back from today. So
hold the clock at `made`, or add the time since then to each `time` column of the database.
"""

import json
import shutil
import sqlite3
import tarfile
import time
from contextlib import chdir, closing, contextmanager
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl
from fastapi.testclient import TestClient

ARCHIVE = Path(__file__).resolve().with_name("stored.tar.gz")
COMMANDS, SHOP = Path("commands"), Path("shop")
TABLES = ("state", "orders", "stock", "advice", "erasures", "dialogs", "labels", "overrides", "jobs")
STYLE, SOLD_OUT = "T-shirts 101", "T-shirts 102"
ASKED_ON = "2026-07-01"


def write_inputs():
    from sizerun.sample import ChainSettings, WebshopSettings, simulate_chain, simulate_webshop
    from sizerun.sample.pictures import dress_up

    chain = simulate_chain(ChainSettings(groups=3, styles=4, stores=3, weeks=6, rate=8, seed=1))
    cells = chain.sales.cast({pl.Categorical: pl.String})
    sizes = cells.select("style", "group", "size").unique(maintain_order=True)
    webshop = simulate_webshop(WebshopSettings(customers=150, orders=1_200, brands=3, queries=20, seed=1), sizes)
    looks = dress_up(sizes.select("style", "group").unique(maintain_order=True), np.random.default_rng(1))
    brands = webshop.catalog.select("style", "brand", "fit").unique().cast(pl.String)
    # Half of the styles lack an occasion, so that shoppers have something to teach.
    styles = looks.with_columns(pl.when(pl.int_range(pl.len()) % 2 == 0).then("occasion")).join(brands, "style")
    catalog = sizes.join(styles.drop("group"), "style", maintain_order="left")
    keys = ["week", "store", "style", "size"]
    tables = {
        "sales": cells.filter(pl.col("units") > 0).select(*keys, "group", "units"),
        "stock": cells.select(*keys, closing_stock=pl.col("stock") - pl.col("units")),
        "catalog": catalog.with_columns(sku=pl.format("{}-{}", pl.col("style").str.replace(" ", "-"), "size")),
        "plan": looks.select("style", units=120),
        "orders": webshop.orders,
        "queries": webshop.queries.drop("true_size").with_columns(date=pl.lit(ASKED_ON)),
    }
    COMMANDS.mkdir()
    for name, table in tables.items():
        table.write_csv(COMMANDS / f"{name}.csv")
    return looks


def run_commands():
    from sizerun.cli import app

    with chdir(COMMANDS):
        for command in (
            "curves sales.csv --stock stock.csv --catalog catalog.csv -o curves.csv",
            "curves sales.csv --stock stock.csv --catalog catalog.csv -o curves.xlsx",
            "buy curves.csv plan.csv --catalog catalog.csv -o order.csv",
            "buy curves.csv plan.csv --catalog catalog.csv -o order.xlsx",
            "advisor train orders.csv --catalog catalog.csv --width 8 --members 1 --accuracy 0.6 -o ../shop/advisor",
            "advisor predict ../shop/advisor queries.csv -o advice.csv",
            "assistant index catalog.csv --encoder none -o ../shop/assistant",
        ):
            app(command.split(), standalone_mode=False)


def teach_the_index(product):
    """Store a label in the index itself, as a chat at a terminal does."""
    from sizerun.assistant import Assistant, saving
    from sizerun.assistant.learning import Label

    assistant = Assistant.load(SHOP / "assistant")
    assistant.teach([Label(product["style"], "occasion", product["occasion"], True, "terminal", datetime.now(UTC))])
    saving.save_learned(assistant, SHOP / "assistant")


@contextmanager
def serving(folder):
    """Yield a function that sends the service a request, and returns its answer."""
    from sizerun.service import Access, create_app
    from sizerun.shop import Shop
    from sizerun.storage import secret_in

    shop, key = Shop(folder), secret_in(folder / "api.key")
    app = create_app(shop, Access(key, secret_in(folder / "token.key")))
    with TestClient(app, "http://127.0.0.1", headers={"Authorization": f"Bearer {key}"}) as client:

        def ask(method, path, body=None, **more):
            response = client.request(method, path, json=body, **more)
            assert response.is_success, f"{path}: {response.text}"
            return response.json() if response.content else None

        yield ask
    shop.engine.dispose()


def work(ask, kind, **options):
    job = ask("POST", "/v1/jobs", {"kind": kind, **options})
    while job["state"] in ("queued", "running"):
        time.sleep(0.2)
        job = ask("GET", f"/v1/jobs/{job['id']}")
    assert job["state"] == "done", job["message"]


def plan_a_buy(ask):
    """The sales have a column that would be taken for the units, so that the stored reading matters."""
    sales = pl.read_csv(COMMANDS / "sales.csv", infer_schema=False).rename({"units": "Pairs out"}).with_columns(qty=1)
    ask("PUT", "/v1/files/sales?name=My sales.csv", content=sales.write_csv())
    ask("PUT", "/v1/files/sales/reading", {"columns": {"units": "Pairs out"}, "date_order": "ymd", "decimal": "."})
    for kind in ("stock", "catalog", "plan"):
        ask("PUT", f"/v1/files/{kind}?name={kind}.csv", content=(COMMANDS / f"{kind}.csv").read_bytes())
    work(ask, "curves")
    ask("PUT", "/v1/overrides", {"levels": {"group": "T-shirts", "store": "Store 1"}, "shares": {"M": 0.5}})
    ask("PUT", "/v1/overrides", {"levels": {"group": "Jeans"}, "shares": {"26": 0.1}})
    work(ask, "buy", design_packs=1, top_up=True)


def take_orders(ask):
    def line(name, customer, **more):
        return {"id": name, "customer": customer, "style": STYLE, "size": "M", "date": "2026-06-10", **more}

    ask("POST", "/v1/orders", [line("a1", "kept@example.com", outcome="kept"), line("b1", "returned@example.com")])
    work(ask, "advisor")
    ask("PUT", "/v1/advisor/policy", {"coverage": 0.9, "hold_out": 0.1})
    customers = [f"new{number}@example.com" for number in range(12)]
    ask("POST", "/v1/advice/batch", [{"customer": one, "style": STYLE, "date": "2026-06-09"} for one in customers])
    outcomes = ["kept", "kept", "too_small"] * 4
    lines = [line(f"n{at}", one, outcome=outcomes[at]) for at, one in enumerate(customers)]
    ask("POST", "/v1/orders", [*lines, line("g1", None), line("e1", "erased@example.com")])
    ask("POST", "/v1/orders", [{"id": "b1", "outcome": "too_small", "outcome_date": "2026-06-20"}])
    ask("POST", "/v1/stock", [{"style": SOLD_OUT, "size": size, "units": 0} for size in ("S", "M", "L")])
    ask("POST", "/v1/stock", [{"sku": "T-shirts-101-M", "units": 5}])
    ask("DELETE", "/v1/customers/erased@example.com")


def chat(ask, wanted):
    """Finish a dialog, which teaches labels, and return the path of another that waits for its second answer."""
    work(ask, "assistant")
    view = ask("POST", "/shopper/dialogs", {"text": "something new"})
    path = f"/shopper/dialogs/{view['id']}"
    while question := view["question"]:
        truth = wanted.get(question["attribute"])
        answers = {"choose": truth in question["options"] and truth, "example": None}
        view = ask("POST", path, {"answer": answers.get(question["kind"], truth == question["value"])})
    ask("POST", path, {"accept": wanted["style"]})
    path = f"/shopper/dialogs/{ask('POST', '/shopper/dialogs', {'text': 'something new'})['id']}"
    assert ask("POST", path, {"answer": None})["question"]
    return path


def requests(dialog):
    """Those that change the shop come last."""
    asked = {"style": STYLE, "date": ASKED_ON}
    queries = pl.read_csv(COMMANDS / "queries.csv", infer_schema=False).to_dicts()
    paths = [
        *(f"/v1/{name}" for name in ("files", "files/sales", "jobs", "overrides", "curves/levels", "advisor")),
        "/v1/curves",
        "/v1/curves?group=T-shirts&store=Store%201",
        "/v1/advice/scores?days=400",
        "/v1/assistant/learned",
        *(f"/v1/customers/{one}" for one in ("kept@example.com", "returned@example.com", queries[0]["customer"])),
        dialog,
    ]
    return [
        *(("GET", path, None) for path in paths),
        ("POST", "/v1/advice/batch?shown=false", queries),
        ("POST", "/v1/advice", asked | {"customer": "kept@example.com"}),
        ("POST", "/v1/advice", asked | {"customer": "returned@example.com"}),
        ("POST", "/v1/advice", asked | {"customer": "erased@example.com"}),
        ("POST", "/v1/advice", asked | {"customer": "kept@example.com", "style": SOLD_OUT}),
        ("POST", dialog, {"answer": None}),
        ("POST", "/v1/orders", [{"id": "a1", "outcome": "kept"}]),
        ("POST", "/v1/advisor/rollback", None),
        ("POST", "/v1/advice/batch?shown=false", queries),
    ]


def count_rows():
    with closing(sqlite3.connect(SHOP / "shop.db")) as database:
        database.execute("vacuum")
        rows = {table: database.execute(f"select count(*) from {table}").fetchone()[0] for table in TABLES}
    assert all(rows.values()), rows
    return rows


def without_owner(member):
    return member.replace(uid=0, gid=0, uname="", gname="", deep=False)


def main():
    with TemporaryDirectory() as scratch, chdir(scratch):
        looks = write_inputs()
        run_commands()
        teach_the_index(looks.row(3, named=True))
        with serving(SHOP) as ask:
            plan_a_buy(ask)
            take_orders(ask)
            dialog = chat(ask, looks.row(1, named=True))
        for report in SHOP.rglob("report.html"):
            report.unlink()
        expected = {"made": time.time(), "rows": count_rows()}
        with serving(shutil.copytree(SHOP, Path("copy"))) as ask:
            expected["requests"] = [
                {"method": method, "path": path, "body": body, "answer": ask(method, path, body)}
                for method, path, body in requests(dialog)
            ]
        Path("expected.json").write_text(json.dumps(expected, indent=1), encoding="utf-8")
        with tarfile.open(ARCHIVE, "w:gz") as archive:
            for name in (COMMANDS, SHOP, "expected.json"):
                archive.add(name, filter=without_owner)


if __name__ == "__main__":
    main()
