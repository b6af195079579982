import numpy as np
import pytest
from scipy.fft import dct
from scipy.signal import lfilter, savgol_filter

from sayso.audio.pcm import to_floats
from sayso.features.cepstra import deltas, hmm_frames, mfcc
from sayso.features.planes import planes
from sayso.features.quality import measure
from sayso.features.spectra import HOP, WINDOW, log_mel, mel_centres_hz, mel_filters
from sayso.vad.recording import find_phrase
from tests.material import GENUINE, hiss, int16, pcm, tone

SAMPLES = to_floats(pcm(GENUINE))


def test_log_mel_is_the_textbook_chain():
    frames = np.lib.stride_tricks.sliding_window_view(SAMPLES.astype(float), WINDOW)[::HOP]
    frames = frames - frames.mean(1, keepdims=True)
    emphasised = lfilter([1, -0.97], 1, np.hstack([frames[:, :1], frames]))[:, 1:]
    power = np.abs(np.fft.rfft(emphasised * np.hamming(WINDOW))) ** 2
    assert log_mel(SAMPLES) == pytest.approx(np.log(power @ mel_filters(64).T + 1e-9), abs=0.01)


@pytest.mark.parametrize("band", [10, 30, 60])
def test_a_tone_lands_in_its_own_band(band):
    assert log_mel(to_floats(tone(0.1, mel_centres_hz(64)[band + 1]))).mean(0).argmax() == band


def test_audio_shorter_than_a_window_has_no_frames():
    assert log_mel(SAMPLES[: WINDOW - 1]).shape == (0, 64)


def test_mfcc_and_deltas_match_scipy():
    cepstra = mfcc(log_mel(SAMPLES), 20)
    assert cepstra == pytest.approx(dct(log_mel(SAMPLES), norm="ortho")[:, :20], abs=1e-3)
    assert deltas(cepstra) == pytest.approx(savgol_filter(cepstra, 5, 1, deriv=1, axis=0, mode="nearest"), abs=1e-3)


@pytest.mark.parametrize("features", [hmm_frames, planes])
def test_gain_and_dc_offset_change_nothing(features):
    assert features(log_mel(SAMPLES * 3 + 0.05)) == pytest.approx(features(log_mel(SAMPLES)), abs=0.3)


@pytest.mark.parametrize("snr_db", [10, 20, 30])
def test_the_measured_snr_follows_the_true_one(snr_db):
    call = pcm(GENUINE)
    phrase = find_phrase(call)
    noise = hiss(len(call) / 8000, call[phrase.start : phrase.end].std() / 10 ** (snr_db / 20))
    assert measure(find_phrase(int16(call + noise.astype(float)))).snr_db == pytest.approx(snr_db, abs=3)
