"""The default engine: DTW and an HMM over learned frames and MFCCs, fused with a speaker embedding."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import ClassVar

import numpy as np

from sayso.engines.matcher import Arrays, Terms
from sayso.features.cepstra import hmm_frames, unit_length
from sayso.features.guest import GuestNetwork
from sayso.features.networks import open_session, run_frames
from sayso.features.planes import planes
from sayso.features.quality import spoken_log_mel
from sayso.schemas.arrays import Floats, Tensor
from sayso.schemas.speech import Utterance
from sayso.scoring.gmm import Mixture
from sayso.scoring.hmm import PhraseHmm
from sayso.scoring.timeline import Warp, average_takes, warp, weighted_cosine, worst_stretch
from sayso.weights import FOLDER

_LAYOUT = b"1"  # change it with the front end or the template's arrays; a change of weights is seen by itself
_WEIGHTS = ("voice.onnx", "sound.onnx", "background.npz")
_POOL = 2  # timeline frames to each stored voice frame
_FRAMES_PER_STATE = 5
_MOST_STATES = 20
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
    embeddings: dict[str, Floats]
    hmm: PhraseHmm
    agreement: dict[str, float]


@dataclass(frozen=True)
class DefaultMatcher:
    name: ClassVar[str] = "default"
    guest: GuestNetwork | None = None

    @cached_property
    def model(self) -> str:
        digest = hashlib.sha256(b"".join([_LAYOUT, *((FOLDER / name).read_bytes() for name in _WEIGHTS)])).hexdigest()
        return f"{digest[:12]}+{self.guest.path.stem}" if self.guest else digest[:12]

    @property
    def terms(self) -> Terms:
        voice = ("1", "like_sounds", "hmm_voice", "distance", "snr", "length", "voice_agreement", *self._embeddings)
        phrase = ("1", "distance", "worst_word", "worst_syllable", "snr", "length", "sound_agreement")
        return Terms(voice, phrase, (*phrase, "embedding"))

    @property
    def _embeddings(self) -> tuple[str, ...]:
        return ("embedding", "guest") if self.guest else ("embedding",)

    def features(self, utterance: Utterance) -> Arrays:
        log_mel = spoken_log_mel(utterance)
        inputs = planes(log_mel)
        pooled, voice = run_frames(open_session(FOLDER / "voice.onnx"), inputs)
        (sounds,) = run_frames(open_session(FOLDER / "sound.onnx"), inputs)
        arrays = {
            "sounds": unit_length(sounds),
            "voice": voice,
            "embedding": unit_length(pooled.sum(0)),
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
        voices = np.array([path.gather(take["voice"], _POOL) for path, take in pairs])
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
            "voice": _directions(voices.mean(0)),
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
            embeddings={name: stored[name] for name in self._embeddings},
            hmm=PhraseHmm.of(_background(), stored["components"], stored["log_weights"], means),
            agreement=dict(zip(("sound_agreement", "voice_agreement"), stored["agreement"].tolist(), strict=True)),
        )

    def compare(self, reference: Reference, call: Arrays) -> dict[str, float]:
        path = warp(call["sounds"], reference.timeline)
        distances = path.distance_by_column()
        return {
            "distance": float(distances.sum()) / len(distances),
            "worst_word": worst_stretch(distances, 12),
            "worst_syllable": worst_stretch(distances, 5),
            "like_sounds": weighted_cosine(path.gather(call["voice"], _POOL), reference.voice),
            "hmm_voice": reference.hmm.log_likelihood_ratio(_matched_cepstra(path, call)),
            "length": float(np.log(len(distances))),
            **{name: float(call[name] @ enrolled) for name, enrolled in reference.embeddings.items()},
            **reference.agreement,
        }

    def learn(self, stored: Arrays, call: Arrays) -> dict[str, Tensor]:
        """A running mean of later calls' voice frames, kept apart from the enrolment's and never outweighing them."""
        enrolled = self.load(stored, learnt=False)
        heard = warp(call["sounds"], enrolled.timeline).gather(call["voice"], _POOL)
        heard *= np.linalg.norm(enrolled.voice) / np.linalg.norm(heard)
        learnt = (1 - _LEARNING_RATE) * stored.get("learnt", 0) + _LEARNING_RATE * heard
        return {"learnt": Tensor.of(np.rint(learnt).clip(-127, 127), "|i1")}


def _matched_cepstra(path: Warp, arrays: Arrays) -> Floats:
    """Without what the alignment passed over at either end. There are two cepstral frames to each of its rows."""
    return arrays["cepstra"][2 * path.rows[0] : 2 * path.rows[-1] + 2]


def _directions(frames: Floats) -> Tensor:
    """One byte a value. Only cosines are taken of these, so the common scale need not be kept."""
    return Tensor.of(np.rint(frames * (127 / np.abs(frames).max())), "|i1")
