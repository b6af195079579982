"""Who calls, and when. It is all settled before the first call, so a slow service cannot slow its callers."""

import itertools
import uuid
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from statistics import fmean

import numpy as np

from sayso.audio.clock import RATE, to_samples, to_seconds
from sayso.audio.files import read_audio
from sayso.audio.live import LineDecoder, encode_mulaw
from sayso.evaluation.folder import Folder, Kind
from sayso.schemas.errors import BadInputError
from sayso.schemas.speech import Utterance
from sayso.vad.live import LivePhrase

FRAME = to_samples(0.02)

_TAIL = to_samples(1.5)
_CLAIMS = 60  # of the folder's, so that a large folder is as quick to prepare as a small one
_MOST_TARGETS = 3  # with one impostor, too few failures to lock an identity


@dataclass(frozen=True, eq=False)
class Recording:
    """G.711 frames. With the `closing` one the endpointer has waited `wait_s` since the speech, and ends the phrase."""

    path: Path
    frames: list[bytes]
    closing: int
    wait_s: float

    @property
    def seconds(self) -> float:
        return to_seconds((self.closing + 1) * FRAME)


@dataclass(frozen=True)
class Identity:
    """A new speaker id for one of the folder's enrolments. It hears no recording twice, so none is a replay."""

    id: str
    takes: list[Path]


@dataclass(frozen=True)
class Planned:
    id: str
    at_s: float
    identity: Identity
    recording: Recording


def plan(folder: Folder, calls: int, seconds: float, seed: int) -> list[Planned]:
    """Arrivals at random, at the rate that keeps `calls` in progress on average."""
    rng, run = np.random.default_rng(seed), uuid.uuid4().hex[:8]
    claims = list(_claims(folder, rng))
    if not claims:
        raise BadInputError(f"{folder.path} has no target trial with a phrase in it")
    gap_s = fmean(one.seconds for _, recordings in claims for one in recordings) / calls
    times = np.sort(rng.uniform(0, seconds, max(1, round(seconds / gap_s))))
    made: list[tuple[int, Identity, Recording]] = []
    for number, (takes, recordings) in enumerate(itertools.cycle(claims)):
        if len(made) >= len(times):
            break
        identity = Identity(f"load-{run}-{number}", takes)
        made += [(turn, identity, recording) for turn, recording in enumerate(recordings)]
    made = sorted(made[: len(times)], key=lambda call: call[0])  # an identity's calls are far apart
    return [Planned(f"{run}-{n}", float(times[n]), who, recording) for n, (_, who, recording) in enumerate(made)]


def _claims(folder: Folder, rng: np.random.Generator) -> Iterator[tuple[list[Path], list[Recording]]]:
    heard: dict[tuple[str, Kind], list[str]] = defaultdict(list)
    for trial in folder.trials:
        heard[trial.speaker, trial.kind or Kind.TARGET].append(trial.audio)
    for speaker in rng.permutation(sorted(folder.takes))[:_CLAIMS].tolist():
        names = list(dict.fromkeys(heard[speaker, Kind.TARGET]))[:_MOST_TARGETS]
        if names and (impostors := heard[speaker, Kind.IMPOSTOR]):
            names.insert(int(rng.integers(len(names) + 1)), str(rng.choice(impostors)))
        if recordings := [found for name in names if (found := record(folder.path / name))]:
            yield [folder.path / take for take in folder.takes[speaker]], recordings


@cache
def record(path: Path) -> Recording | None:
    """None if the endpointer finds no phrase in it, since then there is no moment to count latency from."""
    coded = encode_mulaw(np.pad(read_audio(path), (0, _TAIL)))
    pcm, phrase = np.frombuffer(LineDecoder("mulaw", RATE).decode(coded), "<i2"), LivePhrase(to_seconds(len(coded)))
    found = None
    while found is None and phrase.heard < len(pcm):
        # No phrase can end within one wait for silence of having no end in sight.
        found = phrase.feed(pcm[phrase.heard : max(phrase.heard + 1, phrase.due or phrase.heard + RATE // 2)])
    if not isinstance(found, Utterance):
        return None
    frames = [coded[at : at + FRAME] for at in range(0, len(coded), FRAME)]
    return Recording(path, frames, (phrase.heard - 1) // FRAME, to_seconds(phrase.heard - found.end))
