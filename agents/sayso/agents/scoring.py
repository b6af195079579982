"""The scoring agent: compares a try with templates, or makes a template from takes."""

from sayso.agents import topics
from sayso.agents.enrolling import Enroller
from sayso.agents.references import Directory, References, Screen
from sayso.agents.shadowing import Shadower
from sayso.agents.wiring import Wiring, failing_closed
from sayso.engines.catalogue import DEFAULT
from sayso.engines.engine import Engine
from sayso.schemas.claims import Purpose
from sayso.schemas.messages import Features, Matched, Refused, Result, Scored
from sayso.schemas.outcomes import Reason
from sayso.schemas.speech import Speech


def attach(wiring: Wiring) -> None:
    wiring.warm_ups.append(wiring.warm_engine)
    store, settings = wiring.store, wiring.settings
    references, enroller = References(store.templates), Enroller(store, settings.min_speech_s)
    screen, shadower = Screen(store, wiring.engines[DEFAULT]), Shadower(store.templates, settings.shadow_share)
    directories: dict[str, Directory] = {}

    def score(message: Features) -> Result:
        attempt, speech = message.attempt, message.takes[0]
        engine = wiring.engines[attempt.engine]
        if any(isinstance(take, Speech) and take.model != engine.model for take in message.takes):
            return message.refused(Reason.ENGINE_MISMATCH)
        listed = None if attempt.purpose is Purpose.WATCH else screen.match(message)
        if listed and attempt.purpose is not Purpose.VERIFY:
            return message.refused(Reason.WATCHLIST, listed=listed)
        if attempt.purpose.keeps_takes:
            return enroller.enrol(engine, message)
        if isinstance(speech, Reason):
            return message.refused(speech)
        if attempt.purpose is Purpose.IDENTIFY:
            return identify(engine, message, speech)
        return verify(engine, message, speech, listed)

    def verify(engine: Engine, message: Features, speech: Speech, listed: str | None) -> Scored | Refused:
        attempt = message.attempt
        if (template := references.get(engine, attempt.speaker, attempt.revision)) is None:
            return message.refused(Reason.NOT_ENROLLED)
        reference = engine.load(template)
        evidence = engine.compare(reference, speech)
        successor = engine.learn(template, speech) if settings.learn else None
        return Scored(
            attempt,
            message.heard_at,
            evidence,
            message.imprint,
            listed,
            store.templates.seal(attempt.speaker, successor) if successor else None,
            shadower.trials(engine, message, speech, evidence),
            engine.alignment(reference, speech) if attempt.explain else None,
        )

    def identify(engine: Engine, message: Features, speech: Speech) -> Matched | Refused:
        if engine.name not in directories:
            directories[engine.name] = Directory(engine, store.signatures, references)
        if not (directory := directories[engine.name]).catch_up():
            return message.refused(Reason.TIMEOUT)
        evidence = {who: engine.compare(engine.load(one), speech) for who, one in directory.nearest(speech).items()}
        return Matched(message.attempt, message.heard_at, evidence, len(directory), message.imprint)

    wiring.relay("scoring", topics.FEATURES, failing_closed(score), wiring.onward(topics.SCORES))
