"""The SQL schema. A change here needs a migration, and `REVISION` set to its id. Times are Unix seconds."""

from sqlalchemy import Boolean, Column, Double, Index, Integer, LargeBinary, MetaData, String, Table, Text

REVISION = "1"
metadata = MetaData()

speakers = Table(
    "speakers",
    metadata,
    Column("id", String(128), primary_key=True),
    Column("opted_out", Boolean, nullable=False),
    Column("engine", String(64)),
    Column("revision", String(32)),  # new with each template, so that a cached one can never be stale
    Column("template", LargeBinary),
    Column("takes", LargeBinary),
    Column("enrolled_at", Double),
    Column("accepted_at", Double),
    Column("failures", Integer, nullable=False),
    Column("failed_at", Double),
)

attempts = Table(
    "attempts",
    metadata,
    Column("id", String(32), primary_key=True),
    Column("speaker", String(128), nullable=False),
    Column("call_id", String(128), nullable=False),
    Column("engine", String(64), nullable=False),
    Column("enrolling", Boolean, nullable=False),
    Column("opened_at", Double, nullable=False),
    Column("deadline", Double),  # null once settled
    Column("answer", Text),  # JSON
    Column("counted", Boolean, nullable=False),  # whether it used up one of the call's tries
    Column("weight", Double),  # its own score, which later tries in the call add to
    Index("attempts_by_call", "speaker", "call_id"),
    Index("attempts_open", "deadline", "speaker"),
)

keys = Table(
    "keys",
    metadata,
    Column("number", Integer, primary_key=True, autoincrement=False),
    Column("fingerprint", String(16), nullable=False),
)
