"""In partitions and on a cluster, the result is that of one process with all in memory."""

import os
import re
import signal
import threading
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from sklearn.linear_model import LogisticRegression

import sizerun
from sizerun.curves.estimators.censored import sampling
from sizerun.data import disk
from sizerun.errors import InputError
from sizerun.sample import REAL_CHAIN, simulate_chain
from sizerun.weights import MetricWeightedClassifier


def folder_of(table, folder, by=None):
    """Shuffled, in files that cut across styles."""
    table = table.sample(fraction=1, shuffle=True, seed=0)
    folder.mkdir()
    for at, part in enumerate(table.partition_by(by) if by else table.iter_slices(table.height // 3 + 1)):
        part.write_parquet(folder / f"{at}.parquet")
    return folder


def same(one, other):
    keys = one.select(pl.col(pl.String)).columns
    assert_frame_equal(one.sort(keys), other.sort(keys), rel_tol=1e-5, abs_tol=1e-7)


def same_stock_outs(one, other):
    """Their figures are rounded."""
    keys = ["style", "store", "size", "week"]
    assert_frame_equal(one.table.sort(keys), other.table.sort(keys), abs_tol=2e-4)


def same_notes(one, other):
    def said(note):
        return re.split(r"such as|no size", note.text)[0]  # the examples may differ

    assert sorted(map(said, one.notes)) == sorted(map(said, other.notes))


def cases(sales):
    """The sales, the stock, and the arguments."""
    closing = sales.with_columns(closing_stock=pl.col("stock") - pl.col("units")).drop("stock")
    sold, counts = (
        closing.filter(pl.col("units") > 0).drop("closing_stock"),
        closing.filter(pl.col("closing_stock") > 0),
    )
    nth, store = pl.int_range(pl.len()), pl.col("store")
    messy = sales.with_columns(
        pl.col("week").dt.strftime("%d/%m/%Y"),
        store=pl.when(nth % 7 == 0).then(store.str.to_uppercase()).when(nth % 997 != 1).then(store),
        style=pl.when(nth % 5 == 0).then(pl.col("style") + " ").otherwise("style"),
        size=pl.when(nth % 3 == 0).then(pl.col("size").replace("M", "Medium")).when(nth % 499 != 0).then("size"),
        units=pl.when(nth % 5_000 == 0).then(400).otherwise("units"),
        stock=pl.when(store > "Store 04").then("stock"),
    )
    region = pl.when(store > "Store 08").then(pl.lit("North")).otherwise(pl.lit("South"))
    sku = pl.concat_str(pl.col("style").str.replace(" ", ""), "size", separator="-")
    return {
        "messy": (messy, None, {}),
        "two tables": (
            sold.with_columns(region=region),
            counts.drop("units", "group"),
            {"by": ["group", "region"], "since": "2026-03-16", "where": "store!=Store 03"},
        ),
        "available": (sales, None, {"method": "available", "half_life": 6}),
        "sizes in SKUs": (sold.with_columns(sku=sku).drop("style", "size"), None, {"by": ["store"]}),
    }


@pytest.mark.parametrize("case", ["messy", "two tables", "available", "sizes in SKUs"])
def test_curves_in_partitions_are_those_in_memory(case, sales, tmp_path, monkeypatch):
    table, stock, arguments = cases(sales)[case]
    files = (
        folder_of(table, tmp_path / "sales", "week"),
        (stock is not None and folder_of(stock, tmp_path / "stock")) or None,
    )
    whole = sizerun.fit_curves(*files, **arguments)
    monkeypatch.setattr(disk, "MOST_ROWS", table.height // 15)
    with sizerun.on_cluster(None, tmp_path):
        partitioned = sizerun.fit_curves(*files, **arguments)
    assert len(list(tmp_path.glob("sizerun-*/*/*"))) > 50
    for name in ("table", "groups", "lost"):
        same(getattr(partitioned, name), getattr(whole, name))
    same_notes(partitioned, whole)
    del partitioned
    assert not list(tmp_path.glob("sizerun-*"))


def test_splits_returns_and_closures_in_partitions_are_those_in_memory(tmp_path, monkeypatch):
    chain = simulate_chain(replace(REAL_CHAIN, styles=8, stores=8, rate=3, seed=2))
    sales = chain.sales.cast({pl.Categorical: pl.String})
    sales = sales.with_columns(returned=pl.when(pl.col("size") == "XL").then(pl.col("units") // 2).otherwise(0))
    folder, given = folder_of(sales, tmp_path / "sales", "week"), {"catalog": chain.catalog, "stores": chain.stores}
    whole = sizerun.fit_curves(folder, **given)
    assert ("gender" in whole.by, whole.table["kept"].min() < 0.9, "closed" in whole.table["trading"]) == (True,) * 3
    monkeypatch.setattr(disk, "MOST_ROWS", sales.height // 6)
    partitioned = sizerun.fit_curves(folder, **given)
    same(partitioned.table, whole.table)
    same_notes(partitioned, whole)


@pytest.mark.parametrize("sampled", [False, True])
def test_stock_outs_in_partitions_are_those_in_memory(sampled, sales, tmp_path, monkeypatch):
    folder = folder_of(sales.drop("stock").filter(pl.col("units") > 0), tmp_path / "sales", "week")
    in_full, stages = sizerun.stockouts(folder), []
    if sampled:
        monkeypatch.setattr(sampling, "_CELLS", sales.height // 10)
        monkeypatch.setattr(sampling, "_FEWEST_SHELVES", 2)
    whole = sizerun.stockouts(folder, progress=stages.append)
    assert any("on a sample" in stage for stage in stages) == sampled
    assert whole.curves.groups["share"].to_numpy() == pytest.approx(in_full.curves.groups["share"].to_numpy(), abs=0.01)
    monkeypatch.setattr(disk, "MOST_ROWS", sales.height // 15)
    with sizerun.on_cluster(None, tmp_path):
        partitioned = sizerun.stockouts(folder)
    assert len(list(tmp_path.glob("sizerun-*/*/*"))) > 20
    same(partitioned.curves.table, whole.curves.table)
    same_stock_outs(partitioned, whole)


def test_an_error_in_a_late_chunk_names_its_row(sales, tmp_path, monkeypatch):
    monkeypatch.setattr(disk, "MOST_ROWS", 5_000)
    units = pl.when(pl.int_range(pl.len()) == 20_000).then(pl.lit("lots")).otherwise(pl.col("units").cast(pl.String))
    sales.with_columns(units=units).write_parquet(tmp_path / "sales.parquet")
    with pytest.raises(InputError, match='row 20001: units is "lots"'):
        sizerun.fit_curves(tmp_path / "sales.parquet")


@pytest.fixture(scope="module")
def plan(sales):
    return sales.group_by("style", "group", "store", maintain_order=True).agg(units=pl.sum("units") + 10)


@pytest.mark.parametrize("case", ["loose", "designed packs", "for the chain"])
def test_a_buy_in_partitions_is_that_in_memory(case, fitted, plan, sales, tmp_path, monkeypatch):
    arguments = {"design_packs": 2, "pack_size": (6, 6)} if case == "designed packs" else {}
    if case == "loose":  # one style has no price, and one store no curve
        plan = plan.with_columns(
            pl.col("store").replace("Store 01", "New"),
            cost=1,
            price=pl.when(pl.col("style") != plan["style"][0]).then(3),
        )
        arguments["stock"] = folder_of(sales.drop("units"), tmp_path / "stock", "week")
    elif case == "for the chain":
        plan = plan.group_by("style", "group", maintain_order=True).agg(pl.sum("units"))
    files = fitted, folder_of(plan, tmp_path / "plan")
    whole = sizerun.buy(*files, **arguments)
    monkeypatch.setattr(disk, "MOST_ROWS", 3_000 if case != "designed packs" else 500)
    monkeypatch.setattr("sizerun.planning.partitioning._WEIGHT", 1 if case == "designed packs" else 3)
    with sizerun.on_cluster(None, tmp_path):
        partitioned = sizerun.buy(*files, **arguments)
    assert len(list(tmp_path.glob("sizerun-*/*/*"))) > 10
    for name in ("table", "by_style", "outlook", "styles", "changes"):
        same(getattr(partitioned, name), getattr(whole, name))
    same_notes(partitioned, whole)
    assert partitioned.recipes.equals(whole.recipes)


@pytest.fixture(scope="module")
def cluster():
    from distributed import LocalCluster

    settings = {"host": "127.0.0.1", "dashboard_address": None, "worker_dashboard_address": None, "silence_logs": 50}
    with LocalCluster(n_workers=2, threads_per_worker=1, scheduler_kwargs={"dashboard": False}, **settings) as cluster:
        yield cluster


def tasks_run(cluster):
    return cluster.scheduler.n_tasks


def test_curves_on_a_cluster_survive_a_killed_worker(cluster, sales, fitted, tmp_path):
    victim, folder = next(iter(cluster.workers.values())).pid, folder_of(sales, tmp_path / "sales")

    def progress(stage):
        if stage == "Estimating, round 3":
            threading.Timer(0.01, os.kill, [victim, signal.SIGKILL]).start()

    with sizerun.on_cluster(cluster.scheduler_address):
        found = sizerun.fit_curves(folder, progress=progress)
    assert (tasks_run(cluster) > 100, victim in [one.pid for one in cluster.workers.values()]) == (True, False)
    same(found.table, fitted.table)
    same(found.lost, fitted.lost)


def test_stock_outs_on_a_cluster_are_those_of_one_process(cluster, sales, tmp_path):
    folder, before = (
        folder_of(sales.drop("stock").filter(group=sales["group"][0]), tmp_path / "sales"),
        tasks_run(cluster),
    )
    here = sizerun.stockouts(folder)
    with sizerun.on_cluster(cluster.scheduler_address):
        same_stock_outs(sizerun.stockouts(folder), here)
    assert tasks_run(cluster) > before


def test_a_buy_and_folds_of_training_run_on_a_cluster(cluster, run, fitted, plan, webshop, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, table in {"curves": fitted.table, "plan": plan, "orders": webshop.orders.tail(3_000)}.items():
        table.write_csv(f"{name}.csv")
    for command in ("buy curves.csv plan.csv", "advisor audit orders.csv --folds 2 --epochs 1"):
        command, before = command.split(), tasks_run(cluster)
        assert (
            run(*command, "-o", "here.csv")[0]
            == run(*command, "-o", "there.csv", "--scheduler", cluster.scheduler_address)[0]
            == 0
        )
        assert (tasks_run(cluster) > before, pl.read_csv("here.csv", infer_schema=False).height > 0) == (True, True)
        assert (tmp_path / "here.csv").read_text() == (tmp_path / "there.csv").read_text()


def test_the_weight_search_runs_on_a_cluster(cluster):
    random = np.random.default_rng(0)
    y = ((x := random.normal(size=(4_000, 3))).sum(axis=1) + random.normal(size=4_000) > 3).astype(int)

    def fit():
        def balanced(y, predicted, _):
            return (predicted[y == 1].mean() + 1 - predicted[y == 0].mean()) / 2

        return MetricWeightedClassifier(LogisticRegression(), balanced, max_fits=14, random_state=0).fit(x, y).weights_

    here, before = fit(), tasks_run(cluster)
    with sizerun.on_cluster(cluster.scheduler_address):
        assert fit() == pytest.approx(here)
    assert (here.std() > 0, tasks_run(cluster) > before) == (True, True)
