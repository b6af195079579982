import msgspec
import numpy as np
import pytest

from sayso.audio.clock import RATE
from sayso.audio.pcm import to_floats
from sayso.schemas.errors import BadInputError
from sayso.schemas.outcomes import Reason
from sayso.training import small_vad
from sayso.vad import detectors, small
from sayso.vad.endpointer import Endpointer, SpeechEnded
from sayso.vad.recording import find_phrase, warm_up
from tests.material import GENUINE, IMPOSTOR, hiss, int16, pcm

OTHERS = [name for name in detectors.NAMES if name != detectors.DEFAULT]


def on_a_line(clip):
    """The clip's words after half a second of background, and where they lie."""
    phrase = find_phrase(pcm(clip))
    words = np.pad(pcm(clip)[phrase.start : phrase.end], (RATE // 2, RATE))
    return int16(words + hiss(10)[: len(words)].astype(float)), slice(RATE // 2, len(words) - RATE)


CALL, WORDS = on_a_line(GENUINE)


def events(chunks, vad):
    endpointer = Endpointer(vad=vad)
    return [event for chunk in chunks for event in endpointer.feed(chunk)] + endpointer.finish()


def assert_finds_the_words(vad, call=CALL):
    phrase = find_phrase(call, vad=vad)
    assert (phrase.start, phrase.end) == pytest.approx((WORDS.start, WORDS.stop), abs=0.2 * RATE)


def assert_chunking_does_not_matter(vad):
    cuts = np.sort(np.random.default_rng(0).integers(len(CALL), size=150))
    assert events(np.split(CALL, [0, 1, *cuts]), vad) == events([CALL], vad) != []


@pytest.mark.parametrize("vad", OTHERS)
def test_each_detector_finds_the_words_at_any_gain_and_in_any_chunks(vad):
    warm_up(vad=vad)
    assert_finds_the_words(vad)
    assert_finds_the_words(vad, CALL // 3)
    assert_chunking_does_not_matter(vad)


@pytest.mark.parametrize("vad", OTHERS)
@pytest.mark.parametrize("sound", [np.zeros(2 * RATE, np.int16), np.ones(1, np.int16), hiss(2), hiss(2, level=3000)])
def test_a_steady_background_is_not_speech(vad, sound):
    assert find_phrase(sound, vad=vad) is Reason.NO_SPEECH


@pytest.mark.parametrize("vad", OTHERS)
def test_each_detector_foretells_the_very_sample_that_ends_the_phrase(vad):
    endpointer = Endpointer(vad=vad)
    endpointer.feed(CALL[: WORDS.stop + RATE // 3])
    due = endpointer.due
    assert endpointer.feed(CALL[endpointer.heard : due - 1]) == []
    assert [type(event) for event in endpointer.feed(CALL[due - 1 : due])] == [SpeechEnded]
    assert endpointer.heard == due


@pytest.mark.parametrize(
    ("features", "frame_ms", "shape"),
    list(zip(small.FEATURES, small.FRAMES_MS * 3, [*small.SHAPES][::-1] * 2, strict=False)),
)
def test_a_network_of_any_kind_trains_and_runs_from_its_file(features, frame_ms, shape, tmp_path):
    calls = [(to_floats(call), words) for call, words in [on_a_line(IMPOSTOR), (CALL, WORDS)] * 40]
    network = small_vad.train(small_vad.examples(calls, features, frame_ms), features, frame_ms, shape, epochs=12)
    (tmp_path / "own.json").write_bytes(msgspec.json.encode(network))
    assert_finds_the_words(str(tmp_path / "own.json"))
    assert_chunking_does_not_matter(str(tmp_path / "own.json"))


@pytest.mark.parametrize(
    "layers", ["[]", "[[]]", "[[[1], [2]]]", "[[[1], [2], [3, 4]]]", "[[[1, 1], [2, 2], [3, 4]]]", "3"]
)
def test_a_file_that_is_no_network_is_refused(layers, tmp_path):
    (tmp_path / "bad.json").write_text(f'{{"features": "smfs-zcr", "frame_ms": 46, "layers": {layers}}}')
    with pytest.raises(BadInputError, match="not a trained VAD"):
        detectors.check_name(str(tmp_path / "bad.json"))


def test_an_unknown_name_is_refused_with_the_choices():
    with pytest.raises(BadInputError, match="envelope"):
        Endpointer(vad="silero")
