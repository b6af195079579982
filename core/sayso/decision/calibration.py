"""From measures to a log-likelihood ratio, and from that to a verdict."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Literal, NamedTuple

import msgspec

from sayso.audio.clock import to_seconds
from sayso.decision.gates import quality_fault
from sayso.decision.lockout import is_failure
from sayso.decision.tries import MAX_TRIES, Judgement, accumulate
from sayso.schemas.outcomes import Outcome, Reason, Verdict
from sayso.schemas.speech import Evidence, Quality

Linear = dict[str, float]
"""A weight for each term. A term is a measure's name, several joined by `*`, or `1`."""


_PHRASE_NEEDED = 1.0  # however lax the threshold


def _ceiling(phrase: float) -> float:
    """The most that a try can score, given its phrase's ratio.

    A clearly right phrase soon lets the voice decide. Below that the ceiling falls slowly, since customers also
    mangle a word now and then, and that is still better evidence than an impostor's voice.
    """
    return max(2.3 + 0.4 * phrase, 4 * phrase - 2)


def term_value(term: str, measures: Mapping[str, float]) -> float:
    return 1.0 if term == "1" else math.prod(measures[name] for name in term.split("*"))


class Ratios(NamedTuple):
    """One try's log-likelihood ratios.

    `voice` sets the claimed speaker against an impostor and `phrase` the passphrase against another. `blame` is
    positive where a failure is more like another phrase than another person.
    """

    voice: float
    phrase: float
    blame: float
    quality: Quality


class Calibration(msgspec.Struct, frozen=True, kw_only=True):
    """Fitted for one `model`. `threshold` admits the share `far` of impostors' calls, of up to three tries each.

    `correlation` and `spread` describe the voice ratios of one call's tries. `guest` names the user's own network,
    if one is fused in.
    """

    version: Literal[1] = 1
    model: str
    guest: str | None = None
    far: float
    threshold: float
    voice: Linear
    phrase: Linear
    blame: Linear
    correlation: float
    spread: float

    def weigh(self, evidence: Evidence) -> Ratios:
        voice, phrase, blame = (
            sum(weight * term_value(term, evidence.measures) for term, weight in part.items())
            for part in (self.voice, self.phrase, self.blame)
        )
        return Ratios(voice, phrase, blame, evidence.quality)

    def judge(self, ratios: Ratios, earlier: Sequence[float | None] = (), *, min_speech_s: float) -> Judgement:
        """`earlier` holds the weights of this call's failed tries. The phrase must be right in this try."""
        voice = accumulate([weight for weight in (*earlier, ratios.voice) if weight is not None], self.correlation)
        phrase = _ceiling(ratios.phrase)
        if not math.isfinite(voice + phrase) or math.isnan(self.threshold):
            return Judgement(Verdict.refusal(Reason.ERROR), None)
        score = min(voice, phrase) - math.log1p(math.exp(-abs(voice - phrase)))  # a soft minimum

        reason = quality_fault(ratios.quality, min_speech_s)
        if reason is None and (score < self.threshold or ratios.phrase < _PHRASE_NEEDED):
            if ratios.phrase < _PHRASE_NEEDED and ratios.blame > 0:
                reason = Reason.WRONG_PHRASE
            elif voice < 0 or len(earlier) + 1 >= MAX_TRIES:
                reason = Reason.VOICE_MISMATCH
            else:
                reason = Reason.INCONCLUSIVE
        verdict = Verdict(
            outcome=reason.outcome if reason else Outcome.ACCEPT,
            reason=reason,
            score=score,
            threshold=self.threshold,
            speech_start_s=to_seconds(ratios.quality.start),
            speech_end_s=to_seconds(ratios.quality.end),
        )
        # A wrong phrase was aligned on unlike sounds, so it says nothing about the voice.
        # No try hands on more than a near miss: the phone may change hands, and the next speaker must earn the rest.
        return Judgement(verdict, None if reason is Reason.WRONG_PHRASE else min(ratios.voice, self.threshold))

    def play(self, tries: Iterable[Ratios]) -> Iterator[Verdict]:
        """The verdicts on one call's tries in turn, as the decision agent would give them, with no minimum length."""
        earlier: list[float | None] = []
        for ratios in tries:
            verdict, weight = self.judge(ratios, earlier, min_speech_s=0)
            yield verdict
            if is_failure(verdict):
                earlier.append(weight)
