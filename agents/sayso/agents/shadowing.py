"""Shadow trials. A call that is surely its speaker's is surely not anybody else's, so it makes an impostor trial."""

import logging
import time

from cachetools import LRUCache

from sayso.engines.engine import Engine
from sayso.monitoring import metrics
from sayso.schemas.messages import Features, Method, Shadow
from sayso.schemas.speech import Evidence, Speech
from sayso.store.templates import Templates

log = logging.getLogger(__name__)

_AT_ONCE = 4
_BEHIND_S = 0.1  # a call that has waited this long is not kept waiting for them
_LONGEST_GAP_S = 1.0  # unless that would leave a busy service, or one whose clocks differ, with no trials at all
_MOST_CREDIT_S = 1.0


class Shadower:
    """It earns its `share` of the scoring thread's CPU, and runs trials only out of what it has earned."""

    def __init__(self, templates: Templates, share: float) -> None:
        self._templates, self._share = templates, share
        self._credit = self._cost = self._ran_at = 0.0
        self._clock: float | None = None
        self._last: LRUCache[tuple[str, str | None], str] = LRUCache(1024)  # everybody is tried in turn

    def trials(self, engine: Engine, message: Features, speech: Speech, own: Evidence) -> tuple[Shadow, ...]:
        """Never raises: whatever goes wrong here, the call is decided as it would have been."""
        began, now = time.thread_time(), time.time()
        earned = (began - (self._clock or began)) * self._share / (1 - self._share)
        self._credit, self._clock = min(self._credit + earned, _MOST_CREDIT_S), began
        behind = now - message.heard_at > _BEHIND_S and abs(now - self._ran_at) < _LONGEST_GAP_S
        if self._credit <= self._cost or behind:
            return ()
        try:
            found = self._run(engine, message, speech, own)
        except Exception:
            log.exception("shadow trials failed")
            found = ()
        self._clock, self._ran_at = time.thread_time(), now
        self._credit -= (spent := self._clock - began)
        if found:  # a cost that could never be saved up for would end the trials for good
            self._cost = min(spent, _MOST_CREDIT_S / 2)
        metrics.SHADOW_CPU.inc(spent)
        return found

    def _run(self, engine: Engine, message: Features, speech: Speech, own: Evidence) -> tuple[Shadow, ...]:
        attempt, calibration = message.attempt, engine.calibration
        method: Method = "voice_only" if attempt.phrase is None else "same_phrase"

        def score(evidence: Evidence, method: Method) -> float | None:
            if method == "voice_only":
                voice = calibration.weigh(evidence).voice
                return voice if voice >= calibration.threshold else None
            verdict = engine.judge(evidence, min_speech_s=0).verdict
            return verdict.score if verdict.accepted else None

        if score(own, "same_phrase") is None:
            return ()
        own_score, turn = score(own, method) or 0, (engine.name, attempt.phrase)
        rows = self._templates.following(self._last.get(turn, attempt.speaker), _AT_ONCE, *turn)
        self._last[turn] = rows[-1].id if len(rows) == _AT_ONCE else ""
        others = ((row.id, self._templates.open(row.id, row.template)) for row in rows if row.id != attempt.speaker)
        return tuple(
            Shadow(other, method, score(engine.compare(engine.load(template), speech), method), own_score)
            for other, template in others
            if template.model == engine.model
        )
