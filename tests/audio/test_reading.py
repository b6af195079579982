import numpy as np
import pytest

from sayso.audio.files import read_audio
from sayso.audio.pcm import to_pcm
from sayso.schemas.errors import BadInputError
from tests.material import GENUINE, IMPOSTOR, file_bytes, pcm

SPEECH = pcm(GENUINE)


@pytest.mark.parametrize("name", ["call.raw", "a call é.MP3", "call"])
def test_the_content_decides_the_format(tmp_path, name):
    (tmp_path / name).write_bytes(GENUINE.read_bytes())
    assert np.array_equal(read_audio(tmp_path / name), SPEECH)


@pytest.mark.parametrize(
    ("content", "cause"),
    [(b"", "empty"), (b"not audio at all", "not an audio file"), (file_bytes(SPEECH[:0]), "no audio")],
    ids=["empty", "text", "header"],
)
def test_a_file_without_audio_is_refused_by_name(tmp_path, content, cause):
    (tmp_path / "call.wav").write_bytes(content)
    with pytest.raises(BadInputError, match=rf"call\.wav: .*{cause}"):
        read_audio(tmp_path / "call.wav")


def test_a_truncated_file_gives_what_is_there():
    assert np.array_equal(read_audio(file_bytes(SPEECH)[:-2000]), SPEECH[:-1000])


@pytest.mark.parametrize("other", [SPEECH // 2, 0 * SPEECH, -(SPEECH // 2)], ids=["same", "silent", "inverted"])
def test_stereo_with_one_voice_gives_that_voice(other):
    assert np.array_equal(to_pcm(np.stack([other, SPEECH], 1), 8000), SPEECH)


def test_two_voices_on_two_channels_are_never_mixed():
    both = np.stack([np.resize(pcm(IMPOSTOR), len(SPEECH)), SPEECH], 1)
    with pytest.raises(BadInputError, match="--channel"):
        to_pcm(both, 8000)
    assert np.array_equal(to_pcm(both, 8000, channel=2), SPEECH)


@pytest.mark.parametrize(
    ("samples", "rate", "cause"),
    [
        (np.full(9, np.nan), 8000, "NaN"),
        (SPEECH.astype(float), 8000, "int16"),
        (SPEECH.astype(np.int64), 8000, "int64"),
        (np.stack([SPEECH, SPEECH]), 8000, "shape"),
        (SPEECH, 8, "sample rate"),
        (SPEECH, None, "sample rate"),
    ],
)
def test_a_bad_array_names_its_fault(samples, rate, cause):
    with pytest.raises(BadInputError, match=cause):
        to_pcm(samples, rate)


def test_int16_and_floats_give_the_same_samples():
    assert np.array_equal(to_pcm(SPEECH, 8000), SPEECH)
    assert np.array_equal(to_pcm(SPEECH / 32768, 8000), SPEECH)
