"""From measures to a log-likelihood ratio, and from that to a verdict."""

import math
from collections.abc import Mapping, Sequence

import msgspec

from sayso.audio.clock import to_seconds
from sayso.decision.gates import quality_fault
from sayso.decision.tries import MAX_TRIES, Judgement, accumulate
from sayso.schemas.outcomes import Outcome, Reason, Verdict
from sayso.schemas.speech import Evidence

Linear = dict[str, float]
"""A weight for each term. A term is a measure's name, several joined by `*`, or `1`."""


def term_value(term: str, measures: Mapping[str, float]) -> float:
    return 1.0 if term == "1" else math.prod(measures[name] for name in term.split("*"))


def weigh(model: Linear, measures: Mapping[str, float]) -> float:
    return sum(weight * term_value(term, measures) for term, weight in model.items())


def against_either(voice: float, phrase: float) -> float:
    """The ratio against "another person, or another phrase": a soft minimum of the two."""
    return min(voice, phrase) - math.log1p(math.exp(-abs(voice - phrase)))


class Calibration(msgspec.Struct, frozen=True, kw_only=True):
    """Fitted for one `model`. `threshold` admits the share `far` of impostors' calls, of up to three tries each.

    `voice` sets targets against impostors, `phrase` sets them against other phrases, and `blame` is positive where
    a failure is more like another phrase than another person. `correlation` and `spread` describe the voice ratios
    of one call's tries. `guest` names the user's own network, if one is fused in.
    """

    version: int = 1
    model: str
    guest: str | None = None
    far: float
    threshold: float
    voice: Linear
    phrase: Linear
    blame: Linear
    correlation: float
    spread: float

    def judge(self, evidence: Evidence, earlier: Sequence[float | None] = (), *, min_speech_s: float) -> Judgement:
        """`earlier` holds the weights of this call's failed tries. The phrase must be right in this try."""
        if evidence.model != self.model:
            return Judgement(Verdict.refusal(Reason.ENGINE_MISMATCH), None)
        voice, phrase = weigh(self.voice, evidence.measures), weigh(self.phrase, evidence.measures)
        # A wrong phrase was aligned on unlike sounds, so it says nothing about the voice.
        score = against_either(
            accumulate([*(weight for weight in earlier if weight is not None), voice], self.correlation), phrase
        )
        if not math.isfinite(voice + phrase + score):
            return Judgement(Verdict.refusal(Reason.ERROR), None)

        reason = quality_fault(evidence.quality, min_speech_s)
        if reason is None and score < self.threshold:
            if self.blames_phrase(evidence):
                reason = Reason.WRONG_PHRASE
            else:
                reason = Reason.VOICE_MISMATCH if score < 0 or len(earlier) + 1 >= MAX_TRIES else Reason.INCONCLUSIVE
        verdict = Verdict(
            outcome=reason.outcome if reason else Outcome.ACCEPT,
            reason=reason,
            score=score,
            threshold=self.threshold,
            speech_start_s=to_seconds(evidence.quality.start),
            speech_end_s=to_seconds(evidence.quality.end),
        )
        return Judgement(verdict, None if reason is Reason.WRONG_PHRASE else voice)

    def blames_phrase(self, evidence: Evidence) -> bool:
        return weigh(self.phrase, evidence.measures) < self.threshold and weigh(self.blame, evidence.measures) > 0
