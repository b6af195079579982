"""One load test: enrol fresh identities, play the calls, report, and delete the identities."""

import asyncio
from collections.abc import Awaitable, Callable, Collection, Sequence
from typing import TypeVar

from sayso.load import usage
from sayso.load.callers import play
from sayso.load.report import Report
from sayso.load.script import Identity, Planned
from sayso.remote import AsyncClient, BusyError
from sayso.schemas.errors import ServiceError

T = TypeVar("T")

_AT_ONCE = 4
_TRIES = 30


async def run(
    client: AsyncClient, script: Sequence[Planned], metrics: Sequence[str], say: Callable[[str], None]
) -> Report:
    identities = list({call.identity.id: call.identity for call in script}.values())
    await client.speakers(limit=1)  # a wrong address or key is found before there is anything to delete
    try:
        say(f"Enrolling {len(identities)} identities")
        enrolled = await enrol(client, identities)
        if not (script := [call for call in script if call.identity.id in enrolled]):
            raise ServiceError("no identity could be enrolled")
        say(f"Playing {len(script)} calls")
        before = await usage.read(metrics)
        calls = await play([client], script)
        return Report.of(calls, before, await usage.read(metrics))
    finally:
        await _each(identities, lambda identity: client.delete(identity.id))


async def enrol(client: AsyncClient, identities: Collection[Identity]) -> set[str]:
    answers = await _each(identities, lambda identity: client.enroll(identity.id, identity.takes))
    return {answer.speaker for answer in answers if answer.enrolled}


async def _each(identities: Collection[Identity], request: Callable[[Identity], Awaitable[T]]) -> list[T]:
    waiting, results = iter(identities), list[T]()

    async def patiently(identity: Identity) -> T:
        for _ in range(_TRIES):
            try:
                return await request(identity)
            except BusyError:
                await asyncio.sleep(0.5)
        return await request(identity)

    async def work() -> None:
        for identity in waiting:
            results.append(await patiently(identity))

    await asyncio.gather(*(work() for _ in range(_AT_ONCE)))
    return results
