"""The scoring agent: compares a try with the claimed speaker's template, or makes a template from takes."""

from sayso.agents import topics
from sayso.agents.wiring import Wiring, failing_closed
from sayso.engines.catalogue import DEFAULT
from sayso.engines.engine import Engine
from sayso.schemas.messages import Enrolled, Features, Refused, Scored
from sayso.schemas.outcomes import Reason
from sayso.schemas.speech import Speech
from sayso.schemas.template import Template


def attach(wiring: Wiring) -> None:
    wiring.engines[DEFAULT].warm_up()
    templates, settings = wiring.store.templates, wiring.settings

    def score(message: Features) -> Scored | Enrolled | Refused:
        engine = wiring.engines[message.attempt.engine]
        if any(isinstance(take, Speech) and take.model != engine.model for take in message.takes):
            return message.refused(Reason.ENGINE_MISMATCH)
        return enrol(engine, message) if message.attempt.enrolling else verify(engine, message)

    def enrol(engine: Engine, message: Features) -> Enrolled | Refused:
        attempt, made = message.attempt, engine.enrol(message.takes, settings.min_speech_s)
        if not isinstance(made, Template):
            return message.refused(made[0].reason, made)
        spoken = [take.utterance for take in message.takes if isinstance(take, Speech) and take.utterance]
        sealed = templates.seal(attempt.speaker, made), templates.seal_takes(attempt.speaker, spoken)
        return Enrolled(attempt, message.heard_at, *sealed)

    def verify(engine: Engine, message: Features) -> Scored | Refused:
        attempt, speech = message.attempt, message.takes[0]
        if isinstance(speech, Reason):
            return message.refused(speech)
        template = current_template(engine, attempt.speaker, str(attempt.revision))
        if template is None:
            return message.refused(Reason.NOT_ENROLLED)
        reference = engine.load(template)
        successor = engine.learn(template, speech) if settings.learn else None
        sealed = templates.seal(attempt.speaker, successor) if successor else None
        return Scored(attempt, message.heard_at, engine.compare(reference, speech), sealed)

    def current_template(engine: Engine, speaker: str, revision: str) -> Template | None:
        """Another model's template is never scored: it is made again from the stored takes."""
        template = templates.get(speaker, revision)
        if template is None or template.model == engine.model:
            return template
        if (takes := templates.takes(speaker)) is None:
            return None
        templates.refresh(speaker, revision, template := engine.rebuild(takes))
        return template

    wiring.relay("scoring", topics.FEATURES, topics.SCORES, failing_closed(score))
