"""What the gateway, the life cycle, the fraud controls and the live error rates need."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "2"
down_revision = "1"

_ID, _HEX, _WORD = sa.String(128), sa.String(32), sa.String(16)
_SERIAL = sa.BigInteger().with_variant(sa.Integer, "sqlite")


def _table(name: str, key: dict[str, Any], required: dict[str, Any], **optional: Any) -> None:
    op.create_table(
        name,
        *(sa.Column(column, kind, primary_key=True) for column, kind in key.items()),
        *(sa.Column(column, kind, nullable=False) for column, kind in required.items()),
        *(sa.Column(column, kind) for column, kind in optional.items()),
    )


def upgrade() -> None:
    _move_voices()
    _widen_attempts()
    blob, time, engine = sa.LargeBinary, sa.Double, sa.String(64)
    _table("imprints", {"speaker": _ID, "id": sa.String(40)}, {"kind": _WORD, "at": time, "sealed": blob})
    _table("drafts", {"speaker": _ID, "id": _HEX}, {"call_id": _ID, "at": time, "sealed": blob})
    _table("watchlist", {"name": _ID}, {"added_at": time, "template": blob, "takes": blob})
    _table("erasures", {"kind": _WORD, "name": _ID}, {"at": time})
    _table("counters", {"name": _WORD}, {"value": sa.BigInteger})
    op.execute("INSERT INTO counters (name, value) VALUES ('signatures', 1), ('watchlist', 0)")
    op.create_table(
        "sessions",
        sa.Column("id", _HEX, primary_key=True),
        sa.Column("token", sa.String(64), nullable=False, unique=True),
        *(
            sa.Column(name, kind, nullable=False)
            for name, kind in dict[str, Any](
                speaker=_ID, call_id=_ID, claim=sa.Text, tries=sa.Integer, status=_WORD, expires_at=time
            ).items()
        ),
    )
    _table("outbox", {"attempt": _HEX}, {"due_at": time, "tries": sa.Integer})
    op.create_index("ix_outbox_due_at", "outbox", ["due_at"])
    trial = {"at": time, "calibration": _WORD, "method": _WORD, "caller": _ID, "other": _ID, "own": sa.Double}
    _table("shadows", {"number": _SERIAL}, trial, score=sa.Double)
    _table("feedback", {"attempt": _HEX}, {"at": time, "engine": engine, "genuine": sa.Boolean}, accepted=sa.Boolean)
    _table("readings", {"engine": engine}, {"reading": sa.Text})
    _table("audit", {"number": _SERIAL}, {"at": time, "actor": _ID, "action": _HEX, "subject": _ID, "detail": sa.Text})
    op.create_index("ix_audit_subject", "audit", ["subject"])
    _table("api_keys", {"name": _ID}, {"hash": sa.String(64), "roles": sa.String(64), "created_at": time})


def _move_voices() -> None:
    """Signatures and imprints need the key, so the agents make them when they are first wanted."""
    _table("voices", {"speaker": _ID}, {"template": sa.LargeBinary, "takes": sa.LargeBinary})
    _table(
        "signatures",
        {"speaker": _ID},
        {"serial": sa.BigInteger},
        engine=sa.String(64),
        model=_ID,
        sealed=sa.LargeBinary,
    )
    op.create_index("signatures_in_order", "signatures", ["serial", "speaker"])
    enrolled = "FROM speakers WHERE template IS NOT NULL"
    op.execute(f"INSERT INTO voices (speaker, template, takes) SELECT id, template, takes {enrolled}")
    op.execute(f"INSERT INTO signatures (speaker, serial, engine) SELECT id, 1, engine {enrolled}")
    op.execute("UPDATE speakers SET template = NULL, takes = NULL")  # PostgreSQL keeps a dropped column's bytes
    for column in ("template", "takes"):
        op.drop_column("speakers", column)
    for column in ("consent", "phrase"):
        op.add_column("speakers", sa.Column(column, _ID))
    op.create_index("speakers_by_phrase", "speakers", ["engine", "phrase", "id"])


def _widen_attempts() -> None:
    defaulted: list[tuple[str, Any, str]] = [
        ("purpose", _WORD, "verify"),
        ("actor", _ID, "local"),
        ("details", sa.Text, "{}"),
        ("reply", sa.Integer, "0"),
    ]
    for name, kind, default in defaulted:
        op.add_column("attempts", sa.Column(name, kind, nullable=False, server_default=default))
    for name in ("session", "digest", "reason"):
        op.add_column("attempts", sa.Column(name, _HEX))
    op.add_column("attempts", sa.Column("latency", sa.Double))
    op.execute("UPDATE attempts SET purpose = 'enrol' WHERE enrolling")
    op.drop_column("attempts", "enrolling")
    op.create_index("attempts_in_order", "attempts", ["opened_at"])
    reason = "json_extract(answer, '$.reason')" if op.get_bind().dialect.name == "sqlite" else "answer::json->>'reason'"
    op.execute(f"UPDATE attempts SET reason = {reason}")
