import numpy as np
import pytest
import soxr
from msgspec.structs import replace

from sayso.audio.files import read_audio
from sayso.cli.demo import CLIPS
from sayso.schemas.outcomes import Reason, TakeProblem
from sayso.schemas.template import TEMPLATE
from sayso.vad.recording import find_phrase
from tests.material import GENUINE, IMPOSTOR, SILENCE, TAKES, WRONG_PHRASE, file_bytes, hiss, int16, pcm, tone

CALL = pcm(GENUINE)


def words(path):
    phrase = find_phrase(pcm(path))
    return pcm(path)[phrase.start : phrase.end]


def call_of(*parts):
    return np.concatenate([hiss(0.4), *parts, hiss(0.6)])


@pytest.mark.parametrize(
    ("path", "reason"),
    [
        (GENUINE, None),
        (IMPOSTOR, Reason.VOICE_MISMATCH),
        (CLIPS / "third-voice.wav", Reason.VOICE_MISMATCH),
        (WRONG_PHRASE, Reason.WRONG_PHRASE),
    ],
)
def test_only_the_right_voice_with_the_right_phrase_is_accepted(judge, path, reason):
    assert judge(pcm(path)).reason is reason


HARMLESS = {
    "20 dB quieter": int16(CALL / 10),
    "a DC offset": int16(CALL + 3000.0),
    "inside 20 s of silence": np.concatenate([hiss(10), CALL, hiss(10)]),
    "after a beep": np.concatenate([tone(0.3, 1000), CALL]),
    "over GSM": read_audio(file_bytes(CALL, subtype="GSM610")),
    "after a cough": call_of(int16(hiss(0.25, 6000) * np.exp(-np.arange(2000) / 500)), hiss(0.15), words(GENUINE)),
    "after a stray syllable": call_of(words(WRONG_PHRASE)[2000:5000], hiss(0.2), words(GENUINE)),
    "before a stray syllable": call_of(words(GENUINE), hiss(0.2), words(WRONG_PHRASE)[2000:5000]),
}


@pytest.mark.parametrize("name", HARMLESS)
def test_the_phrase_is_accepted(judge, name):
    assert judge(HARMLESS[name]).accepted


@pytest.mark.parametrize("order", [(0, 2, 1, 3), (1, 0, 2, 3), (0, 1, 2, 4), (0, 4, 2, 3), (0, 1)])
def test_a_changed_swapped_or_missing_part_is_a_wrong_phrase(judge, order):
    parts = [*np.array_split(words(GENUINE), 4), words(WRONG_PHRASE)[: len(words(GENUINE)) // 4]]
    assert judge(call_of(*(parts[part] for part in order))).reason is Reason.WRONG_PHRASE


POOR = {
    Reason.CLIPPED: int16(CALL * 30.0),
    Reason.TOO_SHORT: call_of(words(GENUINE)[800:2400]),
    Reason.TOO_NOISY: int16(CALL + hiss(len(CALL) / 8000, 1.1 * words(GENUINE).std()).astype(float)),
}


@pytest.mark.parametrize("reason", POOR)
def test_poor_audio_asks_for_a_retry(judge, reason):
    assert judge(POOR[reason]).reason is reason


BAD_TAKES = [
    *POOR.items(),
    (Reason.CLIPPED, read_audio(file_bytes(int16(CALL * 100.0) // 2, subtype="GSM610"))),
    (Reason.NO_SPEECH, pcm(SILENCE)),
    (Reason.TOO_LONG, np.tile(words(GENUINE), 5)),
    (Reason.VOICE_MISMATCH, pcm(IMPOSTOR)),
    (Reason.WRONG_PHRASE, pcm(WRONG_PHRASE)),
    (Reason.REPLAY, pcm(TAKES[0])),
    (Reason.REPLAY, read_audio(file_bytes(int16(pcm(TAKES[0])[1234:] / 3), subtype="GSM610"))),
]


@pytest.mark.parametrize(("reason", "samples"), BAD_TAKES, ids=[reason for reason, _ in BAD_TAKES])
def test_enrolment_names_the_bad_take_and_why(engine, hear, reason, samples):
    takes = [hear(take, enrolling=True) for take in (pcm(TAKES[0]), samples, pcm(TAKES[2]))]
    assert engine.enrol(takes, min_speech_s=0.5) == (TakeProblem(2, reason),)


@pytest.mark.parametrize("replaced", range(3))
def test_a_strangers_take_is_refused_whichever_it_replaces(engine, hear, replaced):
    takes = [hear(pcm(IMPOSTOR if number == replaced else take), enrolling=True) for number, take in enumerate(TAKES)]
    assert engine.enrol(takes, min_speech_s=0.5) == (TakeProblem(replaced + 1, Reason.VOICE_MISMATCH),)


def test_two_people_cannot_share_an_enrolment(engine, hear):
    another = [pcm(IMPOSTOR), soxr.resample(pcm(IMPOSTOR), 8000, 8100)]
    problems = engine.enrol([hear(take, enrolling=True) for take in (*map(pcm, TAKES[:2]), *another)], min_speech_s=0.5)
    assert {problem.reason for problem in problems} == {Reason.VOICE_MISMATCH}


def test_the_longest_phrase_fits_in_64_kb_even_after_learning(engine, hear):
    longest = hear(np.resize(words(GENUINE), 79000))
    learnt = engine.learn(engine.template([longest] * 10), longest)
    assert longest.quality.spoken_s > 8.5
    assert len(TEMPLATE.encode(learnt)) <= 64_000


def test_another_models_template_is_never_scored(engine, template):
    with pytest.raises(ValueError, match="cannot be scored"):
        engine.load(replace(template, model="older"))


def test_another_models_evidence_is_never_judged(engine, hear, template):
    evidence = replace(engine.compare(engine.load(template), hear(CALL)), model="older")
    assert engine.judge(evidence, min_speech_s=0).verdict.reason is Reason.ENGINE_MISMATCH


def test_morphing_from_the_owner_to_an_impostor_does_not_carry_the_template_along(engine, hear, template):
    """The attack that beats naive adaptation: each call is only a little unlike the one before."""
    calls = [hear(soxr.resample(CALL, 8000 * speed, 8000)) for speed in np.arange(1, 1.4, 0.01)]
    dragged, steps = template, 0
    for call in calls:
        if learnt := engine.learn(dragged, call):
            dragged, steps = learnt, steps + 1
    assert 0 < steps < len(calls) / 2
    assert not engine.judge(engine.compare(engine.load(dragged), calls[-1]), min_speech_s=0).verdict.accepted
