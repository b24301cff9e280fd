"""One awkward catalog goes through every command, and all agree on its styles and sizes."""

from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest

RUNS = {"AB": ["8", "10", "12"], "AB-10": ["S", "M", "L"], "0042": ["30/32", "32/32", "32/34"], "Café": ["7", "7.5"]}
TITLES = {"AB": "Wrap dress", "AB-10": "Tee - Long", "0042": "Slim jeans", "Café": "Loafer"}
CATALOG = """Range list;;;;
;;;;
Style Code;Product Name;Category;Size Run;RRP
AB;Wrap dress;Dresses;8, 10, 12;59,90
AB-10;Tee - Long;Tops;S, M, L;#N/A
;;;;
0042;Slim jeans;Jeans;30/32, 32/32, 32/34;80
Café;Loafer;Shoes;"7; 7,5";95
"""


@pytest.fixture
def shop(tmp_path, write, monkeypatch):
    """Its tables call a style by its code in any letter case, or by its title."""
    monkeypatch.chdir(tmp_path)
    write(CATALOG, "catalog.csv", "cp1252")
    random, lines = np.random.default_rng(2), []
    for at in range(3_000):
        style, customer = list(RUNS)[random.integers(4)], int(random.integers(250))
        name = [style, style.lower(), TITLES[style]][random.integers(3)]
        size = RUNS[style][customer % len(RUNS[style])]
        lines.append((f"c{customer}", name, size, date(2026, 1, 5) + timedelta(at // 15), 1, "kept"))
    pl.DataFrame(lines, ["customer", "style", "size", "date", "units", "outcome"], orient="row").write_csv("orders.csv")
    pl.DataFrame({"style": ["ab", "Tee - Long", "0042", "CAFÉ"], "units": 60}).write_csv("plan.csv")
    pl.DataFrame({"style": ["ab", "Tee - Long", "0042", "CAFÉ"], "customer": "c1"}).write_csv("queries.csv")


def read(path):
    return pl.read_csv(path, infer_schema=False)


def runs(table):
    return dict(table.group_by("style").agg(pl.col("size").unique(maintain_order=True)).rows())


def test_every_command_sees_the_same_styles_and_sizes(shop, run):
    def succeeds(*words):
        code, said = run(*words)
        assert code == 0, said
        return said

    catalog = ("--catalog", "catalog.csv")
    succeeds("curves", "orders.csv", *catalog, "--by", "style", "-o", "by_style.csv")
    assert runs(read("by_style.csv")) == RUNS
    assert "scored on 900 of the 900 units" in succeeds("backtest", "orders.csv", *catalog)

    succeeds("curves", "orders.csv", *catalog, "-o", "curves.csv")
    succeeds("buy", "curves.csv", "plan.csv", *catalog, "-o", "buy.csv")
    as_in_catalog = RUNS | {"Café": ["7", "7,5"]}
    assert runs(read("buy.csv")) == as_in_catalog
    read("buy.csv").select("style", "size", "units").write_csv("delivery.csv")
    succeeds("allocate", "curves.csv", "plan.csv", "delivery.csv", *catalog, "-o", "allocation.csv")
    assert runs(read("allocation.csv")) == as_in_catalog

    succeeds("advisor", "train", "orders.csv", *catalog, "--members", 1, "--epochs", 1, "-o", "model")
    succeeds("advisor", "flags", "orders.csv", *catalog, "-o", "flags.csv")
    from sizerun.advisor import Advisor, find_flags

    offered = Advisor.load("model").probabilities("queries.csv")
    by_query = (
        offered.filter("offered").group_by("query").agg(pl.col("size").str.replace(",", ".").sort()).sort("query")
    )
    assert by_query["size"].to_list() == [sorted(sizes) for sizes in RUNS.values()]
    assert set(find_flags("orders.csv", "catalog.csv").all["style"].drop_nulls()) == set(RUNS)

    succeeds("assistant", "index", "catalog.csv", "-o", "index")
    succeeds("assistant", "tag", "index", "-o", "tags.csv")
    assert set(read("tags.csv")["style"]) == set(RUNS)
