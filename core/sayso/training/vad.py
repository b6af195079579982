"""The voice-activity detector, trained on simulated calls whose speech is known to the sample."""

from collections import defaultdict

import numpy as np
import torch
from scipy.ndimage import maximum_filter1d, uniform_filter1d
from scipy.signal import lfilter
from torch import Tensor, nn
from torch.nn import functional

from sayso.audio.clock import RATE, to_samples
from sayso.features.spectra import WINDOW, count_frames
from sayso.schemas.arrays import Floats
from sayso.training.corpus import HELD_OUT, Clip, Corpus
from sayso.training.fitting import optimise
from sayso.training.lines import Lines, at_speed, gain, unit_level
from sayso.vad.network import BANDS, HIDDEN, LOOKAHEAD, STEP, Contrast, Weights

_CALL = to_samples(5)
_DENSE = 96
_SIGNALS_HZ = ((350, 440), (440, 480), (480, 620), (400, 450), (425,), (1000,), (1400,), (2100,))


class Calls:
    def __init__(self, corpus: Corpus, rng: np.random.Generator) -> None:
        self._rng, self._lines = rng, Lines(corpus, rng)
        speakers: dict[str, dict[str, list[Clip]]] = defaultdict(lambda: defaultdict(list))
        for clip in corpus.clips():
            speakers[clip.source][clip.speaker].append(clip)
        self._sources = [list(people.values()) for source, people in speakers.items() if source not in HELD_OUT]
        weights = np.array([1.6 if people[0][0].word else 1.0 for people in self._sources])
        weights *= [np.log(len(people) + 8) for people in self._sources]
        self._chances = weights / weights.sum()

    def draw(self) -> tuple[Floats, Floats]:
        """The network's inputs for one call, and each frame's label."""
        rng = self._rng
        samples, labels = np.zeros((2, _CALL), np.float32)
        if rng.random() < 0.87:
            self._speak(samples, labels)
        for _ in range(rng.poisson(0.6 if labels.any() else 2)):
            sound = self._distraction()[:_CALL]
            at = rng.integers(_CALL - len(sound) + 1) * (rng.random() > 0.1)
            span = slice(at, at + len(sound))
            samples[span] += sound * gain(rng.uniform(-22, -8) if labels[span].any() else rng.uniform(-20, 3))
        line = rng.random()
        if line < 0.55:
            samples = self._lines.rough(samples, lowest_snr_db=2)
        elif line < 0.93:
            samples = self._lines.plain(samples)
        else:  # a noise gate or an editor has left digital silence
            samples *= gain(rng.uniform(-45, -15))
        if rng.random() < 0.1:  # the line opens late
            samples[: rng.integers(np.append(labels, 1).astype(bool).argmax() + 1)] = 0
        return Contrast()(samples), labels[WINDOW // 2 :: STEP][: count_frames(_CALL, STEP)].copy()

    def _speak(self, samples: Floats, labels: Floats) -> None:
        rng = self._rng
        people = self._sources[rng.choice(len(self._sources), p=self._chances)]
        clips, speed = people[rng.integers(len(people))], rng.uniform(0.85, 1.2)
        at = 0 if rng.random() < 0.08 else to_samples(rng.uniform(0.05, 1.6))
        for _ in range(rng.choice([1, 1, 2, 3, 4, 5])):
            speech = unit_level(at_speed(self._words(clips[rng.integers(len(clips))]), speed))
            span = slice(at, at + len(speech))
            if span.stop > _CALL:
                return
            samples[span] = speech * gain(rng.uniform(-4, 3))
            labels[span] = 1
            at = span.stop + to_samples(rng.uniform(0.02, 0.15) if rng.random() < 0.8 else rng.uniform(0.15, 1))

    def _words(self, clip: Clip) -> Floats:
        """A word whole, or one stretch of a sentence from a pause to a pause."""
        if clip.word:
            return clip.samples
        power = uniform_filter1d(clip.samples**2, STEP)
        floor = max(power.max() * self._rng.uniform(0.001, 0.006), 4 * np.percentile(power, 5))
        edges = np.flatnonzero(
            np.diff(maximum_filter1d(power > min(floor, power.max() / 10), 3 * STEP), prepend=0, append=0)
        )
        stretches = [(a, b) for a, b in edges.reshape(-1, 2) if power[a:b].max() > power.max() / 8]
        start, end = stretches[self._rng.integers(len(stretches))]
        return clip.samples[start:end][: to_samples(3)]

    def _distraction(self) -> Floats:
        """A key press, line signal or hum, a click, blowing on the microphone, or a burst of noise or music."""
        rng = self._rng
        kind, length = rng.random(), to_samples(np.exp(rng.uniform(np.log(0.06), np.log(4))))
        if kind < 0.35:
            keys = (rng.choice([697, 770, 852, 941]), rng.choice([1209, 1336, 1477]))
            hum = rng.choice([50, 60, 100, 120]) * rng.integers(1, 8, 4)
            pitches = (keys, _SIGNALS_HZ[rng.integers(len(_SIGNALS_HZ))], (rng.uniform(200, 3000),), hum)[
                rng.integers(4)
            ]
            tone = np.sin(2 * np.pi * np.outer(np.arange(length) / RATE, pitches)).sum(1)
            pulses = np.arange(length) // to_samples(rng.uniform(0.05, 0.3)) % 2 == 0
            return unit_level(tone * pulses if rng.random() < 0.5 else tone)
        if kind < 0.45:
            return np.asarray(rng.normal(0, 4, 400) * np.exp(-np.arange(400) / rng.uniform(2, 60)))
        if kind < 0.6:
            breath = lfilter([1], [1, -rng.uniform(0, 0.99)], rng.standard_normal(length))
            return unit_level(breath * np.hanning(length) ** rng.uniform(0, 1))
        return self._lines.noise(length)


class Detector(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.dense = nn.Linear(2 * BANDS, _DENSE)
        self.gru = nn.GRU(_DENSE, HIDDEN, batch_first=True)
        self.output = nn.Linear(HIDDEN, 1)

    def forward(self, inputs: Tensor) -> Tensor:
        log_odds: Tensor = self.output(self.gru(self.dense(inputs).relu())[0])[..., 0]
        return log_odds

    def weights(self) -> Weights:
        named = {name: tensor.numpy() for name, tensor in self.state_dict().items()}
        layers = ("dense.{}", "gru.{}_ih_l0", "gru.{}_hh_l0", "output.{}")
        stacks = [np.vstack([named[layer.format("weight")].T, named[layer.format("bias")]]) for layer in layers]
        return Weights(*map(np.ascontiguousarray, stacks))


def train(corpus: Corpus, rng: np.random.Generator, steps: int) -> Weights:
    calls, network = Calls(corpus, rng), Detector()
    inputs, labels = zip(*((x.astype(np.float16), y) for x, y in (calls.draw() for _ in range(5 * steps))), strict=True)

    def losses(_: float) -> dict[str, Tensor]:
        chosen = rng.integers(len(inputs), size=64)
        batch = torch.from_numpy(np.array([inputs[call] for call in chosen])).float()
        truth = torch.from_numpy(np.array([labels[call][:-LOOKAHEAD] for call in chosen]))
        log_odds = network(batch)[:, LOOKAHEAD:]
        return {"speech": functional.binary_cross_entropy_with_logits(log_odds, truth, pos_weight=torch.tensor(1.5))}

    optimise(network, losses, steps, rate=5e-3, decay=0)
    return network.weights()
