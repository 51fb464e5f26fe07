"""Labelling"""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.add_column("specimens", sa.Column("guessed_by", sa.String(), nullable=True))
    op.add_column("specimens", sa.Column("place", sa.Integer(), nullable=True))
    op.add_column("specimens", sa.Column("state", sa.String(), nullable=False, server_default="open"))
    op.add_column("specimens", sa.Column("label", sa.String(), nullable=True))
    op.add_column("specimens", sa.Column("decided_by", sa.String(), nullable=True))
    for columns in (["queue", "state", "place", "created_at", "id"], ["queue", "state", "label", "guess"]):
        op.create_index(f"ix_specimens_{'_'.join(columns)}", "specimens", columns)
