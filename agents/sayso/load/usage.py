"""Each process's CPU and memory, from its own `/metrics`."""

import asyncio
from collections.abc import Sequence
from typing import NamedTuple

import aiohttp
from prometheus_client.parser import text_string_to_metric_families

_PATIENCE = aiohttp.ClientTimeout(total=5)


class Usage(NamedTuple):
    role: str
    cpu_s: float
    resident_bytes: float


async def read(addresses: Sequence[str]) -> dict[str, Usage]:
    """By address; one that does not answer is left out."""

    async def one(address: str) -> Usage | None:
        try:
            async with http.get(address, raise_for_status=True) as reply:
                samples = [s for family in text_string_to_metric_families(await reply.text()) for s in family.samples]
            values = {sample.name: sample.value for sample in samples}
            stages = {s.labels["stage"] for s in samples if s.name == "sayso_stage_latency_seconds_count"}
            role = stages.pop() if len(stages) == 1 else "everything" if stages else "gateway"
            return Usage(role, values["process_cpu_seconds_total"], values["process_resident_memory_bytes"])
        except (aiohttp.ClientError, TimeoutError, KeyError, ValueError):
            return None

    async with aiohttp.ClientSession(timeout=_PATIENCE) as http:
        found = await asyncio.gather(*map(one, addresses))
    return {address: usage for address, usage in zip(addresses, found, strict=True) if usage}
