import io
import json
import zipfile

import polars as pl
import pytest

import sizerun
from sizerun.server import housekeeping
from sizerun.server.folder import uploads
from sizerun.settings.curves import CurveSettings
from sizerun.settings.planning import BuySettings

on_one_database = pytest.mark.parametrize("database", ["sqlite"], indirect=True)
"""For jobs whose work is all in files."""


def test_files_become_curves_and_an_override_reaches_the_buy(serve, sales, fitted, chain):
    client = serve()
    assert client.post("/v1/jobs", json={"kind": "curves"}).status_code == 409
    file = client.upload("sales", sales.rename({"units": "Pairs out"}).with_columns(qty=1), "../../My sales.csv")
    assert (file["name"], file["columns"]["units"]) == ("My sales.csv", "qty")
    client.ask("PUT", "/v1/files/sales/reading", {"columns": {"units": "pairs OUT"}})
    client.work("curves")
    assert [row["share"] for row in client.ask("GET", "/v1/curves")["rows"]] == pytest.approx(
        fitted.table["share"].to_list()
    )

    group, store, size = fitted.table.select("group", "store", "size").row(0)
    override = {"levels": {"group": group, "store": store}, "shares": {size: 0.5}}
    assert client.put("/v1/overrides", json=override | {"shares": {size: 0.5, "huge": 0.1}}).status_code == 422
    client.ask("PUT", "/v1/overrides", override)
    rows = client.ask("GET", "/v1/curves", params=override["levels"])["rows"]
    assert (rows[0]["share"], sum(row["share"] for row in rows)) == pytest.approx((0.5, 1))
    assert pl.read_excel(client.get("/v1/curves.xlsx").content, sheet_name="Details")["share"][0] == 0.5

    client.upload("plan", plan := pl.DataFrame({"style": ["new"], "group": group, "store": store, "units": 100}))
    client.work("buy")
    expected = sizerun.buy(fitted, plan, overrides=pl.DataFrame([override["levels"] | {"size": size, "share": 0.5}]))
    bought = pl.read_excel(client.get("/v1/buy.xlsx").content, sheet_name="Details")
    assert bought["units"].to_list() == expected.table["units"].to_list()
    client.ask("PUT", "/v1/overrides", override | {"shares": {}})
    assert client.ask("GET", "/v1/overrides") == []


@on_one_database
def test_a_choice_of_column_for_one_file_leaves_the_others_alone(serve):
    client = serve()
    client.upload("sales", "week,style,size,Qty,Menge\n1,tee,S,1,9\n1,tee,M,3,9\n")
    assert client.ask("GET", "/v1/files/sales")["unclear"] == ["units"]
    assert "more than one column" in client.finish(client.ask("POST", "/v1/jobs", {"kind": "curves"}))["message"]
    client.upload("stock", "week,style,size,Qty\n1,tee,S,9\n1,tee,M,9\n")
    client.ask("PUT", "/v1/files/sales/reading", {"columns": {"units": "Qty"}})
    client.ask("PUT", "/v1/files/stock/reading", {"columns": {"stock": None, "opening_stock": "Qty"}})
    client.work("curves", method="available")
    assert [row["share"] for row in client.ask("GET", "/v1/curves")["rows"]] == pytest.approx([0.25, 0.75])


