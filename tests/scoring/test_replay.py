import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import butter, sosfilt

from sayso.audio.files import read_audio
from sayso.scoring.copies import copies
from sayso.scoring.replay import imprint, imprint_of, is_replay
from sayso.vad.recording import find_phrase
from tests.benchmarks import fraud
from tests.material import GENUINE, IMPOSTOR, TAKES, WRONG_PHRASE, file_bytes, hiss, int16, pcm, tone

CALL = pcm(GENUINE)


def of(samples):
    return imprint(find_phrase(samples))


def words(path):
    phrase = find_phrase(pcm(path))
    return pcm(path)[phrase.start : phrase.end]


def noisy(samples):
    return int16(samples + 1.0 * hiss(len(samples) / 8000, words(GENUINE).std() / 4))


DISGUISES = {
    "unchanged": lambda: CALL,
    "quieter and inverted": lambda: int16(CALL / -10),
    "half a frame later": lambda: CALL[128:],
    "with noise": lambda: noisy(CALL),
    "through a handset": lambda: int16(sosfilt(butter(4, [400, 2600], "band", fs=8000, output="sos"), CALL)),
    "without its first half": lambda: CALL[len(CALL) // 2 :],
    "after a louder word": lambda: np.concatenate([int16(2.0 * words(WRONG_PHRASE)[:6000]), CALL]),
    **{
        f"with noise over {subtype}": lambda how=(container, subtype): read_audio(file_bytes(noisy(CALL), 8000, *how))
        for container, subtype in (("WAV", "GSM610"), ("WAV", "ALAW"), ("OGG", "OPUS"), ("MP3", "MPEG_LAYER_III"))
    },
}


@pytest.mark.parametrize("name", DISGUISES)
def test_a_disguised_replay_is_caught_among_other_calls(name):
    assert is_replay(of(DISGUISES[name]()), [of(pcm(TAKES[0])), of(CALL), of(pcm(IMPOSTOR))])


def test_the_phrase_spoken_again_is_no_replay():
    assert not is_replay(of(CALL), [of(pcm(take)) for take in TAKES])
    assert not is_replay(of(CALL), [])


def test_a_hum_on_the_callers_line_does_not_make_two_calls_one():
    hummed = [int16(call + tone(len(call) / 8000, *range(100, 1000, 100)) / 8) for call in map(pcm, (GENUINE, *TAKES))]
    assert copies(hummed) == []


def test_copies_are_those_that_repeat_an_earlier_take():
    assert copies([CALL, pcm(TAKES[0]), noisy(CALL), pcm(TAKES[1]), pcm(TAKES[0])[777:]]) == [2, 4]


def test_an_imprint_is_small_and_starts_with_its_version():
    assert of(CALL)[0] == 1
    assert len(of(CALL)) < 1100
    assert len(imprint_of(np.resize(words(GENUINE), 84000))) < 2100


def test_an_unknown_version_is_passed_over():
    later = b"\x02" + of(CALL)[1:]
    assert not is_replay(of(CALL), [later, b""])
    assert not is_replay(later, [later, of(CALL)])
    assert is_replay(of(CALL), [later, b"", of(CALL)])


@pytest.mark.parametrize("length", [1, 300, 8000])
def test_silence_matches_nothing(length):
    assert copies([np.zeros(length, np.int16)] * 2) == []


@given(st.binary(max_size=2000))
def test_a_damaged_imprint_matches_nothing(damage):
    assert not is_replay(of(CALL), [b"\x01" + damage])
    assert not is_replay(b"\x01" + damage, [of(CALL)])


def test_real_calls_are_caught_when_sent_again_and_not_when_spoken_again(quiet):
    enrolments = [[pcm(quiet.folder.path / name) for name in takes] for takes in quiet.folder.takes.values()]
    assert np.mean(fraud.caught(np.random.default_rng(0), [takes[0] for takes in enrolments])) >= 0.95
    assert np.mean(fraud.flagged(map(fraud.phrases, enrolments))) <= 0.005
