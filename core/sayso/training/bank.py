"""The corpus rendered once as log-mel frames, at several speeds and over two kinds of line.

Codecs are too slow to run at every training step, so the networks crop from this bank and add
only the disturbances that can be made on a spectrum.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from sayso.audio.clock import to_samples
from sayso.features.spectra import BANDS, HOP, log_mel, mel_centres_hz
from sayso.schemas.arrays import Floats
from sayso.training.corpus import HELD_OUT, UNNAMED, Clip, Corpus
from sayso.training.lines import Lines, at_speed, gain, handset_response_db, unit_level

SPEEDS = (0.86, 0.93, 1.0, 1.08, 1.16)
_PASSAGE = to_samples(4)


@dataclass(frozen=True)
class Passage:
    """A few seconds by one speaker: clips joined by short pauses. It is heard over one line."""

    clips: list[Clip]
    starts: list[int]
    length: int

    @property
    def speaker(self) -> str:
        return self.clips[0].speaker

    def samples(self, rng: np.random.Generator) -> Floats:
        joined = np.zeros(self.length, np.float32)
        for clip, start in zip(self.clips, self.starts, strict=True):
            joined[start : start + clip.end - clip.start] = unit_level(clip.samples) * gain(rng.uniform(-2, 2))
        return joined


def passages(corpus: Corpus) -> list[Passage]:
    rng = np.random.default_rng(0)
    sessions: dict[tuple[str, str], list[Clip]] = defaultdict(list)
    for clip in corpus.clips():
        if clip.source not in HELD_OUT + UNNAMED:
            sessions[clip.speaker, clip.session].append(clip)
    return [passage for clips in sessions.values() for passage in _join(clips, rng)]


def _join(clips: list[Clip], rng: np.random.Generator) -> Iterator[Passage]:
    count = min(len(clips), max(1, sum(clip.end - clip.start for clip in clips) // _PASSAGE))
    for group in np.array_split(rng.permutation(len(clips)), count):
        chosen = [clips[index] for index in group]
        spans = [clip.end - clip.start + to_samples(rng.uniform(0.02, 0.14)) for clip in chosen]
        edges = np.cumsum([to_samples(0.04), *spans]).tolist()
        yield Passage(chosen, edges[:-1], edges[-1])


def render(corpus: Corpus, work: Path, speed_index: int) -> None:
    """Write one speed's share of the bank."""
    rng = np.random.default_rng([1, speed_index])
    lines = Lines(corpus, rng)
    rendered = []
    for passage in passages(corpus):
        speech = at_speed(passage.samples(rng), SPEEDS[speed_index])
        rendered.append(np.array([log_mel(lines.plain(speech)), log_mel(lines.rough(speech))], np.float16))
    np.save(work / f"edges{speed_index}.npy", np.cumsum([0, *(pair.shape[1] for pair in rendered)]))
    np.save(work / f"bank{speed_index}.npy", np.concatenate(rendered, axis=1))


class Bank:
    def __init__(self, corpus: Corpus, work: Path, rng: np.random.Generator) -> None:
        self.passages = passages(corpus)
        self._rng = rng
        self._frames = [np.asarray(np.load(work / f"bank{i}.npy", mmap_mode="r")) for i in range(len(SPEEDS))]
        self._edges = [np.load(work / f"edges{i}.npy") for i in range(len(SPEEDS))]
        lines = Lines(corpus, rng)
        self._noises = np.exp([log_mel(lines.noise(to_samples(4))) for _ in range(1500)])
        hz = mel_centres_hz(BANDS)[1:-1]
        responses = [handset_response_db(rng, hz, band_limited=rng.random() < 0.4) for _ in range(20000)]
        self._handsets = (np.array(responses) * np.log(10) / 10).astype(np.float32)

    def frames(self, passage: int, speed: int, *, rough: bool) -> Floats:
        """(frames, BANDS) as rendered."""
        first, last = self._edges[speed][passage : passage + 2]
        return np.asarray(self._frames[speed][int(rough), first:last])

    def clip(self, passage: int, index: int, speed: int, *, rough: bool) -> Floats:
        """The frames of one clip in a passage."""
        clip, start = self.passages[passage].clips[index], self.passages[passage].starts[index]
        first, last = (round(edge / SPEEDS[speed] / HOP) for edge in (start, start + clip.end - clip.start))
        return self.frames(passage, speed, rough=rough)[first - 3 : last + 1]

    def disturb(self, frames: Floats, *, rough: bool) -> Floats:
        """Fresh noise and colouring for at most 3.9 s of frames, so that no rendering can be learnt by heart."""
        rng, frames = self._rng, frames.astype(np.float32)
        if rng.random() < (0.15 if rough else 0.35):
            power, stretch = np.exp(frames), self._noises[rng.integers(len(self._noises))]
            noise = stretch[rng.integers(len(stretch) - len(frames)) :][: len(frames)]
            frames = np.log(power + noise * (power.mean() / noise.mean() * gain(-2 * rng.uniform(5, 28))))
        if rng.random() < 0.75:
            frames += self._handsets[rng.integers(len(self._handsets))] * (0.4 if rough else rng.uniform(0.3, 1))
        return frames
