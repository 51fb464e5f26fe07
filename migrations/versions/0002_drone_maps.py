"""Drone maps"""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    own = {
        "maps": sa.Column("name", sa.String(), nullable=False),
        "prescriptions": sa.Column(
            "map_id", sa.String(), sa.ForeignKey("maps.id", name="fk_prescriptions_map_id"), nullable=False
        ),
    }
    for table, column in own.items():
        op.create_table(
            table,
            sa.Column("id", sa.String(), nullable=False),
            sa.Column("created_at", sa.Double(), nullable=False),
            column,
            sa.Column("uploads", sa.JSON(none_as_null=True), nullable=False),
            sa.Column("content", sa.JSON(none_as_null=True), nullable=True),
            sa.Column("job_id", sa.String(), sa.ForeignKey("jobs.id", name=f"fk_{table}_job_id"), nullable=False),
            sa.PrimaryKeyConstraint("id", name=f"pk_{table}"),
            sa.UniqueConstraint("job_id", name=f"uq_{table}_job_id"),
        )
        op.create_index(f"ix_{table}_created_at", table, ["created_at"])
    op.create_index("ix_prescriptions_map_id", "prescriptions", ["map_id"])
