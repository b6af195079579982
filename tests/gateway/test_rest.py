import asyncio
import ssl
import subprocess
import time
from functools import cache

import aiohttp
import pytest

from sayso.engines.engine import Engine
from sayso.gateway import api
from sayso.remote import AsyncClient, BadInputError, BusyError, Client, DeniedError, Factor, ServiceError
from sayso.schemas.api import Start
from sayso.schemas.outcomes import Outcome, Reason, TakeProblem
from sayso.schemas.records import Role
from tests.agents.cluster import KEY
from tests.material import GENUINE, IMPOSTOR, SILENCE, TAKES, WRONG_PHRASE, file_bytes, hiss, pcm


async def problem(request, status):
    async with request as reply:
        body = await reply.json(content_type="application/problem+json")
    assert (reply.status, body["status"], bool(body["title"])) == (status, status, True), body
    return body


async def test_a_raw_body_gets_the_librarys_decision(http, speaker, judge):
    async with http.post(f"/v1/speakers/{speaker}/verifications?explain=true", data=GENUINE.read_bytes()) as reply:
        decision = await reply.json()
    assert (decision["outcome"], decision["reason"], decision["score"]) == ("accept", None, judge(pcm(GENUINE)).score)
    assert decision["alignment"] == sorted(decision["alignment"]) != []


async def test_headerless_audio_is_known_by_its_content_type(http, speaker):
    body, kind = file_bytes(pcm(GENUINE), container="RAW", subtype="ULAW"), {"Content-Type": "audio/basic"}
    async with http.post(f"/v1/speakers/{speaker}/verifications", data=body, headers=kind) as reply:
        assert (await reply.json())["outcome"] == "accept"


async def test_no_v1_route_answers_without_a_key(gateway):
    async with aiohttp.ClientSession(gateway.url) as http:
        for route in api.routes:
            for headers in ({}, {"Authorization": "Bearer wrong"}, {"Authorization": KEY}):
                await problem(http.request(route.method, route.path.format(id="a", name="b"), headers=headers), 401)
        for path in ("/healthz", "/readyz", "/metrics", "/openapi.json", "/console/"):
            assert (await http.get(path)).status == 200


@pytest.mark.parametrize(
    ("role", "allowed"),
    [
        (
            Role.VERIFY,
            {"verify", "identify", "add_factor", "get_speaker", "open_session", "get_session", "list_signing_keys"},
        ),
        (Role.ENROL, {"enroll", "add_take", "opt_out", "get_speaker", "get_session", "list_signing_keys"}),
        (Role.READ_ONLY, {route.handler.__name__ for route in api.routes if route.method == "GET"}),
    ],
)
async def test_a_key_may_do_only_what_its_role_allows(gateway, http, role, allowed):
    headers = {"Authorization": f"Bearer {gateway.service.pipeline.store.api_keys.create('desk', [role])}"}
    statuses = {
        route.handler.__name__: (
            await http.request(route.method, route.path.format(id="a", name="b"), headers=headers)
        ).status
        for route in api.routes
    }
    assert {name for name, status in statuses.items() if status != 403} == allowed
    enrolling = await http.post("/v1/speakers/a/sessions?purpose=enrol", headers=headers)
    assert enrolling.status == (201 if role is Role.ENROL else 403)


async def test_keys_are_stored_hashed_and_can_be_revoked(gateway, tmp_path, monkeypatch):
    store = gateway.service.pipeline.store
    key = store.api_keys.create("desk", [Role.READ_ONLY])
    assert key.encode() not in (tmp_path / "sayso.db").read_bytes()
    monkeypatch.setattr("sayso.gateway.door._KEYS_FRESH_S", 0)
    async with AsyncClient(gateway.url, key) as client:
        assert (await client.speakers()).items == []
        store.api_keys.revoke("desk")
        with pytest.raises(DeniedError):
            await client.speakers()


async def test_a_repeated_request_is_one_attempt(client, speaker):
    first, *others = await asyncio.gather(*(client.verify(speaker, IMPOSTOR, request_id="r1") for _ in range(4)))
    assert [*others, await client.verify(speaker, IMPOSTOR, request_id="r1")] == [first] * 4
    assert (first.reason, (await client.speaker(speaker)).failures) == (Reason.VOICE_MISMATCH, 1)
    for claimed, audio in ((speaker, GENUINE), ("another", IMPOSTOR)):
        with pytest.raises(BadInputError, match="different request"):
            await client.verify(claimed, audio, request_id="r1")


