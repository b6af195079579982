import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sayso.audio.clock import RATE
from sayso.audio.pcm import to_floats
from sayso.schemas.outcomes import Reason
from sayso.vad.endpointer import MARGIN, MAX_PHRASE, Endpointer, SpeechEnded, SpeechStarted, SpeechTooLong
from sayso.vad.network import HIDDEN, Contrast, NeuralDetector, shipped_weights
from sayso.vad.recording import find_phrase
from tests.material import GENUINE, IMPOSTOR, hiss, int16, pcm, tone

CALL = pcm(GENUINE)
PHRASE = find_phrase(CALL)
WORDS = CALL[PHRASE.start : PHRASE.end]
TWO_TRIES = np.concatenate([CALL, hiss(1), pcm(IMPOSTOR)])
NEAR = 0.1 * RATE


def events(chunks):
    endpointer = Endpointer()
    return [event for chunk in chunks for event in endpointer.feed(chunk)] + endpointer.finish()


def test_the_endpoints_are_where_the_sound_is():
    loud = np.flatnonzero(np.abs(CALL) > 300)
    assert (PHRASE.start, PHRASE.end) == pytest.approx((loud[0], loud[-1]), abs=NEAR)
    assert PHRASE.offset < loud[0] < loud[-1] < PHRASE.offset + PHRASE.pcm.shape[0]


@given(st.lists(st.integers(0, len(TWO_TRIES)), max_size=40))
def test_any_chunking_gives_the_same_events(cuts):
    assert events(np.split(TWO_TRIES, sorted(cuts))) == events([TWO_TRIES])


def test_one_sample_at_a_time_gives_the_same_events():
    assert events(CALL[:, None]) == events([CALL])


def test_a_phrase_ends_when_the_caller_stops_and_not_when_the_stream_closes():
    assert [type(event) for event in Endpointer().feed(TWO_TRIES)] == [SpeechStarted, SpeechEnded, SpeechStarted]


def test_a_pause_between_words_is_bridged():
    half = RATE + int(np.abs(WORDS[RATE : 2 * RATE]).argmax())  # where there is no pause already
    _, ended = events([hiss(0.5), WORDS[:half], hiss(0.5), WORDS[half:], hiss(1)])
    assert ended.utterance.end - ended.utterance.start == pytest.approx(len(WORDS) + RATE / 2, abs=2 * NEAR)


def test_a_recording_cut_tight_round_the_phrase_keeps_all_of_it():
    phrase = find_phrase(WORDS)
    assert (phrase.start, phrase.end) == pytest.approx((0, len(WORDS)), abs=NEAR)


NOT_SPEECH = {
    "digital silence": np.zeros(3 * RATE, np.int16),
    "one sample": np.ones(1, np.int16),
    "loud hiss": hiss(2, level=4000),
    "key presses": np.concatenate(
        [part for low in (697, 770, 852, 941) for part in (tone(0.12, low, 1336), hiss(0.1))]
    ),
    "ringback": tone(2, 440, 480),
    "a beep": tone(0.4, 1000),
    "mains hum": tone(2, 50, 150, 250),
    "clicks": int16(20000 * (np.arange(2 * RATE) % 2500 == 0) + hiss(2)),
}


@pytest.mark.parametrize("name", NOT_SPEECH)
def test_other_sounds_are_not_speech(name):
    assert find_phrase(NOT_SPEECH[name]) is Reason.NO_SPEECH
    assert find_phrase(np.concatenate([hiss(0.5), NOT_SPEECH[name], hiss(0.5)])) is Reason.NO_SPEECH


@pytest.mark.parametrize("name", ["digital silence", "key presses", "a beep", "clicks"])
def test_a_sound_before_the_phrase_does_not_move_its_start(name):
    lead = np.concatenate([hiss(0.3), NOT_SPEECH[name]])
    assert find_phrase(np.concatenate([lead, CALL])).start - len(lead) == pytest.approx(PHRASE.start, abs=NEAR)


def test_a_caller_who_never_stops_is_too_long_in_bounded_memory():
    endpointer, heard, held = Endpointer(), [], 0
    for chunk in [WORDS] * 20 + [hiss(1)] * 60 + [CALL, hiss(1)]:
        heard += endpointer.feed(chunk)
        held = max(held, len(endpointer._audio))
    assert [type(event) for event in heard] == [SpeechStarted, SpeechTooLong, SpeechStarted, SpeechEnded]
    assert held <= MAX_PHRASE + RATE + 2 * MARGIN


def test_the_kernel_is_a_gru():
    dense, from_input, from_state, output = (lambda x, w=w: x @ w[:-1] + w[-1] for w in shipped_weights())
    state, expected = np.zeros(HIDDEN), []
    for inputs in Contrast()(to_floats(CALL)):
        new, old = from_input(np.maximum(dense(inputs), 0)).reshape(3, -1), from_state(state).reshape(3, -1)
        reset, keep = 1 / (1 + np.exp(-new[:2] - old[:2]))
        state = keep * state + (1 - keep) * np.tanh(new[2] + reset * old[2])
        expected.append(output(state)[0])
    assert NeuralDetector()(to_floats(CALL)) == pytest.approx(expected, abs=0.02)


def test_the_endpointer_foretells_the_very_sample_that_ends_the_phrase():
    endpointer, samples = Endpointer(), np.concatenate([pcm(GENUINE), hiss(1)])
    for at in range(len(samples)):
        due = endpointer.due
        if any(isinstance(event, SpeechEnded) for event in endpointer.feed(samples[at : at + 1])):
            break
    assert due == endpointer.heard < len(samples)


def test_the_end_is_still_foretold_when_a_slight_sound_holds_it_up():
    class Scripted:
        window, step, lookahead = 160, 160, 0
        log_odds = iter([5] * 20 + [-5] * 34 + [0.1] * 5 + [-5] * 9)

        def __call__(self, samples):
            return np.array([next(self.log_odds) for _ in range(len(samples) // 160)])

    endpointer = Endpointer(vad=Scripted())
    endpointer.feed(np.zeros(160 * 57, np.int16))
    assert endpointer.due == 160 * 58
