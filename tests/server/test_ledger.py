import gzip
import io
import time
import zipfile

import polars as pl
import pytest

from sizerun.advisor import Advisor
from sizerun.io.files import read_files
from sizerun.server.housekeeping import clear_out
from sizerun.settings.reading import ReadOptions

ANN = "ann@example.com"
QUICK = {"members": 1, "width": 8, "epochs": 1}


@pytest.fixture(scope="module")
def orders(webshop):
    """With e-mail addresses and order numbers, and no ids."""
    orders = webshop.orders.filter(pl.col("outcome").ne_missing("cancelled")).tail(2_500)
    address = pl.col("customer").str.to_lowercase() + "@example.com"
    return orders.select(pl.exclude("id", "customer"), customer=address, order=pl.int_range(pl.len()) + 1_000)


@pytest.fixture(scope="module")
def earlier(orders, webshop):
    return Advisor.fit(orders.head(2_000), webshop.catalog, **QUICK)


@pytest.fixture
def shop(earlier, tmp_path, quick_jobs, start):
    earlier.save(tmp_path / "advisor")
    client = start()

    def train(**settings):
        job = client.work("advisor", **settings)
        client.said = " ".join(note["text"] for note in job["notes"])
        return pl.read_parquet(tmp_path / "results" / job["id"] / "advisor/history.parquet")

    client.train = train
    return client


def test_an_upload_adds_to_the_history_and_its_overlap_counts_once(shop, orders):
    first = orders.filter(outcome="kept").row(0, named=True)
    is_cancelled = pl.col("order") == 2_990
    newer = orders.tail(700).with_columns(outcome=pl.when(is_cancelled).then(pl.lit("cancelled")).otherwise("outcome"))
    slip = newer.tail(1).with_columns(pl.col("order") + 1, date=pl.date(2062, 6, 1), outcome_date=None)
    shop.upload("orders", pl.concat([newer, slip], how="vertical_relaxed"))
    shop.upload("returns", f"order,style,size,reason\n#{first['order']},{first['style']},{first['size']},too big\n")
    history = shop.train()
    assert sorted(history["order"].cast(int)) == [number for number in orders["order"] if number != 2_990]
    assert history["customer"].n_unique() == orders.filter(~is_cancelled)["customer"].n_unique()
    assert history.filter(order=str(first["order"]))["outcome"].item() == "too_large"
    assert ("2062-06-01 in orders.csv, row 702" in shop.said, "1 row matched" in shop.said) == (True, True)
    shop.upload("orders", orders.tail(1_500))
    assert shop.train(replace_history=True).height == 1_500


def test_a_report_alone_and_the_api_give_earlier_orders_their_returns(shop, orders):
    one, other = orders.head(2_000).filter(pl.col("customer").is_not_null(), outcome="returned").head(2).to_dicts()
    shop.upload("returns", f"order,style,size,reason\n#{one['order']},{one['style']},{one['size']},too big\n")
    back = [{"order": f"#{other['order']}", "outcome": "too_small"}]
    assert [shop.ask("POST", "/v1/orders", back)[name] for name in ("added", "unchanged")] == [1, 1]
    assert (str(other["order"]), "too_small") in [
        (a.lstrip("#"), b) for a, b in shop.lines(other["customer"], "order", "outcome")
    ]
    history = shop.train()
    outcomes = [history.filter(order=str(line["order"]))["outcome"].item() for line in (one, other)]
    assert (outcomes, history.height) == (["too_large", "too_small"], 2_000)


def test_an_erased_customer_leaves_a_waiting_upload_and_no_later_export_brings_them_back(
    shop, orders, tmp_path, monkeypatch
):
    gone = orders.tail(500).join(orders.head(2_000), "customer", "anti")["customer"].drop_nulls()[0]
    shop.upload("orders", orders.tail(500))
    shop.upload("sales", orders.select("style", "size", "date", units=1, Contact="customer"))
    assert shop.delete(f"/v1/customers/{gone}").status_code == 204
    left = [
        sheet.frame
        for path in tmp_path.glob("uploads/*/*")
        for (sheet,) in read_files(path, None, set(), ReadOptions())
    ]
    theirs = orders.filter(customer=gone).height
    assert sorted(one.height for one in left) == [500 - theirs, 2_500 - theirs]
    assert shop.ask("GET", "/v1/files/orders")["name"] == "orders.csv"

    later = time.time() + 3 * 86_400
    with monkeypatch.context() as patch:
        patch.setattr(time, "time", lambda: later)
        clear_out(shop.shop)
    shop.upload("orders", orders.tail(500))
    resent = orders.filter(customer=gone).cast(pl.String).to_dicts()
    assert shop.ask("POST", "/v1/orders", resent)["erased"] == theirs
    assert (shop.train().height, shop.lines(gone)) == (2_500 - theirs, [])


def test_a_zip_of_months_is_one_upload_and_loses_an_erased_customer_in_each(shop, orders):
    newer, data = orders.tail(500), io.BytesIO()
    with zipfile.ZipFile(data, "w") as archive:
        for at, half in enumerate((newer.gather_every(2), newer.gather_every(2, 1))):
            archive.writestr(f"orders {at}.csv.gz", gzip.compress(half.write_csv().encode()))
    shop.put("/v1/files/orders?name=orders.zip", content=data.getvalue()).raise_for_status()
    gone = newer["customer"].drop_nulls().mode().min()
    shop.delete(f"/v1/customers/{gone}")
    assert shop.train().height == 2_500 - orders.filter(customer=gone).height


