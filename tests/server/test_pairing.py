"""A folder and a database that do not belong together are refused, and a shop can move between databases."""

import json
import shutil
import sqlite3
import tarfile
from contextlib import closing
from pathlib import Path

import pytest
import sqlalchemy as sa

import sizerun
from sizerun.errors import InputError, SizerunError
from sizerun.server import moving
from sizerun.server.db.engine import connect
from sizerun.server.db.tables import LABELS, SCHEMA, STATE
from sizerun.server.folder import uploads
from sizerun.server.housekeeping import clear_out
from sizerun.server.settings import Reading
from sizerun.server.shop import Shop

LABEL = {"style": "a", "attribute": "b", "value": "c", "shopper": "d", "holds": True, "time": 0}


@pytest.fixture
def released(tmp_path):
    """A shop of the released version, with uploads, curves, a buy, an advisor and an index."""
    with tarfile.open(Path(__file__).parents[1] / "released/stored.tar.gz") as archive:
        archive.extractall(tmp_path, filter="data")
    return tmp_path / "shop"


@pytest.fixture
def other(database, tmp_path):
    """The URL of an empty database that is not the folder's own."""
    return database or f"sqlite:///{tmp_path / 'other.db'}"


def upload(shop):
    with uploads.receiving(shop, "sales.csv", Reading()) as sales:
        uploads.path_of(shop, sales).write_text("size,units\nS,1\nM,3\n")
        uploads.accept(shop, "sales", sales)
    return uploads.path_of(shop, sales)


def files_in(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file() and "shop.db" not in path.name}


def rows_in(engine):
    with engine.connect() as connection:
        tables = (table for table in SCHEMA.sorted_tables if table is not STATE)
        return {table.name: sorted(map(repr, connection.execute(table.select()))) for table in tables}


def as_released(shop):
    """Take out what the released version did not store."""
    with shop.engine.begin() as connection:
        settings = shop.state(connection)[1].model_dump_json(exclude={"pairing"})
        connection.execute(STATE.update().values(revision=STATE.c.revision + 1, settings=settings))


def test_a_folder_is_refused_on_an_empty_database_and_loses_nothing(released, other):
    before = files_in(released)
    for _ in ("as it was released", "once it is paired"):
        with pytest.raises(InputError, match=r"database is empty.*sizerun move"):
            Shop(released, other)
        assert Shop(released).finished("buy")
    assert files_in(released) == before


def test_a_database_is_refused_with_an_empty_folder(tmp_path, other):
    Shop(tmp_path / "shop", other)
    with pytest.raises(InputError, match=r"lacks its hash\.key"):
        Shop(tmp_path / "slip", other)
    assert not (tmp_path / "slip").exists()


@pytest.mark.parametrize("age", [lambda shop: None, as_released], ids=["paired", "released"])
def test_another_shops_database_is_refused(tmp_path, age):
    busy, idle = Shop(tmp_path / "busy"), Shop(tmp_path / "idle")
    sales = upload(busy)
    age(busy)
    age(idle)
    for one, another in ((busy, idle), (idle, busy)):
        with pytest.raises(InputError, match="another shop's"):
            Shop(one.folder, str(another.engine.url))
    clear_out(Shop(busy.folder))
    assert sales.exists()


def test_an_old_backup_is_refused_and_adopting_it_deletes_nothing(tmp_path):
    shop, backup = Shop(tmp_path / "shop"), tmp_path / "backup.db"
    with closing(sqlite3.connect(shop.folder / "shop.db")) as live, closing(sqlite3.connect(backup)) as copy:
        live.backup(copy)
    sales = upload(shop)
    with pytest.raises(InputError, match=r"older copy.*adopt"):
        Shop(shop.folder, f"sqlite:///{backup}")
    clear_out(Shop(shop.folder, f"sqlite:///{backup}", adopt=True))
    assert (shop.folder / "set-aside" / sales.relative_to(shop.folder)).is_file()
    Shop(shop.folder, f"sqlite:///{backup}")


def test_a_released_shop_opens_with_an_upload_that_was_not_yet_cleared_out(tmp_path):
    shop = Shop(tmp_path)
    replaced, latest = upload(shop), upload(shop)
    as_released(shop)
    clear_out(Shop(tmp_path))
    assert (latest.exists(), (tmp_path / "set-aside" / replaced.relative_to(tmp_path)).exists()) == (True, True)


