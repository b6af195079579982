"""Live audio over real sockets, with the agents embedded and on Kafka."""

import asyncio

import aiohttp
import numpy as np
import pytest
import soxr

from sayso.audio.live import LineDecoder, encode_mulaw
from sayso.evaluation.folder import Kind
from sayso.load.script import record
from sayso.remote import AsyncClient, BadInputError, DeniedError, Factor
from sayso.schemas.api import Decided, Listening, SpeechEnd, SpeechStart, Start
from sayso.schemas.outcomes import Outcome, Reason
from sayso.vad.recording import find_phrase
from tests.agents.cluster import KEY
from tests.gateway import switches
from tests.material import GENUINE, IMPOSTOR, TAKES, file_bytes, hiss, pcm

PROTOCOLS = pytest.mark.parametrize("protocol", [switches.websocket, switches.twilio, switches.audiosocket])
ANYWHERE = pytest.mark.parametrize("gateway", ["embedded", "kafka"], indirect=True)


def on_the_line(*parts):
    """As G.711 leaves it, so that all three protocols carry the same samples."""
    return np.frombuffer(LineDecoder("mulaw", 8000).decode(encode_mulaw(np.concatenate(parts))), "<i2")


CALL = on_the_line(pcm(GENUINE), hiss(1))
PHRASE = find_phrase(CALL)
WORDS = CALL[PHRASE.start : PHRASE.end]


@pytest.fixture
async def gateway(request, open_gateway, options):
    on_kafka = getattr(request, "param", None) == "kafka"
    async with open_gateway(request.getfixturevalue("cluster").settings if on_kafka else None, **options) as started:
        yield started


@pytest.fixture
def dial(gateway, client, speaker):
    """Streams to a new session, and gives that session once it is over."""

    async def dialled(protocol, samples, claimed=speaker, tries=1, **line):
        session = await client.open_session(claimed, tries=tries)
        async with asyncio.timeout(60):
            await protocol(gateway, session.token, samples, **line)
        return await client.session(session.id, wait=30)

    return dialled


def reasons(session):
    assert session.status == "ended"
    return [answer.reason for answer in session.answers]


@ANYWHERE
@PROTOCOLS
async def test_real_speech_gets_the_librarys_decision_while_the_line_is_still_open(dial, client, protocol, quiet):
    folder, verdicts = quiet.folder, quiet.verdicts()
    claimed = next(trial.speaker for trial, verdict in zip(folder.trials, verdicts, strict=True) if verdict.accepted)
    name = (
        await client.enroll(f"{claimed} {protocol.__name__}", [folder.path / t for t in folder.takes[claimed]])
    ).speaker
    for kind in (Kind.TARGET, Kind.IMPOSTOR, Kind.WRONG_PHRASE):
        number = next(n for n, trial in enumerate(folder.trials) if (trial.speaker, trial.kind) == (claimed, kind))
        samples = on_the_line(pcm(folder.path / folder.trials[number].audio), hiss(0.5))
        session, expected = await dial(protocol, samples, name), verdicts[number]
        (got,) = session.answers
        assert (session.outcome, got.reason, got.score) == (expected.outcome, expected.reason, expected.score)
        assert (got.speech_start_s, got.speech_end_s) == (expected.speech_start_s, expected.speech_end_s)


@ANYWHERE
@PROTOCOLS
async def test_odd_chunks_and_a_second_try_in_the_same_call(dial, protocol):
    session = await dial(
        protocol, on_the_line(hiss(0.5), WORDS[:2400], hiss(1.5), CALL), tries=3, sizes=(1, 77, 160, 999)
    )
    assert (reasons(session), session.outcome) == ([Reason.TOO_SHORT, None], Outcome.ACCEPT)
    assert len({answer.call_id for answer in session.answers}) == 1


@PROTOCOLS
async def test_a_hang_up_in_the_middle_of_the_phrase_costs_no_try(dial, client, speaker, protocol):
    assert reasons(await dial(protocol, CALL[: PHRASE.start + 4000], tries=3, hang_up=True)) == [Reason.HUNG_UP]
    assert (await client.speaker(speaker)).failures == 0


@PROTOCOLS
async def test_a_phrase_that_was_finished_before_the_hang_up_is_judged(dial, protocol):
    assert reasons(await dial(protocol, CALL[: PHRASE.end + 3000], hang_up=True)) == [None]


@PROTOCOLS
@pytest.mark.parametrize("options", [{"no_input_s": 0.5}])
async def test_a_call_that_sends_nothing_is_no_speech_by_the_clock(dial, protocol):
    assert reasons(await dial(protocol, CALL[:0])) == [Reason.NO_SPEECH]


@PROTOCOLS
async def test_a_caller_who_never_stops_runs_out_of_tries(dial, protocol):
    assert reasons(await dial(protocol, np.tile(WORDS, 60), tries=2, sizes=(1600,))) == [Reason.TOO_LONG] * 2


async def test_a_long_silence_is_no_speech_and_the_next_try_hears_the_phrase(dial):
    assert reasons(await dial(switches.websocket, on_the_line(hiss(9), CALL), tries=3)) == [Reason.NO_SPEECH, None]


