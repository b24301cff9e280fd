"""The shop's state, in SQLite or wherever a URL says."""

from pathlib import Path
from typing import Any

import sqlalchemy as sa
from alembic import command
from alembic.config import Config
from alembic.util import CommandError

from sizerun.errors import InputError

SCHEMA = sa.MetaData()
ORDERS = sa.Table(
    "orders",
    SCHEMA,
    sa.Column("id", sa.String, primary_key=True),
    sa.Column("owner", sa.String, index=True),  # a keyed hash of the customer; null for a guest
    sa.Column("line", sa.JSON, nullable=False),
)


def connect(url: str | sa.URL) -> sa.Engine:
    """The database, brought up to the latest migration."""
    try:
        engine = sa.create_engine(url, hide_parameters=True)
        if engine.name == "sqlite":
            sa.event.listen(engine, "connect", _set_up_sqlite)
        config = Config()
        config.set_main_option("script_location", str(Path(__file__).with_name("migrations")).replace("%", "%%"))
        with engine.begin() as connection:
            config.attributes["connection"] = connection
            command.upgrade(config, "head")
    except CommandError as error:
        raise InputError("The database is from a later sizerun. Upgrade sizerun to open it") from error
    except sa.exc.SQLAlchemyError as error:
        raise InputError(f"The database cannot be opened ({str(error).splitlines()[0][:200]})") from error
    return engine


def _set_up_sqlite(connection: Any, _: object) -> None:
    """An acknowledged write is on the disk, and what is deleted is overwritten."""
    connection.executescript("pragma synchronous = full; pragma secure_delete = on; pragma busy_timeout = 30000")
