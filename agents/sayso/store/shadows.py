"""Shadow trials: accepted calls, scored against other people's templates."""

import time
from collections import defaultdict

import sqlalchemy as sa

from sayso.decision.guard import Pair, Shadows
from sayso.monitoring import metrics
from sayso.schemas.messages import Method, Scored
from sayso.store.database import after_commit
from sayso.store.tables import erasures, shadows

WINDOW_S = 86_400
WINDOW_TRIALS = 20_000
_INSERT = shadows.insert()


def record(connection: sa.Connection, message: Scored, calibration: str, threshold: float) -> None:
    if not message.shadows:
        return
    call = {"at": time.time(), "calibration": calibration, "caller": message.attempt.speaker}
    rows = [{**call, "other": s.other, "method": s.method, "score": s.score, "own": s.own} for s in message.shadows]
    connection.execute(_INSERT, rows)

    def count() -> None:
        for trial in message.shadows:
            accepted = trial.score is not None and trial.score >= threshold
            metrics.count_impostor(message.attempt.engine, trial.method, accepted)

    after_commit(connection, count)


def trim(connection: sa.Connection, erased_since: float) -> None:
    """Leave only the window: a day's trials, or the newest of them. An erased speaker's trials go too."""
    newest = sa.select(sa.func.max(shadows.c.number)).scalar_subquery()
    old = (shadows.c.number <= newest - WINDOW_TRIALS) | (shadows.c.at < time.time() - WINDOW_S)
    gone = sa.select(erasures.c.name).where(erasures.c.kind == "speaker", erasures.c.at >= erased_since)
    connection.execute(shadows.delete().where(old | shadows.c.caller.in_(gone) | shadows.c.other.in_(gone)))


def window(connection: sa.Connection, calibration: str, method: Method) -> Shadows:
    """The database does the counting, so only the few pairs with a false accept come back."""
    wanted, pair = (shadows.c.calibration == calibration) & (shadows.c.method == method), shadows.c["caller", "other"]
    counts = sa.func.count().label("trials"), sa.func.count(shadows.c.score).label("accepted")
    pairs = sa.select(*pair, *counts).where(wanted).group_by(*pair).subquery()
    total = connection.execute(sa.select(sa.func.count(), sa.func.sum(pairs.c.trials))).one()
    hits: dict[tuple[str, str], list[tuple[float, float]]] = defaultdict(list)
    for row in connection.execute(shadows.select().where(wanted, shadows.c.score.is_not(None))):
        hits[row.caller, row.other].append((row.score, row.own))
    accepted = []
    for row in connection.execute(pairs.select().where(pairs.c.accepted > 0)):
        if found := hits[row.caller, row.other]:
            accepted.append(Pair(row.caller, row.other, row.trials, [s for s, _ in found], [own for _, own in found]))
    return Shadows(max(total[0], len(accepted)), int(total[1] or 0), accepted)
