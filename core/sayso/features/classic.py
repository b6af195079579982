"""The thesis's common feature sets. Each takes windowed frames at one loudness, and gives a row for each.

Cepstra lose their mean, and the handset with it. Predictors keep it, but for `lpc12-norm`.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.fft import irfft, rfft

from sayso.features.cepstra import deltas, mfcc, normalise
from sayso.features.prediction import autocorrelation, predictors, without_long_term
from sayso.features.quality import spoken_samples
from sayso.features.spectra import POWER_FLOOR, WINDOW, mel_filters, windowed_frames
from sayso.features.waveform import energy
from sayso.schemas.arrays import Floats
from sayso.schemas.speech import Utterance

HOP = WINDOW // 2

_MEL_BANDS = 24
_FLOOR = 1e-5  # 50 dB under the mean bin; a lost packet would otherwise be far from every model


def spoken_frames(utterance: Utterance) -> Floats:
    """Windowed frames of the bursts, scaled to a mean energy of 1 so that the line's gain does not matter."""
    frames = np.concatenate([windowed_frames(samples, HOP) for samples in spoken_samples(utterance)])
    return np.asarray(frames / np.sqrt(energy(frames).mean() + POWER_FLOOR))


def power_spectra(frames: Floats) -> Floats:
    return np.asarray(np.abs(rfft(frames)) ** 2 + np.float32(_FLOOR))


def _lpc(order: int, frames: Floats) -> Floats:
    return predictors(autocorrelation(frames, order))


def _normalised_lpc(order: int, frames: Floats) -> Floats:
    return predictors(without_long_term(autocorrelation(frames, 2 * order)))


def _mfcc(slopes: int, frames: Floats) -> Floats:
    parts = [normalise(mfcc(np.log(power_spectra(frames) @ mel_filters(_MEL_BANDS).T), 13))]
    for _ in range(slopes):
        parts.append(deltas(parts[-1]))
    return np.concatenate(parts, 1)


def _cepstra(count: int, frames: Floats) -> Floats:
    return normalise(irfft(np.log(power_spectra(frames)) / 2)[:, 1 : count + 1])


FEATURES: dict[str, Callable[[Floats], Floats]] = {
    "lpc12": partial(_lpc, 12),
    "lpc24": partial(_lpc, 24),
    "lpc12-norm": partial(_normalised_lpc, 12),
    "mfcc": partial(_mfcc, 0),
    "mfcc-d": partial(_mfcc, 1),
    "mfcc-dd": partial(_mfcc, 2),
    "ceps12": partial(_cepstra, 12),
    "ceps24": partial(_cepstra, 24),
}
