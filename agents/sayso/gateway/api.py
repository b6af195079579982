"""The REST routes. Each docstring is that route's text in the OpenAPI document."""

import time
from asyncio import sleep, to_thread
from typing import Any, cast

from msgspec import UNSET
from msgspec.structs import asdict, replace

from sayso.agents.sealing import signing_keys
from sayso.engines.catalogue import DEFAULT
from sayso.gateway.problems import problem
from sayso.gateway.routing import Call, Routes
from sayso.gateway.tickets import ticket_for
from sayso.schemas import api
from sayso.schemas.api import Explained, Feedback, Options, Problem
from sayso.schemas.claims import Claim, Details, Purpose
from sayso.schemas.errors import NotFoundError
from sayso.schemas.factors import Factor, parse_factors
from sayso.schemas.messages import MAX_TAKES, Answered
from sayso.schemas.outcomes import Enrolment, Identification, Reason
from sayso.schemas.readings import Overview
from sayso.schemas.records import AttemptRecord, AuditEntry, Page, Role, Session, SigningKey, Speaker, WatchEntry

routes = Routes()
VERIFY, ENROL, READ, ADMIN = Role.VERIFY, Role.ENROL, Role.READ_ONLY, Role.ADMIN

_POLL_S = 0.1
_REFUSED = {Reason.ALREADY_ENROLLED: 409, Reason.OPTED_OUT: 409, Reason.NOT_ENROLLED: 409, Reason.WATCHLIST: 409}
_REFUSED |= {Reason.TIMEOUT: 503, Reason.ERROR: 503, Reason.ENGINE_MISMATCH: 503}


def _enrolment(answered: Answered) -> Enrolment | Problem:
    """A refusal is an error here, so that a client which checks only the status cannot take it for success."""
    answer = cast(Enrolment, answered.answer)
    if answer.reason in (None, Reason.MORE_TAKES):
        return answer
    detail = "; ".join(map(str, answer.problems)) or str(answer.reason)
    return problem(_REFUSED.get(answer.reason, 422), f"not enrolled: {detail}", answer)


async def _enrol(call: Call[api.EnrolOptions], purpose: Purpose, most_takes: int) -> Enrolment | Problem:
    given = call.options
    claim = Claim(
        speaker=call.id,
        purpose=purpose,
        engine=given.engine or DEFAULT,
        call_id=given.call_id,
        replace=given.replace,
        details=Details(consent=given.consent, phrase=given.phrase),
    )
    return _enrolment(await call.attempt(claim, given.channel, most_takes))


def _found(known: object, what: str = "speaker") -> None:
    if not known:
        raise NotFoundError(f"there is no such {what}")


@routes.add("POST", "/v1/speakers/{id}/enrollments", ENROL, status=201, takes=MAX_TAKES)
async def enroll(call: Call[api.EnrolOptions]) -> Enrolment | Problem:
    """Enrol a speaker from 3 to 10 takes of one phrase."""
    return await _enrol(call, Purpose.ENROL, MAX_TAKES)


@routes.add("POST", "/v1/speakers/{id}/takes", ENROL, takes=1)
async def add_take(call: Call[api.EnrolOptions]) -> Enrolment | Problem:
    """Enrol take by take. The answer says how many are still needed; the last good one enrols."""
    return await _enrol(call, Purpose.TAKE, 1)


@routes.add("POST", "/v1/speakers/{id}/verifications", VERIFY, takes=1)
async def verify(call: Call[api.VerifyOptions]) -> Explained:
    """Judge one try. Every outcome is a 200, so read `outcome`."""
    given = call.options
    details = Details(factors=parse_factors(given.factor))
    claim = Claim(speaker=call.id, engine=given.engine, call_id=given.call_id, explain=given.explain, details=details)
    answered = await call.attempt(claim, given.channel)
    fields: dict[str, Any] = asdict(answered.answer)
    return Explained(**fields, alignment=answered.alignment or UNSET)


@routes.add("POST", "/v1/identifications", VERIFY, takes=1)
async def identify(call: Call[api.IdentifyOptions]) -> Identification:
    """Search everybody for this voice and phrase. This finds whom to verify; it is no verification."""
    answered = await call.attempt(Claim(purpose=Purpose.IDENTIFY, engine=call.options.engine), call.options.channel)
    return cast(Identification, answered.answer)


@routes.add("GET", "/v1/speakers", READ)
async def list_speakers(call: Call[api.PageOptions]) -> Page[Speaker]:
    """List the speakers, by id."""
    return await to_thread(call.store.speakers.page, call.options.after, call.options.limit)


@routes.add("GET", "/v1/speakers/{id}", VERIFY, ENROL, READ, errors=[404])
async def get_speaker(call: Call[Options]) -> Speaker:
    """Show one speaker."""
    _found(speaker := await to_thread(call.store.speakers.get, call.id))
    return cast(Speaker, speaker)


