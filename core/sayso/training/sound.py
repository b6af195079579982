"""The sound network: what is being said, in any language and over any line.

It needs no transcript. Two renderings of the same words are aligned, and each frame must pick its partner
out of the batch (InfoNCE). A pair is one passage at two speeds, or two takes of the same words.
"""

from collections import defaultdict

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from sayso.features.planes import STRIDE, planes
from sayso.features.spectra import BANDS
from sayso.schemas.arrays import Floats
from sayso.scoring.dtw import align
from sayso.training.bank import SPEEDS, Bank
from sayso.training.fitting import Conv, FoldBands, Residual, optimise

SOUNDS = 32
_LENGTH = 160  # frames in each half of a pair
_PAIRS = 48
_GROUP = 8  # pairs whose frames compete; words repeat across a larger group, and those would be false rivals


class SoundNetwork(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        relu = nn.ReLU(inplace=True)
        self.layers = nn.Sequential(
            *(Conv(3, 16, (3, 5), (2, 4)), relu, Conv(16, 32, (3, 3), (2, 2)), relu),
            *(FoldBands(), Conv(32 * BANDS // 8, 192, (1, 1)), relu),
            *(Residual(192, (1, 3), depth=1), Residual(192, (1, 3), depth=1), Residual(192, (1, 1), depth=1)),
            Conv(192, SOUNDS, (1, 1)),
        )

    def forward(self, planes: Tensor) -> Tensor:
        frames: Tensor = self.layers(planes)
        return frames


class Pairs:
    """Each draw gives two inputs and, where it is known, the second's frame for each frame of the first."""

    def __init__(self, bank: Bank, rng: np.random.Generator) -> None:
        self._bank, self._rng = bank, rng
        self._by_word: dict[tuple[str, str], list[tuple[int, int]]] = defaultdict(list)
        self._by_speaker: dict[tuple[str, str], list[tuple[int, int]]] = defaultdict(list)
        for number, passage in enumerate(bank.passages):
            for index, clip in enumerate(passage.clips):
                if clip.word:
                    self._by_word[clip.source, clip.word].append((number, index))
                    self._by_speaker[clip.speaker, clip.word].append((number, index))
        self._words = list(self._by_word.values())
        self._long = [number for number, passage in enumerate(bank.passages) if not passage.clips[0].word]

    def passage(self) -> tuple[Floats, Floats, Floats]:
        rng = self._rng
        passage, start = int(rng.choice(self._long)), rng.random()
        views, paces = [], rng.uniform(0.85, 1.15, 2)
        for speed, pace, rough in zip(rng.integers(len(SPEEDS), size=2), paces, rng.random(2) < 0.6, strict=True):
            frames = self._bank.frames(passage, speed, rough=rough)
            first = start * max(0, len(frames) - _LENGTH / SPEEDS[speed])
            at = np.minimum(first + np.arange(_LENGTH) * pace / SPEEDS[speed], len(frames) - 1).round().astype(int)
            views.append(planes(self._bank.disturb(frames[at], rough=rough)))
        return views[0], views[1], np.arange(_LENGTH // STRIDE) * paces[0] / paces[1]

    def words(self) -> tuple[Floats, Floats, list[tuple[slice, slice]]]:
        """Two strings of the same words in different orders, and where each word lies in both."""
        rng, rough = self._rng, self._rng.random(2) < 0.6
        takes: list[list[Floats]] = [[], []]
        while min(sum(map(len, side)) for side in takes) < _LENGTH:
            spoken = self._words[rng.integers(len(self._words))]
            first = spoken[rng.integers(len(spoken))]
            clip = self._bank.passages[first[0]].clips[first[1]]
            others = self._by_speaker[clip.speaker, clip.word] if rng.random() < 0.4 else spoken
            for side, take in enumerate((first, others[rng.integers(len(others))])):
                takes[side].append(self._bank.clip(*take, int(rng.integers(len(SPEEDS))), rough=rough[side]))
        views, places = [], []
        for side in (0, 1):
            order = np.arange(len(takes[side]))
            rng.shuffle(order[:-1])
            edges = np.cumsum([0, *(len(takes[side][word]) for word in order)]) / STRIDE
            places.append([slice(round(edges[at]), round(edges[at + 1])) for at in np.argsort(order)])
            joined = np.concatenate([takes[side][word] for word in order])[:_LENGTH]
            views.append(planes(self._bank.disturb(joined, rough=rough[side])))
        whole = [(a, b) for a, b in zip(*places, strict=True) if max(a.stop, b.stop) <= _LENGTH // STRIDE]
        return views[0], views[1], [(a, b) for a, b in whole if a.stop > a.start and b.stop > b.start]


def train(bank: Bank, rng: np.random.Generator, steps: int) -> SoundNetwork:
    pairs, network, length = Pairs(bank, rng), SoundNetwork(), _LENGTH // STRIDE

    def losses(_: float) -> dict[str, Tensor]:
        passages, words = [pairs.passage() for _ in range(_PAIRS // 2)], [pairs.words() for _ in range(_PAIRS // 2)]
        batch = np.array([[pair[side] for pair in (*passages, *words)] for side in (0, 1)])
        with torch.autocast("cpu", torch.bfloat16):
            frames = network(torch.from_numpy(batch).flatten(0, 1).contiguous(memory_format=torch.channels_last))
        first, second = functional.normalize(frames.float()).permute(0, 2, 3, 1).reshape(2, -1, _GROUP * length, SOUNDS)
        cosines = first @ second.mT

        partners = np.zeros(cosines.shape, np.float32)
        matches: list[Floats | list[tuple[slice, slice]]] = [pair[2] for pair in passages]
        matches += [pair[2] for pair in words]
        for number, match in enumerate(matches):
            group, own = number // _GROUP, slice(number % _GROUP * length, (number % _GROUP + 1) * length)
            block = partners[group, own, own]
            if isinstance(match, np.ndarray):
                block[:] = np.maximum(0, 1 - np.abs(match[:, None] - np.arange(length)))
                continue
            costs = 1 - cosines[group, own, own].detach().numpy()
            for rows, columns in match:  # the network's own frames align two takes, better as it learns
                path = align(costs[rows, columns])
                block[rows, columns][path.rows, path.columns] = 1
        weights, logits = torch.from_numpy(partners), 10 * cosines
        return {"partner": -(weights * (logits.log_softmax(1) + logits.log_softmax(2))).sum() / weights.sum() / 2}

    optimise(network, losses, steps, rate=4e-3, decay=0.05)
    return network
