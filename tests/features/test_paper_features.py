import librosa
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import fft, linalg, signal
from skimage import measure

from sayso.features import classic, speaker_bank
from sayso.features.moments import BLOCK, BLOCK_HOP, block_moments, dct_magnitudes, hu_moments, signed_log
from sayso.features.prediction import (
    autocorrelation,
    extrema,
    long_term_filter,
    long_term_spectrum,
    lpc_cepstra,
    predictors,
    without_long_term,
)
from sayso.features.waveform import energy, plain_frames, smfs, zero_crossings
from sayso.vad.recording import find_phrase
from tests.material import GENUINE, pcm

FRAMES = classic.spoken_frames(find_phrase(pcm(GENUINE))).astype(float)
LONG_TERM = long_term_spectrum(autocorrelation(FRAMES, speaker_bank.ORDER))
seeds = st.integers(0, 999)


def their_hu(image):
    return measure.moments_hu(measure.moments_normalized(measure.moments_central(image)))


@given(st.integers(2, 12), st.integers(2, 40), seeds)
def test_hu_moments_match_scikit_image(rows, columns, seed):
    image = np.random.default_rng(seed).random((rows, columns)) ** 4
    assert hu_moments(image[None])[0] == pytest.approx(their_hu(image), rel=1e-6, abs=1e-14)


def test_each_block_of_the_dct_is_one_image():
    image = np.abs(fft.dct(FRAMES, norm="ortho"))[20 * BLOCK_HOP :][:BLOCK]
    assert block_moments(FRAMES)[20] == pytest.approx(their_hu(image), rel=1e-5)
    assert block_moments(FRAMES[:1]).shape == (1, 7)


def test_the_dct_is_naseers_equation_2():
    places = np.arange(FRAMES.shape[1])
    basis = np.sqrt(2 / len(places)) * np.cos(np.pi * np.outer(2 * places + 1, places) / (2 * len(places)))
    basis[:, 0] /= np.sqrt(2)
    np.testing.assert_allclose(dct_magnitudes(FRAMES), np.abs(FRAMES @ basis), atol=1e-9)


def test_the_signed_log_passes_smoothly_through_zero():
    assert signed_log(np.array([-1e-9, 0, np.e - 1]), np.ones(3)) == pytest.approx([-1e-9, 0, 1])


@pytest.mark.parametrize("order", [1, 12, 13, 24])
def test_predictors_solve_the_toeplitz_equations(order):
    lags = np.array([np.correlate(frame, frame, "full")[len(frame) - 1 :][: order + 1] for frame in FRAMES[30:40]])
    expected = [linalg.solve_toeplitz(row[:-1], row[1:]) for row in lags]
    np.testing.assert_allclose(predictors(autocorrelation(FRAMES[30:40], order)), expected, atol=1e-3)


def test_predictors_agree_with_librosa_on_a_long_signal():
    """librosa's is Burg's method, which meets the autocorrelation method as the signal grows."""
    sound = signal.lfilter([1], [1, -1.2, 0.8, -0.1], np.random.default_rng(0).normal(size=20_000))
    assert predictors(autocorrelation(sound[None], 12))[0] == pytest.approx(-librosa.lpc(sound, order=12)[1:], abs=5e-3)


def test_silence_has_a_finite_predictor():
    assert not predictors(autocorrelation(np.zeros((2, 256)), 12)).any()


def test_lpc_cepstra_are_the_cepstrum_of_the_filter():
    weights = predictors(autocorrelation(FRAMES[30:33], 8))
    spectra = np.abs(fft.rfft(np.column_stack([np.ones(3), -weights]), 8192)) ** -2
    np.testing.assert_allclose(lpc_cepstra(weights), fft.irfft(np.log(spectra))[:, 1:9], atol=1e-6)


def test_the_long_term_spectrum_finds_a_resonance():
    poles = np.poly(0.97 * np.exp([0.25j * np.pi, -0.25j * np.pi]))
    sound = signal.lfilter([1], poles, np.random.default_rng(0).normal(size=256 * 400)).reshape(400, 256)
    spectrum = long_term_spectrum(autocorrelation(sound * np.hamming(256), 2))
    assert extrema(spectrum)[0].tolist() == [32]
    np.testing.assert_allclose(spectrum, np.abs(signal.freqz(1, poles, 129, include_nyquist=True)[1]) ** 2, rtol=0.2)


