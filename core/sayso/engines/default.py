"""The default engine: DTW and an HMM over learned frames and MFCCs, fused with a speaker embedding."""

import hashlib
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import ClassVar

import numpy as np

from sayso.audio.clock import to_seconds
from sayso.engines.gallery import Gallery
from sayso.engines.matcher import Arrays, Terms
from sayso.features.cepstra import hmm_frames, unit_length
from sayso.features.guest import GuestNetwork
from sayso.features.networks import open_session, run_frames
from sayso.features.planes import STRIDE, planes
from sayso.features.quality import spoken_log_mel
from sayso.features.spectra import HOP
from sayso.schemas.arrays import Floats, Tensor
from sayso.schemas.speech import Utterance
from sayso.scoring.damping import Damping
from sayso.scoring.gmm import Mixture
from sayso.scoring.hmm import PhraseHmm
from sayso.scoring.timeline import Warp, average_takes, warp, weighted_cosine, worst_stretch
from sayso.weights import FOLDER

_LAYOUT = b"1"  # change it with the front end or the template's arrays; a change of weights is seen by itself
_WEIGHTS = ("voice.onnx", "sound.onnx", "background.npz")
_MOST_VOICE_FRAMES = 76  # keeps a template under 64 KB
_CALIBRATED = (8, 90)  # timeline frames; a phrase outside these earns no more trust than has been measured
_WORD_STEPS = 16
_FRAMES_PER_STATE = 5
_MOST_STATES = 16
_LEARNT_SHARE = 0.6  # the most that later calls can weigh against the enrolment's 1
_LEARNING_RATE = 0.4


@cache
def _background() -> Mixture:
    with np.load(FOLDER / "background.npz") as arrays:
        return Mixture(**arrays)


@dataclass(frozen=True)
class Reference:
    timeline: Floats
    voice: Floats
    damping: Damping
    embeddings: dict[str, Floats]
    hmm: PhraseHmm
    agreement: dict[str, float]

    def lay(self, path: Warp, call: Arrays) -> Floats:
        """A call's voice frames, in the form of the template's."""
        return self.damping.apply(path.gather(call["voice"], _pool(self.timeline)))


