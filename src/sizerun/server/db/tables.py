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
    "orders",  # what each source says of a line. The ledger merges them with the advisor's history
    SCHEMA,
    sa.Column("id", sa.String, primary_key=True),
    sa.Column("source", sa.String, primary_key=True),  # the API, or a platform
    sa.Column("part", sa.Integer, primary_key=True),  # tells apart the lines that share an id
    sa.Column("owner", sa.String, index=True),  # null for a guest
    sa.Column("order", sa.String, index=True),  # the order's number
    sa.Column("order_id", sa.String, index=True),  # and its id on a platform
    sa.Column("line", sa.JSON, nullable=False),
    sa.Column("arrived", sa.BigInteger, nullable=False, server_default="0"),  # the revision that first had it
    sa.Column("revision", sa.BigInteger, nullable=False, server_default="0", index=True),
)
EVENTS = sa.Table(
    "events",  # what webhooks have said, from which a platform's order lines and stock follow
    SCHEMA,
    sa.Column("id", sa.String, primary_key=True),
    sa.Column("subject", sa.String, nullable=False, index=True),
    sa.Column("facts", sa.JSON, nullable=False),
)
ALIASES = sa.Table(
    "aliases",  # other hashes that stand for an owner: of their id on a platform, and of their name in an advisor
    SCHEMA,
    sa.Column("alias", sa.String, primary_key=True),
    sa.Column("owner", sa.String, nullable=False, index=True),
    sa.Column("pseudonym", sa.String),  # that name, which is itself a hash
    sa.Column("rank", sa.JSON, nullable=False),  # of the order that said so
)
STOCK = sa.Table(
    "stock",
    SCHEMA,
    sa.Column("style", sa.String, primary_key=True),
    sa.Column("size", sa.String, primary_key=True),
    sa.Column("variant", sa.String, primary_key=True),  # the colour, or empty for all
    sa.Column("store", sa.String, primary_key=True),  # empty for all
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
    "erasures",  # hashes of erased customers and of their orders, so that no later export brings them back
    SCHEMA,
    sa.Column("owner", sa.String, nullable=False, index=True),
    sa.Column("revision", sa.BigInteger, nullable=False, index=True),
    sa.Column("time", sa.Double, nullable=False),
)
DATA_REQUESTS = sa.Table(
    "data_requests",
    SCHEMA,
    sa.Column("id", sa.String, primary_key=True),
    sa.Column("owner", sa.String, nullable=False),
    sa.Column("held", sa.JSON, nullable=False),  # what was known of the customer when they asked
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
