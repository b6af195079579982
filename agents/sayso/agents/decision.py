"""The decision agent: weighs the evidence, settles the attempt in SQL and publishes the answer."""

from functools import partial

from sayso.agents import topics, webhook
from sayso.agents.post import announce
from sayso.agents.upkeep import Upkeep
from sayso.agents.wiring import Wiring, log_fault
from sayso.decision.factors import DEFAULT_POLICY, fuse, parse_policy
from sayso.decision.lockout import is_failure
from sayso.monitoring import metrics
from sayso.schemas.claims import Purpose
from sayso.schemas.errors import BadInputError
from sayso.schemas.messages import Answered, Drafted, Enrolled, Matched, Refused, Result, Scored
from sayso.schemas.outcomes import Answer, Reason
from sayso.store.readings import name_of
from sayso.store.verdicts import Context, Ruling

_THREADS = 4  # they mostly wait for the database


def attach(wiring: Wiring) -> None:
    store, settings, upkeep = wiring.store, wiring.settings, Upkeep(wiring)
    verdicts, enrolments = store.verdicts, store.enrolments
    wiring.warm_ups.append(wiring.warm_replay)
    webhook.attach(wiring)
    try:
        policy = parse_policy(settings.policy) if settings.policy else DEFAULT_POLICY
    except BadInputError as error:
        raise BadInputError(f"SAYSO_POLICY: {error}") from None

    def judge(message: Scored, tightening: float, context: Context) -> Ruling:
        engine = wiring.engines[message.attempt.engine]
        voice, weight = engine.judge(
            message.evidence, context.earlier, min_speech_s=settings.min_speech_s, tightening=tightening
        )
        metrics.SNR.observe(message.evidence.quality.snr_db)
        if (message.listed or context.replayed) and (voice.accepted or is_failure(voice)):
            voice, weight = voice.overruled(Reason.WATCHLIST if message.listed else Reason.REPLAY), None
        elif voice.accepted:  # if another factor fails this try, the next must pass on its own voice
            weight = None
        scale = name_of(engine.calibration) if message.shadows else ""
        return Ruling(voice, fuse(policy, voice, context.factors), weight, scale)

    def settle(message: Result) -> Answer:
        attempt = message.attempt
        match message:
            case Scored():
                return verdicts.decide(message, partial(judge, message, upkeep.tightening(attempt.engine)))
            case Matched(evidence=evidence, enrolled=enrolled):
                engine, tightening = wiring.engines[attempt.engine], upkeep.tightening(attempt.engine)
                ranked = engine.rank(evidence, enrolled, min_speech_s=settings.min_speech_s, tightening=tightening)
                return verdicts.identify(message, ranked)
            case Enrolled():
                return store.watchlist.add(message) if attempt.purpose is Purpose.WATCH else enrolments.enrol(message)
            case Drafted():
                return enrolments.draft(message)
            case Refused():
                return store.ledger.refuse(message)

    def decide(message: Result) -> Answered | None:
        """Only a stored answer is published. If none can be stored, the reaper gives one once the database is back."""
        for version in (message, message.refused(Reason.ERROR)):
            try:
                return Answered(settle(version), message.heard_at, getattr(version, "alignment", None))
            except Exception as error:
                log_fault(message, error)
        return None

    async def publish(message: Result, answered: Answered | None) -> None:
        if answered:
            await announce(wiring, message.attempt.purpose, message.attempt.reply, answered)

    wiring.relay("decision", topics.SCORES, decide, publish, _THREADS)
