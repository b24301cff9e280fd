"""The orders."""

import sqlalchemy as sa
from alembic import op

revision, down_revision = "1", None


def upgrade() -> None:
    op.create_table(
        "orders",
        sa.Column("id", sa.String, primary_key=True),
        sa.Column("owner", sa.String),
        sa.Column("line", sa.JSON, nullable=False),
        if_not_exists=True,
    )
    op.create_index("ix_orders_owner", "orders", ["owner"], if_not_exists=True)
