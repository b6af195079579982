"""The scoring agent's work on takes: a template, or why there is none yet."""

from collections.abc import Sequence

from sayso.decision.gates import quality_fault
from sayso.engines.engine import Engine
from sayso.schemas.claims import Purpose
from sayso.schemas.messages import MAX_TAKES, MIN_TAKES, Drafted, Enrolled, Features, Refused
from sayso.schemas.outcomes import Reason, TakeProblem
from sayso.schemas.speech import Speech, Utterance
from sayso.schemas.template import Template
from sayso.store.store import Store


class Enroller:
    def __init__(self, store: Store, min_speech_s: float) -> None:
        self._templates, self._signatures, self._enrolments = store.templates, store.signatures, store.enrolments
        self._min_speech_s = min_speech_s

    def enrol(self, engine: Engine, message: Features) -> Enrolled | Drafted | Refused:
        match message.attempt.purpose:
            case Purpose.TAKE:
                return self._add_take(engine, message)
            case Purpose.WATCH:
                made = self._entry(engine, message.takes)
            case _:
                made = engine.enrol(message.takes, self._min_speech_s)
        if isinstance(made, Template):
            return self._sealed(engine, message, made, message.takes)
        return message.refused(made[0].reason, made)

    def _add_take(self, engine: Engine, message: Features) -> Enrolled | Drafted | Refused:
        attempt, new = message.attempt, message.takes[0]
        if new is Reason.HUNG_UP:
            return message.refused(Reason.HUNG_UP)
        held = dict(list(self._enrolments.gathered(attempt).items())[1 - MAX_TAKES :])
        takes = [*(engine.describe(take, enrolling=True) for take in held.values()), new]
        made = engine.enrol(takes, self._min_speech_s)
        if isinstance(made, Template) and len(takes) >= MIN_TAKES:
            return self._sealed(engine, message, made, takes)
        problems = () if isinstance(made, Template) else made
        faulty = {problem.take for problem in problems}
        sealed = None if len(takes) in faulty else self._templates.seal_takes(attempt.speaker, _spoken([new]))
        dropped = tuple(name for number, name in enumerate(held, 1) if number in faulty)
        return Drafted(attempt, message.heard_at, sealed, dropped, problems)

    def _entry(self, engine: Engine, takes: Sequence[Speech | Reason]) -> Template | tuple[TakeProblem, ...]:
        """A fraudster's recordings need not be of one phrase, so only their quality is checked."""
        faults = (t if isinstance(t, Reason) else quality_fault(t.quality, self._min_speech_s) for t in takes)
        problems = tuple(TakeProblem(number, fault) for number, fault in enumerate(faults, 1) if fault)
        return problems or engine.template([take for take in takes if isinstance(take, Speech)])

    def _sealed(self, engine: Engine, message: Features, made: Template, takes: Sequence[Speech | Reason]) -> Enrolled:
        subject = message.attempt.speaker
        return Enrolled(
            message.attempt,
            message.heard_at,
            self._templates.seal(subject, made),
            self._templates.seal_takes(subject, _spoken(takes)),
            self._signatures.seal(subject, engine.signature(made)),
            engine.model,
        )


def _spoken(takes: Sequence[Speech | Reason]) -> list[Utterance]:
    return [take.utterance for take in takes if isinstance(take, Speech) and take.utterance]
