"""Orság's detector: a network of a few units that judges each frame from a few features."""

from collections.abc import Callable
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Self

import msgspec
import numpy as np
from scipy.fft import rfft

from sayso.audio.clock import to_samples
from sayso.features.cepstra import mfcc
from sayso.features.prediction import autocorrelation, lpc_cepstra, predictors
from sayso.features.spectra import mel_filters
from sayso.features.waveform import energy, plain_frames, smfs, zero_crossings
from sayso.learning.perceptron import Perceptron
from sayso.schemas.arrays import Floats
from sayso.schemas.errors import BadInputError
from sayso.vad.classic import SILENCE_DB, decibels

FRAMES_MS = (46, 23, 11)  # each overlaps the next by half
SHAPES = {"10x10x1": (10, 10), "5x10x1": (5, 10), "10x1": (10,), "5x1": (5,), "2x1": (2,)}

_FLOOR_RISE_DB = 2.0  # in a second


class Inputs:
    """One call's features. Levels are taken over the quietest of the recent past, since each line has its own gain."""

    def __init__(self, features: str, frame_ms: int) -> None:
        self.window = to_samples(frame_ms / 1000)
        self.step = self.window // 2
        self._measure = FEATURES[features]
        self._rise = _FLOOR_RISE_DB * frame_ms / 2000
        self._lowest, self._seen = np.inf, 0

    def __call__(self, samples: Floats) -> Floats:
        frames = plain_frames(samples, self.window, self.step)
        levels = decibels(energy(frames) / self.window)
        ramp = self._rise * (self._seen + np.arange(len(frames)))
        lowest = np.minimum.accumulate(np.append(self._lowest, np.where(levels > SILENCE_DB, levels, 0) - ramp))
        self._lowest, self._seen = lowest[-1], self._seen + len(frames)
        return self._measure(frames * 10 ** ((lowest[1:] + ramp)[:, None] / -20))


def _with_crossings(power: Floats, frames: Floats) -> Floats:
    return np.column_stack([decibels(power).clip(0), zero_crossings(frames)])


def _lpcc(order: int, frames: Floats) -> Floats:
    return lpc_cepstra(predictors(autocorrelation(frames * np.hamming(frames.shape[1]), order)))


def _mel_levels(bands: int, frames: Floats) -> Floats:
    power = np.abs(rfft(frames * np.hamming(frames.shape[1]))) ** 2
    return decibels(power @ mel_filters(bands, frames.shape[1]).T + 1e-3)


FEATURES: dict[str, Callable[[Floats], Floats]] = {
    "energy-zcr": lambda frames: _with_crossings(energy(frames), frames),
    "smfs-zcr": lambda frames: _with_crossings(smfs(frames) ** 2, frames),
    **{f"lpcc{order}": partial(_lpcc, order) for order in (4, 8, 16, 24)},
    "mfsc12": partial(_mel_levels, 12),
    "mfcc12": lambda frames: mfcc(_mel_levels(20, frames), 13)[:, 1:],
}


class SmallNetwork(msgspec.Struct, frozen=True, dict=True):
    features: str
    frame_ms: int
    layers: list[list[list[float]]]

    @cached_property
    def perceptron(self) -> Perceptron:
        return Perceptron(tuple(np.array(layer) for layer in self.layers))

    @classmethod
    @cache
    def read(cls, path: Path) -> Self:
        try:
            network = msgspec.json.decode(path.read_bytes(), type=cls)
            if network.frame_ms not in FRAMES_MS or network.features not in FEATURES:
                raise ValueError("its features or frame length are unknown")
            if network.perceptron(Inputs(network.features, network.frame_ms)(np.zeros(to_samples(0.1)))).shape[1:] != (
                1,
            ):
                raise ValueError("it must have one output")
        except (OSError, ValueError, IndexError, msgspec.DecodeError) as error:
            raise BadInputError(f"{path}: not a trained VAD ({error})") from error
        return network


class SmallDetector:
    lookahead = 0

    def __init__(self, network: SmallNetwork) -> None:
        self._perceptron, self._inputs = network.perceptron, Inputs(network.features, network.frame_ms)
        self.window, self.step = self._inputs.window, self._inputs.step

    def __call__(self, samples: Floats) -> Floats:
        return self._perceptron(self._inputs(samples))[:, 0]
