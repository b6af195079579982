"""The voice network: who is speaking, whatever is said.

A small residual network over the spectrogram gives 25 frames a second. Their mean is trained, by additive-margin
softmax, to name the speaker; each speed of each speaker counts as another person.
"""

from collections import Counter

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from sayso.features.planes import planes
from sayso.features.spectra import BANDS
from sayso.schemas.arrays import Floats
from sayso.training.bank import SPEEDS, Bank
from sayso.training.fitting import Conv, FoldBands, Residual, optimise

EMBEDDING = 192
_CROPS = (48, 72, 100, 140, 200)  # frames: from one word to a whole phrase
_FRAMES_PER_STEP = 16000


class VoiceNetwork(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        relu = nn.ReLU(inplace=True)
        self.front = nn.Sequential(
            *(Conv(3, 32, (3, 5), (2, 2)), relu, Conv(32, 32, (3, 3)), relu),
            *(Conv(32, 64, (3, 3), (2, 2)), relu, Residual(64, (3, 3), depth=2)),
            *(Conv(64, 64, (3, 3), (1, 2)), relu, Residual(64, (3, 3), depth=2)),
            *(FoldBands(), Conv(64 * BANDS // 8, 320, (1, 1)), relu),
        )
        self.back = nn.Sequential(
            Residual(320, (1, 3), depth=1), Conv(320, 768, (1, 1)), relu, Conv(768, EMBEDDING, (1, 1))
        )

    def forward(self, planes: Tensor) -> Tensor:
        """Frames to be averaged into the embedding, and after them the local layer, which still holds the sound."""
        local = self.front(planes)
        return torch.cat([self.back(local), local], 1)


class Crops:
    """Random labelled crops; a speaker with ten times the speech is drawn four times as often."""

    def __init__(self, bank: Bank, rng: np.random.Generator) -> None:
        self._bank, self._rng = bank, rng
        speech: Counter[str] = Counter()
        for passage in bank.passages:
            speech[passage.speaker] += passage.length
        numbers = {speaker: number for number, speaker in enumerate(speech)}
        self.classes = len(numbers) * len(SPEEDS)
        self._speakers = np.array([numbers[passage.speaker] for passage in bank.passages])
        weights = np.array([passage.length / speech[passage.speaker] ** 0.4 for passage in bank.passages])
        self._chances = weights / weights.sum()

    def draw(self, count: int, length: int) -> tuple[Floats, Tensor]:
        rng = self._rng
        passages = rng.choice(len(self._chances), count, p=self._chances)
        speeds = rng.integers(len(SPEEDS), size=count)
        crops = [self._crop(passage, speed, length) for passage, speed in zip(passages, speeds, strict=True)]
        return np.array(crops), torch.from_numpy(self._speakers[passages] * len(SPEEDS) + speeds)

    def _crop(self, passage: int, speed: int, length: int) -> Floats:
        rng = self._rng
        rough = rng.random() < 0.5
        frames = self._bank.frames(passage, speed, rough=rough)
        # Dropping or repeating frames changes the pace and leaves the voice.
        steps = (np.arange(length) * rng.uniform(0.88, 1.12)).astype(int)
        starts = rng.integers(max(1, len(frames) - steps[-1]), size=2)
        candidates = [frames[(start + steps) % len(frames)].astype(np.float32) for start in starts]
        crop = candidates[int(candidates[1].mean() > candidates[0].mean() + 1)]  # not a pause between words
        stack = planes(self._bank.disturb(crop, rough=rough))
        if rng.random() < 0.3:
            stack[:2, :, rng.integers(BANDS) :][:, :, : rng.integers(1, 8)] = 0
        return stack


def train(bank: Bank, rng: np.random.Generator, steps: int) -> VoiceNetwork:
    crops, network = Crops(bank, rng), VoiceNetwork()
    people = nn.Linear(EMBEDDING, crops.classes, bias=False)

    def losses(progress: float) -> dict[str, Tensor]:
        length = int(rng.choice(_CROPS))
        batch, labels = crops.draw(_FRAMES_PER_STEP // length, length)
        with torch.autocast("cpu", torch.bfloat16):
            frames = network(torch.from_numpy(batch).contiguous(memory_format=torch.channels_last))[:, :EMBEDDING]
            embeddings = functional.normalize(frames.float().mean((2, 3)))
            cosines = (embeddings @ functional.normalize(people.weight).T).float()
        margin = 0.2 * min(1, 3 * progress) * min(1, length / 140)  # one word cannot be held to a phrase's margin
        logits = 30 * cosines.scatter_add(1, labels[:, None], torch.full((len(labels), 1), -margin))
        return {"speaker": functional.cross_entropy(logits, labels)}

    optimise(nn.ModuleList([network, people]), losses, steps, rate=4e-3, decay=0.1)
    return network