async def test_a_line_that_falls_silent_by_sending_nothing_still_gets_its_decision(dial):
    assert reasons(await dial(switches.websocket, CALL[: PHRASE.end + 800])) == [None]


async def test_audio_that_twilio_dropped_keeps_its_place(dial, judge):
    gap, holed = range(8000, 8480), CALL.copy()
    holed[gap] = 0
    (answer,) = (await dial(switches.twilio, CALL, dropped=gap)).answers
    assert (answer.score, answer.speech_end_s) == (judge(holed).score, judge(holed).speech_end_s)


async def test_audiosocket_takes_wideband_frames(dial, judge):
    (answer,) = (await dial(switches.audiosocket, soxr.resample(CALL, 8000, 16000), kind=0x12, sizes=(320,))).answers
    assert (answer.reason, answer.score) == (None, pytest.approx(judge(CALL).score, abs=1))


@pytest.mark.parametrize("options", [{"no_input_s": 1.8}])
async def test_a_silent_audiosocket_is_kept_alive_and_then_told_to_go_on(gateway, client, speaker):
    session = await client.open_session(speaker, tries=1)
    received = await switches.audiosocket(gateway, session.token, CALL[:0])
    assert received.startswith(switches.frame(0x10, bytes(320)))
    assert received.endswith(bytes(320) + switches.frame(0x00))


async def test_a_token_hears_the_outcome_alone_and_works_once(gateway, client, speaker):
    token = (await client.open_session(speaker)).token
    events = await switches.websocket(gateway, token, on_the_line(pcm(IMPOSTOR), hiss(1)))
    assert [event["event"] for event in events] == ["listening", "speech_start", "speech_end", "decision"]
    assert events[-1] == {"event": "decision", "outcome": "reject", "final": True}
    (again,) = await switches.websocket(gateway, token, CALL)
    assert (again["event"], again["problem"]["status"]) == ("error", 401)
    assert await switches.twilio(gateway, token, CALL) == aiohttp.WSCloseCode.POLICY_VIOLATION
    assert await switches.audiosocket(gateway, token, CALL) == switches.frame(0x00)
    assert len((await client.attempts(speaker)).items) == 2  # the enrolment, and one try


@pytest.mark.parametrize(
    "headers",
    [{}, switches.twilio_headers(secret="another"), switches.twilio_headers("wss://elsewhere.example/v1/twilio")],
)
async def test_twilio_needs_its_signature(http, headers):
    with pytest.raises(aiohttp.WSServerHandshakeError, match="403"):
        await http.ws_connect("/v1/twilio", headers=headers)


@pytest.mark.parametrize("options", [{"twilio_auth_token": None}])
async def test_twilio_is_refused_until_it_is_set_up(http):
    with pytest.raises(aiohttp.WSServerHandshakeError, match="403"):
        await http.ws_connect("/v1/twilio", headers=switches.twilio_headers(secret=""))


@ANYWHERE
@pytest.mark.parametrize("few_calls", [30, 0], ids=["idle", "busy"])
async def test_a_real_time_call_is_decided_on_the_very_frame_that_ends_its_pause(
    client, speaker, judge, monkeypatch, few_calls
):
    monkeypatch.setattr("sayso.gateway.calls._FEW_CALLS", few_calls)
    monkeypatch.setattr("sayso.gateway.tries._STALL_S", 3600)  # no audio follows that frame
    recording, events = record(GENUINE), []
    async with client.stream(Start(speaker=speaker)) as stream:
        for frame in recording.frames[: recording.closing + 1]:
            await stream.send(frame)
            await asyncio.sleep(0.02)
        events = [event async for event in stream]
    assert [type(event) for event in events] == [Listening, SpeechStart, SpeechEnd, Decided]
    answer = events[-1].answer
    assert (answer.score, events[1].at_s, events[2].at_s) == (
        judge(CALL).score,
        answer.speech_start_s,
        answer.speech_end_s,
    )


@PROTOCOLS
async def test_a_busy_gateway_loses_nothing_of_a_sender_who_is_far_ahead(
    gateway, client, speaker, protocol, monkeypatch
):
    monkeypatch.setattr("sayso.gateway.calls._FEW_CALLS", 0)
    monkeypatch.setattr("sayso.gateway.line._MOST_HELD", 15 * 8000)
    session = await client.open_session(speaker)
    await protocol(gateway, session.token, on_the_line(hiss(15), CALL, hiss(15)))
    assert reasons(await client.session(session.id)) == [Reason.NO_SPEECH, Reason.NO_SPEECH, None]


@pytest.mark.parametrize(("encoding", "rate"), [("pcm16", 8000), ("pcm16", 48_000), ("alaw", 8000)])
async def test_other_encodings_and_an_explicit_stop(client, speaker, judge, encoding, rate):
    samples = soxr.resample(CALL[: PHRASE.end + 2400], 8000, rate)
    data = file_bytes(samples, container="RAW", subtype={"pcm16": "PCM_16", "alaw": "ALAW"}[encoding])
    audio = (piece for _, piece in switches.pieces(data, (333,)))
    (decided,) = await client.listen(Start(speaker=speaker, encoding=encoding, rate=rate), audio)
    assert (decided.outcome, decided.answer.score) == (Outcome.ACCEPT, pytest.approx(judge(CALL).score, abs=1))


