"""The steps that the agents, the library and `evaluate` all take, whichever engine is chosen."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace

from sayso.audio.clock import RATE
from sayso.decision.calibration import Calibration
from sayso.decision.gates import quality_fault
from sayso.decision.tries import Judgement
from sayso.engines.gallery import Gallery
from sayso.engines.matcher import Arrays, Matcher
from sayso.features.quality import measure
from sayso.schemas.arrays import Floats, Tensor
from sayso.schemas.outcomes import Reason, TakeProblem, Verdict
from sayso.schemas.speech import Evidence, Speech, Utterance
from sayso.schemas.template import Template
from sayso.scoring.copies import copies

_LEARNING_MARGIN = 4.0  # the closest impostors in the trials pass the threshold by more than 2
_STRANGER_S, _STRANGER_RATIOS = (0.6, 2.2), (-5.0, -3.0)  # one word is more often cut badly, so it gets more room


class Loaded(NamedTuple):
    """A template made ready to compare."""

    reference: Any


@dataclass(frozen=True)
class Engine:
    matcher: Matcher[Any]
    calibration: Calibration

    @property
    def name(self) -> str:
        return self.matcher.name

    @property
    def model(self) -> str:
        return self.matcher.model

    def describe(self, phrase: Utterance | Reason, *, enrolling: bool = False) -> Speech | Reason:
        """The features stage. The reason that a recording has no phrase passes through."""
        return phrase if isinstance(phrase, Reason) else self._speech(phrase, enrolling)

    def enrol(self, takes: Sequence[Speech | Reason], min_speech_s: float) -> Template | tuple[TakeProblem, ...]:
        """A template, or the takes that must be spoken again."""
        faults = [take if isinstance(take, Reason) else quality_fault(take.quality, min_speech_s) for take in takes]
        good = [take for take in takes if isinstance(take, Speech)]
        problems = {number: fault for number, fault in enumerate(faults) if fault}
        if not problems:
            repeated = copies([take.utterance.pcm.array for take in good if take.utterance])
            problems = dict.fromkeys(repeated, Reason.REPLAY) or self._odd_takes(good) or self._stranger(good)
        if problems:
            return tuple(TakeProblem(number + 1, reason) for number, reason in sorted(problems.items()))
        return self.template(good)

    def template(self, takes: Sequence[Speech]) -> Template:
        """With no checks on the takes."""
        return Template(self.name, self.model, self.matcher.enrol([_arrays(take.arrays) for take in takes]))

    def rebuild(self, takes: Sequence[Utterance]) -> Template:
        """This model's template from takes that another model accepted."""
        return self.template([self._speech(take, enrolling=False) for take in takes])

    def load(self, template: Template, *, learnt: bool = True) -> Loaded:
        if (template.engine, template.model) != (self.name, self.model):
            raise ValueError(
                f"a template of {template.engine} {template.model} cannot be scored by {self.name} {self.model}"
            )
        return Loaded(self.matcher.load(_arrays(template.arrays), learnt=learnt))

    def compare(self, loaded: Loaded, speech: Speech) -> Evidence:
        """The scoring stage."""
        return Evidence(self.model, speech.quality, self.matcher.compare(loaded.reference, _arrays(speech.arrays)))

    def judge(
        self, evidence: Evidence, earlier: Sequence[float | None] = (), *, min_speech_s: float, tightening: float = 0
    ) -> Judgement:
        """The decision stage. `tightening` is added to the threshold."""
        if evidence.model != self.calibration.model:
            return Judgement(Verdict.refusal(Reason.ENGINE_MISMATCH), None)
        calibration = self.calibration
        if tightening:
            calibration = replace(calibration, threshold=calibration.threshold + tightening)
        return calibration.judge(calibration.weigh(evidence), earlier, min_speech_s=min_speech_s)

    def alignment(self, loaded: Loaded, speech: Speech) -> list[tuple[float, float]]:
        """The DTW or Viterbi path, as seconds into the call's speech and into the template. Pauses are cut out."""
        call, template = self.matcher.alignment(loaded.reference, _arrays(speech.arrays))
        return list(zip(call.round(3).tolist(), template.round(3).tolist(), strict=True))

    def signature(self, source: Template | Speech) -> Floats:
        """What a gallery keeps of a template, or is asked about a call. Its length is fixed for each engine."""
        if source.model != self.model:
            raise ValueError(f"{self.name} {self.model} cannot take a signature from model {source.model}")
        return np.array(self.matcher.signature(_arrays(source.arrays)), np.float32)

    def gallery(self) -> Gallery:
        """A new, empty one."""
        return self.matcher.gallery()

    @property
    def shortlist_size(self) -> int:
        return self.matcher.shortlist_size

    def rank(
        self, evidence: Mapping[str, Evidence], enrolled: int, *, min_speech_s: float, tightening: float = 0
    ) -> list[tuple[str, Verdict]]:
        """Open-set identification: the speakers compared, best first. Only the first can be an accept.

        A stranger has `enrolled` chances to match somebody, so the likelihood ratio must be that many times higher.
        """
        tightening += math.log(max(enrolled, len(evidence), 1))
        verdicts = [
            (speaker, self.judge(found, min_speech_s=min_speech_s, tightening=tightening).verdict)
            for speaker, found in evidence.items()
        ]
        verdicts.sort(key=lambda pair: math.inf if pair[1].score is None else -pair[1].score)
        beaten = {"outcome": Reason.INCONCLUSIVE.outcome, "reason": Reason.INCONCLUSIVE}
        return verdicts[:1] + [(who, replace(one, **beaten) if one.accepted else one) for who, one in verdicts[1:]]

    def learn(self, template: Template, speech: Speech) -> Template | None:
        """The template after learning from a call, if the original enrolment alone accepts it with room to spare.

        What has been learnt has no say in this, so nobody can walk a template towards himself in small steps.
        """
        verdict = self.judge(self.compare(self.load(template, learnt=False), speech), min_speech_s=0).verdict
        if not verdict.accepted or (verdict.score or 0) < self.calibration.threshold + _LEARNING_MARGIN:
            return None
        changed = self.matcher.learn(_arrays(template.arrays), _arrays(speech.arrays))
        return Template(self.name, self.model, template.arrays | changed) if changed else None

    def warm_up(self) -> None:
        """Load the models and compile the kernels now, so that no caller waits for it."""
        speech = self._speech(made_up_phrase(), enrolling=False)
        self.compare(self.load(self.template([speech])), speech)
        gallery = self.gallery()
        gallery.put("", self.signature(speech))
        gallery.shortlist(self.signature(speech), 1)

    def _speech(self, phrase: Utterance, enrolling: bool) -> Speech:
        arrays = {name: Tensor.of(array) for name, array in self.matcher.features(phrase).items()}
        return Speech(self.model, measure(phrase), arrays, phrase if enrolling else None)

    def _odd_takes(self, takes: list[Speech]) -> dict[int, Reason]:
        """Compare the takes in pairs. An odd take drags the others down with it, so the worst is set aside first."""
        singles = [self.load(self.template([take])) for take in takes]
        kin = np.array([[self.matcher.kinship(self.compare(one, take).measures) for one in singles] for take in takes])
        kin += kin.transpose(1, 0, 2)
        left, odd = list(range(len(takes))), {}
        while len(left) > 2:
            usual = {take: np.median(kin[take, [other for other in left if other != take]], axis=0) for take in left}
            worst = min(left, key=lambda take: usual[take].min())
            if usual[worst].min() >= 0:
                break
            odd[worst] = Reason.WRONG_PHRASE if usual[worst][1] < 0 else Reason.VOICE_MISMATCH
            left.remove(worst)
        return odd

    def _stranger(self, takes: list[Speech]) -> dict[int, Reason]:
        """Judge each take as a call, against the two before it. Two takes say more of a voice than a pair shows."""
        if len(takes) < 3:
            return {}
        pairs = (self.load(self.template([takes[n - 2], takes[n - 1]])) for n in range(len(takes)))
        judged = [self.calibration.weigh(self.compare(pair, take)) for pair, take in zip(pairs, takes, strict=True)]
        worst = min(range(len(takes)), key=lambda number: judged[number].voice)
        if judged[worst].voice >= np.interp(takes[worst].quality.spoken_s, _STRANGER_S, _STRANGER_RATIOS):
            return {}
        return {worst: self.calibration.judge(judged[worst], min_speech_s=0).verdict.reason or Reason.VOICE_MISMATCH}


def made_up_phrase() -> Utterance:
    """Half a second of noise, to warm up with."""
    return Utterance(0, Tensor.of(np.random.default_rng(0).integers(-999, 999, RATE // 2), "<i2"), ((0, RATE // 2),))


def _arrays(tensors: dict[str, Tensor]) -> Arrays:
    return {name: tensor.array for name, tensor in tensors.items()}
