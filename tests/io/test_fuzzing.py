"""Whatever is done to a table, it is read or refused with one of our errors."""

import os
from contextlib import suppress

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import sizerun
from sizerun.errors import SizerunError
from sizerun.io import read_catalog, read_orders, read_queries
from sizerun.io.examples import read_labelled
from sizerun.io.planning.tables import FLAGS, read_planning_table
from sizerun.io.products.listings import read_listings
from sizerun.settings.reading import ReadOptions

SHELVES = [f"{style},{store},{size}" for style in ("tee", "cap") for store in "AB" for size in "SML"]
CELLS = [f"2026-03-{day:02},{shelf},{(day + at) % 4}" for day in (2, 9, 16) for at, shelf in enumerate(SHELVES)]
TABLES = {
    "sales": ["week,style,store,size,units", *CELLS],
    "stock": ["week,style,store,size,closing_stock", *CELLS],
    "wide": ["week,sku,S,M,L", "1,tee,1,2,3", "2,tee,0,2,1"],
    "catalog": [
        "style,size,sku,group,title,cost",
        *(f"{s},{z},{s}-{z},tops,A {s},4" for s in ("tee", "cap") for z in "SML"),
    ],
    "curves": ["style,store,size,share", *(f"{shelf},0.33" for shelf in SHELVES)],
    "overrides": ["store,size,share", "A,S,50%", ",M,0.2"],
    "plan": ["style,store,units,demand,price,cost", "tee,A,10,9,5,2", "cap,,20,22,5,2"],
    "packs": ["pack,size,units", "a,S,1", "a,M,2", "b,L,1"],
    "flags": ["style,verdict,shift", "tee,runs small,0.5"],
    "delivery": ["style,size,units", "tee,S,4", "cap,M,9"],
    "orders": [
        "order,customer,style,size,date,outcome,height",
        *(f"{n},c{n % 3},tee,M,2026-03-1{n},kept,17{n}" for n in range(6)),
    ],
    "returns": ["order,style,size,return date,reason", "1,tee,M,2026-04-01,too small"],
    "queries": ["customer,style,date,sizes,wears", "c1,tee,2026-04-01,S|M,Acme: M", ",cap,,,"],
}
OPTIONS = ReadOptions()


def bought(files, *names, **more):
    order = sizerun.buy(files["curves"], files["plan"], **{name: files[name] for name in names}, **more)
    return order.table, order.outlook


READERS = {
    "sales": lambda files: sizerun.fit_curves(files["sales"], files["stock"]).lost,
    "stock": lambda files: (READERS["sales"](files), bought(files, "stock")),
    "wide": lambda files: sizerun.fit_curves(files["wide"], method="available").groups,
    "catalog": lambda files: [read(files["catalog"], OPTIONS) for read in (read_catalog, read_listings)],
    "curves": lambda files: bought(files, "catalog"),
    "overrides": lambda files: bought(files, "overrides"),
    "plan": lambda files: bought(files),
    "packs": lambda files: bought(files, "packs"),
    "flags": lambda files: bought(files, "flags"),
    "delivery": lambda files: sizerun.allocate(files["curves"], files["plan"], files["delivery"]).table,
    "orders": lambda files: (
        read_orders(files["orders"], None, OPTIONS),
        read_labelled(files["orders"], {"target": "size"}, (), OPTIONS),
    ),
    "returns": lambda files: read_orders(files["orders"], None, OPTIONS, returns=files["returns"]),
    "queries": lambda files: read_queries(files["queries"], None, OPTIONS, traits=[]),
}
ODD = """|-1|0|1e9|1e400|999999|0.5|1,5|1.000|NaN|Total|(all)|"|;|*|^.*$|\0|²|٣|1/2/3|31/12/2100|0001-01-01|2026-W53|\
10-Dec|32x34|\
One size|9999999999999999999999|50%|$4|size|units|style|date|week|sku|colour|store|stock|share|censored|type|return|
cancelled|line|system"""
CELL = st.sampled_from(ODD.split("|")) | st.text(max_size=6)
EDITS = st.lists(
    st.tuples(st.sampled_from(["cell", "header", "column", "row", "cut"]), st.integers(0, 40), st.integers(0, 6), CELL),
    min_size=1,
    max_size=3,
)


@pytest.mark.parametrize("name", TABLES)
def test_a_damaged_table_is_read_or_refused(name, tmp_path):
    files = {kind: tmp_path / f"{kind}.csv" for kind in TABLES}
    for kind, lines in TABLES.items():
        files[kind].write_text("\n".join(lines))
    READERS[name](files)

    @settings(max_examples=int(os.environ.get("SIZERUN_FUZZ", 15)))
    @given(EDITS)
    @example([("column", 0, 1, "NaN")])
    @example([("header", 0, 0, "*")])
    @example([("column", 0, 1, "Total")])
    def check(edits):
        rows = [line.split(",") for line in TABLES[name]]
        for kind, row, column, cell in edits:
            row, column = row % len(rows), column % len(rows[0])
            for at in {"cell": [row], "header": [0], "column": range(1, len(rows))}.get(kind, ()):
                rows[at][column] = cell
            rows = rows[: row + 1] if kind == "cut" else [*rows, [cell] * len(rows[0])] if kind == "row" else rows
        files[name].write_text("\n".join(map(",".join, rows)), encoding="utf-8")
        with suppress(SizerunError):
            READERS[name](files)

    check()


def test_amounts_are_read_as_accountants_write_them(write):
    flags = write("style,shift\na,(0.5)\nb,0.25-\n")
    assert read_planning_table(flags, FLAGS, OPTIONS).rows.load()["shift"].to_list() == [-0.5, -0.25]
    prices = write('price,sold\n"$1,829.32",1\n$5.10,0\n')
    assert read_labelled(prices, {"target": "sold"}, (), OPTIONS).features["price"].to_list() == [1829.32, 5.1]