def test_normalising_is_filtering_by_the_inverse_of_the_long_term_spectrum():
    inverse = long_term_filter(autocorrelation(FRAMES, 12))
    filtered = np.array([np.convolve(frame, inverse) for frame in FRAMES])
    np.testing.assert_allclose(without_long_term(autocorrelation(FRAMES, 24)), autocorrelation(filtered, 12), atol=1e-9)


def test_mfccs_and_their_deltas_match_librosa():
    filters = librosa.filters.mel(sr=8000, n_fft=256, n_mels=24, fmin=40, fmax=3900, htk=True, norm=None)
    cepstra = librosa.feature.mfcc(S=np.log(filters @ classic.power_spectra(FRAMES).T), n_mfcc=13)
    cepstra -= cepstra.mean(1, keepdims=True)
    slopes = librosa.feature.delta(cepstra, width=5, mode="nearest")
    expected = np.vstack([cepstra, slopes, librosa.feature.delta(slopes, width=5, mode="nearest")]).T
    np.testing.assert_allclose(classic.FEATURES["mfcc-dd"](FRAMES), expected, atol=1e-3)


def test_the_real_cepstrum_shows_an_echo_at_its_delay():
    frames = np.zeros((2, 256))
    frames[:, 0], frames[0, 9] = 1, 0.4
    cepstrum = np.diff(classic.FEATURES["ceps12"](frames)[::-1], axis=0)[0]
    assert cepstrum == pytest.approx(0.2 * (np.arange(1, 13) == 9), abs=1e-4)


@given(seeds)
def test_energy_crossings_and_smfs_match_librosa(seed):
    samples = np.random.default_rng(seed).normal(size=200)
    samples -= samples.mean()
    frames, whole = plain_frames(samples, 200, 100), {"frame_length": 200, "center": False}
    assert energy(frames)[0] == pytest.approx(200 * librosa.feature.rms(y=samples, **whole).item() ** 2, rel=1e-5)
    assert zero_crossings(frames)[0] == pytest.approx(200 * librosa.feature.zero_crossing_rate(samples, **whole).item())
    assert smfs(frames)[0] == pytest.approx(np.abs(librosa.stft(samples, n_fft=200, window="ones", center=False)).sum())


def test_touching_zero_is_no_crossing():
    assert zero_crossings(np.array([[1.0, 0, 1, 0, 0, -1, 0, -1]])).tolist() == [1]


@pytest.mark.parametrize(
    ("shape", "window"),
    [
        ("triang", signal.windows.bartlett(41)),
        ("gauss", signal.windows.gaussian(41, 10 / np.sqrt(2))),
        ("tukey", signal.windows.tukey(41, 0.5)),
    ],
)
def test_the_filters_are_scipys_windows(shape, window):
    assert speaker_bank.SHAPES[shape](np.arange(100), 10, 30, 50)[10:51] == pytest.approx(window)


def test_the_filters_stand_on_the_speakers_own_extrema():
    turns = np.sort(np.concatenate([signal.argrelmax(LONG_TERM)[0], signal.argrelmin(LONG_TERM)[0]]))
    centres = speaker_bank.filter_bank(LONG_TERM, "triang", scaled=False).argmax(1)
    assert len(turns) > 10
    assert set(turns[:16]) <= set(centres)


@pytest.mark.parametrize("shape", speaker_bank.SHAPES)
def test_a_spectrum_with_no_extrema_still_gets_a_whole_bank(shape):
    bank = speaker_bank.filter_bank(np.ones(129), shape, scaled=False)
    assert bank.shape == (16, 129)
    assert bank.max(1) == pytest.approx(1)


def test_type_two_only_adds_a_constant():
    power = classic.power_spectra(FRAMES)
    one, two = (speaker_bank.filter_bank(LONG_TERM, "gauss", scaled=scaled) for scaled in (False, True))
    np.testing.assert_allclose(speaker_bank.sdfcc(power, one), fft.dct(np.log(power @ one.T), norm="ortho"), atol=1e-3)
    apart = speaker_bank.sdfcc(power, two) - speaker_bank.sdfcc(power, one)
    assert apart.std(0).max() < 1e-4 < 1 < np.abs(apart).max()
