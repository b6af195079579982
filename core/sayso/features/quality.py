"""How usable an utterance is, and which of its frames hold speech."""

import math

import numpy as np

from sayso.audio.clock import to_samples, to_seconds
from sayso.audio.pcm import to_floats
from sayso.features.spectra import HOP, WINDOW, log_mel
from sayso.schemas.arrays import Floats
from sayso.schemas.speech import Quality, Utterance

_PAD = to_samples(0.05)  # round each burst; longer pauses are cut out, since they say nothing of voice or phrase
_BLOCK = to_samples(0.02)


def spoken_log_mel(utterance: Utterance) -> Floats:
    """Log-mel frames of the bursts alone."""
    return np.concatenate([log_mel(samples) for samples in spoken_samples(utterance)])


def spoken_samples(utterance: Utterance) -> list[Floats]:
    """Each stretch between the longer pauses."""
    samples = to_floats(utterance.pcm.array)
    spans: list[list[int]] = []
    for start, end in utterance.bursts:
        first, last = max(0, start - utterance.offset - _PAD - WINDOW // 2), end - utterance.offset + _PAD + WINDOW // 2
        if spans and first <= spans[-1][1] - WINDOW + HOP:
            spans[-1][1] = last
        else:
            spans.append([first, last])
    return [samples[first:last] for first, last in spans]


def measure(utterance: Utterance) -> Quality:
    samples = utterance.pcm.array.astype(np.float32)
    samples -= samples.sum() / len(samples)
    blocks = samples[: len(samples) // _BLOCK * _BLOCK].reshape(-1, _BLOCK)
    power = np.sort(np.vecdot(blocks, blocks) / _BLOCK + 1)
    # The margins and pauses are the quietest blocks. The lowest eighth is passed over: it may be lost packets.
    noise, speech = power[len(power) // 8], power[-max(1, utterance.spoken // _BLOCK) :]
    return Quality(
        start=utterance.start,
        end=utterance.end,
        spoken_s=to_seconds(utterance.spoken),
        snr_db=10 * math.log10(speech.sum() / len(speech) / noise),
        clipped_share=max(_count_at_peak(blocks) / utterance.spoken, _share_on_plateau(speech)),
    )


def _count_at_peak(blocks: Floats) -> int:
    """Samples at the peak level, which leaves out the highest block in each second so that a click cannot hide it."""
    heights = np.abs(blocks)
    peaks = np.sort(heights.max(1))
    return int(np.count_nonzero(heights > 0.93 * peaks[-1 - len(peaks) // 50]))


def _share_on_plateau(power: Floats) -> float:
    """A codec rounds off flat tops, but leaves most of a clipped phrase within 2 dB of one level. Speech never is."""
    share = int(np.count_nonzero(power > 0.63 * power[len(power) * 19 // 20])) / len(power)
    return share if share > 0.5 and len(power) * _BLOCK >= to_samples(1) else 0
