"""Prometheus metrics. No label holds a speaker's or a call's id."""

from collections.abc import Iterator, Sequence

from prometheus_client import REGISTRY, Counter, Gauge, Histogram, disable_created_metrics
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from sayso.engines.names import DEFAULT
from sayso.schemas.claims import Purpose
from sayso.schemas.outcomes import Answer, Decision, Outcome, Reason
from sayso.schemas.readings import FAR_METHODS, Reading

disable_created_metrics()  # type: ignore[no-untyped-call]

_SECONDS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.015, 0.025, 0.05, 0.075, 0.1, 0.15, 0.25, 0.5, 1, 2.5, 5, 10)

STAGE_LATENCY = Histogram("sayso_stage_latency_seconds", "A stage's work on one message.", ["stage"], buckets=_SECONDS)
QUEUE_WAIT = Histogram(
    "sayso_queue_wait_seconds", "From a message's sending to its stage.", ["stage"], buckets=_SECONDS
)
DECISION_LATENCY = Histogram(
    "sayso_decision_latency_seconds", "From sending an attempt's last audio to its stored decision.", buckets=_SECONDS
)
SCORES = Histogram(
    "sayso_score",
    "Scores, as log-likelihood ratios.",
    ["engine"],
    buckets=(-20, -10, -5, -2, 0, 2, 4, 6, 8, 10, 14, 20),
)
SNR = Histogram("sayso_snr_decibels", "The signal-to-noise ratio of scored tries.", buckets=range(5, 60, 5))
DECISIONS = Counter("sayso_decisions_total", "Verifications settled by this process.", ["outcome", "reason"])
ENROLMENTS = Counter("sayso_enrolments_total", "Enrolments and takes settled by this process.", ["result"])
IDENTIFICATIONS = Counter("sayso_identifications_total", "Searches settled by this process.", ["result"])
IMPOSTOR_TRIALS = Counter("sayso_impostor_trials_total", "Trials known to be by somebody else.", ["engine", "method"])
FALSE_ACCEPTS = Counter("sayso_false_accepts_total", "Those impostor trials that passed.", ["engine", "method"])
SHADOW_CPU = Counter("sayso_shadow_cpu_seconds_total", "CPU spent on shadow trials.")
DEAD_LETTERS = Counter("sayso_dead_letters_total", "Messages that could not be decoded.", ["stage"])
CACHE_LOOKUPS = Counter("sayso_template_cache_lookups_total", "Template look-ups in Redis.", ["result"])
WEBHOOKS = Counter("sayso_webhook_deliveries_total", "Calls to the webhook.", ["result"])
REQUESTS = Counter("sayso_http_requests_total", "Requests that the gateway answered.", ["route", "status"])
REFUSALS = Counter("sayso_refusals_total", "Requests and streams turned away at the door.", ["limit"])
LIVE_CALLS = Gauge("sayso_live_calls", "Streams that this gateway holds.")
CONSUMER_LAG = Gauge("sayso_consumer_lag_messages", "Messages that a stage has not yet committed.", ["stage"])
PARTITIONS = Gauge("sayso_assigned_partitions", "Partitions that this worker holds; 0 until it has joined its group.")

# A series that first appears at 1 shows no increase, so an alert would miss the first of each.
for _outcome, _reason in [(Outcome.ACCEPT, "none"), *((reason.outcome, reason) for reason in Reason)]:
    DECISIONS.labels(_outcome, _reason)
for _counter, _values in (
    (ENROLMENTS, ["enrolled", Reason.WATCHLIST]),
    (CACHE_LOOKUPS, ["hit", "miss"]),
    (WEBHOOKS, ["delivered", "failed", "abandoned"]),
    (REFUSALS, ["calls", "behind", "rate", "memory"]),
):
    for _value in _values:
        _counter.labels(_value)


def expect(engine: str) -> None:
    """Start an engine's series at 0."""
    SCORES.labels(engine)
    for method in FAR_METHODS:
        IMPOSTOR_TRIALS.labels(engine, method)
        FALSE_ACCEPTS.labels(engine, method)


expect(DEFAULT)  # on gateways too, which count feedback


class _Readings(Collector):
    """Every decision worker shows the same figures, which come from SQL. A rate with no trials is left out."""

    def __init__(self) -> None:
        self.latest: Sequence[Reading] = ()

    def collect(self) -> Iterator[GaugeMetricFamily]:
        def family(name: str, text: str, *labels: str) -> GaugeMetricFamily:
            return GaugeMetricFamily(f"sayso_{name}", text, labels=["engine", *labels])

        far = family("far", "The measured false-accept rate.", "method")
        low = family("far_lower_bound", "The false-accept rate's 95% lower bound.", "method")
        high = family("far_upper_bound", "The false-accept rate's 95% upper bound.", "method")
        frr = family("frr", "The false-reject rate, among attempts marked genuine.")
        target = family("far_target", "The false-accept rate that the threshold was calibrated for.")
        threshold = family("threshold", "The threshold in force.")
        tightening = family("guard_tightening", "How far the guard has raised the threshold.")
        twins = family("suspected_twin_pairs", "Pairs of enrolments that may be one person.")
        taken = family("reading_timestamp_seconds", "When the error rates were last measured.")
        for reading in self.latest:
            for method, rate in reading.far.items():
                for metric, value in ((far, rate.value), (low, rate.low), (high, rate.high)):
                    metric.add_metric([reading.engine, method], value)
            if reading.frr:
                frr.add_metric([reading.engine], reading.frr.value)
            target.add_metric([reading.engine], reading.target)
            threshold.add_metric([reading.engine], reading.threshold)
            tightening.add_metric([reading.engine], reading.tightening)
            twins.add_metric([reading.engine], len(reading.twins))
            taken.add_metric([reading.engine], reading.at)
        families = far, low, high, frr, target, threshold, tightening, twins, taken
        return (metric for metric in families if metric.samples)


READINGS = _Readings()
REGISTRY.register(READINGS)


def count(purpose: Purpose, answer: Answer, latency_s: float | None = None) -> None:
    """Called once for each answer, by the process that settled it, so that sums over processes are right."""
    if isinstance(answer, Decision):
        DECISIONS.labels(answer.outcome, answer.reason or "none").inc()
        if answer.score is not None:
            SCORES.labels(answer.engine).observe(answer.score)
        # A client that gives up has no last audio to time from, and would count as the fastest decision of all.
        if latency_s is not None and answer.reason is not Reason.TIMEOUT:
            DECISION_LATENCY.observe(latency_s)
    elif purpose is Purpose.IDENTIFY:
        IDENTIFICATIONS.labels(answer.reason or "identified").inc()
    elif purpose.enrols:
        ENROLMENTS.labels(answer.reason or "enrolled").inc()


def count_impostor(engine: str, method: str, accepted: bool) -> None:
    IMPOSTOR_TRIALS.labels(engine, method).inc()
    FALSE_ACCEPTS.labels(engine, method).inc(accepted)
