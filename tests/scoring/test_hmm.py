import numpy as np
import pytest
from hmmlearn.hmm import GMMHMM
from hypothesis import given
from hypothesis import strategies as st

from sayso.scoring.gmm import Mixture
from sayso.scoring.hmm import PhraseHmm
from sayso.scoring.trellis import viterbi


@given(st.integers(1, 8), st.integers(1, 40), st.integers(0, 999))
def test_viterbi_over_mixtures_matches_hmmlearn(states, length, seed):
    rng = np.random.default_rng(seed)
    theirs = GMMHMM(states, n_mix=3, covariance_type="diag")
    theirs.weights_, theirs.means_ = rng.dirichlet(np.ones(3), states), rng.normal(size=(states, 3, 4))
    theirs.covars_, theirs.startprob_ = rng.uniform(0.5, 2, (states, 3, 4)), np.eye(states)[0]
    band = np.triu(np.tril(rng.uniform(0.1, 1, (states, states)), 2))
    theirs.transmat_ = band / band.sum(1, keepdims=True)
    padded = np.pad(theirs.transmat_, ((0, 0), (0, 2)), constant_values=1e-300)
    log_moves = np.log([padded[state, state : state + 3] for state in range(states)])
    frames = rng.normal(size=(length, 4))

    emissions = Mixture(np.log(theirs.weights_), theirs.means_, theirs.covars_).log_likelihoods(frames)
    ours = viterbi(emissions, log_moves, anchored=False)

    log_likelihood, path = theirs.decode(frames)
    assert ours.log_likelihood == pytest.approx(log_likelihood, rel=1e-5)
    assert ours.states.tolist() == path.tolist()


def test_an_anchored_path_must_reach_the_last_state():
    emissions = np.tile([0.0, -5, -5], (4, 1))
    assert viterbi(emissions, np.zeros((3, 2))).states.tolist() == [0, 0, 1, 2]
    assert viterbi(emissions[:2], np.zeros((3, 2))).log_likelihood == -np.inf


def test_an_adapted_model_prefers_its_own_speaker_and_order():
    rng = np.random.default_rng(0)
    background = Mixture(np.full(16, -np.log(16)), rng.normal(0, 3, (16, 10)), np.ones((16, 10)))
    owner, other = rng.normal(0, 0.7, (2, 16, 10))

    def say(accent, order):
        return np.repeat((background.means + accent)[order], 12, 0) + rng.normal(size=(12 * len(order), 10))

    model = PhraseHmm.adapt(background, [say(owner, [0, 1, 2, 3]) for _ in range(3)], states=4)
    assert model.decode(say(owner, [0, 1, 2, 3])).states.tolist() == np.repeat(range(4), 12).tolist()
    assert (
        model.log_likelihood_ratio(say(owner, [0, 1, 2, 3])) > 0 > model.log_likelihood_ratio(say(other, [0, 1, 2, 3]))
    )
    assert (
        model.decode(say(owner, [0, 1, 2, 3])).log_likelihood
        > model.decode(say(owner, [3, 2, 1, 0])).log_likelihood + 50
    )