@dataclass(frozen=True)
class DefaultMatcher:
    name: ClassVar[str] = "default"
    shortlist_size: ClassVar[int] = 8
    guest: GuestNetwork | None = None

    @cached_property
    def model(self) -> str:
        digest = hashlib.sha256(b"".join([_LAYOUT, *((FOLDER / name).read_bytes() for name in _WEIGHTS)])).hexdigest()
        return f"{digest[:12]}+{self.guest.path.stem}" if self.guest else digest[:12]

    @property
    def terms(self) -> Terms:
        both = ("1", "length", "sound_agreement")
        phrase = (*both, "worst_word", "usual_distance")
        # The embedding adds most where there are too few frames to compare one by one.
        voice = (*both, "like_sounds", "like_sounds*length", "hmm_voice", "embedding*brevity", "voice_agreement")
        return Terms((*voice, "guest") if self.guest else voice, phrase, (*phrase, "embedding"))

    @property
    def _embeddings(self) -> tuple[str, ...]:
        return ("embedding", "guest") if self.guest else ("embedding",)

    def features(self, utterance: Utterance) -> Arrays:
        log_mel = spoken_log_mel(utterance)
        inputs = planes(log_mel)
        voice = run_frames(open_session(FOLDER / "voice.onnx"), inputs)
        sounds = run_frames(open_session(FOLDER / "sound.onnx"), inputs)
        arrays = {
            "sounds": unit_length(sounds),
            "voice": voice,
            "embedding": unit_length(voice.sum(0)),
            "cepstra": hmm_frames(log_mel),
        }
        if self.guest:
            arrays["guest"] = self.guest.embed(
                utterance.pcm.array[utterance.start - utterance.offset : utterance.end - utterance.offset]
            )
        return arrays

    def enrol(self, takes: Sequence[Arrays]) -> dict[str, Tensor]:
        timeline, warps = average_takes([take["sounds"] for take in takes])
        pairs = list(zip(warps, takes, strict=True))
        voices = np.array([path.gather(take["voice"], _pool(timeline)) for path, take in pairs])
        damping = Damping.fit(np.concatenate(voices))
        states = int(np.clip(len(timeline) // _FRAMES_PER_STATE, 2, _MOST_STATES))
        hmm = PhraseHmm.adapt(_background(), [_matched_cepstra(path, take) for path, take in pairs], states)
        # Between pairs of takes, so that the figures mean the same however many there are.
        neighbours = range(-1, len(takes) - 1)
        sounds = [path.gather(take["sounds"]) for path, take in pairs]
        agreement = [
            np.mean([weighted_cosine(frames[n], frames[n + 1]) for n in neighbours]) for frames in (sounds, voices)
        ]
        return {
            "timeline": _directions(timeline),
            "voice": _directions(damping.apply(voices.mean(0))),
            "axes": _directions(damping.axes),
            "cuts": Tensor.of(damping.cuts),
            "components": Tensor.of(hmm.components, "<i2"),
            "log_weights": Tensor.of(hmm.emissions.log_weights),
            "means": Tensor.of(hmm.emissions.means, "<f2"),
            "agreement": Tensor.of(np.array(agreement)),
            **{name: Tensor.of(unit_length(np.sum([take[name] for take in takes], 0))) for name in self._embeddings},
        }

    def load(self, stored: Arrays, *, learnt: bool) -> Reference:
        voice = stored["voice"].astype(np.float32)
        if learnt and "learnt" in stored:
            voice += np.float32(_LEARNT_SHARE) * stored["learnt"]
        means = stored["means"].astype(np.float32)
        return Reference(
            timeline=unit_length(stored["timeline"].astype(np.float32)),
            voice=voice,
            damping=Damping(unit_length(stored["axes"].astype(np.float32)), stored["cuts"]),
            embeddings={name: stored[name] for name in self._embeddings},
            hmm=PhraseHmm.of(_background(), stored["components"], stored["log_weights"], means),
            agreement=dict(zip(("sound_agreement", "voice_agreement"), stored["agreement"].tolist(), strict=True)),
        )

    def compare(self, reference: Reference, call: Arrays) -> dict[str, float]:
        path = warp(call["sounds"], reference.timeline)
        frames = min(max(len(reference.timeline), _CALIBRATED[0]), _CALIBRATED[1])
        return {
            "usual_distance": float(np.sort(path.distances)[len(path.distances) // 2]),
            "worst_word": worst_stretch(path.distances, _WORD_STEPS),
            "like_sounds": weighted_cosine(reference.lay(path, call), reference.voice),
            "hmm_voice": reference.hmm.log_likelihood_ratio(_matched_cepstra(path, call)),
            "length": math.log(frames),
            "brevity": 1 / frames,
            **{name: float(call[name] @ enrolled) for name, enrolled in reference.embeddings.items()},
            **reference.agreement,
        }

    def alignment(self, reference: Reference, call: Arrays) -> tuple[Floats, Floats]:
        path, step_s = warp(call["sounds"], reference.timeline), to_seconds(STRIDE * HOP)
        return path.rows * step_s, path.columns * step_s

    def signature(self, arrays: Arrays) -> Floats:
        return arrays["embedding"]

    def gallery(self) -> Gallery:
        return Gallery()

    def kinship(self, measures: Mapping[str, float]) -> tuple[float, float]:
        """The limits refuse few genuine enrolments, and most takes by another person or of another phrase."""
        least = float(np.interp(measures["length"], np.log([14, 55]), [0.07, 0.148]))
        voice = measures["like_sounds"] + 0.1 * measures["embedding"] - least
        return voice, 1.23 - measures["worst_word"] - measures["usual_distance"]

    def learn(self, stored: Arrays, call: Arrays) -> dict[str, Tensor]:
        """A running mean of later calls' voice frames, kept apart from the enrolment's and never outweighing them."""
        enrolled = self.load(stored, learnt=False)
        heard = enrolled.lay(warp(call["sounds"], enrolled.timeline), call)
        heard *= np.linalg.norm(enrolled.voice) / np.linalg.norm(heard)
        learnt = (1 - _LEARNING_RATE) * stored.get("learnt", 0) + _LEARNING_RATE * heard
        return {"learnt": Tensor.of(np.rint(learnt).clip(-127, 127), "|i1")}


def _pool(timeline: Floats) -> int:
    """How many of the timeline's frames share a stored voice frame."""
    return math.ceil(len(timeline) / _MOST_VOICE_FRAMES)


def _matched_cepstra(path: Warp, arrays: Arrays) -> Floats:
    """Without what the alignment passed over at either end. There are two cepstral frames to each of its rows."""
    return arrays["cepstra"][2 * path.rows[0] : 2 * path.rows[-1] + 2]


def _directions(frames: Floats) -> Tensor:
    """One byte a value. Only cosines are taken of these, so the common scale need not be kept."""
    return Tensor.of(np.rint(frames * (127 / np.abs(frames).max())), "|i1")