def test_a_refused_or_replaced_upload_leaves_nothing(serve, tmp_path, monkeypatch):
    client, bomb = serve(), io.BytesIO()
    with zipfile.ZipFile(bomb, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sheet.xml", b"0" * 2_000)
    monkeypatch.setattr(uploads, "MOST_UNPACKED", 1_000)
    for name, body, cause in (
        ("a.xlsx", bomb.getvalue(), "unpacks"),
        ("a.exe", b"x", "must end"),
        ("a.csv", b"", "empty"),
    ):
        assert cause in client.put("/v1/files/sales", params={"name": name}, content=body).json()["detail"]
    for name in ("old.csv", "new.csv"):
        client.upload("sales", "size,units\nS,1\n", name)
    housekeeping.clear_out(client.shop)
    assert [path.name for path in tmp_path.glob("uploads/*/*")] == ["new.csv"]


@on_one_database
def test_an_uploaded_catalog_cannot_name_a_file_on_the_server(serve, tmp_path):
    from sizerun.sample.pictures import draw

    (tmp_path / "private.png").write_bytes(draw("Jeans", "Blue", "Plain"))
    client = serve()
    client.upload("catalog", f"style,title,image\na,Blue jeans,{tmp_path / 'private.png'}\nb,Red dress,\n")
    client.work("assistant")
    assert client.ask("POST", "/shopper/dialogs", {"text": "jeans"})["products"][0] == {
        "style": "a",
        "title": "Blue jeans",
        "picture": False,
    }


def failure(client, kind, **settings):
    job = client.finish(client.ask("POST", "/v1/jobs", {"kind": kind, **settings}))
    assert job["state"] == "failed"
    return job["message"]


def shares(client, **levels):
    return [row["share"] for row in client.ask("GET", "/v1/curves", params=levels)["rows"]]


@on_one_database
def test_each_upload_has_its_own_order_of_day_and_month(serve):
    """M is sold out on the 3rd of February, which only shows if both files are read as they are meant."""
    client = serve()
    client.upload("sales", "date,style,size,units\n02/02/2026,tee,S,2\n02/02/2026,tee,M,6\n03/02/2026,tee,S,2\n")
    stock = "02/02/2026,tee,S,9\n02/02/2026,tee,M,7\n02/03/2026,tee,S,9\n02/03/2026,tee,M,0\n"
    client.upload("stock", f"date,style,size,opening stock\n{stock}")
    client.ask("PUT", "/v1/files/sales/reading", {"date_order": "dmy"})
    client.ask("PUT", "/v1/files/stock/reading", {"date_order": "mdy"})
    client.work("curves", method="available")
    assert shares(client) == pytest.approx([0.25, 0.75])


@on_one_database
def test_confirming_what_the_workbench_shows_changes_nothing(serve):
    """It shows no size for a wide table, nor for Shopify's product export. The reader finds them all the same."""
    client = serve()
    header = "Handle,Title,Type,Product Category,Option1 Name,Option1 Value"
    files = {
        "sales": "style,S,M\ntee,1,3\n",
        "catalog": f"{header}\ntee,Tee,Tops,Apparel,Size,S\ntee,,,,,M\n",
        "plan": "style,units\ntee,8\n",
    }
    for kind, text in files.items():
        client.ask("PUT", f"/v1/files/{kind}/reading", {"columns": client.upload(kind, text)["columns"]})
    client.work("curves", method="sales")
    assert shares(client, group="Tops") == pytest.approx([0.25, 0.75])
    client.work("buy")
    assert pl.read_csv(client.get("/v1/buy.csv").content)["size"].to_list() == ["S", "M"]


@on_one_database
def test_a_job_takes_every_setting_of_its_task(serve):
    client = serve()
    schemas = client.ask("GET", "/openapi.json")["components"]["schemas"]
    for job, settings in (("CurvesJob", CurveSettings), ("BuyJob", BuySettings)):
        described = {name: field.get("description") for name, field in schemas[job]["properties"].items()}
        assert {one.name: one.about.meaning for one in settings.declared()}.items() <= described.items()
    assert schemas["BuyJob"]["properties"]["design_packs"]["maximum"] == 8

    rows = "1,tee,S,50,shop\n2,tee,S,1,shop\n2,tee,M,3,shop\n2,tee,M,40,trade\n"
    client.upload("sales", f"week,style,size,units,channel\n{rows}")
    client.work("curves", method="sales", since=2, where=["channel=shop"], by=[])
    assert shares(client) == pytest.approx([0.25, 0.75])
    client.upload("plan", "style,units\ntee,24\n")
    client.work("buy", multiple=4, pack_size=[6, 12])
    assert set(pl.read_csv(client.get("/v1/buy.csv").content)["units"] % 4) == {0}
    for bad in ({"design_packs": 9}, {"pack_size": "12-6"}, {"files": {}}):
        assert client.post("/v1/jobs", json={"kind": "buy", **bad}).status_code == 422


@on_one_database
def test_a_setting_is_named_by_its_place_in_the_workbench(serve):
    client = serve()
    refusal = client.put("/v1/files/sales", params={"name": "a.csv", "encoding": "ascii"}, content="größe\nS\n").json()
    assert ('"encoding" under Columns' in refusal["detail"], refusal["settings"]) == (True, ["encoding"])
    client.upload("sales", "style,size,Pairs out\ntee,S,1\n")
    assert 'Name it with "units" under Columns' in failure(client, "curves")
    client.upload("sales", "style,size,units\ntee,S,1\ntee,Odd,1\ntee,M,1\n")
    assert any('"size order" places them' in note["text"] for note in client.work("curves")["notes"])
    client.upload("plan", "style,units\ntee,8\n")
    assert failure(client, "buy", top_up=True) == '"tolerance" and "top up" go with "Packs" upload or "design packs"'


@on_one_database
def test_the_stores_reach_the_curves_and_the_buy(serve, tmp_path):
    client = serve()
    rows = "".join(f"{store},tee,{size},5\n" for store in ("Leeds", "York") for size in "SM")
    (tmp_path / "sales.csv").write_text(f"store,style,size,units\n{rows}")
    (tmp_path / "stores.csv").write_text("store,like\nLeeds,\nYork,\nBath,York\n")
    client.work("curves")
    assert client.ask("GET", "/v1/curves/levels") == {"store": ["Bath", "Leeds", "York"]}
    client.upload("stores", "store,closed\nLeeds,yes\nYork,\nBath,\n")
    client.upload("plan", "style,units\ntee,40\n")
    client.work("buy")
    assert set(pl.read_csv(client.get("/v1/buy.csv").content).filter(pl.col("units") > 0)["store"]) == {"Bath", "York"}


def test_an_override_reaches_one_curve_among_split_groups_and_systems(serve, fitted, tmp_path):
    client = serve()
    curves = [("Hats", "(all)", "letter"), ("Tops", "Men", "core"), ("Tops", "Men", "plus"), ("Tops", "Women", "core")]
    keys = pl.DataFrame(curves, ["group", "gender", "system"], orient="row")
    rows = fitted.table.head(2).drop("group", "store").with_columns(size=pl.Series(["L", "XL"]), share=0.5)
    table = keys.join(rows.drop("system"), how="cross", maintain_order="left_right")
    table.select("group", "gender", *rows.columns).write_csv(tmp_path / "curves.csv")
    assert client.ask("GET", "/v1/curves/levels") == {"group": ["Hats", "Tops"], "gender": ["(all)"]}
    for levels, share in (
        ({"group": "Hats"}, 0.1),
        ({"group": "Hats", "gender": "(all)"}, 0.2),  # the same curve
        ({"group": "Tops", "gender": "Men", "system": "plus"}, 0.4),
        ({"group": "Tops", "gender": "Women"}, 0.6),
    ):
        client.ask("PUT", "/v1/overrides", {"levels": levels, "shares": {"L": share}})
    assert shares(client)[::2] == pytest.approx([0.2, 0.5, 0.4, 0.6])

    client.upload("sales", "group,style,size,units\nHats,cap,L,1\nHats,cap,XL,1\n")
    client.work("curves")
    client.upload("plan", "style,group,units\ncap,Hats,10\n")
    warnings = [note["text"] for note in client.work("buy")["notes"] if note["warning"]]
    assert "2 overrides left out: the curves are not by gender." in warnings
    assert shares(client) == pytest.approx([0.2, 0.8])


def test_curves_of_a_later_format_are_refused(serve, tmp_path):
    client = serve()
    client.upload("sales", "size,units\nS,1\nM,3\n")
    manifest = tmp_path / "results" / client.work("curves")["id"] / "curves.json"
    saved = json.loads(manifest.read_text())
    manifest.write_text(json.dumps(saved | {"version": 3}))
    refusal = client.get("/v1/curves")
    assert (saved["version"], refusal.status_code, "later sizerun" in refusal.text) == (2, 409, True)
