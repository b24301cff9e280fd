"""The shop's tables. A customer is only ever an `owner`: a keyed hash."""

from typing import Any

import sqlalchemy as sa

Row = dict[str, Any]

_COUNT = sa.BigInteger().with_variant(sa.Integer, "sqlite")

SCHEMA = sa.MetaData()
STATE = sa.Table(
    "state",
    SCHEMA,
    sa.Column("revision", sa.BigInteger, nullable=False),  # rises with every change
    sa.Column("settings", sa.Text, nullable=False),
)
ORDERS = sa.Table(
    "orders",
    SCHEMA,
    sa.Column("id", sa.String, primary_key=True),
    sa.Column("owner", sa.String, index=True),  # null for a guest
    sa.Column("line", sa.JSON, nullable=False),
    sa.Column("arrived", sa.BigInteger, nullable=False, server_default="0"),  # the revision that first had it
    sa.Column("revision", sa.BigInteger, nullable=False, server_default="0", index=True),
)
STOCK = sa.Table(
    "stock",
    SCHEMA,
    sa.Column("style", sa.String, primary_key=True),
    sa.Column("size", sa.String, primary_key=True),
    sa.Column("units", sa.Integer, nullable=False),
    sa.Column("revision", sa.BigInteger, nullable=False, index=True),
)
ADVICE = sa.Table(
    "advice",
    SCHEMA,
    sa.Column("owner", sa.String, index=True),
    sa.Column("style", sa.String, nullable=False),
    sa.Column("size", sa.String, nullable=False),
    sa.Column("decision", sa.String, nullable=False),
    sa.Column("held_out", sa.Boolean),  # null if there was no hold-out group to be in
    sa.Column("day", sa.Integer, nullable=False),  # the day that it was for
    sa.Column("revision", sa.BigInteger, nullable=False),
    sa.Column("time", sa.Double, nullable=False, index=True),
)
ERASURES = sa.Table(
    "erasures",  # kept only while a worker, a job or an upload could still hold the customer
    SCHEMA,
    sa.Column("owner", sa.String, nullable=False),
    sa.Column("revision", sa.BigInteger, nullable=False),
    sa.Column("time", sa.Double, nullable=False),
)
DIALOGS = sa.Table(
    "dialogs",
    SCHEMA,
    sa.Column("id", sa.String, primary_key=True),
    sa.Column("owner", sa.String, index=True),
    sa.Column("state", sa.JSON, nullable=False),
    sa.Column("time", sa.Double, nullable=False),
)
LABELS = sa.Table(
    "labels",
    SCHEMA,
    sa.Column("id", _COUNT, primary_key=True),
    *(sa.Column(name, sa.String, nullable=False) for name in ("style", "attribute", "value", "shopper")),
    sa.Column("holds", sa.Boolean, nullable=False),
    sa.Column("time", sa.Double, nullable=False),
)
OVERRIDES = sa.Table(
    "overrides",
    SCHEMA,
    sa.Column("curve", sa.String, primary_key=True),  # its levels, as JSON
    sa.Column("shares", sa.JSON, nullable=False),
)
JOBS = sa.Table(
    "jobs",
    SCHEMA,
    sa.Column("id", sa.String, primary_key=True),
    *(sa.Column(name, sa.String, nullable=False) for name in ("kind", "state", "message")),
    sa.Column("request", sa.JSON, nullable=False),
    sa.Column("notes", sa.JSON, nullable=False),
    sa.Column("time", sa.Double, nullable=False),
    sa.Column("beat", sa.Double, nullable=False),  # the last sign of life
)
