"""Many workers"""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"

_JSON = sa.JSON(none_as_null=True)


def upgrade() -> None:
    op.add_column("jobs", sa.Column("setbacks", sa.Integer(), server_default="0", nullable=False))
    op.add_column("searches", sa.Column("saved", _JSON, nullable=True))
    op.add_column("searches", sa.Column("curves", _JSON, nullable=True))
    op.add_column("trials", sa.Column("worker", sa.String(), nullable=True))
    _create("secrets", sa.Column("value", sa.String(), nullable=False))
    _create(
        "workers",
        sa.Column("queues", _JSON, nullable=False),
        sa.Column("busy", sa.Boolean(), nullable=False),
        sa.Column("heard_at", sa.Double(), nullable=False),
    )
    _create(
        "helpers",
        _job_of("helpers"),
        sa.Column("worker", sa.String(), nullable=False),
        sa.Column("lanes", sa.Integer(), nullable=True),
        sa.Column("leaving", sa.Boolean(), nullable=False),
    )
    _create(
        "parts",
        _job_of("parts"),
        sa.Column("helper_id", sa.String(), nullable=False),
        sa.Column("request", _JSON, nullable=False),
        sa.Column("progress", _JSON, nullable=False),
        sa.Column("result", _JSON, nullable=True),
    )
    _create(
        "checkpoints",
        _job_of("checkpoints"),
        sa.Column("digest", sa.String(), nullable=False),
        sa.Column("dropped", sa.Boolean(), nullable=False),
    )


def _job_of(table: str) -> sa.Column:
    return sa.Column("job_id", sa.String(), sa.ForeignKey("jobs.id", name=op.f(f"fk_{table}_job_id")), nullable=False)


def _create(table: str, *columns: sa.Column) -> None:
    op.create_table(
        table,
        sa.Column("id", sa.String(), nullable=False),
        sa.Column("created_at", sa.Double(), nullable=False),
        *columns,
        sa.PrimaryKeyConstraint("id", name=op.f(f"pk_{table}")),
    )
    op.create_index(op.f(f"ix_{table}_created_at"), table, ["created_at"])
