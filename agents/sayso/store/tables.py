"""The SQL schema. A change here needs a migration, and `REVISION` set to its id. Times are Unix seconds."""

from sqlalchemy import BigInteger, Boolean, Column, Double, Index, Integer, LargeBinary, MetaData, String, Table, Text

REVISION = "2"
metadata = MetaData()
_Serial = BigInteger().with_variant(Integer, "sqlite")

# A row with no revision has no voice: its speaker has opted out, or else has expired.
speakers = Table(
    "speakers",
    metadata,
    Column("id", String(128), primary_key=True),
    Column("opted_out", Boolean, nullable=False),
    Column("engine", String(64)),
    Column("revision", String(32)),  # new with each template, so that a cached one can never be stale
    Column("enrolled_at", Double),
    Column("accepted_at", Double),
    Column("failures", Integer, nullable=False),
    Column("failed_at", Double),
    Column("consent", String(128)),
    Column("phrase", String(128)),
    Index("speakers_by_phrase", "engine", "phrase", "id"),
)

# Apart from `speakers`, so that counting a failure or listing does not pass over a hundred kilobytes a row.
voices = Table(
    "voices",
    metadata,
    Column("speaker", String(128), primary_key=True),
    Column("template", LargeBinary, nullable=False),
    Column("takes", LargeBinary, nullable=False),
)

# What identification searches. A worker reads the rows past the last serial that it saw; no engine means erased.
signatures = Table(
    "signatures",
    metadata,
    Column("speaker", String(128), primary_key=True),
    Column("serial", BigInteger, nullable=False),
    Column("engine", String(64)),
    Column("model", String(128)),
    Column("sealed", LargeBinary),
    Index("signatures_in_order", "serial", "speaker"),
)

imprints = Table(
    "imprints",
    metadata,
    Column("speaker", String(128), primary_key=True),
    Column("id", String(40), primary_key=True),
    Column("kind", String(16), nullable=False),
    Column("at", Double, nullable=False),
    Column("sealed", LargeBinary, nullable=False),
)

drafts = Table(
    "drafts",
    metadata,
    Column("speaker", String(128), primary_key=True),
    Column("id", String(32), primary_key=True),  # the attempt that brought this take
    Column("call_id", String(128), nullable=False),
    Column("at", Double, nullable=False),
    Column("sealed", LargeBinary, nullable=False),
)

watchlist = Table(
    "watchlist",
    metadata,
    Column("name", String(128), primary_key=True),
    Column("added_at", Double, nullable=False),
    Column("template", LargeBinary, nullable=False),
    Column("takes", LargeBinary, nullable=False),
)

# When a voice was last erased, so that no import brings it back.
erasures = Table(
    "erasures",
    metadata,
    Column("kind", String(16), primary_key=True),
    Column("name", String(128), primary_key=True),
    Column("at", Double, nullable=False),
)

counters = Table(
    "counters",
    metadata,
    Column("name", String(16), primary_key=True),
    Column("value", BigInteger, nullable=False),
)

attempts = Table(
    "attempts",
    metadata,
    Column("id", String(32), primary_key=True),
    Column("speaker", String(128), nullable=False),
    Column("call_id", String(128), nullable=False),
    Column("engine", String(64), nullable=False),
    Column("opened_at", Double, nullable=False),
    Column("deadline", Double),  # null once settled
    Column("answer", Text),  # JSON
    Column("counted", Boolean, nullable=False),  # whether it used up one of the call's tries
    Column("weight", Double),  # its own score, which later tries in the call add to
    Column("purpose", String(16), nullable=False, server_default="verify"),
    Column("actor", String(128), nullable=False, server_default="local"),
    Column("details", Text, nullable=False, server_default="{}"),
    Column("reply", Integer, nullable=False, server_default="0"),
    Column("session", String(32)),
    Column("digest", String(32)),  # of a request that may be repeated
    Column("reason", String(32)),
    Column("latency", Double),
    Index("attempts_by_call", "speaker", "call_id"),
    Index("attempts_open", "deadline", "speaker"),
    Index("attempts_in_order", "opened_at"),
)

sessions = Table(
    "sessions",
    metadata,
    Column("id", String(32), primary_key=True),
    Column("token", String(64), nullable=False, unique=True),  # its hash
    Column("speaker", String(128), nullable=False),
    Column("call_id", String(128), nullable=False),
    Column("claim", Text, nullable=False),
    Column("tries", Integer, nullable=False),
    Column("status", String(16), nullable=False),
    Column("expires_at", Double, nullable=False),
)

outbox = Table(
    "outbox",
    metadata,
    Column("attempt", String(32), primary_key=True),
    Column("due_at", Double, nullable=False, index=True),
    Column("tries", Integer, nullable=False),
)

shadows = Table(
    "shadows",
    metadata,
    Column("number", _Serial, primary_key=True),
    Column("at", Double, nullable=False),
    Column("calibration", String(16), nullable=False),
    Column("method", String(16), nullable=False),
    Column("caller", String(128), nullable=False),
    Column("other", String(128), nullable=False),
    Column("score", Double),
    Column("own", Double, nullable=False),
)

feedback = Table(
    "feedback",
    metadata,
    Column("attempt", String(32), primary_key=True),
    Column("at", Double, nullable=False),
    Column("engine", String(64), nullable=False),
    Column("genuine", Boolean, nullable=False),
    Column("accepted", Boolean),  # null where the attempt was no guess, such as silence
)

readings = Table(
    "readings",
    metadata,
    Column("engine", String(64), primary_key=True),
    Column("reading", Text, nullable=False),
)

audit = Table(
    "audit",
    metadata,
    Column("number", _Serial, primary_key=True),
    Column("at", Double, nullable=False),
    Column("actor", String(128), nullable=False),
    Column("action", String(32), nullable=False),
    Column("subject", String(128), nullable=False, index=True),
    Column("detail", Text, nullable=False),
)

api_keys = Table(
    "api_keys",
    metadata,
    Column("name", String(128), primary_key=True),
    Column("hash", String(64), nullable=False),
    Column("roles", String(64), nullable=False),
    Column("created_at", Double, nullable=False),
)

# The keys that something here may be sealed with.
keys = Table(
    "keys",
    metadata,
    Column("number", Integer, primary_key=True, autoincrement=False),
    Column("fingerprint", String(16), nullable=False),
)
