"""The voice network's last layer, whose frames are for comparing like sound with like sound.

The embedding must ignore what is said. Here the words are known to be the same, so a speaker's own way with each
sound is evidence. The trunk stays frozen, and each frame has two parts. The embedding's own frames are whitened,
which needs no labels and carries over best to new languages. A small head learns from takes of one word laid on a
common timeline, which helps most in noise.
"""

from collections import defaultdict
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from sayso.features.cepstra import unit_length
from sayso.features.networks import open_session, run_frames
from sayso.features.planes import STRIDE, planes
from sayso.schemas.arrays import Floats
from sayso.scoring.timeline import average_takes
from sayso.training.bank import SPEEDS, Bank
from sayso.training.fitting import optimise
from sayso.training.voice import EMBEDDING

_HEAD = 64
_HEAD_SHARE = 0.7  # of the whitened part's length
_MOST_TAKES = 4
_RIVALS = 48
_WORDS_PER_STEP = 3


def lay_out_words(bank: Bank, rng: np.random.Generator, trunk: Path, sound: Path) -> list[list[Tensor]]:
    """For each word, and each person who repeats it: the trunk's frames, (takes, timeline, width)."""
    said: dict[tuple[str, str], dict[str, list[tuple[int, int]]]] = defaultdict(lambda: defaultdict(list))
    for number, passage in enumerate(bank.passages):
        for index, clip in enumerate(passage.clips):
            if clip.word:
                said[clip.source, clip.word][clip.speaker].append((number, index))

    def hear(take: tuple[int, int], speed: int) -> tuple[Floats, Floats]:
        rough, context = rng.random() < 0.5, int(rng.choice([0, 6]))
        frames = bank.clip(*take, speed, rough=rough)
        if context:  # as inside a phrase
            others = bank.frames(take[0], speed, rough=rough)
            around = others[(rng.integers(len(others)) + np.arange(2 * context * STRIDE)) % len(others)]
            frames = np.concatenate([around[: context * STRIDE], frames, around[context * STRIDE :]])
        inputs = planes(bank.disturb(frames, rough=rough))
        outputs = (run_frames(open_session(model), inputs) for model in (trunk, sound))
        voice, sounds = (output[context : len(output) - context] for output in outputs)
        return voice, unit_length(sounds)

    words = []
    for people in said.values():
        heard = [
            [hear(takes[take], speed) for take in rng.permutation(len(takes))[:_MOST_TAKES]]
            for takes in people.values()
            for speed in range(len(SPEEDS))
            if len(takes) > 1
        ]
        if len(heard) > 2 * len(SPEEDS):
            warps = iter(average_takes([sounds for takes in heard for _, sounds in takes])[1])
            words.append(
                [
                    torch.from_numpy(np.array([next(warps).gather(voice) for voice, _ in takes])).half()
                    for takes in heard
                ]
            )
    return words


def train(words: list[list[Tensor]], rng: np.random.Generator, steps: int) -> nn.Conv2d:
    frames = torch.cat([takes[0] for people in words for takes in people[::2]]).float()
    mean, spread = frames.mean(0), frames.std(0) + 1e-3
    chances = np.sqrt([len(people) for people in words])
    head = nn.Linear(len(mean), _HEAD, bias=False)

    def loss(people: list[Tensor]) -> Tensor:
        """Each take must pick its speaker's other take out of the rivals', by the engine's weighted cosine."""
        chosen = (people[person] for person in rng.permutation(len(people))[:_RIVALS])
        pairs = (torch.stack([takes[rng.permutation(len(takes))[:2]] for takes in chosen]) - mean) / spread
        first, second = head(pairs * functional.dropout(torch.ones_like(pairs[:, :, :1]), 0.1)).unbind(1)
        logits = 30 * (first.flatten(1) @ second.flatten(1).T) / (first.norm(dim=2) @ second.norm(dim=2).T)
        partners = torch.arange(len(pairs))
        return (functional.cross_entropy(logits, partners) + functional.cross_entropy(logits.T, partners)) / 2

    def losses(_: float) -> dict[str, Tensor]:
        drawn = rng.choice(len(words), _WORDS_PER_STEP, p=chances / chances.sum())
        return {"partner": torch.stack([loss(words[word]) for word in drawn]).mean()}

    optimise(head, losses, steps, rate=2e-3, decay=0)

    variances, axes = torch.linalg.eigh(frames[:, :EMBEDDING].T.cov())
    whitening = functional.pad((axes / (variances + 0.1 * variances.mean()).sqrt()).T, (0, len(mean) - EMBEDDING))
    parts = [matrix / ((frames - mean) @ matrix.T).norm() for matrix in (whitening, head.weight.detach() / spread)]
    matrix = torch.cat([parts[0], _HEAD_SHARE * parts[1]]) * len(frames) ** 0.5
    layer = nn.Conv2d(len(mean), len(matrix), 1)
    layer.load_state_dict({"weight": matrix[..., None, None], "bias": -matrix @ mean})
    return layer
