"""`sayso demo`."""

import tempfile
import time
from pathlib import Path

from sayso.cli.common import describe
from sayso.schemas.errors import SaysoError

CLIPS = Path(__file__).with_name("clips")
_CALLS = {
    "the same voice": "same-voice.wav",
    "another voice": "other-voice.wav",
    "a wrong phrase": "wrong-phrase.wav",
    "silence": "silence.wav",
}


def demo() -> None:
    """Enrol a synthetic voice and stream four calls through the agents. Nothing is kept."""
    from sayso.client import Sayso, Settings

    print("The voices are synthetic (Piper). The passphrase is 'My voice opens the green garden gate'.")
    print(
        "Starting the vad, features, scoring and decision agents; the first run compiles their kernels.\n", flush=True
    )
    with tempfile.TemporaryDirectory() as home, Sayso(Settings.model_construct(home=Path(home))) as sayso:
        started = time.perf_counter()
        enrolment = sayso.enroll("demo", sorted(CLIPS.glob("take-*.wav")))
        if not enrolment.enrolled:
            raise SaysoError(f"the demo voice was not enrolled: {enrolment.reason}")
        _show("three takes", "enrolled", started)
        for label, clip in _CALLS.items():
            started = time.perf_counter()
            _show(label, describe(sayso.verify("demo", CLIPS / clip)), started)


def _show(label: str, result: str, started: float) -> None:
    print(f"{label:<15}{1000 * (time.perf_counter() - started):4.0f} ms  {result}")