@routes.add("DELETE", "/v1/speakers/{id}", ADMIN, errors=[404])
async def delete_speaker(call: Call[Options]) -> None:
    """Erase a speaker's voice, or lift an opt-out."""
    _found(await to_thread(call.store.speakers.delete, call.id, call.key.name))


@routes.add("POST", "/v1/speakers/{id}/opt-out", ENROL)
async def opt_out(call: Call[Options]) -> None:
    """Erase a speaker's voice, and block enrolment."""
    await to_thread(call.store.speakers.opt_out, call.id, call.key.name)


@routes.add("POST", "/v1/speakers/{id}/unlock", ADMIN, errors=[404])
async def unlock(call: Call[Options]) -> None:
    """Forget a speaker's failed tries."""
    _found(await to_thread(call.store.speakers.unlock, call.id, call.key.name))


@routes.add("POST", "/v1/speakers/{id}/sessions", VERIFY, ENROL, status=201)
async def open_session(call: Call[api.SessionOptions]) -> Session:
    """Open a session for live audio. Its token starts one stream, within five minutes."""
    return await to_thread(call.store.sessions.open, ticket_for(call.id, call.options, call.key))


@routes.add("GET", "/v1/sessions/{id}", VERIFY, ENROL, READ, errors=[404])
async def get_session(call: Call[api.WaitOptions]) -> Session:
    """Fetch a session's answers, or wait for it to be over."""
    deadline = time.monotonic() + call.options.wait
    while True:
        session = await to_thread(call.store.sessions.get, call.id)
        if session.outcome or time.monotonic() >= deadline or call.service.door.closing or not call.request.transport:
            return session
        await sleep(_POLL_S)


@routes.add("PUT", "/v1/sessions/{id}/factors/{name}", VERIFY, errors=[404, 409])
async def add_factor(call: Call[Options], body: Factor) -> None:
    """Give another factor's result. It counts for every try that has not been decided yet."""
    await to_thread(call.store.sessions.add_factor, call.id, call.request.match_info["name"], body)


@routes.add("GET", "/v1/watchlist", READ)
async def list_watchlist(call: Call[api.PageOptions]) -> Page[WatchEntry]:
    """List the watchlist, by name."""
    return await to_thread(call.store.watchlist.page, call.options.after, call.options.limit)


@routes.add("POST", "/v1/watchlist/{id}", ADMIN, status=201, takes=MAX_TAKES)
async def watch(call: Call[api.FileOptions]) -> Enrolment | Problem:
    """Put a fraudster on the watchlist, from 1 to 10 recordings. An entry of the same name is replaced."""
    claim = Claim(purpose=Purpose.WATCH, engine=DEFAULT, details=Details(entry=call.id))
    return _enrolment(await call.attempt(claim, call.options.channel, MAX_TAKES))


@routes.add("DELETE", "/v1/watchlist/{id}", ADMIN, errors=[404])
async def unwatch(call: Call[Options]) -> None:
    """Erase an entry of the watchlist."""
    _found(await to_thread(call.store.watchlist.remove, call.id, call.key.name), "entry")


@routes.add("GET", "/v1/attempts", READ, errors=[404])
async def list_attempts(call: Call[api.HistoryOptions]) -> Page[AttemptRecord]:
    """List attempts and their answers, newest first."""
    return await to_thread(call.store.history.page, call.options.speaker, call.options.after, call.options.limit)


@routes.add("GET", "/v1/attempts/{id}", READ, errors=[404])
async def get_attempt(call: Call[Options]) -> AttemptRecord:
    """Show one attempt."""
    return await to_thread(call.store.history.get, call.id)


@routes.add("PUT", "/v1/attempts/{id}/feedback", ADMIN, errors=[404, 409])
async def mark_attempt(call: Call[Options], body: Feedback) -> None:
    """Mark a past verification genuine or fraudulent. This feeds the measured FAR and FRR."""
    await to_thread(call.store.history.mark, call.id, body.genuine, call.key.name)


@routes.add("GET", "/v1/audit", READ)
async def list_audit(call: Call[api.HistoryOptions]) -> Page[AuditEntry]:
    """List who changed what, newest first."""
    return await to_thread(call.store.audit.page, call.options.speaker, call.options.after, call.options.limit)


@routes.add("GET", "/v1/overview", READ)
async def overview(call: Call[api.OverviewOptions]) -> Overview:
    """Latency, outcomes, lag, the measured error rates, and enrolments that may be one person."""
    store = call.store
    found = await to_thread(lambda: store.history.overview(call.options.window_s, store.readings.all()))
    return replace(found, lag=call.service.lag)


@routes.add("GET", "/v1/signing-keys", VERIFY, ENROL, READ)
async def list_signing_keys(call: Call[Options]) -> list[SigningKey]:
    """The public keys that check the decisions topic."""
    return signing_keys(call.store.vault.ring)
