"""Orság's engines: one set of features on an HMM with Gaussian mixtures."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import ClassVar, NamedTuple

import numpy as np
from scipy.fft import idct, irfft

from sayso.audio.clock import to_seconds
from sayso.engines import backgrounds
from sayso.engines.gallery import Gallery
from sayso.engines.matcher import Arrays, Terms
from sayso.engines.names import Recipe
from sayso.engines.states import MOST_PACE, States, length, pace
from sayso.features.cepstra import mfcc, normalise
from sayso.features.classic import FEATURES, HOP, power_spectra, spoken_frames
from sayso.features.prediction import long_term_spectrum
from sayso.features.speaker_bank import ORDER, filter_bank, sdfcc
from sayso.schemas.arrays import Floats, Tensor
from sayso.schemas.speech import Utterance
from sayso.scoring.gmm import Mixture

_LAYOUT = "1"  # change it with the features or the template's arrays
_SIGNATURE = 48
_DRAWS = 64  # from each Gaussian of the spectra's background


class Reference(NamedTuple):
    states: States
    bank: Floats | None


@dataclass(frozen=True)
class CommonMatcher:
    """Features that are the same whoever is claimed."""

    name: str
    recipe: Recipe
    shortlist_size: ClassVar[int] = 64
    terms: ClassVar[Terms] = Terms(
        voice=("1", "length", "fit", "fit*length", "hmm_voice", "own_fit", "disorder", "pace"),
        phrase=("1", "length", "fit", "fit*length", "hmm_voice", "own_fit", "disorder", "pace"),
        blame=("1", "length", "fit", "hmm_voice", "disorder", "pace"),
    )

    @cached_property
    def model(self) -> str:
        return backgrounds.model_id(f"{_LAYOUT} {self.recipe.features} {self.recipe.states}", self.recipe.features)

    def features(self, utterance: Utterance) -> Arrays:
        frames = spoken_frames(utterance)
        return {"frames": FEATURES[self.recipe.features](frames), "signature": _signature(power_spectra(frames))}

    def enrol(self, takes: Sequence[Arrays]) -> dict[str, Tensor]:
        background = backgrounds.mixture(self.recipe.features)
        return States.enrol(background, [take["frames"] for take in takes], self.recipe.states) | _mean_signature(takes)

    def load(self, stored: Arrays, *, learnt: bool) -> Reference:
        return Reference(States.load(backgrounds.mixture(self.recipe.features), stored), None)

    def compare(self, reference: Reference, call: Arrays) -> dict[str, float]:
        frames, enrolled = _frames(reference, call), float(reference.states.stays.sum())
        timing = {"length": length(enrolled * to_seconds(HOP)), "pace": pace(len(frames), enrolled)}
        return reference.states.measures(frames) | timing

    def alignment(self, reference: Reference, call: Arrays) -> tuple[Floats, Floats]:
        steps, places = reference.states.alignment(_frames(reference, call))
        return steps * to_seconds(HOP), places * to_seconds(HOP)

    def signature(self, arrays: Arrays) -> Floats:
        return arrays["signature"]

    def gallery(self) -> Gallery:
        return Gallery()

    def kinship(self, measures: Mapping[str, float]) -> tuple[float, float]:
        """One take makes a poor model, so only a take that is far out is refused."""
        return measures["hmm_voice"] + 1.0, MOST_PACE - measures["pace"]

    def learn(self, stored: Arrays, call: Arrays) -> dict[str, Tensor]:
        return {}


@dataclass(frozen=True)
class SdfccMatcher(CommonMatcher):
    """The filters are the claimed speaker's, so the features stage passes spectra on and scoring makes the cepstra."""

    @cached_property
    def model(self) -> str:
        # Types I and II are one model: a template carries its own bank, and both give the same scores.
        shape = self.recipe.features.rpartition("-")[2]
        return backgrounds.model_id(f"{_LAYOUT} sdfcc {shape} {self.recipe.states}", "spectra")

    def features(self, utterance: Utterance) -> Arrays:
        power = power_spectra(spoken_frames(utterance))
        return {"power": power, "signature": _signature(power)}

    def enrol(self, takes: Sequence[Arrays]) -> dict[str, Tensor]:
        _, kind, shape = self.recipe.features.split("-")
        correlations = irfft(np.array([take["power"].mean(0) for take in takes], float))[:, : ORDER + 1]
        bank = filter_bank(long_term_spectrum(correlations), shape, scaled=kind == "ii")
        background = _background_through(bank)
        return {
            "bank": Tensor.of(bank),
            "background": Tensor.of(np.array([background.means, background.variances])),
            **States.enrol(background, [normalise(sdfcc(take["power"], bank)) for take in takes], self.recipe.states),
            **_mean_signature(takes),
        }

    def load(self, stored: Arrays, *, learnt: bool) -> Reference:
        background = Mixture(backgrounds.arrays_of("spectra")["log_weights"], *stored["background"])
        return Reference(States.load(background, stored), stored["bank"])


def _frames(reference: Reference, call: Arrays) -> Floats:
    return call["frames"] if reference.bank is None else normalise(sdfcc(call["power"], reference.bank))


def _signature(power: Floats) -> Floats:
    """The mean cepstrum without its level, with the fine detail raised to count as much as the slope."""
    cepstrum = mfcc(np.log(power).mean(0, keepdims=True), _SIGNATURE + 1)[0, 1:]
    return np.asarray(cepstrum * np.sqrt(np.arange(1, _SIGNATURE + 1)))


def _mean_signature(takes: Sequence[Arrays]) -> dict[str, Tensor]:
    return {"signature": Tensor.of(np.mean([take["signature"] for take in takes], 0))}


@cache
def _anybodys_spectra() -> Floats:
    """Power spectra drawn from the background, one Gaussian after another. Draws come in opposite pairs."""
    model, rng = backgrounds.arrays_of("spectra"), np.random.default_rng(0)
    count, factors, bins = model["factors"].shape
    shared, own = (rng.standard_normal((count, _DRAWS // 2, width), np.float32) for width in (factors, bins))
    draws = shared @ model["factors"] + own * model["deviations"][:, None]
    cepstra = model["means"][:, None] + np.concatenate([draws, -draws], 1)
    return np.asarray(np.exp(idct(cepstra, norm="ortho")).reshape(-1, bins))


def _background_through(bank: Floats) -> Mixture:
    """Each bank is a space of its own, so likelihoods mean nothing until set against everybody's in that space."""
    log_weights = backgrounds.arrays_of("spectra")["log_weights"]
    cepstra = sdfcc(_anybodys_spectra(), bank).reshape(len(log_weights), _DRAWS, -1)
    means = cepstra.mean(1)
    return Mixture(log_weights, means - np.average(means, 0, np.exp(log_weights)), cepstra.var(1))
