"""A live call, whichever protocol carries it: tries, one after another, until one is final."""

import asyncio
import uuid
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import cast

from msgspec.structs import replace

from sayso.client.pipeline import Pipeline
from sayso.gateway.line import Line
from sayso.gateway.routing import Service
from sayso.gateway.tries import LiveTry, Tell
from sayso.monitoring import metrics
from sayso.schemas.api import Decided, Listening, StreamEvent
from sayso.schemas.messages import Attempt
from sayso.schemas.outcomes import Enrolment, Outcome, outcome_of
from sayso.store.sessions import Ticket

FIRST_MESSAGE_S = 5
_FEW_CALLS = 30  # with no more, each frame is read as it comes, and a `stop` never waits for the tick
Feed = Callable[[Line], Awaitable[None]]
"""Reads the socket into the line. Returning, or failing, without closing the line is a hang-up."""


async def redeem(service: Service, token: str, address: str | None) -> Ticket:
    await service.door.pace(f"address {address}")
    return await asyncio.to_thread(service.pipeline.store.sessions.redeem, token)


async def say_nothing(_: StreamEvent) -> None:
    """For protocols that have no way to carry an event."""


async def hold(
    service: Service, ticket: Ticket, socket: asyncio.BaseTransport | None, feed: Feed, tell: Tell = say_nothing
) -> None:
    """Returns once the last answer is stored, or raises what `feed` raised after that."""
    line = Line(cast(asyncio.ReadTransport, socket) if service.door.calls > _FEW_CALLS else None)

    async def read() -> None:
        try:
            with suppress(ConnectionError):
                await feed(line)
        finally:
            line.close(hung_up=True)

    reading = asyncio.create_task(read())
    try:
        with metrics.LIVE_CALLS.track_inprogress():
            await service.pipeline.to_the_end(lambda: _converse(service.pipeline, ticket, line, tell))
    finally:
        reading.cancel()
        (fault,) = await asyncio.gather(reading, return_exceptions=True)
    if isinstance(fault, Exception):
        raise fault


async def _converse(pipeline: Pipeline, ticket: Ticket, line: Line, tell: Tell) -> None:
    claim, start = replace(ticket.claim, call_id=ticket.claim.call_id or uuid.uuid4().hex), 0
    try:
        for number in range(1, ticket.tries + 1):
            found = await pipeline.reserve_live(claim)
            if isinstance(found, Attempt):
                await tell(Listening(number))
                found = await (live := LiveTry(pipeline, line, tell, found, start)).run()
                line.forget(start := live.rest)
            answer, outcome = found.answer, outcome_of(found.answer)
            # With the line closed, another try is worth making only on audio that was sent ahead.
            final = outcome is not Outcome.RETRY or number == ticket.tries or (line.closed and not line.eager(start))
            needed = answer.takes_needed if isinstance(answer, Enrolment) else None
            await tell(Decided(outcome, final, needed, None if claim.session else answer, found.alignment))
            if final:
                return
    finally:
        if claim.session:
            await asyncio.to_thread(pipeline.store.sessions.end, claim.session)
