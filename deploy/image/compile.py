"""Compile the kernels into NUMBA_CACHE_DIR. Numba makes one for each kind of array, so real calls are made too."""

import asyncio
import tempfile
from pathlib import Path

from sayso.cli.demo import CLIPS
from sayso.client import AsyncSayso
from sayso.settings import Settings


async def call(home: Path) -> None:
    async with AsyncSayso(Settings(home=home, timeout_s=600), warm=True) as sayso:
        await sayso.enroll("demo", [CLIPS / f"take-{number}.wav" for number in (1, 2, 3)])
        await sayso.identify(CLIPS / "same-voice.wav")
        if not (decision := await sayso.verify("demo", CLIPS / "same-voice.wav")).accepted:
            raise SystemExit(f"this build does not accept the demo's own voice: {decision}")


with tempfile.TemporaryDirectory() as folder:
    asyncio.run(call(Path(folder)))
