"""Every feature through Python, the command line and HTTP: on a small input, a usual one, and ten times that.

All three start from the same file, with text keys and shuffled rows. Python writes no file, the command writes its
table, and over HTTP the file is uploaded and the job also draws its report.
"""

import argparse
import subprocess
import sys
import time
import warnings
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl
from baselines import show
from serving import finish, served

import sizerun
from sizerun import advisor
from sizerun.assistant import Assistant
from sizerun.io.writing import write_table
from sizerun.sample import ChainSettings, WebshopSettings, simulate_chain, simulate_webshop
from sizerun.sample.pictures import dress_up
from sizerun.weights.table import tune_table

FOLDER = Path((_KEPT := TemporaryDirectory()).name)
SCALES = {"small": 0.02, "usual": 1, "ten times": 10}
RANDOM = np.random.default_rng(77)


def saved(name, table):
    write_table(table.cast({pl.Categorical: pl.String}).sample(fraction=1, shuffle=True, seed=0), FOLDER / name)
    return FOLDER / name


def chain(cells, groups=6):
    stores = max(round((cells / 500) ** 0.5), 2)
    return simulate_chain(ChainSettings(groups, max(round(cells / (88 * groups * stores)), 1), stores, seed=77)).sales


def grid(groups, styles, stores, weeks, sizes):
    at = dict(
        zip(
            ["group", "style", "store", "week", "size"],
            np.indices((groups, styles, stores, weeks, len(sizes))).reshape(5, -1),
            strict=True,
        )
    )
    stock = RANDOM.poisson(3, len(at["size"]))
    units = np.minimum(RANDOM.poisson(2 * np.sin(np.pi * (at["size"] + 0.5) / len(sizes))), stock)
    names = {
        "group": pl.format("Group {}", "group"),
        "style": pl.format("Style {}/{}", "group", "style"),
        "store": pl.format("Store {}", "store"),
    }
    return pl.DataFrame(at).with_columns(
        week=at["week"] + 1, size=pl.Series(sizes).gather(at["size"]), units=units, stock=stock, **names
    )


def job(kind, files, client, **options):
    for name in client.get("/v1/files").json():
        client.delete(f"/v1/files/{name}")
    for name, path in files.items():
        client.put(f"/v1/files/{name}", params={"name": path.name}, content=path.read_bytes()).raise_for_status()
    finish(client, client.post("/v1/jobs", json={"kind": kind, **options}).json())


# A case is its size, and its work through each interface that offers it.


def curves(sales, ending="csv"):
    path = saved(f"sales.{ending}", sales)
    return sales.height, lambda: sizerun.fit_curves(path), ["curves", path], partial(job, "curves", {"sales": path})


def stockouts(scale):
    sales = chain(5e5 * scale).drop("stock").filter(pl.col("units") > 0)
    path = saved("sales.csv", sales)
    return (
        sales.height,
        lambda: sizerun.stockouts(path).table,
        ["stockouts", path, "-o", path.with_name("out.csv")],
        None,
    )


def backtest(scale):
    path = saved("sales.csv", sales := chain(3e5 * scale))
    return sales.height, lambda: sizerun.backtest(path), ["backtest", path], None


def planned(scale, client=None):
    sales = chain(1e6 * scale)
    plan = sales.group_by("style", "group", "store").agg(pl.sum("units"))
    if client:
        job("curves", {"sales": saved("sales.parquet", sales)}, client)
    return sales, saved("curves.csv", sizerun.fit_curves(sales).table), saved("plan.csv", plan), plan.height


def buy(scale, client, packs=0):
    _, curves, plan, lines = planned(scale, client)
    words, options = ["buy", curves, plan, "--design-packs", packs], {"design_packs": packs}
    return (
        lines,
        lambda: sizerun.buy(curves, plan, **options).outlook,
        words,
        partial(job, "buy", {"plan": plan}, **options),
    )


def allocate(scale):
    sales, curves, plan, lines = planned(scale)
    files = curves, plan, saved("delivery.csv", sales.group_by("style", "size").agg(pl.sum("units")))
    return lines, lambda: sizerun.allocate(*files).outlook, ["allocate", *files], None


def clusters(scale):
    table = sizerun.fit_curves(grid(20, 1, max(round(200 * scale), 6), 4, list("SML"))).table
    path = saved("curves.csv", table)
    return table["store"].n_unique(), lambda: sizerun.cluster_stores(path, 3), ["clusters", path, "-n", 3], None