def test_an_upload_is_personal_by_any_detail_of_a_buyer(start):
    client = start()
    cases = {"Billing Name": True, "ship-address-1": True, "Phone": True, "Product Name": False, "Store Phone": False}
    for header, personal in cases.items():
        client.upload("sales", f"style,size,units,{header}\nTee,M,1,x\n")
        assert client.shop.settings.files["sales"].personal is personal, header


def test_only_fields_to_learn_from_are_stored(serve, line, tmp_path):
    client = serve()
    personal = {"email": "telltale@example.com", "name": "Telltale", "phone": 4930123456, "Vorname": "Telltale"}
    receipt = client.ask("POST", "/v1/orders", [line | personal | {"height_cm": 170, "fit": "slim"}])
    assert receipt["notes"] == ["Not stored, as the advisor does not learn from them: Vorname, email, name, phone"]
    assert client.ask("GET", f"/v1/customers/{line['customer']}")["orders"] == [
        line | {"height_cm": 170, "fit": "slim"}
    ]
    assert not any(b"elltale" in path.read_bytes() for path in tmp_path.glob("shop.db*"))


def test_an_advisor_does_not_print_its_key(earlier):
    assert repr(earlier).startswith("<Advisor: 2,000 order lines")
    assert repr(earlier.secret) not in repr(earlier)


def test_lines_that_share_an_order_number_are_all_kept(serve):
    client = serve()
    tee, larger, jeans = (
        {"id": "1001", "customer": ANN, "style": style, "size": size, "date": "2026-06-01"}
        for style, size in (("Tee", "M"), ("Tee", "L"), ("Jeans", "32"))
    )
    added = [
        client.ask("POST", "/v1/orders", lines)["added"] for lines in ([tee, larger], [jeans], [jeans, larger, tee])
    ]
    vague = client.post("/v1/orders", json=[{"id": "1001", "outcome": "returned"}])
    assert (added, vague.status_code, "several lines" in vague.text) == ([2, 1, 0], 422, True)
    client.ask("POST", "/v1/orders", [{"id": "1001", "size": "l", "outcome": "too_large"}, tee | {"id": "7"}])
    client.ask("POST", "/v1/orders", [tee | {"id": "7", "size": "S"}])
    assert client.lines(ANN) == [
        ("Jeans", "32", None),
        ("Tee", "M", None),
        ("Tee", "S", None),
        ("Tee", "l", "too_large"),
    ]


def test_one_bad_return_does_not_refuse_the_others(serve, line):
    client = serve()
    client.ask("POST", "/v1/orders", [line | {"id": name} for name in "abc"])
    back = [{"id": "a"}, {"id": "lost"}, {"id": "b", "outcome_date": "2020-01-01"}, {"id": "c", "outcome": "huge"}]
    receipt = client.ask("POST", "/v1/orders", [{"outcome": "too_small"} | one for one in back])
    assert (receipt["changed"], [(one["row"], one["id"]) for one in receipt["refused"]]) == (
        1,
        [(2, "lost"), (3, "b"), (4, "c")],
    )
    assert client.lines(line["customer"], "id", "outcome") == [("a", "too_small"), ("b", None), ("c", None)]


def test_a_date_in_the_future_is_named_and_later_orders_count(shop, line):
    query = {"customer": line["customer"], "style": line["style"]}
    receipt = shop.ask("POST", "/v1/orders", [line | {"id": "slip", "date": "2062-06-20"}])
    assert ("2062-06-20" in receipt["notes"][0], "know nothing" in shop.advice(**query)["reason"]) == (True, True)
    assert (shop.train().height, '"slip" on 2062-06-20' in shop.said) == (2_000, True)
    shop.ask("POST", "/v1/orders", [line])
    assert f"ou ordered {line['size']} in this style" in shop.advice(**query)["reason"]


def test_stock_by_colour_and_store_is_kept_apart_and_added_up(client, serve, line):
    client.ask("POST", "/v1/orders", [line | {"id": n, "outcome": "kept"} for n in "abcd"])

    def sold_out(server, **level):
        client.ask("POST", "/v1/stock", [{"style": line["style"], "size": line["size"]} | level] if level else [])
        return "out of stock" in server.advice(customer=line["customer"], style=line["style"])["reason"]

    steps = [
        ({"colour": "Red", "units": 40}, False),
        ({"color": "Blue", "units": 0}, False),
        ({"colour": "red", "units": 0}, True),
        ({"colour": "Blue", "store": "Leeds", "units": 2}, False),
        ({"colour": "Blue", "location": "York", "units": -2}, False),
        ({"units": 0}, True),
    ]
    assert [sold_out(client, **level) for level, _ in steps] == [gone for _, gone in steps]
    assert sold_out(serve())


def test_going_back_a_version_loses_no_uploaded_order(shop, orders):
    shop.upload("orders", orders.tail(500))
    shop.train()
    shop.ask("POST", "/v1/advisor/rollback")
    assert shop.train().height == 2_500
