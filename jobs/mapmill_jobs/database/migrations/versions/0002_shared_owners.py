"""The owners of the top-level entries of /shared. An entry without a row belongs to `admin`."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

Key = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def upgrade() -> None:
    op.create_table(
        "owners",
        sa.Column("key", Key, primary_key=True),
        sa.Column("owner", Key, sa.ForeignKey("users.name"), nullable=False),
        sa.Column("transferred_at", sa.BigInteger),
        sa.Column("version", sa.BigInteger, nullable=False),
        sa.Column("pin_count", sa.Integer, nullable=False),
        sa.Column("pinned_at", sa.BigInteger, nullable=False),
    )
