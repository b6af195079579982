"""The background model: a Gaussian mixture of everybody's speech, from which each HMM is adapted."""

import numpy as np
from sklearn.mixture import GaussianMixture

from sayso.features.cepstra import hmm_frames
from sayso.schemas.arrays import Floats
from sayso.training.bank import SPEEDS, Bank

_COMPONENTS = 128
_PASSAGES = 3000
_FRAMES_EACH = 50


def train(bank: Bank, rng: np.random.Generator) -> dict[str, Floats]:
    frames = []
    for passage in rng.choice(len(bank.passages), _PASSAGES):
        log_mel = bank.frames(passage, SPEEDS.index(1.0), rough=rng.random() < 0.5).astype(np.float32)
        frames.append(rng.choice(hmm_frames(log_mel), _FRAMES_EACH))
    return fit_mixture(np.concatenate(frames), _COMPONENTS)


def fit_mixture(frames: Floats, components: int) -> dict[str, Floats]:
    mixture = GaussianMixture(components, covariance_type="diag", tol=5e-3, init_params="k-means++", random_state=0)
    mixture.fit(frames)
    fitted = {"log_weights": np.log(mixture.weights_), "means": mixture.means_, "variances": mixture.covariances_}
    return {name: values.astype(np.float32) for name, values in fitted.items()}
