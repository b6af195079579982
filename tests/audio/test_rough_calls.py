"""What a phone line does to a call, and what must then happen."""

import numpy as np
import pytest

from sayso.audio.files import read_audio
from sayso.schemas.outcomes import Reason, Verdict
from sayso.schemas.template import Template
from sayso.vad.recording import find_phrase
from tests.material import GENUINE, IMPOSTOR, SHARED, WRONG_PHRASE, hiss, int16, needs_shared, pcm, tone


def silence(seconds):
    return np.zeros(round(8000 * seconds), np.int16)


def clipped(call):
    phrase = find_phrase(call)
    return int16(call * (32768 / np.quantile(np.abs(call[phrase.start : phrase.end]), 0.7)))


def cut_short(call):
    phrase = find_phrase(call)
    middle = sum(max(phrase.bursts, key=lambda burst: burst[1] - burst[0])) // 2
    return np.concatenate([call[: phrase.start - 400], call[middle - 800 : middle + 800], call[phrase.end + 800 :]])


def blowing(seed):
    rumble = np.convolve(np.random.default_rng(seed).normal(0, 1500, 12000), np.hanning(12 + 6 * seed), "same")
    return np.concatenate([hiss(0.5), int16(rumble * np.hanning(len(rumble))), hiss(1)])


def tune(seed):
    pitches = 220 * 2 ** (np.random.default_rng(seed).integers(0, 12, 10) / 12)
    return np.concatenate([int16(tone(0.3, f, 2 * f, 3 * f) * np.exp(-np.arange(2400) / 1500)) for f in pitches])


TONES = {
    "digital silence": silence(3),
    "hiss": hiss(3, 1000),
    "DTMF": np.concatenate([part for low in (697, 770, 852, 941) for part in (tone(0.1, low, 1336), silence(0.1))]),
    "American ringback": np.concatenate([tone(2, 440, 480), silence(4)] * 2),
    "British ringback": np.concatenate([tone(0.4, 400, 450), silence(0.2)] * 2),
    "European ringback": np.concatenate([tone(1, 425), silence(4)]),
}
IN_SILENCE = {
    "inside 20 s of digital silence": lambda call: np.concatenate([silence(10), call, silence(10)]),
    "inside 20 s of hiss": lambda call: np.concatenate([hiss(10, 10), call, hiss(10, 10)]),
    "after 3 s of the line's own noise": lambda call: np.concatenate(
        [np.pad(call[:2000], (22_000, 0), "symmetric"), call]
    ),
}
HARMLESS = {
    "after a beep": lambda call: np.concatenate([tone(0.3, 1000), call]),
    "after a key press": lambda call: np.concatenate([silence(0.2), tone(0.15, 770, 1336), call]),
    "20 dB quieter": lambda call: int16(call / 10),
    "with a DC offset": lambda call: int16(call + 3000.0),
}


@pytest.fixture(scope="module")
def verdict(engine, hear):
    def on(template, call):
        if isinstance(speech := hear(call), Reason):
            return Verdict.refusal(speech)
        return engine.judge(engine.compare(engine.load(template), speech), min_speech_s=0.5).verdict

    return on


@pytest.mark.parametrize("name", TONES)
def test_silence_and_tones_are_no_speech(name):
    assert find_phrase(TONES[name]) is Reason.NO_SPEECH


@pytest.mark.parametrize("sound", [blowing, tune])
def test_blowing_and_a_tune_are_not_accepted(verdict, template, sound):
    assert not any(verdict(template, sound(seed)).accepted for seed in range(6))


@needs_shared
def test_recorded_music_is_neither_enrolled_nor_accepted(engine, hear, verdict, template):
    pieces = np.array_split(read_audio(SHARED / "formats" / "gs-16b-1c-8000hz.amr"), 3)
    assert not isinstance(engine.enrol([hear(piece, enrolling=True) for piece in pieces], 0.5), Template)
    assert not any(verdict(template, piece).accepted for piece in pieces)


@pytest.mark.parametrize("name", HARMLESS | IN_SILENCE)
@pytest.mark.parametrize("clip", [GENUINE, IMPOSTOR, WRONG_PHRASE], ids=lambda clip: clip.stem)
def test_a_harmless_change_leaves_the_outcome(verdict, template, clip, name):
    assert verdict(template, (HARMLESS | IN_SILENCE)[name](pcm(clip))).reason is verdict(template, pcm(clip)).reason


@pytest.mark.parametrize(("spoil", "reason"), [(clipped, Reason.CLIPPED), (cut_short, Reason.TOO_SHORT)])
def test_a_spoilt_call_is_named_and_its_score_is_a_number(verdict, template, spoil, reason):
    spoilt = verdict(template, spoil(pcm(GENUINE)))
    assert spoilt.reason is reason
    assert np.isfinite(spoilt.score)


def test_a_pair_scores_the_same_whatever_was_scored_between(engine, hear, template):
    reference = engine.load(template)
    first, _, again = (engine.compare(reference, hear(pcm(clip))) for clip in (GENUINE, IMPOSTOR, GENUINE))
    assert first == again == engine.compare(engine.load(template), hear(read_audio(GENUINE)))


@pytest.fixture(scope="module")
def accepted_calls(quiet, engine):
    """Real callers who were accepted, each with their template."""
    trials = zip(quiet.folder.trials, quiet.verdicts(), strict=True)
    calls = {trial.speaker: trial.audio for trial, found in trials if trial.kind == "target" and found.accepted}
    return [
        (engine.template([quiet.heard[take] for take in quiet.folder.takes[name]]), pcm(quiet.folder.path / audio))
        for name, audio in list(calls.items())[::2]
    ]


@pytest.mark.parametrize("name", HARMLESS | IN_SILENCE)
def test_real_callers_are_still_accepted(verdict, accepted_calls, name):
    change = (HARMLESS | IN_SILENCE)[name]
    assert np.mean([verdict(template, change(call)).accepted for template, call in accepted_calls]) >= 0.93


@pytest.mark.parametrize(("spoil", "reason"), [(clipped, Reason.CLIPPED), (cut_short, Reason.TOO_SHORT)])
def test_real_calls_that_are_spoilt_are_never_accepted(verdict, accepted_calls, spoil, reason):
    verdicts = [verdict(template, spoil(call)) for template, call in accepted_calls]
    assert not any(found.accepted for found in verdicts)
    assert np.mean([found.reason is reason for found in verdicts]) >= 0.9
