"""Playing the script: each call streams 20 ms frames in real time, until its decision."""

import asyncio
import random
import time
from collections.abc import Sequence
from dataclasses import dataclass, field

from sayso.load.script import Planned
from sayso.remote import AsyncClient, BusyError, SaysoError, Stream
from sayso.schemas.api import Decided, Listening, Start
from sayso.schemas.outcomes import Answer

_FRAME_S = 0.02
_PHASES = 4  # callers are spread over this many moments in each frame's time; a timer each would cost more CPU
_LONGEST_CALL_S = 60


@dataclass(eq=False)
class Call:
    """What one caller saw. `taken` means that the gateway reserved an attempt for it."""

    planned: Planned
    taken: bool = False
    answers: list[Answer] = field(default_factory=list)
    error: SaysoError | None = None
    began_at: float = 0
    ended_at: float = 0
    closed_at: float | None = None
    decided_at: float | None = None
    late_s: float = 0
    frames_sent: int = 0

    @property
    def refused(self) -> bool:
        return isinstance(self.error, BusyError) and not self.taken

    @property
    def latency_s(self) -> float | None:
        return None if self.closed_at is None or self.decided_at is None else self.decided_at - self.closed_at


async def play(clients: Sequence[AsyncClient], script: Sequence[Planned]) -> list[Call]:
    """Calls go to `clients` in turn."""
    phases: list[dict[Call, Stream]] = [{} for _ in range(_PHASES)]
    calls, began = [Call(planned) for planned in script], time.monotonic()
    async with asyncio.TaskGroup() as everything:
        pacing = everything.create_task(_pace(phases))
        async with asyncio.TaskGroup() as callers:
            for number, call in enumerate(calls):
                await asyncio.sleep(began + call.planned.at_s - time.monotonic())
                callers.create_task(_dial(clients[number % len(clients)], call, random.choice(phases)))
        pacing.cancel()
    return calls


async def _dial(client: AsyncClient, call: Call, speaking: dict[Call, Stream]) -> None:
    call.began_at = time.monotonic()
    start = Start(speaker=call.planned.identity.id, call_id=call.planned.id, tries=1)
    try:
        async with asyncio.timeout(_LONGEST_CALL_S), client.stream(start) as stream:
            speaking[call] = stream
            try:
                async for event in stream:
                    call.taken |= isinstance(event, Listening)
                    if isinstance(event, Decided) and event.answer:
                        call.decided_at = call.decided_at or time.monotonic()
                        call.answers.append(event.answer)
                        speaking.pop(call, None)
            finally:
                speaking.pop(call, None)
    except SaysoError as error:
        call.error = error
    except TimeoutError:
        call.error = SaysoError(f"no decision within {_LONGEST_CALL_S} s")
    call.ended_at = time.monotonic()


async def _pace(phases: list[dict[Call, Stream]]) -> None:
    due = time.monotonic()
    while True:
        for speaking in phases:
            due += _FRAME_S / _PHASES
            await asyncio.sleep(due - time.monotonic())
            for call, stream in list(speaking.items()):
                recording, number = call.planned.recording, call.frames_sent
                if number == recording.closing:
                    call.closed_at = time.monotonic()
                    call.late_s = max(0, call.closed_at - due)
                if number < len(recording.frames):
                    await stream.send(recording.frames[number])
                elif number == len(recording.frames):
                    await stream.stop()
                call.frames_sent += 1
