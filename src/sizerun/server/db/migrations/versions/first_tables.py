"""Settings, orders, stock, the log of advice, dialogs, labels, overrides and jobs."""

import sqlalchemy as sa
from alembic import op

revision, down_revision = "2", None


def upgrade() -> None:
    """Make the tables in an empty database."""

    def needed(kind: type, *names: str) -> list[sa.Column[object]]:
        return [sa.Column(name, kind, nullable=False) for name in names]

    def key(name: str) -> sa.Column[str]:
        return sa.Column(name, sa.String, primary_key=True)

    state = op.create_table("state", *needed(sa.BigInteger, "revision"), *needed(sa.Text, "settings"))
    op.bulk_insert(state, [{"revision": 0, "settings": "{}"}])
    op.create_table(
        "orders",
        key("id"),
        sa.Column("owner", sa.String),
        *needed(sa.JSON, "line"),
        *(sa.Column(name, sa.BigInteger, nullable=False, server_default="0") for name in ("arrived", "revision")),
    )
    op.create_table(
        "stock", key("style"), key("size"), *needed(sa.Integer, "units"), *needed(sa.BigInteger, "revision")
    )
    op.create_table(
        "advice",
        sa.Column("owner", sa.String),
        *needed(sa.String, "style", "size", "decision"),
        sa.Column("held_out", sa.Boolean),
        *needed(sa.Integer, "day"),
        *needed(sa.BigInteger, "revision"),
        *needed(sa.Double, "time"),
    )
    op.create_table(
        "erasures", *needed(sa.String, "owner"), *needed(sa.BigInteger, "revision"), *needed(sa.Double, "time")
    )
    op.create_table(
        "dialogs", key("id"), sa.Column("owner", sa.String), *needed(sa.JSON, "state"), *needed(sa.Double, "time")
    )
    op.create_table(
        "labels",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True),
        *needed(sa.String, "style", "attribute", "value", "shopper"),
        *needed(sa.Boolean, "holds"),
        *needed(sa.Double, "time"),
    )
    op.create_table("overrides", key("curve"), *needed(sa.JSON, "shares"))
    op.create_table(
        "jobs",
        key("id"),
        *needed(sa.String, "kind", "state", "message"),
        *needed(sa.JSON, "request", "notes"),
        *needed(sa.Double, "time", "beat"),
    )
    indexed = {
        "orders": ["owner", "revision"],
        "stock": ["revision"],
        "advice": ["owner", "time"],
        "dialogs": ["owner"],
    }
    for table, columns in indexed.items():
        for column in columns:
            op.create_index(f"ix_{table}_{column}", table, [column])
