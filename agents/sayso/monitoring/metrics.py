"""Prometheus metrics. No label holds a speaker's or a call's id."""

import logging
import time

from prometheus_client import Counter, Gauge, Histogram, start_http_server

from sayso.schemas.errors import BadInputError
from sayso.schemas.outcomes import Answer, Decision

log = logging.getLogger(__name__)

_SECONDS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.15, 0.25, 0.5, 1, 2.5, 5, 10)

STAGE_LATENCY = Histogram("sayso_stage_latency_seconds", "A stage's work on one message.", ["stage"], buckets=_SECONDS)
DECISION_LATENCY = Histogram(
    "sayso_decision_latency_seconds", "From sending an attempt's last audio to its stored decision.", buckets=_SECONDS
)
DECISIONS = Counter("sayso_decisions_total", "Verifications settled by this process.", ["outcome", "reason"])
ENROLMENTS = Counter("sayso_enrolments_total", "Enrolments settled by this process.", ["result"])
DEAD_LETTERS = Counter("sayso_dead_letters_total", "Messages that could not be decoded.", ["stage"])
CACHE_LOOKUPS = Counter("sayso_template_cache_lookups_total", "Template look-ups in Redis.", ["result"])
PARTITIONS = Gauge("sayso_assigned_partitions", "Partitions that this worker holds; 0 until it has joined its group.")


def count(answer: Answer, heard_at: float | None = None) -> None:
    """Called once for each answer, by the process that settled it, so that sums over processes are right."""
    if isinstance(answer, Decision):
        DECISIONS.labels(answer.outcome, answer.reason or "none").inc()
        if heard_at is not None:
            DECISION_LATENCY.observe(max(0, time.time() - heard_at))
    else:
        ENROLMENTS.labels(answer.reason or "enrolled").inc()


def export(host: str, *ports: int) -> None:
    """Serve `/metrics` from a thread, on the first of `ports` that is free; 0 is any port."""
    for port in ports:
        try:
            server, _ = start_http_server(port, host)
        except OSError as error:
            fault = f"cannot serve metrics on {host}:{port} ({error.strerror})"
        else:
            log.info("metrics at http://%s:%d/metrics", host, server.server_port)
            return
    raise BadInputError(fault)