@cache
def webshop(orders):
    return simulate_webshop(
        WebshopSettings(customers=orders // 8, orders=orders, styles=max(orders // 150, 20), seed=77)
    )


def on_orders(command, function, scale):
    shop = webshop(max(round(30_000 * scale), 1_000))
    files = {"orders": saved("orders.csv", shop.orders), "catalog": saved("catalog.csv", shop.catalog)}
    words = ["advisor", command, files["orders"], "--catalog", files["catalog"]]
    return (
        shop.orders.height,
        lambda: function(*files.values()),
        words,
        partial(job, "advisor", files) if command == "train" else None,
    )


@cache
def model(client):
    on_orders("train", None, 1)[-1](client)
    return max((FOLDER / "shop").glob("results/*/advisor"), key=lambda path: path.stat().st_mtime)


def advice(queries, client):
    path = saved("queries.csv", queries)

    def post(client):
        for rows in pl.read_csv(path).iter_slices(20_000):
            client.post(
                "/v1/advice/batch", content=rows.write_json(), headers={"Content-Type": "application/json"}
            ).raise_for_status()

    folder = model(client)
    return (
        queries.height,
        lambda: advisor.Advisor.load(folder).predict(path),
        ["advisor", "predict", folder, path],
        post,
    )


def predict(scale, client):
    orders, count = webshop(30_000).orders, round(10_000 * scale)
    return advice(
        pl.DataFrame(orders[name].sample(count, with_replacement=True) for name in ("customer", "style")), client
    )


def heavy_customer(scale, client):
    """Their orders come in, and then a query."""
    lines = webshop(30_000).orders.sample(round(1_000 * scale), seed=0).cast(pl.String)
    lines = lines.with_columns(id=pl.col("id") + f"/{scale}", customer=pl.lit(f"heavy {scale}"))
    folder, history, query = model(client), saved("history.csv", lines), lines.select("customer", "style").head(1)
    path = saved("queries.csv", query)

    def post(client):
        client.post("/v1/orders", json=lines.to_dicts()).raise_for_status()
        client.post("/v1/advice", json=query.row(0, named=True)).raise_for_status()

    words = ["advisor", "predict", folder, path, "--history", history]
    return lines.height, lambda: advisor.Advisor.load(folder).using(history).predict(path), words, post


def weights(scale):
    x = RANDOM.normal(size=(max(round(20_000 * scale), 400), 8))
    table = pl.DataFrame(x).with_columns(returned=x.sum(axis=1) + RANDOM.normal(0, 3, len(x)) > 4)
    path, words = saved("examples.csv", table), ["--target", "returned", "--metric", "f1"]
    return len(x), lambda: tune_table(path, "returned", "f1"), ["weights", "tune", path, *words], None


def listings(scale):
    count = round(3_000 * scale)
    styles = pl.DataFrame(
        {"style": [f"Style {n}" for n in range(count)], "group": RANDOM.choice(["Dresses", "Jeans", "Trainers"], count)}
    )
    return count, saved("catalog.csv", dress_up(styles, RANDOM))


def index(scale):
    count, path = listings(scale)
    words = ["assistant", "index", path, "--encoder", "none"]
    return (
        count,
        lambda: Assistant.index(path, FOLDER / "index", encoder=None),
        words,
        partial(job, "assistant", {"catalog": path}),
    )


def dialog(scale, client):
    """The index is opened, and then a dialog is held."""
    count, build, _, upload = index(scale)
    build(), upload(client)

    def talk():
        dialog = Assistant.load(FOLDER / "index").start("something blue")
        while dialog.next_question():
            dialog.answer(None)

    def post(client):
        view = client.post("/shopper/dialogs", json={"text": "something blue"}).json()
        while view["question"]:
            view = client.post(f"/shopper/dialogs/{view['id']}", json={"answer": None}).json()

    return count, talk, ["assistant", "chat", FOLDER / "index", "something blue"], post


def cases(client):
    jeans = [f"{waist}x{length}" for waist in range(24, 44) for length in (30, 32, 34)]
    return {
        "curves, CSV rows": lambda scale: curves(chain(5e5 * scale)),
        "curves, xlsx rows": lambda scale: curves(chain(3e4 * scale), "xlsx"),
        "curves, 60 sizes": lambda scale: curves(grid(max(round(5 * scale), 1), 4 if scale >= 1 else 1, 20, 8, jeans)),
        "curves, one group": lambda scale: curves(chain(5e5 * scale, groups=1)),
        "curves, tiny groups of 12 rows": lambda scale: curves(grid(round(10_000 * scale), 1, 1, 4, list("SML"))),
        "stockouts, rows of sales alone": stockouts,
        "backtest, rows": backtest,
        "buy, lines": lambda scale: buy(scale, client),
        "buy in 2 designed packs, lines": lambda scale: buy(scale, client, 2),
        "allocate, lines": allocate,
        "clusters, stores": clusters,
        "advisor train, orders": partial(on_orders, "train", advisor.Advisor.fit),
        "advisor evaluate, orders": partial(on_orders, "evaluate", advisor.evaluate),
        "advisor audit, orders": partial(on_orders, "audit", advisor.audit),
        "advisor flags, orders": partial(on_orders, "flags", advisor.find_flags),
        "advice, queries": lambda scale: predict(scale, client),
        "advice, one customer's orders": lambda scale: heavy_customer(scale, client),
        "weights tune, rows": weights,
        "assistant index, styles": index,
        "assistant dialog, styles": lambda scale: dialog(scale, client),
    }


def command(words):
    output = {"train": ["-o", FOLDER / "model"], "index": ["-o", FOLDER / "index"], "chat": []}.get(
        words[1], ["-o", FOLDER / "out.csv"]
    )
    subprocess.run(
        [sys.executable, "-m", "sizerun", *map(str, words), *output], input=b"?\n" * 30, check=True, capture_output=True
    )


def seconds(work):
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="*", default=[""], help="Words of the cases to run")
    only, rows = parser.parse_args().only, []
    warnings.simplefilter("ignore")
    with served(FOLDER / "shop") as (client, _):
        for name, case in cases(client).items():
            times = {"size": [], "Python": [], "command": [], "HTTP": []}
            for scale in SCALES.values() if any(word in name for word in only) else ():
                size, call, words, post = case(scale)
                if scale < 1:
                    call()  # loads the kernels
                found = size, seconds(call), seconds(partial(command, words)), post and seconds(partial(post, client))
                for column, value in zip(times.values(), found, strict=True):
                    column.append(value)
            if times["size"]:
                written = {
                    key: " / ".join(f"{one:,}" if key == "size" else f"{one:.2f}" for one in column if one)
                    for key, column in times.items()
                }
                print(name, written, file=sys.stderr)
                rows.append({"feature": name, **written})
    show("Seconds", pl.DataFrame(rows))


if __name__ == "__main__":
    main()
