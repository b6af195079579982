"""The backgrounds of the papers' engines: a Gaussian mixture of everybody's speech for each set of features."""

from collections import defaultdict
from collections.abc import Callable

import numpy as np
from scipy.fft import dct

from sayso.audio.clock import RATE
from sayso.audio.pcm import to_pcm
from sayso.features.cepstra import normalise
from sayso.features.classic import FEATURES, power_spectra, spoken_frames
from sayso.features.moments import block_moments, signed_log
from sayso.schemas.arrays import Floats
from sayso.schemas.speech import Utterance
from sayso.scoring.gmm import Mixture
from sayso.training.background import fit_mixture
from sayso.training.corpus import HELD_OUT, Clip, Corpus
from sayso.training.lines import Lines, unit_level
from sayso.vad.recording import find_phrase

_COMPONENTS = 64
_CLIPS = 2400
_FRAMES_EACH = 20
_ROUGH_SHARE = 0.3
_FACTORS = 8


def phrases(corpus: Corpus, rng: np.random.Generator, count: int) -> list[Utterance]:
    """Clips over simulated lines, as the VAD finds them. Each source has an equal chance."""
    sources: dict[str, list[Clip]] = defaultdict(list)
    for clip in corpus.clips():
        if clip.source not in HELD_OUT:
            sources[clip.source].append(clip)
    lines, pools, found = Lines(corpus, rng), list(sources.values()), []
    for pool in rng.integers(len(pools), size=count):
        speech = np.pad(unit_level(pools[pool][rng.integers(len(pools[pool]))].samples[: 3 * RATE]), RATE // 3)
        call = lines.rough(speech, lowest_snr_db=10) if rng.random() < _ROUGH_SHARE else lines.plain(speech)
        found.append(find_phrase(to_pcm(call, RATE)))
    return [phrase for phrase in found if isinstance(phrase, Utterance)]


def train(corpus: Corpus, rng: np.random.Generator) -> dict[str, Floats]:
    spoken = [spoken_frames(phrase) for phrase in phrases(corpus, rng, _CLIPS)]

    def sample(recipe: Callable[[Floats], Floats]) -> Floats:
        return np.concatenate([rng.permutation(recipe(frames))[:_FRAMES_EACH] for frames in spoken]).astype(float)

    models = {name: _stored(fit_mixture(sample(recipe), _COMPONENTS)) for name, recipe in FEATURES.items()}
    usual = sample(_whole_cepstra).mean(0)
    both = sample(lambda frames: np.hstack([normalise(_whole_cepstra(frames)) + usual, FEATURES["mfcc"](frames)]))
    models |= {"spectra": _spectra(*np.hsplit(both, [len(usual)])), "moments": _moments(sample(block_moments))}
    return {f"{name}.{part}": values for name, parts in models.items() for part, values in parts.items()}


def _stored(fitted: dict[str, Floats]) -> dict[str, Floats]:
    deviations = np.sqrt(fitted.pop("variances"))
    return {part: values.astype(np.float16) for part, values in (fitted | {"deviations": deviations}).items()}


def _whole_cepstra(frames: Floats) -> Floats:
    return np.asarray(dct(np.log(power_spectra(frames)), norm="ortho"))


def _spectra(cepstra: Floats, mfccs: Floats) -> dict[str, Floats]:
    """Whole spectra, each as if over the usual handset, from which a background can be drawn for any filter bank.

    The frames are grouped by their MFCCs, or the groups would follow pitch and not the sound. Each group has a few
    `factors`, along which its terms move together.
    """
    sounds = Mixture(**fit_mixture(mfccs, _COMPONENTS))
    members = sounds.posteriors(mfccs).argmax(1)
    groups = [cepstra[members == sound] for sound in range(_COMPONENTS)]
    powers, axes = np.linalg.eigh(np.array([np.cov(group.T) for group in groups]))
    factors = (axes[..., -_FACTORS:] * np.sqrt(powers[:, None, -_FACTORS:])).transpose(0, 2, 1)
    variances = np.array([group.var(0, ddof=1) for group in groups]) - (factors**2).sum(1)
    means = np.array([group.mean(0) for group in groups])
    return _stored({"log_weights": sounds.log_weights, "means": means, "variances": variances, "factors": factors})


def _moments(moments: Floats) -> dict[str, Floats]:
    """The invariants span many orders of magnitude, so they are compressed and brought to one spread."""
    knees = np.percentile(np.abs(moments), 10, axis=0)
    logs = signed_log(moments, knees)
    scale = {"knees": knees, "centre": logs.mean(0), "spread": logs.std(0)}
    fitted = _stored(fit_mixture((logs - scale["centre"]) / scale["spread"], _COMPONENTS))
    return fitted | {part: values.astype(np.float32) for part, values in scale.items()}
