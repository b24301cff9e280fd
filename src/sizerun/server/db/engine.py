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

_KEYS_IN_A_STATEMENT = 500


def connect(url: str | sa.URL) -> sa.Engine:
    """The database at a `url`, brought up to the latest migration."""
    try:
        engine = _engine(sa.make_url(url))
        _migrate(engine)
    except CommandError as error:
        raise InputError("The database is from a later sizerun. Upgrade sizerun to open it") from error
    except sa.exc.SQLAlchemyError as error:
        raise InputError(f"The database cannot be opened ({str(error).splitlines()[0][:200]})") from error
    return engine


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
