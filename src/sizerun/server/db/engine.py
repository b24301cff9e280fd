"""The connection to SQLite or PostgreSQL, and the statements that differ between them."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from alembic import command
from alembic.config import Config
from alembic.util import CommandError

from sizerun.errors import InputError
from sizerun.server.db.tables import Row

UNREACHABLE = "The database cannot be reached. Try again"

_KEYS_IN_A_STATEMENT = 500


def connect(url: str | sa.URL) -> sa.Engine:
    """The database at a `url`, brought up to the latest migration."""
    try:
        engine = _engine(_parsed(url))
        _migrate(engine)
    except CommandError as error:
        raise InputError("The database is from a later sizerun. Upgrade sizerun to open it") from error
    except sa.exc.SQLAlchemyError as error:
        raise InputError(f"The database cannot be opened ({cause_of(error)})") from error
    return engine


def name_of(engine: sa.Engine) -> str:
    """The database behind an `engine`, in words that hold no password."""
    url = engine.url
    if engine.name == "sqlite":
        return str(Path(url.database or "").resolve())
    host = url.host or url.query.get("host", "this host")
    return f'the PostgreSQL database "{url.database or url.username}" on {host}, port {url.port or 5432}'


def cause_of(error: sa.exc.SQLAlchemyError) -> str:
    """The first line of an `error`. Later ones may quote a row."""
    return str(error).splitlines()[0][:200]


def rows_with(connection: sa.Connection, column: sa.Column[str], keys: Iterable[str]) -> Iterator[sa.Row[Any]]:
    """The rows whose `column` holds one of some `keys`, read over a `connection`."""
    for some in _in_parts(keys):
        yield from connection.execute(column.table.select().where(column.in_(some)))


def delete_rows(connection: sa.Connection, column: sa.Column[str], keys: Iterable[str]) -> int:
    """Delete over a `connection` the rows whose `column` holds one of some `keys`, and count them."""
    return sum(connection.execute(column.table.delete().where(column.in_(some))).rowcount for some in _in_parts(keys))


def _in_parts(keys: Iterable[str]) -> list[list[str]]:
    distinct = list(set(keys))
    return [distinct[at : at + _KEYS_IN_A_STATEMENT] for at in range(0, len(distinct), _KEYS_IN_A_STATEMENT)]


def replace_rows(connection: sa.Connection, table: sa.Table, rows: list[Row]) -> None:
    """Insert `rows` into a `table` over a `connection`, each in the place of any with its primary key."""
    from sqlalchemy.dialects import postgresql, sqlite

    insert = (sqlite.insert if connection.engine.name == "sqlite" else postgresql.insert)(table)
    if rows:
        statement = insert.on_conflict_do_update(index_elements=table.primary_key, set_=dict(insert.excluded.items()))
        connection.execute(statement, rows)


def _parsed(text: str | sa.URL) -> sa.URL:
    """No part of a faulty URL is quoted, as the password may have been taken for the host or the port."""
    form = "Write the database's URL as postgresql://USER:PASSWORD@HOST/NAME, with %40 for any @ in the password"
    try:
        url = sa.make_url(text)
    except (sa.exc.ArgumentError, ValueError):
        raise InputError(form) from None
    if url.host and "@" in f"{url.host}{url.database}":
        raise InputError(form)
    return url


def _engine(url: sa.URL) -> sa.Engine:
    if url.drivername in ("postgres", "postgresql"):
        url = url.set(drivername="postgresql+psycopg")
    if url.get_backend_name() not in ("sqlite", "postgresql"):
        raise InputError("The database's URL must start with postgresql:// or sqlite://")
    is_sqlite = url.get_backend_name() == "sqlite"
    engine = sa.create_engine(url, hide_parameters=True, pool_pre_ping=not is_sqlite, max_overflow=45)
    if is_sqlite:
        sa.event.listen(engine, "connect", _set_up_sqlite)
    return engine


def _migrate(engine: sa.Engine) -> None:
    """A migration is made whole or not at all, and by one server at a time."""
    config = Config()
    config.set_main_option("script_location", str(Path(__file__).with_name("migrations")).replace("%", "%%"))
    lock = "begin immediate" if engine.name == "sqlite" else "select pg_advisory_xact_lock(7412)"
    with engine.begin() as connection:
        connection.exec_driver_sql(lock)
        config.attributes["connection"] = connection
        command.upgrade(config, "head")


def _set_up_sqlite(connection: Any, _: object) -> None:
    """No reader waits for a writer, an acknowledged write is on the disk, and what is deleted is overwritten."""
    connection.executescript(
        "pragma busy_timeout = 60000; pragma journal_mode = wal; pragma synchronous = full; pragma secure_delete = on"
    )
