"""The live error rates and the guard's threshold. They are kept in SQL, so all workers use and show the same."""

import hashlib
import time

import msgspec
import sqlalchemy as sa

from sayso.decision.calibration import Calibration
from sayso.decision.guard import rate
from sayso.schemas.readings import FAR_METHODS, Rate, Reading
from sayso.store import audit, shadows
from sayso.store.database import Database, upsert
from sayso.store.tables import feedback, readings

INTERVAL_S = 5
_FEEDBACK_WINDOW_S = 30 * 86_400  # fraud takes weeks to come to light
_MOST_TWINS = 200
_READING = msgspec.json.Decoder(Reading)


def name_of(calibration: Calibration) -> str:
    """Scores under one calibration say nothing of another."""
    return hashlib.sha256(msgspec.json.encode(calibration)).hexdigest()[:16]


class Readings:
    def __init__(self, database: Database) -> None:
        self._database = database

    def all(self) -> list[Reading]:
        with self._database.read() as connection:
            texts = connection.scalars(sa.select(readings.c.reading).order_by(readings.c.engine))
            return [_READING.decode(text) for text in texts]

    def update(self, engine: str, calibration: Calibration, guard_limit: float) -> Reading:
        """Measure again, unless another worker just has. A `guard_limit` of 0 is no guard."""
        name, base, target = name_of(calibration), calibration.threshold, calibration.far
        with self._database.write("readings") as connection:
            before = _stored(connection, engine)
            if before and before.calibration == name and 0 <= time.time() - before.at < INTERVAL_S / 2:
                return before
            shadows.trim(connection, erased_since=before.at - INTERVAL_S if before else 0)
        with self._database.read() as connection:  # outside the lock, which on SQLite holds up every call
            same, alone = (shadows.window(connection, name, method) for method in ("same_phrase", "voice_only"))
            marked, frr = (_from_feedback(connection, engine, genuine=genuine) for genuine in (False, True))
        with self._database.write("readings") as connection:
            old = _stored(connection, engine)
            if old and old.calibration == name and old != before:
                return old
            present = old.tightening if old and old.calibration == name else 0
            tightening = same.tightening(base, target, present, guard_limit)
            threshold = base + tightening
            far = zip(FAR_METHODS, (same.far(threshold), alone.far(threshold), marked), strict=True)
            new = Reading(
                engine=engine,
                calibration=name,
                at=time.time(),
                target=target,
                threshold=threshold,
                tightening=tightening,
                far={method: found for method, found in far if found},
                frr=frr,
                twins=(same.twins + alone.twins)[:_MOST_TWINS],
            )
            upsert(connection, readings, engine=engine, reading=msgspec.json.encode(new).decode())
            if tightening != (old.tightening if old else 0):
                unguarded = same.far(base)
                measured = f"{unguarded.value:.3%} in {unguarded.trials} trials" if unguarded else "not measured"
                detail = (
                    f"threshold {base:.2f} + {tightening:.1f}; FAR without the guard {measured}, target {target:.3%}"
                )
                action = "guard.tighten" if tightening > present else "guard.relax"
                audit.record(connection, audit.SAYSO, action, engine, detail)
            return new


def _stored(connection: sa.Connection, engine: str) -> Reading | None:
    text = connection.scalar(sa.select(readings.c.reading).where(readings.c.engine == engine))
    return _READING.decode(text) if text else None


def _from_feedback(connection: sa.Connection, engine: str, *, genuine: bool) -> Rate | None:
    """The share of marked attempts that got the wrong answer."""
    marked = (feedback.c.engine == engine) & (feedback.c.genuine == genuine) & feedback.c.accepted.is_not(None)
    counts = sa.select(sa.func.count(), sa.func.count().filter(feedback.c.accepted != genuine))
    trials, errors = connection.execute(counts.where(marked, feedback.c.at > time.time() - _FEEDBACK_WINDOW_S)).one()
    return rate(errors, trials, trials) if trials else None
