import polars as pl
import pytest

import sizerun
from sizerun.errors import InputError

FILES = {
    "till.csv": "Datum;Filiale;SKU;Pairs out;Status\n13/03/2026;Leeds;TEE-S;2;paid\n02/03/2026;Hull;TEE-M;3;paid\n"
    "02/03/2026;Hull;TEE-XL;1;paid\n02/03/2026;Hull;TEE-M;4;cancelled\n02/03/2026;Hull;GIFT;1;paid\n",
    "week 11.csv": "date,store,sku,on hand\n2026-03-15,Leeds,TEE-S,2\n2026-03-15,Leeds,TEE-M,0\n",
    "range.csv": "style,sku,size\nTee,TEE-S,S\nTee,TEE-M,M\n",
    "next.csv": "style,units\nTee,40\n",
    "sites.csv": "store,region\nLeeds,North\nHull,East\n",
}


@pytest.fixture
def shop(write, tmp_path):
    for name, text in FILES.items():
        write(text, name)
    return tmp_path


def test_each_file_has_its_kind_and_its_units(shop):
    found = sizerun.inspect(shop, columns={"units": "Pairs out"})
    kinds = {
        "till.csv": "sales",
        "week 11.csv": "stock",
        "range.csv": "catalog",
        "next.csv": "plan",
        "sites.csv": "stores",
    }
    assert dict(found.table.select("file", "kind").rows()) == kinds
    assert found.table.filter(kind="sales").select("units", "units_left_out").row(0) == (5, 6)
    assert "1 store of 2 in the sales but not in the stock: Hull." in [note.text for note in found.notes]


def test_a_file_that_cannot_be_read_does_not_hide_the_others(run, shop):
    code, output = run("inspect", shop / "till.csv", shop / "none.csv", shop / "range.csv")
    assert (code, "range.csv: catalog" in output, "none.csv: cannot be read" in output) == (1, True, True)
    assert '--column "units=Pairs out"' in output


def test_saved_choices_read_next_weeks_files(run, shop, write):
    saved = shop / "sizerun.toml"
    assert run("inspect", shop, "--column", "units=Pairs out", "--save", saved)[0] == 0
    later = write(
        "Datum;Filiale;SKU;Pairs out;Boxes\n06/04/2026;Leeds;TEE-S;1;7\n06/04/2026;Leeds;TEE-M;3;7\n", "later.csv"
    )
    code, output = run("curves", later, "--settings", saved, "-o", shop / "curves.csv")
    assert (code, "4 units sold in the periods from 2026-04-06" in output) == (0, True)
    assert run("buy", shop / "curves.csv", shop / "next.csv", "--settings", saved)[0] == 0
    assert sizerun.fit_curves(later, settings=saved, columns={"units": "Boxes"}).table["units"].sum() == 14


@pytest.mark.parametrize(
    "text", ["date_order = dmy", "colour = 'x'", "where = 3", "[sales]\ncolumns.units = [3]", "date_order = 'x'"]
)
def test_a_faulty_file_of_settings_is_refused(text, write):
    with pytest.raises(InputError, match=r"a\.toml|date_order"):
        sizerun.fit_curves(pl.DataFrame({"size": ["S"], "units": 1}), settings=write(text, "a.toml"))