def test_only_the_uploads_that_the_database_began_are_cleared_out(tmp_path):
    shop = Shop(tmp_path)
    replaced, latest = upload(shop), upload(shop)
    shop = Shop(tmp_path)
    stranger = shutil.copytree(latest.parent, tmp_path / "uploads" / ("a" * 16))
    clear_out(shop)
    assert (replaced.exists(), latest.exists(), stranger.exists()) == (False, True, True)


def test_a_shop_moves_there_and_back_with_every_row(released, other, run):
    home = Shop(released)
    rows, settings, files = rows_in(home.engine), home.settings, files_in(released)
    code, said = run("move", released, other)
    assert (code, f"Moved {sum(map(len, rows.values()))} rows" in said) == (0, True)
    away = Shop(released, other)
    assert (rows_in(away.engine), away.settings) == (rows, settings)
    with away.changing() as change:
        change.connection.execute(LABELS.insert(), LABEL)  # its id must follow those that were copied
    for use_the_old_one in (lambda: Shop(released), lambda: upload(home), lambda: home.settings):
        with pytest.raises(SizerunError, match="has moved to"):
            use_the_old_one()

    assert sizerun.move(released, source=other)["labels"] == len(rows["labels"]) + 1 > 1
    assert (rows_in(Shop(released).engine), files_in(released)) == (rows_in(away.engine), files)


def test_a_move_refuses_a_target_that_is_in_use(released, other, tmp_path):
    theirs = Shop(tmp_path / "theirs", other)
    with pytest.raises(InputError, match="already holds another shop"):
        sizerun.move(released, other)
    assert (any(rows_in(theirs.engine).values()), bool(Shop(released).finished("buy"))) == (False, True)


def test_a_database_that_was_left_cannot_replace_a_later_one(released, tmp_path):
    second, third = (f"sqlite:///{tmp_path / name}" for name in ("second.db", "third.db"))
    sizerun.move(released, second)
    with pytest.raises(SizerunError, match="has moved to"):
        sizerun.move(released, third)
    sizerun.move(released, third, source=second)
    with pytest.raises(InputError, match="already holds this shop"):
        sizerun.move(released, second)


def test_a_move_that_fails_changes_neither_database(released, other):
    target = connect(other)
    with target.begin() as connection:  # so that the last table is refused
        connection.exec_driver_sql(
            f"alter table {SCHEMA.sorted_tables[-1].name} add column odd int check (odd is not null)"
        )
    with pytest.raises(SizerunError, match="was not moved"):
        sizerun.move(released, other)
    with target.connect() as connection:
        assert json.loads(connection.scalar(sa.select(STATE.c.settings))) == {}
    assert (any(rows_in(target).values()), bool(Shop(released).finished("buy"))) == (False, True)


def test_a_move_that_was_killed_is_finished_by_running_it_again(released, tmp_path):
    target = tmp_path / "other.db"
    with Shop(released).changing() as change:
        change.settings.pairing.moved_to = str(target.resolve())
    sizerun.move(released, f"sqlite:///{target}")
    assert Shop(released, f"sqlite:///{target}").finished("buy")


def test_a_missing_json_value_is_still_missing_after_a_move(other):
    table = sa.Table("notes", sa.MetaData(), sa.Column("id", sa.Integer, primary_key=True), sa.Column("note", sa.JSON))
    with sa.create_engine("sqlite://").begin() as reading, connect(other).begin() as writing:
        for connection in (reading, writing):
            table.create(connection)
        reading.execute(table.insert().values([{"id": 1, "note": sa.null()}, {"id": 2, "note": {"a": 1}}]))
        moving._copy(reading, writing, [table])
        assert writing.execute(table.select().where(table.c.note.is_not(None))).all() == [(2, {"a": 1})]


@pytest.mark.parametrize("url", ["postgresql://me:hunter2/shop", "postgresql://me:a@hunter2@db/shop", "me:hunter2@db"])
def test_a_faulty_url_does_not_show_its_password(url):
    with pytest.raises(InputError, match="USER:PASSWORD") as refusal:
        connect(url)
    assert "hunter2" not in str(refusal.value)


@pytest.mark.parametrize("database", ["postgresql"], indirect=True)
def test_a_move_neither_prints_nor_stores_the_password(released, database, run):
    password = sa.make_url(database).password or "hunter2"
    url = sa.make_url(database).set(password=password).render_as_string(hide_password=False)
    slips = [[url], [released, url, url], [released, url]]
    said = [run("move", *arguments) for arguments in ([released, url], *slips)]
    assert [code for code, _ in said] == [0, 1, 1, 1]
    with pytest.raises(SizerunError, match="has moved to the PostgreSQL database") as refusal:
        Shop(released)
    assert password not in f"{said}{refusal.value}"
