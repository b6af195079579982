"""Simulated telephone lines: rooms, background noise, handsets, codecs and lost packets."""

import io

import numpy as np
import soundfile as sf
import soxr
from scipy.fft import irfft, next_fast_len, rfft, rfftfreq
from scipy.signal import fftconvolve

from sayso.audio.clock import RATE, to_samples
from sayso.schemas.arrays import Floats
from sayso.training.corpus import Corpus

_PACKET = to_samples(0.02)


def unit_level(samples: Floats) -> Floats:
    return samples / (float(np.sqrt(np.mean(samples**2))) + 1e-6)


def gain(decibels: float) -> float:
    return float(10 ** (decibels / 20))


def at_speed(samples: Floats, speed: float) -> Floats:
    """Play faster or slower, which also moves pitch and formants: the result sounds like another person."""
    return np.asarray(soxr.resample(samples, RATE * speed, RATE))


def handset_response_db(rng: np.random.Generator, hz: Floats, *, band_limited: bool) -> Floats:
    """A random microphone's gain at each of `hz`: broad colouring, finer ripple and perhaps the telephone band."""
    response = np.zeros(len(hz))
    for knots, depth_db in ((7, rng.uniform(2, 8)), (20, rng.uniform(0, 3))):
        places = np.sort(rng.uniform(0, 1, knots)) ** 1.3 * RATE / 2
        response += np.interp(hz, places, rng.uniform(-depth_db, depth_db, knots))
    if band_limited:
        order = 2 * rng.integers(2, 5)
        response -= 10 * np.log10(1 + (rng.uniform(80, 380) / np.maximum(hz, 1)) ** order)
        response -= 10 * np.log10(1 + (hz / rng.uniform(3100, 4000)) ** rng.uniform(12, 40))
    return response


def recode(samples: Floats, container: str, codec: str, compression: float | None = None) -> Floats:
    packed = io.BytesIO()
    sf.write(packed, samples.clip(-0.99, 0.99), RATE, codec, format=container, compression_level=compression)
    packed.seek(0)
    return np.asarray(sf.read(packed, dtype="float32")[0][: len(samples)])


class Lines:
    """Draws a fresh line for each call. Speech comes in at unit level."""

    def __init__(self, corpus: Corpus, rng: np.random.Generator) -> None:
        self._rng = rng
        self._rooms = [room[np.abs(room).argmax() :] for room in corpus.rooms()]
        noises = [unit_level(noise) for noise in corpus.noises()]
        self._noises = noises + [at_speed(noise, speed) for noise in noises for speed in (0.75, 1.3)]

    def noise(self, length: int) -> Floats:
        """A stretch of background at about unit level."""
        recording = self._noises[self._rng.integers(len(self._noises))]
        stretch = recording.take(self._rng.integers(len(recording)) + np.arange(length), mode="wrap")
        return stretch / max(float(stretch.std()), 0.3)

    def plain(self, speech: Floats) -> Floats:
        """A quiet room and G.711."""
        noisy = speech + self.noise(len(speech)) * gain(-self._rng.uniform(30, 50)) + self._hiss(len(speech))
        return recode(noisy * self._level(), "WAV", "ULAW")

    def rough(self, speech: Floats, lowest_snr_db: float = 5) -> Floats:
        rng, length = self._rng, len(speech)
        heard = self._reverberate(speech) if rng.random() < 0.45 else speech
        heard = heard + self.noise(length) * gain(-rng.uniform(lowest_snr_db, 30)) + self._hiss(length)
        size = next_fast_len(length + 256, real=True)
        hz = np.linspace(0, RATE / 2, 257)
        response = 10 ** (handset_response_db(rng, hz, band_limited=rng.random() < 0.85) / 20)
        filtered = irfft(rfft(heard, size) * np.interp(rfftfreq(size, 1 / RATE), hz, response).astype(np.float32), size)
        heard = filtered[:length] * (heard.std() / filtered.std() * self._level())
        codec = rng.random()
        if codec < 0.45:
            heard = recode(heard, "WAV", "GSM610")
        elif codec < 0.55:
            heard = recode(heard, "OGG", "OPUS", rng.uniform(0.96, 0.99))
        if rng.random() < 0.25:
            heard = heard * np.repeat(rng.random(length // _PACKET + 1) > rng.uniform(0, 0.04), _PACKET)[:length]
        return recode(heard, "WAV", "ULAW")

    def _level(self) -> float:
        return gain(self._rng.uniform(-38, -18))

    def _hiss(self, length: int) -> Floats:
        return self._rng.standard_normal(length, np.float32) * gain(-self._rng.uniform(38, 56))

    def _reverberate(self, speech: Floats) -> Floats:
        rng = self._rng
        if rng.random() < 0.3:
            room = self._rooms[rng.integers(len(self._rooms))]
        else:
            length = to_samples(rng.uniform(0.1, 0.7))
            room = (rng.standard_normal(length) * np.logspace(0, -3, length)).astype(np.float32)
        echo = unit_level(fftconvolve(speech, room)[: len(speech)]) * speech.std()
        return np.asarray(speech + echo * gain(rng.uniform(-18, -3)))
