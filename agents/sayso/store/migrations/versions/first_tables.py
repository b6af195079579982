"""Speakers, attempts and keys."""

import sqlalchemy as sa
from alembic import op

revision = "1"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "speakers",
        sa.Column("id", sa.String(128), primary_key=True),
        sa.Column("opted_out", sa.Boolean, nullable=False),
        sa.Column("engine", sa.String(64)),
        sa.Column("revision", sa.String(32)),
        sa.Column("template", sa.LargeBinary),
        sa.Column("takes", sa.LargeBinary),
        sa.Column("enrolled_at", sa.Double),
        sa.Column("accepted_at", sa.Double),
        sa.Column("failures", sa.Integer, nullable=False),
        sa.Column("failed_at", sa.Double),
    )
    op.create_table(
        "attempts",
        sa.Column("id", sa.String(32), primary_key=True),
        sa.Column("speaker", sa.String(128), nullable=False),
        sa.Column("call_id", sa.String(128), nullable=False),
        sa.Column("engine", sa.String(64), nullable=False),
        sa.Column("enrolling", sa.Boolean, nullable=False),
        sa.Column("opened_at", sa.Double, nullable=False),
        sa.Column("deadline", sa.Double),
        sa.Column("answer", sa.Text),
        sa.Column("counted", sa.Boolean, nullable=False),
        sa.Column("weight", sa.Double),
    )
    op.create_index("attempts_by_call", "attempts", ["speaker", "call_id"])
    op.create_index("attempts_open", "attempts", ["deadline", "speaker"])
    op.create_table(
        "keys",
        sa.Column("number", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("fingerprint", sa.String(16), nullable=False),
    )
