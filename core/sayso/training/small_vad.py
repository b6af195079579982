"""Orság's small VAD networks, trained by Levenberg and Marquardt's method on words whose edges are known."""

import numpy as np

from sayso.audio.clock import RATE, to_samples
from sayso.learning.perceptron import levenberg_marquardt
from sayso.schemas.arrays import Floats, Mask
from sayso.training.corpus import UNNAMED, Corpus
from sayso.training.lines import Lines, unit_level
from sayso.vad.small import SHAPES, Inputs, SmallNetwork

EPOCHS = 25

_CALLS = 400
_FRAMES_EACH = 6  # MINPACK factors the whole Jacobian at every step, so frames are dear
_ROUGH_SHARE = 0.3


def labelled_calls(corpus: Corpus, rng: np.random.Generator) -> list[tuple[Floats, slice]]:
    """One word in each call, and where it is."""
    words = [clip for clip in corpus.clips() if clip.word and clip.source not in UNNAMED]
    lines, calls = Lines(corpus, rng), []
    for number in rng.integers(len(words), size=_CALLS):
        word, lead = unit_level(words[number].samples), to_samples(rng.uniform(0.2, 0.8))
        speech = np.pad(word, (lead, RATE))
        call = lines.rough(speech, lowest_snr_db=10) if rng.random() < _ROUGH_SHARE else lines.plain(speech)
        calls.append((call, slice(lead, lead + len(word))))
    return calls


def examples(calls: list[tuple[Floats, slice]], features: str, frame_ms: int) -> tuple[Floats, Mask]:
    rng, rows, labels = np.random.default_rng(0), [], []
    for samples, word in calls:
        inputs = Inputs(features, frame_ms)
        frames = inputs(samples)
        chosen = rng.integers(len(frames), size=_FRAMES_EACH)
        centres = chosen * inputs.step + inputs.window // 2
        rows.append(frames[chosen])
        labels.append((word.start <= centres) & (centres < word.stop))
    return np.concatenate(rows), np.concatenate(labels)


def train(seen: tuple[Floats, Mask], features: str, frame_ms: int, shape: str, epochs: int = EPOCHS) -> SmallNetwork:
    network = levenberg_marquardt(*seen, SHAPES[shape], np.random.default_rng(0), epochs)
    return SmallNetwork(features, frame_ms, [layer.tolist() for layer in network.layers])