async def test_an_accept_is_not_repeated_once_its_speaker_is_erased(client, speaker):
    assert [(await client.verify(speaker, GENUINE, request_id="r1")).accepted for _ in range(2)] == [True, True]
    await client.opt_out(speaker)
    with pytest.raises(BadInputError, match="erased"):
        await client.verify(speaker, GENUINE, request_id="r1")


async def test_enrolling_again_keeps_the_consent_and_can_be_repeated(client):
    await client.enroll("ann", TAKES, consent="form 17")
    first, again = [await client.enroll("ann", TAKES, replace=True, request_id="r1") for _ in range(2)]
    assert (first.enrolled, again, (await client.speaker("ann")).consent) == (True, first, "form 17")


async def test_a_wrong_pin_does_not_lend_the_customers_voice_to_the_next_speaker(client, speaker):
    await client.verify(speaker, GENUINE, call_id="shared", factors={"pin": Factor(False)})
    after = await client.verify(speaker, IMPOSTOR, call_id="shared", factors={"pin": Factor(True)})
    assert (after.reason, after.score) == (Reason.VOICE_MISMATCH, (await client.verify(speaker, IMPOSTOR)).score)


async def test_a_refused_enrolment_is_an_error_status_that_carries_its_answer(http, client, speaker):
    assert (await client.enroll(speaker, TAKES)).reason is Reason.ALREADY_ENROLLED
    assert (await client.enroll("bob", [*TAKES[:2], SILENCE])).problems == (TakeProblem(3, Reason.NO_SPEECH),)
    for name, status in ((speaker, 409), ("bob", 422)):
        form = aiohttp.FormData()
        for take in (*TAKES[:2], SILENCE):
            form.add_field("audio", take.read_bytes(), filename=take.name)
        assert not (await problem(http.post(f"/v1/speakers/{name}/enrollments", data=form), status))["enrolment"][
            "enrolled"
        ]
    assert (await client.enroll(speaker, TAKES, replace=True)).enrolled


async def test_take_by_take_an_odd_take_is_dropped(client):
    answers = [await client.add_take("ann", take) for take in (TAKES[0], SILENCE, WRONG_PHRASE, TAKES[1], TAKES[2])]
    assert [answer.takes_needed for answer in answers] == [2, 2, 1, 1, 0]
    assert [str(problem.reason) for answer in answers for problem in answer.problems] == ["no_speech", "wrong_phrase"]
    assert (answers[-1].enrolled, (await client.verify("ann", GENUINE)).accepted) == (True, True)


async def test_ids_stay_text_and_pages_cover_everybody(client):
    names = ["007", "7", "a/b", "{x}", "a%2Fb", "<b>zoë</b>", "a?b#c", "a b+c"]
    for name in names:
        await client.opt_out(name)
    listed, after = [], None
    for _ in range(3):
        page = await client.speakers(after, limit=3)
        listed, after = listed + [speaker.id for speaker in page.items], page.next
    assert (sorted(listed), after) == (sorted(names), None)
    assert [(await client.speaker(name)).id for name in names] == names
    assert (await client.speaker("nobody"), await client.delete("nobody"), await client.delete("a/b")) == (
        None,
        False,
        True,
    )


async def test_the_audit_trail_and_the_attempts_say_who_did_what(client, speaker):
    decision = await client.verify(speaker, GENUINE)
    await client.mark(decision.attempt_id, genuine=False)
    await client.unlock(speaker)
    await client.opt_out(speaker)
    first = await client.audit(speaker, limit=3)
    entries = first.items + (await client.audit(speaker, first.next)).items
    assert [entry.action for entry in entries] == [
        "speaker.opt_out",
        "speaker.unlock",
        "attempt.fraudulent",
        "speaker.enrol",
    ]
    assert {entry.actor for entry in entries} == {"SAYSO_API_KEY"}
    page = await client.attempts(limit=1)
    assert (page.items[0].answer, page.items[0].genuine) == (decision, False)
    assert [attempt.purpose for attempt in (await client.attempts(after=page.next)).items] == ["enrol"]


async def test_other_factors_are_fused_and_a_misspelt_one_is_never_passed_over(http, client, speaker):
    failed = await client.verify(speaker, GENUINE, factors={"pin": Factor(False), "finger": Factor(True, 2.5)})
    assert failed.reason is Reason.FACTOR_FAILED
    for query in ("factors=pin:fail", "factor=pin:no", "factor=voice:pass", "factor=pin:fail&factor=pin:pass"):
        await problem(http.post(f"/v1/speakers/{speaker}/verifications?{query}", data=GENUINE.read_bytes()), 400)


