import shutil

import polars as pl
import pytest

from sizerun.errors import OutputError
from sizerun.sample.demo_folder import DIGESTS, writing
from sizerun.sample.shop import write_shop


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    """A shop, with some results written as the demo's commands write theirs."""
    folder = tmp_path_factory.mktemp("demo")
    write_shop(folder)
    with writing(folder, ["curves.csv", "advisor"]):
        put(folder, "curves.csv", "advisor/model.json", text="the demo's")
    return folder


@pytest.fixture
def folder(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "demo")


def put(folder, *names, text="mine"):
    for name in names:
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text)


def contents(folder):
    return {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in folder.rglob("*") if path.is_file()}


def test_it_runs_again_in_its_own_folder_and_leaves_the_services_files_alone(folder):
    added = ["shop.db", "api.key", "results/curves.csv", "notes.txt"]
    put(folder, *added)
    (folder / "plan.csv").unlink()
    write_shop(folder)
    with writing(folder, ["curves.csv", "advisor"]):
        assert (folder / "plan.csv").exists()
    assert {(folder / name).read_text() for name in added} == {"mine"}


@pytest.mark.parametrize(
    "name", ["sales.csv", "curves.csv", "order.xlsx", "advisor/model.json", "advisor/notes.txt", "assistant/model.json"]
)
def test_a_file_that_was_changed_or_added_stops_it_before_it_writes(folder, name):
    put(folder, name)
    before = contents(folder)
    with pytest.raises(OutputError, match=f"{name.split('/')[-1]}: .* would be replaced"):
        write_shop(folder)
    assert contents(folder) == before


@pytest.mark.parametrize("record", [None, "{", "[1]"])
def test_a_folder_without_a_readable_record_is_not_the_demos(folder, record):
    (folder / DIGESTS).unlink()
    if record:
        put(folder, DIGESTS, text=record)
    with pytest.raises(OutputError, match="is not the demo's"):
        write_shop(folder)


def test_a_folder_of_other_files_is_refused(tmp_path):
    put(tmp_path, "notes.txt")
    with pytest.raises(OutputError, match="holds other files"):
        write_shop(tmp_path)


def test_a_link_to_a_users_own_model_is_not_followed(folder, tmp_path):
    (folder / "advisor").rename(tmp_path / "kept")
    (folder / "advisor").symlink_to(tmp_path / "kept")
    with pytest.raises(OutputError, match="advisor: is not the demo's"):
        write_shop(folder)


def test_an_interrupted_step_owns_what_it_wrote_and_nothing_else(folder):
    with pytest.raises(KeyboardInterrupt), writing(folder, ["order.xlsx"]):
        put(folder, "order.xlsx", "sales.csv")
        raise KeyboardInterrupt
    with pytest.raises(OutputError, match=r"sales\.csv: has changed"):
        write_shop(folder)
    (folder / "sales.csv").unlink()
    write_shop(folder)


def test_every_location_in_the_stock_is_in_the_stores_file(finished):
    stock, stores = (pl.read_csv(finished / name, infer_schema=False) for name in ("stock.csv", "stores.csv"))
    assert set(stock["store"]) == set(stores["store"]) > {"Warehouse"}
