"""Moving a shop's rows from one database to another.

The old database is closed first, so that no server can add to it, and the new one is filled in one transaction. At
no moment are both open. A move that was killed between the two is finished by running it again.
"""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import sqlalchemy as sa

from sizerun.errors import InputError, OutputError
from sizerun.messages import Setting
from sizerun.server.db.engine import cause_of, connect, name_of
from sizerun.server.db.tables import SCHEMA, STATE
from sizerun.server.pairing import HASH_KEY
from sizerun.server.shop import OWN_DATABASE, Transaction, database_url, locked, transaction

_ROWS_AT_A_TIME = 5_000


def move(folder: str | os.PathLike[str], target: str | None = None, *, source: str | None = None) -> dict[str, int]:
    """Move a shop to another database, whole or not at all. The old one keeps its rows, but serves no more.

    Returns the number of rows that were copied, for each table.

    Args:
        folder: The shop's folder.
        target: The URL of an empty database, or of one that this shop has left. By default `shop.db` in the folder.
        source: The URL of the database that the shop has now. By default `shop.db` in the folder.
    """
    folder = Path(folder)
    if not (folder / HASH_KEY).is_file():
        raise InputError(f"The folder is not a shop's, as it has no {HASH_KEY}")  # unnamed: it may be a misplaced URL
    if not source and not (folder / OWN_DATABASE).is_file():
        raise InputError(f"{folder}: has no {OWN_DATABASE}. Name the shop's database with ", Setting("source"))
    with ExitStack() as stack:
        old = connect(database_url(folder, source))
        stack.callback(old.dispose)
        new = connect(database_url(folder, target))
        stack.callback(new.dispose)
        if name_of(old) == name_of(new):
            raise InputError(
                f"The source and the target are both {name_of(old)}. Name a target, or a ", Setting("source")
            )
        try:
            return _move(folder, old, new)
        except sa.exc.SQLAlchemyError as error:
            raise OutputError(f"The shop was not moved ({cause_of(error)}). Mend that, and move it again") from None


def _move(folder: Path, old: sa.Engine, new: sa.Engine) -> dict[str, int]:
    with transaction(old, counted=False) as present:
        _check_not_elsewhere(present, name_of(new))
        present.pair(folder)
    with new.begin() as writing:
        _check_free(locked(writing, counted=False), present)
        with _closed(old, name_of(new)) as last, old.connect() as reading:
            last.settings.pairing.moved_to = None
            state = {"revision": last.revision + 1, "settings": last.settings.model_dump_json()}
            writing.execute(STATE.update().values(state))
            return _copy(reading, writing, [table for table in SCHEMA.sorted_tables if table is not STATE])


def _check_not_elsewhere(source: Transaction, target: str) -> None:
    """A `source` that is closed in favour of this very `target` may be that of a move that was killed."""
    if source.settings.pairing.moved_to != target:
        source.settings.pairing.check_not_moved()


def _check_free(target: Transaction, source: Transaction) -> None:
    """Refuse a `target` that holds anything but what this shop left behind, earlier than the `source`."""
    pairing = target.settings.pairing
    is_ours = pairing.fingerprint == source.settings.pairing.fingerprint
    is_left_behind = is_ours and pairing.moved_to and target.revision < source.revision
    if not (target.is_first or is_left_behind):
        whose = "this" if is_ours else "another"
        name = name_of(target.connection.engine)
        raise InputError(f"The target, {name}, already holds {whose} shop. Nothing was changed. Name an empty database")


@contextmanager
def _closed(engine: sa.Engine, target: str) -> Iterator[Transaction]:
    """Close a database in favour of a `target`, and yield its last change. It opens again if the block fails."""
    with transaction(engine) as last:
        _check_not_elsewhere(last, target)
        before, last.settings.pairing.moved_to = last.settings.pairing.moved_to, target
    try:
        yield last
    except BaseException:
        with transaction(engine) as change:
            change.settings.pairing.moved_to = before
        raise


def _copy(reading: sa.Connection, writing: sa.Connection, tables: list[sa.Table]) -> dict[str, int]:
    """Put the rows of some `tables` in the place of any that are there. Each table comes after those it refers to."""
    for table in reversed(tables):
        writing.execute(table.delete())
    copied = dict.fromkeys((table.name for table in tables), 0)
    for table in tables:
        rows = reading.execute(table.select().execution_options(yield_per=_ROWS_AT_A_TIME))
        for some in rows.mappings().partitions():
            writing.execute(_insert(table), [dict(row) for row in some])
            copied[table.name] += len(some)
        if writing.engine.name == "postgresql" and (counter := table.autoincrement_column) is not None:
            sequence = sa.func.pg_get_serial_sequence(table.name, counter.name)
            writing.execute(sa.select(sa.func.setval(sequence, sa.func.max(counter))))  # no rows leave it as it is
    return copied


def _insert(table: sa.Table) -> sa.Insert:
    """SQLAlchemy would write a missing JSON value as the text `null`."""
    optional = [column.name for column in table.c if column.nullable and isinstance(column.type, sa.JSON)]
    return table.insert().values({name: sa.bindparam(name, type_=sa.JSON(none_as_null=True)) for name in optional})