async def test_identification_names_the_speaker_or_nobody(client, speaker):
    assert ((nobody := await client.identify(IMPOSTOR)).reason, nobody.score) == (Reason.UNKNOWN, None)
    found = await client.identify(GENUINE)
    assert (found.speaker, [match.speaker for match in found.matches]) == (speaker, [speaker])
    assert (await client.identify(TAKES[0])).reason is Reason.REPLAY
    assert (await client.verify(speaker, GENUINE)).accepted
    await client.delete(speaker)
    assert ((gone := await client.identify(GENUINE)).reason, gone.speaker) == (Reason.UNKNOWN, None)


@pytest.mark.parametrize("options", [{"max_body_mb": 1}])
async def test_what_is_past_a_limit_is_refused_by_name(http, speaker):
    async def endless():
        for _ in range(64):
            yield bytes(1 << 16)

    path = f"/v1/speakers/{speaker}/verifications"
    for body in (bytes(1 << 20) + b"x", endless()):
        assert "limit" in (await problem(http.post(path, data=body), 413))["detail"]
    assert "120 seconds" in (await problem(http.post(path, data=file_bytes(hiss(121), subtype="ULAW")), 413))["detail"]
    assert "not an audio file" in (await problem(http.post(path, data=b"words"), 400))["detail"]
    await problem(http.post(path, data=b"--", headers={"Content-Type": "multipart/form-data"}), 400)
    await problem(http.get("/v1/nothing"), 404)
    await problem(http.patch(path), 405)


@pytest.mark.parametrize("options", [{"max_requests_per_s": 5}])
async def test_a_key_that_is_too_fast_is_told_to_wait(http):
    replies = await asyncio.gather(*(http.get("/v1/signing-keys") for _ in range(40)))
    assert {(reply.status, reply.headers.get("Retry-After")) for reply in replies} == {(200, None), (429, "1")}


@pytest.mark.parametrize("options", [{"max_calls": 1}])
async def test_a_full_gateway_refuses_at_the_door_and_spends_no_token_or_try(client, speaker):
    session = await client.open_session(speaker, tries=1)
    async with client.stream(Start(speaker=speaker, tries=1)) as held:
        await anext(aiter(held))
        for refused in (client.verify(speaker, GENUINE), client.listen(Start(token=session.token), [])):
            with pytest.raises(BusyError, match="limit of 1"):
                await refused
    assert (await client.session(session.id)).status == "open"
    assert len((await client.attempts(speaker)).items) == 2


async def test_late_replies_close_the_door_until_the_workers_catch_up(client, speaker, monkeypatch):
    describe = Engine.describe

    def stall_once():
        until = cache(lambda: time.monotonic() + 1.1)

        def stalled(*given, **named):
            time.sleep(max(0, until() - time.monotonic()))
            return describe(*given, **named)

        monkeypatch.setattr(Engine, "describe", stalled)

    stall_once()
    await client.identify(IMPOSTOR)
    assert (await client.identify(IMPOSTOR)).reason is Reason.UNKNOWN  # one late reply is no backlog
    stall_once()
    await asyncio.gather(*(client.identify(IMPOSTOR) for _ in range(6)))
    with pytest.raises(BusyError, match="behind"):
        await client.verify(speaker, GENUINE)
    await asyncio.sleep(1)
    assert (await client.verify(speaker, GENUINE)).accepted


async def test_the_blocking_client(gateway):
    def use():
        with Client(gateway.url, KEY) as client:
            client.enroll("ann", TAKES)
            (decided,) = client.listen(Start(speaker="ann", encoding="pcm16"), [pcm(WRONG_PHRASE).tobytes()])
            return decided.outcome, client.verify("ann", GENUINE.read_bytes()).outcome

    assert await asyncio.to_thread(use) == (Outcome.REJECT, Outcome.ACCEPT)


async def test_the_listener_speaks_tls(open_gateway, tmp_path):
    cert, key = tmp_path / "cert.pem", tmp_path / "key.pem"
    names = "-subj /CN=sayso -addext subjectAltName=IP:127.0.0.1"
    command = f"openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes {names}".split()
    await asyncio.to_thread(subprocess.run, [*command, "-keyout", key, "-out", cert], check=True, capture_output=True)
    async with open_gateway(tls_cert=cert, tls_key=key) as gateway:
        async with AsyncClient(gateway.url, KEY, tls=ssl.create_default_context(cafile=cert)) as client:
            assert (await client.speakers()).items == []
        async with AsyncClient(gateway.url, KEY) as client:
            with pytest.raises(ServiceError, match="certificate"):
                await client.speakers()


async def test_a_short_key_is_refused_beyond_loopback(open_gateway):
    with pytest.raises(BadInputError, match="20 characters"):
        async with open_gateway(host="0.0.0.0", api_key="short"):
            pass
