"""The voice network's second head, whose frames are for comparing like sound with like sound.

The embedding must ignore what is said. Here the words are known to be the same, so a speaker's own way with each
sound is evidence. The head sits on the frozen trunk, and learns from takes of one word laid on a common timeline.
A frame's length learns to say how much that frame is worth.
"""

from collections import defaultdict
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from sayso.features.cepstra import unit_length
from sayso.features.networks import open_session, run_frames
from sayso.features.planes import STRIDE, planes
from sayso.schemas.arrays import Floats
from sayso.scoring.timeline import average_takes
from sayso.training.bank import SPEEDS, Bank
from sayso.training.voice import VoiceNetwork

WIDTH = 128
_MOST_TAKES = 4
_RIVALS = 48
_WORDS_PER_STEP = 4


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
        outputs = (np.hstack(run_frames(open_session(model), inputs)) for model in (trunk, sound))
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


class TwoHeads(nn.Module):
    """The network that ships."""

    def __init__(self, trunk: VoiceNetwork, head: nn.Linear) -> None:
        super().__init__()
        self.trunk, self.head = trunk, nn.Conv2d(head.in_features, WIDTH, 1)
        self.head.load_state_dict({"weight": head.weight[..., None, None], "bias": head.bias})

    def forward(self, planes: Tensor) -> tuple[Tensor, Tensor]:
        pooled, local, _ = self.trunk(planes)
        return pooled, self.head(local)