@ANYWHERE
@PROTOCOLS
async def test_a_caller_enrols_take_by_take_in_one_call(gateway, client, protocol):
    name = f"live {protocol.__name__}"
    session = await client.open_session(name, purpose="enrol", consent="call 17", phrase="garden")
    takes = [TAKES[0], TAKES[0], TAKES[1], TAKES[2]]
    await protocol(gateway, session.token, on_the_line(*(part for take in takes for part in (pcm(take), hiss(1)))))
    session = await client.session(session.id, wait=30)
    assert (session.outcome, [answer.takes_needed for answer in session.answers]) == (Outcome.ACCEPT, [2, 2, 1, 0])
    assert [problem.reason for problem in session.answers[1].problems] == [Reason.REPLAY]
    enrolled = await client.speaker(name)
    assert (enrolled.consent, enrolled.phrase, (await client.verify(name, GENUINE)).accepted) == (
        "call 17",
        "garden",
        True,
    )


@pytest.mark.parametrize("options", [{"policy": '{"kind": "all-of", "required": ["pin"]}'}])
async def test_a_factor_given_during_the_try_counts(client, speaker):
    outcomes = []
    for factor in (None, Factor(True)):
        session = await client.open_session(speaker)
        async with client.stream(Start(token=session.token)) as stream:
            async for event in stream:
                if isinstance(event, Listening):
                    if factor:
                        await client.add_factor(session.id, "pin", factor)
                    await stream.send(encode_mulaw(CALL))
        outcomes += reasons(await client.session(session.id))
    assert outcomes == [Reason.FACTOR_MISSING, None]
    with pytest.raises(BadInputError, match="over"):
        await client.add_factor(session.id, "pin", Factor(True))


async def test_two_gateways_share_a_session(open_gateway, cluster):
    async with (
        open_gateway(cluster.settings) as one,
        open_gateway(cluster.settings) as two,
        AsyncClient(one.url, KEY) as client,
    ):
        await client.enroll("shared", TAKES)
        session = await client.open_session("shared")
        waited, _ = await asyncio.gather(client.session(session.id, wait=30), switches.twilio(two, session.token, CALL))
    assert waited.outcome is Outcome.ACCEPT


@pytest.mark.parametrize(
    ("first", "status"),
    [
        ('{"speaker": "ann"}', 401),
        ('{"speaker": "ann", "key": "wrong"}', 401),
        ('{"token": "wrong"}', 401),
        ('{"token": "any", "speaker": "somebody else"}', 400),
        ('{"token": "any", "encoding": "mp3"}', 400),
        ('{"token": "any", "explain": true}', 400),
        ("not JSON", 400),
        (b"audio first", 400),
    ],
)
async def test_a_stream_starts_with_a_key_or_a_token(gateway, first, status):
    async with aiohttp.ClientSession() as http, http.ws_connect(f"{gateway.url}/v1/stream") as socket:
        await (socket.send_str if isinstance(first, str) else socket.send_bytes)(first)
        (event,) = [message.json() async for message in socket]
    assert (event["problem"]["status"], socket.close_code) == (status, aiohttp.WSCloseCode.POLICY_VIOLATION)


async def test_a_stream_with_a_key_is_told_the_alignment_if_it_asks(client, speaker):
    (asked,) = await client.listen(Start(speaker=speaker, explain=True), [encode_mulaw(CALL)])
    (unasked,) = await client.listen(Start(speaker=speaker), [encode_mulaw(pcm(IMPOSTOR))])
    assert asked.alignment == sorted(asked.alignment) != []
    assert (unasked.answer.reason, unasked.alignment) == (Reason.VOICE_MISMATCH, None)
    with pytest.raises(BadInputError, match="explain"):
        await client.listen(Start(speaker="ann", purpose="enrol", explain=True), [])


async def test_a_speaker_who_is_not_enrolled_is_told_at_once(client):
    (decided,) = await client.listen(Start(speaker="nobody"), [])
    assert (decided.final, decided.answer.reason) == (True, Reason.NOT_ENROLLED)
    with pytest.raises(DeniedError):
        await client.listen(Start(token="wrong"), [])


async def test_a_gateway_that_is_stopping_lets_its_calls_finish(open_gateway):
    async def call():
        async with AsyncClient(gateway.url, KEY) as client, client.stream(Start(speaker="ann")) as stream:
            async for event in stream:
                if isinstance(event, Listening):
                    listening.set()
                    await asyncio.sleep(0.3)
                    await stream.send(encode_mulaw(CALL))
            return event.outcome

    listening = asyncio.Event()
    async with open_gateway() as gateway, AsyncClient(gateway.url, KEY) as client:
        await client.enroll("ann", TAKES)
        calling = asyncio.create_task(call())
        await listening.wait()
    assert await calling is Outcome.ACCEPT
