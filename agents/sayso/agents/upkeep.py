"""The decision agent's rounds: open attempts, idle speakers, and the live error rates with their guard."""

import asyncio
import math
import time

from sayso.agents.post import announce
from sayso.agents.wiring import Wiring
from sayso.engines.catalogue import DEFAULT
from sayso.monitoring import metrics
from sayso.schemas.claims import Purpose
from sayso.schemas.messages import Answered
from sayso.schemas.readings import Reading
from sayso.store import readings

_SWEEP_S = 900


class Upkeep:
    def __init__(self, wiring: Wiring) -> None:
        self._wiring, self._store = wiring, wiring.store
        self._limit = wiring.settings.guard_limit if wiring.settings.guard else 0
        self._readings = {reading.engine: reading for reading in self._store.readings.all()}
        self._engines = {DEFAULT, *self._readings}
        self._swept_at = -math.inf
        wiring.every(2.0, self.reap)
        wiring.every(readings.INTERVAL_S, self.measure)
        wiring.every(10.0, self.sweep)

    def tightening(self, engine: str) -> float:
        """How far the guard has raised this engine's threshold."""
        self._engines.add(engine)
        if not (reading := self._readings.get(engine)) or not reading.tightening:
            return 0
        current = reading.calibration == readings.name_of(self._wiring.engines[engine].calibration)
        return min(reading.tightening, self._limit) if current else 0

    async def reap(self) -> None:
        for row, answer in await asyncio.to_thread(self._store.ledger.reap):
            await announce(self._wiring, Purpose(row.purpose), row.reply, Answered(answer, time.time()))

    async def measure(self) -> None:
        def read(engine: str) -> Reading:
            return self._store.readings.update(engine, self._wiring.engines[engine].calibration, self._limit)

        for engine in sorted(self._engines):
            self._readings[engine] = await asyncio.to_thread(read, engine)
            metrics.expect(engine)
        metrics.READINGS.latest = list(self._readings.values())

    async def sweep(self) -> None:
        if time.monotonic() > self._swept_at + _SWEEP_S:
            store = self._store
            for chore in (store.eraser.expire_all_idle, store.enrolments.drop_abandoned, store.sessions.drop_old):
                await asyncio.to_thread(chore)
            self._swept_at = time.monotonic()
